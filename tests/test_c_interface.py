"""The C interface against Python's results, and its use from Numba, Cython and C."""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers.assertions import assert_close
from helpers.c_interface import call_c, smooth_in_c
from helpers.data import make_curve_data, make_surface_data
from helpers.paths import PROJECT_ROOT
from helpers.reference import Reference, compute_kernel

import statlssvm_fast as ls
from statlssvm_fast import capi

EXAMPLES_DIRECTORY = PROJECT_ROOT / "examples" / "embedding"
C_KERNEL_NAMES = ["rbf", "matern32", "matern52", "gauss4", "additive"]


@pytest.mark.parametrize("name", C_KERNEL_NAMES)
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.simd
def test_fixed_parameters(name, d):
    (X, y), Z, code = (
        make_surface_data(45, d),
        make_surface_data(9, d, 1)[0],
        getattr(capi, name.upper()),
    )
    h, v = np.linspace(0.2, 0.5, d), np.linspace(0.3, 2, 45)
    reference = Reference(X, y, name, h, 30.0, weights=v)
    K, alpha, b, values, residuals = (np.empty(shape) for shape in [(9, 45), 45, 1, 9, 45])
    call_c(capi.kernel_matrix, code, h, d, Z, 9, X, 45, K)
    assert_close(K, compute_kernel(name, Z, X, h), 1e-12)
    call_c(capi.fit, code, h, d, X, y, v, 45, 30.0, alpha, b)
    call_c(capi.predict, code, h, d, X, alpha, 45, b[0], Z, 9, values)
    assert_close(alpha, reference.alpha)
    assert_close(values, reference.predict(Z))
    for lag in (0, 2):
        call_c(capi.held_out, code, h, d, X, y, v, 45, 30.0, lag, residuals)
        blocks = (np.arange(max(i - lag, 0), min(i + lag + 1, 45)) for i in range(45))
        refits = [reference.refit_without(rows).predict(X[[i]])[0] for i, rows in enumerate(blocks)]
        assert_close(residuals, y - refits)


@pytest.mark.parametrize("n", [3, 200, 50_000])
def test_c_smoothers_match_python(n):
    x, y = make_curve_data(n)
    fit, (fitted, parameters) = ls.fit(x, y, kernel="rbf"), smooth_in_c(x, y)
    assert parameters.tolist() == [fit.bandwidth[0], fit.gamma]
    assert_close(fitted, fit.fitted, 1e-14)
    call_c(capi.bimodal, x, y, n, np.zeros(1), fitted)
    assert_close(fitted, ls.bimodal_smooth(x, y), 1e-14)


def test_duplicate_rows_and_constant_data():
    x, y = make_curve_data(60)
    assert_close(smooth_in_c(np.tile(x, 3), np.tile(y, 3))[0][:60], ls.fit(x, y).fitted, 1e-2)
    assert_close(smooth_in_c(x, 0 * y + 2)[0], 0 * y + 2)
    assert_close(smooth_in_c(0 * x, y)[0], 0 * y + y.mean())


@pytest.mark.simd
def test_lattice():
    points = np.empty((50, 7))
    call_c(capi.lattice, 50, 7, 9, points)
    assert (points == ls.lattice(50, 7, start=9)).all()


def test_errors_set_status_and_message():
    (x, y), one, out = make_curve_data(30), np.ones(1), np.empty(40_000)
    invalid_calls = {
        r"1: y\[4\] is nan": lambda: smooth_in_c(x, np.where(np.arange(30) == 4, np.nan, y)),
        r"1: weights\[0\] is 0": lambda: smooth_in_c(x, y, 0 * x),
        r"1: gamma\[0\] is -1": lambda: smooth_in_c(x, y, None, (0.1, -1.0)),
        "1: X is NULL": lambda: call_c(capi.kernel_matrix, 0, one, 1, None, 3, x, 3, out),
        "1: kernel must be": lambda: call_c(capi.kernel_matrix, 9, one, 1, x, 3, x, 3, out),
        "1: n must be from 32": lambda: call_c(
            capi.held_out, 0, one, 1, x, y, None, 30, 1, 15, out
        ),
        "2: The lattice has": lambda: call_c(capi.lattice, 1, 251, 0, out),
        "2: .* at most 10000": lambda: call_c(
            capi.fit, 1, one, 1, *make_curve_data(40_000), None, 40_000, 1, out, one.copy()
        ),
        "3: .* singular": lambda: call_c(
            capi.fit, 2, 99 * one, 1, x, y, None, 30, 1e90, out, out[99:]
        ),
    }
    for message, invalid_call in invalid_calls.items():
        with pytest.raises(ValueError, match=message):
            invalid_call()


def test_numba_on_many_threads():
    numba = pytest.importorskip("numba", exc_type=ImportError)  # it lags NumPy's releases
    c_smooth = capi.smooth

    @numba.njit(nogil=True)
    def smooth_in_numba(x, y):
        tuned, out, x_address = np.zeros(2), np.empty(len(x)), x.ctypes.data
        h, gamma = tuned.ctypes.data, tuned[1:].ctypes.data
        status = c_smooth(
            x_address, y.ctypes.data, 0, len(x), h, gamma, x_address, len(x), out.ctypes.data
        )
        return status, out, tuned

    pairs = [make_curve_data(300, seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for pair, (status, out, _) in zip(
            pairs, pool.map(lambda p: smooth_in_numba(*p), pairs), strict=True
        ):
            assert status == capi.OK
            assert_close(out, ls.fit(*pair, kernel="rbf").fitted, 1e-14)


def compile_c(source, target, *flags, include=None):
    include_flags = [
        f"-I{directory}"
        for directory in (include or ls.get_include(), sysconfig.get_path("include"))
    ]
    subprocess.run(
        [os.environ.get("CC", "cc"), *include_flags, source, "-o", target, *flags], check=True
    )


@pytest.fixture(scope="module")
def cython_source(tmp_path_factory):
    source = tmp_path_factory.mktemp("cython") / "module.c"
    command = [
        "-m",
        "cython",
        "-3",
        "-I",
        ls.get_include(),
        EXAMPLES_DIRECTORY / "module.pyx",
        "-o",
        source,
    ]
    subprocess.run([sys.executable, *command], check=True)
    return source


def build_module(source, directory, include=None):
    flags = ["-shared", "-fPIC"] + ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    compile_c(source, directory / "module.so", *flags, include=include)


def test_cython_module(cython_source, tmp_path, monkeypatch):
    build_module(cython_source, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    import module

    X, y = make_surface_data(40)
    expected = Reference(X, y, "matern52", 0.5, 9).compute_fold_residuals(np.arange(40))
    assert_close(module.compute_loo_residuals(X, y, np.full(2, 0.5), 9), expected)
    with pytest.raises(ValueError, match="bandwidth"):
        module.compute_loo_residuals(X, y, np.zeros(2), 9)


def test_version_mismatch_is_rejected_on_import(cython_source, tmp_path, run_python):
    header = Path(ls.get_include(), "statlssvm.h").read_text()
    (tmp_path / "statlssvm.h").write_text(header.replace("_VERSION 1", "_VERSION 0"))
    build_module(cython_source, tmp_path, include=tmp_path)
    with pytest.raises(AssertionError, match=r"ImportError: .* version 0 .* version 1"):
        run_python(f"import sys; sys.path.append({str(tmp_path)!r}); import module")


def test_program_that_embeds_python(tmp_path):
    get_config, directory = sysconfig.get_config_var, sysconfig.get_config_var("LIBDIR")
    if not any(
        Path(candidate).glob("libpython3*") for candidate in (directory, get_config("LIBPL"))
    ):
        pytest.skip("this Python has no library to embed")
    flags = f"-L{directory} -L{get_config('LIBPL')} -Wl,-rpath,{directory}"
    flags += f" -lpython{get_config('LDVERSION')} -lm"
    flags += f" {get_config('LIBS')} {get_config('LINKFORSHARED')}"
    if not get_config("Py_ENABLE_SHARED"):
        flags += f" -no-pie {get_config('MODLIBS')}"
    compile_c(EXAMPLES_DIRECTORY / "program.c", tmp_path / "program", *shlex.split(flags))
    # With the environment's own interpreter first on the path, Python finds that environment.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    output = subprocess.check_output([tmp_path / "program"], env=os.environ | {"PATH": path})
    i = np.arange(200)
    fit = ls.fit(i / 200, np.sin(6 * (i / 200)) + 0.2 * np.sin(1e3 * i * i))
    expected = [fit.bandwidth[0], fit.gamma, fit.predict(0.25)[0]]
    assert list(map(float, output.split())) == pytest.approx(expected, rel=1e-4)
