"""The base-2 lattice sequence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import statlssvm_fast as ls

pytestmark = pytest.mark.simd

# Point 2^19 has the radical inverse 2^-20, so it is the generating vector itself.
VECTOR = [round(value * 2**20) for value in ls.lattice(1, 250, start=2**19)[0]]


def test_generating_vector_starts_as_published():
    assert VECTOR[:5] == [1, 182667, 469891, 498753, 110745]


@given(st.integers(0, 700), st.integers(1, 250), st.integers(0, 2**20 - 700))
def test_points_are_exact(n, d, start):
    reversed_bits = np.array(
        [int(f"{k:032b}"[::-1], 2) for k in range(start, start + n)], np.uint64
    )
    expected = np.outer(reversed_bits, np.array(VECTOR[:d], np.uint64)) % 2**32 / 2**32
    assert np.array_equal(ls.lattice(n, d, start=start), expected)


def test_every_axis_of_the_whole_lattice_is_evenly_filled():
    points = np.sort(ls.lattice(2**20, 3), axis=0)
    assert (points == np.arange(2**20)[:, None] / 2**20).all()


@pytest.mark.parametrize(
    ("n", "d", "message"),
    [(4, 251, "250"), (2**20 + 1, 1, r"2\*\*20"), (-1, 1, "-1"), (4, 0, "d must")],
)
def test_limits(n, d, message):
    with pytest.raises(ValueError, match=message):
        ls.lattice(n, d)
