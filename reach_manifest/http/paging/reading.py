"""How far a list has been read, and the bookmark that keeps that between calls."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, structs

from reach_manifest.core import jsondata
from reach_manifest.core.caller import owner_of
from reach_manifest.core.result import Note
from reach_manifest.core.rows import Path
from reach_manifest.core.secrets import without_issued_secrets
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
        secrets, store = self._context.secrets, self._context.runtime.store
        service = self._context.tool.service
        if not skip and (earlier := await self._kept()):
            reading.replaces_another = (
                earlier.replaces_another or earlier.opening != reading.opening
            )
        pages = [
            structs.replace(
                page,
                data=secrets.mask_data(page.data),
                headers=dict(secrets.mask_headers(page.headers, service)),
                cursor=secrets.mask_data(page.cursor),
            )
            for page in reading.pages
        ]
        payload: bytes | None = jsondata.encode(structs.replace(reading, pages=pages))
        way_on = jsondata.dumps(reading.ahead)
        if store.is_shared and (
            secrets.mask(way_on) != way_on
            or any(
                without_issued_secrets(page.data, self._context.tool) is not page.data
                for page in pages
            )
        ):
            payload = None  # others can read that store
        with suppress(StoreError):
            await store.put(self._context.driver, self._key, payload, _BOOKMARK_SECONDS, _BOOKMARKS)
