"""The receiver for one of our own addresses: a tapped line of delay cells and a voting neuron."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from behavioral.calibration import Calibration
from behavioral.network import Wire
from wur.addresses import address_gaps, pulses_from_gaps
from wur.builder import Builder
from wur.encoder import Encoder
from wur.receiver import Description, Receiver


@dataclass(frozen=True)
class Voting:
    """The proportions of the receiver. Times are in slots and currents in votes."""

    window: float = 1.8
    """How long a spike at a tap votes."""
    margin: float = 0.4
    """On either side of a window, where a spike counts neither for nor against."""
    longest_stage: float = 4.3
    """A delay cell holds one spike, so it must be done before the packet's next can come."""
    tail: float = 12.0
    """How long a spike older than the whole packet counts against it."""
    stray: float = 0.75
    """What a spike between two taps costs."""
    leak: float = 4.1
    """The votes that the neuron needs before it charges at all."""
    vote_weight: float = 2.0
    """Unit currents in a vote."""
    delay_current: float = 4.0
    """More current makes a delay cell match its neighbours better."""
    sigmas: float = 3.0


VOTING = Voting()


def design_receiver(address: int, slot: float, calibration: Calibration | None = None) -> Receiver:
    """The receiver that wakes on `address`, sent with pulses of `slot` seconds."""
    return tapped_receiver(address_gaps(address), slot, calibration, address=address)


def tapped_receiver(
    gaps: Sequence[int],
    slot: float,
    calibration: Calibration | None = None,
    voting: Voting = VOTING,
    address: int | None = None,
) -> Receiver:
    """The receiver for one-slot pulses whose starts lie `gaps` slots apart."""
    pulses = pulses_from_gaps(gaps, slot)
    cells = Builder(calibration)
    shortest, longest = cells.calibration.timing_range("inhibitory")

    def synapse(name: str, cell: str, start: str, slots: float, votes: float) -> None:
        duration = min(max(slots * slot, shortest), longest)
        cells.timed(name, cell, start, duration, weight=votes * voting.vote_weight)
        cells.wires.append(Wire(name, "wake", "mem"))

    # The last pulse is tapped at the line's input and the first at its end, so that all the
    # pulses of the right packet reach their taps together.
    taps = ["rise"]
    for number, gap in zip(range(len(gaps), 0, -1), reversed(gaps), strict=True):
        source, covered, age = taps[-1], 0.0, 0.0
        for index, stage in enumerate(stage_lengths(gap, voting), 1):
            # One synapse covers the gap between two windows, or several if its timer is too short.
            if index > 1 and covered < min(age + stage, gap - voting.margin) - 1e-9:
                slots = min(gap - voting.margin - age, longest / slot)
                if slots < gap - voting.margin - age:
                    slots = stage
                synapse(f"stray{number}_{index}", "inhibitory", source, slots, voting.stray)
                covered = age + slots
            source = _delay(cells, f"line{number}_{index}", source, stage * slot, voting)
            age += stage
        taps.append(source)
    taps.reverse()
    for number, tap in enumerate(taps, 1):
        synapse(f"vote{number}", "excitatory", tap, voting.window, 1.0)
    if voting.tail:
        past = _delay(cells, "line0", taps[0], (voting.window + voting.margin) * slot, voting)
        synapse("stray0", "inhibitory", past, voting.tail, voting.stray)

    cells.cell("leak", "leak", weight=voting.leak * voting.vote_weight)
    cells.wires.append(Wire("leak", "wake", "mem"))
    cells.cell("wake", "neuron", capacitance=_capacitance(cells.calibration, slot, voting))
    synapse("refractory", "inhibitory", "wake", 2 * voting.window, len(taps) + 0.5 - voting.leak)
    description = Description(
        "taps",
        Encoder(slot, "peaks", voting.sigmas),
        tuple((start, end) for start, end in pulses.tolist()),
        tuple((tap, voting.window * slot) for tap in taps),
        settle=(voting.window + 2) * slot,
        address=address,
    )
    return Receiver.assemble(cells.network(("rise",), "wake"), description)


def stage_lengths(gap: int, voting: Voting = VOTING) -> list[float]:
    """The delays between two taps. The first ends where a stray spike begins to count."""
    first = voting.window + voting.margin
    count = math.ceil((gap - first) / voting.longest_stage)
    return [first] + [(gap - first) / count] * count


def _delay(cells: Builder, name: str, start: str, duration: float, voting: Voting) -> str:
    current = voting.delay_current
    while current > 1 and duration > cells.calibration.timing_range("delay", current)[1]:
        current /= 2
    # Short delays are left to the calibration, which gives them still more current.
    brief = duration < 2 * cells.calibration.timing_range("delay", current)[0]
    return cells.timed(name, "delay", start, duration, **({} if brief else {"current": current}))


def _capacitance(calibration: Calibration, slot: float, voting: Voting) -> float:
    least = calibration.cells["neuron"].grid["capacitance"][0]
    return float(np.clip(voting.vote_weight * 10e-15 * slot / 1e-3, least, None))
