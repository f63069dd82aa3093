"""The receiver for one of our own addresses: a tapped line of delay cells and a voting neuron."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from behavioral.calibration import Calibration
from behavioral.network import Wire
from wur.addresses import address_gaps, pulses_from_gaps
from wur.builder import Builder
from wur.encoder import Encoder
from wur.receiver import Description, Receiver


@dataclass(frozen=True)
class Voting:
    """The proportions of the receiver. Times are in slots and currents in votes."""

    window: float = 2.1
    """How long a spike at a tap votes."""
    margin: float = 0.6
    """On either side of a window, where a spike counts neither for nor against."""
    longest_stage: float = 4.3
    """A delay cell holds one spike, so it must be done before the packet's next can come."""
    tail: float = 12.0
    """How long a spike older than the whole packet counts against it."""
    stray: float = 0.75
    """What a spike between two taps costs."""
    leak: float = 3.9
    """The votes that the neuron needs before it charges at all."""
    strong: float = 0.8
    """Strong signals lose no pulses, so for a while after a strong one more votes are needed."""
    strong_for: float = 55.0
    crowded: float = 2.3
    """The further votes that are needed while the line holds part of a dense burst."""
    crowd_spikes: float = 3.4
    crowd_pace: float = 8.0
    """A burst is dense once it is `crowd_spikes` ahead of one spike in so many slots."""
    vote_weight: float = 2.0
    """Unit currents in a vote."""
    delay_current: float = 4.0
    """More current makes a delay cell match its neighbours better."""
    sigmas: float = 3.0
    """The encoder's slicing level."""

    def at(self, slot: float) -> "Voting":
        """The proportions for a slot, which below 1 ms differ from these.

        A short window brings the neuron little charge, so it widens and the leak eases. An hour
        also holds more slots in which to wake falsely, so the slicing level rises. Real remotes'
        pulses are then a few slots long, and make sparser bursts.
        """
        speed = max(1.0, 1e-3 / slot)
        haste = (speed - 1) ** 0.7
        return replace(
            self,
            window=self.window + 0.06 * haste,
            leak=self.leak - 0.2 * haste,
            crowd_pace=self.crowd_pace + 0.45 * haste,
            sigmas=round(self.sigmas + 0.3 * math.log10(speed), 3),
        )


VOTING = Voting()
_LEAST_CURRENT = 0.5
_FARADS_PER_SECOND = 100e-15 / 1e-3
"""The voting neuron grows with the slot. Up to 1 ms its synapses' junctions are load enough."""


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
    voting = voting.at(slot)
    cells = _Layout(calibration, slot, voting)
    # The last pulse is tapped at the line's input and the first at its end, so that all the
    # pulses of the right packet reach their taps together.
    taps = ["rise"]
    for number in range(len(gaps), 0, -1):
        taps.insert(0, cells.section(number, taps[0], gaps[number - 1]))
    for number, tap in enumerate(taps, 1):
        cells.synapse(f"vote{number}", "excitatory", tap, voting.window, 1.0)
    past = cells.delay("line0", taps[0], voting.window + voting.margin)
    cells.synapse("stray0", "inhibitory", past, voting.tail, voting.stray)
    cells.synapse("wary", "inhibitory", "strong", voting.strong_for, voting.strong)
    cells.crowd_guard(sum(gaps) + voting.window)
    cells.voter()

    encoder = Encoder(slot, "peaks", voting.sigmas)
    description = Description(
        "taps",
        encoder,
        tuple((start, end) for start, end in pulses.tolist()),
        tuple((tap, voting.window * slot) for tap in taps),
        settle=(voting.window + 2) * slot + 200e-6,
        address=address,
    )
    return Receiver.assemble(cells.network(encoder.inputs, "wake"), description)


class _Layout(Builder):
    """A builder that counts in slots and votes."""

    def __init__(self, calibration: Calibration | None, slot: float, voting: Voting) -> None:
        super().__init__(calibration)
        self.slot, self.voting = slot, voting
        self.shortest = self.calibration.timing_range("inhibitory")[0] / slot
        self.longest = 0.98 * self.calibration.timing_range("inhibitory", _LEAST_CURRENT)[1] / slot

    def section(self, number: int, source: str, gap: int) -> str:
        """The line from one tap to the next, with the inhibition for spikes between them."""
        voting = self.voting
        age = covered = voting.window + voting.margin
        count = math.ceil((gap - age) / voting.longest_stage)
        stage = (gap - age) / count
        source = self.delay(f"line{number}_1", source, age)
        for index in range(2, count + 2):
            # One synapse covers the whole stretch, unless that is longer than its timer can be.
            if covered < gap - voting.margin:
                left = gap - voting.margin - age
                slots = left if left <= self.longest else stage
                self.synapse(f"stray{number}_{index}", "inhibitory", source, slots, voting.stray)
                covered = age + slots + 1e-9
            source = self.delay(f"line{number}_{index}", source, stage)
            age += stage
        return source

    def crowd_guard(self, slots: float) -> None:
        """A neuron that counts spikes. Delay cells swallow a dense burst, and would hide it."""
        voting, calibration = self.voting, self.calibration
        neuron, sizes = calibration.parameters("neuron"), calibration.cells["neuron"].grid
        leak = calibration.declarations["leak"].knobs["weight"].min
        drained = calibration.parameters("leak", weight=leak)["i_syn"] * self.slot
        per_farad = neuron["v_th"] / voting.crowd_spikes
        charge = min(drained * voting.crowd_pace, sizes["capacitance"][-1] * per_farad)
        unit = calibration.parameters("excitatory")
        duration = max(0.8, self.shortest) * self.slot
        weight = charge / (unit["i_syn"] * duration + unit["packet"])
        self._attach(self.timed("count", "excitatory", "rise", duration, weight=weight), "crowd")
        self._attach(self.cell("forget", "leak", weight=leak), "crowd")
        source = self.cell("crowd", "neuron", capacitance=0.999 * charge / per_farad)
        parts = math.ceil(slots / self.longest)
        for part in range(parts):
            source = self.delay(f"crowd{part}", source, slots / parts) if part else source
            self.synapse(f"crowded{part}", "inhibitory", source, slots / parts, voting.crowded)

    def voter(self) -> None:
        """The neuron that sums the votes, and a gate that passes only its first spike.

        A synapse strong enough to silence the neuron would load its membrane, and slow it.
        """
        voting = self.voting
        self._attach(self.cell("leak", "leak", weight=voting.leak * voting.vote_weight), "tally")
        least = self.calibration.cells["neuron"].grid["capacitance"][0]
        capacitance = max(least, _FARADS_PER_SECOND * (self.slot - 1e-3))
        self.cell("tally", "neuron", capacitance=capacitance)
        moment = 1.2 * self.shortest * self.slot
        probe = self.timed("probe", "delay", "tally", moment)
        allow = self.timed("allow", "timer", "tally", 2 * moment)
        awake = self.timed("awake", "timer", "wake", 2 * voting.window * self.slot)
        self.gate("wake", probe, allow, awake)

    def delay(self, name: str, start: str, slots: float) -> str:
        current, duration = self.voting.delay_current, slots * self.slot
        while duration > self.calibration.timing_range("delay", current)[1]:
            current /= 2
        # Short delays are left to the calibration, which gives them still more current.
        brief = duration < 2 * self.calibration.timing_range("delay", current)[0]
        return self.timed(name, "delay", start, duration, **({} if brief else {"current": current}))

    def synapse(self, name: str, cell: str, start: str, slots: float, votes: float) -> None:
        duration = min(max(slots, self.shortest), self.longest) * self.slot
        knobs = {"weight": votes * self.voting.vote_weight}
        if duration > self.calibration.timing_range(cell)[1]:
            knobs["current"] = _LEAST_CURRENT
        self._attach(self.timed(name, cell, start, duration, **knobs), "tally")

    def _attach(self, name: str, neuron: str) -> None:
        self.wires.append(Wire(name, neuron, "mem"))
