"""Credentials: what each type of `auth` adds to a request, and the tokens that some must fetch."""

import hashlib
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol
from urllib.parse import quote_plus

from reach_manifest import expressions
from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.media import FORM, JSON
from reach_manifest.core.result import Answer, ErrorKind, Failure
from reach_manifest.core.routes import ROUTE_ORIGIN
from reach_manifest.core.rules import ApiKey, Auth, Basic, Bearer, Login, OAuth2, PlacedAuth
from reach_manifest.core.secrets import MASK, Secrets, is_secret_name, values_under
from reach_manifest.core.tool import BODY_METHODS
from reach_manifest.http import encode
from reach_manifest.http.encode import header_value
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import Request


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    token: str  # nothing is sent for an empty one
    prefix: str = "Bearer "
    name: str = "authorization"
    location: str = "header"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class TokenRequest:
    """How to get a token: the request, and the expressions that read its answer."""

    method: str
    url: str
    fields: Mapping[str, Any]
    content_type: str | None  # None sends the fields in the query
    headers: Mapping[str, str]
    token: str
    expires_in: Any

    def request(self) -> Request:
        fields = {name: value for name, value in self.fields.items() if value not in (None, "")}
        body, content_type = encode.encode_body(fields, self.content_type or FORM, {})
        if self.content_type:
            headers = {**self.headers, "content-type": content_type}
            return Request(self.method, self.url, headers, body)
        query = f"{'&' if '?' in self.url else '?'}{body.decode()}" if body else ""
        return Request(self.method, self.url + query, self.headers)


class Keyring(Protocol):
    """What a scheme may ask of the call that it serves."""

    base_url: str
    secrets: Secrets

    def expand(self, value: Any) -> Any: ...

    async def token(self, login: TokenRequest) -> str: ...


async def _basic(entry: Basic, ring: Keyring) -> Credential:
    username, password = _text(entry.username, ring), _text(entry.password, ring)
    # Where the user name is the key, the password is empty or a placeholder such as "X".
    ring.secrets.add(password if len(password) > 1 else username)
    return Credential(_base64(username, password) if username or password else "", "Basic ")


async def _api_key(entry: Bearer | ApiKey, ring: Keyring) -> Credential:
    return _placed(entry, _text(entry.token, ring), ring)


async def _oauth2(entry: OAuth2, ring: Keyring) -> Credential:
    client, secret = _text(entry.client_id, ring), _text(entry.client_secret, ring)
    refresh = _text(entry.refresh_token, ring)
    if not client:
        return Credential("")
    fields = {
        "grant_type": "refresh_token" if refresh else "client_credentials",
        "refresh_token": refresh,
        "scope": " ".join(map(as_text, ring.expand(entry.scopes))),
    } | ring.expand(entry.params)
    pair = _base64(quote_plus(client), quote_plus(secret))  # RFC 6749, 2.3.1
    ring.secrets.add(secret, refresh, pair)
    headers = {}
    if secret and entry.client_auth != "body":
        headers["authorization"] = f"Basic {pair}"
    else:
        fields |= {"client_id": client, "client_secret": secret}
    login = TokenRequest(
        method="POST",
        url=_url(_text(entry.token_url, ring), ring),
        fields=fields,
        content_type=FORM,
        headers=headers,
        token="{{ data.access_token }}",
        expires_in="{{ data.expires_in }}",
    )
    return Credential(await ring.token(login))


async def _login(entry: Login, ring: Keyring) -> Credential:
    method, _, target = _text(entry.http, ring).partition(" ")
    method, fields = method.upper(), ring.expand(entry.params)
    ring.secrets.add(*values_under(fields, is_secret_name))
    content_type = (entry.content_type or JSON) if method in BODY_METHODS else None
    login = TokenRequest(
        method=method,
        url=_url(target.strip(), ring),
        fields=fields,
        content_type=content_type,
        headers={},
        token=entry.token,
        expires_in=entry.expires_in,
    )
    return _placed(entry, await ring.token(login), ring)


SCHEMES: dict[type, Callable[[Any, Keyring], Awaitable[Credential]]] = {
    Bearer: _api_key,
    ApiKey: _api_key,
    Basic: _basic,
    OAuth2: _oauth2,
    Login: _login,
}


def _placed(entry: PlacedAuth, token: str, ring: Keyring) -> Credential:
    name, location = _text(entry.name, ring), entry.location
    is_bearer = not name and location == "header"
    prefix = _text(entry.prefix, ring) if entry.prefix is not None or not is_bearer else "Bearer "
    if prefix.endswith(" "):  # the variable may hold the whole header
        token = token.removeprefix(prefix)
    usual_name = "authorization" if is_bearer else "access_token"
    return Credential(token, prefix, name or usual_name, location)


def _text(written: str | None, ring: Keyring) -> str:
    """Without the line break that `$(cat token.txt)` or a secrets file may leave."""
    value = ring.expand(written)
    return "" if value is None else as_text(value).strip("\r\n")


def _url(target: str, ring: Keyring) -> str:
    if ROUTE_ORIGIN.match(target):
        return target
    return f"{ring.base_url.rstrip('/')}/{target.lstrip('/')}"


def _base64(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


_DEFAULT_LIFETIME = 3600


class Credentials:
    """One call's credentials. In a dry run, with no `send`, a mask stands for missing ones."""

    def __init__(
        self,
        context: CallContext,
        entries: Sequence[Auth],
        base_url: str,
        send: Callable[[Request], Awaitable[Answer]] | None,
    ) -> None:
        self.base_url = base_url
        self.secrets = context.secrets
        self._context = context
        self._entries = entries
        self._send = send
        self._fetched: set[str] = set()
        self._refused: frozenset[str] = frozenset()

    async def sign(self, request: Request) -> Request:
        for entry in self._entries:
            credential = await SCHEMES[type(entry)](entry, self)
            if credential.token:
                # The variable may hold its own prefix, as in "token abc".
                self.secrets.add(credential.token, credential.token.rpartition(" ")[2])
                request = _carrying(request, credential)
        return request

    async def renew(self) -> bool:
        """Give up the fetched tokens, once. False when a new login could change nothing."""
        if self._refused or not self._fetched:
            return False
        self._refused = frozenset(self._fetched)
        return True

    def expand(self, value: Any) -> Any:
        try:
            return self._context.expand(value)
        except expressions.ExpressionError as error:
            if self._send is None:
                return dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK
            raise Failure("auth", f"The credentials are missing: {error}") from error

    async def token(self, login: TokenRequest) -> str:
        if (send := self._send) is None:
            return MASK
        context = self._context
        token = await context.runtime.tokens.get(
            hashlib.sha256(jsondata.encode(login)).hexdigest(),
            lambda: self._log_in(login, send),
            driver=context.driver,
            deadline=context.deadline,
            refused=self._refused,
        )
        self._fetched.add(token)
        return token

    async def _log_in(
        self, login: TokenRequest, send: Callable[[Request], Awaitable[Answer]]
    ) -> tuple[str, float]:
        try:
            request = login.request()
        except encode.Unsendable as reason:
            raise expressions.ExpressionError(f"the login's `params` {reason}.") from None
        answer = await send(request)
        scope, status = self._context.scope(answer), answer.status or 0
        token = self._context.probe(login.token, scope) if status < 300 else None
        self.secrets.add(*values_under(answer.data, is_secret_name))
        if not token:
            message = f"Logging in gave no token (status {status})."
            raise Failure(_kind_of_refusal(status), message, data=answer.data)
        try:
            seconds = float(self._context.probe(login.expires_in, scope))
        except (TypeError, ValueError):
            seconds = _DEFAULT_LIFETIME
        return jsondata.as_text(token), seconds


def _kind_of_refusal(status: int) -> ErrorKind:
    """A login server that is busy or broken says nothing about the credentials."""
    if status == 429:
        return "rate_limited"
    return "upstream" if status >= 500 else "auth"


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
