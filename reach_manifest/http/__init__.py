"""Run a tool that sends a request, or show the request that it would send."""

from dataclasses import replace
from http import HTTPStatus
from typing import Any

from reach_manifest.core.result import Answer, Failure, Note
from reach_manifest.core.rows import list_paths, rows_at, unread_rows
from reach_manifest.core.secrets import is_surely_secret_name
from reach_manifest.http.exchange import Exchange
from reach_manifest.http.request import Endpoint
from reach_manifest.runtime.context import CallContext

_SOME_FAILED = "The API answered 207, so some parts may have failed. Check each one."


async def run(context: CallContext) -> Answer:
    exchange = Exchange(context, is_change=context.is_change)
    http = exchange.endpoint.http
    if http.paginate:
        from reach_manifest.http.paging import Pager

        answer = await Pager(context, exchange, http.paginate).read()
    else:
        answer = await exchange.fetch(exchange.endpoint.request())
    notes = _header_notes(context, answer, http.keep_headers)
    if http.wait:
        from reach_manifest.http.polling import Poller

        answer = await Poller(context, exchange, http.wait).finish(answer)
        notes = list(dict.fromkeys(notes + _header_notes(context, answer, http.keep_headers)))
    if answer.status == HTTPStatus.MULTI_STATUS and context.is_change:
        notes.append(Note(_SOME_FAILED, "caveat"))
    if not answer.rows and (unread := unread_rows(answer.data, answer.headers)):
        notes.append(unread)
    if notes:
        answer = replace(answer, notes=(*answer.notes, *notes))
    if context.all_pages:
        _require_every_row(context, answer)
    return answer


async def preview(context: CallContext) -> dict[str, Any]:
    """The first request, with its secrets masked. Nothing is sent, not even a login."""
    with context.expression_errors():
        endpoint = Endpoint(context, send_login=None)
        request = await endpoint.sign(endpoint.request())
    mask = context.secrets.with_private().mask
    return {
        "method": request.method,
        "url": mask(request.url),
        "headers": {name: mask(value) for name, value in request.headers.items()},
        "body": mask(request.body.decode(errors="replace")),
    }


def _header_notes(context: CallContext, answer: Answer, kept: tuple[str, ...]) -> list[Note]:
    """The headers that the model is shown: `keep_headers`, and where a new thing or a job is."""
    if answer.status in (HTTPStatus.CREATED, HTTPStatus.ACCEPTED):
        kept = ("location", *kept)
    return [
        Note(f"{name.title()}: {answer.headers[name]}", "header")
        for name in dict.fromkeys(kept)
        if name in answer.headers and not is_surely_secret_name(name, context.tool.service)
    ]


def _require_every_row(context: CallContext, answer: Answer) -> None:
    """Fail if the answer is a part of a list, unless that is the few rows that were asked for."""
    paths = [answer.rows.path] if answer.rows else list_paths(answer.data)
    if any(len(rows_at(answer.data, path) or ()) == context.row_limit for path in paths):
        return
    hint = "Ask for larger pages if the tool can give them, or narrow the filters."
    if answer.rows and answer.rows.more:
        pages = context.settings.limits.all_pages
        raise Failure("too_large", f"{context.tool.name} has more than {pages:,} pages.", hint)
    for note in answer.notes:
        if note.kind in ("partial", "unfinished"):
            raise Failure("upstream", f"Not every row could be read. {note.text}", hint)
