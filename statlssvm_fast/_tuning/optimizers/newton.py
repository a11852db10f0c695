"""The nearest optimum of an objective, by damped Newton steps on the evidence's information.

The information costs little beyond the gradient, and the method needs a third of the
factorizations that L-BFGS does.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from statlssvm_fast._solvers import Parameters
from statlssvm_fast._tuning.objective import Objective, TuningResult
from statlssvm_fast._tuning.search_space import SearchSpace, TunableFlags
from statlssvm_fast._utils.typing import Array, Mask

_MAX_STEP_COUNT = 80
_MAX_STEP_LENGTH = 2.0


class _QuadraticModel(NamedTuple):
    """A quadratic model of the deviance, in coordinates (exp(power × step) − 1) / power.

    Logs suit a well-identified parameter. The deviance is nearly linear in a power of a parameter
    that has little effect: a model in logs would converge slowly to zero effect, and overshoot
    when the effect grows.
    """

    gradient: Array
    curvature: Array
    powers: Array
    insensitivity: Array
    """From 0 to 1: how little effect each parameter has."""

    def compute_step(self, damping: float, step_bounds: Array) -> tuple[Array, float]:
        """Return the step in logs, within `step_bounds`, and its predicted reduction."""
        # Damping in proportion to the gradient bounds each step, whatever its scale.
        gradient = self.gradient
        matrix = self.curvature + np.diag(damping * (1 - self.insensitivity) * np.abs(gradient))
        lower, upper = np.expm1(self.powers * step_bounds) / self.powers
        step, is_free = np.zeros(len(gradient)), np.ones(len(gradient), bool)
        while is_free.any():
            step[is_free] = 0
            try:
                rhs = -(gradient + matrix @ step)[is_free]
                step[is_free] = np.linalg.solve(matrix[is_free][:, is_free], rhs)
            except LinAlgError:
                step[is_free] = np.nan
            if not np.isfinite(step).all():  # the objective is constant to rounding
                return np.zeros(len(step)), 0.0
            clipped = np.minimum(np.maximum(step, lower), upper)
            if (clipped == step).all():
                break
            worst = np.argmax(np.abs(clipped - step) / (np.abs(step) + 1e-300))
            step[worst], is_free[worst] = clipped[worst], False
        predicted_reduction = -step @ (gradient + self.curvature @ step / 2)
        return np.log1p(self.powers * step) / self.powers, float(predicted_reduction)


def _apply_bfgs_updates(
    information: Array, secants: list[tuple[Array, Array]], is_identified: Mask
) -> Array:
    """Make the curvature agree with the last steps' changes of gradient."""
    for step, change in secants:
        step = step * is_identified
        expected = information @ step
        change, curvature = np.where(is_identified, change, expected), step @ expected
        if not curvature > 1e-6:
            continue
        if step @ change < 0.3 * curvature:  # Powell's damping keeps the matrix positive definite
            fraction = 0.7 * curvature / (curvature - step @ change)
            change = fraction * change + (1 - fraction) * expected
        information = information + change[:, None] * (change / (step @ change))
        information -= expected[:, None] * (expected / curvature)
    return information


def _project_gradient(
    gradient: Array, information: Array, space: SearchSpace, tunable: TunableFlags
) -> tuple[Array, Array, Array]:
    """Return both in the coordinates of `space`, and the insensitivity of each coordinate."""
    information = space.directions @ information @ space.directions.T
    diagonal = np.abs(information.diagonal())
    # The bandwidth of a term with zero amplitude is not identified, so it gets a ridge.
    ridge = 1e-3 * tunable.has("amplitude") * (space.powers < 0) + 1e-200
    np.fill_diagonal(information, diagonal * (1 + 1e-6) + ridge)
    # An effect with one well-determined degree of freedom has an information of power².
    insensitivity = np.maximum(1 / (1 + (5 * diagonal / space.powers**2) ** 2), 1e-6)
    return space.directions @ gradient, information, insensitivity


def minimize_newton(
    objective: Objective,
    start: Parameters,
    tunable: TunableFlags,
    tolerance: float,
    abort_threshold: float = np.inf,
) -> TuningResult:
    """Stop when the predicted reduction in deviance is at most `tolerance`, or when the objective
    cannot fall below `abort_threshold`.
    """
    space = SearchSpace(start, tunable, objective.training)
    point = trial = space.origin
    best, model, damping, predicted = TuningResult(start), None, 0.5, np.inf
    secants: list[tuple[Array, Array]] = []

    for _ in range(_MAX_STEP_COUNT):
        evaluation = objective.evaluate(space.decode(trial), may_fail=model is not None)
        reduction = (best.value - evaluation.value) * objective.deviance_scale
        if reduction > 0:
            best = objective.make_result(evaluation)
            if max(reduction, predicted) < 2 * tolerance:
                return best
            gradient, information, insensitivity = _project_gradient(
                *objective.compute_gradient(evaluation), space, tunable
            )
            if model is not None:
                secants = [*secants[-1:], (trial - point, gradient - model.gradient)]
                damping *= (
                    0.5 if reduction > 0.6 * predicted else 1 if reduction > predicted / 4 else 2
                )
            curvature = _apply_bfgs_updates(information, secants, insensitivity < 0.2)
            model = _QuadraticModel(
                gradient, curvature, insensitivity * space.powers, insensitivity
            )
            point, radius = trial, _MAX_STEP_LENGTH * (1 + insensitivity)
        else:
            damping = 4 * max(damping, 0.25)
            radius = np.minimum(radius, np.abs(trial - point).max()) / 2
        del evaluation  # frees the matrix before the next one is allocated
        assert model is not None
        step_bounds = (
            np.maximum(space.lower - point, -radius),
            np.minimum(space.upper - point, radius),
        )
        step, predicted = model.compute_step(damping, np.array(step_bounds))
        trial = point + step
        if not predicted > tolerance or best.value - 4 * predicted > abort_threshold:
            return best
    return best._replace(converged=False)
