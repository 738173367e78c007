"""An answer's headers, and what they say about calling again."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any


class Headers(dict[str, str]):
    """Names are kept in lower case, and found in any case."""

    __slots__ = ()

    @classmethod
    def of(cls, pairs: Iterable[tuple[bytes, bytes]]) -> "Headers":
        """The values of a repeated header are joined with commas."""
        headers: dict[str, str] = {}
        for raw_name, raw in pairs:
            name, value = raw_name.decode("latin-1").lower(), raw.decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return cls(headers)

    def __missing__(self, name: str) -> str:
        if name not in self:
            raise KeyError(name)
        return self[name.lower()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


_COOKIE = re.compile(r"(?:^|, )([^=;,\s]+)=([^;,]*)")


def cookies_in(headers: Mapping[str, str]) -> dict[str, str]:
    """The cookies that an answer sets."""
    return dict(_COOKIE.findall(headers.get("set-cookie", "")))


_LONGEST = 1e9  # any more, and it could not be rounded or slept
_EPOCH_SECONDS = 1e9  # a reset above this is a moment, and one below it a delay
_RESET = re.compile(r"(x-)?(\w+-)?rate-?limit-reset(-after)?")
_REMAINING = re.compile(r"(x-)?(\w+-)?rate-?limit-remaining")
_STANDARD_RESET = re.compile(r"\b(?:t|reset)=(\d+)")  # in the IETF's `RateLimit` header


def asked_wait(headers: Mapping[str, str], *, is_limited: bool = False) -> float | None:
    """The seconds that a server asks for. If it `is_limited`, the limit's reset counts too."""
    readings: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", _until_http_date),
    ]
    if is_limited:
        for name in filter(_RESET.fullmatch, headers):
            readings += (name, _until_reset), (name, _until_http_date), (name, _until_iso_date)
        readings.append(("ratelimit", lambda text: max(map(float, _STANDARD_RESET.findall(text)))))
    for name, read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read(headers[name])) >= 0:
                return min(seconds, _LONGEST)
    return None


def _until(moment: float) -> float:
    return max(moment - time.time(), 0)


def _until_http_date(text: str) -> float:
    from email.utils import parsedate_to_datetime

    return _until(parsedate_to_datetime(text).timestamp())


def _until_iso_date(text: str) -> float:
    return _until(datetime.fromisoformat(text).timestamp())


def _until_reset(text: str) -> float:
    value = float(text)
    if value < _EPOCH_SECONDS:
        return value
    return _until(value / 1000 if value > _EPOCH_SECONDS * 1000 else value)


def is_out_of_quota(headers: Mapping[str, str]) -> bool:
    return any(headers[name].strip() == "0" for name in filter(_REMAINING.fullmatch, headers))


def should_retry(headers: Mapping[str, str]) -> bool | None:
    """What a header such as Stripe's `Stripe-Should-Retry` says, if there is one."""
    said = next((headers[name] for name in headers if name.endswith("should-retry")), "")
    return {"true": True, "false": False}.get(said.strip().lower())
