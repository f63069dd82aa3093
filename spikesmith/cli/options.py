"""Option types that commands share. Quantities check their unit and arrive as SI floats."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, Token, validators

from behavioral.errors import InputError
from behavioral.files.guard import claim_output
from behavioral.plotting import image_format_of
from behavioral.quantities import parse_quantity
from spikesmith.cli.repeats import SEPARATOR

if TYPE_CHECKING:
    from behavioral.engine import Engine

REPORT = "report.html"
_ABSOLUTE_ZERO = -273.15
_FAST_BATCH = 10_000


def quantity(unit: str, *, positive: bool = True, signed: bool = False) -> Parameter:
    """A number in `unit`: above zero, or from zero (`positive=False`), or of any sign."""

    def parse(text: str) -> float:
        value = parse_quantity(text, unit)
        if not signed and (value < 0 or (positive and value == 0)):
            raise InputError(f"must be {'above' if positive else 'at least'} 0, but is {text}")
        return value

    return _parsed_by(parse, unit)


def _parsed_by(parse: Callable[[str], float], unit: str) -> Parameter:
    def convert(hint: Any, tokens: Sequence[Token]) -> float | list[float]:
        values = [parse(text) for token in tokens for text in token.value.split(SEPARATOR)]
        return values if hint == list[float] else values[0]

    return Parameter(converter=convert, allow_leading_hyphen=True, metavar=f"<{unit}>")


def _parse_celsius(text: str) -> float:
    match = re.fullmatch(r"([-+]?[0-9]{1,4}(?:\.[0-9]*)?) ?°?C?", text.strip())
    if not match or float(match[1]) <= _ABSOLUTE_ZERO:
        raise InputError(f"expected degrees Celsius, such as 27, but got {text!r}")
    return float(match[1])


# The checks on output paths run before the work, so that a long run is not lost to a typo.
def _check_output_file(hint: object, path: Path | None) -> None:
    if path is None:
        return
    real = Path(os.path.realpath(path))
    if real.is_dir():
        raise InputError("That is a folder, but a file name is needed.")
    if real.is_file() and not os.access(real, os.W_OK):
        raise InputError(f"{path} is write-protected.")
    if real.is_file() or not path.exists():
        _check_output_folder(hint, real.parent)


def _claim(hint: object, path: Path | None) -> None:
    if path is not None:
        claim_output(path)


def _claim_report(hint: object, folder: Path | None) -> None:
    if folder is not None:
        claim_output(folder / REPORT)


def _check_output_folder(hint: object, path: Path | None) -> None:
    if path is None:
        return
    real = Path(os.path.realpath(path))
    nearest = next(part for part in (real, *real.parents) if part.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but a folder is needed.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder {nearest} is not writable.")


def page_of(path: Path) -> Path:
    """A report of one page is named as a file, or by its folder."""
    return path if path.suffix.lower() in (".html", ".htm") else path / REPORT


def _check_page(hint: object, path: Path | None) -> None:
    if path is not None:
        _check_output_file(hint, page_of(path))
        claim_output(page_of(path))


def _check_image_name(hint: object, path: Path | None) -> None:
    if path is not None:
        image_format_of(path)


def usual_sample(engine: "Engine", full: int) -> int:
    """How many cases to score unless the user says: `full` only if the engine is fast enough."""
    return full if engine.usual_batch >= _FAST_BATCH else engine.usual_batch // 2


Duration = Annotated[float, quantity("s")]
Durations = Annotated[list[float], quantity("s")]
Instant = Annotated[float, quantity("s", positive=False)]
Capacitance = Annotated[float, quantity("F")]
Conductance = Annotated[float, quantity("S")]
Current = Annotated[float, quantity("A")]
Frequency = Annotated[float, quantity("Hz")]
Voltage = Annotated[float, quantity("V", signed=True)]
PositiveVoltage = Annotated[float, quantity("V")]
Celsius = Annotated[float, _parsed_by(_parse_celsius, "°C")]
CelsiusList = Annotated[list[float], _parsed_by(_parse_celsius, "°C")]
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**63))]
Corner = Annotated[str, Parameter(metavar="<tt|ss|ff|sf|fs>")]

NetworkFile = Annotated[Path, Parameter(help="A network file (JSON).")]
CalibrationFile = Annotated[
    Path | None, Parameter(help="A file from `calibrate`. Default: the shipped one.")
]
ProcessName = Annotated[
    str | None,
    Parameter(help="sky130, gf180 or a process's TOML file. Default: the calibration's, sky130."),
]
MixProcesses = Annotated[
    bool, Parameter(help="Allow cells of several processes in one network.", show_default=False)
]
LayoutFolder = Annotated[
    Path | None, Parameter(help="Run the extracted netlist of the layout in this folder.")
]
Workers = Annotated[Count | None, Parameter(help="Cores to use. Default: all.")]
Scheduler = Annotated[str | None, Parameter(help="Run on the Dask cluster at this address.")]
Json = Annotated[bool, Parameter(help="Print one JSON object in SI units.", show_default=False)]
# An option of these types can overwrite neither an input of its command nor another output.
OutputFile = Annotated[Path, Parameter(validator=(_check_output_file, _claim))]
OutputFolder = Annotated[Path, Parameter(validator=(_check_output_folder, _claim_report))]
OutputPage = Annotated[Path, Parameter(validator=_check_page)]
CheckpointFile = Annotated[Path, Parameter(validator=_check_output_file)]
PlotFile = Annotated[
    Path | None,
    Parameter(
        validator=(_check_output_file, _check_image_name, _claim),
        help="Save a plot here (.png, .svg or .pdf).",
    ),
]
