"""Features under which a linear model is a kernel machine on an encoder's vectors."""

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.linear.landmarks import cells

_STEEPNESS = 1.5
_JITTER = 1e-4


class Kernel(nn.Module):
    """Inner products of the outputs follow exp(1.5 × cosine) of the centred inputs, less a constant.

    The linear term is exact. The rest is Nyström's approximation, which is exact between a landmark and anything.
    """

    centre: Tensor
    landmarks: Tensor
    whitening: Tensor

    def __init__(self, landmarks: int, inputs: int) -> None:
        super().__init__()
        self.width = inputs + landmarks
        shapes = {"centre": (inputs,), "landmarks": (landmarks, inputs), "whitening": (landmarks, landmarks)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    @classmethod
    def among(cls, vectors: Tensor, seed: int) -> "Kernel":
        """With as many landmarks as there are different `vectors`, but none of those: they can be turned back to text.

        Each is the mean of a cell of five or more, plus a random blend of all such means. Noise in any other direction
        would be wasted, since in so many dimensions no vector lies that way.
        """
        vectors = vectors.unique(dim=0)
        kernel = cls(*vectors.shape)
        kernel.centre = nn.functional.normalize(vectors).mean(0)
        means = np.array([cell.mean(0) for cell in cells(kernel._directions(vectors).double().numpy())])
        own = np.eye(len(means))[np.arange(len(vectors)) % len(means)]
        blends = np.random.default_rng(seed).normal(own, len(means) ** -0.5)
        kernel.landmarks = nn.functional.normalize(torch.from_numpy(blends @ means)).float()
        eye = torch.eye(len(vectors), dtype=torch.float64)
        factor = torch.linalg.cholesky(_curved(kernel.landmarks.double(), kernel.landmarks.double()) + _JITTER * eye)
        kernel.whitening = torch.linalg.solve_triangular(factor, eye, upper=False).T.float()
        return kernel

    def forward(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            directions = self._directions(vectors.float())
            return torch.cat([_STEEPNESS**0.5 * directions, _curved(directions, self.landmarks) @ self.whitening], 1)

    def unexplained(self, vectors: Tensor) -> float:
        """The variance that the landmarks miss in each of `vectors`, as far as it is that vector's own.

        Where landmarks catch more, the rest was found to be shared more, so it counts by the share that is missed.
        """
        whole = float(np.expm1(_STEEPNESS)) - _STEEPNESS
        caught = self(vectors)[:, len(self.centre) :].square().sum(1).mean().item()
        return (whole - caught) ** 2 / whole

    def _directions(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(nn.functional.normalize(vectors) - self.centre, eps=1e-6)


def _curved(first: Tensor, second: Tensor) -> Tensor:
    products = _STEEPNESS * first @ second.T
    return products.expm1() - products
