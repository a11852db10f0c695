"""The five cost functions, and ``tunelssvm``, which minimises one of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from statlssvm_fast._compiled.criteria import LOSSES
from statlssvm_fast._fitting.options import DEFAULT_FOLD_COUNT, check_options
from statlssvm_fast._fitting.problem import make_problem
from statlssvm_fast._fitting.robust_cross_validation import (
    RobustTuningResult,
    tune_by_robust_cross_validation,
)
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.progress import Progress
from statlssvm_fast._utils.typing import CostName, Loss, ToolboxWeights, Unset
from statlssvm_fast._utils.validation import check_count
from statlssvm_fast.toolbox import _functions
from statlssvm_fast.toolbox._conventions import WEIGHTS, choice, given
from statlssvm_fast.toolbox._model import Model, check_model

_CRITERIA = {
    "crossval": "kfold",
    "leaveoneout": "loo",
    "gcrossval": "gcv",
    "crossval2lp1": "block",
    "rcrossval": "kfold",
}


def _make_cost_options(costfun: str, costargs: Any, seed: Any) -> dict[str, Any]:
    arguments = given(costargs, ())
    arguments = list(arguments) if isinstance(arguments, list | tuple) else [arguments]
    names = ["folds", "loss"] if _CRITERIA[costfun] == "kfold" else ["loss"]
    if len(arguments) > len(names) or isinstance(costargs, set):
        example = "(10, 'mse')" if len(names) == 2 else "('mse',)"
        raise ValueError(
            f"costargs of {costfun} is a tuple such as {example}, but is {costargs!r}."
        )
    named = dict(zip(names, map(given, arguments), strict=False))
    loss = given(named.get("loss"), "mae" if costfun == "rcrossval" else "mse")
    loss = next((name for name in LOSSES if loss is getattr(_functions, name)), loss)
    folds = named.get("folds")
    if folds is not None:
        folds = check_count("The number of folds in costargs", folds, 2)
    return {"criterion": _CRITERIA[costfun], "loss": loss, "folds": folds, "seed": seed}


def _tune_reweighted(
    model: Model, options: dict[str, Any], wfun: Any, delta: Any = None
) -> RobustTuningResult:
    robust = WEIGHTS[choice("wfun", wfun, WEIGHTS, "wmyriad")]
    constant = delta if robust in ("huber", "myriad") else None
    checked = check_options(options | {"robust": robust, "robust_constant": constant})
    with Progress(None), threads.use_serial_blas():
        return tune_by_robust_cross_validation(make_problem(model._X, model._Y, checked))


def _compute_cost(model: Model, costfun: str, costargs: tuple[Any, ...], seed: Any = 0) -> float:
    options = check_model(model)._options() | _make_cost_options(costfun, costargs, seed)
    return model._fit_with(options).score


def crossval(
    model: Model,
    folds: int | Unset = DEFAULT_FOLD_COUNT,
    loss: Loss | Unset = "mse",
    *,
    seed: int = 0,
) -> float:
    """Compute the v-fold cross-validation cost at the model's gam and bandwidth.

    Parameters
    ----------
    model : Model
    folds : int
        The number of folds.
    loss : {"mse", "mae", "huber", "linf"} or callable
    seed : int
        For the assignment of rows to folds.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.crossval(model, 5) < 0.05
    True
    """
    return _compute_cost(model, "crossval", (folds, loss), seed)


def leaveoneout(model: Model, loss: Loss | Unset = "mse") -> float:
    """Compute the leave-one-out cost at the model's gam and bandwidth.

    Parameters
    ----------
    model : Model
    loss : {"mse", "mae", "huber", "linf"} or callable

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.leaveoneout(model) < 0.05
    True
    """
    return _compute_cost(model, "leaveoneout", (loss,))


def gcrossval(model: Model, loss: Loss | Unset = "mse") -> float:
    """Compute the generalized cross-validation cost at the model's gam and bandwidth.

    Parameters
    ----------
    model : Model
    loss : {"mse", "mae", "huber", "linf"} or callable

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.gcrossval(model) < 0.05
    True
    """
    return _compute_cost(model, "gcrossval", (loss,))


def crossval2lp1(model: Model, loss: Loss | Unset = "mse") -> float:
    """Compute the leave-(2l+1)-out cost at the model's gam and bandwidth, with l from `cvl`.

    Parameters
    ----------
    model : Model
    loss : {"mse", "mae", "huber", "linf"} or callable

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.crossval2lp1(model) < 0.05
    True
    """
    return _compute_cost(model, "crossval2lp1", (loss,))


def rcrossval(
    model: Model,
    folds: int | Unset = DEFAULT_FOLD_COUNT,
    loss: Loss | Unset = "mae",
    wfun: ToolboxWeights = None,
    *,
    seed: int = 0,
) -> float:
    """Compute the v-fold cost of the reweighted fit, at the model's gam, bandwidth and delta.

    Parameters
    ----------
    model : Model
    folds : int
        The number of folds.
    loss : {"mse", "mae", "huber", "linf"} or callable
    wfun : {"wmyriad", "whuber", "whampel", "wlogistic"}
        By default ``model.weights``, or "wmyriad" if that is unset.
    seed : int
        For the assignment of rows to folds.

    Returns
    -------
    float

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.rcrossval(model, 5) < 0.2
    True
    """
    options = check_model(model)._options() | _make_cost_options("rcrossval", (folds, loss), seed)
    return _tune_reweighted(model, options, given(wfun, model.weights), model.delta).cost


def tunelssvm(
    model: Model,
    costfun: CostName | Callable[..., float] | Unset = None,
    costargs: Any = None,
    wfun: ToolboxWeights = None,
    *,
    seed: "int | np.random.Generator" = 0,
) -> Model:
    """Tune gam and the bandwidth, by coupled simulated annealing and then the simplex method.

    Parameters
    ----------
    model : Model
    costfun : {"crossval", "leaveoneout", "gcrossval", "crossval2lp1", "rcrossval"}
        The name or the function itself; "crossval" by default.
    costargs : tuple, optional
        (folds, loss) for "crossval" and "rcrossval", else (loss,). By default there are 10 folds,
        and the loss is "mse", or "mae" for "rcrossval".
    wfun : {"wmyriad", "whuber", "whampel", "wlogistic"}
        For "rcrossval", which also tunes ``delta`` for the first two.
    seed : int or Generator
        For the folds and the annealing.

    Returns
    -------
    Model
        An untrained copy with the tuned values, and their cost in ``CVcost``.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.tunelssvm(tb.initlssvm(x, y), "leaveoneout").CVcost < 0.05
    True
    """
    name = choice("costfun", getattr(costfun, "__name__", costfun), _CRITERIA, "crossval")
    options = check_model(model)._kernel_options() | _make_cost_options(name, costargs, seed)
    fields: dict[str, Any] = {"status": "changed", "_fit": None}
    if name == "rcrossval":
        gamma, bandwidth, delta, cost = _tune_reweighted(model, options, wfun)
        fields |= {"weights": given(wfun, "wmyriad"), "delta": delta}
    elif given(wfun) is not None:
        raise ValueError(f"wfun can only be used with rcrossval, but costfun is {name!r}.")
    else:
        fit = model._fit_with(options | {"search": "annealing"})
        gamma, bandwidth, cost = fit.gamma, fit.bandwidth, fit.score
    if model.kernel_type == "lin_kernel":
        fields["bandwidth"] = None
    else:  # a constant input has an infinite one
        fields["bandwidth"] = bandwidth if model.bwopt == "multiple" else float(np.min(bandwidth))
    return model._with(gam=gamma / model._constant, CVcost=cost, **fields)
