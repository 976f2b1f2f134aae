"""The scripts behind the tables of the training methods."""

import json
import re
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from safeaug.train import Small

ROOT = Path(__file__).parents[1]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "reproductions")
    return import_module


@pytest.fixture(scope="module")
def options(digits, tmp_path_factory):
    folder, (images, labels) = tmp_path_factory.mktemp("sets"), digits
    for name in ("mnist", "fashion-mnist", "cifar10", "cifar100"):
        np.savez(folder / name, x_train=images[:80], y_train=labels[:80], x_test=images[80:120], y_test=labels[80:120])
    return ["--data", str(folder), "--device", "cpu", "--workers", "1"]


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("robust", "cpu"),
        ("robust", "paper"),
        ("single_step", "cpu"),
        ("sampling", "cpu"),
        ("sampling", "wrn-cifar100"),
        ("instability", "cpu"),
        ("semi_supervised", "cpu"),
    ],
)
def test_a_size_runs_every_method(script, options, name, size, capsys, monkeypatch):
    if name == "single_step" and not find_spec("torchattacks"):
        monkeypatch.setattr(script(name), "peer_error", script("safeaug.train").robust_error)
    monkeypatch.setattr("safeaug.train.WideResNet.build", lambda _, *shape: Small(4).build(*shape))
    script(name).main([*options, "--size", size, "--smoke"])
    assert re.search(r"\n(\d+) of \1 cells", capsys.readouterr().out)


def test_a_table_resumes_and_gives_its_methods_equal_passes(script, options, tmp_path, monkeypatch):
    sizes = script("robust_sizes")
    base = sizes.Cell(sizes.XREG, 10, 0, "small-4", 13, 4, teacher_steps=4, teacher_batch=16, attacked=1)
    cells = [sizes.at_equal_cost(base, method) for method in (sizes.XREG, sizes.ADVERSARIAL, sizes.RST)]
    monkeypatch.setattr("robust_report.report", lambda *_: None)
    for count in (2, 3):
        monkeypatch.setitem(sizes.SIZES, "cpu", lambda count=count: [cells[:count]])
        script("robust").main([*options, "--results", str(tmp_path), "--out", str(tmp_path)])
    lines = (tmp_path / "robust-cpu.jsonl").read_text().splitlines()
    assert [json.loads(line)["result"]["passes"] for line in lines] == [13 * 16 * 4] * 3
    assert replace(cells[1], method=sizes.STANDARD).teacher == base.teacher


def test_labels_pool_and_validation_are_disjoint_and_the_labels_balanced(script):
    rows = np.arange(300)
    labeled, pool, (held, _) = script("image_sets").split(((rows, rows // 30), None), 40, seed=1, validation=50)
    assert sorted([*labeled.inputs, *pool, *held]) == list(rows)
    assert np.bincount(labeled.targets).tolist() == [4] * 10


def test_the_pyramid_has_its_published_size_and_shakes_only_in_training(script):
    networks = script("networks")
    with torch.device("meta"):
        assert round(sum(one.numel() for one in networks.Pyramid(272, 200).build(3, 10).parameters()) / 1e6) == 26
    block, maps = networks.PyramidBlock(4, 2, 2, survival=0), torch.rand(3, 4, 4, 4)
    assert not torch.equal(block(maps), block(maps))
    assert torch.equal(block.eval()(maps)[:, :4], torch.nn.functional.avg_pool2d(maps, 2))
