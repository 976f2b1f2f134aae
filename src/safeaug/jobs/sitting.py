"""One sitting at a job, which may be the first or go on from a checkpoint, alone or in several processes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from safeaug.core.budget import Clock
from safeaug.core.checkpoint import Checkpoint
from safeaug.core.errors import InputError
from safeaug.core.paths import Place
from safeaug.core.team import launched_rank, team
from safeaug.jobs.folders import run_folder
from safeaug.jobs.job import Given, Job
from safeaug.jobs.modalities import Modality
from safeaug.jobs.options import data_name
from safeaug.jobs.progress import progress_bar
from safeaug.jobs.results import CHECKPOINT, read_result
from safeaug.jobs.settings import Settings


def processes(device: str) -> AbstractContextManager:
    """Join the other processes, if a launcher such as `torchrun` started any."""
    if launched_rank() is None:
        return nullcontext()
    from safeaug.train.parallel import together

    return together(device)


def carry_out(
    work: Callable[[Job, Path], None],
    settings: Settings,
    modality: Modality,
    given: Given,
    clock: Clock,
    *,
    out: Place | None,
    device: str,
    resume: bool,
    progress: bool,
    repeated: dict[str, Any] | None = None,
) -> Path:
    """Do the `work` of writing a run folder, and return that. Until the run is whole, the folder holds a checkpoint."""
    schedule, fingerprint = (repeated["schedule"], repeated["data"]["fingerprint"]) if repeated else (None, None)
    with (
        processes(device),
        run_folder(out, data_name(given.data), CHECKPOINT if resume else None) as folder,
        progress_bar(clock, progress) as announce,
    ):
        journal = Checkpoint(folder / CHECKPOINT, clock, schedule)
        resuming, whole = team().agree([path.exists() for path in (journal.path, folder / "result.json")])
        job = Job(settings, modality, given, device, clock, journal, announce, fingerprint)
        if whole and read_result(folder)["data"].get("request") != job.request_digest:
            raise InputError(f"{folder} holds a finished run of other data or options; choose another --out")
        if whole:
            announce(f"The run in {folder} is finished already", lasting=True)
        else:
            job.notes += [f"{out} held no run to resume, so a new one was started."] * (resume and not resuming)
            journal.expect(job.request)
            journal.save()
            announce(f"If stopped, go on with --resume --out {folder}", lasting=True)
            try:
                work(job, folder)
            except InputError:
                # Bad input leaves nothing behind that would be in the way of mending it, but work is never thrown away.
                if journal.holds_work:
                    journal.save()
                elif not resuming:
                    journal.remove()
                raise
        journal.remove()
    return folder
