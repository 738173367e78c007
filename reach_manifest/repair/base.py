"""What a reader of sloppy text gives back: a sensible reading, or why there is none."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Candidate:
    value: Any
    note: str = ""  # what the reading rests on, such as the time zone
    notable: bool = False  # more than the spelling changed, so the model is told


class Unreadable(Exception):
    """The text has no reading, or several. The message, if any, is a sentence for the model."""
