"""Work out how an API spells a date, from what its document says about one value.

Patterns are kept as text, for `re` to compile when a document first needs one.
"""

import re
from typing import NamedTuple

from reach_manifest.core.jsondata import as_text
from reach_manifest.core.text import clip, squashed
from reach_manifest.importers import Node

ISO_DAY = "%Y-%m-%d"
_ISO_MOMENTS = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.000Z", "RFC 3339")
_ANY_OFFSET = _ISO_MOMENTS[-1]  # it is the standard format, and so needs no `wire_format`

# Matched against a name's words, joined by spaces.
_DAY_NAME = r"\b\w*(?<!up)(?<!vali)(?<!candi)(?<!man)date\b|\bday$|birthday|\bdob\b|\wed on\b|日期"
_MOMENT_NAME = r"date ?time|\w(ed|es) at\b"
_TIME_NAME = (
    r"time(stamp)?\b|\b(since|until|till|before|after|from|to|start|begin|end|at|on|ts|dt|deadline|due"
    r"|expir\w+|created|updated|modified|month)\b|时间"
)
_OTHER_NAME = (
    r"\b(q|query|search|keywords?|term|text|name|title|subject|tag|label|filters?|sort|order|by"
    r"|format|type|fields?|version|id|key|(time)?zone|range|body|message|content|description|note)$"
)
_SAYS_OTHER = r"(?i)^(sort|order) by|delimited|rfc.?(822|2822|1123|2616|7231)|base64"
_SAYS_TIME = r"(?i)date|time|\bday\b|日期|时间"
_SAYS_ISO = r"(?i)(is[o0]|rfc)[\W_]{0,2}(8601|3339)|\biso[- ](date|time|format)"
_SAYS_EPOCH = r"(?i)(?<![a-z])(unix|epoch(?!s)|posix)|(since|from|after).{0,25}\b1970"
_SAYS_TIME_TOO = r"(?i)hh:?mm|(with|without|optional\w*|or) (an? |the )?(date.?)?time(?! ?zone)"
_SAYS_STAMP = r"(?i)time ?stamp|时间戳"
_OTHER_EPOCH = r"(?i)(micro|nano)|[微纳]秒|(days|hours|minutes|weeks) (since|from)"
_MILLISECONDS = r"(?i)mill?i.?s|(?<![a-z])(ms|msecs?)(?![a-z])|毫秒|13 ?(位|digit)"
_SECONDS = r"(?i)(?<![a-z])sec(ond)?s?\b|(?<!毫)秒|10 ?(位|digit)"

# As in `dd/MM/yyyy`, `YYYYMMDD`, `yyyy年MM月dd日` and `yyyy-MM-dd'T'HH:mm:ss.SSSXXX`.
_LAYOUT = (
    r"(?i)(?<![a-z])(?P<day>yy(?:yy)?[-/.年]?mm(?:[-/.月]?dd日?|月)?"
    r"|(?:dd[-/. ]?mmm?|mm[-/.]?dd|mm)[-/. ]?yy(?:yy)?)"
    r"(?:(?P<gap>'T'|[T _])?(?P<time>hh(?:24)?(?::?(?:mm|mi|ii)(?::?ss)?)?)"
    r"(?:\.(?P<fraction>s+|f+|0+|m+|n+))?"
    r"(?P<zone>'Z'|Z+|X+|TZD|\[Z|\[?(?:[+±-]|\+/-|\(\+\|-\))(?:hh|\d\d):?(?:mm|\d\d))?)?(?![a-z])"
)
_FIELDS = {"yyyy": "%Y", "yy": "%y", "mmm": "%b", "mm": "%m", "dd": "%d"}
_CLOCK_FIELDS = {"hh24": "%H", "hh": "%H", "mm": "%M", "mi": "%M", "ii": "%M", "ss": "%S"}
# PHP's `Y-m-d H:i:s`, and strftime's own spelling.
_SHORT_LAYOUT = r"%?Y([-/])%?m\1%?d(?:([ T])%?H:%?[iM]:%?[sS])?(?!\w)"
_SAMPLE = (
    r"(?<![\w.-])(?:(?:19|20)\d\d(?P<dash>[-/.]?)[01]\d(?P=dash)[0-3]\d"
    r"|(?P<first>[0-3]\d)(?P<slash>[-/.])(?P<second>[0-3]\d)(?P=slash)(?:19|20)\d\d)"
    r"(?:(?P<gap>[T ]?)[0-2]\d(?P<colon>:?)[0-5]\d(?P<seconds>(?P=colon)[0-5]\d)?"
    r"(?P<fraction>\.\d+)?(?P<zone>Z|[+-]\d\d:?\d\d)?)?(?![\w:-])"
)


class Facts(NamedTuple):
    """What a document says about one value."""

    name: str  # its words, in lower case
    description: str
    format: str
    samples: tuple[str, ...]  # its examples and its default


class Guess(NamedTuple):
    keys: Node
    evidence: str


def moment(facts: Facts, *, is_text: bool) -> Guess | None:
    """The hints for a value that seems to be a date, though no standard format says so."""
    if re.search(_OTHER_NAME, facts.name) or re.search(_SAYS_OTHER, facts.description):
        return None
    if not is_text:
        return _epoch(facts) or _compact_day(facts)
    declared = _declared_format(facts.format)
    stated = _stated_layouts(f"{facts.format} {facts.description}")
    is_named = re.search(f"{_DAY_NAME}|{_MOMENT_NAME}|{_TIME_NAME}", facts.name)
    if not (declared or is_named or re.search(_SAYS_TIME, facts.description[:80] + facts.format)):
        return None
    says_iso = re.search(_SAYS_ISO, f"{facts.format} {facts.description}")
    if says_iso and re.search(r"(?i)8601\W{0,3}duration|duration.{0,30}8601", facts.description):
        return Guess({"format": "duration", "inferred": True}, "it is described as a duration")
    shown = _example_layouts(facts) or _sample_layouts(facts.description, whole=False)
    if stated or shown:
        is_only_way = len(stated | shown) == 1 and not _offers_more(facts.description, stated)
        return _by_layout(facts, stated, shown, is_only_way and bool(stated or not says_iso))
    if declared:
        return Guess({"format": declared, "inferred": True}, f"its format is `{facts.format}`")
    if not says_iso and (epoch := _epoch(facts)):
        return epoch
    return _by_name(facts, says_iso[0] if says_iso else "")


def contradiction(facts: Facts) -> Guess | None:
    """For a declared `date` or `date-time`: what its prose or its example says against that.

    An example in the other ISO format is usually a slip, so it gives no hints.
    """
    fitting = (ISO_DAY,) if facts.format == "date" else _ISO_MOMENTS
    stated, shown = _stated_layouts(facts.description), _example_layouts(facts)
    layouts = stated or shown
    if not layouts or any(layout in fitting for layout in layouts):
        return None
    guess = _by_layout(facts, stated, shown, len(stated) == 1 and ISO_DAY not in stated)
    if guess is None or (not stated and layouts.keys() <= {ISO_DAY, *_ISO_MOMENTS}):
        return Guess({}, _layout_evidence(next(iter(layouts)), stated, shown))
    return guess


def samples_of(schema: Node) -> tuple[str, ...]:
    """A schema's examples and its default, as text."""
    given = [*schema.get("examples", ()), schema.get("server_default")]
    return tuple(as_text(value) for value in given if type(value) in (str, int) and value != "")


def _offers_more(prose: str, stated: dict[str, str]) -> bool:
    """Whether prose allows more than the layout that it gives, as `YYYY-MM-DD[THH:MM]` does."""
    for said in stated.values():
        prose = prose.replace(said, "")
    return bool(re.search(_SAYS_EPOCH, prose) or re.search(_SAYS_TIME_TOO, prose))


def _declared_format(spelling: str) -> str | None:
    """`dateTime`, `date_time`, `ISODate` and the like, as JSON Schema spells them."""
    plain = squashed(spelling)
    if re.fullmatch(r"(iso(8601)?|google)?(datetime|instant)|(datetime)?rfc3339", plain):
        return "date-time"
    return "date" if re.fullmatch("(iso(8601)?|full|local)?date(only)?", plain) else None


def _by_layout(
    facts: Facts, stated: dict[str, str], shown: dict[str, str], is_only_way: bool
) -> Guess | None:
    """Unless a layout is the only one allowed, a date in digits goes out as the model wrote it."""
    layout = max(stated or shown, key=lambda each: "%H" in each or each == _ANY_OFFSET)
    has_time = "%H" in layout or layout == _ANY_OFFSET
    has_zone = layout.endswith(("Z", "%z")) or layout == _ANY_OFFSET
    if has_time and not has_zone and re.search(r"\b(UTC|GMT)\b", facts.description):
        return None  # a layout with no zone is written in the user's, which would be hours off
    keys: Node = {"format": "date-time" if has_time else "date"}
    if layout not in (ISO_DAY, _ANY_OFFSET):
        keys["wire_format"] = layout
    # An ISO example does not show that the API takes no other ISO form, and rewriting a value in
    # a layout with a fraction of a second would round it.
    is_iso = layout in (ISO_DAY, _ANY_OFFSET) or "%dT" in layout
    is_sure = is_only_way and ".0" not in layout and bool(stated or not is_iso)
    keys["inferred"] = True if is_sure else "words"
    return Guess(keys, _layout_evidence(layout, stated, shown))


def _layout_evidence(layout: str, stated: dict[str, str], shown: dict[str, str]) -> str:
    if stated:
        return f"it is described as `{stated[layout]}`"
    return f"its example is `{shown[layout]}`"


def _by_name(facts: Facts, standard: str) -> Guess | None:
    is_day = re.search(_DAY_NAME, facts.name) and not re.search(_MOMENT_NAME, facts.name)
    if standard:
        has_time = "3339" in standard or re.search(r"(?i)time(?! ?zone)|时间", facts.description)
        says_day = re.search(r"(?i)\b(date|day)\b", facts.description)
        is_day = bool(is_day or says_day) and not has_time
        evidence = f"it is described as {standard}"
    elif facts.samples or not re.search(f"({_DAY_NAME}|{_MOMENT_NAME})( \\w{{2,6}})?$", facts.name):
        return None  # an example that is no date speaks against the name
    else:
        evidence = "its name says so"
    return Guess({"format": "date" if is_day else "date-time", "inferred": "words"}, evidence)


def _epoch(facts: Facts) -> Guess | None:
    """A bare "timestamp" does not say whether it counts seconds or milliseconds."""
    said = f"{facts.name} {facts.format} {facts.description}"
    epoch = re.search(_SAYS_EPOCH, said)
    is_about_time = re.search(f"{_SAYS_TIME}|second", said) or re.search(_TIME_NAME, facts.name)
    if not ((epoch and is_about_time) or re.search(_SAYS_STAMP, said)):
        return None
    if re.search(_OTHER_EPOCH, said):
        return None
    lengths = {len(sample) for sample in facts.samples if re.fullmatch(r"\d{10}|\d{13}", sample)}
    if len(lengths) == 1:
        in_milliseconds = lengths == {13}
    elif epoch or re.search(_MILLISECONDS, said) or re.search(_SECONDS, said):
        in_milliseconds = bool(re.search(_MILLISECONDS, re.sub(r"\bnot (in )?\w+", "", said)))
    else:
        return None
    keys = {"wire_format": "unix_ms" if in_milliseconds else "unix", "inferred": True}
    return Guess(keys, f"it is described as a Unix time in {'milli' * in_milliseconds}seconds")


def _compact_day(facts: Facts) -> Guess | None:
    """A number such as 20270105."""
    for layout, said in _stated_layouts(facts.description).items():
        if layout in ("%Y%m%d", "%Y%m"):
            return Guess({"wire_format": layout, "inferred": True}, f"it is described as `{said}`")
    return None


def _stated_layouts(prose: str) -> dict[str, str]:
    """Each layout that some prose spells out, as strftime writes it, to the words that said it."""
    matches = re.finditer(_LAYOUT, prose) if "yy" in prose.lower() else ()
    found = {_strftime(match): match[0] for match in matches}
    for match in re.finditer(_SHORT_LAYOUT, prose) if "Y" in prose else ():
        clock = f"{match[2]}%H:%M:%S" if match[2] else ""
        found[match[1].join(("%Y", "%m", "%d")) + clock] = match[0]
    return found


def _example_layouts(facts: Facts) -> dict[str, str]:
    return {layout: s for s in facts.samples for layout in _sample_layouts(s, whole=True)}


def _sample_layouts(prose: str, *, whole: bool) -> dict[str, str]:
    """The layout of each date in some text, or with `whole` only of one that is all of it."""
    found: dict[str, str] = {}
    for match in re.finditer(_SAMPLE, prose) if "19" in prose or "20" in prose else ():
        if (whole and match[0] != prose) or not (day := _day_spelling(match)):
            continue
        clock = ""
        if (colon := match["colon"]) is not None:
            clock = f"{match['gap']}hh{colon}mm" + (f"{colon}ss" if match["seconds"] else "")
            clock += re.sub(r"\d", "0", match["fraction"] or "") + (match["zone"] or "")
        found |= dict.fromkeys(_stated_layouts(day + clock), clip(match[0], 40))
    return found


def _day_spelling(sample: re.Match[str]) -> str:
    """Nothing for 03/04/2027, which could have the day or the month first."""
    if sample["dash"] is not None:
        return sample["dash"].join(("yyyy", "mm", "dd"))
    is_day = [int(sample[place]) > 12 for place in ("first", "second")]
    if is_day[0] == is_day[1]:
        return ""
    return sample["slash"].join(("dd", "mm", "yyyy") if is_day[0] else ("mm", "dd", "yyyy"))


def _strftime(layout: re.Match[str]) -> str:
    day = re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], layout["day"].lower())
    if not layout["time"]:
        return day
    clock = re.sub("|".join(_CLOCK_FIELDS), lambda f: _CLOCK_FIELDS[f[0]], layout["time"].lower())
    gap, zone = layout["gap"] or "", (layout["zone"] or "").upper()
    written = day + gap.strip("'").upper() + clock
    fraction = f".{'0' * len(layout['fraction'])}" if layout["fraction"] else ""
    if not zone:
        return written + fraction
    # To Java, which quotes its letters as in 'T', a bare Z is an offset such as +0800.
    if (zone == "Z" and gap == "'T'") or re.fullmatch(r".*[+±-]\w{4}", zone):
        return f"{written}{fraction}%z"
    if zone.strip("'") == "Z" or written != "%Y-%m-%dT%H:%M:%S":
        return f"{written}{fraction}Z"
    return _ANY_OFFSET
