"""The `layout` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from behavioral.errors import SpikesmithError
from spikesmith.cli.options import Json, NetworkFile, OutputFolder, ProcessName
from spikesmith.cli.output import emit, note
from spikesmith.cli.progress import show_progress

if TYPE_CHECKING:
    from circuits.layout.check import LayoutCheck

_SHOWN = 5


def layout(
    network: NetworkFile,
    /,
    *,
    out: OutputFolder,
    check: Annotated[bool, Parameter(show_default=False)] = False,
    process: ProcessName = None,
    json: Json = False,
) -> None:
    """Draw a network of shipped cells as a chip: its GDS, its netlist, a picture and its area.

    Parameters
    ----------
    out
        The folder for NAME.gds, NAME.spice and NAME.png, where NAME.json is the network.
    check
        Run Magic's full rules, LVS and extraction, with the PDK that PDK_ROOT names.
    """
    from behavioral.cells.process import Process, default_process
    from behavioral.network import Network
    from circuits.layout.files import LayoutFiles
    from circuits.layout.layout import draw_layout
    from circuits.layout.technology import technology_of
    from circuits.layout.tools import find_tools

    chosen, loaded = Process.load(process) if process else default_process(), Network.load(network)
    if check:
        find_tools(technology_of(chosen))
    drawn = draw_layout(loaded, network.stem, chosen, show_progress)
    files = LayoutFiles(Path(out) / f"{drawn.name}.gds")
    paths = {"gds": files.gds, "netlist": files.netlist, "picture": files.picture}
    lines = [
        f"{drawn.width * 1e6:g} × {drawn.height * 1e6:g} µm, {drawn.area * 1e6:.3g} mm², "
        f"{drawn.mosfets:,} MOSFETs. Pins: {' '.join(drawn.pins)}"
    ]
    found = None
    if check:
        found = drawn.save_checked(out, show_progress)
        paths |= {"extracted": files.extracted, "drc_report": files.drc_report}
        paths |= {"lvs_report": files.lvs_report}
        lines += _verdict(found)
    else:
        drawn.save(out)
    for net, farads in list(drawn.overloads.items())[:_SHOWN]:
        note(f"The wiring on {net} is {farads * 1e15:.1f} fF more than its capacitor can give up.")
    lines.append(f"Wrote {', '.join(path.name for path in paths.values())} in {out}.")
    emit(json, drawn.as_dict() | paths | (found.as_dict() if found else {}), "\n".join(lines))
    if found and not found.is_clean:
        raise SpikesmithError(
            f"the layout fails its check: see {files.drc_report} and {files.lvs_report}"
        )


def _verdict(found: "LayoutCheck") -> list[str]:
    rules = [f"  {len(places)} × {rule}" for rule, places in found.violations.items()]
    lvs = "matches" if found.lvs_matches else f"does not match: {'; '.join(found.lvs_faults)}"
    return [f"Design rules: {found.drc_violations} violations.", *rules[:_SHOWN], f"LVS {lvs}."]
