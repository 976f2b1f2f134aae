"""A rival to a frozen text encoder's probe: the same probe, once the encoder's top layers have learned the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from safeaug.core.budget import format_budget
from safeaug.core.dataset import assign_folds
from safeaug.core.keys import derive
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.shipping import Chosen, checked
from safeaug.learners.probe import Probe
from safeaug.learners.sentences import SentenceEncoder
from safeaug.linear.blending import Fit
from safeaug.linear.paths import predict
from safeaug.train.tuning import PASSES
from safeaug.verdicts import exact

_FOLDS = 3
_FEWEST_EPOCHS, _MOST_EPOCHS = 2, 4
_SHARE = 0.45  # Of the time left, at most.


@dataclass(frozen=True)
class Tuning:
    job: Job
    inputs: Inputs
    encoder: SentenceEncoder

    @cached_property
    def epochs(self) -> int:
        """As many as time allows; 0 if that is too few."""
        job = self.job
        fitting = [
            one for one in range(_FEWEST_EPOCHS, _MOST_EPOCHS + 1) if self.seconds(one) < _SHARE * job.clock.left
        ]
        if not (epochs := job.journal.decide("tuning epochs", lambda: max(fitting, default=0))):
            needed = format_budget(1.2 * (job.clock.used + self.seconds(_FEWEST_EPOCHS) / _SHARE))
            job.notes.append(f"The encoder stayed frozen; a budget of {needed} would try tuning it.")
        return epochs

    def seconds(self, epochs: int) -> float:
        """For the folds, the last tuning and the test data."""
        passes = len(self.inputs.labeled.data) * (_FOLDS * epochs * PASSES + _FOLDS + 1) + len(self.inputs.test or ())
        return self.encoder.seconds_each * passes

    def challenge(self, probe: Probe, rival: Chosen) -> Chosen:
        """Tuned features have seen their labels, so each label is scored by a tuning that did without its fold.

        That has a third fewer labels than `rival` had, so any lead is enough.
        """
        data, scored, seed = probe.data, probe.scored, derive(self.job.settings.seed, 33)
        folds, held_out = assign_folds(scored, _FOLDS, seed), np.empty_like(rival.fit.held_out)
        for fold in range(_FOLDS):
            self.job.announce(f"Tuning the encoder ({fold + 1} of {_FOLDS})")
            seen = data[~np.isin(data.groups, scored.groups[folds == fold])]
            trial = Probe(self.encoder.tuned(seen, self.epochs, seed), seen)
            held_out[folds == fold] = predict(trial.features(scored.inputs[folds == fold]), trial.anchor.fit.theta)
        fit = Fit(rival.fit.theta, held_out, {"tuning": 1.0})
        if exact.against(probe, fit, rival.fit).lean >= 0:
            self.job.notes.append("Tuning the encoder did not do better on held-out labels, so it stayed frozen.")
            return rival
        self.job.announce("Tuning the encoder on all the labels")
        final = Probe(self.encoder.tuned(data, self.epochs, seed), data)
        return Chosen(final, fit._replace(theta=final.anchor.fit.theta), checked(probe, fit, "tuning"), "tuning", False)
