"""Against a broker that requires SASL over TLS, and allows only what `topics` prints."""

import subprocess

import pytest
from confluent_kafka import admin as kafka_admin

from fraudstream.kafka_node import HOST, KafkaNode, free_ports
from fraudstream.supervisor import PROGRAM
from models.errors import UserError
from streams import topics
from streams.client_settings import check_security, parse_properties
from streams.kafka import Kafka
from streams.messages import Decision, encode
from tests.faults.fleet import Fleet
from tests.faults.verdict import committed
from tests.homes import SPLIT, Home, eventually
from tests.streams.ingest.test_service import FLAGS, payments

PASSWORD = "tangerine-walrus"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
PLAIN = (
    'org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" '
    f'password="root" user_admin="root" user_app="{PASSWORD}";'
)


@pytest.fixture(scope="module")
def secured(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("secured")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out ca.pem"
    named = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *named], cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "ca.pem").read_text()
    (folder / "server.pem").write_text(both)
    signed = "-subj /CN=app -CA ca.pem -CAkey key.pem -keyout app.key -out app.pem"
    client = f"openssl req -x509 -newkey rsa:2048 {signed} -passout pass:{PASSWORD}"
    subprocess.run(client.split(), cwd=folder, check=True, capture_output=True)
    ports = free_ports(3)
    clients, certified, controller = (f"{HOST}:{port}" for port in ports)
    properties = {
        "listeners": f"CLIENTS://{clients},CERTIFIED://{certified},CONTROLLER://{controller}",
        "listener.name.certified.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,CLIENTS:SASL_SSL,CERTIFIED:SSL",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.clients.plain.sasl.jaas.config": PLAIN,
        "listener.name.clients.scram-sha-256.sasl.jaas.config": SCRAM,
        "listener.name.clients.scram-sha-512.sasl.jaas.config": SCRAM,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "../server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "../ca.pem",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:admin;User:ANONYMOUS",
    }
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=app,password={PASSWORD}]" for n in (256, 512)]
    where = {"port": ports[0], "controller_port": ports[2]}
    with KafkaNode(folder / "node", cache, properties, format_options=users, **where) as node:
        node.certified_address = certified
        yield node


def credentials(node, mechanism="PLAIN", user="app", password=PASSWORD):
    return {
        "bootstrap.servers": node.address,
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(node.folder.parent / "ca.pem"),
        "sasl.mechanism": mechanism,
        "sasl.username": user,
        "sasl.password": password,
    }


def certificate(node):
    """The same user, by mutual TLS."""
    folder = node.folder.parent
    return {
        "bootstrap.servers": node.certified_address,
        "security.protocol": "SSL",
        "ssl.ca.location": str(folder / "ca.pem"),
        "ssl.certificate.location": str(folder / "app.pem"),
        "ssl.key.location": str(folder / "app.key"),
        "ssl.key.password": PASSWORD,
    }


def log_in(home, properties):
    lines = (f"{key}={value}\n" for key, value in properties.items())
    (home.folder / "kafka.properties").write_text("".join(lines))
    (home.folder / "settings.toml").write_text('kafka_config = "kafka.properties"\npartitions = 2')


def prepare_as_listed(node, listed, *columns):
    admin = kafka_admin.AdminClient(credentials(node, user="admin", password="root"))
    new = [
        kafka_admin.NewTopic(each["name"], each.get("partitions", 2), config=each.get("config", {}))
        for each in listed
        if each["type"] == "topic"
    ]
    acls = [
        kafka_admin.AclBinding(
            *(each["type"], each["name"], each["pattern"], "User:app", "*", operation, "ALLOW")
        )
        for each in listed
        for column in columns
        for operation in each.get(column, ())
    ]
    for future in (*admin.create_topics(new).values(), *admin.create_acls(acls).values()):
        assert not future.exception() or "ALREADY_EXISTS" in str(future.exception())


def test_every_client_works_with_only_the_listed_acls(secured, home, prefix, cards_file, tmp_path):
    home = Home(home.folder, secured.address, prefix)
    log_in(home, credentials(secured))
    listed = home.json("topics")
    with pytest.raises(UserError, match="fraudstream topics"):
        home.context.kafka()
    prepare_as_listed(secured, listed, "operations")

    kafka, sent = eventually(lambda: _reached(home)), 0
    ledger = home.context.ledger(home.context.store.schema())
    periods = {"PLAIN": (SPLIT, "2025-01-25"), "SCRAM-SHA-256": ("2025-01-25", "2025-01-26")}
    periods["SCRAM-SHA-512"] = ("2025-01-26", "2025-01-27")
    with Fleet(home, tmp_path / "fleet") as fleet:
        fleet.wanted = {"scorer": 1, "monitor": 1, "trainer": 1}
        for mechanism, (start, until) in periods.items():
            log_in(home, credentials(secured, mechanism))
            fleet.tend()
            period = "--from", start, "--until", until, "--speed", "max"
            sent += home.json("replay", cards_file, *period)[0]["transactions"]
            eventually(lambda sent=sent: len(ledger.entries()) == sent)
            fleet.stop("scorer")
        assert len(committed(kafka, kafka.names.decisions, Decision)) == sent
        kafka.send(kafka.names.retrain, [b"[]"])
        eventually(lambda: committed(kafka, kafka.names.dead_letters, dict))
        assert committed(kafka, kafka.names.models, dict)
        assert {status for _, status in fleet.exits} == {0}
    logs = "".join(log.read_text() for log in fleet.logs.iterdir())
    assert PASSWORD not in logs and "refuses" not in logs and "uthoriz" not in logs

    home.run("recover", "--yes")
    with pytest.raises(UserError, match="fraudstream topics"):
        home.run("reset", "--yes")
    prepare_as_listed(secured, listed, "for_reset")
    home.run("reset", "--yes")
    where = topics.places(kafka, *topics.layout(kafka.names))
    assert topics.offsets(kafka, where, earliest=True) == topics.offsets(kafka, where)


def test_ingest_and_a_scorer_work_by_mutual_tls_with_only_the_listed_acls(secured, home, prefix):
    source = f"theirs.{prefix}"
    with Home(home.folder, secured.certified_address, prefix) as home:
        log_in(home, certificate(secured))
        listed = home.json("topics", "--source", source)
        prepare_as_listed(secured, listed, "operations")
        owner = Kafka(credentials(secured, user="admin", password="root"), home.context.names)
        kafka = eventually(lambda: _reached(home))
        eventually(lambda: source in topics.partition_counts(kafka))
        owner.send(source, [*map(encode, payments(range(20))), b"[]"])
        disputes = "--kind", "chargebacks"
        processes = [
            home.start("run", "ingest", source, "--from-beginning", *FLAGS),
            home.start("run", "ingest", source, "--from-beginning", *disputes),
            home.start("run", "scorer"),
        ]

        def count(topic):
            assert all(process.poll() is None for process in processes)
            return len(committed(kafka, topic, dict))

        names = kafka.names
        outputs = names.decisions, names.labels, names.dead_letters
        eventually(lambda: list(map(count, outputs)) == [20, 20, 2])
    logs = "".join(process.log.read_text() for process in processes)
    assert PASSWORD not in logs and "refuses" not in logs and "uthoriz" not in logs


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ssl.key.password": f"{PASSWORD}-2"}, "ssl.key.location"),
        (dict.fromkeys(("ssl.certificate.location", "ssl.key.location")), "certificate"),
    ],
)
def test_a_client_certificate_that_is_missing_or_locked_is_named(secured, tmp_path, change, cause):
    assert cause in refusal(tmp_path, certificate(secured) | change)


def refusal(folder, properties):
    log_in(Home(folder), {key: value for key, value in properties.items() if value})
    command = [*PROGRAM, "run", "scorer", "--home", folder]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1 and PASSWORD not in result.stdout + result.stderr
    return result.stderr


def _reached(home):
    try:
        return home.context.kafka()
    except UserError:
        return None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl.password": f"{PASSWORD}-2"}, "uthentication failed"),
        ({"sasl.password": f"{PASSWORD}-2", "sasl.mechanism": "SCRAM-SHA-512"}, "credentials"),
        ({"ssl.ca.location": None}, "certificate"),
        ({"compression.type": "tight"}, "not valid"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(secured, tmp_path, change, cause):
    assert cause in refusal(tmp_path, credentials(secured) | change)


@pytest.mark.parametrize(
    "line",
    [
        f"sasl.jaas.config={PASSWORD}",
        f"sasl.password:{PASSWORD}=",
        f"{PASSWORD}==",
        PASSWORD,
        f"sasl.mechanism={PASSWORD}",
        f"sasl.password={PASSWORD}",
    ],
)
def test_a_property_that_would_not_be_honoured_is_refused_unquoted(line):
    with pytest.raises(UserError) as refused:
        check_security(parse_properties([line], "-X"))
    assert PASSWORD not in str(refused.value)
