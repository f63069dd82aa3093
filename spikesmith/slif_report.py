"""The report on the SLIF paper."""

import numpy as np
from matplotlib.figure import Figure

from behavioral.cells.process import default_process
from behavioral.plotting import new_figure
from behavioral.progress import Progress, no_progress
from behavioral.quantities import format_quantity
from behavioral.slif.claims import AGREEMENT, Claim, check_claims
from behavioral.slif.curve import ist_curve
from behavioral.slif.neuron import Slif
from behavioral.slif.on_cells import cell_curve, paired_neurons
from behavioral.slif.pairs import simulate_pairs
from behavioral.slif.paper import MICROSECOND, MILLISECOND, REFERENCE, parameter_maps, plot_maps
from circuits.area import estimate_area
from circuits.errors import NgspiceMissingError
from spikesmith.engines import make_engine
from spikesmith.report import Report


def slif_report(progress: Progress = no_progress) -> tuple[Report, list[Claim]]:
    """The paper's Figures 2 to 6 and its claims, then the same experiment on transistors."""
    engine = make_engine("numba")
    progress("SLIF paper", 0, 3)
    traces = simulate_pairs(engine, MILLISECOND, [np.inf, 0.5e-3, 3e-3, 7e-3])
    ists = np.linspace(0.2e-3, 12e-3, 60)
    slow, fast = (
        simulate_pairs(engine, MILLISECOND, ists),
        simulate_pairs(engine, MICROSECOND, ists / 1000),
    )
    progress("SLIF paper", 1, 3)
    maps = parameter_maps()
    claims = check_claims(slow, maps)
    progress("SLIF paper", 2, 3)
    peak_error = format_quantity(max(slow.peak_error, fast.peak_error), "V", 2)

    report = Report("The saturating-synapse neuron")
    report.text(
        "After Marthe, Goursaud, Cazé and Clavier, “On exploiting the synaptic interaction "
        "properties to obtain frequency-specific neurons”. The paper gives no parameters for its "
        "Figures 2 to 4 and no membrane area, so those are ours."
    )
    report.heading("Claims").table(("The paper", "Measured", "Holds"), claims)
    report.text(f"A trend holds if {AGREEMENT:.0%} of the steps between map points follow it.")
    report.heading("Figures 2 to 4: two spikes")
    report.figure(traces.plot(), f"Figure 2. Membrane voltage; {_describe(MILLISECOND)}.")
    report.figure(
        slow.plot_peaks(),
        "Figure 3. Peak against IST. The dashed threshold is 0.1 mV below the highest peak. The "
        f"line is exact; the dots, from the numba engine, are within {peak_error} in both figures.",
    )
    report.figure(fast.plot_peaks(), f"Figure 4. The same with {_describe(MICROSECOND)}.")
    report.heading("Figures 5 and 6: two parameters at a time")
    report.figure(
        plot_maps(maps, "amplitude", "timewidth"),
        f"Figure 5. Amplitude and timewidth around {_describe(REFERENCE)}. In the grey regions "
        "the amplitude is below 0.1 mV, so every interval passes and there is no timewidth.",
    )
    report.figure(plot_maps(maps, "favourite_ist"), "Figure 6. Favourite IST.")
    report.heading("The same experiment on transistors")
    try:
        report.figure(*transistor_figure(progress))
    except NgspiceMissingError as error:
        report.text(f"Left out. {error}")
    return report, claims


def transistor_figure(progress: Progress = no_progress) -> tuple[Figure, str]:
    """The paper's curve beside that of the cells, and a caption."""
    favourite = float(MILLISECOND.selectivity().favourite_ist)
    ists = favourite * np.array([0.05, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4])
    circuit = cell_curve(make_engine("ngspice"), favourite, ists, progress)
    model = cell_curve(make_engine("numba"), favourite, ists)
    figure, (paper, cells) = new_figure(1, 2, (11, 3.8))
    ist_curve(MILLISECOND).draw(paper, ists.max())
    paper.set_title("The paper's equations")
    model.draw(cells, "-")
    circuit.draw(cells, "o")
    cells.set_title(f"{default_process().name} cells")
    error = np.abs([model.saturating - circuit.saturating, model.control - circuit.control]).max()
    return figure, (
        "One saturating synapse gives a peak at the favourite IST, as in the paper; the sides are "
        "straight because synapse and leak are constant currents. The control takes each spike "
        "through a synapse of its own, so nothing saturates and there is no lower edge. The "
        f"calibrated model is within {format_quantity(error, 'V', 2)} of ngspice. With their "
        f"bias, the two neurons take {estimate_area(paired_neurons(favourite))}."
    )


def _describe(neuron: Slif) -> str:
    values = neuron.values()
    return ", ".join(
        f"{symbol} {format_quantity(values[name], unit, 4)}"
        for symbol, name, unit in (("Cm", "c_m", "F"), ("gL", "g_l", "S"), ("τs", "tau_s", "s"))
    )
