"""The contents of pickles."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls
from statlssvm_fast import toolbox


@pytest.mark.parametrize(
    "make_result",
    [
        lambda x, y: ls.fit(x, y),
        lambda x, y: ls.fit(x, y, kernel="matern32"),
        lambda x, y: ls.toolbox.trainlssvm(ls.toolbox.initlssvm(x, y, 10, 0.1)),
        lambda x, y: ls.approximation.lsa(x, y, ls.approximation.Gaussians(9)),
    ],
)
def test_unaligned_buffers_are_realigned(make_result):
    sent_buffers, restored_buffers = [], []
    message = pickle.dumps(
        make_result(*make_curve_data(60)), 5, buffer_callback=sent_buffers.append
    )
    shifted = [memoryview(bytearray(b"." + buffer.raw()))[1:] for buffer in sent_buffers]
    pickle.dumps(pickle.loads(message, buffers=shifted), 5, buffer_callback=restored_buffers.append)
    assert {np.asarray(buffer).flags.aligned for buffer in restored_buffers} == {True}


def list_pickled_package_names(value):
    """Return the module and the name of each of the package's globals that a pickle refers to."""
    names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(value))).load()
    return {(module, name) for module, name in names if module.startswith("statlssvm_fast")}


def make_dated_frame():
    X, y = make_surface_data(60)
    return pd.DataFrame({"time": pd.to_datetime(X[:, 0] * 1e16, utc=True), "size": X[:, 1]}), y


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "additive", "solver": "lowrank"},
        {"solver": "iterative"},
        {"solver": "neighbours"},
        {"robust": "huber"},
        {"autoregression": [0.5]},
        {"loss": lambda residuals: np.abs(residuals).mean()},
    ],
)
def test_pickled_fit_names_only_its_own_class(options):
    fit = ls.fit(*make_dated_frame(), **options)
    fit.summary(), fit.band(kind="pointwise"), fit.data  # fill the caches
    restored = pickle.loads(pickle.dumps(fit))
    assert restored.dof == pytest.approx(fit.dof)
    for value in (fit, restored):
        assert list_pickled_package_names(value) == {("statlssvm_fast", "Fit")}


@pytest.mark.parametrize("feature_count", [1, 2])
def test_pickled_dask_fit_names_only_its_own_class(feature_count):
    X, y = make_surface_data(30_000, feature_count)
    fit = ls.fit(da.from_array(X), da.from_array(y), bandwidth=0.4, gamma=5)
    assert list_pickled_package_names(fit) == {("statlssvm_fast", "Fit")}


def test_pickled_toolbox_model_names_only_public_classes():
    model = toolbox.initlssvm(*make_dated_frame(), 10, 1e6)
    expected = {(toolbox.Model.__module__, "Model")}
    assert list_pickled_package_names(model) == expected
    trained = toolbox.trainlssvm(model)
    assert list_pickled_package_names(trained) == expected | {("statlssvm_fast", "Fit")}
