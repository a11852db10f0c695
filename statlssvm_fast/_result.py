"""The result of a fit."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from statlssvm_fast._band import Band, make_band
from statlssvm_fast._data.dataset import Dataset
from statlssvm_fast._fit_data import FitData
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._kernels.warp import Focus
from statlssvm_fast._noise.whitening import apply_precision
from statlssvm_fast._solvers import SOLVERS, SolverDispatcher
from statlssvm_fast._solvers.selection import require_smoother
from statlssvm_fast._solvers.trend import TrendPredictor
from statlssvm_fast._utils import memory, threads
from statlssvm_fast._utils.arrays import is_dask_array, make_read_only
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.progress import Progress
from statlssvm_fast._utils.typing import Array, BandKind, TableLike
from statlssvm_fast._utils.validation import check_derivative, check_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from statlssvm_fast._inference.bands import Uncertainty
    from statlssvm_fast._summary import Summary


class Fit:
    """A fitted curve or surface, as `fit` and `load` return it.

    It is immutable, picklable, safe to share between threads, and independent of the caller's
    arrays. Per-row results are in the caller's order, with NaN at dropped rows. Each is computed
    when it is first read.

    Attributes
    ----------
    kernel, bandwidth, amplitude, gamma, autoregression, params
        The hyperparameters, tuned or given.
    alpha, intercept
        The solution, f(x) = k(x)ᵀα + b.
    fitted, residuals, weights : (n,) ndarray
    score, dof, sigma, r_squared : float
    criterion, lag, solver, exact, converged
        How the fit was tuned and solved.
    band_kinds : tuple of str
    data : FitData

    Examples
    --------
    >>> fit = ls.fit(x, y)
    >>> fit.fitted.shape, fit.converged
    ((200,), True)
    """

    def __init__(self, model: FittedModel) -> None:
        self.__dict__["_model"] = model

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Fit is immutable, so {name} cannot be set. Fit again instead.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the entries of the model file, and so no private class."""
        if state := self.__dict__.get("_state"):
            return dict(state)
        runtime = {"threads": self._model.options.threads, "progress": self._model.options.progress}
        return {"entries": self._make_entries(), "runtime": runtime}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Out-of-band buffers arrive at any address.
        entries = {k: np.require(v, requirements=["A"]) for k, v in state["entries"].items()}
        self.__dict__["_state"] = state | {"entries": entries}

    @cached_property
    def _model(self) -> FittedModel:
        """An unpickled fit is restored on first use, since that may solve the system again."""
        from statlssvm_fast._io.model_file import restore_model

        model = restore_model(self.__dict__["_state"]["entries"])
        return model._replace(options=model.options._replace(**self.__dict__["_state"]["runtime"]))

    def _make_entries(self) -> dict[str, np.ndarray]:
        from statlssvm_fast._io.model_file import make_entries

        # A loss function cannot be stored, so its score is.
        score = self.score if callable(self._model.options.loss) else self.__dict__.get("score")
        return make_entries(self._model._replace(saved_score=score), self.params)

    def __repr__(self) -> str:
        row_count, feature_count = self._model.dataset.X.shape
        row_count = max(row_count, self._model.dataset.training.total_row_count)
        return (
            f"<Fit: {self.kernel} kernel, {row_count:,} × {feature_count}, gamma={self.gamma:.4g}>"
        )

    @contextmanager
    def _use_resources(self) -> Iterator[None]:
        options = self._model.options
        with (
            threads.limit_threads(options.threads),
            threads.use_serial_blas(),
            Progress(options.progress),
        ):
            yield

    def _require_rows(self, result: str) -> Dataset:
        self._model.dataset.training.source.require_rows(result)
        return self._model.dataset

    @property
    def kernel(self) -> str:
        """The kernel's name."""
        return self._model.parameters.kernel.name

    @property
    def gamma(self) -> float:
        """The weight of the squared errors. A larger one follows the data more closely."""
        return float(self._model.parameters.gamma)

    @property
    def bandwidth(self) -> Array:
        """(d,), in the units of X, seconds for dates; infinite for an input that is left out."""
        bandwidth = self._model.parameters.kernel.bandwidth
        return make_read_only(self._model.dataset.expand_features(bandwidth, np.inf))

    @property
    def amplitude(self) -> Array | None:
        """(d,): the weight of each term of an additive kernel. None for other kernels."""
        if not len(amplitude := self._model.parameters.kernel.amplitude):
            return None
        return make_read_only(self._model.dataset.expand_features(amplitude, 0.0))

    @property
    def warp(self) -> tuple[Focus, ...] | None:
        """The foci near which the bandwidth is narrower than `bandwidth`. None without a warp."""
        dataset, warp = self._model.dataset, self._model.parameters.warp
        if warp is None:
            return None
        columns = dataset.select_active_values(np.arange(dataset.X.shape[1], dtype=float))
        origins = dataset.select_active_values(dataset.schema.origins)
        return tuple(
            Focus(float(center + origins[k]), float(width), float(strength), int(columns[k]))
            for center, width, strength, k in warp.foci
        )

    @property
    def trend(self) -> Array | None:
        """(d,): the slopes of the straight-line term, per unit of X. None without that term."""
        dataset, predictor = self._model.dataset, self._model.predictor
        if not isinstance(predictor, TrendPredictor):
            return None
        return make_read_only(dataset.expand_features(predictor.slopes * dataset.unit, 0.0))

    @property
    def intercept(self) -> float:
        """b, in f(x) = k(x)ᵀα + b + trend·x. Far from the data, a stationary k vanishes."""
        dataset = self._model.dataset
        if not self._model.parameters.kernel.is_stationary:  # the solver's origin is the mean of X
            return float(self._evaluate(-dataset.schema.origins[None])[0])
        shift = 0.0 if (trend := self.trend) is None else trend @ dataset.schema.origins
        return float(self._model.predictor.intercept * dataset.unit - shift)

    @property
    def criterion(self) -> str:
        """The name of the tuning criterion."""
        return self._model.options.criterion

    @property
    def lag(self) -> int | None:
        """For the block criterion: the rows left out on each side of a row."""
        return self._model.options.lag

    @property
    def autoregression(self) -> Array | None:
        """The errors' coefficients, or None. With ``correlated=True`` they may be empty."""
        coefficients = self._model.options.autoregression
        return None if coefficients is None else make_read_only(coefficients.copy())

    @property
    def solver(self) -> str:
        """The name of the solver that made the fit."""
        return self._model.spec.name

    @property
    def exact(self) -> bool:
        """Whether this is the dense solution up to rounding."""
        return self._model.predictor.is_exact

    @property
    def converged(self) -> bool:
        """False if the search or the robust reweighting stopped at its iteration limit."""
        return self._model.converged

    @property
    def band_kinds(self) -> tuple[BandKind, ...]:
        """The values of ``kind`` that `band` supports for this fit, the default first."""
        kinds: tuple[BandKind, ...] = ("simultaneous", "pointwise", "prediction")
        return kinds if SOLVERS[self.solver].supports_smoother else kinds[1:]

    @cached_property
    def data(self) -> FitData:
        """The rows that the fit used, with their names and types."""
        return FitData(self._model)

    @property
    def params(self) -> dict[str, Any]:
        """Keywords with which ``fit(X, y, **params)`` gives this fit again, without a search."""
        dataset, options, amplitude = self._model.dataset, self._model.options, self.amplitude
        params = {
            name: getattr(self, name) for name in ("kernel", "bandwidth", "gamma", "criterion")
        }
        params |= {"missing": options.missing, "solver": self.solver}
        if dataset.training.source.has_row_results:
            params["weights"] = None if dataset.weights is None else np.nan_to_num(self.weights)
        if self._model.spec.rank is not None:
            params["rank"] = self._model.spec.rank
        if amplitude is not None and amplitude.any():
            params["amplitude"] = amplitude
        if options.loss is not None:
            params["loss"] = options.loss
        if self.warp:
            params["warp"] = self.warp
        if self._model.parameters.has_trend:
            params["trend"] = True
        if options.correlated is False:
            params["correlated"] = False
        if options.is_correlated:
            params |= {"correlated": options.correlated, "autoregression": self.autoregression}
        if self.criterion == "block":
            params["lag"] = self.lag
        if self.criterion == "kfold":
            folds = options.folds.copy() if isinstance(options.folds, np.ndarray) else options.folds
            params |= {"folds": folds, "seed": options.seed}
        return params

    def _evaluate(self, points: Array, derivative: int = 0) -> Array:
        _, dataset, options, _, _, predictor, *_ = self._model
        points = dataset.select_active(points)
        is_light = predictor.is_exact and not predictor.calls_blas
        with threads.limit_threads(options.threads) if is_light else self._use_resources():
            if derivative == 0:
                values = predictor.predict(points)
            else:
                axes = range(points.shape[1])
                values = dataset.stack_derivatives(
                    [predictor.predict(points, derivative, k) for k in axes]
                )
        return values if dataset.unit == 1 else values * dataset.unit

    def predict(self, X: TableLike, derivative: Literal[0, 1, 2] = 0) -> Array:
        """Evaluate the fit, or its partial derivatives along each input.

        Parameters
        ----------
        X : (m,) or (m, d) table
            Named columns are matched by name. A Dask array gives a lazy Dask array.
        derivative : {0, 1, 2}

        Returns
        -------
        (m,) ndarray
            (m, d) for a derivative along several inputs.

        Examples
        --------
        >>> fit = ls.fit(x, x**2)
        >>> fit.predict([0.5]).round(3), fit.predict([0.5], derivative=1).round(3)
        (array([0.25]), array([1.]))
        """
        check_derivative(derivative)
        if is_dask_array(X):
            from statlssvm_fast._dask.fitting import predict_chunks

            return predict_chunks(self, X, derivative)
        return self._evaluate(self._model.dataset.read_points(X), derivative)

    def standard_error(self, X: TableLike) -> Array:
        """Return the standard error of ``predict(X)`` that the default pointwise band uses.

        It is the posterior's root mean squared distance from the fit, so it includes bias.

        Parameters
        ----------
        X : (m,) or (m, d) table

        Returns
        -------
        (m,) ndarray

        Examples
        --------
        >>> inside, outside = ls.fit(x, y).standard_error([0.5, 2.0])
        >>> bool(inside < outside)
        True
        """
        dataset = self._model.dataset
        points = dataset.select_active(dataset.read_points(X))
        with self._use_resources():
            return self._get_uncertainty().compute_errors(points)[1][0] * dataset.unit

    def smoother(self, X: TableLike | None = None) -> Array:
        """Return the matrix S with ``predict(X) == S @ y``.

        Parameters
        ----------
        X : (m,) or (m, d) table, optional
            The training rows by default.

        Returns
        -------
        (m, n) ndarray

        Examples
        --------
        >>> fit = ls.fit(x, y)
        >>> np.allclose(fit.smoother() @ y, fit.fitted)
        True
        """
        dataset = self._require_rows("smoother")
        require_smoother(self._model.spec, "the smoother matrix", "Fit")
        points = dataset.complete_X if X is None else dataset.read_points(X)
        shape = len(points), len(dataset.y)
        size = math.prod(shape) * (1 if dataset.used is None else 3)
        memory.require_memory(size, f"A smoother of shape {shape}", "Ask for fewer rows.")
        if not len(points):
            return np.empty(shape)
        with self._use_resources():
            matrix = self._model.factorize().compute_smoother(dataset.select_active(points))
        matrix = dataset.expand_used_rows(matrix)
        return dataset.expand_complete_rows(matrix) if X is None else matrix

    def _read_band_points(self, X: TableLike | None) -> tuple[Array | None, Array]:
        """Return the caller's points, or None for the training rows, and their active columns."""
        dataset = self._require_rows("band at its own rows") if X is None else self._model.dataset
        points = None if X is None else dataset.read_points(X)
        return points, dataset.select_active(dataset.complete_X if points is None else points)

    def _get_uncertainty(self, variance: str = "auto") -> "Uncertainty":
        from statlssvm_fast._inference.bands import Uncertainty

        cache = self.__dict__.setdefault("_uncertainties", {})
        if variance not in cache:
            cache[variance] = Uncertainty(self._model, variance)
        return cache[variance]

    def band(
        self,
        X: TableLike | None = None,
        level: float = 0.95,
        *,
        kind: BandKind = "simultaneous",
        variance: Literal["auto", "constant", "local"] = "auto",
        bias: Literal["auto", "double"] = "auto",
        derivative: Literal[0, 1, 2] = 0,
    ) -> Band:
        """Compute a confidence or prediction band.

        By default its center is `predict`. A prediction band may be asymmetric.

        Parameters
        ----------
        X : (m,) or (m, d) table, optional
            The training rows by default.
        level : float
        kind : {"simultaneous", "pointwise", "prediction"}
            The band covers the whole curve over the data's range, the curve at each point, or a
            new row of the median weight at each point.
        variance : {"auto", "constant", "local"}
            "local" lets the noise change with X. "auto" does so if the evidence favors it.
        bias : {"auto", "double"}
            "auto" averages over plausible models. "double" estimates the bias by double smoothing.
        derivative : {0, 1, 2}

        Returns
        -------
        Band

        Examples
        --------
        >>> band, truth = ls.fit(x, y).band(), np.sin(6 * x)
        >>> bool(((band.lower < truth) & (truth < band.upper)).all())
        True
        """
        from statlssvm_fast._inference.bands import BandSpec, compute_intervals

        spec = BandSpec(kind, level, derivative, variance, bias)
        spec.check(self._model)
        dataset, (points, active) = self._model.dataset, self._read_band_points(X)
        with self._use_resources():
            intervals = compute_intervals(self._get_uncertainty(variance), active, spec)
        parts = (
            map(dataset.stack_derivatives, zip(*intervals, strict=True))
            if derivative
            else intervals[0]
        )
        return make_band(dataset, points, range(dataset.X.shape[1]), *parts)

    def compute_critical_value(self, level: float = 0.95) -> float:
        """Return the half-width of a simultaneous band about this fit, in standard errors.

        It follows from the volume-of-tube formula, with no allowance for bias.

        Parameters
        ----------
        level : float

        Returns
        -------
        float

        Examples
        --------
        >>> 1.96 < ls.fit(x, y).compute_critical_value() < 4
        True
        """
        from statlssvm_fast._inference.tube import compute_simultaneous_critical_value

        require_smoother(self._model.spec, "a simultaneous critical value", "Fit")
        with self._use_resources():
            factorization = self._model.factorize()
            dof = max(factorization.compute_noise_dof(), 1.0)
            return compute_simultaneous_critical_value(factorization, check_level(level), dof)

    def components(self, X: TableLike | None = None, level: float = 0.95) -> list[Band]:
        """Compute a pointwise band for each term of an additive fit.

        Each term has mean zero over the training rows. With the mean fitted value they add up to
        the fit.

        Parameters
        ----------
        X : (m, d) table, optional
            The training rows by default.
        level : float

        Returns
        -------
        list of Band
            One for each input.

        Examples
        --------
        >>> len(ls.fit(X, X[:, 0] + X[:, 1] ** 2, kernel="additive").components())
        2
        """
        from statlssvm_fast._inference.bands import compute_term_intervals

        if self.amplitude is None:
            raise ValueError(f'components needs kernel="additive", but kernel is {self.kernel!r}.')
        require_smoother(self._model.spec, "bands for additive terms", "Fit")
        dataset, (points, active) = self._model.dataset, self._read_band_points(X)
        with self._use_resources():
            intervals = compute_term_intervals(self._get_uncertainty(), active, check_level(level))
        parts = [
            dataset.expand_features(np.stack(part, axis=1), 0.0).T
            for part in zip(*intervals, strict=True)
        ]
        return [
            make_band(dataset, points, range(k, k + 1), *term)
            for k, term in enumerate(zip(*parts, strict=True))
        ]

    @cached_property
    def fitted(self) -> Array:
        """(n,): the fit at the training rows."""
        dataset = self._require_rows("fitted values")
        return make_read_only(dataset.expand_complete_rows(self._evaluate(dataset.complete_X)))

    @cached_property
    def residuals(self) -> Array:
        """(n,): y minus `fitted`."""
        return make_read_only(self._require_rows("residuals").y - self.fitted)

    @cached_property
    def weights(self) -> Array:
        """(n,): the caller's weights, times the robust ones."""
        dataset = self._require_rows("weights")
        weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights.copy()
        return make_read_only(dataset.mask_dropped_rows(weights))

    @cached_property
    def alpha(self) -> Array:
        """(n,): α, in f(x) = k(x)ᵀα + b."""
        dataset, alpha = self._require_rows("alpha"), self._model.predictor.get_alpha()
        if alpha is None:
            residuals = dataset.select_used(self.residuals) / dataset.unit
            alpha = self.gamma * apply_precision(
                dataset.training, self._model.parameters.correlation, residuals
            )
        return make_read_only(
            dataset.mask_dropped_rows(dataset.expand_used_rows(alpha) * dataset.unit)
        )

    @cached_property
    def score(self) -> float:
        """The criterion's value at these parameters; lower is better."""
        if self._model.saved_score is not None:
            return self._model.saved_score
        with self._use_resources():
            return self._model.compute_score()

    @cached_property
    def _dof_and_sigma(self) -> tuple[float, float]:
        model = self._model
        with self._use_resources():
            factorization = model.factorize()
            dof = factorization.compute_dof()
            if model.options.robust:  # even at low weights, outliers would inflate sigma
                solvers = SolverDispatcher(model.select_inliers(), model.refit_spec)
                factorization = solvers.factorize(model.parameters)
            return dof, math.sqrt(factorization.estimate_noise_variance()) * model.dataset.unit

    @property
    def dof(self) -> float:
        """The trace of the smoother: the effective number of parameters."""
        return self._dof_and_sigma[0]

    @property
    def sigma(self) -> float:
        """The standard deviation of the noise in a row of weight one."""
        return self._dof_and_sigma[1]

    @cached_property
    def r_squared(self) -> float:
        """1 − Σ vᵢeᵢ² / Σ vᵢ(yᵢ − ȳ)², with v the `weights`; 1 for a constant y."""
        training = self._model.dataset.training
        with self._use_resources():
            residuals = training.y - self._model.predictor.predict(training.X)
        total = training.sum_squares(training.y - training.center)
        return 1 - training.sum_squares(residuals) / total if total else 1.0

    def summary(self) -> "Summary":
        """Describe the fit in a short table.

        Returns
        -------
        str
            In a notebook it displays as HTML. Its ``rows`` and ``notes`` hold the contents.

        Examples
        --------
        >>> print(ls.fit(x, y).summary().splitlines()[0])
        LS-SVM fit
        """
        from statlssvm_fast._summary import summarize

        statistics = self.dof, self.sigma, self.r_squared, self.score
        with self._use_resources():
            return summarize(self._model, *statistics)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def plot(self, ax: "Axes | Any" = None, **options: Any) -> Any:
        """Draw the fit with its data.

        Parameters
        ----------
        ax : Axes, optional
            Those of a new figure by default. For additive terms, a sequence of them.
        **options
            ``kind``, ``inputs``, ``grain``, ``band`` and ``level``, as in `plotting.plot_fit`.

        Returns
        -------
        Axes
            An array of them for additive terms.

        Examples
        --------
        >>> ls.fit(x, y).plot(band="prediction").get_ylabel()
        'y'
        """
        from statlssvm_fast.plotting import plot_fit

        return plot_fit(self, ax, **options)

    def plot_diagnostics(self, axes: Any = None) -> Any:
        """Draw four views of the residuals.

        Parameters
        ----------
        axes : four Axes, optional
            Those of a new figure by default.

        Returns
        -------
        ndarray of Axes

        Examples
        --------
        >>> ls.fit(x, y).plot_diagnostics().shape
        (2, 2)
        """
        from statlssvm_fast.plotting import plot_diagnostics

        return plot_diagnostics(self, axes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ``.npz`` file, atomically. It includes the training data.

        Parameters
        ----------
        path : path-like
            Used as it is; no suffix is added.

        Returns
        -------
        None

        Examples
        --------
        >>> ls.fit(x, y).save("model.npz")
        """
        from statlssvm_fast._io.model_file import write_file

        write_file(path, self._make_entries())


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a file that `Fit.save` wrote. No code from the file is run.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If the file is truncated, altered, not a model, or from a newer release.

    Examples
    --------
    >>> fit = ls.fit(x, y)
    >>> fit.save("model.npz")
    >>> ls.load("model.npz").gamma == fit.gamma
    True
    """
    from statlssvm_fast._io.model_file import read_file

    return Fit(read_file(path))
