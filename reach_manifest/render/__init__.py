"""An answer as the text that a model reads: selected, summarised or compacted, within a budget."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from typing import Any

from reach_manifest.core.config import Clock
from reach_manifest.core.result import Answer, Note, Rows, Unparsed, caveat
from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.rows import is_empty, is_record, list_paths, rows_at, with_rows
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Http, Tool
from reach_manifest.expressions import ExpressionError, NotData, render_template
from reach_manifest.render import rows as paged
from reach_manifest.render.budget import compose, in_full, largest_fit
from reach_manifest.render.links import OwnLinks
from reach_manifest.render.notes import Rendered, footer

__all__ = ["ASK_FOR_LESS", "Rendered", "compact", "compose", "render"]

ASK_FOR_LESS = "For the rest, ask for less at a time: use filters, a smaller page or one item."
_NOT_AGAIN = "The call succeeded, so do not repeat it to see the rest: look that up instead."
_NOTHING_TO_REPORT = Note("The call succeeded, with nothing to report.")
_ERRORS_CHARS = 300


def render(
    tool: Tool, answer: Answer, *, scope: Mapping[str, Any], clock: Clock, budget: int
) -> Rendered:
    """Lay out an answer by its tool's `select` and summary. `scope` is what templates see.

    Raises `ExpressionError` when a read's `select` cannot run. Nothing else fails a call here,
    since it has happened: the data is then shown in the default form, with a note.
    """
    if isinstance(answer.data, bytes):  # a file, of which the notes tell
        return Rendered(data=answer.data, body="", budget=budget, notes=answer.notes)
    view = _View(tool, answer, scope, clock, budget, tool.select, tool.summary, [*answer.notes])
    if any(note.kind == "broken" for note in answer.notes):  # it is not the data that they expect
        view.select = view.summary = None
    while True:
        try:
            return view.render()
        except _RuleFailed as failed:
            if failed.key == "select" and tool.effect == "read":
                raise ExpressionError(f"its select failed: {failed.error}.") from failed.error
            view.do_without(failed)
        except Exception as error:  # such as a number with too many digits to print
            told = f"The call succeeded, but its answer cannot be shown ({type(error).__name__})."
            return Rendered(
                data=answer.data,
                body="",
                budget=budget,
                notes=(*answer.notes, Note(told, "broken")),
            )


def compact(data: Any, budget: int) -> str:
    """Any data in the default form."""
    return compose(data, budget).text


class _RuleFailed(Exception):
    def __init__(self, key: str, error: ExpressionError) -> None:
        self.key, self.error = key, error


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
    notes: list[Note] = field(default_factory=list)

    def do_without(self, failed: _RuleFailed) -> None:
        said = (
            f"The call succeeded, but the tool's {failed.key} failed "
            f"({clip(str(failed.error), 160)}), so its data is shown instead."
        )
        self.notes.append(Note(said, "misfit" if failed.key == "summary" else "broken"))
        self.summary = None  # even when it is `select` that failed: it expects what that gives
        if failed.key == "select":
            self.select = None

    def render(self) -> Rendered:
        answer, page = self.answer, self.answer.rows
        data = self._selected(answer.data)
        rows = rows_at(answer.data, page.path) if page else None
        shown, notes, links = self._shown(data), [*self.notes], self._links()
        advice = ASK_FOR_LESS if self.tool.effect == "read" else _NOT_AGAIN
        lay_out = partial(compose, budget=self.budget, links=links, advice=advice)
        is_reshaped = bool(self.select or self.summary)
        if is_reshaped:
            notes += self._hidden_errors()
        elif page:
            shown = paged.without(shown, page.stale)

        if not (page and rows):
            notes += self._on_nothing(data, rows)
            rendered = lay_out(shown, notes=notes, from_end=self.tool.keep == "end" and not page)
        elif not is_reshaped:  # the layout itself finds how many rows fit
            fetched = len(rows)
            rendered = lay_out(
                shown,
                notes=notes,
                rows_at=page.path,
                go_on=lambda count: paged.continuation(page, count or fetched, fetched),
            )
        else:
            room = self.budget - len(footer(notes, self.budget)) - paged.NOTE_ROOM
            count, shown = self._first_rows(shown, page, rows, room, links)
            notes += paged.continuation(page, count, len(rows), is_summed=bool(self.summary))
            if count == len(rows) and not page.more:
                notes += self._on_nothing(data, rows)  # `select` may have kept none of them
            rendered = lay_out(shown, notes=notes)
            rendered = replace(rendered, truncated=rendered.truncated or count < len(rows))

        if rendered.body or rendered.notes:
            return replace(rendered, data=data)
        return replace(rendered, data=data, notes=(_NOTHING_TO_REPORT,))

    def _first_rows(
        self, whole: Any, page: Rows, rows: list[Any], room: int, links: OwnLinks | None
    ) -> tuple[int, Any]:
        """How many rows fit after a `select` or a summary, and the part of `whole` that has them.

        Fewer rows are put through only to find where that part ends, so every count and total in
        it is still that of all the rows. An output that does not go row by row, such as one that
        is grouped or sorted, has no such part. It is given whole, to be cut like any other text.
        """

        def output(count: int) -> Any:
            fewer = with_rows(self.answer.data, page.path, rows[:count])
            return self._shown(self._selected(fewer))

        if len(rows) == 1 or in_full(whole, room, links) is not None:
            return len(rows), whole
        try:
            count = largest_fit(len(rows) - 1, lambda n: in_full(output(n), room, links))[0] or 1
            while True:  # a heading may be longer for all the rows than for a few
                part = paged.leading_part(whole, output(count), output(1))
                if part is None or count == 1 or in_full(part, room, links) is not None:
                    break
                count -= 1 + count // 20
        except _RuleFailed:
            part = None
        return (len(rows), whole) if part is None else (count, part)

    def _hidden_errors(self) -> list[Note]:
        """GraphQL and bulk APIs list failures beside the data, where a summary may not look."""
        errors = self.answer.data.get("errors") if isinstance(self.answer.data, dict) else None
        if errors is True or (errors and isinstance(errors, list)):
            return [caveat(f"The answer also reports errors: {compact(errors, _ERRORS_CHARS)}")]
        return []

    def _on_nothing(self, data: Any, rows: list[Any] | None) -> list[Note]:
        """Why there is nothing to show, if that is so and no other note says why."""
        answer = self.answer
        if answer.rows and answer.rows.more:
            said = "The pages that were read held no rows, but more follow. Narrow the filters."
            return [Note(said)]
        if data is None and answer.data is not None:
            said = "The call succeeded, but the tool's select matched nothing in its answer."
            return [Note(said, "unmatched")]
        if any(note.kind in ("broken", "unfinished", "partial") for note in self.notes):
            return []
        if is_empty(data) or (rows == [] and not _has_more_than_rows(answer.data)):
            return [Note(_about_nothing(self.tool, answer))]
        return []

    def _selected(self, data: Any) -> Any:
        if not self.select or data is None:
            return data
        from reach_manifest.expressions.query import select

        try:
            if isinstance(data, Unparsed):
                raise NotData
            return select(self.select, data)
        except ExpressionError as error:
            raise _RuleFailed("select", error) from error

    def _shown(self, data: Any) -> Any:
        if not self.summary:
            return "" if data is None else data
        scope = {
            **self.scope,
            "data": data,
            "status": self.answer.status,
            "headers": self.answer.headers,
        }
        # The start of a long text is all that is needed, unless its end is shown too.
        limit = sys.maxsize if self.tool.keep == "end" or self.answer.rows else self.budget
        try:
            text = render_template(self.summary, scope, clock=self.clock, limit=limit)
        except ExpressionError as error:
            raise _RuleFailed("summary", error) from error
        # One that was stopped early must stay too long, or it would pass for complete.
        return text if len(text) > limit else text.lstrip("\n").rstrip()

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


def _has_more_than_rows(data: Any) -> bool:
    """Whether a page is also a record, or has errors or another list with something in it."""
    if is_record(data) or (isinstance(data, dict) and data.get("errors")):
        return True
    return any(rows_at(data, path) for path in list_paths(data))


def _about_nothing(tool: Tool, answer: Answer) -> str:
    """Explain an answer with nothing in it. Unless it is told so, a model tends to ask again."""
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
        f"The call worked{status}, and the answer is empty. Loosen the filters, try other words, "
        "or tell the user that nothing was found. What was only just added may show up later."
    )
