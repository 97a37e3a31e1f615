"""The windows against a naive pandas reference."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from models.durations import DAY_S
from models.features import extract, feature_names, with_sequences
from models.schema import Schema
from models.transactions import Transactions
from models.window_log import PAGE_ROWS
from models.window_walk import HABIT_ROWS
from models.windows import LATENESS_S, Windows, card_names, step_names

SCHEMA = Schema(
    numeric=("serial", "amount"),
    amount="amount",
    card="card",
    merchant="merchant",
    time="time",
    spans_s=(DAY_S, 3600.0, 3 * DAY_S),
)


def stream(seed, count, days, late_s=LATENESS_S):
    """Hot, ordinary, rare and missing cards, with ties, late events and missing values."""
    random = np.random.default_rng(seed)

    def sometimes(share):
        return random.random(count) < share

    # Times on a coarse grid tie with each other and with the windows' edges.
    time = np.sort(random.uniform(0, days * DAY_S, count))
    time = np.ceil((time - sometimes(0.03) * random.uniform(0, late_s, count)) / 600) * 600
    frame = pd.DataFrame(
        {
            "serial": np.arange(count),
            "time": time,
            "card": np.where(
                sometimes(0.2), random.integers(0, count, count), random.zipf(1.6, count)
            ).astype(str),
            "merchant": random.zipf(1.3, count).astype(str),
            "amount": random.lognormal(3, 1, count).round(seed % 2 * 2).astype(np.float32),
        }
    )
    frame.loc[sometimes(0.02), "card"] = ""
    frame.loc[sometimes(0.05), "merchant"] = ""
    frame.loc[sometimes(0.05), "amount"] *= -1
    frame.loc[sometimes(0.05), "amount"] = np.nan
    return frame


def transactions(frame):
    texts = (frame[name].to_numpy(object) for name in ("card", "merchant"))
    numeric = frame[["serial", "amount"]].to_numpy(float)
    blank = np.full((len(frame), 1), "", object)
    return Transactions(blank[:, 0], frame.time.to_numpy(float), *texts, numeric, blank[:, :0])


def reference(frame, row):
    """One row's card features, time since the last, and sequence as serials."""
    own = frame.iloc[row]
    earlier = frame[:row][(frame.card[:row] == own.card) & (own.card != "")]

    def within(rows, span):
        return rows[(rows.time > own.time - span) & (rows.time <= own.time)]

    features = []
    for span in SCHEMA.spans_s:
        amounts = pd.Series([*within(earlier, span).amount, own.amount], dtype=float)
        features += [len(amounts), amounts.sum(), amounts.mean()]
    habit = within(earlier.tail(HABIT_ROWS), 3 * DAY_S)
    amounts = habit.amount.astype(float).dropna()
    usual, spread = (x if x > 0 else np.nan for x in (amounts.median(), amounts.std(ddof=0)))
    features += [
        own.amount / usual,
        (own.amount - amounts.mean()) / spread,
        within(habit, DAY_S).amount.max() / usual,
        own.merchant not in set(habit.merchant) if own.merchant else np.nan,
    ]
    sequence = [*within(earlier.tail(9), 3 * DAY_S).serial, row]
    return features, own.time - habit.time.max(), [np.nan] * (10 - len(sequence)) + sequence


def run(schema, frame, cuts=(), restarts=()):
    """Returns the feature matrix, each row's sequence of steps, and the windows."""
    windows, stored, matrices, sequences = Windows(schema), [], [], []
    batch, edges = transactions(frame), [0, *cuts, len(frame)]
    for first, end in pairwise(edges):
        if first in restarts and stored:
            start = windows.log.start
            windows = Windows(schema, start)
            for chunk in np.array_split(np.concatenate(stored)[start:], 3):
                windows.log.append(np.frombuffer(chunk.tobytes(), chunk.dtype), expire=False)
        features, rows = extract(batch[first:end], windows)
        stored.append(rows)
        matrices.append(features.matrix)
        sequences.append(features.steps[features.sequences])
    return np.concatenate(matrices), np.concatenate(sequences), windows


def columns(matrix, names):
    return matrix[:, [feature_names(SCHEMA).index(name) for name in names]]


def random_cuts(seed, count):
    random = np.random.default_rng(seed)
    cuts = random.integers(0, count, random.integers(10, 200))
    cuts = np.sort([*cuts, *cuts[:3], *cuts[:3] + 1, PAGE_ROWS, 8 * PAGE_ROWS]).tolist()
    return cuts, set(random.choice(cuts, 8).tolist())


@pytest.mark.parametrize(("seed", "days"), [(0, 8), (1, 15), (2, 40), (3, 300)])
def test_features_and_sequences_equal_the_reference_through_cuts_and_restarts(seed, days):
    frame = stream(seed, 30_000, days)
    matrix, sequences, windows = run(SCHEMA, frame, *random_cuts(seed, len(frame)))
    assert windows.log.start > 0
    features, gaps = columns(matrix, card_names(SCHEMA)), columns(matrix, ["since_last"])
    for row in [*range(10), *np.random.default_rng(seed).integers(0, len(frame), 120)]:
        expected, gap, serials = reference(frame, row)
        np.testing.assert_allclose(features[row], expected, rtol=1e-6, atol=1e-6)
        np.testing.assert_array_equal(gaps[row], gap)
        np.testing.assert_array_equal(sequences[row, :, 0], serials)

    # Each step is the very row that its serial names.
    serials = sequences[:, :, 0]
    own = matrix[serials[~np.isnan(serials)].astype(int), : len(step_names(SCHEMA))]
    np.testing.assert_array_equal(sequences[~np.isnan(serials)], own)


@pytest.mark.parametrize("seed", range(6))
def test_cuts_and_restarts_change_nothing_even_for_events_later_than_allowed(seed):
    frame = stream(seed, 30_000, days=15 * (seed + 1), late_s=20 * DAY_S)
    frame.loc[::500, "time"] += 1e9
    whole, cut = run(SCHEMA, frame), run(SCHEMA, frame, *random_cuts(seed, len(frame)))
    np.testing.assert_array_equal(cut[0], whole[0])
    np.testing.assert_array_equal(cut[1], whole[1])
    assert cut[2].log.start == whole[2].log.start > 0


def test_a_hot_cards_counts_and_sums_are_exact():
    frame = stream(0, 60_000, days=9, late_s=0).assign(card="hot")
    matrix, _, _ = run(SCHEMA, frame, *random_cuts(0, len(frame)))
    amounts = frame.amount.astype(float).fillna(0).set_axis(pd.to_datetime(frame.time, unit="s"))
    for span in ("1h", "1d", "3d"):
        window = amounts.rolling(span.replace("d", "D"))
        found = columns(matrix, [f"card_count_{span}", f"card_sum_{span}"])
        np.testing.assert_array_equal(found[:, 0], window.count())
        np.testing.assert_allclose(found[:, 1], window.sum(), rtol=1e-6)
    assert window.count().max() > 20_000


def test_data_with_no_card_is_one_sequence_in_order_of_arrival():
    frame = stream(0, 10_000, days=100)
    schema = Schema(numeric=SCHEMA.numeric, time="time")
    _, sequences, windows = run(schema, frame, *random_cuts(0, len(frame)))
    expected = np.column_stack([frame.serial.shift(back) for back in range(9, -1, -1)])
    np.testing.assert_array_equal(sequences[:, :, 0], expected)
    assert windows.log.end - windows.log.start < 2 * PAGE_ROWS


def test_sequences_are_rebuilt_from_stored_rows():
    frame = stream(0, 3000, days=10)
    matrix, sequences, _ = run(SCHEMA, frame)
    rebuilt = with_sequences(SCHEMA, frame.card.to_numpy(object), frame.time.to_numpy(), matrix)
    np.testing.assert_array_equal(rebuilt.steps[rebuilt.sequences], sequences)


def test_huge_amounts_give_no_infinity_and_leave_no_trace():
    frame = stream(0, 3000, days=10, late_s=0).assign(card="hot")
    spoilt = frame.assign(amount=frame.amount.mask(frame.serial.between(5, 6), 3e38))
    clean, matrix = run(SCHEMA, frame)[0], run(SCHEMA, spoilt)[0]
    assert not np.isinf(matrix).any()
    later = frame.time > frame.time[6] + 3 * DAY_S
    np.testing.assert_array_equal(matrix[later], clean[later])
