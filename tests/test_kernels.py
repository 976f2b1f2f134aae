"""The compiled planner and kernels: against NumPy's draws and torch's floats, at the edges of memory, and elsewhere."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import safeaug
from safeaug import InputError, Policy, Stage, Step
from safeaug.core.plan import NOTHING
from safeaug.image import OPS, PRESETS, chain, tensors
from safeaug.image.kernels.geometry import padded_size
from safeaug.image.kernels.running import runner
from safeaug.image.plan import make_plan
from safeaug.image.primitives import Primitive

SIDES = [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (5, 16), (17, 40), (9, 9), (3, 1100)]
ANY_OP = Policy((Stage([[Step(name, (0, 1))] for name in OPS]),), fill=(9, 99, 255))
shapes = st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 90), st.sampled_from([1, 3]))


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def planar(images):
    return images.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1)


@pytest.mark.parametrize("policy", [ANY_OP, *(preset() for preset in PRESETS.values())], ids=lambda policy: policy.name)
def test_the_planner_gives_what_the_ops_give_in_python_for_numpys_draws(policy):
    key = {"seed": 2**64 - 1, "epoch": 3, "index": np.arange(-100, 200)[::-1] * 2**50, "view": 1}
    plan, draws = make_plan(policy, (300, 24, 37, 3), **key), policy.sampler.draw(300, **key)
    for at, number in np.ndenumerate(draws.op):
        expected = ()
        if number != NOTHING:
            op, magnitude, (sign, *spare) = OPS[policy.sampler.ops[number]], draws.magnitude[at], draws.spare[at]
            expected = op.emit(-magnitude if op.kind == "signed" and sign < 0.5 else magnitude, spare, 24, 37)
        found = [plan.primitives[at], *plan.parameters[at]]
        assert found == pytest.approx([*expected, *[0] * (7 - len(expected))], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(shape=shapes, seed=st.integers(0, 99))
def test_floats_agree_with_torch_far_within_a_level(dtype, shape, seed):
    shape = (16 * shape[0], *shape[1:])
    between = np.random.default_rng(seed).uniform(-0.4, 0.4, shape)  # At a half, a level could round either way.
    images = ((noise(shape, seed) + between) / 255).clip(0, 1).astype(dtype)
    plan = make_plan(ANY_OP, shape, seed)
    expected = tensors.run(torch.from_numpy(images).permute(0, 3, 1, 2), plan).permute(0, 2, 3, 1).numpy()
    levels = 255 * np.abs(ANY_OP(images, seed=seed) - expected).max((1, 2, 3))
    assert (levels < np.where(plan.primitives[:, 0] == Primitive.EQUALIZE, 0.5, 0.05)).all()  # That works in levels.


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4"])
def test_flips_and_turns_keep_every_bit_of_a_float(dtype):
    images = np.random.default_rng(0).random((3, 21, 30, 3)).astype(dtype)
    assert np.array_equal(chain("hflip", "vflip")(images), images[:, ::-1, ::-1])
    for square, turned in zip(images[:, :, :21], chain("rotate90")(images[:, :, :21], seed=0), strict=True):
        assert any(np.array_equal(turned, np.rot90(square, turns)) for turns in (1, 2, 3))


@given(shape=shapes, seed=st.integers(0, 99), floats=st.booleans())
def test_planes_give_the_same_pixels_and_stay_planes(shape, seed, floats):
    images, policy = noise((16, *shape[1:3], 3), seed), ANY_OP + ANY_OP
    images = images / np.float32(255) if floats else images
    out = policy(planar(images), seed=seed)
    assert np.array_equal(out, policy(images, seed=seed))
    assert out.transpose(0, 3, 1, 2).flags.c_contiguous


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1.001, -0.001])
@pytest.mark.parametrize("place", [0, 1_000_003, -1])
def test_one_float_out_of_range_is_found_anywhere_on_any_thread(bad, place):
    images = np.full((300, 35, 33, 3), 0.5, np.float32)
    images.flat[place] = bad
    with pytest.raises(InputError, match="range 0 to 1"):
        chain("hflip", probability=0.5)(images, threads=2)


def test_images_on_a_read_only_memory_map_are_augmented(tmp_path):
    np.save(tmp_path / "images.npy", images := noise((40, 9, 20, 3)))
    assert np.array_equal(ANY_OP(np.load(tmp_path / "images.npy", mmap_mode="r"), seed=0), ANY_OP(images, seed=0))


def test_an_image_too_large_for_the_kept_memory_gets_its_own():
    image = np.resize(noise(1009), (32_000, 800))
    assert np.array_equal(chain("hflip", "invert", "vflip")(image), 255 - image[::-1, ::-1])


def fenced(like, at_end):
    """A copy that starts or ends at a page which it is fatal to touch."""
    room = -(-like.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for page in (pages, pages[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), mmap.PAGESIZE, 0) == 0
    array = pages[mmap.PAGESIZE + at_end * (room - like.nbytes) :][: like.nbytes].view(like.dtype).reshape(like.shape)
    array[...] = like
    return array


def run_between_fences():
    for sides, channels, floats, at_end in np.ndindex(len(SIDES), 2, 2, 2):
        image = noise((1, *SIDES[sides], 1 + 2 * channels))
        image = image / np.float32(255) if floats else image
        plan = make_plan(ANY_OP, (200, *image.shape[1:]), seed=0)
        size = 2 * image.size + padded_size.py_func(image.shape[1:])
        room = fenced(np.full(768 + size * image.itemsize, 255, np.uint8), at_end)
        for planes, stored in enumerate((image, image.transpose(0, 3, 1, 2))):
            src, dst = fenced(stored, at_end), fenced(stored, at_end)
            for row in range(200):
                assert runner(image.dtype)(src, dst, bool(planes), *plan.rows(slice(row, row + 1)), room)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
def test_no_vector_reaches_outside_the_images_or_their_working_memory():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_plainest_processor_gets_the_same_pixels_with_nowhere_to_keep_a_cache(tmp_path):
    package = shutil.copytree(Path(safeaug.__file__).parent, tmp_path / "safeaug", ignore=lambda *_: ["__pycache__"])
    for blocked in (package / "image/kernels/__pycache__", tmp_path / "home"):
        blocked.touch()  # A file in a folder's place stops even root.
    cases = [noise((100, *sides, channels)) for sides in SIDES for channels in (1, 3)]
    np.savez(tmp_path / "in.npz", *cases)
    ANY_OP.save(tmp_path / "policy.json")
    script = """import numpy as np, safeaug
np.savez("out.npz", *(safeaug.Policy.load("policy.json")(images, seed=0) for images in np.load("in.npz").values()))"""
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    plain = {**os.environ, **homes, "NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=plain, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
    for images, out in zip(cases, np.load(tmp_path / "out.npz").values(), strict=True):
        assert np.abs(out.astype(int) - ANY_OP(images, seed=0)).max() <= 2


def test_a_cached_function_follows_an_edit_of_another_file(tmp_path):
    (tmp_path / "main.py").write_text(f"""
import pathlib, other
from safeaug.image.kernels import compiling
compiling._PACKAGE = pathlib.Path({str(tmp_path)!r})
def answer(): return other.NUMBER
compiled = compiling.entry(answer, (), "other.py")
print(compiled(), len(compiled.stats.cache_hits))""")
    found = []
    for number in (1, 1, 22):
        (tmp_path / "other.py").write_text(f"NUMBER = {number}")
        found.append(subprocess.check_output([sys.executable, tmp_path / "main.py"], text=True).strip())
    assert found == ["1 0", "1 1", "22 0"]


if __name__ == "__main__":
    run_between_fences()
