"""The table ops. Each returns new values for many rows at once.

An op receives `x`, the rows' values (rows, columns); `m`, their magnitudes (rows, 1), with a random sign if it is
signed; and a `Context`. Wherever `x` or the result is NaN, the engine keeps `x`, so missing cells need no care here.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from safeaug.core.keys import uniforms
from safeaug.core.op import Kind, Op

if TYPE_CHECKING:
    from safeaug.table.schema import Schema

Array = np.ndarray
MAX_BASELINE = 4
MAX_GAIN = 0.2


class Context(NamedTuple):
    """What an op may use besides the rows themselves."""

    schema: "Schema"
    table: Array
    """Every row's values before any op."""
    rows: Array
    """Where in `table` the op's rows are."""
    seeds: Array
    """One integer for each of the op's rows."""
    partners: Array
    """For each of them, a row of `table` that it may be mixed with."""

    def uniform(self, stream: int = 0) -> Array:
        """One number on [0, 1) for each cell."""
        return uniforms(stream, self.seeds, self.table.shape[1])


Emit = Callable[[Array, Array, Context], Array]

OPS: dict[str, Op] = {}


def _op(kind: Kind, describe: Callable[[float], str]) -> Callable[[Emit], Emit]:
    def register(emit: Emit) -> Emit:
        OPS[emit.__name__] = Op(emit.__name__, kind, describe, emit)
        return emit

    return register


def _spectral(describe: Callable[[float], str]) -> Callable[[Emit], Emit]:
    """Register a signed op that sees only the spectrum, with each channel divided by its unit."""

    def register(change: Emit) -> Emit:
        def emit(x: Array, m: Array, context: Context) -> Array:
            out, units = x.copy(), np.array(context.schema.spectrum_units)
            if len(units):
                channels = out[:, context.schema.spectrum]
                channels += change(channels / units, m, context) * units
            return out

        OPS[change.__name__] = Op(change.__name__, "signed", describe, emit)
        return change

    return register


@_op("graded", lambda m: f"{100 * m:.3g}% of each column's standard deviation")
def noise(x: Array, m: Array, context: Context) -> Array:
    from scipy.special import ndtri

    schema = context.schema
    return x + m * np.where(schema.continuous, schema.scales, 0) * ndtri(np.maximum(context.uniform(), 2.0**-53))


@_op("graded", lambda m: f"{100 * m:.3g}% of cells set to the column's typical value")
def dropout(x: Array, m: Array, context: Context) -> Array:
    return np.where(context.uniform() < m, context.schema.typical, x)


@_op("graded", lambda m: f"{100 * m:.3g}% of cells taken from other rows")
def resample(x: Array, m: Array, context: Context) -> Array:
    count = len(context.table)
    donors = (context.rows[:, None] + 1 + (context.uniform(1) * (count - 1)).astype(np.intp)) % count
    return np.where(context.uniform() < m, np.take_along_axis(context.table, donors, axis=0), x)


def partner_weight(m: Array) -> Array:
    """The share of a mixed row that comes from its partner."""
    return m / 2


@_op("graded", lambda m: f"{50 * m:.3g}% of another row")
def mix(x: Array, m: Array, context: Context) -> Array:
    """Numbers are blended. A category is the partner's with that probability, so its one-hot mean is the blend."""
    other, weight = context.table[context.partners], partner_weight(m)
    return np.where(context.schema.continuous, x + weight * (other - x), np.where(context.uniform() < weight, other, x))


# These four return what they add to the spectrum, which is then exactly 0 at magnitude 0.


@_spectral(lambda m: f"baseline ±{MAX_BASELINE * m:.3g} standard deviations")
def offset(x: Array, m: Array, context: Context) -> Array:
    return MAX_BASELINE * m


@_spectral(lambda m: f"tilt ±{MAX_BASELINE * m:.3g} standard deviations at the ends")
def slope(x: Array, m: Array, context: Context) -> Array:
    return MAX_BASELINE * m * np.linspace(-1, 1, x.shape[1])


@_spectral(lambda m: f"factor {1 - MAX_GAIN * m:.3g} to {1 + MAX_GAIN * m:.4g}")
def gain(x: Array, m: Array, context: Context) -> Array:
    return MAX_GAIN * m * x


@_spectral(lambda m: f"±{m:.3g} of a channel")
def shift(x: Array, m: Array, context: Context) -> Array:
    """Linear interpolation towards a neighbour. The channel at the end that has none keeps its value."""
    padded = np.pad(x, ((0, 0), (1, 1)), mode="edge")
    return abs(m) * (np.where(m > 0, padded[:, :-2], padded[:, 2:]) - x)
