"""The toolbox manual's estimate of a fit's bias."""

from dataclasses import replace

import numpy as np

from statlssvm_fast._kernels.stationary import PilotKernel
from statlssvm_fast._solvers import AUTOMATIC, EXACT, Parameters, SolverDispatcher
from statlssvm_fast._tuning import tune
from statlssvm_fast._tuning.config import TuningConfig
from statlssvm_fast._utils.typing import Array

# benchmarks/coverage_study.py sets these, for the smallest width that still covers.
_MIN_SCALED_GAMMA = 10.0
_PILOT_BANDWIDTH_FACTOR = 0.5


class DoubleSmoothing:
    """bias(x) = l(x)ᵀm̃ − m̃(x), for a pilot m̃ with a fourth-order kernel, tuned by itself."""

    def __init__(self, solvers: SolverDispatcher, parameters: Parameters) -> None:
        training, kernel = solvers.training, PilotKernel(parameters.kernel.bandwidth)
        pilot_solvers = SolverDispatcher(training, EXACT if parameters.correlation else AUTOMATIC)
        pilot_solvers.check(kernel)
        config = TuningConfig.for_model(parameters._replace(kernel=kernel))
        tuned = tune(pilot_solvers, config).parameters
        # A pilot as smooth as the fit shares its bias, and so hides it.
        bandwidth, min_gamma = tuned.kernel.bandwidth, _MIN_SCALED_GAMMA / training.total_weight
        if tuned.gamma < min_gamma:
            tuned, bandwidth = (
                tuned._replace(gamma=min_gamma),
                np.minimum(bandwidth, training.extents),
            )
        tuned = tuned.with_kernel_values(bandwidth=bandwidth * _PILOT_BANDWIDTH_FACTOR)
        self.pilot = pilot_solvers.factorize(tuned).make_predictor()
        smoothed = SolverDispatcher(
            replace(training, y=self.pilot.predict(training.X)), solvers.spec
        )
        self.smoothed = smoothed.factorize(parameters).make_predictor()

    def evaluate(self, X: Array, derivative: int, axis: int) -> Array:
        return self.smoothed.predict(X, derivative, axis) - self.pilot.predict(X, derivative, axis)
