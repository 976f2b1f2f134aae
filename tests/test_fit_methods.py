"""The named methods, `--robust` and `--ensemble`, through the jobs. Phases take a few steps, whatever the clock."""

import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import safeaug
from safeaug import InputError
from safeaug.cli import app
from safeaug.jobs.methods import Methods
from safeaug.report.words import conclusion
from safeaug.train import robust_error

pytestmark = pytest.mark.usefixtures("brief")


@pytest.fixture
def fit(digits, tmp_path, monkeypatch):
    images, labels = digits
    monkeypatch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 20)
    monkeypatch.setattr("safeaug.jobs.choosing.Small", lambda: safeaug.train.Small(8))

    def run(name="run", **options):
        options = {"ops": "hue", "budget": "1h", "policy": "random_ops", "unlabeled": images[300:700], **options}
        return safeaug.fit((images[:150], labels[:150]), out=tmp_path / name, **options)

    return run


@pytest.mark.parametrize(
    ("method", "shipped", "terms"),
    [
        ("mixup:alpha=0.4,same_class=0.5", "mixup", "augmented"),
        ("CutMix + XReg", "xreg+cutmix", "augmented clean unlabeled"),
        (
            "uncertainty:C=3,S=2,rule=proportional+mixup+self-training",
            "self_training+mixup+uncertainty",
            "augmented unlabeled",
        ),
        ("label_propagation", "label_propagation", "augmented unlabeled"),
        ("uda:annealing=log,threshold=0.3", "uda", "augmented unlabeled"),
        ("fixmatch+cutmix", "fixmatch+cutmix", "augmented unlabeled"),
        ("adversarial:steps=2", "adversarial", "attacked clean"),
        ("robust_self_training:steps=2", "robust_self_training", "attacked clean unlabeled_attacked unlabeled_clean"),
        ("trades:steps=2+xreg+mixup", "xreg+trades+mixup", "labeled unlabeled"),
        ("N-FGSM+fixmatch", "fixmatch+n_fgsm", "attacked unlabeled"),
        ("worst_of_k:k=2+auto", "xreg+worst_of_k", "attacked clean unlabeled"),
    ],
)
def test_each_method_trains_with_its_own_terms(fit, method, shipped, terms):
    result = fit(method=method).result
    assert (result["shipped"], [name.replace(" ", "_") for name in result["training"]["weights"]]) == (
        shipped,
        terms.split(),
    )
    assert result["estimate"]["error"] < 0.5
    assert ("robust_error" in result["estimate"]) == bool(Methods.parse(method).attack)
    assert any("unused" in note for note in result["notes"]) == ("unlabeled" not in terms)


def test_every_option_changes_the_model_and_a_repeat_does_not(fit, digits):
    method = "fixmatch+mixup+uncertainty"
    changed = [
        method.replace(name, f"{name}:{option}")
        for name, option in [("fixmatch", "threshold=0.5"), ("mixup", "same_class=1"), ("uncertainty", "rule=random")]
    ]
    runs = [fit(str(number), method=one, device="cpu") for number, one in enumerate([method, *changed])]
    runs.append(fit("again", repeat=runs[0].path, device="cpu"))
    weights = [(run.path / "model.safetensors").read_bytes() for run in runs]
    assert len(set(weights)) == 4 and weights[0] == weights[-1]


def test_robust_training_withstands_what_the_baseline_does_not(fit, digits, monkeypatch):
    monkeypatch.setattr("safeaug.jobs.procedure.Procedure._enough", lambda *_: 100)
    test = digits[0][1600:], digits[1][1600:]
    run = fit(robust="20/255", method="auto+adversarial:steps=3", policy="none", test=test, unlabeled_weight="paper")
    figures = run.result["test"]
    assert run.result["shipped"] == "xreg+adversarial"
    assert run.result["training"]["weights"]["unlabeled"] == pytest.approx(150 / 550)
    assert figures["error"] < figures["robust_error"] < figures["baseline_robust_error"] - 0.05
    assert figures["robust_error"] == robust_error(run.model, test[0][..., None], test[1], 20 / 255)
    assert conclusion(run.result)[0].endswith(
        f"{figures['robust_error']:.1%}, against {figures['baseline_robust_error']:.1%}."
    )
    assert "attacked</th>" in (run.path / "report.html").read_text()


def test_evaluate_attacks_more_as_the_threat_grows(trained, digits, tmp_path):
    np.savez(tmp_path / "test.npz", x=digits[0][1700:], y=digits[1][1700:])

    def evaluate(robust):
        words = ["evaluate", str(trained.path), str(tmp_path / "test.npz"), "--robust", robust, "--json"]
        return json.loads(CliRunner().invoke(app, words).stdout)

    none, weak, strong, round_, turned = map(evaluate, ("0", "8/255", "0.3", "l2:1", "rotation:30"))
    assert none["error"] == none["robust_error"] < weak["robust_error"] < 0.9 < strong["robust_error"]
    assert min(round_["robust_error"], turned["robust_error"]) > weak["robust_error"]


def test_the_report_plots_the_ops_that_sampling_chose(fit):
    run = fit(method="uncertainty:L=3", policy="auto", ops="noise,gamma:0.05,brightness:0.05,crop", unlabeled=None)
    free = [stage for stage in run.policy.stages if stage.choices[0][0].probability == 0.5]
    sampling, page = run.result["training"]["sampling"], (run.path / "report.html").read_text()
    assert len(free) == 3 and sampling["steps"][-1] == 40
    assert set(re.findall(r"How often (\w+) was kept", page)) == {choice[0].op for choice in free[0].choices}


def test_a_threshold_that_nothing_reaches_leaves_the_pool_unused_and_says_so(fit):
    result = fit(method="fixmatch:threshold=1").result
    assert result["training"]["pseudo_labels"] == [0] * 10 and result["estimate"]["error"] < 0.5
    assert any("went unused, since no guess" in note for note in result["notes"])
    assert "FixMatch" not in conclusion(result)[1]


@pytest.mark.parametrize("method", ["self_training", "fixmatch"])
def test_pseudo_labels_of_one_class_earn_a_warning(fit, digits, method):
    images, labels = digits[0][300:], digits[1][300:]
    assert any("'0', against" in note for note in fit(method=method, unlabeled=images[labels == 0]).result["notes"])
    assert not any("', against" in note for note in fit("mixed", method=method).result["notes"])


def test_a_collapse_of_single_step_training_is_reported(fit, monkeypatch):
    monkeypatch.setattr("safeaug.train.guard._RISE", -1)
    monkeypatch.setattr("safeaug.train.guard._GAP", -2)
    assert any("catastrophically by step 20" in note for note in fit(method="n_fgsm").result["notes"])


def test_a_wide_network_trains_and_loads(fit, digits):
    run = fit(model="WRN-10-1", policy="none", unlabeled=None, test=(digits[0][1600:], digits[1][1600:]))
    assert run.result["model"]["name"] == "WRN-10-1"
    assert (run.predict(digits[0][1600:]) != digits[1][1600:]).mean() == run.result["test"]["error"] < 0.6


def test_an_audit_judges_mixing_and_scores_an_ensemble(digits, tmp_path, monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.audit._affordable", lambda *given: (given[-1], 15))
    data = digits[0][:300], digits[1][:300]
    run = safeaug.audit(data, ops="mixup,cutmix:0.5,vflip,mixup:0", ensemble=3, budget="1h", out=tmp_path)
    *tested, idle = run.verdicts
    assert idle["verdict"] == "no_effect" and len({one["change"] for one in tested}) == 3
    assert not {step.op for step in run.policy.steps()} & {"mixup", "cutmix"}
    control = run.result["audit"]["ensemble"]
    assert control["error"] == pytest.approx(run.result["audit"]["control"]["error"])
    for one in tested:
        assert one["ensemble"]["error"] - control["error"] == pytest.approx(one["error_change"])
        assert 0 < one["ensemble"]["instability"] < 0.3
    assert "Error score and instability" in (tmp_path / "report.html").read_text()


def test_auto_uses_a_way_of_mixing_that_helps(fit, monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.intervals.Comparison.lean", property(lambda _: -2))
    monkeypatch.setattr("safeaug.verdicts.intervals.Comparison.verdict", property(lambda _: "helps"))
    run = fit(ops="cutmix", policy="auto", unlabeled=None)
    assert (run.result["shipped"], run.policy.stages) == ("cutmix", ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fixmach"}, "did you mean 'fixmatch'"),
        ({"method": "uda+xreg"}, "do the same job"),
        ({"method": "mixup:alhpa=1"}, "did you mean 'alpha'"),
        ({"method": "uncertainty:kept=5"}, "cannot keep 5 of 4"),
        ({"method": "adversarial:steps=2.5"}, "whole number"),
        ({"method": "xreg:weight=2"}, "takes no options"),
        ({"method": "n_fgsm", "robust": "l2:1"}, "it is for linf"),
        ({"method": "uncertainty:length=3"}, "a named policy"),
        ({"robust": 8}, "did you mean 8/255"),
        ({"robust": "2/0"}, "such as 2/255"),
        ({"unlabeled_weight": "much"}, "number or 'paper'"),
        ({"model": "wrn-41-2"}, "there is no WRN-41-2"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)
