"""scikit-learn estimators that take the benefit of extra or augmented rows, and are safe when there is none."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from safeaug.core.dataset import fingerprints
from safeaug.core.errors import InputError, listing, unknown
from safeaug.core.policy import Policy
from safeaug.linear import checks
from safeaug.linear.blending import METHODS, Anchor, Fit
from safeaug.linear.calibration import calibrate
from safeaug.linear.problem import Extra, Problem
from safeaug.linear.relatives import connected, find_sources, repeats_by_chance, same_value

_METHODS = ("auto", "plain", "xreg")
_LARGEST = (np.finfo(float).max, np.inf)


class _XRegularized(BaseEstimator):
    __metadata_request__fit = dict.fromkeys(["X_extra", "y_extra", "X_unlabeled", "extra_groups"], True)

    def __init__(
        self,
        augmenter: Any = None,
        *,
        copies: int = 8,
        method: str = "auto",
        alpha: float | None = None,
        penalty: float | None = None,
        shrinkage: float | None = None,
        fit_intercept: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.augmenter = augmenter
        self.copies = copies
        self.method = method
        self.alpha = alpha
        self.penalty = penalty
        self.shrinkage = shrinkage
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_extra: Any = None,
        y_extra: Any = None,
        X_unlabeled: Any = None,
        groups: Any = None,
        extra_groups: Any = None,
    ) -> Self:
        """Fit `X` and `y`, and as much of the extra rows and the augmenter's copies as cross-validation supports.

        Rows with equal `groups` are left out together; by default a row's group is its number. `extra_groups` gives the
        group that each extra row was made from, or any other value if it is independent. Without it, that is guessed.
        """
        self._check_parameters()
        if (X_extra is None) != (y_extra is None):
            raise InputError("X_extra and y_extra must be given together")
        X, labels = self._labelled(X, y)
        weights, targets = checks.weights("sample_weight", sample_weight, len(X))[:, 0], self._targets(labels)
        groups = np.arange(len(X)) if groups is None else _groups("groups", groups, len(X))
        problem, merging = _merged(X, targets, weights, groups, bool(self.fit_intercept), is_classifier(self))
        first = merging.argmax(axis=0)
        parts = [problem.copies(*view, 1 / self.copies) for view in self._views(problem.rows, labels[first])]
        if (rows := self._rows("X_extra", X_extra)) is not None:
            extra_labels = self._extra_labels(y_extra, labels, len(rows))
            if extra_groups is None:
                sources = find_sources(X, _flat(labels), rows, _flat(extra_labels), first[problem.scored])
            else:
                sources = same_value(_groups("extra_groups", extra_groups, len(rows)), groups)
            parts.append(Extra(rows, self._targets(extra_labels), np.ones(len(rows)), sources @ merging))
        pool = self._rows("X_unlabeled", X_unlabeled)

        anchor = Anchor(problem, self.alpha)
        fit = self._blend(anchor, Extra.join(parts), pool) if parts else anchor.fit
        self.alpha_, self.shares_ = anchor.alpha, fit.shares
        theta, held_out = self._finish(fit, problem)
        self.cv_predictions_: np.ndarray = np.full((len(X), held_out.shape[1]), np.nan)
        given, places = merging[:, problem.scored].nonzero()
        self.cv_predictions_[given] = held_out[places]
        self._store(theta, labels)
        return self

    def _check_parameters(self) -> None:
        if self.method not in _METHODS:
            raise unknown("method", self.method, _METHODS)
        for name in ("alpha", "penalty", "shrinkage"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) <= _LARGEST[name == "penalty"]):
                raise InputError(f"{name} must be None or a finite number above 0, got {value!r}")
        if not isinstance(self.copies, int | np.integer) or self.copies < 1:
            raise InputError(f"copies must be a whole number from 1 up, got {self.copies!r}")
        if not (self.augmenter is None or callable(self.augmenter)):
            raise InputError(f"the augmenter must be a table policy or a function of X, got {self.augmenter!r}")

    def _blend(self, anchor: Anchor, extra: Extra, pool: np.ndarray | None) -> Fit:
        method = "xreg" if self.method == "auto" and self.penalty is not None else self.method
        if method == "xreg" and pool is None:
            raise InputError("X-regularization acts on unlabeled rows; give X_unlabeled, or name no method or penalty")
        if method == "xreg" and self.penalty == np.inf:
            return anchor.fit
        methods = METHODS if method == "auto" else (method,)
        return anchor.blend(extra, pool, methods=methods, penalty=self.penalty, shrinkage=self.shrinkage)

    def _views(self, rows: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """Each copy of the rows, and the proportions in which it mixes them."""
        if isinstance(self.augmenter, Policy):
            import pandas as pd

            from safeaug.table.engine import augment
            from safeaug.table.schema import Schema

            schema = Schema.infer(pd.DataFrame(rows), [])
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            classes = labels if labels.dtype.kind == "i" else None
            policy = replace(self.augmenter)  # A policy caches its tables, and fitting must leave parameters alone.
            yield from (augment(policy, schema, rows, classes, seed=seed, view=view) for view in range(self.copies))
        elif self.augmenter is not None:
            for _ in range(self.copies):
                copy = checks.matrix("the augmenter's output", self.augmenter(rows.copy()), rows.shape[1])
                if len(copy) != len(rows):
                    raise InputError(f"the augmenter must return one row for each of the {len(rows)} that it is given")
                yield copy, sparse.eye_array(len(rows), format="csr")

    def _rows(self, name: str, value: Any) -> np.ndarray | None:
        """More rows like those of `X`, if there are any. A DataFrame's columns are matched by name."""
        if value is None:
            return None
        if hasattr(value, "columns") and hasattr(self, "feature_names_in_"):
            if absent := [column for column in self.feature_names_in_ if column not in value.columns]:
                raise InputError(f"{name} lacks the columns {listing(absent)}")
            value = value[list(self.feature_names_in_)]
        with suppress(AttributeError, TypeError, ValueError):  # A frame of mixed types is otherwise an object array.
            value = value.to_numpy(float)
        rows = checks.matrix(name, value, self.n_features_in_, empty=True)
        return rows if len(rows) else None

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_

    def _labelled(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _extra_labels(self, y_extra: Any, labels: np.ndarray, count: int) -> np.ndarray:
        raise NotImplementedError

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _finish(self, fit: Fit, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _store(self, theta: np.ndarray, labels: np.ndarray) -> None:
        raise NotImplementedError


class XRegularizedRegressor(RegressorMixin, _XRegularized):
    """Ridge regression that uses extra or augmented rows as far as they help. docs/estimators.md has the options.

    >>> rng = np.random.default_rng(0)
    >>> X, wrong = rng.normal(size=(2, 30, 5))
    >>> model = XRegularizedRegressor().fit(X, X[:, 0], X_extra=wrong, y_extra=-wrong[:, 0])
    >>> round(model.shares_["baseline"], 3), model.coef_.round(2).tolist()[0]
    (1.0, 1.0)
    """

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)

    def _labelled(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        return X, checks.finite("y", y)

    def _extra_labels(self, y_extra: Any, labels: np.ndarray, count: int) -> np.ndarray:
        extra = checks.outputs("y_extra", y_extra, count)
        if extra.shape[1] != labels[0].size:
            raise InputError(f"y has {labels[0].size} outputs, but y_extra has {extra.shape[1]}")
        return extra

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        return labels.reshape(len(labels), -1)

    def _finish(self, fit: Fit, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        return fit.theta, fit.held_out

    def _store(self, theta: np.ndarray, labels: np.ndarray) -> None:
        theta = theta.reshape(len(theta), *labels.shape[1:])
        self.coef_, self.intercept_ = theta[:-1].T, theta[-1]
        self.cv_predictions_ = self.cv_predictions_.reshape(labels.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class XRegularizedClassifier(ClassifierMixin, _XRegularized):
    """`XRegularizedRegressor` on one-hot labels, with probabilities calibrated on its leave-one-out predictions."""

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return log_softmax(np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def _labelled(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("there is only one class; a classifier needs at least two")
        return X, labels

    def _extra_labels(self, y_extra: Any, labels: np.ndarray, count: int) -> np.ndarray:
        given, index = np.ravel(y_extra).tolist(), {name: at for at, name in enumerate(self.classes_.tolist())}
        if len(given) != count:
            raise InputError(f"y_extra must have one label for each of the {count} extra rows, got {len(given)}")
        if strange := [name for name in dict.fromkeys(given) if name not in index]:
            raise InputError(f"y_extra has classes that y lacks: {listing(strange)}")
        return np.array([index[name] for name in given])

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        return np.eye(len(self.classes_))[labels]

    def _finish(self, fit: Fit, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        theta, logits = calibrate(fit, problem)
        return theta, np.exp(log_softmax(logits, axis=1))

    def _store(self, theta: np.ndarray, labels: np.ndarray) -> None:
        theta = np.diff(theta) if theta.shape[1] == 2 else theta
        self.coef_, self.intercept_ = theta[:-1].T, theta[-1]


def _merged(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray, intercept: bool, one_hot: bool
) -> tuple[Problem, Any]:
    """The problem in which a repeated example is one row of more weight; and the sparse map of `X` onto its rows."""
    used = np.flatnonzero(weights)
    inputs = used if repeats_by_chance(X[used]) else fingerprints(X[used])
    examples = np.column_stack([inputs.astype(np.uint64), fingerprints(targets[used])])
    _, first, place = np.unique(examples, axis=0, return_index=True, return_inverse=True)
    merging = sparse.csr_array((np.ones(len(used)), (used, place)), shape=(len(X), len(first)))
    folds = connected(groups[used], inputs)[first]
    if folds.min() == folds.max():
        raise InputError("cross-validation needs at least two different rows or groups, got 1 sample")
    rows, weights = used[first], weights @ merging
    classes = targets[rows].argmax(1) if one_hot else None
    problem = Problem.of(X[rows], targets[rows], weights=weights, groups=folds, intercept=intercept, classes=classes)
    return problem, merging


def _groups(name: str, value: Any, count: int) -> np.ndarray:
    groups = np.asarray(value)
    if groups.shape != (count,):
        raise InputError(f"{name} must have one value for each of the {count} rows, got shape {groups.shape}")
    return groups.astype(str) if groups.dtype == object else groups


def _flat(labels: np.ndarray) -> np.ndarray:
    return labels.reshape(len(labels), -1)[:, 0]
