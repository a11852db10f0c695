"""The evidence's optimum in linear time, for training data too large to factorize at every step.

A random subsample shows the wide scales and hides the short ones. Neighborhoods of rows show
those, so the search continues on the summed evidence of a few neighborhoods.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.subsampling import MAX_SUBSAMPLE_SIZE
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers import Factorization, Parameters, SolverDispatcher, cost_model
from statlssvm_fast._solvers.approximation_error import compute_validation_errors
from statlssvm_fast._solvers.base import GradientTerms
from statlssvm_fast._solvers.selection import STREAMING
from statlssvm_fast._tuning.config import Search, TuningConfig
from statlssvm_fast._tuning.criteria import compute_deviance
from statlssvm_fast._tuning.objective import (
    Evaluation,
    EvidenceObjective,
    Objective,
    TuningResult,
    select_best,
)
from statlssvm_fast._tuning.optimizers.newton import minimize_newton
from statlssvm_fast._tuning.strategies.local import refine
from statlssvm_fast._tuning.strategies.progressive_sampling import (
    convert_parameters,
    convert_to_other_kernels,
    optimize_candidates,
)
from statlssvm_fast._tuning.strategies.restarts import generate_narrower_starts
from statlssvm_fast._tuning.strategies.univariate import tune_rbf
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.memory import TooLargeError
from statlssvm_fast._utils.typing import Array, Indices

INITIAL_ROW_COUNT = 800
_FINAL_ROW_COUNT = 2500
_NEIGHBORHOOD_COUNT = 48
_NEIGHBORHOOD_SIZE = 220
_CONDITIONING_SIZE = 100
_TOLERANCE = 2.0


class _ConditionalEvidence:
    """The sum of each neighborhood's evidence given its outermost rows, with one σ for all.

    Without the conditioning, each neighborhood would be penalized again for the prior variance at
    wide scales, and the search would shrink that variance.
    """

    def __init__(self, pairs: list[list[Factorization]]) -> None:
        self._pairs = pairs
        self.row_count = 1 + sum(joint.row_count - given.row_count for joint, given in pairs)
        joint, given = np.sum([[part.evidence_terms for part in pair] for pair in pairs], axis=0)
        self.evidence_terms = joint[0] - given[0], joint[1] - given[1]

    def compute_gradient_terms(self) -> GradientTerms:
        def subtract_terms(pair: list[Factorization]) -> list[Array]:
            joint, given = (part.compute_gradient_terms() for part in pair)
            return [left - right for left, right in zip(joint, given, strict=True)]

        terms = threads.run_parallel(subtract_terms, self._pairs, calls_blas=True)
        traces, forms, products = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
        # A difference of information matrices may be indefinite, which a Newton step cannot use.
        explained = np.outer(forms, forms) / self.evidence_terms[0]
        scales = np.sqrt(np.abs((products - explained).diagonal())) + 1e-150
        values, vectors = np.linalg.eigh((products - explained) / scales / scales[:, None])
        vectors *= scales[:, None]
        return GradientTerms(traces, forms, explained + (vectors * np.abs(values)) @ vectors.T)


class _CompositeObjective(Objective):
    """The deviance of the neighborhoods around the rows `centers`, in units of `bandwidth`."""

    def __init__(self, training: TrainingData, centers: Indices, bandwidth: Array) -> None:
        from scipy.spatial.distance import cdist

        super().__init__(training)
        points = (training.X - training.X[0]) / bandwidth

        def select_neighborhood(center: int) -> tuple[TrainingData, TrainingData]:
            distances = cdist(points[center, None], points, "sqeuclidean")[0]
            radius = np.partition(distances, _NEIGHBORHOOD_SIZE)[_NEIGHBORHOOD_SIZE]
            rows = np.flatnonzero(distances <= radius)
            # Ties in distance are broken by the subsample keys, so the row order has no effect.
            rows = rows[np.lexsort((training.subsample_keys[rows], distances[rows]))]
            rows = rows[:_NEIGHBORHOOD_SIZE]
            return training.take(rows), training.take(rows[-_CONDITIONING_SIZE:])

        self._neighborhoods = threads.run_parallel(select_neighborhood, centers.tolist())
        self.is_degenerate = all(joint.is_degenerate for joint, _ in self._neighborhoods)
        """Whether X or y is constant in every neighborhood, as for replicates of a discrete X."""

    def _compute(self, parameters: Parameters) -> Evaluation:
        evidence = _ConditionalEvidence(
            threads.run_parallel(
                lambda pair: [SolverDispatcher(rows).factorize(parameters) for rows in pair],
                self._neighborhoods,
                calls_blas=True,
            )
        )
        return Evaluation(parameters, compute_deviance(evidence), evidence)


class _ValidatedCandidate(NamedTuple):
    squared_errors: Array
    result: TuningResult


def _tune_on_neighborhoods(
    training: TrainingData, wide: TuningResult, config: TuningConfig, subsample: Indices
) -> _ValidatedCandidate | None:
    """Return None if the neighborhoods show nothing that the subsample's optimum `wide` lacks."""
    tunable, centers = config.tunable, subsample[-2 * _NEIGHBORHOOD_COUNT :].reshape(2, -1)
    starts, candidates = [wide.parameters], []
    if tunable.has("bandwidth") and wide.predictor:  # a feature may matter only at short range
        rows = training.take_subsample(cost_model.MAX_REFINEMENT_ROW_COUNT)
        starts += list(generate_narrower_starts(rows, wide, tunable))[-1:]

    def add_candidate(result: TuningResult) -> None:
        errors = compute_validation_errors(training, result.parameters, subsample)
        candidates.append(_ValidatedCandidate(errors, result))

    def get_best_candidate() -> _ValidatedCandidate | None:
        return min(candidates, key=lambda candidate: candidate.squared_errors.sum(), default=None)

    for start in starts:
        objective = _CompositeObjective(training, centers[0], start.kernel.bandwidth)
        if objective.is_degenerate:
            continue
        if start is not wide.parameters:  # from too wide a bandwidth, a descent widens it further
            narrowed = (
                start.with_kernel_values(bandwidth=start.kernel.bandwidth * factor)._replace(
                    gamma=start.gamma * factor ** tunable.has("gamma")
                )
                for factor in (1, 0.5, 0.25)
            )
            start = select_best(map(objective.measure, narrowed)).parameters
        result = minimize_newton(objective, start, tunable, _TOLERANCE)
        if (
            objective.measure(wide.parameters).value - result.value
            > 20 + 4 * training.feature_count
        ):
            add_candidate(result)
    if first := get_best_candidate():
        # The bandwidths define the distances, so the neighborhoods are selected again.
        start = first.result.parameters
        objective = _CompositeObjective(training, centers[1], start.kernel.bandwidth)
        if not objective.is_degenerate:
            result = minimize_newton(objective, start, tunable, _TOLERANCE)
            starts = convert_to_other_kernels(result.parameters, config)
            add_candidate(
                optimize_candidates(objective, [result], starts, tunable, _TOLERANCE, True)[0]
            )
    return get_best_candidate()


def _tune_on_subsamples(
    solvers: SolverDispatcher, config: TuningConfig, search: Search
) -> list[TuningResult]:
    training = solvers.training
    subsample = training.draw_subsample(MAX_SUBSAMPLE_SIZE, config.seed)
    if training.feature_count == 1 and config.tunable.has("bandwidth"):
        start = convert_parameters(tune_rbf(solvers, config).parameters, config.kernels[0])
        wide = [TuningResult(start)]
    else:
        wide = search(SolverDispatcher(training.take(subsample[:INITIAL_ROW_COUNT])), config)
    if candidate := _tune_on_neighborhoods(training, wide[0], config, subsample):
        # Neighborhoods can misjudge the wide scales, so held-out rows decide.
        wide_errors = compute_validation_errors(training, wide[0].parameters, subsample)
        reductions = wide_errors - candidate.squared_errors
        if reductions.sum() > 1.5 * np.linalg.norm(reductions):
            return [candidate.result]
    final = SolverDispatcher(training.take(subsample[:_FINAL_ROW_COUNT]), is_searching=True)
    starts = [result.parameters for result in wide]
    return optimize_candidates(EvidenceObjective(final), [], starts, config.tunable, 1.0, False)


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    is_small = len(solvers.training) <= cost_model.MAX_FULLY_TUNED_ROW_COUNT
    return (
        solvers.may_approximate
        and config.kernels[0].is_local
        and not (is_small and solvers.fits_dense_matrix)
    )


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    training, results = solvers.training, _tune_on_subsamples(solvers, config, search)
    # Among kernels of similar evidence, one of low rank can be refined exactly on many more rows.
    for start in (result.parameters for result in results):
        rank = start.kernel.estimate_rank(training.extents, len(training))
        if start.kernel.has_low_rank and rank < cost_model.MAX_AUTOMATIC_EXACT_RANK / 2:
            rows = training
            if len(training) > 2 * cost_model.MAX_REFINEMENT_ROW_COUNT:
                rows = training.take_subsample(cost_model.MAX_REFINEMENT_ROW_COUNT)
            with suppress(TooLargeError):
                result = refine(SolverDispatcher(rows, STREAMING), start, config.tunable)
                return [result if rows is training else result.discard_predictor()]
    return [results[0].discard_predictor()]
