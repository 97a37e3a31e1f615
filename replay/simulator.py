"""Simulated card transactions, with three patterns of fraud.

- A stolen card: a burst of larger purchases within hours. Card windows show it.
- Card testing: tiny online payments minutes apart, then a large one. The sequence shows it.
- A compromised merchant: for two weeks most of its payments are frauds of ordinary size.
  Merchant risk shows it, once labels arrive.

Frauds of every pattern also lean one way on four risk signals, overlapping with genuine rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.arrays import Floats, Ints
from models.durations import DAY_S
from models.errors import UserError
from models.transactions import Columns

START = np.datetime64("2025-01-01T00:00:00", "s")
MAX_CARD_DAYS = 40_000_000
_PER_CARD_DAY = 2.0
_CATEGORIES = ("grocery", "restaurant", "fuel", "retail", "online", "travel", "electronics")
_CATEGORY_SHARES = (0.26, 0.2, 0.12, 0.17, 0.17, 0.03, 0.05)
_CATEGORY_PRICES = np.array([0.9, 0.7, 1.0, 1.1, 0.8, 2.5, 2.0])
_ONLINE = _CATEGORIES.index("online")
_BREACH_DAYS = 14


@dataclass(frozen=True)
class _Payments(Columns):
    time: Floats
    card: Ints
    merchant: Ints
    amount: Floats
    lean: Floats
    """How far the risk signals are shifted, in standard deviations. It is 0 for genuine rows."""


def simulate(cards: int, days: int, seed: int) -> pd.DataFrame:
    """About two transactions for each card and day, in time order. About 0.8% are frauds."""
    if cards * days > MAX_CARD_DAYS:
        raise UserError(
            f"{cards:,} cards for {days:,} days is too much to simulate in memory. "
            f"Keep cards times days within {MAX_CARD_DAYS:,}."
        )
    world = _World(cards, days, np.random.default_rng(seed))
    payments = _Payments.concat([world.everyday(), world.stolen_cards(), world.card_testing()])
    order = np.argsort(payments.time)
    payments = payments[order[: (payments.time < days * DAY_S).sum()]]
    return world.table(payments)


class _World:
    def __init__(self, cards: int, days: int, random: np.random.Generator) -> None:
        self.cards, self.days, self.random = cards, days, random
        self.merchants = max(50, cards // 2)
        self.category = random.choice(len(_CATEGORIES), self.merchants, p=_CATEGORY_SHARES)
        self.category[0] = _ONLINE
        self.usual_amount = random.lognormal(3.4, 0.5, cards)

    def everyday(self) -> _Payments:
        """Cardholders' own payments, and the frauds among them at compromised merchants."""
        random = self.random
        pace = random.gamma(4, _PER_CARD_DAY / 4, self.cards)
        card = np.repeat(np.arange(self.cards), 1 + random.poisson(pace * self.days - pace / 2))
        n = len(card)
        hour = np.where(random.random(n) < 0.6, random.normal(12, 3, n), random.normal(19, 2.5, n))
        hour = np.where(random.random(n) < 0.06, random.uniform(0, 24, n), hour % 24)
        time = random.integers(self.days, size=n) * DAY_S + hour * 3600
        nearby = (card * self.merchants // self.cards + random.geometric(0.15, n)) % self.merchants
        merchant = np.where(random.random(n) < 0.85, nearby, self._any_merchant(n))
        price = _CATEGORY_PRICES[self.category[merchant]]
        amount = self.usual_amount[card] * price * random.lognormal(0, 0.55, n)
        breached = random.random(self.merchants) < 0.00017 * (self.days + _BREACH_DAYS)
        starts = random.uniform(-_BREACH_DAYS, self.days, self.merchants) * DAY_S
        since = time - np.where(breached, starts, np.inf)[merchant]
        fraud = (since >= 0) & (since < _BREACH_DAYS * DAY_S) & (random.random(n) < 0.7)
        return _Payments(time, card, merchant, amount, 1.6 * fraud)

    def stolen_cards(self) -> _Payments:
        time, card, _ = self._bursts(0.0022, sizes=(2, 7), gap_s=2400)
        amount = self.usual_amount[card] * self.random.lognormal(0.7, 0.7, len(card))
        return _Payments(
            time, card, self._any_merchant(len(card)), amount, np.full(len(card), 1.55)
        )

    def card_testing(self) -> _Payments:
        time, card, last = self._bursts(0.0009, sizes=(3, 7), gap_s=120)
        n = len(card)
        merchant = self.random.choice(np.flatnonzero(self.category == _ONLINE), n)
        amount = self.random.lognormal(np.where(last, 5.0, 1.5), 0.8)
        return _Payments(time, card, merchant, amount, np.full(n, 1.5))

    def _bursts(
        self, per_card_day: float, sizes: tuple[int, int], gap_s: float
    ) -> tuple[Floats, Ints, Ints]:
        """The times and cards of runs of payments, and which payment ends its run."""
        random = self.random
        count = max(2, round(per_card_day * self.cards * self.days))
        # One in each equal slice of time, so that any few days hold their share of frauds.
        starts = (np.arange(count) + random.random(count)) / count * self.days * DAY_S
        size = random.integers(*sizes, count)
        burst, ends = np.repeat(np.arange(count), size), np.cumsum(size)
        elapsed = np.cumsum(random.exponential(gap_s, len(burst)))
        time = starts[burst] + elapsed - elapsed[ends - size][burst]
        card = random.integers(self.cards, size=count)[burst]
        return time, card, (np.arange(len(burst)) == ends[burst] - 1).astype(np.int64)

    def _any_merchant(self, count: int) -> Ints:
        return self.random.integers(self.merchants, size=count)

    def table(self, payments: _Payments) -> pd.DataFrame:
        def signal() -> Floats:
            return self.random.standard_normal(len(payments)) + payments.lean

        def named(prefix: str, codes: Ints, count: int) -> "pd.Categorical[str]":
            names = pd.Index([f"{prefix}{number:06d}" for number in range(count)])
            return pd.Categorical.from_codes(codes, names)

        columns = {
            "id": np.arange(1, len(payments) + 1),
            "time": START + payments.time.astype("timedelta64[s]"),
            "card": named("C", payments.card, self.cards),
            "merchant": named("M", payments.merchant, self.merchants),
            "amount": np.maximum(payments.amount, 0.01).round(2),
            "category": pd.Categorical.from_codes(
                self.category[payments.merchant], pd.Index(_CATEGORIES)
            ),
            "distance_km": np.exp(2 + 0.9 * signal()).round(1),
            "device_risk": (50 + 9 * signal()).round(1),
            "network_risk": (50 + 9 * signal()).round(1),
            "behaviour_score": (-signal()).round(3),
            "is_fraud": (payments.lean > 0).astype(np.int8),
        }
        return pd.DataFrame(columns, copy=False)
