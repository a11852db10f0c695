"""The manual's mutable model."""

from typing import Any, Literal

import numpy as np

from statlssvm_fast._api import fit_tables
from statlssvm_fast._data.columns import ColumnEncoding
from statlssvm_fast._data.containers import collect_together
from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import Schema, Table, check_aligned, read_complete
from statlssvm_fast._fitting.options import check_options
from statlssvm_fast._result import Fit
from statlssvm_fast._utils.arrays import make_read_only, realign
from statlssvm_fast._utils.progress import Progress
from statlssvm_fast._utils.typing import (
    Array,
    TableLike,
    ToolboxBandwidth,
    ToolboxKernel,
    ToolboxNumber,
    Unset,
)
from statlssvm_fast._utils.validation import check_bandwidth, check_positive
from statlssvm_fast.toolbox._conventions import (
    KERNELS,
    WEIGHTS,
    choice,
    get_kernel_constant,
    given,
    resolve_bandwidth,
)

_SETTINGS = ("gam", "bandwidth", "kernel_type", "bwopt", "weights", "delta", "xtrain", "ytrain")
_SIZES = ("x_dim", "y_dim", "nb_data")
_RESULTS = ("status", "alpha", "b", "duration", "CVcost")
FIELDS = _SETTINGS + _SIZES + _RESULTS


def _check_field(field: str, value: Any) -> Any:
    if field == "kernel_type":
        return choice("kernel", value, KERNELS, "gauss_kernel")
    if field == "bwopt":
        return choice("bwopt", value, ("single", "multiple"), "single")
    if given(value) is None:
        return None
    if field == "weights":
        return choice("weights", value, WEIGHTS, "wmyriad")
    if field == "bandwidth":
        values = check_bandwidth(value, "h")
        return values.item() if values.size == 1 else make_read_only(values)
    return check_positive(field, value) if field in ("gam", "delta") else value


class Model:
    """An LS-SVM with its data. Setting any field turns ``status`` to "changed".

    Attributes
    ----------
    status : {"trained", "changed"}
    gam, bandwidth, kernel_type, bwopt
        As given to ``initlssvm`` or found by ``tunelssvm``.
    weights, delta
        The weight function of ``robustlssvm``, and its constant: Huber's β or Myriad's δ.
    xtrain, ytrain, x_dim, y_dim, nb_data
        The data and their sizes. The arrays are read-only, so assign whole ones.
    alpha, b, duration
        The solution and the seconds that it took; None before training.
    CVcost
        The cost at which ``tunelssvm`` ended.

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.trainlssvm(tb.initlssvm(x, y, 10, 0.1))
    >>> model.gam = 5
    >>> model.status
    'changed'
    """

    status: str = "changed"
    gam: Any = None
    bandwidth: Any = None
    kernel_type: str = "gauss_kernel"
    bwopt: str = "single"
    weights: str | None = None
    delta: float | None = None
    duration: float | None = None
    CVcost: float | None = None
    y_dim = 1

    _X: Table
    _Y: Table
    _fit: Fit | None = None  # cached for the current settings, whatever `status` is

    def __setattr__(self, field: str, value: Any) -> None:
        if field not in FIELDS:
            raise AttributeError(
                f"A model has no field {field!r}; the fields are {', '.join(FIELDS)}."
            )
        if field in _SIZES:
            if value != getattr(self, field):
                raise ValueError(f"{field} follows from the data: set xtrain and ytrain instead.")
        elif field == "status":
            if choice(field, value, ("trained", "changed"), "changed") == "trained":
                if self.status != "trained":
                    raise ValueError("Only trainlssvm or robustlssvm makes a model 'trained'.")
                return
        elif field == "xtrain":
            self.__dict__["_X"] = read_complete(value, "X")
        elif field == "ytrain":
            self.__dict__["_Y"] = table = read_column(value, "Y")
            table.find_missing_rows(allowed=False)
        else:
            self.__dict__[field] = _check_field(field, value)
        self.__dict__.update(status="changed", _fit=None)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds plain values and the `Fit`, and so no private class."""
        tables = {
            name: (
                table.argument,
                table.values,
                table.schema.names,
                list(map(tuple, table.schema.encodings)),
            )
            for name, table in (("_X", self._X), ("_Y", self._Y))
        }
        return self.__dict__ | tables

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(realign(state))
        for name in ("_X", "_Y"):
            argument, values, names, encodings = self.__dict__[name]
            schema = Schema(names, tuple(ColumnEncoding(*fields) for fields in encodings))
            self.__dict__[name] = Table(argument, values, schema)

    def _with(self, **fields: Any) -> "Model":
        """Return a copy with `fields` set, without validation."""
        model = object.__new__(Model)
        model.__dict__.update(self.__dict__, **fields)
        return model

    def __repr__(self) -> str:
        def format_value(value: Any) -> str:
            if np.size(value) > 6:
                return f"[{' × '.join(map(str, np.shape(value)))} array]"
            return "[]" if value is None else str(value)

        return "\n".join(f"{field:>12}: {format_value(getattr(self, field))}" for field in FIELDS)

    @property
    def xtrain(self) -> Array:
        return make_read_only(self._X.values + self._X.schema.origins)

    @property
    def ytrain(self) -> Array:
        return make_read_only(self._Y.values[:, 0])

    @property
    def x_dim(self) -> int:
        return self._X.values.shape[1]

    @property
    def nb_data(self) -> int:
        return len(self._X.values)

    @property
    def alpha(self) -> Array | None:
        if self.status == "trained":
            return make_read_only(self._solved().alpha / self._constant)
        return self.__dict__.get("alpha")

    @property
    def b(self) -> float | None:
        return self._solved().intercept if self.status == "trained" else self.__dict__.get("b")

    @property
    def _constant(self) -> float:
        constant = get_kernel_constant(self.kernel_type, self.x_dim)
        if constant < 1e-100:
            raise ValueError(
                f"{self.kernel_type}'s constant vanishes with {self.x_dim} inputs: use RBF_kernel."
            )
        return constant

    def _kernel_options(self) -> dict[str, Any]:
        """Return the options of `fit` for this kernel, with gam and h tunable."""
        name = KERNELS[self.kernel_type]
        if name == "gauss4" and self.x_dim > 3:
            raise ValueError(
                f"gauss4_kernel is not positive semi-definite beyond 3 inputs, and X has "
                f"{self.x_dim}. Use gauss_kernel."
            )
        if self.bwopt == "multiple":
            if name != "additive":
                raise ValueError(
                    f"bwopt='multiple' needs gaussadd_kernel, but the kernel is {self.kernel_type}."
                )
            return {"kernel": name, "amplitude": 1.0}
        return {"kernel": name, "bandwidth": 1.0 if name == "linear" else "isotropic"}

    def _options(self) -> dict[str, Any]:
        """Return the options of `fit` at the current gam and h."""
        if self.gam is None or (self.bandwidth is None and self.kernel_type != "lin_kernel"):
            missing = "gam" if self.gam is None else "the bandwidth h"
            raise ValueError(f"The model lacks {missing}: set it, or call tunelssvm first.")
        if np.size(self.bandwidth) not in (1, self.x_dim):
            raise ValueError(f"h has {len(self.bandwidth)} values, but X has {self.x_dim} columns.")
        bandwidth = resolve_bandwidth(self.kernel_type, self.bandwidth)
        return self._kernel_options() | {"bandwidth": bandwidth, "gamma": self.gam * self._constant}

    def _fit_with(self, options: dict[str, Any]) -> Fit:
        with Progress(None):
            return fit_tables(self._X, self._Y, check_options(options))

    def _solved(self) -> Fit:
        fit = self._fit or self._fit_with(self._options())
        self.__dict__["_fit"] = fit
        return fit


def check_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"model must come from initlssvm, but is of type {type(model).__name__}.")
    return model


def initlssvm(
    X: TableLike,
    Y: TableLike,
    gam: ToolboxNumber = None,
    h: ToolboxBandwidth = None,
    kernel: ToolboxKernel = None,
    bwopt: Literal["single", "multiple"] | Unset = None,
) -> Model:
    """Create an untrained model.

    Parameters
    ----------
    X : (n,) or (n, d) table
    Y : (n,) table
    gam : float, optional
        The weight of the squared errors. Leave it and `h` unset for `tunelssvm`.
    h : float or (d,), optional
        The bandwidth.
    kernel : {"gauss_kernel", "RBF_kernel", "gauss4_kernel", "gaussadd_kernel", "lin_kernel"}
        "gauss_kernel" by default.
    bwopt : {"single", "multiple"}
        Whether `tunelssvm` finds one bandwidth or, for "gaussadd_kernel", one per input.

    Returns
    -------
    Model

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> tb.initlssvm(x, y, 10, 0.1).status
    'changed'
    """
    model, (X, Y) = Model(), collect_together({"X": X, "Y": Y})
    fields = dict(xtrain=X, ytrain=Y, gam=gam, bandwidth=h, kernel_type=kernel, bwopt=bwopt)
    for field, value in fields.items():
        setattr(model, field, value)
    check_aligned(model._X, model._Y)
    model._kernel_options()
    return model


def changelssvm(model: Model, field: str, value: Any) -> Model:
    """Copy a model and set one field.

    Parameters
    ----------
    model : Model
    field : str
        The name of an attribute of `Model`.
    value : object

    Returns
    -------
    Model

    Examples
    --------
    >>> from statlssvm_fast import toolbox as tb
    >>> model = tb.initlssvm(x, y, 10, 0.1)
    >>> tb.changelssvm(model, "gam", 5).gam, model.gam
    (5.0, 10.0)
    """
    changed = check_model(model)._with()
    setattr(changed, field, value)
    return changed
