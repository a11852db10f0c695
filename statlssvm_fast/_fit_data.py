"""The rows of a fit, for plots and other views."""

from typing import Any

import numpy as np

from statlssvm_fast._data.tables import Table
from statlssvm_fast._fitting.model import FittedModel
from statlssvm_fast._utils.arrays import make_read_only
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array


class FitData:
    """The m rows that a fit used: those that are complete and of positive weight.

    For a large fit of Dask arrays they are a subsample. Get it from `Fit.data`.

    Attributes
    ----------
    X : (m, d) ndarray
        Encoded as numbers: each column counts from an origin, and dates and durations are seconds.
    origins : (d,) ndarray
        What was subtracted from each column; for dates, in seconds since 1970.
    y, weights : (m,) ndarray
        The weights are the caller's, without the robust ones.
    is_outlier : (m,) ndarray of bool
        The rows to which a robust fit gave less than half their weight.
    names : tuple of str
    response_name : str or None
    kinds : tuple of {"number", "date", "duration"}
    time_zones : tuple of str or None
    row_count : int
        Of all the data, which exceeds m for a subsample.

    Examples
    --------
    >>> fit = ls.fit({"dose": [1, 2, 3, 4]}, [2, 4, 6, 8])
    >>> fit.data.names, fit.data.X.shape
    (('dose',), (4, 1))
    """

    def __init__(self, model: FittedModel) -> None:
        self._model, given = model, model.given
        self.X = make_read_only(given.select_used(given.X).view())
        self.y = make_read_only(given.select_used(given.y).view())
        self.weights = make_read_only(given.training.row_weights.view())
        self.is_outlier = given.select_used(model.find_outliers())
        self.names, self.response_name = given.names, given.response
        self.kinds, _, self.time_zones = zip(*given.schema.encodings, strict=True)
        self.origins = make_read_only(given.schema.origins)
        self.row_count = given.training.total_row_count

    @cached_property
    def fitted(self) -> Array:
        """(m,): the fit at these rows."""
        given = self._model.given
        return make_read_only(self._model.predictor.predict(given.training.X) * given.unit)

    @property
    def ordered_residuals(self) -> Array:
        """The weighted residuals of the inliers: in order of x for one input, else as given."""
        return self._model.compute_ordered_residuals() * self._model.given.unit

    @property
    def spreads(self) -> Array:
        """(d,): a standard deviation of each input that resists outliers; 0 if it is left out."""
        return self._model.given.expand_features(self._model.given.training.spreads, 0.0)

    def decode_column(self, index: int, values: Array) -> Any:
        """Convert encoded values of one input to the caller's type.

        Parameters
        ----------
        index : int
        values : ndarray

        Returns
        -------
        ndarray
            Numbers, ``timedelta64``, or ``datetime64``, in UTC if the input has a time zone.

        Examples
        --------
        >>> data = ls.fit(np.arange("2020-01", "2020-02", dtype="M8[D]"), range(31)).data
        >>> print(data.decode_column(0, data.X[:1, 0]).astype("M8[D]"))
        ['2020-01-01']
        """
        return self._model.given.schema.encodings[index].decode(values)

    def make_inputs(self, points: Array) -> Any:
        """Wrap encoded points so that `Fit.predict`, `Fit.band` and `Fit.components` take them.

        Parameters
        ----------
        points : (k, d) ndarray
            Encoded as `X` is.

        Returns
        -------
        object

        Examples
        --------
        >>> fit = ls.fit(np.arange("2020-01", "2020-02", dtype="M8[D]"), range(31))
        >>> fit.predict(fit.data.make_inputs(fit.data.X[[10]])).round(2)
        array([10.])
        """
        return Table("X", np.ascontiguousarray(points, float), self._model.given.schema)
