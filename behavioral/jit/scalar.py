"""Translates a model's generated function to LLVM's language, in a tenth of the time Numba takes.

Such a function is arithmetic on floats, with branches but no loops, so it needs no type inference.
Every number here is a double, and a condition is 0 or 1.
"""

import ast
import math
import struct
from collections.abc import Callable, Mapping
from itertools import count

_ARITHMETIC = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_LOGIC = {ast.BitAnd: "and", ast.And: "and", ast.BitOr: "or", ast.Or: "or"}
_ORDER = {
    ast.Lt: "olt",
    ast.LtE: "ole",
    ast.Gt: "ogt",
    ast.GtE: "oge",
    ast.Eq: "oeq",
    ast.NotEq: "une",
}
_INTRINSICS = {name: name for name in ("exp", "log", "sqrt", "sin", "cos", "floor", "trunc")}
_INTRINSICS["abs"] = "fabs"
_PURE = "nounwind willreturn memory(none)"
_TYPES = {"int": "i64", "float": "double", "floats": "ptr"}
_Scope = Mapping[str, str]


def llvm_text(source: str, name: str) -> str:
    """The source's one function as `name`. Its arguments are annotated int, float or floats.

    Lambdas before it are put in line. ``math.f`` and ``np.f`` are the C library's, and any other
    function must be known to the linker.
    """
    *lambdas, function = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    translator = _Translator(lambdas)
    arguments = [translator.argument(each) for each in function.args.args]
    translator.statements(function.body)
    head = f"define double @{name}({', '.join(arguments)}) nounwind {{"
    body = [head, *translator.variables.values(), *translator.lines, "unreachable", "}"]
    return "\n".join([*body, *translator.declarations.values()])


def _number(value: float) -> str:
    return f"0x{struct.pack('>d', value).hex()}"


_ZERO = _number(0.0)


class _Translator:
    def __init__(self, lambdas: list[ast.stmt]) -> None:
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}
        self.declarations: dict[str, str] = {}
        self._numbers = count()
        self._lambdas = {
            ast.unparse(line.targets[0]): part
            for line in lambdas
            for part in ast.walk(line)
            if isinstance(line, ast.Assign) and isinstance(part, ast.Lambda)
        }

    def argument(self, argument: ast.arg) -> str:
        name, kind = argument.arg, _TYPES[getattr(argument.annotation, "id", "")]
        if kind != "ptr":
            value = self._emit(f"sitofp i64 %{name} to double") if kind == "i64" else f"%{name}"
            self._store(value, self._variable(name))
        return f"{kind} %{name}"

    def statements(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets=[target], value=value):
                    self._store(self._value(value, {}), self._place(target))
                case ast.AugAssign(target=target, op=op, value=value):
                    self._store(self._value(ast.BinOp(target, op, value), {}), self._place(target))
                case ast.If(test=test, body=body, orelse=[]):
                    self._branch(self._truth(test, {}), lambda body=body: self.statements(body))  # type: ignore[misc]
                case ast.Return(value=ast.expr() as value):
                    self.lines.append(f"ret double {self._value(value, {})}")
                    self.lines.append(f"after.{next(self._numbers)}:")
                case _:
                    raise AssertionError(ast.dump(statement))

    def _value(self, tree: ast.expr, scope: _Scope) -> str:
        match tree:
            case ast.Constant(value=int(number) | float(number)):
                return _number(number)
            case ast.Attribute(attr=constant):
                return _number(getattr(math, constant))
            case ast.Name(id=name) if name in scope:
                return scope[name]
            case ast.Name() | ast.Subscript():
                return self._emit(f"load double, ptr {self._place(tree)}")
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._value(operand, scope)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._emit(f"fneg double {self._value(operand, scope)}")
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                base = f"double {self._value(left, scope)}"
                if isinstance(right, ast.Constant) and right.value in range(9):
                    return self._call(
                        "llvm.powi.f64.i32", [base, f"i32 {int(ast.literal_eval(right))}"]
                    )
                return self._call("llvm.pow.f64", [base, f"double {self._value(right, scope)}"])
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                operands = self._value(left, scope), self._value(right, scope)
                return self._emit(f"{_ARITHMETIC[type(op)]} double {', '.join(operands)}")
            case ast.IfExp(test=test, body=body, orelse=other):
                result = self._variable(f"choice.{next(self._numbers)}")
                self._branch(
                    self._truth(test, scope),
                    lambda: self._store(self._value(body, scope), result),
                    lambda: self._store(self._value(other, scope), result),
                )
                return self._emit(f"load double, ptr {result}")
            case ast.Call(func=function, args=arguments):
                return self._function(ast.unparse(function), arguments, scope)
        return self._emit(f"uitofp i1 {self._truth(tree, scope)} to double")

    def _truth(self, tree: ast.expr, scope: _Scope) -> str:
        match tree:
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                sides = self._value(left, scope), self._value(right, scope)
                return self._emit(f"fcmp {_ORDER[type(op)]} double {', '.join(sides)}")
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._emit(f"xor i1 {self._truth(operand, scope)}, true")
            case ast.BinOp(left=a, op=joint, right=b) | ast.BoolOp(op=joint, values=[a, b]) if (
                type(joint) in _LOGIC
            ):
                sides = self._truth(a, scope), self._truth(b, scope)
                return self._emit(f"{_LOGIC[type(joint)]} i1 {', '.join(sides)}")
        return self._emit(f"fcmp une double {self._value(tree, scope)}, {_ZERO}")

    def _function(self, name: str, arguments: list[ast.expr], scope: _Scope) -> str:
        library, _, short = name.rpartition(".")
        if not library and name not in (*self._lambdas, "min", "max", "abs"):
            return self._call(name, [self._passed(each, scope) for each in arguments], "nounwind")
        values = [self._value(each, scope) for each in arguments]
        if name in self._lambdas:
            parameters = [each.arg for each in self._lambdas[name].args.args]
            return self._value(self._lambdas[name].body, dict(zip(parameters, values, strict=True)))
        if name in ("min", "max"):
            first, second = values
            wins = self._emit(f"fcmp {'olt' if name == 'min' else 'ogt'} double {second}, {first}")
            return self._emit(f"select i1 {wins}, double {second}, double {first}")
        symbol = f"llvm.{_INTRINSICS[short]}.f64" if short in _INTRINSICS else short
        return self._call(symbol, [f"double {value}" for value in values])

    def _passed(self, tree: ast.expr, scope: _Scope) -> str:
        """A tuple, or a slice such as ``row[3:]``, is passed by its address."""
        if isinstance(tree, ast.Subscript) and isinstance(tree.slice, ast.Slice):
            return (
                f"ptr {self._place(ast.Subscript(tree.value, tree.slice.lower or ast.Constant(0)))}"
            )
        if not isinstance(tree, ast.Tuple):
            return f"double {self._value(tree, scope)}"
        values = [self._value(each, scope) for each in tree.elts]
        array = self._variable(f"tuple.{len(values)}", len(values))
        for k, value in enumerate(values):
            self._store(value, self._emit(f"getelementptr double, ptr {array}, i64 {k}"))
        return f"ptr {array}"

    def _call(self, symbol: str, arguments: list[str], traits: str = _PURE) -> str:
        kinds = ", ".join(argument.split()[0] for argument in arguments)
        self.declarations[symbol] = f"declare double @{symbol}({kinds}) {traits}"
        return self._emit(f"call double @{symbol}({', '.join(arguments)})")

    def _place(self, tree: ast.expr) -> str:
        match tree:
            case ast.Subscript(value=ast.Name(id=pointer), slice=ast.Constant(value=int(index))):
                return self._emit(f"getelementptr inbounds double, ptr %{pointer}, i64 {index}")
        assert isinstance(tree, ast.Name)
        return self._variable(tree.id)

    def _branch(
        self, condition: str, then: Callable[[], None], otherwise: Callable[[], None] = lambda: None
    ) -> None:
        number = next(self._numbers)
        self.lines.append(f"br i1 {condition}, label %then.{number}, label %else.{number}")
        for label, write in (("then", then), ("else", otherwise)):
            self.lines.append(f"{label}.{number}:")
            write()
            self.lines.append(f"br label %join.{number}")
        self.lines.append(f"join.{number}:")

    def _variable(self, name: str, size: int = 1) -> str:
        self.variables[name] = f"%{name}.at = alloca double, i32 {size}"
        return f"%{name}.at"

    def _store(self, value: str, place: str) -> None:
        self.lines.append(f"store double {value}, ptr {place}")

    def _emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%t.{next(self._numbers)}')} = {instruction}")
        return name
