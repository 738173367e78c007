"""Dates, times and durations as people write them: one sensible meaning, or a refusal.

text ─► spelling ─► grammar ─► facts ─► days, times, spans, zones ─► moments ─► RFC 3339
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from reach_manifest.repair.base import Ambiguous, Candidate, Unreadable
from reach_manifest.repair.dates.foreign import is_japanese, translations
from reach_manifest.repair.dates.grammar import (
    DAY_FACTS,
    LONGEST,
    SPAN,
    TIME_FACTS,
    Facts,
    UnknownWords,
    elapsed,
    move,
    one_of,
    read_duration,
    read_facts,
)
from reach_manifest.repair.dates.resolve import (
    Calendar,
    Edge,
    find_zone,
    only,
    place,
    possible_times,
    spell,
    split_shift,
    time_of_day,
)
from reach_manifest.repair.dates.words import respell

_PADDING = (time(), time(23, 59, 59))  # how a plain day is written as a timestamp, in any zone
_EPOCH = re.compile(r"(?P<seconds>[12]\d{9})(?:\.(?P<decimals>\d{1,9})|(?P<digits>(?:\d{3}){0,3}))")
_COMPACT_HOUR = re.compile(r"20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])")

# The words that a user puts around a date in each role, and that a model passes on.
_PREPOSITIONS = {
    "start": r"^(?:since|from|starting(?: from)?) |^(?:自从?|从)|(?:以来|开始|起|至今| onwards?)$",
    "end": r"^(?:until|till|through|up to|by|due) |^(?:截至|截止到?|直?到)|为止$",
    "before": r"^before |(?<=[日号点])[之以]前$",
}
_EDGES: dict[str, Edge] = {"start": "start", "beginning": "start", "初": "start"}
_EDGES |= {"end": "end", "底": "end", "末": "end"}
# What turns a length of time into a date, by `prefer`: in English, and in Chinese.
_DIRECTIONS = {
    "future": ('"from now"', "后"),
    "past": ('"ago"', "前"),
    None: ('"ago" or "from now"', "前 or 后"),
}


def read_moment(
    text: str,
    *,
    format: str,
    role: str | None,
    now: datetime,
    prefer: str | None,
    date_order: str | None,
) -> Candidate:
    """Read text as a `date`, `date-time`, `time` or `duration`, or raise `Unreadable`.

    `now` is in the zone to use. `role` is what `ranges.role_of` makes of the argument's name.
    """
    if len(text) > LONGEST:
        raise Unreadable("It is too long.")
    if format == "duration":
        return Candidate(read_duration(respell(text)))
    if format == "date-time" and (epoch := _EPOCH.fullmatch(text.strip())):
        return _read_epoch(epoch, now)
    if text.strip().lower().startswith("since "):
        prefer = prefer or "past"
    calendar = Calendar(now.date(), prefer, date_order)

    def read(facts: Facts) -> Candidate:
        moment = _Moment(facts, now, calendar, role)
        if format == "date":
            return moment.as_date()
        return moment.as_time() if format == "time" else moment.as_date_time()

    try:
        readings = {each.value: each for each in map(read, _facts(text, role, prefer))}
    except (ValueError, OverflowError) as error:
        raise Unreadable("It is not on the calendar.") from error
    if len(readings) > 1:
        raise Ambiguous(f"By its language, it could be {' or '.join(readings)}.")
    return readings.popitem()[1]


def _read_epoch(epoch: re.Match[str], now: datetime) -> Candidate:
    """Seconds since 1970, or thousandths, millionths or billionths of them."""
    if _COMPACT_HOUR.fullmatch(epoch["seconds"]) and not epoch["decimals"]:
        raise Ambiguous("It could be a Unix time, or a date and an hour.")
    text = datetime.fromtimestamp(int(epoch["seconds"]), now.tzinfo).isoformat()
    fraction = f".{epoch['decimals'] or epoch['digits']}".rstrip("0").rstrip(".")
    return Candidate(text[:-6] + fraction + text[-6:], "a Unix time")


def _facts(text: str, role: str | None, prefer: str | None) -> list[Facts]:
    """What the text states: once, or once for each meaning that it has in other languages."""
    unknown = Unreadable()
    try:
        if not is_japanese(text):
            return [_own_facts(text, role, prefer)]
    except Unreadable as refusal:
        if refusal.args and not isinstance(refusal, UnknownWords):  # known words that clash
            raise
        unknown = refusal
    found = []
    for english in translations(text):
        with suppress(Unreadable):
            found.append(read_facts(respell(english)))
    if not found:
        raise unknown
    return found


def _own_facts(text: str, role: str | None, prefer: str | None) -> Facts:
    """What English or Chinese text states."""
    text = re.sub(_PREPOSITIONS.get(role or "", "^$"), "", respell(text))
    try:
        return read_facts(text)
    except UnknownWords:
        if not re.fullmatch(rf"(?:for )?{SPAN}", text, re.ASCII):
            raise
    english, chinese = _DIRECTIONS[prefer]
    word = english if text.isascii() else chinese
    raise Ambiguous(f"It is a length of time. If it counts from the present, add {word}.")


def _pin_to_now(facts: Facts, role: str | None, prefer: str | None) -> Facts:
    """Turn "the last 7 days" into its start or its end."""
    fact, span = one_of(facts, "recent", "coming", "within")
    if not fact:
        return facts
    if role not in ("start", "end"):
        raise Ambiguous("It is a period, and one day or time is wanted.")
    if fact == "within":
        # For the other bound, the present moment would say nothing of the length.
        if (role, prefer) not in (("start", "past"), ("end", "future")):
            raise Ambiguous("It is a period, which could lie before the present or after it.")
        fact = "recent" if prefer == "past" else "coming"
    span = f"1 {span}" if span.isalpha() else span
    if fact == "recent":
        return {"back": span} if role == "start" else {"now": "now"}
    return {"now": "now"} if role == "start" else {"ahead": span}


class _Moment:
    """The facts of one text, to be written as a date, a date-time or a time."""

    def __init__(self, facts: Facts, now: datetime, calendar: Calendar, role: str | None) -> None:
        facts = _pin_to_now(facts, role, calendar.prefer)
        if "the_day" in facts and DAY_FACTS.isdisjoint(facts):  # "the end of the day"
            facts = facts | {"day_step": "today"}
        self.facts, self.shift = split_shift(facts)
        self.calendar, self.role = calendar, role
        self.home = now.tzinfo or UTC
        self.zone_word = facts.get("offset") or facts.get("zone")
        self.zone, self.abbreviation = find_zone(self.zone_word, self.home)
        self.now = now.astimezone(self.zone).replace(microsecond=0)
        self.dated = not DAY_FACTS.isdisjoint(self.facts)
        self.time_fact, _ = one_of(self.facts, *TIME_FACTS)  # empty for a plain day

    def as_date(self) -> Candidate:
        day = self._instant().date() if elapsed(self.shift) else self._day()
        is_edge = self.facts.get("named_time") in _EDGES
        has_clock = self.time_fact not in ("", "now", "same_time") and not is_edge
        if has_clock:
            possible_times(self.facts)  # which one does not matter, but there must be one
        if self.abbreviation or (self.zone_word and has_clock):
            there = self._instant()
            here = there.astimezone(self.home).date()
            if here != there.date() and there.time() not in _PADDING:
                raise Ambiguous(f"It could be {spell(day)} or, in {self.home}, {spell(here)}.")
        has_year = re.search(r"\d{4}", self.facts.get("year", "") + self.facts.get("digits", ""))
        notes = [] if has_year else [str(self.zone)]
        if has_clock:
            notes.append("without the time")
        return Candidate(day.isoformat(), ", ".join(notes))

    def as_date_time(self) -> Candidate:
        if self.time_fact or self.abbreviation or "part" in self.facts or elapsed(self.shift):
            moment = self._dated_time() if self.dated else self._lone_time()
        elif self.role == "end":
            next_day = datetime.combine(self._day() + timedelta(days=1), time(), self.zone)
            moment = (next_day.astimezone(UTC) - timedelta(seconds=1)).astimezone(self.zone)
        else:
            # Through UTC, since some zones skip midnight, and their day then starts at 01:00.
            first = datetime.combine(self._day(), time(), self.zone)
            moment = first.astimezone(UTC).astimezone(self.zone)
        return Candidate(self._write(moment), str(self.zone))

    def as_time(self) -> Candidate:
        if self.time_fact == "now" and self.shift and not elapsed(self.shift):
            raise Ambiguous("It names no time of day.")
        text = self._write(self._instant()).partition("T")[2]
        if text.startswith("00:00:00") and self._ends_the_day():
            text = "23:59:59" + text.removeprefix("00:00:00")
        notes = []
        if self.zone_word or self.time_fact in ("now", "same_time"):
            notes.append(str(self.zone))
        if self.dated and self.time_fact != "now":
            notes.append("without the day")
        if not self.zone_word:  # 15:30:00 is valid, so 15:30 gets no offset that it did not ask for
            text = text[: -len("+00:00")]
        return Candidate(text, ", ".join(notes))

    def _ends_the_day(self) -> bool:
        """Whether a midnight is the one after the day, which as a `time` is not 00:00:00."""
        if self.facts.get("named_time") in ("midnight", "午夜"):
            return self.role == "end"
        if self.time_fact not in ("hour", "spoken_hour"):
            return False
        is_24 = time_of_day(self.facts, dated=False) == timedelta(days=1)
        if is_24 and self.role != "end" and "part" not in self.facts:
            raise Ambiguous("It could be 23:59:59 or, on the next day, 00:00:00.")
        return is_24 and self.role == "end"

    def _edge(self) -> Edge | None:
        """Which end of a period is meant: by the text's own words, or else by the name."""
        if edge := _EDGES.get(self.facts.get("named_time", "")):
            if edge == "end" and "week_step" in self.facts:
                return None  # a week ends on Friday to some, and on Sunday to others
            return edge
        if self.time_fact or self.shift or "part" in self.facts:
            return None
        return _EDGES.get(self.role or "")

    def _day(self) -> date:
        """The day, moved by the calendar's part of the shift."""
        if not self.dated:
            raise Unreadable("It names no day.")
        # "Tomorrow 9am UTC" may count from the day that it is here, or the day that it is there.
        todays = {self.now.date(), self.now.date() if "now" in self.facts else self.calendar.today}
        days = {replace(self.calendar, today=day).find(self.facts, self._edge()) for day in todays}
        return move(only(sorted(days)), self.shift)

    def _instant(self) -> datetime:
        """The time on its day, or on today if it has none, moved by the whole shift."""
        day = self._day() if self.dated else self.now.date()
        if self.time_fact in ("now", "same_time") and "part" not in self.facts:
            wall = datetime.combine(day, self.now.time())
        elif self.time_fact in ("", "now", "same_time"):
            raise Ambiguous("It names no time of day.")
        else:
            wall = datetime.combine(day, time()) + time_of_day(self.facts, dated=self.dated)
        # The present needs no placing, even in an hour that the clocks repeat.
        present = self.time_fact == "now" and day == self.now.date() and not self.abbreviation
        start = self.now if present else place(wall, self.zone, self.abbreviation)
        if "offset" in self.facts and "zone" in self.facts:  # "+01:00[Europe/Paris]"
            named, _ = find_zone(self.facts["zone"], self.zone)
            if start.astimezone(named).utcoffset() != start.utcoffset():
                raise Unreadable("Its offset and its time zone do not agree.")
        return (start.astimezone(UTC) + elapsed(self.shift)).astimezone(self.zone)

    def _dated_time(self) -> datetime:
        """A time on its day. With the future preferred, "Friday 9am" is open on a Friday at ten."""
        moment = self._instant()
        is_weekday_alone = DAY_FACTS & self.facts.keys() == {"weekday"} and not self.shift
        is_open_end = self.role == "end" and self.calendar.prefer == "past"  # it may lie ahead
        if is_weekday_alone and not is_open_end and not self._is_preferred(moment):
            other = "next" if self.calendar.prefer == "future" else "last"
            raise Ambiguous(f"It could be today or {other} week.")
        return moment

    def _lone_time(self) -> datetime:
        """A time with no day is today's, but only when that lies on the preferred side of now."""
        moment = self._instant()
        if not self._is_preferred(moment) or moment.date() != self.now.date():
            raise Ambiguous("It names no day.")
        return moment

    def _is_preferred(self, moment: datetime) -> bool:
        side = "past" if moment.timestamp() < self.now.timestamp() else "future"
        return side == self.calendar.prefer

    def _write(self, moment: datetime) -> str:
        # RFC 3339 has no seconds in an offset, which zones had before standard time.
        if (moment.utcoffset() or timedelta()) % timedelta(minutes=1):
            moment = moment.astimezone(UTC)
        text = moment.isoformat()
        fraction = f".{self.facts['fraction']}" if "fraction" in self.facts else ""
        return text[:-6] + fraction + text[-6:]
