"""Fits a share price against the date, prints the summary and saves a plot."""

import sys

from matplotlib import cbook

import statlssvm_fast as ls

prices = cbook.get_sample_data("goog.npz")["price_data"]  # ships with Matplotlib
fit = ls.fit(prices[["date"]], prices[["close"]])
print(fit.summary())

path = sys.argv[1] if len(sys.argv) > 1 else "quickstart.png"
fit.plot().figure.savefig(path, dpi=150)
print(f"Saved {path}")
