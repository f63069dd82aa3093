"""Which engine a study takes when it is not told: equations, then fastspice, then ngspice."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.engine import Engine
from behavioral.errors import CalibrationError, InputError
from behavioral.network import Network
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine
from circuits.transistor_engine import TransistorEngine

if TYPE_CHECKING:
    from behavioral.calibration import Calibration


def usual_engine(
    network: Network,
    calibration: "Calibration | None" = None,
    conditions: Conditions | None = None,
    cells: Sequence[Cell] = (),
) -> Engine:
    """numba, unless no calibration covers these cells under these conditions: then fastspice."""
    from behavioral.calibration import calibration_for
    from behavioral.numba_engine import NumbaEngine

    equations = NumbaEngine(calibration, conditions)
    used = {node.cell for node in network.nodes if node.cell}
    try:
        known = calibration_for(network, calibration, equations.conditions).declarations
    except (CalibrationError, InputError):
        known = {}
    redrawn = {cell.name for cell in cells if known.get(cell.name) != cell}
    if used <= known.keys() - redrawn or not all(node.cell for node in network.nodes):
        return equations
    return FastspiceEngine(calibration, conditions, cells=cells)


def next_rung(engine: Engine, network: Network) -> Engine:
    """The engine to check this one against. What has no circuit is checked against Brian2."""
    if not all(node.cell for node in network.nodes):
        from behavioral.brian2_engine import Brian2Engine

        return Brian2Engine(engine.calibration, engine.conditions)
    if engine.solves_circuit and not engine.is_ground_truth:
        return ground_truth(engine)
    return FastspiceEngine(**_setting(engine))


def on_transistors(engine: Engine) -> TransistorEngine:
    """The engine itself if it solves whole circuits, or else fastspice in its place."""
    return (
        cast(TransistorEngine, engine)
        if engine.solves_circuit
        else FastspiceEngine(**_setting(engine))
    )


def ground_truth(engine: Engine) -> NgspiceEngine:
    """ngspice, with this engine's cells and conditions."""
    return NgspiceEngine(**_setting(engine))


def cells_of(engine: Engine) -> Mapping[str, Cell]:
    """The user's own cells that an engine knows."""
    return getattr(engine, "cells", engine.calibration.declarations if engine.calibration else {})


def _setting(engine: Engine) -> dict[str, Any]:
    cells = tuple(cells_of(engine).values())
    setting = {"calibration": engine.calibration, "conditions": engine.conditions, "cells": cells}
    return setting | {"layout": getattr(engine, "layout", None)}
