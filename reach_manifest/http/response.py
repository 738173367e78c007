"""From a reply's bytes to an `Answer`, and from its status to a `Failure`."""

import re
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

from reach_manifest.core import jsondata
from reach_manifest.core.media import BYTES, charset_of, is_json, is_text, media_type
from reach_manifest.core.result import Answer, ErrorKind, Failure, caveat
from reach_manifest.core.tool import Http
from reach_manifest.http import files
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.fail_when import declared_failure
from reach_manifest.transport import Reply

_MARKUP = re.compile(r"<(script|style)\b.{0,5000}?</\1>|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_OPENS_JSON = re.compile(r"\s*[{\[]")
_ERROR_PAGE_CHARS = 20_000


def read_answer(
    context: CallContext, reply: Reply, origin: str, *, may_be_file: bool = True
) -> Answer:
    content_type = reply.headers.get("content-type", "")
    notes: tuple[str, ...] = ()
    data: Any
    if not reply.body:
        data = None
    elif reply.status >= 300 or not may_be_file or _holds_text(content_type, reply.body):
        data = _from_text(reply, content_type, context.settings.limits.document_depth)
        if isinstance(data, str) and is_json(media_type(content_type)) and _OPENS_JSON.match(data):
            notes = ("The answer could not be read as JSON, and may be incomplete.",)
    else:
        data, note = _from_binary(context, reply, media_type(content_type))
        notes = (note,)
    return Answer(
        data=data,
        status=reply.status,
        headers=reply.headers,
        origin=origin,
        notes=tuple(map(caveat, notes)),
    )


def _holds_text(content_type: str, body: bytes) -> bool:
    """Servers put a charset on a spreadsheet, or no type at all, but text has no zero bytes."""
    if not is_text(content_type):
        return False
    return b"\0" not in body[:1024] or charset_of(content_type).startswith(("utf-16", "utf-32"))


def _from_text(reply: Reply, content_type: str, max_depth: int) -> Any:
    text = reply.body.decode(charset_of(content_type), "replace").removeprefix("\ufeff")
    kind = media_type(content_type)
    # Many APIs label their JSON as plain text or HTML.
    if is_json(kind) or _OPENS_JSON.match(text):
        with suppress(jsondata.DecodeError):
            data = jsondata.loads(text)
            shallow = text.count("{") + text.count("[") <= max_depth
            if shallow or sum(1 for _ in jsondata.levels(data)) <= max_depth:
                return data
    if reply.status >= 400 and kind == "text/html":
        return " ".join(_MARKUP.sub(" ", text[:_ERROR_PAGE_CHARS]).split())
    return text


def _from_binary(context: CallContext, reply: Reply, kind: str) -> tuple[Any, str]:
    kind = kind or BYTES
    about = f"The answer is a file ({kind}, {len(reply.body):,} bytes)"
    if (folder := context.settings.files) is None:
        return reply.body, f"{about}. It was not saved, since no folder of files was given."
    headers = Message()
    headers["content-disposition"] = reply.headers.get("content-disposition", "")
    suggested = headers.get_filename() or unquote(reply.request.url.path.rpartition("/")[2])
    try:
        name = files.save(folder, context.secrets.mask(suggested), kind, reply.body)
    except OSError as error:
        return reply.body, f"{about}. It could not be saved: {error.strerror}."
    saved = {"file": name, "content_type": kind, "bytes": len(reply.body)}
    return saved, f"{about}, saved as {name}."


_KINDS: dict[int, ErrorKind] = {
    401: "auth",
    403: "auth",
    404: "not_found",
    408: "timeout",
    410: "not_found",
    413: "too_large",
    429: "rate_limited",
}
_HINTS = {403: "Do not try again; tell the user that these credentials lack the permission."}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def classify_response(context: CallContext, http: Http, answer: Answer) -> Failure | None:
    """The status decides, with the manifest's `errors` and `fail_when` on top."""
    status = answer.status or 0
    if status < 300 or status == HTTPStatus.NOT_MODIFIED:
        return declared_failure(context, answer)
    kind = _KINDS.get(status, "rejected" if status < 500 else "upstream")
    keys = (str(status), f"{status // 100}XX", "DEFAULT")
    hint = next((http.errors[key] for key in keys if key in http.errors), "")
    headers = answer.headers
    out_of_quota = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
    if status == HTTPStatus.FORBIDDEN and out_of_quota:  # as GitHub says it
        kind = "rate_limited"
    else:
        hint = hint or _HINTS.get(status, "")
    message = f"The API answered {status} {_PHRASES.get(status, '')}".strip() + "."
    if status < 400 and (location := headers.get("location")):
        message += f" It points to {location.partition('?')[0]}."
    by_status = Failure(kind, message, hint, data=answer.data)
    return declared_failure(context, answer, by_status) or by_status
