"""What a network's `fit` adapts to the time and to the pool."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from safeaug.core.learner import Cost
from safeaug.learners.network import Network
from safeaug.train import Small
from safeaug.train.teaching import balanced


@pytest.mark.parametrize(
    ("seconds", "useful_steps", "width"),
    [(5, 10**6, 16), (30, 10**6, 24), (200, 10**6, 32), (3000, 10**6, 64), (3000, 5000, 32)],
)
def test_the_width_follows_the_time_and_grows_only_with_data_to_use_it(monkeypatch, seconds, useful_steps, width):
    monkeypatch.setattr(Network, "cost", lambda self, _: Cost(0.02 * (self.architecture.width / 32) ** 2, 0))
    network = Network(Small(), 3, 10, torch.device("cpu"))
    assert network.suited_width(None, network.cost(None), seconds, useful_steps) == width


def guesses(shares, lean):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 6000, p=shares)
    return softmax(2 * np.eye(3)[labels] + rng.normal(size=(6000, 3)) + [lean, 0, 0], axis=1), labels


def test_balancing_undoes_a_teachers_lean():
    (leaning, labels), even = guesses([1 / 3] * 3, lean=1), np.full(3, 1 / 3)
    errors = [np.mean(one.argmax(1) != labels) for one in (leaning, balanced(leaning, even), guesses(even, 0)[0])]
    assert errors[0] - 0.03 > errors[1] == pytest.approx(errors[2], abs=0.005)


def test_balancing_leaves_a_pool_of_other_proportions_alone():
    skewed, _ = guesses([0.8, 0.1, 0.1], lean=0)
    assert np.array_equal(balanced(skewed, np.full(3, 1 / 3)), skewed)
