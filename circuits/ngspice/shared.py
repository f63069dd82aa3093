"""The PySpice instance inside a worker process."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from PySpice.Spice.NgSpice.Shared import NgSpiceShared, ffi

from circuits.errors import SpiceError
from circuits.ngspice.waveforms import Array

_FAILURE = re.compile(
    r"^(fatal )?error|^doanalyses|simulation\(s\) aborted|^simulation interrupted", re.IGNORECASE
)
# ngspice calls a failed step towards the operating point an error, then tries another way.
_RECOVERABLE = re.compile(r"stepping failed", re.IGNORECASE)
# Its last resort is a short transient, whose end it passes off as the operating point.
_UNSETTLED = "Note: Transient op started"
_CHATTER = re.compile(r"Trying gmin|Supplies reduced|Checking parameters|Warning: \w+ = ")
_VOLTAGE_TYPE = 3
_MESSAGES_SHOWN = 12


class Driver(Protocol):
    """Supplies the external sources of a transient and sees each accepted time point."""

    def source_value(self, name: bytes, time: float) -> float: ...

    def on_point(self, point: Any) -> None: ...


class Ngspice(NgSpiceShared):
    """Tells notes from failures, returns plain arrays, and lets a driver act at every time point.

    The underscored callbacks replace PySpice's, which log, build dictionaries and lose exceptions.
    """

    def __init__(self, library: str) -> None:
        self._library = library
        self._messages: deque[str] = deque(maxlen=_MESSAGES_SHOWN)
        self._failure: str | None = None
        self.driver: Driver | None = None
        self.on_callback_error: Callable[[Exception], None] = lambda error: None
        super().__init__(send_data=True)
        # A second OpenMP thread costs up to 11 times, and OMP_NUM_THREADS is ignored.
        self.set("num_threads=1")

    @property
    def library_path(self) -> str:
        return self._library

    def simulate(self, deck: str, stop_time: float | None) -> None:
        """Load and run a deck; raise unless it ran to its end."""
        self._messages.clear()
        self._failure = None
        try:
            self.load_circuit(deck)
            self._raise_failure()
            self.run()
        except NameError as error:  # what PySpice raises when the library returns an error code
            self._note(f"error: {error}")
        self._raise_failure()
        if self.last_plot == "const":
            raise SpiceError(f"ngspice produced no data: {self._recent_messages()}")
        if stop_time is not None:
            reached = self._vector("time")[0].max(initial=0.0)
            if reached < stop_time * (1 - 1e-9):
                raise SpiceError(f"ngspice stopped early, at {reached:g} s of {stop_time:g} s")

    def vectors(self, start: int = 0) -> dict[str, Array]:
        """Copies of the current run's vectors from point `start` on, named as in a deck."""
        plot = self._plot()
        found = {}
        for name in self._convert_string_array(self._ngspice_shared.ngSpice_AllVecs(plot)):
            values, is_voltage = self._vector(name)
            found[_deck_name(name, is_voltage)] = values[start:].copy()
        return found

    def set_breakpoint(self, time: float) -> None:
        self._ngspice_shared.ngSpice_SetBkpt(time)

    def release(self) -> None:
        """Free the results and then the circuit; either one left behind leaks on every run."""
        self.destroy("all")
        self.remove_circuit()

    def _plot(self) -> bytes:
        current: bytes = ffi.string(self._ngspice_shared.ngSpice_CurPlot())
        # A noise analysis leaves its spectra, and then a plot of their totals.
        return self.plot_names[-2].encode() if current.startswith(b"noise") else current

    def _vector(self, name: str) -> tuple[Array, bool]:
        # Without the plot's name in front, ngspice would take the "t" of "t.out" for a plot.
        info = self._ngspice_shared.ngGet_Vec_Info(self._plot() + b"." + name.encode())
        if info == ffi.NULL or info.v_length == 0:
            raise SpiceError(f"ngspice has no data for {name}: {self._recent_messages()}")
        if info.v_realdata == ffi.NULL:
            values = np.frombuffer(ffi.buffer(info.v_compdata, 16 * info.v_length), complex)
        else:
            values = np.frombuffer(ffi.buffer(info.v_realdata, 8 * info.v_length))
        return values.real if name == "frequency" else values, info.v_type == _VOLTAGE_TYPE

    def _recent_messages(self) -> str:
        return " | ".join(self._messages) or "it gave no reason"

    def _note(self, message: str) -> None:
        if message.startswith(_UNSETTLED):
            message = "error: no operating point was found, and a run would start unsettled"
        elif _CHATTER.match(message):
            return
        self._messages.append(message[:200])
        if self._failure is None and _FAILURE.search(message) and not _RECOVERABLE.search(message):
            self._failure = message[:200]

    def _raise_failure(self) -> None:
        if self._failure is not None:
            first = "" if self._failure in self._messages else f"{self._failure} | ... | "
            raise SpiceError(f"ngspice failed: {first}{self._recent_messages()}")

    def _send_char(self, text: Any, _id: int, _user: Any) -> int:
        stream, _, message = ffi.string(text).decode(errors="replace").partition(" ")
        if stream != "stderr":
            self._stdout.append(message)
        if message.strip() and (stream == "stderr" or _FAILURE.search(message)):
            self._note(message.strip())
        return 0

    def _exit(self, status: int, *_details: Any) -> int:
        self._note(f"error: ngspice gave up with status {status}")
        return status

    def _send_data(self, point: Any, _count: int, _id: int, _user: Any) -> int:
        if self.driver is not None:
            try:
                self.driver.on_point(point)
            except Exception as error:
                self.on_callback_error(error)
        return 0

    def _get_vsrc_data(self, value: Any, time: float, name: Any, _id: int, _user: Any) -> int:
        try:
            if self.driver is None:
                raise SpiceError(f"nothing drives the external source {ffi.string(name).decode()}")
            value[0] = self.driver.source_value(ffi.string(name), time)
        except Exception as error:
            self.on_callback_error(error)
        return 0

    _get_isrc_data = _get_vsrc_data


def point_names(point: Any) -> list[str]:
    """The names of the values that `on_point` receives, in their order."""
    names = (ffi.string(point.vecsa[index].name).decode() for index in range(point.veccount))
    return [_deck_name(name, is_voltage=name != "time") for name in names]


def _deck_name(name: str, is_voltage: bool) -> str:
    name = name.lower()
    if name.endswith("#branch"):
        return f"i({name.removesuffix('#branch')})"
    if is_voltage and not name.startswith(("v(", "@", "v-sweep")):
        return f"v({name})"
    return name
