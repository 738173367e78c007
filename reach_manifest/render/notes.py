"""Our own words to the model, in a form that an API's text cannot take."""

import re
from collections.abc import Sequence

from reach_manifest.core.text import clip, one_line

_LOOKALIKE = re.compile(r"\[(?=[^\w\n\[]{0,8}note\b\s?[:：])", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")


def note(text: str) -> str:
    return f"[Note: {one_line(_CONTROL.sub(' ', ' '.join(text.split())))}]"


def defuse(text: str) -> str:
    """Free text, unable to drive a terminal or to open a note."""
    text = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))
    return _LOOKALIKE.sub("(", one_line(text))


def footer(notes: Sequence[str], room: int) -> str:
    """The notes, each on a new line. When they overflow, the longest give way."""
    lines = [f"\n{note(text)}" for text in notes]
    if sum(map(len, lines)) > room:
        by_length = sorted(range(len(lines)), key=lambda index: len(lines[index]))
        for done, index in enumerate(by_length):
            share = room // (len(lines) - done)
            if len(lines[index]) > share:
                lines[index] = clip(lines[index], share - 1) + "]" if share > 10 else ""
            room -= len(lines[index])
    return "".join(lines)
