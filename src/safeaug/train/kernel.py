"""Features under which a linear model is a kernel machine on an encoder's vectors."""

import torch
from torch import Tensor, nn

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
    def around(cls, vectors: Tensor) -> "Kernel":
        """With `vectors` as the landmarks."""
        kernel = cls(*vectors.shape).to(vectors.device)
        kernel.centre = nn.functional.normalize(vectors).mean(0)
        kernel.landmarks = kernel._directions(vectors)
        eye = torch.eye(len(vectors), dtype=torch.float64, device=vectors.device)
        factor = torch.linalg.cholesky(_curved(kernel.landmarks.double(), kernel.landmarks.double()) + _JITTER * eye)
        kernel.whitening = torch.linalg.solve_triangular(factor, eye, upper=False).T.float()
        return kernel

    def forward(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            directions = self._directions(vectors.float())
            return torch.cat([_STEEPNESS**0.5 * directions, _curved(directions, self.landmarks) @ self.whitening], 1)

    def _directions(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(nn.functional.normalize(vectors) - self.centre, eps=1e-6)


def _curved(first: Tensor, second: Tensor) -> Tensor:
    products = _STEEPNESS * first @ second.T
    return products.expm1() - products
