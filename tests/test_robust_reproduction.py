"""The manual's page on robust training, and the script behind its table."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from safeaug.train import hardware

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "robustness.md"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "reproductions")
    return import_module


@pytest.fixture
def data(digits, tmp_path):
    images, labels = digits
    np.savez(
        tmp_path / "data.npz", x_train=images[:50], y_train=labels[:50], x_test=images[50:90], y_test=labels[50:90]
    )
    return str(tmp_path / "data.npz")


def test_the_example_gains_robustness():
    names = {}
    with hardware.seeded(0, torch.device("cpu")):
        exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), flags=re.DOTALL)[1], names)
    assert names["after"] < names["before"] - 0.05


@pytest.mark.parametrize("size", ["cpu", "paper"])
def test_a_size_runs_every_method(script, data, size, capsys, monkeypatch):
    monkeypatch.setattr(
        "safeaug.train.WideResNet.build", lambda _, *shape: script("safeaug.train").Small(4).build(*shape)
    )
    script("robust").main(["--data", data, "--size", size, "--smoke", "--device", "cpu"])
    assert re.search(r"\n([56]) of \1 cells", capsys.readouterr().out)


def test_a_table_resumes_and_gives_its_methods_equal_passes(script, data, tmp_path, monkeypatch):
    robust, sizes = script("robust"), script("robust_sizes")
    base = sizes.Cell(sizes.XREG, 10, 0, "small-4", 3, 4, teacher_steps=4, teacher_batch=16, attacked=1)
    cells = [sizes.at_equal_cost(base, method) for method in (sizes.STANDARD, sizes.ADVERSARIAL, sizes.XREG)]
    monkeypatch.setattr("robust_report.report", lambda *_: None)
    for count in (2, 3):
        monkeypatch.setitem(sizes.SIZES, "cpu", lambda count=count: (cells[:count], []))
        robust.main(["--data", data, "--size", "cpu", "--device", "cpu", "--results", str(tmp_path)])
    assert len((tmp_path / "robust-cpu.jsonl").read_text().splitlines()) == 3
    teacher, adversarial, student = (
        result["passes"] for result in robust.saved(tmp_path / "robust-cpu.jsonl").values()
    )
    assert 0 <= teacher + student - adversarial < adversarial / cells[1].steps


def test_labels_pool_and_validation_are_disjoint_and_the_labels_balanced(script):
    rows = np.arange(300)
    cell = script("robust_sizes").Cell("standard", 40, 1, "", 0, 0, 0, 0, 0, validation=50)
    labeled, pool, (held, _) = script("robust_cell").split(cell, {"train": (rows, rows // 30)})
    assert sorted([*labeled.inputs, *pool, *held]) == list(rows)
    assert np.bincount(labeled.targets).tolist() == [4] * 10
