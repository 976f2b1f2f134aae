"""What `fit` and `audit` ask of a way of learning, and the choice of one."""

from collections.abc import Callable
from functools import cache
from os import PathLike
from typing import Any, NamedTuple, Protocol, TypeVar

from safeaug.core.budget import Clock
from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.modalities import TABLE, Text
from safeaug.verdicts.scores import Scores
from safeaug.verdicts.verdict import Audit

T = TypeVar("T")


class Trained(NamedTuple):
    """`result` has the keys of a run's result that depend on the learner."""

    result: dict[str, Any]
    policy: Policy
    weights: bytes


class Learning(Protocol):
    @property
    def inputs(self) -> Inputs: ...

    def audit(self, clock: Clock) -> tuple[Audit, Policy]:
        """The verdicts on all the labels, and the policy that they suggest."""

    def fit(self) -> Trained:
        """Audit, train and check, in the time that the job has left."""


def choose_learning(job: Job) -> tuple[Learning, dict[str, Any] | None]:
    """The way of learning for the job's data and `model`, and the evidence for it if there was a choice."""
    if not isinstance(model := job.settings.model, str | PathLike):
        from torch import nn

        if not isinstance(model, nn.Module):
            raise InputError(f"the model must be a name, a folder or an nn.Module, got {type(model).__name__}")
    if isinstance(job.modality, Text):
        from safeaug.jobs.choosing_text import choose_for_texts

        return choose_for_texts(job)
    if job.modality is TABLE:
        from safeaug.jobs.choosing_table import choose_for_table

        return choose_for_table(job)
    from safeaug.jobs.choosing import choose_for_images  # This imports torch, which the budget has to cover.

    return choose_for_images(job)


def parse_model(model: str) -> tuple[str, str]:
    """The way to learn, and the pretrained model if one is named.

    >>> [parse_model(model) for model in ("Small", "linear", "finetune:resnet18", "hf-hub:timm/resnet18")]
    [('small', ''), ('linear', ''), ('finetune', 'resnet18'), ('auto', 'hf-hub:timm/resnet18')]
    """
    way, _, name = model.partition(":")
    if way.lower() in ("linear", "finetune") or model.lower() in ("auto", "small"):
        return way.lower(), name
    return "auto", model


def default_encoder(job: Job, fetch: Callable[[], T], otherwise: str) -> T | None:
    """What `fetch` gives; or None, with a note that only `otherwise` was tried. A repeat takes the same course."""
    fetched = cache(fetch)

    def obstacle() -> str | None:
        try:
            fetched()
        except InputError as error:
            return str(error).splitlines()[0][:200]
        return None

    if cause := job.journal.decide("no encoder", obstacle):
        job.notes.append(f"Only {otherwise} was tried, since no encoder was at hand ({cause}).")
        return None
    return fetched()


def trial_figures(name: str, scores: Scores) -> dict[str, Any]:
    return {"name": name, "brier": scores.loss.mean(), "error": scores.error.mean(), "count": len(scores.loss)}
