"""What passes between a Python tool and the pipeline: its result or error, and the context."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import msgspec

from reach_manifest.core import jsondata
from reach_manifest.core.result import Answer, Failure, caveat, in_doubt

# The fixed `value` with which a function takes the bound context as it is, objects and all.
WHOLE_CONTEXT = "{{ context }}"

# How namedtuples, pydantic, NumPy, and pandas and many SDKs give their contents.
_CONVERTERS = ("_asdict", "model_dump", "tolist", "to_dict")
_BYTES = (bytes, bytearray, memoryview)


def outcome_of(call: Callable[[], Any]) -> Any:
    """What a tool's function gives, or an awaitable of that. A generator's work is done here."""
    try:
        value = call()
    except SystemExit as leaving:
        if leaving.code not in (0, None):
            raise
        return None
    except StopIteration as error:  # a future cannot carry it, and would hang
        raise RuntimeError("the function raised StopIteration") from error
    if isinstance(value, AsyncIterator):
        return _collected(value)
    return list(value) if isinstance(value, Iterator) else value


async def _collected(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def answer_from(value: object) -> Answer:
    """A tool's return value as JSON data. It never raises, since the tool has already run."""
    opaque: set[str] = set()

    def convert(value: Any) -> Any:
        if (simpler := _contents(value)) is not value:
            return simpler
        if str(value) == object.__repr__(value):
            opaque.add(type(value).__name__)
            return f"<{type(value).__name__}>"
        if type(value) is int or type(value) is jsondata.Exact:  # too long for an argument
            return value
        return jsondata.loads(_SCALAR_ENCODER.encode(value))

    try:
        data = jsondata.to_json(value, convert=convert, convert_key=_key)
    except Exception as error:
        kind = type(value).__name__
        note = f"The tool succeeded, but the {kind} that it returned is not JSON data: {error}."
        return Answer(data=None, notes=(caveat(note),))
    notes = (f"<{kind}> stands for an object that is not JSON data." for kind in sorted(opaque))
    return Answer(data=data, notes=tuple(map(caveat, notes)))


def failure_from(error: BaseException, *, is_change: bool) -> Failure:
    if isinstance(error, Failure):
        data = answer_from(error.data).data
        return Failure(error.kind, str(error.message), str(error.hint), data=data)
    if isinstance(error, TimeoutError):
        return cut_short(Failure("timeout", "The tool ran out of time."), is_change=is_change)
    return Failure("tool_failed", f"{type(error).__name__}: {error}".removesuffix(": "))


def cut_short(failure: Failure, *, is_change: bool) -> Failure:
    """A change that was stopped halfway may have taken effect."""
    return in_doubt(failure) if is_change else failure


def _contents(value: Any) -> object:
    """What an object holds, as a simpler one. A single value, such as a date, stays as it is."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return jsondata.encodable(value)
    if converter := next((name for name in _CONVERTERS if hasattr(kind, name)), None):
        return getattr(value, converter)()
    if is_dataclass(kind):
        return {each.name: getattr(value, each.name) for each in fields(kind)}
    if hasattr(kind, "keys"):  # a mapping, or a database's row
        return dict(value)
    if isinstance(value, Collection | Iterator) and not isinstance(value, _BYTES):
        return list(value)
    return value


def _key(value: object) -> str:
    is_plain = type(value) is str and value.isprintable()
    return str(value) if is_plain else jsondata.as_text(answer_from(value).data)


def _unknown(value: Any) -> object:
    """For a single value that msgspec does not know."""
    return next((kind for kind in (int, float) if isinstance(value, kind)), str)(value)


# It writes dates in ISO 8601, bytes in base64 and NaN as null.
_SCALAR_ENCODER = msgspec.json.Encoder(enc_hook=_unknown, decimal_format="number")
