"""A problem with its solution: the state behind a `Fit`."""

from typing import NamedTuple

from statlssvm_fast._data.dataset import Dataset
from statlssvm_fast._data.training_data import TrainingData
from statlssvm_fast._fitting.options import Options
from statlssvm_fast._fitting.problem import Problem, assign_folds, find_duplicate_groups
from statlssvm_fast._noise.robust import estimate_profile, find_inliers, sort_rows
from statlssvm_fast._solvers import (
    EXACT,
    Factorization,
    Parameters,
    Predictor,
    SolverDispatcher,
    SolverSpec,
)
from statlssvm_fast._utils.arrays import argsort_stable
from statlssvm_fast._utils.typing import Array, Mask


class FittedModel(NamedTuple):
    given: Dataset
    """With the caller's weights."""
    dataset: Dataset
    """With the final weights, which differ in a robust fit."""
    options: Options
    """With the lag and the autoregression that were found."""
    parameters: Parameters
    spec: SolverSpec
    predictor: Predictor
    converged: bool = True
    min_robust_scale: float = 0.0
    saved_score: float | None = None

    @property
    def refit_spec(self) -> SolverSpec:
        """The solver for nearby problems: other bandwidths, weights or rows."""
        return EXACT if self.predictor.is_exact else self.spec

    def factorize(self) -> Factorization:
        """Solve again. A fit does not keep its factorization, which may take n² memory."""
        return SolverDispatcher(self.dataset.training, self.spec).factorize(self.parameters)

    def compute_score(self) -> float:
        training, options = self.dataset.training, self.options
        if options.criterion == "kfold":
            groups = find_duplicate_groups(SolverDispatcher(training), options)
            training = assign_folds(training, options, groups)
        factorization = SolverDispatcher(training, self.spec).factorize(self.parameters)
        return Problem(self.dataset, options).criterion.compute_score(factorization)

    def select_inliers(self) -> TrainingData:
        """Return the rows that measure the noise: of a robust fit, its inliers, unreweighted."""
        training = self.given.training
        if not self.options.robust:
            return training
        fitted = self.predictor.predict(training.X)
        profile = None
        if (order := sort_rows(training)) is not None:
            weights = self.dataset.expand_used_rows(self.dataset.training.row_weights)
            has_weight = self.given.select_used(weights) > 0  # a run would inflate the local scale
            profile = estimate_profile(training, fitted, order[has_weight[order]])
        return training.take(find_inliers(training, fitted, self.min_robust_scale, profile))

    def compute_ordered_residuals(self) -> Array:
        """Return the inliers' weighted residuals: in order of x for one feature, else as given."""
        inliers = self.select_inliers()
        residuals = inliers.standardize(inliers.y - self.predictor.predict(inliers.X))
        return (
            residuals[argsort_stable(inliers.X[:, 0])] if inliers.feature_count == 1 else residuals
        )

    def find_outliers(self) -> Mask:
        """Mark the caller's rows to which a robust fit gave less than half their weight."""
        given, final = (
            d.expand_used_rows(d.training.row_weights) for d in (self.given, self.dataset)
        )
        return final < given / 2
