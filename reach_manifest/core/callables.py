"""What passes between a Python tool and the pipeline: its result or error, and the context."""

from collections.abc import AsyncIterator, Callable, Collection, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import msgspec

from reach_manifest.core import jsondata
from reach_manifest.core.result import Answer, Failure, in_doubt

# The fixed `value` with which a function takes the bound context as it is, objects and all.
WHOLE_CONTEXT = "{{ context }}"

# How namedtuples, pydantic, NumPy, and pandas and many SDKs give their contents.
_CONVERTERS = ("_asdict", "model_dump", "tolist", "to_dict")
_SCALARS = frozenset({int, float, bool, type(None), bytes, bytearray, memoryview})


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
    """Never raises: the function has run, and an awkward value must not hide that."""
    opaque: set[str] = set()
    try:
        encoder = msgspec.json.Encoder(enc_hook=_unknown, decimal_format="number")
        data = jsondata.loads(encoder.encode(_plain(value, opaque)))
    except Exception as error:
        kind = type(value).__name__
        note = f"The tool succeeded, but the {kind} that it returned is not JSON data: {error}."
        return Answer(data=None, notes=(note,))
    notes = (f"<{kind}> stands for an object that is not JSON data." for kind in sorted(opaque))
    return Answer(data=data, notes=tuple(notes))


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


def _plain(value: Any, opaque: set[str]) -> Any:
    """Dicts and lists of single values. `opaque` gathers the types that have nothing to show."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is str:
        return value if value.isascii() else jsondata.encodable(value)
    if kind is list:
        return [_plain(item, opaque) for item in value]
    if kind is dict:
        named = {_key(key): _plain(item, opaque) for key, item in value.items()}
        if len(named) < len(value):
            raise ValueError("two of its keys are the same as text")
        return named
    if (simpler := _simpler(value)) is not value:
        return _plain(simpler, opaque)
    if str(value) == object.__repr__(value):
        opaque.add(kind.__name__)
        return f"<{kind.__name__}>"
    return value


def _simpler(value: Any) -> object:
    """One step towards JSON, or the value itself."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return "".join(value)  # str() would keep a subclass
    if converter := next((name for name in _CONVERTERS if hasattr(kind, name)), None):
        return getattr(value, converter)()
    if is_dataclass(kind):
        return {each.name: getattr(value, each.name) for each in fields(kind)}
    if hasattr(kind, "keys"):  # a mapping, or a database's row
        return dict(value)
    return list(value) if isinstance(value, Collection | Iterator) else value


def _key(value: object) -> str:
    is_plain = type(value) is str and value.isprintable()
    return str(value) if is_plain else jsondata.as_text(answer_from(value).data)


def _unknown(value: Any) -> object:
    """For a single value that msgspec does not know."""
    if isinstance(value, jsondata.Exact):
        return msgspec.Raw(value.text)
    return next((kind for kind in (int, float) if isinstance(value, kind)), str)(value)
