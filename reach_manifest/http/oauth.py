"""OAuth 2: the token request of each grant, and refresh tokens that are spent only once."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote_plus

from reach_manifest.core.caller import token_of
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.media import FORM
from reach_manifest.core.result import Failure
from reach_manifest.core.rules import OAuth2
from reach_manifest.core.store import StoreError, digest
from reach_manifest.http.logins import Issued, Logins, TokenRequest, basic_pair
from reach_manifest.runtime.grants import Grant, KeptGrant
from reach_manifest.runtime.tokens import EARLY_SECONDS

_EXCHANGE = {
    "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
    "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
}
# A refresh token is lost with the answer that replaces it, so that has its own time.
_REFRESH_SECONDS = 12
_LOCK_SECONDS = 2 * _REFRESH_SECONDS + 1
_SIGN_IN = "Do not try again; tell the user to sign in with `reach-manifest login`."


class Client:
    """An `oauth2` credential with its variables filled in, for one call."""

    def __init__(self, entry: OAuth2, logins: Logins) -> None:
        self.entry, self.logins = entry, logins
        self.id = logins.text(entry.client_id, "client_id")
        self._secret = logins.text(entry.client_secret, "client_secret")
        self._first = logins.text(entry.refresh_token, "refresh_token")
        self._url = logins.url(entry.token_url)
        self._params = logins.fields(entry.params)
        self.scopes = [as_text(logins.expand(scope, "")) for scope in entry.scopes]
        logins.context.secrets.add(self._secret, self._first)

    @property
    def grant(self) -> KeptGrant:
        context = self.logins.context
        store = context.runtime.durable_store
        manifest = "" if self._first else context.tool.service.name  # each has its own sign-in
        return KeptGrant(store, context.driver, (self._url, self.id, manifest), self._first)

    async def access_token(self) -> str:
        scope = {"scope": " ".join(self.scopes)}
        if self.entry.subject_token:
            exchange = _EXCHANGE | scope | {"subject_token": self._subject_token()}
            return await self.logins.token(self._request(exchange))
        if self._first or self.entry.authorize_url:
            return await self.logins.token(self._refresh_request(self._first), self._from_grant)
        return await self.logins.token(self._request({"grant_type": "client_credentials"} | scope))

    async def redeem(self, code: str, verifier: str, redirect_uri: str) -> None:
        """Exchange the code from a browser's sign-in for tokens, and keep them."""
        self.logins.context.secrets.add(code, verifier)
        fields = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
        request = self._request({"grant_type": "authorization_code"} | fields)
        issued = await self.logins.log_in(request)
        with needing_grant():
            async with self.grant.locked(self.logins.context.deadline, _LOCK_SECONDS):
                await self._keep(Grant(), issued)

    def _subject_token(self) -> str:
        """This expression alone sees `caller.token`. Without a token there is no other way in."""
        context = self.logins.context
        scope, caller = context.scope(), context.settings.caller
        scope["caller"] = {"token": token_of(caller), "name": caller or ""}
        token = self.logins.text(self.entry.subject_token, "subject_token", scope)
        if not token:
            raise Failure("auth", "This tool acts as the user, who has not signed in.")
        context.secrets.add(token)
        return token

    def _request(self, fields: Mapping[str, Any]) -> TokenRequest:
        fields, headers = {**fields, **self._params}, {}
        if self._secret and self.entry.client_auth != "body":
            pair = basic_pair(quote_plus(self.id), quote_plus(self._secret))  # RFC 6749, 2.3.1
            self.logins.context.secrets.add(pair)
            headers["authorization"] = f"Basic {pair}"
        else:
            fields |= {"client_id": self.id, "client_secret": self._secret}
        return TokenRequest(
            method="POST",
            url=self._url,
            fields=fields,
            content_type=FORM,
            headers=headers,
            token="{{ data.access_token }}",
            expires_in="{{ data.expires_in }}",
        )

    def _refresh_request(self, refresh_token: str) -> TokenRequest:
        """After a browser's sign-in, the scopes are those that the user agreed to."""
        scope = " ".join(self.scopes) if self._first else ""
        fields = {"grant_type": "refresh_token", "refresh_token": refresh_token, "scope": scope}
        return self._request(fields)

    @property
    def _purpose(self) -> str:
        return digest(self.scopes, self._params) if self._first else ""

    async def _from_grant(self, refused: frozenset[str]) -> Issued:
        """Runs to its end even if the call is cancelled, so that a new refresh token is kept."""
        context = self.logins.context

        async def under_lock() -> Issued:
            with needing_grant():
                async with self.grant.locked(context.deadline, _LOCK_SECONDS):
                    return await self._renewed(await self.grant.load(), refused)

        return await context.driver.detach(under_lock())

    async def _renewed(self, grant: Grant, refused: frozenset[str]) -> Issued:
        """The kept access token if it is good, as when another process renewed it, or a new one."""
        refresh_tokens = [*dict.fromkeys(filter(None, (grant.refresh_token, self._first)))]
        self.logins.context.secrets.add(*refresh_tokens)
        token, ends = grant.access.get(self._purpose, ("", None))
        left = None if ends is None else ends - time.time()
        is_good = token not in refused and (left is None or left > EARLY_SECONDS)
        if token and (is_good or not (refresh_tokens or (left is not None and left <= 0))):
            return Issued(token, left)
        message, data = "The sign-in has run out." if token else "Nobody has signed in.", None
        for refresh_token in refresh_tokens:
            try:
                request = self._refresh_request(refresh_token)
                issued = await self.logins.log_in(request, seconds=_REFRESH_SECONDS)
            except Failure as failure:
                if failure.kind != "auth":
                    raise
                message, data = failure.message, failure.data
                # Only when the kept grant is dead can it do no harm to try the manifest's token.
                if isinstance(data, dict) and data.get("error") == "invalid_grant":
                    continue
                break
            grant.refresh_token = refresh_token
            await self._keep(grant, issued)
            return issued
        raise Failure("auth", message, "" if self._first else _SIGN_IN, data=data)

    async def _keep(self, grant: Grant, issued: Issued) -> None:
        ends = None if issued.seconds is None else time.time() + issued.seconds
        grant.access[self._purpose] = issued.token, ends
        grant.refresh_token = issued.refresh_token or grant.refresh_token
        await self.grant.save(grant)


@contextmanager
def needing_grant() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise Failure("auth", f"The store of sign-ins cannot be used. {error}.") from None
    except TimeoutError:
        raise Failure("timeout", "Another process took too long to renew the sign-in.") from None
