"""The default filter on fastspice; ngspice runs the worst chips of each table again."""

import sys

import numpy as np

from behavioral.executors import open_executor
from behavioral.ist import design_window
from behavioral.network import Network
from behavioral.quantities import format_quantity
from circuits.variation.study import study_variation
from spikesmith.cli.output import text_table
from spikesmith.cli.progress import show_progress

CENTRES = (200e-6, 1e-3, 5e-3)
RATIO = 1.7
_SAMPLES, _REPLAYS = 400, 1


def filter_at(centre: float) -> Network:
    low = 2 * centre / (1 + RATIO)
    return design_window(low, RATIO * low)


def main() -> None:
    """The one optional argument is the number of worker processes."""
    rows = []
    with open_executor(workers=int(sys.argv[1]) if sys.argv[1:] else None) as executor:
        for centre in CENTRES:
            study = study_variation(
                filter_at(centre),
                samples=_SAMPLES,
                trim=False,
                replays=_REPLAYS,
                executor=executor,
                progress=show_progress,
            )
            if study.left_out:
                raise SystemExit(f"the nominal filter fails {study.left_out}")
            replays = study.table("replays")
            rows.append(
                [
                    format_quantity(centre, "s"),
                    study.outcomes("conditions"),
                    *(
                        f"{s['min']:+.1%} to {s['max']:+.1%}"
                        for s in study.spreads("conditions").values()
                    ),
                    study.sampled_at,
                    study.mismatch_yield,
                    study.outcomes("mismatch"),
                    " / ".join(f"{s['sigma']:.1%}" for s in study.spreads("mismatch").values()),
                    f"{replays['agrees'].sum():.0f} of {replays['agrees'].size}",
                    f"{np.nanmax(replays['timing_error']):.1%}",
                ]
            )
    show_progress.clear()
    header = ["centre", "conditions", "low edge", "high edge", "worst", "yield", "chips"]
    print(text_table([*header, "edge sigma", "ngspice agrees", "edges within"], rows))
