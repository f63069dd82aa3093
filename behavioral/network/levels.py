"""What a wire joins: outputs to its target's inputs, and the target's variables to its source's."""

from functools import lru_cache

from behavioral.errors import NetworkError
from behavioral.model import Model
from behavioral.model.dimensions import describe, dimension_of
from behavioral.model.expression import parse_expression
from behavioral.model.parts import POST
from behavioral.model.units import BASE_UNITS

Pairs = tuple[tuple[str, str], ...]


@lru_cache(maxsize=1024)
def wired_levels(source: Model, target: Model, port: str) -> Pairs:
    """The (output, input) pairs of a wire into `port` that change only at the source's events."""
    return tuple(
        p for p in joined_levels(source, target, port) if p[0] not in source.moving_outputs
    )


@lru_cache(maxsize=1024)
def moving_levels(source: Model, target: Model, port: str) -> Pairs:
    """The other (output, input) pairs."""
    return tuple(p for p in joined_levels(source, target, port) if p[0] in source.moving_outputs)


@lru_cache(maxsize=1024)
def joined_levels(source: Model, target: Model, port: str) -> Pairs:
    """All of them. A `current` that has no input of its own joins the stimulus current."""
    pairs = []
    for output, text in source.outputs.items():
        name, given = f"{port}_{output}", dimension_of(parse_expression(text), source.dimensions)
        if name not in target.inputs and output == "current" and given == BASE_UNITS["amp"]:
            name = amp_input(target) or name
        if name not in target.inputs:
            continue
        if given != target.dimensions[name]:
            raise NetworkError(
                f"output {output} of '{source.name}' is in {describe(given)}, "
                f"but input {name} of '{target.name}' is in {target.declarations[name].unit}"
            )
        pairs.append((output, name))
    return tuple(pairs)


@lru_cache(maxsize=1024)
def read_back(source: Model, target: Model) -> Pairs:
    """Each variable of a wire's target that its source reads, and the input that it sets there."""
    pairs = tuple((name.removesuffix(POST), name) for name in source.post_inputs)
    for variable, name in pairs:
        if target.dimensions.get(variable) != source.dimensions[name]:
            raise NetworkError(
                f"input {name} of '{source.name}' reads the node that it is wired to, but "
                f"'{target.name}' has no variable {variable} in {source.declarations[name].unit}"
            )
    return pairs


def amp_input(model: Model) -> str | None:
    """The model's `current_input`, unless that stands for something else, such as a voltage."""
    name = model.current_input
    return name if name and model.dimensions[name] == BASE_UNITS["amp"] else None
