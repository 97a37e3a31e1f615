"""The model version and the rules that serve, swapped between batches when the home says so."""

import logging

from prometheus_client import Info

from models.errors import UserError
from models.store import Store
from models.version import Version
from streams.scorer.rule_book import RuleBook

log = logging.getLogger(__name__)
_SERVING = Info("fraudstream_model", "The model version that this scorer serves.")


class Champion:
    """`refresh` runs off the hot path, and replaces `version` or the rules in one step."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.version = Version.load(store, name)
        self.rule_book = RuleBook(store.folder.parent, self.version.manifest.schema)
        self._complaint = ""
        _SERVING.info({"model": name})

    def refresh(self) -> None:
        self.rule_book.refresh()
        try:
            active = self._store.active()
            if active is None or active.model == self.version.name:
                return
            version = Version.load(self._store, active.model)
            if version.manifest.schema != self.version.manifest.schema:
                raise UserError(f"Model version {version.name} has another schema than this home.")
        except (UserError, OSError) as error:
            if str(error) != self._complaint:
                log.error("Still serving %s. %s", self.version.name, error)
            self._complaint = str(error)
        else:
            self.version, self._complaint = version, ""
            _SERVING.info({"model": version.name})
            log.info("Now serving %s.", version.name)
