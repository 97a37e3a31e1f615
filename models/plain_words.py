"""A feature's value as an analyst would say it."""

from collections.abc import Callable
from functools import cache, partial

from models.durations import DAY_S, format_duration
from models.schema import Schema

Phrase = Callable[[float], str]
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_UNITS = (("day", DAY_S), ("hour", 3600.0), ("minute", 60.0), ("second", 1.0))
_ABSENT = {
    "since_last": "this card has no recent transaction",
    "amount_vs_usual": "this card has no usual amount yet",
    "merchant_since_fraud": "no fraud is known at this merchant",
    "merchant_since_genuine": "no genuine transaction is known at this merchant",
    "merchant_fraud_run_age": "this merchant has no run of frauds",
}


def plain_words(schema: Schema, feature: str, value: float | str | None) -> str:
    if isinstance(value, str):
        return f"{feature} is {value or 'missing'}"
    if value is None or value != value:
        return _ABSENT.get(feature) or f"{feature} is missing"
    phrase = _phrases(schema).get(feature)
    return phrase(value) if phrase else f"{feature} is {_number(value)}"


@cache
def _phrases(schema: Schema) -> dict[str, Phrase]:
    phrases: dict[str, Phrase] = {
        "hour": lambda v: (
            f"the time of day is {int(v):02}:{int(v * 60) % 60:02}"
            + ("" if schema.time_unit else " UTC")
        ),
        "weekday": lambda v: f"it is a {_DAYS[int(v)]}",
        "since_last": lambda v: f"this card's last transaction was {_lapse(v)} earlier",
        "amount_vs_usual": lambda v: f"amount is {_times(v)} times this card's usual",
        "amount_z_score": lambda v: (
            f"amount is {abs(v):,.1f} standard deviations {'below' if v < 0 else 'above'} "
            "this card's mean"
        ),
        "card_peak_vs_usual": lambda v: f"this card lately paid {_times(v)} times its usual amount",
        "new_merchant": lambda v: (
            "this merchant is new to this card" if v else "this card has paid this merchant before"
        ),
        "merchant_fraud_rate": lambda v: f"{v:.1%} of this merchant's verdicts are fraud",
        "merchant_fraud_rate_recent": lambda v: (
            f"{v:.1%} of this merchant's recent verdicts are fraud"
        ),
        "merchant_verdicts": lambda v: f"this merchant has about {_count(v, 'verdict')}",
        "merchant_fraud_run": lambda v: f"this merchant had {_count(v, 'fraud')} in a row",
        "merchant_fraud_run_age": lambda v: f"this merchant's run of frauds is {_lapse(v)} old",
        "merchant_since_fraud": lambda v: (
            f"this merchant's last known fraud was {_lapse(v)} earlier"
        ),
        "merchant_since_genuine": lambda v: (
            f"this merchant's last known genuine transaction was {_lapse(v)} earlier"
        ),
    }
    for span_s in schema.spans_s:
        for what in ("count", "sum", "mean"):
            phrases[f"card_{what}_{format_duration(span_s)}"] = partial(_window, what, span_s)
    for own in schema.numeric:
        phrases.pop(own, None)
    if schema.amount:
        phrases[schema.amount] = "amount is {:,.2f}".format
    return phrases


def _window(what: str, span_s: float, value: float) -> str:
    unit, size = next((each for each in _UNITS if span_s % each[1] == 0), _UNITS[-1])
    span = _count(span_s / size, unit)
    if what == "count":
        return f"this card made {_count(value, 'transaction')} in {span}"
    return f"this card {'spent' if what == 'sum' else 'averaged'} {value:,.2f} in {span}"


def _lapse(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return _count(seconds / size, unit)


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def _times(ratio: float) -> str:
    return f"{ratio:,.1f}" if abs(ratio) >= 1 else f"{ratio:.2g}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
