"""The model version that serves, swapped between batches when the store says so."""

import logging

from models.errors import UserError
from models.store import Store
from models.version import Version

log = logging.getLogger(__name__)


class Champion:
    """`refresh` runs off the hot path, and replaces `version` in one step."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.version = Version.load(store, name)
        self._complaint = ""

    def refresh(self) -> None:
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
            log.info("Now serving %s.", version.name)
