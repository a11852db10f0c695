"""The banded solver and its search; banded/types.h describes the method."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from bins cimport CBins, Focus
from dispatch cimport initialize_core
from gil cimport release_gil_if_slow, restore_gil

import numpy as np


cdef extern from "banded/grid.h" nogil:
    enum: TERM_COUNT, SUPPORT_NODE_COUNT, DIAGONAL_COUNT, BIN_TERM_COUNT

    ctypedef enum Status:
        OK, OUT_OF_MEMORY, NOT_POSITIVE_DEFINITE, INTERRUPTED, BINS_TOO_WIDE

    ctypedef int (*InterruptCallback)(void *) noexcept nogil

    ctypedef struct Point:
        double x, weight

    ctypedef struct Rows:
        const double *x
        const double *y
        const double *weights
        Py_ssize_t count
        double y_center

    ctypedef struct Totals:
        Py_ssize_t row_count
        double weight, y_sum, y_square_sum

    ctypedef struct Whitening:
        int order
        double filter[4][4]
        double log_determinant

    ctypedef struct Grid:
        double cells_per_unit
        Py_ssize_t segment_count
        double *origins
        Py_ssize_t *bounds

    Status make_grid(const Point *, Py_ssize_t, double, Grid *)
    void free_grid(Grid *)
    Py_ssize_t count_cells(const Grid *)
    Py_ssize_t count_nodes(const Grid *)
    Py_ssize_t find_cell(const Grid *, double, double *)

cdef extern from "banded/system.h" nogil:
    enum: C_BINS_PER_BANDWIDTH "BINS_PER_BANDWIDTH"

    ctypedef struct AggregatedPoints:
        Point *points
        Py_ssize_t count
        Totals totals

    ctypedef struct CSeries "Series":
        Rows rows
        AggregatedPoints full, subsample
        double min_bandwidth, span, spacing, log_weight_sum, rejected_bandwidth

    ctypedef struct InterceptProfile:
        double intercept_weight, intercept, quadratic_form, log_determinant

    ctypedef struct BandedSystem:
        Grid grid
        Py_ssize_t node_count, diagonal_count
        double *factor
        double *coefficients
        InterceptProfile profile

    Status aggregate_rows(const Rows *, double, double, AggregatedPoints *, AggregatedPoints *)
    Status make_series(const double *, const double *, const double *, Py_ssize_t, CSeries *)
    void free_series(CSeries *)
    bint has_ties(const CSeries *)
    void measure_spacing(const AggregatedPoints *, double *, double *)
    Status prepare_series(CSeries *, double)
    Status solve_system(CSeries *, double, double, const Whitening *, BandedSystem *)
    void free_system(BandedSystem *)
    void solve_factor(const BandedSystem *, int, double *)
    void compute_intercept_residual(const BandedSystem *, double *)
    void add_variance_coefficients(const BandedSystem *, const double *, Py_ssize_t, double *)
    double compute_dof(const BandedSystem *, const double *, Py_ssize_t, double, double *)

cdef extern from "search/search.h" nogil:
    double C_MIN_SCALED_GAMMA "MIN_SCALED_GAMMA", C_MAX_SCALED_GAMMA "MAX_SCALED_GAMMA"

    ctypedef struct Trial:
        double log_bandwidth, log_gamma, deviance

    ctypedef struct Search:
        double bandwidth, gamma, deviance
        InterruptCallback is_interrupted
        void *context
        Trial *trials
        int trial_count
        bint converged, has_residual_signal

    Status search_series(CSeries *, Search *)

cdef extern from "search/screening.h" nogil:
    bint can_be_correlated(const CSeries *)
    bint may_hide_correlation(const CSeries *, double)
    Status screen_series(const CSeries *, const Search *, int *)

cdef extern from "state_space/bins.h" nogil:
    void merge_points(const AggregatedPoints *, Py_ssize_t, Py_ssize_t, const Focus *, int, CBins *)

cdef extern from "banded/bimodal.h" nogil:
    Status smooth_bimodal(
        const double *, const double *, Py_ssize_t, double *, InterruptCallback, void *, double *)

cdef extern from "simd/loops.h" nogil:
    void expand_nodes "simd->expand_nodes" (const double *, Py_ssize_t, double *)
    void expand_midpoints "simd->expand_midpoints" (const double *, Py_ssize_t, double *)
    void evaluate_piecewise "simd->evaluate_piecewise" (
        const Grid *, const double *, const double *, Py_ssize_t, Py_ssize_t, double, double *)
    Py_ssize_t evaluate_features "simd->evaluate_features" (const Grid *, double, int, double *)
    void invert_band "simd->invert_band" (const double *, Py_ssize_t, Py_ssize_t, Py_ssize_t, double *)
    int compute_covariances "simd->compute_covariances" (
        const Grid *, const double *, Py_ssize_t, const double *, Py_ssize_t, int, Py_ssize_t, double *,
        double *)


initialize_core()
MIN_SCALED_GAMMA, MAX_SCALED_GAMMA = C_MIN_SCALED_GAMMA, C_MAX_SCALED_GAMMA
BINS_PER_BANDWIDTH, BIN_TERMS = C_BINS_PER_BANDWIDTH, BIN_TERM_COUNT


class BinsTooWideError(ValueError):
    """The requested `bandwidth` is too small for the bins of a series that does not have its rows."""


cdef int check_status(Status status, const CSeries *series=NULL) except -1:
    if status == BINS_TOO_WIDE:
        error = BinsTooWideError(f"The stored bins are too wide for bandwidth={series.rejected_bandwidth:g}; "
                                 f"the minimum is {series.min_bandwidth:g}.")
        error.bandwidth = series.rejected_bandwidth
        raise error
    if status == OUT_OF_MEMORY:
        raise MemoryError("The banded solver ran out of memory.")
    if status == NOT_POSITIVE_DEFINITE:
        raise np.linalg.LinAlgError("The banded system is not positive definite.")
    return 0


@cython.final
cdef class PiecewisePolynomial:
    """A function of x: `offset` plus a polynomial on each cell of a grid."""

    cdef Grid grid
    cdef const double[::1] origins
    cdef const Py_ssize_t[::1] bounds
    cdef const double[:, ::1] polynomials
    cdef readonly double offset

    def __init__(self, double cells_per_unit, origins, bounds, polynomials, double offset):
        self.origins, self.bounds, self.polynomials = origins, bounds, polynomials
        self.offset = offset
        self.grid = Grid(cells_per_unit, self.origins.shape[0], <double *>&self.origins[0],
                         <Py_ssize_t *>&self.bounds[0])

    def __reduce__(self):
        return PiecewisePolynomial, (
            self.grid.cells_per_unit, self.origins.base, self.bounds.base, self.polynomials.base, self.offset)

    def differentiate(self):
        polynomials = np.zeros_like(self.polynomials.base)
        scale = self.grid.cells_per_unit
        polynomials[:, :TERM_COUNT - 1] = self.polynomials.base[:, 1:] * (scale * np.arange(1, TERM_COUNT))
        return PiecewisePolynomial(scale, self.origins.base, self.bounds.base, polynomials, 0)

    def evaluate(self, const double[:, ::1] X, double[::1] out):
        thread_state = release_gil_if_slow(2 * X.shape[0])
        evaluate_piecewise(&self.grid, &self.polynomials[0, 0], &X[0, 0], 1, X.shape[0], self.offset, &out[0])
        restore_gil(thread_state)


cdef int invoke_callback(void *context) noexcept with gil:
    """Calls context[0]. If that or a signal handler raises, appends the exception to the list `context`."""
    try:
        PyErr_CheckSignals()
        (<list>context)[0]()
    except BaseException as error:
        (<list>context).append(error)
        return 1
    return 0


cdef int import_points(const double[:, ::1] points, totals, AggregatedPoints *out) except -1:
    out.count = points.shape[0]
    out.totals = Totals(int(totals[0]), totals[1], totals[2], totals[3])
    out.points = <Point *>malloc((out.count + 1) * sizeof(Point))
    if not out.points:
        raise MemoryError
    if out.count:
        memcpy(out.points, &points[0, 0], out.count * sizeof(Point))
    return 0


cdef tuple export_points(const AggregatedPoints *data):
    cdef Totals totals = data.totals
    points = np.empty((data.count, 3))
    cdef double[:, ::1] view = points
    if data.count:
        memcpy(&view[0, 0], data.points, data.count * sizeof(Point))
    return points, np.array([totals.row_count, totals.weight, totals.y_sum, totals.y_square_sum])


def bin_rows(const double[:, ::1] X, const double[::1] y, const double[::1] weights, double center,
             double bin_width, double subsample_fraction):
    """The points and totals of all rows, and those of the subsample; see aggregate_rows in series.h.

    If `bin_width` is 0, the rows are sorted and not binned.
    """
    cdef Rows rows = Rows(&X[0, 0], &y[0], NULL, y.shape[0], center)
    cdef AggregatedPoints full = AggregatedPoints(NULL, 0, Totals(0, 0, 0, 0)), subsample = full
    if weights is not None:
        rows.weights = &weights[0]
    with nogil:
        status = aggregate_rows(&rows, bin_width, subsample_fraction, &full, &subsample)
    try:
        check_status(status)
        return export_points(&full), export_points(&subsample)
    finally:
        free(full.points)
        free(subsample.points)


@cython.final
cdef class Series:
    """Rows with one feature, aggregated once for all bandwidths. Not thread-safe."""

    cdef CSeries series
    cdef object borrowed_arrays
    # Of the last search's optimum:
    cdef readonly double deviance
    cdef readonly bint has_residual_signal

    def __init__(self, const double[:, ::1] X, const double[::1] y, const double[::1] weights):
        cdef const double *weight_data = NULL
        if weights is not None:
            weight_data = &weights[0]
        self.borrowed_arrays = (X.base, y.base, None if weights is None else weights.base)
        thread_state = release_gil_if_slow(8 * y.shape[0])
        cdef Status status = make_series(&X[0, 0], &y[0], weight_data, y.shape[0], &self.series)
        restore_gil(thread_state)
        check_status(status)

    @staticmethod
    def from_points(points, totals, subsample_points, subsample_totals, min_bandwidth, center, span, spacing,
                    log_weight_sum):
        """Constructs a series from merged results of `bin_rows`, without the rows."""
        cdef Series result = Series.__new__(Series)
        cdef CSeries *series = &result.series
        import_points(points, totals, &series.full)
        import_points(subsample_points, subsample_totals, &series.subsample)
        series.rows.count, series.rows.y_center = series.full.totals.row_count, center
        series.min_bandwidth, series.log_weight_sum = min_bandwidth, log_weight_sum
        series.span, series.spacing = span, spacing
        if not min_bandwidth:
            measure_spacing(&series.full, &series.span, &series.spacing)
        return result

    def __dealloc__(self):
        free_series(&self.series)

    @property
    def has_ties(self):
        return has_ties(&self.series)

    @property
    def spacing(self):
        """The typical distance between distinct x, or 0 if it is not known."""
        return self.series.spacing

    @property
    def center(self):
        """The value from which the y of `make_bins` are measured."""
        return self.series.rows.y_center

    @property
    def span(self):
        """The range that x would have at its median density."""
        return self.series.span

    @property
    def row_count(self):
        return self.series.full.totals.row_count

    def get_quantiles(self, Py_ssize_t count):
        """At most `count` evenly spaced order statistics of the distinct x, with both ends.

        Of a binned series they are quantiles by weight, at the starts of distinct bins.
        """
        cdef const AggregatedPoints *data = &self.series.full
        cdef Py_ssize_t i, size = 1
        cdef double weight = 0
        count = min(count, data.count)
        cdef double[::1] out = np.empty(count)
        out[0] = data.points[0].x
        if self.series.min_bandwidth:
            for i in range(1, data.count):
                weight += data.points[i - 1].weight
                if i % BIN_TERM_COUNT or size == count - 1:
                    continue
                if weight * (count - 1) > size * data.totals.weight:
                    out[size] = data.points[i].x
                    size += 1
        else:
            for size in range(1, count - 1):
                out[size] = data.points[(2 * size * (data.count - 1) + count - 1) // (2 * count - 2)].x
            size = count - 1
        out[size] = data.points[data.count - 1].x
        return out.base[:size + 1]

    @property
    def point_count(self):
        """The number of distinct x, or that of the bins if the series is binned."""
        return self.series.full.count // (BIN_TERM_COUNT if self.series.min_bandwidth else 1)

    @property
    def is_binned(self):
        return self.series.min_bandwidth > 0

    @property
    def can_be_correlated(self):
        return can_be_correlated(&self.series)

    def may_hide_correlation(self, double bandwidth):
        return may_hide_correlation(&self.series, bandwidth)

    def is_plain(self, double bandwidth, double gamma):
        """Whether no other model comes close to the last search's optimum, which has these parameters."""
        cdef Search optimum
        cdef int is_plain
        optimum.bandwidth, optimum.gamma = bandwidth, gamma
        optimum.has_residual_signal = self.has_residual_signal
        with nogil:
            status = screen_series(&self.series, &optimum, &is_plain)
        check_status(status)
        return bool(is_plain)

    def sort(self):
        """Replaces any bins by the distinct x, if the series has its rows."""
        if self.series.rows.x and self.series.min_bandwidth:
            with nogil:
                status = prepare_series(&self.series, 0)
            check_status(status)

    def make_bins(self, Py_ssize_t max_count, const double[:, ::1] foci=None):
        """The bins' x, y and weights as rows, their row count and their sum of squares; see bins.h."""
        cdef Py_ssize_t group_size = BIN_TERM_COUNT if self.series.min_bandwidth else 1
        max_count = min(max_count, self.series.full.count // group_size)
        cdef double[:, ::1] table = np.empty((3, max_count + 1))
        cdef CBins bins = CBins(0, &table[0, 0], &table[1, 0], &table[2, 0], 0, 0)
        cdef int focus_count = 0 if foci is None else foci.shape[0]
        thread_state = release_gil_if_slow(2 * self.series.full.count)
        merge_points(&self.series.full, group_size, max_count,
                     <const Focus *>&foci[0, 0] if focus_count else NULL, focus_count, &bins)
        restore_gil(thread_state)
        return table.base[:, :bins.count], bins.row_count, bins.within_square_sum

    def count_nodes(self, double bandwidth):
        """The order of the banded system at `bandwidth`."""
        cdef Grid grid
        with nogil:
            status = prepare_series(&self.series, bandwidth)
        check_status(status, &self.series)
        try:
            check_status(make_grid(self.series.full.points, self.series.full.count, bandwidth, &grid))
            return count_nodes(&grid)
        finally:
            free_grid(&grid)

    def search(self, double bandwidth, double gamma, on_trial=None, list trials=None):
        """The bandwidth and gamma that optimize the evidence, and whether the search converged.

        A nonzero `bandwidth` or `gamma` is fixed. The bandwidth, gamma and deviance of each trial of the
        scan are appended to `trials`, from wide to narrow.
        """
        cdef Search search
        cdef list context = [on_trial]
        search.bandwidth, search.gamma = bandwidth, gamma
        search.is_interrupted, search.context = NULL, <void *>context
        if on_trial is not None:
            search.is_interrupted = invoke_callback
        with nogil:
            status = search_series(&self.series, &search)
        if status == INTERRUPTED:
            raise context[1]
        check_status(status, &self.series)
        self.deviance, self.has_residual_signal = search.deviance, search.has_residual_signal
        if trials is not None:
            for i in range(search.trial_count):
                trial = search.trials[i]
                trials.append((np.exp(trial.log_bandwidth), np.exp(trial.log_gamma), trial.deviance))
        return search.bandwidth, search.gamma, search.converged


@cython.final
cdef class BandedFactor:
    """The solved system at one bandwidth and gamma. F holds the features; H = F'VF + I/gamma."""

    cdef BandedSystem system
    cdef readonly double intercept

    def __cinit__(self, Series series, double bandwidth, double gamma, correlation=None):
        cdef Whitening whitening
        cdef const Whitening *optional_whitening = NULL
        cdef const double[:, ::1] filters
        if correlation is not None:
            if not series.series.rows.x:
                raise ValueError("Correlated errors need a series that has its rows.")
            filters, optional_whitening = correlation.filters, &whitening
            whitening.order = filters.shape[0] - 1
            whitening.log_determinant = correlation.compute_log_determinant(series.series.rows.count)
            for row in range(filters.shape[0]):
                memcpy(whitening.filter[row], &filters[row, 0], filters.shape[1] * sizeof(double))
        thread_state = release_gil_if_slow(8 * series.series.rows.count)
        cdef Status status = solve_system(&series.series, bandwidth, gamma, optional_whitening, &self.system)
        restore_gil(thread_state)
        check_status(status, &series.series)
        self.intercept = series.series.rows.y_center + self.system.profile.intercept

    def __dealloc__(self):
        free_system(&self.system)

    @property
    def node_count(self):
        return self.system.node_count

    @property
    def quadratic_form(self):
        return self.system.profile.quadratic_form

    @property
    def log_determinant(self):
        return self.system.profile.log_determinant

    @property
    def intercept_weight(self):
        return self.system.profile.intercept_weight

    cdef PiecewisePolynomial make_piecewise(self, const double *coefficients, bint at_midpoints,
                                            double offset):
        cdef const Grid *grid = &self.system.grid
        cdef Py_ssize_t cell_count = count_cells(grid)
        cdef PiecewisePolynomial result = PiecewisePolynomial(
            grid.cells_per_unit, np.empty(grid.segment_count), np.empty(grid.segment_count + 1, np.intp),
            np.empty((cell_count, TERM_COUNT)), offset)
        memcpy(result.grid.origins, grid.origins, grid.segment_count * sizeof(double))
        memcpy(result.grid.bounds, grid.bounds, (grid.segment_count + 1) * sizeof(Py_ssize_t))
        if at_midpoints:
            expand_midpoints(coefficients, cell_count, <double *>&result.polynomials[0, 0])
        else:
            expand_nodes(coefficients, cell_count, <double *>&result.polynomials[0, 0])
        return result

    def make_curve(self):
        return self.make_piecewise(self.system.coefficients, False, self.intercept)

    def make_intercept_residual(self):
        """1 - f(x)' inv(H) F'V1"""
        cdef double[::1] coefficients = np.empty(self.system.node_count)
        compute_intercept_residual(&self.system, &coefficients[0])
        return self.make_piecewise(&coefficients[0], False, 1)

    def make_equivalent_kernel(self, double x, int derivative):
        """f(.)' inv(H) f(x), differentiated in x"""
        cdef double[::1] coefficients = np.zeros(self.system.node_count)
        cdef double features[SUPPORT_NODE_COUNT]
        cdef Py_ssize_t first_node = evaluate_features(&self.system.grid, x, derivative, features)
        memcpy(&coefficients[first_node], features, sizeof(features))
        solve_factor(&self.system, False, &coefficients[0])
        solve_factor(&self.system, True, &coefficients[0])
        return self.make_piecewise(&coefficients[0], False, 0)

    def compute_inverse_band(self, Py_ssize_t max_cell_distance=0):
        """The band of inv(H) for pairs up to `max_cell_distance` apart, each row centered on the diagonal."""
        cdef const BandedSystem *system = &self.system
        cdef Py_ssize_t half_width = max(SUPPORT_NODE_COUNT + max_cell_distance, system.diagonal_count)
        inverse = np.zeros((system.node_count, 2 * half_width + 1))
        cdef double[:, ::1] view = inverse
        with nogil:
            invert_band(system.factor, system.diagonal_count, system.node_count, half_width, &view[0, 0])
        return inverse

    def compute_dof(self, const double[:, ::1] inverse, double gamma):
        """The trace of the smoother matrix."""
        cdef double[::1] workspace = np.empty(self.system.node_count)
        return compute_dof(&self.system, &inverse[0, 0], inverse.shape[1] // 2, gamma, &workspace[0])

    def make_variance(self, const double[:, ::1] inverse):
        """f(x)' inv(H) f(x)"""
        cdef double[::1] coefficients = np.zeros(2 * self.system.node_count + DIAGONAL_COUNT)
        add_variance_coefficients(&self.system, &inverse[0, 0], inverse.shape[1] // 2, &coefficients[0])
        return self.make_piecewise(&coefficients[0], True, 0)

    def compute_covariances(self, const double[:, ::1] inverse, const double[:, ::1] groups,
                            Py_ssize_t lag_count, int derivative):
        """f(x[i])' inv(H) f(x[i + k]) at [g, i, k], where x = groups[g]; zero where i + k >= len(x)."""
        cdef Py_ssize_t half_width = inverse.shape[1] // 2, g
        cdef int failed = 0
        cdef double[::1] workspace = np.empty(lag_count * (SUPPORT_NODE_COUNT + 1) + 2 * half_width)
        result = np.zeros((groups.shape[0], groups.shape[1], lag_count))
        cdef double[:, :, ::1] out = result
        with nogil:
            for g in range(groups.shape[0]):
                failed |= compute_covariances(
                    &self.system.grid, &inverse[0, 0], half_width, &groups[g, 0], groups.shape[1],
                    derivative, lag_count, &workspace[0], &out[g, 0, 0])
        if failed:
            raise ValueError(f"inverse has half-width {half_width}, too narrow for lag_count={lag_count}.")
        return result

    def locate_cells(self, const double[:] x):
        """The cell index of each x."""
        cdef double t
        result = np.empty(x.shape[0], np.intp)
        cdef Py_ssize_t[::1] out = result
        for i in range(x.shape[0]):
            out[i] = find_cell(&self.system.grid, x[i], &t)
        return result


def bimodal_smooth(const double[::1] x, const double[::1] y, double bandwidth, on_trial):
    """The bimodal-kernel estimate at each x. A `bandwidth` of 0 is tuned."""
    cdef list context = [on_trial]
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    with nogil:
        status = smooth_bimodal(
            &x[0], &y[0], x.shape[0], &bandwidth, invoke_callback, <void *>context, &out[0])
    if status == INTERRUPTED:
        raise context[1]
    check_status(status)
    return result
