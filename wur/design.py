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
_VOTE_WEIGHT = 4
"""Unit currents in a vote. Sinks are rounded to whole units, which load the membrane least."""
_LINE_CURRENTS = 1.0, 0.5, 0.33
"""The line draws most of the power. With less current its cells match worse, but reach further."""
_TIMER_CURRENTS = 0.5, 0.33
"""At the least current a timer speeds all others up while it runs, so few may have that."""
_LEAST_CURRENTS = (0.33,)
_TIMED = "timer", "delay", "excitatory", "inhibitory"
_LEAST_SILENCES = 6.0, 10.0
"""Slots. The chain's gates share timers of these lengths, which a strong pulse restarts."""
_LINE_SCALE = 0.995
"""Cold and a low supply slow the line more than anything speeds it up. This centres it."""
_WHOLE_VOTES = 8.0
"""For a packet that passes the chain: enough even if its pulses miss the taps."""
_CLEAR_OF_SHORTEST = 2.0
"""Nearer to its shortest time, a timer's capacitance is mostly junctions."""
_FARADS_PER_SECOND = 500e-15 / 1e-3
_SYNAPSE_FARADS = 240e-15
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
    voting = voting or voting_for(slot, address)
    spans = voting.windows(gaps)
    windows, votes = spans.tolist(), voting.votes(spans).tolist()
    cells = _Layout(calibration, slot, voting)
    # The last pulse is tapped at the line's input and the first at its end, so that all the
    # pulses of the right packet reach their taps together.
    taps = ["rise"]
    for number in range(len(gaps), 0, -1):
        # A wider window opens earlier, so that all have the same centre.
        window, following = windows[number], windows[number - 1]
        length = _LINE_SCALE * gaps[number - 1] + (window - following) / 2
        taps.insert(0, cells.section(number, taps[0], length, window, following))
    for number, (tap, window, vote) in enumerate(zip(taps, windows, votes, strict=True), 1):
        cells.synapse(f"vote{number}", "excitatory", tap, window, vote)
    past = cells.delay("line0", taps[0], windows[0] + voting.margin)
    cells.synapse("stray0", "inhibitory", past, voting.tail, voting.stray)
    cells.strength_guard()
    cells.gap_chain(gaps, windows[-1])
    cells.voter(max(windows), vetoes=cells.crowd_guard(sum(gaps) + max(windows)))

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


def _soonest_restart(gaps: Sequence[int], passed: Sequence[Sequence[float]]) -> float:
    """How soon one spike of noise can pass the chain's gate again, after the limits `passed`.

    It can if the packet, taken from its second pulse on, passes all the gates before that one.
    """
    fits = (low < gap < high for gap, (low, high) in zip(gaps[1:], passed[:-1], strict=False))
    return passed[-1][0] if passed and all(fits) else math.inf


def _sink_weight(votes: float) -> float:
    return float(round(votes * _VOTE_WEIGHT))


class _Layout(Builder):
    """A builder that counts in slots and votes."""

    def __init__(self, calibration: Calibration | None, slot: float, voting: Voting) -> None:
        super().__init__(calibration)
        self.slot, self.voting = slot, voting
        self.ages = {"rise": 0.0}
        """The slots after which a spike leaves each cell of the line."""
        self.shortest = 1.001 * max(self.calibration.timing_range(c)[0] for c in _TIMED) / slot
        self.longest = (
            0.98 * self.calibration.timing_range("inhibitory", *_LEAST_CURRENTS)[1] / slot
        )

    def section(
        self, number: int, source: str, length: float, window: float, following: float
    ) -> str:
        """The line from one tap to the next, with the inhibition for spikes between them."""
        voting = self.voting
        age = covered = window + voting.margin
        end = length - voting.margin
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
        if self.longest >= voting.strong_within:
            lately = self.frugal("lately", "timer", source, voting.strong_within, _LEAST_CURRENTS)
            source = self.gate("again", source, lately)
        self.synapse(
            "wary", "inhibitory", source, voting.strong_for, voting.strong, _LEAST_CURRENTS
        )

    def gap_chain(self, gaps: Sequence[int], window: float) -> None:
        """Gates that check a packet gap by gap, and outvote the leak if no pulse is missing.

        Each gap is timed afresh, so errors of the time base and of mismatch do not add up as they
        do along the line.
        """
        limits = self.voting.gap_limits(gaps).tolist()
        # Any spike restarts the first wait, so the line, which holds many, does most of it.
        latest = limits[0][0] - _CLEAR_OF_SHORTEST * self.shortest
        age, source = max((age, name) for name, age in self.ages.items() if age < max(latest, 1))
        for number, (low, high) in enumerate(limits, 1):
            wait = low - age * (number == 1)
            parts = max(1, math.ceil(wait / _soonest_restart(gaps, limits[: number - 1])))
            for part in range(1, parts + 1):
                source = self.frugal(f"gap{number}_wait{part}", "delay", source, wait / parts)
            allow = self.frugal(f"gap{number}_allow", "timer", source, high - low)
            source = self.gate(f"gap{number}", "rise", allow, self._silence(low))
        self.synapse("whole", "excitatory", source, window, _WHOLE_VOTES)

    def _silence(self, gap: float) -> str | None:
        """A veto for a gap in which a strong pulse came. A weak one may be noise."""
        if not (slots := max((each for each in _LEAST_SILENCES if each <= gap), default=0.0)):
            return None
        name = f"silence{slots:g}"
        if all(node.name != name for node in self.nodes):
            self.frugal(name, "timer", "strong", slots)
        return name

    def crowd_guard(self, slots: float) -> list[str]:
        """Timers that run while the line holds a dense burst, which a neuron finds by counting.

        Delay cells swallow such a burst, and would hide it.
        """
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
        timers = []
        for part in range(parts):
            source = self.delay(f"crowd{part}", source, slots / parts) if part else source
            name = f"crowded{part}"
            timers.append(self.frugal(name, "timer", source, slots / parts, _LEAST_CURRENTS))
        return timers

    def voter(self, window: float, vetoes: Sequence[str]) -> None:
        """The neuron that sums the votes, and gates that pass only its first spike, unless vetoed.

        A synapse strong enough to silence the neuron would load its membrane, and slow it.
        """
        self._attach(self.cell("leak", "leak", weight=_sink_weight(self.voting.leak)), "tally")
        least = self.calibration.cells["neuron"].grid["capacitance"][0]
        capacitance = max(least, _FARADS_PER_SECOND * self.slot - _SYNAPSE_FARADS)
        self.cell("tally", "neuron", capacitance=capacitance)
        moment = 1.2 * self.shortest * self.slot
        probe = self.timed("probe", "delay", "tally", moment)
        allow = self.timed("allow", "timer", "tally", 2 * moment)
        for number, veto in enumerate(vetoes):
            probe = self.gate(f"calm{number}", probe, allow, veto)
        self.gate("wake", probe, allow, self.frugal("awake", "timer", "wake", 2 * window))

    def delay(self, name: str, start: str, slots: float) -> str:
        if start in self.ages:
            self.ages[name] = self.ages[start] + slots
        return self.frugal(name, "delay", start, slots, _LINE_CURRENTS)

    def synapse(
        self,
        name: str,
        cell: str,
        start: str,
        slots: float,
        votes: float,
        currents: Sequence[float] = _TIMER_CURRENTS,
    ) -> None:
        weight = votes * _VOTE_WEIGHT if cell == "excitatory" else _sink_weight(votes)
        self.frugal(name, cell, start, slots, currents, weight=weight)
        self._attach(name, "tally")

    def frugal(
        self,
        name: str,
        cell: str,
        start: str,
        slots: float,
        currents: Sequence[float] = _TIMER_CURRENTS,
        **knobs: float,
    ) -> str:
        """A cell with a timer, on the first of the currents that reaches its time."""
        duration = min(max(slots, self.shortest), self.longest) * self.slot
        for current in currents:
            shortest, longest = self.calibration.timing_range(cell, current)
            if _CLEAR_OF_SHORTEST * shortest < duration <= longest:
                return self.timed(name, cell, start, duration, current=current, **knobs)
        # Short times are left to the calibration, which gives them more current.
        return self.timed(name, cell, start, duration, **knobs)

    def _attach(self, name: str, neuron: str) -> None:
        self.wires.append(Wire(name, neuron, "mem"))
