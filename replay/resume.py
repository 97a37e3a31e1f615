"""What earlier replays sent, so that an interrupted one goes on and a repeat is named."""

import hashlib
import math
from pathlib import Path

import msgspec
from xxhash import xxh3_128

from models.atomic import write_atomically
from streams import topics
from streams.kafka import Kafka
from streams.messages import BadMessage, Id, decode
from streams.reader import Reader


class _Mark(msgspec.Struct):
    first_s: float
    last_s: float
    offsets: list[int]
    """Where the partitions ended once `rows` rows had been delivered."""
    rows: int = 0
    time_s: float | None = None
    finished: bool = False
    format: int = 1


class _Identified(msgspec.Struct):
    id: Id


class Bookmark:
    """`key` stands for the file's content and everything that shapes the messages."""

    def __init__(self, kafka: Kafka, folder: Path, key: str, first_s: float, last_s: float) -> None:
        self._kafka, self._path = kafka, folder / f"{key}.json"
        self._places = topics.places(kafka, kafka.names.transactions)
        marks = {p: msgspec.json.decode(p.read_bytes(), type=_Mark) for p in folder.glob("*.json")}
        own = marks.get(self._path)
        self.resumed = own is not None and not own.finished
        self.sent_before = not self.resumed and any(
            mark.first_s <= last_s and first_s <= mark.last_s for mark in marks.values()
        )
        self._mark = own if own and self.resumed else _Mark(first_s, last_s, self._ends())
        self._save()

    @property
    def rows(self) -> int:
        return self._mark.rows

    @property
    def time_s(self) -> float:
        return -math.inf if self._mark.time_s is None else self._mark.time_s

    def delivered(self) -> set[str]:
        """The ids that reached the topic after the mark, before the replay was cut short."""
        if not self.resumed:
            return set()
        ids, decoder = set(), msgspec.json.Decoder(_Identified)
        # A partition that was added since is read from its start.
        starts = dict.fromkeys(self._places, 0)
        starts |= zip(self._places, self._mark.offsets, strict=False)
        with Reader(self._kafka, starts) as reader:
            for record in reader.to_end():
                try:
                    ids.add(str(decode(decoder, record.value).id))
                except BadMessage:
                    continue
        return ids

    def advance(self, rows: int, time_s: float) -> None:
        self._mark.rows, self._mark.time_s, self._mark.offsets = rows, time_s, self._ends()
        self._save()

    def finish(self) -> None:
        self._mark.finished = True
        self._save()

    def _ends(self) -> list[int]:
        ends = topics.offsets(self._kafka, self._places)
        return [ends[place] for place in self._places]

    def _save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self._mark))


def replay_key(path: Path, *choices: object) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, xxh3_128)
    digest.update(repr(choices).encode())
    return digest.hexdigest()
