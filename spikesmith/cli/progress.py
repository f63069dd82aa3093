"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from typing import Any

_QUIET_START = 0.5
_LOG_INTERVAL = 5.0


class StderrProgress:
    """A `behavioral.progress.Progress` that stays silent for short work."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._label = ""
        self._next_line: float | None = None

    def __call__(self, label: str, done: float, total: float) -> None:
        now = time.monotonic()
        if self._next_line is None:
            self._next_line = now + _QUIET_START
        if now < self._next_line:
            return
        if sys.stderr.isatty():
            self._draw(label, done, total)
        else:
            self._next_line = now + _LOG_INTERVAL
            amount = f": {done / total:.0%}" if total else f": {done:g}" if done else " ..."
            print(label + amount, file=sys.stderr)

    def clear(self) -> None:
        """Take the bar off the terminal, before anything else is printed."""
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._next_line = None

    def _draw(self, label: str, done: float, total: float) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bar is None:
            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._task, self._label = self._bar.add_task(escape(label), total=None), label
            self._bar.start()
        if label != self._label:
            self._bar.reset(self._task, description=escape(label))
            self._label = label
        self._bar.update(self._task, completed=done, total=total or None)
        if 0 < total <= done:
            self._bar.stop()
            self._bar = None


show_progress = StderrProgress()
