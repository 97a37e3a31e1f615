"""The JSON messages of the public topics, but for transactions, whose fields the schema names."""

import re
from typing import Annotated, Literal, TypeVar

import msgspec

from models.transactions import MAX_TEXT

MAX_MESSAGE_BYTES = 65_536
Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TEXT)] | int
Time = float | str
"""In the data's own terms: a number in its unit, or an ISO 8601 date."""
MONITOR = "monitor"
M = TypeVar("M")

encode = msgspec.json.Encoder().encode


class Label(msgspec.Struct, gc=False, omit_defaults=True):
    """A verdict on a transaction. `time` is when it became known."""

    id: Id
    is_fraud: bool | Annotated[int, msgspec.Meta(ge=0, le=1)]
    time: Time | None = None


class Decision(msgspec.Struct, gc=False):
    """The one outcome of a sound transaction. Scores are probabilities of fraud."""

    id: str
    time: Time
    score: float
    static_score: float
    sequence_score: float
    alert: bool
    model: str
    rule: str | msgspec.UnsetType = msgspec.UNSET
    """The rule that raised or held back the alert, if one did."""
    model_alert: bool | msgspec.UnsetType = msgspec.UNSET
    """With `rule`: what the model alone decided."""


class Reason(msgspec.Struct):
    """A feature's share in a score. `text` says its value in plain words."""

    feature: str
    value: float | str | None
    contribution: float
    text: str = ""


class Alert(Decision, kw_only=True):
    """A decision to alert, with its reasons."""

    threshold: float
    channel: str
    amount: float | None
    card: str | None
    merchant: str | None
    reasons: list[Reason]
    reasons_method: str


class Signal(msgspec.Struct, rename={"before": "from", "after": "to"}):
    """One thing that moved."""

    name: str
    statistic: str
    before: float
    after: float


class DriftEvent(msgspec.Struct):
    time: Time
    kind: Literal["inputs", "scores", "performance"]
    since: Time
    signals: list[Signal]
    action: str


class RetrainRequest(msgspec.Struct, omit_defaults=True):
    """`id` comes back in the answer. The monitor adds when it asked, and when the shift began."""

    reason: Annotated[str, msgspec.Meta(max_length=1000)]
    id: Text | None = None
    by: Text | None = None
    time: Time | None = None
    since: Time | None = None


class DeadLetter(msgspec.Struct):
    topic: str
    partition: int
    offset: int
    reason: str


class BadMessage(Exception):
    """A record that must become a dead letter. Its text never quotes a value."""


def decode(decoder: msgspec.json.Decoder[M], value: bytes | None) -> M:
    if not value:
        raise BadMessage("The message is empty. Send a JSON object.")
    if len(value) > MAX_MESSAGE_BYTES:
        raise BadMessage(f"The message is over the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        return decoder.decode(value)
    except msgspec.ValidationError as error:
        raise BadMessage(
            re.sub(r" - at `\$\.?(.*)`$", r" in field `\1`", str(error)) + "."
        ) from None
    except msgspec.DecodeError as error:
        raise BadMessage(f"The message is not JSON: {error}. NaN is not JSON: send null.") from None
    except UnicodeDecodeError:
        raise BadMessage("The message is not UTF-8.") from None
    except RecursionError:
        raise BadMessage("The message is nested too deeply.") from None
