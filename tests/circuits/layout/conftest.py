import importlib
import shutil
from pathlib import Path

import pytest

import spikesmith as ss
from behavioral.cells.process import default_process
from behavioral.front_end import FrontEnd
from circuits.layout.technology import technology_of
from circuits.layout.tools import LayoutToolError, find_tools


@pytest.fixture(scope="session")
def technology():
    return technology_of(default_process())


@pytest.fixture(scope="session")
def tools(technology):
    try:
        return find_tools(technology)
    except LayoutToolError as error:
        pytest.skip(str(error))


@pytest.fixture
def mask_violations(monkeypatch):
    pytest.importorskip("klayout", reason="the second rule deck needs klayout")
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    return importlib.import_module("benchmarks.mask_rules").mask_violations


@pytest.fixture(scope="session")
def logic():
    """It needs no bias, which makes it quick to check."""
    nodes = [ss.Node("first", "buffer"), ss.Node("second", "buffer"), ss.Node("pass", "gate")]
    axons = [
        ss.Axon("a", "first", "start"),
        ss.Axon("b", "second", "start"),
        ss.Axon("first", "pass", "probe"),
    ]
    return ss.Network(nodes, axons, inputs=["a", "b"], outputs=["pass", "second"])


@pytest.fixture(scope="session")
def every_cell():
    nodes = [
        ss.Node("brief", "delay", values={"capacitance": 25e-15, "current": 8}),
        ss.Node("slow", "delay", values={"capacitance": 0.6e-12, "current": 2}),
        ss.Node("window", "timer", values={"capacitance": 10e-15, "current": 1}),
        ss.Node("inside", "gate"),
        ss.Node("repeat", "buffer"),
        ss.Node("push", "excitatory", values={"capacitance": 80e-15, "weight": 4}),
        ss.Node("pull", "inhibitory", values={"capacitance": 30e-15, "weight": 1.4}),
        ss.Node("steady", "drive", values={"weight": 0.5}),
        ss.Node("drain", "leak", values={"weight": 1}),
        ss.Node("sum", "neuron", values={"capacitance": 150e-15}),
    ]
    axons = [ss.Axon("in", name, "start") for name in ("brief", "slow", "window", "push")]
    axons += [
        ss.Axon("brief", "inside", "probe"),
        ss.Axon("inside", "repeat", "start"),
        ss.Axon("slow", "pull", "start"),
    ]
    wires = [ss.Wire(name, "sum", "mem") for name in ("push", "pull", "steady", "drain")]
    wires.append(ss.Wire("window", "inside", "allow"))
    return ss.Network(nodes, axons, wires, outputs=["sum", "repeat", "slow"])


@pytest.fixture(scope="session")
def radio(every_cell):
    """The same network behind a front end with a short pump."""
    return FrontEnd(434e6, 125e-9, 19e-12, {"pairs": 6}, {"load": 8}, {}).before(every_cell)


@pytest.fixture(scope="session")
def radio_layout(radio):
    return ss.draw_layout(radio, "chip")


@pytest.fixture(scope="session")
def checked(radio_layout, tools, tmp_path_factory):
    """The folder of that layout, and what its check found."""
    folder = tmp_path_factory.mktemp("radio")
    return folder, radio_layout.save_checked(folder)


@pytest.fixture(scope="session")
def _logic_folder(logic, tmp_path_factory):
    return ss.draw_layout(logic, "logic").save(tmp_path_factory.mktemp("logic")).gds.parent


@pytest.fixture
def drawn(_logic_folder, tmp_path):
    """A copy of the folder of `logic`, to plant faults in."""
    return Path(shutil.copytree(_logic_folder, tmp_path / "drawn"))
