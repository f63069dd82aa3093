"""A model as source text for a Brian2 script that does not import Spikesmith."""

import keyword
import re
import textwrap
from collections.abc import Mapping

from behavioral.brian2_engine import text
from behavioral.brian2_engine.library import brian2
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.model.expression import evaluate
from behavioral.model.parts import POST
from behavioral.model.units import UNITS


def brian2_script(model: Model, values: Mapping[str, float] | None = None) -> str:
    """Python source that makes one node of the model, with these parameters, in plain Brian2.

    It defines a NeuronGroup of the model's name. Each spike port gets a function
    ``connect_<name>_<port>(source)``, and outputs get ``wire_<name>(target, port="mem")``. Both
    return Synapses, which must be kept in a variable.
    """
    values = {**model.defaults, **(values or {})}
    if odd := sorted(values.keys() ^ set(model.parameters)):
        raise InputError(f"model '{model.name}': {', '.join(odd)} must be both declared and given")
    name = model.name + "_" * (hasattr(brian2, model.name) or keyword.iskeyword(model.name))
    parts = [_group(model, name), _settings(model, name, values)]
    parts += [_port(model, name, port) for port in model.on_spike]
    parts += [_wire(model, name)] if model.outputs else []
    body = "\n\n".join(filter(None, parts)).replace(text.OWN, "own_")
    lacking = [unit for unit in text.NAMESPACE if re.search(rf"\b{unit}\b", body)]
    units = "".join(f"{unit} = {UNITS[unit].scale:g}*{UNITS[unit].base}\n" for unit in lacking)
    return f"from brian2 import *\n{units}\n{body}\n"


def _quoted(lines: str, indent: str = "    ") -> str:
    return f'"""\n{textwrap.indent(lines.rstrip(), indent)}\n{indent}"""'


def _group(model: Model, name: str) -> str:
    wrapper = textwrap.TextWrapper(96, subsequent_indent="    ", break_on_hyphens=False)
    lines = []
    for line in text.equations_text(model).splitlines():
        definition, _, unit = line.rpartition(" : ")
        lines.append(f"{wrapper.fill(definition)} : {unit}")
    arguments = ["1", _quoted("\n".join(lines)), 'method="rk4"']
    if model.threshold:
        arguments.append(f'threshold="{text.condition_text(model.threshold)}"')
        arguments.append(f"reset={_quoted(text.statements_text(model.reset))}")
        if condition := model.refractory_condition:
            arguments.append(f'refractory="{text.condition_text(condition)}"')
        elif model.refractory:
            arguments.append(f'refractory="{text.expression_text(model.refractory)}"')
    return f"{name} = NeuronGroup(\n" + "".join(f"    {each},\n" for each in arguments) + ")"


def _settings(model: Model, name: str, values: Mapping[str, float]) -> str:
    pairs = ", ".join(f"{text.brian_name(p)}={values[p]:.9g}" for p in model.parameters)
    filled = textwrap.fill(pairs, 100, initial_indent="    ", subsequent_indent="    ")
    lines = [f"{name}.set_states(dict(\n{filled}\n), units=False)  # In SI units."] if pairs else []
    for variable, start in model.initial.items():
        lines.append(f'{name}.{text.brian_name(variable)} = "{text.expression_text(start)}"')
    if model.on_event:
        rule = text.statements_text(model.on_event, guarded=text.held_in(model))
        lines.append(f'{name}.run_regularly({_quoted(rule)}, when="before_groups")')
    if model.latency:
        latency = evaluate(model.expand(model.latency), values)
        lines.append(f"{name}_latency = {latency:.9g}*second  # From its threshold to its axon.")
    return "\n".join(lines)


def _port(model: Model, name: str, port: str) -> str:
    def on_target(variable: str) -> str:
        if variable in model.declarations:
            return text.brian_name(variable) + POST
        return variable if variable == "w" else f"local_{variable}_0"

    rule = _quoted(text.statements_text(model.on_spike[port], on_target), " " * 8)
    return f"""
def connect_{name}_{port}(source):
    synapses = Synapses(source, {name}, "w : 1", on_pre={rule})
    synapses.connect()
    synapses.w = 1
    return synapses"""


def _wire(model: Model, name: str) -> str:
    def on_source(variable: str) -> str:
        return f"{text.brian_name(variable)}_pre"

    levels = [
        f'"{output}": "{text.expression_text(level, on_source)} : {text.unit_of(model, level)}",'
        for output, level in model.outputs.items()
    ]
    back = [
        f"{on_source(x)} = {text.brian_name(x.removesuffix(POST))}{POST} : {text.unit_of(model, x)}"
        for x in model.post_inputs
    ]
    listed = textwrap.indent("\n".join(levels), " " * 8)
    return f"""
def wire_{name}(target, port="mem"):
    levels = {{
{listed}
    }}
    taken = [x for x in levels if f"{{port}}_{{x}}" in target.variables]
    lines = [f"{{port}}_{{x}}_post = {{levels[x]}}" for x in taken]
    wire = Synapses({name}, target, "".join(f"{{line}} (summed)\\n" for line in lines + {back}))
    wire.connect()
    return wire"""
