"""scikit-learn's Gaussian process and kernel ridge regression."""

import warnings

import numpy as np
from problems import Problem
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def fit_gaussian_process(problem: Problem, per_input_bandwidth: bool) -> np.ndarray:
    scale = np.full(problem.X.shape[1], 2.0) if per_input_bandwidth else 2.0
    kernel = ConstantKernel() * RBF(scale) + WhiteKernel(0.1)
    model = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(problem.X, problem.y).predict(problem.X_new)


def run_grid_search(problem: Problem, folds: np.ndarray) -> float:
    """The best cross-validated squared error on a 10 × 10 grid, with a job on each core."""
    X = StandardScaler().fit_transform(problem.X)
    grid = {"alpha": np.logspace(-6, 1, 10), "gamma": np.logspace(-3.5, 0.5, 10)}
    search = GridSearchCV(
        KernelRidge(kernel="rbf"),
        grid,
        cv=PredefinedSplit(folds),
        scoring="neg_mean_squared_error",
        n_jobs=-1,
    )
    return -search.fit(X, problem.y - problem.y.mean()).best_score_


def fit_nystroem(problem: Problem, width: float = 1.0) -> np.ndarray:
    """``width`` is a factor on the default of ``gamma``."""
    features = Nystroem(n_components=2000, gamma=width / problem.X.shape[1], random_state=0)
    model = make_pipeline(StandardScaler(), features, RidgeCV(np.logspace(-4, 1, 6)))
    return model.fit(problem.X, problem.y).predict(problem.X_new)


def fit_boosted_trees(problem: Problem) -> np.ndarray:
    model = HistGradientBoostingRegressor(max_iter=1000, random_state=0)
    return model.fit(problem.X, problem.y).predict(problem.X_new)
