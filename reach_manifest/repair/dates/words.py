"""The English and Chinese words for days and times, and what each one means."""

import re
from collections.abc import Callable
from typing import TypeVar

from reach_manifest.core.text import narrow
from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.numbers import read_number

T = TypeVar("T")


def _table(spellings: dict[str, T]) -> dict[str, T]:
    return {word: meaning for words, meaning in spellings.items() for word in words.split("|")}


def _numbered(names: tuple[str, ...], start: int) -> dict[str, int]:
    return _table({f"{name}|{name[:3]}": number for number, name in enumerate(names, start)})


MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

MONTHS = _numbered(MONTH_NAMES, 1) | {"sept": 9}
WEEKDAYS = _numbered(WEEKDAY_NAMES, 0) | _table({"tues": 1, "weds": 2, "thur|thurs": 3})

# How many days, weeks, months or years from the present one.
STEPS = _table(
    {
        "大前|上上上": -3,
        "前|上上": -2,
        "yesterday|last|previous|昨|去|上": -1,
        "today|this|current|the|to|今|这|本": 0,  # "the month", "tonight"
        "tomorrow|tmrw|tmr|next|明|下": 1,
        "后|下下": 2,
        "大后|下下下": 3,
    }
)

# The hours of each part of a day. Hour 24 is the midnight that ends it.
DAY_PARTS = _table(
    {
        "凌晨": range(7),
        "early morning|清晨|早晨|晨": range(1, 10),
        "morning|早上|上午|早": range(1, 12),
        "中午": range(11, 15),
        "afternoon|early afternoon|late afternoon|下午|午后": range(12, 20),
        "evening|early evening|傍晚": range(16, 24),
        "night|nite|晚上|晚间|晚": range(17, 25),
        "late evening|late night|夜里|夜间|夜晚|深夜|夜": range(19, 25),
    }
)

UNITS = _table(
    {
        "years|year|yrs|yr|y|年": "years",
        "quarters|quarter|个季度": "quarters",
        "months|month|mos|mo|个月": "months",
        "fortnights|fortnight": "fortnights",
        "weeks|week|wks|wk|w|个星期|星期|个礼拜|礼拜|周": "weeks",
        "days|day|d|天": "days",
        "hours|hour|hrs|hr|h|个小时|小时|个钟头|钟头": "hours",
        "minutes|minute|mins|min|m|分钟|分": "minutes",
        "seconds|second|secs|sec|s|秒钟|秒": "seconds",
    }
)

# Each holds only while the place's clocks go by it. Those with no place name several zones.
ZONE_ABBREVIATIONS = _table(
    {
        "est|edt": "America/New_York",
        "cdt": "America/Chicago",
        "mst|mdt": "America/Denver",
        "pst|pdt": "America/Los_Angeles",
        "cet|cest": "Europe/Berlin",
        "hkt": "Asia/Hong_Kong",
        "jst": "Asia/Tokyo",
        "kst": "Asia/Seoul",
        "aest|aedt": "Australia/Sydney",
        "acst|acdt": "Australia/Adelaide",
        "awst": "Australia/Perth",
        "nzst|nzdt": "Pacific/Auckland",
        "eet|eest": "Europe/Athens",
        "msk": "Europe/Moscow",
        "sast": "Africa/Johannesburg",
        "akst|akdt": "America/Anchorage",
        "hst": "Pacific/Honolulu",
        "ast|bst|cst|ist": "",
    }
)
ZONE_NAMES = _table(
    {
        "z|utc|gmt": "UTC",
        "et|eastern time|eastern": "America/New_York",
        "ct|central time|central": "America/Chicago",
        "mt|mountain time|mountain": "America/Denver",
        "pt|pacific time|pacific": "America/Los_Angeles",
        "china standard time": "Asia/Shanghai",
        "sgt": "Asia/Singapore",
        "pht": "Asia/Manila",
        "ict": "Asia/Bangkok",
        "brt": "America/Sao_Paulo",
    }
)


def any_of(*tables: dict[str, T]) -> str:
    """A pattern for any word of the tables, the longest first."""
    words = sorted((word for table in tables for word in table), key=len, reverse=True)
    return f"(?:{'|'.join(words)})"


_CHARACTERS = str.maketrans(
    "週禮後個這點時鐘號兩間裡現頭於東會–—’、。〇", "周礼后个这点时钟号两间里现头于东会--',.零"
)

_IRREGULAR_ORDINALS = {
    "first": "one",
    "second": "two",
    "third": "three",
    "fifth": "five",
    "eighth": "eight",
    "ninth": "nine",
    "twelfth": "twelve",
    "twentieth": "twenty",
    "thirtieth": "thirty",
}
_ONES = "(?:one|two|three|four|five|six|seven|eight|nine)"
_TEENS = "(?:ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen)"
_TENS = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_PAIR = rf"(?:{_TENS}(?:[ -]{_ONES})?|{_TEENS}|(?:oh|zero)[ -]{_ONES})"  # two digits, read aloud
_SMALL = rf"(?:{_TENS}(?:[ -]{_ONES})?|{_TEENS}|{_ONES})"
_CARDINAL = (
    rf"(?:{_SMALL}|a(?= hundred| thousand))(?: (?:hundred|thousand)(?: (?:and )?{_SMALL})?)*"
)
_ORDINAL = rf"(?:{'|'.join(_IRREGULAR_ORDINALS)}|(?:{_ONES}|{_TEENS})th)"
_LAST_NUMBER = rf"(?![ -]{_SMALL}\b)"
_WEEK = "(?:星期|礼拜|周)"
_PERIODS = {"年": "年", "月": "个月", "周": "周"}


def _digits(words: str) -> str:
    if leading := re.match("(?:oh|zero)[ -]|零(?=.)", words):
        return "0" + _digits(words[leading.end() :])
    return str(int(read_number(words)))


def _ordinal(match: re.Match[str]) -> str:
    tens, last = match.groups("")
    return _digits(tens + _IRREGULAR_ORDINALS.get(last, last.removesuffix("th"))) + "th"


def _chinese(match: re.Match[str]) -> str:
    """Digits for a Chinese number, kept apart from other digits, as in 01-29五点."""
    before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
    return " " * before.isdigit() + _digits(match[0]) + " " * after.isdigit()


def _weekday(match: re.Match[str]) -> str:
    return f"周 {WEEKDAY_NAMES['一二三四五六日1234567'.index(match[1]) % 7]} "


# In order: each rewrite sees the result of those above it.
_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"(?<![a-z])([ap])\. ?m\b\.?", r"\1m"),
    (r"^([a-z0-9]+_)+[a-z]+$", lambda m: m[0].replace("_", " ")),
    (r"\b(today|tomorrow|yesterday)'s date\b", r"\1"),
    (r"([昨今明前后])儿个?", r"\1天"),
    (r"(?<=/\d{4}):(?=\d\d:)", " "),  # a web server's log: 05/Jan/2027:14:30:00
    (r"\b([ecmp])(?:astern|entral|ountain|acific) ([sd])(?:tandard|aylight) time\b", r"\1\2t"),
    (r"\beod\b", "end of day"),
    (r"^(?:ytd|year[ -]to[ -]date)$", "since this year"),
    (r"^(?:mtd|month[ -]to[ -]date)$", "since this month"),
    (r"(?<=\d{4}) \([a-z ]+ time\)$", ""),  # JavaScript's "GMT+0100 (Central European Time)"
    (r"\bof (?=(?:week|month|quarter|year)$)", "of the "),
    (r"([年月])\1(?=[初底末])", r"\1"),
    (r"^(?=月[初底末]|季度[初末])", "本"),
    (r"^(?=年[初底末])", "今"),
    # The same day of another year, month or week.
    (r" ago (?=today|yesterday)", " before "),
    (r"(去年|上个?月|上周)的?今天", lambda m: f"今天1{_PERIODS[m[1][-1]]}前"),
    (r"(明年|下个?月|下周)的?今天", lambda m: f"今天1{_PERIODS[m[1][-1]]}后"),
    # The weekday goes first, or 周三三点 would hold the number 三三. 两周三天 is a span.
    (f"({_WEEK})天", r"\1日"),
    (rf"{_WEEK}([一二三四五六日]|[1-7](?!\d))(?!天|个?小时)", _weekday),
    ("[零一二两三四五六七八九十百千]+", _chinese),
    (rf"\b(an?|\d+|{_ONES}|{_TEENS}) second\b", r"\1 seconds"),
    (rf"\b(?!^{_ORDINAL}$)({_TENS}[ -])?({_ORDINAL})\b", _ordinal),  # "second" alone is no day
    (rf"\b(nineteen|twenty) ({_PAIR})\b{_LAST_NUMBER}", lambda m: _digits(m[1]) + _digits(m[2])),
    (
        rf"(?<!ty[ -])\b({_ONES}|ten|eleven|twelve) ({_PAIR})\b{_LAST_NUMBER}",
        lambda m: f"{_digits(m[1])}_{_digits(m[2])}",  # "seven twenty" is a time, not 7.20
    ),
    (rf"\b{_CARDINAL}\b", lambda m: _digits(m[0])),
    # Halves and quarters, as decimals.
    (r"\b(?:an?|1) (\w+?) and a half\b", r"1.5 \1"),
    (r"(?<![\d.])(\d+) (?:and a half (\w+)|(\w+) and a half)\b", r"\1.5 \2\3"),
    (r"\b(?:half an?|(?:a )?half(?=[ -](?:hour|day|year)))[ -]", "0.5 "),
    (r"\b(?:a )?quarter of an\b", "0.25"),
    (r"(\d+)个半", r"\1.5个"),
    (r"(\d+)([年天]|分钟?|个?小时)半", r"\1.5\2"),
    (r"(?<=\d)[点时]半", "点30分"),
    (r"(?<!\d)([13])刻钟?", lambda m: f"{15 * int(m[1])}分"),
    (r"半(?=个?小时|个钟头|年|分钟)", " 0.5"),
    (r"\b(?:a )?quarter (?:before|till)\b", "quarter to"),
    (r"\b(?:a )?quarter (past|after|to)\b", r"15 minutes \1"),
    (r"\bhalf past\b", "30 minutes past"),
)


def respell(text: str) -> str:
    """The text as the grammar reads it: in lower case, with numbers as digits."""
    if re.search("(?<![大々])[前後]日", text):
        raise Unreadable("That word means another day in Japanese than in Chinese.")
    text = " ".join(narrow(text).translate(_CHARACTERS).split())
    if re.search(r"^[^PpHh]*\d ?M\b", text, re.ASCII):
        raise Unreadable("The M could be minutes or months.")
    text = text.lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.ASCII)
    # Chinese needs no spaces, so they mean nothing beside its characters.
    return re.sub(r" +(?=[一-鿿])|(?<=[一-鿿]) +", "", text).strip()
