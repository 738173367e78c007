"""JSON to and from text, with every number keeping its digits."""

from collections.abc import Iterator
from typing import Any, Self

import msgspec

DecodeError = msgspec.DecodeError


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
