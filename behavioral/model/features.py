"""Whether a step is too long to see every feature of a model: a switch, a kink, a bump, a cycle.

Error control judges a step by a few points in it. A window on a variable that moves smoothly, such
as ``int(a > 0.5 and a < 0.55)``, can lie between them all. So the range of every function's
argument over the whole step is bounded, by interval arithmetic. The step is *rough* if that range
holds a switch or a kink, or is so wide that the function is far from a polynomial on it.
"""

import ast
from functools import lru_cache

from behavioral.model.analysis import conditions_of, moves
from behavioral.model.curve import CURVE
from behavioral.model.definition import Model
from behavioral.model.expression import is_boolean, key_of, names_in, substitute
from behavioral.model.formula import Formula, filled
from behavioral.model.linearity import is_affine
from behavioral.model.scales import magnitude

ROUGH = "_rough"
RESOLUTION = 1e-12
"""A sum of variables that moves by less than this share of its terms counts as standing still."""

_Range = tuple[ast.expr, ast.expr]
_FROM_ZERO = "clip(clip(low, -high, inf), 0, inf)"
_TOO_WIDE = {
    "switch": "low < 0 and high > 0",
    "stairs": "floor(low) != floor(high)",
    "cycle": "high - low > 1",
    "growth": f"high - low > clip({_FROM_ZERO}/2, 2, inf)",
    "ratio": f"high - low > 3*{_FROM_ZERO}",
}


@lru_cache(maxsize=256)
def roughness(model: Model) -> dict[str, ast.expr]:
    """Assignments that end in ROUGH, or none if the model has no features.

    They read the state at the step's end, its length ``_step``, and for each moving variable x its
    ``_start_x``, its ``_scale_x`` and its slopes ``_early_x`` and ``_late_x`` at the two ends.
    """
    bounds = _Bounds(model)
    for tree in (*map(model.derivative, model.odes), *model.offered):
        bounds.of(tree)
    for condition in conditions_of(model):
        if not _is_one_level(condition, model):
            bounds.of(condition)
    if not bounds.too_wide:
        return {}
    formula = bounds.formula
    formula.lines[ROUGH] = ast.BoolOp(ast.Or(), bounds.too_wide)
    return formula.needed_for(ROUGH)


def memory_of(model: Model) -> tuple[float, ...]:
    """The share of each ODE variable's peak that still counts towards its scale.

    A feature or a threshold may lie far down a decay, so what those read is followed further.
    """
    trees = list(roughness(model).values())
    if not all(is_affine(model.derivative(name), model) for name in model.odes):
        trees += conditions_of(model)
    read = set().union(*map(names_in, trees))
    return tuple(1e-6 if name in read else 1.0 for name in model.odes)


def _is_one_level(condition: ast.expr, model: Model) -> bool:
    """Whether all that moves is one sum of variables against a level, which a search can find."""
    moving = [p for p in ast.walk(condition) if isinstance(p, ast.Compare) and moves(p, model)]
    sides = [side for part in moving for side in (part.left, *part.comparators)]
    return len(moving) <= 1 and all(is_affine(side, model) for side in sides)


class _Bounds:
    def __init__(self, model: Model) -> None:
        self.model, self.formula = model, Formula()
        self.too_wide: list[ast.expr] = []
        self._known: dict[bytes, _Range] = {}
        let = self.formula.let
        # The cubic through both ends of the step lies in the hull of its Bézier points.
        self._points: list[dict[str, ast.expr]] = [
            {x: ast.Name(f"_start_{x}") for x in model.moving},
            {x: let(f"_start_{x} + _step*(1/3)*_early_{x}") for x in model.moving},
            {x: let(f"{x} - _step*(1/3)*_late_{x}") for x in model.moving},
            {},
        ]

    def of(self, tree: ast.expr) -> _Range:
        """Bounds on an expression, which hold unless the step is rough."""
        key = key_of(tree)
        if key not in self._known:
            if not moves(tree, self.model):
                self._known[key] = self._span(tree)
            else:
                affine = is_affine(tree, self.model)
                self._known[key] = self._of_sum(tree) if affine else self._of_operation(tree)
        return self._known[key]

    def _of_sum(self, tree: ast.expr) -> _Range:
        """Taken whole, so that two variables that move together have a narrow difference."""
        low, high = self._span(*(substitute(tree, point) for point in self._points))
        size = magnitude(tree, {x: ast.Name(f"_scale_{x}") for x in self.model.moving})
        width = f"low + (high - low)*int(high - low > {RESOLUTION}*size)"
        return low, self.formula.let(width, low=low, high=high, size=size)

    def _of_operation(self, tree: ast.expr) -> _Range:
        match tree:
            case ast.Compare(left=left, ops=ops, comparators=[right]):
                gap = ast.BinOp(left, ast.Sub(), right)
                self._limit(gap, "switch")
                return self._span(ast.Compare(self._middle(gap), ops, [ast.Constant(0.0)]))
            case ast.BoolOp(op=op, values=operands):
                return self._span(ast.BoolOp(op, [self._middle(each) for each in operands]))
            case ast.UnaryOp(op=op, operand=operand):
                return self._span(*(ast.UnaryOp(op, end) for end in self.of(operand)))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._of_power(left, right)
            case ast.BinOp(left=left, op=op, right=right):
                if isinstance(op, ast.Div):
                    # A divisor that changes sign hides no bump: it is a pole, or 0/0.
                    start = substitute(right, self._points[0])
                    self._limit(right, "ratio", filled("not a*b < 0", a=start, b=right))
                (a, b), (c, d) = self.of(left), self.of(right)
                pairs = {ast.Add: [(a, c), (b, d)], ast.Sub: [(a, d), (b, c)]}
                corners = pairs.get(type(op), [(a, c), (a, d), (b, c), (b, d)])
                return self._span(*(ast.BinOp(x, op, y) for x, y in corners))
            case ast.Call(func=ast.Name(id=name), args=arguments) if name == CURVE:
                return self._of_curve(*arguments)
            case ast.Call(func=ast.Name(id=name), args=[value, *limits]):
                return self._of_call(name, value, limits)
        raise AssertionError(ast.dump(tree))

    def _of_power(self, base: ast.expr, exponent: ast.expr) -> _Range:
        if moves(exponent, self.model):
            return self.of(filled("exp(n*log(x))", x=base, n=exponent))
        low, high = self.of(base)
        ends = low, high, filled("clip(0, low, high)", low=low, high=high)
        least, most = self._span(*(ast.BinOp(end, ast.Pow(), exponent) for end in ends))
        if not (isinstance(exponent, ast.Constant) and exponent.value in range(5)):
            steep = f"(high - low)*clip(abs(n), 1, inf) > 3*{_FROM_ZERO} and most - least > 1e-30"
            parts = {"low": low, "high": high, "least": least, "most": most, "n": exponent}
            self.too_wide.append(self.formula.let(steep, **parts))
        return least, most

    def _of_curve(self, x: ast.expr, first: ast.expr, last: ast.expr, *values: ast.expr) -> _Range:
        """A curve bends little from one control value to the next, and not at all beyond them."""
        place = filled("(x - first)/(last - first)", x=x, first=first, last=last)
        low, high = self.of(place)
        wide = f"clip(high, 0, 1) - clip(low, 0, 1) > {1 / (len(values) - 1)}"
        self.too_wide.append(self.formula.let(wide, low=low, high=high))
        unit = ast.Constant(0.0), ast.Constant(1.0)
        ends = zip((low, high), zip(*map(self.of, values), strict=True), strict=True)
        return self._span(*(ast.Call(ast.Name(CURVE), [at, *unit, *ys], []) for at, ys in ends))

    def _of_call(self, name: str, value: ast.expr, limits: list[ast.expr]) -> _Range:
        match name:
            case "int" if is_boolean(value):
                return self.of(value)
            case "int" | "floor" | "sign":
                self._limit(value, "switch" if name == "sign" else "stairs")
                return self._span(filled(f"{name}(x)", x=self._middle(value)))
            case "sin" | "cos":
                self._limit(value, "cycle")
                low, high = self.of(value)
                parts = {"x": self._middle(value), "r": filled("(b - a)/2", a=low, b=high)}
                reach = f"(abs({'cos' if name == 'sin' else 'sin'}(x)) + r/2)*r"
                return self._span(*(filled(f"{name}(x) {s} {reach}", **parts) for s in "-+"))
            case "clip":
                for limit in limits:
                    if not any(getattr(part, "id", "") == "inf" for part in ast.walk(limit)):
                        self._limit(ast.BinOp(value, ast.Sub(), limit), "switch")
            case "abs":
                self._limit(value, "switch")
            case "log" | "sqrt":
                self._limit(value, "ratio")
            case "log1p":
                self._limit(filled("1 + x", x=value), "ratio")
            case _:
                self._limit(value, "growth")
        ends = zip(*map(self.of, (value, *limits)), strict=True)
        return self._span(*(ast.Call(ast.Name(name), list(end), []) for end in ends))

    def _limit(self, argument: ast.expr, rule: str, *provided: ast.expr) -> None:
        if moves(argument, self.model):
            low, high = self.of(argument)
            test = filled(_TOO_WIDE[rule], low=low, high=high)
            both = ast.BoolOp(ast.And(), [test, *provided]) if provided else test
            self.too_wide.append(self.formula.let(both))

    def _middle(self, tree: ast.expr) -> ast.expr:
        low, high = self.of(tree)
        return self.formula.let("(low + high)/2", low=low, high=high)

    def _span(self, *values: ast.expr) -> _Range:
        let = self.formula.let
        first, *others = {ast.dump(name): name for name in map(let, values)}.values()
        low = high = first
        for other in others:
            low, high = (
                let("clip(a, -inf, b)", a=low, b=other),
                let("clip(a, b, inf)", a=high, b=other),
            )
        return low, high
