"""A subcircuit, with its whole hierarchy, as a list of devices."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from circuits.errors import NetlistError
from circuits.netlist.cards import Cards
from circuits.netlist.definitions import Block, Netlist
from circuits.netlist.device import Device
from circuits.netlist.elements import Surroundings, flat_device
from circuits.netlist.expression import leaves, parse
from circuits.netlist.multiplier import multiplied_blocks, with_copies
from circuits.netlist.numbers import NUMBER
from circuits.netlist.scope import TEMPERATURE, Scope

MAX_ELEMENTS = 100_000
"""Devices and subcircuit instances in one flattened subcircuit."""


@dataclass(frozen=True)
class _Instance:
    scope: Scope
    path: tuple[str, ...]
    ports: Mapping[str, str]


class Flattener:
    """Flattens the subcircuits of one netlist at a temperature in °C and a supply."""

    def __init__(self, netlist: Netlist, temperature: float = 27.0, supply: float = 1.0) -> None:
        self.netlist = netlist
        self.temperature, self.supply = float(temperature), supply
        self.cards = Cards()
        self.felt_conditions = False
        """Whether any result so far would differ at another temperature or supply."""
        self._multiplied = multiplied_blocks(netlist)

    def flatten(
        self,
        name: str,
        values: Mapping[str, float] | None = None,
        spare: Collection[str] = (),
        pins: Collection[str] = (),
    ) -> tuple[Device, ...]:
        """The devices of a subcircuit whose parameters take `values`.

        It need not have the parameters that are `spare`. Its nets among `pins` count as ports.
        """
        block = self.netlist.subcircuit(name)
        given = {key.lower(): value for key, value in (values or {}).items()}
        top = Scope(self.netlist.top, {TEMPERATURE: self.temperature})
        _check_branch(block, top)
        root = _Instance(Scope(block, given, top), (), {p: p for p in (*block.ports, *pins)})
        devices = tuple(self._devices(root))
        self.felt_conditions |= TEMPERATURE in top.values
        # xschem leaves the parameters of a top-level schematic undeclared, so use counts too.
        if unknown := given.keys() - {*root.scope.values, *block.parameters, *spare}:
            raise NetlistError(f"{block.origin}: .subckt {name} has no parameter {min(unknown)}")
        return devices

    def _devices(self, root: _Instance) -> Iterator[Device]:
        waiting, count = [root], 0
        while waiting:
            instance, seen = waiting.pop(), set()
            scope = instance.scope
            options = {} if scope.block.is_unit else self.netlist.options.values
            node = partial(self._node, instance)
            around = Surroundings(scope, instance.path, node, options, self.cards, self.supply)
            for element in scope.block.body:
                try:
                    if not scope.holds(element.guard):
                        continue
                    words, texts = element.fields
                    if not words or words[0] in seen:
                        raise NetlistError(f"two elements are named {element.statement.keyword}")
                    seen.add(words[0])
                    if (count := count + 1) > MAX_ELEMENTS:
                        raise NetlistError(f"more than {MAX_ELEMENTS:,} elements in a subcircuit")
                    if instance.path and scope.block in self._multiplied:
                        texts = with_copies(element, scope, self._multiplied)
                    if words[0][0] == "x":
                        waiting.append(self._enter(words, texts, instance))
                    else:
                        yield flat_device(words, texts, around)
                except NetlistError as error:
                    raise element.statement.error(error) from None
                except RecursionError:
                    raise element.statement.error("its expressions are nested too deeply") from None
                except ArithmeticError as error:
                    raise element.statement.error(f"it has no finite value: {error}") from None

    def _node(self, instance: _Instance, name: str) -> str:
        if name in ("0", "gnd"):
            return "0"
        is_global = name in self.netlist.global_nodes
        if name in instance.ports and not (is_global and instance.path):
            return instance.ports[name]
        if name == "gnd!":
            if not is_global:
                raise NetlistError("gnd! is not ground to ngspice: write 0, or add .global gnd!")
            return "0"
        return name if is_global else ".".join((*instance.path, name))

    def _enter(self, words: list[str], texts: Mapping[str, str], caller: _Instance) -> _Instance:
        name, nodes, wanted = words[0], words[1:-1], words[-1]
        block = caller.scope.block.find_subcircuit(wanted)
        if block is None:
            raise NetlistError(
                f"{name} needs the subcircuit {wanted}, which no file defines; if it is a PDK's "
                "device, name the PDK's file as `library` in the cell's declaration"
            )
        if any(block is outer.block for outer in caller.scope.outwards()):
            raise NetlistError(f"the subcircuit {wanted} contains itself")
        if len(nodes) != len(block.ports):
            raise NetlistError(
                f"{name} connects {len(nodes)} nodes, but {wanted} has {len(block.ports)} ports: "
                + " ".join(block.ports)
            )
        _check_branch(block, caller.scope)
        # ngspice drops an undeclared parameter, and xschem writes some on every instance.
        undeclared = texts.keys() - block.parameters.keys() - {"m"}
        if undeclared and (block.is_unit or not block.parameters):
            known = ", ".join(block.parameters) or "none"
            raise NetlistError(f"{wanted} has no parameter {min(undeclared)} (it has: {known})")
        given = {key: text for key, text in texts.items() if key not in undeclared}
        if block in self._multiplied:
            given.setdefault("m", "1")
        ports = {p: self._node(caller, n) for p, n in zip(block.ports, nodes, strict=True)}
        scope = Scope(block, given, caller.scope)
        for key in given:
            scope.value(key)  # so that an error names this line
            _check_unambiguous(key, given, scope, caller.scope)
        return _Instance(scope, (*caller.path, name), ports)


def _check_branch(block: Block, caller: Scope) -> None:
    owner = next(scope for scope in caller.outwards() if scope.block is block.parent)
    if not owner.holds(block.guard):
        raise NetlistError(
            f"{block.origin}: ngspice would take .subckt {block.name} from here, although its .if "
            "branch is not taken; put the .if inside the subcircuit"
        )


def _check_unambiguous(key: str, given: Mapping[str, str], scope: Scope, caller: Scope) -> None:
    """An instance's value sees the subcircuit's parameters, but only those ngspice has set so far.

    It sets plain numbers first. Any other name may still be the caller's.
    """
    declared = scope.block.parameters
    for name in leaves(parse(given[key])):
        if not isinstance(name, str) or name == key or name not in declared:
            continue
        default = declared[name].text
        is_earlier = name in takewhile(key.__ne__, declared) and NUMBER.fullmatch(default)
        if is_earlier or NUMBER.fullmatch(given.get(name, default)):
            continue
        is_outer = any(name in outer.block.parameters for outer in caller.outwards())
        if is_outer and caller.value(name) != scope.value(name):
            raise NetlistError(
                f"in {key}={given[key]:.60}, {name} may be this level's or that of "
                f"{scope.block.name}: rename one of them"
            )
