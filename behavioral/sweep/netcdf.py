"""A sweep as netCDF 3, which by itself holds neither long integers nor names such as τ."""

import json
import re
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.files import PathLike, atomic_path

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
FAILURE = "failure"
_PLAIN_NAME = re.compile(r"[A-Za-z]\w{0,200}", re.ASCII)
_RESERVED_NAME = re.compile(r"string\d*|char|byte|u?short|u?int(64)?|float|real|double|bool")

Axes = Mapping[str, Sequence[Any]]
Arrays = Mapping[str, NDArray[Any]]


def unused(name: str, taken: Container[str]) -> str:
    """`name`, lengthened until it is not taken."""
    return unused(f"{name}_", taken) if name in taken else name


def as_dataset(axes: Axes, arrays: Arrays) -> "xarray.Dataset":
    import xarray

    taken = {*axes, *arrays}
    variables = {
        name: ((*axes, unused(f"{name}_index", taken))[: array.ndim], array)
        for name, array in arrays.items()
    }
    coordinates = {name: list(values) for name, values in axes.items()}
    return xarray.Dataset(variables, coordinates, {"format_version": FORMAT_VERSION})


def save_netcdf(path: PathLike, axes: Axes, arrays: Arrays) -> None:
    """What the format cannot hold gets a stand-in, and is kept as JSON in an attribute."""
    names = [*axes, *arrays]
    stored = {
        name: name if _fits(name) else unused(f"variable_{number}", names)
        for number, name in enumerate(names)
    }
    inexact = {name: list(values) for name, values in axes.items() if any(map(_is_long, values))}
    dataset = as_dataset(
        {stored[n]: list(map(float, v)) if n in inexact else v for n, v in axes.items()},
        {stored[name]: array for name, array in arrays.items()},
    )
    for name in names:
        if stored[name] != name:
            dataset[stored[name]].attrs |= {"long_name": name, "exact_name": json.dumps(name)}
        if name in inexact:
            dataset[stored[name]].attrs["exact_values"] = json.dumps(inexact[name])
    with atomic_path(path) as scratch:
        try:
            dataset.to_netcdf(scratch, engine="scipy")
        except ValueError as error:
            raise InputError(f"{path}: netCDF cannot hold this sweep: {error}") from None


def load_netcdf(path: PathLike) -> tuple[Axes, Arrays]:
    import xarray

    def name(variable: xarray.DataArray) -> str:
        exact = variable.attrs.get("exact_name")
        return str(json.loads(exact) if exact else variable.name)

    def values(axis: xarray.DataArray) -> list[Any]:
        exact = axis.attrs.get("exact_values")
        return list(json.loads(exact) if exact else axis.values.tolist())

    try:
        dataset = xarray.load_dataset(path, engine="scipy")
        if dataset.attrs.get("format_version") == FORMAT_VERSION and FAILURE in dataset:
            axes = {name(dataset[dim]): values(dataset[dim]) for dim in dataset[FAILURE].dims}
            return axes, {name(array): array.values for array in dataset.data_vars.values()}
    except (OSError, ValueError, TypeError, IndexError):
        raise InputError(f"{path}: cannot be read as a netCDF file") from None
    raise InputError(f"{path}: not a sweep of format_version {FORMAT_VERSION}")


def _fits(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name) and not _RESERVED_NAME.fullmatch(name))


def _is_long(value: object) -> bool:
    return isinstance(value, int) and abs(value) >= 2**31 - 1
