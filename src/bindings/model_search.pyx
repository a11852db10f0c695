"""The search over Matern models on bins; search/model_search.h describes the parameters."""

cimport cython
from libc.math cimport log

from bins cimport C_MAX_FOCUS_COUNT, CBins, Focus
from dispatch cimport initialize_core
from gil cimport release_gil_if_slow, restore_gil

import numpy as np


cdef extern from "search/model_search.h" nogil:
    enum: C_PARAMETER_COUNT "MAX_PARAMETER_COUNT", C_CHAIN_COUNT "CHAIN_COUNT"
    enum: C_UNIFORMS_PER_STEP "UNIFORMS_PER_STEP"
    double C_MAX_CORRELATION "MAX_CORRELATION"

    ctypedef struct Model:
        double rate, gamma, correlation
        Focus *foci

    ctypedef struct ModelStructure:
        int state_count, focus_count, has_correlation

    ctypedef struct CModelSpace "ModelSpace":
        CBins bins
        ModelStructure structure
        int has_trend, tunes_rate, tunes_gamma, has_noise_prior, fixed_focus_count
        double min_warped_log_rate, max_log_rate, min_log_gamma, max_log_gamma

    ctypedef struct ModelScore:
        double deviance, penalized, slope, slope_z_square

    void decode_model(const CModelSpace *, const double *, Model *)
    void score_models(const CModelSpace *, const double *, int, ModelScore *)
    bint optimize_model(const CModelSpace *, double, double *, ModelScore *)
    void advance_chains(const CModelSpace *, const double *, int, double *)

cdef extern from "search/screening.h" nogil:
    enum: END_FOCUS_COUNT, FOCUS_SIZE

    void convert_rbf(const CModelSpace *, double, double, double *)
    int make_grid_foci(const CBins *, int, double *)
    double scan_correlations(const CModelSpace *, double *)


initialize_core()
MAX_FOCUS_COUNT, PARAMETER_COUNT = C_MAX_FOCUS_COUNT, C_PARAMETER_COUNT
CHAIN_COUNT, UNIFORMS_PER_STEP = C_CHAIN_COUNT, C_UNIFORMS_PER_STEP
MAX_CORRELATION = C_MAX_CORRELATION


@cython.final
cdef class ModelSpace:
    """Models of any structure on one set of bins. Not thread-safe.

    `table` holds the bins' x, y and weights as rows. A `structure` is a tuple of the state count, the focus
    count, the fixed focus count, and whether the model has correlated errors and a trend.
    """

    cdef CModelSpace space
    cdef const double[:, :] table

    def __cinit__(self, const double[:, :] table, double row_count, double within_square_sum, double max_rate,
                  double min_gamma, double max_gamma, double min_warped_rate, bint tunes_rate,
                  bint tunes_gamma, bint has_noise_prior):
        if table.shape[0] != 3 or table.shape[1] < 2 or table.strides[1] != sizeof(double):
            raise ValueError("table must have 3 contiguous rows of at least 2 values.")
        self.table = table
        self.space.bins = CBins(table.shape[1], <double *>&table[0, 0], <double *>&table[1, 0],
                                <double *>&table[2, 0], row_count, within_square_sum)
        self.space.tunes_rate, self.space.tunes_gamma = tunes_rate, tunes_gamma
        self.space.has_noise_prior = has_noise_prior
        self.space.min_warped_log_rate, self.space.max_log_rate = log(min_warped_rate), log(max_rate)
        self.space.min_log_gamma, self.space.max_log_gamma = log(min_gamma), log(max_gamma)

    cdef int set_structure(self, structure, Py_ssize_t parameter_count) except -1:
        cdef CModelSpace *space = &self.space
        (space.structure.state_count, space.structure.focus_count, space.fixed_focus_count,
         space.structure.has_correlation, space.has_trend) = structure
        if parameter_count != C_PARAMETER_COUNT or space.structure.focus_count > C_MAX_FOCUS_COUNT:
            raise ValueError(f"{parameter_count} parameters do not match the structure {structure}.")
        return 0

    def convert_rbf(self, double bandwidth, double gamma):
        """The parameters at which a model of 3 states has about the fit of the rbf kernel."""
        cdef double[::1] parameters = np.zeros(C_PARAMETER_COUNT)
        convert_rbf(&self.space, bandwidth, gamma, &parameters[0])
        return parameters.base

    def make_grid_foci(self, int count):
        """Rows of center, log width and log share: between quantiles of the bins, and at their ends."""
        cdef double[:, ::1] foci = np.empty((count + END_FOCUS_COUNT, FOCUS_SIZE))
        return foci.base[:make_grid_foci(&self.space.bins, count, &foci[0, 0])]

    def scan_correlations(self, structure, double[::1] parameters):
        """Updates `parameters` to a start with correlated errors, which `structure` must have."""
        self.set_structure(structure, parameters.shape[0])
        with nogil:
            scan_correlations(&self.space, &parameters[0])

    def decode(self, structure, const double[::1] parameters):
        """The rate, gamma, the correlation, and a list of each focus's center, width and strength."""
        cdef Model model
        self.set_structure(structure, parameters.shape[0])
        decode_model(&self.space, &parameters[0], &model)
        foci = [(model.foci[k].center, model.foci[k].width, model.foci[k].strength)
                for k in range(self.space.structure.focus_count)]
        return model.rate, model.gamma, model.correlation, foci

    def score(self, structure, const double[:, ::1] parameters):
        """The deviance of each row of `parameters`."""
        self.set_structure(structure, parameters.shape[1])
        cdef double[:, ::1] scores = np.empty((parameters.shape[0], sizeof(ModelScore) // sizeof(double)))
        thread_state = release_gil_if_slow(10 * parameters.shape[0] * self.space.bins.count)
        score_models(&self.space, &parameters[0, 0], parameters.shape[0], <ModelScore *>&scores[0, 0])
        restore_gil(thread_state)
        return scores.base[:, 0]

    def optimize(self, structure, double[::1] parameters, double tolerance):
        """Updates `parameters`. Returns the deviance, a trend's slope and its z², and convergence."""
        cdef ModelScore score
        self.set_structure(structure, parameters.shape[0])
        thread_state = release_gil_if_slow(400 * self.space.bins.count)
        cdef bint converged = optimize_model(&self.space, tolerance, &parameters[0], &score)
        restore_gil(thread_state)
        return score.deviance, score.slope, score.slope_z_square, converged

    def advance_chains(self, structure, double[:, ::1] parameters, const double[:, :, ::1] uniforms):
        """Updates the rows of `parameters`. `uniforms` is (step count, CHAIN_COUNT, UNIFORMS_PER_STEP)."""
        self.set_structure(structure, parameters.shape[1])
        if not (parameters.shape[0] == uniforms.shape[1] == C_CHAIN_COUNT
                and uniforms.shape[2] == C_UNIFORMS_PER_STEP):
            raise ValueError(f"parameters and uniforms must describe {C_CHAIN_COUNT} chains.")
        with nogil:
            advance_chains(&self.space, &uniforms[0, 0, 0], uniforms.shape[0], &parameters[0, 0])
