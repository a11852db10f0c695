#include "check.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define MAX_MAGNITUDE 1e100

static _Thread_local char error_message[200];

const char *get_error_message(void) { return error_message; }

int set_error(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error_message, sizeof error_message, format, arguments);
    va_end(arguments);
    return status;
}

int translate_status(Status status) {
    if (status == OK) return STATLSSVM_OK;
    if (status == OUT_OF_MEMORY) return set_error(STATLSSVM_TOO_LARGE, "Memory allocation failed.");
    return set_error(STATLSSVM_SINGULAR, "The system is singular in double precision: use a smaller gamma.");
}

int check_count(const char *name, ptrdiff_t count, ptrdiff_t min_count) {
    if (count >= min_count && count <= INT32_MAX) return STATLSSVM_OK;
    return set_error(STATLSSVM_BAD_ARGUMENT, "%s must be from %td to 2^31 - 1, but is %td.", name, min_count,
                     count);
}

int check_buffer(const char *name, const void *buffer, ptrdiff_t count) {
    return buffer || !count ? STATLSSVM_OK : set_error(STATLSSVM_BAD_ARGUMENT, "%s is NULL.", name);
}

static int check_range(const char *name, const double *values, ptrdiff_t count, double min_value) {
    RETURN_IF_ERROR(check_buffer(name, values, count));
    double is_invalid = 0; /* a loop without an early exit is vectorized */
    for (ptrdiff_t i = 0; i < count; i++)
        is_invalid = values[i] >= min_value && values[i] <= MAX_MAGNITUDE ? is_invalid : 1;
    for (ptrdiff_t i = 0; is_invalid; i++)
        if (!(values[i] >= min_value && values[i] <= MAX_MAGNITUDE))
            return set_error(STATLSSVM_BAD_ARGUMENT, "%s[%td] is %g, but must be from %g to %g.", name, i,
                             values[i], min_value, MAX_MAGNITUDE);
    return STATLSSVM_OK;
}

int check_finite(const char *name, const double *values, ptrdiff_t count) {
    return check_range(name, values, count, -MAX_MAGNITUDE);
}

int check_positive(const char *name, const double *values, ptrdiff_t count) {
    return check_range(name, values, count, 1 / MAX_MAGNITUDE);
}

int check_rows(const double *X, const double *y, const double *weights, ptrdiff_t n, ptrdiff_t d) {
    RETURN_IF_ERROR(check_count("n", n, 2));
    RETURN_IF_ERROR(check_finite("X", X, n * d));
    RETURN_IF_ERROR(check_finite("y", y, n));
    return weights ? check_positive("weights", weights, n) : STATLSSVM_OK;
}
