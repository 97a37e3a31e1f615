"""`alerts` and `drift`: follow a topic."""

import contextlib
import logging
import os
import select
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import command, stack

log = logging.getLogger(__name__)
_options = stack(
    click.option("--from-beginning", is_flag=True, help="Start at the oldest, not at the next."),
    click.option("-e", "--exit", "to_end", is_flag=True, help="Exit at the topic's end."),
    click.option("-c", "--count", type=click.IntRange(1), help="Exit after this many."),
)


@command()
@_options
def alerts(context: Context, **how: Any) -> None:
    """Follow the alerts. Into a pipe they go as JSON Lines.

    \b
    fraudstream alerts --from-beginning -e > alerts.jsonl
    """
    from fraudstream.terminal import LiveTable, alert_cells

    table = LiveTable()
    _follow(context, context.names.alerts, lambda alert: table.line(alert_cells(alert)), **how)


@command()
@_options
def drift(context: Context, **how: Any) -> None:
    """Follow the drift events. Into a pipe they go as JSON Lines.

    \b
    fraudstream drift --from-beginning
    """
    from fraudstream.terminal import drift_line

    _follow(context, context.names.drift, drift_line, **how)


def _follow(
    context: Context,
    topic: str,
    line: Callable[[dict[str, Any]], str],
    from_beginning: bool,
    to_end: bool,
    count: int | None,
) -> None:
    import orjson

    from models.store import NO_MODEL
    from streams.reader import Reader, Record

    def forever(reader: Reader) -> Iterator[Record]:
        while not _reader_left():
            sys.stdout.flush()
            yield from reader.poll(0.2)

    as_json = context.json or not sys.stdout.isatty()
    with (
        contextlib.suppress(KeyboardInterrupt),
        Reader.of(context.kafka(), topic, from_beginning=from_beginning) as reader,
    ):
        if not context.store.active():
            log.warning("%s", NO_MODEL)
        if not from_beginning:
            log.info("Following %s from now on. --from-beginning shows what came before.", topic)
        try:
            for record in islice(reader.to_end() if to_end else forever(reader), count):
                text = record.value.decode() if as_json else line(orjson.loads(record.value))
                print(text)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has what it wanted, as with `head`. What is left unflushed goes nowhere.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _reader_left() -> bool:
    """Whether stdout is a closed pipe. On a quiet topic, no write would tell us."""
    with contextlib.suppress(OSError):
        watch = select.poll()
        watch.register(sys.stdout, select.POLLERR | select.POLLHUP)
        return any(event & (select.POLLERR | select.POLLHUP) for _, event in watch.poll(0))
    return False
