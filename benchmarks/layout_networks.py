"""Rules, LVS, a second rule deck, area and drawing time: for network files, and random networks."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from behavioral.network import Network
from behavioral.progress import no_progress
from benchmarks.mask_rules import mask_violations
from circuits.calibrate.random_networks import random_case
from circuits.layout.check import check_files
from circuits.layout.extraction import load_extraction
from circuits.layout.files import LayoutFiles
from circuits.layout.gds import write_gds
from circuits.layout.layout import Layout, draw_layout
from circuits.layout.spice import chip_netlist
from circuits.layout.tools import find_tools


def _networks(options: argparse.Namespace) -> Iterator[tuple[str, Network]]:
    for path in options.files:
        yield path.stem, Network.load(path)
    for seed in range(options.first_seed, options.first_seed + options.random):
        yield f"random{seed}", random_case(seed).network


def _faults(layout: Layout) -> list[str]:
    chip = layout.chip
    with tempfile.TemporaryDirectory() as folder:
        files = LayoutFiles(Path(folder) / "chip.gds")
        write_gds(chip, "chip", files.gds)
        files.netlist.write_text(chip_netlist(chip, "chip"))
        found = check_files(files, chip.technology, find_tools(chip.technology), no_progress)
        if found.lvs_matches:
            load_extraction(folder, chip.schematic, chip.technology)
        return [*found.violations, *found.lvs_faults, *mask_violations(files.gds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--random", type=int, default=50, help="about 5 s each")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--draw-only", action="store_true")
    options, clean = parser.parse_args(), []
    for name, network in _networks(options):
        start = time.process_time()
        layout = draw_layout(network)
        seconds = time.process_time() - start
        faults = [] if options.draw_only else _faults(layout)
        clean.append(not faults)
        print(
            f"{name}: {layout.mosfets} MOSFETs, {layout.width * 1e6:g} x {layout.height * 1e6:g} "
            f"µm, {layout.area * 1e6:.4f} mm², drawn in {seconds:.1f} s",
            *(f"{farads * 1e15:.1f} fF over on {net}" for net, farads in layout.overloads.items()),
            *faults,
            sep="; ",
            flush=True,
        )
    if not options.draw_only:
        print(f"{sum(clean)} of {len(clean)} pass both rule decks and LVS")
