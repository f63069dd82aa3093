"""The demo's results as one page."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from behavioral.calibration import default_calibration
from behavioral.cells.process import default_process
from behavioral.plotting import MODEL_COLOR, TRANSISTOR_COLOR, label_axis, new_figure
from behavioral.quantities import format_quantity
from circuits.area import estimate_area
from circuits.calibrate.held_out import TARGETS, missed_targets, summarise
from spikesmith.demo import CARRIER, LEVEL_DBM, Demo, FromAntenna, Outcome
from spikesmith.report import Report
from wur.detection import Detection

_MEASURES = {
    "subthreshold_rms": "Subthreshold RMS error, of the threshold",
    "window_edge_error": "Window edge error",
    "spike_count_error": "Spike count error",
    "spikes_matched": "Spikes matched in time",
    "energy_error": "Energy error",
}
_LABELLED_ROWS = 24


def verdicts(demo: Demo) -> list[str]:
    """The findings, one sentence each."""
    missed = missed_targets(summarise(demo.scores))
    lines = [
        f"The calibration misses its targets for: {', '.join(missed)}."
        if missed
        else "The calibration agrees with the transistors in ngspice."
    ]
    pairs, total = np.sum([each.tally() for each in demo.confirmations.values()], axis=0)
    lines.append(f"On a sample, fastspice matches {pairs} of {total} spikes of ngspice.")
    for outcome in demo.outcomes:
        counts = ", ".join(
            f"{len(one.wakes)} on {name}" for name, one in outcome.detections.items()
        )
        remark = (
            "as expected" if outcome.as_expected else f"NOT the {outcome.trial.expected} expected"
        )
        lines.append(f"Wakes for the {outcome.trial.name}: {counts}, {remark}.")
    if antenna := demo.antenna:
        lines.append(
            f"Wakes from the antenna, for both packets at {LEVEL_DBM:g} dBm: "
            f"{len(antenna.equations.wakes)} on numba, {len(antenna.transistors.wakes)} on "
            f"fastspice, {'as' if antenna.as_expected else 'NOT as'} expected."
        )
    return lines


def demo_report(demo: Demo) -> Report:
    report = Report("One receiver, on transistors and on equations")
    report.text(demo.story).text(" ".join(verdicts(demo)))
    if demo.antenna:
        _add_antenna(report, demo.antenna)
    _add_wakes(report, demo)
    _add_calibration(report, demo)
    _add_confirmation(report, demo)
    _add_energy(report, demo)
    return report.heading("Limits").text(
        f"Everything here is simulated: {default_process().name} transistors with no layout "
        "parasitics and no device noise. Only a run from the antenna counts a front end's power; "
        "the others start at an ideal encoder."
    )


def _add_antenna(report: Report, antenna: FromAntenna) -> None:
    circuit = antenna.transistors
    assert circuit.recording is not None
    power = (circuit.recording.energy or 0.0) / circuit.recording.duration
    report.heading("From the antenna to the wake").text(
        f"Both packets reach a 50 Ω antenna at {format_quantity(CARRIER, 'Hz', 6)}, with "
        f"{LEVEL_DBM:g} dBm in each pulse. A passive detector, an amplifier and a slicer turn them "
        "into spikes. ngspice has measured the detector under the carrier, and fastspice runs the "
        f"rest of the chip, which draws {format_quantity(power, 'W')} meanwhile. It wakes at "
        f"{_wake_times(circuit)}, and its equations at {_wake_times(antenna.equations)}."
    )
    report.figure(circuit.plot(), "On transistors: the right packet, and then the wrong one.")


def _add_wakes(report: Report, demo: Demo) -> None:
    report.heading("Wakes")
    count = len(demo.wakes)
    report.figure(
        demo.overview.plot(),
        "The envelope becomes spikes, which climb a chain of interval filters. The whole capture "
        f"gives {count} wake{'' if count == 1 else 's'} on numba.",
    )
    engines = list(demo.outcomes[0].detections)
    rows = [
        [outcome.trial.name, *(_wake_times(outcome.detections.get(name)) for name in engines)]
        for outcome in demo.outcomes
    ]
    report.table(["Wake time", *engines], rows)
    report.figure(_raster(demo), "The spike of each stage, on transistors and on Brian2.")


def _wake_times(found: Detection | None) -> str:
    if found is None:
        return "not run"
    return ", ".join(format_quantity(wake, "s", 6) for wake in found.wakes) or "no wake"


def _raster(demo: Demo) -> Figure:
    network = demo.receiver.network
    stages = [name for name, _ in demo.receiver.description.stages if name in network.node_index]
    names = list(dict.fromkeys([*stages, *network.outputs]))
    figure, panels = new_figure(1, len(demo.outcomes), (10, 4), sharey=True, squeeze=False)
    for axes, outcome in zip(panels[0], demo.outcomes, strict=True):
        _draw_spikes(axes, outcome, names)
        axes.set(
            title=outcome.trial.name,
            xlim=(outcome.trial.start, outcome.trial.end + outcome.transistors.duration / 4),
        )
        label_axis(axes.xaxis, "Time", "s")
        axes.locator_params(axis="x", nbins=6)
    labelled = slice(None, None, -(1 + len(names) // _LABELLED_ROWS))
    panels[0, 0].set_yticks(range(len(names))[labelled], names[labelled])
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def _draw_spikes(axes: Axes, outcome: Outcome, names: list[str]) -> None:
    circuit, model = outcome.detections["fastspice"], outcome.detections["brian2"]
    for found, label, marker, color in (
        (circuit, "transistors (fastspice)", "o", TRANSISTOR_COLOR),
        (model, "model (Brian2)", "x", MODEL_COLOR),
    ):
        assert found.recording is not None
        trains = [found.recording.spikes[name] + found.origin for name in names]
        rows = np.repeat(range(len(names)), list(map(len, trains)))
        axes.plot(np.concatenate(trains), rows, marker, color=color, mfc="none", ms=8, label=label)


def _add_calibration(report: Report, demo: Demo) -> None:
    calibration, now = default_calibration(), summarise(demo.scores)
    report.heading("The model against transistors in ngspice")
    report.text(
        f"The shipped calibration is for {calibration.conditions}. The short check was run just "
        "now; the full one when the calibration was made. Both use filters and spike trains that "
        "no fit saw."
    )
    columns = (now, calibration.held_out.get("physics", {}))
    rows = [
        [
            label,
            *("not run" if each.get(key) is None else f"{each[key]:.2%}" for each in columns),
            f"{'≥' if key == 'spikes_matched' else '≤'} {TARGETS[key]:.0%}",
        ]
        for key, label in _MEASURES.items()
    ]
    rows.append(["Spikes compared", *(each.get("spikes", 0) for each in columns), ""])
    report.table(("", "Short check", "Full check", "Target"), rows)
    captions = {
        "slif": "A single SLIF: the synapse's timer, and the membrane that it charges.",
        "window": "A window filter: every spike restarts one timer for each edge.",
    }
    for score in demo.scores:
        report.figure(score.agreement.plot(), captions[score.case.name])
    figure, axes = new_figure(size=(7.5, 3.6))
    demo.model_curve.draw(axes, "-")
    demo.transistor_curve.draw(axes, "o")
    report.figure(
        figure,
        "The IST curve, from the model (lines) and from fastspice (dots). A saturating synapse "
        "favours one interval; the control, which cannot saturate, has no lower edge.",
    )


def _add_confirmation(report: Report, demo: Demo) -> None:
    report.heading("fastspice against ngspice").text(
        "fastspice solves the same transistors as ngspice, from tables of their currents and "
        "charges. These runs were made on both, and the spikes of every cell were compared."
    )
    rows = [
        [
            name,
            "{} of {}".format(*each.tally()),
            format_quantity(each.tolerance, "s"),
            f"{each.energy_error:+.2%}",
        ]
        for name, each in demo.confirmations.items()
    ]
    report.table(("", "Spikes matched", "Within", "Energy error"), rows)


def _add_energy(report: Report, demo: Demo) -> None:
    budget = demo.outcomes[0].model_energy
    listening = (budget.bias + budget.static) / budget.duration
    report.heading("Energy").text(
        f"The receiver takes {estimate_area(demo.receiver.network)}. By the model it listens "
        f"to a silent channel on {format_quantity(listening, 'W')}, bias included."
    )
    rows = []
    for outcome in demo.outcomes:
        measured, modelled = outcome.transistors.energy or 0.0, outcome.model_energy.total
        energies = (format_quantity(energy, "J") for energy in (measured, modelled))
        over = format_quantity(outcome.transistors.duration, "s")
        rows.append((outcome.trial.name, over, *energies, f"{modelled / measured - 1:+.1%}"))
    report.table(("", "Over", "Supply integral (fastspice)", "Model", "Error"), rows)
    report.figure(budget.plot(), f"Where the energy of the {demo.outcomes[0].trial.name} goes.")
