"""Kernel expressions such as `rbf(gamma=0.5) + 0.1 * linear`, to and from the tree that YAML holds."""

import ast
import json
import keyword
import re
from copy import deepcopy
from keyword import iskeyword
from typing import Any

from kernelcli.errors import SettingError
from kernelcli.kernels.expressions import syntax

Tree = dict[str, Any]

MAX_PARTS = 1000


def parse(text: str) -> Tree:
    if text.isascii() and text.isalpha() and text.islower() and not iskeyword(text):
        return {"type": text}
    if re.fullmatch(r"\s*[A-Za-z]+-(quadratic|squared|exponential)\s*", text):
        return {"type": text.strip()}  # A hyphenated name, and no subtraction.
    tree = _kernel(syntax.read(text))
    _check_size(_count_parts(tree))
    return tree


def _kernel(node: ast.expr) -> Tree:
    if (value := syntax.number(node)) is not None:
        return {"type": "constant", "value": value}
    match node:
        case ast.Name(id=name):
            return {"type": name}
        case ast.Call(func=ast.Name(id=name)):
            return _call(name, node)
        case ast.BinOp(op=ast.Sub()) | ast.UnaryOp(op=ast.USub()):
            problem = "subtracting or negating a kernel is refused"
            raise SettingError("", f"{problem}: the result need not be positive semi-definite")
        case ast.BinOp(op=ast.Add()):
            return _chain("sum", node)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            for scalar, other in ((left, right), (right, left)):
                if (factor := syntax.number(scalar)) is not None:
                    return {"type": "scale", "factor": factor, "kernel": _kernel(other)}
            return _chain("product", node)
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            if not (divisor := syntax.number(right)):
                raise SettingError("", "a kernel can be divided only by a number above 0")
            return {"type": "scale", "factor": 1 / divisor, "kernel": _kernel(left)}
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            power = syntax.number(right)
            base = _kernel(left)
            if power is None or power < 1 or not power.is_integer():
                raise SettingError(
                    "", "only a whole power of at least 1 keeps a kernel positive semi-definite"
                )
            _check_size(power * _count_parts(base))
            return {"type": "product", "terms": [deepcopy(base) for _ in range(int(power))]}
    raise syntax.not_allowed(node, "a kernel")


def _chain(kind: str, node: ast.BinOp) -> Tree:
    """a + b + c is one sum of three terms."""
    first = _kernel(node.left)
    same_sign = isinstance(node.left, ast.BinOp) and type(node.left.op) is type(node.op)
    earlier = first["terms"] if same_sign and first["type"] == kind else [first]
    return {"type": kind, "terms": [*earlier, _kernel(node.right)]}


def _call(name: str, node: ast.Call) -> Tree:
    tree: Tree = {"type": name}
    if name.casefold() in ("sum", "product"):
        tree["terms"] = [_kernel(argument) for argument in node.args]
    elif len(node.args) == 1 and syntax.number(node.args[0]) is None:
        tree["kernel"] = _kernel(node.args[0])
    if node.args and len(tree) == 1:
        raise SettingError("", f"in '{ast.unparse(node):.60}', give parameters by name, as in rbf(gamma=0.5)")
    for argument in node.keywords:
        if argument.arg is None or argument.arg in tree:
            raise SettingError("", f"'{ast.unparse(argument):.60}' is given twice, or is not a parameter")
        tree[argument.arg] = (_kernel if argument.arg == "kernel" else _value)(argument.value)
    return tree


def _value(node: ast.expr) -> Any:
    if (value := syntax.number(node)) is not None:
        return value
    match node:
        case ast.Name(id=text) | ast.Constant(value=str() as text):
            return text
        case ast.Constant(value=bool() as flag):
            return flag
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
    raise syntax.not_allowed(node, "a number, a word, quoted text or a list")


def _count_parts(tree: Tree) -> int:
    parts = [*tree["terms"]] if isinstance(tree.get("terms"), list) else [tree.get("kernel")]
    return 1 + sum(_count_parts(part) for part in parts if isinstance(part, dict))


def _check_size(parts: float) -> None:
    if parts > MAX_PARTS:
        raise SettingError("", f"the kernel has more than the limit of {MAX_PARTS:,} parts")


def unparse(tree: Tree, digits: int | None = None) -> str:
    """The expression that parses to `tree`; with `digits`, a rounded one for people."""
    terms = tree.get("terms", [])

    def operand(part: Tree, bare: tuple[str, ...] = ()) -> str:
        """In brackets, unless its own operator is one of `bare`."""
        text = unparse(part, digits)
        return text if _operator(part) in ("", *bare) else f"({text})"

    match _operator(tree):
        case "**":
            return f"{operand(terms[0])} ** {len(terms)}"
        case "scale":
            return f"{_spelled(tree['factor'], digits)} * {operand(tree['kernel'], ('**',))}"
        case "+" | "*" as sign:
            bare = ("**", "*", "scale") if sign == "+" else ("**",)
            head, *rest = terms
            # A leading term of the same kind would be read as part of this chain, even in brackets.
            first = _as_call(head, digits) if _operator(head) == sign else operand(head, (*bare, "scale"))
            return f" {sign} ".join([first, *(operand(term, bare) for term in rest)])
    return _as_call(tree, digits) if len(tree) > 1 else tree["type"]


def _operator(tree: Tree) -> str:
    """The operator that the tree is written with; none if it is written as a name or a call."""
    terms = tree.get("terms", [])
    if "columns" in tree or (tree["type"] != "scale" and len(terms) < 2):
        return ""
    if tree["type"] == "product":
        return "**" if all(term == terms[0] for term in terms) else "*"
    return "+" if tree["type"] == "sum" else "scale"


def _as_call(tree: Tree, digits: int | None) -> str:
    parts = tree.get("terms") or ([tree["kernel"]] if "kernel" in tree else [])
    keys = [key for key in tree if key not in ("type", "terms", "kernel")]
    keys.sort(key=lambda key: key == "columns")  # It comes last.
    arguments = [unparse(part, digits) for part in parts] + [f"{k}={_spelled(tree[k], digits)}" for k in keys]
    return f"{tree['type']}({', '.join(arguments)})"


def _spelled(value: Any, digits: int | None) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_spelled(item, digits) for item in value)}]"
    if isinstance(value, str):
        plain = value.isascii() and value.isidentifier() and not keyword.iskeyword(value)
        return value if plain else json.dumps(value, ensure_ascii=False)
    return f"{value:.{digits}g}" if digits and isinstance(value, float) else repr(value).removesuffix(".0")
