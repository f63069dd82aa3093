"""A job and its circuit in one object that can travel to a worker with no shared disk."""

import pickle
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import SimulationError
from behavioral.network import Network
from behavioral.stimulus import Floats
from behavioral.sweep.cache import digest
from circuits.ngspice import ngspice_version
from circuits.transistor_engine import TransistorEngine
from circuits.variation.measure import Row, measure
from circuits.variation.trials import Job
from circuits.variation.verdict import NOT_SIMULATED

CODE = "trim_code"
_LATEST: dict[tuple[str, Conditions], TransistorEngine] = {}
"""The engine that this process used last, whose prepared circuit the next seed needs."""


class TransistorBench:
    """Call it with a seed, and with any conditions that differ from the engine's, to try that chip.

    `libraries` lists the corners that calls will ask for, each with a corner of the capacitors.
    """

    def __init__(
        self,
        job: Job,
        engine: TransistorEngine,
        network: Network,
        libraries: Iterable[tuple[str, str]] = (),
    ) -> None:
        self.job, self.engine, self.network, self.nominal = job, engine, network, engine.conditions
        circuit = engine.circuit(network)
        # The bench travels with every chip. As bytes, its circuits cost nothing until one is used.
        self._circuits = {
            (corner, capacitors): pickle.dumps(
                circuit.under(replace(self.nominal, corner=corner, capacitors=capacitors))
            )
            for corner, capacitors in libraries or [(self.nominal.corner, self.nominal.capacitors)]
        }
        process = self.nominal.process
        cells = [(netlist_hash(cell, process), cell.mismatch) for cell in circuit.cells.values()]
        versions = version("spikesmith"), ngspice_version()
        devices = circuit.flat.lines(code=0)
        self.key = digest((devices, self.nominal, cells, job, _method(engine), versions))
        """Everything that a result depends on, apart from the point itself."""

    def __call__(
        self, seed: int | None = None, guesses: Floats | None = None, **changes: Any
    ) -> Row:
        conditions = replace(self.nominal, **changes)
        if (engine := _LATEST.get((self.key, conditions))) is None:
            circuit = pickle.loads(self._circuits[conditions.corner, conditions.capacitors])
            engine = self.engine.pinned(circuit.under(conditions))
            _LATEST.clear()
            _LATEST[self.key, conditions] = engine
        seeds = None if seed is None else np.array([seed])
        (row,) = measure(self.job, engine, self.network, seeds, guesses)
        if row["outcome"] == NOT_SIMULATED:
            # As an error it stays out of the cache, and the next sweep tries it again.
            raise SimulationError(row["where"])
        code = engine.circuit(self.network, seed).code
        return row if code is None else row | {CODE: code}


def _method(engine: TransistorEngine) -> tuple[str, dict[str, float]]:
    """The engine's name, and its settings such as a tolerance."""
    settings = {
        name: value for name, value in vars(engine).items() if isinstance(value, int | float)
    }
    return engine.name, settings
