"""The receiver for one of our own addresses: a tapped line of delay cells and a voting neuron."""

import math
from collections.abc import Sequence

from behavioral.calibration import Calibration
from behavioral.calibration.builder import Builder
from behavioral.network import Wire
from wur.addresses import address_gaps, pulses_from_gaps
from wur.encoder import Encoder
from wur.receiver import Description, Receiver
from wur.voting import Voting, voting_for

_LONGEST_STAGE = 4.3
"""Slots. A delay cell holds one spike, so it must be done before the packet's next can come."""
_VOTE_WEIGHT = 2.0
"""Unit currents in a vote."""
_DELAY_CURRENT = 1.6
"""The line draws most of the power. With less current its cells would match too badly."""
_LEAST_CURRENT = 0.5
_FARADS_PER_SECOND = 220e-15 / 1e-3
_SYNAPSE_FARADS = 120e-15
"""The voting neuron grows with the slot. At short ones its synapses' junctions are load enough."""


def design_receiver(address: int, slot: float, calibration: Calibration | None = None) -> Receiver:
    """The receiver that wakes on `address`, sent with pulses of `slot` seconds."""
    return tapped_receiver(address_gaps(address), slot, calibration, address=address)


def tapped_receiver(
    gaps: Sequence[int],
    slot: float,
    calibration: Calibration | None = None,
    voting: Voting | None = None,
    address: int | None = None,
) -> Receiver:
    """The receiver for one-slot pulses whose starts lie `gaps` slots apart."""
    pulses = pulses_from_gaps(gaps, slot)
    voting = voting or voting_for(slot)
    windows = voting.windows(gaps).tolist()
    cells = _Layout(calibration, slot, voting)
    # The last pulse is tapped at the line's input and the first at its end, so that all the
    # pulses of the right packet reach their taps together.
    taps = ["rise"]
    for number in range(len(gaps), 0, -1):
        # A wider window opens earlier, so that all have the same centre.
        window, following = windows[number], windows[number - 1]
        length = gaps[number - 1] + (window - following) / 2
        taps.insert(0, cells.section(number, taps[0], length, window, following))
    for number, (tap, window) in enumerate(zip(taps, windows, strict=True), 1):
        cells.synapse(f"vote{number}", "excitatory", tap, window, 1.0)
    past = cells.delay("line0", taps[0], windows[0] * (1 + voting.margin))
    cells.synapse("stray0", "inhibitory", past, voting.tail, voting.stray)
    cells.strength_guard()
    cells.crowd_guard(sum(gaps) + max(windows))
    cells.voter(max(windows))

    encoder = Encoder(slot, "peaks", voting.sigmas)
    description = Description(
        "taps",
        encoder,
        tuple((start, end) for start, end in pulses.tolist()),
        tuple((tap, window * slot) for tap, window in zip(taps, windows, strict=True)),
        settle=(max(windows) + 2) * slot + 200e-6,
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

    def section(
        self, number: int, source: str, length: float, window: float, following: float
    ) -> str:
        """The line from one tap to the next, with the inhibition for spikes between them."""
        voting = self.voting
        age = covered = window * (1 + voting.margin)
        end = length - following * voting.margin
        count = math.ceil((length - age) / _LONGEST_STAGE)
        stage = (length - age) / count
        source = self.delay(f"line{number}_1", source, age)
        for index in range(2, count + 2):
            # One synapse covers the whole stretch, unless that is longer than its timer can be.
            if covered < end:
                left = end - age
                slots = left if left <= self.longest else stage
                self.synapse(f"stray{number}_{index}", "inhibitory", source, slots, voting.stray)
                covered = age + slots + 1e-9
            source = self.delay(f"line{number}_{index}", source, stage)
            age += stage
        return source

    def strength_guard(self) -> None:
        """Asks for more votes once two strong pulses have come. One may be a weak one's luck."""
        voting = self.voting
        source = "strong"
        # At long slots no timer reaches from one pulse to the next, and one has to do.
        if self.longest >= voting.strong_for:
            duration = voting.strong_for * self.slot
            lately = self.timed("lately", "timer", source, duration, current=_LEAST_CURRENT)
            source = self.gate("again", source, lately)
        self.synapse("wary", "inhibitory", source, voting.strong_for, voting.strong)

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

    def voter(self, window: float) -> None:
        """The neuron that sums the votes, and a gate that passes only its first spike.

        A synapse strong enough to silence the neuron would load its membrane, and slow it.
        """
        self._attach(self.cell("leak", "leak", weight=self.voting.leak * _VOTE_WEIGHT), "tally")
        least = self.calibration.cells["neuron"].grid["capacitance"][0]
        capacitance = max(least, _FARADS_PER_SECOND * self.slot - _SYNAPSE_FARADS)
        self.cell("tally", "neuron", capacitance=capacitance)
        moment = 1.2 * self.shortest * self.slot
        probe = self.timed("probe", "delay", "tally", moment)
        allow = self.timed("allow", "timer", "tally", 2 * moment)
        awake = self.timed("awake", "timer", "wake", 2 * window * self.slot)
        self.gate("wake", probe, allow, awake)

    def delay(self, name: str, start: str, slots: float) -> str:
        current, duration = _DELAY_CURRENT, slots * self.slot
        shortest, longest = self.calibration.timing_range("delay", current)
        if duration > longest:
            current = _LEAST_CURRENT
        # Short delays are left to the calibration, which gives them more current.
        brief = duration < 2 * shortest
        return self.timed(name, "delay", start, duration, **({} if brief else {"current": current}))

    def synapse(self, name: str, cell: str, start: str, slots: float, votes: float) -> None:
        duration = min(max(slots, self.shortest), self.longest) * self.slot
        knobs = {"weight": votes * _VOTE_WEIGHT}
        # Most of a synapse's power goes into its timer, whose exact time matters little.
        if duration > 4 * self.calibration.timing_range(cell, _LEAST_CURRENT)[0]:
            knobs["current"] = _LEAST_CURRENT
        self._attach(self.timed(name, cell, start, duration, **knobs), "tally")

    def _attach(self, name: str, neuron: str) -> None:
        self.wires.append(Wire(name, neuron, "mem"))
