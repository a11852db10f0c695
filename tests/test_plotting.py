"""Plots of fits and of their residuals."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers.assertions import assert_close
from helpers.data import make_curve_data, make_surface_data

import statlssvm_fast as ls


@pytest.fixture(autouse=True)
def _close_figures_and_forbid_show(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show was called"))
    yield
    plt.close("all")


def test_curve_shows_the_data_the_fit_and_its_band():
    x, y = make_curve_data()
    fit, (_, given_axes) = ls.fit(x, y), plt.subplots()
    assert fit.plot(given_axes) is given_axes
    grid, curve = given_axes.lines[0].get_data()
    assert_close(curve, fit.predict(grid))
    band, points = given_axes.collections
    assert_close(np.asarray(points.get_offsets()), np.column_stack([x, y]))
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(fit.band(grid).upper.max())
    assert len(fit.plot(band=False).collections) == 1


def test_outliers_are_marked_and_do_not_set_the_axis_limits():
    x, y = make_curve_data()
    y[:3] = 2.5, 1e4, -1e4
    ax = ls.fit(x, y, robust="hampel").plot()
    marked = np.concatenate([collection.get_offsets()[:, 0] for collection in ax.collections[2:]])
    assert set(x[:3]) <= set(marked)
    assert np.ptp(ax.get_ylim()) < 12


def test_dates_are_drawn_as_dates():
    _, y = make_curve_data()
    days = np.datetime64("2020-01-01") + np.arange(200).astype("m8[D]")
    grid = ls.fit(days, y).plot().lines[0].get_xdata()
    assert (grid[0], grid[-1]) == (days[0], days[-1])


@pytest.mark.parametrize("kind", ["curve", "contour", "surface", "terms"])
def test_names_are_not_parsed_as_mathtext(kind):
    X, y = make_surface_data()
    names = [r"$\broken$ cost", "a_b^c"]
    frame = pd.DataFrame({names[0]: X[:, 0], names[1]: pd.to_datetime(X[:, 1] * 1e16)})
    fit = ls.fit(frame, pd.Series(y, name=r"$\bad$"), kernel="additive", robust="huber")
    ax = np.ravel(fit.plot(kind=kind, inputs=names[0] if kind == "curve" else None))[0]
    ax.figure.canvas.draw()  # as a formula, the name would not parse
    assert ax.get_xlabel() == names[0]


def test_contour_selects_the_relevant_inputs():
    fit = ls.fit(*make_surface_data(200, 4))
    ax = fit.plot()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x0", "x3")
    assert fit.plot(inputs=["x2", 1]).get_xlabel() == "x2"


def test_each_additive_term_has_a_panel_with_partial_residuals():
    fit = ls.fit(*make_surface_data(100, 3), kernel="additive")
    for ax, term in zip(fit.plot(), fit.components(), strict=True):
        expected = np.column_stack([term.x, term.center + fit.residuals])
        assert_close(np.asarray(ax.collections[1].get_offsets()), expected)


def test_diagnostics_show_the_standardized_residuals():
    fit = ls.fit(*make_curve_data())
    axes = fit.plot_diagnostics()
    assert_close(
        np.asarray(axes[0, 0].collections[0].get_offsets()[:, 1]), fit.residuals / fit.sigma
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "'curve', 'contour'"),
        ({"inputs": "z"}, "'x0', 'x1'"),
        ({"kind": "contour", "inputs": 0}, "draws 2"),
        ({"kind": "terms"}, "additive"),
        ({"band": "prediction"}, "curve"),
    ],
)
def test_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(*make_surface_data()).plot(**options)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_tick_labels_ignore_the_matplotlib_time_zone(zone):
    fit = ls.fit(
        pd.date_range("2020-01-01", periods=200, freq="5min", tz=zone), make_curve_data()[1]
    )

    def get_ticks():
        ax = fit.plot()
        ax.figure.canvas.draw()
        return [(label.get_position()[0], label.get_text()) for label in ax.get_xticklabels()]

    expected = get_ticks()
    with plt.rc_context({"timezone": "Asia/Kolkata"}):
        assert get_ticks() == expected


def test_diagnostic_titles_contain_no_advice():
    x = np.linspace(0, 1, 100)
    titles = [ax.get_title() for ax in ls.fit(x, np.sin(6 * x)).plot_diagnostics().flat]
    assert all(titles)
    assert not any(word in title for title in titles for word in ("misses", "use ", "="))
