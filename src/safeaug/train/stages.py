"""What a term can do to a batch before the loss sees it."""

from dataclasses import dataclass

from torch import nn

from safeaug.core.policy import Policy
from safeaug.train.objective import Batch


@dataclass(frozen=True)
class Augment:
    """Apply `policy`, with a new draw each time that an example is visited."""

    policy: Policy

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        # One thread: torch's own threads spin between steps, and would only be fought for.
        return batch._replace(inputs=self.policy(batch.inputs, seed=seed, index=batch.visits, threads=1))
