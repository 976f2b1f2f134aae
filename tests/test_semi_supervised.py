"""Consistency training, label propagation, and the scores of an ensemble."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn.datasets import make_moons
from torch import nn

from safeaug import InputError, Policy, ensemble_scores
from safeaug.image import chain
from safeaug.train import (
    Examples,
    Guess,
    Pace,
    Small,
    annealed,
    fixmatch,
    hardware,
    loop,
    plain,
    propagate,
    propagate_labels,
    uda,
)

PIXELS = np.random.default_rng(0).integers(256, size=(40, 1, 3, 1), dtype=np.uint8)
LABELS = np.arange(40) % 3


def reader():
    """Its logits are six times the three pixels."""
    model = nn.Sequential(nn.Flatten(), nn.Linear(3, 3, bias=False))
    model[1].weight.data = 6 * torch.eye(3)
    return model


@pytest.mark.parametrize(("recipe", "threshold"), [(uda, 0.8), (fixmatch, 0.9), (fixmatch, 1)])
def test_the_loss_is_the_published_one(recipe, threshold):
    logits, fitting = PIXELS.reshape(40, 3) * (6 / 255), plain(Examples(PIXELS, LABELS), Policy(), batch_size=40)
    objective = recipe(fitting, chain("invert"), PIXELS, threshold=threshold, unlabeled_weight=3, batch_size=40)
    sure = softmax(logits, 1).max(1) > threshold
    targets = softmax(logits / 0.4, 1) if recipe is uda else np.eye(3)[logits.argmax(1)]
    unlabeled = -(sure * (targets * log_softmax(6 - logits, 1)).sum(1)).mean()
    labeled = -log_softmax(logits, 1)[np.arange(40), LABELS].mean()
    assert objective.loss(reader(), 0).item() == pytest.approx((labeled + 3 * unlabeled) / 4, rel=1e-5)
    assert objective.terms[1].stages[0].accepted.tolist() == np.bincount(logits.argmax(1)[sure], minlength=3).tolist()
    assert sure.any() == (threshold < 1)


def test_adaptive_thresholds_let_in_a_class_that_the_model_is_less_sure_of():
    pixels = np.repeat([[255, 0, 0], [0, 90, 0], [30, 0, 0]], [20, 10, 10], axis=0).astype(np.uint8)
    adaptive, fixed = Guess(), Guess(threshold=0.85)
    for guess in (adaptive, fixed):
        guess(Examples(pixels.reshape(40, 1, 3, 1), LABELS).batch(0, 40, 0), reader(), 0)
    assert (adaptive.accepted.tolist(), fixed.accepted.tolist()) == ([20, 10, 0], [20, 0, 0])


@pytest.mark.parametrize(
    ("schedule", "progress", "share"), [("linear", 0.3, 0.3), ("exp", 0.8, np.exp(-1)), ("log", 0.2, 1 - np.exp(-1))]
)
def test_annealing_averages_over_the_labels_not_yet_learned(schedule, progress, share):
    truth = softmax(PIXELS.reshape(40, 3) * (6 / 255), 1)[np.arange(40), LABELS]
    objective = uda(plain(Examples(PIXELS, LABELS), Policy(), batch_size=40), Policy(), PIXELS, threshold=1)
    loss = annealed(objective, lambda: progress, schedule).loss(reader(), 0).item()
    assert 2 * loss == pytest.approx(-np.log(truth[truth <= 1 / 3 + share * 2 / 3]).mean(), rel=1e-5)


def test_annealing_away_every_label_gives_no_loss():
    objective = plain(Examples(PIXELS, PIXELS.reshape(40, 3).argmax(1)), Policy())
    assert annealed(objective, lambda: 0).loss(reader(), 0).item() == 0


def test_labels_follow_the_shape_of_the_data():
    points, labels = make_moons(600, noise=0.05, random_state=0)
    features = np.exp(-4 * np.square(points[:, None] - points).sum(2))
    known = np.concatenate([np.flatnonzero(labels == label)[:2] for label in (0, 1)])
    nearest = labels[known][features[:, known].argmax(1)]
    spread = propagate_labels(features[known], labels[known], features, alpha=0.99).argmax(1)
    assert (spread != labels).mean() < 0.01 < 0.1 < (nearest != labels).mean()


def test_inputs_that_no_label_reaches_are_left_out():
    clusters = np.arange(90) % 3
    noise = np.random.default_rng(0).integers(30, size=(90, 3))
    pixels = (200 * np.eye(3)[clusters] + noise).astype(np.uint8).reshape(90, 1, 3, 1)
    pool = propagate(reader(), Examples(pixels[1:3], clusters[1:3]), pixels[3:])
    assert np.array_equal(pool.inputs, pixels[3:][clusters[3:] > 0])
    assert np.array_equal(pool.targets, clusters[3:][clusters[3:] > 0])


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"))],
)
def test_unlabeled_digits_lower_the_error(digits, device):
    images, labels = digits[0][..., None], digits[1]
    own = np.concatenate([np.flatnonzero(labels == label)[:3] for label in range(10)])
    labeled, policy, errors = Examples(images[own], labels[own]), chain("affine", "noise", magnitude=0.15), []
    for objective in (plain(labeled, policy), fixmatch(plain(labeled, policy, batch_size=32), policy, images[:1200])):
        with hardware.seeded(0, torch.device("cpu")):
            model = Small(16).build(1, 10).to(device)
        loop.train(model, objective, Small(16).optimizers(model), Pace(400), 0)
        errors.append((loop.logits(model, images[1200:]).argmax(1) != labels[1200:]).mean())
    assert errors[1] < 0.85 * errors[0]


@given(st.integers(2, 7), st.integers(0, 1000))
def test_ensemble_scores_agree_with_counting_votes(models, seed):
    rng = np.random.default_rng(seed)
    votes, labels = rng.integers(3, size=(models, 30)), rng.integers(3, size=30)
    majority = np.array([max(column, key=column.count) for column in votes.T.tolist()])
    error, score, instability = ensemble_scores(votes, labels)
    assert (score, instability) == ((majority != labels).mean(), (votes != majority).mean())
    assert abs(error - score) <= instability + 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Guess(threshold=95), "from 0 to 1"),
        (lambda: Guess(temperature=0), "above 0"),
        (lambda: propagate_labels(np.eye(2), [0, 1], np.eye(3)), "features"),
        (lambda: propagate_labels(np.eye(2), [0, 1], np.full((2, 2), np.nan)), "finite"),
        (lambda: ensemble_scores([[0, 1]], [0, 1]), "two or more"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_model_without_a_linear_layer_propagates_through_its_logits():
    model = nn.Sequential(nn.Conv2d(1, 3, (1, 3), bias=False), nn.Flatten())
    model[0].weight.data = 6 * torch.eye(3).view(3, 1, 1, 3)
    labeled = Examples(PIXELS[:9], LABELS[:9])
    assert np.array_equal(*(propagate(one, labeled, PIXELS[9:]).inputs for one in (model, reader())))


def test_guessing_leaves_the_batch_norms_as_they_were(digits):
    model = Small(4).build(1, 10).train()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    Guess()(Examples(digits[0][..., None], digits[1]).batch(0, 16, 0), model, 0)
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert all(one.training and getattr(one, "track_running_stats", True) for one in model.modules())
