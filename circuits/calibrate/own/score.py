"""Holding a user's cell's model against its transistors, on trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from behavioral.calibration import Calibration
from behavioral.energy import estimate_energy
from behavioral.errors import ModelError, SimulationError
from behavioral.numba_engine import NumbaEngine
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.calibrate.agreement import Agreement
from circuits.calibrate.agreement.pairing import usual_tolerance
from circuits.calibrate.held_out import MATCH_TOLERANCE, TARGETS, missed_targets
from circuits.calibrate.own.bench import NODE
from circuits.calibrate.own.patience import Patience
from circuits.calibrate.own.reference import SAMPLES, partner_trace
from circuits.calibrate.own.trials import KINDS, PARTNER, Trial
from circuits.calibrate.random_score import matched_interval

_LEAST_SWING = 0.1
"""Of the supply. A node that moves by less is judged as if it moved by this much."""
_NAMES = {
    "spikes_matched": "{:.1%} of the spikes match, and the target is {:.0%}",
    "spike_count_error": "the spike counts are off by {:.1%}, and the target is {:.0%}",
    "subthreshold_rms": "a trace is off by {:.1%}, and the target is {:.0%}",
    "energy_error": "the energy is off by {:.1%}, and the target is {:.0%}",
}


@dataclass(frozen=True)
class Result:
    """One trial on equations and on transistors. Traces have the model's names in both."""

    trial: Trial
    agreement: Agreement
    errors: Mapping[str, float]
    """Of each trace, the root mean square in volts while the cell is not firing."""
    failure: str = ""
    """Why the model did not get through the trial. It is then scored as if it did nothing."""

    @property
    def counted(self) -> list[str]:
        """The nodes whose spikes count: the cell, or the neuron that it feeds."""
        return [PARTNER if PARTNER in self.agreement.pairings else NODE]


def with_model_names(trial: Trial, measured: Recording, calibration: Calibration) -> Recording:
    """The traces that the model has too, under its names for them."""
    cell = calibration.declarations[trial.network.node(NODE).cell or ""]
    names = {f"{NODE}.{node.lower()}": f"{NODE}.{name}" for name, node in cell.probes.items()}
    names |= partner_trace(trial, dict(calibration.declarations))
    traces = {name: measured.traces[net] for net, name in names.items() if net in measured.traces}
    return replace(measured, traces=traces)


def try_model(
    trial: Trial,
    measured: Recording,
    calibration: Calibration,
    margin: float = 1.0,
    patience: Patience | None = None,
) -> Result:
    """Run the trial on equations. `margin` narrows the time within which spikes match."""
    measured = with_model_names(trial, measured, calibration)
    model, energy, failure = _on_equations(trial, measured, calibration, patience or Patience())
    unseen = frozenset(
        node.name
        for node in trial.network.nodes
        if not calibration.declarations[node.cell or ""].ports_of("spike_out", "level_out")
    )
    if trial.step:
        model, measured = (_with_steps(run, trial.step) for run in (model, measured))
        unseen -= {PARTNER}
    seen = {name: train[: 0 if name in unseen else None] for name, train in measured.spikes.items()}
    tolerance = usual_tolerance(trial.network, {**trial.stimulus.spikes, **seen})
    tolerance = max(MATCH_TOLERANCE * trial.lasting, tolerance)
    agreement = Agreement(model, measured, energy, tolerance=margin * tolerance, unseen=unseen)
    errors = {}
    for trace in measured.traces:
        differences = agreement.difference(trace)[calm(trial, agreement, trace, calibration)]
        errors[trace] = float(np.sqrt(np.mean(differences**2))) if len(differences) else 0.0
    return Result(trial, agreement, errors, failure)


def _on_equations(
    trial: Trial, measured: Recording, calibration: Calibration, patience: Patience
) -> tuple[Recording, float, str]:
    """The run, its energy, and why it failed if it did."""
    try:
        budget = estimate_energy(
            NumbaEngine(calibration, threads=1, tolerance=1e-6),
            *(trial.network, trial.stimulus, trial.duration),
            record=list(measured.traces),
            sample_interval=trial.duration / SAMPLES,
            progress=patience.of_run(),
            max_spikes=100 * sum(measured.counts.values()) + 10_000,
        )
    except (ModelError, SimulationError) as error:  # It may be too large to meter.
        spikes = dict.fromkeys(measured.spikes, np.empty(0))
        traces = {name: np.zeros_like(volts) for name, volts in measured.traces.items()}
        return replace(measured, spikes=spikes, traces=traces), 0.0, str(error)
    return budget.recording, budget.total, ""


def _with_steps(run: Recording, step: float) -> Recording:
    """The spikes that an ideal neuron would fire on the charge that a plain membrane gathers."""
    volts = run.traces[f"{PARTNER}.v"]
    levels = step * np.arange(1, int(volts.max() / step) + 1)
    after = np.maximum.accumulate(volts).searchsorted(levels).clip(1, len(volts) - 1)
    share = (levels - volts[after - 1]) / np.maximum(volts[after] - volts[after - 1], 1e-12)
    times = run.times[after - 1] + share.clip(0, 1) * (run.times[after] - run.times[after - 1])
    return replace(run, spikes={**run.spikes, PARTNER: times})


def calm(trial: Trial, agreement: Agreement, trace: str, calibration: Calibration) -> np.ndarray:
    """The samples at which a trace is judged.

    A spike that is a little late would count as a whole reset. So a neuron's nodes that swing in
    every cycle are judged until its first spike, and its others wherever both runs have fired
    equally often.
    """
    name, _, variable = trace.partition(".")
    times, runs = agreement.transistors.times, (agreement.model, agreement.transistors)
    cell = calibration.declarations[trial.network.node(name).cell or ""]
    is_calm = np.ones(len(times), bool)
    for spikes in trial.stimulus.spikes.values() if cell.ports_of("spike_in") else ():
        is_calm &= _since(times, spikes) > 4 * trial.pace.pulse_time
    if cell.ports_of("spike_out") and (variable == "v" or _cycles(agreement.transistors, trace)):
        first = min(np.append(run.spikes[name], np.inf)[0] for run in runs)
        return is_calm & (times < first - agreement.tolerance / 2)
    if "duration" in cell.equations.parameters:  # Shipped models leave out the top of a ramp.
        measured = agreement.transistors.traces[trace]
        highest = np.maximum(measured, measured + agreement.difference(trace))
        return is_calm & (highest < 0.8 * calibration.conditions.supply)
    if name == NODE and name not in agreement.unseen:
        counts = [run.spikes[name].searchsorted(times) for run in runs]
        is_calm &= counts[0] == counts[1]
        for run in runs:
            is_calm &= _since(times, run.spikes[name]) > 2 * trial.pace.width
    return is_calm


def _cycles(run: Recording, trace: str) -> bool:
    """Whether a node covers much of its swing between two spikes, as a membrane does."""
    volts, spikes = run.traces[trace], run.spikes[trace.partition(".")[0]]
    swings = [np.ptp(part) for part in np.split(volts, run.times.searchsorted(spikes)) if len(part)]
    return bool(np.median(swings) > 0.3 * np.ptp(volts))


def _since(times: Floats, spikes: Floats) -> Floats:
    return np.asarray(times - np.append(-np.inf, spikes)[spikes.searchsorted(times)])


def summarise(results: Sequence[Result], supply: float) -> dict[str, Any]:
    """The figures over all trials, under ``kinds`` those of each kind, and the ``worst`` trial."""
    swings, each = _swings(results, supply), of_each(results, supply)
    worst = max(range(len(results)), key=lambda number: shortfall(each[number]))
    by_kind = {kind: [r for r in results if r.trial.kind == kind] for kind in KINDS}
    return _figures(results, swings) | {
        "kinds": {kind: _figures(own, swings) for kind, own in by_kind.items() if own},
        "worst": {"trial": worst, "name": str(results[worst].trial), **each[worst]},
    }


def of_each(results: Sequence[Result], supply: float) -> list[dict[str, Any]]:
    """Each trial's figures."""
    swings = _swings(results, supply)
    return [_figures([result], swings) for result in results]


def _swings(results: Sequence[Result], supply: float) -> dict[str, float]:
    return {
        trace: max(
            _LEAST_SWING * supply,
            *(
                np.ptp(np.quantile(r.agreement.transistors.traces[trace], [0.01, 0.99]))
                for r in results
                if trace in r.errors
            ),
        )
        for result in results
        for trace in result.errors
    }


def _figures(results: Sequence[Result], swings: Mapping[str, float]) -> dict[str, Any]:
    matched, spikes = np.array([r.agreement.tally(r.counted) for r in results]).T
    counts = np.array(
        [
            [len(run.spikes[r.counted[0]]) for run in (r.agreement.model, r.agreement.transistors)]
            for r in results
        ]
    )
    traces = [error / swings[trace] for r in results for trace, error in r.errors.items()]
    figures = {
        "subthreshold_rms": max(traces, default=None),
        "window_edge_error": None,
        "spike_count_error": np.abs(np.diff(counts)).sum() / max(counts[:, 1].sum(), 1),
        "spikes_matched": matched.sum() / spikes.sum() if spikes.any() else None,
        "energy_error": max(abs(r.agreement.energy_error or 0.0) for r in results),
    }
    interval = [round(float(bound), 4) for bound in matched_interval(matched, spikes)]
    return {
        name: value if value is None else round(float(value), 5) for name, value in figures.items()
    } | {
        "trials": len(results),
        "spikes": int(spikes.sum()),
        "spikes_matched_interval_95": interval,
    }


def shortfall(figures: Mapping[str, Any], margin: float = 1.0) -> float:
    """The largest error, in units of its target times `margin`. At most 1 meets them all."""
    errors = {name: figures[name] for name in _NAMES if figures[name] is not None}
    return max(
        (1 - value) / (1 - TARGETS[name])
        if name == "spikes_matched"
        else value / (margin * TARGETS[name])
        for name, value in errors.items()
    )


def failures(results: Sequence[Result]) -> list[str]:
    """The first trial that the model did not get through, in words."""
    return [f"the model fails on {r.trial}: {r.failure}" for r in results if r.failure][:1]


def misses(figures: dict[str, Any]) -> list[str]:
    """Each target that is missed, in words."""
    missed = missed_targets(figures)
    found = [text.format(figures[n], TARGETS[n]) for n, text in _NAMES.items() if n in missed]
    return found + ["no trial made a spike, so nothing shows that the model fires truly"] * (
        not figures["spikes"]
    )
