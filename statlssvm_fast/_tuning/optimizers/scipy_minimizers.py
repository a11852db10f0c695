"""SciPy's local minimizers, for objectives that have no information matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statlssvm_fast._solvers import Parameters
from statlssvm_fast._tuning.objective import Objective, TuningResult, select_best
from statlssvm_fast._tuning.search_space import SearchSpace, TunableFlags
from statlssvm_fast._utils.typing import Array

_DIFFERENCE_STEP = 1e-4
_SIMPLEX_EDGE = 0.4
_DEVIANCE_TOLERANCE = 0.02


def run_nelder_mead(
    function: Callable[[Array], float], start: Array, lower: Array, upper: Array, precision: float
) -> Any:
    """Return SciPy's result. At a `precision` of 1, the tolerances suit the log of a score."""
    from scipy.optimize import Bounds, minimize

    edges = np.diag(np.where(start + _SIMPLEX_EDGE > upper, -_SIMPLEX_EDGE, _SIMPLEX_EDGE))
    options: Any = {
        "initial_simplex": start + np.vstack([np.zeros(len(start)), edges]),
        "xatol": 0.1 / precision,
        "fatol": 3e-4 / precision,
        "maxfev": int(60 * len(start) * precision**0.25),
        "adaptive": len(start) > 2,
    }
    return minimize(
        function, start, method="Nelder-Mead", bounds=Bounds(lower, upper), options=options
    )


def minimize_simplex(
    objective: Objective,
    start: Parameters,
    tunable: TunableFlags,
    precision: float = 1.0,
    scale: float = 1.0,
    space: SearchSpace | None = None,
) -> TuningResult:
    """Minimize `scale` times the objective. The bounds are those of `space`, if it is given."""
    space = space or SearchSpace(start, tunable, objective.training)
    if not len(space.origin):
        return TuningResult(start)
    found = run_nelder_mead(
        lambda point: scale * objective.evaluate(space.decode(point)).value,
        space.encode(start), space.lower, space.upper, precision,
    )  # fmt: skip
    return TuningResult(space.decode(found.x), found.fun / scale, bool(found.success))


def minimize_lbfgs(objective: Objective, start: Parameters, tunable: TunableFlags) -> TuningResult:
    """L-BFGS-B on forward differences."""
    from scipy.optimize import Bounds, minimize

    space = SearchSpace(start, tunable, objective.training)
    if not len(space.origin):
        return objective.measure(start)
    scale = min(objective.deviance_scale, 300)
    trials: list[TuningResult] = []
    history: list[float] = []

    def compute_value_and_gradient(point: Array) -> tuple[float, Array]:
        points = [point, *(point + _DIFFERENCE_STEP * np.eye(len(point)))]
        trials.extend(objective.measure(space.decode(shifted)) for shifted in points)
        # SciPy's tolerance is relative, so the values are measured from the first.
        values = scale * (
            np.array([trial.value for trial in trials[-len(points) :]]) - trials[0].value
        )
        return values[0], (values[1:] - values[0]) / _DIFFERENCE_STEP

    def stop_on_stagnation(_: Any) -> None:
        history.append(scale * select_best(trials).value)
        if len(history) > 2 and history[-3] - history[-1] < _DEVIANCE_TOLERANCE:
            raise StopIteration

    options = {"ftol": 1e-6, "gtol": 0.02, "maxfun": 40 + 5 * len(space.origin), "maxls": 6}
    found = minimize(  # type: ignore[call-overload]
        compute_value_and_gradient, space.origin, jac=True, method="L-BFGS-B",
        bounds=Bounds(space.lower, space.upper), callback=stop_on_stagnation, options=options,
    )  # fmt: skip
    return select_best(trials)._replace(converged=found.status != 1)
