"""Lazy frames, Arrow, xarray, time zones, and the messages for columns of other types."""

import pickle

import dask.array as da
import dask.dataframe as dd
import dateutil.parser
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls
from statlssvm_fast.sklearn import LSSVMRegressor

DATES = pd.date_range("2020-01-01", periods=200, freq="h", tz="Asia/Tokyo")


@pytest.fixture
def merged_frame():
    x, y = make_curve_data(4000, noise=0.1)
    left = pd.DataFrame({"key": range(4000), "x": x, "weight": 1.0})
    right = pd.DataFrame({"key": range(4000), "y": y}).sample(frac=1, random_state=0)
    return dd.from_pandas(left, 8).merge(dd.from_pandas(right, 8, sort=False), on="key")


@pytest.mark.parametrize(
    "estimate_sigma",
    [
        lambda frame: ls.fit(frame[["x"]], frame.y, weights=frame.weight).sigma,
        lambda frame: ls.fit_many([(frame.x, frame.y)])[0].sigma,
        lambda frame: ls.fit_columns(frame.x, frame[["y"]])[0].sigma,
        lambda frame: LSSVMRegressor().fit(frame[["x"]], frame.y).fit_.sigma,
        lambda frame: ls.noise_variance(frame.x, frame.y) ** 0.5,
        lambda frame: ls.fit(*frame[["x", "y"]].to_dask_array(lengths=True).T).sigma,
        lambda frame: ls.fit((kept := frame.persist()).x.values, kept.y.values).sigma,
    ],
)
def test_columns_of_a_shuffled_dask_frame_stay_paired(merged_frame, estimate_sigma):
    assert estimate_sigma(merged_frame) == pytest.approx(0.1, rel=0.1)


def test_separately_computed_lazy_columns_are_rejected(merged_frame):
    with pytest.raises(ValueError, match=r"separate shuffles.*persist"):
        ls.fit(merged_frame.x.values, merged_frame.y.values)
    for y in (merged_frame.y.values, merged_frame.y.compute()):
        with pytest.raises(ValueError, match=r"X is a Dask frame but y is not.*compute"):
            ls.fit(merged_frame[["x"]], y)
    frame = pl.LazyFrame(dict(zip("xy", make_curve_data(), strict=True)))
    for unordered in (frame.unique(), frame.join(frame, on="x"), frame.group_by("x").mean()):
        with pytest.raises(ValueError, match=r"row order is undefined.*collect"):
            ls.fit(unordered.select("x"), unordered.select("y"))
    assert_close(
        ls.fit(frame.select("x"), frame.select("y")).fitted, ls.fit(*make_curve_data()).fitted
    )


@pytest.mark.parametrize("row_count", [300, 30_000])
def test_a_frame_with_a_dask_array_keeps_its_names_and_dates(row_count):
    X, y = make_surface_data(row_count)
    frame = pd.DataFrame({"time": pd.to_datetime(X[:, 0] * 1e16, utc=True), "size": X[:, 1]})
    options = {"kernel": "additive", "bandwidth": [3e6, 0.4], "gamma": 5}
    fit = ls.fit(frame, da.from_array(y, row_count // 3), **options)
    assert_close(fit.predict(frame[["size", "time"]]), ls.fit(frame, y, **options).fitted)


def test_arrow_and_xarray_columns_are_matched_by_name():
    X, y = make_surface_data()
    columns = {"a": X[:, 0], "b": X[:, 1]}
    reordered = {"b": X[:, 1], "a": X[:, 0]}
    for convert in (
        pa.record_batch,
        pa.table,
        lambda columns: xr.DataArray(pd.DataFrame(columns)),
        lambda columns: xr.Dataset({name: ("row", values) for name, values in columns.items()}),
    ):
        fit = ls.fit(convert(columns), y)
        assert_close(fit.predict(convert(reordered)), ls.fit(X, y).fitted)


@pytest.mark.parametrize("convert", [pa.array, lambda dates: pa.chunked_array([pa.array(dates)])])
def test_arrow_columns_keep_their_time_zone(convert):
    y = make_curve_data()[1]
    fit = ls.fit(convert(DATES), y)
    assert_close(fit.predict(DATES.tz_convert("America/Lima")), ls.fit(DATES, y).fitted)
    with pytest.raises(ValueError, match="time zone"):
        fit.predict(DATES.tz_localize(None))


def test_differing_row_labels_are_rejected():
    x, y = make_curve_data()
    x_array, y_array = (xr.DataArray(values, {"row": range(200)}) for values in (x, y))
    assert_close(ls.fit(x_array, y_array).fitted, ls.fit(x, y).fitted)
    assert_close(ls.fit(x_array[::-1], xr.DataArray(y[::-1])).predict(x), ls.fit(x, y).fitted)
    for X, response, options in [
        (x_array, y_array[::-1], {}),
        (x_array.expand_dims("column", 1), y_array[::-1], {}),
        (xr.Dataset({"x": x_array}), pd.Series(y)[::-1], {}),
        ({"a": pd.Series(x), "b": pd.Series(x)[::-1]}, y, {}),
        (pd.Series(x), y, {"folds": pd.Series(np.arange(200) % 4)[::-1]}),
    ]:
        with pytest.raises(ValueError, match="misaligned"):
            ls.fit(X, response, **options)


@pytest.mark.parametrize("text", ["2020-01-03T00:00Z", "2020-01-03T02:00+02:00"])
def test_dateutil_time_zones(text):
    fit = ls.fit(DATES, make_curve_data()[1])
    assert fit.predict(dateutil.parser.parse(text)) == fit.predict(pd.Timestamp(text))


def test_every_spelling_of_utc_matches_naive_dates():
    dates = DATES.tz_localize(None)
    fit = ls.fit(dates, make_curve_data()[1])
    for zone in (dateutil.tz.UTC, "Etc/UTC", "+00:00"):
        assert_close(fit.predict(dates.tz_localize(zone)), fit.fitted)
        assert_close(fit.predict(list(dates.tz_localize(zone))), fit.fitted)


@pytest.mark.parametrize("names", [["time"], ["time", "size"]])
def test_band_inputs_round_trip(names):
    x, y = make_curve_data()
    fit = ls.fit(pd.DataFrame({"time": DATES, "size": x})[names], y + np.arange(200) / 50)
    band = fit.band()
    assert_close(fit.predict(band.x), fit.fitted)
    assert_close(fit.band(pickle.loads(pickle.dumps(band.x[::2]))).upper, band.upper[::2])
    assert np.isscalar(band.x.max())


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["1990-01-01"], r"text .* Convert it to dates with pandas\.to_datetime\.$"),
        (pl.Series([{"a": 1.0, "b": 2.0}]), "Struct.*unnest"),
        (pl.Series([[1.0, 2.0]], dtype=pl.Array(pl.Float64, 2)), "Array.*to_struct"),
        (pl.DataFrame({"a": [[1.0, 2.0]]}), "List.*own column"),
        (pa.array([{"a": 1.0}]), "Struct.*own column"),
        (pd.Series([[1.0, 2.0]]), "list.*own column"),
        (pa.array(["a"]).dictionary_encode(), "categorical"),
    ],
)
def test_errors_name_the_conversion(X, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(DATES, make_curve_data()[1]).predict(X)
