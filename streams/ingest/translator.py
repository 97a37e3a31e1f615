"""From a source's raw messages to ours, with a check that the paths fit the source."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import islice

from models.errors import UserError
from models.manifest import Manifest
from models.tokens import Tokens
from streams import topics
from streams.ingest.conversion import Converted, Converter
from streams.ingest.fields import choose_fields
from streams.ingest.picking import Picker, Unframe
from streams.ingest.source import Source
from streams.kafka import Kafka
from streams.reader import Reader
from streams.transaction_codec import Faults

log = logging.getLogger(__name__)
SAMPLE_ROWS = 1000
LEAST_SAMPLE_ROWS = 20


class Translator:
    def __init__(
        self,
        source: Source,
        champion: Manifest,
        tokens: Tokens,
        unframe: Unframe | None,
        short_ids: bool,
    ) -> None:
        fields = choose_fields(champion.schema, source)
        self._topic, self._has_ids = source.topic, bool(fields[0].paths)
        self._picker = Picker(fields, unframe)
        converter = Converter(champion, fields, tokens, short_ids)
        verdicts = partial(converter.verdicts, all_fraud=source.kind == "chargebacks")
        self._convert = converter.transactions if source.kind == "transactions" else verdicts
        self._warned = False

    def translate(
        self, values: Sequence[bytes | None], partitions: Sequence[int], offsets: Sequence[int]
    ) -> tuple[Converted, Faults]:
        picked = self._picker.pick(values)
        if not self._has_ids:
            places = zip(partitions, offsets, strict=True)
            picked.columns["id"] = [f"{self._topic[:200]}:{p}:{offset}" for p, offset in places]
        if self._picker.unseen and self._picker.read >= SAMPLE_ROWS and not self._warned:
            log.warning("%s", self._unseen())
            self._warned = True
        return self._convert(picked, time.time()), picked.faults

    def check(self, kafka: Kafka) -> None:
        """Refuse paths or a format that fit none of the topic's latest messages."""
        where = topics.places(kafka, self._topic)
        first, ends = (
            topics.offsets(kafka, where, earliest=e, committed=True) for e in (True, False)
        )
        each = SAMPLE_ROWS // len(where) + 1
        with Reader(kafka, {p: max(first[p], ends[p] - each) for p in where}) as reader:
            sample = [r.value for r in islice(reader.to_end(), 2 * SAMPLE_ROWS) if r.value]
        converted, faults = self.translate(sample, [0] * len(sample), [0] * len(sample))
        if self._picker.unseen and self._picker.read >= LEAST_SAMPLE_ROWS:
            raise UserError(f"{self._unseen()} Nothing was ingested.")
        if len(sample) >= LEAST_SAMPLE_ROWS and not converted.values:
            raise UserError(
                f"None of the latest {len(sample):,} messages of {self._topic} can be used, so "
                f"nothing was ingested. The last: {faults[len(sample) - 1]}"
            )

    def _unseen(self) -> str:
        unseen = self._picker.unseen
        return (
            f"None of {self._picker.read:,} messages of {self._topic} has "
            f"{', '.join(map(str, unseen))}. Give each its path, as in --field "
            f"{unseen[0].name}=a.b, ending in ? if it is seldom there, or empty if it never is."
        )
