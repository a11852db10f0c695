import problems
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import statlssvm_fast as ls

SHAPES = [
    (200, None),
    (500, None),
    (1000, None),
    (4000, None),
    (4000, 200),
    (700, 1300),
    (2000, 3000),
]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: f"{shape[0]}x{shape[1] or 'itself'}")
@pytest.mark.parametrize("feature_count", [1, 4, 16, 64])
def test_kernel_matrix(compare, feature_count, shape):
    X, Z = problems.make_points(*shape, feature_count)
    compare(
        f"kernel_matrix on {feature_count} inputs, against rbf_kernel",
        lambda: ls.kernel_matrix(X, Z, bandwidth=feature_count**0.5),
        lambda: rbf_kernel(X, Z, gamma=0.5 / feature_count),
    )
