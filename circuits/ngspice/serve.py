"""The worker process: ``python -m circuits.ngspice.serve SOCKET LIBRARY FOLDER``."""

import os
import shutil
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from circuits.errors import SpiceError
from circuits.ngspice.messages import Advance, Answer, Reached, Simulate
from circuits.ngspice.shared import Ngspice
from circuits.ngspice.stepper import Stepper
from circuits.ngspice.waveforms import Array


def _load(library: str, folder: str) -> Ngspice:
    """ngspice writes logs where it works, and executes the first .spiceinit that it finds."""
    os.chdir(folder)
    Path(".spiceinit").write_text("* hides the user's own\n")
    os.environ.pop("SPICE_USERINIT_DIR", None)
    try:
        return Ngspice(library)
    except OSError as error:
        raise SpiceError(f"cannot load the ngspice library {library}: {error}") from None


def _simulate(ngspice: Ngspice, order: Simulate, caller: Connection) -> Answer:
    def exchange(vectors: dict[str, Array]) -> Advance:
        caller.send(Answer(vectors, ended=False))
        return caller.recv()

    def report(time: float) -> None:
        caller.send(Reached(time))

    stepper = None if order.first is None else Stepper(ngspice, order.first, exchange, report)
    ngspice.driver = stepper
    ngspice.simulate(order.deck, order.stop_time)
    vectors = ngspice.vectors() if stepper is None else stepper.take()
    ngspice.release()
    return Answer(vectors, ended=True)


def main(descriptor: int, library: str, folder: str) -> None:
    caller = Connection(descriptor)

    def leave() -> NoReturn:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    def leave_with_caller() -> None:
        """The caller writes to standard input to stop us, and it closes if the caller dies."""
        os.read(sys.stdin.fileno(), 1)
        leave()

    def fail(error: Exception) -> NoReturn:
        """ngspice cannot be trusted after any error, so the process ends with the report."""
        known = isinstance(error, SpiceError)
        with suppress(OSError):
            caller.send(error if known else SpiceError(f"the ngspice worker failed: {error!r}"))
        leave()

    threading.Thread(target=leave_with_caller, daemon=True).start()
    try:
        ngspice = _load(library, folder)
        ngspice.on_callback_error = fail
        caller.send(ngspice.ngspice_version)
        while True:
            caller.send(_simulate(ngspice, caller.recv(), caller))
    except Exception as error:
        fail(error)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3])
