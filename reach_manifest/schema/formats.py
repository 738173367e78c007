"""Values in the layouts that APIs want in place of the standard ones."""

from datetime import UTC, date, datetime, time
from typing import Any

from reach_manifest.core.config import Clock

_UNITS_PER_SECOND = {"unix": 1, "unix_ms": 1000}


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
    return moment.strftime(wire_format)
