"""Writing a chip as GDS, and reading one back as a single flat cell."""

from datetime import datetime
from pathlib import Path
from typing import Any

import gdstk
import numpy as np

from behavioral.errors import InputError
from behavioral.files.guard import note_input
from circuits.layout.chip import Chip
from circuits.layout.shapes import Shapes
from circuits.layout.technology import Technology

FLAT_CELL = "chip"
_MICRONS = 1000
_INSTANCE_NAME = 61
"""The property of a reference that Magic and KLayout take for its name."""
_TIMESTAMP = datetime(2000, 1, 1)
"""Fixed, so that the same network gives the same bytes."""


def write_gds(chip: Chip, name: str, path: Path) -> None:
    library = gdstk.Library(name)
    cells = {
        master: _cell(f"{name}_{master.name}", master.shapes, chip.technology)
        for master in chip.masters
    }
    top = _cell(name, chip.shapes, chip.technology)
    for instance, master, x, y in chip.cells:
        reference = gdstk.Reference(cells[master], (x / _MICRONS, y / _MICRONS))
        reference.set_gds_property(_INSTANCE_NAME, instance.name)
        top.add(reference)
    library.add(*cells.values(), top)
    library.write_gds(path, timestamp=_TIMESTAMP)


def _cell(name: str, shapes: Shapes, technology: Technology) -> Any:
    cell = gdstk.Cell(name)
    for layer, (number, datatype) in technology.layers.items():
        boxes = np.reshape([*dict.fromkeys(shapes.boxes.get(layer, ()))], (-1, 2, 2)) / _MICRONS
        cell.add(*(gdstk.rectangle(low, high, number, datatype) for low, high in boxes.tolist()))
    for text, layer, box, is_pin in shapes.labels:
        number, (left, bottom, right, top) = technology.layers[layer][0], box
        middle = [
            technology.rules.snapped(sum(ends) / 2) for ends in ((left, right), (bottom, top))
        ]
        origin = middle[0] / _MICRONS, middle[1] / _MICRONS
        cell.add(gdstk.Label(text, origin, layer=number, texttype=technology.purposes["label"]))
        if is_pin:
            corners = (left / _MICRONS, bottom / _MICRONS), (right / _MICRONS, top / _MICRONS)
            cell.add(gdstk.rectangle(*corners, number, technology.purposes["pin"]))
    return cell


def flatten_gds(source: Path, target: Path, technology: Technology) -> None:
    """Only the top cell keeps its pins. Each other label gets its instance's name in front."""
    note_input(source)
    try:
        library = gdstk.read_gds(source)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{source}: not a GDS file that can be read ({error})") from None
    tops: list[Any] = library.top_level()
    if len(tops) != 1:
        raise InputError(f"{source} has {len(tops)} top cells, but a layout has one")
    flat = gdstk.Cell(FLAT_CELL).add(*tops[0].polygons, *tops[0].paths, *tops[0].labels)
    for number, reference in enumerate(tops[0].references):
        name = (reference.get_gds_property(_INSTANCE_NAME) or f"_{number}").rstrip("\0")
        polygons = reference.get_polygons()
        flat.add(*(each for each in polygons if each.datatype != technology.purposes["pin"]))
        for label in reference.get_labels():
            label.text = f"{name}.{label.text}"
            flat.add(label)
    gdstk.Library(unit=library.unit, precision=library.precision).add(flat).write_gds(target)
