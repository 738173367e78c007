"""Check the access tokens of an OpenID provider, against the keys that it publishes."""

import asyncio
import logging
import time
from typing import Any

import jwt

from reach_manifest.core import jsondata
from reach_manifest.core.text import clip
from reach_manifest.serve.auth import Identity, SignIn, is_secure
from reach_manifest.transport import HEADERS, Network, Request, TransportFault

logger = logging.getLogger(__name__)

_KEYS_SECONDS = 300  # after which a key that was withdrawn is no longer trusted
_SOONEST_SECONDS = 1  # between fetches, however many unknown keys are tried
_FETCH_SECONDS = 5
_MOST_BYTES = 1_000_000
_CLOCK_SKEW_SECONDS = 30


class Provider:
    """Checks signed tokens. It raises `ValueError` to say why one is refused."""

    def __init__(self, sign_in: SignIn) -> None:
        self._sign_in, self._issuer = sign_in, sign_in.issuer
        self._network = Network()
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._tried = -float("inf")
        self._fetching = asyncio.Lock()

    async def verify_token(self, token: str) -> Identity:
        try:
            return await self._identity(token)
        except jwt.PyJWTError as error:
            raise ValueError(error) from None

    async def _identity(self, token: str) -> Identity:
        key = await self._key(jwt.get_unverified_header(token).get("kid"))
        audience = self._sign_in.public_url.rstrip("/")
        claims = jwt.decode(
            token,
            key,
            algorithms=[key.algorithm_name],
            issuer=self._issuer,
            audience=[audience, f"{audience}/"],
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub", self._sign_in.name_claim]},
        )
        if claims["exp"] <= time.time():  # the leeway is only for a token that seems too new
            raise jwt.ExpiredSignatureError("Signature has expired")
        name = claims[self._sign_in.name_claim]
        if not (name and isinstance(name, str | int)):
            raise jwt.InvalidTokenError(f"Its `{self._sign_in.name_claim}` claim is no name")
        return Identity(
            name=str(name),
            token=token,
            client_id=str(claims.get("client_id") or claims.get("azp") or ""),
            scopes=str(claims.get("scope", "")).split(),
            subject=claims["sub"],
            claims=claims,
        )

    async def _key(self, id: str | None) -> jwt.PyJWK:
        """An unknown id makes it look again, which is how a new key is learned."""
        if id not in self._keys or time.monotonic() > self._tried + _KEYS_SECONDS:
            asked = time.monotonic()
            async with self._fetching:
                if self._tried < asked:
                    await asyncio.sleep(self._tried + _SOONEST_SECONDS - time.monotonic())
                    await self._fetch_keys()
        if id not in self._keys:
            raise jwt.InvalidTokenError("It is not signed with a key of the issuer's")
        return self._keys[id]

    async def _fetch_keys(self) -> None:
        """While the provider is down, the keys that are known stay in use."""
        issuer = self._sign_in.issuer.rstrip("/")
        try:
            about = await self._get(f"{issuer}/.well-known/openid-configuration")
            if about["issuer"].rstrip("/") != issuer:
                raise ValueError(f"it calls itself {clip(about['issuer'], 200)!r}")
            published = jwt.PyJWKSet.from_dict(await self._get(about["jwks_uri"])).keys
        except (TransportFault, jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
            logger.warning("The keys of %s cannot be fetched: %s", issuer, error)
        else:
            keys = [k for k in published if k.key_type != "oct" and k.public_key_use != "enc"]
            self._issuer, self._keys = about["issuer"], {key.key_id: key for key in keys}
            if len(keys) == 1:
                self._keys[None] = keys[0]
        self._tried = time.monotonic()

    async def _get(self, url: str) -> Any:
        if not is_secure(url):
            raise ValueError(f"{url!r} is not on HTTPS")
        deadline = time.monotonic() + _FETCH_SECONDS
        request = Request("GET", url, HEADERS)
        reply = await self._network.send(request, deadline=deadline, max_bytes=_MOST_BYTES)
        if reply.status != 200:
            raise ValueError(f"{url} answered {reply.status}")
        return jsondata.loads(reply.body)
