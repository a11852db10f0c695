"""A band, in the caller's rows, inputs and units."""

from typing import Any, NamedTuple

from statlssvm_fast._data.columns import FitInputs
from statlssvm_fast._data.dataset import Dataset
from statlssvm_fast._utils.arrays import make_read_only
from statlssvm_fast._utils.typing import Array


class Band(NamedTuple):
    """The center and the limits of a confidence or prediction band.

    Attributes
    ----------
    x : (m,) or (m, d) ndarray
        The points, which `Fit.predict` takes as they are. For one input dates are dates, in UTC;
        for several they are seconds since 1970.
    center, lower, upper : (m,) ndarray
        They are (m, d) for derivatives along several inputs.

    Examples
    --------
    >>> band = ls.fit(x, y).band([0.25, 0.75])
    >>> bool((band.lower < band.upper).all())
    True
    """

    x: Any
    center: Array
    lower: Array
    upper: Array


def make_band(
    dataset: Dataset,
    points: Array | None,
    columns: range,
    center: Array,
    below: Array,
    above: Array,
) -> Band:
    """`points` is None for the training rows, of which the values cover the complete ones."""
    values = [dataset.unit * array for array in (center, center - below, center + above)]
    if points is None:
        points, values = dataset.X, [dataset.expand_complete_rows(array) for array in values]
    encodings = dataset.schema.encodings
    if len(columns) == 1:
        x = encodings[columns[0]].decode(points[:, columns[0]].copy())
    else:
        x = points + dataset.schema.origins
        if any(encoding.kind != "number" for encoding in encodings):
            x = x.view(FitInputs)
    return Band(x, *map(make_read_only, values))
