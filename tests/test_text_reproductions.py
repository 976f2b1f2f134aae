"""The scripts and the examples behind docs/geca.md and docs/tagging.md."""

import gzip
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from test_docs import blocks

NAMES = "Rose\tNAME\nsang\tVERB\n\nprices\tNOUN\nrose\tVERB\n\nAda\tNAME\n\n"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "reproductions")
    return import_module


def test_one_pass_tells_whether_greedy_decoding_is_exact(script):
    scan = script("scan")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model, commands = scan.Model(9, 16, 0.5).eval(), torch.randint(3, 9, (6, 9))
    decoded = torch.full((6, 1), scan.START)
    for _ in range(5):
        decoded = torch.cat([decoded, model(commands, decoded)[:, -1:].argmax(2)], 1)
    decoded[::2, 3] = 3 + decoded[::2, 3] % 3 + 3 * (decoded[::2, 3] < 6)
    assert scan.exact(model, commands, decoded).tolist() == [False, True] * 3


def test_the_development_split_of_scan_holds_nothing_of_the_test_set(script):
    train, test = script("scan_grammar").split("look")
    assert not any("jump" in command for command, _ in train + test)
    assert {command for command, _ in train if "look" in command} == {"look"}


def test_scan_counts_the_generated_part_of_its_test_set(script, capsys):
    scan = script("scan")
    result = scan.measure(cell := scan.Cell("geca", steps=20, width=8))
    assert (result["generated"], result["wrong_pairs"], result["test_generated"]) == (400, 0, 400 / 7706)
    scan.report({cell: result})
    assert "| 5.2 " in capsys.readouterr().out


def test_entities_are_scored_whole(script):
    true, guessed = [["B-a", "I-a", "O"], ["B-b", "B-b"]], [["B-a", "O", "O"], ["I-b", "B-b"]]
    assert script("casing").score(true, guessed) == pytest.approx(2 / 3)


def test_a_tagger_that_saw_both_cases_reads_both(script, tmp_path):
    casing = script("casing")
    for part in ("train", "test"):
        (tmp_path / f"tiny_{part}.conll.gz").write_bytes(gzip.compress(NAMES.encode()))
    context = SimpleNamespace(root=tmp_path, scratch=tmp_path)
    cased, both = (casing.measure(casing.Cell(one, "tiny", steps=200, width=16), context) for one in ("cased", "both"))
    assert (cased["cased"], both["cased"], both["lowercased"]) == (1, 1, 1)
    assert cased["lowercased"] < 1


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for page in ("geca.md", "tagging.md"):
        exec("\n".join(blocks(page, "python")), {})
    assert "ada\tB-PER" in (tmp_path / "both.conll").read_text()
