"""The 0.25 V filter in ngspice: its window, energy and power, at each corner with fixed biases."""

from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.engine import Engine

FOLDER = Path(__file__).parent
NETWORK = ss.Network.load(FOLDER / "filter.json")
INTERVALS = np.arange(1, 21) * 50e-6
SLOT, REST = 4e-3, 2e-3
CONDITIONS = [
    *({"corner": corner} for corner in ("tt", "ss", "ff", "sf", "fs")),
    *({"temperature": celsius} for celsius in (0, 20, 35, 70)),
    *({"supply": volts} for volts in (0.245, 0.255)),
]


def engine_at(**conditions: float | str) -> Engine:
    chosen = ss.Conditions(**{"supply": 0.25, **conditions})
    return ss.make_engine("ngspice", conditions=chosen, cells=sorted(FOLDER.glob("*.toml")))


def response(engine: Engine) -> str:
    """What fires the filter, of a rest, a lone spike and pairs, which each have a slot."""
    # Its currents are leakage, and double every 11 °C.
    slowing = 2 ** ((27 - engine.conditions.temperature) / 11)
    intervals, slot = slowing * INTERVALS, slowing * SLOT
    firsts = slot * np.arange(1, len(intervals) + 2)
    spikes = ss.Stimulus({"in": [*firsts, *(firsts[1:] + intervals)]})
    fired = engine.run(NETWORK, spikes, firsts[-1] + slot).output_spikes
    at_rest, alone, *pairs = np.bincount((fired // slot).astype(int), minlength=len(firsts) + 1)
    if at_rest or alone:
        return "fires with no input" if at_rest else "fires on a lone spike"
    passed = 1e6 * intervals[np.flatnonzero(pairs)]
    return f"fires on {passed[0]:.0f} to {passed[-1]:.0f} µs" if len(passed) else "never fires"


def cost(engine: Engine, spikes: list[float], duration: float) -> ss.Recording:
    """The stretch after a rest, in which the circuit has settled."""
    with engine.start(NETWORK) as run:
        run.advance(REST)
        return run.advance(REST + duration, ss.Stimulus({"in": REST + 10e-6 + np.array(spikes)}))


if __name__ == "__main__":
    for conditions in CONDITIONS:
        engine = engine_at(**conditions)
        resting = cost(engine, [], REST).energy / REST
        print(f"{engine.conditions!s:20} {response(engine):24} {resting * 1e12:6.2f} pW at rest")
    pair = cost(engine_at(), [0, 400e-6], 2e-3)
    print(f"2 spikes in, {len(pair.output_spikes)} out: {pair.energy * 1e15:.1f} fJ in 2 ms")
    flood = cost(engine_at(), list(np.arange(200) * 50e-6), 10e-3)
    count, watts = len(flood.output_spikes), flood.energy / flood.duration
    print(f"20,000 spikes a second in, {count / flood.duration:.0f} out: {watts * 1e12:.1f} pW")
