"""Each command as a user types it."""

import csv
import io
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import safeaug
from safeaug.cli import app
from safeaug.image import chain

pytestmark = pytest.mark.usefixtures("brief")
COLOURS = {"=cmd": (220, 30, 30), "<b>&": (30, 220, 30), "c": (30, 30, 220)}


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def write_classes(root, colours, count):
    rng = np.random.default_rng(count)
    for name, colour in colours.items():
        (root / name).mkdir(parents=True)
        for number in range(count):
            pixels = np.add(colour, rng.integers(-30, 30, (10 + number % 3, 14, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number}.png")
    return root


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("colours")
    write_classes(root / "train", COLOURS, 10)
    write_classes(root / "test", {"<b>&": COLOURS["<b>&"], "c": COLOURS["c"], "d": (0, 0, 0)}, 4)
    return root


@pytest.fixture(scope="module")
def run(brief, folders, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    done = command(
        "fit", folders, "--out", out, "--ops", "rotate:0", "--policy", "crop-flip", "--budget", "1h", "--json"
    )
    assert json.loads(done.stdout) == json.loads((out / "result.json").read_text())
    assert "left  Training the baseline" in done.stderr
    return out


def test_test_classes_match_by_name_and_unknown_ones_are_reported(run, folders):
    first, second = (command("evaluate", run, folders, "--json") for _ in range(2))
    assert first.stdout == second.stdout
    for figures in (json.loads(first.stdout), safeaug.load(run).result["test"]):
        assert (figures["error"], figures["count"], figures["unknown_classes"]) == (0, 8, {"d": 4})
    assert "unknown to the model (d)" in first.stderr


def test_evaluate_uses_the_runs_target_and_says_when_it_scores_training_images(folders):
    files = sorted((folders / "train").glob("*/*.png"))
    Path("table.csv").write_text("path,label,red\n" + "".join(f"{file},True,{'=' in str(file)}\n" for file in files))
    run = safeaug.fit("table.csv", target="red", policy="none", ops="rotate:0", budget="1h")
    figures = safeaug.evaluate(run.path, "table.csv")
    assert figures["error"] == 0
    assert "30 test images are duplicates of training images" in figures["notes"][0]


def test_predict_prints_csv_in_which_names_stay_text(run, folders):
    rows = list(csv.DictReader(io.StringIO(command("predict", run, folders / "train").stdout)))
    assert list(rows[0]) == ["input", "prediction", "confidence"]
    assert [row["prediction"] for row in rows] == [Path(row["input"]).parent.name.replace("=", "'=") for row in rows]
    assert len(rows) == 30
    assert all(0.5 < float(row["confidence"]) <= 1 for row in rows)


def test_predict_keeps_an_input_with_a_carriage_return_in_one_cell(run, monkeypatch):
    monkeypatch.setattr(safeaug, "predict", lambda **_: [{"input": "a\r=cmd", "prediction": "c", "confidence": 1}])
    printed = command("predict", run, "texts").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(printed, newline="")))[1:] == [["a\r=cmd", "c", "1.0000"]]


def test_any_command_prints_names_that_the_locale_cannot_spell():
    Path("rows.csv").write_text("größe,label\n" + "".join(f"{row}.5,{'猫犬'[row % 2]}\n" for row in range(20)), "utf-8")
    done = CliRunner(charset="ascii").invoke(app, ["preview", "rows.csv", "--policy", "noise"], catch_exceptions=False)
    assert "größe" in done.stdout_bytes.decode()


def test_a_tilde_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    rows = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    audited = safeaug.audit(rows, ops="noise", out="~/audit")
    assert safeaug.fit(rows, ops="noise", policy="~/audit", out="~/fit").policy.stages == audited.policy.stages
    assert safeaug.load("~/fit").classes == ["0", "1"]
    assert list(Path().iterdir()) == [Path("home")]


def test_prediction_turns_photos_upright_as_training_does(trained, digits):
    exif = Image.Exif()
    exif[0x0112] = 6
    for number, image in enumerate(digits[0][:10]):
        Image.fromarray(np.rot90(image)).save(f"{number}.png", exif=exif)
    assert np.allclose(
        trained.predict_proba([f"{number}.png" for number in range(10)]), trained.predict_proba(digits[0][:10])
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.links, self.code = [], [], []
        self.feed((path / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        (self.code if self.lasttag == "code" else self.text).append(data)


def test_the_report_is_one_file_with_names_as_text_and_code_that_runs(run, photos):
    page = Page(run)
    assert "<b>&" in page.text
    assert page.links
    assert all(link.startswith("data:image/") for link in page.links)
    names = {"loader": [(photos, 0)], "model": np.shape, "criterion": lambda shape, _: shape, "new_images": photos}
    exec("\n".join(code for code in page.code if "safeaug." in code), names)
    assert names["loss"] == photos.shape


def test_audit_writes_verdicts_and_no_model_to_a_new_folder_each_time(folders):
    for number in (1, 2):
        done = command("audit", folders, "--ops", "HFlip, rotate:0", "--budget", "0.01s", "--json")
        assert [one["verdict"] for one in json.loads(done.stdout)["verdicts"]] == ["not_tested", "no_effect"]
        assert "budget_needed" in json.loads(done.stdout)["verdicts"][0]
        assert len(list(Path("runs").iterdir())) == number
    assert "holds an audit" in command("predict", next(Path("runs").iterdir()), folders).stderr


def test_a_run_folder_inside_the_data_is_not_a_class(monkeypatch):
    monkeypatch.chdir(write_classes(Path("photos"), COLOURS, 5))
    for _ in range(2):
        assert safeaug.audit(".", ops="rotate:0", model="small").classes == sorted(COLOURS)


def test_augment_writes_training_images_at_their_own_sizes(folders):
    chain("hflip").save("mirror.json")
    assert command("augment", folders, "--policy", "mirror.json", "--copies", 2, "--out", "more").exit_code == 0
    written = sorted(Path("more").glob("*/*.png"))
    assert len(written) == 60
    for file in written:
        original = folders / "train" / file.parent.name / f"{file.stem.split('_')[1]}.png"
        assert np.array_equal(Image.open(file), np.asarray(Image.open(original))[:, ::-1])


def test_augment_writes_an_archive_that_reads_back(digits):
    images, labels = digits[0][:20], digits[1][:20]
    stored = np.load(safeaug.augment((images, labels), policy=chain("noise"), copies=3, out="more.npz"))
    assert np.array_equal(stored["y"], labels[stored["origin"]])
    assert len({image.tobytes() for image in stored["x"]}) == 60
    assert np.abs(stored["x"][..., 0].astype(int) - images[stored["origin"]]).mean() < 20


def test_a_class_name_cannot_lead_out_of_the_folder(digits):
    with pytest.raises(safeaug.InputError, match="cannot be the names of folders"):
        safeaug.augment((digits[0][:2], ["../x", "y"]), policy="none", out="more")
    assert not list(Path().iterdir())


def test_preview_shows_each_image_beside_its_draws(photos):
    sheet = np.asarray(Image.open(safeaug.preview(photos[:1], policy=chain("invert"))))
    assert np.array_equal(sheet[::2, :112:2], photos[0])
    assert np.array_equal(sheet[::2, 116:228:2], 255 - photos[0])
    assert safeaug.preview(photos[:1], policy="trivial") == Path("preview-2.png")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit nowhere", "no file or folder at 'nowhere'"),
        ("fit one", "only one class"),
        ("fit two/a", "no labelled images"),
        ("fit broken", "empty.png"),
        ("fit two --unlabeled broken", "empty.png"),
        ("fit two --test broken", "empty.png"),
        ("fit two --test other", "no test class"),
        ("fit range.npz", "255"),
        ("fit two --out taken", "already holds a run"),
        ("fit two --out range.npz", "cannot write"),
        ("fit one --out new/deeper/run", "only one class"),
        ("fit two --budget soon", "such as 90s"),
        ("fit two --policy trivil", "did you mean 'trivial'"),
        ("fit two --method magic", "unknown method"),
        ("fit two --model no_such_net", "cannot load the model"),
        ("fit two --device cuda:99", "not available"),
        ("fit two --clean-weight 2", "clean weight"),
        ("fit two --seed -1", "seed"),
        ("fit two --repeat two", "not a run folder"),
        ("audit two --ops flip", "unknown op"),
        ("audit two --ops rotate:30", "from 0 to 1"),
        ("predict taken two", "not a run folder"),
        ("augment two --policy trivial --out two", "exists already"),
        ("augment two --policy trivial --out two/more", "inside the data"),
        ("augment two --policy trivial --out more.csv", "a folder or a .npz"),
        ("augment broken --policy trivial --out new", "empty.png"),
        ("augment two --policy trivial --out new --copies 0", "copies"),
        ("preview two --policy missing.json", "cannot read the policy"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_changes_nothing(words, message):
    for name, classes in {"one": "a", "two": "ab", "broken": "ab", "other": "yz"}.items():
        write_classes(Path(name), dict.fromkeys(classes, (99, 99, 99)), 5)
    Path("broken/a/empty.png").touch()
    np.savez("range.npz", x=np.full((10, 8, 8), 255.0), y=np.arange(10) % 2)
    Path("taken").mkdir()
    Path("taken/result.json").write_text("mine")

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before, done = everything(), command(*words.split())
    assert (done.exit_code, done.stdout, done.stderr.count("error: ")) == (2, "", 1)
    assert message in done.stderr
    assert "Training" not in done.stderr
    assert everything() == before


def test_help_and_the_numpy_path_import_no_torch():
    script = """
import sys, safeaug.cli
assert not {"torch", "numba", "numpy"} & sys.modules.keys()
import numpy as np
safeaug.image.rand_augment()(np.zeros((8, 8), np.uint8))
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
