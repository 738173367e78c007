"""Read on through an API's pages, and merge their rows.

The model goes on with a count of rows, never with a URL or a cursor of the API's. So it can reach
nothing that the tool does not declare, and can stop in the middle of a page. A bookmark keeps the
pages that were fetched and the way to the next, so going on does not depend on the list having
stayed as it was. Where it does depend on that, a caveat says so.
"""

import zlib
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from reach_manifest.core import jsondata
from reach_manifest.core.envelope import role_of
from reach_manifest.core.headers import Headers
from reach_manifest.core.result import Answer, Failure, Note, Rows, Unparsed, caveat
from reach_manifest.core.rows import (
    More,
    Path,
    is_bare,
    is_record,
    list_paths,
    more_rows,
    next_link,
    objects,
    rows_at,
    with_rows,
)
from reach_manifest.core.rules import Paging
from reach_manifest.core.schema import types
from reach_manifest.core.text import clip, first_few
from reach_manifest.core.tool import SKIP_ROWS, Param
from reach_manifest.expressions import ExpressionError
from reach_manifest.http.exchange import Exchange
from reach_manifest.http.paging.envelopes import merge_envelopes, stale_fields
from reach_manifest.http.paging.reading import Bookmark, Page, Place, Reading
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import Request, TransportFault, join_url

_MOST_SKIPPED_PAGES = 200
_POSITIONS = ("page", "offset")
_IF_CHANGED = "If rows were added or removed since the last call, some may be missed or repeated."
_READ_ANEW = (
    "The list had changed when it was last read from its start, and this goes on from that "
    "reading. After an earlier one, rows may be missed."
)


class _NotAPage(Exception):
    """The first answer has no rows to page through."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Pager:
    """The paging of one call."""

    def __init__(self, context: CallContext, exchange: Exchange, rule: Paging) -> None:
        self._context, self._exchange, self._rule = context, exchange, rule
        self._first = exchange.endpoint.request()
        self._skip = int(context.arguments.get(SKIP_ROWS) or 0)
        self._limit = context.row_limit
        self._visited: list[Place] = []
        self._notes: list[Note] = []
        self._may_have_ended = False  # a `total` that is the first page's length does not tell

    async def read(self) -> Answer:
        """The rows after `skip_rows`, from as many pages as one call may read."""
        bookmark = Bookmark(self._context, self._first) if self._context.parent is None else None
        reading = await bookmark.load(self._skip) if bookmark and self._skip else None
        if reading and reading.replaces_another:
            self._notes.append(caveat(_READ_ANEW))
        try:
            reading = reading or await self._start()
        except _NotAPage as plain:
            return plain.answer
        await self._read_on(reading)
        reading.pages[:-1] = filter(self._unseen, reading.pages[:-1])
        if bookmark:
            await bookmark.save(reading, self._skip)
        return self._merged(reading)

    async def _start(self) -> Reading:
        if self._skip:
            self._notes.append(caveat(f"The list was read again from its start. {_IF_CHANGED}"))
        place = Place(cursor=self._first_cursor())
        self._visited.append(place)
        answer = await self._exchange.fetch(self._first)
        reading = Reading(path=self._find_rows(answer), pages=[], ahead=None)
        self._add(reading, place, answer)
        reading.opening = reading.pages[0].checksum
        return reading

    def _find_rows(self, answer: Answer) -> Path:
        """Where the first page has its rows. They are never taken from a record's own lists."""
        data, rule = answer.data, self._rule
        paths = list_paths(data)
        filled = [path for path in paths if rows_at(data, path)]
        if rule.items:
            path = tuple(rule.items.split("."))
            if _rows_of(answer, path, is_first=True) is not None:
                return path
        may_look = (rule.inferred or not rule.items) and not (rule.is_optional and is_record(data))
        if may_look and len(found := filled or paths) == 1:
            return found[0]
        if rule.is_optional or not (filled or isinstance(data, Unparsed | bytes)):
            raise _NotAPage(answer)
        if not filled:
            raise Failure(
                "upstream",
                "The answer is not a list of rows.",
                data=None if isinstance(data, bytes) else data,
            )
        lists = first_few([".".join(path) or "the answer itself" for path in filled], 5)
        raise ExpressionError(f"`paginate.items` must name the list of rows, such as {lists}.")

    async def _read_on(self, reading: Reading) -> None:
        kept = list(reading.pages) if not self._visited else []
        while (place := reading.ahead) and self._has_room(reading):
            self._visited.append(place)
            try:
                answer = await self._exchange.fetch(self._request(place))
            except Failure as failure:
                if self._context.all_pages or not any(map(self._unseen, reading.pages)):
                    raise
                said = f"The next page could not be read. {failure.message}"
                self._notes.append(Note(said, "unfinished"))
                return
            before = reading.pages[-1]
            self._add(reading, place, answer)
            if place.is_position and reading.pages[-1] is not before:
                self._check_drift(
                    before, reading.pages[-1], is_resumed=any(before is p for p in kept)
                )

    def _check_drift(self, before: Page, after: Page, *, is_resumed: bool) -> None:
        """A page number or an offset leads to other rows once the list has changed."""
        if before.total is None or after.total is None:
            if is_resumed:
                self._notes.append(caveat(f"This API pages by position. {_IF_CHANGED}"))
        elif before.total != after.total and after.total != after.count:
            said = (
                f"The list went from {before.total} to {after.total} rows while it was being read, "
                "so some were missed or repeated."
            )
            self._notes.append(Note(said, "unfinished", f"Read it again without {SKIP_ROWS}."))

    def _has_room(self, reading: Reading) -> bool:
        """Whether this call may fetch another page. One that was begun before does not count."""
        limits = self._context.settings.limits
        if self._limit and sum(map(self._unseen, reading.pages)) >= self._limit:
            return False
        allowed = (
            limits.all_pages if self._context.all_pages else self._rule.max_pages or limits.pages
        )
        new = sum(page.offset >= self._skip for page in reading.pages)
        skipped = len(reading.pages) - new
        return (new < allowed or self._may_have_ended) and skipped <= _MOST_SKIPPED_PAGES

    def _unseen(self, page: Page) -> int:
        """How many of a page's rows come after `skip_rows`."""
        return min(page.count, max(page.end - self._skip, 0))

    def _add(self, reading: Reading, place: Place, answer: Answer) -> None:
        """Take in a page, unless it is none or one that was read before."""
        last = reading.pages[-1] if reading.pages else None
        reading.ahead, self._may_have_ended = None, False
        if (rows := _rows_of(answer, reading.path, is_first=last is None)) is None:
            reading.dead_end = "The last page that was read held no list of rows."
            return
        checksum = zlib.crc32(jsondata.encode(rows))
        # Some APIs ignore the parameter, and some answer one past the end with their last page.
        if last and rows and last.checksum == checksum:
            if last.total is not None and last.total <= last.end:
                return
            if (place.cursor, last.offset, self._first_cursor()) == (1, 0, 0):
                reading.ahead = Place(cursor=2, is_position=True)  # its pages start at 1 after all
            else:
                reading.dead_end = "The API gave the same rows again."
            return
        # An API may give every row when no page is named, and a cursor may lead back to the newest.
        before = rows_at(last.data, reading.path) if last and self._rule.inferred else None
        if before and rows and isinstance(rows[0], dict) and rows == before[: len(rows)]:
            reading.dead_end = "The API gave the same rows again."
            return
        more = more_rows(answer.data, reading.path, answer.headers)
        if more.total is not None and more.total < len(rows):  # it counts pages, or nothing
            more = more._replace(total=None)
        page = Page(
            data=answer.data,
            status=answer.status,
            headers=dict(answer.headers),
            notes=answer.notes,
            offset=last.end if last else 0,
            count=len(rows),
            checksum=checksum,
            total=more.total,
        )
        reading.pages.append(page)
        try:
            page.cursor = self._next_value(place, answer)
            ahead = self._place_of(page.cursor, rows) if page.cursor else None
        except (Failure, TransportFault, ExpressionError) as error:
            if isinstance(error, ExpressionError) and not (last or self._rule.is_optional):
                raise
            reading.dead_end = f"{str(getattr(error, 'message', error)).rstrip('.')}."
        else:
            self._lead_on(reading, ahead, more, answer)

    def _lead_on(self, reading: Reading, ahead: Place | None, more: More, answer: Answer) -> None:
        """Settle whether the page that the rule gives comes next, or the list has ended."""
        page = reading.pages[-1]
        # A cursor may lead on past an empty page, but a count would do so for ever.
        if ahead and not more.sign and self._is_count(ahead, answer):
            has_all = more.total is not None and page.end >= more.total
            self._may_have_ended = has_all and page.count == more.total and not more.is_firm
            if not page.count or more.is_last or (has_all and not self._may_have_ended):
                return
            self._may_have_ended &= not page.offset
        if ahead in self._visited:
            reading.dead_end = (
                "The API offers the same page again." if page.count or more.sign else ""
            )
        elif ahead:
            reading.ahead = ahead
        elif more.sign and page.count and role_of(more.sign) not in ("cursor", "pages"):
            reading.dead_end = (
                f"The tool's paging ends here, but {more.sign} says that more follow."
            )

    def _next_value(self, place: Place, answer: Answer) -> Any:
        if self._rule.next == "link":
            return next_link(answer.headers)
        scope = self._context.scope(answer)
        if self._rule.param and place.cursor is not None:
            scope["args"] = {**scope["args"], self._rule.param: place.cursor}
        return self._context.probe(self._rule.next, scope)

    def _is_count(self, ahead: Place, answer: Answer) -> bool:
        """Whether the manifest worked out the next page's number, which the answer did not give."""
        if not isinstance(ahead.cursor, int | float):
            return False
        given = (
            value
            for _, holder in objects(answer.data)
            for name, value in holder.items()
            if role_of(name) in (None, "next", "cursor")
        )
        return ahead.cursor not in given

    def _place_of(self, value: Any, rows: list[Any]) -> Place:
        if self._rule.param and self._rule.next != "link":
            param = self._context.tool.params[self._rule.param]
            return Place(cursor=value, is_position=_is_position(param.wire, value, rows))
        url = self._exchange.endpoint.onward(
            self._first, join_url(self._exchange.url, str(value))
        ).url
        changed = set(parse_qsl(urlsplit(url).query)) - set(self._exchange.url.params.multi_items())
        is_position = any(
            _is_position(*pair, rows) for pair in changed if role_of(pair[0]) != "size"
        )
        return Place(url=url, is_position=is_position)

    def _request(self, place: Place) -> Request:
        endpoint = self._exchange.endpoint
        if place.url:
            return endpoint.onward(self._first, place.url)
        return endpoint.request({str(self._rule.param): place.cursor})

    def _first_cursor(self) -> Any:
        """The paging parameter's value for the first page: as given, or as the API assumes it."""
        param = self._context.tool.params.get(self._rule.param or "")
        if param is None:
            return None
        if param.name in self._context.arguments:
            return self._context.arguments[param.name]
        return self._start_of(param)

    def _start_of(self, param: Param) -> Any:
        """The value of a paging parameter at which the list starts, as stated or as is safest."""
        if "server_default" in param.schema:
            return param.schema["server_default"]
        if "string" in types(param.schema) and role_of(param.wire) not in _POSITIONS:
            return None
        name = param.name.lower()
        is_page_number = ("page" in name or role_of(param.wire) == "page") and "offset" not in name
        # To guess 1 where pages start at 0 would skip one. The other mistake only repeats one.
        return param.schema.get("minimum", int(is_page_number and not self._rule.inferred))

    def _merged(self, reading: Reading) -> Answer:
        """One answer that holds the rows of all the pages, and all that stood beside them."""
        pages, path = reading.pages, reading.path
        last = pages[-1]
        rows = [
            row
            for page in pages
            for row in (rows_at(page.data, path) or ())[page.count - self._unseen(page) :]
        ]
        more = reading.ahead is not None or len(rows) > (self._limit or len(rows))
        envelope, varying = merge_envelopes(pages, path, len(rows[: self._limit]))
        notes = [*(note for page in pages for note in page.notes), *self._notes]
        if varying:
            names = first_few([f"`{clip(name, 40)}`" for name in varying], 5)
            notes.append(caveat(f"The pages differ in {names}, of which this has the last page's."))
        totals = (page.total for page in pages if page.total is not None)
        start = self._midway_argument()
        total = None if start else min(totals, default=None)
        if reading.dead_end:
            notes.append(Note(f"There may be more rows. {reading.dead_end}", "unfinished"))
        elif not more and total is not None and total > last.end:
            said = f"The API counts {total} rows in all, and paging reached {last.end}."
            notes.append(Note(said, "unfinished"))
        span = Rows(
            path=path,
            skipped=min(self._skip, last.end),
            more=more,
            start=start,
            total=total if (total or 0) >= last.end + bool(reading.ahead) else None,
            stale=tuple(stale_fields(envelope, last.cursor)),
        )
        return Answer(
            data=with_rows(envelope, path, rows[: self._limit]),
            status=last.status,
            headers=Headers(last.headers),
            origin=self._exchange.endpoint.base_url,
            rows=span,
            notes=tuple(dict.fromkeys(notes)),
        )

    def _midway_argument(self) -> str | None:
        """The argument by which the model chose a later page, so that row 1 is not the list's."""
        for name, value in (self._context.checked or {}).items():
            if name == SKIP_ROWS:
                continue
            param = self._context.tool.params[name]
            if (role := role_of(param.wire)) in _POSITIONS:
                if str(value) not in ("0", str(self._start_of(param))):
                    return name
            elif role == "cursor" or name == self._rule.param:
                return name
        return None


def _rows_of(answer: Answer, path: Path, *, is_first: bool) -> list[Any] | None:
    """A page's rows, or None if it is no such page. XML, and some APIs, leave an empty list out."""
    data = answer.data
    if (rows := rows_at(data, path)) is not None or not data:
        return rows or []
    if not isinstance(data, dict) or data.get("error") or data.get("errors"):
        return None
    if "xml" in answer.headers.get("content-type", ""):
        return [] if path and path[0] in data else None
    if any(rows_at(data, other) for other in list_paths(data)):
        return None
    more = more_rows(data, path, {})
    return [] if not is_first or is_bare(data) or more.is_last or more.sign else None


def _is_position(name: str, value: Any, rows: list[Any]) -> bool:
    """Whether a parameter counts pages or rows, as opposed to naming the last row."""
    if not str(value).isdigit():
        return False
    last = rows[-1].values() if rows and isinstance(rows[-1], dict) else rows[-1:]
    return role_of(name) in _POSITIONS or str(value) not in map(str, last)
