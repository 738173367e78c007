"""A request as an example writes it, and how one that was sent differs from that.

Both sides are spelled in one way first, so that the order of query keys and of JSON fields, and
the choice of what to percent-encode, make no difference.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import Differ
from email import message_from_bytes, policy
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, unquote_plus

import httpx

from reach_manifest.core import jsondata
from reach_manifest.core.media import FORM, is_json, media_type
from reach_manifest.core.routes import split_origin

STAND_IN_ORIGIN = "https://api.invalid"  # for a server that only a variable names

Pairs = list[tuple[str, str]]


def written(request: httpx.Request) -> str | dict[str, Any]:
    """The value for an example's `request`."""
    line, body = _line(request.method, *_target(request)), _body(request)
    return line if body is None else {"line": line, "body": body}


def spelled(request: httpx.Request) -> str:
    """Equal for requests that mean the same."""
    path, query = _target(request)
    return "\n".join((_line(request.method, path, _ordered(query)), *_body_lines(_body(request))))


def difference(expected: str | Mapping[str, Any], request: httpx.Request) -> list[str]:
    """The lines of a diff, or none. What the example leaves out is not compared."""
    parts: Mapping[str, Any] = {"line": expected} if isinstance(expected, str) else expected
    wanted, sent = [], []
    if "line" in parts:
        wanted, sent = ([line] for line in _lines(parts["line"], request))
    for name, value in parts.get("headers", {}).items():
        wanted.append(f"{name.lower()}: {jsondata.as_text(value)}")
        sent += [f"{name.lower()}: {value}" for value in request.headers.get_list(name)]
    if "body" in parts:
        wanted += _body_lines(_as_read(parts["body"], _kind(request)))
        sent += _body_lines(_body(request))
    diff = Differ().compare(wanted, sent) if wanted != sent else ()
    return [line.rstrip() for line in diff]


def _lines(expected: str, request: httpx.Request) -> tuple[str, str]:
    method, _, target = expected.strip().partition(" ")
    origin, target = split_origin(target.strip())
    sent_origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
    if not origin or sent_origin == STAND_IN_ORIGIN:
        sent_origin = origin
    path, _, query = target.partition("?")
    sent_path, sent_query = _target(request)
    # A person's `+` may be a space, or the sign in a time's offset.
    pairs = [
        pair if (pair := (unquote(key), unquote(value))) in sent_query else _form_pair(key, value)
        for key, _, value in (piece.partition("=") for piece in query.split("&") if piece)
    ]
    return (
        _line(method.upper(), origin + _path(path), _ordered(pairs)),
        _line(request.method, sent_origin + sent_path, _ordered(sent_query)),
    )


def _form_pair(key: str, value: str) -> tuple[str, str]:
    return unquote_plus(key), unquote_plus(value)


def _target(request: httpx.Request) -> tuple[str, Pairs]:
    path, _, query = request.url.raw_path.decode().partition("?")
    return _path(path), parse_qsl(query, keep_blank_values=True)


def _path(path: str) -> str:
    return "/".join(_escaped(unquote(segment), "/?") for segment in path.split("/"))


def _line(method: str, path: str, query: Pairs) -> str:
    pieces = (f"{_escaped(key, '&=+')}={_escaped(value, '&+')}" for key, value in query)
    return f"{method} {path}{'?' * bool(query)}{'&'.join(pieces)}"


def _escaped(text: str, special: str) -> str:
    """Only what would otherwise be misread, so that Chinese stays legible."""
    return re.sub(rf"[\s%#{special}]", lambda found: quote(found[0], safe=""), text)


def _ordered(pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The values of a repeated key keep their order."""
    return sorted(pairs, key=lambda pair: pair[0])


def _kind(request: httpx.Request) -> str:
    return media_type(request.headers.get("content-type", ""))


def _body(request: httpx.Request) -> Any:
    if not request.content:
        return None
    if _kind(request).startswith("multipart/"):
        return _grouped(_parts(request))
    return _as_read(request.content.decode(errors="replace"), _kind(request))


def _as_read(body: Any, kind: str) -> Any:
    """The body as its server would read it. A form's values are all text."""
    if isinstance(body, dict) and (kind == FORM or kind.startswith("multipart/")):
        return _grouped(pair for name, value in body.items() for pair in _fields(name, value))
    if isinstance(body, str) and kind == FORM:
        return _grouped(parse_qsl(body, keep_blank_values=True))
    try:
        return jsondata.loads(body) if isinstance(body, str) and is_json(kind) else body
    except jsondata.DecodeError:
        return body


def _fields(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(f"{name}[{key}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields(f"{name}[{index}]" if isinstance(item, dict) else name, item)
    else:
        yield name, jsondata.as_text(value)


def _parts(request: httpx.Request) -> Iterator[tuple[str, str]]:
    head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
    message: Any = message_from_bytes(head + request.content, policy=policy.HTTP)
    for part in message.iter_parts():
        name = part.get_param("name", "", header="content-disposition")
        yield name, part.get_payload(decode=True).decode(errors="replace")


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    groups: dict[str, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}


def _body_lines(body: Any) -> list[str]:
    if body is None or isinstance(body, str):
        return (body or "").splitlines()
    return [line.rstrip(",") for line in jsondata.dumps(_normal(body), indent=2).splitlines()]


def _normal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normal(item) for key, item in _ordered(value.items())}
    if isinstance(value, list):
        return [_normal(item) for item in value]
    if isinstance(value, float):  # 19.90 is 19.9, and 5.0 is 5
        return int(value) if value.is_integer() else float(value)
    return value
