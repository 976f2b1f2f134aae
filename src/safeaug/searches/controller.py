"""A distribution over sequences of choices, which learns by policy gradient."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.train.hardware import seeded

_EMBEDDING, _UNITS = 32, 100
_LIMIT = 3.0  # On each logit, as in TANDA, so that no choice dies out for good.
_CLIP = 0.2
_RECURRENT_RATE = 0.02  # Of the biases' rate: a hundred weights move each logit together.


class Controller(nn.Module):
    """Makes one choice from each of `sizes`, `repeats` times over. It starts exactly uniform, and lives on the CPU.

    Each kind of choice has one set of biases, whatever its position, so every sample teaches all positions. If it is
    `recurrent`, an LSTM that is fed the earlier choices adds to them; otherwise it is a mean field.
    """

    def __init__(self, sizes: Sequence[int], repeats: int, *, rate: float, seed: int, recurrent: bool = True) -> None:
        super().__init__()
        kinds, count = np.tile(np.arange(len(sizes)), repeats), sum(sizes)
        self._first = torch.tensor(np.cumsum([0, *sizes])[kinds])
        self._barred = torch.tensor(kinds[:, None] != np.repeat(np.arange(len(sizes)), sizes))
        self._recurrent = recurrent
        with seeded(seed, torch.device("cpu")):
            self.embedding = nn.Embedding(count + 1, _EMBEDDING)  # The last stands for the start.
            self.lstm = nn.LSTM(_EMBEDDING, _UNITS, batch_first=True)
        self.head, self.bias = nn.Parameter(torch.zeros(_UNITS, count)), nn.Parameter(torch.zeros(count))
        slow = [weight for weight in self.parameters() if weight is not self.bias]
        self.optimizer = torch.optim.Adam([self.bias], rate)
        self.optimizer.add_param_group({"params": slow, "lr": rate * _RECURRENT_RATE})

    @torch.no_grad()
    def sample(self, count: int, seed: int) -> np.ndarray:
        """(count, positions) choices, each an index within its own kind."""
        generator, tokens, memory = torch.Generator().manual_seed(seed), [self._start(count)], None
        for position in range(len(self._first)):
            logs, memory = self._log_chances(tokens[-1], slice(position, position + 1), memory)
            tokens.append(torch.multinomial(logs[:, 0].exp(), 1, generator=generator))
        return (torch.cat(tokens[1:], 1) - self._first).numpy()

    def log_chances(self, choices: np.ndarray) -> Tensor:
        """(n, positions, sum of sizes): the log-probability of everything that could follow the earlier `choices`."""
        earlier = (torch.tensor(choices) + self._first)[:, :-1]
        return self._log_chances(torch.cat([self._start(len(choices)), earlier], 1), slice(None), None)[0]

    @torch.enable_grad()
    def improve(self, choices: np.ndarray, advantages: np.ndarray, *, entropy: float, epochs: int = 1) -> None:
        """PPO's clipped update (Schulman et al. 2017); with one epoch it is REINFORCE.

        `advantages` are (n, 1) for whole sequences, or (n, positions). `entropy` weighs a bonus for staying unsure.
        """
        tokens, gains, old = (torch.tensor(choices) + self._first)[..., None], torch.tensor(advantages), None
        for _ in range(epochs):
            logs = self.log_chances(choices)
            chosen = logs.gather(2, tokens)[..., 0]
            old = chosen.detach() if old is None else old
            ratio = (chosen - old).exp()
            surrogate = torch.minimum(ratio * gains, ratio.clamp(1 - _CLIP, 1 + _CLIP) * gains)
            (entropy * (logs.exp() * logs).sum(2) - surrogate).sum(1).mean().backward()
            self.optimizer.step()
            self.optimizer.zero_grad()

    def _start(self, count: int) -> Tensor:
        return torch.full((count, 1), len(self.bias))

    def _log_chances(self, previous: Tensor, positions: slice, memory: object) -> tuple[Tensor, object]:
        logits = self.bias.expand(*previous.shape, -1)
        if self._recurrent:
            with torch.autocast("cpu", enabled=False):  # It may be called from within a training step.
                hidden, memory = self.lstm(self.embedding(previous), memory)
                logits = logits + hidden @ self.head
        limited = _LIMIT * torch.tanh(logits / _LIMIT)
        return limited.masked_fill(self._barred[positions], -1e4).log_softmax(2), memory


def standardised(values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """`values` in standard deviations from the mean of `among`, or of themselves; 0 if those are all equal."""
    among = values if among is None else among
    return (values - among.mean()) / (among.std() + 1e-9 * np.abs(among).mean() or 1)
