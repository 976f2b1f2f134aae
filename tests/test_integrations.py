"""The examples in docs/integrations.md, and how results look in a notebook."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import safeaug
from safeaug import Policy, Stage, Step
from safeaug.report.notebook import policy_html

ROOT = Path(__file__).parents[1]
HOSTILE = "<script>alert(1)</script>"


class Shown(HTMLParser):
    """The tags and the text of some HTML, and the cells of each row of its tables."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data
        if self.rows and self.rows[-1]:
            self.rows[-1][-1] = " ".join((self.rows[-1][-1] + data).split())


@pytest.fixture(scope="module")
def examples(brief, tmp_path_factory):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), flags=re.DOTALL)
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
        patch.chdir(tmp_path_factory.mktemp("examples"))
        torch.manual_seed(0)
        exec("\n".join(code).replace('budget="20s"', 'budget="1h", method="plain"'), names := {})
    return names


@pytest.mark.parametrize("model", ["model", "classifier.model", "lambda x: resnet.eval()(x).logits"])
def test_each_training_example_learns(examples, model):
    guesses = eval(model, examples)(examples["images"][300:]).argmax(1)
    assert (guesses == examples["labels"][300:]).float().mean() > 0.5


def test_the_cross_validated_example_learns(examples):
    assert examples["scores"].mean() > 0.85


def test_a_runs_network_is_a_plain_module_that_predicts_as_the_run_does(examples):
    network, images, run = examples["network"], examples["images"][300:], examples["run"]
    assert isinstance(network, torch.nn.Module) and not network.training
    assert all(weight.requires_grad and not weight.is_inference() for weight in network.parameters())
    guesses = np.array(examples["guesses"], int)
    assert np.mean(guesses == run.predict(images)) > 0.99
    assert np.mean(guesses == examples["digits"].target[300:]) > 0.7


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def test_a_notebook_shows_every_kind_of_run_with_its_verdicts(folder):
    run = safeaug.load(folder)
    whole, table = Shown(run._repr_html_()), Shown(run.verdicts._repr_html_())
    assert run.policy.name in whole.text and "report.html" in whole.text
    assert sorted((row[0], row[2]) for row in table.rows[1:]) == sorted(
        (one["op"], one["verdict"].replace("_", " ")) for one in run.result["verdicts"]
    )


def test_a_notebook_shows_a_policys_choices_with_their_shares():
    stage = Stage(((Step("hflip", probability=0.5), Step("invert")), ()), weights=(3, 1))
    shown = Shown(policy_html(Policy((stage,), name=HOSTILE)))
    assert [row[:2] for row in shown.rows[1:]] == [["1", "75%"], ["", "25%"]]
    assert re.fullmatch(r"hflip.*\(50% of the time\), ?invert.*", shown.rows[1][2]) and shown.rows[2][2] == "nothing"
    assert HOSTILE in shown.text and "script" not in shown.tags


def test_a_notebook_shows_names_from_the_data_as_text(tmp_path):
    frame = pd.DataFrame({"kg": np.arange(20.0), HOSTILE: None, "label": ["a"] * 10 + ["b"] * 10})
    shown = Shown(safeaug.audit(frame, ops="noise", out=tmp_path / "<img src=x>")._repr_html_())
    assert HOSTILE in shown.text and "<img src=x>" in shown.text and not {"script", "img"} & shown.tags
