"""Typed settings from plain trees. The annotation decides a value's type, never the way it was spelled."""

import math
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Real
from os import PathLike, fspath
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from msgspec import Meta, Struct, structs

from kernelcli.errors import SettingError, suggestion

Built = TypeVar("Built", bound=Struct)

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
PositiveOrInfinite = Annotated[float, Meta(gt=0, extra={"infinite": True})]

_RELATIONS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def about(description: str) -> Meta:
    return Meta(description=description)


class Settings(Struct, frozen=True, kw_only=True):
    """An immutable value whose constructor converts and checks every field."""

    def __post_init__(self) -> None:
        for key, attribute, annotation in fields_of(type(self)):
            structs.force_setattr(self, attribute, _convert_at(key, getattr(self, attribute), annotation))


class Variant(Settings, frozen=True, kw_only=True):
    """Settings of one kind among several, written as `{type: name, ...}` or as the bare name."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()

    def default_grid(self) -> dict[str, Any]:
        """The values of its keys that a sweep tries when given no grid."""
        return {}

    @classmethod
    def kinds(cls) -> Mapping[str, type[Any]]:
        raise NotImplementedError

    @classmethod
    def kind_named(cls, word: object) -> type[Any]:
        wanted = str(word).strip().casefold().replace("-", "_")
        for kind in cls.kinds().values():
            if wanted == kind.name or wanted in kind.aliases:
                return kind
        raise SettingError("", f"unknown type '{word}'; {suggestion(wanted, cls.kinds())}")

    @classmethod
    def expand(cls, tree: Any) -> Any:
        """The mapping that a short form stands for."""
        return {"type": tree} if isinstance(tree, str) else tree

    @classmethod
    def from_tree(cls, tree: Any) -> Any:
        keys = cls.expand(tree)
        if not isinstance(keys, Mapping):
            raise SettingError("", f"expected a name or a block of keys, got {_shown(tree)}")
        if keys.get("type") is None:
            raise SettingError("", f"needs a 'type'; {suggestion('', cls.kinds())}")
        with under("type"):
            kind = cls.kind_named(keys["type"])
        return build(kind, {key: value for key, value in keys.items() if key != "type"})


@contextmanager
def under(key: object) -> Iterator[None]:
    """Prefix `key` to the path of any SettingError raised inside."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{key}.{error.key}" if error.key else str(key), error.problem) from None


@cache
def fields_of(kind: type[Struct]) -> list[tuple[str, str, Any]]:
    """Each field's config key, attribute and annotation. They differ where the key is a Python keyword."""
    annotations: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        annotations |= getattr(base, "__annotations__", {})
    if any(isinstance(annotations[name], str) for name in kind.__struct_fields__):
        annotations = get_type_hints(kind, include_extras=True)
    return [(name.rstrip("_"), name, annotations[name]) for name in kind.__struct_fields__]


def keys_of(kind: type[Struct]) -> list[str]:
    return [key for key, _, _ in fields_of(kind)]


def build(kind: type[Built], tree: Any) -> Built:
    if not isinstance(tree, Mapping):
        raise SettingError("", f"expected a block of keys, got {_shown(tree)}")
    known = {key: (attribute, annotation) for key, attribute, annotation in fields_of(kind)}
    values = {}
    for key, value in tree.items():
        if key not in known:
            owner = f" for {kind.name}" if issubclass(kind, Variant) else ""
            raise SettingError(str(key), f"unknown key{owner}; {suggestion(str(key), known)}")
        if value is not None:
            attribute, annotation = known[key]
            values[attribute] = _convert_at(key, value, annotation)
    try:
        return kind(**values)
    except TypeError:
        for field in structs.fields(kind):
            if field.required and field.name not in values:
                raise SettingError("", f"needs the key '{field.name}'") from None
        raise


def to_tree(value: Any) -> Any:
    """Plain data that `convert` turns back into `value`. Keys without a value are left out."""
    if isinstance(value, Struct):
        tree = {"type": value.name} if isinstance(value, Variant) else {}
        fields = ((key, getattr(value, attribute)) for key, attribute, _ in fields_of(type(value)))
        return tree | {key: to_tree(field) for key, field in fields if field is not None}
    if isinstance(value, list | tuple):
        return [to_tree(item) for item in value]
    if isinstance(value, Mapping):
        return {key: to_tree(item) for key, item in value.items()}
    return value


def alternatives(annotation: Any, limits: tuple[Meta, ...] = ()) -> Iterator[tuple[Any, tuple[Meta, ...]]]:
    """The plain types that an annotation allows, each with the Metas that apply to it."""
    arguments = get_args(annotation)
    if get_origin(annotation) is Annotated:
        yield from alternatives(arguments[0], limits + arguments[1:])
    elif get_origin(annotation) in (Union, UnionType):
        for argument in arguments:
            yield from alternatives(argument, limits)
    else:
        yield annotation, limits


def convert(value: Any, annotation: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    choices = list(alternatives(annotation))
    for kind, limits in choices:
        if (converted := _as_kind(value, kind)) is not NotImplemented:
            if kind in (int, float):
                _check_limits(converted, limits)
            return converted
    kinds = [kind for kind, _ in choices]
    for kind in kinds:
        if get_origin(kind) in (list, tuple) and _is_scalar(value) and set(kinds) <= {kind, NoneType}:
            return _as_kind([value], kind)  # `ignore: id` means `ignore: [id]`.
    raise SettingError("", f"expected {describe(annotation)}, got {_shown(value)}")


def describe(annotation: Any) -> str:
    words = []
    for kind, _ in alternatives(annotation):
        origin = get_origin(kind)
        if origin is Literal:
            words += [f"'{word}'" for word in get_args(kind)]
        elif kind is not NoneType:
            names = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}
            words.append("a list" if origin in (list, tuple) else names.get(kind, "a block of keys"))
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _as_kind(value: Any, kind: Any) -> Any:
    """`value` as a `kind`, or NotImplemented if it is not one."""
    origin = get_origin(kind)
    arguments = get_args(kind)
    if kind is Any or (kind is NoneType and value is None):
        return value
    if origin in (list, tuple) and isinstance(value, list | tuple):
        return origin(_convert_at(position, item, arguments[0]) for position, item in enumerate(value))
    if origin is dict and isinstance(value, Mapping):
        return {str(key): _convert_at(key, item, arguments[1]) for key, item in value.items()}
    if origin is None and issubclass(kind, Struct) and value is not None:
        if isinstance(value, kind):
            return value
        return kind.from_tree(value) if hasattr(kind, "from_tree") else build(kind, value)
    if not _is_scalar(value):
        return NotImplemented
    text = fspath(value) if isinstance(value, PathLike) else str(value)
    word = text.strip().casefold()
    if origin is Literal:
        return word if word in arguments else NotImplemented
    if kind is bool:
        return _TRUTH.get(word, NotImplemented)
    if kind in (int, float) and (number := _number(word)) is not None:
        if kind is float:
            return number
        if number.is_integer():
            return int(word if word.isdecimal() else number)  # A float would round a long seed.
    return text if kind is str else NotImplemented


def _convert_at(key: object, value: Any, annotation: Any) -> Any:
    with under(key):
        return convert(value, annotation)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | Real | PathLike)


def _number(word: str) -> float | None:
    """Decimals, exponents, fractions such as 1/13, and YAML's `.inf` and `.nan`."""
    top, slash, bottom = word.replace(".inf", "inf").replace(".nan", "nan").partition("/")
    try:
        return float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        return None


def _check_limits(number: float, limits: tuple[Meta, ...]) -> None:
    flags = {flag for limit in limits for flag in limit.extra or ()}
    if "missing" not in flags and (math.isnan(number) or (math.isinf(number) and "infinite" not in flags)):
        raise SettingError("", f"must be a finite number, got {number}")
    for relation, bound in bounds_of(limits):
        if not getattr(operator, relation)(number, bound):
            raise SettingError("", f"must be {_RELATIONS[relation]} {bound}, got {number:g}")


def bounds_of(limits: tuple[Meta, ...]) -> list[tuple[str, float]]:
    """Each bound, with the name of the comparison that a number must pass."""
    bounds = ((relation, getattr(limit, relation)) for limit in limits for relation in _RELATIONS)
    return [(relation, bound) for relation, bound in bounds if bound is not None]


def _shown(value: Any) -> str:
    if _is_scalar(value):
        return f"'{value!s:.60}'"
    if value is None:
        return "nothing"
    return "a list" if isinstance(value, list | tuple) else "a block of keys"


def json_safe(value: Any) -> Any:
    """`value` as strict JSON holds it: arrays as lists, and infinities and NaN as text."""
    if hasattr(value, "tolist"):
        finite = value.dtype.kind != "f" or math.isfinite(abs(value).max(initial=0))
        return value.tolist() if finite else json_safe(value.tolist())
    if isinstance(value, Mapping):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def leaves_of(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves_of(value, f"{path}.{key}")
    else:
        yield path, tree
