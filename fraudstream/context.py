"""What a command works on: the home, its settings and its Kafka.

Every command builds one, so what takes time to import waits until it is used.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from models.errors import UserError

if TYPE_CHECKING:
    from fraudstream.settings import Settings
    from models.schema import Schema
    from models.store import Store
    from streams.kafka import Kafka
    from streams.names import Names
    from training.ledger import Ledger

_INHERITED_PROPERTIES = "FRAUDSTREAM_INHERITED_PROPERTIES"


@dataclass(frozen=True)
class Context:
    """The flags that go after any command. None means that the settings file decides."""

    home: Path
    bootstrap_server: str | None = None
    prefix: str | None = None
    properties: tuple[str, ...] = field(default=(), repr=False)
    properties_file: Path | None = None
    partitions: int | None = None
    offline: bool = False
    json: bool = False

    @classmethod
    def of(cls, flags: dict[str, Any]) -> Context:
        """Take the shared flags out of `flags`."""
        flags["home"] = (flags["home"] or platformdirs.user_data_path("fraudstream")).absolute()
        inherited = json.loads(os.environ.get(_INHERITED_PROPERTIES, "[]"))
        flags["properties"] = (*inherited, *flags["properties"])
        return cls(**{field.name: flags.pop(field.name) for field in fields(cls)})

    @property
    def cache(self) -> Path:
        """Where downloads go. All homes share it."""
        own = os.environ.get("FRAUDSTREAM_CACHE")
        return Path(own).absolute() if own else platformdirs.user_cache_path("fraudstream")

    @cached_property
    def settings(self) -> Settings:
        from fraudstream.settings import load_settings

        return load_settings(self.home)

    @property
    def names(self) -> Names:
        from streams.names import Names

        return Names(self.prefix or self.settings.prefix)

    @property
    def store(self) -> Store:
        from models.store import Store

        return Store(self.home)

    def ledger(self, schema: Schema) -> Ledger:
        from training.ledger import Ledger

        return Ledger(self.home, self.names.prefix, schema)

    @property
    def partitions_setting(self) -> int | None:
        return self.partitions or self.settings.partitions

    @property
    def bootstrap_setting(self) -> str | None:
        """The user's own Kafka, if they named one."""
        named = self._properties().get("bootstrap.servers")
        return self.bootstrap_server or named or self.settings.bootstrap_server

    def kafka(self) -> Kafka:
        """The cluster, reached and with its topics."""
        from fraudstream.broker import find
        from streams.client_settings import check_security
        from streams.kafka import Kafka
        from streams.provisioning import provision

        properties = self._properties()
        check_security(properties)
        if not (address := self.bootstrap_setting or find(self.home)):
            raise UserError(
                f"No broker runs for the home {self.home}. Run `fraudstream up` in another "
                "terminal, or name your Kafka with -b HOST:PORT."
            )
        kafka = Kafka(properties | {"bootstrap.servers": address}, self.names)
        kafka.check_reachable()
        provision(kafka, self.home, self.partitions_setting)
        return kafka

    def child_environment(self) -> dict[str, str]:
        """These flags for a child process. On its command line, all could read the secrets."""
        flags = {
            "HOME": self.home,
            "BOOTSTRAP_SERVER": self.bootstrap_server,
            "PREFIX": self.prefix,
            "PARTITIONS": self.partitions,
            "KAFKA_CONFIG": self.properties_file and self.properties_file.absolute(),
        }
        ours = {f"FRAUDSTREAM_{name}": value for name, value in flags.items()}
        kept = {name: value for name, value in os.environ.items() if name not in ours}
        given = {name: str(value) for name, value in ours.items() if value}
        return kept | given | {_INHERITED_PROPERTIES: json.dumps(self.properties)}

    def _properties(self) -> dict[str, str]:
        from streams.client_settings import parse_properties

        own = self.settings.kafka_config
        path = self.properties_file or (own and self.home / own)
        filed = (
            parse_properties(path.read_text("utf-8-sig").splitlines(), str(path)) if path else {}
        )
        return filed | parse_properties(self.properties, "-X")
