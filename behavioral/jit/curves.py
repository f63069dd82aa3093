"""A model's ``curve`` in compiled code, at a cost that does not grow with its length."""

from typing import Any

from behavioral.jit.native import compiled


@compiled
def curve_at(place: float, count: float, values: Any) -> Any:
    """`place` is 0 at the first control value, and 1 at the last."""
    last = int(count) - 1
    steps = place * last
    k = int(min(steps, last - 1.0)) if steps > 0.0 else 0
    share, left, right = steps - k, values[k], values[k + 1]
    total = left + (right - left) * share
    if k > 0 and share < 1.0:
        total += (values[k - 1] - 2 * left + right) * (1 - share) ** 3 / 6
    if k + 1 < last and share > 0.0:
        total += (left - 2 * right + values[k + 2]) * share**3 / 6
    return total
