"""Monotone transforms of the features, under which a kernel's bandwidth varies with x."""

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statlssvm_fast._compiled.model_search import MAX_FOCUS_COUNT
from statlssvm_fast._compiled.state_space import apply_warp
from statlssvm_fast._utils.caching import cached_property
from statlssvm_fast._utils.typing import Array


class Focus(NamedTuple):
    """One term of a warp, which adds ``strength * asinh((x - center) / width)`` to an input x.

    At `center` it divides the bandwidth by ``1 + strength / width``. Beyond `width` from there
    the bandwidth grows again in proportion to the distance.

    Parameters
    ----------
    center, width, strength : float
        In the units of the input. For dates they are seconds, and `center` counts from 1970.
    input : int
        The column of X.

    Examples
    --------
    >>> step = np.tanh(50 * (x - 0.5))
    >>> ls.fit(x, step, warp=[ls.Focus(0.5, 0.02, 0.3)]).warp
    (Focus(center=0.5, width=0.02, strength=0.3, input=0),)
    """

    center: float
    width: float
    strength: float
    input: int = 0


def check_foci(values: Any) -> tuple[Focus, ...]:
    try:
        foci = tuple(Focus(*value) for value in values)
        foci = tuple(Focus(float(c), float(w), float(s), operator.index(k)) for c, w, s, k in foci)
    except (TypeError, ValueError):
        raise ValueError(
            f'warp must be "auto", True, False or a sequence of Focus, but is {values!r}.'
        ) from None
    for focus in foci:
        if not (abs(focus.center) < 1e300 and 1e-300 < min(focus[1:3]) <= sum(focus[1:3]) < 1e300):
            raise ValueError(f"warp needs a finite center, width > 0 and strength > 0: {focus}.")
        if sum(other.input == focus.input for other in foci) > MAX_FOCUS_COUNT:
            raise ValueError(f"warp has more than {MAX_FOCUS_COUNT} foci on input {focus.input}.")
    return foci


@dataclass(eq=False)
class Warp:
    """Foci on the features of the training data. There is at least one."""

    foci: tuple[Focus, ...]

    @cached_property
    def tables(self) -> dict[int, Array]:
        """For each warped feature, rows of center, width and strength."""
        axes = sorted({focus.input for focus in self.foci})
        return {k: np.array([focus[:3] for focus in self.foci if focus.input == k]) for k in axes}

    def apply(self, X: Array) -> Array:
        if X.shape[1] == 1:
            return apply_warp(self.tables[0], np.ascontiguousarray(X[:, 0]))[:, None]
        result = X.copy()
        for axis, table in self.tables.items():
            result[:, axis] = apply_warp(table, np.ascontiguousarray(X[:, axis]))
        return result

    def differentiate(self, X: Array, axis: int) -> tuple[Array, Array]:
        """Return the first and the second derivative of a warped feature."""
        first, second = np.ones(len(X)), np.zeros(len(X))
        for center, width, strength in self.tables.get(axis, ()):
            distance = np.hypot(offset := X[:, axis] - center, width)
            first += strength / distance
            second -= strength / distance * (offset / distance) / distance
        return first, second

    def invert(self, values: Array, lower: float, upper: float) -> Array:
        """Return approximately the x from `lower` to `upper` that one feature maps to `values`."""
        parts = [np.linspace(lower, upper, 64)]
        for center, width, _ in self.tables[0]:
            ends = np.arcsinh((np.array([lower, upper]) - center) / width)
            parts.append(center + width * np.sinh(np.linspace(ends[0], ends[1], 96)))
        x = np.sort(np.concatenate(parts))
        return np.interp(values, apply_warp(self.tables[0], x), x)
