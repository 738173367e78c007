"""Fit data to a budget of characters, at whole rows and fields, with a note on every cut."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.result import Note
from reach_manifest.core.text import clip, quoted
from reach_manifest.render.layout import INDENT, MAX_DEPTH, format_key, lay_out
from reach_manifest.render.links import OwnLinks
from reach_manifest.render.notes import Rendered, defuse, footer

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHORT_TEXT = 200


@dataclass(frozen=True, slots=True)
class Cut:
    path: DataPath
    shown: int
    total: int  # 0 when it is not known: a summary stops as soon as it is too long
    unit: str
    missing: tuple[str, ...] = ()  # the first few fields that were left out
    from_end: bool = False

    def __str__(self) -> str:
        place = f" of `{clip(jmespath_of(self.path), 60)}`" if self.path else ""
        names = ", ".join(clip(format_key(name), 24) for name in self.missing)
        more = ", …" if self.total - self.shown > len(self.missing) else ""
        missing = f" (not {names}{more})" if names else ""
        amount = f"{self.shown} of {self.total}" if self.total else f"the first {self.shown}"
        if self.from_end:
            amount = f"the last {amount}"
        return f"{amount} {self.unit}{place}{missing}"


def jmespath_of(path: DataPath) -> str:
    def spell(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return f".{step if _IDENTIFIER.fullmatch(step) else quoted(step[:100])}"

    return "".join(map(spell, path)).removeprefix(".")


def largest_fit(limit: int, attempt: Callable[[int], str | None]) -> tuple[int, str]:
    """The largest count up to `limit` for which `attempt` gives text, and that text.

    It gallops up from one, so no attempt is much larger than the one that is kept.
    """
    attempt = cache(attempt)
    fits, fails = 0, 1
    while fails <= limit and attempt(fails) is not None:
        fits, fails = fails, fails * 4
    between = range(fits + 1, min(fails, limit + 1))
    count = fits + bisect_left(between, True, key=lambda n: attempt(n) is None)
    return count, (attempt(count) or "") if count else ""


class Truncator:
    """Fits one answer. The field at `focus` is never dropped to make room for another."""

    def __init__(
        self, links: OwnLinks | None, focus: DataPath = (), from_end: bool = False
    ) -> None:
        self._links = links
        self._from_end = from_end
        self._focus = focus
        self.cuts: list[Cut] = []

    def text(self, text: str, room: int) -> str:
        """Free text, cut at the end of a line where there is one near."""
        count, shown = largest_fit(
            min(len(text), room), lambda n: _within(defuse(self._part(text, n)), room)
        )
        if count == len(text):
            return shown
        # Counted from the side that is kept.
        kept = self._part(text, count)[:: -1 if self._from_end else 1]
        if (line_end := kept.rfind("\n", count * 3 // 4)) > 0:
            count, shown = line_end, defuse(self._part(text, line_end))
        self._cut((), count, len(text) if self._from_end else 0, "characters")
        return shown

    def _part(self, whole: Any, count: int) -> Any:
        return whole[len(whole) - count :] if self._from_end else whole[:count]

    def _cut(self, path: DataPath, shown: int, total: int, unit: str) -> None:
        self.cuts.append(Cut(path, shown, total, unit, from_end=self._from_end))

    def fit(self, value: Any, room: int, path: DataPath = (), pad: str = "") -> str:
        key = path[-1] if path and isinstance(path[-1], str) else None

        def attempt(part: Any) -> str | None:
            return lay_out(part, room, self._links, key, pad)

        if (text := attempt(value)) is not None:
            return text
        if isinstance(value, str):
            marked = "…{}" if self._from_end else "{}…"
            count, text = largest_fit(
                min(len(value), room), lambda n: attempt(marked.format(self._part(value, n)))
            )
            self._cut(path, count, len(value), "characters")
            return text
        if not isinstance(value, list | dict) or not value:
            self.cuts.append(Cut(path, 0, 1, "values"))
            return ""
        is_list = isinstance(value, list)
        if (
            is_list
            and (rows := largest_fit(len(value) - 1, lambda n: attempt(self._part(value, n))))[0]
        ):
            self._cut(path, rows[0], len(value), "rows")
            return rows[1]
        heading = f"{pad}{format_key(key)}{' (1 row)' if is_list else ''}:\n" if key else ""
        room, pad = room - len(heading), pad + (INDENT if key else "")
        if room < 20 or len(path) > MAX_DEPTH:
            self.cuts.append(Cut(path, 0, len(value), "rows" if is_list else "fields"))
            return ""
        if isinstance(value, dict):
            return heading + self._fields(value, room, path, pad)
        if len(value) > 1:
            self._cut(path, 1, len(value), "rows")
        index = len(value) - 1 if self._from_end else 0
        return heading + self.fit(value[index], room, (*path, index), pad)

    def _fields(self, record: dict[Any, Any], room: int, path: DataPath, pad: str) -> str:
        """Short fields come first, since a total or a cursor often follows a long list."""
        fields = {str(key): value for key, value in islice(record.items(), room // 4)}
        on_the_way = len(path) < len(self._focus) and self._focus[: len(path)] == path
        focus = self._focus[len(path)] if on_the_way else None
        if focus in record:
            fields.setdefault(str(focus), record[focus])
        texts: dict[str, str] = {}
        large: list[str] = []
        left, fair = room, room // 4
        for key in sorted(fields, key=lambda k: (k != focus, not _is_short(fields[k]))):
            text = lay_out(fields[key], fair, self._links, key, pad, record)
            if (left := left - (fair if text is None else len(text) + 1)) < 0:
                break
            if text is None:
                large.append(key)
            else:
                texts[key] = text
        if (count := len(texts) + len(large)) < len(record):
            missing = (key for key in map(str, record) if key not in texts and key not in large)
            self.cuts.append(Cut(path, count, len(record), "fields", tuple(islice(missing, 4))))
        # The large ones share what is left. Those that need less than their share go first.
        room -= sum(len(text) + 1 for text in texts.values())
        share = room // max(len(large), 1)
        large.sort(key=lambda key: lay_out(fields[key], share, self._links, key, pad) is None)
        for done, key in enumerate(large):
            texts[key] = self.fit(fields[key], room // (len(large) - done) - 1, (*path, key), pad)
            room -= len(texts[key]) + 1
        return "\n".join(filter(None, map(texts.get, fields)))


def _is_short(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _SHORT_TEXT
    return not isinstance(value, list | dict)


def _within(text: str, room: int) -> str | None:
    return text if len(text) <= room else None


_LINKS_LEFT_OUT = Note("The API's links to itself are left out.")
_USUAL_NOTES = 240
_CUTS_ROOM = 300

# Given how many rows were shown, or None for all of them, gives the notes on how to go on.
Continuation = Callable[[int | None], list[Note]]


def in_full(shown: Any, room: int, links: OwnLinks | None) -> str | None:
    """Text or data with nothing cut, or None if that does not fit."""
    if not isinstance(shown, str):
        text = lay_out(shown, room, links)
        if text == "" and links:
            links.spare()  # they are all that the answer holds
            return lay_out(shown, room, links)
        return text
    if len(shown) > room:
        return None
    return text if len(text := defuse(shown)) <= room else None


def compose(
    shown: Any,
    budget: int,
    *,
    links: OwnLinks | None = None,
    notes: Sequence[Note] = (),
    advice: str = "",
    rows_at: DataPath | None = None,
    go_on: Continuation = lambda count: [],
    from_end: bool = False,
) -> Rendered:
    """Lay out text or data, and cut it if that does not fit beside its notes.

    `advice` says how to get what was cut. A cut in the list at `rows_at` is for `go_on` to tell.
    With `from_end`, it is the end of a text or a list that is kept.
    """

    def with_notes(body: str, late_notes: list[Note], *, truncated: bool) -> Rendered:
        hidden = [_LINKS_LEFT_OUT] if links and links.found else []
        every = (*notes, *late_notes, *hidden)
        return Rendered(data=shown, body=body, budget=budget, notes=every, truncated=truncated)

    if (body := in_full(shown, budget, links)) is not None:
        whole = with_notes(body, go_on(None), truncated=False)
        if len(body) + len(footer(whole.notes, budget)) <= budget:
            return whole
    # The notes on a cut are known only after it, so room for them is guessed, then corrected.
    reserved, most_reserved = len(footer(notes, budget)) + _USUAL_NOTES, budget * 3 // 4
    while True:
        room = budget - min(reserved, most_reserved)
        truncator = Truncator(links, rows_at or (), from_end)
        body = truncator.text(shown, room) if isinstance(shown, str) else truncator.fit(shown, room)
        late_notes = go_on(None if rows_at is None else _rows_shown(truncator.cuts, rows_at))
        if cuts := "; ".join(str(cut) for cut in truncator.cuts if cut.path != rows_at):
            late_notes.append(Note(f"Cut to fit, showing {clip(cuts, _CUTS_ROOM)}.", "cut", advice))
        cut = with_notes(body, late_notes, truncated=bool(truncator.cuts))
        needed = len(footer(cut.notes, budget))
        if len(body) + needed <= budget or reserved >= most_reserved:
            return cut
        reserved = needed + 20


def _rows_shown(cuts: list[Cut], path: DataPath) -> int | None:
    for cut in cuts:
        if cut.path == path or (not cut.shown and cut.path == path[: len(cut.path)]):
            return max(cut.shown, 1)  # a row that can never fit must not stop the reading
    return None
