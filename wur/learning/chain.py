"""A chain of interval filters, which re-times itself at every edge of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from behavioral.calibration import Calibration
from behavioral.calibration.builder import Builder
from behavioral.network import Network

_TIGHT = 1.22
"""A timer that ends this near to the usual time of an edge must match well."""
_MATCHING_CURRENT = 2.0


@dataclass(frozen=True)
class Step:
    """An edge on the input `edge` must come between `low` and `high` after the last one."""

    edge: str
    low: float
    high: float
    guarded: bool = False
    """The wait is so long that an extra pulse would fit before a whole `low`: look out for one."""
    usual: float = field(kw_only=True, compare=False)
    """How long after the last one it comes in the learned word."""


@dataclass(frozen=True)
class Chain:
    """What a frame must look like, from its first edge on."""

    steps: Sequence[Step]
    quiet_before: float = 0.0
    """Silence needed before the frame. The first step must then be a fall."""
    quiet_after: float = 0.0
    hold_off: float = 0.0
    """For a pattern that recurs inside its frame: no second wake comes within this time."""
    first_edge: str = "rise"

    @property
    def settle(self) -> float:
        """The longest time from the last edge to the wake."""
        return 1.5 * self.quiet_after + 1e-4

    def build(
        self, inputs: Sequence[str], calibration: Calibration | None = None
    ) -> tuple[Network, tuple[tuple[str, float], ...]]:
        """The network, and each stage's node with the time in which the next must follow."""
        cells = Builder(calibration)
        source = edge = self.first_edge
        stages = []
        # Any pulse may look like the first, and a guard that it trips would spoil a true start.
        # So may a pulse before a preamble, as far as the preamble goes.
        stride = 2 if self.steps[0].edge == "fall" else 1
        same = [a == b for a, b in zip(self.steps[stride:], self.steps, strict=False)]
        preamble = [*same, False].index(False)
        unguarded = 1 if self.quiet_before else stride + (preamble + 1) * (preamble >= 2 * stride)
        tight_lows = {step.low for step in self.steps if step.usual < _TIGHT * step.low}
        for number, step in enumerate(self.steps, 1):
            name = f"stage{number}"
            # The upper edge is timed from the stage before, and so carries the match along. The
            # lower edge is timed from the air, which lets all stages with that edge share it.
            knobs = _knobs(cells, step.high, step.high < _TIGHT * step.usual)
            allow = cells.timed(f"{name}_allow", "timer", source, step.high, **knobs)
            knobs = _knobs(cells, step.low, step.low in tight_lows)
            veto = cells.shared_timer(edge, step.low, **knobs) if step.low else None
            passed = cells.gate(name, step.edge, allow, veto)
            stray = None
            if number == 1 and self.quiet_before:
                stray = _watch(cells, name, "fall", "rise", self.quiet_before, 1.1 * step.high)
            elif number > unguarded and step.guarded:
                stray = _watch(cells, name, source, step.edge, 0.9 * step.low, step.high)
            source = cells.gate(f"{name}_clean", passed, allow, stray) if stray else passed
            edge = step.edge
            stages.append(source)
        if quiet := self.quiet_after:
            stray = _watch(cells, "end", source, "rise", quiet, 1.4 * quiet)
            allow = cells.timed("end_allow", "timer", source, 1.4 * quiet)
            waited = cells.timed("end_wait", "delay", source, 1.1 * quiet)
            source = cells.gate("wake", waited, allow, stray)
            stages.append(source)
        elif self.hold_off:
            awake = cells.timed("awake", "timer", "wake", self.hold_off)
            source = cells.gate("wake", source, allow, awake)
        waits = [1.1 * step.high for step in self.steps[1:]] + [self.settle] * 2
        return cells.network(inputs, source), tuple(zip(stages, waits, strict=False))


def _knobs(cells: Builder, duration: float, is_tight: bool) -> dict[str, float]:
    """A tight timer gets the current whose source matches best, if that can last so long."""
    shortest, longest = cells.calibration.timing_range("timer", _MATCHING_CURRENT)
    return (
        {"current": _MATCHING_CURRENT} if is_tight and 1.5 * shortest < duration < longest else {}
    )


def _watch(cells: Builder, name: str, start: str, edge: str, span: float, memory: float) -> str:
    """A timer that runs for `memory` if `edge` comes within `span` after `start`."""
    watching = cells.timed(f"{name}_watch", "timer", start, span)
    caught = cells.gate(f"{name}_caught", edge, watching)
    return cells.timed(f"{name}_spoilt", "timer", caught, memory)
