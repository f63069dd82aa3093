"""Mirrors of any size, built from whole units of one size.

A narrower or longer device would not do: in sky130 its current parts from the unit's by up to
40% over the corners. So a mirror is some units in parallel, and beside them one string in series.
"""

import math
from bisect import bisect
from functools import cache
from typing import Literal, NamedTuple

Kind = Literal["current", "weight"]
MOST_STAGES = 5

# Calibrations are measured at these sizes, so a change here needs a new format of those.
# The units in parallel at each stage of a string, from the source, and the units of current that it
# carries. That is up to 13% more than ideal. The figures are from ngspice, for sky130 at tt.
_STRINGS = {
    "11": 0.537, "21": 0.699, "111": 0.367, "31": 0.777, "22": 1.075, "211": 0.435, "1111": 0.278,
    "41": 0.822, "311": 0.465, "2111": 0.316, "11111": 0.224, "51": 0.852, "321": 0.581,
    "411": 0.481, "3111": 0.331, "21111": 0.248, "222": 0.734, "61": 0.874, "421": 0.607,
    "331": 0.634, "511": 0.491, "3211": 0.386, "4111": 0.339, "31111": 0.257, "332": 0.930,
    "431": 0.664, "3311": 0.409, "611": 0.498, "32111": 0.289, "81": 0.905, "532": 1.041,
    "542": 1.128, "642": 1.165,
}  # fmt: skip
_NEAR_ENOUGH = 0.012
"""A weight this near to one that takes fewer units is left out."""
_LARGEST_WEIGHT = 32


class Array(NamedTuple):
    """One size of mirror."""

    whole: int
    string: str
    current: float
    """What it carries, in units."""

    @property
    def spreads(self) -> list[float]:
        """The sigma that the whole units and each stage give its current, over that of one unit."""
        stages = [int(count) for count in self.string]
        resistance = sum(1 / count for count in stages)
        in_string = 1 - self.whole / self.current
        spreads = [in_string / resistance / count**1.5 for count in stages]
        return [self.whole**0.5 / self.current, *spreads, *[0.0] * (MOST_STAGES - len(stages))]


# A timer's first two units of current take nine devices each, which cuts their mismatch to a third.
_TIMER_SOURCES = {
    0.33: Array(0, "111", 0.363),
    0.5: Array(0, "2222", 0.548),
    1.0: Array(0, "333", 1.088),
    1.5: Array(0, "444", 1.451),
    2.0: Array(0, "666", 2.176),
    4.0: Array(2, "666", 4.176),
    8.0: Array(7, "333", 8.088),
}


@cache
def buildable(kind: Kind) -> dict[float, Array]:
    """The values that a knob of this kind can take, from the least, and how each is built."""
    if kind == "current":
        return _TIMER_SOURCES
    found = {float(whole): Array(whole, "", whole) for whole in range(1, _LARGEST_WEIGHT + 1)}
    values = list(found)
    for string, rest in _STRINGS.items():
        for whole in range(_LARGEST_WEIGHT):
            weight = round(whole + rest, 3)
            at = bisect(values, weight)
            gap = min(abs(math.log(weight / near)) for near in values[max(at - 1, 0) : at + 1])
            if gap > _NEAR_ENOUGH and 0.24 < weight < _LARGEST_WEIGHT:
                values.insert(at, weight)
                found[weight] = Array(whole, string, weight)
    # The least weight is named as it always was.
    found[0.25] = found.pop(values[0])
    return dict(sorted(found.items()))


def array_of(kind: Kind, value: float) -> Array:
    """How a snapped value is built. Past the largest weight, every whole number can be."""
    return buildable(kind).get(value) or Array(int(value), "", value)
