"""Inside a worker: drives a transient's external sources and pauses it where the caller asks."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

from circuits.ngspice.messages import SAME_TIME, Advance, Corners
from circuits.ngspice.shared import Ngspice, point_names
from circuits.ngspice.waveforms import Array

_PROGRESS_POINTS = 200


class _Source:
    """A piecewise-linear waveform, searched by bisection (ngspice 39 scans its own PWL)."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.values: list[float] = []

    def replace_from(self, corners: Corners) -> None:
        times, values = corners
        keep = bisect_left(self.times, times[0])
        self.times[keep:], self.values[keep:] = times, values

    def value(self, time: float) -> float:
        times, values = self.times, self.values
        after = bisect_right(times, time)
        if after == len(times):
            return values[-1]
        if after == 0:
            return values[0]
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        return values[after - 1] + share * (values[after] - values[after - 1])

    def next_corner(self, time: float) -> float:
        after = bisect_right(self.times, time)
        return self.times[after] if after < len(self.times) else float("inf")


class Stepper:
    """Runs at every accepted time point. To pause, it blocks there until the next order comes."""

    def __init__(
        self,
        ngspice: Ngspice,
        order: Advance,
        exchange: Callable[[dict[str, Array]], Advance],
        report: Callable[[float], None],
    ) -> None:
        self._ngspice, self._exchange, self._report = ngspice, exchange, report
        self._sources: dict[bytes, _Source] = {}
        self._names: list[str] = []
        self._below: dict[int, bool] = {}
        self._points = 0
        self._first_unsent = 0
        self._accept(order)

    def source_value(self, name: bytes, time: float) -> float:
        source = self._sources.get(name)
        return 0.0 if source is None else source.value(time)

    def on_point(self, point: Any) -> None:
        if not self._names:
            self._names = point_names(point)
            self._time_index = self._names.index("time")
        time = point.vecsa[self._time_index].creal
        self._points += 1
        if self._points % _PROGRESS_POINTS == 0:
            self._report(time)
        crossed = self._watched_rose(point)
        if self._order.last and time >= self._order.until - SAME_TIME:
            return
        while crossed or (not self._order.last and time >= self._order.until - SAME_TIME):
            crossed = False
            self._accept(self._exchange(self.take()))
            self._watched_rose(point)
        if time >= self._breakpoint - SAME_TIME:
            self._set_breakpoint(time)

    def take(self) -> dict[str, Array]:
        """The points since the last pause, beginning with the point of that pause."""
        vectors = self._ngspice.vectors(self._first_unsent)
        self._first_unsent += len(vectors["time"]) - 1
        return vectors

    def _accept(self, order: Advance) -> None:
        self._order = order
        self._breakpoint = 0.0
        for name, corners in order.sources.items():
            self._sources.setdefault(name.encode(), _Source()).replace_from(corners)

    def _watched_rose(self, point: Any) -> bool:
        rose = False
        for name, level in self._order.watch.items():
            index = self._names.index(name)
            below = point.vecsa[index].creal < level
            rose |= self._below.get(index, False) and not below
            self._below[index] = below
        return rose

    def _set_breakpoint(self, time: float) -> None:
        """Without a breakpoint at each corner, ngspice steps over short external pulses."""
        corners = [source.next_corner(time + SAME_TIME) for source in self._sources.values()]
        self._breakpoint = min([self._order.until, *corners])
        if not (self._order.last and self._breakpoint >= self._order.until - SAME_TIME):
            self._ngspice.set_breakpoint(self._breakpoint)
