from dataclasses import replace

import msgspec
import numpy as np
import pytest

from models.errors import UserError
from tests.made_up import SCHEMA, made_up
from training.thresholds import ThresholdRule, choose_threshold

EXAMPLES = made_up(1441)  # ten days
SCORES = np.random.default_rng(0).random(1441)


def test_best_f1_cuts_the_middle_of_a_clean_gap():
    scores = np.where(EXAMPLES.fraud, 0.9, 0.1)
    assert choose_threshold(ThresholdRule(), EXAMPLES, scores) == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_f1_is_within_two_percent_of_the_best(seed):
    scores = (np.random.default_rng(seed).random(1441) + 0.6 * EXAMPLES.fraud) / 1.6

    def f1(cut):
        return 2 * EXAMPLES.fraud[scores >= cut].sum() / ((scores >= cut).sum() + 144)

    assert f1(choose_threshold(ThresholdRule(), EXAMPLES, scores)) >= 0.98 * max(map(f1, scores))


@pytest.mark.parametrize(
    ("rule", "alerts"),
    [({"alerts_per_10000": 100}, 14), ({"alerts_per_day": 3}, 30), ({"alerts_per_10000": 1}, 0)],
)
def test_a_budget_is_filled_and_not_passed(rule, alerts):
    assert (choose_threshold(ThresholdRule(**rule), EXAMPLES, SCORES) <= SCORES).sum() == alerts


def test_tied_scores_do_not_break_a_budget():
    assert choose_threshold(ThresholdRule(alerts_per_10000=100), EXAMPLES, np.ones(1441)) > 1


def test_a_review_is_worth_it_only_where_it_saves_more_than_it_costs():
    examples = replace(EXAMPLES, amount=np.full(1441, 100.0))
    scores = np.where(np.arange(1441) % 5 == 3, 0.5, 0.001)  # half of these are frauds
    assert choose_threshold(ThresholdRule(review_cost=40), examples, scores) < 0.5
    assert choose_threshold(ThresholdRule(review_cost=60), examples, scores) > 0.5


@pytest.mark.parametrize(
    "table",
    [{"by": "cost"}, {"alerts_per_day": 1, "review_cost": 1}, {"review_cost": 0}, {"budget": 1}],
)
def test_an_incomplete_or_mixed_rule_is_refused(table):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(table, ThresholdRule)


@pytest.mark.parametrize("rule", [{"review_cost": 1}, {"alerts_per_day": 1}])
def test_a_rule_that_needs_a_column_says_so(rule):
    bare = replace(EXAMPLES, schema=msgspec.structs.replace(SCHEMA, amount=None, time=None))
    with pytest.raises(UserError, match="needs"):
        choose_threshold(ThresholdRule(**rule), bare, SCORES)
