"""Two runs of one network, and where they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.calibrate.agreement.pairing import Pairing, pair_up
from circuits.calibrate.agreement.plot import plot_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Difference(NamedTuple):
    """A spike that has no partner in the other run."""

    node: str
    time: float
    engine: str
    """The engine that gives it."""
    nearest: float | None
    """The time of the node's nearest spike on the other engine."""


@dataclass(frozen=True)
class Agreement:
    """One network and stimulus, on an engine under test and on a reference."""

    model: Recording
    """The run under test, which is usually on equations."""
    transistors: Recording
    """The reference, which is usually on transistors."""
    model_energy: float | None = None
    engines: tuple[str, str] = ("model", "transistors")
    tolerance: float = SPIKE_WIDTH
    """The seconds by which two spikes may differ and still match."""
    unseen: frozenset[str] = frozenset()
    """The nodes whose spikes one engine cannot show: a synapse's circuit has no output for them."""
    shown: Sequence[str] | None = None
    """The traces to plot; by default all."""

    @property
    def energy_error(self) -> float | None:
        """Relative to the reference's energy; None if either run has none."""
        if self.model_energy is None or not self.transistors.energy:
            return None
        return self.model_energy / self.transistors.energy - 1

    @cached_property
    def pairings(self) -> dict[str, Pairing]:
        """How the spikes of each node pair up."""
        return {
            node: pair_up(self.model.spikes[node], train, self.tolerance)
            for node, train in self.transistors.spikes.items()
            if node in self.model.spikes and node not in self.unseen
        }

    def tally(self, nodes: Sequence[str] | None = None) -> tuple[int, int]:
        """The spikes that match, and all spikes, at these nodes or else at every node."""
        chosen = [each for node, each in self.pairings.items() if nodes is None or node in nodes]
        return sum(each.pairs for each in chosen), sum(each.total for each in chosen)

    @property
    def spikes_matched(self) -> float:
        """The share of spikes that match, out of each node's longer train. With none it is 1."""
        pairs, total = self.tally()
        return pairs / total if total else 1.0

    @cached_property
    def differences(self) -> list[Difference]:
        """Every spike that only one engine gives, the earliest first."""
        found = []
        for node, (_, extra, missing) in self.pairings.items():
            others = self.transistors.spikes[node], self.model.spikes[node]
            for engine, times, other in zip(self.engines, (extra, missing), others, strict=True):
                found += [Difference(node, t, engine, _nearest(other, t)) for t in times.tolist()]
        return sorted(found, key=lambda difference: difference.time)

    @property
    def first_difference(self) -> Difference | None:
        """Where the runs part. What differs later may only follow from it."""
        return next(iter(self.differences), None)

    def matched(self, node: str, tolerance: float) -> tuple[int, int]:
        """Spikes that pair up within `tolerance` seconds, out of the longer train."""
        pairing = pair_up(self.model.spikes[node], self.transistors.spikes[node], tolerance)
        return pairing.pairs, pairing.total

    def difference(self, trace: str) -> Floats:
        """The run under test less the reference, at the reference's sample times."""
        modelled = np.interp(self.transistors.times, self.model.times, self.model.traces[trace])
        return np.asarray(modelled - self.transistors.traces[trace])

    def as_dict(self) -> dict[str, Any]:
        """The findings, in SI units."""
        differences = [
            {"node": node, "time_s": time, "only_on": engine, "nearest_s": nearest}
            for node, time, engine, nearest in self.differences
        ]
        return {
            "engine": self.engines[0],
            "against": self.engines[1],
            "spikes_matched": self.spikes_matched,
            "spikes": self.tally()[1],
            "tolerance_s": self.tolerance,
            "energy_error": self.energy_error,
            "energy_j": {"engine": self.model_energy, "against": self.transistors.energy},
            "first_difference": next(iter(differences), None),
            "differences": differences,
            "nodes": {
                node: {
                    "engine": each.pairs + len(each.extra),
                    "against": each.pairs + len(each.missing),
                    "matched": each.pairs,
                }
                for node, each in self.pairings.items()
            },
            "trace_rms_error": {
                trace: float(np.sqrt(np.mean(self.difference(trace) ** 2)))
                for trace in self.transistors.traces
                if trace in self.model.traces
            },
        }

    def plot(self) -> "Figure":
        """Traces overlaid, above the spikes of both runs. A cross marks a spike with no partner."""
        traces = self.transistors.traces if self.shown is None else self.shown
        return plot_runs((self.model, self.transistors), self.engines, [*traces], self.pairings)


def _nearest(train: Floats, time: float) -> float | None:
    after = int(train.searchsorted(time))
    neighbours: list[float] = train[max(after - 1, 0) : after + 1].tolist()
    return min(neighbours, key=lambda other: abs(other - time), default=None)
