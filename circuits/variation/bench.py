"""A job and its circuit in one object that can travel to a worker with no shared disk."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import SimulationError
from behavioral.network import Network
from behavioral.sweep.cache import digest
from circuits.circuit import Circuit
from circuits.ngspice import ngspice_version
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.measure import Row, measure
from circuits.variation.trials import Job
from circuits.variation.verdict import NOT_SIMULATED


class _FlattenedEngine(NgspiceEngine):
    """Runs a circuit that was flattened elsewhere, and so reads no netlist."""

    def __init__(self, circuit: Circuit, conditions: Conditions) -> None:
        super().__init__(conditions=conditions, workers=1)
        self._circuit = circuit

    def circuit(self, network: Network, mismatch_seed: int | None = None) -> Circuit:
        return self._circuit.under(self.conditions, mismatch_seed)


class TransistorBench:
    """Call it with any of corner, temperature, supply, trim and seed to try that chip."""

    def __init__(
        self, job: Job, engine: NgspiceEngine, network: Network, corners: Iterable[str]
    ) -> None:
        self.job, self.network, self.nominal = job, network, engine.conditions
        self._circuits = {
            corner: Circuit(network, engine.cells, replace(self.nominal, corner=corner))
            for corner in sorted({self.nominal.corner, *corners})
        }

    @property
    def key(self) -> str:
        """Everything that a result depends on, apart from the point itself."""
        circuit = self._circuits[self.nominal.corner]
        cells = [(netlist_hash(c), c.mismatch) for c in dict.fromkeys(circuit.cells.values())]
        versions = version("spikesmith"), ngspice_version()
        return digest((circuit.deck((), (), ""), cells, self.job, versions))

    def __call__(self, seed: int | None = None, **changes: Any) -> Row:
        conditions = replace(self.nominal, **changes)
        engine = _FlattenedEngine(self._circuits[conditions.corner], conditions)
        (row,) = measure(self.job, engine, self.network, None if seed is None else np.array([seed]))
        if row["outcome"] == NOT_SIMULATED:
            # As an error it stays out of the cache, and the next sweep tries it again.
            raise SimulationError(row["where"])
        return row
