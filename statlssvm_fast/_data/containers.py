"""Third-party containers, converted to the forms that the table reader takes.

No library is imported here: an object of its type implies that it is already loaded.
"""

import re
import sys
from typing import Any

import numpy as np

# The operations of a polars query plan whose output order differs between executions.
_UNORDERED_POLARS_OPERATIONS = re.compile(r"\bJOIN\b|maintain_order: false")


def is_instance_of(value: object, module_name: str, *class_names: str) -> bool:
    """Return `isinstance` for classes of a module that may not be loaded."""
    module = sys.modules.get(module_name)
    return any(isinstance(value, getattr(module, name, ())) for name in class_names)


def _is_dask_frame(value: object) -> bool:
    return is_instance_of(value, "dask.dataframe", "DataFrame", "Series", "Index")


def convert_container(data: Any) -> Any:
    """Convert Arrow batches and arrays, xarray objects and Dask frames; return others unchanged."""
    if is_instance_of(data, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].Table.from_batches([data])
    if is_instance_of(data, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([data])
    if is_instance_of(data, "xarray", "DataArray") and data.ndim in (1, 2):
        has_names = data.ndim == 1 or data.dims[1] in data.indexes
        return data.to_pandas() if has_names else data.to_numpy()
    return data.compute() if _is_dask_frame(data) else data


def get_row_index(data: Any) -> Any:
    """Return the pandas index that labels the rows of `data`, or None if rows are positional."""
    if is_instance_of(data, "xarray", "DataArray"):
        return data.indexes.get(data.dims[0]) if data.ndim else None
    return data.index if is_instance_of(data, "pandas", "DataFrame", "Series") else None


def collect_together(arguments: dict[str, Any]) -> list[Any]:
    """Compute the Dask frames among per-row arguments in one graph, and return all the values.

    After a merge or a shuffle, a lazy frame's row order differs between executions, so arguments
    that were computed separately would be paired at random.
    """
    values = list(arguments.values())
    for value in values:
        if value is not None and type(value) is not np.ndarray:
            break
    else:
        return values
    per_row = {
        name: value
        for name, value in arguments.items()
        if value is not None and not np.isscalar(value)
    }
    for name, value in per_row.items():
        if (
            len(per_row) > 1
            and is_instance_of(value, "polars", "LazyFrame")
            and _UNORDERED_POLARS_OPERATIONS.search(value.explain(optimized=False))
        ):
            raise ValueError(
                f"{name} is a LazyFrame whose row order is undefined, because of a join, a "
                "group_by or a unique. Call frame = frame.collect() once, then select the columns."
            )
    lazy_names = [name for name, value in per_row.items() if _is_dask_frame(value)]
    if not lazy_names:
        return values
    if other_names := [name for name in per_row if name not in lazy_names]:
        raise ValueError(
            f"{lazy_names[0]} is a Dask frame but {other_names[0]} is not, so their rows may be "
            "misaligned. Pass columns of one Dask frame, or call .compute() on that frame first."
        )
    computed = sys.modules["dask"].compute(*per_row.values())
    return list((arguments | dict(zip(per_row, computed, strict=True))).values())
