"""A netlist as ngspice reads it from its own file, beside the devices that we flatten it to."""

import os
from pathlib import Path

import numpy as np
import pytest

from circuits.netlist.definitions import Netlist
from circuits.netlist.flatten import Flattener
from circuits.netlist.statements import read_statements
from circuits.ngspice import Waveforms
from circuits.ngspice.messages import Simulate
from circuits.ngspice.worker import Worker

FREQUENCY = 1e6


def admittances(lines, count, temperature, volts):
    """The small-signal conductance and capacitance from each net ``t<k>`` to ground."""
    sources = [f"vt{k} t{k} 0 {volts} ac 1" for k in range(count)]
    ending = [f".temp {temperature}", ".options gmin=1e-17 reltol=1e-7 abstol=1e-18 vntol=1e-9"]
    deck = ["both ways", *lines, *sources, *ending, f".ac lin 1 {FREQUENCY} {FREQUENCY}", ".end"]
    # `simulate` would read the netlist with the reader under test.
    worker = Worker.acquire()
    waves = Waveforms(worker.request(Simulate("\n".join(deck), None), 300).vectors)
    worker.release()
    found = np.array([-waves[f"i(vt{k})"][0] for k in range(count)])
    return np.array([found.real, found.imag / (2 * np.pi * FREQUENCY)]).T


class BothWays:
    """Measures subcircuits of one port, ``a``."""

    @staticmethod
    def direct(path, names=("c",), temperature=27, volts=0.7):
        instances = [f"xt{k} t{k} {name}" for k, name in enumerate(names)]
        return admittances([f'.include "{path}"', *instances], len(names), temperature, volts)

    @staticmethod
    def flattened(path, names=("c",), temperature=27, volts=0.7):
        flattener, lines = Flattener(Netlist(read_statements(path)), temperature), {}
        for k, name in enumerate(names):
            for device in flattener.flatten(name):
                lines[device.line(f"n{k}", {"a": f"t{k}"})] = None
                lines |= {device.card.text: None} if device.card else {}
        return admittances(lines, len(names), temperature, volts)


@pytest.fixture
def both_ways():
    return BothWays


def models_folder(variable):
    folder = os.environ.get(variable)
    if not folder or not Path(folder).is_dir():
        pytest.skip(f"set {variable} to the folder of the PDK's ngspice models")
    return Path(folder)


@pytest.fixture
def sky130():
    return models_folder("SKY130_MODELS")


@pytest.fixture
def gf180():
    return models_folder("GF180_MODELS")
