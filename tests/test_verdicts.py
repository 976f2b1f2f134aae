"""Intervals against SciPy and simulation, and the audit's logic on a learner that is quick and exact."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import brier_score_loss

from safeaug import Policy
from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, assign_folds, fingerprints
from safeaug.core.learner import Cost
from safeaug.image.trials import trials
from safeaug.verdicts.audit import Verdict, audit
from safeaug.verdicts.choose import choose_policy
from safeaug.verdicts.intervals import Comparison, Interval, Luck, compare, error_rate, paired_change
from safeaug.verdicts.scores import Scores, score, temperature
from safeaug.verdicts.verdict import together


class Ridge:
    """Ridge regression on pixels, which spends `steps` milliseconds of a pretended clock."""

    name = "ridge"

    def __init__(self):
        self.now, self.calls = 0.0, []

    def fit(self, data, policy, *, steps, seed, start=None):
        self.now += steps / 1000
        self.calls.append((seed, steps, start is not None, set(data.groups.tolist())))
        x = np.concatenate([policy(data.inputs, seed=seed, view=view) for view in range(3)]).reshape(-1, 64) / 255
        weights = np.linalg.solve(x.T @ x + np.eye(64), x.T @ np.eye(10)[np.tile(data.labels, 3)])
        return weights, self.calls[-1][3]

    def logits(self, model, inputs):
        weights, seen = model
        assert not seen & set(fingerprints(inputs).tolist())
        return 8 * (inputs.reshape(-1, 64) / 255) @ weights

    def cost(self, data):
        return Cost(0.001, 0)


@pytest.fixture
def run_audit(digits, monkeypatch):
    images, labels = np.concatenate([digits[0][:500], digits[0][:100]])[..., None], digits[1][np.r_[:500, :100]]
    data, learner = Dataset(images, labels, tuple("0123456789"), fingerprints(images)), Ridge()
    monkeypatch.setattr("time.monotonic", lambda: learner.now)

    def run(ops, seconds=1000):
        clock = Clock(seconds)
        found = audit(learner, data, trials(ops), blank=Policy(), seed=0, clock=clock, journal=Journal())
        assert clock.left >= 0
        return found.verdicts, learner.calls

    return run


def test_audit_finds_harm_and_no_effect_without_ever_scoring_a_copy_of_a_training_image(run_audit):
    verdicts, _ = run_audit("vflip,invert,hue,rotate:0")
    assert [one.verdict for one in verdicts] == ["hurts", "hurts", "no_effect", "no_effect"]


def test_arms_share_seeds_steps_and_folds_and_every_label_is_held_out(run_audit):
    _, calls = run_audit("hflip,vflip")
    arms = [call for call in calls if call[2]]
    control, first, second = (arms[at : at + len(arms) // 3] for at in range(0, len(arms), len(arms) // 3))
    assert control == first == second
    assert not set.intersection(*(call[3] for call in control[:3]))


def test_ops_beyond_the_budget_are_not_tested_and_the_time_they_name_reaches_them(run_audit):
    ops = "hflip,vflip,invert,rotate,scale,shear"
    short, _ = run_audit(ops, seconds=1.3)
    assert short[0].comparison is not None
    assert short[-1].verdict == "not_tested"
    assert run_audit(ops, seconds=short[-1].seconds_needed)[0][-1].comparison is not None
    assert {one.verdict for one in run_audit(ops, seconds=0.1)[0]} == {"not_tested"}


def test_audit_stops_in_time_when_the_machine_is_slower_than_it_seemed(digits, monkeypatch):
    learner, images = Ridge(), digits[0][:100, ..., None]
    monkeypatch.setattr("time.monotonic", lambda: learner.now)
    monkeypatch.setattr(learner, "cost", lambda _: Cost(0.0005, 0))
    data, clock = Dataset(images, digits[1][:100], tuple("0123456789"), fingerprints(images)), Clock(3)
    found = audit(learner, data, trials("vflip,hflip,invert"), blank=Policy(), seed=0, clock=clock, journal=Journal())
    assert [one.verdict == "not_tested" for one in found.verdicts[::2]] == [False, True]
    assert clock.left >= 0


def test_policy_drops_what_hurts_and_takes_no_chances_on_bold_ops():
    def verdict(op, change):
        comparison = Comparison(*[Interval(change, change - 0.1, change + 0.1)] * 2)
        return Verdict(trials(op)[0], comparison.verdict, comparison)

    changes = {"crop": 0.2, "cutout": 0.11, "invert": -0.07, "hflip": 0.01, "vflip": -0.3, "scale": -0.1, "hue": 0.01}
    verdicts = [verdict(*pair) for pair in changes.items()]
    verdicts += [Verdict(trial, "not_tested") for trial in trials("noise,contrast")]
    policy = choose_policy(verdicts, Policy())
    assert [[step.op for steps in stage.choices for step in steps] for stage in policy.stages] == [
        ["vflip", "scale", "scale", "contrast", "hue"]
    ]
    assert policy.stages[0].weights == (0.45, 0.3, 0.1, 0.05, 0.05, 0.05)
    assert choose_policy(verdicts, Policy(), epochs=25).stages[0].weights[1:] == (0.3, 0.1, 0.0125, 0.0125, 0.0125)


@given(seed=st.integers(0, 1000), real=st.integers(0, 12))
def test_verdicts_together_are_benjamini_and_hochbergs(seed, real):
    changes = np.random.default_rng(seed).normal(0.4 * (np.arange(12) < real)[:, None], 1, (12, 50))
    alone = [compare(Scores(one, one), Scores(0, 0), np.arange(50)) for one in changes]
    found = together([Verdict(trials("vflip")[0], one.verdict, one) for one in alone], classes=0)
    expected = stats.false_discovery_control(stats.ttest_1samp(changes, 0, axis=1).pvalue) < 0.05
    assert [one.verdict != "unclear" for one in found] == expected.tolist()
    assert [one.comparison.lean for one in found] == pytest.approx([one.lean for one in alone])


@given(value=st.floats(-1, 1), half=st.floats(0.01, 1))
def test_allowing_for_a_full_training_widens_an_interval_and_changes_no_choice(value, half):
    alone = Comparison(*[Interval(value, value - half, value + half)] * 2)
    wider = alone.within(2, 1.5)
    assert (wider.verdict, wider.lean) == (alone.verdict, pytest.approx(alone.lean))
    assert wider.change.low <= min(value - half, value * 1.5, value / 2)
    assert wider.change.high >= max(value + half, value * 1.5, value / 2) - 1e-12


def test_spare_time_goes_to_the_unclear_op_and_not_to_the_clear_one(run_audit):
    verdicts, calls = run_audit("vflip,noise:0.004")
    assert [one.verdict for one in verdicts] == ["hurts", "unclear"]
    arms_by_run = Counter(seed for seed, _, onward, _ in calls if onward)
    assert list(arms_by_run.values()) == [3] * 3 + [2] * 15


@given(groups=st.lists(st.integers(0, 30), min_size=1, max_size=80), count=st.integers(2, 6), seed=st.integers(0, 9))
def test_folds_keep_groups_whole_and_deal_each_class_evenly(groups, count, seed):
    groups = np.array(groups)
    folds = assign_folds(Dataset(groups, groups % 3, ("a", "b", "c"), groups), count, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    for label in range(3):
        assert np.ptp([len(set(groups[(folds == fold) & (groups % 3 == label)])) for fold in range(count)]) <= 1


@pytest.mark.parametrize("wrong", [0, 7, 50])
def test_error_interval_is_scipys_and_copies_do_not_narrow_it(wrong):
    marks, expected = np.arange(50) < wrong, stats.binomtest(wrong, 50).proportion_ci()
    assert error_rate(marks)[1:] == pytest.approx(tuple(expected))
    assert error_rate(np.tile(marks, 3), np.tile(np.arange(50), 3))[1:] == pytest.approx(tuple(expected))


def test_paired_interval_without_runs_is_the_t_interval():
    changes = np.random.default_rng(0).normal(0.1, 0.3, 40)
    expected = stats.ttest_1samp(changes, 0).confidence_interval()
    assert paired_change(changes, np.arange(40))[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("rotations", [1, 2, 4])
@pytest.mark.parametrize("run_noise", [0, 0.02, 0.2])
def test_a_null_op_gets_a_verdict_at_most_one_time_in_twenty(rotations, run_noise):
    rng, false_alarms = np.random.default_rng(0), 0
    for _ in range(1000):
        runs = np.stack([rng.permutation(150) % 3 + 3 * turn for turn in range(rotations)])
        changes = rng.normal(0, 0.2, 150) + rng.normal(0, 0.1, runs.shape) + rng.normal(0, run_noise, 12)[runs]
        _, low, high = paired_change(changes, np.arange(150), runs)
        false_alarms += not low <= 0 <= high
    assert stats.binomtest(false_alarms, 1000, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize(("ops", "controls", "rotations"), [(1, 1, 2), (3, 1, 2), (12, 3, 1)])
@pytest.mark.parametrize("run_noise", [0, 0.02, 0.2])
def test_nor_does_it_when_the_luck_of_the_runs_is_pooled_over_ops(ops, controls, rotations, run_noise):
    rng, groups, false_alarms = np.random.default_rng(0), np.arange(150), 0
    for _ in range(400):
        losses = rng.normal(0, 0.1, (controls + ops, 1, 150)) + rng.normal(0, 0.1, (controls + ops, rotations, 150))
        losses += rng.normal(0, run_noise, (controls + ops, rotations, 3))[..., groups % 3]
        changes = losses[controls:] - losses[:controls].mean(0)
        _, low, high = paired_change(changes[0], groups, Luck.of(changes, groups, groups % 3, controls, [slice(None)]))
        false_alarms += not low <= 0 <= high
    assert stats.binomtest(false_alarms, 400, 0.05, alternative="greater").pvalue > 0.01


def test_merely_doubting_does_not_improve_an_overconfident_models_score():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(0, 5, (2000, 10)), rng.integers(10, size=2000)
    assert score(logits, labels, 1).loss.mean() > score(logits / 3, labels, 1).loss.mean() + 0.3
    assert score(logits, labels).loss.mean() == pytest.approx(score(logits / 3, labels).loss.mean(), abs=1e-3)


def test_a_strong_version_of_a_mild_op_has_to_prove_itself():
    assert [trial.role for trial in trials("rotate:0.05,rotate:0.9")] == ["usual", "bold"]


def test_brier_score_is_scikit_learns_and_temperature_undoes_a_known_scaling():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert score(logits, labels, 1).loss.mean() == pytest.approx(brier_score_loss(labels, softmax(logits, axis=1)))
    assert temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)
