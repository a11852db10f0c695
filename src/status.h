/* The status codes of the C core. */
#pragma once

typedef enum { OK, OUT_OF_MEMORY, NOT_POSITIVE_DEFINITE, INTERRUPTED, BINS_TOO_WIDE } Status;

/* Polled between the trials of a search; a nonzero result ends the search with INTERRUPTED. */
typedef int (*InterruptCallback)(void *context);
