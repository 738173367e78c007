"""JSON to and from text, with every number keeping its digits, and Python values to JSON data."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import chain
from math import inf, isfinite
from pathlib import PurePath
from typing import Any, Literal, Self

import msgspec

DecodeError = msgspec.DecodeError
DataPath = tuple[str | int, ...]  # the keys and indexes that lead to a value

# Exact arithmetic on longer numbers is slow, and Python refuses to print them.
MOST_DIGITS = 1000
_MOST_BITS = 3322


class Exact(float):
    """A number whose spelling a float would lose, such as `19.90` or twenty decimals."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self.text = text
        return self

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


def number(text: str) -> float:
    """Read a JSON number that has a fraction or an exponent."""
    value = float(text)
    return value if repr(value) == text else Exact(text)


def _encode_unknown(value: object) -> object:
    if isinstance(value, Exact):
        return msgspec.Raw(value.text)
    if isinstance(value, str):
        return "".join(value)  # str() would keep the subclass
    if isinstance(value, float):
        return float(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_DECODER = msgspec.json.Decoder(float_hook=number)
_ENCODER = msgspec.json.Encoder(enc_hook=_encode_unknown, decimal_format="number")


def loads(text: bytes | str) -> Any:
    try:
        return _DECODER.decode(text)
    except (RecursionError, UnicodeError) as error:
        raise DecodeError(str(error)) from error


def encode(value: object) -> bytes:
    return _ENCODER.encode(value)


def dumps(value: object, *, indent: int = 0) -> str:
    """Compact unless indented, with non-ASCII text left readable."""
    raw = encode(value)
    return (msgspec.json.format(raw, indent=indent) if indent else raw).decode()


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON: `true`, never `True`."""
    return value if isinstance(value, str) else dumps(value)


def encodable(value: object) -> str:
    """As text, with `?` for half of a surrogate pair, which a model or a file's name can give."""
    text = value if isinstance(value, str) else str(value)
    return text.encode(errors="replace").decode()


def pointer_step(key: str) -> str:
    """A key as one step of a JSON Pointer (RFC 6901)."""
    return key.replace("~", "~0").replace("/", "~1")


def pointer_key(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")


def levels(value: object) -> Iterator[list[Any]]:
    """The values at each depth in turn, for measuring data that is too deep to recurse into."""
    level = [value]
    while level:
        yield level
        parents, level = level, []
        for parent in parents:
            if type(parent) is dict:
                level += parent.values()
            elif type(parent) is list:
                level += parent


_CONTAINERS = frozenset({dict, list})
_IS_DICT, _IS_LIST = dict.__instancecheck__, list.__instancecheck__


def fields_named(data: object, is_wanted: Callable[[str], object]) -> dict[str, list[Any]]:
    """The values, at any depth, of each name that is wanted."""
    found: dict[str, list[Any]] = {}
    level: list[Any] = [data]
    while level:
        records, lists = [*filter(_IS_DICT, level)], filter(_IS_LIST, level)
        for name in filter(is_wanted, set().union(*records)):
            found.setdefault(name, []).extend([each[name] for each in records if name in each])
        groups = chain(map(dict.values, records), lists)
        level = [value for group in groups for value in group if type(value) in _CONTAINERS]
    return found


def from_decimal(value: Decimal) -> int | float:
    """A finite decimal as a JSON number with the same digits."""
    text = f"{value:f}" if abs(value.adjusted()) < 100 else str(value)
    return int(text) if text.lstrip("-").isdigit() else number(text)


def to_builtins(data: Any) -> Any:
    """A copy of JSON data with no subclass in it, such as `Exact`, for other libraries to take."""
    return msgspec.to_builtins(
        data, enc_hook=lambda v: float(v) if isinstance(v, float) else simplify(v)
    )


class NotJson(ValueError):
    """A value cannot become JSON data. `reason` ends a sentence that starts with its place."""

    def __init__(self, reason: str, path: DataPath = ()) -> None:
        super().__init__(reason)
        self.reason, self.path = reason, path


class TooLarge(ValueError):
    """A value is past the `depth` or the `size` that `to_json` was given."""

    def __init__(self, limit: Literal["depth", "size"]) -> None:
        super().__init__(f"it is past the limit on {limit}")
        self.limit = limit


def simplify(value: Any) -> Any:
    """Take one step from a Python value towards JSON, or raise `NotJson`."""
    match value:
        case Enum():
            return value.value
        case str():
            if encodable(value) != value:
                raise NotJson("holds half of a surrogate pair, which is no character")
            return "".join(value)  # str() could keep the subclass
        case Mapping():
            return dict(value)
        case list() | tuple():
            return list(value)
        case date() | time():
            return value.isoformat()
        case Decimal() if value.is_finite():
            return from_decimal(value)
        case int() if value.bit_length() < _MOST_BITS:
            return int(value)
        case float() if isfinite(value) and type(value) is not Exact:
            return float(value)
        case Decimal() | int() | float():
            raise NotJson(f"must be a finite number of at most {MOST_DIGITS:,} digits")
    from uuid import UUID

    if isinstance(value, UUID | PurePath):
        return str(value)
    raise NotJson(f"is a Python `{type(value).__name__}`, which JSON cannot hold")


def text_key(key: object) -> str:
    if not isinstance(key, str):
        raise NotJson("has a key that is not a string")
    return str(simplify("".join(key)))


def to_json(
    value: object,
    *,
    depth: float = inf,
    size: float = inf,
    convert: Callable[[Any], Any] = simplify,
    convert_key: Callable[[Any], str] = text_key,
) -> Any:
    """A fresh copy of a value that holds only JSON data. Raises `NotJson` or `TooLarge`.

    `size` bounds the values and characters in it, which stops a list that holds one object a
    billion times. `convert` gets each value that is not JSON as it stands, and gives a simpler
    one, or the same one to keep it. `convert_key` does that for keys.
    """

    def copy(value: Any, level: int) -> Any:
        nonlocal size
        kind = type(value)
        size -= len(value) + 2 if kind is str else 1
        if size < 0:
            raise TooLarge("size")
        if kind is not dict and kind is not list:
            if _is_json_scalar(value) or (simpler := convert(value)) is value:
                return value
            return copy(simpler, level)
        if level >= depth:
            raise TooLarge("depth")
        items = {}
        for key, item in value.items() if kind is dict else enumerate(value):
            if kind is dict and not (type(key) is str and key.isascii()):
                key = convert_key(key)
            try:
                items[key] = copy(item, level + 1)
            except NotJson as error:
                error.path = (key, *error.path)
                raise
        if len(items) < len(value):
            raise NotJson("has two keys that are the same as text")
        return items if kind is dict else list(items.values())

    return copy(value, 0)


def _is_json_scalar(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return bool(value.isascii() or encodable(value) == value)
    if kind is int:
        return bool(value.bit_length() < _MOST_BITS)
    if kind is Exact:
        exponent = value.text.lower().partition("e")[2].lstrip("+-0")
        return isfinite(value) and len(value.text) <= MOST_DIGITS and len(exponent) <= 3
    return value is None or kind is bool or (kind is float and isfinite(value))


_NOT_SYNTAX = bytes(byte for byte in range(256) if byte not in b'[]{}"')
_AS_LISTS = bytes.maketrans(b"{}", b"[]")
_QUOTED = re.compile(rb'"[^"]*"')


def measure(raw: bytes, most_depth: int) -> tuple[int, int]:
    """How deep JSON nests, up to one past a limit, and its count of objects and lists.

    Nothing is built, so this takes a fraction of the time and memory of decoding.
    """
    if b"\\" in raw:
        raw = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = _QUOTED.sub(b"", raw.translate(_AS_LISTS, _NOT_SYNTAX).replace(b'""', b""))
    count, depth = brackets.count(b"["), 0
    while depth <= most_depth and len(inner := brackets.replace(b"[]", b"")) < len(brackets):
        brackets, depth = inner, depth + 1
    return depth, count
