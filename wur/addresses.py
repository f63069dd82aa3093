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
    (9, 9, 5, 19, 19, 5, 5),
    (9, 13, 15, 7, 8, 13, 7),
    (5, 5, 12, 17, 5, 14, 15),
    (8, 8, 19, 18, 9, 6, 5),
    (9, 11, 7, 11, 5, 17, 14),
    (13, 8, 5, 13, 12, 17, 7),
    (7, 14, 14, 8, 5, 18, 9),
    (10, 8, 8, 19, 5, 16, 9),
    (9, 14, 12, 13, 10, 5, 13),
    (12, 11, 13, 8, 15, 10, 7),
    (11, 10, 9, 18, 5, 12, 11),
    (5, 11, 18, 14, 17, 6, 5),
    (5, 15, 13, 13, 15, 10, 6),
    (13, 8, 13, 14, 10, 13, 6),
    (10, 7, 12, 8, 7, 14, 19),
    (5, 11, 8, 14, 9, 14, 16),
    (7, 11, 12, 12, 16, 11, 8),
    (17, 5, 19, 7, 8, 16, 5),
    (5, 6, 9, 18, 13, 7, 19),
    (7, 12, 12, 18, 13, 10, 5),
    (7, 17, 8, 15, 13, 6, 12),
    (15, 11, 13, 13, 5, 16, 5),
    (13, 5, 9, 19, 17, 7, 8),
    (5, 6, 19, 6, 17, 10, 15),
    (5, 7, 17, 15, 12, 10, 12),
    (9, 5, 15, 8, 15, 15, 11),
    (5, 11, 10, 19, 8, 13, 12),
    (15, 5, 10, 14, 10, 16, 8),
    (5, 10, 17, 9, 13, 5, 19),
    (11, 9, 15, 12, 9, 11, 11),
    (6, 5, 15, 18, 16, 10, 9),
    (7, 12, 5, 14, 19, 10, 12),
    (15, 7, 16, 9, 12, 11, 9),
    (10, 9, 12, 19, 15, 6, 8),
    (17, 11, 13, 10, 7, 6, 15),
    (9, 7, 13, 5, 17, 19, 9),
    (8, 9, 17, 13, 12, 9, 11),
    (17, 17, 15, 6, 7, 7, 10),
    (6, 8, 11, 17, 10, 11, 16),
    (8, 10, 9, 9, 19, 13, 11),
    (12, 7, 13, 9, 11, 12, 15),
    (5, 8, 10, 11, 19, 19, 7),
    (5, 12, 14, 12, 15, 17, 5),
    (6, 19, 13, 8, 17, 8, 9),
    (5, 12, 7, 16, 11, 17, 12),
    (12, 12, 7, 18, 19, 7, 5),
    (6, 9, 7, 17, 11, 19, 11),
    (12, 15, 8, 18, 6, 7, 14),
    (5, 5, 16, 12, 17, 18, 7),
    (6, 19, 11, 14, 8, 7, 15),
    (11, 5, 5, 17, 14, 9, 19),
    (5, 14, 7, 15, 7, 14, 18),
    (11, 19, 14, 19, 7, 5, 5),
    (5, 8, 15, 19, 9, 17, 7),
    (10, 7, 14, 16, 15, 5, 13),
    (11, 9, 5, 12, 19, 15, 9),
    (6, 10, 7, 19, 16, 14, 8),
    (8, 12, 19, 9, 15, 7, 10),
    (5, 9, 17, 15, 16, 11, 7),
    (5, 9, 6, 16, 19, 6, 19),
    (10, 11, 10, 14, 5, 18, 12),
    (16, 16, 9, 16, 6, 6, 11),
    (6, 13, 9, 15, 12, 16, 9),
    (19, 11, 11, 14, 9, 11, 5),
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
