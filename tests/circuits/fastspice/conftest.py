from dataclasses import replace

import pytest

from behavioral.cells.cell import shipped_cells
from behavioral.conditions import Conditions
from circuits.cell_circuit import cell_devices


@pytest.fixture(scope="session")
def unit():
    """A shipped cell's MOSFET by the start of its name, with other nets and a number of copies."""

    def find(cell, name, nets, copies=1.0):
        devices = cell_devices(shipped_cells()[cell], {}, Conditions())
        device = next(d for d in devices if d.name.startswith(name))
        parameters = {**device.parameters, "m": copies}
        return replace(device, path=("bench", f"m_{nets[0]}"), nodes=nets, parameters=parameters)

    return find
