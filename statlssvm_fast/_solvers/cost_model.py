"""The measured break-even sizes at which the automatic choice of an algorithm changes."""

# Up to these sizes a solve takes a few seconds at most.
MAX_AUTOMATIC_DENSE_ROW_COUNT = 8000
MAX_AUTOMATIC_ITERATIVE_ROW_COUNT = 50_000
MAX_AUTOMATIC_EXACT_RANK = 1500
STREAMING_RANK_LIMIT = 1000
"""For out-of-core data whose kernel matrix has no low rank."""
NEGLIGIBLE_APPROXIMATION_LOSS = 0.01
"""As a fraction of the squared prediction error, at `MAX_AUTOMATIC_DENSE_ROW_COUNT` rows."""

# The low-rank solver is faster than the dense one from this many rows, and rows per unit of rank.
MIN_LOW_RANK_ROW_COUNT = 400
ROWS_PER_RANK = 7
ROWS_PER_RANK_OF_SUM = 3
GRADIENT_FREE_SLOWDOWN = 5
"""Without a cross-validation gradient, a search takes many more solves."""

# Searches that factorize at every step.
MAX_FULLY_TUNED_ROW_COUNT = 4000
MAX_REFINEMENT_ROW_COUNT = 100_000
"""The subsample on which a low-rank search ends, for over twice as many rows."""
MAX_ANNEALED_DENSE_ROW_COUNT = 250
MAX_EXACT_ROBUST_START_ROW_COUNT = 2000
MAX_DATED_DENSE_ROW_COUNT = 2000
"""For the automatic trial of correlated errors beside several features."""
