"""Uncertainty-based sampling, and the user's own functions."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from safeaug import InputError, Policy
from safeaug.image import chain, mixup, random_ops
from safeaug.train import PGD, Examples, Small, Usage, applying, mixed, plain, trades, uncertainty_sampling

LABELED = Examples(np.full((400, 2, 2, 1), 100, np.uint8), np.arange(400) % 2)


class Brightness(nn.Module):
    """Says that bright images are of class 1."""

    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.tensor(4.0))

    def forward(self, images):
        return self.slope * (images.mean((1, 2, 3))[:, None] - 0.5) * torch.tensor([0, 1])


def black(image):
    image[:] = 0
    return image


def white(image):
    return np.full_like(image, 255)


def drawn(objective, step=0):
    return objective.terms[0].batch(Brightness(), step, 0)


def test_each_example_keeps_the_hardest_of_its_own_candidates():
    base = plain(LABELED, chain("brightness", magnitude=0.9), batch_size=50)
    every, kept = (
        drawn(uncertainty_sampling(base, candidates=6, **options))
        for options in ({"kept": 6, "rule": "random"}, {"kept": 2})
    )
    levels = np.sort(every.inputs[:, 0, 0, 0].reshape(50, 6), axis=1)
    hardest = np.where(drawn(base).targets[:, None] == 1, levels[:, :2], levels[:, -2:])
    assert np.array_equal(np.sort(kept.inputs[:, 0, 0, 0].reshape(50, 2), axis=1), hardest)
    assert np.array_equal(kept.origins, drawn(base).origins.repeat(2))
    assert np.array_equal(kept.targets, LABELED.targets[kept.origins])


@pytest.mark.parametrize("rule", ["highest", "proportional", "random"])
def test_a_rule_keeps_the_harmful_op_as_often_as_it_should(rule):
    ones, usage = Examples(LABELED.inputs, np.ones(400, int)), Usage()
    objective = applying(plain(ones, Policy(), batch_size=400), [black, white], length=1)
    objective = uncertainty_sampling(objective, candidates=2, rule=rule, usage=usage)
    share = np.mean([(drawn(objective, step).inputs == 0).float().mean() for step in range(10)])
    hard, easy = np.logaddexp(0, [2, -2])
    # Half of the pairs hold one of each, and a quarter two black images.
    expected = 0.25 + 0.5 * {"highest": 1, "proportional": hard / (hard + easy), "random": 0.5}[rule]
    assert share == pytest.approx(expected, abs=0.02)
    found = usage.summary()["ops"]["black"]
    assert (np.mean(found["kept"]), found["offered"]) == (pytest.approx(share, abs=1e-3), pytest.approx(0.5, abs=0.02))
    assert (ones.inputs == 100).all()


def test_usage_keeps_few_periods_and_follows_a_change():
    usage = Usage()
    for step in range(1000):
        usage.add({"op": np.array([True, False])}, torch.tensor([int(step < 512)]))
    summary = usage.summary()
    assert summary["steps"] == [*range(32, 1000, 32), 1000]
    assert summary["ops"] == {"op": {"offered": 0.5, "kept": [0] * 16 + [1] * 16}}


@pytest.mark.parametrize("mix_first", [True, False])
def test_mixed_candidates_are_scored_and_kept_with_their_mixed_labels(mix_first):
    labeled = Examples(LABELED.inputs * LABELED.targets[:, None, None, None].astype(np.uint8), LABELED.targets)
    base, mixing = plain(labeled, Policy()), mixup(same_class=0)
    batch = drawn(uncertainty_sampling(mixed(base, mixing)) if mix_first else mixed(uncertainty_sampling(base), mixing))
    assert 255 * batch.inputs[:, 0, 0, 0] == pytest.approx(100 * batch.targets[:, 1], abs=0.51)
    assert batch.targets[:, 1].mean() > 0.6  # Every level is dark to this model, so class 1 is the harder.


def test_scoring_leaves_the_model_as_it_was_and_comes_before_an_attack(digits):
    model, labeled = Small(4).build(1, 10).train(), Examples(digits[0][..., None], digits[1])
    before = copy.deepcopy(model.state_dict())
    (term,) = uncertainty_sampling(trades(labeled, random_ops(), PGD(0.1, steps=1), batch_size=8), kept=2).terms
    clean, attacked = term.batch(model, 0, 0).inputs.chunk(2)
    assert len(clean) == 8 and 0 < (clean - attacked).abs().max() <= 0.1 + 1e-6
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize("length", [1, 3])
def test_the_papers_candidates_fire_half_of_their_ops(length):
    ops = random_ops(length=length).sampler.draw(4000, seed=0).op
    assert (ops >= 0).sum(1).mean() == pytest.approx(length / 2, abs=0.05)
    assert len(np.unique(ops)) == 15 + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda base: uncertainty_sampling(base, candidates=2, kept=3), "cannot keep 3 of 2"),
        (lambda base: uncertainty_sampling(base, rule="hihgest"), "did you mean 'highest'"),
        (lambda base: applying(base, ["rotate"]), "list of functions"),
        (lambda base: drawn(applying(base, [lambda image: image / 255])), "like its input"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        change(plain(LABELED, Policy()))
