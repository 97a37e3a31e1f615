import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.schema import Schema
from streams.label_codec import FUTURE_S, decode_labels
from streams.messages import MAX_MESSAGE_BYTES

CLOCK_S, WALL_S = 77.0, 1000.0


def label(key="a", fraud=False, **more):
    return json.dumps({"id": key, "is_fraud": fraud, **more}).encode()


ANY_UNIT = [
    (label(), ("a", False, CLOCK_S)),
    (label(5.0, True, time=None), ("5", True, CLOCK_S)),
    (label(" b "), ("b", False, CLOCK_S)),
    (b"", "empty"),
    (b"{", "not JSON"),
    (b'{"id": "\xff", "is_fraud": true}', "UTF-8"),
    (label(""), "field `id`"),
    (label(fraud="maybe"), "field `is_fraud`"),
    (label(note="x" * MAX_MESSAGE_BYTES), "over the limit"),
    (label(time="soon"), "not written like"),
]
CASES = {
    "d": [
        (label(7, True, time=2), ("7", True, 172_800.0)),
        (label(time="0.5"), ("a", False, 43_200.0)),
        (label(time=400), "far in the future"),
        (label(time=1e308), "not written like"),
        (label(time=-1e308), "not written like"),
    ],
    None: [
        (label(time="1970-01-01T01:01+01:00"), ("a", False, 60.0)),
        (label(time="1999-01-01"), "far in the future"),
        (label(time=2), "not written like"),
    ],
}


@pytest.mark.parametrize("unit", CASES)
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_a_label_is_heard_or_refused_whatever_else_is_in_its_batch(unit, data):
    own = st.sampled_from(CASES[unit])
    cases = data.draw(st.lists(own) | st.lists(own | st.sampled_from(ANY_UNIT)))
    schema = Schema(numeric=(), time="at", time_unit=unit)
    verdicts, faults = decode_labels(schema, [value for value, _ in cases], CLOCK_S, WALL_S)
    heard = list(zip(verdicts.id, verdicts.fraud, verdicts.time, strict=True))
    assert heard == [result for _, result in cases if isinstance(result, tuple)]
    reasons = {place: result for place, (_, result) in enumerate(cases) if isinstance(result, str)}
    assert list(faults) == list(reasons)
    assert all(reason in faults[place] for place, reason in reasons.items())


def test_a_label_with_no_time_is_heard_however_far_ahead_the_clock_is():
    clock_s = WALL_S + 2 * FUTURE_S
    verdicts, faults = decode_labels(Schema(numeric=()), [label()], clock_s, WALL_S)
    assert (verdicts.time.tolist(), faults) == ([clock_s], {})
