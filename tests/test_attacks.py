"""Attacks, error under attack, and the recipes for robust training."""

import copy
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional

from safeaug import InputError, Policy
from safeaug.core.keys import derive
from safeaug.image import chain, crop_flip
from safeaug.train import (
    NFGSM,
    PGD,
    CollapseGuard,
    Examples,
    Pace,
    Small,
    WideResNet,
    WorstOf,
    adversarial,
    anchored,
    hardware,
    loop,
    plain,
    robust_error,
    robust_self_training,
    spatial_error,
    trades,
    x_regularized_adversarial,
)
from safeaug.train.attacks import hardest
from safeaug.train.spatial import pose

CPU = torch.device("cpu")
ATTACKS = [PGD(0.03, restarts=2), PGD(0.3, norm="l2"), NFGSM(0.03), WorstOf(3)]
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def seeded():
    with hardware.seeded(0, CPU):
        yield


@pytest.fixture
def linear():
    """A two-class linear model, images far from black and white, its own labels, its margins and its normal."""
    model, images = nn.Sequential(nn.Flatten(), nn.Linear(64, 2)), 0.3 + 0.4 * torch.rand(200, 1, 8, 8)
    with torch.no_grad():
        model[1].bias -= model(images).mean(0)
        logits = model(images)
    normal = (model[1].weight[1] - model[1].weight[0]).detach()
    return model, images, logits.argmax(1), logits.diff().abs()[:, 0], normal


class Function(nn.Module):
    """Two logits, `margin(images)` and 0. It counts the images that it sees."""

    def __init__(self, margin):
        super().__init__()
        self.margin, self.scale, self.seen = margin, nn.Parameter(torch.ones(())), 0

    def forward(self, images):
        self.seen += len(images)
        return functional.pad(self.margin(images.flatten(1), self.scale)[:, None], (0, 1))


def noisy_network():
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(144, 10)
    return nn.Sequential(*layers)


def fitted(model, objective, steps, optimizers=None):
    loop.train(model, objective, optimizers or [torch.optim.Adam(model.parameters(), 0.03)], Pace(steps), seed=0)
    return model


@pytest.mark.parametrize(("norm", "epsilon", "dual"), [("linf", 0.01, 1), ("l2", 0.06, 2)])
def test_pgd_finds_the_exact_worst_case_of_a_linear_model(linear, norm, epsilon, dual):
    model, images, labels, margins, normal = linear
    worst = margins - epsilon * normal.norm(dual)
    attacked = PGD(epsilon, norm=norm, steps=40).perturb(model, images, labels)
    assert torch.allclose(model(attacked).diff()[:, 0] * (2 * labels - 1), worst, atol=1e-5)
    assert (attacked - images).flatten(1).norm(2 if norm == "l2" else np.inf, 1).max() <= epsilon + 1e-6
    exact = (worst < 0).sum().item() / len(images)
    assert 0.2 < exact < 0.8
    assert robust_error(model, images, labels, epsilon, norm=norm, restarts=1, fast=False) == exact
    assert exact - 0.03 <= robust_error(model, images, labels, epsilon, norm=norm, restarts=1) <= exact


def test_restarts_escape_a_false_summit_and_the_worst_is_kept():
    """Half of all starts climb to the right, where the margin stays positive."""
    model = Function(lambda x, _: 1 - torch.maximum(5 * (x - 0.5), 15 * (0.5 - x))[:, 0])
    images, labels = torch.full((400, 1, 1, 1), 0.5), np.zeros(400, int)
    for restarts, expected in ((1, 1 / 2), (4, 15 / 16)):
        attacked = PGD(0.1, restarts=restarts).perturb(model, images, labels)
        assert (attacked < 0.5).float().mean() == pytest.approx(expected, abs=0.06)
        assert robust_error(model, images, labels, 0.1, restarts=restarts) == pytest.approx(expected, abs=0.06)


def test_nothing_is_spent_on_an_image_once_it_is_broken(monkeypatch):
    monkeypatch.setattr("safeaug.train.robustness._BATCH_VALUES", 16)
    monkeypatch.setattr("safeaug.train.robustness._BLOCK_VALUES", 64)
    model = Function(lambda x, _: x[:, 0] - 0.5)
    images = torch.tensor([0.2] * 50 + [0.501] * 49 + [0.9])[torch.randperm(100)].view(-1, 1, 1, 1)
    assert robust_error(model, images, np.zeros(100, int), 0.1) == 0.99
    assert 100 + 5 * 41 < model.seen <= 101 + 5 * 41 + 49 * 7  # Four steps cross from the ball's far side.


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("attack", ATTACKS, ids=repr)
def test_an_attack_leaves_modes_statistics_gradients_and_global_state_alone(digits, attack, training):
    model, images, labels = noisy_network(), digits[0][:16, ..., None], digits[1][:16]
    model(torch.rand(4, 1, 8, 8)).sum().backward()
    model.train(training)[3].train(not training)
    model[0].bias.requires_grad = False

    def state():
        flags = [one.training for one in model.modules()] + [weight.requires_grad for weight in model.parameters()]
        tensors = [*model.state_dict().values(), *(weight.grad for weight in model.parameters()), torch.get_rng_state()]
        return flags, [tensor.tolist() for tensor in tensors], torch.is_autocast_cache_enabled()

    before, evaluating = state(), copy.deepcopy(model).eval()
    attacked = attack.perturb(model, images, labels, seed=1)
    assert torch.equal(attacked, attack.perturb(evaluating, images, labels, seed=1))
    assert not torch.equal(attacked, attack.perturb(model, images, labels, seed=2))
    own = loop.logits(model, images, fast=False).argmax(1)
    assert robust_error(model, images, own, 0) == 0
    assert robust_error(model, images, own, 0.01, steps=2) == robust_error(evaluating, images, own, 0.01, steps=2)
    assert state() == before


def test_epsilon_is_in_raw_pixels_whatever_the_model_does_inside(digits):
    model, images, labels = noisy_network(), digits[0][:64, ..., None], digits[1][:64]
    model.register_forward_pre_hook(lambda _, inputs: (inputs[0] - 0.5) / 0.25)
    clean = hardware.as_input(images, CPU)
    with torch.inference_mode():
        attacked = PGD(8 / 255).perturb(model, images, labels)
    assert (attacked - clean).abs().max().item() == pytest.approx(8 / 255, abs=1e-7)
    assert (attacked.min(), attacked.max()) == (0, 1)
    assert torch.equal(PGD(0).perturb(model, images, labels), clean)
    assert robust_error(model, images, labels, 0) == (loop.logits(model, images, fast=False).argmax(1) != labels).mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, x, y: PGD(8), "did you mean 8/255"),
        (lambda model, x, y: NFGSM(8), "did you mean 8/255"),
        (lambda model, x, y: robust_error(model, x, y, 8), "did you mean 8/255"),
        (lambda model, x, y: PGD(float("nan")), "finite"),
        (lambda model, x, y: PGD(0.1, norm="l1"), "l1"),
        (lambda model, x, y: PGD(0.1, restarts=0), "restarts"),
        (lambda model, x, y: WorstOf(max_degrees=-1), "max_degrees"),
        (lambda model, x, y: WideResNet(30), "depth"),
        (lambda model, x, y: PGD(0.1).perturb(model, (x - 0.5) / 0.25, y), "normalise inside"),
        (lambda model, x, y: robust_error(model, 255 * x.numpy(), y, 0.1), "range 0 to 1"),
        (lambda model, x, y: robust_error(model, x[:0], y[:0], 0.1), "one target for each"),
        (lambda model, x, y: robust_error(model, x, y + 1, 0.1), "from 0 to 1"),
        (lambda model, x, y: PGD(0.1).perturb(Function(lambda x, _: x.detach()[:, 0]), x, y), "no gradient"),
        (lambda model, x, y: Examples(np.zeros((len(y), 8, 8), np.uint8), y), "axis of channels"),
        (lambda model, x, y: trades(Examples(x, y), Policy(), PGD(0.1, start=0)), "random start"),
    ],
)
def test_bad_input_is_refused_with_its_fix(linear, call, message):
    with pytest.raises(InputError, match=message):
        call(*linear[:3])


def test_nfgsm_is_wide_noise_and_one_unprojected_step(linear):
    model, images, labels, _, normal = linear
    step = 0.05 * normal.sign() * (1 - 2 * labels[:, None])
    noise = (NFGSM(0.05).perturb(model, images, labels) - images).flatten(1) - step
    assert (noise.min().item(), noise.max().item()) == pytest.approx((-0.1, 0.1), abs=1e-3)
    assert noise.std().item() == pytest.approx(0.1 / 3**0.5, rel=0.02)


@pytest.mark.parametrize(
    ("after", "start", "stopped_at"), [("masked", 2, 4), ("masked", 0, 2), ("wrong", 2, None), ("robust", 2, None)]
)
def test_the_guard_stops_a_collapse_but_not_a_stumble(after, start, stopped_at):
    scales = {"robust": 0.0, "masked": 2.0, "wrong": -2.0}

    def margin(x, scale):
        """At scale 2, it is positive at the image and at both edges of the ball, and negative halfway."""
        return 1 + scale.clamp(max=0) - scale.clamp(min=0) * torch.sin(10 * torch.pi * (x[:, 0] - 0.5)) ** 2

    model = Function(margin)
    model.scale.data.zero_()
    guard = CollapseGuard(model, torch.full((50, 1, 1, 1), 0.5), np.zeros(50, int), 0.1, every=2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step, _ in enumerate(guard.watch(Pace(7))):
            model.scale.data.fill_(scales["robust" if step < start else after])
    assert (guard.stopped_at, len(guard.errors)) == (stopped_at, 1 + (stopped_at or 8) // 2)
    assert model.scale.item() == (0 if stopped_at else scales[after])
    assert len([one for one in caught if "catastrophically" in str(one.message)]) == bool(stopped_at)


def test_a_pose_is_scipys_rotation_and_then_a_shift():
    image = np.random.default_rng(0).random((15, 21), dtype=np.float32)
    turned = ndimage.rotate(image, 25, reshape=False, order=1, mode="grid-constant")
    found = pose(torch.tensor(image)[None, None], np.array([[25, 3, -2]]))[0, 0]
    assert np.allclose(found[:-2, 3:], turned[2:, :-3], atol=1e-5)


def test_a_mistake_is_harder_than_a_right_answer_of_higher_loss():
    logits = torch.tensor([[[0.1, 0, 0], [0.1, 0, 0]], [[0, 0.1, -9], [5, 0, 0]]])
    assert torch.equal(hardest(nn.Identity(), logits, torch.tensor([0, 0])), logits[[1, 0], [0, 1]])


def test_worst_of_k_beats_one_draw_and_the_grid_counts_any_wrong_pose(linear):
    model, images, labels = linear[:3]
    one, ten = (functional.cross_entropy(model(WorstOf(k).perturb(model, images, labels)), labels) for k in (1, 10))
    assert ten > one + 0.05
    bright_centre = Function(lambda x, _: x[:, 40] - 0.5)
    squares = torch.stack([functional.pad(torch.ones(1, side, side), [(9 - side) // 2] * 4) for side in (1, 3, 5, 9)])
    errors = [spatial_error(bright_centre, squares, [0] * 4, max_degrees=0, max_pixels=shift) for shift in (0, 1, 2, 3)]
    assert errors == [0, 0.25, 0.5, 0.75]


def test_the_robust_recipes_are_their_formulas(linear):
    model, images, labels, _, normal = linear
    labeled, pool = Examples(images[:16], labels[:16]), Examples(images[16:32], 1 - labels[16:32])
    options = {"policy": chain("invert", magnitude=1), "attack": PGD(0.05), "batch_size": 64}

    def loss(source, epsilon):
        targets = torch.as_tensor(source.targets)
        worst = 1 - source.inputs + (epsilon * normal.sign() * (1 - 2 * targets[:, None])).view(-1, 1, 8, 8)
        return functional.cross_entropy(model(worst), targets, label_smoothing=0.1).item()

    own, others = ((loss(source, 0) + loss(source, 0.05)) / 2 for source in (labeled, pool))
    for objective, expected in (
        (adversarial(labeled, **options), own),
        (adversarial(labeled, **options, clean_weight=0), loss(labeled, 0.05)),
        (x_regularized_adversarial(labeled, pool=pool, **options, unlabeled_weight=3), (own + 3 * loss(pool, 0)) / 4),
        (robust_self_training(labeled, pool=pool, **options, unlabeled_weight=3), (own + 3 * others) / 4),
    ):
        assert objective.loss(model, step=0).item() == pytest.approx(expected, rel=1e-5)


def test_trades_attacks_the_divergence_and_has_the_gradient_of_its_formula(linear):
    model, images, labels, _, normal = linear
    objective = trades(Examples(images, labels), Policy(), PGD(0.05, steps=20), beta=6)
    batch = objective.terms[0].batch(model, 0, seed=derive(0, 0))
    clean, attacked = batch.inputs.chunk(2)
    moves = (attacked - clean).flatten(1) @ normal
    assert torch.allclose(moves.abs(), 0.05 * normal.norm(1), atol=1e-5)
    assert 0 < ((moves > 0) == labels[batch.origins[:32]]).sum() < 32  # Either way diverges; the label plays no part.
    divergence = functional.kl_div(model(attacked).log_softmax(1), model(clean).softmax(1), reduction="batchmean")
    expected = functional.cross_entropy(model(clean), labels[batch.origins[:32]]) + 6 * divergence
    found, wanted = (torch.autograd.grad(loss, model[1].weight)[0] for loss in (objective.loss(model, 0), expected))
    assert torch.allclose(found, wanted, atol=1e-5)
    assert anchored(objective, Policy(), Examples(images, labels)).weights == {"labeled": 0.5, "unlabeled": 0.5}


@pytest.mark.parametrize("method", ["pgd", "single step", "trades"])
def test_robust_training_gives_up_a_feature_that_an_attack_can_flip(method):
    """One pixel is clear but right only nine times in ten. The others always tell, and are fainter than epsilon."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    images = np.repeat(118 + 20 * labels, 4).astype(np.uint8).reshape(-1, 2, 2, 1)
    images[:, 0, 0, 0] = 255 * (labels ^ (rng.random(400) < 0.1))
    labeled = Examples(images, labels)
    robust = {
        "pgd": adversarial(labeled, Policy(), PGD(0.1, steps=3)),
        "single step": adversarial(labeled, Policy(), NFGSM(0.1), clean_weight=0),
        "trades": trades(labeled, Policy(), PGD(0.1, steps=3)),
    }[method]

    def error(objective):
        model = nn.Sequential(nn.Flatten(), nn.Linear(4, 2))
        model.register_forward_pre_hook(lambda _, inputs: 8 * (inputs[0] - 0.5))
        return robust_error(fitted(model, objective, 150), images, labels, 0.1, steps=10, restarts=1)

    assert error(robust) < 0.15 < 0.8 < error(plain(labeled, Policy()))


def test_robust_training_repeats_and_draws_afresh_at_each_step(digits):
    labeled, model = Examples(digits[0][:1, ..., None], digits[1][:1]), noisy_network()
    objective = adversarial(labeled, Policy(), NFGSM(0.1), batch_size=4)
    assert not torch.equal(*(objective.terms[0].batch(model, step, 0).inputs for step in (0, 1)))
    first, second = (fitted(copy.deepcopy(model), objective, 3)[0].weight for _ in range(2))
    assert torch.equal(first, second)
    assert not torch.equal(first, model[0].weight)


@pytest.mark.parametrize(("depth", "width", "weights"), [(40, 2, 2_243_546), (28, 10, 36_479_194)])
def test_wide_resnets_have_the_published_number_of_weights(depth, width, weights):
    with torch.device("meta"):
        model = WideResNet(depth, width).build(3, 10)
    assert sum(weight.numel() for weight in model.parameters()) == weights
    assert WideResNet(10, 1).build(1, 3)(torch.rand(2, 1, 9, 7)).shape == (2, 3)


@gpu
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_a_replayed_attack_is_the_attack_and_follows_the_weights(linear, norm):
    model, images, labels = linear[:3]
    model, attack = model.cuda(), PGD(0.05, norm=norm, restarts=2)
    for seed, change in enumerate((lambda weight: weight, torch.Tensor.neg_, torch.Tensor.neg)):
        model[1].weight.data = change(model[1].weight.data)
        with hardware.autocast(torch.device("cuda"), enabled=norm == "linf"):
            found = [one.perturb(model, images, labels, seed=seed) for one in (attack, replace(attack, replay=True))]
        assert torch.allclose(*found, atol=1e-6)


@gpu
def test_the_gpu_finds_the_exact_robust_error_of_a_linear_model(linear):
    model, images, labels, margins, normal = linear
    exact = (margins < 0.01 * normal.norm(1)).sum().item() / len(images)
    assert robust_error(model.cuda(), images, labels, 0.01, fast=False) == exact
    assert exact - 0.03 <= robust_error(model, images, labels, 0.01) <= exact
    options = {"max_degrees": 0, "max_pixels": 0.1}
    assert spatial_error(model, images, labels, **options) == spatial_error(model.cpu(), images, labels, **options)


@gpu
@pytest.mark.parametrize("attack", [PGD(0.03, replay=True), *ATTACKS], ids=repr)
def test_training_on_the_gpu_learns_and_never_drains_its_queue(digits, attack):
    images, labels, model = digits[0][..., None], digits[1], Small(16).build(1, 10).cuda()
    labeled, optimizers = Examples(images, labels), Small(16).optimizers(model)
    objective = x_regularized_adversarial(labeled, crop_flip(flip=False), labeled, attack)
    fitted(model, objective, 40, optimizers)
    assert robust_error(model, images, labels, 0) < 0.3
    torch.cuda.set_sync_debug_mode("error")
    try:
        with hardware.autocast(torch.device("cuda")):
            objective.loss(model.train(), 0).backward()
        for optimizer in optimizers:
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@gpu
@pytest.mark.parametrize("bad", [2, 4])
def test_the_gpu_names_the_step_at_which_the_loss_stopped_being_finite(linear, bad):
    model, objective = linear[0].cuda(), plain(Examples(*linear[1:3]), Policy())

    def rates():
        for step in range(5):
            model[1].bias.data.fill_(float("nan") if step == bad else 0)
            yield 1

    with pytest.raises(InputError, match=f"loss became nan at step {bad}"):
        loop.train(model, objective, [torch.optim.SGD(model.parameters(), 0.1)], rates(), seed=0)
