"""Mixup and CutMix. They change the labels too, so they stand beside policies rather than in them."""

from __future__ import annotations

import math
import secrets
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from safeaug.core.errors import InputError, unknown
from safeaug.core.keys import derive, uniforms
from safeaug.core.op import Op
from safeaug.core.policy import unit
from safeaug.image.devices import beside


class Partners:
    """Draws a partner for examples of a set with these class indices."""

    def __init__(self, labels: np.ndarray) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._place = np.argsort(self._order)
        self._start = np.searchsorted(labels[self._order], labels)
        self._size = np.searchsorted(labels[self._order], labels, "right") - self._start

    def __call__(self, rows: np.ndarray, same_class: float | None, random: np.ndarray) -> np.ndarray:
        """Another example for each of `rows`, or the example itself where there is none of the kind drawn."""
        count, place, start, size = len(self._order), self._place[rows], self._start[rows], self._size[rows]

        def after(first: np.ndarray, choices: Any) -> np.ndarray:
            return first + (random[1] * choices).astype(int)

        if same_class is None:
            return self._order[after(place + 1, count - 1) % count]
        alike = start + after(place - start + 1, size - 1) % size
        unlike = np.where(size < count, after(start + size, count - size) % count, place)
        return self._order[np.where(random[0] < same_class, alike, unlike)]


@dataclass(frozen=True)
class Mixing:
    """Mixes an image with a partner, with `probability`, in a share drawn from Beta(`alpha`, `alpha`) for each image.

    `same_class` is the chance that the partner is of the image's class, and not of another. None takes any partner.

    >>> images = np.array([0, 200], np.uint8).reshape(2, 1, 1, 1)
    >>> mixed, targets = mixup()(images, [0, 1], classes=2, seed=0)
    >>> np.allclose(mixed.ravel(), 200 * targets[:, 1], atol=0.5)
    True
    """

    name: str
    alpha: float = 1.0
    _: KW_ONLY
    same_class: float | None = None
    probability: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in ("mixup", "cutmix"):
            raise unknown("way of mixing", self.name, ("mixup", "cutmix"))
        if not isinstance(self.alpha, Real) or not 0 <= self.alpha < math.inf:
            raise InputError(f"alpha must be a finite number of 0 or more, got {self.alpha!r}")
        unit(self.same_class or 0, "same_class")
        unit(self.probability, "probability")

    def __call__(self, images: Any, labels: Any, *, classes: int, seed: int | None = None) -> tuple[Any, Any]:
        """Mix within a batch, an NHWC array or NCHW tensor. Return it and (n, `classes`) targets, of the same kind."""
        labels = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
        if getattr(images, "ndim", 0) != 4 or labels.shape != (len(images),) or not len(labels):
            raise InputError("give a batch of images, as an NHWC array or an NCHW tensor, with one label for each")
        if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < classes:
            raise InputError(f"labels must be class indices from 0 to {classes - 1}")
        rows, seed = np.arange(len(labels)), secrets.randbits(63) if seed is None else seed
        partners = self.pair(Partners(labels), rows, seed=seed, index=rows)
        mixed, shares = self.blend(images, images[partners], seed=seed, index=rows)
        targets = mix_targets(labels, labels[partners], shares, classes)
        return mixed, beside(images, targets)

    def pair(self, partners: Partners, rows: np.ndarray, *, seed: int, index: np.ndarray) -> np.ndarray:
        """The partner of each of `rows`. As for a policy, a draw depends on `seed` and its `index` alone."""
        return partners(rows, self.same_class, uniforms(derive(seed, 0), index, 2).T)

    def blend(self, images: Any, others: Any, *, seed: int, index: np.ndarray) -> tuple[Any, np.ndarray]:
        """The mixed images, and the share of each that comes from `others`."""
        from scipy.special import betaincinv

        fires, level, *centre = uniforms(derive(seed, 1), index, 4).T
        mixes = (fires < self.probability) & (self.alpha > 0)
        shares = np.where(mixes, betaincinv(self.alpha, self.alpha, level), 0).astype(np.float32)
        is_array = isinstance(images, np.ndarray)
        if self.name == "mixup":
            return _between(images, others, beside(images, shares[:, None, None, None])), shares
        sides = images.shape[1:3] if is_array else images.shape[2:]
        down, across = (_span(side, np.sqrt(shares), place) for side, place in zip(sides, centre, strict=True))
        box = beside(images, down)[:, :, None] & beside(images, across)[:, None, :]
        pasted = np.where(box[..., None], others, images) if is_array else others.where(box[:, None], images)
        return pasted, (down.mean(1) * across.mean(1)).astype(np.float32)  # The box may overhang the border.


def mixup(alpha: float = 1.0, *, same_class: float | None = None, probability: float = 1.0) -> Mixing:
    """Mixup (Zhang et al. 2018): a weighted mean of two images, and of their labels."""
    return Mixing("mixup", alpha, same_class=same_class, probability=probability)


def cutmix(alpha: float = 1.0, *, same_class: float | None = None, probability: float = 0.5) -> Mixing:
    """CutMix (Yun et al. 2019): a box from another image, with the labels weighted by area."""
    return Mixing("cutmix", alpha, same_class=same_class, probability=probability)


def mix_targets(own: np.ndarray, others: np.ndarray, shares: np.ndarray, classes: int) -> np.ndarray:
    """(n, classes) probabilities, from two sets of class indices or probabilities."""
    first, second = (
        one[:, None] == np.arange(classes) if one.ndim == 1 else np.pad(one, ((0, 0), (0, classes - one.shape[1])))
        for one in (own, others)
    )
    return ((1 - shares[:, None]) * first + shares[:, None] * second).astype(np.float32)


def _span(side: int, lengths: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n, side): the pixels inside each interval, whose length and centre are shares of the side."""
    return np.abs((np.arange(side) + 0.5) / side - centres[:, None]) < lengths[:, None] / 2


def _between(images: Any, others: Any, shares: Any) -> Any:
    if isinstance(images, np.ndarray):
        mixed = np.subtract(others, images, dtype=np.promote_types(images.dtype, np.float32))
        mixed *= shares
        mixed += images
        return (mixed if images.dtype.kind == "f" else np.rint(mixed, out=mixed)).astype(images.dtype, copy=False)
    if images.is_floating_point():
        return images.lerp(others, shares.to(images.dtype))
    return images.float().lerp(others.float(), shares).round().to(images.dtype)


MIXES = {
    name: Op(name, "mixing", lambda m, words=words: f"{words}, α = {m:.3g}", partial(Mixing, name))  # type: ignore[misc]
    for name, words in (("mixup", "blend with another image"), ("cutmix", "paste a box from another image"))
}
"""The two as ops for an audit, whose magnitude is α."""
