"""The part of a file that lies between two times."""

import math
from collections.abc import Iterator

from models.errors import UserError
from models.schema import Schema
from models.transactions import Dataset
from replay.files import Stream


def between(whole: Stream, schema: Schema, start: str | None, until: str | None) -> Stream:
    """`start` is inclusive and `until` exclusive, both in the data's own terms."""
    if start is None and until is None:
        return whole
    from_s = -math.inf if start is None else schema.parse_time(start)
    until_s = math.inf if until is None else schema.parse_time(until)

    def batches() -> Iterator[Dataset]:
        for batch in whole:
            first, end = batch.transactions.time.searchsorted([from_s, until_s]).tolist()
            if first < end:
                yield batch[first:end]
            if end < len(batch):
                return

    first, end = whole.times.searchsorted([from_s, until_s]).tolist()
    if first >= end:
        first, last = map(schema.format_time, (whole.first_time, whole.last_time))
        raise UserError(f"No row lies in that period. The file's times run from {first} to {last}.")
    return Stream(whole.times[first:end], batches)
