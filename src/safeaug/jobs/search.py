"""One named policy search."""

from collections.abc import Sequence
from typing import Any

from safeaug.core.budget import Clock, parse_budget
from safeaug.core.errors import InputError, listing
from safeaug.core.paths import Place
from safeaug.core.policy import Policy, Step
from safeaug.core.team import team
from safeaug.jobs.folders import run_folder
from safeaug.jobs.job import Given, Job
from safeaug.jobs.methods import ADVERSARY
from safeaug.jobs.modalities import IMAGES, Modality
from safeaug.jobs.options import check_ops, check_policy, check_seed, check_size, data_name
from safeaug.jobs.progress import progress_bar
from safeaug.jobs.recognising import modality_of
from safeaug.jobs.results import SEARCH_STATE
from safeaug.jobs.run import Run, load
from safeaug.jobs.search_methods import Search
from safeaug.jobs.settings import Settings
from safeaug.jobs.sitting import processes

_FOR_IMAGES = ("tanda", ADVERSARY)


def search(
    data: Any,
    *,
    method: str,
    unlabeled: Any = None,
    test: Any = None,
    ops: Any = None,
    target: str | None = None,
    group: str | None = None,
    task: str = "auto",
    text: str | None = None,
    protect: str | Sequence[str] | None = None,
    synonyms: Place | None = None,
    vectors: Place | None = None,
    masked_model: Place | None = None,
    out: Place | None = None,
    seed: int = 0,
    budget: str | float = "5m",
    model: Any = "auto",
    device: str = "auto",
    size: int | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Run:
    """Search for a policy within `budget`, and measure it on labels that the search never saw. No model is kept.

    `method` is "random", "randaugment", "autoaugment", "fast-autoaugment", "tanda" or "adversarial-autoaugment", with
    any options, as in "tanda:generator=recurrent". `ops` are those to choose among, each "name" or "name:top
    magnitude"; TANDA also takes a `Step`, a policy without choices, or a function from one image to another. With
    `resume`, the search in `out` goes on until it has had `budget` in all. The other options are those of `fit`, except
    that for images the `model` "auto" is the built-in network. docs/search.md describes each method.
    """
    clock, chosen = Clock(parse_budget(budget)), Search.parse(method)
    words = {"protect": protect, "synonyms": synonyms, "vectors": vectors, "masked_model": masked_model}
    reading = dict[str, Any](target=target, group=group, text=text, **words)
    modality = modality_of(data, **reading)
    if chosen.name in _FOR_IMAGES and modality is not IMAGES:
        raise InputError(
            f"{chosen.name} trains a network on images, and this is {modality.name} data; "
            "choose random, randaugment, autoaugment or fast-autoaugment"
        )
    named, own = _sorted_ops(modality, chosen, ops)
    settings = Settings(
        seed=check_seed(seed),
        budget=clock.seconds,
        model="small" if modality is IMAGES and str(model).lower() == "auto" else model,
        ops=named,
        size=check_size(size),
        task=str(task).lower(),
        **reading,
    )
    with processes(device), run_folder(out, data_name(data), SEARCH_STATE if resume else None) as folder:
        from safeaug.jobs.searching import Searching  # This imports torch, which the budget has to cover.
        from safeaug.searches.notebook import Notebook

        notebook = Notebook(folder / SEARCH_STATE, clock)
        resuming = team().agree(notebook.path.exists())
        clock.seconds -= notebook.earlier
        with progress_bar(clock, progress) as announce:
            job = Job(settings, modality, Given(data, unlabeled, test=test), device, clock, notebook, announce)
            job.notes += [f"{out} held no search to resume, so a new one was started."] * (resume and not resuming)
            Searching(job, notebook, chosen, own, folder).run()
    return load(folder)


def _sorted_ops(modality: Modality, chosen: Search, ops: Any) -> tuple[str | None, list[Any]]:
    """The ops that are given by name, and the user's own."""
    given = list(ops) if isinstance(ops, list | tuple) else [] if ops is None else [ops]
    names, own = [op for op in given if isinstance(op, str)], [op for op in given if not isinstance(op, str)]
    for op in own:
        if not (callable(op) or isinstance(op, Step)):
            raise InputError(f"an op must be a name, a Step, a Policy or a function, got {op!r:.80}")
        if chosen.name != "tanda":
            raise InputError(f"{chosen.name} tunes each op's magnitude, so it takes ops by name; tanda takes your own")
        if isinstance(op, Policy) and any(len(stage.choices) > 1 for stage in check_policy(modality, op).stages):
            raise InputError(f"the policy {op} makes choices of its own; give its ops one by one")
    functions = [getattr(op, "__name__", type(op).__name__) for op in own if not isinstance(op, Step | Policy)]
    if len(set(functions)) < len(functions):
        raise InputError(f"a search knows functions by name, so each needs its own; got {listing(functions)}")
    named = None if ops is None or (own and not names) else check_ops(modality, names)
    if mixing := [trial.op.name for trial in modality.trials(named) if trial.mixes and named]:
        raise InputError(f"{mixing[0]} changes the labels too, so no policy can hold it; use fit --method {mixing[0]}")
    return named, own
