"""What `calibrate --cell` prints: the verdict first, then the score, and then the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spikesmith.cli.output import emit, save_plot, text_table

if TYPE_CHECKING:
    from behavioral.calibration import Calibration
    from behavioral.calibration.cell_part import CellCalibration

_COLUMNS = {
    "spikes_matched": "matched",
    "spike_count_error": "count error",
    "subthreshold_rms": "trace error",
    "energy_error": "energy error",
}


def report(calibration: "Calibration", name: str, out: Path, plot: Path | None, json: bool) -> None:
    """A model that misses gets a plot of its worst trial, even unasked."""
    from behavioral.brian2_engine.script import brian2_script
    from circuits.calibrate.own.calibrate import worst_trial

    entry = calibration.cells[name]
    if entry.misses:
        plot = plot or out.with_name(f"{out.stem}_worst_trial.png")
    if plot:
        save_plot(worst_trial(calibration, name), plot)
    script = brian2_script(entry.cell.equations, calibration.parameters(name))
    knobs = ", ".join(f"{key} = {knob.default:g}" for key, knob in entry.cell.knobs.items())
    verdict = _verdict(entry)
    lines = [
        *verdict,
        *[f"{plot} shows the worst trial: {entry.score['worst']['name']}."] * bool(plot),
    ]
    lines += ["", _table(entry.score), ""]
    if entry.form:
        nodes = ", ".join(f"{node} ({key})" for key, node in entry.cell.probes.items())
        lines.append(f"Form: {entry.form}. Slow nodes: {nodes or 'none'}.")
    if entry.at_bounds:
        lines.append(f"Parameters at a bound: {', '.join(entry.at_bounds)}.")
    lines += [f"The model for Brian2{f', with {knobs}' * bool(knobs)}:", "", script]
    lines += [
        f"Wrote {out} ({calibration.conditions}), which holds {', '.join(calibration.cells)}."
    ]
    result = {"held_out": calibration.held_out, "calibration": out, "misses": entry.misses}
    result |= {"form": entry.form or None, "brian2_script": script, "plot": plot}
    emit(json, result, "\n".join([*lines, verdict[0]]))


def _verdict(entry: "CellCalibration") -> list[str]:
    model = f"The model of cell '{entry.cell.name}'"
    if not entry.misses:
        return [f"{model} meets every target against ngspice."]
    use = "It will be used all the same, as you asked."
    if not entry.accepted:
        use = "Equations will not run it, unless you calibrate with --accept-misses."
    hint = ["Take `model` out of the declaration, and one will be found."] * (not entry.form)
    return [f"{model} MISSES its targets.", *(f"- {miss}" for miss in entry.misses), use, *hint]


def _table(score: Mapping[str, Any]) -> str:
    from circuits.calibrate.held_out import TARGETS

    def shares(figures: Mapping[str, Any]) -> list[str]:
        return ["none" if figures[key] is None else f"{figures[key]:.2%}" for key in _COLUMNS]

    kinds = {**score["kinds"], "all": score}.items()
    rows = [[kind, each["trials"], each["spikes"], *shares(each)] for kind, each in kinds]
    rows.append(["target", "", "", *(f"{TARGETS[key]:.0%}" for key in _COLUMNS)])
    table = text_table(["against ngspice", "trials", "spikes", *_COLUMNS.values()], rows)
    interval = "{:.1%} to {:.1%}".format(*score["spikes_matched_interval_95"])
    return f"{table}\nThe 95% interval of the share that matches is {interval}."
