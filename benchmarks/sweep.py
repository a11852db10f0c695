"""Times every public call at n = 100, 10⁴ and 10⁶, and prints a Markdown table.

Usage: python benchmarks/sweep.py [part of a row's name]

The data are of kinds that no other benchmark uses. The baseline is a lower bound for any
smoother: one copy of the data, and one `exp` for each of its values.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import statlssvm_fast as ls
from statlssvm_fast import approximation, capi
from statlssvm_fast import toolbox as tb
from statlssvm_fast.sklearn import LSSVMRegressor

SIZES = (100, 10**4, 10**6)
MODEL_PATH = Path(tempfile.gettempdir(), "statlssvm_sweep.npz")


def make_data(n, d):
    """Skewed inputs far from the origin, and errors with heavy tails."""
    rng = np.random.default_rng(n + d)
    X = rng.beta(2, 4, (n, d))
    y = np.log1p(20 * X[:, 0]) * np.cos(7 * X[:, -1]) + 0.25 * rng.standard_t(8, n)
    return 1900 + 120 * X, y


def prepare_fit(**options):
    return lambda X, y: lambda: ls.fit(X, y, **options)


def prepare_method(call, **options):
    """Time only `call`, each time on a new `Fit` so that no result is cached."""

    def prepare(X, y):
        fit = ls.fit(X, y, **options)
        return lambda: call(ls.Fit(fit._model), X)

    return prepare


def prepare_function(function):
    return lambda X, y: lambda: function(X, y)


def prepare_tuning(costfun):
    return prepare_function(lambda X, y: tb.tunelssvm(tb.initlssvm(X, y), costfun))


def prepare_c_call(name):
    def prepare(X, y):
        n, d = X.shape
        out, h = np.empty(n), np.full(d, 9.0)

        def run():
            parameters = np.zeros(2)
            arguments = {
                "smooth": (X, y, None, n, parameters[:1], parameters[1:], X, n, out),
                "bimodal": (X, y, n, parameters, out),
                "fit": (capi.RBF, h, d, X, y, None, n, 10.0, out, parameters),
                "held_out": (capi.RBF, h, d, X, y, None, n, 10.0, 0, out),
            }[name]
            pointers = (a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments)
            assert getattr(capi, name)(*pointers) == capi.OK

        return run

    return prepare


FIXED = {"bandwidth": 9, "gamma": 10}
CRITERIA = ("loo", "gcv", "kfold", "block")
# A name, the number of inputs, the largest n at which it applies, and the call.
CASES = [
    ("baseline", 1, 10**6, prepare_function(lambda X, y: (np.exp(-y), np.exp(-X / 2000)))),
    ("fit", 1, 10**6, prepare_fit()),
    ("fit, fixed", 1, 10**6, prepare_fit(**FIXED)),
    *(
        (f"fit, {name}", 1, 10**6, prepare_fit(kernel=name))
        for name in ("gauss4", "matern32", "matern52")
    ),
    *((f"fit, {name}", 1, 10**6, prepare_fit(criterion=name)) for name in CRITERIA),
    *((f"fit, loo, {name}", 1, 10**6, prepare_fit(loss=name)) for name in ("mae", "huber", "linf")),
    ("fit, correlated", 1, 10**6, prepare_fit(correlated=True)),
    *((f"fit, {name} weights", 1, 10**6, prepare_fit(robust=name)) for name in ("huber", "hampel")),
    ("fit, given weights", 1, 10**6, prepare_function(lambda X, y: ls.fit(X, y, weights=X[:, 0]))),
    ("predict", 1, 10**6, prepare_method(lambda fit, X: fit.predict(X))),
    ("predict, derivative", 1, 10**6, prepare_method(lambda fit, X: fit.predict(X, 1))),
    ("band", 1, 10**6, prepare_method(lambda fit, X: fit.band())),
    ("band, local", 1, 10**6, prepare_method(lambda fit, X: fit.band(variance="local"))),
    ("band, prediction", 1, 10**6, prepare_method(lambda fit, X: fit.band(kind="prediction"))),
    ("band, double", 1, 10**6, prepare_method(lambda fit, X: fit.band(bias="double"))),
    ("summary", 1, 10**6, prepare_method(lambda fit, X: fit.summary())),
    ("smoother, 10 rows", 1, 10**6, prepare_method(lambda fit, X: fit.smoother(X[:10]))),
    (
        "save and load",
        1,
        10**6,
        prepare_method(lambda fit, X: (fit.save(MODEL_PATH), ls.load(MODEL_PATH))),
    ),
    ("bimodal_smooth", 1, 10**6, prepare_function(ls.bimodal_smooth)),
    ("correlation_lag", 1, 10**6, prepare_function(ls.correlation_lag)),
    ("noise_variance", 1, 10**6, prepare_function(ls.noise_variance)),
    (
        "lsa, 20 splines",
        1,
        10**6,
        prepare_function(lambda X, y: approximation.lsa(X, y, approximation.Splines(20))),
    ),
    (
        "lsa, 10 harmonics",
        1,
        10**6,
        prepare_function(lambda X, y: approximation.lsa(X, y, approximation.Fourier(10))),
    ),
    (
        "msa",
        1,
        10**6,
        prepare_function(lambda X, y: approximation.msa(np.arange(len(y)), y, "db4", 4)),
    ),
    (
        "toolbox, train",
        1,
        10**6,
        prepare_function(lambda X, y: tb.trainlssvm(tb.initlssvm(X, y, 25, 9))),
    ),
    *((f"toolbox, {name}", 1, 10**6, prepare_tuning(name)) for name in ("crossval", "leaveoneout")),
    ("toolbox, rcrossval", 1, 10**4, prepare_tuning("rcrossval")),
    ("scikit-learn, fit", 1, 10**6, prepare_function(lambda X, y: LSSVMRegressor().fit(X, y))),
    *(
        (f"C, {name}", 1, 10**6, prepare_c_call(name))
        for name in ("smooth", "fit", "held_out", "bimodal")
    ),
    *(("fit", d, 10**6, prepare_fit()) for d in (2, 6)),
    *((f"fit, {name}", 6, 10**6, prepare_fit(kernel=name)) for name in ("additive", "linear")),
    ("fit, rank 300", 6, 10**6, prepare_fit(rank=300)),
    ("fit, huber weights", 6, 10**4, prepare_fit(robust="huber")),
    *((f"fit, {name}", 6, 100, prepare_fit(criterion=name)) for name in CRITERIA),
    ("fit, correlated", 6, 100, prepare_fit(correlated=True)),
    (
        "band, prediction",
        6,
        10**6,
        prepare_method(lambda fit, X: fit.band(X[:1000], kind="prediction")),
    ),
    (
        "components",
        6,
        10**6,
        prepare_method(lambda fit, X: fit.components(X[:1000]), kernel="additive"),
    ),
]


def measure_milliseconds(run):
    """Return the median time of repeats that total 0.3 s, or of one longer run."""
    times = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * np.median(times)


if __name__ == "__main__":
    print("| Call | Inputs | n = 100, ms | 10⁴ | 10⁶ |\n| --- | --- | --- | --- | --- |")
    for name, d, max_row_count, prepare in CASES:
        if any(part in name for part in sys.argv[1:] or [""]):
            times = [
                measure_milliseconds(prepare(*make_data(n, d))) if n <= max_row_count else None
                for n in SIZES
            ]
            cells = ["" if t is None else f"{float(f'{t:.2g}'):,g}" for t in times]
            print(f"| {name} | {d} | {' | '.join(cells)} |", flush=True)
    MODEL_PATH.unlink(missing_ok=True)
