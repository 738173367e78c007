"""A document's regular expressions, of which many are broken or written for another engine."""

import math
import re
from functools import lru_cache
from typing import Any

_SECONDS = 0.02
_MAX_REPEATS = 100_000


def usable_pattern(pattern: Any) -> str:
    """The pattern as it can be checked, or nothing."""
    if not isinstance(pattern, str):
        return ""
    # A JavaScript literal, slashes and all, would match no value.
    if literal := re.fullmatch(r"/(\^.*|.*\$)/([gimsu]*)", pattern):
        pattern = "" if literal[2].strip("gu") else literal[1]
    return pattern if _compiled(pattern) else ""


def matches(value: str, pattern: str) -> bool:
    try:
        return bool(_compiled(pattern).search(value, timeout=_SECONDS))
    except TimeoutError:
        return False


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import regex

    # The engine unrolls counted repeats, so nested ones can take all the memory there is.
    nested = math.prod(int(count) or 1 for count in re.findall(r"\)\{(\d{1,9})", pattern))
    longest = max(map(int, re.findall(r"[^)]\{(\d{1,12})", pattern)), default=1)
    if nested * (longest or 1) > _MAX_REPEATS:
        return None
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError):
        return None
