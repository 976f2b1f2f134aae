"""Finding a spectrum among a table's columns, and the unit of each of its channels."""

import numpy as np
from scipy.ndimage import median_filter

MIN_CHANNELS = 16
MIN_ROWS = 5
_LINKED, _TYPICAL = 0.5, 0.85
_JUMP = np.log10(2)


def find_spectrum(standardised: np.ndarray, eligible: np.ndarray) -> slice:
    """The longest run of `eligible` columns in which neighbours are strongly correlated; empty if there is none.

    `standardised` (rows, columns) has mean 0, variance 1 and no NaN, so units play no part.
    """
    if len(standardised) < MIN_ROWS:
        return slice(0, 0)
    lengths = np.maximum(np.linalg.norm(standardised, axis=0), 1e-300)
    correlation = np.einsum("ij,ij->j", standardised[:, :-1], standardised[:, 1:]) / lengths[:-1] / lengths[1:]
    # The median bridges a noisy channel, which breaks the links on both of its sides.
    linked = (median_filter(correlation, 5, mode="nearest") > _LINKED) & eligible[:-1] & eligible[1:]
    best = slice(0, 0)
    for start, stop in np.flatnonzero(np.diff(linked, prepend=False, append=False)).reshape(-1, 2).tolist():
        strong = start + np.flatnonzero(correlation[start:stop] > _LINKED)
        if len(strong) and np.median(correlation[start:stop]) > _TYPICAL:
            best = max(best, slice(int(strong[0]), int(strong[-1]) + 2), key=lambda run: run.stop - run.start)
    return best if best.stop - best.start >= MIN_CHANNELS else slice(0, 0)


def channel_units(deviations: np.ndarray) -> np.ndarray:
    """The spectrum's median standard deviation, expressed in the unit of each channel.

    In one unit, the deviation changes smoothly from channel to channel, and the result is constant. Where it jumps by
    more than a factor of 2 against the trend, the unit is taken to change: by a power of ten if one fits, and
    otherwise by the jump.
    """
    steps = np.diff(np.log10(deviations))
    large = abs(steps) > 1 - _JUMP
    decimal = np.count_nonzero(abs(steps - np.rint(steps))[large] < _JUMP / 2) > 0.75 * np.count_nonzero(large)
    powers = np.where(large & decimal, np.rint(steps), 0)
    steps -= powers
    surprise = steps - median_filter(steps, 5, mode="mirror")
    if np.quantile(abs(surprise), 0.75) > _JUMP / 3:  # Many channels have a unit of their own, so there is no trend.
        jumps = steps
    else:
        jumps = np.where(np.minimum(abs(steps), abs(surprise)) > _JUMP, surprise, 0)
    units = 10 ** np.concatenate([[0], np.cumsum(powers + jumps)])
    return units * np.median(deviations / units)
