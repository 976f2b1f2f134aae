"""A training that is stopped at any step goes on as if it never had been."""

import numpy as np
import pytest
import torch
from torch import nn

import safeaug
from safeaug import train
from safeaug.core import budget, checkpoint
from safeaug.core.budget import Clock, Journal
from safeaug.core.checkpoint import Checkpoint
from safeaug.core.dataset import Dataset
from safeaug.learners.network import Network
from safeaug.searches.adversarial import Adversary
from safeaug.searches.space import Space
from safeaug.train.models import Custom, Small

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 1), dtype=np.uint8)
DATA = Dataset(IMAGES, np.arange(40) % 2, ("a", "b"), np.arange(40))
STEPS = 22


@pytest.fixture
def now(monkeypatch):
    """A clock that moves only when told to, and a checkpoint at every chance."""
    seconds = [0.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: seconds[0])
    monkeypatch.setattr(checkpoint, "_LEAST_INTERVAL", 0)
    return seconds


def objective_of(method):
    """An objective, and what its stages can tell afterwards."""
    examples, policy = train.Examples(DATA.inputs, DATA.labels), safeaug.image.chain("rotate", "cutout", magnitude=0.5)
    plain = train.plain(examples, policy, batch_size=8)
    if method == "fixmatch":
        objective = train.fixmatch(plain, policy, IMAGES, batch_size=8)
        return objective, lambda: objective.terms[-1].stages[0].accepted.tolist()
    if method == "mentor":
        mentor = train.Mentor(Network(Small(4), 1, 2, torch.device("cpu")).new(1), examples, IMAGES, period=5, count=20)
        return train.self_training(examples, policy, mentor, batch_size=8), lambda: mentor.examples.targets.tolist()
    if method == "uncertainty":
        usage = train.Usage()
        return train.uncertainty_sampling(plain, usage=usage), usage.summary
    if method == "adversary":
        space = Space((("rotate", 1.0), ("cutout", 1.0)), safeaug.Policy())
        adversary = Adversary(space, copies=4, rate=0.3, entropy=0, seed=0)
        return train.Objective((adversary.term(plain.terms[0]),)), adversary.policy
    return train.adversarial(examples, policy, train.NFGSM(0.03), batch_size=8), lambda: None


class Stop:
    """A stage that presses Ctrl-C at its call number `at`, and may make time pass."""

    def __init__(self, at, now=None):
        self.at, self.calls, self.now = at, 0, now or [0]

    def __call__(self, batch, model, seed):
        self.calls += 1
        self.now[0] += 1
        if self.calls == self.at:
            raise KeyboardInterrupt
        return batch


def trained(journal, stop, method="n_fgsm", architecture=None, pace=None):
    objective, told = objective_of(method)
    term = train.Term("stopping", train.Examples(DATA.inputs, DATA.labels), size=4, stages=(stop,))
    network = Network(architecture or Small(4, batch_size=8), 1, 2, torch.device("cpu"))
    objective, pace = train.Objective((*objective.terms, term)), pace or train.Pace(STEPS)
    phase = network.phase("phase", objective, pace, journal, seed=1, guarded=DATA)
    return {name: one.tolist() for name, one in phase.model.state_dict().items()}, phase.steps, told()


@pytest.mark.parametrize("method", ["fixmatch", "mentor", "uncertainty", "adversary", "n_fgsm"])
def test_a_stopped_training_ends_as_an_unbroken_one_and_is_then_not_done_again(tmp_path, now, method):
    unbroken, path = trained(Journal(), Stop(0), method), tmp_path / "checkpoint"
    for stop in (Stop(4), Stop(10)):
        with pytest.raises(KeyboardInterrupt):
            trained(Checkpoint(path, Clock(9)), stop, method)
    assert trained(Checkpoint(path, Clock(9)), last := Stop(0), method) == unbroken
    assert last.calls == STEPS - 3 - 9
    assert trained(Checkpoint(path, Clock(9)), Stop(1), method) == unbroken


def test_dropout_and_adam_go_on_where_they_were(tmp_path, now):
    own = Custom(nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(64, 2)), batch_size=8)
    with pytest.raises(KeyboardInterrupt):
        trained(Checkpoint(tmp_path / "checkpoint", Clock(9)), Stop(7), architecture=own)
    resumed = trained(Checkpoint(tmp_path / "checkpoint", Clock(9)), Stop(0), architecture=own)
    assert resumed == trained(Journal(), Stop(0), architecture=own)


def test_a_resumed_phase_has_what_was_left_of_its_share_of_the_budget(tmp_path, now):
    def sitting(stop):
        clock = Clock(120)
        journal = Checkpoint(tmp_path / "checkpoint", clock)
        journal.keep("forty seconds of work", lambda: np.array(now.append(now.pop() + 40) or 0))
        steps = trained(journal, stop, pace=train.Pace(1000, clock.share(0.5)))[1]
        return steps, clock.left

    with pytest.raises(KeyboardInterrupt):
        sitting(Stop(26, now))
    now[0] += 10_000
    assert sitting(last := Stop(0, now)) == (40, 40)
    assert last.calls == 15


def test_pieces_of_work_are_done_once_and_only_when_asked_for(tmp_path, now):
    done = []
    work = {name: lambda name=name: done.append(name) or np.full((2, 3), ord(name)).T for name in "abc"}
    assert next(Checkpoint(tmp_path / "checkpoint", Clock(9)).keep_each(work)).tolist() == [[97, 97]] * 3
    assert done == ["a"]
    assert [one[0, 0] for one in Checkpoint(tmp_path / "checkpoint", Clock(9)).keep_each(work)] == [97, 98, 99]
    assert done == ["a", "b", "c"]
