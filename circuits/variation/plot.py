"""The figure of a variation study."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from behavioral.plotting import COLORS, new_figure
from circuits.variation.result import Variation
from circuits.variation.verdict import PASSED


def plot_variation(study: Variation) -> Figure:
    painters = {"conditions": _conditions, "mismatch": _mismatch}
    shown = [name for name in painters if name in study.tables]
    figure, panels = new_figure(len(shown), size=(9, 3.4 * len(shown)), squeeze=False)
    for name, panel in zip(shown, panels[:, 0], strict=True):
        painters[name](study, panel)
    return figure


def _conditions(study: Variation, panel: Any) -> None:
    corners, temperatures, supplies = study.table("conditions").axes.values()
    outcomes = [row["outcome"] for row in study.rows("conditions")]
    shifts = study.shifts("conditions")
    columns = [f"{t:g} °C\n{v:g} V" for t, v in product(temperatures, supplies)]
    for chip, outcome in enumerate(outcomes):
        row, column = divmod(chip, len(columns))
        passed = outcome == PASSED
        moved = "\n".join(f"{s[chip]:+.1%}" for s in shifts.values() if np.isfinite(s[chip]))
        color = COLORS[2] if passed else COLORS[1]
        panel.barh(row, 0.94, 0.9, column - 0.47, color=color, alpha=0.2 if passed else 0.6)
        text = (moved or outcome) if passed else outcome.replace(" ", "\n")
        panel.text(column, row, text, ha="center", va="center", fontsize=8)
    panel.set_xticks(range(len(columns)), columns)
    panel.set_yticks(range(len(corners)), corners)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(corners) - 0.5, -0.5))
    figures = f"; shift of {' and '.join(shifts)}" if shifts else ""
    panel.set_title(f"ngspice: {outcomes.count(PASSED)} of {len(outcomes)} pass{figures}", size=10)
    panel.grid(False)


def _mismatch(study: Variation, panel: Any) -> None:
    spreads = study.spreads("mismatch")
    for label, shifts in study.shifts("mismatch").items():
        if label in spreads:
            known = shifts[np.isfinite(shifts)]
            bins = int(np.clip(len(known) ** 0.5, 5, 30))
            panel.hist(known, bins, alpha=0.6, label=f"{label}, σ {spreads[label]['sigma']:.1%}")
    failures = [f"{n} {name}" for name, n in study.outcomes("mismatch").items() if name != PASSED]
    title = f"Mismatch on {study.engine}: yield {study.mismatch_yield}\n{', '.join(failures)}"
    panel.set_title(title.strip(), size=10)
    panel.set(xlabel="Shift", ylabel="Chips")
    panel.xaxis.set_major_formatter(PercentFormatter(1.0))
    if spreads:
        panel.legend(frameon=False)
