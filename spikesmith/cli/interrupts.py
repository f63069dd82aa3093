"""Making sure that a request to stop always stops a command."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_DELAY = 0.02


@contextmanager
def interruptible() -> Iterator[None]:
    """A polite kill unwinds like Ctrl-C, so that workers stop and temporary files go."""
    report = sys.unraisablehook

    # Python drops an interrupt that lands in a finaliser or in a callback from the compiler.
    def interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_DELAY, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            report(dropped)

    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        sys.unraisablehook = report
        signal.signal(signal.SIGTERM, previous)
