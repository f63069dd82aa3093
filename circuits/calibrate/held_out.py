"""Scoring models against the transistors, on knob values and trains that no fit saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from behavioral.calibration import Calibration
from behavioral.conditions import SPIKE_WIDTH
from behavioral.engine import Engine
from behavioral.network import Network
from behavioral.numba_engine import NumbaEngine
from behavioral.rates import Proportion
from behavioral.stimulus import Stimulus
from circuits.calibrate.agreement import Agreement, compare
from circuits.calibrate.cases import Case, filter_case, side_by_side
from circuits.calibrate.paper_level import paper_network
from circuits.ngspice_engine import NgspiceEngine

TARGETS = {
    "subthreshold_rms": 0.01,
    "window_edge_error": 0.05,
    "spike_count_error": 0.03,
    "spikes_matched": 0.95,
    "energy_error": 0.05,
}
"""The most that each error may be, and the least share of spikes that must match."""
MATCH_TOLERANCE = 0.05
"""Of the window's centre."""
_EDGE_REACH = 4.0
_EDGE_RESOLUTION = 2e-3
_COPIES = 32


@dataclass(frozen=True)
class Score:
    """One case's errors, as shares. An edge error is infinite if the model has no window."""

    case: Case
    agreement: Agreement
    subthreshold_rms: float
    window_edge_error: float | None = None

    @property
    def counts(self) -> list[tuple[int, int]]:
        """The spikes of each output, in the model and on transistors."""
        model, circuit = self.agreement.model, self.agreement.transistors
        return [(model.counts[name], circuit.counts[name]) for name in self.case.network.outputs]

    @property
    def matches(self) -> list[tuple[int, int]]:
        tolerance = MATCH_TOLERANCE * self.case.centre
        return [self.agreement.matched(name, tolerance) for name in self.case.network.outputs]


def score_case(case: Case, calibration: Calibration, engine: Engine) -> dict[str, Score]:
    """The score of the "physics" model on `engine`, and of each paper-level model that applies."""
    spice = NgspiceEngine(calibration)
    physics = _physics_score(case, calibration, engine)
    edges = window_edges(spice, case.network, case.centre, 1) if case.has_window else None

    def with_edges(score: Score, runner: Engine, network: Network) -> Score:
        if edges is None:
            return score
        found = window_edges(runner, network, case.centre, _COPIES) or (math.inf, math.inf)
        return replace(score, window_edge_error=float(np.abs(np.divide(found, edges) - 1).max()))

    scores = {"physics": with_edges(physics, engine, case.network)}
    if not any(node.cell == "neuron" for node in case.network.nodes):
        return scores
    fast, measured = NumbaEngine(calibration), physics.agreement.transistors
    membranes = [trace for trace in measured.traces if trace.endswith(".v")]
    for model in calibration.paper_level:
        network = paper_network(case.network, calibration, model)
        recording = fast.run(
            network,
            case.stimulus,
            case.duration,
            record=membranes,
            sample_interval=measured.times[0],
        )
        agreement = Agreement(recording, measured)
        rms = max(_rms(case, agreement, trace, calibration) for trace in membranes)
        scores[model] = with_edges(Score(case, agreement, rms), fast, network)
    return scores


def spot_check(calibration: Calibration, engine: Engine, centre: float = 1e-3) -> list[Score]:
    """A quick look at whether a calibration still fits: one SLIF and one window, no edges."""
    cases = [filter_case(kind, centre, calibration, 7, length=8) for kind in ("slif", "window")]
    return [_physics_score(case, calibration, engine) for case in cases]


def summarise(scores: Sequence[Score]) -> dict[str, Any]:
    """The worst case of each error, with spikes counted over all cases."""
    counts = np.array([pair for score in scores for pair in score.counts])
    matched = Proportion(*np.sum([pair for s in scores for pair in s.matches], axis=0).tolist())
    edges = [s.window_edge_error for s in scores if s.window_edge_error is not None]
    energies = [abs(e) for s in scores if (e := s.agreement.energy_error) is not None]
    summary = {
        "subthreshold_rms": max(score.subthreshold_rms for score in scores),
        "window_edge_error": max(edges, default=math.inf),
        "spike_count_error": np.abs(np.diff(counts)).sum() / max(counts[:, 1].sum(), 1),
        "spikes_matched": matched.value if matched.trials else math.inf,
        "energy_error": max(energies, default=math.inf),
    }
    result: dict[str, Any] = {
        name: round(float(value), 5) if math.isfinite(value) else None
        for name, value in summary.items()
    }
    interval = [round(bound, 4) for bound in matched.interval]
    return result | {"spikes": matched.trials, "spikes_matched_interval_95": interval}


def missed_targets(summary: dict[str, Any]) -> list[str]:
    """The measures of a summary that were taken and fall short of `TARGETS`."""
    return [
        name
        for name, target in TARGETS.items()
        if summary[name] is not None
        and (summary[name] < target if name == "spikes_matched" else summary[name] > target)
    ]


def window_edges(
    engine: Engine, network: Network, centre: float, copies: int
) -> tuple[float, float] | None:
    """The shortest and longest pair that fires; None unless a pair at `centre` does.

    Each run tries `copies` intervals on each side at once, which suits a vectorised engine.
    """

    def fires(intervals: np.ndarray) -> np.ndarray:
        many = side_by_side([network] * intervals.size)
        pairs = [centre / 2 + np.array([0, interval]) for interval in intervals.flat]
        stimulus = Stimulus(dict(zip(many.inputs, pairs, strict=True)))
        counts = engine.run(many, stimulus, intervals.max() + 2.5 * centre).counts
        return np.reshape([counts[name] > 0 for name in many.outputs], intervals.shape)

    if not fires(np.array([centre]))[0]:
        return None
    inside, span = np.array([centre, centre]), np.array([1 / _EDGE_REACH, _EDGE_REACH])
    while span[1] > 1 + _EDGE_RESOLUTION:
        span **= 1 / (copies + 1)
        fired = fires(inside[:, None] * span[:, None] ** np.arange(1, copies + 1))
        inside *= span ** fired.cumprod(axis=1).sum(axis=1)
    low, high = (inside * np.sqrt(span)).tolist()
    return low, high


def _physics_score(case: Case, calibration: Calibration, engine: Engine) -> Score:
    traces = [
        f"{node.name}.{variable}"
        for node in case.network.nodes
        for variable in calibration.declarations[node.cell or ""].probes
    ]
    spice = NgspiceEngine(calibration)
    agreement = compare(case.network, case.stimulus, case.duration, engine, spice, traces)
    return Score(case, agreement, max(_rms(case, agreement, t, calibration) for t in traces))


def _rms(case: Case, agreement: Agreement, trace: str, calibration: Calibration) -> float:
    """A trace's error below its threshold, as a share of that threshold."""
    node = case.network.node(trace.partition(".")[0])
    parameters = calibration.parameters(node.cell or "", **node.values)
    times, measured = agreement.transistors.times, agreement.transistors.traces[trace]
    if "duration" in parameters:
        # A timer's threshold is the top of its ramp. While a spike empties it, it is not below.
        threshold = 0.8 * calibration.conditions.supply
        source = next(axon.source for axon in case.network.axons if axon.target == node.name)
        starts = agreement.transistors.spikes.get(source, case.spikes)
        since = times - np.append(-np.inf, starts)[np.searchsorted(starts, times)]
        modelled = measured + agreement.difference(trace)
        below = (np.maximum(measured, modelled) < threshold) & (since > SPIKE_WIDTH)
        below &= times < case.quiet_until
    else:
        threshold = parameters.get("v_th", measured.max())
        below = times < case.quiet_until
    errors = agreement.difference(trace)[below]
    return float(np.sqrt(np.mean(errors**2)) / threshold) if len(errors) else 0.0
