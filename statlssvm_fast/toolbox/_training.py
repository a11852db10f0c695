"""Training, prediction, confidence intervals and plots of a model."""

import math
import time
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from statlssvm_fast._data.tables import read_complete
from statlssvm_fast._utils.typing import Array, TableLike, ToolboxNumber, Unset
from statlssvm_fast._utils.validation import check_level, is_integer
from statlssvm_fast.toolbox._conventions import WEIGHTS, choice, given
from statlssvm_fast.toolbox._model import Model, check_model

_VARIANCES: dict[str, Any] = {"homoscedastic": "constant", "heteroscedastic": "local"}
_TWO_STANDARD_ERRORS = math.erf(2 / math.sqrt(2))


def _train(model: Model, **options: Any) -> Model:
    start = time.perf_counter()
    fit = check_model(model)._fit_with(model._options() | options)
    return model._with(_fit=fit, status="trained", duration=time.perf_counter() - start)


def trainlssvm(model: Model) -> Model:
    """Compute ``alpha`` and ``b``, unless the status is already "trained".

    Parameters
    ----------
    model : Model

    Returns
    -------
    Model
        A trained copy.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.trainlssvm(model).alpha.shape
    (200,)
    """
    return model._with() if check_model(model).status == "trained" else _train(model)


def lssvmMATLAB(model: Model) -> Model:
    """Train by solving the dense n × n system, whatever the status.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Model
        A trained copy.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.lssvmMATLAB(model).status
    'trained'
    """
    return _train(model, solver="dense")


def robustlssvm(model: Model) -> Model:
    """Train by iterative reweighting with ``model.weights``, which is "wmyriad" if unset.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Model
        A trained copy.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.robustlssvm(model).weights
    'wmyriad'
    """
    model = check_model(model)._with(weights=model.weights or "wmyriad")
    name = WEIGHTS[model.weights or ""]
    constant = model.delta if name in ("huber", "myriad") else None
    return _train(model, robust=name, robust_constant=constant)


def simlssvm(model: Model, Xt: TableLike) -> Array:
    """Evaluate the model at new points.

    Parameters
    ----------
    model : Model
    Xt : (nt,) or (nt, d) table

    Returns
    -------
    (nt,) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.simlssvm(model, [0.25]).round().tolist()
    [1.0]
    """
    return check_model(model)._solved().predict(read_complete(Xt, "Xt", model._X.schema))


def smootherlssvm(model: Model, Xt: TableLike | None = None) -> Array:
    """Compute the matrix S with ``simlssvm(model, Xt) == S @ Y``.

    Parameters
    ----------
    model : Model
    Xt : (nt,) or (nt, d) table, optional
        The training rows by default.

    Returns
    -------
    (nt, n) ndarray

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> np.allclose(tb.smootherlssvm(model) @ y, tb.simlssvm(model, x))
    True
    """
    return check_model(model)._solved().smoother(given(Xt))


def _convert_to_level(alpha: Any) -> float:
    return 1 - check_level(given(alpha, 0.05), "alpha", 0.05)


def cilssvm(
    model: Model,
    alpha: ToolboxNumber = None,
    conftype: Literal["simultaneous", "pointwise"] | Unset = None,
    vartype: Literal["homoscedastic", "heteroscedastic"] | Unset = None,
) -> Array:
    """Compute bias-corrected confidence limits at the training rows.

    Parameters
    ----------
    model : Model
    alpha : float, optional
        The significance level; 0.05 by default.
    conftype : {"simultaneous", "pointwise"}
        "simultaneous" by default.
    vartype : {"homoscedastic", "heteroscedastic"}
        "homoscedastic" by default.

    Returns
    -------
    (n, 2) ndarray
        The lower and the upper limits.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.cilssvm(model, 0.05, "pointwise").shape
    (200, 2)
    """
    kind = choice("conftype", conftype, ("simultaneous", "pointwise"), "simultaneous")
    variance = _VARIANCES[choice("vartype", vartype, _VARIANCES, "homoscedastic")]
    fit = check_model(model)._solved()
    band = fit.band(None, _convert_to_level(alpha), kind=kind, variance=variance, bias="double")
    return np.column_stack([band.lower, band.upper])


def tbform(model: Model, alpha: ToolboxNumber = None) -> float:
    """Compute the critical value of a simultaneous band, by the volume-of-tube formula.

    Parameters
    ----------
    model : Model
    alpha : float, optional
        The significance level; 0.05 by default.

    Returns
    -------
    float
        The band's half-width, in standard errors.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> 1.96 < tb.tbform(model) < 4
    True
    """
    return check_model(model)._solved().compute_critical_value(_convert_to_level(alpha))


def plotlssvm(
    model: Model,
    plottype: Literal["surf", "surface", "contour"] | Unset = None,
    grain: int | Unset = None,
    seldims: ArrayLike | None = None,
) -> Model:
    """Draw the data and the fit in a new figure.

    Parameters
    ----------
    model : Model
    plottype : {"surf", "contour"}
        For two inputs; "surf" by default.
    grain : int, optional
        The number of grid points along each input; 100 by default.
    seldims : one or two indices, optional
        The inputs to draw, (0, 1) by default. The others are held at their medians.

    Returns
    -------
    Model
        A trained copy.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.plotlssvm(model).status
    'trained'
    """
    kind = choice("plottype", plottype, ("surf", "surface", "contour"), "surf")
    model = trainlssvm(model)
    inputs = np.ravel(given(seldims, range(min(2, model.x_dim)))).tolist()
    is_valid = all(is_integer(k) and 0 <= k < model.x_dim for k in inputs)
    if not (is_valid and len(set(inputs)) == len(inputs) <= 2):
        raise ValueError(
            f"seldims must be one or two of the inputs 0 to {model.x_dim - 1}, but is {seldims!r}."
        )
    kind = "curve" if len(inputs) == 1 else "contour" if kind == "contour" else "surface"
    model._solved().plot(kind=kind, inputs=inputs, grain=given(grain, 100), band=False)
    return model


def plotlssvmadd(model: Model, axislabels: ArrayLike | None = None) -> Model:
    """Draw each additive term, with partial residuals and a band of two standard errors.

    Parameters
    ----------
    model : Model
        With "gaussadd_kernel" and at least 2 inputs.
    axislabels : sequence of str, optional
        One for each input; the column names by default.

    Returns
    -------
    Model
        A trained copy.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(X, X[:, 0] + X[:, 1] ** 2, 10, 0.5, "gaussadd_kernel")
    >>> tb.plotlssvmadd(model, ["age", "dose"]).status
    'trained'
    """
    if check_model(model).kernel_type != "gaussadd_kernel" or model.x_dim < 2:
        raise ValueError(
            "plotlssvmadd needs gaussadd_kernel and at least 2 inputs, but the model has "
            f"{model.kernel_type} and {model.x_dim}. Use plotlssvm."
        )
    from statlssvm_fast.plotting._axes_utils import AS_TEXT

    default = model._X.schema.names or [f"X{k + 1}" for k in range(model.x_dim)]
    labels = given(axislabels, default)
    if np.shape(labels) != (model.x_dim,):
        raise ValueError(f"axislabels must hold {model.x_dim} names, but is {axislabels!r}.")
    model = trainlssvm(model)
    axes = model._solved().plot(kind="terms", inputs=range(model.x_dim), level=_TWO_STANDARD_ERRORS)
    for k, (ax, label) in enumerate(zip(axes, labels, strict=True), 1):
        ax.set_xlabel(str(label), **AS_TEXT)
        ax.set_ylabel(f"m{k}({label})", **AS_TEXT)
    return model
