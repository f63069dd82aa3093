"""Each cell's size and energy, and the spread of its timing under mismatch and device noise."""

import numpy as np

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.ist import design_slif
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.quantities import format_quantity
from behavioral.stimulus import Stimulus
from circuits.cell_circuit import cell_devices
from spikesmith.cli.output import text_table

SAMPLES = 10_000
"""A sigma from this many samples is within 1.4% of its value, at 95% confidence."""


def cell_rows() -> list[list[object]]:
    """At the default knobs; the event energy is one spike in and one out."""
    calibration = default_calibration()
    rows: list[list[object]] = []
    for name, cell in calibration.declarations.items():
        values = calibration.parameters(name)
        event = sum(
            value
            for key, value in values.items()
            if key.startswith("e_") and key not in ("e_edge", "e_refill")
        )
        mosfets = round(sum(d.parameters.get("m", 1) for d in cell_devices(cell) if d.kind == "m"))
        static = format_quantity(values["p_static"], "W", 2)
        rows.append([name, mosfets, static, format_quantity(event, "J", 2)])
    return rows


def spread(network: Network, spikes: list[float], batch: Batch, noise: bool) -> str:
    """The sigma of the first output spike's time, over the members that fire."""
    duration = 10 * max(network.metadata.get("window_s", [20e-3]))
    stimulus = Stimulus({"in": spikes})
    result = NumbaEngine().run_batch(network, stimulus, duration, batch, device_noise=noise)
    members, times = result.spikes_of("out")
    first = times[np.unique(members, return_index=True)[1]]
    sigma = float(np.std(first))
    return f"{format_quantity(sigma, 's', 2)} ({sigma / np.mean(first):.2%}), {len(first)} fire"


def timing_rows() -> list[list[object]]:
    cases = {"SLIF, 1 to 1.7 ms, pair at 1.3 ms": (design_slif(1e-3, 1.7e-3), [0, 1.3e-3])}
    for duration in (100e-6, 1e-3, 20e-3):
        delay = Node("out", "delay", values=default_calibration().timing_knobs("delay", duration))
        network = Network([delay], [Axon("in", "out", "start")], outputs=["out"])
        cases[f"delay of {format_quantity(duration, 's')}"] = network, [0]
    chips = Batch(mismatch_seeds=np.arange(SAMPLES))
    return [
        [name, spread(*case, Batch(size=SAMPLES), noise=True), spread(*case, chips, noise=False)]
        for name, case in cases.items()
    ]


def main() -> None:
    print(text_table(["cell", "MOSFETs", "static power", "switching energy"], cell_rows()))
    print()
    print(text_table([f"{SAMPLES} runs of", "jitter from noise", "mismatch sigma"], timing_rows()))
