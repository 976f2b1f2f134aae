"""`x_regularize` against CVXPY and SciPy null-space solves, side by side; then its peak memory and streaming speed.

Every solver starts from the same arrays, finds the anchor itself, and must agree with the others.
"""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from record import Results, table
from scipy import linalg
from scipy.linalg import blas

from safeaug.linear import diagnose, x_regularize

COLUMNS = 2000
# Labelled rows, half of them extra; unlabeled rows, or 0 to give Σ; and p, for eigenvalues 1/i^p.
SHAPES = [
    *((rows, pool, 0) for rows in (100, 1000) for pool in (0, 500, 1500, 4000, 10_000)),
    (1500, 0, 0),
    (100, 0, 2),
    (1000, 0, 2),
    (1000, 4000, 2),
]
CVXPY_SHAPES = [(100, 0, 0), (100, 500, 0)]
DIVISIONS = [(100, 100, 800), (500, 499, 1), (1, 998, 1)]
SOURCES = ["iterator", "iterator, correlated", "float32 array", "float32 memmap"]


def times(left, right):
    """`left @ right` with no copy, by SciPy's BLAS, whose threads NumPy's would fight."""
    (a, flip_a), (b, flip_b) = ((m, False) if m.flags.f_contiguous else (m.T, True) for m in (left, right))
    return blas.dgemm(1.0, a, b, trans_a=flip_a, trans_b=flip_b)


def solve_definite(upper, targets):
    return linalg.cho_solve(linalg.cho_factor(upper, overwrite_a=True, check_finite=False), targets, check_finite=False)


def split_by_svd(X, y, design, targets):
    """The anchor, one fit of all rows, and a basis of their null space."""
    anchor, fit = (linalg.lstsq(*pair, lapack_driver="gelsy")[0] for pair in ((X, y), (design, targets)))
    return anchor, fit, linalg.null_space(design)


def split_by_qr(X, y, design, targets):
    """The same from one QR without pivoting, which is faster but right only for independent rows."""
    rows, columns = design.shape
    reflectors, factors, _ = linalg.lapack.dgeqrt(64, design.T)
    solved = linalg.solve_triangular(reflectors[:rows], targets, trans="T", check_finite=False)[:, 0]
    wanted = np.zeros((columns, 2 + columns - rows), order="F")
    wanted[: len(X), 0], wanted[:rows, 1], wanted[rows:, 2:] = solved[: len(X)], solved, np.eye(columns - rows)
    found = linalg.lapack.dgemqrt(reflectors, factors, wanted, overwrite_c=True)[0]
    return found[:, :1], found[:, 1:2], found[:, 2:]


def null_space_solve(split, X, y, X_extra, y_extra, covariance=None, X_unlabeled=None):
    """A Cholesky solve of the reduced system, formed in the order that takes the fewest operations."""
    anchor, fit, free = split(X, y, np.vstack([X, X_extra]), np.vstack([y, y_extra]))
    columns, hidden = free.shape
    if covariance is None:
        direct = len(X_unlabeled) * (2 * columns * hidden + hidden**2)
        if direct < len(X_unlabeled) * columns**2 + 2 * columns * hidden * (columns + hidden):
            seen, gap = times(X_unlabeled, free), times(X_unlabeled, anchor - fit)
            if len(seen) < hidden:
                return fit + times(free, times(seen.T, solve_definite(blas.dsyrk(1.0, seen), gap)))
            return fit + times(free, solve_definite(blas.dsyrk(1.0, seen, trans=1), times(seen.T, gap)))
        pulled = blas.dsymm(1.0, blas.dsyrk(1.0, X_unlabeled.T), free)
    else:
        pulled = times(covariance, free)
    return fit + times(free, solve_definite(times(free.T, pulled), times(pulled.T, anchor - fit)))


def cvxpy_solve(X, y, X_extra, y_extra, covariance=None, X_unlabeled=None):
    """With CVXPY's default solver, spared its own check that Σ is positive semidefinite."""
    import cvxpy

    move, anchor = cvxpy.Variable(X.shape[1]), linalg.lstsq(X, y)[0][:, 0]
    if covariance is None:
        distance = cvxpy.sum_squares(X_unlabeled @ move) / len(X_unlabeled)
    else:
        distance = cvxpy.quad_form(move, covariance, assume_PSD=True)
    cvxpy.Problem(cvxpy.Minimize(distance), [X @ move == 0, X_extra @ (anchor + move) == y_extra[:, 0]]).solve()
    return (anchor + move.value)[:, None]


def speed(rows, pool, decay):
    """Each solver's least seconds over three rounds; CVXPY runs once."""
    rng = np.random.default_rng(0)
    spectrum = np.arange(1.0, COLUMNS + 1) ** -decay if decay else rng.uniform(0.1, 1, COLUMNS)
    root = np.sqrt(spectrum)[:, None] * linalg.qr(rng.normal(size=(COLUMNS, COLUMNS)))[0]
    design, unlabeled = np.split(rng.normal(size=(rows + pool, COLUMNS)) @ root, [rows])
    (X, extra), (y, extra_y) = np.split(design, 2), np.split(design @ rng.normal(size=(COLUMNS, 1)), 2)
    data, test = (X, y, extra, extra_y), {"X_unlabeled": unlabeled} if pool else {"covariance": root.T @ root}
    solvers = {
        "safeaug": lambda: x_regularize(*data, **test),
        "null_space": lambda: null_space_solve(split_by_svd, *data, **test),
        "qr": lambda: null_space_solve(split_by_qr, *data, **test),
    }
    seconds, fits = {}, {}
    for name, solve in [*solvers.items()] * 3 + [("cvxpy", lambda: cvxpy_solve(*data, **test))]:
        if name in solvers or (rows, pool, decay) in CVXPY_SHAPES:
            start = time.perf_counter()
            fits[name] = solve()
            seconds[name] = min(seconds.get(name, np.inf), time.perf_counter() - start)
    for name, fit in fits.items():
        gap = fit - fits["safeaug"]
        if name == "cvxpy" and pool:  # It breaks ties its own way, so only its predictions can agree.
            gap = np.vstack([design, unlabeled]) @ gap / np.sqrt(COLUMNS)
        assert abs(gap).max() < (1e-3 if name == "cvxpy" else 1e-6) * abs(fit).max(), f"{name} disagrees"
    return seconds


def usage(task):
    """Seconds for `task`, and this process's peak resident GB. `ru_maxrss` would count its parent's too."""
    start = time.perf_counter()
    task()
    seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
    return {"seconds": seconds, "peak": int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e9}


def wide(function, division):
    rng = np.random.default_rng(0)
    X, extra, pool = (rng.normal(size=(count, 50_000)) for count in division)
    if function == "diagnose":
        return usage(lambda: diagnose(X, extra, X_unlabeled=pool))
    return usage(lambda: x_regularize(X, X[:, 0], extra, extra[:, 0], X_unlabeled=pool))


def stream(source, count):
    """The pool repeats one block, so that drawing it takes no time and its moment is known."""
    rng = np.random.default_rng(0)
    X, extra, block = (rng.normal(size=(size, 500)) for size in (50, 50, 10_000))
    if "correlated" in source:
        block = block / np.arange(1, 501) @ linalg.qr(rng.normal(size=(500, 500)))[0]
    block, data, fits = block.astype(np.float32).astype(np.float64), (X, X[:, 0], extra, extra[:, 0]), []
    with tempfile.TemporaryFile() as file:
        pool = (block for _ in range(count // len(block)))
        if "float32" in source:
            shape = count, 500
            pool = np.memmap(file, np.float32, "w+", shape=shape) if "memmap" in source else np.empty(shape, np.float32)
            pool.reshape(-1, *block.shape)[:] = block
        found = usage(lambda: fits.append(x_regularize(*data, X_unlabeled=pool)))
    assert np.allclose(fits[0], x_regularize(*data, X_unlabeled=block), rtol=0, atol=1e-9)
    return {**found, "peak": found["peak"] - getattr(pool, "nbytes", 0) / 1e9}


def alone(measure):
    """`measure`, run in a fresh process."""

    def run(**settings):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            return worker.submit(measure, **settings).result()

    return run


def main():
    results, lines = Results("linear", "safeaug", "numpy", "scipy", "cvxpy"), []
    for rows, pool, decay in SHAPES:
        seconds = results.cell({"rows": rows, "pool": pool, "decay": decay}, speed)
        ours, others = seconds["safeaug"], map(seconds.get, ("null_space", "qr", "cvxpy"))
        ratios = [f"{other / ours:.1f}×" if other else "–" for other in others]
        lines.append([rows, pool or "Σ given", f"1/i^{decay}" if decay else "0.1 to 1", f"{ours:.3f}", *ratios])
    header = ["rows", "unlabeled", "eigenvalues", "safeaug, s", "SciPy null_space", "SciPy QR", "CVXPY"]
    print(table(header, lines), end="\n\n")

    lines = []
    for function in ("x_regularize", "diagnose"):
        for division in DIVISIONS:
            found = results.cell({"function": function, "division": list(division)}, alone(wide))
            lines.append([function, *division, f"{found['seconds']:.1f}", f"{found['peak']:.2f}"])
    print(table(["d = 50,000", "standard", "extra", "unlabeled", "s", "peak, GB"], lines), end="\n\n")

    lines = []
    for source in SOURCES:
        for count in (100_000, 1_000_000):
            found = results.cell({"source": source, "count": count}, alone(stream))
            lines.append([source, f"{count:,}", f"{found['seconds']:.1f}", f"{found['peak']:.2f}"])
    print(table(["d = 500", "unlabeled", "s", "peak beyond the pool itself, GB"], lines))


if __name__ == "__main__":
    main()
