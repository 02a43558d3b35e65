"""The `f` of `outer`: arithmetic over a row's norm and entries."""

import ast
import re
from collections.abc import Callable

import numpy as np

from kernelcli.arrays import Floats, Matrix, on_columns, to_dense
from kernelcli.errors import InputError, SettingError, suggestion
from kernelcli.kernels.expressions import syntax
from kernelcli.kernels.points import squared_norms

_WANTED = "arithmetic over norm, x1, x2, ..."
_ELEMENTARY = ("exp", "log", "log1p", "log2", "log10", "sqrt", "abs", "sign", "floor", "ceil")
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan")
FUNCTIONS = {name: getattr(np, name) for name in _ELEMENTARY + _TRIGONOMETRIC}
FUNCTIONS |= {"min": np.minimum, "max": np.maximum}


class RowFunction:
    def __init__(self, text: str) -> None:
        self.text = text
        self.last_column = 0
        self._evaluate = self._interpret(syntax.read(text))

    def __call__(self, x: Matrix) -> Floats:
        with np.errstate(all="ignore"):
            values = np.broadcast_to(self._evaluate(x), x.shape[:1])
        if not np.isfinite(values).all():
            raise InputError(f"f = {self.text} is undefined or overflows for some rows of this data")
        return values

    def _interpret(self, node: ast.expr) -> Callable[[Matrix], Floats]:
        if (constant := syntax.number(node)) is not None:
            return lambda x: np.array(constant)
        match node:
            case ast.Name(id="pi" | "e" as name):
                return lambda x: np.array(getattr(np, name))
            case ast.Name(id="norm"):
                return lambda x: np.sqrt(squared_norms(x))
            case ast.Name(id=name) if re.fullmatch(r"x[1-9][0-9]{0,9}", name):
                column = int(name[1:])
                self.last_column = max(self.last_column, column)
                return lambda x: to_dense(on_columns(x, np.array([column - 1])))[:, 0]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in syntax.OPERATORS:
                return self._applied(syntax.OPERATORS[type(op)], [operand])
            case ast.BinOp():
                return self._chained(*syntax.chain(node))
            case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
                if name not in FUNCTIONS:
                    raise SettingError("", f"unknown function '{name}'; {suggestion(name, FUNCTIONS)}")
                if len(operands) != (wanted := FUNCTIONS[name].nin):
                    raise SettingError("", f"{name} takes {wanted} argument(s), not {len(operands)}")
                return self._applied(FUNCTIONS[name], operands)
        raise syntax.not_allowed(node, _WANTED)

    def _chained(self, first: ast.expr, steps: list[ast.BinOp]) -> Callable[[Matrix], Floats]:
        for step in steps:
            if type(step.op) not in syntax.OPERATORS:
                raise syntax.not_allowed(step, _WANTED)
        start = self._interpret(first)
        operations = [(syntax.OPERATORS[type(step.op)], self._interpret(step.right)) for step in steps]

        def evaluate(x: Matrix) -> Floats:
            values = start(x)
            for operation, right in operations:
                values = operation(values, right(x))
            return values

        return evaluate

    def _applied(
        self, function: Callable[..., Floats], operands: list[ast.expr]
    ) -> Callable[[Matrix], Floats]:
        arguments = [self._interpret(operand) for operand in operands]
        return lambda x: function(*(argument(x) for argument in arguments))
