"""From the `model` option to a way of learning a table: a linear model, or one weighed against a kernel."""

from typing import Any

from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.jobs import reading
from safeaug.jobs.job import Job
from safeaug.jobs.learning import Learning, trial_figures
from safeaug.jobs.probing import Probing
from safeaug.learners.columns import Columns, KernelColumns
from safeaug.learners.probe import Probe
from safeaug.linear.landmarks import CELL_ROWS
from safeaug.verdicts import exact
from safeaug.verdicts.intervals import HINT

_TRIAL_LABELS = 1000
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 100, 1000
_MOST_VALUES = 30_000_000  # Labels times landmarks. A fit holds about four such arrays.
_PRODUCTS_PER_SECOND = 1e8  # Labels times landmarks squared, for each second of budget: a fit takes about 2% of it.
_WIDEST = 2000  # With more features, the kernel is slow and all but linear.


def choose_for_table(job: Job) -> tuple[Learning, dict[str, Any] | None]:
    model = str(job.settings.model).lower()
    if model not in ("auto", "small", "linear"):
        raise InputError(f"a table takes a kernel or linear model, not {job.settings.model!s:.80}; leave out --model")
    if job.settings.size is not None:
        raise InputError("--size is for images, and this is a table; leave it out")
    inputs = job.read_rest(reading.read_rows(job.found, job.settings.task, job.notes))
    data, schema, seed = inputs.labeled.data, inputs.labeled.format, derive(job.settings.seed, 40)
    linear = Probing(job, inputs, Columns(schema))
    if model != "auto" or schema.width > _WIDEST:
        return linear, None
    most = min(_MOST_LANDMARKS, _MOST_VALUES / len(data), (_PRODUCTS_PER_SECOND * job.clock.seconds / len(data)) ** 0.5)
    if (count := job.journal.decide("landmarks", lambda: int(most))) < min(len(data), _FEWEST_LANDMARKS):
        job.notes.append("Only a linear model was tried, since a kernel would take too much time or memory.")
        return linear, None

    job.announce("Weighing a kernel against a linear model")
    sample = data.sample(CELL_ROWS * count, seed).inputs[: CELL_ROWS * count]
    rivals = {"kernel": KernelColumns.around(schema, sample, count, seed), "linear": linear.features}
    few = data.smaller_task(_TRIAL_LABELS, seed)
    scores = {name: exact.baseline_scores(Probe(features, few)) for name, features in rivals.items()}
    # The kernel is usually ahead, but a spectrum is usually linear in what is measured.
    limit = -HINT if schema.spectrum_units else HINT
    chosen = "kernel" if exact.compared(few, scores["kernel"], scores["linear"]).lean < limit else "linear"
    figures = {name: trial_figures(rivals[name].name, scores[name]) for name in rivals}
    return Probing(job, inputs, rivals[chosen]), {"chosen": chosen, **figures}
