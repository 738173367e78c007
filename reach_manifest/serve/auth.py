"""The clients of an HTTP server: known by a bearer token of their own, or by a sign-in."""

import hashlib
import hmac
import ipaddress
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mcp.server.auth.provider import AccessToken, TokenVerifier
from mcp.server.auth.settings import AuthSettings
from starlette.types import Scope

from reach_manifest.core.caller import Caller, owner_of
from reach_manifest.core.text import clip

if TYPE_CHECKING:
    from reach_manifest.serve.signin import Provider


class SetupError(ValueError):
    """A server cannot start as it was set up. The message holds no token, key or password."""


logger = logging.getLogger(__name__)

Tokens = Mapping[str, str | Sequence[str]]  # by client

_TOKEN = re.compile(r"[!-~]{16,}")


def read_clients(text: str, source: str) -> dict[str, list[str]]:
    """`NAME=TOKEN` entries, split by lines or commas. A line that starts with `#` is a comment."""
    clients: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        entries = [] if line.lstrip().startswith("#") else line.split(",")
        for entry in filter(str.strip, entries):
            name, _, token = (part.strip() for part in entry.partition("="))
            # A faulty entry may be a bare token, so no part of it is repeated.
            if not (name and _TOKEN.fullmatch(token)):
                expected = "NAME=TOKEN, with a token of 16 or more ASCII characters and no spaces"
                raise SetupError(f"{source}:{number}: expected {expected}.")
            clients.setdefault(name, []).append(token)  # two, while one is being replaced
    return clients


class Identity(AccessToken):
    """Who a verified token belongs to."""

    name: str
    is_namesake: bool = False  # signed in under a static client's name, whose rules it must not get

    @property
    def caller(self) -> Caller:
        claims = self.claims or {}
        groups = claims.get("groups") or []
        return Caller(
            self.name, groups if isinstance(groups, list) else [groups], claims, self.token
        )


class KnownClients:
    """The SDK's `TokenVerifier`, over a list that `replace` can change while it serves."""

    def __init__(self, clients: Tokens) -> None:
        self.replace(clients)

    def replace(self, clients: Tokens) -> None:
        names: dict[bytes, str] = {}
        for name, tokens in clients.items():
            for token in [tokens] if isinstance(tokens, str) else tokens:
                if not (name and _TOKEN.fullmatch(token)):
                    raise SetupError(f"{name!r} needs a name and 16 or more characters of token.")
                if (first := names.setdefault(_digest(token), name)) != name:
                    raise SetupError(f"{first!r} and {name!r} have the same token.")
        self._names = names

    def __contains__(self, name: str) -> bool:
        return name in self._names.values()

    async def verify_token(self, token: str) -> AccessToken | None:
        given = _digest(token)
        # Every entry is compared in full, so the time taken says nothing about any of them.
        names = [name for known, name in self._names.items() if hmac.compare_digest(known, given)]
        return Identity(name=names[0], token="", client_id=names[0], scopes=[]) if names else None


class Gate:
    """Tries a token on the clients and then on the sign-in, and logs why it is refused."""

    def __init__(self, clients: TokenVerifier | None, provider: "Provider | None") -> None:
        self._clients, self._provider = clients, provider

    async def verify_token(self, token: str) -> AccessToken | None:
        clients, cause = self._clients, "It is no client's"
        if clients and (known := await clients.verify_token(token)):
            return known
        if self._provider and token.count(".") == 2:
            try:
                identity = await self._provider.verify_token(token)
            except ValueError as error:
                cause = clip(ascii(str(error))[1:-1], 200)
            else:
                identity.is_namesake = (
                    isinstance(clients, KnownClients) and identity.name in clients
                )
                return identity
        logger.warning("A token was refused. %s.", cause)
        return None


def identity_of(scope: Scope) -> Identity | None:
    """Who authenticated this request. What a client says of itself counts for nothing."""
    token: AccessToken | None = getattr(scope.get("user"), "access_token", None)
    if token is None or isinstance(token, Identity):
        return token
    return Identity(name=token.subject or token.client_id, **dict(token))


def owner_in(scope: Scope) -> str | None:
    identity = identity_of(scope)
    return owner_of(identity.caller) if identity else None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@dataclass(frozen=True, slots=True)
class SignIn:
    """Take the access tokens that `issuer` gives for `public_url`, as in https://host/mcp.

    `name_claim` names the caller, so users must not be able to edit it. Hosts ask for `scopes`.
    """

    issuer: str
    public_url: str
    name_claim: str = "sub"
    scopes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for url in (self.issuer, self.public_url):
            if not is_secure(url):
                raise SetupError(f"{url!r} must start with https://, or with http:// on loopback.")

    @property
    def settings(self) -> AuthSettings:
        return AuthSettings.model_validate(
            {
                "issuer_url": self.issuer,
                "resource_server_url": self.public_url,
                "scopes_supported": list(self.scopes) or None,
                "validate_token_resource": False,  # a static client's token has no audience
            }
        )


def is_secure(url: str) -> bool:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and is_loopback(parts.hostname or "")
    return bool(parts.hostname) and (parts.scheme == "https" or is_local)
