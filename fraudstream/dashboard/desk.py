"""What the page can ask for and do. Each method takes a checked request and returns plain data."""

import time
import uuid
from contextlib import suppress
from typing import Any

import msgspec

from fraudstream.dashboard.alert_queue import Query
from fraudstream.dashboard.watchers import Watchers
from fraudstream.install import adopt_history
from fraudstream.overview import overview
from fraudstream.version_summary import check_loads, version_summary
from models.durations import DAY_S
from models.errors import UserError
from models.rules import snooze
from models.transactions import FRAUD, GENUINE
from streams.audit import publish_journal
from streams.messages import Label, RetrainRequest, Text, encode
from streams.service import Service

BY = "dashboard"
SHOWN_VERSIONS = 30
SHOWN_EVENTS = 60
SNOOZE_S = DAY_S


class Nothing(msgspec.Struct):
    pass


class OneAlert(msgspec.Struct):
    id: Text


class Verdict(OneAlert):
    is_fraud: bool


class Swap(msgspec.Struct):
    active: Text
    """The version that the person saw serving. If it no longer does, nothing changes."""
    to: Text | None = None
    """With none, the version that served before."""


class Desk:
    def __init__(self, service: Service, watchers: Watchers) -> None:
        self._service, self._watchers = service, watchers
        self._kafka, self._store = service.kafka, service.store
        self._versions: tuple[object, list[dict[str, Any]]] = (None, [])

    def state(self, _: Nothing) -> dict[str, Any]:
        watchers, found = self._watchers, overview(self._service.home, self._kafka.names.prefix)
        watchers.note_request()
        schema = found.schema
        drift = []
        for at_ms, event in list(watchers.drift):
            with suppress(UserError):
                time_s = schema.parse_time(event.time) if schema else None
                drift.append(msgspec.to_builtins(event) | {"time_s": time_s, "at_ms": at_ms})
        return msgspec.structs.asdict(found) | {
            "prefix": self._kafka.names.prefix,
            "now": time.time(),
            "points": list(watchers.points),
            "latency": watchers.latency,
            "quality": watchers.quality,
            "drift": drift,
            "versions": self._version_summaries(found.active),
            "events": self._store.journal.events()[0][-SHOWN_EVENTS:],
            "read": list(watchers.read),
            "problems": list(dict.fromkeys([*found.problems, *watchers.problems.copy().values()])),
        }

    def alerts(self, query: Query) -> dict[str, Any]:
        self._watchers.note_request()
        return self._watchers.queue.page(query)

    def card(self, request: OneAlert) -> list[dict[str, Any]]:
        alert, schema = self._alert(request), self._store.champion().schema
        if not alert["card"]:
            return []
        rows = self._watchers.queries.card(
            alert["card"], schema.parse_time(alert["time"]), max(schema.spans_s)
        )
        for row in rows:
            trained_as = {FRAUD: "fraud", GENUINE: "genuine"}.get(row.pop("label"))
            row["verdict"] = self._watchers.queue.verdict(row["id"]) or trained_as
            row["time"] = schema.format_time(row["time"])
        return rows

    def label(self, verdict: Verdict) -> dict[str, Any]:
        self._alert(verdict)
        self._kafka.send(self._kafka.names.labels, [encode(Label(verdict.id, verdict.is_fraud))])
        self._watchers.queue.note_sent(verdict.id, verdict.is_fraud)
        return self._alert(verdict)

    def snooze(self, request: OneAlert) -> dict[str, Any]:
        alert, home = self._alert(request), self._service.home
        if not alert["card"]:
            raise UserError("This transaction has no card to snooze.")
        schema, clock_s = (
            self._store.champion().schema,
            overview(home, self._kafka.names.prefix).clock_s,
        )
        until_s = (schema.parse_time(alert["time"]) if clock_s is None else clock_s) + SNOOZE_S
        snooze(home, schema, alert["card"], until_s)
        return {"until": schema.format_time(until_s)}

    def retrain(self, _: Nothing) -> RetrainRequest:
        request = RetrainRequest("requested on the dashboard", uuid.uuid4().hex, BY)
        self._kafka.send(self._kafka.names.retrain, [encode(request)])
        return request

    def swap(self, request: Swap) -> dict[str, Any]:
        if request.to:
            check_loads(self._store, request.to)
        if (serving := self._store.champion().name) != request.active:
            raise UserError(f"{serving} has taken over in the meantime. Nothing was changed.")
        if request.to:
            self._store.promote(request.to, "by hand", BY)
            adopt_history(self._service.home, request.to)
        else:
            self._store.rollback("by hand", BY)
        with suppress(UserError):  # The change stands, and the trainer sends what is missing.
            publish_journal(self._kafka, self._store)
        return {"active": self._store.champion().name}

    def _alert(self, request: OneAlert) -> dict[str, Any]:
        if alert := self._watchers.queue.get(request.id):
            return alert
        raise UserError("That alert is no longer in the queue. Use `fraudstream label` for it.")

    def _version_summaries(self, active: Any) -> list[dict[str, Any]]:
        names = self._store.names()
        if self._versions[0] != (names, active):
            summaries = []
            for name in names:
                if name in names[-SHOWN_VERSIONS:] or (active and name == active.model):
                    with suppress(UserError):
                        summaries.append(version_summary(self._store.manifest(name), active))
            self._versions = (names, active), summaries
        return self._versions[1]
