"""The whole receiver after extraction, beside its schematic: sensitivity, power and conditions."""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import spikesmith as ss
from behavioral.quantities import format_quantity
from behavioral.rates import Proportion
from benchmarks.front_end import CARRIER, SLOT, show_chips
from circuits.circuit import Circuit
from circuits.layout.extracted import ExtractedCircuit
from circuits.ngspice import map_runs
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress
from spikesmith.front_end.chips import SUPPLY_SHARES, TEMPERATURES
from spikesmith.front_end.receiver import add_front_end, front_end_model
from spikesmith.front_end.transistor_link import TransistorLink
from wur.front_end.link import Link
from wur.front_end.sensitivity import MissCurve, miss_curve, rough_level

_IDLE, _BATCH = 1.0, 5
_ABOVE = np.array([0, 0.5, 1, 1.5])
"""The levels that are tried, in dB over the one at which the schematic misses half."""
_TARGET_DBM, _PACKETS_AT_TARGET = -70.0, 2


def _chip(
    link: Link, layout: Path | None, conditions: ss.Conditions
) -> tuple[Link, TransistorLink]:
    own = replace(link, model=front_end_model(link.receiver, conditions, layout=layout))
    circuit = Circuit(link.receiver.network, None, conditions)
    return own, TransistorLink(own, ExtractedCircuit(circuit, layout) if layout else circuit)


def _power(chip: TransistorLink, duration: float) -> float:
    return (chip.idle(duration).recording.energy or 0.0) / duration


def nominal(link: Link, options: argparse.Namespace) -> None:
    """At tt, 27 °C and 0.9 V. The misses at each level are those of the whole chip on fastspice."""
    _miss_curves(link, options, ss.Conditions())


def ends(link: Link, options: argparse.Namespace) -> None:
    """The same where the equations give the layout its largest loss when hot, and when cold."""
    for case in (
        ss.Conditions("fs", 70, 0.99, capacitors="low"),
        ss.Conditions("sf", 0, 0.99, capacitors="high"),
    ):
        print(case)
        _miss_curves(link, options, case)


def _miss_curves(link: Link, options: argparse.Namespace, case: ss.Conditions) -> None:
    schematic = replace(link, model=front_end_model(link.receiver, case))
    levels = round(rough_level(schematic), 1) + _ABOVE

    def column(layout: Path | None) -> list[str]:
        own, chip = _chip(link, layout, case)
        power, counts = _power(chip, _IDLE), np.zeros(len(levels), int)
        for sent in range(_BATCH, options.packets + 1, _BATCH):
            show_progress("packets", sent - _BATCH, options.packets)
            counts += [chip.missed(level, _BATCH) for level in levels]
        curves = miss_curve(own, 3000), MissCurve(levels, counts, np.full(len(levels), sent))
        limits = curves[0].level_for(), curves[1].level_for(0.1)
        return [
            format_quantity(own.model.design.inductance, "H", 4),
            format_quantity(power, "W"),
            *("{:.2f} dBm ({:.2f} to {:.2f})".format(*limit) for limit in limits),
            *(str(Proportion(int(count), sent)) for count in counts),
        ]

    columns = map_runs(column, [None, options.out])
    titles = ["matching inductor", "power while listening", "1 miss in 1,000, on equations"]
    titles += ["1 miss in 10, on fastspice", *(f"missed at {level:.1f} dBm" for level in levels)]
    show_progress.clear()
    print(text_table(["", "schematic", "extracted"], zip(titles, *columns, strict=True)))


def conditions(link: Link, options: argparse.Namespace) -> None:
    """At each extreme: the layout's loss on equations, and its power and wakes on fastspice."""
    usual = ss.Conditions()
    cases = [
        ss.Conditions(corner, temperature, round(share * usual.supply, 6), capacitors=capacitors)
        for corner, capacitors, temperature, share in product(
            usual.process.corners, ("low", "high"), TEMPERATURES, SUPPLY_SHARES
        )
    ]

    def tried(case: ss.Conditions) -> tuple[float, float, float, int]:
        links, chips = zip(*(_chip(link, at, case) for at in (None, options.out)), strict=True)
        before, after = (rough_level(each, 0.1, 200) for each in links)
        growth = _power(chips[1], _IDLE / 10) / _power(chips[0], _IDLE / 10) - 1
        return after, after - before, growth, chips[1].missed(_TARGET_DBM, _PACKETS_AT_TARGET)

    found = map_runs(tried, cases, progress=show_progress, label="conditions")
    rows = [
        (case, f"{level:.1f} dBm", f"{loss:+.2f} dB", f"{growth:+.1%}", misses)
        for case, (level, loss, growth, misses) in zip(cases, found, strict=True)
    ]
    missed = f"missed of {_PACKETS_AT_TARGET} at {_TARGET_DBM:g} dBm"
    show_progress.clear()
    print(text_table(["conditions", "1 miss in 10", "loss", "power", missed], rows))


def chips(link: Link, options: argparse.Namespace) -> None:
    """The yield of extracted chips, against the schematic's sensitivity."""
    show_chips(link, range(options.seed, options.seed + options.chips), options.out)


PARTS = {part.__name__: part for part in (nominal, conditions, ends, chips)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--address", type=int, default=37)
    parser.add_argument("--packets", type=int, default=100, help="at each level, on fastspice")
    parser.add_argument("--chips", type=int, default=10)
    parser.add_argument("--seed", type=int, default=300, help="of the first chip")
    parser.add_argument("--out", type=Path, default=Path("out/layout"))
    options = parser.parse_args()
    receiver = add_front_end(ss.design_receiver(options.address, SLOT), CARRIER, show_progress)
    receiver.save(options.out / "receiver.json")
    layout = ss.draw_layout(receiver.network, "receiver", progress=show_progress)
    found = layout.save_checked(options.out, show_progress)
    show_progress.clear()
    print(f"{layout.as_dict()}\n{found.as_dict()}")
    link = Link(receiver, front_end_model(receiver), ss.make_engine("numba"), seed=19)
    for name in options.only:
        print(f"\n{PARTS[name].__doc__}", flush=True)
        PARTS[name](link, options)
