"""Read on through an API's pages, and merge their rows.

The model goes on with a count of rows, never with a URL or a cursor of the API's. So it can reach
nothing that the tool does not declare, and can stop in the middle of a page. A bookmark saves
reading the earlier pages again; a process that has none walks from the start.
"""

import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reach_manifest import expressions
from reach_manifest.core import jsondata
from reach_manifest.core import schema as schemas
from reach_manifest.core.result import Answer, Failure, Note, Rows, caveat, with_rows
from reach_manifest.core.rules import Paging
from reach_manifest.core.store import Quota, StoreError, digest
from reach_manifest.core.tool import SKIP_ROWS
from reach_manifest.http.exchange import Exchange
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import Request, TransportFault, join_url

_BOOKMARK_SECONDS = 600
_BOOKMARKS = (Quota("bookmarks", values=1_000, bytes=64_000_000),)
_MOST_SKIPPED_PAGES = 100
# <https://example.com/?page=2>; title="More"; rel="next last"
_NEXT_LINK = re.compile(
    r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*["']?(?:[\w-]+ )*next(?![\w-])""", re.IGNORECASE
)
_NO_ROWS = "This is only the first page: the tool's `paginate.items` names no list in it."

_Path = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Place:
    """How to get a page, and what the pages before it have shown."""

    request: Request
    cursor: Mapping[str, Any]  # the paging parameter's value for it
    path: _Path  # to the rows in an answer
    offset: int = 0  # how many rows come before it
    previous: int | None = None  # a hash of the last page's rows


@dataclass(frozen=True, slots=True)
class _Page:
    place: _Place
    answer: Answer
    rows: list[Any]
    oddity: str = ""  # why it gave no rows, where it was not simply empty


class _DeadEnd(Exception):
    """Why the rows that may follow cannot be reached."""


class Pages:
    def __init__(self, context: CallContext, exchange: Exchange, rule: Paging) -> None:
        self._context = context
        self._exchange = exchange
        self._rule = rule
        self._skip = int(context.arguments.get(SKIP_ROWS) or 0)
        # The manifest counts pages or rows itself, where otherwise the API says what comes next.
        self._counts = bool(rule.param) and "+" in rule.next

    async def read(self) -> Answer:
        items = self._rule.items
        path = tuple(items.split(".")) if items else ()
        first = _Place(self._exchange.endpoint.request(), self._first_cursor(), path)
        key = self._bookmark_key(first.request)
        behind = [
            place for place in await self._bookmarks(key, first) if 0 < place.offset <= self._skip
        ]
        pages = [await self._fetch(behind[-1] if behind else first)]
        if pages[0].oddity and not behind:
            return replace(
                pages[0].answer, notes=(*pages[0].answer.notes, Note(_NO_ROWS, "misfit"))
            )
        ahead, note = await self._read_on(pages)
        places = [page.place for page in pages if self._unseen(page)] + ([ahead] if ahead else [])
        saved = [(p.request.url, p.cursor, p.path, p.offset, p.previous) for p in places]
        with suppress(StoreError):
            await self._context.runtime.store.put(
                self._context.driver, key, jsondata.encode(saved), _BOOKMARK_SECONDS, _BOOKMARKS
            )
        return self._merged(pages, note, more=ahead is not None)

    async def _bookmarks(self, key: str, first: _Place) -> list[_Place]:
        saved = None
        with suppress(StoreError):
            saved = await self._context.runtime.store.get(self._context.driver, key)
        endpoint = self._exchange.endpoint
        return [
            _Place(
                endpoint.request(cursor)
                if self._rule.param and self._rule.next != "link"
                else endpoint.onward(first.request, url),
                cursor,
                tuple(path),
                offset,
                previous,
            )
            for url, cursor, path, offset, previous in jsondata.loads(saved or "[]")
        ]

    async def _read_on(self, pages: list[_Page]) -> tuple[_Place | None, str]:
        """Add to `pages`. Gives the first one left unread, and what the model must be told."""
        try:
            while (ahead := self._place_after(pages)) and self._has_room(pages):
                pages.append(await self._fetch(ahead))
        except _DeadEnd as cause:
            return None, f"There may be more rows. {cause}"
        except Failure as failure:
            if not any(map(self._unseen, pages)):
                raise
            return ahead, f"The next page could not be read. {failure.message}"
        return ahead, ""

    def _has_room(self, pages: list[_Page]) -> bool:
        """Pages whose rows are all skipped have an allowance of their own."""
        limits = self._context.settings.limits
        wanted = (
            limits.all_pages if self._context.all_pages else self._rule.max_pages or limits.pages
        )
        skipped = sum(1 for page in pages if page.rows and not self._unseen(page))
        return len(pages) - skipped < wanted and skipped < _MOST_SKIPPED_PAGES

    def _unseen(self, page: _Page) -> list[Any]:
        return page.rows[max(self._skip - page.place.offset, 0) :]

    async def _fetch(self, place: _Place) -> _Page:
        answer = await self._exchange.fetch(place.request)
        place = replace(place, path=place.path or _only_list(answer.data))
        if (rows := _rows_at(answer.data, place.path)) is None:
            return _Page(place, answer, [], "The last page that was read held no list of rows.")
        # Some APIs ignore the number, and some answer one past the end with their last page.
        if place.previous is not None and place.previous == _hash(rows):
            return _Page(place, answer, [], "The API gave the same rows again.")
        return _Page(place, answer, rows)

    def _place_after(self, pages: list[_Page]) -> _Place | None:
        last = pages[-1]
        try:
            place = self._next_place(last)
        except (Failure, TransportFault, expressions.ExpressionError) as error:
            raise _DeadEnd(getattr(error, "message", error)) from None
        if place is None and last.oddity:
            raise _DeadEnd(last.oddity)
        if place and any(place.request == page.place.request for page in pages):
            raise _DeadEnd("The API offers the same page again.")
        return place

    def _next_place(self, page: _Page) -> _Place | None:
        # A cursor may lead on past an empty page. A count would do so for ever.
        if (self._counts and not page.rows) or not (value := self._next_value(page)):
            return None
        endpoint, place = self._exchange.endpoint, page.place
        if self._rule.param and self._rule.next != "link":
            cursor = {self._rule.param: value}
            place = replace(place, request=endpoint.request(cursor), cursor=cursor)
        else:
            url = join_url(self._exchange.url, str(value))
            place = replace(place, request=endpoint.onward(place.request, url))
        previous = _hash(page.rows) if self._counts else None
        return replace(place, offset=place.offset + len(page.rows), previous=previous)

    def _next_value(self, page: _Page) -> Any:
        if self._rule.next == "link":
            return (found := _NEXT_LINK.search(page.answer.headers.get("link", ""))) and found[1]
        arguments = {**self._context.arguments, **page.place.cursor}
        scope = self._context.scope(page.answer) | {"args": arguments}
        return self._context.probe(self._rule.next, scope)

    def _first_cursor(self) -> dict[str, Any]:
        """What the API assumes for a page number or an offset that is left out."""
        param = self._context.tool.params.get(self._rule.param or "")
        if param is None or param.name in self._context.arguments:
            return {}
        if "server_default" in param.schema:
            return {param.name: param.schema["server_default"]}
        if not (self._counts or {"integer", "number"} & {*schemas.types(param.schema)}):
            return {}
        is_page_number = "page" in param.name.lower() and "offset" not in param.name.lower()
        return {param.name: param.schema.get("minimum", int(is_page_number))}

    def _merged(self, pages: list[_Page], note: str, *, more: bool) -> Answer:
        """The last sound page's answer, holding the rows of them all."""
        last = next((page for page in reversed(pages) if not page.oddity), pages[-1])
        rows = [row for page in pages for row in self._unseen(page)]
        return replace(
            last.answer,
            data=with_rows(last.answer.data, last.place.path, rows),
            rows=Rows(path=last.place.path, skipped=self._skip, more=more),
            notes=last.answer.notes + ((caveat(note),) if note else ()),
        )

    def _bookmark_key(self, request: Request) -> str:
        context, settings = self._context, self._context.settings
        arguments = sorted(item for item in context.arguments.items() if item[0] != SKIP_ROWS)
        reading = (settings.caller, dict(settings.context), context.tool.name, arguments)
        return f"bookmarks:{digest(reading, request.url, request.headers)}"


def _only_list(data: Any) -> _Path:
    """Without `items`, the rows are the answer itself, or its only list."""
    fields = data.items() if isinstance(data, dict) else ()
    lists = tuple(key for key, value in fields if isinstance(value, list))
    return lists if len(lists) == 1 else ()


def _rows_at(data: Any, path: _Path) -> list[Any] | None:
    for step in path:
        if not isinstance(data, dict):
            return None if data else []
        if step not in data:  # some APIs leave out an empty list; else the rows are elsewhere
            holds_more = any(isinstance(value, list | dict) and value for value in data.values())
            return None if holds_more else []
        data = data[step]
    if isinstance(data, list):
        return data
    return None if data else []


def _hash(rows: list[Any]) -> int:
    return zlib.crc32(jsondata.encode(rows))
