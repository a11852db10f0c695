"""From tables and options to the training data and the tuning configuration."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._data.containers import collect_together, get_row_index
from statlssvm_fast._data.dataset import Dataset, make_dataset, read_column
from statlssvm_fast._data.tables import Table, check_indexes
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.options import DEFAULT_FOLD_COUNT, Options
from statlssvm_fast._kernels import AUTOMATIC_KERNELS, KERNELS, Kernel
from statlssvm_fast._kernels.warp import Focus, Warp
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._solvers import SOLVERS, SolverDispatcher
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._tuning.criteria import Criterion
from statlssvm_fast._tuning.search_space import TunableFlags
from statlssvm_fast._utils.arrays import argsort_stable
from statlssvm_fast._utils.typing import Indices
from statlssvm_fast._utils.validation import broadcast_to_features


class Problem(NamedTuple):
    """`options` refers to none of the caller's arrays; its weights are in `dataset`."""

    dataset: Dataset
    options: Options

    @property
    def criterion(self) -> Criterion:
        return Criterion(
            self.options.criterion, self.options.loss, self.dataset.unit, self.options.lag
        )

    def make_kernel(self, name: str) -> Kernel:
        """Return the kernel at the values that the options fix, and at one for the others."""
        dataset, options = self
        kernel = KERNELS[name](np.ones(dataset.training.X.shape[1]))
        for option, values in (("bandwidth", options.bandwidth), ("amplitude", options.amplitude)):
            if isinstance(values, np.ndarray):
                values = broadcast_to_features(option, values, dataset.X.shape[1])
                kernel = kernel.with_values(**{option: dataset.select_active_values(values)})
        if len(kernel.bandwidth) > kernel.max_feature_count:
            raise ValueError(
                f"kernel={name!r} is not positive semi-definite beyond {kernel.max_feature_count} "
                f'inputs, and X has {len(kernel.bandwidth)}. Use kernel="rbf".'
            )
        return kernel

    def make_tuning_config(self, solvers: SolverDispatcher) -> TuningConfig:
        options = self.options
        feature_count, selects_model = self.dataset.training.X.shape[1], options.selects_model
        if solvers.spec.name in SOLVERS and not SOLVERS[solvers.spec.name].is_exact:
            selects_model = False
        if options.kernel != "auto":
            kernels = [self.make_kernel(options.kernel)]
        elif selects_model or (options.bandwidth is None and feature_count > 1):
            kernels = solvers.select_candidates(list(map(self.make_kernel, AUTOMATIC_KERNELS)))
        else:
            kernels = solvers.select_candidates(list(map(self.make_kernel, AUTOMATIC_KERNELS)))[:1]

        mode: Any = "fixed" if isinstance(options.bandwidth, np.ndarray) else options.bandwidth
        is_tuned = {
            "gamma": options.gamma is None,
            "correlation": options.is_correlated and options.autoregression is None,
            "bandwidth": mode != "fixed",
            "amplitude": mode is None and options.amplitude is None,
        }
        names = "gamma", "correlation", *kernels[0].hyperparameter_names
        tunable = TunableFlags(
            frozenset([name for name in names if is_tuned.get(name, True)]),
            frozenset(["bandwidth"] if mode in ("shared", "isotropic") else []),
        )
        correlation = None
        if options.autoregression is not None and len(options.autoregression):
            correlation = Autoregression.from_coefficients(options.autoregression)
        return TuningConfig(
            tuple(kernels), tunable, mode or "separate", options.gamma, correlation, self.criterion,
            options.seed, options.search == "annealing",
            warp=self._convert_warp() if type(options.warp) is tuple else None,
            has_trend=options.trend is True,
            choices=self._list_choices(kernels, selects_model),
        )  # fmt: skip

    def _list_choices(self, kernels: list[Kernel], selects_model: bool) -> frozenset[str]:
        """Return the parts of the model that the evidence may add."""
        options, feature_count = self.options, len(kernels[0].bandwidth)
        is_warpable = feature_count == 1 or options.kernel == "additive"
        if options.warp is True and not is_warpable:
            raise ValueError(
                f'warp=True needs one input or kernel="additive", but X has {feature_count} inputs.'
            )
        is_curve = selects_model and feature_count == 1 and options.kernel == "auto"
        is_chosen = {
            "kernel": is_curve and len(kernels) > 1,
            "warp": options.warp is True
            or (options.warp == "auto" and selects_model and is_warpable),
            "trend": is_curve and options.trend == "auto",
            "correlation": is_curve and options.correlated == "auto" and not options.robust,
        }
        return frozenset([name for name, value in is_chosen.items() if value])

    def _convert_warp(self) -> Warp | None:
        """Return the given foci on the active features, measured from the features' origins."""
        dataset, foci = self.dataset, []
        is_active = dataset.expand_features(np.ones(dataset.training.X.shape[1]), 0.0)
        for center, width, strength, column in self.options.warp:
            if not 0 <= column < len(is_active):
                raise ValueError(f"warp is on input {column}, but X has {len(is_active)} inputs.")
            if is_active[column]:
                center -= dataset.schema.origins[column]
                foci.append(Focus(center, width, strength, int(is_active[:column].sum())))
        return Warp(tuple(foci)) if foci else None


def collect_lazy_inputs(X: Any, y: Any, options: Options) -> tuple[Any, Any, Options]:
    """Compute lazy frames among X, y and the per-row options together."""
    X, y, weights, folds = collect_together(
        {"X": X, "y": y, "weights": options.weights, "folds": options.folds}
    )
    if weights is not options.weights or folds is not options.folds:
        options = options._replace(weights=weights, folds=folds)
    return X, y, options


def _encode_fold_labels(labels: Any, row_count: int) -> Indices:
    values = np.asarray(labels)
    if values.shape != (row_count,):
        raise ValueError(
            f"folds must be a count or one label per row, but has shape {values.shape} "
            f"for {row_count} rows."
        )
    try:
        if values.dtype.kind in "fOMm" and (values != values).any():
            raise TypeError
        return np.unique(values, return_inverse=True)[1]
    except TypeError:
        raise ValueError("folds has a missing label, or labels of mixed types.") from None


def find_date_axis(dataset: Dataset) -> int | None:
    """Return the index among the active features of the only date column, if there is one."""
    is_date = np.array([encoding.kind == "date" for encoding in dataset.schema.encodings])
    axes = np.flatnonzero(is_date if dataset.active is None else is_date[dataset.active])
    return int(axes[0]) if len(axes) == 1 else None


def make_problem(X: Table, y: Table, options: Options) -> Problem:
    weights = ignored = None
    if options.weights is not None:
        weights = read_column(options.weights, "weights")
        options = options._replace(weights=None)
    if isinstance(options.bandwidth, np.ndarray) and np.isinf(options.bandwidth).any():
        ignored = np.isinf(broadcast_to_features("bandwidth", options.bandwidth, X.values.shape[1]))
    dataset = make_dataset(X, y, weights, options.missing == "drop", ignored, options.gamma)
    if options.folds is not None and not isinstance(options.folds, int):
        for table in (X, y):
            check_indexes(table.argument, table.row_index, "folds", get_row_index(options.folds))
        options = options._replace(folds=_encode_fold_labels(options.folds, len(dataset.y)))
        dataset.training.folds = np.unique(dataset.select_used(options.folds), return_inverse=True)[
            1
        ]
    if options.is_sequential and dataset.training.feature_count == 1:
        dataset = dataset.take(dataset.training.order_by_x)
    elif options.correlated == "date":
        if (axis := find_date_axis(dataset)) is None:
            raise ValueError('correlated="date" needs exactly one date column that varies.')
        dataset = dataset.take(argsort_stable(dataset.training.columns[axis]))
    return Problem(dataset, options)


def find_duplicate_groups(solvers: SolverDispatcher, options: Options) -> Indices | None:
    training = solvers.training
    if training.folds is not None or options.is_sequential:
        return None  # the caller has said which rows belong together
    # The compiled search sorts the rows anyway, and so tests for ties at no cost.
    if training.X.shape[1] == 1 and not training.is_subsample and not solvers.series.has_ties:
        return None
    return training.find_duplicate_groups()


def assign_folds(training: TrainingData, options: Options, groups: Indices | None) -> TrainingData:
    """Return the data with folds. Duplicates share a fold, or they would predict each other."""
    if training.folds is not None:
        if not np.ptp(training.folds):
            raise ValueError("folds must hold at least 2 different labels, but holds 1.")
        return training
    distinct, count = training.merge_duplicates(groups), options.folds or DEFAULT_FOLD_COUNT
    if options.folds is not None and count > len(distinct):
        raise ValueError(f"folds={count} needs as many distinct rows, but n = {len(distinct)}.")
    folds = np.empty(len(distinct), np.intp)
    folds[distinct.shuffle_rows(options.seed)] = np.arange(len(distinct)) % count
    return replace(training, folds=folds if groups is None else folds[groups])
