"""Features B with K = BBᵀ to rounding on the training rows, by pivoted Cholesky of each term.

With landmarks Z and RRᵀ = k(Z, Z), a term's features are R⁻¹k(Z, x). They interpolate any wider
kernel of the same family too, so a search can reuse one pass over the rows for many bandwidths.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from statlssvm_fast._compiled import kernels as compiled
from statlssvm_fast._compiled import lapack
from statlssvm_fast._data.training_data import TrainingData, select_spread_rows
from statlssvm_fast._kernels import Kernel, LinearKernel
from statlssvm_fast._kernels.base import Term
from statlssvm_fast._utils import linalg, memory, threads
from statlssvm_fast._utils.typing import Array, Indices

MAX_RANK = 4000

# Unexplained fractions of k(x, x): where pivoting stops, and the maximum for a covered row.
_PIVOT_TOLERANCE = 1e-14
_COVERAGE_TOLERANCE = 2e-12
_VALUES_PER_BLOCK = 100_000  # of features, so that they stay in the second-level cache
_ADVICE = (
    "It suits wide bandwidths on additive models or on two or three inputs. "
    'Use solver="auto", a cap such as rank=1000, or a wider bandwidth.'
)

UncoveredRows: TypeAlias = tuple[Indices, Array]
"""The rows that the landmarks do not cover, and the unexplained fraction of k(x, x) at each."""
_NO_ROWS: UncoveredRows = np.zeros(0, np.intp), np.zeros(0)


def estimate_rank(kernel: Kernel, training: TrainingData) -> float:
    return kernel.estimate_rank(training.extents, len(training))


def _factorize_pivoted(kernel: Kernel, points: Array) -> tuple[Indices, Array]:
    """An order of the points, and F with FFᵀ = k(points, points) in that order."""
    matrix = kernel.compute_triangle(points)
    with threads.limit_threads(1 if len(points) > lapack.MAX_SYRK_ORDER else None):
        order, rank = linalg.pstrf(matrix, _PIVOT_TOLERANCE * matrix[0, 0])
    return order, np.tril(matrix[:, :rank])


class TermFeatures:
    """The features of one term. ``inverse`` is R⁻¹, and ``candidates`` the rows that were tried."""

    def __init__(
        self, term: Term, landmarks: Array, inverse: Array, candidates: Indices = _NO_ROWS[0]
    ) -> None:
        self.term, self.landmarks, self.inverse = term, landmarks, inverse
        self.candidates, self.rank = candidates, len(landmarks)
        self._inverse_bandwidth = 1 / term.kernel.bandwidth

    @classmethod
    def among(cls, term: Term, X: Array, candidates: Indices) -> "TermFeatures":
        memory.require_memory(2 * len(candidates) ** 2, "The low-rank solver", _ADVICE)
        points = term.select_columns(X[candidates])
        order, factor = _factorize_pivoted(term.kernel, points)
        inverse = np.asfortranarray(factor[: factor.shape[1]])
        linalg.invert_factor(inverse)
        return cls(term, points[order[: len(inverse)]], inverse, candidates)

    def fill(self, X: Array, out: Array, derivative: int = 0, axis: int = 0) -> UncoveredRows:
        """Writes the features, column-major."""
        kernel, tolerance = self.term.kernel, _COVERAGE_TOLERANCE * 30**derivative
        points = X[:, self.term.columns]
        unexplained = compiled.compute_features(
            kernel.name, self._inverse_bandwidth, self.landmarks, self.inverse, points,
            out.T, derivative, axis, kernel.get_prior_variance(derivative, axis), tolerance,
        )  # fmt: skip
        if unexplained is None:
            return _NO_ROWS
        rows = np.flatnonzero(unexplained > tolerance)
        return rows, unexplained[rows]

    def extended(self, X: Array, rows: Indices, unexplained: Array) -> "TermFeatures":
        """Add candidates from the uncovered `rows`: the worst covered, and a strided subset."""
        is_new = ~np.isin(rows, self.candidates) if len(rows) else np.zeros(0, bool)
        rows = rows[is_new][np.argsort(-unexplained[is_new])]
        if not len(rows):
            return self
        count = self.rank + 50
        chosen = [self.candidates, rows[:count], rows[:: len(rows) // count + 1]]
        return self.among(self.term, X, np.unique(np.concatenate(chosen)))

    def loadings(self, term: Term) -> Array:
        """T such that BT are features of this term at its own, no narrower, bandwidth."""
        root = math.sqrt(term.amplitude)
        if np.array_equal(term.kernel.bandwidth, self.term.kernel.bandwidth):
            return root * np.eye(self.rank)
        order, factor = _factorize_pivoted(term.kernel, self.landmarks)
        loadings = np.empty(factor.shape, order="F")
        loadings[order] = factor
        linalg.apply_triangular(self.inverse, loadings, False, alpha=root)
        return loadings

    def slopes(self, term: Term) -> Iterator[Array]:
        """For each of the term's log bandwidths, C such that ∂K = BCBᵀ."""
        for axis in range(self.landmarks.shape[1]):
            derivative = term.kernel.compute_matrix(self.landmarks, self.landmarks, None, 1, axis)
            derivative *= self.landmarks[:, axis] - self.landmarks[:, axis, None]
            linalg.apply_triangular(self.inverse, derivative.T, False, alpha=term.amplitude)
            linalg.apply_triangular(self.inverse, derivative.T, False, True, True)
            yield derivative


def check_rank(rank: float, row_count: int) -> None:
    if rank > MAX_RANK:
        operation = (
            f"An exact low-rank fit of {row_count:,} rows, with a rank of {rank:,.0f} or more,"
        )
        raise memory.make_memory_error(
            8 * rank**2, operation, f"Its rank is limited to {MAX_RANK:,}. {_ADVICE}"
        )


def check_expected_rank(kernel: Kernel, training: TrainingData) -> None:
    """Raise if the estimated rank clearly exceeds `MAX_RANK`. A Matérn kernel's rank is n."""
    rank = estimate_rank(kernel, training)
    check_rank(rank / 1.5 if kernel.smoothness == math.inf else rank, len(training))


def select_landmarks(term: Term, training: TrainingData) -> TermFeatures:
    """Select landmarks that cover a subset of the rows. The full pass checks the others."""
    X, n = training.X, len(training)
    expected = term.kernel.estimate_rank(training.extents[term.columns], n)
    extremes = training.extremes[:, term.columns].ravel()
    count = int(min(1.5 * expected, MAX_RANK + 1)) + 80
    basis = TermFeatures.among(term, X, np.union1d(select_spread_rows(n, count), extremes))
    probe = select_spread_rows(n, 6 * count)
    while len(probe) < n / 2:
        check_rank(basis.rank, n)
        rows, unexplained = basis.fill(X[probe], np.empty((len(probe), basis.rank), order="F"))
        if basis is (basis := basis.extended(X, probe[rows], unexplained)):
            break
    return basis


@dataclass(eq=False)
class FeatureMap:
    """All terms' features, side by side."""

    kernel: Kernel
    terms: list[TermFeatures]
    capped: bool = False
    """Whether a rank limit makes the features approximate."""

    def __post_init__(self) -> None:
        ends = np.cumsum([term.rank for term in self.terms]).tolist()
        self.columns = [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)]
        self.rank = ends[-1] if ends else len(self.kernel.bandwidth)

    def get_term_axis(self, axis: int) -> int:
        """Return the index of feature `axis` within its term."""
        return axis if len(self.terms) == 1 else 0

    def split_rows(self, row_count: int) -> list[slice]:
        return threads.split_rows(
            row_count, self.rank * (self.rank + 50), max(512, _VALUES_PER_BLOCK // self.rank)
        )

    def features(
        self, X: Array, derivative: int = 0, axis: int = 0, spare: int = 0
    ) -> tuple[Array, list[UncoveredRows]]:
        """Column-major features with ``spare`` more columns, and each term's uncovered rows."""
        out, uncovered = np.empty((len(X), self.rank + spare), order="F"), []
        if isinstance(self.kernel, LinearKernel):
            out[:, : self.rank] = self.kernel.compute_features(X, derivative, axis)
        for k, (term, columns) in enumerate(zip(self.terms, self.columns, strict=True)):
            if derivative and len(self.terms) > 1 and k != axis:
                out[:, columns] = 0
                uncovered.append(_NO_ROWS)
            else:
                uncovered.append(
                    term.fill(X, out[:, columns], derivative, self.get_term_axis(axis))
                )
        return out, uncovered

    def combine(self, k: int, X: Array, coefficients: Array) -> Array:
        """Term k's features times coefficients, for rows known to be covered: a kernel sum."""
        basis = self.terms[k]
        dual = linalg.multiply(basis.inverse.T, coefficients[self.columns[k]])
        return basis.term.kernel.apply(basis.term.select_columns(X), basis.landmarks, dual)

    def loadings(self, kernel: Kernel) -> list[tuple[slice, Array]]:
        """Each term's columns and loadings."""
        if not self.terms:
            return [(slice(self.rank), np.diag(self.kernel.bandwidth / kernel.bandwidth))]
        triples = zip(self.columns, self.terms, kernel.terms, strict=True)
        return [(columns, basis.loadings(term)) for columns, basis, term in triples]
