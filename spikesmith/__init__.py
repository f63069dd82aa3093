"""Picowatt spiking circuits, described once and run on transistors and on equations.

    import spikesmith as ss

    network = ss.design_window(1e-3, 1.7e-3)
    recording = ss.make_engine("numba").run(network, ss.Stimulus({"in": [1e-3, 2.3e-3]}), 4e-3)

Each name is imported when it is first used, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

from spikesmith import clashes

if TYPE_CHECKING:
    from behavioral.batch import Batch
    from behavioral.brian2_engine.script import brian2_script
    from behavioral.calibration import Calibration, default_calibration
    from behavioral.cells.cell import Cell
    from behavioral.cells.process import Process
    from behavioral.conditions import Conditions
    from behavioral.errors import SpikesmithError
    from behavioral.ist import design_slif, design_window
    from behavioral.model import Model
    from behavioral.network import Axon, Network, Node, Wire
    from behavioral.plotting import save_figure
    from behavioral.recording import Recording
    from behavioral.spikes_file import read_spikes
    from behavioral.stimulus import Current, Noise, Stimulus, Voltage
    from behavioral.sweep import sweep
    from circuits.area import estimate_area
    from circuits.calibrate.agreement import compare
    from circuits.calibrate.calibrate import calibrate
    from circuits.deck import export_deck
    from circuits.layout.layout import Layout, check_layout, draw_layout
    from circuits.variation.trials import Job
    from spikesmith.budget import estimate_energy
    from spikesmith.engines import make_engine
    from spikesmith.front_end.data_sheet import data_sheet
    from spikesmith.front_end.receiver import add_front_end, listen
    from spikesmith.jobs import study_variation
    from wur.captures import open_capture
    from wur.channel import Channel
    from wur.design import design_receiver
    from wur.detect import detect
    from wur.learn import learn_receiver
    from wur.receiver import Receiver
    from wur.transmitter import transmit

    __version__: str

__all__ = [
    "Axon",
    "Batch",
    "Calibration",
    "Cell",
    "Channel",
    "Conditions",
    "Current",
    "Job",
    "Layout",
    "Model",
    "Network",
    "Node",
    "Noise",
    "Process",
    "Receiver",
    "Recording",
    "SpikesmithError",
    "Stimulus",
    "Voltage",
    "Wire",
    "__version__",
    "add_front_end",
    "brian2_script",
    "calibrate",
    "check_layout",
    "compare",
    "data_sheet",
    "default_calibration",
    "design_receiver",
    "design_slif",
    "design_window",
    "detect",
    "draw_layout",
    "estimate_area",
    "estimate_energy",
    "export_deck",
    "learn_receiver",
    "listen",
    "make_engine",
    "open_capture",
    "read_spikes",
    "save_figure",
    "study_variation",
    "sweep",
    "transmit",
]

_HOMES = {
    "Batch": "behavioral.batch",
    "Calibration": "behavioral.calibration",
    "default_calibration": "behavioral.calibration",
    "Cell": "behavioral.cells.cell",
    "Conditions": "behavioral.conditions",
    "Process": "behavioral.cells.process",
    "SpikesmithError": "behavioral.errors",
    "design_slif": "behavioral.ist",
    "design_window": "behavioral.ist",
    "Model": "behavioral.model",
    "brian2_script": "behavioral.brian2_engine.script",
    "Axon": "behavioral.network",
    "Network": "behavioral.network",
    "Node": "behavioral.network",
    "Wire": "behavioral.network",
    "save_figure": "behavioral.plotting",
    "Recording": "behavioral.recording",
    "read_spikes": "behavioral.spikes_file",
    "Current": "behavioral.stimulus",
    "Voltage": "behavioral.stimulus",
    "Noise": "behavioral.stimulus",
    "Stimulus": "behavioral.stimulus",
    "sweep": "behavioral.sweep",
    "estimate_area": "circuits.area",
    **dict.fromkeys(("Layout", "check_layout", "draw_layout"), "circuits.layout.layout"),
    "compare": "circuits.calibrate.agreement",
    "calibrate": "circuits.calibrate.calibrate",
    "export_deck": "circuits.deck",
    "Job": "circuits.variation.trials",
    "estimate_energy": "spikesmith.budget",
    "make_engine": "spikesmith.engines",
    "study_variation": "spikesmith.jobs",
    "data_sheet": "spikesmith.front_end.data_sheet",
    "add_front_end": "spikesmith.front_end.receiver",
    "listen": "spikesmith.front_end.receiver",
    "open_capture": "wur.captures",
    "Channel": "wur.channel",
    "design_receiver": "wur.design",
    "detect": "wur.detect",
    "learn_receiver": "wur.learn",
    "Receiver": "wur.receiver",
    "transmit": "wur.transmitter",
}

clashes.announce()

if not TYPE_CHECKING:  # A checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("spikesmith")
        if name not in _HOMES:
            raise AttributeError(f"module 'spikesmith' has no attribute {name!r}")
        value = globals()[name] = getattr(clashes.import_ours(_HOMES[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
