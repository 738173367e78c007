"""Find the one day and the one time of day that the facts describe."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from reach_manifest.repair.base import Ambiguous, Unreadable
from reach_manifest.repair.codes import time_zone
from reach_manifest.repair.dates.grammar import (
    DAY_FACTS,
    TIME_FACTS,
    Facts,
    Span,
    elapsed,
    move,
    one_of,
    read_span,
    state,
)
from reach_manifest.repair.dates.words import (
    DAY_PARTS,
    MONTH_NAMES,
    MONTHS,
    STEPS,
    WEEKDAY_NAMES,
    WEEKDAYS,
    ZONE_ABBREVIATIONS,
    ZONE_NAMES,
)

_DIRECTIONS = {"past": -1, "last": -1, "future": 1, "next": 1, "coming": 1, "upcoming": 1}
_FIELDS = {"D": "day", "M": "month", "Y": "year"}
_PLACES = ("day", "nth", "last")  # the ways to name a day of a month
_YEARS = ("year", "short_year", "year_step")
_PERIODS = ("month", "month_step", *_YEARS)
_ONLY_PERIODS = ("quarter", "quarter_step", "week", "weekend")  # they never help to name a day
_SINGLE_DAYS = ("day", "weekday", "day_step", "now")
_LEAP_GAP = 8  # the most years between two of any date

Edge = Literal["start", "end"]

_DAY = timedelta(days=1)
_NAMED = (
    dict.fromkeys(("start", "beginning", "初"), timedelta())
    | dict.fromkeys(("noon", "midday", "正午", "中午"), _DAY / 2)
    | dict.fromkeys(("midnight", "午夜"), _DAY)
    | dict.fromkeys(("end", "底", "末"), _DAY - timedelta(seconds=1))
)

# Each shift's direction, and the side of it on which the text names the start.
SHIFTS = {
    "ahead": (1, None),
    "back": (-1, None),
    "after": (1, "right"),
    "before": (-1, "right"),
    "plus": (1, "left"),
    "minus": (-1, "left"),
}


@dataclass(frozen=True, slots=True)
class Calendar:
    """Finds days, as seen from `today` and with a parameter's and a manifest's settings."""

    today: date
    prefer: str | None
    date_order: str | None

    def find(self, facts: Facts, edge: Edge | None) -> date:
        """The day that the facts name. For a period, that is the day at its `edge`."""
        facts = self._name_digits(facts)
        if facts.keys().isdisjoint(_SINGLE_DAYS):
            return self._edge_of_period(facts, edge)
        if not facts.keys().isdisjoint(_ONLY_PERIODS):
            raise Unreadable("It names more than one day.")
        day = self._settle(facts)
        if "weekday" in facts and WEEKDAYS[facts["weekday"]] != day.weekday():
            raise Unreadable(f"{spell(day)} is a {WEEKDAY_NAMES[day.weekday()].title()}.")
        if not self._fits(day, facts):
            raise Unreadable("It names more than one day.")
        return day

    def _edge_of_period(self, facts: Facts, edge: Edge | None) -> date:
        first, last = self._period(facts)
        fact, word = one_of(facts, "nth", "last")
        if fact:  # "the first day of next year"
            return last if fact == "last" else first + timedelta(int(word) - 1)
        if edge is None:
            raise Ambiguous(f"It is a period, from {spell(first)} to {spell(last)}.")
        return first if edge == "start" else last

    def _period(self, facts: Facts) -> tuple[date, date]:
        """The first and the last day of a week, a weekend, a month, a quarter or a year."""
        year = self._year(facts)
        fact, word = one_of(
            facts, "week", "week_step", "month", "month_step", "quarter", "quarter_step"
        )
        if fact.endswith("_step") and (year is not None or "occurrence" in facts):
            raise Unreadable("It names more than one period.")
        if fact == "week" and year is not None:
            monday = date.fromisocalendar(year, int(word), 1)
            return monday, monday + timedelta(6)
        if fact == "week_step":
            monday = self.today + timedelta(-self.today.weekday(), weeks=STEPS[word])
            return monday + timedelta(5 if "weekend" in facts else 0), monday + timedelta(6)
        if fact:
            months = 3 if fact.startswith("quarter") else 1
            first = self._first_of(months, fact, word, facts)
        elif year is not None:
            months, first = 12, date(year, 1, 1)
        else:
            raise Unreadable("It names no day.")
        return first, move(first, Span(months=months)) - timedelta(1)

    def _first_of(self, months: int, fact: str, word: str, facts: Facts) -> date:
        """The first day of a month, or of a quarter if `months` is 3."""
        current = date(self.today.year, (self.today.month - 1) // months * months + 1, 1)
        if fact.endswith("_step"):
            return move(current, Span(months=months * STEPS[word]))
        month = (_month(word) - 1) * months + 1
        if (year := self._year(facts)) is not None:
            return date(year, month, 1)
        firsts = [date(self.today.year + step, month, 1) for step in (-1, 0, 1)]
        return replace(self, today=current)._choose(firsts, facts)

    def _name_digits(self, facts: Facts) -> Facts:
        """Say which of 03/04/2025 is the day, and whether a bare number is one."""
        facts = dict(facts)
        if "bare_day" in facts:
            if not facts.get("month", "").isalpha():
                raise Unreadable
            state(facts, "day", facts["bare_day"])
        if "digits" in facts:
            for fact, value in self._order(re.split("[-/.]", facts["digits"])).items():
                state(facts, fact, value)
        return facts

    def _order(self, pieces: list[str]) -> Facts:
        readings: dict[date, Facts] = {}
        for order in ("DMY", "MDY", "YMD"):
            letters = order if len(pieces) == 3 else order.replace("Y", "")
            fields = {_FIELDS[letter]: piece for letter, piece in zip(letters, pieces, strict=True)}
            year = fields.get("year", "2000")
            if len(year) == 1:
                continue
            with suppress(ValueError):
                # Any century will do to tell the orders apart; `_full_year` settles it later.
                day = date(int(f"20{year}"[-4:]), _month(fields["month"]), int(fields["day"]))
                if order == self.date_order:
                    return fields
                readings[day] = fields
        if len(readings) != 1:
            raise _no_single(spell(day, year=len(pieces) == 3) for day in readings)
        return readings.popitem()[1]

    def _full_year(self, digits: str) -> int:
        """Two digits mean a year only if it is near: 35 may be a birth or an expiry."""
        if len(digits) == 4:
            return int(digits)
        latest = self.today.year + (0 if self.prefer == "past" else 10)
        year = latest - (latest - int(digits)) % 100
        if year < self.today.year - 50:
            raise Ambiguous("It leaves the century open.")
        return year

    def _settle(self, facts: Facts) -> date:
        """Find the day from the facts that fix it. `find` checks the others against it."""
        fact, word = one_of(facts, "now", "day_step", "week_step", "nearest", "this_weekday")
        if fact and facts.keys().isdisjoint(_PLACES) and not facts.keys().isdisjoint(_PERIODS):
            raise Unreadable("It names a period, not a day.")  # "2019 - today"
        if fact in ("now", "day_step"):
            return self.today + timedelta(STEPS.get(word, 0))
        if fact and "weekday" not in facts:
            raise Unreadable("It names a week, not a day.")
        if fact or DAY_FACTS & facts.keys() == {"weekday"}:
            return self._weekday(facts)
        if facts.keys().isdisjoint(_PLACES):
            raise Unreadable("It names no single day.")
        days = self._in_months(facts)
        is_pinned = self._year(facts) is not None or "month_step" in facts
        return only(days) if is_pinned and "occurrence" not in facts else self._choose(days, facts)

    def _choose(self, days: list[date], facts: Facts) -> date:
        """One of the same day in several months or years, by "next", "last" or `prefer`."""
        if "occurrence" in facts:
            return self._occurrence(days, _DIRECTIONS[facts["occurrence"]])
        return self._preferred(days)

    def _weekday(self, facts: Facts) -> date:
        ahead = WEEKDAYS[facts["weekday"]] - self.today.weekday()
        days = [self.today + timedelta(ahead, weeks=weeks) for weeks in (-1, 0, 1)]
        if "week_step" in facts:
            return days[1] + timedelta(weeks=STEPS[facts["week_step"]])
        if "this_weekday" in facts:  # once this week's is over, people mean either
            return days[1] if ahead >= 0 else self._preferred(days)
        if "nearest" in facts:
            others = [day for day in days if day != self.today]
            return only(self._nearest(others, _DIRECTIONS[facts["nearest"]]))
        return self._preferred(days)

    def _in_months(self, facts: Facts) -> list[date]:
        """The day in each month that could be meant, earliest first."""
        year, (fact, word) = self._year(facts), one_of(facts, "month", "month_step")
        if fact == "month":
            near = range(self.today.year - _LEAP_GAP, self.today.year + _LEAP_GAP + 1)
            months = [date(each, _month(word), 1) for each in (near if year is None else [year])]
        elif year is not None or not (fact or "day" in facts):
            raise Ambiguous("It leaves the month open.")
        else:
            steps = [STEPS[word]] if fact else range(-2, 3)
            months = [move(self.today.replace(day=1), Span(months=step)) for step in steps]
        return [day for month in months for day in _in_month(month, facts)]

    def _year(self, facts: Facts) -> int | None:
        fact, word = one_of(facts, *_YEARS)
        if fact == "year_step":
            return self.today.year + STEPS[word]
        return self._full_year(word) if fact else None

    def _occurrence(self, days: list[date], direction: int) -> date:
        """To some people "next 5 May" is the coming one, and to others next year's."""
        by_year = [day for day in days if day.year == self.today.year + direction]
        others = [day for day in days if day != self.today]
        return only(self._nearest(others, direction) + by_year)

    def _preferred(self, days: list[date]) -> date:
        if self.prefer:
            return only(self._nearest(days, _DIRECTIONS[self.prefer]))
        # Even on a Friday, "Friday" may be another one.
        around = self._nearest(days, -1) + self._nearest([d for d in days if d != self.today], 1)
        raise _no_single(map(spell, around))

    def _nearest(self, days: list[date], direction: int) -> list[date]:
        return [day for day in days[::direction] if (day - self.today).days * direction >= 0][:1]

    def _fits(self, day: date, facts: Facts) -> bool:
        """Whether the facts that did not settle the day agree with it."""
        month = move(self.today, Span(months=STEPS[facts.get("month_step", "this")]))
        return (
            self._year(facts) in (None, day.year)
            and ("month" not in facts or _month(facts["month"]) == day.month)
            and ("month_step" not in facts or month.replace(day=1) == day.replace(day=1))
            and (facts.keys().isdisjoint(_PLACES) or day in _in_month(day, facts))
        )


def time_of_day(facts: Facts, *, dated: bool) -> timedelta:
    """How far the wall clock is past midnight. "Tonight at 12" is a full day past it."""
    times = possible_times(facts)
    if len(times) > 1:
        choices = (f"{t.seconds // 3600:02}:{t.seconds // 60 % 60:02}" for t in times)
        raise Ambiguous(f"It could be {' or '.join(choices)}.")
    # "Friday at midnight", and "a quarter to 12 am" alike.
    plain_midnight = times[0] == _DAY and "named_time" in facts and "part" not in facts
    if dated and (plain_midnight or times[0] < timedelta()):
        raise Ambiguous("It could be either end of the day.")
    return times[0]


def possible_times(facts: Facts) -> list[timedelta]:
    """Each time of day that the facts allow, such as 05:00 and 17:00 for "at 5"."""
    fact, word = one_of(facts, *TIME_FACTS)
    if fact == "named_time":
        time = _NAMED[word]
        if "part" in facts and time / timedelta(hours=1) not in DAY_PARTS[facts["part"]]:
            raise Unreadable("It names more than one time.")
        return [time]
    minute, second = int(facts.get("minute", 0)), int(facts.get("second", 0))
    margin = int(facts.get("past", 0)) - int(facts.get("to", 0))
    hours = _hours(word, facts)
    if not hours or max(minute, second, abs(margin)) > 59:
        raise Unreadable("It is not on the clock, or not in that part of the day.")
    return [timedelta(hours=hour, minutes=minute + margin, seconds=second) for hour in hours]


def split_shift(facts: Facts) -> tuple[Facts, Span]:
    """The facts of the start, and how far to move from it."""
    fact, text = one_of(facts, *SHIFTS)
    if not fact:
        return facts, Span()
    direction, side = SHIFTS[fact]
    span = read_span("1 day" if text == "day" else text)
    if side == "left" and (span["years"] > 99 or re.match(r"0\d+年", text)):
        raise Unreadable("It names a period, not a day.")  # 2018年以前 is "before 2018"
    at = list(facts).index(fact)
    sides = {"left" if i < at else "right" for i, each in enumerate(facts) if each in DAY_FACTS}
    if sides - {side}:
        raise Unreadable("It names more than one day.")
    if not sides:
        timed = not facts.keys().isdisjoint((*TIME_FACTS, "part"))
        if side == "right" or (timed and elapsed(span)):
            raise Unreadable("It does not say which day to count from.")
        facts = facts | ({"day_step": "today"} if timed else {"now": "now"})
    return facts, Span({unit: direction * amount for unit, amount in span.items()})


def find_zone(word: str | None, home: tzinfo) -> tuple[tzinfo, str | None]:
    """The zone, and the abbreviation that it must go by at the moment meant, if one was given."""
    if not word:
        return home, None
    if offset := re.fullmatch(r"(?:utc|gmt)? ?([+-])(\d\d?):?([0-5]\d)?", word):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        if shift <= timedelta(hours=14):
            return timezone(-shift if offset[1] == "-" else shift), None
    elif word in ZONE_ABBREVIATIONS:
        key = ZONE_ABBREVIATIONS[word]
        return ZoneInfo(key) if key else home, word.upper()
    elif word in ZONE_NAMES:
        return ZoneInfo(ZONE_NAMES[word]), None
    elif name := time_zone(word):
        return ZoneInfo(name), None
    raise Unreadable


def place(wall: datetime, zone: tzinfo, abbreviation: str | None = None) -> datetime:
    """The one instant at which the zone's clocks show this wall time."""
    instants = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    moments = [instant.astimezone(zone) for instant in sorted(instants)]
    moments = [moment for moment in moments if moment.replace(tzinfo=None) == wall]
    if not moments:
        raise Unreadable(f"The clocks in {zone} skip {wall:%Y-%m-%d %H:%M}.")
    moments = [moment for moment in moments if abbreviation in (None, moment.tzname())]
    if not moments:
        raise Unreadable(f"{abbreviation} is no clear time zone on that day: give a UTC offset.")
    if len(moments) > 1:
        choices = " or ".join(moment.isoformat() for moment in moments)
        raise Ambiguous(f"It could be {choices}: the clocks go back in {zone}.")
    return moments[0]


def only(days: list[date]) -> date:
    """The one day among these. With none or several, the text is refused."""
    if len(set(days)) != 1:
        raise _no_single(map(spell, days))
    return days[0]


def spell(day: date, *, year: bool = True) -> str:
    """A day in words, for a message."""
    text = f"{day.day} {MONTH_NAMES[day.month - 1].title()}"
    return f"{text} {day.year}" if year else text


def _in_month(month: date, facts: Facts) -> list[date]:
    """The 5th, the second Monday or the last day, if the month has one."""
    fact, word = one_of(facts, *_PLACES)
    first_weekday, length = monthrange(month.year, month.month)
    days = range(1, length + 1)
    if fact != "day" and "weekday" in facts:
        days = days[(WEEKDAYS[facts["weekday"]] - first_weekday) % 7 :: 7]
    place = len(days) if fact == "last" else int(word)
    return [month.replace(day=days[place - 1])] if 1 <= place <= len(days) else []


def _month(word: str) -> int:
    return MONTHS.get(word) or int(word)


def _no_single(readings: Iterable[str]) -> Unreadable:
    choices = " or ".join(readings)
    if not choices:
        return Unreadable("It is not on the calendar.")
    return Ambiguous(f"It could be {choices}.")


def _hours(digits: str, facts: Facts) -> list[int]:
    """The hours that the digits could mean, given am, pm and the part of the day."""
    hour = int(digits)
    if "meridiem" in facts:
        start = 12 if facts["meridiem"] == "pm" else 0
        hours = [start + hour % 12] if 1 <= hour <= 12 or hour // 12 * 12 == start else []
    elif 1 <= hour <= 12 and ("part" in facts or not _is_24_hour(digits, facts)):
        hours = [hour % 12, hour % 12 + 12]
    else:
        ends_day = hour == 24 and not int(facts.get("minute", 0)) + int(facts.get("second", 0))
        hours = [hour] if hour < 24 or ends_day else []
    if "part" in facts:
        # 凌晨12点 and "12 in the morning" are the night before to some, the night after to others.
        part = DAY_PARTS[facts["part"]]
        return [h for h in part if (h in hours or h - 24 in hours) and (h, hour) != (0, 12)]
    return hours


def _is_24_hour(digits: str, facts: Facts) -> bool:
    """09:30, 10:30 and a timestamp's 9:30 are on the 24-hour clock; "at 9:30" may not be."""
    if "hour" not in facts:
        return digits.startswith("0")
    in_digits = "digits" in facts or ("year" in facts and facts.get("month", "").isdigit())
    return len(digits) == 2 or in_digits or "stamp" in facts or "second" in facts
