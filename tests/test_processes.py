"""Two processes do what one does. Run as a program, this file is one of them."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from torch import nn

import safeaug
from safeaug import train
from safeaug.core.budget import Clock, Journal
from safeaug.core.team import team
from safeaug.train import hardware, loop

WINE = load_wine(return_X_y=True)
IMAGES = np.random.default_rng(0).integers(0, 256, (90, 8, 8, 1), dtype=np.uint8)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")


def trained():
    """The weights and statistics after one epoch in batches of nine, and the examples that this process saw."""
    seen = []

    def note(batch, model, seed):
        seen.extend(batch.origins.tolist())
        return batch

    stages = note, train.Augment(safeaug.image.trivial_augment())
    term = train.Term("augmented", train.Examples(IMAGES, np.arange(90) % 3), size=9, stages=stages)
    with hardware.seeded(0, torch.device("cpu")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "fast_dtype", lambda _: torch.float32)
        model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(144, 3))
        loop.train(model, train.Objective((term,)), [torch.optim.SGD(model.parameters(), 0.1)], train.Pace(10), 0)
    return {"weights": torch.cat([one.flatten() for one in model.state_dict().values()]).tolist(), "seen": seen}


def jobs(folder):
    options = {"budget": "1h", "device": "cpu"}
    found = {
        name: safeaug.search(WINE, method=f"{name}:trials=7", out=folder / name, **options).result["search"]["progress"]
        for name in ("random", "autoaugment")
    }
    return {**found, "fit": safeaug.fit(WINE, ops="mix", out=folder / "fit", **options).result["estimate"]}


def member(folder):
    with train.together("cpu") as crew:
        journal = Journal()
        found = trained() | {
            "choice": journal.decide("choice", lambda: f"that of {crew.rank}"),
            "steps": len(list(train.Pace(40, Clock(1000 if crew.rank == 0 else 0)))),
            "arms": np.stack(
                list(journal.keep_each({one: lambda: np.array([crew.rank, team().size]) for one in "abc"}))
            ).tolist(),
        }
    found["jobs"] = jobs(folder)
    with pytest.raises(safeaug.InputError) as refusal:
        safeaug.fit(WINE, out=folder / "fit", device="cpu")
    (folder / f"{crew.rank}.json").write_text(json.dumps(found | {"refusal": str(refusal.value)}))


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    shared = os.environ | place | {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, folder]
    members = [subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    try:
        assert [one.wait(600) for one in members] == [0, 0]
    finally:
        for one in members:
            one.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]


def test_two_processes_train_the_weights_and_batch_statistics_that_one_does(two):
    assert two[0]["weights"] == two[1]["weights"] == pytest.approx(trained()["weights"], abs=1e-5)


def test_each_example_of_an_epoch_goes_to_one_process(two):
    assert sorted(two[0]["seen"] + two[1]["seen"]) == list(range(90))
    assert [len(one["seen"]) for one in two] == [50, 40]


def test_the_first_process_decides_for_both(two):
    assert [(one["choice"], one["steps"]) for one in two] == [("that of 0", 40)] * 2


def test_arms_are_dealt_out_and_each_is_done_alone(two):
    assert two[0]["arms"] == two[1]["arms"] == [[0, 1], [1, 1], [0, 1]]


def test_every_process_is_told_that_the_folder_is_taken(two):
    assert all("already holds a run" in one["refusal"] for one in two)


def test_jobs_find_what_they_do_in_one_process(two, tmp_path):
    assert two[0]["jobs"] == two[1]["jobs"]
    alone = jobs(tmp_path)
    assert two[0]["jobs"]["fit"]["error"] == alone.pop("fit")["error"]
    assert all(two[0]["jobs"][name] == pytest.approx(scores, rel=1e-3) for name, scores in alone.items())


if __name__ == "__main__":
    member(Path(sys.argv[1]))
