"""How far a list has been read, and the bookmark that keeps that between calls."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, structs

from reach_manifest.core import jsondata
from reach_manifest.core.caller import owner_of
from reach_manifest.core.result import Note
from reach_manifest.core.rows import Path
from reach_manifest.core.secrets import (
    issued_secrets,
    suspect_fields,
)
from reach_manifest.core.store import Quota, StoreError, digest
from reach_manifest.core.tool import SKIP_ROWS
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import Request

_BOOKMARK_SECONDS = 30 * 60
_BOOKMARKS = (Quota("bookmarks", values=1_000, bytes=256_000_000),)


class Place(Struct, frozen=True):
    """How to get a page: by its URL, or by the paging parameter. The first page needs neither."""

    url: str | None = None
    cursor: Any = None
    is_position: bool = False  # a page number or an offset, which moves when the list changes


class Page(Struct, kw_only=True):
    data: Any
    status: int | None
    headers: dict[str, str]
    notes: tuple[Note, ...]
    offset: int  # how many rows come before it
    count: int
    checksum: int  # of its rows, as they came
    total: int | None  # of all rows, where the API gives one
    cursor: Any = None  # the value that led from it to the next page

    @property
    def end(self) -> int:
        return self.offset + self.count


class Reading(Struct, kw_only=True):
    """How far a list has been read. Saved in the store, it is the bookmark."""

    path: Path  # to the rows in a page
    pages: list[Page]
    ahead: Place | None  # the first page that is not among them
    dead_end: str = ""  # why no page is ahead, though rows may be
    opening: int = 0  # the checksum of the first page
    replaces_another: bool = False  # which began with other rows, and may still be gone on with


_BOOKMARK_DECODER = msgspec.json.Decoder(Reading, float_hook=jsondata.number)


class Bookmark:
    """Private to one caller, tool and set of arguments. Losing it is no failure."""

    def __init__(self, context: CallContext, first: Request) -> None:
        settings = context.settings
        arguments = sorted(item for item in context.arguments.items() if item[0] != SKIP_ROWS)
        owner = (owner_of(settings.caller), dict(settings.context), first.headers)
        self._key = f"bookmarks:{digest(owner, context.tool.name, arguments)}"
        self._context = context

    async def load(self, skip: int) -> Reading | None:
        """The earlier reading that holds the rows after `skip`, if it is still kept."""
        reading = await self._kept()
        return reading if reading and reading.pages[0].offset <= skip else None

    async def _kept(self) -> Reading | None:
        with suppress(StoreError):
            saved = await self._context.runtime.store.get(self._context.driver, self._key)
            return _BOOKMARK_DECODER.decode(saved) if saved else None
        return None

    async def save(self, reading: Reading, skip: int) -> None:
        """Pages are kept masked, since a call that only reads them back never sees a credential."""
        context, store = self._context, self._context.runtime.store
        if not skip and (earlier := await self._kept()):
            has_changed = earlier.opening != reading.opening
            reading.replaces_another = earlier.replaces_another or has_changed
        kept = structs.replace(reading, pages=[*map(self._masked, reading.pages)])
        payload = None if store.is_shared and self._holds_secret(kept) else jsondata.encode(kept)
        with suppress(StoreError):
            await store.put(context.driver, self._key, payload, _BOOKMARK_SECONDS, _BOOKMARKS)

    def _masked(self, page: Page) -> Page:
        secrets, service = self._context.secrets, self._context.tool.service
        data, cursor = secrets.mask_data(page.data), secrets.mask_data(page.cursor)
        headers = dict(secrets.mask_headers(page.headers, service))
        return structs.replace(page, data=data, headers=headers, cursor=cursor)

    def _holds_secret(self, reading: Reading) -> bool:
        """In the way to the next page, or in a field that the program is owed unmasked."""
        tool, way_on = self._context.tool, jsondata.dumps(reading.ahead)
        suspects = suspect_fields([page.data for page in reading.pages], tool)
        is_issued = any(issued_secrets(suspects, tool.service))
        return is_issued or self._context.secrets.mask(way_on) != way_on
