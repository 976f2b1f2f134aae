"""From the `ops` option to what a search chooses among."""

from dataclasses import replace
from typing import Any

from safeaug.core.errors import InputError, listing
from safeaug.core.policy import MAX_DEPTH, Policy, Stage, Step
from safeaug.image import crop_flip, random_ops
from safeaug.jobs.job import Job
from safeaug.jobs.modalities import IMAGES
from safeaug.searches.sequences import Move
from safeaug.searches.space import Space
from safeaug.searches.subjects import NetworkSubject, Subject, changed_share
from safeaug.verdicts.intervals import compare
from safeaug.verdicts.scores import score

_LONGEST = MAX_DEPTH // 2  # Steps in a sequence. A file of many longer ones would be too large to load.


def choose_space(job: Job, subject: Subject, blank: Policy, *, has_own: bool) -> Space:
    """The ops named; or else for images the papers', and otherwise the audit's at up to twice their magnitudes."""
    named, sample = job.settings.ops is not None, subject.data.sample(256, seed=0)
    if named or has_own:
        firsts = (job.modality.trials(op)[0] for op in (job.settings.ops or "").split(",") if op.strip())
        space = Space(tuple(dict.fromkeys((one.op.name, one.magnitude) for one in firsts)), blank)
    elif job.modality is IMAGES:
        base = _base(job, subject, blank) if isinstance(subject, NetworkSubject) else blank
        space = Space(Space.of(random_ops()).ops, base)
    else:
        space = Space(tuple({one.op.name: min(2 * one.magnitude, 1) for one in job.trials}.items()), blank)
    alone = (space.alone(Stage.of(space.step(at))) for at in range(len(space.ops)))
    active = tuple(op for op, policy in zip(space.ops, alone, strict=True) if changed_share(subject, sample, policy))
    idle = [name for name, top in space.ops if (name, top) not in active]
    if not active and not has_own:
        raise InputError(f"there is nothing to search: these ops leave the data as it is: {listing(idle)}")
    if idle and named:
        job.notes.append(f"These ops change nothing in this data, and were left out: {listing(idle)}.")
    return replace(space, ops=active)


def as_move(op: Any, space: Space, length: int) -> Move:
    """One of the user's own ops, for sequences of `length` moves."""
    if not isinstance(op, Step | Policy):
        return op
    steps = [op] if isinstance(op, Step) else list(op.steps())
    if len(steps) * length > _LONGEST:
        raise InputError(f"{length} moves of {op} would make more than {_LONGEST} steps; lower the length")
    return space.alone(Stage.of(*steps))


def _base(job: Job, subject: NetworkSubject, blank: Policy) -> Policy:
    """The papers' crop; and their mirroring, unless it hurts, as it does on digits."""
    held, (plain, mirrored) = subject.scored, (crop_flip(flip=flip, fill=blank.fill) for flip in (False, True))

    def mirroring_hurts() -> bool:
        ours, theirs = (score(subject.frozen(base)(held.inputs), held.labels) for base in (mirrored, plain))
        return compare(ours, theirs, held.groups).verdict == "hurts"

    return plain if job.journal.decide("mirroring hurts", mirroring_hurts) else mirrored
