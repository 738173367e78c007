"""The finished text: the data, and then our own notes in a form that an API's text cannot take."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from reach_manifest.core.result import Note
from reach_manifest.core.text import clip, one_line

_LOOKALIKE = re.compile(r"\[(?=[^\w\n\[]{0,8}note\b\s?[:：])", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rendered:
    """An answer laid out for the model. Its notes stay data until `text` is asked for."""

    data: Any  # all of it, after `select`
    body: str
    budget: int
    notes: tuple[Note, ...] = ()
    truncated: bool = False

    @property
    def text(self) -> str:
        if not self.notes:
            return self.body
        return (self.body + footer(self.notes, self.budget - len(self.body))).removeprefix("\n")

    @property
    def is_cut(self) -> bool:
        """Whether a part is left out that calling again would not show either."""
        return any(note.kind == "cut" for note in self.notes)

    def advising(self, advice: str | None) -> Self:
        """The same, with other advice on how to get what was cut."""
        notes = (n._replace(advice=advice) if advice and n.kind == "cut" else n for n in self.notes)
        return replace(self, notes=tuple(notes))


def _bracketed(text: str) -> str:
    return f"[Note: {one_line(_CONTROL.sub(' ', ' '.join(text.split())))}]"


def defuse(text: str) -> str:
    """Free text, unable to drive a terminal or to open a note."""
    text = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))
    return _LOOKALIKE.sub("(", one_line(text))


def footer(notes: Sequence[Note], room: int) -> str:
    """The notes, each on a new line. When they overflow, the longest give way."""
    lines = [f"\n{_bracketed(str(note))}" for note in notes]
    if sum(map(len, lines)) > room:
        by_length = sorted(range(len(lines)), key=lambda index: len(lines[index]))
        for done, index in enumerate(by_length):
            share = room // (len(lines) - done)
            if len(lines[index]) > share:
                lines[index] = clip(lines[index], share - 1) + "]" if share > 10 else ""
            room -= len(lines[index])
    return "".join(lines)
