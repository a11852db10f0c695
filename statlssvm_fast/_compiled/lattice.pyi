import numpy as np
from numpy.typing import NDArray

from statlssvm_fast._utils.typing import Array

MAX_DIMENSION_COUNT: int
MAX_POINT_COUNT: int

def fill_points(start: int, out: Array) -> None: ...
def reverse_bits_in_place(values: NDArray[np.uint32]) -> None: ...
