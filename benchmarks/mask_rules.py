"""A second rule deck for sky130, on KLayout's geometry engine.

Magic derives the implants and the nitride cut anew from what it reads, and merges arrays of vias,
so it never judges those masks. This deck does, as they stand in the file. It was written from
SkyWater's published periphery rules, whose names it keeps, and shares no number with the layout's
own table. Lengths are in nanometres.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import klayout.db as db

# fmt: off
_LAYERS = {
    "nwell": (64, 20), "diff": (65, 20), "tap": (65, 44), "poly": (66, 20), "npc": (95, 20),
    "nsdm": (93, 44), "psdm": (94, 20), "lvtn": (125, 44), "hvi": (75, 20), "hvntm": (125, 20),
    "licon": (66, 44), "li": (67, 20), "mcon": (67, 44), "m1": (68, 20), "via": (68, 44),
    "m2": (69, 20), "via2": (69, 44), "m3": (70, 20), "via3": (70, 44), "capm": (89, 44),
    "m4": (71, 20), "m5": (72, 20), "m1_pin": (68, 16), "m2_pin": (69, 16),
}
_WIDTH_SPACE_AREA = {
    "nwell": (840, 1270, 0), "difftap": (150, 270, 70_110), "poly": (150, 210, 0),
    "npc": (270, 270, 0), "nsdm": (380, 380, 265_000), "psdm": (380, 380, 255_000),
    "lvtn": (380, 380, 265_000), "hvi": (600, 700, 0), "hvntm": (700, 700, 0),
    "hv_diff": (290, 300, 0), "li": (170, 170, 56_100), "m1": (140, 140, 83_000),
    "m2": (140, 140, 67_600), "m3": (300, 300, 240_000), "m4": (300, 300, 240_000),
    "capm": (1000, 840, 0),
}
_HOLES = {"nsdm": 265_000, "psdm": 265_000, "lvtn": 265_000, "m1": 140_000, "m2": 140_000,
          "m3": 200_000, "m4": 200_000}
_CUTS = {"licon": (170, 170), "mcon": (170, 190), "via": (150, 170), "via2": (200, 200),
         "via3": (200, 200)}
# The rule, the inner and the outer layer, the enclosure all round, and on two opposite sides.
_ENCLOSURES = [
    ("difftap.8", "pdiff", "nwell", 180, 0), ("difftap.10", "ntap", "nwell", 180, 0),
    ("nsd.5", "n_active", "nsdm", 125, 0), ("psd.5", "p_active", "psdm", 125, 0),
    ("lvtn.4b", "low_gate", "lvtn", 180, 0), ("lvtn.10", "lvtn_in_well", "nwell", 380, 0),
    ("difftap.22", "hv_diff", "hvi", 180, 0), ("hvntm.3", "hv_diff", "hvntm", 185, 0),
    ("licon.5", "diff_licon", "diff", 40, 60), ("licon.7", "tap_licon", "tap", 0, 120),
    ("licon.8", "poly_licon", "poly", 50, 80), ("licon.15", "poly_licon", "npc", 100, 0),
    ("li.5", "licon", "li", 0, 80), ("ct.4", "mcon", "li", 0, 0), ("m1.4", "mcon", "m1", 30, 60),
    ("via.4a", "via", "m1", 55, 85), ("m2.4", "via", "m2", 55, 85),
    ("via2.4", "via2", "m2", 40, 85), ("m3.4", "via2", "m3", 65, 0),
    ("via3.4", "via3", "m3", 60, 90), ("m4.3", "via3", "m4", 65, 0),
    ("capm.3", "capm", "m3", 140, 0), ("capm.4", "plate_via", "capm", 140, 0),
    ("x.5 met1", "m1_pin", "m1", 0, 0), ("x.5 met2", "m2_pin", "m2", 0, 0),
]
_SEPARATIONS = [
    ("difftap.9", "ndiff", "nwell", 340), ("difftap.11", "ptap", "nwell", 130),
    ("nsd.7", "nsdm", "p_active", 130), ("psd.7", "psdm", "n_active", 130),
    ("lvtn.3", "lvtn", "plain_gate", 235), ("hvi.5", "hvi", "nwell", 700),
    ("difftap.23", "hvi", "lv_active", 180), ("hvntm.4", "hvntm", "lv_active", 185),
    ("difftap.15b", "hv_diff", "ptap", 370), ("poly.5", "poly", "tap", 55),
    ("npc.4", "npc", "gate", 90), ("licon.9", "poly_licon", "psdm", 110),
    ("licon.11", "active_licon", "gate", 55), ("licon.13", "active_licon", "npc", 90),
    ("licon.14", "poly_licon", "difftap", 190), ("capm.5", "capm", "other_via3", 140),
    ("capm.8", "capm", "via2", 140), ("capm.2b", "bottom_plate", "other_m3", 1200),
]
# fmt: on
_GRID, _WIDE, _ASPECT = 5, 3000, 20
_WIDE_SPACE = {"m1": 280, "m2": 280, "m3": 400, "m4": 400}


def mask_violations(path: Path) -> Counter[str]:
    """The number of places at which each rule is broken."""
    masks = _derived(_read(path))
    found: Counter[str] = Counter({"met5": masks["m5"].count()})
    for name in _LAYERS:
        found[f"x.1b {name}"] = masks[name].grid_check(_GRID, _GRID).count()
        found[f"x.2 {name}"] = masks[name].non_rectilinear().count()
    for name, (width, space, area) in _WIDTH_SPACE_AREA.items():
        found[f"{name} width"] = masks[name].width_check(width).count()
        found[f"{name} space"] = masks[name].space_check(space).count()
        found[f"{name} area"] = masks[name].with_area(0, area, False).count()
    for name, area in _HOLES.items():
        found[f"{name} hole"] = masks[name].holes().with_area(0, area, False).count()
    for name, space in _WIDE_SPACE.items():
        wide = masks[name].sized(-_WIDE // 2).sized(_WIDE // 2)
        apart = masks[name].not_interacting(wide)
        found[f"{name} wide"] = (
            wide.separation_check(apart, space) + wide.space_check(space)
        ).count()
    for name, (size, space) in _CUTS.items():
        squares = masks[name].squares().with_area(size * size, False)
        found[f"{name} size"] = masks[name].count() - squares.count()
        found[f"{name} space"] = masks[name].space_check(space).count()
    for rule, inner, outer, around, opposite in _ENCLOSURES:
        found[rule] = _unenclosed(masks[inner], masks[outer], around, opposite)
    for rule, one, other, space in _SEPARATIONS:
        found[rule] = masks[one].separation_check(masks[other], space).count()
        found[rule] += (masks[one] & masks[other]).count()
    gates, plates = masks["gate"], masks["capm"]
    found["poly.7"] = (gates.sized(250, 0, 2) - masks["diff"]).count()
    found["poly.8"] = (gates.sized(0, 130, 2) - masks["poly"]).count()
    found["poly.4"] = (
        masks["poly"].separation_check(masks["diff"], 75, False, db.Metrics.Projection).count()
    )
    found["licon.16"] = masks["tap"].not_interacting(masks["licon"]).count()
    found["nwell.4"] = masks["nwell"].not_interacting(masks["ntap"]).count()
    found["capm.2b plates"] = masks["m3"].interacting(plates).isolated_check(1200).count()
    found["capm.6"] = plates.with_bbox_aspect_ratio(_ASPECT + 0.001, None, False).count()
    found["capm.7"] = plates.non_rectangles().count()
    return +found


def _unenclosed(inner: Any, outer: Any, around: int, opposite: int) -> int:
    if not opposite:
        return int((inner.sized(around) - outer).count())
    # What is left of the outer layer, once it has shrunk by the enclosure, must hold the cut.
    across = inner.not_inside(outer.sized(-opposite, -around, 2))
    return int(across.not_inside(outer.sized(-around, -opposite, 2)).count())


def _read(path: Path) -> dict[str, Any]:
    layout = db.Layout()
    layout.read(str(path))
    top = layout.top_cell()
    return {
        n: db.Region(top.begin_shapes_rec(layout.layer(*at))).merged() for n, at in _LAYERS.items()
    }


def _derived(m: dict[str, Any]) -> dict[str, Any]:
    m["difftap"], m["gate"] = m["diff"] | m["tap"], m["diff"] & m["poly"]
    m["pdiff"], m["ndiff"] = (
        m["diff"].interacting(m["nwell"]),
        m["diff"].not_interacting(m["nwell"]),
    )
    m["ntap"], m["ptap"] = m["tap"].interacting(m["nwell"]), m["tap"].not_interacting(m["nwell"])
    m["n_active"], m["p_active"] = m["ndiff"] | m["ntap"], m["pdiff"] | m["ptap"]
    m["low_gate"], m["plain_gate"] = (
        m["gate"].interacting(m["lvtn"]),
        m["gate"].not_interacting(m["lvtn"]),
    )
    m["lvtn_in_well"] = m["lvtn"].interacting(m["nwell"])
    m["hv_diff"], m["lv_active"] = (
        m["diff"].interacting(m["hvi"]),
        m["difftap"].not_interacting(m["hvi"]),
    )
    m["diff_licon"], m["tap_licon"] = (m["licon"].interacting(m[n]) for n in ("diff", "tap"))
    m["active_licon"] = m["diff_licon"] | m["tap_licon"]
    m["poly_licon"] = m["licon"] - m["active_licon"]
    m["plate_via"], m["other_via3"] = (
        m["via3"].interacting(m["capm"]),
        m["via3"].not_interacting(m["capm"]),
    )
    m["bottom_plate"], m["other_m3"] = m["capm"].sized(140), m["m3"].not_interacting(m["capm"])
    return m
