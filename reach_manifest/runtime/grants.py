"""OAuth grants that outlast a process: a refresh token, and the access tokens that it gave."""

import os
from base64 import urlsafe_b64encode
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

import msgspec

from reach_manifest.core.drivers import Driver
from reach_manifest.core.store import Store, StoreError, digest

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_KEPT_SECONDS = 10 * 365 * 24 * 3600


class Grant(msgspec.Struct):
    refresh_token: str = ""
    access: dict[str, tuple[str, float | None]] = {}  # by purpose, each with the time of its end


class KeptGrant:
    """One client's grant, sealed if the store is shared. Any use may raise `StoreError`.

    `first` is the refresh token that the manifest gives, if any. A new one starts a new grant.
    """

    def __init__(self, store: Store, driver: Driver, client: tuple[str, ...], first: str) -> None:
        self._store, self._driver, self._first = store, driver, first
        self.key = f"grants:{digest(client, first)}"

    def locked(self, deadline: float, seconds: float) -> AbstractAsyncContextManager[None]:
        return self._store.locked(self._driver, self.key, deadline, seconds)

    async def load(self) -> Grant:
        seal, saved = self._seal(), await self._store.get(self._driver, self.key)
        if saved and seal:
            from cryptography.fernet import InvalidToken

            try:
                saved = seal.decrypt(saved)
            except InvalidToken:
                raise StoreError(
                    "The kept sign-in was sealed with another REACH_SEAL_KEY"
                ) from None
        return msgspec.json.decode(saved, type=Grant) if saved else Grant()

    async def save(self, grant: Grant) -> None:
        seal, saved = self._seal(), msgspec.json.encode(grant)
        saved = seal.encrypt(saved) if seal else saved
        await self._store.put(self._driver, self.key, saved, _KEPT_SECONDS)

    async def check(self) -> None:
        """Raise now what `save` would raise after a person has gone through signing in."""
        self._seal()
        await self._store.put(self._driver, f"{self.key}:check", None, 0)

    async def forget(self) -> bool:
        """Whether there was one."""
        return await self._store.update(self._driver, self.key, lambda _: None, 0) is not None

    def _seal(self) -> "Fernet | None":
        if not self._store.is_shared:
            return None
        if not (secret := self._first or os.environ.get("REACH_SEAL_KEY")):
            raise StoreError("A sign-in is sealed in a shared store, so REACH_SEAL_KEY must be set")
        from cryptography.fernet import Fernet

        return Fernet(urlsafe_b64encode(bytes.fromhex(digest("seal", secret))))
