"""From a reply's bytes to an `Answer`, and from its status to a `Failure`."""

import re
from email.message import Message
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

from reach_manifest.core import jsondata
from reach_manifest.core.headers import is_out_of_quota
from reach_manifest.core.media import BYTES, is_text, media_type
from reach_manifest.core.result import (
    Answer,
    Attachment,
    ErrorKind,
    Failure,
    Note,
    Unparsed,
    caveat,
)
from reach_manifest.core.rows import partial_content
from reach_manifest.core.rules import Decoding
from reach_manifest.core.tool import Http
from reach_manifest.http import files
from reach_manifest.http.decoders import Body, TooManyValues, Undecodable, format_of
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.fail_when import declared_failure
from reach_manifest.transport import Reply, TransportFault

_MARKUP = re.compile(r"<(script|style)\b.{0,5000}?</\1>|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_OPENS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_WIDE_CHARSET = re.compile(r"(?i)utf-?16|ucs-2|unicode$")
_ERROR_PAGE_CHARS = 20_000

_KINDS: dict[int, ErrorKind] = {
    401: "auth",
    403: "auth",
    404: "not_found",
    408: "timeout",
    410: "not_found",
    413: "too_large",
    429: "rate_limited",
}
_NO_PERMISSION = "Do not try again; tell the user that these credentials lack the permission."
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_SAYS_LIMIT = re.compile(
    r"rate.?limit|too many requests|quota.{0,20}exceed|频率|限流", re.IGNORECASE
)

_SIGN_IN_URL = re.compile(
    r"//(login|sso|signin)\.|/(log[_-]?[io]n|sign[_-]?in|sso|saml2?|authorize)([/?#;.]|$)"
    r"|[?&](SAMLRequest|redirect_uri)=",
    re.IGNORECASE,
)
_PASSWORD_FIELD = re.compile(rb"""<input[^>]{0,300}type\s*=\s*["']?password""", re.IGNORECASE)


def read_answer(context: CallContext, reply: Reply, base_url: str, decoding: Decoding) -> Answer:
    """Decode a reply. Raises `TransportFault` if it is not in the format that `parse` names."""
    body = Body(
        raw=reply.body,
        content_type=reply.headers.get("content-type", ""),
        limits=context.settings.limits,
        charset=decoding.charset,
        lists=decoding.lists,
    )
    notes: list[Note] = []
    data: Any = None
    attachment = None
    if reply.body and (reply.status >= 300 or decoding.parse or _holds_text(body)):
        data = _decoded(body, reply.status, decoding.parse if reply.status < 300 else None, notes)
    elif reply.body:
        attachment = _attachment(context, reply)
        data, about = _saved(context, attachment)
        notes.append(caveat(about))
    notes += (caveat(f"The answer's text is damaged. {fault}") for fault in body.faults)
    if reply.stopped:
        said = f"The stream had not ended, and this is what had come when {reply.stopped}."
        notes.append(Note(said, "unfinished"))
    if reply.status == HTTPStatus.PARTIAL_CONTENT and (part := partial_content(reply.headers)):
        notes.append(caveat(part))
    return Answer(
        data=data,
        status=reply.status,
        headers=reply.headers,
        origin=base_url,
        notes=tuple(notes),
        attachment=attachment,
    )


def _holds_text(body: Body) -> bool:
    """Servers put a charset on a spreadsheet, or no type at all, but text has no zero bytes."""
    if not (body.charset or is_text(body.content_type)):
        return False
    is_wide = body.raw.startswith((b"\xff\xfe", b"\xfe\xff")) or _WIDE_CHARSET.match(body.label)
    return b"\0" not in body.raw[:1024] or bool(is_wide)


def _decoded(body: Body, status: int, parse: str | None, notes: list[Note]) -> Any:
    """The body's data. Text that no format made into data is marked, so that no rule trusts it."""
    stated = parse or format_of(body.content_type)
    # Many APIs label their JSON as plain text or HTML.
    if format := stated or ("json" if _OPENS_JSON.match(body.raw) else None):
        try:
            return body.decode(format)
        except Undecodable as error:
            said = f"the answer could not be read as {format.upper()}: {error}"
            if isinstance(error, TooManyValues):
                raise TransportFault("too_large", said, status=status) from None
            if parse:
                raise TransportFault("upstream", said, status=status) from None
            if stated:
                notes.append(caveat(f"This is shown as text, and may be incomplete, since {said}."))
    text = body.text()
    if status >= 400 and media_type(body.content_type) == "text/html":
        text = " ".join(_MARKUP.sub(" ", text[:_ERROR_PAGE_CHARS]).split())
    return Unparsed(text)


def _attachment(context: CallContext, reply: Reply) -> Attachment:
    headers = Message()
    headers["content-disposition"] = reply.headers.get("content-disposition", "")
    suggested = headers.get_filename() or unquote(reply.request.url.path.rpartition("/")[2])
    kind = media_type(reply.headers.get("content-type", "")) or BYTES
    return Attachment(context.secrets.mask(suggested), kind, reply.body)


def _saved(context: CallContext, file: Attachment) -> tuple[Any, str]:
    """A binary answer's data, and the sentence that tells the model what became of it."""
    about = f"The answer is a file ({file.content_type}, {len(file.content):,} bytes)"
    if (folder := context.settings.files) is None:
        return file.content, f"{about}. It was not saved, since no folder of files was given."
    try:
        name = files.save(folder, *file)
    except OSError as error:
        return file.content, f"{about}. It could not be saved: {error.strerror}."
    saved = {"file": name, "content_type": file.content_type, "bytes": len(file.content)}
    return saved, f"{about}, saved as {name}."


def classify_response(
    context: CallContext, http: Http, answer: Answer, *, is_change: bool
) -> Failure | None:
    """The failure that an answer is, if any: by its status, `errors` and `fail_when`."""
    status = answer.status or 0
    if status < 300 or status == HTTPStatus.NOT_MODIFIED:
        return declared_failure(context, answer, is_change=is_change)
    kind = _KINDS.get(status, "rejected" if status < 500 else "upstream")
    keys = (str(status), f"{status // 100}XX", "DEFAULT")
    hint = next((http.errors[key] for key in keys if key in http.errors), "")
    message = f"The API answered {status} {_PHRASES.get(status, '')}".strip() + "."
    if status == HTTPStatus.FORBIDDEN and _is_rate_limit(answer):
        kind, hint = "rate_limited", ""  # a hint for 403 would be about permissions
    elif status == HTTPStatus.FORBIDDEN:
        hint = hint or _NO_PERMISSION
    elif status == HTTPStatus.NOT_FOUND:
        message += _slashes_in_path(context)
    elif status < 400 and (location := answer.headers.get("location")):
        message += f" It points to {location.partition('?')[0]}."
    by_status = Failure(kind, message, hint, data=answer.data)
    return declared_failure(context, answer, is_change=is_change, by_status=by_status) or by_status


def _is_rate_limit(answer: Answer) -> bool:
    """GitHub and Google refuse with 403, and sometimes only the body says why."""
    if "retry-after" in answer.headers or is_out_of_quota(answer.headers):
        return True
    return bool(_SAYS_LIMIT.search(jsondata.as_text(answer.data)[:2_000]))


def _slashes_in_path(context: CallContext) -> str:
    """Point out a value such as `repo: "acme/shop"`, where the owner has an argument of its own."""
    route = context.tool.route or ""
    names = [
        f"`{name}`"
        for name, param in context.tool.params.items()
        if param.location == "path"
        and "/" in str(context.arguments.get(name, ""))
        and not (param.style == "reserved" or f"{{+{param.wire}}}" in route)
    ]
    if not names:
        return ""
    return (
        f" {' and '.join(names)} held a slash, but is one part of the path: give only its own part."
    )


def is_sign_in_url(url: str, asked: str) -> bool:
    """Whether a redirect leads to a sign-in page, from a request that was not itself for one."""
    return bool(_SIGN_IN_URL.search(url)) and not _SIGN_IN_URL.search(urlsplit(asked).path)


def is_sign_in_page(reply: Reply, asked: str) -> bool:
    """Whether the reply at the end of some redirects is a web page that asks who the user is."""
    if "html" not in reply.headers.get("content-type", ""):
        return False
    return is_sign_in_url(str(reply.request.url), asked) or bool(_PASSWORD_FIELD.search(reply.body))
