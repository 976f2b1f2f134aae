"""Objectives, recipes, the schedule and the loop."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from safeaug import InputError, Policy
from safeaug.core.budget import Clock, format_budget, parse_budget
from safeaug.image import chain
from safeaug.learners.network import Network
from safeaug.train import Examples, Objective, Term, cross_entropy, loop, plain, pseudo_label, x_regularized
from safeaug.train.models import Small
from safeaug.train.muon import orthogonalise
from safeaug.train.neighbours import smooth_over_neighbours
from safeaug.train.pace import Pace

CPU = torch.device("cpu")


@pytest.fixture
def linear():
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 10))


def as_floats(images):
    return torch.tensor(images).permute(0, 3, 1, 2) / 255


@given(count=st.integers(1, 40), size=st.integers(1, 90), seed=st.integers(0, 99))
def test_each_epoch_visits_each_example_once_under_a_new_key(count, size, seed):
    source = Examples(np.arange(count), np.arange(count))
    batches = [source.batch(step, size, seed) for step in range(count)]
    epochs = np.concatenate([batch.origins for batch in batches]).reshape(size, count)
    assert (np.sort(epochs) == np.arange(count)).all()
    assert len(set(np.concatenate([batch.visits for batch in batches]))) == size * count


@pytest.mark.parametrize("soft", [False, True])
def test_x_regularized_loss_is_the_formula(digits, linear, soft):
    images, labels = digits[0][:96, ..., None], digits[1][:32]
    own, unlabeled = images[:32], images[32:]
    teacher = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    pool = pseudo_label(teacher, unlabeled, soft=soft)
    objective = x_regularized(Examples(own, labels), chain("invert"), pool, unlabeled_weight=3)

    def loss(inputs, targets, smoothing=0.1):
        return functional.cross_entropy(linear(as_floats(inputs)), torch.as_tensor(targets), label_smoothing=smoothing)

    guesses = teacher(as_floats(unlabeled)).softmax(1).detach()
    anchored = loss(unlabeled, guesses, 0) if soft else loss(unlabeled, guesses.argmax(1))
    expected = (0.5 * loss(own, labels) + 0.5 * loss(255 - own, labels) + 3 * anchored) / 4
    assert objective.loss(linear, step=0).item() == pytest.approx(expected.item(), rel=2e-3)
    assert objective.weights == {"augmented": 0.125, "clean": 0.125, "unlabeled": 0.75}


def test_a_weight_of_zero_drops_its_term(digits):
    labeled = Examples(digits[0][..., None], digits[1])
    assert plain(labeled, Policy(), clean_weight=0).weights == {"augmented": 1}
    assert plain(labeled, Policy(), clean_weight=0.25).weights == {"augmented": 0.75, "clean": 0.25}
    with pytest.raises(InputError, match="at least one term"):
        Objective((Term("nothing", labeled, weight=0),))


def test_x_regularization_removes_most_of_a_harmful_policys_harm(digits):
    images, labels = digits[0][..., None], digits[1]
    network, labeled = Network(Small(16), 1, 10, CPU), Examples(images[:200], labels[:200])
    harmful = chain("rotate", magnitude=(0.4, 1))

    def error(objective):
        model = network.train(objective, Pace(200), seed=0)
        return model, (network.logits(model, images[1200:]).argmax(1) != labels[1200:]).mean()

    anchor, standard = error(plain(labeled, Policy()))
    _, augmented = error(plain(labeled, harmful))
    _, regularized = error(x_regularized(labeled, harmful, pseudo_label(anchor, images[200:1200]), clean_weight=0))
    assert augmented > standard + 0.1
    assert regularized - standard < 0.3 * (augmented - standard)


def test_smoothing_mends_stray_labels_in_clusters_and_spares_a_class_that_forms_none():
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 3
    features = torch.tensor(8 * np.eye(16)[truth] + rng.normal(size=(600, 16))).float()
    strays = np.where(rng.random(600) < 0.05, (truth + 1) % 3, truth)
    assert (smooth_over_neighbours(np.eye(3)[strays], features).argmax(1) == truth).all()
    rare = np.eye(4)[np.where(np.arange(600) < 12, 3, truth)]
    assert np.array_equal(smooth_over_neighbours(rare, features), rare)


def test_pseudo_labels_stay_in_order_across_blocks_and_the_surest_are_kept(digits, linear, monkeypatch):
    monkeypatch.setattr("safeaug.train.teaching._BLOCK", 70)  # Too few to smooth.
    images, teacher = digits[0][:200, ..., None], Small(8).build(1, 10)
    whole, blocked = (pseudo_label(teacher, images, soft=True, layer=layer) for layer in (None, teacher.middle))
    assert np.allclose(whole.targets, blocked.targets, atol=1e-3)
    every, sure = (pseudo_label(linear, images, soft=True, keep=keep).targets for keep in (1, 0.5))
    for guess in set(every.argmax(1)):
        own = every[every.argmax(1) == guess, guess]
        assert np.array_equal(sure[sure.argmax(1) == guess, guess], own[own >= np.median(own)])


def test_training_is_repeatable_and_leaves_the_global_generator_alone(digits):
    network, before = Network(Small(8), 1, 10, CPU), torch.get_rng_state()
    objective = plain(Examples(digits[0][..., None], digits[1]), chain("rotate"))
    first, second, other = (network.train(objective, Pace(5), seed=seed).head.weight for seed in (1, 1, 2))
    assert torch.equal(first, second)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_scoring_leaves_modes_and_batchnorm_statistics_alone(digits):
    model = Small(8).build(1, 10).train()
    model.blocks[0].eval()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    pseudo_label(model, digits[0][:50, ..., None])
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert (model.training, model.blocks[0].training) == (True, False)


def test_a_loss_that_is_not_finite_stops_training(digits, linear):
    linear[1].weight.data.fill_(float("inf"))
    objective = plain(Examples(digits[0][..., None], digits[1]), Policy())
    with pytest.raises(InputError, match="loss became nan at step 0"):
        loop.train(linear, objective, [torch.optim.SGD(linear.parameters(), 0.1)], Pace(3), seed=0)


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_orthogonalising_gives_nearly_the_polar_factor(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    inner = u.T @ orthogonalise(matrix).float() @ vh.T
    assert (inner - inner.diag().diag()).abs().max() < 0.05
    assert 0.6 < inner.diag().min() < inner.diag().max() < 1.3


@given(steps=st.integers(1, 500))
def test_a_pace_takes_the_steps_asked_for(steps):
    assert len(list(Pace(steps))) == steps


def test_a_pace_anneals_in_time_when_the_machine_slows_and_can_be_replayed(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    pace, rates = Pace(10_000, Clock(100)), []
    for rate in pace:
        rates.append(rate)
        now[0] += 0.1 if now[0] < 30 else 1
    assert 98 <= now[0] <= 100
    assert rates[-1] < 0.05 < 0.9 < max(rates)
    assert list(Pace(pace.taken)) == rates


@given(seconds=st.floats(0.01, 1e6))
def test_a_formatted_budget_parses_to_at_least_as_long(seconds):
    assert seconds <= parse_budget(format_budget(seconds)) <= 1.51 * seconds + 1


@pytest.mark.parametrize("text", ["", "0", "-5m", "5 parsecs", "nan", "1e9", "1m30"])
def test_a_bad_budget_is_refused(text):
    with pytest.raises(InputError, match="such as 90s"):
        parse_budget(text)


@pytest.mark.parametrize(
    "cause", ["inputs of the", "targets of the", "model overflows", "weights, from 1.weight", "loss function"]
)
def test_a_loss_that_is_not_finite_stops_training_with_its_cause(cause):
    inputs, targets, model = (
        torch.ones(4, 1, 2, 2),
        np.eye(2)[[0, 1, 0, 1]],
        nn.Sequential(nn.Flatten(), nn.Linear(4, 2)),
    )
    model[1].weight.data.fill_({"model overflows": 3e38, "weights, from 1.weight": np.nan}.get(cause, 1))
    inputs[0], targets[0] = (np.nan if cause == f"{part} of the" else 1 for part in ("inputs", "targets"))
    loss = (lambda logits, _: logits[:, 0] / 0) if cause == "loss function" else cross_entropy
    objective = Objective((Term("own", Examples(inputs, targets), loss=loss),))
    with pytest.raises(InputError, match=f"at step 0: .*{cause}"):
        loop.train(model, objective, [], [1], seed=0)
