"""One set of Kafka properties, under librdkafka's names, for every client we make."""

import difflib
import re
import ssl
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from models.errors import UserError

_SECURITY = {
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.endpoint.identification.algorithm",
    "enable.ssl.certificate.verification",
}
PRODUCER_PROPERTIES = {"compression.type", "compression.level", "linger.ms", "batch.size"}
_KNOWN = {"bootstrap.servers", "client.id", "client.rack", *_SECURITY, *PRODUCER_PROPERTIES}
_ALIASES = {
    "sasl.mechanisms": "sasl.mechanism",
    "metadata.broker.list": "bootstrap.servers",
    "compression.codec": "compression.type",
    "queue.buffering.max.ms": "linger.ms",
}
_CHOICES = {
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl.mechanism": ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
    "enable.ssl.certificate.verification": ("true", "false"),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
}


def parse_properties(lines: Iterable[str], source: str) -> dict[str, str]:
    """Read `key=value` lines. No message quotes a value, which may be a secret."""
    properties = {}
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            raise UserError(f"Kafka property {number} of {source} is not written as key=value.")
        key = _ALIASES.get(key, key)
        if key not in _KNOWN:
            nearest = "".join(
                f" Did you mean {k}?" for k in difflib.get_close_matches(key, _KNOWN, 1, 0.8)
            )
            # What does not look like a property's name may be a secret on a line of its own.
            named = re.fullmatch(r"[a-z]+([._][a-z0-9]+)+|acks|debug|partitioner|retries", key)
            raise UserError(
                f"Kafka property {repr(key) if named else number} of {source} cannot be honoured "
                f"by every client.{nearest} These can: {', '.join(sorted(_KNOWN))}."
            )
        if choices := _CHOICES.get(key):
            value = next((choice for choice in choices if choice.lower() == value.lower()), "")
            if not value:
                raise UserError(f"Kafka property {key} must be one of: {', '.join(choices)}.")
        properties[key] = value
    return properties


def check_security(properties: Mapping[str, str]) -> None:
    """Refuse credentials that the protocol would silently leave unused."""
    protocol = properties.get("security.protocol", "PLAINTEXT")
    for part, word in (("sasl.", "SASL"), ("ssl.", "SSL")):
        if word not in protocol and (key := next((k for k in properties if part in k), None)):
            raise UserError(
                f"Kafka property {key} has no effect with security.protocol={protocol}. "
                "Set security.protocol, for example to SASL_SSL."
            )
    needed = ("sasl.mechanism", "sasl.username", "sasl.password")
    if "SASL" in protocol and (missing := [key for key in needed if key not in properties]):
        raise UserError(f"security.protocol={protocol} also needs {', '.join(missing)}.")


def aiokafka_settings(properties: Mapping[str, str]) -> dict[str, Any]:
    """The same settings, as Faust's consumer takes them."""
    protocol = properties.get("security.protocol", "PLAINTEXT")
    settings: dict[str, Any] = {
        "bootstrap_servers": [
            server.strip() for server in properties["bootstrap.servers"].split(",")
        ],
        "client_id": properties.get("client.id", "fraudstream"),
        "client_rack": properties.get("client.rack"),
        "security_protocol": protocol,
    }
    if "SASL" in protocol:
        settings["sasl_mechanism"] = properties["sasl.mechanism"]
        settings["sasl_plain_username"] = properties["sasl.username"]
        settings["sasl_plain_password"] = properties["sasl.password"]
    if "SSL" in protocol:
        settings["ssl_context"] = _ssl_context(properties)
    return settings


def _ssl_context(properties: Mapping[str, str]) -> ssl.SSLContext:
    trusted = properties.get("ssl.ca.location")
    if trusted and Path(trusted).is_dir():
        context = ssl.create_default_context(capath=trusted)
    else:
        context = ssl.create_default_context(cafile=trusted)
    # Python 3.13 would refuse certificates that librdkafka accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate := properties.get("ssl.certificate.location"):
        key, password = properties.get("ssl.key.location"), properties.get("ssl.key.password")
        context.load_cert_chain(certificate, key, password)
    verify = properties.get("enable.ssl.certificate.verification") != "false"
    names = properties.get("ssl.endpoint.identification.algorithm") != "none"
    context.check_hostname = verify and names
    if not verify:
        context.verify_mode = ssl.CERT_NONE
    return context
