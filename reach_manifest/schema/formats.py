"""Values in the layouts that APIs want in place of the standard ones."""

import re
from datetime import UTC, date, datetime, time
from typing import Any

from reach_manifest.core.config import Clock, Settings
from reach_manifest.core.text import strftime
from reach_manifest.core.tool import Schema, Tool

TIME_FORMATS = ("date", "date-time", "time", "duration")
# Under these, a model that keeps to its schema could not write words.
_FIXES_THE_TEXT = frozenset({"enum", "const", "pattern", "minLength", "maxLength"})
_UNITS_PER_SECOND = {"unix": 1, "unix_ms": 1000}


def time_format(schema: Schema) -> str | None:
    """Which of the `TIME_FORMATS` a schema takes, by its `format` or else its `wire_format`."""
    if schema.get("format") in TIME_FORMATS:
        return str(schema["format"])
    layout = schema.get("wire_format", "")
    has_day = bool(re.search("%-?[Yymdbj]", layout))
    has_time = bool(re.search("%-?[HI]", layout))
    if layout in _UNITS_PER_SECOND or (has_day and has_time):
        return "date-time"
    if has_day:
        return "date"
    return "time" if has_time else None


def is_date(schema: Schema) -> bool:
    """Whether a schema takes a date, with or without a time."""
    return time_format(schema) in ("date", "date-time")


def takes_words(schema: Schema) -> bool:
    """Whether a schema is for a date that a model may be asked to give in words."""
    return is_date(schema) and _FIXES_THE_TEXT.isdisjoint(schema)


def knows_zone(tool: Tool, settings: Settings) -> bool:
    """Whether the user's time zone is known: declared, bound, or that of their own machine."""
    return bool(settings.timezone or tool.service.timezone) or not settings.serves_others


def is_in_wire_format(text: str, wire_format: str) -> bool:
    """Whether text is already a date or a time as the API wants it."""
    if wire_format in _UNITS_PER_SECOND:
        return bool(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text))
    try:
        datetime.strptime(text, wire_format.replace("%-", "%"))  # noqa: DTZ007
    except (ValueError, re.error):  # the second is for a layout that repeats a field
        return False
    return True


def in_wire_format(value: Any, wire_format: str, clock: Clock) -> Any:
    """An ISO date, date-time or time as the API wants it."""
    if isinstance(value, list):
        return [in_wire_format(item, wire_format, clock) for item in value]
    if not isinstance(value, str):
        return value
    if value[2:3] == ":":
        moment = datetime.combine(clock.now().date(), time.fromisoformat(value.upper()))
    else:
        moment = datetime.fromisoformat(value.upper())
    moment = moment if moment.tzinfo else moment.replace(tzinfo=clock.zone)
    if wire_format in _UNITS_PER_SECOND:
        return round(moment.timestamp() * 1000) * _UNITS_PER_SECOND[wire_format] // 1000
    is_day = len(value) == len(date.min.isoformat())
    says_utc = wire_format.endswith(("Z", "GMT", "UTC")) and not wire_format.endswith("%Z")
    if not is_day or "%H" in wire_format:
        moment = moment.astimezone(UTC if says_utc else clock.zone)
    return strftime(moment, wire_format)
