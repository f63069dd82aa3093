"""What the engines that run a network's transistors share."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Self

from behavioral.cells.cell import Cell, own_cells
from behavioral.conditions import Conditions
from behavioral.engine import Engine
from behavioral.files import PathLike
from behavioral.network import Network
from behavioral.progress import Progress
from behavioral.recording import Recording
from circuits.circuit import Circuit
from circuits.ngspice import map_runs
from circuits.ngspice.runner import TIME_LIMIT

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

_SHARES = 64


class TransistorEngine(Engine):
    """It needs no calibration, except to find a user's own cells; `cells` can give those directly.

    `time_limit` is the wall-clock seconds that one advance may take. A batch runs on `workers`
    cores, by default all, or else on `executor`, such as a Dask cluster's. With `layout`, the
    folder or GDS file of a network's layout, it runs the extracted netlist.
    """

    uses_transistors = solves_circuit = True
    _pinned: Circuit | None = None

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        cells: Sequence[Cell | PathLike] = (),
        time_limit: float = TIME_LIMIT,
        workers: int | None = None,
        executor: Executor | None = None,
        layout: PathLike | None = None,
    ) -> None:
        super().__init__(calibration, conditions)
        declared = calibration.declarations if calibration else {}
        self.cells = {**declared, **own_cells(cells)}
        self.time_limit, self.workers, self.executor = time_limit, workers, executor
        self.layout = layout

    def circuit(self, network: Network, mismatch_seed: int | None = None) -> Circuit:
        """The transistors that this engine would run."""
        if self._pinned is not None:
            return self._pinned.under(self.conditions, mismatch_seed)
        circuit = Circuit(network, self.cells, self.conditions, mismatch_seed)
        if self.layout is None:
            return circuit
        from circuits.layout.extracted import ExtractedCircuit

        return ExtractedCircuit(circuit, self.layout)

    def subcircuit(
        self, network: Network, name: str = "network", mismatch_seed: int | None = None
    ) -> Any:
        """The network as a PySpice ``SubCircuit``. Its pins are inputs, outputs and supply."""
        from circuits.subcircuit import pyspice_subcircuit

        return pyspice_subcircuit(self.circuit(network, mismatch_seed), name)

    def pinned(self, circuit: Circuit) -> Self:
        """A copy for one core that runs only this circuit, and so needs no netlist file."""
        engine = copy.copy(self)
        engine.conditions, engine.workers, engine._pinned = circuit.conditions, 1, circuit
        return engine

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"executor": None}

    def _run_members(
        self, run_member: Callable[[int], Recording | str], size: int, progress: Progress
    ) -> list[Recording | str]:
        if self.executor is None and 1 in (size, self.workers):
            return super()._run_members(run_member, size, progress)
        if self.executor is None:
            return map_runs(
                run_member, range(size), workers=self.workers, progress=progress, label=self.name
            )
        length = size // _SHARES + 1
        shares = [range(size)[start : start + length] for start in range(0, size, length)]
        results: list[Recording | str] = []
        for part in self.executor.map(lambda share: list(map(run_member, share)), shares):
            results += part
            progress(self.name, len(results), size)
        return results
