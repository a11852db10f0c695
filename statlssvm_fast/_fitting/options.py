"""The options of a fit, checked against each other before any data is read."""

from typing import Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from statlssvm_fast._compiled.criteria import LOSSES
from statlssvm_fast._kernels import KERNELS
from statlssvm_fast._kernels.warp import check_foci
from statlssvm_fast._noise.autoregression import MAX_ORDER, Autoregression
from statlssvm_fast._noise.robust import DEFAULT_CONSTANTS
from statlssvm_fast._solvers import SolverSpec
from statlssvm_fast._solvers.selection import resolve_solver
from statlssvm_fast._utils.typing import (
    Array,
    BandwidthLike,
    CriterionName,
    KernelName,
    Loss,
    SolverName,
    Switch,
    WarpLike,
    WeightFunctionName,
)
from statlssvm_fast._utils.validation import (
    check_bandwidth,
    check_choice,
    check_count,
    check_numbers,
    check_positive,
    check_threads,
    is_integer,
)

WEIGHT_FUNCTIONS = get_args(WeightFunctionName)
DEFAULT_FOLD_COUNT = 10
_AUTOMATIC = "auto"
_KERNEL_CHOICES = ("auto", *KERNELS)
_CRITERION_CHOICES = ("auto", *get_args(CriterionName))


class FitOptions(TypedDict, total=False):
    """The types of ``fit``'s keywords, for the calls that forward them."""

    kernel: KernelName | Literal["auto"]
    bandwidth: BandwidthLike | Literal["shared", "isotropic"] | None
    amplitude: ArrayLike | None
    gamma: float | None
    criterion: CriterionName | Literal["auto"]
    loss: Loss | None
    folds: ArrayLike | None
    lag: int | None
    warp: WarpLike
    trend: Switch
    correlated: Switch | Literal["date"]
    autoregression: ArrayLike | None
    robust: WeightFunctionName | None
    robust_constant: float | None
    weights: ArrayLike | None
    missing: Literal["raise", "drop"]
    solver: SolverName | Literal["auto"]
    rank: int | None
    search: Literal["auto", "annealing"]
    seed: "int | np.random.Generator"
    threads: int | None
    progress: bool | None


class Options(NamedTuple):
    """``fit``'s keywords after checking, with `criterion` and `loss` resolved."""

    kernel: str = "auto"
    bandwidth: Any = None
    amplitude: Any = None
    gamma: Any = None
    criterion: str = "auto"
    loss: Any = None
    folds: Any = None
    lag: Any = None
    warp: Any = "auto"
    trend: Any = "auto"
    correlated: Any = "auto"
    autoregression: Any = None
    robust: str | None = None
    robust_constant: Any = None
    weights: Any = None
    missing: str = "raise"
    solver: str = "auto"
    rank: int | None = None
    search: str = "auto"
    seed: Any = 0
    threads: int | None = None
    progress: bool | None = None

    @property
    def solver_spec(self) -> SolverSpec:
        return resolve_solver(self.solver, self.rank, self.criterion, self.is_correlated)

    @property
    def selects_model(self) -> bool:
        """Whether the options that are "auto" are on."""
        return (
            self.kernel in ("auto", "additive")
            and self.criterion == "evidence"
            and self.bandwidth is self.gamma is self.rank is None
        )

    @property
    def is_correlated(self) -> bool:
        return self.correlated in (True, "date")

    @property
    def is_sequential(self) -> bool:
        """Whether the order of the rows matters."""
        return self.is_correlated or self.criterion == "block"


class UnavailableLoss:
    """Replaces a loss function in a saved or pickled fit, which keeps only its name and score."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, residuals: Array) -> float:
        raise ValueError(
            f"The loss function {self.__name__!r} was not saved with the fit. Pass it as loss=."
        )


def get_loss_name(loss: Any) -> str:
    return loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)


def _check_kernel_options(options: Options) -> dict[str, Any]:
    name, bandwidth, amplitude = options.kernel, options.bandwidth, options.amplitude
    tunable = KERNELS.get(name, KERNELS["rbf"])(np.ones(1)).hyperparameter_names
    if isinstance(bandwidth, str):
        check_choice("bandwidth", bandwidth, ("shared", "isotropic"))
        if "bandwidth" not in tunable:
            raise ValueError(
                f"bandwidth={bandwidth!r} would be ignored: the {name} kernel tunes none."
            )
    elif bandwidth is not None:
        bandwidth = check_bandwidth(bandwidth)
    if amplitude is not None:
        if "amplitude" not in tunable:
            raise ValueError(f'amplitude needs kernel="additive", but kernel is {name!r}.')
        expected = "finite, not negative and not all zero"
        amplitude = check_numbers("amplitude", amplitude, expected)
        if not ((amplitude >= 0) & (amplitude < 1e100)).all() or not amplitude.any():
            raise ValueError(f"amplitude must be {expected}, but is {options.amplitude!r}.")
    return {"bandwidth": bandwidth, "amplitude": amplitude}


def _check_autoregression(coefficients: Any) -> Array:
    expected, values = f"up to {MAX_ORDER} coefficients of a stationary process", np.zeros(0)
    if np.size(coefficients):
        values = check_numbers("autoregression", coefficients, expected).ravel()
    if len(values) > MAX_ORDER or Autoregression.from_coefficients(values) is None:
        raise ValueError(f"autoregression must be {expected}, but is {coefficients!r}.")
    return values


def _resolve_criterion(options: Options) -> dict[str, Any]:
    criterion, loss, folds, lag = options.criterion, options.loss, options.folds, options.lag
    check_choice("criterion", criterion, _CRITERION_CHOICES)
    if loss is not None and not callable(loss):
        check_choice("loss", loss, LOSSES)
    if criterion == "auto":
        criterion = "evidence" if loss is None else "loo"
        criterion = "block" if lag is not None else "kfold" if folds is not None else criterion
    if criterion == "evidence" and loss is not None:
        raise ValueError('criterion="evidence" has no loss; use "loo", "gcv", "kfold" or "block".')
    if criterion != "kfold" and folds is not None:
        if not (is_integer(folds) and folds == DEFAULT_FOLD_COUNT):
            raise ValueError(f'folds needs criterion="kfold", but criterion is {criterion!r}.')
        folds = None
    if criterion != "block" and lag is not None:
        raise ValueError(f'lag needs criterion="block", but criterion is {criterion!r}.')
    is_correlated = options.is_correlated or options.autoregression is not None
    if criterion != "evidence" and is_correlated:
        raise ValueError(f"correlated=True tunes by the evidence, so it cannot take {criterion!r}.")
    if options.search != "auto":
        check_choice("search", options.search, ("auto", "annealing"))
        if criterion == "evidence":
            raise ValueError(
                'search="annealing" is for criterion="loo", "gcv", "kfold" or "block".'
            )
    if folds is not None and np.ndim(folds) == 0:
        folds = check_count("folds", folds, 2)
    if loss is None and criterion != "evidence":
        loss = "mae" if options.robust else "mse"
    lag = None if lag is None else check_count("lag", lag, 0)
    return {"criterion": criterion, "loss": loss, "folds": folds, "lag": lag}


def _check_switches(options: Options) -> Options:
    """Afterwards each of `warp`, `trend` and `correlated` is "auto", a bool, or foci."""
    checked: dict[str, Any] = {}
    for name in ("warp", "trend", "correlated"):
        value = getattr(options, name)
        if isinstance(value, bool | np.bool_):
            checked[name] = bool(value)
        elif isinstance(value, str) and value == _AUTOMATIC:
            checked[name] = _AUTOMATIC
        elif name == "correlated" and isinstance(value, str) and value == "date":
            checked[name] = value
        elif name == "warp":
            checked[name] = False if value is None else check_foci(value) or False
        else:
            raise ValueError(f'{name} must be "auto", True or False, but is {value!r}.')
        is_requested = checked[name] not in (_AUTOMATIC, False)
        if name != "correlated" and is_requested and options.kernel == "linear":
            raise ValueError(f'{name} would be ignored with kernel="linear". Omit one of them.')
    if checked["trend"] is True and options.kernel == "additive":
        raise ValueError('trend=True cannot take kernel="additive", whose terms include lines.')
    return options._replace(**checked)


def check_options(keywords: Any) -> Options:
    try:
        options = Options(**keywords)
    except TypeError:
        unknown = next(name for name in keywords if name not in Options._fields)
        raise TypeError(
            f"{unknown!r} is not an option of fit; the options are {', '.join(Options._fields)}."
        ) from None
    check_choice("kernel", options.kernel, _KERNEL_CHOICES)
    check_choice("missing", options.missing, ("raise", "drop"))
    if options.robust is not None:
        check_choice("robust", options.robust, WEIGHT_FUNCTIONS)
    if not (options.warp is options.trend is options.correlated is _AUTOMATIC):
        options = _check_switches(options)
    if options.progress not in (None, True, False):
        raise ValueError(f"progress must be None, True or False, but is {options.progress!r}.")

    checked = _resolve_criterion(options)
    if options.bandwidth is not None or options.amplitude is not None:
        checked |= _check_kernel_options(options)
    if options.gamma is not None:
        checked["gamma"] = check_positive("gamma", options.gamma)
    if options.robust_constant is not None:
        if options.robust not in DEFAULT_CONSTANTS:
            raise ValueError(
                f'robust_constant needs robust="huber" or "myriad", not {options.robust!r}.'
            )
        checked["robust_constant"] = check_positive("robust_constant", options.robust_constant)
    if options.autoregression is not None:
        checked |= {
            "autoregression": _check_autoregression(options.autoregression),
            "correlated": options.correlated if options.is_correlated else True,
        }
    if options.solver != "auto" or options.rank is not None:
        checked["solver"], checked["rank"] = options._replace(**checked).solver_spec
    seed = options.seed
    if type(seed) is not int and isinstance(seed, np.random.Generator):
        seed = seed.integers(2**63)
    return options._replace(
        seed=check_count("seed", seed, 0), threads=check_threads(options.threads), **checked
    )
