"""Problems in a user's file, as values that can all be reported in one pass."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from reach_manifest.core.jsondata import DataPath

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
    """The options that look most like the word, to offer and never to assume."""
    from difflib import get_close_matches

    by_fold = {option.casefold(): option for option in options}
    matches = get_close_matches(word[:100].casefold(), by_fold, limit, likeness)
    return [by_fold[match] for match in matches]


def did_you_mean(word: str, options: Iterable[str], *, limit: int = 1) -> str:
    """A sentence to append to a message, or nothing when no option is close."""
    close = " or ".join(f"`{match}`" for match in nearest(word, options, limit=limit))
    return f" Did you mean {close}?" if close else ""
