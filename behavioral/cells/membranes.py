"""Lets any synapse feed any neuron.

Users' models meet by a `current` and a `load`. The shipped ones meet by the sums that the shipped
neuron's closed form needs, which are turned into a current and a load wherever the two kinds mix.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from behavioral.cells import neuron_model as shipped
from behavioral.cells.cell import Cell
from behavioral.errors import NetworkError
from behavioral.model import Model
from behavioral.model.dimensions import describe
from behavioral.model.expression import names_in
from behavioral.model.units import BASE_UNITS
from behavioral.network import Network, Node, Wire
from behavioral.network.levels import amp_input

MEMBRANE = "mem"
"""A model's name for its membrane's port, whatever the cell calls that pin."""
_PORT = "wired"
"""The port of a model that has been given the shipped cells' equations."""


class Parts(NamedTuple):
    """What replaces a network's cells."""

    nodes: Sequence[Node]
    wires: Sequence[Wire]
    models: Mapping[str, Model]


class _Term(NamedTuple):
    """What one kind of shipped output adds to a neuron."""

    inputs: Mapping[str, str]
    equations: str = ""
    current: str = ""
    load: str = ""


_SINK = f"""
    wired_above = {shipped.hinge("v", "6*mV")} : volt
    wired_emptied = wired_above/(wired_above + {shipped.V_CHANNEL}*volt) : 1
    dwired_recovered/dt = (wired_emptied - wired_recovered)/({shipped.BIAS_RECOVERY}*second) : 1
    wired_out = wired_sink*wired_slope/(wired_mirrors + 1e-30*amp) : siemens
    wired_knee = wired_sink*(1 + wired_lift*(1 - wired_recovered))
        - wired_out*{shipped.V_TYPICAL - shipped.V_KNEE:g}*volt : amp
    wired_u = (wired_sink + 1e-30*amp)/(wired_conductance + 1e-30*siemens) : volt
    {shipped.sink_lines("wired_drain", "wired_knee", "wired_u", "wired_out")}"""
# A tail follows the membrane, but fills ever more slowly.
_TAIL = f"""
    dwired_filled/dt = wired_filling : 1
    wired_most = (1 - wired_filled)**3/({shipped.TAIL_TIME}*(2*wired_filled + 0.1)) : 1
    wired_spare = wired_most + wired_filled - wired_above/({shipped.V_TAIL}*volt) : 1
    wired_filling = (wired_most - {shipped.hinge("wired_spare", "0.01")})
        *wired_mirrors/(wired_channel + 1e-30*coulomb) : hertz
    wired_last_tail : coulomb"""
_SINK_INPUTS = {"sink": "amp", "conductance": "siemens", "bent": "farad", "channel": "coulomb"}
_TERMS = {
    "source": _Term({"source": "amp"}, current=" + wired_source"),
    "charge": _Term({"charge": "coulomb"}, "wired_booked : coulomb"),
    "sink": _Term(
        _SINK_INPUTS | {"mirrors": "amp", "slope": "siemens", "lift": "1"},
        _SINK,
        " - wired_drain",
        f" - wired_bent + wired_channel*(1 - wired_emptied)**2/({shipped.V_CHANNEL}*volt)",
    ),
    "tail": _Term({"tail": "coulomb"}, _TAIL, " - wired_tail*wired_filling"),
    # A user's synapse may move the bias that it shares with the sinks, and so their current.
    "sink_gain": _Term({"sink_gain": "1"}, current=" - wired_sink_gain*wired_drain"),
}
# The charge that events hand to the membrane, and what else they change.
_PACKETS = {
    "charge": ("(wired_charge - wired_booked)", "wired_booked = wired_charge"),
    "tail": (
        f"{1 - shipped.TAIL_LOST:g}*wired_filled"
        "*clip(wired_last_tail - wired_tail, 0*coulomb, inf*coulomb)",
        "wired_filled *= 1 - clip(1 - wired_last_tail/(wired_tail + 1e-30*coulomb), 0, 1)"
        "*int(wired_tail > wired_last_tail); wired_last_tail = wired_tail",
    ),
}


def with_membranes(
    network: Network, nodes: Sequence[Node], models: Mapping[str, Model], cells: Mapping[str, Cell]
) -> Parts:
    """The `nodes` and `models` that stand for a network's `cells`, made to fit its wires."""
    nodes, wires, models = list(nodes), list(network.wires), dict(models)
    model_of = {node.name: models[node.model or ""] for node in nodes}
    feeding = defaultdict(list)
    for at, wire in enumerate(wires):
        feeds = wire.source in cells and cells[wire.source].ports_of("to_membrane")
        if feeds or (wire.target in cells and cells[wire.target].ports[wire.port] == "membrane"):
            feeding[wire.target, wire.port].append(at)
    for (name, port), places in feeding.items():
        offered = frozenset(x for at in places for x in model_of[wires[at].source].outputs)
        try:
            model, own_port = _fitted(model_of[name], port, offered)
        except NetworkError as error:
            raise NetworkError(f"{wires[places[0]]}: {error}") from None
        for at in places if own_port != port else ():
            wires[at] = replace(wires[at], port=own_port)
        if model != model_of[name]:
            key = f"{model.name[:80]}_{'_'.join(sorted(offered & _TERMS.keys()))}"
            while models.setdefault(key, model) != model:
                key += "_"
            position = network.node_index[name]
            nodes[position], model_of[name] = replace(nodes[position], model=key), model
    return Parts(nodes, wires, models)


@lru_cache(maxsize=256)
def _fitted(model: Model, port: str, offered: frozenset[str]) -> tuple[Model, str]:
    """The model that can take these outputs, and its port for them."""
    if not any(f"{port}_{output}" in model.inputs for output in offered):
        port = MEMBRANE if any(f"{MEMBRANE}_{x}" in model.inputs for x in offered) else port
    if model == shipped.NEURON and "current" in offered:
        model = shipped.INTEGRATED_NEURON
    if not any(f"{port}_{x}" in model.inputs for x in ("current", "source", "sink")):
        port = MEMBRANE if f"{MEMBRANE}_current" in model.inputs else port
    inlet = f"{port}_current" if f"{port}_current" in model.inputs else amp_input(model)
    knows_shipped = any(f"{port}_{output}" in model.inputs for output in _TERMS)
    kinds = [] if knows_shipped else [kind for kind in _TERMS if kind in offered]
    kinds = [kind for kind in kinds if kind != "sink_gain" or "sink" in kinds]
    if inlet is None and (kinds or "current" in offered):
        raise NetworkError(f"model '{model.name}' needs the input {port}_current, in amp")
    if inlet is None or not kinds:
        return model, port
    if kinds != ["source"] and model.dimensions.get("v") != BASE_UNITS["volt"]:
        raise NetworkError(f"model '{model.name}' must call its membrane's voltage v")
    return _with_terms(model, port, inlet, kinds), _PORT


def _with_terms(model: Model, port: str, inlet: str, kinds: Sequence[str]) -> Model:
    """Each input of the port becomes a subexpression, so the model's own equations stay."""
    terms = [_TERMS[kind] for kind in kinds]
    moved = {n: f"{_PORT}{n.removeprefix(port)}" for n in model.inputs if n.startswith(f"{port}_")}
    added = {f"{_PORT}_{name}": unit for term in terms for name, unit in term.inputs.items()}
    added |= {new: describe(model.dimensions[name]) for name, new in moved.items()}
    sums = dict(moved)
    if inlet not in moved:
        moved[inlet], sums[inlet] = "wired_stimulus", "wired_stimulus + wired_current"
        added |= {"wired_stimulus": "amp", "wired_current": "amp"}
    sums[inlet] += "".join(term.current for term in terms)
    if f"{port}_load" in sums:
        sums[f"{port}_load"] += "".join(term.load for term in terms)
    packets = [_PACKETS[kind] for kind in kinds if kind in _PACKETS]
    sums[inlet] += " + wired_probe" * bool(packets)
    lines = ["wired_probe : amp"] * bool(packets) + [
        f"{name} = {sums[name]} : {line.unit}" if name in sums else str(line)
        for name, line in model.declarations.items()
    ]
    lines += [term.equations for term in terms] + [f"{n} : {unit}" for n, unit in added.items()]
    joined = replace(
        model,
        equations="\n".join(lines),
        inputs=(*(name for name in model.inputs if name not in moved), *added),
        current_input=moved.get(model.current_input or "", model.current_input),
        advance={},
        next_crossing=None,
    )
    if not packets:
        return joined
    rules = [f"wired_packet = {' + '.join(charge for charge, _ in packets)}", *_kicks(joined)]
    if "sink" in kinds and f"{port}_load" in sums:
        # The sinks' channels fill early in a kick, and so take less than their capacitance says.
        left = "wired_channel*(wired_emptied - wired_was)**2/(1 - wired_emptied)"
        rules = ["wired_was = wired_emptied", *rules, f"wired_packet = {left}", *_kicks(joined)]
    rules += [then for _, then in packets]
    return replace(joined, on_event="\n".join([*rules, model.on_event]))


def _kicks(model: Model) -> list[str]:
    """A packet moves the membrane as a brief current of the same charge would."""
    read = names_in(model.expand("v"))
    slopes = {x: " ".join(model.declarations[x].text.split()) for x in model.odes if x in read}
    return [
        *(f"wired_slope_{x} = {slope}" for x, slope in slopes.items()),
        "wired_probe = nA",
        *(f"wired_slope_{x} = ({slope}) - wired_slope_{x}" for x, slope in slopes.items()),
        "wired_probe = 0*amp",
        *(f"{x} += wired_packet*wired_slope_{x}/nA" for x in slopes),
    ]
