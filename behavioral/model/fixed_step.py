"""A step of a pinned grid that knows when it cannot be trusted, and what is run in its place."""

import ast
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

from behavioral.model.definition import Model
from behavioral.model.expression import names_in, parse_statements, substitute
from behavioral.model.features import ROUGH, roughness
from behavioral.model.formula import filled, without_repeats
from behavioral.model.linearity import linear_terms, terms_of

_AnyModel = TypeVar("_AnyModel", bound=Model)

TRUSTED = "_trusted"
SUBSTEP_TOLERANCE = 1e-6
"""The relative error of the adaptive steps that replace a step that is not trusted."""


def has_exact_step(model: Model) -> bool:
    """Whether the equations are linear with constant coefficients, and the threshold a level."""
    is_linear = not model.is_wired and linear_terms(model, model.parameters) is not None
    return is_linear and not roughness(model)


@lru_cache(maxsize=256)
def checked_step(model: Model) -> dict[str, ast.expr]:
    """Assignments for a Runge-Kutta step of the length ``elapsed``: ``_new_x``, and TRUSTED.

    ``_free`` is 0 while the node is refractory, and otherwise 1.
    """
    steppers = [_decay(x, model) or _general(x, model) for x in model.odes]
    lines: dict[str, ast.expr] = {}
    for stage in range(4):
        state = {x: ast.Name(f"_at{stage}_{x}") for x in model.odes if stage}
        for x, stepper in zip(model.odes, steppers, strict=True):
            lines[f"_k{stage}_{x}"] = substitute(stepper.slope, state)
        for x, stepper in zip(model.odes, steppers, strict=True):
            lines[f"_at{stage + 1}_{x}" if stage < 3 else f"_new_{x}"] = stepper.stages[stage]
    tests = [stepper.test for stepper in steppers]
    if rough := roughness(model):
        given = {"_step": ast.Name("elapsed")}
        for x, stepper in zip(model.odes, steppers, strict=True):
            given |= {x: ast.Name(f"_new_{x}"), f"_start_{x}": ast.Name(x)}
            lines[f"_early_{x}"] = filled(f"rate*_k0_{x}", rate=stepper.rate)
            lines[f"_late_{x}"] = filled(f"rate*_k3_{x}", rate=stepper.rate)
            lines[f"_scale_{x}"] = filled(f"abs({x})")
        lines |= {name: substitute(tree, given) for name, tree in rough.items()}
        tests.append(filled(f"not {ROUGH}"))
    lines[TRUSTED] = ast.BoolOp(ast.And(), tests)
    return without_repeats(lines, {*model.parameters, "elapsed"})


class _Stepper(NamedTuple):
    """One variable's part in a step. Its derivative is `rate` times `slope`."""

    rate: ast.expr
    slope: ast.expr
    stages: list[ast.expr]
    """Its value in the last three stages, and after the step."""
    test: ast.expr


def _general(x: str, model: Model) -> _Stepper:
    """A constant divisor goes into the step, which shortens every stage."""
    slope, factor = model.derivative(x), filled("1")
    match slope:
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            if names_in(right) <= {*model.parameters}:
                slope, factor = left, filled("1/divisor", divisor=right)
    k0, k1, k2, k3 = (f"_k{stage}_{x}" for stage in range(4))
    free, total = "*_free" * (x in model.held), f"({k0} + 2*({k1} + {k2}) + {k3})"
    shares = ("0.5", k0), ("0.5", k1), ("1", k2), ("(1/6)", total)
    stages = [f"{x} + {share}*(_factor*elapsed{free})*{k}" for share, k in shares]
    # For a decay with the time constant tau the first term is (dt/tau)**3/4 of the slope, so this
    # passes steps up to 0.29 tau. An overflow gives NaN, which fails.
    bend = f"abs({k0} - 2*{k2} + {k3}) - 1e-3*abs{total}"
    test = f"{bend} <= 1e-5/abs(_factor*elapsed)*abs({x})"
    rate, *trees = (filled(t, _factor=factor) for t in (f"_factor{free}", *stages, test))
    return _Stepper(rate, slope, trees[:-1], trees[-1])


def _decay(x: str, model: Model) -> _Stepper | None:
    """For ``dx/dt = -x/tau``, as of a conductance, each stage is a constant multiple of x."""
    terms = terms_of(model.derivative(x), model, model.parameters)
    if x in model.held or terms is None or [*terms] != [x]:
        return None
    z = filled("rate*elapsed", rate=terms[x])
    series = "z/2", "z/2 + z**2/4", "z + z**2/2 + z**3/4", "z + z**2/2 + z**3/6 + z**4/24"
    stages = [filled(f"(1 + {each})*x", z=z, x=ast.Name(x)) for each in series]
    test = filled("int(not abs(z) < 0.29)*x == 0", z=z, x=ast.Name(x))
    return _Stepper(terms[x], ast.Name(x), stages, test)


@lru_cache(maxsize=256)
def substep_model(model: _AnyModel) -> _AnyModel:
    """The model within one step. Its last state variable falls from 1 to 0 at a crossing.

    The grid resets a node only at the step's end. Until then the variables that the threshold
    reads and the reset sets stand still, because beyond the threshold they may run to infinity.
    """
    going = "going"
    while going in model.declarations:
        going += "0"
    threshold = None if has_exact_step(model) else model.threshold
    stopped = names_in(model.expand(threshold or "0"))
    stopped &= {statement.target for statement in parse_statements(model.reset)}
    lines = [
        str(
            replace(line, text=f"{going}*({line.text})")
            if name in stopped and name in model.odes
            else line
        )
        for name, line in model.declarations.items()
    ]
    return replace(
        model,
        equations="\n".join([*lines, f"{going} : 1"]),
        threshold=f"{going} > 0.5 and ({threshold or '0 > 1'})",
        reset=f"{going} = 0",
        refractory=model.refractory and "inf*second",
        initial={going: "1"},
        current_input=None,
        on_spike={},
        on_event="",
        latency=None,
        outputs={},
        advance={},
        next_crossing=None,
    )
