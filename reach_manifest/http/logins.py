"""Requests that answer with a token, and the filling in of a credential's variables."""

import time
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reach_manifest import expressions
from reach_manifest.core import jsondata
from reach_manifest.core.headers import cookies_in
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.media import FORM
from reach_manifest.core.result import Answer, ErrorKind, Failure
from reach_manifest.core.routes import ROUTE_ORIGIN
from reach_manifest.core.secrets import (
    MASK,
    is_secret_name,
    likely_secrets,
    looks_random,
    secret_values,
    values_under,
)
from reach_manifest.core.store import digest
from reach_manifest.http import encode
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import HEADERS, Request

Send = Callable[[Request, float], Awaitable[Answer]]  # a request, by a deadline

_DEFAULT_LIFETIME = 3600
_SHORTEST_TOKEN = 8


class Issued(NamedTuple):
    token: str
    seconds: float | None
    refresh_token: str = ""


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


def basic_pair(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


class Logins:
    """One call's logins. In a dry run, with no `send`, a mask stands for whatever is missing.

    `headers_for` gives the manifest's headers, for a URL that may have them.
    """

    def __init__(
        self,
        context: CallContext,
        base_url: str,
        headers_for: Callable[[str], Mapping[str, str]],
        send: Send | None,
    ) -> None:
        self.context = context
        self.is_dry_run = send is None
        self.unset: dict[str, None] = {}  # the empty variables of credentials that were not sent
        self._base_url, self._headers_for, self._send = base_url, headers_for, send
        self._fetched: set[str] = set()
        self._refused: frozenset[str] = frozenset()

    def expand(self, value: Any, place: str, scope: dict[str, Any] | None = None) -> Any:
        try:
            return self.context.expand_setting(value, place, scope)
        except expressions.ExpressionError as error:
            if self.is_dry_run:
                return MASK
            raise Failure("auth", f"The credentials are missing: {error}") from error

    def text(
        self, written: str | None, place: str = "", scope: dict[str, Any] | None = None
    ) -> str:
        """Without the line break that `$(cat token.txt)` or a secrets file may leave."""
        value = self.expand(written, place, scope) if written else None
        return "" if value is None else as_text(value).strip("\r\n")

    def fields(self, written: Mapping[str, Any]) -> dict[str, Any]:
        fields = {name: self.expand(value, name) for name, value in written.items()}
        service = self.context.tool.service
        self.context.secrets.add(*values_under(fields, lambda name: is_secret_name(name, service)))
        return fields

    def url(self, written: str) -> str:
        target = self.text(written).strip()
        if ROUTE_ORIGIN.match(target):
            return target
        return f"{self._base_url.rstrip('/')}/{target.lstrip('/')}"

    def renew(self) -> bool:
        """Give up the fetched tokens, once. False when a new login could change nothing."""
        if self._refused or not self._fetched:
            return False
        self._refused = frozenset(self._fetched)
        return True

    async def token(
        self,
        login: TokenRequest,
        fetch: Callable[[frozenset[str]], Awaitable[Issued]] | None = None,
    ) -> str:
        """A login's kept token, or a new one: from `fetch`, or else by sending the login."""
        if self.is_dry_run:
            return MASK
        context = self.context

        async def fresh() -> tuple[str, float]:
            issued = await (fetch(self._refused) if fetch else self.log_in(login))
            return issued.token, _DEFAULT_LIFETIME if issued.seconds is None else issued.seconds

        token = await context.runtime.tokens.get(
            digest(jsondata.encode(login), self._headers_for(login.url)),
            fresh,
            driver=context.driver,
            deadline=context.deadline,
            refused=self._refused,
        )
        self._fetched.add(token)
        return token

    async def log_in(self, login: TokenRequest, *, seconds: float | None = None) -> Issued:
        """Send a login. It has the call's time, unless it is given `seconds` of its own."""
        assert self._send
        context = self.context
        headers = {**HEADERS, **self._headers_for(login.url), **login.headers}
        if "json" not in headers["accept"]:  # the manifest's is meant for its tools
            headers["accept"] = HEADERS["accept"]
        try:
            request = replace(login, headers=headers).request()
        except encode.Unsendable as reason:
            raise expressions.ExpressionError(f"the login's `params` {reason}.") from None
        answer = await self._send(
            request, time.monotonic() + seconds if seconds else context.deadline
        )
        cookies, status = cookies_in(answer.headers), answer.status or 0
        named = (
            *secret_values(answer.data, likely_secrets(context.tool)),
            *filter(looks_random, cookies.values()),
        )
        context.secrets.add(*(value for value in named if len(value) >= _SHORTEST_TOKEN))
        scope = context.scope(answer) | {"cookies": cookies}
        token = self._read(login.token, scope) if status < 400 else None
        if not token:
            message = f"Logging in gave no token (status {status})."
            raise Failure(_kind_of_refusal(status), message, data=answer.data)
        try:
            lifetime = float(self._read(login.expires_in, scope))
        except (TypeError, ValueError):
            lifetime = None
        rotated = answer.data.get("refresh_token") if isinstance(answer.data, dict) else None
        return Issued(as_text(token), lifetime, as_text(rotated or ""))

    def _read(self, expression: Any, scope: dict[str, Any]) -> Any:
        try:
            return self.context.probe(expression, scope)
        except expressions.NotData:  # a web page in place of the token
            return None


def _kind_of_refusal(status: int) -> ErrorKind:
    """A login server that is busy or broken says nothing about the credentials."""
    if status == 429:
        return "rate_limited"
    return "upstream" if status >= 500 or status == 408 else "auth"
