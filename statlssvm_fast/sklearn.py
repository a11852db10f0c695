"""The LS-SVM as a scikit-learn estimator."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from statlssvm_fast._api import fit
from statlssvm_fast._data.containers import collect_together
from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import read_table
from statlssvm_fast._utils.typing import (
    Array,
    BandwidthLike,
    CriterionName,
    KernelName,
    Loss,
    SolverName,
    Switch,
    TableLike,
    WarpLike,
    WeightFunctionName,
)

__all__ = ["LSSVMRegressor"]


def _has_times(X: Any) -> bool:
    """Return whether X holds dates or durations, which scikit-learn's array check rejects."""
    types = getattr(X, "dtypes", getattr(X, "dtype", ()))
    return any(
        getattr(dtype, "kind", "") in ("M", "m") or getattr(dtype, "is_temporal", bool)()
        for dtype in (types if np.iterable(types) else [types])
    )


def _preserve_container(original: Any, validated: Any) -> Any:
    """Return the data with its column names, dates or mask, but without a row index.

    scikit-learn pairs rows by position, and matches columns by name only if all names are text.
    """
    if hasattr(original, "iloc"):
        original = original.reset_index(drop=True)
        if original.ndim == 2 and not all(isinstance(name, str) for name in original.columns):
            return original.set_axis([f"x{k}" for k in range(original.shape[1])], axis=1)
        return original
    return original if hasattr(original, "columns") or np.ma.isMaskedArray(original) else validated


class LSSVMRegressor(RegressorMixin, BaseEstimator):
    """A least-squares support vector machine that tunes its own hyperparameters.

    The parameters are those of `statlssvm_fast.fit`, whose ``weights`` is ``sample_weight`` here.

    Parameters
    ----------
    kernel : {"auto", "rbf", "matern32", "matern52", "gauss4", "additive", "linear"}
        "auto" selects between "rbf" and the Matérn kernels.
    bandwidth : None, "shared", "isotropic", float or (d,)
        None tunes one per feature, "shared" one multiple of their standard deviations, and
        "isotropic" one value for all. Numbers fix it, in the units of X.
    amplitude : (d,), optional
        The weight of each additive term.
    gamma : float, optional
        The weight of the squared errors; None tunes it. This is not scikit-learn's ``gamma``,
        which for the rbf kernel is 1 / (2 bandwidth²). It corresponds to 1 / ``alpha`` of
        ``KernelRidge``.
    criterion : {"auto", "evidence", "loo", "gcv", "kfold", "block"}
        "auto" is "evidence", unless `lag`, `folds` or `loss` is given.
    loss : {"mse", "mae", "huber", "linf"} or callable, optional
        Of the held-out residuals.
    folds : int or (n,), optional
        For "kfold": a count, 10 by default, or a label for each row.
    lag : int, optional
        For "block": the number of rows held out on each side of a row. None estimates it.
    warp : "auto", bool or sequence of Focus
        Whether the bandwidth varies along a single feature or an additive term.
    trend : "auto" or bool
        Whether to add a straight line.
    correlated : "auto", bool or "date"
        Whether to model the errors as autoregressive along the rows.
    autoregression : up to 3 floats, optional
        Fixes the coefficients of that model.
    robust : {"huber", "hampel", "logistic", "myriad"}, optional
        The function that down-weights outliers.
    robust_constant : float, optional
        Huber's β, 1.345 by default, or Myriad's δ, 2.385.
    missing : {"raise", "drop"}
        With "drop", `fit` and `score` skip incomplete rows, and `predict` imputes the medians.
    solver : {"auto", "dense", "banded", "state_space", "lowrank", "iterative", "neighbours"}
    rank : int, optional
        Limits the low-rank solver's rank.
    search : {"auto", "annealing"}
        The optimizer for cross-validation.
    seed : int, Generator, RandomState or None
        For folds, subsamples and annealing. None uses NumPy's global random state.
    threads : int, optional
        By default, the CPUs that this process may use.
    progress : bool, optional
        By default, a bar on a terminal or in a notebook after 2 s.

    Attributes
    ----------
    fit_ : Fit
        For bands, derivatives, plots and the tuned parameters.
    n_features_in_ : int
    feature_names_in_ : (d,) ndarray of str
        Set only if all the column names of X are strings.

    Examples
    --------
    >>> from statlssvm_fast.sklearn import LSSVMRegressor
    >>> LSSVMRegressor().fit(x[:, None], y).score(x[:, None], y) > 0.9
    True
    """

    def __init__(
        self,
        *,
        kernel: KernelName | Literal["auto"] = "auto",
        bandwidth: BandwidthLike | Literal["shared", "isotropic"] | None = None,
        amplitude: ArrayLike | None = None,
        gamma: float | None = None,
        criterion: CriterionName | Literal["auto"] = "auto",
        loss: Loss | None = None,
        folds: ArrayLike | None = None,
        lag: int | None = None,
        warp: WarpLike = "auto",
        trend: Switch = "auto",
        correlated: Switch | Literal["date"] = "auto",
        autoregression: ArrayLike | None = None,
        robust: WeightFunctionName | None = None,
        robust_constant: float | None = None,
        missing: Literal["raise", "drop"] = "raise",
        solver: SolverName | Literal["auto"] = "auto",
        rank: int | None = None,
        search: Literal["auto", "annealing"] = "auto",
        seed: int | np.random.Generator | np.random.RandomState | None = 0,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.amplitude = amplitude
        self.gamma = gamma
        self.criterion = criterion
        self.loss = loss
        self.folds = folds
        self.lag = lag
        self.warp = warp
        self.trend = trend
        self.correlated = correlated
        self.autoregression = autoregression
        self.robust = robust
        self.robust_constant = robust_constant
        self.missing = missing
        self.solver = solver
        self.rank = rank
        self.search = search
        self.seed = seed
        self.threads = threads
        self.progress = progress

    def fit(
        self, X: TableLike, y: TableLike, sample_weight: ArrayLike | None = None
    ) -> "LSSVMRegressor":
        """Tune and fit the model.

        Parameters
        ----------
        X : (n, d) table
        y : (n,) table
        sample_weight : float or (n,), optional
            Precision weights. Zero excludes a row.

        Returns
        -------
        LSSVMRegressor
            This estimator.

        Examples
        --------
        >>> ls.sklearn.LSSVMRegressor(gamma=10).fit(x[:, None], y).fit_.gamma
        10.0
        """
        X, y, sample_weight = collect_together({"X": X, "y": y, "sample_weight": sample_weight})
        skip_checks = self.missing == "drop" or _has_times(X)
        inputs, response = validate_data(
            self, X, y, skip_check_array=skip_checks, y_numeric=True, ensure_min_samples=2
        )
        if sample_weight is not None and np.isscalar(sample_weight):
            sample_weight = np.full(len(response), sample_weight)
        options = {name: getattr(self, name) for name in _OPTIONS}
        if self.seed is None or isinstance(self.seed, np.random.RandomState):
            options["seed"] = check_random_state(self.seed).randint(2**31 - 1)
        self.fit_ = fit(
            _preserve_container(X, inputs),
            _preserve_container(y, response),
            weights=_preserve_container(sample_weight, sample_weight),
            **options,
        )
        return self

    def _read_points(self, X: Any) -> Array:
        """Return X encoded as ``fit_.data.X`` is, with NaN for allowed missing values."""
        check_is_fitted(self)
        skip_checks = self.missing == "drop" or _has_times(X)
        X = _preserve_container(
            X, validate_data(self, X, reset=False, skip_check_array=skip_checks)
        )
        schema = self.fit_.data.make_inputs(self.fit_.data.X[:0]).schema
        table = read_table(X, "X", schema._replace(names=None))  # the names are validated above
        table.find_missing_rows(allowed=self.missing == "drop")
        return table.values

    def predict(self, X: TableLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Evaluate the fit.

        Parameters
        ----------
        X : (m, d) table
        return_std : bool
            Whether to also return the posterior standard deviation of the fit, excluding noise.

        Returns
        -------
        (m,) ndarray, or a pair of them

        Examples
        --------
        >>> ls.sklearn.LSSVMRegressor().fit(x[:, None], y).predict([[0.25]]).round().tolist()
        [1.0]
        """
        points, data = self._read_points(X), self.fit_.data
        if np.isnan(points).any():
            points = np.where(np.isnan(points), np.median(data.X, axis=0), points)
        values = self.fit_.predict(inputs := data.make_inputs(points))
        return (values, self.fit_.standard_error(inputs)) if return_std else values

    def score(self, X: TableLike, y: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute R² of ``predict(X)``. With ``missing="drop"``, incomplete rows are excluded.

        Parameters
        ----------
        X : (m, d) table
        y : (m,) table
        sample_weight : (m,), optional

        Returns
        -------
        float

        Examples
        --------
        >>> ls.sklearn.LSSVMRegressor().fit(x[:, None], y).score(x[:, None], y) > 0.9
        True
        """
        if self.missing != "drop":
            return float(super().score(X, y, sample_weight))
        y = read_column(y, "y").values[:, 0]
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        complete = ~np.isnan(np.column_stack([self._read_points(X), y, weights])).any(axis=1)
        predicted = np.asarray(self.predict(X))
        return float(r2_score(y[complete], predicted[complete], sample_weight=weights[complete]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags


_OPTIONS = tuple(LSSVMRegressor().get_params())
