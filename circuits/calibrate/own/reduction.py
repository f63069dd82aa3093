"""A cell reduced to its slow nodes: the samples of all points, and the model that is written."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Axis, voltage_axis
from circuits.calibrate.own.record import Record
from circuits.calibrate.own.samples import Settled, trip_of
from circuits.calibrate.own.sheet import Sheet, filled, stacked, stacked_weights
from circuits.calibrate.own.slow_nodes import SWING, importances

TOLERANCES = (4e-3, 7e-4, 1e-4)
"""Of the models that are tried in turn: each part's error, as a share of a membrane's swing."""
RUNNING = Axis("running")
_STILL = 8e-4
"""Volts. A fit would give a node that moves by less a huge slope, to explain what it cannot."""
_TAKEN = {"dd", "th", "top", "over", "in", "post", "gnd", "vdd", "most", "rest"}


class Reduction:
    """The first of the `slow` nets is the main one. `tolerance` is an error's share of `SWING`."""

    def __init__(
        self,
        points: Sequence[Settled],
        slow: Sequence[int],
        leads: Sequence[int],
        tolerance: float,
        grid_size: int,
    ) -> None:
        self.grid_size = grid_size
        """The first points are those of the grid. The others have shifted devices."""
        self.points, self.slow, self.leads, self.tolerance = points, slow, list(leads), tolerance
        self.records: list[Record] = [point.record for point in points]
        self.bench = bench = points[0].bench
        self.sheet = Sheet(len(points))
        self.weights = stacked_weights([point.weights for point in points])
        self.volts = stacked([point.clamped.volts for point in points])
        self.importances = np.array([importances(bench, slow, p.clamped.farads) for p in points])
        self.volt_tolerance = tolerance * SWING
        self.labels = self._labels()
        """Each net's name within the names of variables."""
        self.names = {net: f"v_{label}" for net, label in self.labels.items()}
        """Each net's voltage in the model."""
        self.names |= {bench.index["0"]: "0*volt", bench.index["vdd"]: "v_dd"}
        self.names |= dict.fromkeys(bench.spike_pins, "0*volt")
        self.names |= {
            bench.index[bench.circuit.net("cell", node)]: name
            for name, node in bench.cell.probes.items()
        }
        if slow and (bench.axon is not None or bench.membrane is not None):
            self.names[slow[0]] = "v"
        self.inputs = [net for net in (bench.pin, bench.voltage_in) if net is not None]
        self.names |= {net: "v_post" if net == bench.pin else "v_pin" for net in self.inputs}
        self.states: list[str] = []
        """Each slow node's charge as a voltage, which is its voltage if nothing bends."""
        self.offsets, self.elastances = np.zeros((len(points), 0)), np.zeros((len(points), 0, 0))
        trips = [trip_of(record, slow[0]) if slow else None for record in self.records]
        self.fires = np.array([trip is not None for trip in trips])
        self.sign, self.is_timed = 1.0, False
        if self.fires.any():
            tops, signs = filled(np.array([trip or (0, 0) for trip in trips]), self.fires).T
            self.sheet.parameter("v_top", "volt", tops)
            self.sign = float(np.sign(signs.sum()))
            self.is_timed = bool(bench.ports) and self._stays_tripped(tops)
        if self.is_timed:
            self.sheet.variable("running", "1")
        self.is_polished = bool(slow and bench.ports) and bench.axon is None and not self.is_timed
        """Whether its state only follows its inputs, so that whole runs can be fitted."""

    def _labels(self) -> dict[int, str]:
        bench = self.bench
        labels: dict[int, str] = {}
        for net in range(len(bench.nets)):
            label = re.sub(r"[^a-z0-9]+", "_", bench.node_name(net)).strip("_")[-40:]
            while label in _TAKEN or label in labels.values() or label.endswith(("pre", "post")):
                label += "_node"
            labels[net] = label
        return labels | {bench.index["0"]: "gnd", bench.index["vdd"]: "vdd"}

    def _stays_tripped(self, tops: Floats) -> bool:
        """Whether firing leaves the main node where it is, as in a timer that has run out."""
        lead = int(self.fires.argmax())
        record = self.records[lead]
        volts = record.volts[..., self.slow[0]]
        after = np.median(volts[1:, 0][record.ends_in_firing[:-1]])
        return bool(self.sign * (after - tops[lead]) > -0.05 * np.ptp(volts))

    def polynomials(self, degree: int) -> Floats:
        """At each point, the products of powers of the knobs' logarithms that the grid can tell."""
        logs = np.log([list(point.bench.knobs.values()) for point in self.points])
        logs -= logs[: self.grid_size].mean(axis=0)
        logs /= np.abs(logs).max(axis=0) + 1e-9
        powers = product(*(range(len(set(column))) for column in logs[: self.grid_size].T))
        return np.array([np.prod(logs**each, axis=1) for each in powers if sum(each) <= degree]).T

    def smoothed(self, values: Floats) -> Floats:
        """The plane through these values, for those that need only be about right."""
        plane, grid = self.polynomials(1), slice(self.grid_size)
        return np.asarray(plane @ np.linalg.lstsq(plane[grid], values[grid])[0])

    def rough(self, sizes: Floats, is_known: np.ndarray) -> Floats:
        """Sizes that are only scales, as a power law of the knobs: a blend of two then holds."""
        return np.exp(self.smoothed(np.log(filled(sizes, is_known & (sizes > 0)))))

    def to_states(self, charges: Floats, point: int | None = None) -> Floats:
        """From the kept nets' charges, at all points or at one."""
        at, slow = slice(None) if point is None else point, charges[..., : len(self.slow)]
        return np.asarray(self.offsets[at, None] + slow @ self.elastances[at].mT)

    def states_at(self, volts: Sequence[Floats]) -> Floats:
        """From each point's voltages of all nets."""
        pairs = zip(self.points, volts, strict=True)
        return self.to_states(stacked([point.charges_at(each) for point, each in pairs]))

    def variables(self, states: Floats, volts: Floats, running: Floats) -> dict[str, Any]:
        """The model's variables in these states, with its inputs as in `volts`."""
        variables = {name: states[..., k] for k, name in enumerate(self.states)}
        variables |= {self.names[net]: volts[..., net] for net in self.inputs}
        return variables | {"running": running}

    def axes(self, names: Sequence[str], scope: Any) -> list[Axis]:
        """The axes of these voltages. That of the main node ends where the cell fires."""
        main = (self.names[self.slow[0]], *self.states[:1]) if self.slow else ()
        ends_at_top = bool(self.fires.any()) and not self.is_timed and self.sign > 0
        axes = [
            voltage_axis(name, scope[name], "v_top" * (ends_at_top and name in main))
            for name in names
            if name in main or np.ptp(scope[name][self.leads], axis=-1).max() > _STILL
        ]
        return axes + [RUNNING] * self.is_timed

    def rail(self, net: int) -> str:
        """The voltage of any net that is not fast."""
        if net in self.bench.rails and self.names[net] != "0*volt":
            self.sheet.parameter(self.names[net], "volt", self.volts[:, 0, net])
        return self.names[net]
