"""Policies: their randomness, their files, and the presets."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torchvision.transforms import v2

from safeaug import InputError, Policy, Stage, Step
from safeaug.core.keys import derive, uniforms
from safeaug.image import auto_augment, chain, crop_flip, rand_augment, trivial_augment
from safeaug.image.plan import make_plan

UNUSUAL = Policy(
    (
        Stage(
            ((Step("rotate", (0.1, 0.3), 0.7), Step("noise", (0.2, 0.2))), (), (Step("cutout", (0.5, 0.9)),)), (3, 1, 2)
        ),
        Stage.of(Step("hflip", probability=0.25)),
    ),
    name="unusual",
    fill=(10, 20, 30),
)


class Copies(torch.utils.data.Dataset):
    def __init__(self, image, seed):
        self.image, self.seed, self.epoch, self.policy = image, seed, 0, chain("noise", "crop")

    def __len__(self):
        return 64

    def __getitem__(self, index):
        return self.policy(self.image, seed=self.seed, epoch=self.epoch, index=index)


def two_epochs(dataset, workers):
    outputs = []
    for dataset.epoch in range(2):
        outputs += list(torch.utils.data.DataLoader(dataset, batch_size=8, num_workers=workers))
    return [image.numpy().tobytes() for image in torch.cat(outputs)]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_no_draw_repeats_across_workers_or_epochs_and_a_seed_fixes_them_all(photos):
    rand_augment()(np.tile(photos, (80, 1, 1, 1)), threads=2)  # Workers must survive a parent that has used threads.
    seeded = [two_epochs(Copies(photos[0], 5), workers) for workers in (0, 2, 4)]
    assert seeded[0] == seeded[1] == seeded[2]
    assert len(set(seeded[0])) == 128
    assert len({out for workers in (0, 2, 4) for out in two_epochs(Copies(photos[0], None), workers)}) == 3 * 128


def test_decisions_and_parameters_are_drawn_per_image(photos):
    batch, flip = np.stack([photos[0]] * 256), chain("hflip", probability=0.5)
    assert 96 <= (flip(batch, seed=0) != batch).any((1, 2, 3)).sum() <= 160
    assert len({out.tobytes() for out in (flip + chain("rotate"))(batch, seed=0)}) > 250


@given(rows=st.lists(st.integers(0, 7), min_size=1, max_size=12), seed=st.integers(0, 2**64 - 1))
def test_an_images_draw_does_not_depend_on_its_batch(photos, rows, seed):
    assert np.array_equal(UNUSUAL(photos[rows], seed=seed, index=rows), UNUSUAL(photos, seed=seed)[rows])


def test_seed_epoch_and_view_each_give_another_draw(photos):
    keys = [{"seed": 0}, {"seed": 1}, {"seed": 0, "epoch": 1}, {"seed": 0, "view": 1}, {"seed": 0, "index": 1}]
    assert len({chain("noise")(photos[0], **key).tobytes() for key in keys}) == len(keys)


def test_keys_are_splitmix64_and_look_uniform():
    # The generator's published first output for the seed 0.
    assert derive(0) == 0xE220A8397B1DCDAF >> 1
    numbers = uniforms(derive(3), np.arange(5000), 8)
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(numbers.T) - np.eye(8)).max() < 0.05


def test_calling_a_policy_leaves_global_generators_alone(photos):
    before = torch.get_rng_state(), np.random.get_state()[2]  # noqa: NPY002
    rand_augment()(photos / 255)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == np.random.get_state()[2]  # noqa: NPY002


def test_choices_follow_their_weights_and_probabilities():
    draws = UNUSUAL.sampler.draw(20_000, seed=0)
    shares = {name: (draws.op == number).any(1).mean() for number, name in enumerate(UNUSUAL.sampler.ops)}
    assert shares == pytest.approx({"rotate": 0.35, "noise": 0.5, "cutout": 1 / 3, "hflip": 0.25}, abs=0.012)
    assert stats.kstest(draws.magnitude[draws.op == 0], "uniform", (0.1, 0.2)).pvalue > 0.01


def test_saved_policy_gives_the_same_output_in_a_new_process(photos, tmp_path):
    UNUSUAL.save(tmp_path / "policy.json")
    np.save(tmp_path / "in.npy", photos)
    script = (
        "import numpy as np, safeaug; np.save('out', safeaug.Policy.load('policy.json')(np.load('in.npy'), seed=3))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert Policy.load(tmp_path / "policy.json") == UNUSUAL
    assert np.array_equal(np.load(tmp_path / "out.npy"), UNUSUAL(photos, seed=3))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rotate"', '"rotat"', "unknown op 'rotat' .did you mean 'rotate'"),
        ('"probability"', '"probabilty"', "unknown step option 'probabilty'"),
        ('"weights"', '"weight"', "unknown stage option 'weight'"),
        ('"fill"', '"fil"', "unknown policy option 'fil'"),
        ('"format_version": 1', '"format_version": 3', "upgrade safeaug"),
        ("0.7", "7", "probability of rotate must be a number from 0 to 1"),
        ("0.7", "NaN", "probability of rotate"),
        ("[0.1, 0.3]", "[0.3, 0.1]", "magnitude of rotate"),
        ("[3.0, 1.0, 2.0]", "[1]", "weight"),
        ("[10, 20, 30]", "[10, 20, 300]", "fill must be"),
        ("]}\n", "", "cannot read the policy"),
    ],
)
def test_a_fault_in_a_policy_file_is_named(tmp_path, old, new, message):
    (tmp_path / "policy.json").write_text(UNUSUAL.to_json().replace(old, new))
    with pytest.raises(InputError, match=message):
        Policy.load(tmp_path / "policy.json")


@pytest.mark.parametrize(
    "build", [lambda: Policy([Step("hflip")]), lambda: Stage([Step("hflip")]), lambda: Stage.of("hflip")]
)
def test_a_part_in_the_wrong_place_is_refused_with_an_example(build):
    with pytest.raises(InputError, match=r"as in .*Step\('hflip'\)"):
        build()


json_values = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=4)


@given(value=json_values, key=st.sampled_from(["op", "magnitude", "choices", "weights", "stages", "fill", "modality"]))
def test_any_value_anywhere_in_a_file_loads_and_runs_or_is_an_input_error(photos, value, key):
    stored = json.loads(UNUSUAL.to_json(), object_hook=lambda entry: {**entry, key: value} if key in entry else entry)
    try:
        policy = Policy.from_dict(stored)
    except InputError:
        return
    assert policy(photos).shape == photos.shape


def test_auto_augment_is_torchvisions_cifar_policy():
    names = {"saturation": "color"}
    ours = [
        [(names.get(s.op, s.op).replace("_", ""), s.probability) for s in pair]
        for pair in auto_augment().stages[0].choices
    ]
    theirs = v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10)._policies
    assert ours == [[(op.lower(), probability) for op, probability, _ in pair] for pair in theirs]
    for step, (_, _, level) in zip(auto_augment().steps(), (step for pair in theirs for step in pair), strict=True):
        if step.op in ("brightness", "contrast", "saturation", "sharpness"):
            assert step.magnitude[0] == pytest.approx(0.1 * level)


@pytest.mark.parametrize(
    ("policy", "degrees", "pixels", "bits"),
    [(rand_augment(1, 1), 30, 10, 4), (trivial_augment(), 30, 10, 4), (trivial_augment(wide=True), 135, 32, 2)],
)
def test_presets_reach_the_published_ranges_at_32_pixels(policy, degrees, pixels, bits):
    draws = policy.sampler.draw(20_000, seed=0)
    parameters = make_plan(policy, (20_000, 32, 32, 3), seed=0).parameters

    def of(*names):
        return parameters[np.isin(draws.op, [at for at, name in enumerate(policy.sampler.ops) if name in names])]

    assert len(policy.stages[0].choices) == 14
    assert np.degrees(np.arccos(of("rotate")[:, 0])).max() == pytest.approx(degrees, rel=0.01)
    assert np.abs(of("translate_x", "shift_x")[:, 2]).max() == pixels
    assert of("posterize")[:, 0].max() == 2 ** (8 - bits)


def test_joined_policies_run_in_order(photos):
    joined = crop_flip(flip=False, fill=9) + chain("invert")
    assert np.array_equal(255 - joined(np.full((50, 8, 8, 1), 9, np.uint8)), np.full((50, 8, 8, 1), 9))
    with pytest.raises(InputError, match="different fills"):
        chain("rotate", fill=1) + chain("rotate", fill=2)
