"""Routes and URLs as they are written, with their placeholders still in them."""

import re
from collections.abc import Container

from reach_manifest.core.diagnostics import nearest

# `{id}` in a route, or `{+path}` for a value that keeps its slashes.
PLACEHOLDER = re.compile(r"\{(\+?)([^{}]+)\}")
# The start of a route that is a full URL.
ROUTE_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)

_IS_UNUSUAL = re.compile("[?&#:=]")
_QUERY_EXPANSION = re.compile(r"\{[?&][^{}]*\}")
# `/:id` as in Express, `{id:[0-9]+}` as in JAX-RS, and `{name=shelves/*}` as at Google.
_RESPELLED = re.compile(r"(?<=/):(\w+)|\{([\w.-]+)[:=]((?:[^{}]|\{[\d,]+\})*)\}")
_SPANS_SEGMENTS = re.compile(r"\.[*+]|[\w*/-]*(\*\*|/)[\w*/-]*")
# This machine, a private address, or a name without a dot, as in a container network.
_LOCAL_HOST = (
    r"(?i)([\w-]+|.*\.(localhost|local|internal)|\[::1?\]|0\.0\.0\.0"
    r"|(127|10|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+)+)(:(?!\d*443$)\d+)?"
)
_COMMON_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")


def method_meant(word: str) -> str | None:
    """The common HTTP method that a word such as `GTE` misspells. None for `PURGE` or `GET`."""
    word = word.upper()
    if word in _COMMON_METHODS or not word.isalpha() or len(word) > 8:
        return None
    swapped = [method for method in _COMMON_METHODS if sorted(method) == sorted(word)]
    close = swapped or nearest(word, _COMMON_METHODS, limit=1, likeness=0.66)
    return close[0] if close and abs(len(close[0]) - len(word)) <= 1 else None


def split_route(route: str) -> tuple[str, str]:
    """A route's method, in upper case, and its path."""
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


def usual_scheme(host: str) -> str:
    """The scheme for a host that was written without one. A local server seldom has TLS."""
    return "http" if re.fullmatch(_LOCAL_HOST, host) else "https"


def plain_route(route: str, declared: Container[tuple[str, str]]) -> str:
    """Each way in which documents write a placeholder, reduced to `{name}` or `{+name}`.

    `declared` has each parameter's location and its name on the wire.
    A query parameter is spelled by its own style, so `?q={q}` and `{?q}` only mention it.
    """
    if not _IS_UNUSUAL.search(route):
        return route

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
