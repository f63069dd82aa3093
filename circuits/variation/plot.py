"""The panels of a variation study's figure."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from behavioral.plotting import COLORS
from behavioral.stimulus import Floats
from circuits.variation.verdict import PASSED


def draw_conditions(
    panel: Any,
    axes: Mapping[str, Sequence[Any]],
    outcomes: Sequence[str],
    shifts: Mapping[str, Floats],
    engine: str,
) -> None:
    """A tile for each chip, with its shifts or its failure."""
    corners, capacitors, temperatures, supplies = axes.values()
    rows = [f"{corner}, {size} C" for corner, size in product(corners, capacitors)]
    columns = [f"{t:g} °C\n{v:g} V" for t, v in product(temperatures, supplies)]
    for chip, outcome in enumerate(outcomes):
        row, column = divmod(chip, len(columns))
        passed = outcome == PASSED
        moved = "\n".join(f"{s[chip]:+.1%}" for s in shifts.values() if np.isfinite(s[chip]))
        color = COLORS[2] if passed else COLORS[1]
        panel.barh(row, 0.94, 0.9, column - 0.47, color=color, alpha=0.2 if passed else 0.6)
        text = (moved or outcome) if passed else outcome.replace(" ", "\n")
        panel.text(column, row, text, ha="center", va="center", fontsize=7)
    panel.set_xticks(range(len(columns)), columns)
    panel.set_yticks(range(len(rows)), rows)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    tally = f"{outcomes.count(PASSED)} of {len(outcomes)} pass"
    figures = f"; shift of {' and '.join(shifts)}" if shifts else ""
    panel.set_title(f"Conditions on {engine}: {tally}{figures}", size=10)
    panel.grid(False)


def draw_mismatch(
    panel: Any, outcomes: Mapping[str, int], shifts: Mapping[str, Floats], title: str
) -> None:
    """A histogram of each shift."""
    from matplotlib.ticker import PercentFormatter

    for label, values in shifts.items():
        if len(known := values[np.isfinite(values)]):
            bins = int(np.clip(len(known) ** 0.5, 5, 30))
            sigma = f", σ {known.std(ddof=1):.1%}" if len(known) > 1 else ""
            panel.hist(known, bins, alpha=0.6, label=label + sigma)
    failures = ", ".join(f"{count} {name}" for name, count in outcomes.items() if name != PASSED)
    panel.set_title(f"{title}\n{failures}".strip(), size=10)
    panel.set(xlabel="Shift", ylabel="Chips")
    panel.xaxis.set_major_formatter(PercentFormatter(1.0))
    if panel.patches:
        panel.legend(frameon=False)
