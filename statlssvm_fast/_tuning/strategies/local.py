"""The evidence's nearest optimum, for problems where a cheaper search gives a good start."""

from dataclasses import replace

import numpy as np

from statlssvm_fast._data.source import IN_MEMORY
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels.sums import MAX_TERM_BANDWIDTH
from statlssvm_fast._solvers import AUTOMATIC, EXACT, Parameters, SolverDispatcher
from statlssvm_fast._tuning.config import Search, TuningConfig, make_initial_parameters
from statlssvm_fast._tuning.objective import EvidenceObjective, TuningResult
from statlssvm_fast._tuning.optimizers.newton import minimize_newton
from statlssvm_fast._tuning.search_space import TunableFlags
from statlssvm_fast._tuning.strategies.univariate import fit_univariate, tune_rbf

# A term starts with a nonzero amplitude if it reduces the deviance by more than noise usually does.
_MIN_TERM_DEVIANCE_REDUCTION = 4.0


def get_tolerance(row_count: int) -> float:
    """Return the smallest reduction in deviance that justifies another factorization."""
    return min(0.5, max(0.02, row_count / 8000))


def make_search_objective(solvers: SolverDispatcher) -> EvidenceObjective:
    """A search compares exact solutions, whichever solver makes the final fit."""
    spec = EXACT if solvers.may_approximate else solvers.spec
    return EvidenceObjective(SolverDispatcher(solvers.training, spec, is_searching=True))


def refine(solvers: SolverDispatcher, start: Parameters, tunable: TunableFlags) -> TuningResult:
    if tunable.has("amplitude"):  # a search in logs cannot start from zero
        start = start.with_kernel_values(amplitude=np.maximum(start.kernel.amplitude, 1e-100))
    tolerance = get_tolerance(solvers.training.total_row_count)
    return minimize_newton(make_search_objective(solvers), start, tunable, tolerance)


def _backfit_terms(training: TrainingData, config: TuningConfig) -> Parameters:
    """Tune each term on its partial residuals. The first sweep only removes the other terms."""
    bandwidths, gammas = np.empty((2, training.feature_count))
    terms: list = [0.0] * training.feature_count
    residuals = training.y - training.center
    for _ in range(2):
        for axis, max_bandwidth in enumerate(MAX_TERM_BANDWIDTH * training.ranges):
            residuals += terms[axis]
            fit = fit_univariate(training, axis, residuals, max_bandwidth)
            bandwidths[axis], gammas[axis], _, terms[axis] = fit
            if fit.deviance_reduction < _MIN_TERM_DEVIANCE_REDUCTION:
                bandwidths[axis], gammas[axis] = max_bandwidth / 2, 0.01 / training.weight_sum
                terms[axis] = 0.0
            residuals -= terms[axis]
    kernel = config.kernels[0].with_values(bandwidth=bandwidths)
    gamma = config.gamma or gammas.max() / (kernel.amplitude.max() or 1.0)
    if config.tunable.has("amplitude"):
        kernel = kernel.with_values(amplitude=gammas / gamma)
    return Parameters(kernel, gamma)


def is_applicable(solvers: SolverDispatcher, config: TuningConfig) -> bool:
    training, kernel, tunable = solvers.training, config.kernels[0], config.tunable
    if config.initial or training.is_subsample or not kernel.hyperparameter_names:
        return True
    if len(kernel.amplitude):
        return tunable.has("bandwidth") and not tunable.tied
    return tunable.has("bandwidth") and training.feature_count == 1


def run(solvers: SolverDispatcher, config: TuningConfig, search: Search) -> list[TuningResult]:
    training, kernel = solvers.training, config.kernels[0]
    if config.initial:
        start = config.initial
    elif training.is_subsample:
        subsample = SolverDispatcher(replace(training, source=IN_MEMORY), AUTOMATIC)
        start = search(subsample, config)[0].parameters
    elif not kernel.hyperparameter_names:
        start = make_initial_parameters(training, config)
    elif len(kernel.amplitude):
        start = _backfit_terms(training, config)
    else:
        start = tune_rbf(solvers, config).parameters
        start = start._replace(kernel=kernel.with_bandwidth_of(start.kernel))
    return [refine(solvers, start, config.tunable)]
