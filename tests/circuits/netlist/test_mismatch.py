"""The default mismatch spreads a picoampere current as sky130's own figures do."""

from dataclasses import replace

import numpy as np
import pytest

from behavioral.cells.cell import Cell
from behavioral.cells.process import default_process
from circuits.cell_circuit import cell_devices, device_sigma
from circuits.ngspice import simulate

pytestmark = pytest.mark.ngspice

# From the PDK's `subvt_mismatch.corner.spice` files, at 1 µm². The oxide's is relative.
NFET = {"vth0": 3.356e-3, "voff": 0.007, "toxe": 3.443e-3}
PFET = {"vth0": 8.856e-3, "voff": 0.015, "nfactor": 0.1, "toxe": 4.443e-3}
NFET_LVT = {"vth0": 5.456e-3, "voff": 0.005, "toxe": 3.443e-3}
PFET_LVT = {"vth0": 12.789e-3, "voff": 0.017, "toxe": 3.189e-3}
CHIPS = 40


def current_sigma(nominal, copies):
    """The sigma of the logarithm of the copies' currents, where the nominal one carries 45 pA."""
    sign = 1 if nominal.card.kind == "nmos" else -1
    lines = ["spread", "vg g 0 0", *{device.card.text for device in (nominal, *copies)}]
    for k, device in enumerate((nominal, *copies)):
        lines += [f"v{k} d{k} 0 {0.45 * sign}", device.line(f"n{k}", {"d": f"d{k}", "g": "g"})]
    waves = simulate("\n".join([*lines, f".dc vg 0 {0.9 * sign} {0.01 * sign}"]))
    logs = np.log(np.abs([waves[f"i(v{k})"] for k in range(len(copies) + 1)]))
    return logs[1:, np.abs(logs[0] - np.log(45e-12)).argmin()].std()


def with_card_changes(device, changes):
    fields = {name: float(text) for name, text in (f.split("=") for f in device.card.fields)}
    for name, change in changes.items():
        fields[name] += change * (fields[name] if name == "toxe" else 1)
    card = replace(device.card, fields=tuple(f"{name}={value}" for name, value in fields.items()))
    return replace(device, card=card)


@pytest.mark.parametrize(
    ("unit", "slopes", "expected"),
    [
        ("p_mirror", PFET, 0.112),
        ("n_mirror", NFET, 0.066),
        ("n_low", NFET_LVT, None),
        ("p_low_weak", PFET_LVT, None),
    ],
)
def test_one_threshold_shift_spreads_the_current_as_the_pdk_does(tmp_path, unit, slopes, expected):
    (tmp_path / "one.cir").write_text(f".subckt one d g\nx1 d g 0 0 {unit}\n.ends\n")
    cell = Cell("one", tmp_path / "one.cir", "buffer", {"d": "spike_out", "g": "spike_in"})
    (device,) = cell_devices(cell)
    # Whitened draws have exactly unit variance and no correlation, so few are enough.
    draws = np.random.default_rng(0).normal(size=(CHIPS, len(slopes)))
    draws = np.linalg.qr(draws - draws.mean(axis=0))[0] * CHIPS**0.5
    side = (device.parameters["w"] * device.parameters["l"]) ** 0.5 * 1e6
    sigmas = np.array([*slopes.values()]) / side
    theirs = [with_card_changes(device, dict(zip(slopes, d * sigmas, strict=True))) for d in draws]
    ours = [
        replace(device, parameters={**device.parameters, "delvto": shift})
        for shift in draws[:, 0] * device_sigma(cell, device, default_process())
    ]
    spread = current_sigma(device, ours)
    assert spread == pytest.approx(current_sigma(device, theirs), rel=0.08)
    if expected:
        assert spread == pytest.approx(expected, rel=0.04)
