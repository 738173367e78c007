"""Routes and URLs as they are written, with their placeholders still in them."""

import re
from collections.abc import Container

# `{id}` in a route, or `{+path}` for a value that keeps its slashes.
PLACEHOLDER = re.compile(r"\{(\+?)([^{}]+)\}")
# The start of a route that is a full URL.
ROUTE_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)

_QUERY_EXPANSION = re.compile(r"\{[?&][^{}]*\}")
# `/:id` as in Express, `{id:[0-9]+}` as in JAX-RS, and `{name=shelves/*}` as at Google.
_RESPELLED = re.compile(r"(?<=/):(\w+)|\{([\w.-]+)[:=]((?:[^{}]|\{[\d,]+\})*)\}")
_SPANS_SEGMENTS = re.compile(r"\.[*+]|[\w*/-]*(\*\*|/)[\w*/-]*")


def split_route(route: str) -> tuple[str, str]:
    method, path, *_ = *route.lstrip().split(None, 1), "", ""
    return method.upper(), path


def split_origin(target: str) -> tuple[str, str]:
    """The scheme and host, if it starts with them, and the rest."""
    found = ROUTE_ORIGIN.match(target)
    return (found[0], target[found.end() :]) if found else ("", target)


def written_origin(url: str) -> str:
    """In lower case and without a login. Where a request goes is for `transport.origin_of`."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}".lower()


def plain_route(route: str, declared: Container[tuple[str, str]]) -> str:
    """Each way in which documents write a placeholder, reduced to `{name}` or `{+name}`.

    `declared` has each parameter's location and its name on the wire.
    A query parameter is spelled by its own style, so `?q={q}` and `{?q}` only mention it.
    """

    def respelled(found: re.Match[str]) -> str:
        if ("path", name := found[1] or found[2]) not in declared:
            return found[0]
        return f"{{+{name}}}" if _SPANS_SEGMENTS.fullmatch(found[3] or "") else f"{{{name}}}"

    def is_mention(piece: str) -> bool:
        name, _, value = piece.partition("=")
        return value == f"{{{name}}}" and ("query", name) in declared

    route = _RESPELLED.sub(respelled, _QUERY_EXPANSION.sub("", route))
    path, _, query = route.partition("#")[0].partition("?")
    query = "&".join(piece for piece in query.split("&") if not is_mention(piece))
    return f"{path}?{query}" if query else path
