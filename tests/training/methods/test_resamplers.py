import numpy as np
import pytest
from imblearn import combine, under_sampling
from scipy.spatial.distance import cdist

from training.methods.cleaners import atypical
from training.methods.neighbours import nearest
from training.steps import build

RANDOM = np.random.default_rng(0)
Y = np.arange(500) % 10 == 0
X = (RANDOM.normal(size=(500, 3)) + Y[:, None]).astype(np.float32)


def resample(X=X, y=Y, **step):
    return build(step, 0).fit_resample(X, y)


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("enn", under_sampling.EditedNearestNeighbours()),
        ("tomek", under_sampling.TomekLinks()),
        ("smote-enn", combine.SMOTEENN(random_state=0)),
        ("smote-tomek", combine.SMOTETomek(random_state=0)),
    ],
)
def test_a_resampler_gives_the_rows_that_imbalanced_learn_does(name, library):
    ours, theirs = resample(use=name)[0], library.fit_resample(X, Y.astype(int))[0]
    assert len(ours) != len(X)
    np.testing.assert_array_equal(np.unique(ours, axis=0), np.unique(theirs, axis=0))


@pytest.mark.parametrize("values", [1, 2, 6])
def test_neighbours_are_the_nearest_among_many_equal_rows(values):
    rows = RANDOM.integers(values, size=(60, 2)).astype(np.float32)
    found, distances = nearest(rows, rows, 4), cdist(rows, rows)
    assert all(len(set(row)) == 4 for row in found.tolist())
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :4])


@pytest.mark.parametrize("name", ["enn", "tomek"])
def test_nothing_is_edited_where_the_classes_lie_apart(name):
    assert len(resample(X + 100 * Y[:, None].astype(np.float32), use=name)[0]) == len(X)


def test_atypical_frauds_stay_but_breed_no_others():
    far = X.copy()
    far[0] = 50
    rows, fraud = resample(far, use="smote", ratio=0.5, spare="one-class-svm", neighbours=40)
    assert (rows[:, 0] > 10).sum() == 1
    assert fraud.sum() == 225 + atypical("one-class-svm", far[Y], 0).sum()


def test_frauds_already_at_the_ratio_are_left_as_they_are():
    np.testing.assert_array_equal(resample(use="smote", ratio=0.05)[0], X)


def test_adasyn_adds_nothing_where_the_classes_lie_apart():
    assert len(resample(X + 100 * Y[:, None].astype(np.float32), use="adasyn")[0]) == len(X)


def test_cleaners_leave_out_what_they_name():
    twice = np.concatenate([X, X[:7]]), np.concatenate([Y, Y[:7]])
    np.testing.assert_array_equal(resample(*twice, use="drop-duplicates")[0], X)

    gappy = X.copy()
    gappy[:5, 0] = gappy[:, 1] = np.nan
    np.testing.assert_array_equal(resample(gappy, use="drop-missing")[0], gappy[5:])

    _, fraud = resample(use="sample-genuine", most=100)
    assert (fraud.sum(), (~fraud).sum()) == (50, 100)

    _, fraud = resample(use="thin-genuine", share=1.0)
    assert (fraud.sum(), (~fraud).sum()) == (50, (~atypical("isolation-forest", X[~Y], 0)).sum())
