"""The works that contenders are given: a trained home, messages, and the scores they should get."""

import logging
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.live_run import command
from benchmarks.peers import own_code
from fraudstream.context import Context
from fraudstream.inputs import tokens
from models.atomic import locked
from models.durations import DAY_S
from replay.files import read
from streams.partitioning import card_partitions

log = logging.getLogger(__name__)
PASSES = 3
CARDS_FROM, CARDS_UNTIL = "2018-05-11", "2018-06-24"
CARD_PARTITIONS = 8
BATCH_ROWS = 10_000
_CARD_SCHEMA = """
id = "TRANSACTION_ID"
time = "TX_DATETIME"
amount = "TX_AMOUNT"
label = "TX_FRAUD"
card = "CUSTOMER_ID"
"""
RECIPES = {
    "reference": "reference",
    "default": "default",
    "cards": "reference",
    "merchants": "default",
}
"""The first two are on creditcard.csv. The others are on the handbook's data, and `cards` leaves
out the merchant column: its risk comes from the monitor, for which peers have no counterpart."""


class Decision(msgspec.Struct, gc=False):
    id: str
    time: float | str
    score: float
    static_score: float
    sequence_score: float
    alert: bool
    model: str


def parse(values):
    return list(map(msgspec.json.Decoder(Decision).decode, values))


def scores_of(decisions):
    columns = [(d.score, d.static_score, d.sequence_score) for d in decisions]
    return np.array(columns).reshape(-1, 3)


@dataclass
class Work:
    folder: Path

    @property
    def home(self):
        return self.folder / "home"

    @property
    def file(self):
        """The transactions of `values` with their labels, for `replay`."""
        return next(self.folder.glob("stream.*"))

    @cached_property
    def values(self):
        return (self.folder / "messages.jsonl").read_bytes().split(b"\n")

    @cached_property
    def _arrays(self):
        return dict(np.load(self.folder / "expected.npz"))

    @cached_property
    def keys(self):
        return [card.encode() or None for card in self._arrays["cards"].tolist()]

    @cached_property
    def partitions(self):
        return self._arrays["partitions"].tolist()

    @cached_property
    def rows(self):
        """Each id's place among `values`."""
        return {key: row for row, key in enumerate(self._arrays["ids"].tolist())}

    @property
    def scores(self):
        return self._arrays["scores"]


class Works:
    """Each is made when first asked for, and kept in `folder`."""

    def __init__(self, folder, creditcard, handbook):
        self._folder, self._creditcard, self._handbook = folder, creditcard, handbook
        self._loaded = {}

    def __getitem__(self, name):
        if name not in self._loaded:
            work = Work(self._folder / name)
            with locked(self._folder / f"{name}.lock"):
                if not (work.folder / "ready").exists():
                    log.info("Preparing the work %r.", name)
                    self._make(name, work)
            self._loaded[name] = work
        return self._loaded[name]

    def _make(self, name, work):
        shutil.rmtree(work.folder, ignore_errors=True)
        work.folder.mkdir()
        context, recipe = Context(work.home), ("--recipe", RECIPES[name])
        if name in ("reference", "default"):
            _repeat_day_2(self._creditcard, work.folder / "stream.csv")
            command(context, "train", self._creditcard, "--until", DAY_S, *recipe)
        else:
            past, schema = _cut_handbook(self._handbook, work.folder, name == "merchants")
            command(context, "train", past, "--schema", schema, *recipe)
        _encode(work, context)
        (work.folder / "ready").touch()


def _repeat_day_2(source, target):
    header, *lines = source.read_text().splitlines(keepends=True)
    cut = (line.partition(",") for line in lines)
    day_2 = [(float(time), rest) for time, _, rest in cut if float(time) >= DAY_S]
    with target.open("w") as file:
        file.write(header)
        for turn in range(PASSES):
            file.writelines(f"{time + turn * DAY_S:.0f},{rest}" for time, rest in day_2)


def _cut_handbook(source, folder, merchants):
    columns = ["TRANSACTION_ID", "TX_DATETIME", "CUSTOMER_ID", "TX_AMOUNT", "TX_FRAUD"]
    rows = pd.read_parquet(source, columns=columns + ["TERMINAL_ID"] * merchants)
    times, past, schema = rows.TX_DATETIME, folder / "past.parquet", folder / "schema.toml"
    rows[times < CARDS_FROM].to_parquet(past, index=False)
    later = rows[(times >= CARDS_FROM) & (times < CARDS_UNTIL)]
    later.to_parquet(folder / "stream.parquet", index=False)
    schema.write_text(f'{_CARD_SCHEMA}merchant = "{"TERMINAL_ID" if merchants else ""}"')
    return past, schema


def _encode(work, context):
    schema = context.store.champion().schema
    batch = read(work.file, schema, tokens(context)).transactions
    values, scoring = own_code.messages(schema, batch), own_code.Scoring(work.home)
    (work.folder / "messages.jsonl").write_bytes(b"\n".join(values))
    parts = (values[at : at + BATCH_ROWS] for at in range(0, len(values), BATCH_ROWS))
    assert len(set(batch.id)) == len(batch), "ids repeat"
    np.savez(
        work.folder / "expected.npz",
        ids=batch.id.astype(str),
        cards=batch.card.astype(str),
        partitions=card_partitions(batch.card, CARD_PARTITIONS if schema.card else 1),
        scores=np.concatenate([scores_of(parse(scoring(part))) for part in parts]),
    )
    # What fills a peer's windows, as the ledger fills the scorer's.
    past = context.ledger(schema).history()
    past = past if schema.card else past[-10:]
    np.savez(work.home / "past.npz", card=past.card.astype(str), time=past.time, rows=past.features)
