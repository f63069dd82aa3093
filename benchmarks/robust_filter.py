"""The default filter, untrimmed, in ngspice: 45 conditions and 200 mismatched chips per centre."""

import sys
from dataclasses import replace

from behavioral.executors import open_executor
from behavioral.ist import design_window
from behavioral.network import Network
from behavioral.quantities import format_quantity
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.study import study_variation
from circuits.variation.trials import Job
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

CENTRES = (200e-6, 1e-3, 5e-3)
RATIO = 1.7


def filter_at(centre: float) -> Network:
    low = 2 * centre / (1 + RATIO)
    return design_window(low, RATIO * low)


def main() -> None:
    """The one optional argument is the number of worker processes."""
    rows, failing = [], []
    engine = NgspiceEngine()
    with open_executor(workers=int(sys.argv[1]) if sys.argv[1:] else None) as executor:
        for centre in CENTRES:
            network = filter_at(centre)
            job = Job.of_filter(network)
            corners = study_variation(
                network,
                job,
                engine,
                samples=0,
                trim=False,
                executor=executor,
                progress=show_progress,
            )
            chips = study_variation(
                network,
                replace(job, window=None),
                engine,
                corners=(),
                samples=200,
                executor=executor,
                progress=show_progress,
            )
            if corners.left_out:
                raise SystemExit(f"the nominal filter fails {corners.left_out}")
            tried = corners.rows("conditions")
            failing += [(centre, row) for row in tried + chips.rows("mismatch") if row["where"]]
            shifts = corners.shifts("conditions").values()
            rows.append(
                [
                    format_quantity(centre, "s"),
                    f"{corners.outcomes('conditions').get('ok', 0)}/{len(tried)}",
                    *(f"{edge.min():+.1%} to {edge.max():+.1%}" for edge in shifts),
                    chips.mismatch_yield,
                ]
            )
    show_progress.clear()
    print(text_table(["centre", "conditions", "low edge", "high edge", "mismatch yield"], rows))
    for centre, row in failing:
        print(f"fails at {format_quantity(centre, 's')}: {row}")
