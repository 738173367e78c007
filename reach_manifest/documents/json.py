"""Read JSON, and find where a value stands in it.

Most of a large OpenAPI document is never needed: webhooks, examples, and the schemas of answers.
So its parts stay `Unread` until they are asked for, which saves much time and memory.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import msgspec

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import DataPath

Unread = msgspec.Raw  # valid JSON text, which `jsondata.encode` writes as it is


class Repeat(NamedTuple):
    """A key that a mapping has twice. The mapping holds the later value."""

    holder: dict[str, Any]
    key: str
    earlier: Any
    path: DataPath = ()  # of the later key, or else its
    place: tuple[int, int] | None = None  # line and column


class _Key:
    """A key that equals no other, so that a decoded mapping keeps a repeated one."""

    __slots__ = ("text",)

    def __init__(self, _type: type, text: str) -> None:
        self.text = text


_MEMBERS = msgspec.json.Decoder(dict[_Key, Unread], dec_hook=_Key)
_ITEMS = msgspec.json.Decoder(list[Unread])
_SECTION = msgspec.json.Decoder(dict[str, Unread])
_PATHS = msgspec.json.Decoder(dict[_Key, dict[_Key, Unread] | str | None], dec_hook=_Key)
_SELDOM_READ = ("definitions", "schemas", "examples")


def load_json(raw: bytes) -> tuple[Any, list[Repeat], bytes]:
    """A JSON object's data, a document's repeated paths and methods, and the compact text."""
    repeats: list[Repeat] = []
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        top = _SECTION.decode(compact := msgspec.json.format(raw, indent=-1))
        if "reach" not in top and ("openapi" in top or "swagger" in top):
            data = {key: _section(key, part, repeats) for key, part in top.items()}
            return data, repeats, compact
    return jsondata.loads(raw), [], raw  # which names a fault's place in the text as it was given


def _section(key: str, text: Unread, repeats: list[Repeat]) -> Any:
    if key == "webhooks" or key.startswith("x-"):
        return text
    if key == "paths":
        return _without_repeats(_PATHS.decode(text), (key,), repeats)
    if key == "components":
        parts = _SECTION.decode(text).items()
        return {name: _section(name, part, repeats) for name, part in parts}
    return _SECTION.decode(text) if key in _SELDOM_READ else jsondata.loads(bytes(text))


def _without_repeats(value: Any, path: DataPath, repeats: list[Repeat]) -> Any:
    if not isinstance(value, dict):
        return value
    found: dict[str, Any] = {}
    for key, item in value.items():
        place = (*path, key.text)
        if key.text in found:
            repeats.append(Repeat(found, key.text, found[key.text], place))
        found[key.text] = _without_repeats(item, place, repeats)
    return found


def unread_parts(data: Any, levels: int = 3) -> Iterator[tuple[dict[str, Any], str]]:
    """The mapping and the key of each part that `load_json` left `Unread`."""
    for key, value in data.items() if levels and isinstance(data, dict) else ():
        if isinstance(value, Unread):
            yield data, key
        else:
            yield from unread_parts(value, levels - 1)


def repeats_a_key(raw: bytes) -> bool:
    repeats: list[bool] = []
    json.loads(raw, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)


class Spot(NamedTuple):
    """Where a value and its key start, as offsets in the text."""

    key: int | None
    start: int
    end: int


class JsonIndex:
    """Finds values in a JSON text. Only the objects and lists on the way to one are looked into."""

    _GAP = re.compile(rb"[\s,:]*")

    def __init__(self, raw: bytes) -> None:
        self._text = raw.decode(errors="replace")
        self._bytes = self._text.encode("ascii", errors="replace")  # a byte for each character
        self._lines = [0, *(found.end() for found in re.finditer(rb"\r\n?|\n", self._bytes))]
        self._children: dict[int, dict[str | int, Spot]] = {}

    def find(self, path: DataPath, at_key: bool) -> tuple[int, int]:
        spot = Spot(None, self._skip(0), len(self._bytes))
        for step in path:
            if spot.start not in self._children:
                self._children[spot.start] = dict(self._look_into(spot))
            if step not in self._children[spot.start]:
                at_key = True
                break
            spot = self._children[spot.start][step]
        offset = spot.key if at_key and spot.key is not None else spot.start
        line = bisect_right(self._lines, offset)
        return line, offset - self._lines[line - 1] + 1

    def _look_into(self, spot: Spot) -> Iterator[tuple[str | int, Spot]]:
        """The decoder gives each value's length, and between two there is only a key."""
        text, end = memoryview(self._bytes)[spot.start : spot.end], spot.start + 1
        if self._text[spot.start] == "[":
            for index, item in enumerate(_ITEMS.decode(text)):
                start = self._skip(end)
                yield index, Spot(None, start, end := start + len(item))
        elif self._text[spot.start] == "{":
            for item in _MEMBERS.decode(text).values():
                key_start = self._skip(end)
                key, key_end = scanstring(self._text, key_start + 1)
                start = self._skip(key_end)
                yield key, Spot(key_start, start, end := start + len(item))

    def _skip(self, offset: int) -> int:
        gap = self._GAP.match(self._bytes, offset)
        return gap.end() if gap else offset
