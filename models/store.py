"""The folder of model versions, and the `active` file that says which one serves."""

import hashlib
import logging
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from models.atomic import locked, sync, write_atomically
from models.errors import UserError
from models.journal import EventKind, Journal
from models.manifest import FORMAT, Manifest
from models.schema import Schema

log = logging.getLogger(__name__)
T = TypeVar("T")
NO_MODEL = "This home has no model yet. Run `fraudstream train FILE`."


class Active(msgspec.Struct, frozen=True):
    model: str
    pinned: bool = False
    previous: tuple[str, ...] = ()
    """The versions that served before, which a rollback returns to, latest last."""


def checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


class Store:
    def __init__(self, home: Path) -> None:
        self.folder = home / "models"
        self.journal = Journal(self.folder)
        self._lock = self.folder / ".lock"

    def names(self) -> list[str]:
        found = (path.name for path in self.folder.glob("v*"))
        return sorted((n for n in found if re.fullmatch(r"v\d+", n)), key=lambda n: int(n[1:]))

    def active(self) -> Active | None:
        path = self.folder / "active"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Active)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            raise UserError(
                f"{path} is damaged. Delete it, then run `fraudstream models promote VERSION`."
            ) from None

    def champion(self) -> Manifest:
        return self.manifest(self._require_active().model)

    def load_serving(self, load: Callable[[str], T]) -> T:
        """Load the active version or, failing that, the latest that served before and loads.

        So a scorer that starts serves what one that kept running does.
        """
        active, failure = self._require_active(), None
        for name in dict.fromkeys((active.model, *reversed(active.previous))):
            try:
                self.check_schema(self.manifest(name).schema)
                loaded = load(name)
            except UserError as error:
                failure = failure or error
            except Exception as error:  # Each model library has errors of its own.
                failure = failure or UserError(
                    f"Model version {name} does not load: {error!r}. Promote another version."
                )
            else:
                if failure:
                    log.error("Using %s in place of the active version. %s", name, failure)
                return loaded
        assert failure
        raise failure

    def schema(self) -> Schema | None:
        """The home's schema, from the oldest version that can be read."""
        for name in self.names():
            with suppress(UserError):
                return self.manifest(name).schema
        return None

    def manifest(self, name: str) -> Manifest:
        if name not in (names := self.names()):
            raise UserError(f"There is no model version {name!r}. This home has: {_list(names)}.")
        try:
            raw = msgspec.json.decode(
                (self.folder / name / "manifest.json").read_bytes(), type=dict
            )
            if raw.get("format") != FORMAT:
                raise UserError(
                    f"Model version {name} has format {raw.get('format')}, and this release reads "
                    f"format {FORMAT}. Upgrade fraudstream, or promote another version."
                )
            return msgspec.convert(raw | {"name": name}, Manifest)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise _damaged(name, "manifest.json") from None

    def files(self, manifest: Manifest) -> dict[str, bytes]:
        paths = (path for path in (self.folder / manifest.name).iterdir())
        files = {p.name: p.read_bytes() for p in paths if p.name in manifest.checksums}
        for file, _ in manifest.checksums.items() - checksums(files).items():
            raise _damaged(manifest.name, file)
        return files

    def check_schema(self, schema: Schema) -> None:
        """Windows and the ledger outlive versions, so every version of a home has one schema."""
        if (own := self.schema()) and own != schema:
            ours, theirs = msgspec.structs.asdict(own), msgspec.structs.asdict(schema)
            keys = [key for key in ours if ours[key] != theirs[key]]
            raise UserError(
                f"This home's models have another schema (it differs in: {_list(keys)}). "
                "Give data of another shape a home of its own, with --home DIR."
            )

    def add(self, manifest: Manifest, files: Mapping[str, bytes]) -> str:
        """Store a new version, whole or not at all. Returns its name."""
        with locked(self._lock):
            self.check_schema(manifest.schema)
            # Decisions name a version for good, so the name of a deleted one is not used again.
            used = [*self.names(), *(e.model for e in self.journal.events()[0] if e.model)]
            name = f"v{max((int(n[1:]) for n in used), default=0) + 1}"
            draft = self.folder / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            text = msgspec.json.encode(msgspec.structs.replace(manifest, name=name))
            try:
                for file, content in {**files, "manifest.json": msgspec.json.format(text)}.items():
                    write_atomically(draft / file, content)
                draft.rename(self.folder / name)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            sync(self.folder)
        return name

    def promote(self, name: str, reason: str, by: str) -> None:
        with locked(self._lock):
            self._set(self._promoted(name), "promoted", reason, by)

    def promote_over(
        self, champion: str, name: str, reason: str, time_s: float, requests: Sequence[str]
    ) -> bool:
        """Promote, unless a person pinned or replaced the champion while the challenger trained."""
        with locked(self._lock):
            active = self._require_active()
            if free := active.model == champion and not active.pinned:
                self._set(self._promoted(name), "promoted", reason, "trainer", time_s, requests)
            return free

    def rollback(self, reason: str, by: str) -> str:
        with locked(self._lock):
            active = self._require_active()
            if not active.previous:
                raise UserError(
                    f"No version served before {active.model}: nothing to roll back to."
                )
            *earlier, name = active.previous
            self._set(Active(name, active.pinned, tuple(earlier)), "rolled_back", reason, by)
            return name

    def pin(self, name: str | None, reason: str, by: str) -> str:
        with locked(self._lock):
            active = self._require_active()
            if name and name != active.model:
                active = Active(name, previous=(*active.previous, active.model))
            self._set(Active(active.model, True, active.previous), "pinned", reason, by)
            return active.model

    def unpin(self, reason: str, by: str) -> str:
        with locked(self._lock):
            active = self._require_active()
            self._set(Active(active.model, False, active.previous), "unpinned", reason, by)
            return active.model

    def _promoted(self, name: str) -> Active:
        active = self.active()
        if active and active.model == name:
            raise UserError(f"{name} is already the active version.")
        if active and active.pinned:
            raise UserError(f"{active.model} is pinned. Run `fraudstream models unpin` first.")
        previous = (*active.previous, active.model)[-100:] if active else ()
        return Active(name, previous=previous)

    def _set(
        self,
        active: Active,
        event: EventKind,
        reason: str,
        by: str,
        time_s: float | None = None,
        requests: Sequence[str] = (),
    ) -> None:
        manifest = self.manifest(active.model)
        self.files(manifest)
        write_atomically(self.folder / "active", msgspec.json.encode(active))
        time = manifest.schema.format_time(manifest.data.last_s if time_s is None else time_s)
        self.journal.record(time, event, active.model, reason, by, requests)

    def _require_active(self) -> Active:
        if active := self.active():
            return active
        raise UserError(NO_MODEL)


def _list(names: list[str]) -> str:
    return ", ".join(names) or "none"


def _damaged(name: str, file: str) -> UserError:
    return UserError(
        f"Model version {name} is damaged: {file} is missing or was changed. Restore it from a "
        "backup, or run `fraudstream models rollback` or `fraudstream models promote VERSION`."
    )
