"""The `spikesmith` command."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import spikesmith
from behavioral.errors import SpikesmithError
from behavioral.files.guard import guarding, note_input
from spikesmith.clashes import clash
from spikesmith.cli.commands import COMMANDS, GROUPS
from spikesmith.cli.interrupts import interruptible
from spikesmith.cli.output import note, plotting_last
from spikesmith.cli.progress import show_progress
from spikesmith.cli.repeats import join_repeats

_BAD_INPUT, _BAD_USAGE, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def build_app() -> App:
    app = App(
        name="spikesmith",
        help="Picowatt spiking circuits, described once and run on transistors and on equations.",
        help_format="plaintext",
        version=lambda: spikesmith.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for words, target, summary in COMMANDS:
        group, _, name = words.rpartition(" ")
        if group and group not in app:
            app.command(App(name=group, help=GROUPS[group]))
        parent = app[group] if group else app
        parent.command(f"spikesmith.cli.{target}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:2] == ["ist", "curve"]:
        words = join_repeats(words, "--ist")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A µ must not cost a result in an ASCII log.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interruptible(), guarding(), plotting_last():
            if "-" in words:
                note_input("/dev/stdin")
            build_app()(words, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        return _fail(str(error), _BAD_USAGE)
    except SpikesmithError as error:
        return _fail(str(error), _BAD_INPUT)
    except ImportError as error:
        if error.name and (package := error.name.partition(".")[0]) in ("circuits", "wur"):
            return _fail(clash(package) or str(error), _BAD_INPUT)
        raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(cause, _BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    finally:
        show_progress.clear()
    return 0


def _fail(cause: str, status: int) -> int:
    note(f"spikesmith: {cause}")
    return status
