"""statlssvm_fast, behind the same adapter as its peers."""

import numpy as np
from problems import Problem

import statlssvm_fast as ls


def fit(problem: Problem, **options) -> np.ndarray:
    result = ls.fit(problem.X, problem.y, **options)
    return result.fitted if problem.X_new is None else result.predict(problem.X_new)
