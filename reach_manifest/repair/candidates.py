"""Every way in which an invalid value could be meant. The schema then decides among them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock, Limits
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.text import fold, narrow
from reach_manifest.repair.base import Ambiguous, Candidate, Unreadable, as_arguments
from reach_manifest.repair.loose_json import read_json
from reach_manifest.schema.formats import in_wire_format, is_in_wire_format, time_format
from reach_manifest.schema.shape import Shape

_LONGEST_WORD = 500
_MOST_ITEMS = 1000
_BARE_NUMBER = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")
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
    wire_names: Mapping[str, str]  # the API's own name for a parameter, folded, to its name here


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


def hinted(text: str, slot: Slot) -> Candidate | None:
    """What an `inferred` schema's hints make of valid text, or None to send it as it came.

    Raises `Ambiguous` for words that the hints understand and cannot settle.
    """
    if _is_api_spelling(text, slot.shape):
        return None
    try:
        reading = _formatted(text, slot)
    except Ambiguous:
        raise
    except Unreadable:
        return None  # it may be a word of the API's own, such as `latest`
    if reading and reading.value != text and slot.shape.accepts(reading.value):
        return reading
    return None


def _is_api_spelling(text: str, shape: Shape) -> bool:
    """Whether text is a value that the schema names, or has the layout of one or of the hints."""
    keywords = shape.keywords
    samples = [*keywords.get("examples", ()), keywords.get("server_default"), *shape.options]
    if any(isinstance(sample, str) and _layout(sample) == _layout(text) for sample in samples):
        return True
    if "wire_format" in keywords:
        return is_in_wire_format(text, keywords["wire_format"])
    return shape.hinted_format.accepts(text) and time_format(keywords) is not None


def _layout(text: str) -> str:
    return re.sub("[0-9]", "0", text)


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
    bare = _BARE_NUMBER.fullmatch(text)
    if not bare and "wire_format" in slot.shape.keywords and time_format(slot.shape.keywords):
        moment = _moment(text, slot)
        if moment.value.lstrip("-").isdigit():
            yield replace(moment, value=int(moment.value))
        return
    if _PADDED.match(text) and _IDENTIFIER.search(slot.name):
        raise Unreadable("As a number it would lose its leading zero.")
    if _GROUPED.fullmatch(text) and "number" not in slot.shape.types:
        raise Unreadable("The dot could mark decimals or thousands.")
    number = read_quantity(text, unit) if unit and not bare else read_count(text)
    if "number" not in slot.shape.types and number == number.to_integral_value():
        number = number.to_integral_value()
    yield Candidate(jsondata.from_decimal(number), "" if bare else unit or "", notable=not bare)


def _string(value: Any, slot: Slot) -> Iterator[Candidate]:
    if isinstance(value, dict):
        return
    keywords, text = slot.shape.keywords, jsondata.as_text(value)
    form = keywords.get("format", "")
    if keywords.get("inferred") and slot.shape.accepts(text):  # a number, given for text
        yield hinted(text, slot) or Candidate(text)
    elif reading := _formatted(text, slot):
        yield reading
    elif not isinstance(value, str):
        yield Candidate(text)
    elif form == "uri" and (url := re.fullmatch(r"(\w+://[!-.0-~]+/)(\S+)", text.strip())):
        yield Candidate(url[1] + re.sub(r"[^!-~]+", lambda wide: quote(wide[0]), url[2]))
    elif form != "password" and (form or "pattern" in keywords):
        yield Candidate(text.strip() if slot.shape.accepts(text.strip()) else narrow(text))


def _formatted(text: str, slot: Slot) -> Candidate | None:
    """Text as the schema's `format` or `unit` wants it, if we have a reader for that."""
    keywords = slot.shape.keywords
    if spell := slot.shape.formats.get(keywords.get("format", "")):
        if (spelled := spell(text)) is None:
            raise Unreadable
        return Candidate(spelled, notable=fold(spelled) != fold(text))
    if time_format(keywords):
        return _moment(text, slot)
    if keywords.get("inferred") and "unit" in keywords and not _BARE_NUMBER.fullmatch(text):
        from reach_manifest.repair.units import read_quantity

        amount = read_quantity(narrow(text), keywords["unit"])
        return Candidate(f"{amount:f}", keywords["unit"], notable=True)
    return None


def _moment(text: str, slot: Slot) -> Candidate:
    """A date, time or duration as text: in ISO 8601, or in the `wire_format` that is a hint."""
    from reach_manifest.repair.dates import read_moment

    keywords, clock = slot.shape.keywords, slot.setting.clock
    reading = read_moment(
        text,
        format=time_format(keywords) or "",
        name=slot.name,
        now=clock.now(),
        prefer=keywords.get("prefer"),
        date_order=slot.setting.date_order,
    )
    if "wire_format" not in keywords or not keywords.get("inferred"):
        return replace(reading, notable=True)
    try:
        value = str(in_wire_format(reading.value, keywords["wire_format"], clock))
    except (ValueError, OverflowError):
        raise Unreadable from None
    # A model cannot check an epoch by eye, so it is told the date as well.
    return Candidate(value, ", ".join(filter(None, (reading.value, reading.note))), notable=True)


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
