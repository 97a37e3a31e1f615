"""`retrain`: ask for a retraining."""

import logging
import sys
import time
import uuid
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import command
from models.errors import UserError

log = logging.getLogger(__name__)
NO_TRAINER = (
    "No trainer runs. Run `fraudstream up`, or `fraudstream run trainer`. "
    "The request stays queued for it."
)
PATIENCE_S = 6.0
"""How long a trainer may be missing, as when it is starting."""


@command()
@click.option("--wait", is_flag=True, help="Wait for the outcome, and print it.")
@click.option("--reason", default="requested by hand", help="Why, for the record.")
def retrain(context: Context, wait: bool, reason: str) -> None:
    """Ask the trainer for a challenger. It serves only if it beats the champion.

    \b
    fraudstream retrain --wait
    """
    import orjson

    from fraudstream.terminal import activity, model_line, print_json
    from models.atomic import is_locked
    from models.journal import current_user
    from streams.locks import lock_path
    from streams.messages import RetrainRequest, encode
    from streams.reader import Reader
    from streams.topics import group_members

    kafka, names = context.kafka(), context.names

    def trainer_runs() -> bool:
        here = is_locked(lock_path(context.home, names.prefix, "trainer"))
        return here or group_members(kafka, names.trainer_group) > 0

    if not trainer_runs():
        context.store.champion()  # With no model either, training one comes first.
    request = RetrainRequest(reason[:1000], uuid.uuid4().hex, current_user())
    with Reader.of(kafka, names.models, from_beginning=False) as reader:
        kafka.send(names.retrain, [encode(request)])
        if not wait:
            print_json(request) if context.json else print("Asked for a retraining.")
            if not trainer_runs():
                log.warning(NO_TRAINER)
            return
        seen_at, answers = time.monotonic(), list[dict[str, Any]]()
        with activity("Retraining"):
            while not answers:
                if trainer_runs():
                    seen_at = time.monotonic()
                elif time.monotonic() > seen_at + PATIENCE_S:
                    raise UserError(NO_TRAINER)
                events = (orjson.loads(record.value) for record in reader.poll(0.5))
                answers = [event for event in events if request.id in event["requests"]]
    print_json(answers[0]) if context.json else print(model_line(answers[0]))
    if answers[0]["event"] == "failed":
        sys.exit(1)
