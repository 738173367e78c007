"""Problems in a user's file, as values that can all be reported in one pass."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.text import split_camel_case

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnostic:
    rule: str
    message: str
    severity: Severity = "error"
    file: str = ""
    path: DataPath = ()
    # Finding a line means parsing the file again, so it waits until someone asks.
    locate: Callable[[], tuple[int, int] | None] = field(
        default=lambda: None, compare=False, repr=False
    )

    @property
    def line(self) -> int:
        return (self.locate() or (1, 1))[0]

    @property
    def column(self) -> int:
        return (self.locate() or (1, 1))[1]

    def as_dict(self) -> dict[str, Any]:
        keys = ("file", "line", "column", "rule", "severity", "message")
        return {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        inside = self.locate() or ([dotted(self.path)] if self.path else [])
        place = ":".join(str(part) for part in (self.file, *inside) if part)
        return f"{place}{': ' if place else ''}{self.severity}: {self.message} [{self.rule}]"


class ManifestError(ValueError):
    """A source cannot be loaded. `diagnostics` holds every reason."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def raise_errors(diagnostics: Iterable[Diagnostic]) -> None:
    """Raise them all as one `ManifestError`, unless there are only warnings."""
    if errors := [found for found in diagnostics if found.severity == "error"]:
        raise ManifestError(*errors)


def dotted(path: Iterable[str | int]) -> str:
    """Spell a path as `items[0].price`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def nearest(
    word: str, options: Iterable[str], *, limit: int = 3, likeness: float = 0.6
) -> list[str]:
    """The options that look most like the word, for a person to judge. See `near_misses`."""
    from difflib import get_close_matches

    by_fold = {option.casefold(): option for option in options}
    matches = get_close_matches(word[:100].casefold(), by_fold, limit, likeness)
    return [by_fold[match] for match in matches]


def did_you_mean(word: str, options: Iterable[str], *, limit: int = 1) -> str:
    """A sentence to append to a message, or nothing when no option is close."""
    close = " or ".join(f"`{match}`" for match in nearest(word, options, limit=limit))
    return f" Did you mean {close}?" if close else ""


def near_misses(word: str, options: Iterable[str], *, by_words: bool = False) -> list[str]:
    """The options of which the word is a misspelling or another form, the closest first.

    A model takes whatever it is offered, so this is stricter than `nearest`: `inactive` is not
    near `active`, nor `max_price` near `min_price`, nor `5 minutes` near `45 minutes`. With
    `by_words`, which suits names, one may also be the other with words added: `order_id`, `order`.
    """
    given = _parts(word[:100])

    def is_near(option: str) -> bool:
        fewer, more = sorted((given, _parts(option)), key=len)
        if len(fewer) == len(more):
            return all(map(_is_same_word, fewer, more))
        if by_words and all(any(_is_same_word(a, b) for b in more) for a in fewer):
            return True
        return "".join(fewer).removesuffix("s") == "".join(more).removesuffix("s")

    close = [option for option in options if given and _parts(option) and is_near(option)]
    return sorted(close, key=lambda option: -_likeness(word[:100].lower(), option.lower()))


def _parts(name: str) -> list[str]:
    """The words, numbers and signs of a name."""
    return re.findall(r"[^\W\d_]+|\d+|^-|[+<>=!]", split_camel_case(name).casefold())


def _is_same_word(one: str, other: str) -> bool:
    """Whether two words differ by a slip or an ending. Another start often reverses the meaning."""
    short, long = sorted((one, other), key=len)
    if short == long or short[0] != long[0] or not short.isalpha():
        return short == long
    if len(short) >= 3 and (long.startswith(short) or sorted(short) == sorted(long)):
        return long != f"{short}less"
    return _likeness(short, long) >= 0.8


def _likeness(one: str, other: str) -> float:
    from difflib import SequenceMatcher

    return SequenceMatcher(None, one, other).ratio()
