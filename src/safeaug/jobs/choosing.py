"""From the `model` option to a way of learning images: as named, or by weighing a probe against a network."""

import re
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from torch import nn

from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.core.policy import Policy, Stage
from safeaug.image.read import ImageFormat, decode
from safeaug.image.read.source import source_of
from safeaug.image.trials import trials
from safeaug.jobs.job import Job
from safeaug.jobs.learning import Learning, default_encoder, parse_model, trial_figures
from safeaug.jobs.probing import Probing
from safeaug.jobs.reading import Labeled
from safeaug.jobs.training import Training
from safeaug.learners.encoder import Encoder
from safeaug.learners.network import Network
from safeaug.learners.probe import Probe
from safeaug.linear.calibration import temperature
from safeaug.train import Examples, WideResNet, plain
from safeaug.train.hardware import find_device
from safeaug.train.models import Architecture, Custom, Small
from safeaug.train.pace import Pace
from safeaug.train.pretrained import Frozen, Pretrained
from safeaug.verdicts.exact import baseline_scores
from safeaug.verdicts.scores import Scores, score

DEFAULT_ENCODER = "facebook/dinov2-small"
_SIDES = (112, 140, 168, 196, 224)
_MOST_DECODED_BYTES = 1 << 30
_AUDIT_VIEWS = 1500  # The fewest that make an audit worth having; beyond them, larger images are the better buy.
_FIT_VIEWS = 400  # For a fit's audit, and as many for its pool. A fit gains far more from larger images.
_FAIR_SIDE, _FAIR_LABELS = 168, 100  # Up to that side, size gains more than labels beyond so many a class.
_TRIAL_SHARE = 0.08  # Of the time left, for each of the two.
_TRIAL_LABELS = 200, 1000
_TRIAL_STEPS = 100, 600
_FULL_TRAINING = 0.7  # About what augmentation, a pool and the whole budget make of a short trial's Brier score.
_NEGLIGIBLE = 0.01  # If both are nearly perfect, the encoder is the likelier to cope with new images.
_CLEARLY_GOOD = 0.1  # About 6% error, which a small network does not reach on large images that it sees shrunk.


def choose_for_images(job: Job) -> tuple[Learning, dict[str, Any] | None]:
    model = job.settings.model
    find_device(job.device)
    if isinstance(model, nn.Module):
        return _training(job, Custom(model)), None
    if wide := re.fullmatch(r"wrn-?(\d{2,3})-(\d{1,2})", str(model).lower().replace("_", "-")):
        return _training(job, WideResNet(int(wide[1]), int(wide[2]))), None
    way, name = parse_model(str(model))
    if way == "auto" and job.settings.needs_network:
        way = "finetune" if name else "small"
    if way == "small":
        return _training(job, Small()), None
    if way == "auto" and not name:
        return _auto(job)
    pretrained = Pretrained.fetch(name or DEFAULT_ENCODER)
    if way == "finetune":
        return _training(job, pretrained), None
    # Few encoders take smaller images as well as the default one does, so size comes before the audit.
    labeled, encoder = _encoded(job, pretrained, _side(job, pretrained, audit=not name) or _sides(job, pretrained)[0])
    if way == "auto":
        seconds = _TRIAL_STEPS[0] * 3 * pretrained.batch_size * encoder.seconds_each  # A step costs three passes.
        if job.journal.decide("time to fine-tune", lambda: seconds < _TRIAL_SHARE * job.clock.left):
            return _weigh(job, labeled, encoder, pretrained)
        job.notes.append("Fine-tuning was not tried, since it is too slow for the budget; finetune:NAME insists on it.")
    return _probing(job, labeled, encoder), None


def _auto(job: Job) -> tuple[Learning, dict[str, Any] | None]:
    """The default encoder against the built-in network, which also stands in when the encoder cannot be had."""
    if (pretrained := default_encoder(job, lambda: Pretrained.fetch(DEFAULT_ENCODER), "the built-in network")) is None:
        return _training(job, Small()), None
    if not (side := _side(job, pretrained)):
        job.notes.append("Only the built-in network was tried, since the budget is too short for an encoder.")
        return _training(job, Small()), None
    return _weigh(job, *_encoded(job, pretrained, side), Small())


def _sides(job: Job, pretrained: Pretrained) -> list[int]:
    sides = [side for side in _SIDES if side <= pretrained.longest] or [pretrained.longest]
    return sides if job.settings.size is None else [max(job.settings.size, sides[0])]


def _side(job: Job, pretrained: Pretrained, *, audit: bool = True) -> int:
    """The largest size at which the encoder gets through its work in time; 0 if it cannot do even the least."""

    def affordable() -> int:
        timed = Frozen.fitting(pretrained, _SIDES[0])
        per_pixel = Encoder(timed, find_device(job.device)).seconds_each / prod(timed.size)
        labels, tested, extra = (len(part or ()) for part in (job.labeled_part, job.test_part, job.extra_part))
        views = audit * min(_FIT_VIEWS if job.given.scoring else _AUDIT_VIEWS, labels * len(job.trials))
        rest = tested + min(extra, _AUDIT_VIEWS) + views + min(_FIT_VIEWS, sum(map(len, job.pool_parts)))
        enough = min(labels, _FAIR_LABELS * len(set(job.labeled_part.labels)))
        sides = _sides(job, pretrained)

        def fits(side: int, images: int) -> bool:
            return images * per_pixel * prod(Frozen.fitting(pretrained, side).size) < 0.75 * job.clock.left

        ample = [
            side
            for side in sides
            if fits(side, rest + (labels if side > _FAIR_SIDE else enough))
            and 3 * side**2 * (labels + tested + extra) < _MOST_DECODED_BYTES
        ]
        return max(ample, default=sides[0] * int(fits(sides[0], 2 * min(labels, _TRIAL_LABELS[0]) + tested)))

    return job.journal.decide("encoder side", affordable)


def _encoded(job: Job, pretrained: Pretrained, side: int) -> tuple[Labeled, Encoder]:
    labeled = job.read_images(side if pretrained.resizable else min(pretrained.longest, _SIDES[-1]))
    frozen = Frozen.fitting(pretrained, side, labeled.format.height, labeled.format.width)
    return labeled, Encoder(frozen, find_device(job.device))


def _probing(job: Job, labeled: Labeled, encoder: Encoder) -> Probing:
    side, suited = max(encoder.architecture.size), min(encoder.architecture.encoder.longest, _SIDES[-1])
    if side < 0.8 * suited and job.settings.size is None:
        job.notes.append(f"Time and memory allowed the encoder {side} pixels a side; with {suited}, it may do better.")
    return Probing(job, job.read_rest(labeled), encoder)


def _training(job: Job, architecture: Architecture, labeled: Labeled | None = None) -> Training:
    labeled = labeled or job.read_images(architecture.longest)
    return Training(job, job.read_rest(labeled), _network(job, architecture, labeled))


def _network(job: Job, architecture: Architecture, labeled: Labeled) -> Network:
    return Network(architecture, labeled.format.channels, len(labeled.data.classes), find_device(job.device))


def _weigh(job: Job, labeled: Labeled, encoder: Encoder, rival: Architecture) -> tuple[Learning, dict[str, Any]]:
    """Give the probe a short trial, and the network too if it has a chance. Keep the one that promises more."""
    network, shrunk = _network(job, rival, labeled), _shrunk(labeled, job.settings.size or rival.longest)

    def trial() -> dict[str, Any]:
        job.announce("Weighing a probe against a network")
        fewest, most = _TRIAL_LABELS
        labels = int(np.clip(_TRIAL_SHARE * job.clock.left / encoder.seconds_each, fewest, most))
        probe = Probe(encoder, labeled.data.smaller_task(labels, derive(job.settings.seed, 40)))
        ours = baseline_scores(probe)
        figures = {"probe": trial_figures(encoder.name, ours)}
        if ours.loss.mean() < (_NEGLIGIBLE if shrunk is labeled else _CLEARLY_GOOD):
            return {"chosen": "probe", **figures}
        theirs = _pilot(job, network, shrunk)
        wins = ours.loss.mean() < _FULL_TRAINING * theirs.loss.mean() + _NEGLIGIBLE
        return {"chosen": "probe" if wins else "network", **figures, "network": trial_figures(network.name, theirs)}

    evidence = job.journal.decide("learner", trial)
    if evidence["chosen"] == "probe":
        return _probing(job, labeled, encoder), evidence
    # Images are read again for a network of another size, since predictions must read them as training did.
    unchanged = shrunk is labeled and (job.settings.size or max(labeled.data.inputs.shape[1:3]) < _SIDES[0])
    return _training(job, rival, labeled if unchanged else None), evidence


def _pilot(job: Job, network: Network, labeled: Labeled) -> Scores:
    """A short training with small shifts, scored on the check labels."""
    clock, held, data = job.clock.share(_TRIAL_SHARE), job.held_out(labeled, []), labeled.data
    policy: Policy = replace(job.policy(labeled), stages=(Stage.of(trials("crop")[0].step),))
    seen, check, size = data[~held], data[held], network.architecture.batch_size
    objective = plain(Examples(seen.inputs, seen.labels), policy, batch_size=size)
    pace = Pace(max(_TRIAL_STEPS[1], 20 * len(seen) // size), clock)
    logits = network.logits(network.train(objective, pace, seed=derive(job.settings.seed, 41)), check.inputs)
    return score(logits, check.labels, temperature(logits, check.labels))


def _shrunk(labeled: Labeled, longest: int) -> Labeled:
    format, data = labeled.format, labeled.data
    if (scale := longest / max(format.height, format.width)) >= 1:
        return labeled
    small = ImageFormat(max(1, round(format.height * scale)), max(1, round(format.width * scale)), format.channels)
    inputs = decode(source_of(data.inputs), small)
    return replace(labeled, data=Dataset(inputs, data.labels, data.classes, data.groups), format=small)
