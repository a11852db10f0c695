"""Every call form of the StatLSSVM manual."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close, compute_rmse
from helpers.data import evaluate_bump, make_curve_data, make_surface_data
from helpers.reference import Reference, compute_kernel, compute_loss

import statlssvm_fast as ls
from statlssvm_fast import toolbox as tb

TOOLBOX_KERNEL_NAMES = [
    "gauss_kernel",
    "RBF_kernel",
    "gauss4_kernel",
    "gaussadd_kernel",
    "lin_kernel",
]


def compute_toolbox_kernel(name, X, Z, h):
    c = (2 * np.pi) ** -0.5
    return {
        "gauss_kernel": c ** X.shape[1] * compute_kernel("rbf", X, Z, h),
        "RBF_kernel": compute_kernel("rbf", X, Z, h),
        "gauss4_kernel": c ** X.shape[1] * compute_kernel("gauss4", X, Z, h),
        "gaussadd_kernel": c * compute_kernel("additive", X, Z, h),
        "lin_kernel": X @ Z.T,
    }[name]


def test_all_functions_are_exported():
    assert (
        len([name for name in tb.__all__ if name != "Model" and callable(getattr(tb, name))]) == 33
    )


@pytest.mark.parametrize("name", TOOLBOX_KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 3])
def test_training_solves_the_manuals_system(name, d):
    (X, Y), Xt, h = make_surface_data(50, d), make_surface_data(7, d, 1)[0], 0.4
    K, Kt = compute_toolbox_kernel(name, X, X, h), compute_toolbox_kernel(name, X, Xt, h)
    h = [] if name == "lin_kernel" else h
    assert_close(tb.kernel_matrix(X, name, h), K, 1e-12)
    assert_close(tb.kernel_matrix2(X, name, h, Xt), Kt, 1e-12)
    ones = np.ones((50, 1))
    *alpha, b = np.linalg.solve(np.block([[K + np.eye(50) / 20, ones], [ones.T, 0]]), [*Y, 0])
    for train in (tb.trainlssvm, tb.lssvmMATLAB):
        model = train(tb.initlssvm(X, Y, 20, h, name))
        assert_close(model.alpha, np.array(alpha))
        assert model.b == pytest.approx(b)
        assert_close(tb.simlssvm(model, Xt), Kt.T @ alpha + b)
        assert_close(tb.smootherlssvm(model, Xt) @ Y, Kt.T @ alpha + b)
        assert_close(tb.smootherlssvm(model) @ Y, K @ alpha + b)


def test_fields_and_status():
    x, y = make_curve_data(40)
    model = tb.initlssvm(x, y, 5, 0.2)
    trained = pickle.loads(pickle.dumps(tb.trainlssvm(model)))
    assert (model.status, model.alpha, trained.status) == ("changed", None, "trained")
    assert (trained.x_dim, trained.y_dim, trained.nb_data) == (1, 1, 40)
    assert trained.duration > 0
    assert "kernel_type: gauss_kernel" in repr(trained)
    changed = tb.changelssvm(trained, "gam", 50)
    assert (trained.gam, trained.status, changed.status) == (5, "trained", "changed")
    assert_close(tb.simlssvm(changed, x), tb.simlssvm(tb.initlssvm(x, y, 50, 0.2), x))
    trained.ytrain = 2 * y
    assert trained.status == "changed"
    assert_close(tb.simlssvm(trained, x), 2 * tb.simlssvm(model, x))
    with pytest.raises(ValueError, match="read-only"):
        trained.ytrain[0] = 1


@pytest.mark.parametrize("costfun", ["crossval", "leaveoneout", "gcrossval", "crossval2lp1"])
@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_tuning_reaches_a_fine_grids_minimum(costfun, loss):
    cost, miss_count = getattr(tb, costfun), 0
    for seed in range(2):
        model = tb.initlssvm(*make_curve_data(80, seed), [], [])
        costargs = (10, loss) if costfun == "crossval" else (loss,)
        tuned = tb.tunelssvm(model, costfun, costargs)
        assert (tuned.status, model.gam) == ("changed", None)
        assert tuned.CVcost == pytest.approx(cost(tuned, *costargs))
        grid = [
            cost(tb.initlssvm(model.xtrain, model.ytrain, gam, h), *costargs)
            for gam in np.geomspace(0.1, 1e4, 10)
            for h in np.geomspace(0.03, 1, 12)
        ]
        miss_count += tuned.CVcost > 1.01 * min(grid)
    assert not miss_count


def test_costs_equal_refits():
    x, y = make_curve_data(40)
    model, reference = tb.initlssvm(x, y, 9, 0.2, "RBF_kernel"), Reference(x, y, "rbf", 0.2, 9)
    held_out = reference.compute_fold_residuals(np.arange(40))
    assert tb.leaveoneout(model, tb.mae) == pytest.approx(np.abs(held_out).mean())
    assert tb.crossval(model, 40) == pytest.approx(np.square(held_out).mean())
    lag, index = tb.cvl(x, y)
    assert lag == ls.correlation_lag(x, y)
    blocks = [y[i] - reference.refit_without(rows).predict(x[[i]]) for i, rows in enumerate(index)]
    assert tb.crossval2lp1(model) == pytest.approx(np.square(blocks).mean())


@pytest.mark.parametrize("name", TOOLBOX_KERNEL_NAMES)
def test_one_bandwidth_is_tuned_for_all_inputs(name):
    X, Y = make_surface_data(90)
    model = tb.initlssvm(X * [1, 3], Y, None, None, name)
    tuned = tb.tunelssvm(model)
    assert np.ndim(tuned.bandwidth) == 0
    assert tuned.CVcost == pytest.approx(tb.crossval(tuned), rel=1e-6)
    assert tuned.CVcost < 1.01 * min(
        tb.crossval(tb.initlssvm(X * [1, 3], Y, gam, h, name))
        for gam in (1, 10, 100, 1e3, 1e4)
        for h in (0.2, 0.4, 0.8, 1.6)
    )
    assert tb.tunelssvm(model, tb.crossval, [10, "mse"]).gam == tuned.gam


@pytest.mark.parametrize(
    ("loss", "wfun"),
    [("mae", []), ("huber", "whampel"), ("mae", "whuber"), ("huber", "wlogistic")],
)
def test_robust_tuning(loss, wfun):
    x, y = make_curve_data(120)
    y[::8] += 40
    tuned = tb.tunelssvm(tb.initlssvm(x, y), "rcrossval", (10, loss), wfun)
    assert tuned.weights == (wfun or "wmyriad")
    assert (tuned.delta is None) == (wfun in ("whampel", "wlogistic"))
    assert tuned.CVcost == pytest.approx(tb.rcrossval(tuned, 10, loss))
    assert (
        compute_rmse(tb.simlssvm(tb.trainlssvm(tb.robustlssvm(tuned)), x), evaluate_bump(x)) < 0.25
    )
    assert compute_rmse(tb.simlssvm(tuned, x), evaluate_bump(x)) > 2


def test_intervals():
    covered = 0
    for seed in range(20):
        x, y = make_curve_data(200, seed)
        model = tb.tunelssvm(tb.initlssvm(x, y), "gcrossval")
        simultaneous = tb.cilssvm(model)
        covered += (
            (simultaneous[:, 0] < evaluate_bump(x)) & (evaluate_bump(x) < simultaneous[:, 1])
        ).all()
    assert covered >= 18
    assert np.diff(tb.cilssvm(model, 0.05, "pointwise")).mean() < np.diff(simultaneous).mean()
    assert (
        np.diff(tb.cilssvm(model, 0.3, [], "heteroscedastic")).mean() < np.diff(simultaneous).mean()
    )
    assert 2 < tb.tbform(model, 0.2) < tb.tbform(model) < 3.5


def test_plots():
    X, Y = make_surface_data(60, 3)
    additive = tb.tunelssvm(tb.initlssvm(X, Y, [], [], "gaussadd_kernel", "multiple"))
    assert additive.bandwidth.shape == (3,)
    assert tb.plotlssvmadd(additive, ("age", "$x$", "c")).status == "trained"
    assert [ax.get_xlabel() for ax in plt.gcf().axes] == ["age", "$x$", "c"]
    assert tb.plotlssvm(additive).status == "trained"
    assert plt.gca().name == "3d"
    tb.plotlssvm(additive, "contour", 20, [0, 2])
    assert plt.gcf().axes[0].get_ylabel() == "x2"
    tb.plotlssvm(tb.initlssvm(X[:, 0], Y, 1, 1), [], 30)
    assert len(plt.gca().lines[0].get_xdata()) == 30
    plt.close("all")


def test_data_frames_and_dates():
    X, Y = make_surface_data(50)
    seconds = np.round(X[:, 0] * 1e3)
    frame = pd.DataFrame({"t": pd.to_datetime(seconds, unit="s"), "u": 500 * X[:, 1]})
    numeric = np.column_stack([seconds, frame.u])
    assert_close(
        tb.simlssvm(tb.initlssvm(frame, pd.Series(Y), 9, 300), frame[["u", "t"]]),
        tb.simlssvm(tb.initlssvm(numeric, Y, 9, 300), numeric),
    )


def test_utility_functions(capsys):
    e, (x, y) = np.random.default_rng(0).standard_t(2, 50), make_curve_data()
    for name in ("mse", "mae", "linf", "huber"):
        assert getattr(tb, name)(e[:, None]) == pytest.approx(compute_loss(name, e, None))
    assert tb.huber([1, -4], 2) == (0.5 + 6) / 2
    assert_close(tb.weightingscheme([0, -2.75, 4], "whampel"), [1, 0.5, 0])
    assert_close(tb.weightingscheme([0, 2], "wmyriad", 2), [1, 0.5])
    assert tb.hall(x, y) == ls.noise_variance(x, y)
    assert_close(tb.bimodNW(x, y, []), ls.bimodal_smooth(x, y))
    assert_close(tb.latticeseq_b2(3, 8), ls.lattice(8, 3).T)
    assert tb.bitreverse32(1) == 2**31
    assert tb.bitreverse32([[6, 2**32 - 1]]).tolist() == [[3 * 2**29, 2**32 - 1]]
    assert list(tb.progress(range(3), "folds")) == [0, 1, 2]
    assert "folds" in capsys.readouterr().err


def test_annealing_escapes_local_minima():
    def rastrigin(point):
        return np.sum((point - 1) ** 2 - 3 * np.cos(2 * np.pi * (point - 1)))

    optima = [
        tb.rsimplex(rastrigin, tb.csa(rastrigin, [-6, -6], [6, 6], 200, seed)[0])
        for seed in range(10)
    ]
    assert sum(np.allclose(point, 1, atol=1e-3) for point, _ in optima) >= 9
    assert tb.simplex(rastrigin, [-5, 5])[1] > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: tb.trainlssvm(m), "lacks gam.*tunelssvm"),
        (lambda m: tb.trainlssvm("model"), "initlssvm"),
        (lambda m: tb.tunelssvm(m, "cv"), "costfun='cv'.*'leaveoneout'"),
        (lambda m: tb.tunelssvm(m, "crossval", [], "whuber"), "only be used with rcrossval"),
        (lambda m: tb.tunelssvm(m, "leaveoneout", (10, "mse")), "costargs"),
        (lambda m: tb.tunelssvm(m, "crossval", {10, "mse"}), "costargs"),
        (lambda m: tb.tunelssvm(m, "crossval", ("mse",)), "folds in costargs"),
        (lambda m: tb.changelssvm(m, "sig2", 1), "no field 'sig2'"),
        (lambda m: tb.changelssvm(m, "gam", -1), "gam must be a positive"),
        (lambda m: tb.changelssvm(m, "bandwidth", 0), "h must be a positive"),
        (lambda m: tb.changelssvm(m, "nb_data", 3), "xtrain"),
        (lambda m: tb.initlssvm(m.xtrain, m.ytrain, [], [], "poly"), "'gauss_kernel'"),
        (lambda m: tb.initlssvm(m.xtrain, m.ytrain, [], [], [], "multiple"), "gaussadd_kernel"),
        (lambda m: tb.initlssvm(m.xtrain, m.ytrain[1:]), "Y has shape"),
        (lambda m: tb.initlssvm(m.xtrain, m.ytrain * np.nan), "Y has 30 missing"),
        (lambda m: tb.simlssvm(tb.tunelssvm(m), np.eye(2)), "Xt has shape"),
        (lambda m: tb.cilssvm(tb.tunelssvm(m), 5), "alpha must be between"),
        (lambda m: tb.plotlssvm(tb.tunelssvm(m), [], [], [1, 2]), "seldims"),
        (lambda m: tb.plotlssvmadd(m), "gaussadd_kernel"),
        (lambda m: tb.kernel_matrix(m.xtrain, "RBF_kernel", []), "needs a bandwidth"),
    ],
)
def test_errors_are_in_the_manuals_terms(call, message):
    with pytest.raises((ValueError, TypeError, AttributeError), match=message):
        call(tb.initlssvm(*make_curve_data(30)))
