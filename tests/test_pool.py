"""The check of a pool, on clusters whose true probabilities are known."""

import json

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from safeaug.verdicts.pool import PoolCheck, Seen

CENTRES, NAMES = 3 * np.eye(4, 12), tuple("abcd")
SCATTER = np.array([1.5, 1, 1, 1])


def draw(rng, count, proportions=None, moved=0):
    """The first `moved` rows come from elsewhere. The first class is more scattered than the others."""
    labels = rng.choice(4, count, p=proportions)
    features = CENTRES[labels] + SCATTER[labels, None] * rng.normal(size=(count, 12))
    features[:moved, -1] += 12
    logs = -np.square(features[:, None] - CENTRES)[..., :-1].sum(2) / 2 / SCATTER**2 - 11 * np.log(SCATTER)
    return Seen(features, softmax(logs, axis=1)), labels


def check(rng, labels, pool):
    return PoolCheck.of(*draw(rng, labels), np.arange(labels), pool)


@pytest.mark.parametrize(("labels", "repeats"), [(2, 5), (5, 30), (25, 150), (5000, 3)])
def test_a_matching_pool_is_hardly_ever_flagged(labels, repeats):
    rng = np.random.default_rng(0)
    flagged = [bool(check(rng, labels, draw(rng, 1500)[0]).notes(NAMES, "rows")) for _ in range(repeats)]
    assert np.mean(flagged) <= 0.02


def test_rows_from_elsewhere_are_counted_and_left_out_even_beyond_the_sample():
    rng = np.random.default_rng(0)
    pool = draw(rng, 20_000, moved=6000)[0]
    found = check(rng, 200, pool)
    unlike, summary = found.unlike(pool), json.loads(json.dumps(found.summary(NAMES)))
    assert unlike[:6000].all() and unlike[6000:].mean() < 0.05
    assert summary["unlike_share"] == pytest.approx(0.3, abs=0.03) and not summary["skewed"]
    assert "unlike the labelled ones" in found.notes(NAMES, "rows")[0]


def test_a_pool_that_is_all_from_elsewhere_is_all_left_out():
    rng = np.random.default_rng(0)
    pool = draw(rng, 300, moved=295)[0]
    found = check(rng, 25, pool)
    assert found.unlike(pool).all() and found.notes(NAMES, "rows")[0].endswith("They were all left out.")


def test_a_pool_of_mostly_one_scattered_class_is_skewed_but_not_unlike():
    rng, proportions = np.random.default_rng(0), [0.85, 0.05, 0.05, 0.05]
    found = check(rng, 400, draw(rng, 3000, proportions)[0])
    assert found.skewed and found.unlike_share == 0
    assert found.proportions == pytest.approx(proportions, abs=0.03)
    assert "seem to be 'a'" in found.notes(NAMES, "rows")[0]


def test_copies_among_the_labels_do_not_make_the_pool_look_far_away():
    rng = np.random.default_rng(0)
    (held, labels), pool, rows = draw(rng, 60), draw(rng, 500)[0], np.arange(300) // 5
    assert PoolCheck.of(held.take(rows), labels[rows], np.arange(300), pool).unlike_share > 0.5
    assert PoolCheck.of(held.take(rows), labels[rows], rows, pool).unlike_share == 0


def test_sparse_features_and_a_number_to_predict_give_the_same_rows():
    rng = np.random.default_rng(0)
    held, pool = (
        Seen(one.features, np.ones((len(one.features), 1))) for one, _ in (draw(rng, 80), draw(rng, 400, moved=100))
    )
    thin = [one._replace(features=sparse.csr_array(one.features)) for one in (held, pool)]
    dense, other = (PoolCheck.of(own, rng.normal(size=80), np.arange(80), rest) for own, rest in ((held, pool), thin))
    assert dense.unlike(pool)[:100].all() and np.array_equal(dense.unlike(pool), other.unlike(thin[1]))
    assert dense.summary(())["per_class"] == []
