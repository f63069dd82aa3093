"""fastspice against ngspice on random timers and on users' cells, and its noise against theory."""

import re
from pathlib import Path

import numpy as np

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.ist import design_slif
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.spikes_file import read_spikes
from behavioral.stimulus import Floats, Stimulus
from circuits.deck import export_deck
from circuits.fastspice import FastspiceEngine
from circuits.fastspice.records import ELECTRON
from circuits.ngspice import simulate
from circuits.ngspice_engine import NgspiceEngine
from spikesmith.cli.output import text_table

_CELLS = Path(__file__).parents[1] / "examples" / "own_cells"
_TIGHT = ".options reltol=1e-6 chgtol=1e-17 vntol=1e-7 bypass=0"
_START = 10e-6
_CHIPS, _NOISY_RUNS = 10, 800


def lone_delay(seconds: float) -> Network:
    node = Node("d", "delay", values=default_calibration().timing_knobs("delay", seconds))
    return Network([node], [Axon("in", "d", "start")], outputs=["d"])


def tight(deck: str, duration: float) -> tuple[Floats, float]:
    """The output's spikes and the energy, at tolerances far below the errors that are sought."""
    deck = re.sub(r"\.tran .*", f".tran 1u {duration} 0 {min(duration / 2000, 1e-5)}", deck)
    waves = simulate(re.sub(r"\.options gmin.*", _TIGHT, deck))
    supply = float(waves["v(vdd)"][0])
    return waves.crossings("v(out)", supply / 2), -supply * waves.integral("i(vdd)")


def timers() -> None:
    """Random times, supplies and mismatch seeds, at three corners and temperatures."""
    random, rows, start = np.random.default_rng(0), [], Stimulus({"in": [_START]})
    for corner, temperature in (("tt", 27), ("ss", 0), ("ff", 70)):
        errors = []
        for _ in range(_CHIPS):
            seconds, seed = 10 ** random.uniform(-4, -1.5), int(random.integers(2**31))
            conditions = Conditions(corner, temperature, round(random.uniform(0.85, 0.95), 3))
            network, duration = lone_delay(seconds), 2 * seconds
            deck = export_deck(network, start, duration, None, conditions, seed, as_drawn=False)
            spikes, energy = tight(deck, duration)
            figures = []
            for engine in (FastspiceEngine(None, conditions), NgspiceEngine(None, conditions)):
                busy, idle = (
                    engine.run(network, stimulus, duration, mismatch_seed=seed)
                    for stimulus in (start, None)
                )
                figures.append([busy.output_spikes[0] - _START, busy.energy, idle.energy])
            truth = [spikes[0] - _START, energy, np.nan]
            errors.append(np.abs(np.array(figures[0]) / np.array([truth, figures[1]]) - 1))
        for name, worst in zip(("tight", "default"), np.max(errors, axis=0), strict=True):
            shown = ("" if np.isnan(error) else f"{error:.2%}" for error in worst)
            rows.append([f"{corner}, {temperature} °C", name, *shown])
    print(f"The worst of {_CHIPS} delay cells on fastspice, against ngspice")
    print(text_table(("conditions", "ngspice", "time", "energy", "idle power"), rows), end="\n\n")


def users_cells() -> None:
    rows = []
    for name, duration in (("dpi", 20e-3), ("adapting", 50e-3)):
        network = Network.load(_CELLS / f"{name}_network.json")
        cells = [Cell.load(_CELLS / f"{name}.toml")]
        stimulus = read_spikes(_CELLS / "burst.csv") if network.axons else None
        deck = export_deck(network, stimulus, duration, cells=cells, as_drawn=False)
        spikes, energy = tight(deck, duration)
        for engine in (FastspiceEngine(cells=cells), NgspiceEngine(cells=cells)):
            run = engine.run(network, stimulus, duration)
            assert run.energy is not None
            paired = min(len(spikes), len(run.output_spikes))
            shift = np.abs(run.output_spikes[:paired] / spikes[:paired] - 1).max()
            count = f"{len(run.output_spikes)} of {len(spikes)}"
            rows.append(
                [name, engine.name, count, f"{shift:.2%}", f"{run.energy / energy - 1:+.2%}"]
            )
    print("Users' cells against ngspice at far tighter tolerances")
    print(text_table(("cell", "engine", "spikes", "worst time", "energy"), rows), end="\n\n")


def jitter() -> None:
    cases = {f"delay of {t * 1e3:g} ms": (lone_delay(t), [_START], t) for t in (1e-4, 1e-3, 1e-2)}
    cases["SLIF for 1 to 1.7 ms"] = design_slif(1e-3, 1.7e-3), [_START, 1.31e-3], 2.5e-3
    rows, batch = [], Batch(noise_seeds=np.arange(_NOISY_RUNS))
    for name, (network, spikes, seconds) in cases.items():
        sigmas = [
            engine.run_batch(
                network, Stimulus({"in": spikes}), 1.2 * seconds + _START, batch,
                device_noise=True, keep="outputs",
            ).spike_times.std(ddof=1)
            for engine in (FastspiceEngine(noise_step=seconds / 100), NumbaEngine())
        ]  # fmt: skip
        if len(network.nodes) == 1:
            amps = default_calibration().parameters("delay", **network.nodes[0].values)["i_ramp"]
            sigmas.append((seconds * ELECTRON / amps) ** 0.5)
        rows.append([name, *(f"{sigma * 1e6:.3g} µs" for sigma in sigmas), ""][:4])
    error = 1.96 / (2 * _NOISY_RUNS) ** 0.5
    print(f"Sigma of the output spike's time in {_NOISY_RUNS} runs, ±{error:.0%} at 95%")
    print(text_table(("circuit", "fastspice", "equations", "counted electrons"), rows))


def main() -> None:
    timers()
    users_cells()
    jitter()
