"""Undo a body's Content-Encoding, without ever making more than a given number of bytes."""

import io
import zlib
from collections.abc import Callable

_MOST_MEMBERS = 100  # gzip may come in several, and each costs a copy of all that follow
_MOST_CODINGS = 4
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class NotDecodable(Exception):
    """Why a body could not be decompressed."""


def decompress(raw: bytes, encoding: str, max_bytes: int, *, is_whole: bool = True) -> bytes:
    """Stops one byte past the limit. What names no compression, such as `utf-8`, is ignored."""
    names = [name for name in encoding.lower().replace(" ", "").split(",") if name in _CODINGS]
    if len(names) > _MOST_CODINGS:
        raise NotDecodable(f"the answer is compressed {len(names)} times over")
    for name in reversed(names):
        if not raw or len(raw) > max_bytes:
            break
        try:
            raw, has_ended = _CODINGS[name](raw, max_bytes + 1)
        except ImportError as error:
            cause = f"the answer has the unasked-for encoding {name}, which needs {error.name}"
            raise NotDecodable(cause) from None
        except Exception as error:  # each library has its own
            raise NotDecodable(f"the answer is not valid {name}: {error}") from None
        if is_whole and not has_ended and len(raw) <= max_bytes:
            raise NotDecodable(f"the answer is not valid {name}: it stops short")
    return raw


def _gzip(raw: bytes, most: int, bits: int = _GZIP_OR_ZLIB) -> tuple[bytes, bool]:
    body = bytearray()
    for _ in range(_MOST_MEMBERS):
        inflater = zlib.decompressobj(bits)
        body += inflater.decompress(raw, most - len(body))
        raw = inflater.unused_data.lstrip(b"\0")
        if len(body) >= most or not (inflater.eof and raw):
            return bytes(body), inflater.eof
    raise zlib.error("it has too many members")


def _deflate(raw: bytes, most: int) -> tuple[bytes, bool]:
    try:
        return _gzip(raw, most)
    except zlib.error:  # many servers leave out zlib's header
        return _gzip(raw, most, -zlib.MAX_WBITS)


def _brotli(raw: bytes, most: int) -> tuple[bytes, bool]:
    import brotli

    reader = brotli.Decompressor()
    return reader.process(raw, output_buffer_limit=most), reader.is_finished()


def _zstd(raw: bytes, most: int) -> tuple[bytes, bool]:
    import zstandard

    body = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(raw), read_across_frames=True)
    if len(plain := body.read(most)) >= most:
        return plain, False
    # Now that its size is known to be safe: only this reader tells whether a frame has ended.
    while raw:
        frame = zstandard.ZstdDecompressor().decompressobj()
        frame.decompress(raw)
        if not frame.eof:
            return plain, False
        raw = frame.unused_data
    return plain, True


# Each gives at most so many bytes, and whether it came to a proper end.
_CODINGS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
