"""LS-SVM, least-squares approximation and multiresolution approximation on one signal.

Usage: python examples/three_methods.py [output.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import statlssvm_fast as ls
from statlssvm_fast.approximation import Splines, lsa, msa

x = np.arange(512) / 512
truth = np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.6) ** 2)
y = truth + np.random.default_rng(0).normal(0, 0.3, len(x))
results = {
    "LS-SVM, tuned": ls.fit(x, y),
    "LSA on 16 splines": lsa(x, y, Splines(16)),
    "MSA, sym8 at level 5": msa(x, y, "sym8", 5),
}

figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), sharey=True, layout="constrained")
for ax, (title, result) in zip(axes, results.items(), strict=True):
    error = np.sqrt(np.mean((result.predict(x) - truth) ** 2))
    print(f"{title}: RMSE {error:.3f}")
    ax.plot(x, y, ".", color="0.7", markersize=2)
    ax.plot(x, truth, "k--", linewidth=1, label="signal")
    ax.plot(x, result.predict(x), label=f"RMSE {error:.3f}")
    ax.set_title(title)
    ax.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "three_methods.png")
