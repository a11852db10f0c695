"""The solvers, behind one interface. Only this package refers to a solver by name."""

from statlssvm_fast._solvers.base import Factorization, Parameters, Predictor, SolverSpec
from statlssvm_fast._solvers.selection import AUTOMATIC, EXACT, SOLVERS, SolverDispatcher

__all__ = [
    "AUTOMATIC", "EXACT", "SOLVERS", "Factorization", "Parameters", "Predictor", "SolverDispatcher",
    "SolverSpec",
]  # fmt: skip
