"""Draw the schematics in docs/images: ``python docs/draw_cells.py``."""

from itertools import pairwise
from pathlib import Path

import schemdraw
import schemdraw.elements as parts
from schemdraw import flow, logic

IMAGES = Path(__file__).parent / "images"
TOP = 6.0
Point = tuple[float, float]


def wire(*points: Point) -> None:
    for start, end in pairwise(points):
        parts.Line().endpoints(start, end)


def name(at: Point, text: str, side: str = "top", terminal: bool = False) -> None:
    parts.Dot(open=terminal).at(at).label(text, side)


def fet(kind: str, x: float, top: float, bottom: float, gate: str, note: str = "") -> None:
    """A transistor between two heights, with its gate on the left."""
    middle = (top + bottom) / 2
    shape = parts.PFet if kind == "p" else parts.NFet
    device = shape().right().reverse().anchor("source" if kind == "p" else "drain")
    device.at((x, middle + 0.75))
    wire((x, top), (x, middle + 0.75))
    wire((x, middle - 0.75), (x, bottom))
    if gate:
        parts.Label().at((x - 1.45, middle)).label(gate, halign="right")
    parts.Label().at((x + 0.15, middle)).label(note, halign="left", fontsize=9, color="#555555")
    if top == TOP:
        parts.Vdd().at((x, top))
    if bottom == 0:
        parts.Ground().at((x, 0))


def capacitor(x: float, top: float, text: str) -> None:
    parts.Capacitor().endpoints((x, top), (x, 0)).label(text)
    parts.Ground().at((x, 0))


def inverter(start: Point, end: Point) -> None:
    logic.Not().endpoints(start, end)


def timer() -> None:
    fet("p", 0, TOP, 3, "bp", "current")
    fet("n", 0, 3, 0, "start")
    wire((0, 3), (3.6, 3), (3.6, 5.6), (6.4, 5.6))
    name((2.2, 3), "x")
    capacitor(2.2, 3, "C")
    fet("p", 6.4, 5.6, 3, "bp", "compare")
    fet("n", 6.4, 3, 0, "start")
    name((6.4, 3), "y", "left")
    wire((6.4, 3), (10.5, 3))
    fet("p", 10.5, TOP, 3, "running", "snap")
    parts.Dot().at((10.5, 3))
    inverter((10.5, 3), (13.5, 3))
    name((13.5, 3), "running")
    inverter((13.5, 3), (16.5, 3))
    name((16.5, 3), "idle", "right", terminal=True)


def slif() -> None:
    fet("p", 0, TOP, 4.4, "bp", "excitatory")
    fet("p", 0, 4.4, 2.6, "idle")
    fet("n", 0, 2.6, 0, "bn", "leak")
    wire((0, 2.6), (12, 2.6))
    name((4, 2.6), "mem")
    fet("n", 4, 2.6, 0, "bn", "inhibitory,\nwhile its\ntimer runs")
    capacitor(7.4, 2.6, "0.9 C")
    fet("n", 10.6, 2.6, 0, "out", "reset")
    inverter((12, 2.6), (14.5, 2.6))
    inverter((14.5, 2.6), (17, 2.6))
    wire((12, 2.6), (12, 4.6))
    parts.Capacitor().endpoints((12, 4.6), (17, 4.6)).label("0.1 C")
    wire((17, 4.6), (17, 2.6), (17.6, 2.6))
    for x in (0, 7.4, 10.6, 12, 17):
        parts.Dot().at((x, 2.6))
    flow.Box(w=2.4, h=1.3).right().anchor("W").at((17.6, 2.6)).label("5 µs\none-shot")
    wire((20, 2.6), (20.6, 2.6))
    name((20.6, 2.6), "out", "right", terminal=True)


def window() -> None:
    name((0, 0), "in", "left", terminal=True)
    wire((0, 0), (1, 0), (1, 3.6))
    for height, label, port in ((3.6, "late", "allow"), (1.8, "early", "veto")):
        wire((1, height), (2, height))
        flow.Box(w=2.8, h=1.2).right().anchor("W").at((2, height)).label(f"timer {label}")
        parts.Arrow().endpoints((4.8, height), (7, height)).label(port)
    parts.Arrow().endpoints((1, 0), (7, 0)).label("probe")
    flow.Box(w=1.8, h=4.8).right().anchor("W").at((7, 1.8)).label("gate")
    parts.Arrow().endpoints((8.8, 1.8), (10, 1.8)).label("out", "right")


if __name__ == "__main__":
    schemdraw.use("matplotlib")
    for draw in (timer, slif, window):
        with schemdraw.Drawing(show=False, fontsize=11, lw=1.3, bgcolor="white") as drawing:
            draw()
        drawing.save(str(IMAGES / f"cell_{draw.__name__}.png"), transparent=False, dpi=90)
