"""One suite for every engine: a `contestant` runs cells, an `equation_engine` any model."""

from dataclasses import dataclass
from typing import Any

import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.numba_engine import NumbaEngine


@dataclass(frozen=True)
class Contestant:
    """An engine for a network, and how far its times may lie from the calibration's."""

    build: Any
    relative: float
    seconds: float

    def near(self, times):
        return pytest.approx(times, rel=self.relative, abs=self.seconds)


def _ngspice(network):
    from circuits.ngspice_engine import NgspiceEngine

    return NgspiceEngine()


def _fastspice(network):
    from circuits.fastspice import FastspiceEngine

    return FastspiceEngine()


def _cosim(network):
    from circuits.cosim import CosimEngine

    return CosimEngine(transistors=[network.nodes[-1].name])


CONTESTANTS = [
    pytest.param(Contestant(lambda _: NumbaEngine(), 1e-3, 0), id="numba"),
    pytest.param(Contestant(lambda _: Brian2Engine(), 1e-3, 0), id="brian2"),
    pytest.param(Contestant(_fastspice, 0.03, 3e-6), id="fastspice", marks=pytest.mark.ngspice),
    pytest.param(Contestant(_ngspice, 0.03, 3e-6), id="ngspice", marks=pytest.mark.ngspice),
    pytest.param(Contestant(_cosim, 0.03, 3e-6), id="cosim", marks=pytest.mark.ngspice),
]


@pytest.fixture(params=CONTESTANTS)
def contestant(request):
    return request.param


@pytest.fixture(params=[NumbaEngine, Brian2Engine], ids=["numba", "brian2"])
def equation_engine(request):
    return request.param()
