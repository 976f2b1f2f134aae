"""From the `model` option to a way of learning texts: as named, or by weighing an encoder against TF-IDF."""

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.jobs import reading
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.learning import Learning, default_encoder, parse_model, trial_figures
from safeaug.jobs.probing import LABELS_SHARE, Probing
from safeaug.learners.probe import Features, Probe
from safeaug.learners.texts import Tfidf
from safeaug.verdicts.exact import baseline_scores, compared
from safeaug.verdicts.intervals import HINT

if TYPE_CHECKING:  # torch is slow to import, and TF-IDF does without it.
    from torch import nn

    from safeaug.learners.sentences import SentenceEncoder
    from safeaug.train.sentences import TextModel

DEFAULT_ENCODER = "intfloat/e5-small-v2"
_TRIAL_LABELS = 600
_LANDMARKS_SHARE, _FEWEST_LANDMARKS = 0.3, 100


def choose_for_texts(job: Job) -> tuple[Learning, dict[str, Any] | None]:
    settings, methods = job.settings, job.settings.methods
    for_images = {"--size": settings.size, "--robust": settings.robust}
    for_images |= {f"--method {name}": name for name in methods.additions if name != "uncertainty"}
    if option := next((option for option, value in reversed(for_images.items()) if value is not None), None):
        raise InputError(f"{option} is for images, and these are texts; leave it out")
    inputs = job.read_rest(reading.read_texts(job.modality, job.found, settings.task, job.notes))
    if not isinstance(settings.model, str | PathLike):
        return _training(job, inputs, settings.model), None
    way, name = parse_model(str(settings.model))
    if way == "small":
        return Probing(job, inputs, Tfidf.of(inputs.labeled.data)), None
    from safeaug.train.sentences import TextModel

    if way == "finetune" or (way == "auto" and settings.needs_network and settings.method != "self_training"):
        return _training(job, inputs, name or DEFAULT_ENCODER), None
    if way == "auto" and not name:
        return _auto(job, inputs)
    encoder = _encoder(job, inputs, TextModel.fetch(name or DEFAULT_ENCODER))
    return Probing(job, inputs, encoder) if way == "linear" else _tunable(job, inputs, encoder), None


def _auto(job: Job, inputs: Inputs) -> tuple[Learning, dict[str, Any] | None]:
    """The default encoder, unless it cannot be had, or TF-IDF does better on these labels or in this time."""
    from safeaug.train.sentences import TextModel

    data, notes = inputs.labeled.data, job.notes
    tfidf = Tfidf.of(data)
    if (model := default_encoder(job, lambda: TextModel.fetch(DEFAULT_ENCODER), "TF-IDF")) is None:
        return Probing(job, inputs, tfidf), None
    job.announce("Weighing an encoder against TF-IDF")
    before = len(notes)
    encoder = _encoder(job, inputs, model)
    evidence = job.journal.decide("learner", lambda: _weigh(job, inputs, encoder, tfidf))
    if evidence["chosen"] == "encoder":
        return _tunable(job, inputs, encoder), evidence
    del notes[before:]
    return Probing(job, inputs, tfidf), evidence


def _tunable(job: Job, inputs: Inputs, encoder: "SentenceEncoder") -> Probing:
    """Tuning may compete only where it overrides nothing that the user named."""
    from safeaug.jobs.tuning import Tuning

    free = job.settings.method == "auto" and job.settings.policy in ("auto", "none") and inputs.labeled.data.classes
    return Probing(job, inputs, encoder, Tuning(job, inputs, encoder) if free else None)


def _weigh(job: Job, inputs: Inputs, encoder: Features, tfidf: Features) -> dict[str, Any]:
    """On the same labels; or, if the encoder is too slow for all of them, each on as many as it could have."""
    data, seed = inputs.labeled.data, derive(job.settings.seed, 40)
    affordable = max(_FEWEST_LANDMARKS, LABELS_SHARE * job.clock.left / encoder.seconds_each - len(inputs.test or ()))
    few = data.smaller_task(int(min(_TRIAL_LABELS, affordable / 2)), seed)
    fair = len(data) < 2 * affordable
    probes = Probe(encoder, few), Probe(tfidf, few if fair else _scaled(data, few, len(data) / affordable, seed))
    ours, theirs = (baseline_scores(probe) for probe in probes)
    # Few labels tell little, and the encoder is usually far ahead.
    loses = compared(few, ours, theirs).lean > HINT if fair else ours.loss.mean() > theirs.loss.mean()
    figures = {"encoder": trial_figures(encoder.name, ours), "tfidf": trial_figures(tfidf.name, theirs)}
    return {"chosen": "tfidf" if loses else "encoder", **figures}


def _scaled(data: Dataset, few: Dataset, factor: float, seed: int) -> Dataset:
    """`factor` times as many examples as `few` has, of its classes."""
    return data.of_classes(few.classes).sample(int(factor * len(few)), seed)


def _encoder(job: Job, inputs: Inputs, model: "TextModel") -> "SentenceEncoder":
    from safeaug.learners.embedding import Embedding
    from safeaug.learners.sentences import MOST_LANDMARKS, SentenceEncoder
    from safeaug.train.hardware import find_device

    data, seed = inputs.labeled.data, derive(job.settings.seed, 30)
    _note_length(job, model, data)
    embed = Embedding(model.body.to(find_device(job.device)), data.sample(32, seed).inputs[:64])
    affordable = max(_FEWEST_LANDMARKS, int(_LANDMARKS_SHARE * job.clock.left / embed.seconds_each))
    count = job.journal.decide("landmarks", lambda: min(affordable, MOST_LANDMARKS))
    return SentenceEncoder(model, embed, data.sample(count, seed).inputs[:count], seed)


def _training(job: Job, inputs: Inputs, model: "str | nn.Module") -> Learning:
    from safeaug.jobs.training import Training
    from safeaug.learners.network import Network
    from safeaug.train.hardware import find_device
    from safeaug.train.models import Architecture, Custom
    from safeaug.train.sentences import TextModel

    data = inputs.labeled.data
    if not data.classes:
        raise InputError("a network only classifies, and the target is a number; use --model linear or small")
    architecture: Architecture = TextModel.fetch(model) if isinstance(model, str) else Custom(model)
    if isinstance(architecture, TextModel):
        _note_length(job, architecture, data)
    return Training(job, inputs, Network(architecture, 0, len(data.classes), find_device(job.device)))


def _note_length(job: Job, model: "TextModel", data: Dataset) -> None:
    if (share := np.mean(model.body.cut_short(data.sample(500, 0).inputs.tolist()))) >= 0.01:
        limit = model.body.tokenizer.truncation["max_length"]
        job.notes.append(f"The encoder reads the first {limit} tokens of a text, and {share:.0%} of them are longer.")
