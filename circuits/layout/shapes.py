"""Rectangles and labels on named masks, in whole nanometres."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from circuits.layout.technology import Rules

Box = tuple[int, int, int, int]
"""Left, bottom, right and top."""
Point = tuple[int, int]
"""A column and a row of the routing grid."""


class Label(NamedTuple):
    text: str
    layer: str
    box: Box
    is_pin: bool = False


class Shapes:
    """One cell of the GDS."""

    def __init__(self) -> None:
        self.boxes: dict[str, list[Box]] = defaultdict(list)
        self.labels: list[Label] = []

    def add(self, layer: str, *boxes: Box) -> None:
        self.boxes[layer] += boxes

    def include(self, other: "Shapes") -> None:
        for layer, boxes in other.boxes.items():
            self.add(layer, *boxes)
        self.labels += other.labels


def centred(x: int, y: int, width: int, height: int | None = None) -> Box:
    height = width if height is None else height
    return x - width // 2, y - height // 2, x + width // 2, y + height // 2


def grown(box: Box, by: int) -> Box:
    return box[0] - by, box[1] - by, box[2] + by, box[3] + by


def bounding(boxes: Iterable[Box]) -> Box:
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return min(lefts), min(bottoms), max(rights), max(tops)


def on_grid(rules: Rules, point: Point, width: int, height: int | None = None) -> Box:
    return centred(rules.centre(point[0]), rules.centre(point[1]), width, height)


def wire(rules: Rules, one: Point, other: Point, width: int) -> Box:
    """A straight wire between two points of the grid."""
    return bounding(on_grid(rules, point, width) for point in (one, other))


def add_via1(shapes: Shapes, rules: Rules, point: Point) -> None:
    shapes.add("metal1", on_grid(rules, point, *rules.pad1))
    shapes.add("via1", on_grid(rules, point, rules.via1))
    shapes.add("metal2", on_grid(rules, point, *rules.pad1[::-1]))


def contact_centres(rules: Rules, low: int, high: int, inset: int) -> range:
    """As many contacts as fit in a line, each at least `inset` from its ends."""
    step = 2 * rules.contact
    room = high - low - 2 * inset - rules.contact
    first = rules.snapped(low + inset + rules.contact / 2 + room % step / 2)
    return range(first, first + room // step * step + 1, step)
