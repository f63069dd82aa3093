"""A subcircuit, with its whole hierarchy, as a list of devices."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from circuits.errors import NetlistError
from circuits.netlist.definitions import Block, ModelCard, Netlist, split_fields
from circuits.netlist.device import Card, Device
from circuits.netlist.numbers import format_number
from circuits.netlist.scope import Scope
from circuits.netlist.statements import Statement

MAX_ELEMENTS = 100_000
"""Devices and subcircuit instances in one flattened subcircuit."""

_NODE_COUNTS = {"m": 4, "c": 2, "r": 2, "d": 2, "v": 2}
_GROUND = ("0", "gnd", "gnd!")
_SCALE_POWERS = {"l": 1, "w": 1, "pd": 1, "ps": 1, "sa": 1, "sb": 1, "sd": 1, "ad": 2, "as": 2}
_CONDITIONAL = re.compile(r"\.(if|elseif|else|endif)\b(.*)")
_PLAIN_WORD = re.compile(r"[\w.]+")


@dataclass(frozen=True)
class _Instance:
    scope: Scope
    path: tuple[str, ...]
    ports: Mapping[str, str]
    copies: float


class Flattener:
    """Flattens the subcircuits of one netlist, evaluating each global model card only once."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self._cards: dict[int, Card] = {}

    def flatten(self, name: str, values: Mapping[str, float] | None = None) -> tuple[Device, ...]:
        """The devices of a subcircuit whose parameters take `values`."""
        block = self.netlist.subcircuit(name)
        given = {key.lower(): value for key, value in (values or {}).items()}
        scope = Scope(block, given, Scope(self.netlist.top))
        root = _Instance(scope, (), {port: port for port in block.ports}, 1.0)
        devices = tuple(self._devices(root))
        # xschem leaves the parameters of a top-level schematic undeclared, so use counts too.
        if unknown := given.keys() - scope.used - block.defaults.keys() - block.parameters.keys():
            raise NetlistError(f"{block.origin}: .subckt {name} has no parameter {min(unknown)}")
        return devices

    def _devices(self, root: _Instance) -> Iterator[Device]:
        waiting, count = [root], 0
        while waiting:
            instance, seen = waiting.pop(), set()
            conditions: list[bool | None] = []
            for statement in instance.scope.block.body:
                try:
                    if _skip(statement, conditions, instance.scope):
                        continue
                    if statement.keyword in seen:
                        raise NetlistError(f"two elements are named {statement.keyword}")
                    seen.add(statement.keyword)
                    if (count := count + 1) > MAX_ELEMENTS:
                        raise NetlistError(f"more than {MAX_ELEMENTS:,} elements in a subcircuit")
                    if statement.text[0] == "x":
                        waiting.append(self._enter(statement, instance))
                    else:
                        yield self._device(statement, instance)
                except NetlistError as error:
                    raise statement.error(error) from None
                except RecursionError:
                    raise statement.error("its expressions are nested too deeply") from None

    def _node(self, name: str, instance: _Instance) -> str:
        if name in instance.ports:
            return instance.ports[name]
        if name in _GROUND:
            return "0"
        return name if name in self.netlist.global_nodes else ".".join((*instance.path, name))

    def _enter(self, statement: Statement, caller: _Instance) -> _Instance:
        words, texts = split_fields(statement.text)
        name, nodes, wanted = words[0], words[1:-1], words[-1]
        blocks = [scope.block for scope in caller.scope.outwards()]
        block = next((b.subcircuits[wanted] for b in blocks if wanted in b.subcircuits), None)
        if block is None:
            raise NetlistError(f"{name} needs the subcircuit {wanted}, which no file defines")
        if any(block is outer for outer in blocks):
            raise NetlistError(f"the subcircuit {wanted} contains itself")
        if len(nodes) != len(block.ports):
            raise NetlistError(
                f"{name} connects {len(nodes)} nodes, but {wanted} has {len(block.ports)} ports: "
                + " ".join(block.ports)
            )
        given = self._instance_values(texts, caller.scope)
        copies = 1.0 if "m" in block.defaults else given.pop("m", 1.0)
        ports = {port: self._node(n, caller) for port, n in zip(block.ports, nodes, strict=True)}
        scope = Scope(block, given, caller.scope)
        return _Instance(scope, (*caller.path, name), ports, caller.copies * copies)

    @staticmethod
    def _instance_values(texts: dict[str, str], caller: Scope) -> dict[str, float]:
        """xschem writes ``W=2 nf=1 ad='W/nf*0.29'``: a value may use others on its line."""
        outer = {name for scope in caller.outwards() for d in _declared(scope.block) for name in d}
        siblings = Scope(
            Block(defaults={n: t for n, t in texts.items() if n not in outer}), {}, caller
        )
        return {name: siblings.evaluate(text) for name, text in texts.items()}

    def _device(self, statement: Statement, instance: _Instance) -> Device:
        words, texts = split_fields(statement.text)
        name, kind, scope = words[0], statement.text[0], instance.scope
        if kind not in _NODE_COUNTS:
            raise NetlistError(_only_real_devices(name))
        count = _NODE_COUNTS[kind]
        nodes, rest = (
            words[1 : 1 + count],
            [w for w in words[1 + count :] if w not in ("dc", "off")],
        )
        parameters = self._instance_values(texts, scope)
        value = parameters.pop(kind, None) if kind in "rc" else None
        model = rest.pop() if rest and (kind in "md" or _defining(rest[-1], scope)) else None
        if rest and kind in "rcv":
            value = scope.evaluate(rest.pop(0))
        if kind == "v" and (value or rest or parameters):
            raise NetlistError(_only_real_devices(name))
        if len(nodes) < count or rest or (model is None and value is None):
            ending = "a model" if kind in "md" else "a value"
            raise NetlistError(f"{name} needs {count} nodes and then {ending}")
        if instance.copies != 1 and kind != "v":
            parameters["m"] = parameters.get("m", 1.0) * instance.copies
        scale = 1.0 if scope.block.in_metres else self.netlist.scale
        for key in parameters.keys() & _SCALE_POWERS.keys():
            parameters[key] *= scale ** _SCALE_POWERS[key]
        card = None if model is None else self._card(name, model, parameters, scope)
        connected = tuple(self._node(node, instance) for node in nodes)
        return Device((*instance.path, name), connected, value, card, parameters)

    def _card(self, name: str, model: str, size: Mapping[str, float], scope: Scope) -> Card:
        owner = _defining(model, scope)
        if owner is None:
            raise NetlistError(f"{name} needs the model {model}, which no file defines")
        base, _, named_bin = model.partition(".")
        bins = owner.block.models[base]
        chosen = bins.get(named_bin) or _bin_for(model, list(bins.values()), size, owner)
        if owner.block is not self.netlist.top:
            return _evaluate_card(base, chosen, owner)
        if id(chosen) not in self._cards:
            self._cards[id(chosen)] = _evaluate_card(base, chosen, owner)
        return self._cards[id(chosen)]


def _declared(block: Block) -> tuple[dict[str, str], dict[str, str]]:
    return block.defaults, block.parameters


def _defining(model: str, scope: Scope) -> Scope | None:
    return next((s for s in scope.outwards() if model.partition(".")[0] in s.block.models), None)


def _only_real_devices(name: str) -> str:
    return (
        f"{name}: a cell may hold MOSFETs, capacitors, resistors, diodes and 0 V ammeters; "
        "an ideal source would draw power that the supply does not see"
    )


def _skip(statement: Statement, conditions: list[bool | None], scope: Scope) -> bool:
    """Track open conditionals: True is taken, False not yet taken, None already taken."""
    conditional = _CONDITIONAL.match(statement.text)
    if conditional is None:
        return not all(conditions)
    word, test = conditional.groups()
    if word == "if":
        conditions.append(False)
    if not conditions:
        raise NetlistError(f".{word} without .if")
    if word == "endif":
        conditions.pop()
    elif conditions[-1] is False:
        conditions[-1] = word == "else" or bool(scope.evaluate(test))
    else:
        conditions[-1] = None
    return True


def _bin_for(
    model: str, bins: list[ModelCard], size: Mapping[str, float], scope: Scope
) -> ModelCard:
    sides = {"l": size.get("l", 0.0), "w": size.get("w", 0.0) / (size.get("nf") or 1.0)}
    # A size on the border of two bins belongs to the upper one, if there is one.
    for top_margin in (-1e-9, 1e-9):
        for card in bins:
            limits = card.fields[1]
            if all(
                scope.evaluate(limits.get(f"{side}min", "0")) * (1 - 1e-9)
                <= length
                < scope.evaluate(limits.get(f"{side}max", "1")) * (1 + top_margin)
                for side, length in sides.items()
            ):
                return card
    raise NetlistError(f"no bin of the model {model} covers l={sides['l']:g}, w={sides['w']:g}")


def _evaluate_card(model: str, card: ModelCard, scope: Scope) -> Card:
    flags, texts = card.fields
    fields = list(filter(_PLAIN_WORD.fullmatch, flags))
    for name, text in texts.items():
        if name == "version" and _PLAIN_WORD.fullmatch(text):
            fields.append(f"{name}={text}")
        else:
            try:
                fields.append(f"{name}={format_number(scope.evaluate(text))}")
            except NetlistError as error:
                raise card.statement.error(f"model {model}, {name}: {error}") from None
    return Card(model, card.kind, tuple(fields))
