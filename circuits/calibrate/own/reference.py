"""A trial's run on transistors. Those in ngspice are slow, and so are kept."""

import hashlib
import io
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from behavioral.calibration import Calibration
from behavioral.cells.cell import Cell
from behavioral.errors import InputError
from behavioral.files import write_atomic
from behavioral.files.cached import cached
from behavioral.jit.cache import cache_folder
from behavioral.recording import Recording
from circuits.calibrate.own.bench import NODE
from circuits.calibrate.own.trials import PARTNER, Trial
from circuits.fastspice import FastspiceEngine
from circuits.ngspice import ngspice_version
from circuits.ngspice_engine import NgspiceEngine
from circuits.transistor_engine import TransistorEngine

SAMPLES = 4000
_TOLERANCE = 0.05


def on_fastspice(trial: Trial, cell: Cell, others: Calibration) -> Recording:
    return _run(trial, FastspiceEngine(others, cells=[cell], tolerance=_TOLERANCE))


def on_ngspice(trial: Trial, cell: Cell, others: Calibration) -> Recording:
    engine = NgspiceEngine(others, cells=[cell])
    stimulus = [*trial.stimulus.spikes.values()]
    stimulus += [
        each for signal in trial.stimulus.currents for each in (signal.times, signal.values)
    ]
    facts = engine.circuit(trial.network).deck([], trial.nodes, repr(trial.duration))
    facts += repr((ngspice_version(), SAMPLES, [each.tolist() for each in stimulus]))
    path = cache_folder() / "trials" / f"{hashlib.sha256(facts.encode()).hexdigest()[:20]}.npz"
    return cached(path, lambda: _run(trial, engine), lambda path: _load(path, trial), _save)


def partner_trace(trial: Trial, cells: dict[str, Cell]) -> dict[str, str]:
    """The name of the partner's membrane on transistors, and on equations."""
    if PARTNER not in trial.network.node_index:
        return {}
    neuron = cells[trial.network.node(PARTNER).cell or ""]
    return {f"{PARTNER}.{neuron.ports_of('membrane')[0]}": f"{PARTNER}.v"}


def _run(trial: Trial, engine: TransistorEngine) -> Recording:
    """With a trace of each of the cell's nets, and of its partner's membrane."""
    record = [*(f"{NODE}.{node}" for node in trial.nodes), *partner_trace(trial, engine.cells)]
    job = trial.network, trial.stimulus, trial.duration
    return engine.run(*job, record=record, sample_interval=trial.duration / SAMPLES)


def _save(run: Recording, path: Path) -> None:
    arrays = {f"spikes:{name}": train for name, train in run.spikes.items()}
    arrays |= {f"traces:{name}": trace for name, trace in run.traces.items()}
    np.savez(
        content := io.BytesIO(),
        allow_pickle=False,
        times=run.times,
        energy=run.energy or 0,
        **arrays,
    )
    write_atomic(path, content.getvalue())


def _load(path: Path, trial: Trial) -> Recording:
    try:
        with np.load(path) as stored:
            spikes, traces = (
                {key.partition(":")[2]: stored[key] for key in stored if key.startswith(kind)}
                for kind in ("spikes:", "traces:")
            )
            times, energy = stored["times"], float(stored["energy"])
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: {error}") from None
    return Recording(
        start=0.0,
        stop=trial.duration,
        outputs=tuple(trial.network.outputs),
        spikes=spikes,
        counts={name: len(train) for name, train in spikes.items()},
        times=times,
        traces=traces,
        final={},
        energy=energy,
    )
