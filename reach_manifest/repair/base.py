"""What all of repair shares: a possible meaning of a value, the reasons for none, and limits."""

from dataclasses import dataclass
from typing import Any

from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import dotted
from reach_manifest.core.jsondata import DataPath, NotJson, TooLarge, to_json
from reach_manifest.core.result import Failure
from reach_manifest.core.text import echo


@dataclass(frozen=True, slots=True)
class Candidate:
    """A value that a model may have meant."""

    value: Any
    note: str = ""  # what it rests on, such as the time zone
    notable: bool = False  # more than the spelling changed, so the model is told


class Unreadable(Exception):
    """The text has no meaning, or several. The message, if any, is a sentence for the model."""


class Ambiguous(Unreadable):
    """Every word of the text is understood, and it still does not settle on one value."""


def as_arguments(value: object, limits: Limits, path: DataPath = ()) -> Any:
    """Copy what a caller passed at `path` as JSON data, or raise the `Failure` that refuses it."""
    depth = limits.argument_depth - len(path)
    try:
        return to_json(value, depth=depth, size=limits.argument_bytes)
    except TooLarge as error:
        if error.limit == "size":
            raise too_large(limits) from None
        raise too_deep(f"more than {limits.argument_depth} levels deep") from None
    except NotJson as error:
        path += error.path
        place = f"`{echo(dotted(path), 200)}`" if path else "The value given"
        raise Failure("invalid_arguments", f"{place} {error.reason}.") from None


def too_large(limits: Limits) -> Failure:
    message = f"The arguments are larger than {limits.argument_bytes:,} bytes."
    return Failure("too_large", message, "Send less in one call.")


def too_deep(how: str) -> Failure:
    return Failure("too_large", f"The arguments are nested {how}.", "Send flatter arguments.")
