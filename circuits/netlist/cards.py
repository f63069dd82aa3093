"""Finding a device's model card as ngspice does, and evaluating it to numbers."""

import re
from collections import defaultdict
from collections.abc import Mapping

from circuits.errors import NetlistError
from circuits.netlist.definitions import Block, ModelCard, without_bin
from circuits.netlist.device import Card
from circuits.netlist.numbers import format_number
from circuits.netlist.scope import Scope
from circuits.netlist.statements import Statement

_KINDS = {"m": ("nmos", "pmos"), "d": ("d",), "r": ("r", "res"), "c": ("c",)}
_PLAIN_WORD = re.compile(r"[\w.]+")
_LABELS = ("mfg", "type")
_BIN_MARGIN = 1e-9
"""Metres by which ngspice lets a size pass the limits of a bin."""
_REMEMBERED = 16


def defining_block(model: str, block: Block) -> Block | None:
    """The block whose model of this name a device in `block` gets."""
    return next((outer for outer in block.outwards() if without_bin(model) in outer.models), None)


class Cards:
    """Evaluates each card once for each set of values that it reads."""

    def __init__(self) -> None:
        self._evaluated: dict[ModelCard, list[tuple[dict[str, float], Card]]] = defaultdict(list)
        self.sources: dict[str, Statement] = {}
        """Where each card was defined, by its name in a deck."""

    def find(
        self,
        element: str,
        model: str,
        size: Mapping[str, float],
        scope: Scope,
        options: Mapping[str, float],
    ) -> Card:
        """The card of a model, or of its first bin that covers `size`."""
        block = defining_block(model, scope.block)
        listed = block.models[without_bin(model)] if block else []
        owner = next((outer for outer in scope.outwards() if outer.block is block), scope)
        listed = [card for card in listed if owner.holds(card.guard)]
        chosen = next((card for card in listed if card.name == model), None)
        if chosen is None:
            if not listed or model != without_bin(model):
                raise NetlistError(f"{element} needs the model {model}, which no file defines")
            chosen = _bin_for(model, listed, size, owner, options)
        if chosen.kind not in _KINDS[element[0]]:
            wanted = " or ".join(_KINDS[element[0]])
            raise NetlistError(
                f"{element} needs a model of type {wanted}, but {model} is of type {chosen.kind}"
            )
        return self._evaluate(chosen, owner, options)

    def _evaluate(self, source: ModelCard, owner: Scope, options: Mapping[str, float]) -> Card:
        for read, card in self._evaluated[source][-_REMEMBERED:]:
            if all(owner.value(name) == value for name, value in read.items()):
                return card
        reader = Scope(Block(), {}, owner)
        card = _evaluate_card(source, reader, options)
        self._evaluated[source].append((reader.values, card))
        self.sources[card.name] = source.statement
        return card


def _bin_for(
    model: str,
    bins: list[ModelCard],
    size: Mapping[str, float],
    scope: Scope,
    options: Mapping[str, float],
) -> ModelCard:
    if "l" not in size or "w" not in size:
        raise NetlistError(f"the model {model} has bins, so its device needs l and w")
    per_finger = size.get("wnflag", options.get("wnflag", 0))
    sides = {"l": size["l"], "w": size["w"] / ((size.get("nf") or 1) if per_finger else 1)}
    for card in bins:
        limits = card.fields[1]
        if limits.keys() >= {"lmin", "lmax", "wmin", "wmax"} and all(
            scope.evaluate(limits[f"{side}min"]) - _BIN_MARGIN
            < length
            < scope.evaluate(limits[f"{side}max"]) + _BIN_MARGIN
            for side, length in sides.items()
        ):
            return card
    fingers = not per_finger and size.get("nf", 1) > 1
    raise NetlistError(
        f"no bin of the model {model} covers l={sides['l']:g}, w={sides['w']:g}"
        + ("; with .option wnflag=1 the width of one finger counts" if fingers else "")
    )


def _evaluate_card(card: ModelCard, scope: Scope, options: Mapping[str, float]) -> Card:
    model, (flags, texts) = without_bin(card.name), card.fields
    if flags and not {*flags} <= {"nmos", "pmos"}:
        raise card.statement.error(f"model {model}: write {flags[0]} as name=value")
    fields = list(flags)
    for name, text in texts.items():
        if name == "version" and _PLAIN_WORD.fullmatch(text):
            fields.append(f"{name}={text}")
        elif name not in _LABELS:
            try:
                fields.append(f"{name}={format_number(scope.evaluate(text))}")
            except NetlistError as error:
                raise card.statement.error(f"model {model}, {name}: {error}") from None
    has_own = "tnom" in texts or (card.kind == "d" and "tref" in texts)
    if "tnom" in options and not has_own:
        fields.append(f"tnom={format_number(options['tnom'])}")
    return Card(model, card.kind, tuple(fields))
