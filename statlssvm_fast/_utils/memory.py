"""Checks of the available memory, made before a large allocation."""

from statlssvm_fast._utils import cgroups

# Below this size, querying the operating system takes longer than the fit.
_MEMORY_CHECK_THRESHOLD_BYTES = 2**28


class TooLargeError(MemoryError, ValueError):
    """The problem exceeds the solver's size limit or the available memory.

    It is raised before the allocation, and its message names an alternative.

    Examples
    --------
    >>> try:
    ...     ls.fit(np.arange(40_000), np.arange(40_000) % 7, solver="dense")
    ... except ls.TooLargeError as error:
    ...     print(str(error).split(" needs")[0])
    The dense solver on 40,000 rows
    """


def get_available_bytes() -> int:
    """Return the free bytes within the limits of the machine, container and address space."""
    import psutil

    limits = [psutil.virtual_memory().available, *cgroups.read_available_bytes()]
    if psutil.LINUX:
        process = psutil.Process()
        if (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return min(limits)


def make_memory_error(value_count: float, operation: str, advice: str) -> TooLargeError:
    return TooLargeError(
        f"{operation} needs {8 * value_count / 2**30:,.1f} GiB of memory, and "
        f"{get_available_bytes() / 2**30:,.1f} GiB is available. {advice}"
    )


def fits_in_memory(value_count: float) -> bool:
    """Return whether `value_count` float64 values fit in the available memory."""
    byte_count = 8 * value_count
    return byte_count <= _MEMORY_CHECK_THRESHOLD_BYTES or byte_count <= get_available_bytes()


def require_memory(value_count: float, operation: str, advice: str) -> None:
    if not fits_in_memory(value_count):
        raise make_memory_error(value_count, operation, advice)
