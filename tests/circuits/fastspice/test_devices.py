"""Single devices between the tables' points, against ngspice; and what is refused."""

import numpy as np
import pytest

from behavioral.errors import SimulationError, UnsupportedError
from behavioral.network import Network, Node
from behavioral.stimulus import Current, Stimulus
from circuits.fastspice import FastspiceEngine, tables
from circuits.fastspice.flat import Flat
from circuits.fastspice.solver import Prepared, Solver
from circuits.netlist.device import Card, Device
from circuits.ngspice import simulate

pytestmark = pytest.mark.ngspice

SIZE = {"w": 1e-6, "l": 2e-7, "ad": 3e-13, "as": 1e-13, "pd": 2.6e-6, "ps": 2.2e-6}
# A thin oxide that leaks, and a drain that overlaps the gate three times as much as the source.
THIN = """level=54 version=4.8 vth0=0.45 toxe=1.6n toxp=1.6n toxm=1.6n igcmod=1 pigcd=1
    cgdo=6e-10 cgso=2e-10"""


def mosfet(fields, nets):
    card = Card("own", "nmos", tuple(fields.split()))
    return Device(("bench", "m1"), nets, card=card, parameters=SIZE)


def deck(devices, sources, analysis):
    lines = [d.line("x", {net: net for net in d.nodes}) for d in devices]
    cards = {d.card.text for d in devices if d.card}
    options = ".options reltol=1e-6 abstol=1e-18 bypass=0"
    return "\n".join(["bench", *lines, *cards, *sources, options, analysis])


def supply_currents(device, volts, shift=0.0):
    """What the net `vdd` delivers, in fastspice and in ngspice, with every net held."""
    solver = Solver(Prepared(Flat([device], {"0": 0.0, **volts})), 0.25, np.array([shift]))
    ours = solver.advance(1e-3, {}).energy / 1e-3 / volts["vdd"]
    shifted = Device(**vars(device) | {"parameters": {**device.parameters, "delvto": shift}})
    sources = [f"v{net} {net} 0 {value}" for net, value in volts.items()]
    return ours, -simulate(deck([shifted], sources, ".op"))["i(vvdd)"][0]


@pytest.mark.parametrize("name", ["xramp.xempty", "xramp.xcurrent", "xramp.xcompare"])
def test_a_channel_carries_ngspices_current_at_random_voltages_and_shifts(unit, name):
    random = np.random.default_rng(1)
    device = unit("timer", name, ("vdd", "g", "s", "b"), copies=3.0)
    is_n = device.card.kind == "nmos"
    for _ in range(12):
        drain, source = random.uniform(0.05, 0.9, 2)
        gate = random.uniform(0.25, 0.75)
        gate = min(drain, source) + gate if is_n else max(drain, source) - gate
        volts = {"vdd": drain, "g": gate, "s": source, "b": 0.0 if is_n else 0.9}
        ours, theirs = supply_currents(device, volts, shift=random.normal(0, 0.01))
        assert ours == pytest.approx(theirs, rel=5e-3, abs=1e-17)


def test_a_thin_gate_leaks_as_in_ngspice():
    for drain in (0.0, 0.33, 0.8):
        ours, theirs = supply_currents(
            mosfet(THIN, ("d", "vdd", "0", "0")), {"vdd": 0.87, "d": drain}
        )
        assert theirs > 1e-14
        assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("nets", [("x", "in", "0", "0"), ("0", "in", "x", "0")])
def test_a_lopsided_switch_a_diode_and_passives_move_a_net_as_in_ngspice(nets):
    diode = Card("junction", "d", ("is=1e-17", "n=1.1", "cjo=2e-15"))
    devices = [
        mosfet(THIN, nets),
        Device(("bench", "d1"), ("y", "0"), card=diode),
        Device(("bench", "v1"), ("y", "x"), value=0.0),
        Device(("bench", "r1"), ("vdd", "x"), value=2e8),
        Device(("bench", "c1"), ("x", "0"), value=1e-15),
    ]
    corners = [0, 1e-6, 1.1e-6, 3e-6, 3.01e-6], [0, 0, 0.7, 0.7, 0]
    times = np.array([0.5, 2, 3.02, 3.2, 3.5, 6]) * 1e-6
    solver = Solver(Prepared(Flat(devices, {"0": 0.0, "vdd": 0.9}, sources=["in"])), 0.02)
    ours = solver.advance(6e-6, {"in": corners}, traced=["y"], times=times).traces["y"]
    points = " ".join(f"{time} {value}" for time, value in zip(*corners, strict=True))
    sources = ["vdd vdd 0 0.9", f"vin in 0 pwl({points})"]
    waves = simulate(deck(devices, sources, ".tran 1n 6u 0 1n"))
    assert np.ptp(ours) > 0.2
    assert ours == pytest.approx(np.interp(times, waves.time, waves["v(y)"]), abs=1e-3)


def test_a_model_with_no_current_below_threshold_is_refused_by_its_device():
    device = mosfet("level=1 vto=0.5 kp=1e-4", ("vdd", "vdd", "0", "0"))
    with pytest.raises(UnsupportedError, match=r"bench\.m1"):
        Prepared(Flat([device], {"0": 0.0, "vdd": 0.9}))


def test_a_voltage_outside_the_tables_names_the_device():
    network = Network([Node("n", "neuron")], outputs=["n"])
    stimulus = Stimulus(currents=[Current.constant("n", -1e-4)])
    with pytest.raises(SimulationError, match=r"n\.x\w+\.m1 leaves its tables .*n\.mem at -0\.\d"):
        FastspiceEngine().run(network, stimulus, 1e-3)


def test_tables_are_measured_once_and_again_if_their_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKESMITH_CACHE", str(tmp_path))
    diode = Device(("bench", "d1"), ("vdd", "0"), card=Card("kept", "d", ("is=3e-17",)))

    def prepare():
        monkeypatch.setattr(tables, "_LOADED", {})
        labels = []
        flat = Flat([diode], {"0": 0.0, "vdd": 0.3})
        return Prepared(flat, lambda label, *_: labels.append(label)).parts.splines, len(labels)

    first, second = prepare(), prepare()
    (file,) = tmp_path.glob("devices/*")
    file.write_bytes(file.read_bytes()[:-200])
    third = prepare()
    assert [count for _, count in (first, second, third)] == [1, 0, 1]
    assert np.array_equal(first[0], second[0])
    assert np.array_equal(first[0], third[0])
