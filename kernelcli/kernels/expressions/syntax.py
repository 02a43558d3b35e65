"""Python's grammar as a parser for arithmetic. The syntax tree is only ever read, never compiled or run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

from kernelcli.errors import SettingError

MAX_LENGTH = 100_000
MAX_DEPTH = 100

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}

# Python refuses a number such as 010. The group matches quoted text, which is kept as it is.
_LEADING_ZEROS = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.])0+(?=\d)""")


def read(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise SettingError("", f"the expression is longer than the limit of {MAX_LENGTH:,} characters")
    too_deep = SettingError("", f"the expression is nested deeper than the limit of {MAX_DEPTH} levels")
    source = _LEADING_ZEROS.sub(lambda match: match[1] or "", text.replace("\n", " ").strip())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        raise SettingError("", f"cannot read '{text:.80}': {getattr(error, 'msg', error)}") from None
    level: list[ast.AST] = [root]
    for _ in range(MAX_DEPTH):
        if any(isinstance(node, ast.BitXor) for node in level):
            raise SettingError("", "write a power as ** and not as ^")
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return root


def not_allowed(node: ast.AST, wanted: str) -> SettingError:
    return SettingError("", f"'{ast.unparse(node):.60}' is not {wanted}")


def number(node: ast.AST) -> float | None:
    """The value of arithmetic on plain numbers, or None for anything else."""
    try:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return float(value)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
                operands = [number(operand)]
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                operands = [number(left), number(right)]
            case _:
                return None
        return None if None in operands else float(OPERATORS[type(op)](*operands))
    except (ArithmeticError, TypeError):
        raise not_allowed(node, "a finite real number") from None
