"""Input types, missing values and invalid data."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls

COUNTS = np.random.default_rng(0).permutation(60)
Y = np.sin(COUNTS / 8) + 0.1 * np.random.default_rng(1).normal(size=60)

FLOAT64_FIT = ls.fit(COUNTS.astype(float), Y)

DAYS = np.datetime64("2021-03-01") + COUNTS.astype("m8[D]")

EQUIVALENT_INPUTS = {
    "list": COUNTS.tolist(),
    "nested": COUNTS[:, None].tolist(),
    "objects": COUNTS.astype(object),
    "decimals": [Decimal(int(k)) for k in COUNTS],
    **{name: COUNTS.astype(name) for name in ("u1", "i1", "u8", "f2", "f4", ">f8", ">i4", "g")},
    "read-only": np.broadcast_to(COUNTS.astype(float), 60),
    "strided": np.repeat(COUNTS, 2).astype(float)[::2],
    "reversed": COUNTS[::-1].astype(float)[::-1],
    "unmasked": np.ma.masked_array(COUNTS),
    "series": pd.Series(COUNTS),
    "index": pd.Index(COUNTS),
    "frame": pd.DataFrame({"a": COUNTS}),
    "nullable": pd.Series(COUNTS, dtype="Int64"),
    "nullable array": pd.array(COUNTS, dtype="Float32"),
    "polars series": pl.Series(COUNTS),
    "polars frame": pl.DataFrame({"a": COUNTS}),
    "polars lazy": pl.LazyFrame({"a": COUNTS}),
    "mapping": {"a": COUNTS.tolist()},
    "records": np.rec.fromarrays([COUNTS], names="a"),
    "nanosecond integers": COUNTS + 1_700_000_000_000_000_000,
    "huge unsigned": COUNTS.astype("u8") + np.uint64(2**63 + 5),
    "huge nullable": pd.Series(COUNTS + 2**60, dtype="Int64"),
    "float32 near 800": (800 + COUNTS / 1024).astype("f4"),
    **{f"dates in {unit}": DAYS.astype(f"M8[{unit}]") for unit in ("D", "s", "ns")},
    "nanoseconds apart": np.datetime64("2021-03-01", "ns") + COUNTS.astype("m8[ns]"),
    "date objects": DAYS.tolist(),
    "zoned": pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "zoned index": pd.DatetimeIndex(DAYS, tz="Asia/Tokyo"),
    "timestamps": list(pd.DatetimeIndex(DAYS, tz="Asia/Tokyo")),
    "polars dates": pl.Series(DAYS),
    "polars zoned": pl.Series(DAYS.astype("M8[us]")).dt.replace_time_zone("Asia/Tokyo"),
    "durations": COUNTS.astype("m8[h]"),
    "duration objects": [dt.timedelta(milliseconds=int(k)) for k in COUNTS],
    "pandas durations": pd.to_timedelta(COUNTS, unit="D"),
}


@pytest.mark.parametrize("form", EQUIVALENT_INPUTS)
def test_same_result_as_float64(form):
    x = EQUIVALENT_INPUTS[form]
    fit = ls.fit(x, Y)
    assert_close(fit.fitted, FLOAT64_FIT.fitted)
    assert_close(fit.predict(x), FLOAT64_FIT.fitted)


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, lambda y: y[:, None], lambda y: pd.DataFrame({"y": y})]
)
def test_forms_of_y_and_weights(form):
    assert_close(ls.fit(COUNTS, form(Y), weights=form(np.ones(60))).fitted, FLOAT64_FIT.fitted)


def test_range_booleans_fortran_order_and_memory_maps(tmp_path):
    assert_close(ls.fit(range(60), Y[COUNTS.argsort()]).predict(COUNTS), FLOAT64_FIT.fitted)
    X = np.column_stack([COUNTS, COUNTS % 2]).astype(float)
    expected = ls.fit(X, Y).fitted
    np.save(tmp_path / "X.npy", X)
    for form in (
        np.asfortranarray(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pd.DataFrame({"a": COUNTS, "b": COUNTS % 2 == 1}),
        pd.DataFrame({"a": DAYS, "b": pd.array(COUNTS % 2 == 1, dtype="boolean")}),
        [[day, int(k % 2)] for day, k in zip(DAYS.tolist(), COUNTS, strict=True)],
    ):
        assert_close(ls.fit(form, Y).fitted, expected, 1e-5)


def test_predicting_in_another_unit_or_zone():
    paris = pd.DatetimeIndex(DAYS, tz="UTC").tz_convert("Europe/Paris")
    zoned, naive = ls.fit(paris, Y), ls.fit(DAYS, Y)
    assert naive.bandwidth == pytest.approx(FLOAT64_FIT.bandwidth * 86400)
    assert_close(zoned.predict(paris.tz_convert("America/Lima").as_unit("ns")), FLOAT64_FIT.fitted)
    assert_close(zoned.predict(paris[0]), FLOAT64_FIT.fitted[:1])
    assert_close(naive.predict(DAYS.astype("M8[ms]")), FLOAT64_FIT.fitted)
    assert_close(naive.predict(paris.tz_convert("UTC")), FLOAT64_FIT.fitted)
    with pytest.raises(ValueError, match="time zone"):
        zoned.predict(DAYS)
    with pytest.raises(ValueError, match="numbers, but the fit was made on dates"):
        naive.predict(COUNTS)
    with pytest.raises(ValueError, match="dates, but the fit was made on numbers"):
        FLOAT64_FIT.predict(DAYS)


def test_named_columns_are_taken_by_name():
    X, y = make_surface_data()
    frame = pd.DataFrame(X, columns=["a", "b"])
    fit = ls.fit(frame, y)
    for form in (
        frame[["b", "a"]].assign(note="text"),
        pl.DataFrame({"b": X[:, 1], "a": X[:, 0]}),
        X,
    ):
        assert_close(fit.predict(form), fit.fitted)
    for row in (X[3], X[3:4], frame[["b", "a"]].iloc[3], {"b": [X[3, 1]], "a": [X[3, 0]]}):
        assert_close(fit.predict(row), fit.fitted[3:4])
    with pytest.raises(ValueError, match="no column 'b'"):
        fit.predict(frame[["a"]])
    with pytest.raises(ValueError, match=r"\(120, 3\).*\(m, 2\)"):
        fit.predict(np.ones((120, 3)))


def replace_two_values(values, replacement):
    values = list(values)
    values[7] = values[30] = replacement
    return values


MISSING_VALUE_INPUTS = {
    "nan": np.array(replace_two_values(COUNTS, np.nan)),
    "none": replace_two_values(COUNTS, None),
    "nat": np.array(replace_two_values(DAYS, np.datetime64("NaT", "D"))),
    "date objects": replace_two_values(DAYS.tolist(), None),
    "zoned": pd.Series(replace_two_values(pd.DatetimeIndex(DAYS, tz="Asia/Tokyo"), pd.NaT)),
    "masked": np.ma.masked_array(COUNTS, replace_two_values([False] * 60, True)),
    "nullable": pd.Series(replace_two_values(COUNTS, pd.NA), dtype="Int64"),
    "polars": pl.Series(replace_two_values(COUNTS.tolist(), None)),
}


@pytest.mark.parametrize("form", MISSING_VALUE_INPUTS)
def test_missing_values_are_reported_or_dropped(form):
    X, kept = {"age": MISSING_VALUE_INPUTS[form]}, np.array(replace_two_values([True] * 60, False))
    with pytest.raises(ValueError, match=r"'age' of X has 2 missing.*row 7.*missing=\"drop\""):
        ls.fit(X, Y)
    fit, expected = ls.fit(X, Y, missing="drop"), ls.fit(COUNTS[kept], Y[kept])
    for name in ("fitted", "residuals", "alpha", "weights"):
        assert np.isnan(getattr(fit, name)[~kept]).all()
        assert_close(getattr(fit, name)[kept], getattr(expected, name), 1e-5)
    assert_close(fit.smoother()[kept][:, kept], expected.smoother(), 1e-5)
    with pytest.raises(ValueError, match="2 missing"):
        fit.predict(X)


def test_missing_y_and_weights_are_dropped_too():
    y, weights = np.array(replace_two_values(Y, np.nan)), np.append(np.nan, np.ones(59))
    fit = ls.fit(COUNTS, y, weights=weights, missing="drop")
    assert np.flatnonzero(np.isnan(fit.fitted)).tolist() == [0, 7, 30]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (replace_two_values(COUNTS, np.inf), Y, "X has 2 infinite values, the first in row 7"),
        (COUNTS, replace_two_values(Y, -np.inf), "y has 2 infinite"),
        (COUNTS + 1j, Y, "complex.*row 0"),
        (scipy.sparse.csr_array(COUNTS[:, None]), Y, "X is a sparse matrix"),
        (pd.DataFrame({"a": COUNTS, "sex": "F"}), Y, "'sex'.*one-hot"),
        (pl.DataFrame({"a": COUNTS, "sex": ["F"] * 60}), Y, "'sex'.*one-hot"),
        (pd.DataFrame({"size": pd.Categorical(COUNTS)}), Y, "'size'.*categorical.*one-hot"),
        (pd.Categorical(COUNTS), Y, "categorical"),
        ([[k, "F"] for k in COUNTS], Y, "Column 1 of X holds text"),
        (COUNTS.astype(str), Y, "holds text"),
        (replace_two_values(COUNTS, dt.date(2020, 1, 1)), Y, "mixes dates and numbers"),
        (COUNTS, DAYS, "y holds dates"),
        (COUNTS, Y[1:], r"\(60,\).*\(59,\)"),
        (COUNTS, np.ones((60, 2)), r"\(60, 2\).*fit_columns"),
        (np.ones((60, 2, 2)), Y, r"\(60, 2, 2\)"),
        (np.ones((60, 0)), Y, "no columns"),
        ([[1, 2], [3]], [1, 2], "not a rectangular"),
        (None, Y, "NoneType"),
        (pd.Series(COUNTS), pd.Series(Y)[::-1], "misaligned"),
        (pd.DataFrame(np.ones((60, 2)), columns=["a", "a"]), Y, "more than one column named 'a'"),
        ([1], [1], "at least 2 rows.*n = 1"),
        ([], [], "at least 2 rows.*n = 0"),
        ([-1e308, 0, 1e308], [1, 2, 3], "rescale"),
    ],
)
def test_invalid_data(X, y, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(X, y)


@pytest.mark.parametrize("d", [1, 2])
def test_fit_and_caller_share_no_array(d):
    X, y = make_surface_data(80, d)
    given = {"weights": np.ones(80), "bandwidth": np.full(d, 0.3), "folds": np.arange(80) % 4}
    owned = [X, y, *given.values()]
    before = [array.copy() for array in owned]
    fit, duplicate = ls.fit(X, y, **given), ls.fit(X, y, **given)
    expected = duplicate.residuals, duplicate.score
    for array, original in zip(owned, before, strict=True):
        assert np.array_equal(array, original)
        array[...] = 0
    assert np.array_equal(fit.residuals, expected[0])
    assert fit.score == expected[1]


def test_response_with_a_large_offset_keeps_its_precision():
    x, y = make_curve_data()
    assert_close((ls.fit(x, 0.7073 + 1e-4 * y).fitted - 0.7073) / 1e-4, ls.fit(x, y).fitted)
