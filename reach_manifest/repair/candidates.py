"""Every way in which an invalid value could be meant. The schema then decides among them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock, Limits
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.text import fold, narrow
from reach_manifest.repair.base import Candidate, Unreadable, as_arguments
from reach_manifest.repair.loose_json import read_json
from reach_manifest.schema.shape import Shape

_LONGEST_WORD = 500
_MOST_ITEMS = 1000
_MOMENTS = ("date", "date-time", "time", "duration")
_NULLS = ("null", "None")
_TRUE = ("true", "yes", "y", "on", "1", "是", "是的", "真")
_FALSE = ("false", "no", "n", "off", "0", "否", "不是", "假")
_QUOTED = re.compile(r"""\s*(?:"([^"]+)"|'([^']+)'|“([^“”]+)”)\s*""")
_LIST_SEPARATOR = re.compile(r"[,;，；、\n]")
_PADDED = re.compile(r"[^\d一-鿿]*[0零〇][\d一-鿿〇]")  # 007, #007 and 零零七
_GROUPED = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_IDENTIFIER = re.compile(r"(?i:(^|_)(id|code|no|zip|phone|pin)s?$)|[a-z](Id|ID|Code|No)s?$")


@dataclass(frozen=True, slots=True, kw_only=True)
class RepairContext:
    """What a reading may depend on, besides the value and its schema."""

    clock: Clock
    limits: Limits
    date_order: str | None


@dataclass(frozen=True, slots=True)
class Slot:
    """Where a value was given."""

    shape: Shape
    path: DataPath
    setting: RepairContext

    @property
    def name(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")


def candidates(value: Any, slot: Slot) -> tuple[list[Candidate], list[str]]:
    """The readings of a value, and what the readers that found none had to say."""
    aliases = slot.shape.keywords.get("aliases", {})
    if (text := jsondata.as_text(value)) in aliases:
        return [Candidate(aliases[text], notable=True)], []
    if value is None:
        return [], []
    if isinstance(value, list):
        lone = len(value) == 1 and value[0] is not None and not isinstance(value[0], list)
        return [Candidate(value[0])] if lone else [], []
    if (quoted := _QUOTED.fullmatch(text)) and "array" not in slot.shape.types:
        value = text = "".join(quoted.groups(""))  # encoded once too often
    found, reasons = list(_named(text, slot.shape)), []
    for reader in dict.fromkeys(_READERS[name] for name in slot.shape.types if not found):
        try:
            found += reader(value, slot)
        except Unreadable as error:
            reasons.append(str(error))
    return found, reasons


def _named(text: str, shape: Shape) -> Iterator[Candidate]:
    if shape.spellings and len(text) <= _LONGEST_WORD:
        folded = fold(text)
        for option in shape.spellings.get(folded, ()):
            yield Candidate(option, notable=fold(jsondata.as_text(option)) != folded)


def _null(value: Any, slot: Slot) -> Iterator[Candidate]:
    if value in _NULLS:
        yield Candidate(None)


def _boolean(value: Any, slot: Slot) -> Iterator[Candidate]:
    if (word := narrow(jsondata.as_text(value)).lower()) in _TRUE + _FALSE:
        yield Candidate(word in _TRUE)


def _number(value: Any, slot: Slot) -> Iterator[Candidate]:
    if not isinstance(value, str):
        return
    from reach_manifest.repair.units import read_count, read_quantity

    text, unit = narrow(value), slot.shape.keywords.get("unit")
    if _PADDED.match(text) and _IDENTIFIER.search(slot.name):
        raise Unreadable("As a number it would lose its leading zero.")
    if _GROUPED.fullmatch(text) and "number" not in slot.shape.types:
        raise Unreadable("The dot could mark decimals or thousands.")
    bare = re.fullmatch(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?", text)
    number = read_quantity(text, unit) if unit and not bare else read_count(text)
    if "number" not in slot.shape.types and number == number.to_integral_value():
        number = number.to_integral_value()
    yield Candidate(jsondata.from_decimal(number), "" if bare else unit or "", notable=not bare)


def _string(value: Any, slot: Slot) -> Iterator[Candidate]:
    if isinstance(value, dict):
        return
    keywords, text = slot.shape.keywords, jsondata.as_text(value)
    form = keywords.get("format", "")
    if form in slot.shape.formats:
        if (spelled := slot.shape.formats[form](text)) is not None:
            yield Candidate(spelled, notable=fold(spelled) != fold(text))
    elif form in _MOMENTS:
        from reach_manifest.repair.dates import read_moment

        reading = read_moment(
            text,
            format=form,
            name=slot.name,
            now=slot.setting.clock.now(),
            prefer=keywords.get("prefer"),
            date_order=slot.setting.date_order,
        )
        yield replace(reading, notable=True)
    elif not isinstance(value, str):
        yield Candidate(text)
    elif form == "uri" and (url := re.fullmatch(r"(\w+://[!-.0-~]+/)(\S+)", text.strip())):
        yield Candidate(url[1] + re.sub(r"[^!-~]+", lambda wide: quote(wide[0]), url[2]))
    elif form != "password" and (form or "pattern" in keywords):
        yield Candidate(text.strip() if slot.shape.accepts(text.strip()) else narrow(text))


def _object(value: Any, slot: Slot) -> Iterator[Candidate]:
    if _is_json(value):
        yield Candidate(as_arguments(read_json(value).value, slot.setting.limits, slot.path))


def _array(value: Any, slot: Slot) -> Iterator[Candidate]:
    if _is_json(value):
        (inside,) = _object(value, slot)
        if isinstance(inside.value, list):
            yield inside
            return
    # [1, 2] for a list of lists could be one row or two.
    if (slot.path and isinstance(slot.path[-1], int)) or value in _NULLS:
        return
    if isinstance(value, dict):
        # {} could be the empty list, and {"items": […]} is no item.
        names = slot.shape.item(0).names_by_fold
        if value and (not names or any(fold(key) in names for key in value)):
            yield Candidate([value])
    elif not isinstance(value, str) or _is_json(value):
        yield Candidate([value])
    elif value.strip():
        yield from _one_or_several(value, slot.shape.item(0))


def _one_or_several(text: str, item: Shape) -> Iterator[Candidate]:
    pieces = [piece.strip() for piece in _LIST_SEPARATOR.split(text.strip(), _MOST_ITEMS)]
    if len(pieces) > 1:
        # Settled here, so that `maxItems` cannot make "a,b,c" a single item.
        if len(pieces) > _MOST_ITEMS or (item.accepts(text) and any(map(item.accepts, pieces))):
            raise Unreadable("That could be one item or several.")
        yield Candidate(pieces, notable=True)
    yield Candidate([text])


def _is_json(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "[", "｛", "［", "```"))


_READERS: dict[str, Callable[[Any, Slot], Iterator[Candidate]]] = {
    "null": _null,
    "boolean": _boolean,
    "integer": _number,
    "number": _number,
    "string": _string,
    "object": _object,
    "array": _array,
}
