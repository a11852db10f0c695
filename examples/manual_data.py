"""Fits and plots each data set of the StatLSSVM manual, with options that suit it.

Usage: python examples/manual_data.py [output directory]

The sets are downloaded on first use; ``datasets.load(name).source`` gives each one's terms.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import statlssvm_fast as ls

# Each set's kind, the options of its fit, and those of its plot.
ANALYSES = {
    "fossil": ("a smooth curve", {}, {}),
    "lidar": ("heteroscedastic noise", {}, {}),  # variance="auto" detects it
    "mcycle": ("heteroscedastic noise", {}, {"band": "prediction"}),
    "faithful": ("two clusters", {}, {}),
    "beluga": ("correlated errors", {"correlated": True}, {}),
    "birth": ("correlated errors", {"criterion": "block"}, {}),
    "nile": ("correlated errors", {"correlated": True}, {}),
    "nba2": ("outliers", {"robust": "myriad"}, {}),
    "ustemp": ("a surface", {}, {"inputs": ["longitude", "latitude"]}),
    "nba": ("a surface", {}, {"kind": "surface"}),
    "diabetes": ("an additive model", {"kernel": "additive"}, {}),
}

output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
for name, (kind, options, plot_options) in ANALYSES.items():
    X, y, names, source = ls.datasets.load(name)
    fit = ls.fit(dict(zip(names, X.T, strict=False)), {names[-1]: y}, **options)
    print(f"\n{name}: {kind}\n{source}\n{fit.summary()}")
    figure = np.ravel(fit.plot(**plot_options))[0].figure
    figure.suptitle(f"{name}: {kind}")
    figure.savefig(output_directory / f"{name}.png")
    plt.close(figure)
