"""The manual's examples run."""

import re
from pathlib import Path

import pytest
import torch

import safeaug
from safeaug.image import OPS
from safeaug.image.trials import trials
from safeaug.text.trials import trials as text_trials
from safeaug.train import hardware

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), flags=re.DOTALL)


def test_the_policy_examples_run_and_write_the_file_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("policies.md", "python")), {})
    assert [Path("mine.json").read_text()] == blocks("policies.md", "json")


def test_the_training_example_learns():
    names = {}
    exec("\n".join(blocks("training.md", "python")), names)
    guesses = safeaug.train.pseudo_label(names["model"], names["images"]).targets
    assert (guesses == names["digits"].target).mean() > 0.7


def test_the_robust_example_gains_robustness():
    names = {}
    with hardware.seeded(0, torch.device("cpu")):
        exec(blocks("robustness.md", "python")[0], names)
    assert names["after"] < names["before"] - 0.05


def test_the_joined_methods_example_learns_and_tallies_its_function():
    names = {}
    exec(blocks("training-methods.md", "python")[0], names)
    guesses = safeaug.train.pseudo_label(names["model"], names["images"]).targets
    assert (guesses == names["digits"].target).mean() > 0.7
    assert names["usage"].summary()["ops"]["thicken"]["offered"] == pytest.approx(0.5, abs=0.02)


def test_the_linear_example_gives_the_fit_worked_by_hand():
    names = {}
    exec("\n".join(blocks("linear.md", "python")), names)
    assert names["theta"] == pytest.approx([0.8, 0.2, 0])


def test_the_estimators_example_uses_good_extra_rows():
    names = {}
    exec("\n".join(blocks("estimators.md", "python")), names)
    assert names["model"].shares_["baseline"] < 0.5


def test_the_text_example_guesses_right_and_the_default_trials_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("text.md", "python")), names := {})
    assert names["guesses"].tolist() == ["good", "bad"]
    documented = re.findall(r"`(\w+:[\d.]+)`", (DOCS / "text.md").read_text().partition("## Measured")[0])
    assert documented == [f"{trial.op.name}:{trial.magnitude:g}" for trial in text_trials()]


def test_every_op_and_default_trial_is_documented():
    assert [name for name in OPS if f"`{name}`" not in (DOCS / "policies.md").read_text()] == []
    documented = set(re.findall(r"`(\w+:[\d.]+)`", (DOCS / "method.md").read_text()))
    assert documented == {f"{trial.op.name}:{trial.magnitude:g}" for trial in trials()}


@pytest.mark.parametrize(
    "page",
    [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))],
    ids=lambda page: page.name,
)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (DOCS.parent / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_names_every_package_and_only_files_that_exist():
    page, root = (DOCS / "architecture.md").read_text(), Path(safeaug.__file__).parent
    assert [path.parent.name for path in root.glob("*/__init__.py") if f"| `{path.parent.name}` |" not in page] == []
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    assert [name for name in named if not (root / name).exists() and not (DOCS.parent / name).exists()] == []
