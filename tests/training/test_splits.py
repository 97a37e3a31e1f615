from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import train_test_split

from models.durations import DAY_S
from models.errors import UserError
from models.features import feature_names
from models.schema import Schema
from models.transactions import UNKNOWN, Dataset, Transactions
from tests.made_up import recipe_of
from training.evaluation import evaluate
from training.splits import Fold, Split

SCHEMA = Schema(
    numeric=("amount", "signal"),
    categorical=("kind",),
    time="time",
    amount="amount",
    label="fraud",
    card="card",
    merchant="merchant",
)
SPLITS = ["time:0.7", "stratified:0.3", "cv:3"]
RECIPE = recipe_of({"use": "default-trees", "trees": 10, "extra_trees": 5})


def cards(seed=0, rows=600):
    """Thirty days, from a file that was not in time order."""
    random = np.random.default_rng(seed)
    label = (random.random(rows) < 0.15).astype(np.int8)
    card, merchant, kind = random.integers(8, size=(3, rows)).astype(str).astype(object)
    numeric = np.column_stack([random.lognormal(3, 1, rows), random.normal(2 * label)])
    ids, time = np.arange(rows).astype(str).astype(object), np.arange(rows) * DAY_S / 20
    transactions = Transactions(ids, time, card, merchant, numeric, kind[:, None])
    return Dataset(transactions, label, random.permutation(rows))


def with_rows_of(dataset, other, rows):
    mixed = Dataset.concat([dataset, other])
    return mixed[np.arange(len(dataset)) + rows * len(dataset)]


def first_fold(split, dataset, schema=SCHEMA):
    return Split.parse(split).folds(schema, dataset, 42)[0]


@pytest.mark.parametrize("split", SPLITS)
def test_other_labels_and_values_in_the_test_rows_leave_the_same_model(split):
    fold = first_fold(split, cards())

    def fitted(changed):
        dataset = with_rows_of(cards(), cards(seed=1), changed)
        again = Fold.of(SCHEMA, dataset, fold.test, by_time=fold.by_time)
        result = evaluate(RECIPE, SCHEMA, [again], label_delay_s=DAY_S)
        return result.model.spec, result.model.files, result.thresholds

    untouched = fitted(np.zeros(600, bool))
    assert fitted(fold.test) == untouched
    assert fitted(np.arange(600) == np.flatnonzero(fold.train)[0]) != untouched


@pytest.mark.parametrize("split", SPLITS[1:])
def test_off_the_time_axis_no_test_label_reaches_a_test_rows_features(split):
    fold = first_fold(split, cards())
    flipped = replace(fold.dataset, label=fold.dataset.label ^ fold.test)
    honest, other = fold.testing(SCHEMA, 0), replace(fold, dataset=flipped).testing(SCHEMA, 0)
    np.testing.assert_array_equal(honest.features.matrix, other.features.matrix)
    np.testing.assert_array_equal(honest.fraud, ~other.fraud)


def test_by_time_a_label_is_used_only_once_its_delay_has_passed():
    fold = first_fold("time:0.7", cards())
    assert fold.training(SCHEMA, 2 * DAY_S).time.max() == 19 * DAY_S
    flipped = replace(fold.dataset, label=fold.dataset.label ^ fold.test)
    honest, other = (f.testing(SCHEMA, 2 * DAY_S) for f in (fold, replace(fold, dataset=flipped)))
    same = np.isclose(honest.features.matrix, other.features.matrix, equal_nan=True).all(1)
    assert same[honest.time <= 23 * DAY_S].all()
    assert not same.all()


def test_a_test_rows_window_holds_all_earlier_rows_and_a_training_rows_only_training_rows():
    dataset = cards()
    fold, column = (
        first_fold("stratified:0.3", dataset),
        feature_names(SCHEMA).index("card_count_30d"),
    )
    card = dataset.transactions.card
    earlier = np.tril(card[:, None] == card)
    test, train = (
        side(SCHEMA, 0).features.matrix[:, column] for side in (fold.testing, fold.training)
    )
    np.testing.assert_array_equal(test, earlier[fold.test].sum(1))
    np.testing.assert_array_equal(train, earlier[fold.train][:, fold.train].sum(1))


def test_stratified_test_rows_are_scikit_learns_on_the_files_order():
    dataset = cards()
    labels = dataset.label[np.argsort(dataset.row)]
    _, expected = train_test_split(range(600), test_size=0.3, stratify=labels, random_state=42)
    assert sorted(dataset.row[first_fold("stratified:0.3", dataset).test]) == sorted(expected)


def test_cross_validation_tests_each_row_once():
    assert (sum(fold.test for fold in Split.parse("cv:4").folds(SCHEMA, cards(), 0)) == 1).all()


def test_copies_of_test_rows_are_counted_and_kept_out_of_training():
    twice = cards()[np.arange(600) // 2]
    twice = replace(twice, row=np.arange(600))
    fold = first_fold("stratified:0.3", twice)
    in_test = fold.test.reshape(-1, 2).sum(1)
    assert fold.duplicates == (in_test == 1).sum() > 0
    np.testing.assert_array_equal(fold.train, (in_test == 0).repeat(2))


@pytest.mark.parametrize("split", SPLITS)
def test_rows_with_no_label_are_neither_fitted_nor_judged(split):
    dataset = cards()
    dataset.label[::3] = UNKNOWN
    fold = first_fold(split, dataset)
    times = np.concatenate([fold.training(SCHEMA, 0).time, fold.testing(SCHEMA, 0).time])
    np.testing.assert_array_equal(np.sort(times), dataset.transactions.time[dataset.label >= 0])


def test_the_order_of_a_file_with_no_times_does_not_give_the_label_away():
    schema, dataset = Schema(numeric=SCHEMA.numeric, categorical=("kind",), label="fraud"), cards()
    dataset = replace(dataset[np.argsort(-dataset.label)], row=np.arange(600))
    test = first_fold("stratified:0.5", dataset, schema).testing(schema, 0)
    neighbours = np.nan_to_num(test.features.steps[test.features.sequences[:, :-1], 1]).mean(1)
    assert abs(np.corrcoef(neighbours, test.fraud)[0, 1]) < 0.2


@pytest.mark.parametrize("text", ["time", "time:1", "time:nan", "time:", "cv:1", "cv:2.5", "x:0.3"])
def test_a_mistyped_split_shows_the_forms(text):
    with pytest.raises(UserError, match=r"time:0\.8.*stratified:0\.3.*cv:5"):
        Split.parse(text)


def test_a_test_set_with_no_fraud_is_refused():
    dataset = cards()
    dataset.label[400:] = 0
    with pytest.raises(UserError, match="test rows hold 0 frauds and 120 genuine"):
        first_fold("time:0.8", dataset)


def test_a_delay_that_leaves_too_few_labels_is_named_as_the_cause():
    with pytest.raises(UserError, match="--label-delay"):
        evaluate(RECIPE, SCHEMA, [first_fold("time:0.7", cards())], label_delay_s=30 * DAY_S)
