"""The compiled kernel of a set of models. Values, wiring and the step do not enter its text."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from behavioral.jit.array_kernel import ArrayKernel
from behavioral.jit.source import PRELUDE
from behavioral.model import Model
from behavioral.numba_engine.events.tables import ADVANCE
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.model_code import ModelCode, indented

_TEMPLATE = """\
{prelude}
from behavioral.jit.native import floats_at, helper, lowest_bit, merged
from behavioral.jit.normals import next_normal
from behavioral.numba_engine.grid.stepping import advance_block, call_systems
from behavioral.numba_engine.grid.substeps import take_substeps

u = np.uint64

@helper
def integrate(memory, tiles, fired, now):
{systems}
    for tile in range(len(tiles)):
        first, choice, mask, doubts = u(tiles[tile].at), tiles[tile].model, 0, 0
{integrate}
        fired[tile] = mask

@helper
def transmit(memory, choice, address, now):
    at = u(address)
    x_w = memory[at + u({t.WEIGHT})]
    steps = now - memory[at + u({t.LAST_STEP})]
    memory[at + u({t.LAST_STEP})] = now
{transmit}
    return x_w

@helper
def receive(memory, choice, address, x_w, now):
    at, crossed = u(address), False
{receive}
    return np.int64(crossed)

@helper
def reset(memory, choice, address):
    at = u(address)
{reset}

@helper
def publish(memory, choice, address):
    at = u(address)
{publish}

@merged
def function(structure, state, feed, stop):
    advance_block(integrate, transmit, receive, reset, publish, structure, state, feed, stop)
"""


class Kernel:
    """`advance` runs a block; the lists give the numbers by which it knows models and ports."""

    def __init__(self, node_models: Sequence[Model], synapse_models: Sequence[Model]) -> None:
        self.preamble = [0.0] * t.HEADER
        self.nodes = [ModelCode(model, self.preamble, on_axon=False) for model in node_models]
        self.synapses = [ModelCode(model, self.preamble, on_axon=True) for model in synapse_models]
        self.ports = [(k, port) for k, model in enumerate(node_models) for port in model.on_spike]
        self.source = _TEMPLATE.format(
            prelude=PRELUDE,
            t=t,
            systems=_systems(self.nodes),
            integrate=_branches((_over_tile(code) for code in self.nodes), depth=2),
            transmit=_branches(code.transmit() for code in self.synapses),
            receive=_branches(self.nodes[k].receive(port) for k, port in self.ports),
            reset=_branches(code.reset() for code in self.nodes),
            publish=_branches(code.publish() for code in self.nodes),
        )
        self.advance = ArrayKernel(self.source)


@lru_cache(maxsize=64)
def kernel_for(node_models: tuple[Model, ...], synapse_models: tuple[Model, ...]) -> Kernel:
    return Kernel(node_models, synapse_models)


def _over_tile(code: ModelCode) -> list[str]:
    """Loads bound the speed, so constants that a whole tile shares are loaded once."""

    def loop(lines: list[str]) -> list[str]:
        body = ["at = first + u(element)", *lines, "mask |= np.int64(crossed) << element"]
        body += ["doubts |= np.int64(doubt) << element"] * code.is_checked
        return [f"for element in range({t.TILE}):", *indented(body)]

    constants, step = code.integrate()
    shared = ["at = first", *constants, *loop(step)]
    lines = ["if tiles[tile].alike:", *indented(shared), "else:", *indented(loop(constants + step))]
    if not code.is_checked:
        return lines
    again = [
        "element = lowest_bit(doubts)",
        "at, doubts = first + u(element), doubts & (doubts - 1)",
        *code.redo(),
        "mask = mask & ~(1 << element) | np.int64(crossed) << element",
    ]
    return [*lines, "while doubts:", *indented(again)]


def _systems(codes: Sequence[ModelCode]) -> str:
    if not any(code.model.is_wired for code in codes):
        return ""
    loop = [f"for element in range({t.TILE}):", "    at = first + u(element)"]
    bodies = [code.prepare() for code in codes]
    lines = [
        "    for tile in range(len(tiles)):",
        "        first, choice = u(tiles[tile].at), tiles[tile].model",
        _branches((body and [*loop, *indented(body)] for body in bodies), depth=2),
        f"    call_systems(memory, {ADVANCE}, now)",
    ]
    return "\n".join(lines)


def _branches(bodies: Iterable[list[str]], depth: int = 1) -> str:
    lines = []
    for choice, body in enumerate(bodies):
        lines.append(f"{'elif' if choice else 'if'} choice == {choice}:")
        lines += indented(body or ["pass"])
    return "\n".join("    " * depth + line for line in lines)
