"""The clients of an HTTP server, each known by a bearer token of its own."""

import hashlib
import hmac
import re
from collections.abc import Mapping

from mcp.server.auth.provider import AccessToken
from starlette.types import Scope


class SetupError(ValueError):
    """A server cannot start as it was set up. The message holds no token, key or password."""


_TOKEN = re.compile(r"[!-~]{16,}")


def read_clients(text: str, source: str) -> dict[str, str]:
    """`NAME=TOKEN` entries, split by lines or commas. A line that starts with `#` is a comment."""
    clients: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        entries = [] if line.lstrip().startswith("#") else line.split(",")
        for entry in filter(str.strip, entries):
            name, _, token = (part.strip() for part in entry.partition("="))
            # A faulty entry may be a bare token, so no part of it is repeated.
            if not (name and _TOKEN.fullmatch(token)):
                expected = "NAME=TOKEN, with a token of 16 or more ASCII characters and no spaces"
                raise SetupError(f"{source}:{number}: expected {expected}.")
            if name in clients:
                raise SetupError(f"{source}:{number}: {name!r} is named twice.")
            clients[name] = token
    if not clients:
        raise SetupError(f"{source} names no client.")
    return clients


class KnownClients:
    """The SDK's `TokenVerifier`, over a fixed list."""

    def __init__(self, clients: Mapping[str, str]) -> None:
        self._names: dict[bytes, str] = {}
        for name, token in clients.items():
            if not (name and _TOKEN.fullmatch(token)):
                raise SetupError(f"{name!r} needs a name and 16 or more characters of token.")
            if (first := self._names.setdefault(_digest(token), name)) != name:
                raise SetupError(f"{first!r} and {name!r} have the same token.")

    async def verify_token(self, token: str) -> AccessToken | None:
        given = _digest(token)
        # Every entry is compared in full, so the time taken says nothing about any of them.
        names = [name for known, name in self._names.items() if hmac.compare_digest(known, given)]
        return AccessToken(token="", client_id=names[0], scopes=[]) if names else None


def client_name(scope: Scope) -> str | None:
    """Who authenticated this request. What a client says of itself counts for nothing."""
    token = getattr(scope.get("user"), "access_token", None)
    return token and (token.subject or token.client_id)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
