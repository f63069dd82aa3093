"""The whole receiver after extraction, beside its schematic: front end, power and sensitivity."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.engine import RunOptions
from behavioral.front_end.design import watts_of
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from behavioral.stimulus import Floats
from benchmarks.front_end import CARRIER, SLOT, keyed
from circuits.front_end.baseband import Baseband
from circuits.transistor_engine import TransistorEngine
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from spikesmith.front_end.receiver import add_front_end, front_end_model
from wur.front_end.link import Link
from wur.front_end.sensitivity import miss_curve, rough_level

_IDLE, _BATCH, _PAUSE = 1.0, 5, 50 * SLOT


def _on_transistors(link: Link, layout: Path | None, levels: Floats, packets: int) -> list[str]:
    """The whole chip on fastspice, with device noise: its power, and its misses at each level."""
    engine = ss.make_engine("fastspice", layout=layout)
    assert isinstance(engine, TransistorEngine)
    options = RunOptions(device_noise=True, noise_seed=19)
    chip = Baseband(engine.circuit(link.receiver.network), link.model, options)
    idle = chip.advance(now := _IDLE, np.zeros(1), np.zeros(1), np.empty(0))
    counts, period, energy = np.zeros(len(levels), int), link.length + _PAUSE, 0.0
    starts = SLOT + period * np.arange(_BATCH)
    for sent in range(_BATCH, packets + 1, _BATCH):
        show_progress("packets", sent - _BATCH, packets)
        for row, level in enumerate(levels):
            pulses = (now + starts[:, None, None] + link.receiver.pulses).reshape(-1, 2)
            corners = keyed(pulses, float(link.model.detector.drop(watts_of(level))), now)
            heard = chip.advance(now + period * _BATCH, *corners, np.empty(0)).recording
            counts[row] += np.isnan(link.waits(starts, heard.output_spikes - now)).sum()
            now, energy = now + period * _BATCH, energy + (heard.energy or 0.0)
    return [
        format_quantity((idle.recording.energy or 0.0) / _IDLE, "W"),
        format_quantity(energy / (now - _IDLE), "W"),
        *(str(Proportion(int(count), sent)) for count in counts),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", type=int, default=37)
    parser.add_argument("--packets", type=int, default=20, help="at each level, on fastspice")
    parser.add_argument(
        "--above", type=float, nargs="+", default=[0, 0.5, 1, 1.5], help="dB over half missed"
    )
    parser.add_argument("--out", type=Path, default=Path("out/layout"))
    options = parser.parse_args()
    receiver = add_front_end(ss.design_receiver(options.address, SLOT), CARRIER, show_progress)
    receiver.save(options.out / "receiver.json")
    layout = ss.draw_layout(receiver.network, "receiver", progress=show_progress)
    found = layout.save_checked(options.out, show_progress)
    link = Link(receiver, front_end_model(receiver), ss.make_engine("numba"), seed=19)
    levels, columns = round(rough_level(link), 1) + np.array(options.above), []
    for folder in (None, options.out):
        own = replace(link, model=front_end_model(receiver, layout=folder))
        match = format_quantity(own.model.design.inductance, "H", 4)
        limit = "{:.2f} dBm ({:.2f} to {:.2f})".format(*miss_curve(own, 3000).level_for())
        columns.append([match, limit, *_on_transistors(own, folder, levels, options.packets)])
    titles = ["matching inductor", "1 miss in 1,000, on equations", "power while listening"]
    titles += ["power on packets", *(f"missed at {level:.1f} dBm" for level in levels)]
    show_progress.clear()
    print(f"{layout.as_dict()}\n{found.as_dict()}")
    print(text_table(["", "schematic", "extracted"], zip(titles, *columns, strict=True)))
