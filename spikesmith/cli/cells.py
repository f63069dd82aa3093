"""Commands for cells: calibrating them, measuring them and sizing filters."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.quantities import format_quantity, parse_quantity
from spikesmith.cli.engine_options import ConditionOptions
from spikesmith.cli.options import CalibrationFile, Duration, Json, OutputFile, PlotFile, quantity
from spikesmith.cli.output import emit, save_plot, text_table
from spikesmith.cli.own_cell import report
from spikesmith.cli.progress import show_progress

if TYPE_CHECKING:
    from collections.abc import Mapping


def calibrate(
    *,
    out: OutputFile,
    cell: Path | None = None,
    accept_misses: Annotated[bool, Parameter(negative="")] = False,
    plot: PlotFile = None,
    options: ConditionOptions = ConditionOptions(),
    json: Json = False,
) -> None:
    """Measure the cells in ngspice, fit their models, and score them on held-out runs.

    Parameters
    ----------
    out
        The calibration to write.
    cell
        The TOML declaration of your own cell, to add to the shipped ones or to --calibration.
        If it has no model, one is found.
    accept_misses
        Let equations run your cell even if its model misses the targets.
    plot
        A file for the plot of your cell's worst trial.
    """
    from behavioral.cells.cell import Cell
    from circuits.calibrate.calibrate import calibrate

    if cell is None and (accept_misses or plot):
        raise InputError("--accept-misses and --plot are for your own cell: give it with --cell")
    declared = None if cell is None else Cell.load(cell)
    job = options.conditions(), declared, options.load_calibration(), show_progress
    result = calibrate(*job, accept_misses=accept_misses)
    result.save(out)
    if declared is not None:
        return report(result, declared.name, out, plot, json)
    text = f"Wrote {out} ({result.conditions}).\n\n{_describe_held_out(result.held_out)}"
    emit(json, {"held_out": result.held_out, "calibration": out}, text)


def random_networks_table(summary: "Mapping[str, Any]") -> str:
    """The agreement on random networks, by kind and over all."""
    rows = [
        [
            *(kind, each["networks"], each["spikes"], _share(each["spikes_matched"])),
            "{:.1%} to {:.1%}".format(*each["spikes_matched_interval_95"]),
            *(_share(each[name]) for name in ("spike_count_error", "energy_error")),
        ]
        for kind, each in {**summary["kinds"], "all": summary}.items()
    ]
    header = "kind", "networks", "spikes", "matched", "95% CI", "count error", "worst energy error"
    return text_table(header, rows)


def _share(value: float | None) -> str:
    return "none" if value is None else f"{value:.2%}"


def _describe_held_out(held_out: "Mapping[str, Any]") -> str:
    from circuits.calibrate.held_out import TARGETS, missed_targets

    parts = []
    if drawn := held_out.get("random_networks"):
        parts += ["Random networks, against fastspice:", random_networks_table(drawn), ""]
    if levels := [level for level in ("physics", "slif", "lif") if level in held_out]:
        rows = [
            [name.replace("_", " "), f"{target:.0%}", *(_share(held_out[m][name]) for m in levels)]
            for name, target in TARGETS.items()
        ]
        physics = held_out["physics"]
        low, high = physics["spikes_matched_interval_95"]
        parts += [
            text_table(["filters, against ngspice", "target", *levels], rows),
            f"The physics model's match is over {physics['spikes']} spikes "
            f"(95% CI {low:.1%} to {high:.1%}).",
            f"Targets missed: {', '.join(missed_targets(physics)) or 'none'}.",
        ]
    if errors := [e for cell in held_out["between_grid_points"].values() for e in cell.values()]:
        parts.append(f"Times and currents between grid points are within {max(errors):.2%}.")
    parts.append(f"Parameters at a bound: {', '.join(held_out['at_bounds']) or 'none'}.")
    return "\n".join(parts)


def design(
    *,
    low: Duration,
    high: Duration,
    out: OutputFile,
    kind: Literal["window", "slif"] = "window",
    calibration: CalibrationFile = None,
    json: Json = False,
) -> None:
    """Size a filter of cells that fires on spikes from --low to --high after the one before.

    Parameters
    ----------
    low
        The shortest interval that fires.
    high
        The longest interval that fires.
    out
        The network to write.
    kind
        Two timers and a gate, which survives corners, or the paper's single SLIF.
    """
    from behavioral.ist import design_slif, design_window

    loaded = ConditionOptions(calibration=calibration).load_calibration()
    network = (design_window if kind == "window" else design_slif)(low, high, loaded)
    network.save(out)
    rows = [
        [node.name, node.cell, ", ".join(f"{k} {v:.4g}" for k, v in node.values.items())]
        for node in network.nodes
    ]
    knobs = {node.name: node.values for node in network.nodes}
    text = f"Wrote {out}.\n{text_table(['node', 'cell', 'knobs'], rows)}"
    emit(json, {"network": out, "low_s": low, "high_s": high, "knobs": knobs}, text)


def neuron(
    cell: Annotated[str, Parameter(help="neuron, soma (0.2 V), or a TOML declaration.")] = "neuron",
    /,
    *,
    current: Annotated[list[float] | None, quantity("A")] = None,
    knob: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    plot: PlotFile = None,
    options: ConditionOptions = ConditionOptions(),
    json: Json = False,
) -> None:
    """Measure a neuron's f-I curve, energy per spike and static power in ngspice.

    Parameters
    ----------
    current
        An input current. Repeatable. Default: 1 pA to 1 nA.
    knob
        A knob's value, as NAME=VALUE. Repeatable.
    """
    from circuits.calibrate.firing import SOMA_SUPPLY, find_neuron, firing_curve

    declared = find_neuron(cell)
    conditions = options.conditions()
    if cell == "soma" and options.supply is None:
        conditions = replace(conditions, supply=SOMA_SUPPLY)
    if bare := [setting for setting in knob if "=" not in setting]:
        raise InputError(f"--knob needs NAME=VALUE, such as capacitance=200fF, but got {bare[0]!r}")
    texts = dict(setting.partition("=")[::2] for setting in knob)
    declared.knob_values(dict.fromkeys(texts.keys() - declared.knobs.keys(), 1.0))
    knobs = {name: parse_quantity(text, declared.knobs[name].unit) for name, text in texts.items()}
    curve = firing_curve(declared, conditions, knobs, current or (), show_progress)
    save_plot(curve, plot)
    columns = curve.currents, curve.rates, curve.settled_rates, curve.energies, curve.powers
    units = "A", "Hz", "Hz", "J", "W"
    rows = [
        [format_quantity(v, u, 3) if v > 0 else "-" for u, v in zip(units, row, strict=True)]
        for row in zip(*columns, strict=True)
    ]
    table = text_table(["current", "first rate", "settled rate", "energy per spike", "power"], rows)
    static, bias = (format_quantity(p, "W", 3) for p in (curve.static_power, curve.bias_power))
    result = {
        "currents_a": curve.currents,
        "rates_hz": curve.rates,
        "first_rates_hz": curve.rates,
        "settled_rates_hz": curve.settled_rates,
        "energy_per_spike_j": curve.energies,
        "power_w": curve.powers,
        "static_power_w": curve.static_power,
        "bias_power_w": curve.bias_power,
    }
    emit(json, result, f"{declared.name} at {conditions}: static {static}, bias {bias}\n{table}")
