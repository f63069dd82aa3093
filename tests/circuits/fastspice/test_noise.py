"""Device noise against closed forms, and against ngspice's small-signal noise."""

import numpy as np
import pytest
from scipy.constants import Boltzmann, elementary_charge
from scipy.signal import welch

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.network import Axon, Network, Node
from behavioral.stimulus import Stimulus
from circuits.fastspice import FastspiceEngine
from circuits.fastspice.flat import Flat
from circuits.fastspice.solver import Prepared, Solver
from circuits.netlist.device import Device
from circuits.ngspice import simulate

pytestmark = pytest.mark.ngspice

KT = Boltzmann * 300.15
START = Stimulus({"in": [10e-6]})


def noisy_trace(devices, volts, step, samples, every=1):
    prepared = Prepared(Flat(devices, {"0": 0.0, "vdd": 0.9, **volts}, guesses={"x": 0.4}))
    times = np.arange(1, samples + 1) * step * every
    solver = Solver(prepared, 0.25, noise_step=step, noise_seed=3)
    return solver.advance(times[-1], {}, traced=["x"], times=times).traces["x"]


def capacitor(farads):
    return Device(("bench", "c1"), ("x", "0"), value=farads)


@pytest.mark.parametrize(("gate", "step"), [(0.25, 5e-6), (0.9, 1e-9), (None, 5e-6)])
def test_a_capacitor_behind_any_conductance_holds_kt_over_c(unit, gate, step):
    switch = unit("timer", "xramp.xarm", ("x", "g", "0", "0"))
    if gate is None:
        switch = Device(("bench", "r1"), ("x", "0"), value=2e8)
    trace = noisy_trace([switch, capacitor(1e-12)], {"g": gate or 0.0}, step, 40_000, every=10)
    assert trace.var() == pytest.approx(KT / 1e-12, rel=0.1)


def timer(capacitance):
    node = Node("d", "delay", values={"capacitance": capacitance, "current": 1.0})
    return Network([node], [Axon("in", "d", "start")], outputs=["d"])


def test_a_timers_jitter_is_that_of_its_counted_electrons():
    values = default_calibration().parameters("delay", capacitance=300e-15, current=1.0)
    time, amps = values["duration"], values["i_ramp"]
    batch = Batch(noise_seeds=range(400))
    runs = FastspiceEngine(noise_step=50e-6).run_batch(
        timer(300e-15), START, 1.05 * time, batch, device_noise=True
    )
    electrons = amps * time / elementary_charge
    assert len(runs.spike_times) == 400
    assert runs.spike_times.std() == pytest.approx(time / electrons**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("step", "band"), [(5e-6, (2e3, 8e3)), (1e-3, (1, 10))], ids=["white", "flicker"]
)
def test_an_amplifiers_spectrum_is_ngspices(unit, step, band):
    gate, load = 0.34, Device(("bench", "r1"), ("vdd", "x"), value=1e9)
    devices = [unit("timer", "xramp.xarm", ("x", "g", "0", "0")), load, capacitor(20e-15)]
    trace = noisy_trace(devices, {"g": gate}, step, 100_000)
    frequencies, ours = welch(trace, 1 / step, nperseg=4096)
    lines = [d.line("x", {net: net for net in d.nodes}) for d in devices]
    sources = ["vdd vdd 0 0.9", f"vg g 0 dc {gate} ac 1", ".noise v(x) vg dec 20 0.1 1e5"]
    waves = simulate("\n".join(["amplifier", *lines, devices[0].card.text, *sources]))
    inside = (frequencies >= band[0]) & (frequencies <= band[1])
    theirs = np.interp(frequencies, waves["frequency"], waves["onoise_spectrum"] ** 2)
    assert 0.2 < trace.mean() < 0.8
    assert ours[inside].sum() == pytest.approx(theirs[inside].sum(), rel=0.1)


def test_a_noise_seed_repeats_a_run_however_it_is_paused():
    engine, network = FastspiceEngine(), timer(100e-15)

    def spike(seed, pauses=()):
        with engine.start(network, device_noise=True, noise_seed=seed) as run:
            parts = [run.advance(t, None if run.time else START) for t in (*pauses, 3e-3)]
        return parts[-1].output_spikes[0]

    spread = np.std([spike(seed) for seed in range(8)])
    assert spread > 0.5e-6
    assert spike(1) == spike(1)
    assert spike(1, [0.3121e-3, 0.7e-3]) == pytest.approx(spike(1), abs=0.05 * spread)
