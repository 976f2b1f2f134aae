"""What `fit` and `audit` ask of a way of learning, and the choice of one."""

from os import PathLike
from typing import Any, NamedTuple, Protocol

from safeaug.core.budget import Clock
from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.jobs import reading
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.modalities import TABLE, Text
from safeaug.verdicts.scores import Scores
from safeaug.verdicts.verdict import Audit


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
    if job.modality is not TABLE:
        from safeaug.jobs.choosing import choose_for_images  # This imports torch, which the budget has to cover.

        return choose_for_images(job)
    from safeaug.jobs.probing import Probing
    from safeaug.learners.columns import Columns

    if str(job.settings.model).lower() not in ("auto", "small", "linear"):
        raise InputError(f"a table is fitted by a linear model, not {job.settings.model!s:.80}; leave out --model")
    if job.settings.size is not None:
        raise InputError("--size is for images, and this is a table; leave it out")
    labeled = reading.read_rows(job.found, job.settings.task, job.notes)
    return Probing(job, job.read_rest(labeled), Columns(labeled.format)), None


def parse_model(model: str) -> tuple[str, str]:
    """The way to learn, and the pretrained model if one is named.

    >>> [parse_model(model) for model in ("Small", "linear", "finetune:resnet18", "hf-hub:timm/resnet18")]
    [('small', ''), ('linear', ''), ('finetune', 'resnet18'), ('auto', 'hf-hub:timm/resnet18')]
    """
    way, _, name = model.partition(":")
    if way.lower() in ("linear", "finetune") or model.lower() in ("auto", "small"):
        return way.lower(), name
    return "auto", model


def trial_figures(name: str, scores: Scores) -> dict[str, Any]:
    return {"name": name, "brier": scores.loss.mean(), "error": scores.error.mean(), "count": len(scores.loss)}
