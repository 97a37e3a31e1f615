"""Every Kafka resource that we use, and the ACLs that it needs."""

from typing import Literal

import msgspec

from streams import topics
from streams.names import Names


class Resource(msgspec.Struct, frozen=True, omit_defaults=True):
    """Kafka grants Describe with Read, Write and Delete."""

    type: Literal["topic", "group", "transactional_id"]
    name: str
    pattern: Literal["literal", "prefixed"]
    operations: tuple[str, ...]
    for_reset: tuple[str, ...] = ()
    """What only `reset` needs besides."""
    partitions: int | None = None
    config: dict[str, str] = {}


def resources(names: Names, partitions: int, sources: tuple[str, ...] = ()) -> list[Resource]:
    """`sources` are a team's own topics, which ingest reads."""
    trimmed = names.features, names.risk, names.state, names.checkpoints
    wide = names.transactions, *topics.partitioned(names)
    own = [
        Resource(
            "topic",
            name,
            "literal",
            ("Read", "Write", "Delete") if name in trimmed else ("Read", "Write"),
            () if name in trimmed else ("Delete",),
            partitions if name in wide else 1,
            config,
        )
        for name, config in topics.layout(names).items()
    ]
    return [
        *own,
        *(Resource("topic", source, "literal", ("Read",)) for source in sources),
        Resource("group", names.scorer_group, "literal", ("Read",), ("Delete",)),
        Resource("group", names.trainer_group, "literal", ("Read",)),
        Resource("group", names.reader_group, "literal", ("Describe",)),
        Resource("group", names.ingest_id(""), "prefixed", ("Read",)),
        Resource("transactional_id", names.scorer_transactional_ids, "prefixed", ("Write",)),
        Resource("transactional_id", names.ingest_id(""), "prefixed", ("Write",)),
    ]
