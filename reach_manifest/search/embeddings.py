"""An `embed` function for any server that speaks OpenAI's embeddings API."""

import asyncio
import math
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

import msgspec

from reach_manifest.core import jsondata
from reach_manifest.core.config import MB
from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.media import JSON
from reach_manifest.core.result import Failure
from reach_manifest.core.store import FileStore, StoreError, digest
from reach_manifest.core.text import echo
from reach_manifest.transport import (
    HEADERS,
    Network,
    Reply,
    Request,
    TransportFault,
    asked_wait,
    backoff,
    origin_of,
)

_FIRST_BATCH = 64
_SECONDS = 120
_MOST_BYTES = 32 * MB
_RETRIES, _LONGEST_WAIT = 2, 30
_CACHE_SECONDS = 30 * 24 * 3600


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Answer(msgspec.Struct):
    data: list[_Item]


class Embeddings:
    """Pass one as `embed=`. `base_url` is the address before `/embeddings`, often ending in `/v1`.

    With `cache`, the vectors of the tools are kept in the user's state folder, for later processes.
    A request that fails raises `Failure`.
    """

    def __init__(
        self, base_url: str, model: str, *, api_key: str | None = None, cache: bool = True
    ) -> None:
        try:
            self._origin = origin_of(base_url)
        except TransportFault:
            raise ValueError(
                "The embeddings address must start with http:// or https://."
            ) from None
        address, mark, query = base_url.partition("?")
        self._url = f"{address.rstrip('/').removesuffix('/embeddings')}/embeddings{mark}{query}"
        self._model, self._key = model, (api_key or "").strip()
        self._store = FileStore() if cache else None
        self._network = Network()

    def __call__(self, texts: list[str]) -> Sequence[Sequence[float]]:
        return block(self._cached(texts))

    async def _cached(self, texts: list[str]) -> Sequence[Sequence[float]]:
        if not self._store or len(texts) < 2:  # a lone text is a query, which is not kept
            return await self._fetch(texts)
        key, kept = f"vectors:{digest(self._url, self._model, texts)}", array("f")
        with suppress(StoreError):
            kept.frombytes(await self._store.get(BLOCKING, key) or b"")
        if size := len(kept) // len(texts):
            # A local server may have another model behind the same name by now.
            [first] = await self._fetch(texts[:1])
            if _is_same(first, kept[:size]):
                return [kept[start : start + size] for start in range(0, len(kept), size)]
        vectors = await self._fetch(texts)
        with suppress(StoreError):
            packed = b"".join(array("f", vector).tobytes() for vector in vectors)
            await self._store.put(BLOCKING, key, packed, _CACHE_SECONDS)
        return vectors

    async def _fetch(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        size = _FIRST_BATCH
        while batch := texts[len(vectors) : len(vectors) + size]:
            reply = await BLOCKING.io(self._send(batch))
            # Some servers take only a few texts at once, and refuse more as a bad request.
            if reply.status in (400, 413, 422) and len(batch) > 1:
                size = len(batch) // 2
            else:
                vectors += self._vectors(reply, len(batch))
        return vectors

    async def _send(self, texts: list[str]) -> Reply:
        """One request, tried again while the server is busy."""
        headers = HEADERS | {"content-type": JSON}
        if self._key:
            headers["authorization"] = f"Bearer {self._key}"
        body = jsondata.encode({"model": self._model, "input": [*map(encodable, texts)]})
        request, attempt = Request("POST", self._url, headers, body), 0
        while True:
            deadline = time.monotonic() + _SECONDS
            try:
                reply = await self._network.send(request, deadline=deadline, max_bytes=_MOST_BYTES)
            except TransportFault as fault:
                raise Failure(fault.kind, self._message(f"failed: {fault}")) from None
            pause = backoff(attempt, 0.5, asked_wait(reply.headers))
            if reply.status not in (429, 502, 503) or attempt == _RETRIES or pause > _LONGEST_WAIT:
                return reply
            await asyncio.sleep(pause)
            attempt += 1

    def _vectors(self, reply: Reply, count: int) -> list[list[float]]:
        if reply.status != HTTPStatus.OK:
            said = f"answered {reply.status}: {reply.body[:2_000].decode(errors='replace')}"
            raise Failure("auth" if reply.status in (401, 403) else "upstream", self._message(said))
        try:
            items = msgspec.json.decode(reply.body, type=_Answer).data
        except msgspec.DecodeError as error:
            raise Failure("upstream", self._message(f"gave no embeddings: {error}")) from None
        if len(items) != count or len({len(item.embedding) for item in items}) != 1:
            raise Failure("upstream", self._message("did not give one vector for each text"))
        return [item.embedding for item in sorted(items, key=lambda item: item.index)]

    def _message(self, what: str) -> str:
        what = what.replace(self._key, "***") if self._key else what
        return f"The embeddings server at {self._origin} {echo(what, 300)}"


def _is_same(vector: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two vectors differ by no more than one model's answers for one text do."""
    return len(vector) == len(other) and math.dist(vector, other) <= 0.05 * math.hypot(*vector)
