"""Messages in the wire format of a schema registry: a zero, the schema's id, then the record."""

import io
import json
import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.common.avro import parse_schema_with_repo
from confluent_kafka.schema_registry.error import SchemaRegistryError

from models.errors import UserError
from streams.messages import BadMessage

log = logging.getLogger(__name__)
_HEADER_BYTES = 5
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
"""The schema, or the subject or version of one that it refers to."""
_URL = re.compile(r"https?://(?:[^/]*@)?(?P<host>[\w.-]+(?::\d+)?|\[[\w:]+\](?::\d+)?)(?:/[^@]*)?")


class Registry:
    """No message of the client is passed on, since one may quote a secret.

    `pause` is called between attempts while the registry does not answer.
    """

    def __init__(self, properties: Mapping[str, Any], pause: Callable[[], None]) -> None:
        urls = [_URL.fullmatch(url.strip()) for url in str(properties.get("url", "")).split(",")]
        if not all(urls):
            raise UserError(
                "The registry needs a URL like https://HOST:8081, with any user and password "
                "percent-encoded."
            )
        self._hosts = ", ".join(url["host"] for url in urls if url)
        try:
            self._client = SchemaRegistryClient({"timeout": 5, "max.retries": 0, **properties})
        except (ValueError, TypeError, OSError):
            raise UserError(
                f"The registry's client does not take its properties ({', '.join(properties)}). "
                "Check their names, their values and the files that they name."
            ) from None
        self._pause = pause
        self._schemas: dict[bytes, Any] = {}

    def unframe(self, message: bytes) -> Any:
        """An Avro message's record, or a JSON message's text."""
        header = message[:_HEADER_BYTES]
        if header not in self._schemas:
            if len(header) < _HEADER_BYTES:
                raise BadMessage("The message is too short to name a schema.")
            if header[1] >= 0x80:
                raise BadMessage("The message's schema id is beyond what a registry gives.")
            self._schemas[header] = self._await(int.from_bytes(header, "big"))
        if (schema := self._schemas[header]) is None:
            return message[_HEADER_BYTES:]
        body = io.BytesIO(message[_HEADER_BYTES:])
        try:
            record = fastavro.schemaless_reader(body, schema, None)
        except Exception:  # Damaged bytes end in whatever error the value at hand gives.
            raise BadMessage("The message is not Avro of the schema that it names.") from None
        if body.read(1):
            raise BadMessage("The message is longer than a record of the schema that it names.")
        return record

    def _await(self, number: int) -> Any:
        """Only the registry's own word that there is no such schema is the message's fault."""
        complaint = ""
        while True:
            try:
                schema = self._client.get_schema(number)
                named = self._referenced(schema)
                break
            except SchemaRegistryError as error:
                if error.error_code in _NO_SUCH_SCHEMA:
                    raise BadMessage("The registry has no schema with the message's id.") from None
                if error.http_status_code in (401, 403):
                    raise UserError(
                        f"The registry at {self._hosts} refused us (HTTP {error.http_status_code})."
                        " Check the credentials. No message is lost."
                    ) from None
                cause = f"HTTP {error.http_status_code}"
            except Exception as error:  # The client passes on those of its HTTP library.
                cause = type(error).__name__
            if cause != complaint:
                log.warning("Waiting for the registry at %s (%s).", self._hosts, complaint := cause)
            self._pause()
        if complaint:
            log.info("The registry answers again.")
        return _parsed(schema, named)

    def _referenced(self, schema: Schema) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for reference in schema.references or () if _is_avro(schema) else ():
            subject, version = reference.subject or "", reference.version or 0
            inner = self._client.get_version(subject, version, deleted=True).schema
            named |= self._referenced(inner)
            named[reference.name or ""] = json.loads(inner.schema_str or "")
        return named


def _is_avro(schema: Schema) -> bool:
    return schema.schema_type in (None, "AVRO")


def _parsed(schema: Schema, named: dict[str, Any]) -> Any:
    if schema.schema_type == "JSON":
        return None
    if not _is_avro(schema):
        raise BadMessage("The message's schema is neither Avro nor JSON, which ingest reads.")
    try:
        return parse_schema_with_repo(schema.schema_str or "", named)
    except Exception as error:
        raise BadMessage(f"Its Avro schema cannot be read ({type(error).__name__}).") from None
