"""The toolbox against stored outputs of LS-SVMlab and StatLSSVM, computed under Octave."""

import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close
from helpers.paths import TABLES_DIRECTORY

import statlssvm_fast as ls
from statlssvm_fast import toolbox as tb

OUTPUTS_DIRECTORY = TABLES_DIRECTORY / "lssvmlab"
pytestmark = pytest.mark.skipif(
    not OUTPUTS_DIRECTORY.is_dir(), reason="STATLSSVM_TABLES has no lssvmlab"
)


@pytest.fixture(params=ls.datasets.NAMES)
def reference_case(request, read_table):
    """Return the model, the expected per-row outputs and the expected scalars."""
    rows, scalars = (
        read_table(request.param).to_numpy(float),
        pd.read_csv(OUTPUTS_DIRECTORY / "scalars.csv"),
    )
    scalars = scalars[scalars["data"] == request.param].set_index("quantity")
    gam, h = scalars[["gam", "h"]].iloc[0]
    model = tb.initlssvm(rows[:, :-1], rows[:, -1], gam, h, "RBF_kernel")
    return model, pd.read_csv(OUTPUTS_DIRECTORY / f"{request.param}.csv"), scalars["value"]


def test_solutions(reference_case):
    model, expected, scalars = reference_case
    X, trained = model.xtrain, tb.trainlssvm(model)
    assert_close(trained.alpha, expected["alpha"], 1e-9)
    assert trained.b == pytest.approx(scalars["b"], rel=1e-9)
    assert_close(tb.simlssvm(trained, X), expected["fitted"], 1e-9)
    assert_close(tb.smootherlssvm(trained).diagonal(), expected["smoother_diagonal"], 1e-9)

    gam = model.gam * (2 * np.pi) ** (model.x_dim / 2)
    fourth_order = tb.initlssvm(X, model.ytrain, gam, model.bandwidth, "gauss4_kernel")
    assert_close(tb.simlssvm(fourth_order, X), expected["fitted_rbf4"], 1e-9)
    linear = tb.trainlssvm(tb.changelssvm(model, "kernel_type", "lin_kernel"))
    assert_close(tb.simlssvm(linear, X), expected["fitted_lin"], 2e-7)
    assert linear.b == pytest.approx(scalars["b_lin"], rel=2e-7)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_costs(reference_case, loss):
    model, _, scalars = reference_case
    assert tb.leaveoneout(model, loss) == pytest.approx(scalars[f"loo_{loss}"], rel=1e-9)
    assert tb.gcrossval(model, loss) == pytest.approx(scalars[f"gcv_{loss}"], rel=1e-9)
    # LS-SVMlab averages the folds' losses, which weights each row by 1 / its fold's size.
    folds = np.minimum(np.arange(model.nb_data) // (model.nb_data // 10), 9)
    row_weights = 1 / np.bincount(folds)[folds]
    power = 2 if loss == "mse" else 1
    options = {"bandwidth": model.bandwidth, "gamma": model.gam, "folds": folds}
    averaged, pooled = (
        ls.fit(model.xtrain, model.ytrain, loss=choice, **options).score
        for choice in (lambda e: np.average(np.abs(e) ** power, weights=row_weights), loss)
    )
    assert averaged == pytest.approx(scalars[f"cv10_blocks_{loss}"], rel=1e-9)
    assert pooled == pytest.approx(averaged, rel=0.055)


@pytest.mark.parametrize("wfun", ["whuber", "whampel", "wlogistic", "wmyriad"])
def test_robust_fits(reference_case, wfun):
    model, expected, _ = reference_case
    fitted = tb.simlssvm(tb.robustlssvm(tb.changelssvm(model, "weights", wfun)), model.xtrain)
    assert np.abs(fitted - expected[f"robust_{wfun}"]).max() < 0.0125 * model.ytrain.std()


@pytest.mark.parametrize(
    "reference_case",
    ["beluga", "birth", "faithful", "fossil", "lidar", "mcycle", "nba2", "nile"],
    indirect=True,
)
def test_functions_of_one_input(reference_case):
    model, expected, scalars = reference_case
    X, Y = model.xtrain, model.ytrain
    assert tb.hall(X, Y) == pytest.approx(scalars["hall"], rel=1e-9)
    assert_close(tb.bimodNW(X, Y, model.bandwidth), expected["bimodNW_at_h"], 1e-9)
    assert tb.tbform(model, 0.05) == pytest.approx(scalars["tbform_0.05"], abs=0.0025)


def test_weight_functions():
    expected = pd.read_csv(OUTPUTS_DIRECTORY / "weightingscheme.csv", index_col="r")
    for wfun, weights in expected.items():  # LS-SVMlab's Hampel weights stop at 1e-7, not at 0
        assert_close(tb.weightingscheme(expected.index, wfun), weights, 2e-7)


def test_lattice():
    expected = np.loadtxt(OUTPUTS_DIRECTORY / "lattice_250x16.csv", delimiter=",")
    assert np.array_equal(tb.latticeseq_b2(250, 16), expected)
