"""`fit` and `audit` go on after Ctrl-C or a full disk."""

import errno
import os
import subprocess
import sys
from functools import partial
from itertools import count

import pytest
from sklearn.datasets import load_wine
from typer.testing import CliRunner

import safeaug
from safeaug.cli import app
from safeaug.core import checkpoint
from safeaug.core.errors import InputError
from safeaug.jobs import writing
from safeaug.jobs.modalities import Table
from safeaug.train import Objective

WINE = load_wine(return_X_y=True)
FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture(autouse=True)
def saving_often(monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)
    monkeypatch.setattr(checkpoint, "_SAVING_SHARE", 0.1)


def fail(patch, owner, name, error, when):
    """Make a function raise once `when` holds of its call's number and arguments. Returns the count of its calls."""
    real, calls = getattr(owner, name), count(1)

    def failing(*given, **named):
        if when(next(calls), *given):
            raise error
        return real(*given, **named)

    patch.setattr(owner, name, failing)
    return calls


def no_room_for(patch, name):
    fail(patch, os, "replace", FULL, lambda _, draft, path: str(path).endswith(name))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_fit_stopped_again_and_again_ends_with_the_weights_of_an_unbroken_one(brief, digits, tmp_path, monkeypatch):
    images, labels = digits
    data = {"data": (images[:150], labels[:150]), "unlabeled": images[150:400]}
    options = {"ops": "translate,vflip", "policy": "trivial", "model": "small", "budget": "1h", "out": tmp_path / "run"}
    monkeypatch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 40)

    def stopped(error, owner, name, when):
        with monkeypatch.context() as patch, pytest.raises(type(error)):
            fail(patch, owner, name, error, when)
            safeaug.fit(**data, **options, resume=True)

    stopped(KeyboardInterrupt(), Objective, "loss", lambda call, *_: call == 100)
    stopped(FULL, os, "fsync", lambda call, _: call == 12)
    stopped(KeyboardInterrupt(), Objective, "loss", lambda call, *_: call == 100)
    stopped(FULL, os, "replace", lambda _, draft, path: path.name == "report.html")
    assert sorted(files(tmp_path / "run")) == ["checkpoint.safetensors", "model.safetensors", "policy.json"]
    steps = fail(monkeypatch, Objective, "loss", None, lambda *_: False)
    resumed = safeaug.fit(**data, **options, resume=True)
    assert next(steps) < 60

    unbroken = safeaug.fit(**data, repeat=resumed.path, out=tmp_path / "unbroken")
    assert sorted(files(resumed.path)) == ["model.safetensors", "policy.json", "report.html", "result.json"]
    assert files(resumed.path)["model.safetensors"] == files(unbroken.path)["model.safetensors"]
    assert all(resumed.result[key] == unbroken.result[key] for key in ("verdicts", "estimate", "training"))


@pytest.mark.parametrize("job", [safeaug.fit, safeaug.audit])
def test_a_probe_resumes_only_with_what_it_was_given(job, tmp_path, monkeypatch):
    options = {"ops": "mix", "budget": "1h", "out": tmp_path / "run"}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        no_room_for(patch, "result.json")
        job(WINE, **options)
    with pytest.raises(InputError, match="--resume goes on"):
        job(WINE, **options)
    with pytest.raises(InputError, match="differs in its seed"):
        job(WINE, **options, seed=1, resume=True)
    with pytest.raises(InputError, match="differs in its data"):
        job((WINE[0] * 2, WINE[1]), **options, resume=True)
    resumed = job(WINE, **options, resume=True)
    assert resumed.verdicts == job(WINE, **options | {"out": tmp_path / "unbroken"}).verdicts

    whole = files(resumed.path)
    assert job(WINE, **options, resume=True).result == resumed.result
    with pytest.raises(InputError, match="finished run of other data or options"):
        job(WINE, **options, seed=1, resume=True)
    assert files(resumed.path) == whole and "checkpoint.safetensors" not in whole


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_is_refused_while_another_command_works_in_it(resume, tmp_path, monkeypatch):
    options, refused = {"ops": "mix", "budget": "1h", "out": tmp_path / "run", "resume": resume}, []

    def intrude(call, *_):
        for job in (safeaug.fit, partial(safeaug.search, method="random:trials=1")) if call == 1 else ():
            with pytest.raises(InputError, match="another command is working") as refusal:
                job(WINE, **options)
            refused.append(refusal)

    fail(monkeypatch, Table, "locate", None, intrude)  # This is before the first checkpoint.
    assert "checkpoint.safetensors" not in files(safeaug.fit(WINE, **options).path) and len(refused) == 2


def test_the_lock_of_a_killed_command_stops_nobody(tmp_path):
    script = "import os, sys; from safeaug.jobs.folders import run_folder\n"
    script += "with run_folder(sys.argv[1], ''): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9 and files(tmp_path)
    safeaug.audit(WINE, ops="mix", out=tmp_path, resume=True)
    assert sorted(files(tmp_path)) == ["policy.json", "report.html", "result.json"]


def test_bad_input_that_is_met_late_costs_no_finished_work(tmp_path, monkeypatch):
    options = {"ops": "mix", "budget": "1h", "out": tmp_path / "run"}
    with monkeypatch.context() as patch, pytest.raises(InputError, match="the cache is full"):
        fail(patch, writing, "write_run", InputError("the cache is full"), lambda *_: True)
        safeaug.audit(WINE, **options)
    with pytest.raises(InputError, match="unfinished; if it was stopped, --resume"):
        safeaug.load(options["out"])
    assert not any("no run to resume" in note for note in safeaug.audit(WINE, **options, resume=True).result["notes"])


def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="damaged"):
        safeaug.fit(WINE, out=tmp_path, resume=True)
    assert files(tmp_path) == {"checkpoint.safetensors": b"half"}


def test_the_command_says_how_to_go_on_after_a_full_disk_and_does(tmp_path, monkeypatch):
    load_wine(as_frame=True).frame.to_csv(tmp_path / "wine.csv", index=False)
    command = ["fit", str(tmp_path / "wine.csv"), "--ops", "mix"]
    assert "--resume needs --out" in CliRunner().invoke(app, [*command, "--resume"]).stderr
    command += ["--out", str(tmp_path / "run")]
    with monkeypatch.context() as patch:
        no_room_for(patch, "model.safetensors")
        full = CliRunner().invoke(app, command)
    assert full.exit_code == 1 and "No space left" in full.stderr and "--resume --out" in full.stderr
    assert CliRunner().invoke(app, [*command, "--resume"]).exit_code == 0
