"""`XRegularizedRegressor` with default settings on Gaussian data, and the speed of its leave-one-out predictions."""

import time
from itertools import product

import numpy as np
from record import Results, table
from scipy.linalg import solve
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from safeaug import linear

NOISES = (0, 0.1, 0.5, 1, 1.5)
POOLS = (0.25, 0.5, 1, 10)  # Times d. The first two are d less the rank of all the rows, and of the standard ones.
DRAWS = {40: 200, 400: 20}


def risks(d, decay, extra, noise, pool):
    """Mean risk over draws, relative to ridge with a leave-one-out penalty on the standard rows, and its error."""
    scales, found = np.arange(1, d + 1) ** (-decay / 2), []
    for seed in range(DRAWS[d]):
        rng = np.random.default_rng([1, seed])
        truth = rng.normal(size=d)
        truth /= np.linalg.norm(truth * scales)
        X, E = rng.normal(size=(d // 2, d)) * scales, rng.normal(size=(d // 4, d)) * (scales if extra == "alike" else 1)
        y, y_extra = (rows @ truth + noise * rng.normal(size=len(rows)) for rows in (X, E))
        U = rng.normal(size=(int(pool * d), d)) * scales
        ridge = RidgeCV(np.logspace(-6, 4, 41)).fit(X, y)
        ours = linear.XRegularizedRegressor().fit(X, y, X_extra=E, y_extra=y_extra, X_unlabeled=U)
        fits = [(model.coef_, model.intercept_) for model in (ridge, ours)]
        fits.append((linear.x_regularize(X, y, E, y_extra, X_unlabeled=U), 0))
        found.append([np.square((theta - truth) * scales).sum() + level**2 for theta, level in fits])
    ridge, ours, raw = np.transpose(found) / np.mean(found, axis=0)[0]
    error = (ours - ours.mean() * ridge).std(ddof=1) / np.sqrt(len(ours))
    return {"default": ours.mean(), "standard_error": error, "equation_8": raw.mean()}


def leave_one_out(labels, d, copies, rounds=2):
    """Seconds for a whole `fit`; for refitting without each label; and for that from normal equations only updated."""
    rng = np.random.default_rng(0)
    X, U, y = rng.normal(size=(labels, d)), rng.normal(size=(2000, d)), rng.normal(size=(labels, 5))
    origins = np.tile(np.arange(labels), copies)
    E, y_extra = X[origins] + rng.normal(size=(len(origins), d)), y[origins]
    model = linear.XRegularizedRegressor(alpha=10, penalty=0.3, shrinkage=0.1, fit_intercept=False)

    def shortcut():
        return model.fit(X, y, X_extra=E, y_extra=y_extra, X_unlabeled=U, extra_groups=origins).cv_predictions_

    metric = 0.3 * (labels - 1) * (1 + copies) * (U.T @ U / len(U) + 0.1 * np.eye(d))

    def refits():
        out = np.empty_like(y)
        for row in range(labels):
            kept, made = np.arange(labels) != row, origins != row
            rows, extra = X[kept], E[made]
            own, own_y = rows.T @ rows, rows.T @ y[kept]
            anchor = solve(own + 10 * np.eye(d), own_y, assume_a="pos")
            targets = own_y + extra.T @ y_extra[made] + metric @ anchor
            out[row] = X[row] @ solve(own + extra.T @ extra + metric, targets, assume_a="pos")
        return out

    def updates():
        own, whole, own_y = X.T @ X + 10 * np.eye(d), X.T @ X + E.T @ E + metric, X.T @ y
        whole_y, out = own_y + E.T @ y_extra, np.empty_like(y)
        for row in range(labels):
            gone = np.vstack([X[row], E[origins == row]])
            anchor = solve(own - np.outer(X[row], X[row]), own_y - np.outer(X[row], y[row]), assume_a="pos")
            targets = whole_y - np.outer(gone.sum(0), y[row]) + metric @ anchor
            out[row] = X[row] @ solve(whole - gone.T @ gone, targets, assume_a="pos")
        return out

    seconds, answers = {shortcut: [], refits: [], updates: []}, {}
    for _, route in product(range(rounds), seconds):
        start = time.perf_counter()
        with threadpool_limits(1):  # NumPy's and SciPy's threads would fight, and slow the loops most.
            answers[route] = route()
        seconds[route].append(time.perf_counter() - start)
    gap = max(float(abs(answers[shortcut] - answer).max()) for answer in answers.values())
    return {**{route.__name__: min(times) for route, times in seconds.items()}, "largest_difference": gap}


def main():
    results, rows = Results("estimators", "safeaug", "scikit-learn", "numpy"), []
    for pool in POOLS:
        row = [f"{pool:g} d"]
        for noise in NOISES:
            grid = product(DRAWS, (1, 2), ("alike", "isotropic"))
            keys = ("d", "decay", "extra", "noise", "pool")
            cells = [results.cell(dict(zip(keys, (*case, noise, pool), strict=True)), risks) for case in grid]
            worst = max(cells, key=lambda cell: cell["default"])
            raw = max(cell["equation_8"] for cell in cells)
            row.append(f"{worst['default']:.2f} ± {worst['standard_error']:.2f} ({raw:,.1f})")
        rows.append(row)
    print(table(["pool", *(f"noise {noise}" for noise in NOISES)], rows))
    rows = []
    for d, copies in ((64, 4), (384, 1), (384, 4), (768, 4)):
        found = results.cell({"labels": 500, "d": d, "copies": copies}, leave_one_out)
        leads = [f"{found[route] / found['shortcut']:.0f}×" for route in ("refits", "updates")]
        rows.append([d, copies, f"{found['shortcut']:.3f}", *leads, f"{found['largest_difference']:.0e}"])
    print(table(["features", "copies", "leave-one-out, s", "refitting", "updating", "largest difference"], rows))


if __name__ == "__main__":
    main()
