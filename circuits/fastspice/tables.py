"""Device tables: measured once for each card, size and temperature, and kept on disk.

A table holds the coefficients of quadratic splines, four quantities to a point. A MOSFET has a
*channel* table over its gate, drain and bulk voltages, which all junction shapes share, and a
*branch* table for its two junctions. A diode has only a branch table.
"""

import hashlib
import io
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any
from zipfile import BadZipFile

import numpy as np

from behavioral.errors import UnsupportedError
from behavioral.files import write_atomic
from behavioral.files.cached import optional_write
from behavioral.jit.cache import cache_folder
from behavioral.progress import Progress
from behavioral.stimulus import Floats
from circuits.fastspice.records import BRANCH_STEP, DRAIN_OFFSET, DRAIN_STEP, GATE_STEP
from circuits.fastspice.sweeps import bare, sweep
from circuits.netlist.device import Device
from circuits.ngspice import map_runs

Table = dict[str, Any]
FORWARD = 0.6
"""How far a junction may be biased forwards, in volts."""
_OVERSHOOT = 0.4
"""How far past the supply a voltage between two terminals may go, in volts."""
_BULK_STEP = 0.15
_LEAST_DRAIN = 1e-5
_LEAST_CONDUCTANCE = 5e-19
_NEGLIGIBLE_CURRENT = 1e-16
_MOST_ROUGHNESS = 3.0
_NO_JUNCTIONS = {"ad": 1e-18, "as": 1e-18, "pd": 0.0, "ps": 0.0}

_LOADED: dict[str, Table] = {}
_MEASURING = RLock()


@dataclass(frozen=True)
class Bench:
    """The temperature and the range of voltages at which tables are measured."""

    temperature: float
    top: float
    """The supply, rounded up so that nearby supplies share their tables."""

    @classmethod
    def of(cls, temperature: float, supply: float) -> "Bench":
        return cls(temperature, max(math.ceil(2 * supply - 1e-9) / 2, 1.0))

    @property
    def reach(self) -> float:
        return self.top + _OVERSHOOT

    def gate(self) -> Floats:
        """Gate-source voltages."""
        return _axis(-self.reach, self.reach, GATE_STEP)

    def drain(self) -> Floats:
        """Drain-source voltages, evenly spaced in their root: the current bends near zero."""
        roots = _axis(0, math.sqrt(self.reach + DRAIN_OFFSET) - DRAIN_OFFSET**0.5, DRAIN_STEP)
        return (roots + DRAIN_OFFSET**0.5) ** 2 - DRAIN_OFFSET

    def bulk(self, tied: bool) -> Floats:
        """Source-bulk voltages. A channel with one end on its bulk has none above zero."""
        return _axis(-FORWARD, _BULK_STEP if tied else self.top + _BULK_STEP, _BULK_STEP)

    def branch(self, kind: str) -> Floats:
        return _axis(-FORWARD if kind == "m" else -self.reach, self.reach, BRANCH_STEP)


def unit_of(device: Device) -> Device:
    """One of the device's parallel copies, with nothing that differs between equal devices."""
    parameters = {name: value for name, value in device.parameters.items() if name != "m"}
    law = device.law and device.law.across(*device.nodes)
    if device.law and not law:
        raise UnsupportedError(
            f"fastspice cannot table {device.name}: its value depends on more than the voltage "
            "across it. Use ngspice"
        )
    return replace(bare(device), path=(device.kind,), nodes=(), parameters=parameters, law=law)


def channel_of(unit: Device) -> Device:
    """The MOSFET with next to no junctions."""
    kept = {k: v for k, v in unit.parameters.items() if k not in ("nrd", "nrs", *_NO_JUNCTIONS)}
    return replace(unit, parameters=kept | _NO_JUNCTIONS)


def identity(device: Device) -> str:
    card = device.card.name if device.card else ""
    return f"{device.kind} {card} {device.law or device.value} {sorted(device.parameters.items())}"


def cached(
    measure: Callable[..., list[Table]],
    devices: Sequence[Device],
    *arguments: object,
    progress: Progress,
) -> list[Table]:
    """``measure(devices, *arguments)``, for which only devices that are new go to ngspice."""
    method = f"{_method()} {measure.__name__} {arguments}"
    keys = [hashlib.sha256(f"{method} {identity(d)}".encode()).hexdigest()[:32] for d in devices]
    with _MEASURING:
        new = {key: device for key, device in zip(keys, devices, strict=True) if not _load(key)}
        if new:
            progress("measuring devices, for the first time at these conditions", 0, 0)
            for key, table in zip(new, measure(list(new.values()), *arguments), strict=True):
                _store(key, table)
    return [_LOADED[key] for key in keys]


def branches(units: Sequence[Device], bench: Bench) -> list[Table]:
    """Charge and current of the first terminal, then of the third, against their own voltages.

    For a MOSFET it is what its junctions add to its channel table.
    """
    if units[0].kind != "m":
        volts = bench.branch(units[0].kind)
        amps, charges = sweep(units, [len(volts)], [_ramp(volts, 0), "0"], bench.temperature)
    else:
        amps, charges = _junctions([*units, *map(channel_of, units)], bench)
        amps, charges = amps[: len(units)], charges[: len(units)] - charges[len(units) :]
    fields = np.stack([charges[..., 0], amps[..., 0], charges[..., -1], amps[..., -1]], axis=-1)
    return [{"branch": _spline(each, 1)} for each in fields]


def channels(units: Sequence[Device], bench: Bench, tied: bool, reverse: bool) -> list[Table]:
    """Three charges and the logarithm of the channel's conductance; and any other leakage.

    The axes are bulk, drain and gate. With `reverse` the device's source is the higher end.
    """
    from loky import cpu_count

    groups = [units[start :: cpu_count()] for start in range(min(cpu_count(), len(units)))]
    measured = map_runs(lambda group: list(_channels(group, bench, tied, reverse)), groups)
    return [measured[k % len(groups)][k // len(groups)] for k in range(len(units))]


def _channels(units: Sequence[Device], bench: Bench, tied: bool, reverse: bool) -> Iterable[Table]:
    from scipy.ndimage import gaussian_filter

    bulk, drain, gate = bench.bulk(tied), bench.drain(), bench.gate()
    # The conductance at 0 V comes from one more point, just above it.
    root = f"({DRAIN_OFFSET**0.5}+{DRAIN_STEP}*({{1}}-1))"
    ends = [f"max({_LEAST_DRAIN},{root}*{root}-{DRAIN_OFFSET})*min({{1}},1)", "0"]
    voltages = [ends[reverse], _ramp(gate, 2), ends[not reverse], f"-({_ramp(bulk, 0)})"]
    order = [2, 1, 0] if reverse else [0, 1, 2]
    shape = [len(bulk), len(drain) + 1, len(gate)]
    measured = *sweep(units, shape, voltages, bench.temperature), _junctions(units, bench)[0]
    zero = int(np.abs(bulk).argmin())
    drain = np.maximum(drain, _LEAST_DRAIN)[:, None]
    for columns in zip(*measured, strict=True):
        amps, charges, junctions = (column[..., order] for column in columns)
        at_rest, amps = amps[:, :1], amps[:, 1:]
        charges = np.delete(charges, 1, axis=1) - charges[zero, 0, len(gate) // 2]
        # The floor keeps the logarithm smooth where gate leakage or round-off hides the channel.
        through_gate = gaussian_filter(abs(amps[..., 1]), (0, 3, 3))
        floor = _LEAST_CONDUCTANCE + 1e-8 * abs(at_rest[..., 2]) + 30 * through_gate
        conductance = np.maximum((at_rest[..., 2] - amps[..., 2]) / drain, -0.9 * floor) + floor
        fields = np.concatenate([charges, np.log(conductance)[..., None]], axis=-1)
        logarithm = fields[zero, ..., 3]

        rest = np.concatenate([amps, np.zeros_like(amps[..., :1])], axis=-1)
        for pin, sign, above_source in ((0, 1, drain), (2, -1, 0.0)):
            across = bulk[:, None, None] + above_source
            junction = np.interp(across, bench.branch("m"), junctions[:, pin])
            rest[..., pin] -= sign * conductance * drain + junction
        rest[:zero] = rest[zero]
        usual = (drain <= bench.top) & (abs(gate) <= bench.top) & (drain - gate <= bench.top)
        negligible = _NEGLIGIBLE_CURRENT + 1e-3 * abs(amps[zero, ..., :1])
        is_leaky = (abs(rest[zero]) > negligible).any(axis=-1)
        lopsided = abs(charges[:, 0, :, 0] - charges[:, 0, :, 2]).max() / abs(charges).max()
        yield {
            "channel": _spline(fields, 3),
            "plane": _spline(fields[zero], 2),
            "is_lopsided": np.array(lopsided > 1e-3),
            "steepest": np.diff(logarithm[len(drain) // 2]).max() / GATE_STEP,
            "is_smooth": abs(np.diff(logarithm, 3)).max() < _MOST_ROUGHNESS,
            **({"leakage": _spline(rest, 3)} if is_leaky[usual].any() else {}),
        }


def _junctions(units: Sequence[Device], bench: Bench) -> tuple[Floats, Floats]:
    volts = bench.branch("m")
    return sweep(units, [len(volts)], ["0", "0", "0", f"-({_ramp(volts, 0)})"], bench.temperature)


def _axis(low: float, high: float, step: float) -> Floats:
    """Multiples of `step`, so that 0 is among them."""
    return step * np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1.0)


def _ramp(axis: Floats, index: int) -> str:
    step = axis[1] - axis[0]
    return f"{step:.12g}*({{{index}}}-{round(-axis[0] / step)})"


def _spline(values: Floats, dimensions: int) -> Floats:
    """Coefficients of the spline through the values, with one more at each end of each axis."""
    for axis in range(dimensions):
        size = values.shape[axis]
        rules = (np.eye(size + 2, k=-1) + 6 * np.eye(size + 2) + np.eye(size + 2, k=1)) / 8
        rules[[0, -1]] = 0
        rules[0, :4] = rules[-1, -4:] = 1, -3, 3, -1
        values = np.moveaxis(
            np.tensordot(np.linalg.inv(rules)[:, 1:-1], values, (1, axis)), 0, axis
        )
    return np.ascontiguousarray(values, dtype=np.float32)


@cache
def _method() -> str:
    files = (Path(__file__).with_name(f"{n}.py") for n in ("tables", "sweeps", "traits"))
    grid = f"{GATE_STEP} {DRAIN_STEP} {DRAIN_OFFSET}".encode()
    return hashlib.sha256(grid + b"".join(file.read_bytes() for file in files)).hexdigest()


def _path(key: str) -> Path:
    return cache_folder() / "devices" / f"{key}.npz"


def _load(key: str) -> bool:
    """Whether the table is in memory now. A damaged file counts as missing."""
    if key not in _LOADED:
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(_path(key)) as stored:
            _LOADED[key] = dict(stored)
    return key in _LOADED


def _store(key: str, table: Table) -> None:
    _LOADED[key] = table
    np.savez(content := io.BytesIO(), allow_pickle=False, **table)
    with optional_write("the cache"):
        write_atomic(_path(key), content.getvalue())
