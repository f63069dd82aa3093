"""Regenerate the shipped GF180 cards: ``python -m circuits.gf180_cards FOLDER``."""

import sys
from pathlib import Path

from behavioral.cells.cell import NETLISTS
from behavioral.errors import InputError
from circuits.unit_cards import Pdk

_FILES = ("units.cir", "high_voltage/input_driver.cir")
_SECTIONS = {"tt": "typical", "ss": "ss", "ff": "ff", "sf": "sf", "fs": "fs"}


def regenerate(folder: Path) -> float:
    """Write the cards; return their largest relative error in current."""
    library = next(folder.resolve().glob("**/sm141064.ngspice"), None)
    if library is None:
        raise InputError(f"{folder} holds no sm141064.ngspice")
    # The PDK draws random variation unless it is told not to.
    nominal = f'.include "{library.with_name("design.ngspice")}"\n'
    nominal += ".param sw_stat_global=0 sw_stat_mismatch=0\n"
    pdk = Pdk(
        lambda corner: f'{nominal}.lib "{library}" {_SECTIONS[corner]}',
        lambda unit: f"{unit.device} w={unit.width}u l={unit.length}u",
        "Flattened from GF180MCU (Copyright 2022 GlobalFoundries PDK Authors, Apache-2.0).",
    )
    return pdk.write_cards([NETLISTS / "gf180" / name for name in _FILES], _SECTIONS)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"The cards' currents are within {regenerate(Path(sys.argv[1])):.2%} of the PDK's.")
