"""An answer as the text that a model reads: selected, summarised or compacted, within a budget."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

from reach_manifest.core.config import Clock
from reach_manifest.core.result import Answer, Note, Rows, rows_at, with_rows
from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.text import clip, words
from reach_manifest.core.tool import SKIP_ROWS, Http, Tool
from reach_manifest.expressions import ExpressionError, render_template
from reach_manifest.render.budget import compose, in_full, largest_fit
from reach_manifest.render.links import OwnLinks
from reach_manifest.render.notes import Rendered, footer

__all__ = ["ASK_FOR_LESS", "Rendered", "compact", "compose", "render"]

# What an API wraps around its rows: a word of the field's name, and the values that leave the
# answer empty. `status: running` or `total: 15` is something to report, even beside no rows.
_ENVELOPE = {
    "pages?|size|limit|offset|cursor|object|kind|url|request": ".*",
    "count|total|more|incomplete": "0|false",
    "ok|success": "true",
    "status|(err)?(code|msg)|message": "|0+|200|ok|success|成功",
}
_NOT_ROWS = frozenset({"errors", "warnings"})
_MAX_ENVELOPE = 12


def is_empty(data: Any) -> bool:
    """Nothing at all, or an envelope such as `{"total": 0, "items": []}`."""
    if type(data) is dict and data:
        return _wraps_nothing(data, 3)
    return data is None or (isinstance(data, str | list | dict) and not data)


def _wraps_nothing(record: dict[Any, Any], depth: int) -> bool:
    if len(record) > _MAX_ENVELOPE or not depth:
        return False
    found = False
    for key, value in record.items():
        if value == [] or (type(value) is dict and _wraps_nothing(value, depth - 1)):
            found = found or key not in _NOT_ROWS
        elif value is not None and not _is_wrapping(str(key), value):
            return False
    return found


def _is_wrapping(key: str, value: Any) -> bool:
    if type(value) is list:
        return False
    for names, values in _ENVELOPE.items():
        if any(re.fullmatch(names, word) for word in words(key)):
            text = "" if type(value) is dict else str(value)
            return bool(re.fullmatch(values, text, re.IGNORECASE))
    return False


def advice(tool: Tool, answer: Answer) -> str:
    status = f" (HTTP {answer.status})" if answer.status else ""
    if answer.status == HTTPStatus.ACCEPTED:
        then = "Call again later." if tool.effect == "read" else "Do not repeat it."
        return f"The request was accepted{status} and may still be running. {then}"
    if tool.effect != "read":
        return f"The call succeeded{status} and returned no data. Do not repeat it."
    if answer.rows and answer.rows.skipped:
        return f"There are no rows after the first {answer.rows.skipped}. Do not ask for more."
    is_head = isinstance(tool.action, Http) and tool.action.method == "HEAD"
    if is_head or answer.status == HTTPStatus.NO_CONTENT:  # how APIs answer "is she a member?"
        return (
            f"The call succeeded{status} with no content. If it checks whether something is so, "
            "that means yes; otherwise there is nothing to show. Do not repeat it."
        )
    return (
        f"The call worked{status}, and the answer is empty. The same call will give the same "
        "answer: loosen the filters, try other words, or tell the user that nothing was found."
    )


NOTE_ROOM = 200  # for the note below, and the one on links


def continuation(paging: Rows, shown: int, fetched: int) -> list[Note]:
    last = paging.skipped + shown
    span = f"This covers rows {paging.skipped + 1} to {last}"
    if shown < fetched or paging.more:
        advice = f"For more, call again with the same arguments and {SKIP_ROWS}={last}."
        return [Note(f"{span}.", advice=advice)]
    return [Note(f"{span}, the last ones.")] if paging.skipped else []


ASK_FOR_LESS = "For the rest, ask for less at a time: use filters, a smaller page or one item."
NOT_AGAIN = "The call succeeded, so do not repeat it to see the rest: look that up instead."


def render(
    tool: Tool, answer: Answer, *, scope: Mapping[str, Any], clock: Clock, budget: int
) -> Rendered:
    """Never raises: the call has happened, and a broken `select` or summary must not hide that."""
    if isinstance(answer.data, bytes):  # a file, of which the notes tell
        return Rendered(data=answer.data, body="", budget=budget, notes=answer.notes)
    view = _View(tool, answer, scope, clock, budget, tool.select, tool.summary)
    while True:
        try:
            return view.render()
        except _Broken as broken:
            view.do_without(*broken.args)
        except Exception as error:  # such as a number with too many digits to print
            told = f"The call succeeded, but its answer cannot be shown ({type(error).__name__})."
            return Rendered(
                data=answer.data, body="", budget=budget, notes=(*answer.notes, Note(told))
            )


def compact(data: Any, budget: int) -> str:
    """Any data in the default form."""
    return compose(data, budget).text


class _Broken(Exception):
    """Its arguments are the tool's key that failed, and the error."""


@dataclass(slots=True)
class _View:
    """One answer, seen through what still works of its tool's `select` and summary."""

    tool: Tool
    answer: Answer
    scope: Mapping[str, Any]
    clock: Clock
    budget: int
    select: str | None
    summary: str | None
    fallback_notes: tuple[Note, ...] = ()

    def do_without(self, key: str, error: ExpressionError) -> None:
        self.summary = None  # even when it is `select` that failed: it expects what that gives
        self.select = self.select if key == "summary" else None
        said = (
            f"The call succeeded, but the tool's {key} failed ({clip(str(error), 160)}), "
            "so its data is shown instead."
        )
        self.fallback_notes += (Note(said, "misfit"),)

    def render(self) -> Rendered:
        data, page = self._selected(self.answer.data), self.answer.rows
        rows = rows_at(self.answer.data, page.path) if page else None
        notes = [*self.answer.notes, *self.fallback_notes]
        options: dict[str, Any] = {
            "links": self._links(),
            "notes": notes,
            "advice": ASK_FOR_LESS if self.tool.effect == "read" else NOT_AGAIN,
        }
        shown, left_out = self._shown(data), False
        if not (page and rows):
            notes += self._on_nothing(data, rows)
        elif self.select or self.summary:
            room = self.budget - len(footer(notes, self.budget)) - NOTE_ROOM
            count = len(rows)
            if count > 1 and in_full(shown, room, options["links"]) is None:
                count, shown = self._fewer_rows(page, rows, room, options["links"])
            notes += continuation(page, count, len(rows))
            left_out = count < len(rows)
            if not (left_out or page.more):
                notes += self._on_nothing(data, rows)  # `select` may have kept none of them
        else:
            options["rows_at"] = page.path
            options["go_on"] = lambda n: continuation(page, n or len(rows), len(rows))
        rendered = compose(shown, self.budget, **options)
        notes = [*rendered.notes]
        if not (rendered.body or notes):
            notes.append(Note("The call succeeded, with nothing to report."))
        return replace(
            rendered, data=data, notes=tuple(notes), truncated=rendered.truncated or left_out
        )

    def _fewer_rows(
        self, page: Rows, rows: list[Any], room: int, links: OwnLinks | None
    ) -> tuple[int, Any]:
        """Rows cannot be told apart after a `select` or a summary, so fewer are put through."""

        def first(count: int) -> Any:
            fewer = with_rows(self.answer.data, page.path, rows[:count])
            return self._shown(self._selected(fewer))

        count = largest_fit(len(rows) - 1, lambda n: in_full(first(n), room, links))[0] or 1
        return count, first(count)

    def _on_nothing(self, data: Any, rows: list[Any] | None) -> list[Note]:
        if self.answer.rows and self.answer.rows.more:
            return [
                Note("The pages that were read held no rows, but more follow. Narrow the filters.")
            ]
        if data is None and self.answer.data is not None:
            said = "The call succeeded, but the tool's select matched nothing in its answer."
            return [Note(said, "misfit")]
        if rows == [] or is_empty(data):
            return [Note(advice(self.tool, self.answer))]
        return []

    def _selected(self, data: Any) -> Any:
        if not self.select or data is None:
            return data
        from reach_manifest.expressions.query import select

        try:
            return select(self.select, data)
        except ExpressionError as error:
            raise _Broken("select", error) from error

    def _shown(self, data: Any) -> Any:
        if not self.summary:
            return "" if data is None else data
        scope = {
            **self.scope,
            "data": data,
            "status": self.answer.status,
            "headers": self.answer.headers,
        }
        try:
            text = render_template(self.summary, scope, clock=self.clock, limit=self.budget)
        except ExpressionError as error:
            raise _Broken("summary", error) from error
        # One that was stopped early must stay too long, or it would pass for complete.
        return text if len(text) > self.budget else text.lstrip("\n").rstrip()

    def _links(self) -> OwnLinks | None:
        if not self.answer.origin or self.summary:
            return None
        route = self.tool.action.path if isinstance(self.tool.action, Http) else ""
        if "{" in route:
            route = PLACEHOLDER.sub(lambda match: str(self.scope["args"].get(match[2])), route)
        asked_for = re.findall(r"\w+", self.select or "")
        if self.tool.effect != "read":
            asked_for.append("url")  # of an upload or a short link, it is the very point
        return OwnLinks(self.answer.data, self.answer.origin, route, asked_for)
