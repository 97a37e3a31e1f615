"""Against a broker that requires SASL over TLS, and allows only what `topics` prints."""

import subprocess

import pytest
from confluent_kafka import admin as kafka_admin

from fraudstream.kafka_node import KafkaNode
from fraudstream.supervisor import PROGRAM
from models.errors import UserError
from streams import topics
from streams.client_settings import check_security, parse_properties
from streams.messages import Decision
from tests.faults.fleet import Fleet
from tests.faults.verdict import committed
from tests.homes import SPLIT, Home, eventually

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
    properties = {
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,CLIENTS:SASL_SSL",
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
    with KafkaNode(folder / "node", cache, properties, format_options=users) as node:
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


def log_in(home, properties):
    lines = (f"{key}={value}\n" for key, value in properties.items())
    (home.folder / "kafka.properties").write_text("".join(lines))
    (home.folder / "settings.toml").write_text('kafka_config = "kafka.properties"\npartitions = 2')


def prepare_as_listed(node, listed, *columns):
    admin = kafka_admin.AdminClient(credentials(node, user="admin", password="root"))
    new = [
        kafka_admin.NewTopic(each["name"], each["partitions"], config=each["config"])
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
    properties = credentials(secured) | change
    log_in(Home(tmp_path), {key: value for key, value in properties.items() if value})
    command = [*PROGRAM, "run", "scorer", "--home", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and cause in result.stderr
    assert len(result.stderr.splitlines()) == 1 and PASSWORD not in result.stdout + result.stderr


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
    with pytest.raises(UserError) as refusal:
        check_security(parse_properties([line], "-X"))
    assert PASSWORD not in str(refusal.value)
