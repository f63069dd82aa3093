"""The one adjustment that a chip has: its reference current."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from behavioral.errors import SimulationError
from behavioral.network import Axon, Network, Node
from behavioral.stimulus import Stimulus
from circuits.circuit import Circuit
from circuits.variation.bench import TransistorBench
from circuits.variation.measure import Row
from circuits.variation.verdict import PASSED

_LIMITS = (0.5, 2.0)
_NEARBY = (1.0, 1.05, 0.95, 1.12, 0.89, 1.25, 0.8)
_TEST_TIMER = Network([Node("timer", "timer")], [Axon("in", "timer", "start")])
_TEST_DURATION = 50e-3


def suggest_trim(
    bench: TransistorBench, corner: str, untrimmed: Mapping[str, Row] | None = None
) -> Row:
    """A factor on the reference current for this corner, and how the chip does with it.

    Every time constant goes as one over that current, so the first guess undoes the shift of
    a filter's window, or else of a test timer. If the chip fails there, nearby factors are tried;
    if it fails at all of them, the first guess is reported. `untrimmed` holds the corners that
    were already measured at the nominal temperature and supply.
    """
    slowdown = _window_slowdown(bench, corner, untrimmed or {})
    if math.isnan(slowdown):
        slowdown = _timer_time(bench, corner) / _timer_time(bench, bench.nominal.corner)
    tried = []
    for factor in _NEARBY:
        trim = round(float(np.clip(bench.nominal.trim * slowdown * factor, *_LIMITS)), 3)
        tried.append({"trim": trim, **bench(corner=corner, trim=trim)})
        if tried[-1]["outcome"] == PASSED:
            return tried[-1]
    return tried[0]


def _window_slowdown(bench: TransistorBench, corner: str, untrimmed: Mapping[str, Row]) -> float:
    if bench.job.window is None:
        return math.nan
    chip = untrimmed.get(corner) or bench(corner=corner)
    edges = chip["low_edge_s"] * chip["high_edge_s"]
    return math.sqrt(edges / math.prod(bench.job.window))


def _timer_time(bench: TransistorBench, corner: str) -> float:
    conditions = replace(bench.nominal, corner=corner)
    engine = bench.engine.pinned(Circuit(_TEST_TIMER, conditions=conditions))
    run = engine.run(_TEST_TIMER, Stimulus({"in": [0]}), _TEST_DURATION)
    if not run.counts["timer"]:
        raise SimulationError(f"the test timer does not work at {conditions}")
    return float(run.spikes["timer"][0])
