"""Dates, times and durations as people write them: one sensible reading, or a refusal.

text ─► spelling ─► grammar ─► facts ─► days, times, spans, zones ─► moments ─► RFC 3339
"""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

from reach_manifest.core.text import split_camel_case
from reach_manifest.repair.base import Ambiguous, Candidate, Unreadable
from reach_manifest.repair.dates.grammar import (
    DAY_FACTS,
    TIME_FACTS,
    Facts,
    elapsed,
    move,
    one_of,
    read_duration,
    read_facts,
)
from reach_manifest.repair.dates.resolve import (
    Calendar,
    find_zone,
    only,
    place,
    possible_times,
    spell,
    split_shift,
    time_of_day,
)
from reach_manifest.repair.dates.words import respell, translate

LONGEST = 120  # characters; the bound that keeps every pattern quick

_END_NAME = (
    r"\b(?:date|time)?(?:until|till?|to|through|thru|end(?:s|ed|ing)?|stop|finish|deadline|max|lte)"
    r"(?:date|time|at)?\b|截至|结束|止"
)
_PADDING = (time(), time(23, 59, 59))  # how a plain day is written as a timestamp, in any zone


def read_moment(
    text: str, *, format: str, name: str, now: datetime, prefer: str | None, date_order: str | None
) -> Candidate:
    """Read text as a `date`, `date-time`, `time` or `duration`, or raise `Unreadable`.

    `now` is in the zone to use. `name` is the argument's, which may mark it as the end of a period.
    """
    if len(text) > LONGEST:
        raise Unreadable("It is too long.")
    text = respell(text)
    if format == "duration":
        return Candidate(read_duration(text))
    try:
        moment = _Moment(_facts(text), now, Calendar(now.date(), prefer, date_order))
        if format == "date":
            return moment.as_date()
        return moment.as_time() if format == "time" else moment.as_date_time(name)
    except (ValueError, OverflowError) as error:
        raise Unreadable("It is not on the calendar.") from error


def _facts(text: str) -> Facts:
    try:
        return read_facts(text)
    except Unreadable as refusal:
        if refusal.args:  # the words were known, and they clash
            raise
    return read_facts(translate(text))


def _marks_end(name: str) -> bool:
    words = re.sub(r"[_\d]", " ", split_camel_case(name))
    return bool(re.search(_END_NAME, words.lower(), re.ASCII))


class _Moment:
    def __init__(self, facts: Facts, now: datetime, calendar: Calendar) -> None:
        if "the_day" in facts and DAY_FACTS.isdisjoint(facts):  # "the end of the day"
            facts = facts | {"day_step": "today"}
        self.facts, self.shift = split_shift(facts)
        self.calendar = calendar
        self.home = now.tzinfo or UTC
        self.zone, self.abbreviation = find_zone(facts.get("zone"), self.home)
        self.now = now.astimezone(self.zone).replace(microsecond=0)
        self.dated = not DAY_FACTS.isdisjoint(self.facts)
        self.time_fact, _ = one_of(self.facts, *TIME_FACTS)  # empty for a plain day

    def as_date(self) -> Candidate:
        day = self._instant().date() if elapsed(self.shift) else self._day()
        has_clock = self.time_fact not in ("", "now", "same_time")
        if has_clock:
            possible_times(self.facts)  # which one does not matter, but there must be one
        if self.abbreviation or ("zone" in self.facts and has_clock):
            there = self._instant()
            here = there.astimezone(self.home).date()
            if here != there.date() and there.time() not in _PADDING:
                raise Ambiguous(f"It could be {spell(day)} or, in {self.home}, {spell(here)}.")
        has_year = re.search(r"\d{4}", self.facts.get("year", "") + self.facts.get("digits", ""))
        notes = [] if has_year else [str(self.zone)]
        return Candidate(day.isoformat(), ", ".join(notes + ["without the time"] * has_clock))

    def as_date_time(self, name: str) -> Candidate:
        if self.time_fact or self.abbreviation or "part" in self.facts or elapsed(self.shift):
            moment = self._instant() if self.dated else self._lone_time()
        elif _marks_end(name):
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
        zoned, present = "zone" in self.facts, self.time_fact in ("now", "same_time")
        notes = [str(self.zone)] * (zoned or present)
        notes += ["without the day"] * (self.dated and self.time_fact != "now")
        # 15:30:00 is valid as it stands, so 15:30 gets no offset that it did not ask for.
        return Candidate(text if zoned else text[: -len("+00:00")], ", ".join(notes))

    def _day(self) -> date:
        """The day, moved by the calendar's part of the shift."""
        if not self.dated:
            raise Unreadable("It names no day.")
        # "Tomorrow 9am UTC" may count from the day that it is here, or the day that it is there.
        todays = {self.now.date(), self.now.date() if "now" in self.facts else self.calendar.today}
        days = {replace(self.calendar, today=today).find(self.facts) for today in todays}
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
        return (start.astimezone(UTC) + elapsed(self.shift)).astimezone(self.zone)

    def _lone_time(self) -> datetime:
        """A time with no day is today's, but only when that lies on the preferred side of now."""
        moment = self._instant()
        side = "past" if moment.timestamp() < self.now.timestamp() else "future"
        if side != self.calendar.prefer or moment.date() != self.now.date():
            raise Ambiguous("It names no day.")
        return moment

    def _write(self, moment: datetime) -> str:
        # RFC 3339 has no seconds in an offset, which zones had before standard time.
        if (moment.utcoffset() or timedelta()) % timedelta(minutes=1):
            moment = moment.astimezone(UTC)
        text = moment.isoformat()
        fraction = f".{self.facts['fraction']}" if "fraction" in self.facts else ""
        return text[:-6] + fraction + text[-6:]
