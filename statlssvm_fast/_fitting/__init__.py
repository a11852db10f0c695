"""From checked options and data to a fitted model."""

from contextlib import nullcontext

from statlssvm_fast._fitting.dated_errors import choose_dated_errors
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._fitting.pipeline import tune_and_solve
from statlssvm_fast._fitting.problem import Problem
from statlssvm_fast._fitting.robust import fit_robustly
from statlssvm_fast._solvers import SolverDispatcher
from statlssvm_fast._utils import threads


def fit_problem(problem: Problem) -> FittedModel:
    """Tune what the options leave free, and solve."""
    dataset, options = problem
    solvers = SolverDispatcher(dataset.training, options.solver_spec)
    config = problem.make_tuning_config(solvers)
    solvers.check(config.kernels[0])
    with (
        threads.use_serial_blas()
        if solvers.calls_threaded_blas(config.kernels[0])
        else nullcontext()
    ):
        if options.robust:
            return fit_robustly(problem, config)
        solution = tune_and_solve(solvers, config, options)
    if solution.options.correlated is not options.correlated:
        source, dataset = dataset.training.source, dataset.take(dataset.training.order_by_x)
        dataset.training.source = source
    model = FittedModel(dataset, dataset, *solution)
    if (
        len(solution.parameters.kernel.bandwidth) > 1
        and options.correlated == "auto"
        and options.selects_model
    ):
        with threads.use_serial_blas():
            return choose_dated_errors(problem, model, fit_problem)
    return model
