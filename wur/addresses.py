"""Our own address family: eight pulses of one slot, told apart by the gaps between them."""

from collections.abc import Sequence

import numpy as np

from behavioral.errors import InputError
from behavioral.quantities import format_quantity
from behavioral.stimulus import Floats

MIN_SLOT, MAX_SLOT = 100e-6, 10e-3

# Slots from each pulse's start to the next. `python -m benchmarks address_search` made the table.
# Transmitters in the field depend on it: an address never changes.
# fmt: off
GAPS: tuple[tuple[int, ...], ...] = (
    (7, 7, 16, 15, 5, 6, 15),
    (5, 10, 17, 16, 13, 7, 5),
    (5, 5, 18, 12, 12, 6, 15),
    (5, 10, 5, 19, 19, 9, 7),
    (7, 8, 5, 15, 12, 13, 14),
    (9, 5, 13, 18, 7, 5, 17),
    (7, 7, 7, 10, 19, 19, 5),
    (9, 12, 14, 7, 15, 11, 6),
    (5, 8, 19, 5, 16, 6, 16),
    (9, 17, 5, 8, 12, 16, 8),
    (5, 9, 17, 13, 6, 16, 10),
    (5, 5, 18, 15, 11, 7, 15),
    (10, 14, 14, 7, 9, 8, 14),
    (11, 10, 9, 13, 11, 5, 17),
    (5, 9, 14, 6, 19, 16, 8),
    (12, 5, 10, 12, 8, 11, 19),
    (15, 6, 12, 7, 9, 18, 10),
    (5, 14, 7, 18, 5, 14, 14),
    (15, 8, 8, 7, 8, 13, 18),
    (5, 19, 11, 6, 17, 8, 11),
    (6, 11, 9, 19, 11, 10, 11),
    (6, 8, 11, 12, 8, 17, 15),
    (5, 11, 7, 11, 12, 16, 15),
    (9, 9, 10, 11, 17, 6, 16),
    (10, 5, 5, 17, 18, 13, 10),
    (6, 9, 16, 7, 17, 18, 5),
    (5, 11, 14, 13, 10, 15, 10),
    (10, 8, 19, 8, 15, 13, 5),
    (8, 6, 15, 5, 15, 16, 13),
    (7, 7, 17, 11, 11, 6, 19),
    (8, 13, 5, 6, 11, 19, 16),
    (11, 12, 13, 9, 11, 17, 5),
    (10, 10, 13, 6, 13, 12, 15),
    (18, 12, 7, 12, 9, 13, 8),
    (11, 9, 9, 11, 6, 14, 19),
    (8, 9, 17, 8, 8, 11, 18),
    (7, 13, 8, 10, 9, 15, 17),
    (9, 5, 8, 12, 7, 19, 19),
    (11, 11, 7, 7, 19, 11, 13),
    (6, 9, 10, 10, 15, 11, 19),
    (12, 17, 13, 8, 18, 7, 5),
    (11, 7, 17, 5, 8, 15, 17),
    (5, 14, 11, 12, 19, 8, 11),
    (9, 13, 15, 13, 6, 17, 7),
    (7, 9, 16, 9, 12, 11, 16),
    (13, 12, 9, 8, 15, 18, 5),
    (13, 19, 13, 8, 15, 5, 7),
    (10, 8, 7, 13, 13, 19, 10),
    (16, 6, 12, 14, 5, 19, 8),
    (9, 5, 5, 12, 14, 17, 18),
    (7, 13, 8, 16, 9, 18, 9),
    (11, 9, 16, 6, 15, 14, 9),
    (13, 19, 7, 9, 9, 6, 17),
    (5, 19, 5, 10, 11, 15, 15),
    (7, 10, 14, 7, 13, 14, 15),
    (19, 14, 8, 6, 12, 16, 5),
    (17, 16, 7, 6, 9, 14, 11),
    (12, 13, 5, 7, 16, 11, 16),
    (15, 12, 10, 12, 10, 6, 15),
    (5, 12, 7, 19, 13, 15, 9),
    (11, 12, 11, 13, 17, 9, 7),
    (5, 13, 9, 9, 15, 15, 14),
    (10, 5, 11, 12, 16, 19, 7),
    (13, 10, 7, 11, 14, 9, 16),
)
# fmt: on


def address_gaps(address: int) -> tuple[int, ...]:
    """The slots from each pulse of an address to the next."""
    if not 0 <= address < len(GAPS):
        raise InputError(f"address must be from 0 to {len(GAPS) - 1}, got {address}")
    return GAPS[address]


def address_pulses(address: int, slot: float) -> Floats:
    """Rows of start and end, in seconds from 0: what a transmitter keys for an address."""
    return pulses_from_gaps(address_gaps(address), slot)


def pulses_from_gaps(gaps: Sequence[int], slot: float) -> Floats:
    """One-slot pulses whose starts lie `gaps` slots apart."""
    if not MIN_SLOT * (1 - 1e-9) <= slot <= MAX_SLOT * (1 + 1e-9):
        raise InputError(f"slot must be from 100 µs to 10 ms, got {format_quantity(slot, 's')}")
    starts = np.cumsum([0, *gaps])
    return np.asarray((np.column_stack([starts, starts + 1]) * slot).round(12))
