"""Harm to single classes, and policies that spare them."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import safeaug
from safeaug import InputError, Policy
from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset
from safeaug.core.learner import Cost
from safeaug.core.policy import Stage, Step
from safeaug.image import apply
from safeaug.image.trials import trials
from safeaug.train import Augment, Examples
from safeaug.verdicts.audit import audit
from safeaug.verdicts.choose import choose_policy

IMAGES = np.random.default_rng(0).integers(256, size=(12, 8, 8, 3), dtype=np.uint8)
LABELS = np.arange(12) % 3
NOISE = Policy((Stage.of(Step("noise", (0.1, 0.9))),))
SPARING = Policy((Stage.of(Step("hflip", spares=("six",))), *NOISE.stages), classes=("one", "six", "two"))


def expected(spared):
    noise_alone = Policy((Stage.of(Step("hflip", probability=0)), *NOISE.stages))
    return noise_alone(np.where(spared[:, None, None, None], IMAGES, IMAGES[:, :, ::-1]), seed=3)


@pytest.mark.parametrize("labels", [LABELS, torch.tensor(LABELS), [SPARING.classes[label] for label in LABELS]])
def test_a_spared_class_skips_that_step_alone_in_every_kind_of_batch(labels):
    wanted = expected(LABELS == 1)
    assert np.array_equal(SPARING(IMAGES, labels, seed=3)[0], wanted)
    assert np.array_equal(
        SPARING(torch.tensor(IMAGES).permute(0, 3, 1, 2), labels, seed=3)[0].permute(0, 2, 3, 1), wanted
    )
    assert np.array_equal(SPARING(list(map(Image.fromarray, IMAGES)), labels, seed=3)[0], wanted)
    assert np.array_equal([SPARING(IMAGES[at], labels[at], seed=3, index=at)[0] for at in range(12)], wanted)


def test_without_labels_every_image_is_spared_and_too_few_are_refused():
    assert np.array_equal(SPARING(IMAGES, seed=3), expected(np.ones(12, bool)))
    assert np.array_equal(apply(SPARING, IMAGES, seed=3), expected(np.ones(12, bool)))
    with pytest.raises(InputError, match="a label for each image"):
        SPARING(IMAGES, LABELS[:5])


def test_one_hot_labels_are_refused_and_not_taken_for_names():
    with pytest.raises(InputError, match="a label for each image"):
        SPARING(list(zip(IMAGES, np.eye(3)[LABELS], strict=True)))


def test_policies_that_number_their_classes_differently_cannot_be_joined():
    assert (NOISE + SPARING + SPARING).classes == SPARING.classes
    with pytest.raises(InputError, match="different classes"):
        SPARING + Policy(SPARING.stages, classes=SPARING.classes[::-1])


def test_a_loader_spares_by_its_labels():
    policy = Policy(SPARING.stages[:1], classes=SPARING.classes)
    pairs = list(zip(map(Image.fromarray, IMAGES), LABELS.tolist(), strict=True))
    images, _ = next(iter(torch.utils.data.DataLoader(pairs, batch_size=12, collate_fn=policy)))
    assert np.array_equal((images.permute(0, 2, 3, 1).numpy() == IMAGES).all((1, 2, 3)), LABELS == 1)


def test_training_reads_targets_as_indices_even_where_classes_are_named_by_numbers():
    policy = Policy((Stage.of(Step("hflip", spares=("1",))),), classes=("1", "2", "3"))
    batch = Examples(IMAGES, LABELS).batch(0, 12, 0)
    assert np.array_equal((Augment(policy)(batch, None, 0).inputs == batch.inputs).all((1, 2, 3)), batch.targets == 0)


def test_a_number_that_could_be_a_name_or_an_index_is_refused():
    with pytest.raises(InputError, match="could be the class '1' or the index of '2'"):
        Policy(SPARING.stages, classes=("1", "2", "six"))(IMAGES, LABELS)


def test_fit_refuses_to_spare_a_class_that_the_data_lacks(tmp_path):
    with pytest.raises(InputError, match="does not have: six"):
        safeaug.fit((IMAGES, LABELS), policy=SPARING, model="small", ops="hue:0", budget="1h", out=tmp_path / "run")


@pytest.mark.parametrize("name", ["copies.npz", "copies"])
def test_augment_spares_too(tmp_path, name):
    policy = Policy((Stage.of(Step("invert", spares=("1",))),))
    safeaug.augment((IMAGES // 4, LABELS), policy=policy, copies=1, out=tmp_path / name)
    if name == "copies":
        dark = {file.parent.name for file in tmp_path.glob("*/*/*.png") if np.mean(Image.open(file)) < 128}
    else:
        dark = set(map(str, (saved := np.load(tmp_path / name))["y"][saved["x"].mean((1, 2, 3)) < 128]))
    assert dark == {"1"}


def test_only_a_sparing_policy_needs_the_second_format():
    assert Policy.from_dict(json.loads(SPARING.to_json())) == SPARING
    assert [json.loads(policy.to_json())["format_version"] for policy in (NOISE, SPARING)] == [1, 2]
    assert "spares" not in NOISE.to_json()
    with pytest.raises(InputError, match="list of names"):
        Step("hflip", spares="six")


class Nearest:
    name = "nearest neighbour"

    def fit(self, data, policy, *, steps, seed, start=None):
        views = [policy(data.inputs, data.labels, seed=seed, view=view)[0] for view in range(6)]
        return np.concatenate(views).reshape(-1, 64) / 40.0, np.tile(data.labels, 6)

    def logits(self, model, inputs):
        rows, labels = model
        distances = np.square(rows).sum(1) - 2 * (inputs.reshape(-1, 64) / 40.0) @ rows.T
        return np.stack([-distances[:, labels == label].min(1) for label in range(10)], axis=1)

    def cost(self, data):
        return Cost(1e-6, 0)


def arrows_and_shapes(arrows):
    """Eight classes of many shapes, which face either way; and two that are each other's mirror image, or are not."""
    rng = np.random.default_rng(0)
    shapes, labels = rng.integers(256, size=(10, 25, 8, 8, 1)), np.arange(1000) % 10
    if arrows:
        shapes[8], shapes[9] = shapes[8, 0], shapes[8, 0, :, ::-1]
    images = shapes[labels, rng.integers(25, size=1000)] + rng.normal(0, 20, (1000, 8, 8, 1))
    turned = (rng.random(1000) < 0.5) & (labels < 8 + 2 * (not arrows))
    images = np.where(turned[:, None, None, None], images[:, :, ::-1], images).clip(0, 255).astype(np.uint8)
    data = Dataset(images, labels, (*"abcdefgh", "left", "right"), np.arange(1000))
    return audit(Nearest(), data, trials("hflip"), blank=Policy(), seed=0, clock=Clock(1e4), journal=Journal()).verdicts


def test_the_audit_names_the_classes_that_a_helpful_op_confuses_and_the_policy_spares_them():
    (verdict,) = arrows_and_shapes(arrows=True)
    assert verdict.verdict == "helps"
    assert {(harm.label, harm.taken_for) for harm in verdict.classes} == {(8, 9), (9, 8)}
    assert all(harm.confusion[0] < 0.05 and 0.35 < harm.confusion[1] < 0.65 for harm in verdict.classes)
    assert verdict.sparing.comparison.error_change.value < verdict.comparison.error_change.value - 0.07
    assert [step.spares for step in choose_policy([verdict], Policy()).steps()] == [("left", "right")]


def test_an_op_that_suits_every_class_spares_none():
    (verdict,) = arrows_and_shapes(arrows=False)
    assert (verdict.verdict, verdict.classes, verdict.sparing) == ("helps", (), None)
