import json

import msgspec
import pytest

from models.errors import UserError
from models.tokens import Tokens
from streams.ingest.source import Source, load_source
from streams.ingest.translator import Translator

TOKENS = Tokens(b"k" * 32)
CARD, OTHER_CARD = "4111111111111111", "5555555555554444"
NOON, NOON_S = "2025-02-01T12:00:00Z", 1738411200
PATHS = {"card": "payer.pan", "merchant": "shop.id", "device_risk": r"risk.device\.v2"}
GOOD = {"id": 1, "time": NOON, "amount": 5, "payer": {"pan": CARD}, "category": "web"}


@pytest.fixture
def translate(trained_home):
    def run(*messages, fields=PATHS, kind="transactions", trained_s=NOON_S, **schema):
        champion, change = trained_home.context.store.champion(), msgspec.structs.replace
        data = change(champion.data, last_s=trained_s)
        champion = change(champion, schema=change(champion.schema, **schema), data=data)
        translator = Translator(Source("own", kind, fields=fields), champion, TOKENS, None, True)
        values = [m if isinstance(m, bytes | None) else json.dumps(m).encode() for m in messages]
        made, faults = translator.translate(values, [3] * len(values), range(len(values)))
        return list(map(json.loads, made.values)), faults

    return run


def test_fields_come_by_path_or_by_name_and_absent_ones_are_missing(translate):
    full = GOOD | {"shop": {"id": 7.0}, "risk": {"device.v2": "12.5"}, "more": "x" * 100_000}
    (first, second), faults = translate(full, GOOD | {"shop": None, "amount": None})
    assert not faults
    assert {name: value for name, value in first.items() if value is not None} == {
        "id": "1",
        "time": NOON,
        "card": TOKENS(CARD),
        "merchant": "7",
        "amount": 5,
        "category": "web",
        "device_risk": 12.5,
    }
    assert (second["merchant"], second["amount"], second["device_risk"]) == (None, None, None)


def test_a_source_with_no_ids_gets_them_from_its_offsets(translate):
    sent, _ = translate(GOOD, GOOD, fields=PATHS | {"id": ""})
    assert [message["id"] for message in sent] == ["own:3:0", "own:3:1"]


def test_every_way_to_tell_a_time_gives_the_same(translate):
    counts = [NOON_S, NOON_S * 1000, NOON_S * 1e6, NOON_S * 10**9]
    texts = [str(NOON_S * 1000), "2025-02-01 13:00:00+01:00", " 2025-02-01T12:00"]
    for times in (counts, texts, counts + texts):
        messages = [GOOD | {"time": time} for time in times]
        assert [m["time"] for m in translate(*messages)[0]] == [NOON] * len(times)
        in_ms = translate(*messages, time_unit="ms")[0]
        assert [m["time"] for m in in_ms] == [NOON_S * 1000] * len(times)


def test_a_home_that_counts_from_its_own_start_takes_numbers_in_its_unit(translate):
    assert translate(GOOD | {"time": 30}, time_unit="h", trained_s=9000)[0][0]["time"] == 30


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"secret", "not JSON"),
        (None, "empty"),
        (b"\0\0\0\0\1secret", "--registry"),
        (b'{"x":' + b"[" * 100_000, "not an object"),
        (["secret"], "Expected `object`"),
        (GOOD | {"payer": "secret"}, "field `payer`"),
        (GOOD | {"payer": {}}, "no field `payer.pan`"),
        (GOOD | {"payer": {"pan": ["secret"]}}, "single value"),
        (GOOD | {"payer": {"pan": 4.1e18}}, "rounded"),
        (GOOD | {"amount": "secret"}, "not a number"),
        (GOOD | {"amount": 10**400}, "beyond"),
        (GOOD | {"amount": OTHER_CARD}, "card number"),
        (GOOD | {"time": "secret"}, "ISO 8601"),
        (GOOD | {"time": {"secret": 1}}, "ISO 8601"),
        (GOOD | {"time": 5}, "Unix time"),
        (GOOD | {"time": None}, "empty"),
        (GOOD | {"time": "2999-01-01"}, "future"),
        (GOOD | {"id": None}, "empty"),
        (GOOD | {"id": f"x{CARD}-1"}, "number of the card"),
        (GOOD | {"id": OTHER_CARD}, "card number"),
        (GOOD | {"category": "secret" * 50}, "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_alone_and_is_not_quoted(translate, bad, cause):
    sent, faults = translate(GOOD, bad, GOOD)
    assert sent == translate(GOOD, GOOD)[0] and list(faults) == [1]
    assert cause in faults[1]
    assert not any(value in faults[1] for value in ("secret", "1111", "5555"))


def test_chargebacks_are_frauds_unless_they_say_otherwise_and_labels_must_say(translate):
    messages = {"tx": {"id": 5.0}, "time": NOON_S}, {"tx": {"id": "6"}, "is_fraud": "N"}
    fraud, genuine = {"id": "5", "is_fraud": True, "time": NOON}, {"id": "6", "is_fraud": False}
    assert translate(*messages, fields={"id": "tx.id"}, kind="chargebacks") == (
        [fraud, genuine],
        {},
    )
    sent, faults = translate(*messages, fields={"id": "tx.id"}, kind="labels")
    assert sent == [genuine] and "no field `is_fraud`" in faults[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cart": "a"}, "not a field"),
        ({"card": "a..b"}, "not a path"),
        ({"time": ""}, "need their time"),
        ({"category": "card.kind"}, "--field card=PATH"),
    ],
)
def test_faulty_paths_are_refused(translate, fields, message):
    with pytest.raises(UserError, match=message):
        translate(GOOD, fields=fields)


def test_flags_beat_the_file_whose_secrets_no_error_shows(tmp_path):
    file = tmp_path / "own.toml"
    text = (
        'topic = "a"\n[fields]\nid = "x"\ncard = "y"\n[registry]\nbasic.auth.user.info = "secret"'
    )
    file.write_text(text)
    source = load_source(file, ("id=z",), None, topic="b")
    assert (source.topic, source.fields) == ("b", {"id": "z", "card": "y"})
    assert source.registry == {"basic.auth.user.info": "secret"} and "secret" not in repr(source)
    file.write_text(text[:-1])
    with pytest.raises(UserError, match="Its keys are") as refusal:
        load_source(file, (), None)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("card", [f"{CARD}=2512", f"visa-{CARD}", f"{CARD} 12/27"])
def test_a_card_number_among_other_text_becomes_a_token(translate, card):
    (sent,), _ = translate(GOOD | {"payer": {"pan": card}})
    assert sent["card"] == card.replace(CARD, TOKENS(CARD))


def test_a_day_alone_is_refused_where_the_home_has_times_of_day(translate):
    sent, faults = translate(GOOD, GOOD | {"time": "2025-02-01"}, time_of_day="clock")
    assert len(sent) == 1 and "only the day" in faults[1]
