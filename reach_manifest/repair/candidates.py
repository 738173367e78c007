"""Every way in which an invalid value could be meant. The schema then decides among them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote

from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock, Limits
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.text import fold, narrow, squashed, words
from reach_manifest.repair.base import Ambiguous, Candidate, Unreadable, as_arguments
from reach_manifest.repair.loose_json import read_json
from reach_manifest.schema.formats import in_wire_format, is_date, is_in_wire_format, time_format
from reach_manifest.schema.shape import Shape

_LONGEST_WORD = 500
_MOST_ITEMS = 1000
_NULLS = ("null", "None")
_TRUE = ("true", "yes", "y", "on", "1", "是", "是的", "真")
_FALSE = ("false", "no", "n", "off", "0", "否", "不是", "假")
_QUOTED = re.compile(r"""\s*(?:"([^"]+)"|'([^']+)'|“([^“”]+)”)\s*""")
# The part of a name whose case or sign has a meaning: 1M and 1m, MW and mW, MB and Mb, UTC-8.
_SYMBOL = re.compile(
    r"(?<=\d)[mM]$|^[mM](?=(?:[WVAJN]h?|Hz|Pa)$)|(?<=[KMGT])[bB](?=$|ps$|/s$)"
    r"|(?<=(?i:utc|gmt))-?(?=\d)"
)

# Relative dates that many APIs work out themselves: now-1d, -7days and 30d.
_DATE_MATH = re.compile(r"(?:now)?(?:[-+][0-9]+[a-zA-Z]+)+|[0-9]+(?:[smhdwy]|mo|min)")

_BARE_NUMBER = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_PADDED = re.compile(r"[^\d一-鿿]*[0零〇][\d一-鿿〇]")  # 007, #007 and 零零七
_DOT_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+")
_IDENTIFIER = re.compile(r"(?i:(^|_)(id|code|no|zip|phone|pin)s?$)|[a-z](Id|ID|Code|No)s?$")
_SERIAL_NUMBER = re.compile(r"(?i:(^|_)(number|num|index|iid)s?$)|[a-z](Number|Num|Index)s?$")
_AMOUNT_WORDS = frozenset(
    {"amount", "balance", "budget", "cost", "count", "price", "quantity", "salary", "size", "total"}
    | {"limit", "max", "min", "offset"}
)
_EVEN_GROUPS = re.compile(r"[1-9][0-9]{2}(?:,[1-9][0-9]{2})+")

_ANY_SEPARATOR = re.compile(r"[,;，；、\n]")
_STRONG_SEPARATOR = re.compile(r"[;；、\n]")
_THOUSANDS_COMMA = re.compile(r"(?<=[0-9]),[0-9]{3}(?![0-9])")
_ITEMS_OR_THOUSANDS = "Its commas could separate items or thousands."

# Other ways to write a value of a standard format, each as a pattern and its replacement.
_RESPELLINGS: dict[str, tuple[str, str | Callable[[re.Match[str]], str]]] = {
    "uri": (
        r"(\w+://[!-.0-~]+/)(\S+)",
        lambda url: url[1] + re.sub(r"[^!-~]+", lambda wide: quote(wide[0]), url[2]),
    ),
    "uuid": (
        r"(?i)(?:urn:uuid:|\{)?(\w{8})-?(\w{4})-?(\w{4})-?(\w{4})-?(\w{12})\}?",
        r"\1-\2-\3-\4-\5",
    ),
    "email": (r'(?:"[^"@<>\r\n]*" ?|[^"@<>,;:\r\n]*)<([^<>]+)>|mailto:([^?]+)', r"\1\2"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RepairContext:
    """What a repair may depend on, besides the value and its schema."""

    clock: Clock
    limits: Limits
    date_order: str | None
    is_read: bool  # the tool changes nothing
    knows_zone: bool  # the user's, so that the model was asked for dates in words
    wire_formats: Mapping[str, str]  # by parameter, for those that are no hints
    wire_names: Mapping[str, str]  # the API's own name for a parameter, folded, to its name here


@dataclass(frozen=True, slots=True)
class Slot:
    """Where a value was given."""

    shape: Shape
    path: DataPath
    context: RepairContext

    @property
    def name(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")


def candidates(value: Any, slot: Slot) -> tuple[list[Candidate], list[str]]:
    """What an invalid value could mean, and the reasons of the readers that found no meaning."""
    aliases = slot.shape.aliases
    if (text := jsondata.as_text(value)) in aliases:
        return [Candidate(aliases[text], notable=True)], []
    if value is None:
        return [], []
    if isinstance(value, list):
        is_lone = len(value) == 1 and value[0] is not None and not isinstance(value[0], list)
        return [Candidate(value[0])] if is_lone else [], []
    if (quoted := _QUOTED.fullmatch(text)) and "array" not in slot.shape.types:
        value = text = "".join(quoted.groups(""))  # encoded once too often
    if named := list(_named(text, slot.shape)):
        return named, []
    found: list[Candidate] = []
    reasons = []
    for reader in dict.fromkeys(_READERS[name] for name in slot.shape.types):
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
    if not slot.shape.options and len(named := list(_named(text, slot.shape))) == 1:
        return named[0]  # an alias, for a code that only a description lists
    try:
        candidate = _formatted(text, slot)
    except Ambiguous:
        if re.fullmatch(r"\d{4}(-\d\d)?", text):  # a year or a month in ISO 8601
            return None
        raise
    except Unreadable:
        return None  # it may be a word of the API's own, such as `latest`
    # The API may well want `us` or `en_US`, where the standard has `US` and `en-US`.
    if candidate and candidate.notable and candidate.value != text:
        return candidate if slot.shape.accepts(candidate.value) else None
    return None


def match_names(text: str, names: Collection[str]) -> list[str]:
    """The names that text stands for, by an enum's rules: one is a match, and several are none.

    An exact match wins. Otherwise case and the separators inside a word are ignored, except where
    they carry meaning: `In Progress` is `in_progress`, but `1M` is not `1m`.
    """
    if text in names:
        return [text]
    folded, symbol = fold(text), _SYMBOL.search(narrow(text))

    def is_same(name: str) -> bool:
        own = _SYMBOL.search(name)
        if symbol and own and symbol[0] != own[0]:
            return False
        is_minus = "-" in name and name.replace("-", "+") in names  # T-1, beside T+1
        return "-" in narrow(text) or not is_minus

    return [name for name in dict.fromkeys(names) if fold(name) == folded and is_same(name)]


def are_entangled(items: list[Any], shape: Shape) -> bool:
    """Whether a list has dates that lean on one another, as "March 3rd" and "4th" do."""
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) < 2 or not is_date(shape.item(0).keywords):
        return False
    from reach_manifest.repair.dates.ranges import stand_alone

    return not stand_alone(texts)


def range_faults(
    given: Mapping[str, Any], repaired: Mapping[str, Any], slot: Slot
) -> Iterator[tuple[str, str]]:
    """Among an object's fields, each end that does not go with its start after repair, and why."""
    slots = {
        name: Slot(form, (*slot.path, name), slot.context)
        for name, value in given.items()
        if isinstance(value, str | int) and (form := date_form(slot.shape.field(name)))
    }
    changed = {name for name in slots if given[name] != repaired[name]}
    if len(slots) < 2 or not changed:
        return
    from reach_manifest.repair.dates import ranges

    def bound(name: str) -> ranges.Bound:
        return ranges.Bound(str(given[name]), _iso_moment(str(given[name]), slots[name]).value)

    for opening, closing in ranges.pairs(list(slots)):
        if changed.isdisjoint((opening, closing)):
            continue
        try:
            first, last = bound(opening), bound(closing)
        except Unreadable:  # a spelling of the API's own
            continue
        if ranges.is_backwards(first, last):
            fault = f"It reads as {last.value}, which is before `{opening}`, {first.value}."
        elif ranges.are_entangled(first, last):
            fault = f"It or `{opening}` may take its day, year or time zone from the other."
        else:
            continue
        yield closing, f"{fault} Give both in full."


def date_form(shape: Shape) -> Shape | None:
    """The shape, or that of its union's forms, which is a date or a date-time."""
    forms = (shape, *shape.branches)
    return next((form for form in forms if is_date(form.keywords)), None)


def _is_api_spelling(text: str, shape: Shape) -> bool:
    """Whether text is a value that the schema names, or has the layout of one or of the hints."""
    keywords = shape.keywords
    samples = [*keywords.get("examples", ()), keywords.get("server_default"), *shape.options]
    if any(isinstance(sample, str) and _layout(sample) == _layout(text) for sample in samples):
        return True
    # The layout is not known for sure, so the model's may well be the right one.
    if keywords.get("inferred") == "words" and re.fullmatch(r"[0-9][0-9 :./,+TZ-]*", text):
        return True
    if is_date(keywords) and _DATE_MATH.fullmatch(text):
        return True
    if "wire_format" in keywords:
        return is_in_wire_format(text, keywords["wire_format"])
    if not time_format(keywords):
        return False
    is_epoch = is_in_wire_format(text, "unix") and len(text) > len("YYYYMMDD")
    return is_epoch or shape.hinted_format.accepts(text)


def _layout(text: str) -> str:
    """The same for two dates that are written alike, and for `DEU` and `USA`."""
    return re.sub("[0-9]", "0", re.sub("^[A-Z]{3}$", "AAA", text))


def _named(text: str, shape: Shape) -> Iterator[Candidate]:
    """The enum values whose name, alias or meaning the text is."""
    if shape.spellings and len(text) <= _LONGEST_WORD:
        alike = shape.spellings.get(squashed(narrow(text)), {})
        for name in match_names(text, alike):
            for option in alike[name]:
                yield Candidate(option, notable=fold(jsondata.as_text(option)) != fold(text))


def _null(value: Any, slot: Slot) -> Iterator[Candidate]:
    if value in _NULLS:
        yield Candidate(None)


def _boolean(value: Any, slot: Slot) -> Iterator[Candidate]:
    if (word := narrow(jsondata.as_text(value)).lower()) in _TRUE + _FALSE:
        yield Candidate(word in _TRUE)


def _number(value: Any, slot: Slot) -> Iterator[Candidate]:
    if not isinstance(value, str):
        return
    from reach_manifest.repair.units import is_minor_unit, read_count, read_quantity

    text, keywords = narrow(value), slot.shape.keywords
    is_bare = bool(_BARE_NUMBER.fullmatch(text))
    if not is_bare and "wire_format" in keywords and time_format(keywords):
        moment = _moment(text, slot)
        if moment.value.lstrip("-").isdigit():
            yield replace(moment, value=int(moment.value))
        return
    if _PADDED.match(text) and _IDENTIFIER.search(slot.name):
        raise Unreadable("As a number it would lose its leading zero.")
    if _may_be_several(value, slot):
        raise Unreadable("That could be one number or several. Give one, without a comma.")
    unit, is_grouped = keywords.get("unit", ""), _DOT_GROUPED.fullmatch(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]{2}", text) and is_minor_unit(unit):
        raise Unreadable("That could be in whole units. If it is, name its currency.")
    if unit and (not is_bare or (is_grouped and unit.isupper())):  # in money, 50.000 may be 50,000
        number = read_quantity(text, unit)
    else:
        number = read_count(text)
    is_as_written = is_bare and text.count(".") < 2 and number == read_count(text)
    if "number" not in slot.shape.types:
        if is_grouped and is_as_written:
            raise Unreadable("The dot could mark decimals or thousands.")
        if number == number.to_integral_value():
            number = number.to_integral_value()
    read = jsondata.from_decimal(number)
    yield Candidate(read) if is_as_written else Candidate(read, unit, notable=True)


def _is_id(name: str) -> bool:
    return bool(_IDENTIFIER.search(name) or _SERIAL_NUMBER.search(name))


def _may_be_several(text: str, slot: Slot) -> bool:
    """Whether the commas of a number could separate ids, as in 101,102."""
    if _is_id(slot.name):
        return bool(_THOUSANDS_COMMA.search(narrow(text)))
    is_amount = "unit" in slot.shape.keywords or not _AMOUNT_WORDS.isdisjoint(words(slot.name))
    if re.search("[0-9]，[0-9]", text):  # Chinese lists with this comma, and seldom groups with it
        return not is_amount or isinstance(slot.path[-1], int)
    # An id may go by any name, such as `customer`.
    is_whole = "number" not in slot.shape.types
    return is_whole and not is_amount and bool(_EVEN_GROUPS.fullmatch(narrow(text)))


def _string(value: Any, slot: Slot) -> Iterator[Candidate]:
    if isinstance(value, dict):
        return
    keywords, text = slot.shape.keywords, jsondata.as_text(value)
    form = keywords.get("format", "")
    if keywords.get("inferred") and slot.shape.accepts(text):  # a number, given for text
        yield hinted(text, slot) or Candidate(text)
    elif candidate := _formatted(text, slot):
        yield candidate
    elif not isinstance(value, str):
        yield Candidate(text)
    elif form in _RESPELLINGS and (match := re.fullmatch(_RESPELLINGS[form][0], text.strip())):
        spell = _RESPELLINGS[form][1]
        yield Candidate(match.expand(spell) if isinstance(spell, str) else spell(match))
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
    keywords, clock = slot.shape.keywords, slot.context.clock
    moment = _iso_moment(text, slot)
    if "wire_format" not in keywords or not keywords.get("inferred"):
        return replace(moment, notable=True)
    try:
        value = str(in_wire_format(moment.value, keywords["wire_format"], clock))
    except (ValueError, OverflowError):
        raise Unreadable from None
    # A model cannot check an epoch by eye, so it is told the date as well.
    return Candidate(value, ", ".join(filter(None, (moment.value, moment.note))), notable=True)


def _iso_moment(text: str, slot: Slot) -> Candidate:
    """Text in ISO 8601. A period will do where the API gets only its month or its year."""
    from reach_manifest.repair.dates import read_moment
    from reach_manifest.repair.dates.ranges import role_of

    keywords, context = slot.shape.keywords, slot.context
    read = partial(
        read_moment,
        text,
        format=time_format(keywords) or "",
        now=context.clock.now(),
        prefer=keywords.get("prefer"),
        date_order=context.date_order,
    )
    try:
        return read(role=role_of(slot.name))
    except Ambiguous:
        layout = keywords.get("wire_format") or context.wire_formats.get(str(slot.path[0]))
        if layout:
            with suppress(Unreadable, ValueError, OverflowError):
                first, last = read(role="start"), read(role="end")
                sent = {in_wire_format(each.value, layout, context.clock) for each in (first, last)}
                if len(sent) == 1:
                    return first
        raise


def _object(value: Any, slot: Slot) -> Iterator[Candidate]:
    if _is_json(value):
        inside = read_json(value).value
        while _is_json(inside):  # each round takes off a layer of quotes
            inside = read_json(inside).value
        yield Candidate(as_arguments(inside, slot.context.limits, slot.path))


def _array(value: Any, slot: Slot) -> Iterator[Candidate]:
    if _is_json(value):
        (inside,) = _object(value, slot)
        if isinstance(inside.value, list):
            yield inside
            return
    text = value.strip() if isinstance(value, str) else ""
    if text.startswith("(") and text.endswith(")") and "," in text:  # a Python tuple
        with suppress(Unreadable):
            yield from _object(f"[{text[1:-1]}]", slot)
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
    elif text:
        yield from _one_or_several(value, slot)


def _one_or_several(text: str, slot: Slot) -> Iterator[Candidate]:
    item = slot.shape.item(0)
    if "integer" in item.types and _EVEN_GROUPS.fullmatch(text.strip()) and not _is_id(slot.name):
        raise Unreadable(_ITEMS_OR_THOUSANDS)
    pieces = _split(text.strip(), item)
    if len(pieces) > 1:
        # Settled here, so that `maxItems` cannot make "a,b,c" a single item.
        if len(pieces) > _MOST_ITEMS or (item.accepts(text) and any(map(item.accepts, pieces))):
            raise Unreadable("That could be one item or several.")
        yield Candidate(pieces, notable=True)
    yield Candidate([text])


def _split(text: str, item: Shape) -> list[str]:
    """Split a list that was written as text, but never inside a number or a date."""
    separator = _ANY_SEPARATOR
    has_inner_commas = time_format(item.keywords) or {"integer", "number"} & {*item.types}
    if has_inner_commas and _STRONG_SEPARATOR.search(text):
        separator = _STRONG_SEPARATOR
    elif has_inner_commas and re.search("[0-9]，0[0-9][0-9]", text):
        raise Unreadable(_ITEMS_OR_THOUSANDS)
    elif has_inner_commas and _THOUSANDS_COMMA.search(text):
        if re.search(",0[0-9][0-9]", text):  # no item starts so: these commas mark thousands
            separator = re.compile(r", |，")
        elif re.search(r", |，|[$€£¥]", text):
            raise Unreadable(_ITEMS_OR_THOUSANDS)
    return [piece.strip() for piece in separator.split(text, _MOST_ITEMS)]


def _is_json(value: object) -> bool:
    """Whether a value is text that starts as a list or an object does, perhaps inside quotes."""
    return isinstance(value, str) and bool(re.match(r"""\s*(?:["'\\]*[{[]|[｛［]|```)""", value))


_READERS: dict[str, Callable[[Any, Slot], Iterator[Candidate]]] = {
    "null": _null,
    "boolean": _boolean,
    "integer": _number,
    "number": _number,
    "string": _string,
    "object": _object,
    "array": _array,
}
