"""The memory that the layout fills and the kernel works in."""

from typing import Any, NamedTuple

import numpy as np

ELECTRON = 1.602176634e-19
GATE_STEP = 0.025
DRAIN_STEP = 0.035
DRAIN_OFFSET = 0.01
"""Drain voltages are evenly spaced in ``sqrt(v + DRAIN_OFFSET)``."""
BRANCH_STEP = 5e-3
AMPS_PER_VOLT = 1e-9
"""A current source reads its value from a node of its own, at this scale."""
FLICKER_BANDS = 10
"""Flicker noise is a sum of random levels, each held four times as long as the one before."""
NOISE_CURRENTS = tuple(10 ** (half_decades / 2) for half_decades in range(-26, -9))
"""The currents at which a model's white noise is measured."""

MOSFET, BRANCH, LINEAR, CURRENT = range(4)
"""Kinds of device. All but a MOSFET lie between the terminals 0 and 3, of four."""
PLACES = {4: (0, 1, 2, 3), 3: (0, 1, 3), 2: (0, 3)}
"""Which of those terminals a device has, by their number."""
STAMP = 40
"""Numbers that one device works out: for each terminal's voltage, and then for the values
themselves, four charges and four currents."""
PAUSED, FINISHED, OUTSIDE_TABLES, NO_STEP, NO_REST = range(5)


def thermal_voltage(celsius: float) -> float:
    return 1.380649e-23 * (celsius + 273.15) / ELECTRON


def _record(floats: str, indices: str = "", **others: Any) -> np.dtype[np.void]:
    # Unsigned indices spare every access Numba's test for a negative one.
    fields = [(name, "f8") for name in floats.split()] + [(name, "u4") for name in indices.split()]
    return np.dtype([*fields, *others.items()], align=True)


SOLVER = _record(
    "time until tolerance thermal_voltage supply noise_step",
    "outcome block culprit spike_count budget",
    evaluations="i8",
    rejections="i8",
)
"""A call pauses after `budget` evaluations of a device.

After a failure, `block` is the one that failed and `culprit` the device outside its tables.
"""
CHANNEL = _record("gate_low bulk_low bulk_scale specific", "start plane leakage gates drains bulks")
"""Where a MOSFET's tables lie among the `splines`, and their axes. A `leakage` of 0 is none.
`specific` is the current at which its channel begins to invert."""
DEVICE = _record(
    "sign count shift gain capacitance conductance branch_low"
    " stream white drift flicker flicker_growth",
    "kind is_known is_diode branch branch_size",
    seen=("f8", (4,)),
    evaluated=("f8", (4,)),
    channels=("u4", (2,)),
    terminals=("u4", (4,)),
)
"""`channels` are for the drain, and for the source, as the higher end. `white` and `drift` are
its noise for the present tick. Its stamps hold for the voltages `seen`, and were looked up at
those `evaluated`."""
NODE = _record(
    "start end value slope curve allowed low high"
    " drawn drawn_at drawn_rate load assumed assumed_rate capacitance firmness",
    "owner terminal first_reader last_reader is_source is_held is_watched sample",
    trace="i4",
)
"""A net. From `start` to `end` its voltage is the parabola that `value` to `curve` give.

No block that reads it needs waking between `low` and `high`. Together they have drawn the charge
``drawn + drawn_rate*(t - drawn_at) + load*v`` from it, where its owner's step has `assumed` some.
"""
TERMINAL = _record(
    "now next slope curve change added allowed miss next_miss padding padded swings"
    " flowed flowed_before next_flowed drawn next_drawn"
    " posted posted_at posted_rate posted_load low high band",
    "node block diagonal first_link last_link",
)
"""A net as one block sees it: at the block's `now`, and with `next` at the end of its step.

`miss` is how far a step ended from its guess, as a share of what is `allowed`. `padding` is
capacitance that makes up for a negative one, and `padded` its charge. `swings` counts its recent
sharp turns. `flowed` is the integral of the current into the block's devices, and `drawn` that plus
their charge. The `posted` fields are its share of the net's `drawn`, and `low` to `high` the
voltages that it assumed of an input.
"""
BLOCK = _record(
    "before now end step weight planned_at",
    "first inputs supply last first_device last_device first_stamp last_stamp"
    " first_entry first_read last_entry first_update is_source is_outside corner last_corner"
    " brief_steps",
    tick="i8",
)
"""Nets that are solved together. Its terminals are its own nets from `first`, those that it reads
from `inputs`, and the constant ones from `supply` to `last`. A source has corners, no devices."""
ENTRY = _record("capacitance conductance factor", "row column")
"""One element of a block's matrices. The first ones hold each terminal's charge and current, and
those from the block's `first_read` on lie in the columns of its inputs."""
LINK = _record("", "other lower upper")
"""A later net that eliminating a net touches, and the two entries between them."""
SPIKE = _record("time", "node")


class Memory(NamedTuple):
    solver: Any
    blocks: Any
    nodes: Any
    terminals: Any
    volts: Any
    """Each terminal's voltage, as Newton's method has it so far."""
    devices: Any
    channels: Any
    splines: Any
    stamps: Any
    gather: Any
    """Pairs of a place among the `stamps` and the entry that it adds to."""
    entries: Any
    links: Any
    updates: Any
    """The entries that elimination changes, in its order."""
    readers: Any
    due: Any
    agenda: Any
    """A tournament tree over the blocks: its root is the one that is `due` first."""
    bands: Any
    """For each device, its flicker levels, and then its white noise at `NOISE_CURRENTS`."""
    corners: Any
    times: Any
    traces: Any
    spikes: Any
