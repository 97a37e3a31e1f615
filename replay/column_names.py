"""What a column's name says about its part."""

import re
from collections.abc import Sequence

from replay.layout import name_key

_TX = "(?:transaction|trans|txn|trx|tx|payment|purchase|auth|authori[sz]ation|event)"
_ID = "(?:id|no|nr|num|number|ref|reference|key|uuid)"
_WHEN = "(?:date(?:trans)?time|timestamp|time|ts|dt)(?:utc|ms|s)?"

# For each part, patterns from the surest down. The first that any column fits decides.
_PARTS = {
    "label": (
        r"(?:tx)?(?:is)?fraud(?:ulent)?(?:flag|label|ind|indicator|bool|yn)?|isfradulent",
        r"class|label|target|verdict|(?:is|has)?chargeback",
    ),
    "id": (rf"{_TX}{_ID}", "id|uuid"),
    "time": (
        rf"{_TX}?{_WHEN}|{_TX}?date",
        r"(?:created|occurred|authori[sz]ed)(?:at|on)?|unixtime|epoch|step",
    ),
    "amount": (
        rf"{_TX}?(?:amount|amt)",
        rf"{_TX}?(?:amount|amt)[a-z]{{3}}|{_TX}value",
        "price|total",
    ),
    "card": (
        rf"(?:credit)?(?:card|cc)(?:{_ID}|token|hash|fingerprint)?|pan",
        rf"(?:customer|cust|cardholder|account|acct|client|user){_ID}|account",
        "customer|user|client",
    ),
    "merchant": (
        rf"(?:merchant|merch){_ID}|merchant|mid",
        rf"(?:terminal|store|shop){_ID}?|merchantname",
    ),
}
PARTS = tuple(_PARTS)
_PERSONAL = re.compile(
    r"(?:customer|cust|cardholder|holder|card|client|user|billing|shipping|home|account)?"
    r"(?:(?:first|last|full|given|family|middle|sur|fore|holder)?name|first|last|nameoncard"
    r"|street.*|city|town|zip(?:code)?|post(?:al)?code|lat|latitude|lon|long|longitude|ip"
    r"|gender|sex|dob|ssn|iban|cvv2?|cvc2?|pin|expiry(?:date)?|mobile|cardholder)"
    r"|customer|client|user|payer|payee|.*(?:first|last|full|sur|holder|payer|payee|sender)name"
    r"|.*(?:(?:address|addr)(?:line)?\d?|email|phone(?:no|number)?|birth(?:date|day)?)"
)
_CODE_WORDS = {"id", "code", "mcc", "bin", "zip", "type", "category"}


def candidates(part: str, names: Sequence[str]) -> list[str]:
    """The columns whose names fit a part best."""
    for pattern in _PARTS[part]:
        if fitting := [name for name in names if re.fullmatch(pattern, name_key(name))]:
            return fitting
    return []


def is_personal(name: str) -> bool:
    return _PERSONAL.fullmatch(name_key(name)) is not None


def is_note(name: str) -> bool:
    return re.fullmatch(r".*(?:note|remark|comment|memo|description)s?", name_key(name)) is not None


def is_row_number(name: str) -> bool:
    return re.fullmatch(rf"index(?:level\d)?|unnamed0|row{_ID}?", name_key(name)) is not None


def is_code(name: str) -> bool:
    """Whether the column's digits name things, and do not measure them."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return bool(words) and words[-1].lower() in _CODE_WORDS
