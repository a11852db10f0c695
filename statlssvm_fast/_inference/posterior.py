"""The posterior of the curve, averaged over its model and parameters, as a finite mixture."""

from typing import NamedTuple

import numpy as np

from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._solvers import Factorization, Parameters, SolverDispatcher, SolverSpec
from statlssvm_fast._utils.typing import Array

BANDWIDTH_FACTOR = 0.8


def undersmooth(training: TrainingData, parameters: Parameters) -> Parameters:
    """A posterior covers on average over its prior. A rougher one covers more of the curves."""
    bandwidth = training.source.select_band_bandwidth(
        parameters.kernel.bandwidth * BANDWIDTH_FACTOR
    )
    return parameters.with_kernel_values(bandwidth=bandwidth)


class Component(NamedTuple):
    weight: float
    parameters: Parameters
    noise_variance: float | None = None
    """None for the value that maximizes the evidence at `parameters`."""

    def get_noise_variance(self, factorization: Factorization) -> float:
        if self.noise_variance is not None:
            return self.noise_variance
        dof = max(factorization.row_count - 1, 1)
        return max(factorization.evidence_terms[0], 0) / (self.parameters.gamma * dof)


class Posterior(NamedTuple):
    """The weights sum to one. The first component is a mode, and sets the critical value."""

    training: TrainingData
    spec: SolverSpec
    components: list[Component]
    dof: float
    """Of the estimate of the noise variance."""

    def factorize(self, component: Component) -> Factorization:
        return SolverDispatcher(self.training, self.spec).factorize(component.parameters)

    def compute_errors(self, X: Array, centers: list[Array], derivative: int = 0) -> list[Array]:
        """Return the root mean squared distance of the curve from `centers`, one for each axis."""
        squares = [np.zeros(len(X)) for _ in centers]
        solvers = SolverDispatcher(self.training, self.spec)
        for component in self.components:
            if not component.weight:
                continue
            factorization = solvers.factorize(component.parameters)
            predictor = factorization.make_predictor()
            noise_variance = component.get_noise_variance(factorization)
            for axis, (total, center) in enumerate(zip(squares, centers, strict=True)):
                values = np.square(predictor.predict(X, derivative, axis) - center)
                values += noise_variance * factorization.compute_variance(X, derivative, axis)
                total += component.weight * values
            del factorization  # frees a dense matrix before the next one is allocated
        return [np.sqrt(total) for total in squares]
