"""Brian2 itself, kept from changing the process around it."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from behavioral.model.expression import FUNCTIONS, evaluate, names_in, parse_expression

_excepthook = sys.excepthook
import brian2  # noqa: E402

# Brian2's own hook would report any later error in the program as a bug in Brian2.
sys.excepthook = _excepthook
# Brian2's wrapper of these formats their whole result as text on every call: 3 ms a step.
for _name in ("expm1", "exprel", "log1p"):
    brian2.DEFAULT_FUNCTIONS[_name].implementations.add_implementation("numpy", FUNCTIONS[_name])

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
    """Have Brian2 generate NumPy code, whatever the user's preferences are."""
    saved = {name: brian2.prefs[name] for name in _PREFERENCES if name in brian2.prefs}
    brian2.prefs.update({name: _PREFERENCES[name] for name in saved})
    try:
        with np.errstate(all="ignore"):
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
