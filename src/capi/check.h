/* Argument validation for the C interface. Each check returns a status code, and on failure sets the
 * thread's error message. */
#pragma once

#include "statlssvm.h"
#include "status.h"

#define RETURN_IF_ERROR(call)              \
    do {                                   \
        int error_code = (call);           \
        if (error_code) return error_code; \
    } while (0)

const char *get_error_message(void);
/* Sets the thread's error message, and returns `status`. */
int set_error(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Converts a status of the core into a STATLSSVM_ status code and an error message. */
int translate_status(Status);

int check_count(const char *name, ptrdiff_t count, ptrdiff_t min_count);
int check_buffer(const char *name, const void *buffer, ptrdiff_t count);
/* These also bound the magnitudes, so that squares and sums of `values` are in the range of a double. */
int check_finite(const char *name, const double *values, ptrdiff_t count);
int check_positive(const char *name, const double *values, ptrdiff_t count);
/* Training rows: X (n, d), y, and `weights`, which may be NULL. */
int check_rows(const double *X, const double *y, const double *weights, ptrdiff_t n, ptrdiff_t d);
