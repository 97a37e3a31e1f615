"""`replay`: send a file's transactions and labels to Kafka."""

import logging
import math

import click

from fraudstream.context import Context
from fraudstream.options import command, label_delay_option, replay_options
from fraudstream.startup import brisk

log = logging.getLogger(__name__)
DEFAULT_PACE_S = 180.0


def _speed(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        if (speed := math.inf if text == "max" else float(text)) > 0:
            return speed
    except ValueError:
        pass
    raise click.BadParameter("give a number above 0, or max.")


@command()
@click.argument("file")
@click.option("--from", "start", metavar="T", help="Start at this time.")
@click.option("--until", metavar="T", help="Stop before this time.")
@click.option(
    "--speed",
    metavar="N|max",
    callback=_speed,
    help="N times real time.  [default: the pace that takes 3 minutes]",
)
@label_delay_option
@replay_options
@brisk("pandas")
def replay(
    context: Context,
    file: str,
    start: str | None,
    until: str | None,
    speed: float | None,
    label_delay_s: float | None,
    labels: str,
    drifts: tuple[str, ...],
) -> None:
    """Send FILE's transactions in time order, and their labels after the delay.

    An interrupted replay goes on where it stopped when you run it again.

    \b
    fraudstream replay creditcard --from 86400 --speed max
    fraudstream replay creditcard --from 86400 --drift pattern@100000
    """
    from fraudstream.inputs import locate, tokens
    from fraudstream.terminal import print_json, progress_bar
    from models.atomic import is_locked
    from models.trained_period import in_trained_period
    from replay.drift import inject, plan_drifts
    from replay.files import stream
    from replay.labels import Labelling
    from replay.period import between
    from replay.producer import Replay
    from replay.resume import Bookmark, replay_key
    from streams.locks import lock_path
    from streams.topics import group_members

    champion, kafka = context.store.champion(), context.kafka()
    schema, path = champion.schema, locate(context, file)
    whole = stream(path, schema, tokens(context))
    rows = between(whole, schema, start, until)
    planned = plan_drifts(drifts, schema, whole, whole.last_time)
    delay_s = champion.label_delay_s if label_delay_s is None else label_delay_s
    labelling = Labelling(delay_s, labels == "fraud-only")

    ledger = context.ledger(schema)
    key = replay_key(path, kafka.cluster_id, rows.first_time, rows.last_time, labelling, drifts)
    bookmark = Bookmark(kafka, ledger.stream / "replays", key, rows.first_time, rows.last_time)
    if in_trained_period(champion, rows.times).any():
        log.warning(
            "%s was trained on rows up to %s, so its scores on those will flatter it. "
            "Give a later --from.",
            champion.name,
            schema.format_time(champion.data.last_s),
        )
    if bookmark.resumed:
        log.info("Going on with the interrupted replay. `fraudstream reset` starts it over.")
    if bookmark.sent_before:
        log.warning(
            "Rows of these times were sent before. The ledger counts an id once, but the windows "
            "count it again. `fraudstream reset` gives a clean start."
        )
    starting = is_locked(lock_path(context.home, context.names.prefix, "up"))
    if not (starting or group_members(kafka, context.names.scorer_group)):
        log.warning("No scorer runs yet. The transactions wait for `fraudstream up`.")
    if planned:
        ledger.mark_injected_drift()

    speed = speed or (rows.last_time - rows.first_time) / DEFAULT_PACE_S or math.inf
    sender = Replay(kafka, schema, labelling, speed, bookmark)
    try:
        with progress_bar("Replaying", len(rows)) as progress:
            sender.run((inject(planned, batch) for batch in rows), progress)
    except KeyboardInterrupt:
        log.warning("Stopped. The same command goes on from here.")
        raise SystemExit(130) from None
    if not (sender.labels or bookmark.resumed):
        log.warning("These rows have no labels to send, so quality cannot be watched.")
    if context.json:
        sent = {"transactions": sender.transactions, "labels": sender.labels}
        return print_json(sent | {"drift": [drift.description for drift in planned]})
    return print(f"Sent {sender.transactions:,} transactions and {sender.labels:,} labels.")
