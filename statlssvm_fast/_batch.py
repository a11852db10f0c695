"""Batches of fits: one per thread, each with BLAS limited to one thread."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, as_completed
from itertools import count
from typing import Any, Unpack

import numpy as np

from statlssvm_fast._api import fit_tables
from statlssvm_fast._data.columns import PLAIN
from statlssvm_fast._data.dataset import read_column
from statlssvm_fast._data.tables import Schema, Table, check_aligned, read_numbers, read_table
from statlssvm_fast._fitting.options import FitOptions, Options, check_options
from statlssvm_fast._fitting.problem import collect_lazy_inputs
from statlssvm_fast._result import Fit
from statlssvm_fast._utils import threads
from statlssvm_fast._utils.arrays import realign
from statlssvm_fast._utils.progress import Progress
from statlssvm_fast._utils.typing import ErrorPolicy, TableLike
from statlssvm_fast._utils.validation import check_choice


def _annotate_error(error: Exception, label: str) -> Exception:
    """Return `error`, annotated with the `label` of the fit that raised it."""
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{label}: {error.args[0]}",)
    else:
        error.add_note(f"{label} failed.")
    return error


def _run_on_threads(
    fit_one: Callable[[int], Fit], labels: Sequence[str], options: Options, errors: str
) -> list[Any]:
    completed_counts = count(1)

    def try_fit(index: int) -> Fit | Exception:
        try:
            return fit_one(index)
        except Exception as error:
            if errors == "raise":
                raise _annotate_error(error, labels[index]) from error.__cause__
            return _annotate_error(error, labels[index]).with_traceback(None)
        finally:
            progress.done = next(completed_counts)

    with (
        threads.limit_threads(options.threads),
        Progress(options.progress, len(labels), "fit") as progress,
    ):
        results = threads.run_parallel(try_fit, range(len(labels)), calls_blas=True)
        progress.done = len(labels)
    return results


def _read_pair(pair: Any, options: Options) -> tuple[Table, Table, Options] | Exception:
    """Copy the pair's data at once, since an iterator may reuse its buffers for the next pair."""
    try:
        X, y = pair
    except (TypeError, ValueError):
        return ValueError(f"expected (X, y), but got a {type(pair).__name__} that is no pair.")
    try:
        X, y, options = collect_lazy_inputs(X, y, options)
        return read_table(X, "X"), read_column(y, "y"), options
    except Exception as error:
        return error


def _fit_pair(job: tuple[Table, Table, Options] | Exception) -> Fit:
    if isinstance(job, Exception):
        raise job
    return fit_tables(*job)


def _fit_pair_on_worker(job: Any, options: Options) -> Fit:
    with threads.limit_threads(options.threads or 1):  # the executor has a worker for each core
        return _fit_pair(realign(job))


def _run_on_executor(
    executor: Executor, pairs: list[Any], labels: Sequence[str], options: Options, errors: str
) -> list[Any]:
    results: list[Any] = [None] * len(pairs)
    futures = {}
    with Progress(options.progress, len(pairs), "fit") as progress:
        try:
            for index, pair in enumerate(pairs):
                futures[executor.submit(_fit_pair_on_worker, pair, options)] = index
            for future in as_completed(futures):
                index = futures[future]
                try:
                    results[index] = future.result()
                except Exception as error:
                    results[index] = _annotate_error(error, labels[index])
                    if errors == "raise":
                        raise
                progress.done += 1
                progress.draw()
        finally:
            for future in futures:
                future.cancel()
    return results


def fit_many(
    pairs: Iterable[tuple[TableLike, TableLike]],
    *,
    executor: Executor | None = None,
    errors: ErrorPolicy = "raise",
    **options: Unpack[FitOptions],
) -> list[Any]:
    """Tune and fit each (X, y) independently, in parallel.

    Parameters
    ----------
    pairs : iterable of (X, y)
    executor : concurrent.futures.Executor, optional
        By default, the fits run on this process's threads.
    errors : {"raise", "return"}
        "return" stores a failed pair's exception in the result. Its message names the index.
    **options
        As for `fit`; they apply to every pair.

    Returns
    -------
    list of Fit
        In the order of `pairs`.

    Examples
    --------
    >>> fits = ls.fit_many([(x, y), (x[:50], y[:50])], kernel="rbf")
    >>> [len(fit.fitted) for fit in fits]
    [200, 50]
    """
    check_choice("errors", errors, ("raise", "return"))
    checked = check_options(options)
    jobs = [_read_pair(pair, checked) for pair in pairs]
    labels = [f"Pair {index}" for index in range(len(jobs))]
    if executor is not None:
        return _run_on_executor(executor, jobs, labels, checked, errors)
    return _run_on_threads(lambda index: _fit_pair(jobs[index]), labels, checked, errors)


def fit_columns(
    X: TableLike, Y: TableLike, *, errors: ErrorPolicy = "raise", **options: Unpack[FitOptions]
) -> list[Any]:
    """Tune and fit each column of Y independently, in parallel. The fits share one copy of X.

    Parameters
    ----------
    X : (n,) or (n, d) table
    Y : (n, m) table
    errors : {"raise", "return"}
        "return" stores a failed column's exception in the result. Its message names the column.
    **options
        As for `fit`; they apply to every column.

    Returns
    -------
    list of Fit
        One for each column of Y.

    Examples
    --------
    >>> len(ls.fit_columns(x, np.column_stack([y, y**2])))
    2
    """
    check_choice("errors", errors, ("raise", "return"))
    X, Y, checked = collect_lazy_inputs(X, Y, check_options(options))
    inputs, responses = read_table(X, "X"), read_numbers(Y, "Y")
    check_aligned(inputs, responses)
    names = responses.schema.names

    def fit_column(k: int) -> Fit:
        values = np.ascontiguousarray(responses.values[:, k : k + 1])
        schema = Schema(names and names[k : k + 1], (PLAIN,))
        return fit_tables(inputs, Table("y", values, schema, responses.row_index), checked)

    labels = [responses.describe(k) for k in range(responses.values.shape[1])]
    return _run_on_threads(fit_column, labels, checked, errors)
