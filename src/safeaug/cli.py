"""The command line: it parses, calls one job, and prints. Results go to standard output, all else to standard error."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Annotated, Any

import typer
from typer import Argument, Option

import safeaug
from safeaug.core.errors import InputError
from safeaug.core.team import launched_rank

app = typer.Typer(
    help="Find out which data augmentations help or hurt, and train a model that keeps the benefit without the harm.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[str, Argument(help="Class folders, a .npz, IDX files, or a table of values or texts.", metavar="DATA")]
RunFolder = Annotated[str, Argument(help="A folder written by fit.", metavar="RUN")]
Target = Annotated[str | None, Option(help="A table's label column.", metavar="COLUMN")]
Group = Annotated[str | None, Option(help="A table's column that marks related rows.", metavar="COLUMN")]
Task = Annotated[str, Option(help="For a table or texts: auto, classification or regression.", metavar="KIND")]
_TEXT: dict[str, Any] = {"rich_help_panel": "Text"}
Text = Annotated[str | None, Option(help="A table's column of texts; or none.", metavar="COLUMN", **_TEXT)]
Protect = Annotated[
    str | None, Option(help="Words that no op may touch, such as visa,top up.", metavar="LIST", **_TEXT)
]
Synonyms = Annotated[str | None, Option(help="WordNet's folder, or a PPDB file.", metavar="PATH", **_TEXT)]
Vectors = Annotated[str | None, Option(help="A word2vec or GloVe file, or a model's name.", metavar="PATH", **_TEXT)]
MaskedModel = Annotated[str | None, Option(help="A masked language model's name or folder.", metavar="NAME", **_TEXT)]
Extra = Annotated[
    str | None, Option(help="Labelled data from elsewhere, to audit and use if it helps.", metavar="PATH")
]
Out = Annotated[str | None, Option(help="The run folder; by default a new one under runs/.", metavar="RUN")]
Seed = Annotated[int, Option(help="The seed of every random choice.", metavar="N")]
Budget = Annotated[str, Option(help="Time for the whole command, such as 90s, 5m or 2h.", metavar="TIME")]
_MODELS = "auto, small, linear, wrn-40-2, or a pretrained model's name or folder, perhaps after linear: or finetune:."
Model = Annotated[str, Option(help=_MODELS, metavar="NAME")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1...", metavar="NAME")]
Ops = Annotated[str | None, Option(help="Ops to audit, such as hflip,rotate:0.25.", metavar="LIST")]
Size = Annotated[int | None, Option(help="Read images as squares of this many pixels.", metavar="N")]
Unlabeled = Annotated[str | None, Option(help="Unlabeled images, texts or rows.", metavar="PATH")]
Test = Annotated[str | None, Option(help="Test data, which informs no choice.", metavar="PATH")]
Resume = Annotated[bool, Option("--resume", help="Go on with the run in --out, which was stopped.")]
Json = Annotated[bool, Option("--json", help="Print the result alone, as JSON.")]
_POLICIES = (
    "none or trivial; for images, trivial_wide, rand_augment, auto_augment, random_ops or crop_flip; for text, eda, "
    "lowercase or half_lowercase; a chain of ops, such as synonym,typo:0.05; a policy file or a run folder."
)
Policy = Annotated[str, Option(help=f"geca, {_POLICIES}", metavar="P")]
_METHODS = (
    "auto, plain, xreg, self_training, label_propagation, uda, fixmatch, mixup, cutmix, uncertainty, adversarial, "
    "robust_self_training, trades, n_fgsm, worst_of_k or adversarial_autoaugment. Join them, and set options, as in "
    "xreg+mixup:alpha=0.4."
)
_SEARCHES = (
    "random, randaugment, autoaugment, fast-autoaugment, tanda or adversarial-autoaugment. "
    "Set options as in fast-autoaugment:sampler=gp."
)
Robust = Annotated[str | None, Option(help="The attack: a radius such as 2/255, l2:0.5 or rotation:30.", metavar="EPS")]


@app.callback()
def _before() -> None:
    """Names of files and classes are printed as the bytes that they are, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


@app.command()
def demo(out: Out = None, seed: Seed = 0, budget: Budget = "50s", as_json: Json = False) -> None:
    """Run the main job on handwritten digits: offline, in under a minute."""
    _print_run(_call(safeaug.demo, locals(), progress=True), as_json)


@app.command()
def fit(
    data: Data,
    unlabeled: Unlabeled = None,
    extra: Extra = None,
    test: Test = None,
    target: Target = None,
    group: Group = None,
    task: Task = "auto",
    text: Text = None,
    protect: Protect = None,
    synonyms: Synonyms = None,
    vectors: Vectors = None,
    masked_model: MaskedModel = None,
    out: Out = None,
    seed: Seed = 0,
    budget: Budget = "5m",
    model: Model = "auto",
    device: Device = "auto",
    policy: Annotated[str, Option(help=f"auto, {_POLICIES}", metavar="P")] = "auto",
    method: Annotated[str, Option(help=_METHODS, metavar="NAME")] = "auto",
    robust: Robust = None,
    ops: Ops = None,
    size: Size = None,
    clean_weight: Annotated[
        float | None, Option(help="Share of the labelled loss on unaugmented examples.", metavar="W")
    ] = None,
    unlabeled_weight: Annotated[
        str | None, Option(help="λ, the unlabeled term's weight; or paper.", metavar="W")
    ] = None,
    pseudo_labels: Annotated[str, Option(help="hard or soft.", metavar="KIND")] = "hard",
    repeat: Annotated[str | None, Option(help="Take an earlier run's options and step counts.", metavar="RUN")] = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Audit, choose a policy, train, and check against a baseline; write a run folder."""
    _print_run(_call(safeaug.fit, locals(), progress=True), as_json)


@app.command()
def audit(
    data: Data,
    ops: Ops = None,
    extra: Extra = None,
    target: Target = None,
    group: Group = None,
    task: Task = "auto",
    text: Text = None,
    protect: Protect = None,
    synonyms: Synonyms = None,
    vectors: Vectors = None,
    masked_model: MaskedModel = None,
    out: Out = None,
    seed: Seed = 0,
    budget: Budget = "5m",
    model: Model = "auto",
    device: Device = "auto",
    size: Size = None,
    ensemble: Annotated[int | None, Option(help="Add error and instability scores over N seeds.", metavar="N")] = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Say which augmentations help or hurt; write verdicts and a report."""
    _print_run(_call(safeaug.audit, locals(), progress=True), as_json)


@app.command()
def search(
    data: Data,
    method: Annotated[str, Option(help=_SEARCHES, metavar="NAME")],
    unlabeled: Unlabeled = None,
    test: Test = None,
    ops: Annotated[str | None, Option(help="Ops to search among, such as rotate,invert.", metavar="LIST")] = None,
    target: Target = None,
    group: Group = None,
    task: Task = "auto",
    text: Text = None,
    protect: Protect = None,
    synonyms: Synonyms = None,
    vectors: Vectors = None,
    masked_model: MaskedModel = None,
    out: Out = None,
    seed: Seed = 0,
    budget: Budget = "5m",
    model: Model = "auto",
    device: Device = "auto",
    size: Size = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Search for a policy by a published method, and measure the winner afresh; write a run folder."""
    _print_run(_call(safeaug.search, locals(), progress=True), as_json)


@app.command()
def predict(
    run: RunFolder,
    inputs: Annotated[str, Argument(help="An image, a folder, a .npz, a table, a .txt or one text.", metavar="INPUT")],
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Print input,prediction,confidence for each image, text or row, as CSV."""
    opened = _call(safeaug.load, {"path": run, "device": device})
    rows = _call(safeaug.predict, {"run": opened, "inputs": inputs})
    _print_notes(opened.notes)
    (_print_json if as_json else _print_csv)(rows)


@app.command()
def evaluate(
    run: RunFolder,
    data: Data,
    robust: Robust = None,
    target: Target = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Measure a run's error on labelled data."""
    figures = _call(safeaug.evaluate, locals())
    _print_notes(figures["notes"])
    if as_json:
        return _print_json(figures)
    from safeaug.report.words import evaluation

    return print(evaluation(figures))


@app.command()
def augment(
    data: Data,
    policy: Policy,
    out: Annotated[str, Option(help="A new folder, a .npz, a table, a .txt or a CoNLL file.", metavar="PATH")],
    copies: Annotated[int, Option(help="Copies of each example.", metavar="N")] = 1,
    originals: Annotated[bool, Option("--originals", help="Write the originals too.")] = False,
    target: Target = None,
    group: Group = None,
    task: Task = "auto",
    text: Text = None,
    protect: Protect = None,
    synonyms: Synonyms = None,
    vectors: Vectors = None,
    masked_model: MaskedModel = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write augmented copies of the training examples."""
    _write(safeaug.augment, locals())


@app.command()
def preview(
    data: Data,
    policy: Policy,
    out: Annotated[str | None, Option(help="By default preview.png, or preview.txt.", metavar="PATH")] = None,
    target: Target = None,
    task: Task = "auto",
    text: Text = None,
    protect: Protect = None,
    synonyms: Synonyms = None,
    vectors: Vectors = None,
    masked_model: MaskedModel = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Show what a policy does: a contact sheet, or texts or rows beside their copies."""
    _write(safeaug.preview, locals())


def _call(job: Callable[..., Any], options: dict[str, Any], **more: Any) -> Any:
    """Call `job` with a command's options, whose names are the function's own."""
    try:
        return job(**{name: value for name, value in options.items() if name != "as_json"}, **more)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


def _print_json(result: Any) -> None:
    print(json.dumps(result, indent=1))


def _print_csv(rows: Iterable[dict[str, Any]]) -> None:
    from safeaug.table.formulas import guarded

    # Early releases of Python 3.11 quote a carriage return only if the writer's lines end with one.
    writer = csv.writer(SimpleNamespace(write=lambda line: print(line.removesuffix("\r\n"))))
    writer.writerow(["input", "prediction", "confidence"])
    for row in rows:
        guess, confidence = row["prediction"], row["confidence"]
        cells = (guess, "") if confidence is None else (guarded(guess), f"{confidence:.4f}")
        writer.writerow([guarded(row["input"]), *cells])


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def _write(job: Callable[..., Any], options: dict[str, Any]) -> None:
    """Call a job that writes a file, and say where; a preview in text is shown too."""
    notes: list[str] = []
    path = _call(job, options, notes=notes)
    _print_notes(notes)
    if options["as_json"]:
        return print(json.dumps({"out": str(path)}))
    shown = job is safeaug.preview and path.suffix.lower() == ".txt"
    return print(f"{path.read_text(encoding='utf-8') if shown else ''}Wrote {path}")


def _print_run(run: Any, as_json: bool) -> None:
    from safeaug.report import search_words, words

    if launched_rank():
        return
    _print_notes(run.result["notes"])
    if as_json:
        _print_json(run.result)
    else:
        print(*(search_words if "search" in run.result else words).conclusion(run.result), sep="\n")
    print(f"Report: {run.path / 'report.html'}", file=sys.stderr if as_json else sys.stdout)
