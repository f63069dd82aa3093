"""Commands for the SLIF paper's equations."""

import math

from behavioral.quantities import format_quantity
from spikesmith.cli.options import (
    REPORT,
    Capacitance,
    Conductance,
    Duration,
    Durations,
    Json,
    OutputFolder,
    PlotFile,
    PositiveVoltage,
    Voltage,
)
from spikesmith.cli.output import emit, save_plot, save_report, text_table
from spikesmith.cli.progress import show_progress


def curve(
    *,
    c_m: Capacitance,
    g_l: Conductance,
    tau_s: Duration,
    g_max: Conductance = 100e-12,
    v_rest: Voltage = -65e-3,
    e_s: Voltage = 0.0,
    ist: Durations | None = None,
    margin: PositiveVoltage = 1e-4,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """The peak voltage of the paper's SLIF after two spikes, against their interval.

    Parameters
    ----------
    c_m
        Membrane capacitance.
    g_l
        Leak conductance.
    tau_s
        Time constant of the synapse.
    g_max
        Conductance at which the synapse saturates.
    v_rest
        Resting potential.
    e_s
        Reversal potential of the synapse.
    ist
        An inter-spike timing. Repeatable. Default: a range around the favourite.
    margin
        The timewidth is measured this far below the highest peak.
    """
    from behavioral.slif.curve import ist_curve
    from behavioral.slif.neuron import Slif

    result = ist_curve(Slif(c_m, g_l, tau_s, g_max, v_rest, e_s), ist, margin)
    save_plot(result, plot)
    shape = result.selectivity
    rows = [
        (format_quantity(interval, "s", 4), format_quantity(peak, "V", 6))
        for interval, peak in zip(result.ists, result.peaks, strict=True)
    ]
    width = "undefined: the amplitude is below the margin"
    if math.isfinite(shape.timewidth):
        width = "{} ({} to {})".format(
            *(
                format_quantity(float(time), "s")
                for time in (shape.timewidth, shape.low, shape.high)
            )
        )
    emit(
        json,
        {
            "ist_s": result.ists,
            "peak_v": result.peaks,
            "favourite_ist_s": shape.favourite_ist,
            "timewidth_s": shape.timewidth,
            "window_s": [shape.low, shape.high],
            "amplitude_v": shape.amplitude,
        },
        f"{text_table(('IST', 'peak'), rows)}\n\n"
        f"favourite IST  {format_quantity(float(shape.favourite_ist), 's', 4)}\n"
        f"amplitude      {format_quantity(float(shape.amplitude), 'V')}\n"
        f"timewidth      {width}",
    )


def inverse(
    *,
    ist: Duration,
    width: Duration,
    g_max: Conductance = 100e-12,
    v_rest: Voltage = -65e-3,
    e_s: Voltage = 0.0,
    plot: PlotFile = None,
    json: Json = False,
) -> None:
    """The SLIF with this favourite interval and window width that has the largest margin.

    Parameters
    ----------
    ist
        The favourite inter-spike timing.
    width
        The width of the range of intervals that fire the neuron.
    g_max
        Conductance at which the synapse saturates.
    v_rest
        Resting potential.
    e_s
        Reversal potential of the synapse.
    """
    from behavioral.slif.inverse import slif_for_window

    design = slif_for_window(ist, width, g_max, v_rest, e_s)
    save_plot(design, plot)
    values, shape = design.neuron.values(), design.curve.selectivity
    figures = [
        ("c_m", values["c_m"], "F"),
        ("g_l", values["g_l"], "S"),
        ("tau_s", values["tau_s"], "s"),
        ("threshold", design.threshold, "V"),
        ("margin", design.margin, "V"),
        ("low", float(shape.low), "s"),
        ("high", float(shape.high), "s"),
    ]
    keys = {"F": "f", "S": "siemens", "s": "s", "V": "v"}
    rows = [(name, format_quantity(value, unit, 6)) for name, value, unit in figures]
    emit(
        json,
        {f"{name}_{keys[unit]}": value for name, value, unit in figures},
        text_table(("quantity", "value"), rows),
    )


def figures(*, out: OutputFolder, json: Json = False) -> None:
    """Regenerate the SLIF paper's Figures 2 to 6, test its claims, and add the transistors' curve.

    Parameters
    ----------
    out
        The folder for report.html.
    """
    from spikesmith.slif_report import slif_report

    report, claims = slif_report(show_progress)
    path = out / REPORT
    lines = [f"{claim.paper}: {claim.holds}\n    {claim.ours}" for claim in claims]
    save_report(out, lambda: report)
    emit(
        json,
        {"report": path, "claims": [claim._asdict() for claim in claims]},
        "\n".join([*lines, f"\nReport: {path}"]),
    )
