"""The whole loop in a throwaway home: train, replay, drift, retrain, swap."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from threading import Event
from typing import Any

import orjson

from fraudstream.broker import LocalBroker
from fraudstream.context import Context
from fraudstream.demo_screen import Screen
from fraudstream.install import install
from fraudstream.roster import SERVICES, members
from fraudstream.supervisor import Supervisor
from fraudstream.terminal import activity
from models.arrays import Floats
from models.errors import UserError
from models.schema import Schema
from models.transactions import FRAUD, Dataset
from replay.drift import Drift
from replay.labels import Labelling
from replay.producer import Replay
from replay.resume import Bookmark
from replay.scoreboard import Scoreboard
from streams.kafka import Kafka
from streams.reader import Reader, Record
from training.first_version import train_on
from training.recipe import load_recipe
from training.thresholds import ThresholdRule

MAX_ROWS = 300_000
MIN_FRAUDS = 60
LAST_SEND_S = 150.0
"""However slow the start was, the replay is paced to end by now."""
SLOWDOWN, SLOWED_SWAPS = 10, 2


class Pace:
    """The replay's speed: steady, slower for the first swaps, and done by the deadline."""

    def __init__(self, times: Floats, seconds: float, deadline: float) -> None:
        self._times, self._deadline = times, deadline
        self._steady = max(times[-1] - times[0], 1) / seconds
        self._asked = self._answered = -math.inf
        self._swaps = 0

    def hear(self, topic: str, message: dict[str, Any]) -> None:
        if topic == "retrain":
            self._asked = message["time"]
        elif topic == "models" and message["event"] != "trained":
            self._answered = message["time"] or self._asked
            self._swaps += message["event"] == "promoted" and self._asked != -math.inf

    def speed(self, done: int) -> float:
        left_s = self._times[-1] - self._times[max(done - 1, 0)]
        needed = left_s / max(self._deadline - time.monotonic(), 1)
        waiting = self._asked != self._answered and self._swaps < SLOWED_SWAPS
        if waiting and needed < 3 * self._steady:
            return float(self._steady / SLOWDOWN)
        return float(max(self._steady, needed))


class Demo:
    def __init__(self, context: Context, screen: Screen, started: float, replay_s: float) -> None:
        self._context, self._screen, self._started, self._replay_s = (
            context,
            screen,
            started,
            replay_s,
        )
        self._log = context.home / "services.log"
        self._stop = Event()

    def run(self, schema: Schema, dataset: Dataset) -> None:
        say = self._screen.say
        if len(dataset) > MAX_ROWS:
            say(f"To end in time, the demo takes the first {MAX_ROWS:,} of {len(dataset):,} rows.")
            dataset = dataset[:MAX_ROWS]
        times = dataset.transactions.time
        split_s = float(times[len(times) // 2])
        rest = dataset[int(times.searchsorted(split_s)) :]
        frauds = rest.transactions.time[rest.label == FRAUD]
        if len(frauds) < MIN_FRAUDS:
            raise UserError(
                f"The demo needs {MIN_FRAUDS} frauds in the later half of the file, and it has "
                f"{len(frauds)}. Give it a larger file, or none for creditcard.csv."
            )
        start = schema.format_time(float(frauds[len(frauds) // 4]))
        drift = Drift.parse(f"pattern@{start}", schema, dataset, float(times[-1]))

        with ExitStack() as stack:
            say("Starting Apache Kafka and the services in a throwaway home.")
            broker = LocalBroker(self._context.home, self._context.cache)
            stack.callback(broker.close)
            context = replace(self._context, bootstrap_server=broker.ensure())
            commands = {name: ("run", name) for name in SERVICES}
            output = stack.enter_context(self._log.open("w"))
            services = stack.enter_context(
                Supervisor(commands, context.child_environment(), output)
            )
            say(f"The dashboard is at {self._dashboard_url(services)}")

            say(
                f"Training on the {len(dataset) - len(rest):,} transactions "
                f"before {schema.format_time(split_s)}."
            )
            with activity("Training") as progress:
                version, history = train_on(
                    schema,
                    dataset,
                    load_recipe("default"),
                    until_s=split_s,
                    seed=0,
                    label_delay_s=0.0,
                    rule=ThresholdRule(),
                    progress=progress,
                )
            manifest = install(context, version, history, "the demo's first half")
            context.ledger(schema).mark_injected_drift()
            say(
                f"{manifest.name} serves, with a cross-validated PR-AUC of"
                f" {manifest.metrics.pr_auc:.3f}."
            )
            kafka = context.kafka()
            self._await_scorer(services)
            received = self._replay(kafka, services, schema, rest, drift)
            board = Scoreboard.of(kafka, schema, received)
        late, first = board.time >= drift.from_s, board.model == manifest.name
        phases = {
            "before the new pattern": ~late,
            "new pattern, first model": late & first,
            "new pattern, after the swap": late & ~first,
        }
        self._screen.summary(len(rest), {name: board[rows] for name, rows in phases.items()})

    def _replay(
        self, kafka: Kafka, services: Supervisor, schema: Schema, rest: Dataset, drift: Drift
    ) -> list[tuple[Record, float]]:
        times, names = rest.transactions.time, kafka.names
        pace = Pace(times, self._replay_s, self._started + LAST_SEND_S)
        self._screen.say(
            f"Replaying {len(rest):,} transactions, with labels at once. The replay slows while "
            "the trainer works, as a second here is many minutes of the stream."
        )
        bookmark = Bookmark(kafka, self._context.home / "replays", "demo", *times[[0, -1]].tolist())
        replay = Replay(kafka, schema, Labelling(0.0), pace.speed(0), bookmark)
        drift_row = int(times.searchsorted(drift.from_s))

        def progress(done: int) -> None:
            if self._stop.is_set():
                raise InterruptedError
            replay.speed = pace.speed(done)

        received: list[tuple[Record, float]] = []
        shown = {names.alerts, names.drift, names.models, names.dead_letters}
        with (
            Reader.of(
                kafka, names.decisions, names.retrain, *shown, from_beginning=False
            ) as reader,
            ThreadPoolExecutor(1) as pool,
        ):
            sending = pool.submit(replay.run, [drift.apply(rest)], progress)
            refused, heard_at = 0, time.monotonic()
            try:
                while len(received) + refused < len(rest):
                    records, wall_s, before = reader.poll(0.1), time.time(), len(received)
                    received += [(r, wall_s) for r in records if r.topic == names.decisions]
                    if before <= drift_row < len(received):
                        self._screen.event("injected", {"description": drift.description})
                    for record in (r for r in records if r.topic != names.decisions):
                        topic, message = record.topic.partition(".")[2], orjson.loads(record.value)
                        refused += record.topic == names.dead_letters
                        pace.hear(topic, message)
                        if record.topic in shown:
                            self._screen.event(topic, message)
                    if sending.done():
                        sending.result()
                    if records or not sending.done():
                        heard_at = time.monotonic()
                    self._check(services, stalled=time.monotonic() > heard_at + 20)
                sending.result()
            finally:
                self._stop.set()
        return received

    def _dashboard_url(self, services: Supervisor) -> str:
        deadline = time.monotonic() + 90
        while True:
            for member in members(self._context.home, self._context.names.prefix):
                if member.url:
                    return member.url
            self._check(services, stalled=time.monotonic() > deadline)
            time.sleep(0.1)

    def _await_scorer(self, services: Supervisor) -> None:
        deadline = time.monotonic() + 90
        while "Scoring partition" not in self._log.read_text():
            self._check(services, stalled=time.monotonic() > deadline)
            time.sleep(0.1)

    def _check(self, services: Supervisor, *, stalled: bool) -> None:
        if services.poll() or stalled:
            raise UserError(
                f"A service stopped working. Their log ends:\n{self._log.read_text()[-3000:]}"
            )
