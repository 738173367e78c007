"""Dates, times and durations, as a toolbox reads them."""

import random
import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

from reach_manifest import Toolbox
from tests.repair import probe

WEDNESDAY = datetime.fromisoformat("2027-01-06T10:00:00+08:00")
NEW_YORK = "America/New_York"


def manifest(format, name="when", prefer="future", timezone="Asia/Shanghai", **keys):
    param = {"type": "string", "format": format} | ({"prefer": prefer} if prefer else {})
    tool = {"description": "Look up a moment.", "http": "GET /", "params": {name: param}}
    top = {"reach": 1, "name": "diary", "base_url": "http://127.0.0.1", "timezone": timezone}
    return top | keys | {"tools": {"look": tool}}


@cache
def toolbox(format, now=WEDNESDAY, **options):
    return Toolbox.load(manifest(format, **options), clock=lambda: now)


def check(text, format="date", **options):
    return toolbox(format, **options).check("look", {options.get("name", "when"): text})


def read(text, format="date", **options):
    """The repaired value, or None for a refusal."""
    result = check(text, format, **options)
    return next(iter(result.arguments.values())) if result.ok else None


def cases(table):
    return [(text, value) for value, texts in table.items() for text in texts.split("|")]


DATES = {
    "2025-08-01": "2025-8-1|2025/08/01|2025.8.1|20250801|２０２５－８－１|2025年8月1日|25年8月1号"
    "|二〇二五年八月一日|Aug 1, 2025|1st of August, twenty twenty-five|01-Aug-2025|Aug 1 '25"
    "|Fri, 01 Aug 2025 10:00:00 GMT|2025-08-01T00:00:00|2025-08-01T23:59:59Z|1er août 2025"
    "|1. August 2025|1 de agosto de 2025|1 августа 2025 г.|am 1. August 2025|1 Ağustos 2025"
    "|2025년 8월 1일|2025年8月1日(金)|il 1º agosto 2025|1 sierpnia 2025",
    "2027-01-11": "this Monday|start of next week|来週の月曜日|volgende week maandag",
    "2027-01-31": "end of month|end of the month|月底|本月末|last day of January",
    "2027-03-31": "end of Q1|the last day of this quarter|本季度末",
    "2026-12-31": "the last day of 2026|end of last year|去年年底",
    "2027-02-04": "2027-01-05 + 30 days",
    "2025-04-13": "13/04/2025|4/13/2025|13.4.2025|04/13/25",
    "2021-05-19": "may nineteen twenty twenty one",
    "2027-01-06": "today|now|today's date|今儿|今天|Wednesday|Jan 6|in 2 hours|today, Jan 6",
    "2027-01-07": "tomorrow|明天|明日|tomorrow morning|tomorrow at 5|tomorrow (2027-01-07)|demain"
    "|mañana|내일|ngày mai|kesho",
    "2027-01-04": "the day before yesterday|前天|two days ago|2天前|this past Monday"
    "|本周一|Monday this week|一昨日",
    "2027-01-09": "大后天|三天后|in three days|3 days from now|2 days after tomorrow|+3d"
    "|dentro de 3 días|через 3 дня|今日から3日後",
    "2027-01-08": "Friday|this coming Friday|这周五|禮拜五|周5|Friday the 8th|the eighth",
    "2027-01-15": "next Friday|Friday next week|下周五|下个星期五|a week from Friday",
    "2027-01-01": "last Friday|上周五|the first of the month",
    "2027-01-17": "下个星期天|today + 11 days|next week's Sunday",
    "2027-01-13": "下周的今天|next_wednesday|'2027-01-13'|“下周三”|next Wednesday!",
    "2026-01-06": "去年今天|one year ago today|today-1y",
    "2028-01-06": "next Jan 6|明年的今天",
    "2027-01-20": "下下周三|in a fortnight|in 2 weeks' time",
    "2026-12-30": "now-7d|a week ago|7 days back",
    "2026-09-08": "one hundred and twenty days ago|一百二十天前",
    "2027-02-26": "last Friday of next month|下个月的最后一个星期五",
    "2028-05-14": "the second Sunday in May next year|明年5月第二个星期日",
    "2028-02-29": "Feb 29|last day of February 2028",
    "2027-05-22": "May twenty-second|5/22|五月二十二",
    "2026-05-05": "last May 5|去年5月5日",
    "2025-07-06": "一年半前|a year and a half ago",
}
DATE_TIMES = {
    "2027-01-07T15:00:00+08:00": "明天下午3点|明天15时|3 P.M. tomorrow|tomorrow at 15:00"
    "|tomorrow afternoon at three|2 hours before tomorrow 5pm|in 1 day at 3pm|北京时间明天15点"
    "|demain à 15h00|明日の午後3時",
    "2027-01-07T16:45:00+08:00": "tomorrow at a quarter to five pm|明天下午四点三刻"
    "|tomorrow at four forty-five pm|tomorrow 4.45pm",
    "2027-01-07T00:00:00+08:00": "tomorrow|今晚12点|midnight tonight|明天凌晨0点|2027-01-06 24:00",
    "2027-01-07T12:00:00+08:00": "noon tomorrow|明天中午|明天中午12点|tomorrow 12pm",
    "2027-01-07T10:00:00+08:00": "this time tomorrow|明天这个时候|in 1 day|tomorrow 10:00",
    "2027-01-06T11:30:00+08:00": "in an hour and a half|一个半小时后|in 1h30m|周三上午十一点半",
    "2027-01-06T20:30:00+08:00": "今晚八点半|tonight at half past eight|8:30pm",
    "2027-01-06T23:59:59+08:00": "the end of the day|end of today",
    "2025-08-01T09:30:00+08:00": "2025-08-01 9:30|2025-08-01T09:30:00|2025-08-01 9:30 CST"
    "|2025-08-01T09:30:00+8:00|2025-08-01 T09:30",
    "2025-08-01T09:30:00-04:00": "2025-08-01T09:30-04:00|2025-08-01 09:30:00 -0400"
    "|Aug 1 2025 9:30am EDT|2025-08-01 09:30 America/New_York|2025-08-01 09:30 UTC-4",
    "2025-08-01T09:30:00+00:00": "20250801T093000Z|2025-08-01 09:30 UTC|20250801T0930Z"
    "|2025-08-01 09:30:00 +0000 UTC|2025-08-01T09:30:00+00:00Z|01/Aug/2025:09:30:00 +0000",
    "2025-08-01T09:30:00+02:00": "2025-08-01T09:30:00+02:00[Europe/Paris]|1 août 2025 09:30 CEST"
    "|Fri Aug 01 2025 09:30:00 GMT+0200 (Central European Summer Time)|2025-08-01 09:30 Paris time",
    "2027-01-05T08:00:00+08:00": "1799107200|1799107200000|1799107200000000000",
    "2027-01-05T08:00:00.25+08:00": "1799107200.25|1799107200250",
    "2025-08-01T09:30:00.123456789+08:00": "2025-08-01 09:30:00.123456789",
    "1850-01-01T01:54:17+00:00": "1850-01-01 10:00",  # Shanghai was then 8:05:43 ahead
}
TIMES = {
    "15:30:00": "15:30|3:30pm|下午三点半|in 5.5 hours|tomorrow at 3:30 pm",
    "15:30:00+08:00": "北京时间15:30|15:30 +08:00",
    "00:00:00": "midnight|12am",
    "15:00:00+00:00": "15:00 UTC",
}
DURATIONS = {
    "PT1H30M": "1.5 hours|1h30m|an hour and a half|一个半小时|01:30:00|PT1.5H|1h30|1 hr and 30 min",
    "PT90M": "90 minutes|ninety mins|九十分钟",
    "P2W": "2 weeks|a fortnight|两个星期",
    "P17D": "两周三天|2 weeks, 3 days",
    "PT1H0M5S": "1 hour 5 sec",
    "P1Y6M": "一年半|1.5 years|1 year 2 quarters",
    "PT0S": "0 seconds",
}
TABLES = {"date": DATES, "date-time": DATE_TIMES, "time": TIMES, "duration": DURATIONS}
REFUSED = {
    "date": "2025-13-01|2025-02-30|0000-1-1|N/A||5|may|2025-08|next week|上个月|3 days|3天"
    "|YYYY-MM-DD|May 3-5|3-5 May|2027 - today|周一到周五|三四天后|2-3 days ago|two twenty days ago"
    "|1,000 days ago|15日前|2018年以前|前3天|3天内|农历八月十五|in 3 business days|before Friday"
    "|every Monday|the 3 days after Friday|the day after|a week ago Friday|3 ago|next May 5"
    "|tomorrow (2027-01-08)|tomorrow at 99:99|tomorrow at|fifth Monday of next month|13/05/30"
    "|in 99999999 years|半个月后|in 3M|2²/1/2025|1735689600|Friday 13th|2025-08-01T23:00:00-05:00"
    "|second|first|上上周的今天|2027-W01-2|前日|後日|明日から|hace 2-3 días"
    "|до завтра|1 listopada 2025"
    "|la semana pasada|कल|more|most|set|no tomorrow|end of this week|Friday of Q1",
    "date-time": "tomorrow at 5|tomorrow 9:30|周三三点|tomorrow morning|tomorrow 3-5pm|9am|今晚1点"
    "|明天夜里5点|明天凌晨12点|2025-08-01 10:00-11:00|tomorrow 10 to 5pm|Friday at midnight"
    "|in 2 hours at 5pm|2 hours after tomorrow|明天下午3点前|2025-08-01 13:00 am|2025-08-01 24:30"
    "|tomorrow 8am in the evening|2025-08-01 3pm EST|2025-08-01 3pm IST|tomorrow 9am PST"
    "|2025-08-01 10:00 Mars/Olympus|2025-08-01 10:00 +25:00|9999-12-31 24:00"
    "|2025-08-01-05:00|- Aug 2|2027010514|2025-08-01T09:30:00+08:00Z|13800138000"
    "|2025-08-01T09:30:00+01:00[Europe/Paris]",
    "time": "5|9:30|24:00|25:00|tomorrow|3 days ago|morning",
    "duration": "3|1:30|2-3 days|3 days ago|half a month|3 days 2 days|-1h|6M|1y6m|a few days"
    "|P1T30M|一1小时",
}


@pytest.mark.parametrize(
    ("format", "text", "value"),
    [(format, *case) for format, table in TABLES.items() for case in cases(table)],
)
def test_text_with_one_reading_is_repaired_once(format, text, value):
    assert read(text, format) == value
    again = check(value, format)
    assert again.ok
    assert not again.repairs


@pytest.mark.parametrize(("text", "format"), cases(REFUSED))
def test_other_text_is_refused(text, format):
    assert read(text, format) is None


@pytest.mark.parametrize(
    ("text", "format", "reason"),
    [
        ("03/04/2025", "date", "It could be 3 April 2025 or 4 March 2025. Today is Wednesday"),
        ("Friday 2027-01-04", "date", "4 January 2027 is a Monday."),
        ("23/08/45", "date", "leaves the century open"),
        ("tomorrow at 5", "date-time", "It could be 05:00 or 17:00."),
        ("tomorrow " * 100_000, "date", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_says_what_is_open(text, format, reason):
    assert reason in check(text, format).text


def test_a_repair_names_the_zone_and_what_it_dropped():
    assert "Asia/Shanghai, without the time" in check("tomorrow at 5pm").text


@pytest.mark.parametrize(
    ("text", "past", "future"),
    [
        ("Friday", "2027-01-01", "2027-01-08"),
        ("Wednesday", "2027-01-06", "2027-01-06"),
        ("8月1日", "2026-08-01", "2027-08-01"),
        ("the 31st", "2026-12-31", "2027-01-31"),
        ("Feb 29", "2024-02-29", "2028-02-29"),
    ],
)
def test_prefer_settles_what_is_open(text, past, future):
    assert [read(text, prefer=side) for side in ("past", "future", None)] == [past, future, None]


@pytest.mark.parametrize(
    ("text", "order", "value"),
    [
        ("03/04/2025", "DMY", "2025-04-03"),
        ("03/04/2025", "MDY", "2025-03-04"),
        ("03/04/2025", "YMD", None),
        ("03/04/25", "YMD", "2003-04-25"),
        ("13/04/2025", "MDY", "2025-04-13"),
        ("2025/03/04", "DMY", "2025-03-04"),
        ("3/4", "DMY", "2027-04-03"),
    ],
)
def test_date_order_settles_digits(text, order, value):
    assert read(text, date_order=order) == value


def test_this_weekday_is_open_once_it_has_passed():
    days = [read("this Monday", prefer=side) for side in ("past", "future", None)]
    assert days == ["2027-01-04", "2027-01-11", None]


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        ("last week|上周|2026-W53|la semana pasada|先週", "2026-12-28", "2027-01-03"),
        ("this weekend|本周末", "2027-01-09", "2027-01-10"),
        ("this month|2027-01|January|1/2027|2027年1月", "2027-01-01", "2027-01-31"),
        ("February|Feb 2026|last February", "2026-02-01", "2026-02-28"),
        (
            "last quarter|Q4|2026-Q4|the fourth quarter of 2026|去年第四季度",
            "2026-10-01",
            "2026-12-31",
        ),
        ("2026|last year|去年", "2026-01-01", "2026-12-31"),
        ("the last 7 days|past week|in the last week|最近7天|过去一周", "2026-12-30", "2027-01-06"),
        ("the next 3 days|未来三天", "2027-01-06", "2027-01-09"),
    ],
)
def test_a_period_is_read_only_for_a_clear_start_or_end(texts, first, last):
    for text in texts.split("|"):
        names = ("since", "end_date_from", "date_to", "when", "before", "start_after")
        days = [read(text, name=name, prefer="past") for name in names]
        assert days == [first, first, last, None, None, None], text


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("since", "last week", "2026-12-28T00:00:00+08:00"),
        ("until", "last week", "2027-01-03T23:59:59+08:00"),
        ("since", "the last 24 hours", "2027-01-05T10:00:00+08:00"),
        ("since", "since Monday", "2027-01-04T00:00:00+08:00"),
        ("start", "上个月以来", "2026-12-01T00:00:00+08:00"),
        ("due_at", "by Friday", "2027-01-08T23:59:59+08:00"),
        ("before", "before March 1 2027", "2027-03-01T00:00:00+08:00"),
        ("before", "start of last month", "2026-12-01T00:00:00+08:00"),
        ("since", "until today", None),
        ("until", "since today", None),
        ("since", "last week at 5pm", None),
    ],
)
def test_the_name_says_which_moment_is_meant(name, text, value):
    prefer = "future" if name == "due_at" else None
    assert read(text, "date-time", name=name, prefer=prefer) == value


@pytest.mark.parametrize("text", ["24:00", "midnight", "晚上12点"])
def test_midnight_ends_a_day_at_its_end(text):
    assert read(text, "time", name="end_time") == "23:59:59"


def test_a_default_in_words_is_worked_out_at_each_call():
    source = manifest("date-time")
    source["tools"]["look"]["params"]["when"]["default"] = "1 hour ago"
    times = [WEDNESDAY]
    box = Toolbox.load(source, clock=lambda: times[-1])
    result = box.check("look", {})
    assert result.arguments == {"when": "2027-01-06T09:00:00+08:00"}
    assert "left out" in result.text
    times.append(WEDNESDAY + timedelta(days=1))
    assert "when=2027-01-07T09" in box.preview("look", {}).text
    assert box.check("look", result.arguments).arguments == result.arguments


@pytest.mark.parametrize(
    "name", ["until", "to", "endTime", "date_to", "ENDDATE", "timeMax", "due_on", "expiresAt"]
)
def test_a_day_for_an_end_is_its_last_moment(name):
    assert read("tomorrow", "date-time", name=name) == "2027-01-07T23:59:59+08:00"
    assert read("tomorrow 5pm", "date-time", name=name) == "2027-01-07T17:00:00+08:00"
    assert read("tomorrow", "date", name=name) == "2027-01-07"


@pytest.mark.parametrize("name", ["since", "sendAt", "weekend_start", "photo_time", "before"])
def test_a_day_is_its_first_moment(name):
    assert read("tomorrow", "date-time", name=name) == "2027-01-07T00:00:00+08:00"


@pytest.mark.parametrize(
    ("zone", "now", "text", "value"),
    [
        (NEW_YORK, "2027-03-13T12:00-05:00", "in 24 hours", "2027-03-14T13:00:00-04:00"),
        (NEW_YORK, "2027-03-13T12:00-05:00", "in 1 day", "2027-03-14T12:00:00-04:00"),
        (NEW_YORK, "2027-03-13T12:00-05:00", "tomorrow 2:30am", None),
        (NEW_YORK, "2027-11-06T12:00-04:00", "tomorrow 1:30am", None),
        (NEW_YORK, "2027-11-06T12:00-04:00", "tomorrow 1:30am EST", "2027-11-07T01:30:00-05:00"),
        (NEW_YORK, "2027-11-07T01:30-04:00", "in 1 hour", "2027-11-07T01:30:00-05:00"),
        (NEW_YORK, "2027-11-07T01:30-05:00", "now", "2027-11-07T01:30:00-05:00"),
        (NEW_YORK, "2027-01-07T03:00+00:00", "today", "2027-01-06T00:00:00-05:00"),
        ("America/Sao_Paulo", "2018-11-03T12:00-03:00", "tomorrow", "2018-11-04T01:00:00-02:00"),
        ("UTC", "2027-01-31T08:00+00:00", "in a month", "2027-02-28T08:00:00+00:00"),
    ],
)
def test_clocks_and_calendars(zone, now, text, value):
    assert read(text, "date-time", timezone=zone, now=datetime.fromisoformat(now)) == value


def test_any_written_date_reads_back():
    rng = random.Random(1)
    forms = ["%Y/%m/%d", "%Y%m%d", "%d %B %Y", "%A, %b %d, %Y", "%Y年%m月%d日", "%d-%b-%Y"]
    for _ in range(300):
        day = date(1900, 1, 1) + timedelta(rng.randrange(70_000))
        assert read(day.strftime(rng.choice(forms))) == day.isoformat()


def test_digits_are_never_read_in_the_wrong_order():
    rng = random.Random(2)
    for _ in range(300):
        day = date(1950, 1, 1) + timedelta(rng.randrange(30_000))
        text = day.strftime(rng.choice(["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%y-%m-%d"]))
        value = read(text, prefer="past")
        assert value is None or value[2:] == day.isoformat()[2:], text


def test_hours_are_elapsed_time():
    rng = random.Random(3)
    for _ in range(100):
        hours = rng.randrange(1, 9000)
        value = datetime.fromisoformat(read(f"in {hours} hours", "date-time", timezone=NEW_YORK))
        assert value.astimezone(UTC) - WEDNESDAY == timedelta(hours=hours)
        assert value.utcoffset() == value.astimezone(ZoneInfo(NEW_YORK)).utcoffset()


def test_a_jumble_is_refused_or_repaired_to_a_valid_value():
    rng = random.Random(4)
    texts = [text for table in TABLES.values() for text, _ in cases(table)]
    repaired = 0
    for _ in range(1500):
        first, second, format = rng.choice(texts), rng.choice(texts), rng.choice(list(TABLES))
        text = first[: rng.randrange(len(first) + 1)] + second[rng.randrange(len(second)) :]
        if (value := read(text, format)) is not None:
            repaired += 1
            assert read(value, format) == value, text
    assert repaired > 10


def test_english_and_chinese_do_not_import_dateparser():
    program = f"""
import sys
from reach_manifest import Toolbox
box = Toolbox.load({manifest("date")!r})
assert box.check("look", {{"when": "2027-01-06"}}).ok
assert "reach_manifest.repair.dates" not in sys.modules
assert all(box.check("look", {{"when": text}}).ok for text in ("tomorrow", "下周三"))
assert "dateparser" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def check_range(start, end, prefer, names=("start", "end"), **keywords):
    schema = {"type": "string", "format": "date-time", "prefer": prefer} | keywords
    return probe.check(dict.fromkeys(names, schema), dict(zip(names, (start, end), strict=True)))


@pytest.mark.parametrize("keywords", [{}, {"inferred": True, "wire_format": "unix"}])
@pytest.mark.parametrize(
    ("start", "end", "prefer"),
    [
        ("Monday", "Friday", "past"),
        ("Monday", "Friday", "future"),
        ("December 28", "January 10", "past"),
        ("tomorrow 3pm", "4pm", "future"),
        ("2027-01-07T15:00:00Z", "in 1 hour", "future"),
        ("March 3 2025", "March 9", "past"),
        ("March 3", "March 9 2028", "future"),
        ("12月3日", "5号", "past"),
        ("上周一", "周二", "past"),
        ("yesterday 8am", "9am", "past"),
        ("tomorrow 3pm", "tomorrow 4pm PT", "future"),
    ],
)
def test_a_start_and_an_end_are_not_read_as_unrelated_dates(start, end, prefer, keywords):
    assert "Give both in full." in check_range(start, end, prefer, **keywords).error.message


@pytest.mark.parametrize(
    ("start", "end", "prefer"),
    [
        ("Friday", "Monday", "future"),
        ("last week", "last week", "past"),
        ("December 1", "Monday", "past"),
        ("December 28", "January 5", "past"),
        ("2020-01-01", "today", "past"),
        ("25/12/2020", "25/12/2024", "past"),
        ("3pm", "4pm", "future"),
        ("January 7", "the 31st", "future"),
        ("yesterday 10pm", "2am", "past"),
        ("tomorrow 3pm PT", "tomorrow 4pm PT", "future"),
        ("2027-02-01T00:00:00Z", "2027-01-01T00:00:00Z", "past"),  # valid, so not ours to judge
    ],
)
def test_a_range_with_one_reading_is_read(start, end, prefer):
    assert check_range(start, end, prefer).ok


@pytest.mark.parametrize(
    ("names", "is_range"),
    [
        (("issued__gte", "issued__lt"), True),
        (("since", "before"), True),
        (("startDate", "due_on"), True),
        (("check_in", "checkout"), True),
        (("created_after", "updated_before"), False),
        (("start1", "end2"), False),
    ],
)
def test_names_say_which_dates_form_a_range(names, is_range):
    assert check_range("tomorrow", "yesterday", "past", names).ok != is_range


def test_a_valid_range_is_left_alone_beside_a_repair():
    day = {"type": "string", "format": "date"}
    given = {"since": "2027-02-01", "until": "2027-01-01", "paid": "today"}
    assert probe.check(dict.fromkeys(given, day), given).ok


def test_todays_weekday_is_open_once_its_time_has_passed():
    assert "today or next week" in check("Wednesday 9am", "date-time").text
    assert read("Wednesday 5pm", "date-time") == "2027-01-06T17:00:00+08:00"
    assert read("Wednesday 5pm", "date-time", name="since", prefer="past") is None


@pytest.mark.parametrize("text", ["within 10 days", "十天之内"])
def test_within_a_length_of_time_is_a_deadline_or_a_start(text):
    assert read(text, name="due_on") == "2027-01-16"
    assert read(text, name="since", prefer="past") == "2026-12-27"
    assert read(text, name="start") is None


@pytest.mark.parametrize(
    ("layout", "text", "sent"),
    [
        ("%Y-%m", "last month", "2026-12"),
        ("%Y-%m", "2026-11", "2026-11"),
        ("%Y", "去年", "2026"),
        ("%Y-%m", "last quarter", None),
        ("%Y%m%d", "last month", None),
    ],
)
@pytest.mark.parametrize("inferred", [False, True])
def test_a_period_will_do_if_the_api_gets_no_more_of_it(layout, text, sent, inferred):
    schema = {"type": "string", "format": "date", "wire_format": layout, "inferred": inferred}
    result = probe.toolbox({"x": schema}, http="GET /").preview("find_orders", {"x": text})
    assert re.findall(r"\?x=(\S+)", result.text) == ([sent] if sent else [])


@pytest.mark.parametrize(
    ("text", "prefer", "says"),
    [
        ("10 days", "future", 'add "from now".'),
        ("5 days", "past", 'add "ago".'),
        ("三天", None, "add 前 or 后."),
        ("in 3 business days", "future", '"business days" is not understood.'),
    ],
)
def test_a_refusal_asks_for_words_again_and_says_what_they_lack(text, prefer, says):
    refusal = check(text, "date-time", prefer=prefer).text
    assert ("in plain words" in refusal, says in refusal, "YYYY" in refusal) == (True, True, False)


def test_a_refusal_asks_for_a_layout_where_the_schema_did():
    schema = {"type": "string", "format": "date", "maxLength": 10}
    assert "YYYY-MM-DD" in probe.check({"x": schema}, {"x": "10 days"}).text
