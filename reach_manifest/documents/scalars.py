"""YAML 1.2's plain scalars, under which `no`, `12:30` and `2027-01-02` are strings."""

import re
from typing import Any

from reach_manifest.core import jsondata

_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
# As in YAML's JSON schema, `007` stays text: read as a number, an id would lose its zeros.
_NUMBER = re.compile(
    r"(?P<integer>[-+]?(?:0|[1-9][0-9]{0,4000})|0x[0-9a-fA-F]{1,1000}|0o[0-7]{1,1000})"
    r"|(?P<json>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?(?:\.[0-9]+|(?:0|[1-9][0-9]*)(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)


class BareKey(str):
    """A key such as `200:` or `true:`. Keys are always text; this one was not written as text."""

    __slots__ = ()


def read_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(text)):
        return text
    if number["integer"]:
        return int(text, 0)
    return jsondata.number(text) if number["json"] else float(text)


def portable(number: float) -> float:
    """Spelled so that YAML 1.1 takes it for a number: with a point, and a sign on the exponent."""
    digits, _, exponent = repr(number).lower().partition("e")
    if not exponent:
        return number
    return jsondata.number(f"{digits}{'' if '.' in digits else '.0'}e{int(exponent):+03}")
