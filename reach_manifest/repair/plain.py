"""Whatever a caller passed, as a fresh copy that holds only what JSON can say."""

from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any
from uuid import UUID

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import DataPath, dotted
from reach_manifest.core.result import Failure
from reach_manifest.core.text import echo

# Exact arithmetic on longer numbers is slow, and Python refuses to print them.
_MOST_DIGITS = 1000
_MOST_BITS = 3322
_UNUSABLE = f"must be a finite number of at most {_MOST_DIGITS:,} digits"


def json_number(number: Decimal) -> int | float:
    text = f"{number:f}" if abs(number.adjusted()) < 100 else str(number)
    return int(text) if text.lstrip("-").isdigit() else jsondata.number(text)


def plain(value: object, limits: Limits, path: DataPath = ()) -> Any:
    """Raises `Failure` for what JSON cannot say, and past the limit on depth or size."""
    room = limits.argument_bytes

    def copy(value: Any, path: DataPath) -> Any:
        nonlocal room
        kind = type(value)
        # A lower bound on the size, which stops a list that holds one object a billion times.
        room -= len(value) + 2 if kind is str else 1
        if room < 0:
            raise too_large(limits)
        if kind is str:
            return value if value.isascii() else _text(value, path)
        if kind is bool or value is None or (kind is int and value.bit_length() < _MOST_BITS):
            return value
        if kind is float and isfinite(value):
            return value
        if kind is jsondata.Exact:
            return _exact(value, path)
        if kind is not dict and kind is not list:
            return copy(_converted(value, path), path)
        if len(path) >= limits.argument_depth:
            raise too_deep(f"more than {limits.argument_depth} levels deep")
        if kind is list:
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        return {(name := _key(key, path)): copy(item, (*path, name)) for key, item in value.items()}

    return copy(value, path)


def too_large(limits: Limits) -> Failure:
    message = f"The arguments are larger than {limits.argument_bytes:,} bytes."
    return Failure("too_large", message, "Send less in one call.")


def too_deep(how: str) -> Failure:
    return Failure("too_large", f"The arguments are nested {how}.", "Send flatter arguments.")


def _key(key: object, path: DataPath) -> str:
    if not isinstance(key, str):
        raise _refusal(path, "has a key that is not a string")
    return key if type(key) is str and key.isascii() else _text("".join(key), path)


def _text(text: str, path: DataPath) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise _refusal(path, "holds half of a surrogate pair, which is no character") from None
    return text


def _exact(number: jsondata.Exact, path: DataPath) -> jsondata.Exact:
    exponent = number.text.lower().partition("e")[2].lstrip("+-0")
    if not isfinite(number) or len(number.text) > _MOST_DIGITS or len(exponent) > 3:
        raise _refusal(path, _UNUSABLE)
    return number


def _converted(value: object, path: DataPath) -> object:
    match value:
        case Enum():
            return value.value
        case str():
            return "".join(value)  # str() could keep the subclass
        case Mapping():
            return dict(value)
        case list() | tuple():
            return list(value)
        case date() | time():
            return value.isoformat()
        case UUID():
            return str(value)
        case Decimal() if value.is_finite():
            return json_number(value)
        case int() if value.bit_length() < _MOST_BITS:
            return int(value)
        case float() if isfinite(value):
            return float(value)
        case Decimal() | int() | float():
            raise _refusal(path, _UNUSABLE)
    raise _refusal(path, f"is a Python `{type(value).__name__}`, which JSON cannot hold")


def _refusal(path: DataPath, fault: str) -> Failure:
    place = f"`{echo(dotted(path), 200)}`" if path else "The value given"
    return Failure("invalid_arguments", f"{place} {fault}.")
