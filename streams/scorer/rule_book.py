"""The rules in force, which follow the home's file for as long as it is sound."""

import logging
from contextlib import suppress
from pathlib import Path

from prometheus_client import Gauge

from models.atomic import write_atomically
from models.errors import UserError
from models.rules import RULES_FILE, Rules, read_rules
from models.schema import Schema

log = logging.getLogger(__name__)
_BROKEN = Gauge("fraudstream_rules_file_broken", "1 while the rules file cannot be used.")
_IN_FORCE = Gauge("fraudstream_rules", "Rules and snoozes in force.")


class RuleBook:
    """A copy of the last sound file outlives the process, so that a typo drops no rule."""

    def __init__(self, home: Path, schema: Schema) -> None:
        self._home, self._schema = home, schema
        self._copy = home / "run" / "rules.sound.toml"
        self.rules = Rules(b"", schema)
        with suppress(OSError, UserError):
            self.rules = Rules(self._copy.read_bytes(), schema)
        self._seen = self._loaded = self._stamp()
        self._load()

    def refresh(self) -> None:
        # A file that has just changed may be half saved: wait until it is seen twice.
        before, self._seen = self._seen, self._stamp()
        if before == self._seen != self._loaded:
            self._loaded = self._seen
            self._load()

    def _load(self) -> None:
        try:
            rules, content = read_rules(self._home, self._schema)
        except (UserError, OSError) as error:
            _BROKEN.set(1)
            log.error("The %d earlier rules stay in force. %s", len(self.rules), error)
        else:
            _BROKEN.set(0)
            had_any, self.rules = bool(self.rules), rules
            if rules or had_any:
                with suppress(OSError):
                    write_atomically(self._copy, content)
                log.info("Rules in force: %d.", len(rules))
        _IN_FORCE.set(len(self.rules))

    def _stamp(self) -> tuple[int, ...]:
        try:
            found = (self._home / RULES_FILE).stat()
        except OSError:
            return ()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
