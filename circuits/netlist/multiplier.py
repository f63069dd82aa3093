"""The ``m`` of a subcircuit instance, which asks for that many copies in parallel.

ngspice handles it by rewriting the subcircuit: for all of its instances, each element's own ``m``
gives way to the instance's, which is 1 by default. Where that would lose copies, we refuse.
"""

from circuits.errors import NetlistError
from circuits.netlist.definitions import Block, Element, Netlist
from circuits.netlist.scope import Scope


def multiplied_blocks(netlist: Netlist) -> set[Block]:
    """The subcircuits that ngspice rewrites, in its one pass over the instances as written."""
    multiplied = {block for block in netlist.top.subcircuits.values() if block.is_unit}
    for block, element in netlist.instances:
        words, texts = element.fields
        inner = block.find_subcircuit(words[-1]) if words else None
        if inner and "m" not in inner.parameters and ("m" in texts or block in multiplied):
            multiplied.add(inner)
    return multiplied


def with_copies(element: Element, scope: Scope, multiplied: set[Block]) -> dict[str, str]:
    """The ``name=value`` pairs of an element in a multiplied subcircuit."""
    words, texts = element.fields
    name, block, copies = words[0], scope.block, scope.value("m")
    if block.is_unit:
        return texts if copies == 1 else texts | {"m": f"m*({texts.get('m', 1)})"}
    own = scope.evaluate(texts.get("m", "1"))
    # A PDK's resistor halves its parasitics with m=0.5, and must still run.
    if own != 1 and texts["m"].strip("{}'") != "m" and (own > 1 or name[0] == "m"):
        raise NetlistError(
            f"ngspice would drop the m={own:g} of {name}, because an instance of "
            f"{block.name} has an m of its own: keep only one of the two"
        )
    inner = block.find_subcircuit(words[-1]) if name[0] == "x" else None
    if copies != 1 and inner and inner not in multiplied and "m" not in inner.parameters:
        raise NetlistError(
            f"ngspice would not hand the m={copies:g} of {block.name} on to {name}: "
            f"add m=1 to {name}, or write the copies out"
        )
    return texts | {"m": "m"}
