"""Data as compact text: records become a table, and the rest an outline.

total: 2
shop: {name: 西湖店, open: true}
orders (2 rows):
  id|buyer.name|tags
  A1|Li|[gift, "a, b"]
  A2|Wang|[]
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.callables import answer_from
from reach_manifest.core.result import Unparsed
from reach_manifest.core.text import cell, quoted
from reach_manifest.render.links import OwnLinks

# Data whose keys and scalars are already spelled as text.
Formatted = str | list["Formatted"] | dict[str, "Formatted"]

INDENT = "  "
MAX_DEPTH = 40
# A table shares keys and constants, so data this many times larger than the room may yet fit.
_SLACK = 3
_MIN_SAVING = 60  # characters, below which a constant column reads better where it is
_CONSTANTS = {None: "null", True: "true", False: "false"}
# Text that would pass for a value of another type.
_IS_LITERAL = re.compile(r"null|true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?").fullmatch
_BARE_KEY = re.compile(r"[\w$@+-]([\w$@+/ -]*[\w+-])?")
_BREAKS_INLINE = re.compile(r"[,\[\]{}]|: |^(?i:note)\W")


class _TooLarge(Exception):
    pass


def lay_out(
    value: Any,
    room: int,
    links: OwnLinks | None,
    key: Any = None,
    pad: str = "",
    record: dict[str, Any] | None = None,
) -> str | None:
    """All of a value, or of the field `key` of a `record`, or None if that takes more than `room`.

    The work done depends on the room, however large the value is.
    """
    try:
        formatter = _Formatter(room * _SLACK, links, [record] if record else [])
        spelled = formatter.spell(value if key is None else {key: value})
    except _TooLarge:
        return None
    lines: list[str] = []
    if spelled is not None:
        _write(lines, "", spelled, pad)
    text = "\n".join(lines)
    return text if len(text) <= room else None


class _Formatter:
    __slots__ = ("_left", "_links", "_records")

    def __init__(
        self, allowance: int, links: OwnLinks | None, records: Sequence[dict[str, Any]]
    ) -> None:
        self._left = allowance
        self._links = links
        self._records: list[dict[str, Any]] = [*records]  # those around the value, innermost last

    def spell(
        self, value: Any, key: str = "", parent: str = "", depth: int = 0
    ) -> Formatted | None:
        """None for a link that is left out, and for what held nothing else."""
        kind = type(value)
        if kind is str or kind is Unparsed:
            links = self._links
            if links and value[:4] == "http" and links.holds(value, key, parent, self._records):
                return None
            self._left -= len(value)
            if self._left < 0:
                raise _TooLarge
            return f'"{value}"' if _IS_LITERAL(value) else cell(value)
        if kind is int or kind is float or kind is jsondata.Exact:
            return repr(value)
        if kind is bool or value is None:
            return _CONSTANTS[value]
        if kind is not dict and kind is not list:
            return self.spell(answer_from(value).data, key, parent, depth)
        self._left -= 3 * len(value)
        if self._left < 0 or depth > MAX_DEPTH:
            raise _TooLarge
        if not value:
            return "[]" if kind is list else "{}"
        if kind is list:
            items = [self.spell(item, key, parent, depth + 1) for item in value]
            return [item for item in items if item is not None] or None
        fields = {}
        self._records.append(value)
        for name, item in value.items():
            if type(name) is not str or len(name) > 200:
                name = jsondata.as_text(name)
                self._left -= len(name)
            if (spelled := self.spell(item, name, key, depth + 1)) is not None:
                fields[format_key(name)] = spelled
        self._records.pop()
        return fields or None


@lru_cache(maxsize=4096)
def format_key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else quoted(key)


def _write(lines: list[str], label: str, value: Formatted, pad: str) -> None:
    if isinstance(value, str):
        lines.append(f"{pad}{label}: {value}" if label else pad + value)
    elif isinstance(value, dict) and not label:
        for key, item in value.items():
            if type(item) is str:
                lines.append(f"{pad}{key}: {item}")
            else:
                _write(lines, key, item, pad)
    elif _is_flat(value):
        _write(lines, label, _inline(value), pad)
    elif isinstance(value, dict):
        lines.append(f"{pad}{label}:")
        _write(lines, "", value, pad + INDENT)
    else:
        _write_rows(lines, label, value, pad)


def _is_flat(value: list[Formatted] | dict[str, Formatted]) -> bool:
    return {*map(type, value.values() if isinstance(value, dict) else value)} == {str}


def _inline(value: Formatted) -> str:
    if isinstance(value, str):
        is_safe = value[0] in '"[{' or not _BREAKS_INLINE.search(value)
        return value if is_safe else quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return "{" + ", ".join([f"{key}: {_inline(item)}" for key, item in value.items()]) + "}"


def _write_rows(lines: list[str], label: str, rows: list[Formatted], pad: str) -> None:
    columns = _columns(rows) if len(rows) > 1 else {}
    shared = _take_constants(columns, len(rows))
    heading = f"{len(rows)} rows" if len(rows) > 1 else "1 row"
    if shared:
        heading += f", each with {_inline(shared)}"
    lines.append(f"{pad}{label} ({heading}):" if label else f"{pad}{heading}:")
    pad += INDENT if label else ""
    if columns:
        lines.append(pad + "|".join(columns))
        cells = ([c if type(c) is str else _inline(c) for c in cs] for cs in columns.values())
        lines += [pad + "|".join(row) for row in zip(*cells, strict=True)]
    elif len(rows) == 1:
        _write(lines, "", rows[0], pad)
    else:
        lines += [f"{pad}- {_inline(row)}" for row in rows]


def _columns(rows: list[Formatted]) -> dict[str, list[Formatted]]:
    """The rows' fields as columns, `a.b` for nested ones; nothing if they have too few alike."""
    records = []
    for row in rows:
        if not isinstance(row, dict):
            return {}
        records.append(_flatten(row, "", {}) if dict in map(type, row.values()) else row)
    names = {name: None for record in records for name in record}
    if len(names) * len(records) > 3 * sum(map(len, records)):
        return {}
    return {name: [record.get(name, "") for record in records] for name in names}


def _flatten(
    fields: dict[str, Formatted], prefix: str, flat: dict[str, Formatted]
) -> dict[str, Formatted]:
    for key, item in fields.items():
        if isinstance(item, dict):
            _flatten(item, f"{prefix}{key}.", flat)
        else:
            flat[prefix + key] = item
    return flat


def _take_constants(columns: dict[str, list[Formatted]], count: int) -> dict[str, Formatted]:
    """Remove and return the columns that are the same in every row, when that is worth it."""
    same = {name: cells[0] for name, cells in columns.items() if cells.count(cells[0]) == count}
    if not same or len(same) == len(columns):
        return {}
    if sum(len(_inline(value)) + 1 for value in same.values()) * (count - 1) < _MIN_SAVING:
        return {}
    for name in same:
        del columns[name]
    return same
