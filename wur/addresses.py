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
    (7, 13, 5, 11, 15, 6, 9),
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
