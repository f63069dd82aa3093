"""Brian2 itself, kept from changing the process around it, and all use of its private parts."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from behavioral.model.expression import FUNCTIONS, evaluate, names_in, parse_expression

_hooks = sys.excepthook, signal.signal
# Brian2 sets a handler for Ctrl-C as it is imported, which only the main thread may do.
signal.signal = lambda *arguments: (  # type: ignore[assignment]
    _hooks[1](*arguments) if threading.current_thread() is threading.main_thread() else None
)
try:
    import brian2
finally:
    # Brian2's own hook would report any later error in the program as a bug in Brian2.
    sys.excepthook, signal.signal = _hooks

# Brian2's wrapper of these formats their whole result as text on every call: 3 ms a step.
for _name in ("expm1", "exprel", "log1p"):
    brian2.DEFAULT_FUNCTIONS[_name].implementations.add_implementation("numpy", FUNCTIONS[_name])

_TURN = threading.RLock()
_PREFERENCES = {
    # The default, Cython, needs a compiler and takes seconds for each new model.
    "codegen.target": "numpy",
    # Otherwise Ctrl-C ends a run early and silently.
    "core.stop_on_keyboard_interrupt": False,
}

# Of our synapses Brian2 notes that simultaneous spikes apply in some order, which is as intended.
for _name in ("base", "numpy_generator"):
    logging.getLogger(f"brian2.codegen.generators.{_name}").addFilter(
        lambda record: "spikesmith_weight" not in record.getMessage()
    )


@contextmanager
def numpy_target() -> Iterator[None]:
    """Have Brian2 generate NumPy code, whatever the user's preferences are.

    Its preferences, names and random numbers belong to the whole process, so threads take turns.
    """
    with _TURN, np.errstate(all="ignore"):
        saved = {name: brian2.prefs[name] for name in _PREFERENCES if name in brian2.prefs}
        brian2.prefs.update({name: _PREFERENCES[name] for name in saved})
        try:
            yield
        finally:
            brian2.prefs.update(saved)


@contextmanager
def drawing_from(random: np.random.RandomState) -> Iterator[None]:
    """Lend NumPy's global generator, which Brian2's ``randn`` uses, the state of `random`."""
    saved = np.random.get_state()
    np.random.set_state(random.get_state())
    try:
        yield
    finally:
        random.set_state(np.random.get_state())
        np.random.set_state(saved)


def seeded(seed: Any) -> np.random.RandomState:
    """A generator that `drawing_from` accepts, from one or many seeds of any size."""
    return np.random.RandomState(np.random.MT19937(np.random.SeedSequence(seed)))


def is_default_unit(name: str) -> bool:
    """Whether Brian2's equations know a unit by this name."""
    return name in brian2.core.namespace.DEFAULT_UNITS


def runge_kutta_code(equations: Any, variables: Any, step: str) -> str:
    """Brian2's RK4, with the variable `step` in the place of dt."""
    code = brian2.rk4(equations, variables)
    return str(brian2.utils.stringtools.word_substitute(code, {"dt": step}))


def array_of(owner: Any, name: str) -> Any:
    """The memory of a group's or a clock's variable, in SI units."""
    return owner.variables[name].get_value()


def event_space(group: Any, event: str) -> Any:
    """The elements that an event has befallen; the last entry is their number."""
    return array_of(group, f"_{event}space")


def sum_after_resets(synapses: Any, variable: str, order: int) -> Any:
    """Move the update of a summed variable to the end of the step, and return it."""
    update = synapses.summed_updaters[variable]
    update.when, update.order = "after_resets", order
    return update


class OnDemand:
    """Runs the code of a group outside any of Brian2's networks."""

    def __init__(self, group: Any) -> None:
        self._group = group
        self._prepared: set[Any] = set()
        group._network = "none"  # Or Brian2 warns that the group was never run.
        group.before_run({})  # Checks the equations' units.

    def statements(self, text: str) -> Callable[[], None]:
        """Code for all elements, whose units are not checked."""
        runner = self._group.run_regularly(text)
        runner.check_units = False
        return partial(self._run, runner)

    def integrate(self) -> None:
        self._run(self._group.state_updater)

    def apply(self, event: str, elements: Any) -> None:
        """Run an event's statements on distinct elements."""
        space = event_space(self._group, event)
        space[: len(elements)], space[-1] = elements, len(elements)
        self._run(self._group.resetter[event])

    def _run(self, runner: Any) -> None:
        if runner not in self._prepared:
            runner.before_run({})
            self._prepared.add(runner)
        runner.run()


def read(group: Any, name: str) -> Any:
    """A variable of a group, per element, in SI units."""
    known: dict[str, Any] = {}

    def value_of(wanted: str) -> Any:
        if wanted not in known:
            variable = group.variables[wanted]
            # Asking Brian2 for a subexpression would generate its code anew each time.
            if text := getattr(variable, "expr", None):
                known[wanted] = evaluate(text, {n: value_of(n) for n in _names_read_by(text)})
            else:
                known[wanted] = variable.get_value()
        return known[wanted]

    return np.zeros(len(group)) + value_of(name)


@lru_cache(maxsize=4096)
def _names_read_by(text: str) -> frozenset[str]:
    return frozenset(names_in(parse_expression(text)))
