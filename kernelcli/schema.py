"""Typed settings from plain trees. The annotation decides a value's type, never the way it was spelled."""

import math
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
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


class _ToLearn(float):
    """The word `learn`, where a positive number belongs. It passes any check as 1, and equals no number."""

    def __eq__(self, other: object) -> bool:
        return other is self

    def __ne__(self, other: object) -> bool:
        return other is not self

    def __hash__(self) -> int:
        return hash("learn")

    def __repr__(self) -> str:
        return "'learn'"

    def __reduce__(self) -> str:
        return "LEARN"


LEARN: float = _ToLearn(1.0)


def about(description: str) -> Meta:
    return Meta(description=description)


class Settings(Struct, frozen=True, kw_only=True):
    """An immutable value whose constructor converts and checks every field."""

    @classmethod
    def can_learn(cls, attribute: str) -> bool:
        """Whether a number in this field may be left to `learn`."""
        return False

    def __post_init__(self) -> None:
        for key, (attribute, allowed) in _allowed_in(type(self)).items():
            structs.force_setattr(self, attribute, allowed.convert_at(key, getattr(self, attribute)))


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
        raise _moved_under(key, error) from None


def _moved_under(key: object, error: SettingError) -> SettingError:
    return SettingError(f"{key}.{error.key}" if error.key else str(key), error.problem)


@cache
def fields_of(kind: type[Struct]) -> list[tuple[str, str, Any]]:
    """Each field's config key, attribute and annotation. They differ where the key is a Python keyword.

    A field that starts with _ has no key: the program sets it, and no file holds it.
    """
    annotations: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        annotations |= getattr(base, "__annotations__", {})
    if any(isinstance(annotations[name], str) for name in kind.__struct_fields__):
        annotations = get_type_hints(kind, include_extras=True)
    return [(name.rstrip("_"), name, annotations[name]) for name in kind.__struct_fields__ if name[0] != "_"]


def keys_of(kind: type[Struct]) -> list[str]:
    return [key for key, _, _ in fields_of(kind)]


def build(kind: type[Built], tree: Any) -> Built:
    if not isinstance(tree, Mapping):
        raise SettingError("", f"expected a block of keys, got {_shown(tree)}")
    known = _allowed_in(kind)
    values = {}
    for key, value in tree.items():
        if key not in known:
            owner = f" for {kind.name}" if issubclass(kind, Variant) else ""
            raise SettingError(str(key), f"unknown key{owner}; {suggestion(str(key), known)}")
        if value is not None:
            attribute, allowed = known[key]
            values[attribute] = allowed.convert_at(key, value)
    try:
        return kind(**values)
    except TypeError:
        for field in structs.fields(kind):
            if field.required and field.name not in values:
                raise SettingError("", f"needs the key '{field.name}'") from None
        raise


def to_tree(value: Any) -> Any:
    """Plain data that `build` turns back into `value`. Keys without a value are left out."""
    if isinstance(value, str | float | int):
        return "learn" if value is LEARN else value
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


@cache
def _allowed_in(kind: type[Struct]) -> dict[str, tuple[str, "_Allowed"]]:
    return {
        key: (attribute, _Allowed(annotation, issubclass(kind, Settings) and kind.can_learn(attribute)))
        for key, attribute, annotation in fields_of(kind)
    }


class _Allowed:
    """The values that an annotation allows. It is taken apart once, since a sweep converts thousands."""

    def __init__(self, annotation: Any, can_learn: bool = False) -> None:
        self.annotation = annotation
        self.choices = [_Choice(kind, limits, can_learn) for kind, limits in alternatives(annotation)]
        self.may_be_none = any(choice.kind in (NoneType, Any) for choice in self.choices)

    def convert_at(self, key: object, value: Any) -> Any:
        if value is None and self.may_be_none:
            return None
        try:
            return self._convert(value.tolist() if hasattr(value, "tolist") else value)
        except SettingError as error:
            raise _moved_under(key, error) from None

    def _convert(self, value: Any) -> Any:
        for choice in self.choices:
            if (converted := choice.convert(value)) is not NotImplemented:
                return converted
        only, *others = (choice for choice in self.choices if choice.kind is not NoneType)
        if not others and only.origin in (list, tuple) and _is_scalar(value):
            return only.convert([value])  # `ignore: id` means `ignore: [id]`.
        learns = any(choice.can_learn and choice.kind is float for choice in self.choices)
        expected = describe(self.annotation | Literal["learn"] if learns else self.annotation)
        raise SettingError("", f"expected {expected}, got {_shown(value)}")


class _Choice:
    """One plain type, with its limits."""

    def __init__(self, kind: Any, limits: tuple[Meta, ...], can_learn: bool) -> None:
        self.kind = kind
        self.can_learn = can_learn
        self.origin = get_origin(kind)
        self.arguments = get_args(kind)
        self.bounds = bounds_of(limits)
        self.flags = {flag for limit in limits for flag in limit.extra or ()}
        self.is_block = self.origin is None and isinstance(kind, type) and issubclass(kind, Struct)
        if self.origin in (list, tuple, dict):
            self.items = _Allowed(self.arguments[1 if self.origin is dict else 0], can_learn)

    def convert(self, value: Any) -> Any:
        """`value` as this type, or NotImplemented if it is not one."""
        kind = self.kind
        if kind is Any:
            return value
        if kind is float and (value is LEARN or (type(value) is str and value.strip().casefold() == "learn")):
            if not self.can_learn:
                raise SettingError("", "cannot be learned; give a number, or sweep it with --grid")
            return LEARN
        if self.is_block and value is not None:
            if isinstance(value, kind):
                return value
            return kind.from_tree(value) if hasattr(kind, "from_tree") else build(kind, value)
        if self.origin in (list, tuple) and isinstance(value, list | tuple):
            return self.origin(self.items.convert_at(position, item) for position, item in enumerate(value))
        if self.origin is dict and isinstance(value, Mapping):
            return {str(key): self.items.convert_at(key, item) for key, item in value.items()}
        if type(value) is kind and kind is not int:  # An int too long for a float is no number here.
            return self._within_limits(value) if kind is float else value
        if not _is_scalar(value):
            return NotImplemented
        return self._from_text(fspath(value) if isinstance(value, PathLike) else str(value))

    def _from_text(self, text: str) -> Any:
        word = text.strip().casefold()
        if self.origin is Literal:
            return word if word in self.arguments else NotImplemented
        if self.kind is bool:
            return _TRUTH.get(word, NotImplemented)
        if self.kind in (int, float) and (number := _number(word)) is not None:
            if self.kind is float:
                return self._within_limits(number)
            if number.is_integer():
                # A float would round a long seed.
                return self._within_limits(int(word if word.isdecimal() else number))
        return text if self.kind is str else NotImplemented

    def _within_limits(self, number: float) -> float:
        is_refused = math.isnan(number) or (math.isinf(number) and "infinite" not in self.flags)
        if is_refused and "missing" not in self.flags:
            raise SettingError("", f"must be a finite number, got {number}")
        for relation, bound in self.bounds:
            if not getattr(operator, relation)(number, bound):
                raise SettingError("", f"must be {_RELATIONS[relation]} {bound}, got {number:g}")
        return number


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


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | Real | PathLike)


def _number(word: str) -> float | None:
    """Decimals, exponents, fractions such as 1/13, and YAML's `.inf` and `.nan`."""
    top, slash, bottom = word.replace(".inf", "inf").replace(".nan", "nan").partition("/")
    try:
        return float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        return None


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
    """`value` as strict JSON holds it: arrays as lists, and infinities and NaN as text. A partial is called."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, partial):
        return json_safe(value())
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
