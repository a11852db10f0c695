"""What a search may tune, what is fixed, and the values at which it starts."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from statlssvm_fast._compiled.banded import MIN_SCALED_GAMMA
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._kernels import Kernel
from statlssvm_fast._kernels.base import BandwidthMode
from statlssvm_fast._kernels.warp import Warp
from statlssvm_fast._noise.autoregression import Autoregression
from statlssvm_fast._solvers import Parameters, SolverDispatcher
from statlssvm_fast._tuning.criteria import EVIDENCE, Criterion
from statlssvm_fast._tuning.objective import TuningResult
from statlssvm_fast._tuning.search_space import TunableFlags


class TuningConfig(NamedTuple):
    kernels: tuple[Kernel, ...]
    """The candidates, from smooth to rough. They hold the values of fixed hyperparameters."""
    tunable: TunableFlags
    bandwidth_mode: BandwidthMode = "separate"
    gamma: float | None = None
    correlation: Autoregression | None = None
    criterion: Criterion = EVIDENCE
    seed: int = 0
    anneal: bool = False
    initial: Parameters | None = None
    """If given, the search is for the optimum nearest to it."""
    warp: Warp | None = None
    has_trend: bool = False
    choices: frozenset[str] = frozenset()
    """Which of "kernel", "warp", "trend" and "correlation" the evidence chooses for one feature."""

    @classmethod
    def for_kernel(
        cls, kernel: Kernel, correlation: Autoregression | None = None
    ) -> "TuningConfig":
        """Tune gamma and all hyperparameters of `kernel` by the evidence."""
        tunable = TunableFlags(frozenset(["gamma", *kernel.hyperparameter_names]))
        mode: BandwidthMode = "separate" if tunable.has("bandwidth") else "fixed"
        return cls((kernel,), tunable, mode, correlation=correlation)

    @classmethod
    def for_model(cls, parameters: Parameters) -> "TuningConfig":
        """Tune gamma and the kernel's hyperparameters, and keep the rest of the model."""
        config = cls.for_kernel(parameters.kernel, parameters.correlation)
        return config._replace(warp=parameters.warp, has_trend=parameters.has_trend)

    @property
    def has_correlated_errors(self) -> bool:
        return self.correlation is not None or "correlation" in self.tunable.names

    def with_independent_errors(self) -> "TuningConfig":
        return self._replace(tunable=self.tunable.without("correlation"), correlation=None)


Search: TypeAlias = Callable[[SolverDispatcher, TuningConfig], list[TuningResult]]


def compute_typical_gamma(training: TrainingData) -> float:
    """Return the gamma at which a kernel of unit variance has ten times that of the noise."""
    return 10 * len(training) / training.weight_sum


def make_initial_parameters(training: TrainingData, config: TuningConfig) -> Parameters:
    kernel = config.kernels[0].initialize(training, config.bandwidth_mode)
    gamma = config.gamma or compute_typical_gamma(training) / kernel.compute_mean_variance(training)
    return Parameters(kernel, gamma, config.correlation, None, config.warp, config.has_trend)


def make_constant_fit_parameters(training: TrainingData, config: TuningConfig) -> Parameters:
    initial = make_initial_parameters(training, config)
    min_gamma = initial.gamma * MIN_SCALED_GAMMA / (10 * training.total_row_count)
    return initial._replace(gamma=config.gamma or min_gamma)
