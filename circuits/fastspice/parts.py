"""The devices of a circuit as the kernel's records, with the tables that they point to."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from behavioral.errors import UnsupportedError
from behavioral.progress import Progress
from behavioral.stimulus import Floats
from circuits.fastspice import records, tables, traits
from circuits.fastspice.sweeps import polarity
from circuits.fastspice.tables import Bench, cached, channel_of, identity, unit_of
from circuits.netlist.device import Device


class Parts:
    """Fills in the records of `devices`, which are in the kernel's order, for one bench."""

    def __init__(
        self, devices: Sequence[Device], rows: Any, bench: Bench, progress: Progress
    ) -> None:
        self.rows, self._bench = rows.copy(), bench
        self._measured: dict[Any, list[tuple[Any, tables.Table]]] = {}
        self._names = [device.name for device in devices]
        self._pieces: list[Any] = [np.zeros((1, 4), np.float32)]
        self._channels: list[tuple[Any, ...]] = []
        self.rows["count"] = self.rows["gain"] = [d.parameters.get("m", 1.0) for d in devices]
        self.rows["sign"] = [polarity(device) for device in devices]
        self.rows["is_diode"] = [device.kind == "d" for device in devices]
        self.rows["kind"] = list(map(_kind, devices))
        alike: dict[str, list[int]] = {}
        for number, (device, row) in enumerate(zip(devices, self.rows, strict=True)):
            if row["kind"] in (records.MOSFET, records.BRANCH):
                alike.setdefault(identity(device), []).append(number)
            elif device.kind == "c":
                row["capacitance"] = row["count"] * (device.value or 0.0)
            elif device.kind == "r":
                row["conductance"] = row["count"] / (device.value or 1e-3)  # As ngspice takes 0.
        units = [(unit_of(devices[numbers[0]]), numbers) for numbers in alike.values()]
        for kind in dict.fromkeys(unit.kind for unit, _ in units):
            self._add_branches([pair for pair in units if pair[0].kind == kind], progress)
        self._mosfets: dict[str, tuple[Device, list[int]]] = {}
        for channel, numbers in ((channel_of(u), n) for u, n in units if u.kind == "m"):
            self._mosfets.setdefault(identity(channel), (channel, []))[1].extend(numbers)
        for tied in (True, False):
            group = [
                (channel, numbers)
                for channel, numbers in self._mosfets.values()
                if tied == all(devices[n].nodes[3] in devices[n].nodes[:3:2] for n in numbers)
            ]
            self._add_channels(group, tied, progress)
        self.channels = np.array(self._channels, records.CHANNEL)
        self.splines = np.concatenate(self._pieces)
        del self._pieces

    def chip(self, shifts: Floats | None, progress: Progress) -> Any:
        """A copy of the records, with these shifts of thresholds and capacitors."""
        rows = self.rows.copy()
        if shifts is not None:
            rows["shift"] = np.where(rows["kind"] == records.MOSFET, shifts, 0.0)
            rows["capacitance"] *= 1 + shifts
            for numbers, trait in self._traits(traits.shift_gains, progress):
                rows["gain"][numbers] *= np.exp(trait["gain"] * shifts[numbers])
        return rows

    def add_noise(self, rows: Any, step: float, progress: Progress) -> Floats:
        """Give the records their flicker noise, and return the kernel's `bands`."""
        bands = np.zeros((len(rows), records.FLICKER_BANDS + len(records.NOISE_CURRENTS)))
        for numbers, trait in self._traits(traits.noise_levels, progress):
            exponent = float(trait["exponent"])
            variance = trait["density"] * _band_variance(exponent) * step ** (exponent - 1)
            rows["flicker"][numbers] = np.sqrt(variance / rows["count"][numbers])
            rows["flicker_growth"][numbers] = 2 ** (exponent - 1)
            bands[numbers, records.FLICKER_BANDS :] = trait["white"]
        return bands

    def _traits(self, measure: Any, progress: Progress) -> Iterable[tuple[Any, tables.Table]]:
        if measure not in self._measured:
            units = [unit for unit, _ in self._mosfets.values()]
            found = cached(measure, units, self._bench.temperature, progress=progress)
            numbers = (np.array(numbers) for _, numbers in self._mosfets.values())
            self._measured[measure] = list(zip(numbers, found, strict=True))
        return self._measured[measure]

    def _place(self, spline: Floats) -> int:
        start = sum(map(len, self._pieces))
        self._pieces.append(spline.reshape(-1, 4))
        return start

    def _add_branches(self, group: list[tuple[Device, list[int]]], progress: Progress) -> None:
        units = [unit for unit, _ in group]
        measured = cached(tables.branches, units, self._bench, progress=progress)
        for (unit, numbers), table in zip(group, measured, strict=True):
            self.rows["branch"][numbers] = self._place(table["branch"])
            self.rows["branch_size"][numbers] = len(table["branch"])
            self.rows["branch_low"][numbers] = self._bench.branch(unit.kind)[0]

    def _add_channels(
        self, group: list[tuple[Device, list[int]]], tied: bool, progress: Progress
    ) -> None:
        units, bench = [unit for unit, _ in group], self._bench
        measured = cached(tables.channels, units, bench, tied, False, progress=progress)
        for (unit, numbers), table in zip(group, measured, strict=True):
            if not table["is_smooth"]:
                raise UnsupportedError(
                    f"fastspice cannot table {self._names[numbers[0]]}: its current does not fall "
                    "smoothly below threshold, as in MOSFET models of levels 1 and 2. Use ngspice"
                )
            self.rows["channels"][numbers] = self._channel(table, tied)
            if table["is_lopsided"]:
                (other,) = cached(tables.channels, [unit], bench, tied, True, progress=progress)
                self.rows["channels"][numbers, 1] = self._channel(other, tied)

    def _channel(self, table: tables.Table, tied: bool) -> int:
        bulk = self._bench.bulk(tied)
        # 2·n·β·Vt², where β is how fast the conductance at 0 V grows with the gate's voltage.
        beta = np.diff(np.exp(table["plane"][1, :, 3])).max() / records.GATE_STEP
        specific = 2 * beta * records.thermal_voltage(self._bench.temperature) / table["steepest"]
        axes = self._bench.gate()[0], bulk[0], 1 / (bulk[1] - bulk[0]), specific
        starts = [
            self._place(table[n]) if n in table else 0 for n in ("channel", "plane", "leakage")
        ]
        self._channels.append((*axes, *starts, *table["channel"].shape[2::-1]))
        return len(self._channels) - 1


def _kind(device: Device) -> int:
    if device.kind in "mi":
        return records.MOSFET if device.kind == "m" else records.CURRENT
    return records.BRANCH if device.card or device.law else records.LINEAR


@cache
def _band_variance(exponent: float) -> float:
    """Of levels held for 1 s, if bands a factor of 4 apart are to add up to 1/f^exponent."""
    cycles = np.geomspace(1e-9, 1e3, 4000)
    spectrum = 2 * cycles**exponent * np.sinc(cycles) ** 2
    return math.log(4) / float(np.trapezoid(spectrum, np.log(cycles)))
