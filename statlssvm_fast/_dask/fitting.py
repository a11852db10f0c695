"""Fits and predictions for Dask arrays, in a few passes over their chunks."""

from contextlib import suppress
from typing import Any

import numpy as np
from dask.delayed import delayed

from statlssvm_fast._compiled.banded import BIN_TERMS, BINS_PER_BANDWIDTH, BinsTooWideError, Series
from statlssvm_fast._compiled.rows import compute_weight_cap
from statlssvm_fast._dask import chunks
from statlssvm_fast._dask.source import ChunkReader, DaskSource
from statlssvm_fast._dask.sufficient_statistics import LoadedChunks, SufficientStatistics
from statlssvm_fast._data.columns import PLAIN
from statlssvm_fast._data.subsampling import MAX_SUBSAMPLE_SIZE
from statlssvm_fast._data.tables import Schema, Table
from statlssvm_fast._fitting import fit_problem
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.options import Options
from statlssvm_fast._fitting.problem import Problem, make_problem
from statlssvm_fast._inference.posterior import undersmooth
from statlssvm_fast._solvers import AUTOMATIC, SOLVERS, SolverDispatcher
from statlssvm_fast._solvers.selection import has_linear_time_solver, select_streaming_solver

_INITIAL_BINS_PER_SPAN = 4096
_MAX_BINS_PER_SPAN = 2**18


def _check_options(options: Options) -> None:
    in_memory_options = {
        f"robust={options.robust!r}": options.robust,
        f"correlated={options.correlated!r}": options.is_correlated,
        f"criterion={options.criterion!r}": options.criterion != "evidence",
        f"solver={options.solver!r}": options.solver in SOLVERS
        and not SOLVERS[options.solver].statistic,
    }
    if option := next((text for text, is_given in in_memory_options.items() if is_given), None):
        raise ValueError(
            f"{option} needs every row in memory, and Dask arrays are only summed. Omit that "
            "option, or call .compute() on the arrays."
        )


def _summarize_chunks(reader: ChunkReader, options: Options) -> chunks.ChunkSummary:
    summary = reader.reduce(chunks.summarize, chunks.merge_summaries)
    if len(weights := summary.largest_weights):
        reader.weight_cap = compute_weight_cap(weights, options.gamma or 0)
        if reader.weight_cap < weights.max():
            return reader.reduce(chunks.summarize, chunks.merge_summaries)
    return summary


def _load_problem(reader: ChunkReader, summary: chunks.ChunkSummary, options: Options) -> Problem:
    """Load all the rows if they are few; else a subsample, and the extreme rows."""
    if summary.row_count <= MAX_SUBSAMPLE_SIZE:
        table = reader.reduce(chunks.collect_rows, np.vstack)
    else:
        extremes = np.unique(summary.extremes, axis=0)
        bounds = extremes[:, :-1].min(axis=0), extremes[:, :-1].max(axis=0)
        table = reader.reduce(chunks.draw_subsample, chunks.merge_subsamples, *bounds)[:, :-1]
        table = np.vstack([table, *(row for row in extremes if not (table == row).all(1).any())])
    return make_problem(
        Table("X", table[:, :-2].copy(), reader.schema),
        Table("y", table[:, -2:-1].copy(), Schema(reader.response_names, (PLAIN,))),
        options._replace(weights=None if options.weights is None else table[:, -1]),
    )


def _fit_on_bins(problem: Problem, source: DaskSource) -> FittedModel:
    """Fit on coarse bins or, if the search needs them, on the finest: at most three passes."""
    training = problem.dataset.training
    span, spacing = float(training.extents[0]), Series(training.X, training.y, None).spacing
    coarse = source.compute_bins(span / _INITIAL_BINS_PER_SPAN, span, spacing)
    with suppress(BinsTooWideError):
        return fit_problem(problem)

    width = 0.0 if source.row_count <= chunks.MAX_POINT_COUNT // 2 else span / _MAX_BINS_PER_SPAN
    min_bandwidth = BINS_PER_BANDWIDTH * width
    source.compute_bins(width, span, max(spacing, 2 * min_bandwidth))
    try:
        model = fit_problem(problem)
    except BinsTooWideError:
        raise chunks.make_resolution_error() from None
    kernel = model.parameters.kernel
    bandwidth = kernel.bandwidth[0] / (2 * kernel.relative_bandwidth)  # with a margin for bands
    if bandwidth < min_bandwidth:  # the optimum may lie below it
        raise chunks.make_resolution_error()
    if model.parameters.correlation or not model.predictor.is_exact:
        return model  # it is defined on these bins
    # The fit keeps the coarsest bins that its bands can use.
    if bandwidth >= coarse.min_bandwidth:
        source.bins = coarse
    elif 2 * BINS_PER_BANDWIDTH * BIN_TERMS * span / bandwidth < source.row_count:
        source.compute_bins(bandwidth / BINS_PER_BANDWIDTH, span, 0)
    return model


def _fit_on_moments(problem: Problem, source: DaskSource) -> FittedModel:
    """Fit, then replace the search's reusable features by those of the fit and of its bands."""
    model = fit_problem(problem)
    model = model._replace(predictor=model.factorize().make_predictor())
    source.moments = list(filter(None, [source.find_moments(model.parameters.kernel)]))
    if model.parameters.kernel.is_stationary and model.spec.rank is None:
        training = model.dataset.training
        SolverDispatcher(training, model.spec).factorize(undersmooth(training, model.parameters))
    return model


def fit_chunks(X: Any, y: Any, options: Options) -> FittedModel:
    _check_options(options)
    reader = ChunkReader(X, y, options.weights, options.missing == "drop")
    summary = _summarize_chunks(reader, options)
    dataset, options = problem = _load_problem(reader, summary, options)
    training = dataset.training
    if summary.row_count <= MAX_SUBSAMPLE_SIZE:
        training.source = LoadedChunks()
        return fit_problem(problem)

    solvers = SolverDispatcher(training, options.solver_spec)
    kernel = problem.make_tuning_config(solvers).kernels[0]
    solvers.check(kernel)
    if solvers.spec == AUTOMATIC and not has_linear_time_solver(kernel):
        name, rank = select_streaming_solver(kernel)
        options = options._replace(solver=name, rank=rank)
    preprocessing = chunks.Preprocessing(dataset.active, dataset.unit, training.center)
    source = training.source = DaskSource(*summary[:3], reader=reader, preprocessing=preprocessing)
    has_bins = has_linear_time_solver(kernel) and (
        options.solver not in SOLVERS or SOLVERS[options.solver].statistic == "bins"
    )
    model = (_fit_on_bins if has_bins else _fit_on_moments)(Problem(dataset, options), source)
    model.dataset.training.source = SufficientStatistics(*summary[:3], source.bins, source.moments)
    return model


def _predict_block(X: Any, fit: Any, derivative: int) -> Any:
    return fit.predict(X, derivative)


def predict_chunks(fit: Any, X: Any, derivative: int) -> Any:
    """Return ``fit.predict`` of each chunk of rows, lazily. A worker restores the fit once."""
    feature_count = len(fit.bandwidth)
    if X.ndim not in (1, 2) or (X.shape[1:] or (1,)) != (feature_count,):
        raise ValueError(f"X has shape {X.shape}, but shape (m, {feature_count}) is needed.")
    X = X[:, None] if X.ndim == 1 else X.rechunk({1: -1})
    is_matrix = derivative and feature_count > 1
    return X.map_blocks(
        _predict_block,
        delayed(fit, traverse=False),
        derivative,
        drop_axis=None if is_matrix else 1,
        meta=np.empty((0, 0) if is_matrix else 0),
    )
