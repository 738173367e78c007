"""Credentials: what each type of `auth` adds to a request."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from msgspec.structs import astuple

from reach_manifest.core.media import JSON
from reach_manifest.core.result import Failure
from reach_manifest.core.rules import ApiKey, Auth, Basic, Bearer, Login, OAuth2, PlacedAuth
from reach_manifest.core.secrets import FILLERS, without_scheme
from reach_manifest.core.tool import BODY_METHODS
from reach_manifest.expressions import is_template, variable_names
from reach_manifest.http import encode
from reach_manifest.http.encode import header_value
from reach_manifest.http.logins import Logins, TokenRequest, basic_pair
from reach_manifest.transport import Request


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    token: str  # nothing is sent for an empty one
    prefix: str = "Bearer "
    name: str = "authorization"
    location: str = "header"


async def sign(request: Request, entries: Sequence[Auth], logins: Logins) -> Request:
    for entry in entries:
        credential = await SCHEMES[type(entry)](entry, logins)
        if credential.token:
            # The variable may hold its own prefix, as in "token abc".
            logins.context.secrets.add(credential.token, without_scheme(credential.token))
            request = _carrying(request, credential)
        else:
            logins.unset |= dict.fromkeys(_empty_variables(entry))
    return request


def _empty_variables(entry: Auth) -> list[str]:
    texts = (value for value in astuple(entry) if isinstance(value, str))
    return [name for text in texts for name in variable_names(text) if not os.environ.get(name)]


async def _basic(entry: Basic, logins: Logins) -> Credential:
    username, password = logins.text(entry.username), logins.text(entry.password)
    secrets, is_filler = logins.context.secrets, password.lower() in FILLERS
    if is_filler or (_is_computed(entry.username) and not _is_computed(entry.password)):
        secrets.add(username)  # it is the key
    if not is_filler and password != username:
        secrets.add(password)
    return Credential(basic_pair(username, password) if username or password else "", "Basic ")


def _is_computed(written: str) -> bool:
    return is_template(written) or "${" in written


async def _api_key(entry: Bearer | ApiKey, logins: Logins) -> Credential:
    return _placed(entry, logins.text(entry.token), logins)


async def _oauth2(entry: OAuth2, logins: Logins) -> Credential:
    from reach_manifest.http.oauth import Client

    client = Client(entry, logins)
    is_wanted = client.id or entry.subject_token
    return _placed(entry, await client.access_token() if is_wanted else "", logins)


async def _login(entry: Login, logins: Logins) -> Credential:
    method, _, target = entry.http.strip().partition(" ")
    method = method.upper()
    login = TokenRequest(
        method=method,
        url=logins.url(target),
        fields=logins.fields(entry.params),
        content_type=(entry.content_type or JSON) if method in BODY_METHODS else None,
        headers={},
        token=entry.token,
        expires_in=entry.expires_in,
    )
    return _placed(entry, await logins.token(login), logins)


SCHEMES: dict[type, Callable[[Any, Logins], Awaitable[Credential]]] = {
    Bearer: _api_key,
    ApiKey: _api_key,
    Basic: _basic,
    OAuth2: _oauth2,
    Login: _login,
}


def _placed(entry: PlacedAuth, token: str, logins: Logins) -> Credential:
    name, location = logins.text(entry.name), entry.location
    is_bearer = not name and location == "header"
    prefix = logins.text(entry.prefix) if entry.prefix is not None or not is_bearer else "Bearer "
    if prefix.endswith(" "):  # the variable may hold the whole header
        token = token.removeprefix(prefix)
    usual_name = "authorization" if is_bearer else "access_token"
    return Credential(token, prefix, name or usual_name, location)


def _carrying(request: Request, credential: Credential) -> Request:
    name, value = credential.name, credential.prefix + credential.token
    if credential.location == "query":
        # A next-page link may already carry it, and an argument must not.
        key = encode.escape(name)
        base, _, query = request.url.partition("?")
        kept = [piece for piece in query.split("&") if piece and piece.partition("=")[0] != key]
        return replace(request, url=f"{base}?{'&'.join([*kept, f'{key}={encode.escape(value)}'])}")
    if credential.location == "cookie":
        cookies = request.headers.get("cookie"), f"{name}={value}"
        name, value = "cookie", "; ".join(filter(None, cookies))
    try:
        value = header_value(name, value)
    except Failure as refusal:
        raise Failure("auth", refusal.message) from None
    return replace(request, headers={**request.headers, name.lower(): value})
