"""A probe's unlabeled examples: how many are read, and which of them are fit to learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from safeaug.jobs.job import Inputs, Job
from safeaug.learners.probe import Features, Probe
from safeaug.linear.paths import predict
from safeaug.verdicts.pool import PoolCheck, Seen

_ROWS_PER_FEATURE = 20  # For X-regularization alone. More would hardly change their moment.
_MOST_TAUGHT = 10_000


@dataclass(frozen=True)
class ProbePool:
    job: Job
    inputs: Inputs
    features: Features

    @property
    def teaches(self) -> bool:
        """Whether it is for self-training too. With more labels than that takes, it would add nothing."""
        data, method = self.inputs.labeled.data, self.job.settings.method
        wanted = method == "self_training" or (method == "auto" and len(data) <= _MOST_TAUGHT)
        return wanted and bool(self.job.pool_parts) and bool(data.classes)

    def read(self, seconds: float) -> np.ndarray | None:
        """For self-training, as many as get their features in that time."""
        job, features = self.job, self.features
        if job.settings.method == "plain":
            return None
        if self.teaches:
            share = np.clip(seconds / max(job.clock.left, 1e-9), 0, 1)
            return job.read_pool(self.inputs, features.seconds_each, _MOST_TAUGHT, share)
        most = _MOST_TAUGHT if features.flexible else max(1000, _ROWS_PER_FEATURE * features.width)
        return job.read_pool(self.inputs, features.seconds_each, most)

    def rows(self, probe: Probe, pool: np.ndarray | None, *, augmented: bool) -> tuple[Any, dict[str, Any] | None]:
        """The features of those that are like the labelled examples, if they have a use; and what the check found."""
        job, noun, plain = self.job, self.job.modality.noun, self.job.settings.method == "plain"
        if pool is not None and (augmented or self.teaches):
            return self._checked(probe, pool)
        if job.pool_parts and (plain or pool is not None):
            cause = "the method is 'plain'" if plain else "there was no augmentation for them to restrain"
            job.notes.append(f"The unlabeled {noun} went unused, since {cause}.")
        elif job.settings.method == "self_training":
            job.notes.append(f"Self-training was not used, since it needs unlabeled {noun} (--unlabeled).")
        elif augmented and not plain:
            job.notes.append(f"X-regularization was not used, since it needs unlabeled {noun} (--unlabeled).")
        return None, None

    def _checked(self, probe: Probe, pool: np.ndarray) -> tuple[Any, dict[str, Any]]:
        def seen(inputs: np.ndarray, logits: np.ndarray) -> Seen:
            # A column that hardly varies among few labels has huge values in other rows, unless asinh tames them.
            return Seen(np.arcsinh(self.features.places(inputs)), softmax(logits, axis=1))

        self.job.announce(f"Checking the unlabeled {self.job.modality.noun}")
        (theta, held_out), rows, weights = probe.calibrated(probe.anchor.fit), self.features(pool), probe.importance
        fair = np.random.default_rng(0).random(len(weights)) < weights / weights.max()  # Rare classes were oversampled.
        own, unlabeled = probe.scored[fair], seen(pool, predict(rows, theta))
        check = PoolCheck.of(
            seen(own.inputs, held_out[fair]), own.labels, own.groups, unlabeled, self.job.settings.method != "auto"
        )
        self.job.notes += check.notes(own.classes, self.job.modality.noun)
        alike = np.flatnonzero(~check.unlike(unlabeled))
        return rows[alike] if len(alike) else None, check.summary(own.classes)
