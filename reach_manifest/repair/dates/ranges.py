"""Dates that are given together: the start and end of a range, or the items of a list.

Each is read alone, so these checks find those that were meant to be read with one another.
"""

import re
from datetime import MAXYEAR, datetime, timedelta
from typing import NamedTuple

from reach_manifest.core.text import split_camel_case
from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.dates.grammar import DAY_FACTS, LONGEST, Facts, Span, move, read_facts
from reach_manifest.repair.dates.resolve import SHIFTS
from reach_manifest.repair.dates.words import respell

# What an argument's name says of its place in a period. The first row that has a word of the name
# decides, so `end_date_from` is a start. `before` and `after` leave the period out, and
# a trip's `out` and `back` say only which date comes first.
_ROLES = (
    {"before": "before|lt|之前", "after": "after|gt|之后"},
    {
        "start": "since|from|min|gte|ge|oldest|earliest",
        "end": "until|till?|to|through|thru|max|lte|le",
    },
    {
        "start": "start(?:s|ed|ing)?|begin(?:s|ning)?|开始|起始?",
        "end": "end(?:s|ed|ing)?|stop|finish|deadline|due|expir[a-z]+|latest|newest|截至|结束|止",
    },
    {
        "out": "check ?in|depart(?:ure)?|outbound|pick ?up|入住|出发",
        "back": "check ?out|return|drop ?off|退房|返程",
    },
)
_MARKED = "(?<![a-z])(?:date|time)?(?:{})(?:date|time|at)?(?![a-z])"
_FILLERS = r"\b(?:date|time|day|at|on)\b| "
_OPENING, _CLOSING = ("start", "after", "out"), ("end", "before", "back")

# The facts that a later date in a list may take from an earlier one, as in "March 3rd, 4th".
_SCOPES = (
    {"year", "short_year", "year_step"},
    {"month", "month_step", "digits"},
    {"week_step"},
    DAY_FACTS,
)
_ANCHORS = frozenset({"day_step", "now", "nearest", "week_step", "month_step", *_SCOPES[0]})
_CLOCK = frozenset({"hour", "spoken_hour"})
# The largest unit that an open date states, and after how long such a date comes round again.
_CYCLES = (
    ({"month", "digits"}, Span(years=1)),
    ({"day", "bare_day"}, Span(months=1)),
    ({"weekday"}, Span(weeks=1)),
    (_CLOCK, Span(days=1)),
)


class Bound(NamedTuple):
    """A start or an end: the text that was given for it, and its ISO 8601 value."""

    text: str
    value: str


def role_of(name: str) -> str | None:
    """Whether an argument is a `start` or an `end`, or what comes `before` or `after` a date."""
    return _split_role(name)[0]


def pairs(names: list[str]) -> list[tuple[str, str]]:
    """The arguments that open and close one range, such as `created_from` and `created_to`."""
    parts = [(name, *_split_role(name)) for name in names]
    return [
        (opening, closing)
        for opening, first_role, subject in parts
        if first_role in _OPENING
        for closing, last_role, other_subject in parts
        if last_role in _CLOSING and subject == other_subject
    ]


def is_backwards(first: Bound, last: Bound) -> bool:
    """Whether a range ends before it starts."""
    return _length(first, last) < timedelta()


def are_entangled(first: Bound, last: Bound) -> bool:
    """Whether one end of a range may take its year, month, week, day or zone from the other.

    From "3 March 2025" to "9 March" is so long, as read, that it holds another 9 March.
    """
    both = [_facts(first.text), _facts(last.text)]
    day = datetime.fromisoformat(first.value).date()
    for facts, other in (both, both[::-1]):
        lacks_zone = not _CLOCK.isdisjoint(facts) and facts.keys().isdisjoint(("zone", "offset"))
        if lacks_zone and "zone" in other and "stamp" not in other:
            return True
        unit, cycle = next((row for row in _CYCLES if row[0] & facts.keys()), (set(), Span()))
        is_open = unit & other.keys() and not _is_anchored(facts)
        if is_open and day.year < MAXYEAR and _length(first, last) > move(day, cycle) - day:
            return True
    return False


def stand_alone(texts: list[str]) -> bool:
    """Whether the dates of a list can be read one by one, as "March 3rd" and "4th" cannot."""
    known = [facts for facts in map(_facts, texts) if facts]
    stated = [scope for scope in _SCOPES if any(scope & facts.keys() for facts in known)]
    return all(
        all(scope & facts.keys() for scope in stated) for facts in known if not _is_anchored(facts)
    )


def _split_role(name: str) -> tuple[str | None, str]:
    """An argument's role, and the rest of its name: `start` and `created` for `created_from`."""
    words = re.sub(r"[\W_]", " ", split_camel_case(name)).lower()
    for row in _ROLES:
        roles = [role for role, marks in row.items() if re.search(_MARKED.format(marks), words)]
        if len(roles) == 1:
            rest = re.sub(_MARKED.format(row[roles[0]]), " ", words)
            return roles[0], re.sub(_FILLERS, "", rest)
        if roles:
            break
    return None, ""


def _facts(text: str) -> Facts:
    """What a date in English or Chinese states. Any other text states nothing."""
    try:
        return read_facts(respell(text)) if len(text) <= LONGEST else {}
    except Unreadable:
        return {}


def _is_anchored(facts: Facts) -> bool:
    """Whether a date needs nothing from another, as "tomorrow" and 3/4/2025 do not."""
    has_year = len(re.split("[-/.]", facts.get("digits", ""))) == 3
    return has_year or not (_ANCHORS.isdisjoint(facts) and SHIFTS.keys().isdisjoint(facts))


def _length(first: Bound, last: Bound) -> timedelta:
    """From one bound to the other: in whole days, if either is a plain date."""
    start, end = (datetime.fromisoformat(bound.value) for bound in (first, last))
    return end - start if start.tzinfo and end.tzinfo else end.date() - start.date()
