"""The Triton back end against the CPU kernels: on a GPU, and without one in Triton's interpreter."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from safeaug import InputError, Policy
from safeaug.image import OPS, PRESETS, chain, cpu, tensors
from safeaug.image.plan import Plan, make_plan
from safeaug.image.primitives import Primitive

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
EXACT = "hflip vflip translate_x shift_y crop cutout posterize solarize invert equalize"


def gpu(test):
    test = pytest.mark.filterwarnings("error:the Triton kernel")(test)  # Else torch could pass in its place.
    return pytest.mark.gpu(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")(test))


def nchw(images):
    return torch.tensor(images).permute(0, 3, 1, 2)


def plan_for(policy, shape):
    return make_plan(policy, shape, seed=0)


def agree_in_the_interpreter():
    """One batch has an image for each op. In another, images take from none to several steps."""
    from safeaug.image import fused

    assert tensors._trusted(torch.device("cpu"), torch.uint8, 3)
    assert tensors._trusted(torch.device("cpu"), torch.float32, 1)
    fused._BLOCK = 256
    for shape, floats, planar in [((19, 23, 3), False, False), ((23, 19, 3), True, True), ((2, 5, 1), False, True)]:
        plans = [plan_for(chain(op, fill=(9, 99, 255)), (1, *shape)) for op in OPS]
        primitives, parameters = (np.concatenate([plan[part] for plan in plans]) for part in (0, 1))
        assert set(primitives.ravel()) == set(Primitive) - {Primitive.SKIP}
        several = plan_for(chain("blur", "crop", "contrast", "hflip", probability=0.5), (12, *shape))
        assert {0, 1, 2, 3} <= set(np.count_nonzero(several.primitives, axis=1))
        for plan in (Plan(primitives, parameters, plans[0].fill), several):
            images = np.random.default_rng(0).integers(30, 220, (len(plan.primitives), *shape), dtype=np.uint8)
            batch = nchw(images).contiguous() if planar else nchw(images)
            found = 255 * fused.run(batch / 255, plan) if floats else fused.run(batch, plan).float()
            assert (found - nchw(cpu.run(images, plan))).abs().max() <= 2


@needs_triton
def test_the_interpreted_kernel_agrees_with_the_cpu_within_two_levels():
    done = subprocess.run([sys.executable, __file__], env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@needs_triton
def test_the_kernel_compiles_for_an_h100(tmp_path, monkeypatch):
    """The interpreter accepts much that the compiler refuses."""
    import triton
    from triton.backends.compiler import GPUTarget

    from safeaug.image import fused

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = ["*u8"] * 3 + ["*fp32"] + ["i32"] * 5 + ["fp32"] * 4 + ["constexpr"] * 2
    signature = dict(zip(fused._augment.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(fused._augment, signature, {"CHANNELS": 3, "BLOCK": fused._BLOCK})
    assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": fused._WARPS}).asm["cubin"]


@needs_triton
@pytest.mark.parametrize("broken", [*list(Primitive)[1:], None], ids=repr)
def test_a_kernel_that_gets_one_primitive_wrong_or_raises_is_not_used(photos, broken, monkeypatch):
    def wrong(images, plan):
        primitives = np.where(plan.primitives == int(broken), Primitive.SKIP, plan.primitives)
        return tensors.run_unfused(images, plan._replace(primitives=primitives))

    monkeypatch.setattr("safeaug.image.fused.run", wrong)
    monkeypatch.setattr(tensors, "has_triton", lambda device: True)
    monkeypatch.setattr(tensors, "_trusted", tensors._trusted.__wrapped__)
    with pytest.warns(UserWarning, match="failed its trial"):
        assert torch.equal(tensors.run(nchw(photos), plan_for(chain("hflip"), photos.shape)), nchw(photos).flip(3))


def test_the_example_in_the_docs_runs():
    from test_docs import blocks

    exec(blocks("gpu.md", "python")[0], names := {})
    assert names["inputs"].shape == (256, 3, 32, 32)


@gpu
@pytest.mark.parametrize("name", OPS)
def test_each_op_agrees_with_the_cpu_in_every_type_and_layout(name):
    policy, tolerance = chain(name, magnitude=(0, 1), fill=(9, 99, 255)), 0 if name in EXACT.split() else 2
    for sides in [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (32, 32), (17, 40), (3, 1100), (224, 224)]:
        for channels in (1, 3):
            images = np.random.default_rng(0).integers(20, 240, (12, *sides, channels), dtype=np.uint8)
            expected, batch = nchw(policy(images, seed=0)).cuda().float(), nchw(images).cuda()
            for one in (batch, batch.contiguous(), batch.mT.contiguous().mT):
                assert (policy(one, seed=0) - expected).abs().max() <= tolerance
                assert (255 * policy(one / 255, seed=0) - expected).abs().max() <= tolerance + 1e-3
            assert torch.equal(batch.cpu(), nchw(images))


@gpu
@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_whole_policies_agree_with_the_cpu_and_repeat_exactly(photos, preset):
    policy, images = preset() + chain("blur", probability=0.2), np.tile(photos, (64, 3, 3, 1))
    found = policy(nchw(images).cuda(), seed=0)
    assert torch.equal(found, policy(nchw(images).cuda(), seed=0))  # A race between sweeps would show here.
    difference = (found.cpu().float() - nchw(policy(images, seed=0))).abs()
    assert (difference <= 2).float().mean() > 0.99  # A threshold after a warp can fall either way.


@gpu
@needs_triton
def test_only_gradients_doubles_and_huge_images_go_unfused(photos, monkeypatch):
    unfused, calls, policy = tensors.run_unfused, [], chain("rotate", "gamma", "blur")
    images = nchw(photos).cuda() / 255
    expected = policy(images, seed=0)
    monkeypatch.setattr(tensors, "run_unfused", lambda *given: calls.append(1) or unfused(*given))
    for dtype in (torch.float16, torch.bfloat16):
        assert torch.allclose(policy(images.to(dtype), seed=0), expected.to(dtype), atol=0.02)
    assert not calls
    assert torch.allclose(policy(images.double(), seed=0).float(), expected, atol=2 / 255)
    assert policy(torch.ones(1, 1, 1500, 1500, device="cuda")).shape == (1, 1, 1500, 1500)
    policy(images.requires_grad_(), seed=0).sum().backward()
    assert len(calls) == 3
    assert images.grad.abs().sum() > 0


@gpu
def test_floats_are_moved_exactly_and_checked():
    images = torch.rand(5, 3, 21, 30, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
    assert torch.equal(chain("hflip")(images), images.flip(3))
    assert torch.equal(chain("rotate", magnitude=0)(images), images)
    assert torch.equal(Policy()(images), images)
    assert chain("rotate")(images[:0]).shape == (0, 3, 21, 30)
    assert (chain("rotate", fill=255)(torch.ones_like(images)) == 1).all()
    with pytest.raises(InputError, match="range 0 to 1"):
        chain("rotate")(255 * images)


if __name__ == "__main__":
    agree_in_the_interpreter()
