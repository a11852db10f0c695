"""The moments of the features, accumulated in one pass over the rows."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from statlssvm_fast._data.subsampling import MAX_SUBSAMPLE_SIZE
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._solvers.lowrank.features import (
    FeatureMap,
    TermFeatures,
    UncoveredRows,
    check_expected_rank,
    check_rank,
    estimate_rank,
    select_landmarks,
)
from statlssvm_fast._utils import linalg, threads
from statlssvm_fast._utils.typing import Array


class Moments(NamedTuple):
    """Weighted sums over the rows, about the weighted means."""

    weight: float
    means: Array
    mean_y: float
    gram: Array
    cross: Array
    squares: float


Pass: TypeAlias = tuple[Array, Array, list[UncoveredRows]]
"""The lower triangle of [B 1 y]ᵀQ[B 1 y], the points, and each term's uncovered rows of them."""


def stream(
    basis: FeatureMap, training: TrainingData, correlation: Autoregression | None = None
) -> Pass:
    """Accumulate the sums. Those of separate chunks are additive if they share `center`."""
    size, center = basis.rank + 2, training.center

    def accumulate(blocks: list[slice]) -> tuple[Array, list[list[UncoveredRows]]]:
        sums, uncovered = np.zeros((size, size), order="F"), []
        for rows in blocks:
            # Whitening a row takes its predecessors too.
            overlap = min(rows.start, correlation.order) if correlation else 0
            rows = slice(rows.start - overlap, rows.stop)
            block, misses = basis.features(training.X[rows], spare=2)
            block[:, -2], block[:, -1] = 1, training.y[rows] - center
            block = training.standardize(block, rows)
            if correlation:
                block = correlation.whiten(block)[overlap:]
            linalg.syrk(block.T, sums, 1, 1)
            if not basis.capped:
                uncovered.append([(rows.start + indices, values) for indices, values in misses])
        return sums, uncovered

    blocks = basis.split_rows(len(training))
    # Bound the group count, so that the memory of the partial sums does not grow with n.
    groups = max(1, min(len(blocks), max(threads.get_thread_budget(), min(32, 2**22 // size**2))))
    tasks = [blocks[k::groups] for k in range(groups)]
    parts = threads.run_parallel(accumulate, tasks, calls_blas=True)
    misses = zip(*(block for _, group in parts for block in group), strict=True)
    joined = [map(np.concatenate, zip(*term, strict=True)) for term in misses]
    total = sum((sums for sums, _ in parts[1:]), parts[0][0])
    return total, training.X, [(rows, unexplained) for rows, unexplained in joined]


def _center_sums(sums: Array, center: float) -> Moments:
    linalg.symmetrize(sums)
    weight = sums[-2, -2]
    means = sums[-2] / weight
    sums -= np.outer(means, sums[-2])
    gram = np.asfortranarray(sums[:-2, :-2])
    return Moments(weight, means[:-2], center + means[-1], gram, sums[:-2, -1], sums[-1, -1])


def _make_nystrom_features(kernel: Kernel, training: TrainingData, rank: int) -> FeatureMap:
    """Use random rows as landmarks, dividing `rank` equally between additive terms."""
    terms = list(kernel.terms)
    if rank < len(terms):
        raise ValueError(f"rank={rank} is too small for {len(terms)} additive terms.")
    count, bases = rank // len(terms), []
    for term in terms:
        pool = training.subsample_order[: min(4 * count, MAX_SUBSAMPLE_SIZE)]
        unique_rows = np.unique(term.select_columns(training.X[pool]), axis=0, return_index=True)[1]
        bases.append(TermFeatures.among(term, training.X, pool[np.sort(unique_rows)[:count]]))
    return FeatureMap(kernel, bases, capped=True)


def compute_moments(
    kernel: Kernel,
    training: TrainingData,
    cap: int | None = None,
    correlation: Autoregression | None = None,
    run: Callable[[FeatureMap, TrainingData, Autoregression | None], Pass] = stream,
) -> tuple[FeatureMap, Moments]:
    """Return features that cover every row, or have rank at most `cap`, and their moments."""
    is_linear = not kernel.terms
    if cap is not None and is_linear and cap < training.feature_count:
        raise ValueError(
            f"rank={cap} is too small for a linear kernel on {training.feature_count} inputs."
        )
    if cap is None or is_linear or estimate_rank(kernel, training) <= cap:
        check_expected_rank(kernel, training)
        basis = FeatureMap(kernel, [select_landmarks(t, training) for t in kernel.terms])
        while cap is None or basis.rank <= cap:
            check_rank(basis.rank, training.total_row_count)
            sums, points, uncovered = run(basis, training, correlation)
            pairs = zip(basis.terms, uncovered, strict=True)
            terms = [term.extended(points, *misses) for term, misses in pairs]
            if terms == basis.terms:
                return basis, _center_sums(sums, training.center)
            basis = FeatureMap(kernel, terms)
    assert cap is not None
    basis = _make_nystrom_features(kernel, training, cap)
    return basis, _center_sums(run(basis, training, correlation)[0], training.center)
