"""The `compare` command."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from behavioral.errors import InputError
from behavioral.quantities import format_quantity
from spikesmith.cli.engine_options import EngineOptions
from spikesmith.cli.options import Duration, Json, NetworkFile, PlotFile
from spikesmith.cli.output import emit, save_plot, text_table
from spikesmith.cli.progress import show_progress
from spikesmith.cli.run import SpikesFile, load_run
from spikesmith.engines import EngineName

if TYPE_CHECKING:
    from behavioral.engine import Engine
    from circuits.calibrate.agreement import Agreement

_ROWS_SHOWN = 10


@Parameter(name="*", group="Circuit options")
@dataclass(frozen=True, kw_only=True)
class PairOptions(EngineOptions):
    engine: Annotated[
        EngineName | None,
        Parameter(help="The engine under test. Default: numba, or fastspice with no calibration."),
    ] = None
    against: Annotated[
        EngineName | None,
        Parameter(help="The reference. Default: fastspice for equations, ngspice for fastspice."),
    ] = None

    def named(self, name: EngineName, *, is_extracted: bool = False) -> "Engine":
        transistors = self.transistors * (name == "cosim")
        layout = self.layout if is_extracted else None
        return replace(self, engine=name, transistors=transistors, layout=layout).build()

    def with_layout(self) -> "tuple[Engine, Engine]":
        """The reference runs the layout, unless only the engine under test can."""
        against = self.against or ("ngspice" if self.engine == "ngspice" else "fastspice")
        is_solver = against in ("fastspice", "ngspice")
        name = self.engine or (against if is_solver else "fastspice")
        return self.named(name, is_extracted=not is_solver), self.named(
            against, is_extracted=is_solver
        )


def compare(
    network: NetworkFile,
    /,
    *,
    spikes: SpikesFile,
    duration: Duration,
    record: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    tolerance: Duration | None = None,
    plot: PlotFile = None,
    options: PairOptions = PairOptions(),
    json: Json = False,
) -> None:
    """Run a network on two engines, and show which spikes differ and where the runs first part.

    With --layout, the schematic is held against the extracted netlist.

    Parameters
    ----------
    duration
        How long to simulate.
    record
        A trace to plot, as NODE.VARIABLE. Repeatable. Default: those nearest to where they part.
    tolerance
        How far apart two spikes may be and still match. Default: 5% of a typical timer's duration.
    """
    from behavioral.cells.cell import own_cells
    from circuits.calibrate import agreement
    from circuits.calibrate.agreement.ladder import usual_engine

    if options.transistors and "cosim" not in (options.engine, options.against):
        raise InputError("--transistors needs cosim as --engine or as --against")
    loaded, stimulus = load_run(network, spikes, duration)
    options.note_if_no_cells(loaded)
    against = options.named(options.against) if options.against else None
    if options.layout:
        engine, against = options.with_layout()
    elif options.engine:
        engine = options.named(options.engine)
    else:
        cells = tuple(own_cells(options.cell).values())
        engine = usual_engine(loaded, options.load_calibration(), options.conditions(), cells)
    result = agreement.compare(
        loaded,
        stimulus,
        duration,
        engine,
        against,
        record or None,
        options.mismatch_seed,
        tolerance=tolerance,
        progress=show_progress,
    )
    save_plot(result, plot)
    emit(json, result.as_dict(), "\n".join(_summary(result)) + _details(result))


def _summary(result: "Agreement") -> list[str]:
    tested, reference = result.engines
    pairs, total = result.tally()
    at_outputs = "{} of {} at the outputs".format(*result.tally(result.transistors.outputs))
    lines = [
        f"{tested} against {reference}: {pairs} of {total} spikes match within "
        f"{format_quantity(result.tolerance, 's')} ({at_outputs})."
        if total
        else f"Neither {tested} nor {reference} gives a spike."
    ]
    if result.energy_error is not None:
        joules = (
            format_quantity(e or 0.0, "J") for e in (result.model_energy, result.transistors.energy)
        )
        lines.append(f"Energy: {' against '.join(joules)} ({result.energy_error:+.1%}).")
    if first := result.first_difference:
        other = reference if first.engine == tested else tested
        partner = "never does" if first.nearest is None else f"does at {_time(first.nearest)}"
        lines.append(
            f"They first part at node '{first.node}': {first.engine} fires it at "
            f"{_time(first.time)}, and {other} {partner}."
        )
    return lines


def _details(result: "Agreement") -> str:
    if not result.differences:
        return ""
    rows = [
        [node, _time(time), engine, "none" if nearest is None else _time(nearest)]
        for node, time, engine, nearest in result.differences[:_ROWS_SHOWN]
    ]
    table = text_table(["node", "spike", "only on", "nearest on the other"], rows)
    rest = len(result.differences) - len(rows)
    return f"\n\n{table}" + (f"\n... and {rest} more (--json gives all)" if rest else "")


def _time(seconds: float) -> str:
    return format_quantity(seconds, "s", 5)
