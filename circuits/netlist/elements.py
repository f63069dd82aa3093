"""One element's line as a flat device."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from circuits.errors import NetlistError
from circuits.netlist import passives
from circuits.netlist.cards import Cards, defining_block
from circuits.netlist.device import Device
from circuits.netlist.formula import Formula
from circuits.netlist.scope import TEMPERATURE, Scope

_NODE_COUNTS = {"m": 4, "c": 2, "r": 2, "d": 2, "v": 2}
_UNSUPPORTED = {
    "l": "an inductor", "k": "a coupling of inductors", "q": "a bipolar transistor",
    "j": "a JFET", "z": "a MESFET", "n": "a compiled (OSDI) device", "a": "a code model",
    **dict.fromkeys("sw", "an ideal switch"), **dict.fromkeys("toupy", "a transmission line"),
    **dict.fromkeys("befghiv", "an ideal source, whose power the supply would not see"),
}  # fmt: skip
_VALUE_NAMES = {"r": ("r", "resistance"), "c": ("c", "cap", "capacitance", "q")}
# A first guess, and what only other analyses read.
_WITHOUT_EFFECT = ("ic", "ac", "noise", "noisy", "bv_max")
_SCALE_POWERS = {"l": 1, "w": 1, "pd": 1, "ps": 1, "ad": 2, "as": 2}
_DIODE_SCALE_POWERS = {"area": 2, "pj": 1, "l": 1, "w": 1, "lm": 1, "wm": 1, "lp": 1, "wp": 1}
_LEVELS_WITH_DEFAULT_SIZE = (1, 2, 3, 6, 9)
_LEAST_SERIES_OHMS = 0.01
"""sky130's diodes have nano-ohms in series, whose round-off is nanoamperes in any solver."""


@dataclass(frozen=True)
class Surroundings:
    """What an element takes from the instance that it is in."""

    scope: Scope
    path: tuple[str, ...]
    node: Callable[[str], str]
    options: Mapping[str, float]
    cards: Cards
    supply: float


def flat_device(words: list[str], texts: Mapping[str, str], around: Surroundings) -> Device:
    """The device of a line, split into its leading words and its ``name=value`` pairs."""
    name, kind = words[0], words[0][0]
    if kind not in _NODE_COUNTS:
        raise _unsupported(name)
    count = _NODE_COUNTS[kind]
    path, nodes = (*around.path, name), tuple(map(around.node, words[1 : 1 + count]))
    rest = [word for word in words[1 + count :] if word not in ("dc", "off")]
    texts = {k: t.removesuffix(" off") for k, t in texts.items() if k not in _WITHOUT_EFFECT}
    if len(nodes) == count and kind == "v":
        values = [*rest, *(text for key, text in texts.items() if key != "m")]
        if len(values) > 1 or any(map(around.scope.evaluate, values)):
            raise _unsupported(name)
        return Device(path, nodes, 0.0)
    if len(nodes) == count and kind in "rc":
        return _passive(path, nodes, rest, texts, around)
    if len(nodes) < count or len(rest) != 1:
        ending = "a model" if kind in "md" else "a value"
        raise NetlistError(f"{name} needs {count} nodes and then {ending}")
    own = {key: around.scope.evaluate(text) for key, text in texts.items()}
    if kind == "m":
        own = _scaled(own, _SCALE_POWERS, around.options)
    card = around.cards.find(name, rest[0], own, around.scope, around.options)
    level = card.values.get("level", 1)
    if kind == "m" and level in _LEVELS_WITH_DEFAULT_SIZE:
        own = {s: around.options[f"def{s}"] for s in "wl" if f"def{s}" in around.options} | own
    if kind == "d" and level == 3 and "scale" in around.options:
        defaults = {"area": card.values.get("area", 1.0), "pj": card.values.get("pj", 0.0)}
        if "w" in own or "l" in own:
            defaults = {"area": 1.0, "pj": 0.0}
        own = _scaled(defaults | own, _DIODE_SCALE_POWERS, around.options)
    if kind == "d" and card.values.get("rs", 0.0) < _LEAST_SERIES_OHMS * own.get("area", 1.0):
        card = replace(card, fields=tuple(f for f in card.fields if not f.startswith("rs=")))
    return Device(path, nodes, None, card, own)


def _passive(
    path: tuple[str, ...],
    nodes: tuple[str, ...],
    words: list[str],
    texts: dict[str, str],
    around: Surroundings,
) -> Device:
    name, kind, scope = path[-1], path[-1][0], around.scope
    models = [word for word in words if defining_block(word, scope.block)]
    given = [(kind, word) for word in words if word not in models]
    given += [(key, texts.pop(key)) for key in _VALUE_NAMES[kind] if key in texts]
    if len(given) > 1 or len(models) > 1 or not (given or models):
        raise NetlistError(f"{name} needs 2 nodes and then a value, a model that exists, or both")
    if "tc" in texts:
        texts |= zip(("tc1", "tc2"), texts.pop("tc").replace(",", " ").split(), strict=False)
    if unknown := texts.keys() - {*passives.PARAMETERS}:
        raise NetlistError(f"{name} has the unknown parameter {min(unknown)}")
    own = {key: scope.evaluate(text) for key, text in texts.items()}
    copies = {"m": own["m"]} if "m" in own else {}
    key, text = given[0] if given else (kind, None)
    if text and (expression := scope.varying(text, around.node)) is not None:
        formula = Formula(expression)
        if key == "q":
            formula = passives.capacitance_of(formula, *nodes)
        temperature = scope.value(TEMPERATURE)
        value, law = passives.varying_value(kind, nodes, formula, own, temperature, around.supply)
        return Device(path, nodes, value, None, copies, law)
    if key == "q":
        raise NetlistError(f"the charge of {name} depends on no voltage")
    card = around.cards.find(name, models[0], {}, scope, around.options).values if models else {}
    value = passives.fixed_value(
        kind,
        scope.evaluate(text) if text else None,
        _scaled(own, _SCALE_POWERS, around.options),
        card,
        partial(scope.value, TEMPERATURE),
        around.options.get("tnom"),
    )
    return Device(path, nodes, value, None, copies)


def _scaled(
    values: Mapping[str, float], powers: Mapping[str, int], options: Mapping[str, float]
) -> dict[str, float]:
    scale = options.get("scale", 1.0)
    return {name: value * scale ** powers.get(name, 0) for name, value in values.items()}


def _unsupported(name: str) -> NetlistError:
    if name[0] not in _UNSUPPORTED:
        return NetlistError(f"{name} is not supported inside a cell")
    return NetlistError(
        f"{name} is {_UNSUPPORTED[name[0]]}; a cell may hold only MOSFETs, capacitors, "
        "resistors, diodes and 0 V ammeters"
        + (". Take it out, and give its net a line in [biases]" if name[0] in "vi" else "")
    )
