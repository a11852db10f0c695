"""Type aliases for arrays, user data and the values of options."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Never, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


class DataFrameLike(Protocol):
    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = (
    ArrayLike | DataFrameLike | Mapping[str, Any] | Sequence[Any] | dt.date | dt.timedelta
)
BandwidthLike: TypeAlias = float | dt.timedelta | Sequence[float | dt.timedelta] | NDArray[Any]

KernelName: TypeAlias = Literal["rbf", "matern32", "matern52", "gauss4", "additive", "linear"]
SolverName: TypeAlias = Literal[
    "dense", "banded", "state_space", "lowrank", "iterative", "neighbours"
]
CriterionName: TypeAlias = Literal["evidence", "loo", "gcv", "kfold", "block"]
Loss: TypeAlias = Literal["mse", "mae", "huber", "linf"] | Callable[[Array], float]
WeightFunctionName: TypeAlias = Literal["huber", "hampel", "logistic", "myriad"]
BandKind: TypeAlias = Literal["simultaneous", "pointwise", "prediction"]
ErrorPolicy: TypeAlias = Literal["raise", "return"]

# The toolbox's options. None and [] select the default.
Unset: TypeAlias = list[Never] | None
ToolboxNumber: TypeAlias = float | Unset
ToolboxBandwidth: TypeAlias = BandwidthLike | None
ToolboxKernel: TypeAlias = (
    Literal["gauss_kernel", "RBF_kernel", "gauss4_kernel", "gaussadd_kernel", "lin_kernel"] | Unset
)
ToolboxWeights: TypeAlias = Literal["whuber", "whampel", "wlogistic", "wmyriad"] | Unset
CostName: TypeAlias = Literal["crossval", "leaveoneout", "gcrossval", "crossval2lp1", "rcrossval"]
Switch: TypeAlias = bool | Literal["auto"]
WarpLike: TypeAlias = Switch | Sequence[Sequence[float]] | None
