"""The text and the notes of `Fit.summary`."""

import numpy as np
import pandas as pd
import pytest
from helpers.data import make_correlated_series, make_curve_data, make_surface_data

import statlssvm_fast as ls


def test_summary_lists_the_fields_and_escapes_names():
    X, y = make_surface_data()
    fit = ls.fit(pd.DataFrame(X, columns=["<b>$x$", "two\nlines"]), y)
    text, html = fit.summary(), fit._repr_html_()
    for expected in (
        "120",
        fit.kernel,
        "<b>$x$",
        r"two\nlines",
        f"{fit.dof:.1f}",
        "evidence",
        "dense",
    ):
        assert expected in text
    assert f"{1 - fit.residuals.var() / y.var():.4f}" in text
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_summary_notes_a_constant_or_linear_fit():
    x, y = make_curve_data(curve=lambda x: 5 * x, noise=0.01)
    assert "straight" in ls.fit(x, y).summary()
    assert "flat" in ls.fit(x, np.ones(200)).summary()
    assert not ls.fit(*make_curve_data()).summary().notes


@pytest.mark.parametrize("curve", [np.sin, lambda x: np.abs(x - 3), lambda x: 1.0 * (x > 3)])
@pytest.mark.parametrize("row_count", [60, 1000])
def test_summary_gives_no_advice_on_noise_free_data(curve, row_count):
    x = np.linspace(0, 7, row_count)
    assert "correlated=True" not in ls.fit(x, curve(x)).summary()


def test_summary_gives_no_advice_on_tied_or_sorted_rows(read_table):
    dnase, diamonds = read_table("dnase"), read_table("diamonds")[:6000]
    assert "correlated=True" not in ls.fit(dnase["conc"], dnase["density"]).summary()
    fit = ls.fit(diamonds[["carat", "depth"]], diamonds["price"], kernel="additive")
    assert "correlated=True" not in fit.summary()


def test_summary_advises_correlated_only_for_correlated_residuals():
    x, y = make_correlated_series([0.7])
    assert "correlated=True" in ls.fit(x, y, kernel="rbf").summary()
    assert "correlated=True" not in ls.fit(x, y).summary()
    assert "correlated=True" not in ls.fit(x, y, correlated=True).summary()
    assert "correlated=True" not in ls.fit(*make_curve_data(500)).summary()
