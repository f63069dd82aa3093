"""What ngspice's options cost and buy on these cells, against a much tighter run."""

import re

import numpy as np

from behavioral.stimulus import Current, Stimulus
from benchmarks.cosim import cpu_seconds, ring
from circuits.deck import export_deck
from circuits.errors import SpiceError
from circuits.ngspice import ngspice_version, simulate
from spikesmith.cli.output import text_table

_DURATION = 2.3e-3
_SETTINGS = {
    "tight": "reltol=1e-5 chgtol=1e-17 vntol=1e-7 bypass=0",
    "Spikesmith's": "",
    "bypass=1": "bypass=1",
    "chgtol=1e-19": "chgtol=1e-19",
    "chgtol=1e-13": "chgtol=1e-13",
    "reltol=1e-3": "reltol=1e-3",
    "ngspice's own": "gmin=1e-12 abstol=1e-12 chgtol=1e-14 reltol=1e-3 method=trap bypass=0",
}


def main() -> None:
    kick = Stimulus(currents=[Current.constant("n0", 1e-9, 10e-6, 70e-6)])
    deck = export_deck(ring(), kick, _DURATION, as_drawn=False)
    print(f"ngspice {ngspice_version()}, {len(re.findall('(?m)^m', deck))} MOSFETs")
    rows, reference = [], None
    for name, options in _SETTINGS.items():
        start = cpu_seconds()
        try:
            waves = simulate(
                deck.replace("\n.tran", f"\n.options {options}\n.tran" if options else "\n.tran")
            )
        except SpiceError as error:
            rows.append([name, "", "", str(error)[:55], ""])
            continue
        seconds = cpu_seconds() - start
        spike = min(waves.crossings("v(n2.out)", 0.45), default=np.nan)
        figures = np.array([spike, waves.integral("i(vdd)")])
        reference = figures if reference is None else reference
        errors = ("no spike" if np.isnan(e) else f"{e:+.2%}" for e in figures / reference - 1)
        rows.append([name, f"{seconds:.1f} s", str(len(waves.time)), *errors])
    print(text_table(["options", "CPU", "points", "third spike's time", "energy"], rows))
