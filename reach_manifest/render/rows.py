"""Show a paged answer up to a whole row, and tell the model how to go on from there."""

from collections.abc import Iterable
from typing import Any

from reach_manifest.core.result import Note, Rows
from reach_manifest.core.rows import Path
from reach_manifest.core.tool import SKIP_ROWS

NOTE_ROOM = 280  # for the note on going on, and the one on links


def continuation(page: Rows, shown: int, fetched: int, *, is_summed: bool = False) -> list[Note]:
    """Say which rows the text has. A summary `is_summed` over all that were fetched."""
    first, last = page.skipped + 1, page.skipped + shown
    more = shown < fetched or page.more
    if not (more or page.skipped or page.start):
        return []
    span = f"This covers rows {first} to {last}"
    if page.start:
        span += f", counted from the given `{page.start}`"
    if not more:
        span += ", the last ones"
    elif page.total:
        span += f" of {page.total}"
    if is_summed:
        end = page.skipped + fetched
        span += f". What is counted or added up from the rows is of rows {first} to {end}"
    advice = f"For more, call again with the same arguments and {SKIP_ROWS}={last}."
    return [Note(f"{span}.", advice=advice if more else "")]


def without(data: Any, paths: Iterable[Path]) -> Any:
    """A copy that lacks these fields, and any object that held nothing else."""

    def drop(holder: Any, path: Path) -> Any:
        if not isinstance(holder, dict) or path[0] not in holder:
            return holder
        if path[1:] and (inner := drop(holder[path[0]], path[1:])):
            return holder | {path[0]: inner}
        return {key: value for key, value in holder.items() if key != path[0]}

    for path in paths:
        data = drop(data, path)
    return data


def leading_part(whole: Any, some: Any, one: Any) -> Any:
    """The part of an output that shows the first rows, or None if it does not go row by row.

    `whole` was made from all the rows, `some` from those first rows alone, and `one` from one.
    """
    if isinstance(whole, str) and isinstance(some, str) and isinstance(one, str):
        return _leading_text(whole, some, one)
    if isinstance(whole, list):
        return some if isinstance(some, list) and whole[: len(some)] == some else None
    if not (isinstance(whole, dict) and isinstance(some, dict) and whole.keys() == some.keys()):
        return None
    part = dict(whole)
    for key, value in whole.items():
        if isinstance(value, list | dict) and value != some[key]:
            part[key] = leading_part(value, some[key], None)
            if part[key] is None:
                return None
    return part


def _leading_text(whole: str, some: str, one: str) -> str | None:
    if whole.startswith(some) and not whole[len(some) : len(some) + 1].isalnum():
        return some
    whole_lines, lines = whole.lstrip("\n").split("\n"), some.split("\n")
    # Lines above and below the rows, such as a count, differ. One row's output has them all.
    spare = one.count("\n")
    same = [
        index
        for index, pair in enumerate(zip(lines, whole_lines, strict=False))
        if pair[0].rstrip() == pair[1].rstrip()
    ]
    if not same or len(lines) - len(same) > spare:
        return None
    # What follows the last line that agrees must be a footer, and no row that would be lost.
    rest = lines[same[-1] + 1 :]
    if not all(map(_is_alike, reversed(rest), reversed(one.split("\n")))):
        return None
    footer = whole.rstrip().split("\n")[-len(rest) :] if rest else []
    if not all(map(_is_alike, rest, footer)):
        return None
    return "\n".join(whole_lines[: same[-1] + 1] + footer)


def _is_alike(line: str, other: str) -> bool:
    """Whether two lines differ only in their numbers."""
    return [c for c in line if c.isalpha()] == [c for c in other if c.isalpha()]
