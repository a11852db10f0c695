"""The base-2 lattice sequence of Cools, Kuo and Nuyens (2006)."""

import numpy as np

from statlssvm_fast._compiled import lattice as compiled
from statlssvm_fast._utils import memory, threads
from statlssvm_fast._utils.typing import Array
from statlssvm_fast._utils.validation import check_count


def lattice(n: int, d: int, *, start: int = 0) -> Array:
    """Generate points of the base-2 lattice sequence, exactly.

    Point k is frac(bitreverse32(k) z / 2³²), for a fixed generating vector z.

    Parameters
    ----------
    n : int
        The number of points.
    d : int
        The number of dimensions, at most 250.
    start : int
        The index of the first point. ``start + n`` is at most 2²⁰.

    Returns
    -------
    (n, d) ndarray
        Values in [0, 1).

    Examples
    --------
    >>> ls.lattice(4, 1).ravel().tolist()
    [0.0, 0.5, 0.25, 0.75]
    """
    n, d, start = check_count("n", n, 0), check_count("d", d, 1), check_count("start", start, 0)
    if d > compiled.MAX_DIMENSION_COUNT:
        raise ValueError(f"d must be at most {compiled.MAX_DIMENSION_COUNT}, but is {d}.")
    if start + n > compiled.MAX_POINT_COUNT:
        raise ValueError(
            f"start + n must be at most 2**20 = {compiled.MAX_POINT_COUNT}, but is {start + n}."
        )
    memory.require_memory(n * d, f"A lattice of shape {n, d}", "Take it in parts, with start=.")
    points = np.empty((n, d))
    threads.run_parallel(
        lambda rows: compiled.fill_points(start + rows.start, points[rows]),
        threads.split_rows(n, 8 * d),
    )
    return points
