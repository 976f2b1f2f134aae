"""The part of a pool that matches the labelled examples, as a network sees them."""

import numpy as np
from scipy.special import softmax

from safeaug.core.dataset import Dataset
from safeaug.core.stream import sample_rows, select
from safeaug.jobs.phases import Checked
from safeaug.linear.relatives import directions
from safeaug.train.teaching import middle_of, observe
from safeaug.verdicts.pool import MOST_ROWS, PoolCheck, Seen


def matching(pool: np.ndarray, judge: Checked, held: Dataset, *, keep_all: bool) -> tuple[np.ndarray | None, PoolCheck]:
    """The rows to train on, if any, and the check. `judge` has learned from neither `held` nor the pool."""

    def seen(inputs: np.ndarray) -> Seen:
        probabilities, features = observe(judge.model, inputs, middle_of(judge.model))
        calibrated = softmax(np.log(probabilities + 1e-30) / judge.temperature, axis=1)
        return Seen(directions(features.cpu().numpy()), calibrated)

    sample = select(pool, sample_rows(len(pool), MOST_ROWS, 0))
    check = PoolCheck.of(seen(held.inputs), held.labels, held.groups, seen(sample), keep_all)
    if keep_all or not check.unlike_share:
        return pool, check
    if check.unlike(check.pool).all():
        return None, check
    parts = (seen(pool[start : start + MOST_ROWS]) for start in range(0, len(pool), MOST_ROWS))
    alike = ~np.concatenate(list(map(check.unlike, parts)))
    return select(pool, alike), check
