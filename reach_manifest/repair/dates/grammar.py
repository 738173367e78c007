"""Split text into phrases, in any order, and collect the facts that they state.

A phrase's named groups are its facts. Text that no phrase covers is refused, and so is a fact
stated twice. That is what turns away ranges, repeats and vague words, with no list of them.
"""

import re
from calendar import monthrange
from collections import Counter
from datetime import date, timedelta
from fractions import Fraction
from functools import cache

from reach_manifest.core.text import quoted
from reach_manifest.repair.base import Ambiguous, Unreadable
from reach_manifest.repair.dates.words import (
    DAY_PARTS,
    MONTHS,
    UNITS,
    WEEKDAYS,
    ZONE_ABBREVIATIONS,
    ZONE_NAMES,
    any_of,
)

LONGEST = 120  # characters; the bound that keeps every pattern quick

Span = Counter[str]  # whole units, by their plural names

_TERM = rf"(\d+(?:\.\d+)?[ -]?|an? )({any_of(UNITS)})(?![a-z])"
SPAN = rf"{_TERM}(?:,? ?(?:and |又)?{_TERM})*"

# Largest first, each with how many of the next it holds. Half a month has no one length.
_SIZES = {"years": 4, "quarters": 3, "months": 0, "fortnights": 2, "weeks": 7, "days": 24}
_SIZES |= {"hours": 60, "minutes": 60, "seconds": 0}
_DATE_LETTERS = {"years": "Y", "months": "M", "days": "D"}
_TIME_LETTERS = {"hours": "H", "minutes": "M", "seconds": "S"}

Facts = dict[str, str]  # in the order of the text

DAY_FACTS = frozenset(
    {"year", "short_year", "month", "day", "bare_day", "digits", "weekday", "nth", "last"}
    | {"year_step", "month_step", "week_step", "day_step", "nearest", "occurrence", "now"}
    | {"quarter", "quarter_step", "week", "weekend", "this_weekday"}
)
TIME_FACTS = ("hour", "spoken_hour", "named_time", "same_time", "now")  # each rules out the rest

_MONTH, _WEEKDAY, _PART = any_of(MONTHS), any_of(WEEKDAYS), any_of(DAY_PARTS)
_STEP, _ZH_STEP = "this|current|next|last|previous", "上{1,3}|下{1,3}|这|本"
_TH = "(?:st|nd|rd|th)"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_OF_PERIOD = (
    rf"(?= (?:of|in) (?:{_MONTH}|{_YEAR}|q[1-4]|(?:the )?(?:{_STEP}|the) (?:month|quarter|year)))"
)
_WITHIN = r"^(?:(?:in|over|for|during|within|from) )?"
_ONE = "hour|day|week|fortnight|month|year"
_ZONE_OFFSET = r"(?:utc|gmt) ?[+-]\d\d?(?::?\d\d)?|\+\d\d:?\d\d|(?<=[\dm] )-[01]\d:?[034][05]"
_AT = r"(?:(?:at|@|for) ?)?(?:(?:around|about) )?"
_HOUR = r"(?P<hour>\d\d?)"
_MINUTE = r"(?P<minute>\d\d)"
_SECOND = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?"
_MERIDIEM = "(?: ?(?P<meridiem>[ap]m))"
_OFFSET = r"(?: ?(?P<offset>[+-](?:0\d|1[0-4])(?::?\d\d)?|\+\d:\d\d))?"

# The first phrase that matches wins.
_PHRASES = (
    # Periods that end or start now. "Last week" is the calendar's, and "the last week" is not.
    rf"{_WITHIN}(?:the )?(?:last|past|previous) (?P<recent>{SPAN}|hour)$",
    rf"{_WITHIN}(?:the last|(?:the |this )?past) (?P<recent>{_ONE})$",
    rf"{_WITHIN}(?:the )?(?:next|coming) (?P<coming>{SPAN})$",
    rf"^within (?P<within>{SPAN})$",
    rf"^(?P<within>{SPAN})[之以]?内$",
    rf"^(?:(?:最?近|过去)的?(?P<recent>{SPAN})|(?:未来|今后|接下来)的?(?P<coming>{SPAN}))[内里]?$",
    # Quarters, weekends, and periods in digits.
    r"q(?P<quarter>[1-4])",
    rf"(?P<quarter>[1-4]){_TH} quarter",
    r"第?(?P<quarter>[1-4])季度",
    rf"(?P<quarter_step>{_STEP}|(?<=of )the) quarter",
    rf"(?P<quarter_step>{_ZH_STEP})1?个?季度",
    rf"(?P<week_step>{_STEP}) (?P<weekend>weekend)",
    rf"(?P<week_step>{_ZH_STEP})1?个?(?P<weekend>周末)",
    rf"(?:^|(?<=of ))(?P<year>{_YEAR})(?:[-/.](?P<month>\d\d?)|-?w(?P<week>\d\d))$",
    rf"(?:^|(?<=of ))(?P<month>\d\d?)/(?P<year>{_YEAR})$",
    # Shifts: "in 2 hours", "3天前", "now-7d", "the day after" tomorrow.
    rf"in (?P<ahead>{SPAN})(?:'?s?'? time| from now)?",
    rf"(?P<ahead>{SPAN}) (?:later|hence|(?:from|after) now)",
    rf"(?P<back>{SPAN}) (?:ago|back|earlier|before now)",
    rf"(?:now|^|(?<=today)|(?<=\d)(?= [+-] )) ?(?:\+ ?(?P<plus>{SPAN})|- ?(?P<minus>{SPAN}))",
    # "The 3 days after Friday" are a period.
    rf"(?P<after>(?<!the ){SPAN}|day(?= after)) (?:after|from)",
    rf"(?P<before>(?<!the ){SPAN}|day) (?:before|prior to)",
    rf"(?:(?P<plus>{SPAN})[以之]?后|(?P<minus>{SPAN})[以之]?前)",
    r"(?<=的)(?:后(?P<plus>1天)|前(?P<minus>1天))",
    # Dates in digits.
    rf"(?P<year>{_YEAR})(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:[t ]?(?P<hour>\d\d){_MINUTE}(?:{_SECOND}|(?<=t\d{{4}})){_OFFSET})?",
    r"(?P<year>\d{4})(?P<_>[-/. ]) ?(?P<month>\d\d?)(?P=_) ?(?P<day>\d\d?)[日号]?",
    rf"(?P<digits>\d\d?(?P<_>[-/.])(?:\d\d?|{_MONTH})(?P=_)(?:\d{{4}}|\d\d?))",
    r"(?P<digits>\d\d?/\d\d?|\d\d-\d\d)",
    # Times. "10:00-11:00" is a range, so only a timestamp takes a minus sign for an offset.
    rf"(?P<stamp>(?<=\d) ?t|(?=\d\d?:\d\d:)){_HOUR}:{_MINUTE}(?::{_SECOND})?"
    rf"(?:{_MERIDIEM}|{_OFFSET})",
    rf"{_AT}(?:(?P<past>\d\d?)(?: min(?:ute)?s?)? past|(?P<to>\d\d?) min(?:ute)?s? to) "
    rf"(?P<spoken_hour>\d\d?){_MERIDIEM}?",
    rf"{_AT}{_HOUR}:{_MINUTE}(?::{_SECOND})?{_MERIDIEM}?",
    rf"{_AT}(?P<spoken_hour>\d\d?)(?:[._]{_MINUTE})?(?: o'?clock)?"
    rf"(?:{_MERIDIEM}|(?<=clock)|(?= (?:in the |at |this |to){_PART}))",
    rf"^(?P<spoken_hour>\d\d?)(?= (?:tomorrow|yesterday|{_WEEKDAY}) {_PART})",
    rf"(?:at|@) ?(?P<spoken_hour>\d\d?)(?:[._]{_MINUTE})?",
    rf"(?:{_HOUR}时|(?P<spoken_hour>\d\d?)点钟?)"
    r"(?:(?P<minute>\d\d|\d(?=分))(?:分(?:(?P<second>\d\d?)秒)?)?)?(?:整|左右)?",
    rf"{_AT}(?:12 )?(?P<named_time>noon|midday|midnight)",
    r"(?P<named_time>正午|午夜|中午(?!\d)|(?<=[月年度])[初底末])",
    r"(?:at )?(?P<named_time>start|beginning|end) of"
    r"(?: (?:the )?(?P<the_day>day)(?! after| before))?",
    r"(?:at )?(?P<same_time>(?:this|(?:the )?same) time|这个?时候|这个时间)",
    r"(?P<now>(?:right |just )?now|at present|at the moment|current (?:time|date)"
    r"|现在|此刻|当前(?:时间|日期)?)",
    # Zones.
    rf"(?P<offset>{_ZONE_OFFSET})",
    rf"(?P<zone>[a-z]+(?:/[a-z_-]+){{1,2}}|{any_of(ZONE_NAMES, ZONE_ABBREVIATIONS)})",
    # Days, weeks, months and years, counted from the present one.
    rf"(?P<day_step>this|last(?= ni)|to(?=ni)) ?(?P<part>{_PART})",
    r"(?P<day_step>today|tomorrow|tmrw?|yesterday)",
    r"(?P<day_step>大?[前后]|[昨今明])(?:[天日]|(?=[早晨晚夜]))",
    rf"(?:(?P<nth>[1-5]){_TH}|(?P<last>last)) (?:(?P<weekday>{_WEEKDAY})|day){_OF_PERIOD}",
    rf"(?:第(?P<nth>[1-5])|(?P<last>最后)1)(?:个?周(?P<weekday>{_WEEKDAY})|天)",
    rf"(?:this )?(?P<nearest>coming|upcoming|past) (?P<weekday>{_WEEKDAY})",
    rf"(?P<this_weekday>this) (?P<weekday>{_WEEKDAY})",
    rf"(?P<week_step>{_STEP}) (?:week(?:'s)?|(?P<weekday>{_WEEKDAY}))",
    r"(?<=of )(?P<week_step>the) week",
    rf"(?P<month_step>{_STEP}|(?<=of )the) month",
    rf"(?P<year_step>{_STEP}|(?<=of )the) year",
    rf"(?P<occurrence>next|last) (?=\d|{_MONTH})",
    rf"(?P<week_step>{_ZH_STEP})1?个?(?:周|星期|礼拜)",
    rf"(?P<month_step>{_ZH_STEP})1?个?月",
    r"(?P<year_step>大?[前后]|[去今明本])年度?",
    # The pieces of a date.
    rf"周?(?P<weekday>{_WEEKDAY})",
    rf"(?P<part>{_PART})",
    rf"(?P<month>{_MONTH})",
    r"(?P<month>\d\d?)月份?(?:(?P<day>\d\d?)(?![点时])[日号]?)?",
    r"(?P<year>\d{4}|\d\d)年",
    rf"(?P<year>{_YEAR})|'(?P<short_year>\d\d)",
    rf"(?P<day>\d\d?)(?:{_TH}(?: day)?|[日号])",
    r"(?<=the )(?P<day>\d\d?)",
    r"(?P<bare_day>\d\d?)",
    # Words that only join phrases, and so cannot end the text.
    r"(?:on|of|in|the|at(?! \d))(?= )|[的在于](?=.)",
    r"(?P<zone>[a-z]+(?: [a-z]+)? time|[一-鿿]{2,6}?时间)",  # a place's
    r"(?<=.)[-/](?=.)(?!\d\d:\d\d$)",  # the tail of 2025-08-01-05:00 may be an offset
    r"(?<!\d)\.|\.(?!\d)|[ ,()\[\]]|!$",
)

# No phrase ends inside a word or a number.
_BOUNDARY = r"(?!(?<=[a-z])[a-z]|(?<=\d)[:.]?\d)"


class UnknownWords(Unreadable):
    """No phrase covers a part of the text, which may be in another language."""


def read_facts(text: str) -> Facts:
    """What respelled text states, such as its month and its hour. Every word must be known."""
    facts: Facts = {}
    position = 0
    while position < len(text):
        match = next(filter(None, (phrase.match(text, position) for phrase in _phrases())), None)
        if not match:
            raise UnknownWords(f"The part {quoted(text[position:])} is not understood.")
        for fact, value in match.groupdict().items():
            if value is not None and fact != "_":
                state(facts, fact, value)
        position = match.end()
    return facts


def state(facts: Facts, fact: str, value: str) -> None:
    """Add a fact, which the text may state only once."""
    if fact in facts:
        raise Unreadable("It names more than one day or time.")
    facts[fact] = value


def one_of(facts: Facts, *names: str) -> tuple[str, str]:
    """The name and value of whichever of these rival facts is stated, or two empty strings."""
    stated = [(name, facts[name]) for name in names if name in facts]
    if len(stated) > 1:
        raise Unreadable("It names more than one day or time.")
    return stated[0] if stated else ("", "")


def read_span(text: str) -> Span:
    """A length of time such as "1.5 hours", with each fraction carried into the next unit."""
    terms = re.findall(_TERM, text, re.ASCII)
    units = [UNITS[word] for _, word in terms]
    if units != [unit for unit in _SIZES if unit in units]:
        raise Unreadable("It names more than one length of time.")
    if "years" in units and any(word == "m" for _, word in terms):
        raise Unreadable("The m could be minutes or months.")
    amounts = {
        UNITS[word]: Fraction(1 if amount[0] == "a" else amount.rstrip(" -"))
        for amount, word in terms
    }
    span, carried = Span(), Fraction()
    for unit, size in _SIZES.items():
        amount = amounts.get(unit, 0) + carried
        span[unit] = 0 if unit in ("quarters", "fortnights") else int(amount)
        if amount != span[unit] and not size:
            raise Unreadable(f"It is not a whole number of {unit}.")
        carried = (amount - span[unit]) * size
    return +span


def read_duration(text: str) -> str:
    """A length of time as an ISO 8601 duration."""
    if re.fullmatch(r"\d+:\d\d", text):
        raise Ambiguous("It could be hours and minutes, or minutes and seconds.")
    text = re.sub(r"^(\d+):([0-5]\d):([0-5]\d)$", r"\1h\2m\3s", text)
    text = re.sub(r"^(\d+ ?(?:h|小时)[0-5]\d)$", r"\1m", text)  # 1h30
    if iso := re.fullmatch(r"p((?:[\d.]+[ymwd])*)(?:t((?:[\d.]+[hms])+))?", text):
        text = iso[1].replace("m", "mo") + (iso[2] or "")
    if not (match := re.fullmatch(rf"(?:for |p(?=\d+[hs]$))?({SPAN})\.?", text, re.ASCII)):
        raise Unreadable
    span = read_span(match[1])
    if set(span) == {"weeks"}:
        return f"P{span['weeks']}W"
    span["days"] += 7 * span["weeks"]
    days, time = _designate(span, _DATE_LETTERS), _designate(span, _TIME_LETTERS)
    return f"P{days}T{time}".removesuffix("T") if days or time else "PT0S"


def elapsed(span: Span) -> timedelta:
    """The part of a span that a stopwatch measures. The rest moves the calendar."""
    return timedelta(**{unit: span[unit] for unit in _TIME_LETTERS})


def move(day: date, span: Span) -> date:
    """Move a day by a span's days and longer units. A month after 31 January ends February."""
    year, month = divmod(12 * (day.year + span["years"]) + day.month - 1 + span["months"], 12)
    day = date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
    return day + timedelta(weeks=span["weeks"], days=span["days"])


def _designate(span: Span, letters: dict[str, str]) -> str:
    """RFC 3339 allows no hole between units, so zeros go only from the two ends: 1H0M5S."""
    text = "".join(f"{span[unit]}{letter}" for unit, letter in letters.items())
    return re.sub(r"^(0\D)+|(?<=\D)(0\D)+$", "", text)


@cache
def _phrases() -> list[re.Pattern[str]]:
    return [re.compile(f"(?:{phrase}){_BOUNDARY}", re.ASCII) for phrase in _PHRASES]
