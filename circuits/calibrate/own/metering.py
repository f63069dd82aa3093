"""Correcting what a tuned neuron draws, on whole drives.

Its power rises steeply before it fires, so a threshold that has moved a little changes the sum.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from behavioral.batch import Batch
from behavioral.energy import metered
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from circuits.calibrate.own.bench import NODE
from circuits.calibrate.own.drives import Drive
from circuits.calibrate.own.patience import Patience
from circuits.calibrate.own.sheet import Sheet
from circuits.ngspice import map_runs

_ERROR, _SPIKE_SPREAD, _GAIN_SPREAD = 0.01, 0.1, 0.3
"""Each counts as much: a share of a drive's energy, one of a cycle's, and a change of a gain."""


def meter(sheet: Sheet, drives: Sequence[Sequence[Drive]]) -> None:
    """Move each grid point's `e_spike`, and the gains by which its power follows the haste."""
    model, patience = metered(sheet.model(NODE)), Patience()
    gains = [name for name in sheet.values if name.startswith("lag_")]
    engine, nudges = NumbaEngine(threads=1, tolerance=1e-5), np.eye(len(gains) + 1)[1:]

    def correct(point: int) -> None:
        own = {name: float(each[point]) for name, each in sheet.values.items()}
        network = Network([Node(NODE, model=NODE, values=own)], inputs=(), models={NODE: model})
        values = {
            f"{NODE}.{name}": own[name] + row for name, row in zip(gains, nudges, strict=True)
        }
        batch, rows = Batch(values, size=len(gains) + 1), []
        for drive in drives[point]:
            job = network, drive.stimulus, drive.duration, batch
            run = engine.run_batch(*job, max_spikes=10_000, progress=patience.of_run())
            count, (spent, *nudged) = len(drive.spikes), run.final[f"{NODE}.spent"]
            if run.ok.all() and run.count(NODE)[0] == count:
                missing = drive.energy - spent - count * own["e_spike"]
                rows.append(np.array([missing, count, *(nudged - spent)]) / drive.energy / _ERROR)
        if not rows:
            return
        table, now = np.array(rows), np.array([own[name] for name in ("e_spike", *gains)])
        spreads = np.array(
            [_SPIKE_SPREAD / _ERROR / table[:, 1].max(), *[_GAIN_SPREAD] * len(gains)]
        )
        design = np.vstack([table[:, 1:] * spreads, np.eye(len(now))])
        found = lsq_linear(design, np.append(table[:, 0], 0 * now), (-now / spreads, np.inf)).x
        for name, value in zip(("e_spike", *gains), now + spreads * found, strict=True):
            sheet.values[name][point] = value

    map_runs(correct, range(len(drives)))
