"""The commands on texts. The encoder here is tiny, and made on the spot."""

import html
import json
import socket
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from scipy import sparse
from sentences import TOPICS, save_encoder, sentences
from sklearn.metrics import calinski_harabasz_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize
from typer.testing import CliRunner

import safeaug
from safeaug import InputError
from safeaug.cli import app
from safeaug.text import chain
from safeaug.train import Examples
from safeaug.train.loop import logits
from safeaug.train.sentences import TextModel
from safeaug.train.tuning import tuned
from safeaug.verdicts.scores import Scores

pytestmark = pytest.mark.usefixtures("brief")

LABELED, POOL, TEST = sentences(45), sentences(300, 1).text.tolist(), sentences(300, 2)
ODD = ["", " ", "🙂🙂", "这部电影", "نعم", "\ud800", "soup " * 20_000]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(data=LABELED, **options):
    return safeaug.fit(data, **{"model": "small", "ops": "delete:0.3", "budget": "1h", **options})


@pytest.mark.parametrize("way", ["small", "linear", "finetune"])
def test_a_run_learns_loads_without_its_encoder_and_repeats(way, tmp_path):
    folder = save_encoder(tmp_path / "encoder")
    run = fit(model=way if way == "small" else f"{way}:{folder}", unlabeled=POOL, test=TEST)
    again = safeaug.fit(LABELED, unlabeled=POOL, repeat=run.path)
    assert (again.path / "model.safetensors").read_bytes() == (run.path / "model.safetensors").read_bytes()
    folder.rename(tmp_path / "gone")
    loaded = safeaug.load(run.path)
    error = np.mean(loaded.predict(TEST.text) != TEST.label)
    assert error < 0.2 and error == pytest.approx(run.result["test"]["error"], abs=0.01)
    assert safeaug.evaluate(loaded, TEST)["error"] == pytest.approx(error)
    assert loaded.predict_proba(ODD).sum(1) == pytest.approx(np.ones(len(ODD)))


def test_no_labelled_texts_vector_is_in_a_stored_model(tmp_path):
    folder = save_encoder(tmp_path / "wide", width=128, spread=0.2)
    run = fit(pd.concat([LABELED, *[LABELED[:1]] * 6]), model=f"linear:{folder}")
    state = load_file(run.path / "model.safetensors")
    unit = normalize(logits(run.model.body, LABELED.text.to_numpy(object)))
    stored = np.vstack([state["kernel.landmarks"], state["head.weight"][:, :128]])
    assert cosine_similarity(unit - state["kernel.centre"], stored).max() < 0.95


def test_the_command_line_fits_and_predicts_without_torch_or_a_connection(tmp_path):
    LABELED.rename(columns={"text": "Review", "label": "topic"}).to_csv("a.csv", sep=";", index=False)
    script = """
import socket, sys
socket.socket.connect = None
import safeaug
assert safeaug.text.chain("lowercase")("Hi") == "hi"
from safeaug.cli import app
app(["fit", "a.csv", "--target", "topic", "--model", "small", "--out", "run"], standalone_mode=False)
app(["predict", "run", "=piano and violin"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1].startswith("'=piano and violin,music,")
    assert "embedding, contextual" in done.stderr


def test_auto_takes_tfidf_when_offline_and_otherwise_the_better_of_the_two(encoder, monkeypatch):
    offline = fit(model="auto").result
    assert offline["model"]["name"] == "linear model on TF-IDF" and "no encoder was at hand" in offline["notes"][0]
    monkeypatch.setattr("safeaug.jobs.choosing_text.DEFAULT_ENCODER", str(encoder))
    assert fit(LABELED[:15], model="auto").result["choice"]["chosen"] == "encoder"
    foreign = LABELED.assign(text=[text[::-1] for text in LABELED.text])
    run = fit(foreign, model="auto")
    assert run.result["choice"]["chosen"] == "tfidf" and "Why TF-IDF" in (run.path / "report.html").read_text()


def test_self_training_gains_from_a_pool_and_test_data_changes_nothing(encoder):
    runs = [fit(LABELED[:9], model=f"linear:{encoder}", unlabeled=POOL, test=test) for test in (TEST, TEST[:20])]
    result = runs[0].result
    assert result["shipped"] == "self_training" and result["test"]["error"] < 0.7 * result["test"]["baseline_error"]
    assert len({(run.path / "model.safetensors").read_bytes() for run in runs}) == 1


def test_tuning_learns_what_the_encoder_overlooked_and_leaves_the_rest_alone(tmp_path):
    encoder = save_encoder(tmp_path / "lively", spread=0.2)
    body, texts = TextModel.fetch(str(encoder)).body, TEST.text.to_numpy(object)
    labels, before = TEST.text.str.contains("very|quite").to_numpy(int), logits(body, texts)
    changed = tuned(body, Examples(texts, labels), before, epochs=8, seed=0)
    assert calinski_harabasz_score(logits(changed, texts), labels) > 1.2 * calinski_harabasz_score(before, labels)
    assert np.array_equal(logits(body, texts), before)
    assert torch.equal(*(one.model.get_input_embeddings().weight for one in (body, changed)))


def test_a_tuned_encoder_ships_whole_and_is_scored_on_labels_that_it_did_not_see(encoder, monkeypatch):
    monkeypatch.setattr("safeaug.verdicts.intervals.Comparison.lean", -0.01)
    run = fit(model=encoder, policy="none", test=TEST)
    assert run.result["shipped"] == "tuning" and "its encoder frozen" in (run.path / "report.html").read_text()
    assert np.mean(run.predict(TEST) != TEST.label) == pytest.approx(run.result["test"]["error"], abs=0.01)
    assert run.result["test"]["error"] < 0.2
    noise = LABELED.assign(label=np.random.default_rng(0).choice(["a", "b", "c"], 45))
    run = fit(noise, model=encoder, policy="none")
    assert run.result["shipped"] == "tuning" and run.result["estimate"]["error"] > 0.45


def test_random_labels_and_their_near_duplicates_earn_no_good_estimate(encoder):
    noise = sentences(150).assign(label=np.random.default_rng(0).choice(["a", "b"], 150))
    doubled = pd.concat([noise, noise.assign(text=noise.text.str.upper() + " Ok")])
    for model in ("small", encoder):
        result = fit(doubled, model=model, unlabeled=POOL, method="self_training").result
        assert result["estimate"]["error"] > 0.35 and "150 labelled texts look like near-dup" in result["notes"][0]


def test_extra_texts_help_if_new_hurt_if_wrong_and_give_nothing_away_if_edits():
    def verdict(data, extra):
        result = fit(data, extra=extra).result
        return result["verdicts"][0]["verdict"], result["estimate"]["error"]

    few = LABELED.assign(text=[text[:22] for text in LABELED.text])
    assert verdict(few, TEST)[0] == "helps"
    assert verdict(LABELED, TEST.assign(label=np.roll(TEST.label, 1)))[0] == "hurts"
    noise = sentences(120).assign(label=np.random.default_rng(0).choice(["a", "b"], 120))
    edits = noise.assign(text=chain("swap", "delete")(noise.text, seed=0)).sample(frac=1, random_state=0)
    word, error = verdict(noise, edits)
    assert word != "helps" and error > 0.35


def test_many_labels_stay_sparse_and_all_are_learned_from(monkeypatch):
    monkeypatch.setattr("safeaug.learners.probe.MOST_EXACT", 100)
    run = fit(sentences(400), unlabeled=POOL, policy="typo", test=TEST)
    training, estimate = run.result["training"], run.result["estimate"]
    assert (training["labels"], training["left_out"]) == (400, "together") and 70 < estimate["count"] < 90
    assert run.result["test"]["error"] < 0.03 and sparse.issparse(run.ngrams(POOL))


def test_among_many_labels_a_rare_class_is_still_learned_and_fairly_scored(monkeypatch):
    monkeypatch.setattr("safeaug.learners.probe.MOST_EXACT", 100)
    many = sentences(900)
    run = fit(pd.concat([many[many.label == "food"], many[many.label == "sport"][:12]]), test=TEST)
    assert run.result["test"]["error"] < 0.3 and run.result["estimate"]["per_class"][1]["count"] == 3


def test_a_repeat_reads_the_data_and_protects_words_as_before():
    frame = LABELED.rename(columns={"text": "body", "label": "topic"}).assign(title=POOL[:45])
    run = fit(frame, text="body", target="topic", protect=["soup", "piano"], policy="delete:0.3")
    again = safeaug.fit(frame, repeat=run.path)
    assert again.policy == run.policy and np.array_equal(again.model, run.model)


@pytest.mark.parametrize("way", ["small", "linear"])
def test_a_number_is_predicted_from_text(way, encoder):
    def with_count(frame):
        return frame.assign(label=frame.text.str.lower().str.count(TOPICS["food"].replace(" ", "|")) / 3)

    run = fit(with_count(TEST), model=way if way == "small" else encoder, unlabeled=POOL)
    assert np.corrcoef(run.predict(LABELED), with_count(LABELED).label)[0, 1] > 0.8


def test_fine_tuning_refuses_a_number_before_it_fetches_a_model():
    with pytest.raises(InputError, match="a network only classifies"):
        fit(LABELED.assign(label=np.linspace(0.5, 999, 45)), model="finetune:./missing")


def test_the_unit_of_a_number_has_no_say_in_the_choice_of_model(encoder, monkeypatch):
    scores = Scores(*np.full((2, 45), 1e6))
    worse = Scores(*scores.loss + 1e5 * (0.25 + np.resize([-1, 0, 1], (2, 45)) * 1.35))  # By 1.5 standard errors.
    monkeypatch.setattr("safeaug.jobs.choosing_text.DEFAULT_ENCODER", str(encoder))
    monkeypatch.setattr("safeaug.jobs.choosing_text.baseline_scores", Mock(side_effect=[worse, scores]))
    assert fit(LABELED.assign(label=np.linspace(0.5, 999, 45)), model="auto").result["choice"]["chosen"] == "tfidf"


@pytest.mark.parametrize("method", ["xreg", "self_training", "uda", "uncertainty"])
def test_fine_tuning_takes_each_method(method, encoder):
    run = fit(model=f"finetune:{encoder}", method=method, policy="swap", ops="lowercase", unlabeled=POOL, test=TEST)
    assert run.result["shipped"] == method and run.result["test"]["error"] < 0.25
    assert ("unlabeled" in run.result["training"]["weights"]) == (method != "uncertainty")


def test_your_own_module_is_given_lists_of_texts():
    class Letters(torch.nn.Linear):
        def forward(self, texts):
            assert type(texts) is list
            return super().forward(torch.tensor([[100.0 * (word in text) for word in WORDS] for text in texts]))

    WORDS = " ".join(TOPICS.values()).split()
    module = Letters(36, 3)
    torch.nn.init.zeros_(module.weight)
    assert np.mean(fit(model=module, policy="none").predict(TEST) != TEST.label) < 0.2


def test_the_encoder_equals_transformers_own_mean_whatever_the_batch(encoder):
    from transformers import AutoModel

    body, texts = TextModel.fetch(str(encoder)).body, ["soup", *POOL[:80], "piano and a violin"]
    model = AutoModel.from_pretrained(encoder)
    with torch.no_grad():
        alone = [model(torch.tensor([body.tokenizer.encode(text).ids]))[0].mean(1) for text in texts]
        assert torch.allclose(body(texts), torch.cat(alone), atol=1e-5)


def test_lowercasing_has_no_effect_only_on_a_model_that_ignores_case(encoder, tmp_path):
    models = "small", encoder, save_encoder(tmp_path / "cased", cased=True)
    verdicts = [safeaug.audit(LABELED, model=model, ops="lowercase").verdicts[0]["verdict"] for model in models]
    assert verdicts[:2] == ["no_effect"] * 2 and verdicts[2] != "no_effect"


def test_the_report_shows_edits_as_text_and_protected_words_stay():
    marked = LABELED.assign(text="<b>Keepme</b> " + LABELED.text)
    run = fit(marked, policy="delete:0.9", protect="keepme")
    page = (run.path / "report.html").read_text()
    assert "<b>Keepme" not in page and '<ul class="edits">' in page and "Keepme" in html.unescape(page)
    assert page.count("<del>") > 4 and all("Keepme" in text for text in run.policy(marked.text, seed=1))


def test_long_texts_earn_a_note(encoder):
    notes = fit(LABELED.assign(text=LABELED.text * 10), model=encoder).result["notes"]
    assert "The encoder reads the first 64 tokens of a text, and 100% of them are longer." in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "mixup"], "--method mixup is for images"),
        (["--robust", "2/255"], "is for images"),
        (["--method", "uda", "--model", "small"], "--method uda is for networks"),
        (["--model", "./missing"], "tokenizer.json and model.safetensors"),
        (["--synonyms", "missing"], "missing"),
        (["--text", "body"], "unknown column 'body'"),
        (["--policy", "rand_augment"], "unknown policy"),
        (["--policy", "typo,sawp"], "did you mean 'swap'"),
    ],
)
def test_bad_options_get_one_message(options, message, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", None)
    LABELED.to_csv("a.csv", index=False)
    done = CliRunner().invoke(app, ["fit", "a.csv", *options])
    assert done.exit_code == 2 and message in done.stderr


def test_a_damaged_model_is_named(encoder):
    run = fit(model=encoder)
    result = json.loads((run.path / "result.json").read_text())
    result["model"]["architecture"]["landmarks"] += 1
    (run.path / "result.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match="damaged"):
        safeaug.load(run.path).predict(POOL)
