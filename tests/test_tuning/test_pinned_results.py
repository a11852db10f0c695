"""Tuned results of every search strategy and solver, pinned to detect unintended changes.

After an intended change, run ``python -m test_tuning.test_pinned_results`` in ``tests/`` to rewrite
``pinned_results.json``.
"""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.data import make_surface_data
from scipy.signal import lfilter

import statlssvm_fast as ls
from statlssvm_fast import toolbox

PINNED_PATH = Path(__file__).with_name("pinned_results.json")

# The row count, the feature count and the options.
CASES = {
    "univariate": (200, 1, {"kernel": "rbf"}),
    "univariate binned": (40_000, 1, {"kernel": "rbf"}),
    "univariate fixed bandwidth": (200, 1, {"bandwidth": 0.2}),
    "univariate fixed gamma": (200, 1, {"gamma": 3}),
    "univariate matern": (200, 1, {"kernel": "matern32", "solver": "dense"}),
    "univariate gauss4": (5000, 1, {"kernel": "gauss4"}),
    "univariate loo": (150, 1, {"criterion": "loo"}),
    "univariate gcv": (6000, 1, {"criterion": "gcv"}),
    "univariate kfold": (150, 1, {"criterion": "kfold"}),
    "univariate block": (150, 1, {"criterion": "block"}),
    "univariate annealing": (150, 1, {"criterion": "loo", "search": "annealing"}),
    "univariate correlated": (300, 1, {"kernel": "rbf", "correlated": True}),
    "univariate autoregression": (300, 1, {"kernel": "rbf", "autoregression": [0.5]}),
    "univariate robust": (300, 1, {"kernel": "rbf", "robust": "hampel"}),
    "progressive": (400, 3, {}),
    "progressive shared": (200, 3, {"bandwidth": "shared"}),
    "progressive isotropic": (200, 3, {"bandwidth": "isotropic", "kernel": "gauss4"}),
    "progressive lowrank": (2500, 2, {"kernel": "rbf"}),
    "additive dense": (150, 3, {"kernel": "additive"}),
    "additive lowrank": (2000, 3, {"kernel": "additive"}),
    "additive fixed amplitude": (150, 2, {"kernel": "additive", "amplitude": [1, 0.5]}),
    "additive loo": (100, 2, {"kernel": "additive", "criterion": "loo"}),
    "linear": (200, 3, {"kernel": "linear"}),
    "linear kfold": (200, 3, {"kernel": "linear", "criterion": "kfold"}),
    "composite likelihood": (4500, 2, {}),
    "rank limit": (3000, 4, {"rank": 30}),
    "iterative": (500, 3, {"solver": "iterative"}),
    "neighbours": (500, 3, {"solver": "neighbours"}),
    "loo": (120, 2, {"criterion": "loo"}),
    "gcv mae": (120, 2, {"criterion": "gcv", "loss": "mae"}),
    "kfold": (120, 3, {"criterion": "kfold"}),
    "block": (100, 2, {"criterion": "block"}),
    "annealing": (400, 2, {"kernel": "rbf", "criterion": "kfold", "search": "annealing"}),
    "correlated": (150, 2, {"correlated": True}),
    "robust": (200, 2, {"robust": "myriad"}),
    "dask univariate": (30_000, 1, {"kernel": "rbf"}),
    "dask additive": (30_000, 2, {"kernel": "additive"}),
    "dask rank limit": (30_000, 4, {"rank": 40}),
    "rcrossval": (80, 1, {}),
}


def compute_result(name):
    row_count, feature_count, options = CASES[name]
    X, y = make_surface_data(row_count, feature_count)
    X_new = make_surface_data(6, feature_count, seed=1)[0]
    if "correlated" in name:
        order = np.argsort(X[:, 0]) if feature_count == 1 else np.arange(row_count)
        y[order] += lfilter([0.2], [1, -0.7], np.random.default_rng(1).normal(size=row_count))
    if "robust" in name or name == "rcrossval":
        y[::11] += 5
    if name == "rcrossval":
        model = toolbox.tunelssvm(toolbox.initlssvm(X, y), "rcrossval")
        predictions = toolbox.simlssvm(toolbox.robustlssvm(model), X_new)
        return {"choice": [model.weights], "score": model.CVcost, "values": list(predictions)}
    if "dask" in name:
        X, y = da.from_array(X, (8000, -1)), da.from_array(y, 8000)
    fit = ls.fit(X, y, **options)
    return {
        "choice": [fit.kernel, fit.solver, fit.exact],
        "score": fit.score,
        "values": list(fit.predict(X_new)),
    }


@pytest.mark.parametrize("name", CASES)
def test_result_matches_the_pinned_one(name):
    """The tolerances admit the rounding of other BLAS builds, which a search amplifies."""
    result, expected = compute_result(name), json.loads(PINNED_PATH.read_text())[name]
    assert result["choice"] == expected["choice"]
    assert result["score"] == pytest.approx(expected["score"], rel=1e-4)
    assert_close(result["values"], expected["values"], 1e-3)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(compute_result(name))}" for name in CASES]
    PINNED_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
