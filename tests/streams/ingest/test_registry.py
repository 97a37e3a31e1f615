"""Avro, against confluent-kafka's own mock of a registry, served over HTTP on loopback."""

import base64
import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import SerializationContext

from models.errors import UserError
from streams.ingest.registry import Registry
from streams.messages import BadMessage
from tests.homes import eventually

LOGIN = "user:hunter2"
NOON = datetime(2025, 2, 1, 12, tzinfo=UTC)
PAYER = {"type": "record", "name": "Payer", "fields": [{"name": "pan", "type": "long"}]}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock, status = self.server.mock, 200
        if self.server.failure:
            status, body = self.server.failure, {"message": LOGIN}
        elif self.headers["Authorization"] != "Basic " + base64.b64encode(LOGIN.encode()).decode():
            status, body = 401, {"error_code": 401, "message": LOGIN}
        elif version := re.match(r"/subjects/(\w+)/versions/(\d+)", self.path):
            body = mock.get_version(version[1], int(version[2])).to_dict()
        else:
            try:
                body = mock.get_schema(int(re.match(r"/schemas/ids/(\d+)", self.path)[1])).to_dict()
            except SchemaRegistryError:
                status, body = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mock, server.failure = SchemaRegistryClient.new_client({"url": "mock://"}), None
        server.mock.register_schema("payer", Schema(json.dumps(PAYER), "AVRO"))
        server.url = f"http://{LOGIN}@127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def avro(registry, number, time_type="timestamp-millis", time=NOON):
    types = {"id": "long", "payer": "Payer", "amount": ["null", DECIMAL]}
    types["time"] = {"type": "long", "logicalType": time_type}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    text = json.dumps({"type": "record", "name": "Payment", "fields": fields})
    schema = Schema(text, "AVRO", [SchemaReference("Payer", "payer", 1)])
    record = {"id": number, "payer": {"pan": 4111111111111111}, "amount": Decimal("12.34")}
    serialize = AvroSerializer(registry.mock, schema, conf={"subject.name.strategy.type": "TOPIC"})
    return serialize(record | {"time": time}, SerializationContext("own", "value"))


def test_avro_is_read_through_an_outage_that_makes_no_dead_letter(live, own, registry, caplog):
    good = [
        avro(registry, 1),
        avro(registry, 2, "timestamp-micros"),
        avro(registry, 3, "local-timestamp-millis", NOON.replace(tzinfo=None)),
    ]
    bad = {good[0][:-3]: "not Avro", good[0] + b"x": "longer", b"\0\0\0\1\1x": "no schema"}
    registry.failure = 503
    with own.ingested(fields={"card": "payer.pan"}, registry={"url": registry.url}):
        own.send([*good, *bad], partition=0)
        eventually(lambda: "HTTP 503" in caplog.text)
        assert live.read("dead-letters") == []
        registry.failure = None
        sent, letters = live.read("transactions", 3), live.read("dead-letters", 3)
    assert [(m["id"], m["time"], m["amount"], m["card"][:4]) for m in sent] == [
        (number, "2025-02-01T12:00:00Z", 12.34, "tok_") for number in "123"
    ]
    assert all(cause in dead["reason"] for dead, cause in zip(letters, bad.values(), strict=True))
    assert "hunter2" not in caplog.text


def test_a_registry_that_is_gone_or_is_no_registry_is_waited_for(registry, caplog):
    def pause():
        if "ConnectError" in caplog.text:
            raise InterruptedError
        registry.shutdown()
        registry.server_close()

    registry.failure = 404
    with pytest.raises(InterruptedError):
        Registry({"url": registry.url}, pause).unframe(avro(registry, 1))
    assert "HTTP 404" in caplog.text and "hunter2" not in caplog.text


def test_wrong_credentials_and_properties_are_refused_without_showing_them(registry):
    wrong = registry.url.replace("hunter2", "hunter3")
    faulty = {"url": wrong[7:]}, {"url": wrong, "basic.auth.user.info": LOGIN}, {"url": wrong}
    for properties, cause in zip(faulty, ("needs a URL", "does not take", "HTTP 401"), strict=True):
        with pytest.raises(UserError, match=cause) as refusal:
            Registry(properties, pytest.fail).unframe(avro(registry, 1))
        assert "hunter" not in str(refusal.value)


def test_an_id_that_no_registry_gives_is_refused_without_asking():
    def pause():
        raise AssertionError("it waited for the registry")

    with pytest.raises(BadMessage, match="beyond"):
        Registry({"url": "http://127.0.0.1:1"}, pause).unframe(b"\0\xff\xff\xff\xff.")
