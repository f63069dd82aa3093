"""The text of the compiled function that does everything one model can do."""

import ast
from collections.abc import Iterable, Mapping

from behavioral.jit.source import HELPERS, condition_source, python_source
from behavioral.model import NEVER, Model
from behavioral.model.analysis import conditions_of, has_closed_form, margin_of, watches_odes
from behavioral.model.expression import names_in, parse_expression, parse_statements
from behavioral.model.features import ROUGH, roughness
from behavioral.model.formula import without_repeats
from behavioral.model.scales import scale_of
from behavioral.model.wired import WiredModel
from behavioral.numba_engine.events import tables
from behavioral.numba_engine.systems.tables import HULL

_HEADER = f"""{HELPERS}

def entry(op: int, row: floats, work: floats, v_elapsed: float, v_w: float, free: int):
"""
_CALLEE = """from behavioral.{module} import {function}
from behavioral.jit.native import entry_point

entry = entry_point("float64({arguments})")({function}.py_func)
"""
CALLEES = {
    function: _CALLEE.format(module=module, function=function, arguments=arguments)
    for module, function, arguments in (
        ("numba_engine.events.draws", "next_normal", "CPointer(float64)"),
        ("jit.curves", "curve_at", "float64, float64, CPointer(float64)"),
    )
}
"""The kernels that a model's function may call."""


def row_names(model: Model) -> tuple[str, ...]:
    """What each float of a node's row holds. Names with a space are not the model's own."""
    return (
        *model.states,
        *model.inputs,
        *model.parameters,
        *(f"output {name}" for name in model.outputs),
        "the drive",
        "the latency",
        "the refractory",
        "stream key",
        "stream count",
        "the weight",
        "the freedom",
        *model.subexpressions,
        *(f"moving {name}" for name in model.moving[len(model.odes) :]),
        *(f"offer {number}" for number in range(len(model.offered))),
        *(f"slope {name}" for name in model.odes if model.is_wired),
    )


def model_source(model: Model) -> str:
    """A function of MODEL_SIGNATURE, for `load_scalar`.

    Without a closed form it neither advances nor predicts; the integrator wraps it to do both.
    A moving input is the sum of its own slot, which steady levels set, and its moving one.
    """
    writer = _Writer(model)
    lines = [f"v_{name} = row[{writer.slot[name]}]" for name in writer.variables]
    if isinstance(model, WiredModel):
        lines += writer.coupling(model)
    lines += writer.closed_advance() if has_closed_form(model) else writer.integrator_queries()
    lines += _when(tables.OBSERVE, [*writer.store(model.moving), *writer.observe(), "return 0.0"])
    lines += _when(tables.INITIALISE, writer.initialise())
    lines += _when(tables.FIRE, writer.rule(model.reset, held=()))
    for number, rule in enumerate(model.on_spike.values()):
        passed_on = f"row[{writer.slot['the weight']}] = v_w"
        lines += _when(tables.FIRST_PORT + number, [*writer.rule(rule, model.held), passed_on])
    at_event = f"if op != {tables.ADVANCE} and op != {tables.REVISIT}:"
    lines += _block(at_event, writer.rule(model.on_event, model.held))
    lines += writer.store(model.states)
    lines += _when(tables.ADVANCE, ["return math.inf"])
    for name, text in model.outputs.items():
        lines += writer.assign(f"row[{writer.slot[f'output {name}']}]", text)
    lines += writer.predict()
    return _HEADER + "".join(f"    {line}\n" for line in lines)


def _when(op: int, lines: list[str]) -> list[str]:
    return _block(f"if op == {op}:", lines)


def _block(head: str, lines: list[str]) -> list[str]:
    return [head, *(f"    {line}" for line in lines)] if lines else []


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.slot = {name: slot for slot, name in enumerate(row_names(model))}
        self.variables, self.parameters = (*model.states, *model.inputs), set(model.parameters)

    def rename(self, name: str) -> str:
        if name == "randn":
            return f"next_normal(row[{self.slot['stream key']}:])"
        # A call needs few of the parameters, so each is read where it is used.
        return f"row[{self.slot[name]}]" if name in self.parameters else f"v_{name}"

    def prepare(self, *trees: ast.expr) -> list[str]:
        """Compute, from the present state, the subexpressions that the trees need."""
        needed = set().union(*map(names_in, trees))
        lines = []
        for name in reversed(list(self.model.subexpressions)):
            if name in needed:
                tree = self.model.declarations[name].expression
                needed |= names_in(tree)
                lines.append(f"v_{name} = {python_source(tree, self.rename)}")
        return lines[::-1]

    def assign(self, target: str, value: str | ast.expr) -> list[str]:
        tree = parse_expression(value) if isinstance(value, str) else value
        return [*self.prepare(tree), f"{target} = {python_source(tree, self.rename)}"]

    def store(self, names: Iterable[str]) -> list[str]:
        return [f"row[{self.slot[name]}] = v_{name}" for name in names]

    def rule(self, text: str, held: tuple[str, ...]) -> list[str]:
        lines = []
        for statement in parse_statements(text):
            assignment = self.assign(f"v_{statement.target}", statement.value)
            lines += _block("if free:", assignment) if statement.target in held else assignment
        return lines

    def initialise(self) -> list[str]:
        model, lines = self.model, []
        for name in model.states:
            lines += self.assign(f"v_{name}", model.initial.get(name, "0"))
        lines += [f"row[{self.slot[f'moving {x}']}] = 0.0" for x in model.moving[len(model.odes) :]]
        lines += self.assign(f"row[{self.slot['the latency']}]", model.latency or "0")
        return lines + self.assign(
            f"row[{self.slot['the refractory']}]", model.refractory_time or "0"
        )

    def observe(self) -> list[str]:
        names = self.model.subexpressions
        return self.prepare(*(ast.Name(name) for name in names)) + self.store(names)

    def coupling(self, model: WiredModel) -> list[str]:
        slots = {name: self.slot[f"moving {name}"] for name in model.moving_inputs}
        lines = [f"v_{name} += row[{slot}]" for name, slot in slots.items()]
        trees = [parse_expression(text) for text in model.offers]
        offers = self.prepare(*trees)
        for number, tree in enumerate(trees):
            offers.append(
                f"row[{self.slot[f'offer {number}']}] = {python_source(tree, self.rename)}"
            )
        # At the start, the moving slots hold what the batch's last member left.
        lines = _block(f"if op != {tables.INITIALISE}:", lines)
        return lines + _when(tables.OFFER, [*offers, "return 0.0"])

    def closed_advance(self) -> list[str]:
        trees = {name: parse_expression(text) for name, text in self.model.advance.items()}
        lines = self.prepare(*trees.values())
        lines += [f"new_{name} = {python_source(t, self.rename)}" for name, t in trees.items()]
        for name in trees:
            guard = f" if free else v_{name}" if name in self.model.held else ""
            lines.append(f"v_{name} = new_{name}{guard}")
        return _block("if v_elapsed > 0.0:", lines)

    def integrator_queries(self) -> list[str]:
        model = self.model
        trees = [model.declarations[name].expression for name in model.odes]
        slopes = self.prepare(*trees)
        for number, (name, tree) in enumerate(zip(model.odes, trees, strict=True)):
            guard = " if free else 0.0" if name in model.held else ""
            slopes.append(f"work[{number}] = {python_source(tree, self.rename)}{guard}")
        lines = _when(tables.SLOPES, [*slopes, "return 0.0"])
        peaks = {f"_size_{x}": scale_of(model, x, ast.Name(f"_peak_{x}")) for x in model.odes}
        scales = [f"v__peak_{name} = work[{number}]" for number, name in enumerate(model.odes)]
        scales += self.formula(peaks)
        scales += [f"work[{number}] = v__size_{name}" for number, name in enumerate(model.odes)]
        lines += _when(tables.SCALES, [*scales, "return 0.0"])
        lines += _when(tables.ROUGHNESS, self.roughness())
        margins = {f"_margin{k}": margin_of(c, model) for k, c in enumerate(conditions_of(model))}
        free, refractory, *_ = *map(self.rename, margins), "-1.0", "-1.0"
        result = f"return {free} if free else {refractory}"
        return lines + _when(tables.MARGIN, [*self.formula(margins), result])

    def formula(self, lines: Mapping[str, ast.expr]) -> list[str]:
        return [
            f"v_{n} = {python_source(t, self.rename)}" for n, t in without_repeats(lines).items()
        ]

    def roughness(self) -> list[str]:
        """Judges the step whose length is `elapsed`, from the vectors of the work area."""
        if not (formula := roughness(self.model)):
            return []
        odes, lines = self.model.odes, ["v__step = v_elapsed"]
        vectors = {"start": tables.START, "scale": tables.SCALE}
        vectors |= {"early": tables.STAGES, "late": tables.SPARE}
        for role, vector in vectors.items():
            first, stride = tables.HEAD_SIZE + vector * len(odes), 1
            if self.model.is_wired:
                first, stride = HULL.index(role), len(HULL)
            places = enumerate(self.model.moving)
            lines += [f"v__{role}_{name} = work[{first + k * stride}]" for k, name in places]
        lines += [f"v__start_{x} += row[{self.slot[x]}]" for x in self.model.moving[len(odes) :]]
        return [*lines, *self.formula(formula), f"return v_{ROUGH}"]

    def predict(self) -> list[str]:
        model = self.model
        checks = [f"0.0 * v_{name}" for name in model.odes]
        checks += [f"min(abs(v_{name}), 1.0)" for name in model.states[len(model.odes) :]]
        lines = _block("if check != check:", ["return math.nan"])
        lines.insert(0, f"check = {' + '.join(checks) or '0.0'}")
        if not model.threshold:
            return [*lines, "return math.inf"]
        condition = parse_expression(model.threshold)
        released = [
            f"if {condition_source(release, self.rename)}: return 0.0"
            for release in conditions_of(model)[1:]
        ]
        lines += _block("if not free:", [*released, "return math.inf"]) + self.prepare(condition)
        lines += _block(f"if {condition_source(condition, self.rename)}:", ["return 0.0"])
        if watches_odes(model) and has_closed_form(model):
            wait = parse_expression(model.next_crossing or "")
            if isinstance(wait, ast.BinOp) and isinstance(wait.op, ast.Add):
                # A last term that says "never" spares working out the rest.
                lines += self.assign("wait", wait.right)
                lines += _block(f"if wait >= {NEVER}:", ["return math.inf"])
            lines += self.assign("wait", wait)
            # Rounding can put a crossing that is due now a hair into the past.
            lines += _block(f"if -1e-15 < wait and wait < {NEVER}:", ["return max(wait, 0.0)"])
        return [*lines, "return math.inf"]
