"""YAML and JSON from files, URLs and dicts, as JSON data that remembers where it stood."""

import codecs
import gc
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from reach_manifest.core import jsondata
from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError, Severity
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.rules import Tls
from reach_manifest.documents.json import (
    JsonIndex,
    Repeat,
    Unread,
    load_json,
    repeats_a_key,
    unread_parts,
)
from reach_manifest.documents.scalars import BareKey, read_scalar

if TYPE_CHECKING:
    from reach_manifest.documents.yaml import YamlIndex
    from reach_manifest.transport import Network

__all__ = [
    "ANONYMOUS",
    "Access",
    "BareKey",
    "Document",
    "collector_paused",
    "from_data",
    "is_url",
    "parse",
    "read",
    "read_scalar",
]

_MANY_OBJECTS = 50_000
_LARGE = 1_000_000  # bytes; a file past this is not kept in memory for the sake of its positions


@dataclass(frozen=True, slots=True, kw_only=True)
class Access:
    """How documents are downloaded. Credentials go only to `origin`, which is the first URL's."""

    network: "Callable[[], Network] | None" = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tls: Tls | None = None
    origin: str = ""


ANONYMOUS = Access()


class Positions:
    """Lines and columns in a text. Few loads need one, so the text is indexed on demand."""

    def __init__(self, read_text: Callable[[], bytes] = bytes, *, is_json: bool = False) -> None:
        self._read_text, self.is_json = read_text, is_json

    @cached_property
    def raw(self) -> bytes:
        return self._read_text()

    def find(self, path: DataPath, at_key: bool) -> tuple[int, int] | None:
        """Where the value at a path starts; its key, if the value is a block or is not there."""
        return self._index.find(path, at_key) if self.raw else None

    @cached_property
    def _index(self) -> "JsonIndex | YamlIndex":
        if self.is_json:
            return JsonIndex(self.raw)
        from reach_manifest.documents.yaml import YamlIndex

        with collector_paused():
            return YamlIndex(self.raw)


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """`location` is the file or the URL that it came from, and None for a dict.

    In the `data` of an OpenAPI document, parts may be `Unread`: see `part` and `whole`.
    """

    name: str
    data: Any = field(repr=False)
    location: Path | str | None = None
    text: bytes = field(default=b"", repr=False)  # parses to `data`, but may lack its white space
    positions: Positions = field(default_factory=Positions, repr=False)
    duplicates: tuple[Diagnostic, ...] = ()  # one for each repeated key
    limits: Limits = field(default=DEFAULT_LIMITS, repr=False)
    access: Access = ANONYMOUS  # for the files that it refers to

    @property
    def is_openapi(self) -> bool:
        """A manifest may have an `openapi` key too, but it holds a place and not a version."""
        data = self.data
        if not isinstance(data, dict) or "reach" in data:
            return False
        return "swagger" in data or bool(re.fullmatch(r"\d[\w.-]*", str(data.get("openapi", ""))))

    @property
    def collection(self) -> dict[str, Any] | None:
        """The Postman collection that it is, or that it holds as Postman's own API gives one."""
        data = self.data
        if not isinstance(data, dict) or "reach" in data or self.is_openapi:
            return None
        found = data.get("collection", data)
        is_collection = isinstance(found, dict) and isinstance(found.get("item"), list)
        return found if is_collection else None

    @property
    def describes_api(self) -> bool:
        return self.is_openapi or self.collection is not None

    def part(self, holder: Any, key: str | int) -> Any:
        """`holder[key]`, for a mapping or a list in `data`. What was `Unread` is read now."""
        if isinstance(value := holder[key], Unread):
            try:
                value = jsondata.loads(text := bytes(value))
            except jsondata.DecodeError as error:
                raise _refusal(self.name, "syntax", f"In `{key}`: {error}.") from error
            if text.count(b"{") + text.count(b"[") >= self.limits.document_depth:
                _check_size(value, self.name, self.limits)
            holder[key] = value
        return value

    def whole(self) -> Any:
        """The data, with nothing left `Unread`."""
        for holder, key in list(unread_parts(self.data)):
            self.part(holder, key)
        return self.data

    def diagnose(
        self,
        path: DataPath,
        rule: str,
        message: str,
        *,
        severity: Severity = "error",
        at_key: bool = False,
    ) -> Diagnostic:
        return Diagnostic(
            rule=rule,
            message=message,
            severity=severity,
            file=self.name,
            path=path,
            locate=partial(self.positions.find, path, at_key),
        )

    def misfit(self, rule: str) -> ManifestError:
        """The error for a document that is of no use here, which says what it is instead."""
        from reach_manifest.documents import mistakes

        if slip := mistakes.other_text(self.positions.raw):
            return _refusal(self.name, rule, *slip)
        opening = "Not an OpenAPI document. " if rule == "not-openapi" else ""
        return ManifestError(self.diagnose((), rule, opening + mistakes.other_data(self.data)))


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def read(
    source: str | Path, limits: Limits = DEFAULT_LIMITS, access: Access = ANONYMOUS
) -> Document:
    """Read a file or a URL. With another document's `access`, a URL is a part of that one."""
    if isinstance(source, str) and is_url(source):
        from reach_manifest.documents.download import fetch, public_name, signed_in

        is_part = bool(access.origin)
        access = access if is_part else signed_in(source, access)
        raw, url = fetch(source, limits, access, is_part=is_part)
        return replace(parse(raw, public_name(source), limits), location=url, access=access)
    path = Path(source)
    try:
        with path.open("rb") as file:
            version = _version_of(path)
            too_large = version.size > limits.document_bytes
            raw = b"" if too_large else file.read(limits.document_bytes + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise _refusal(str(source), "unreadable", f"{cause}.") from error
    if too_large or len(raw) > limits.document_bytes:
        raise _refusal(str(source), "too-large", f"Larger than {limits.document_bytes:,} bytes.")
    document = replace(parse(raw, str(source), limits), location=path)
    if version.size < _LARGE:
        return document
    read_again = partial(_read_again, path.absolute(), version)
    return replace(document, positions=Positions(read_again, is_json=document.positions.is_json))


def parse(raw: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> Document:
    raw = raw.removeprefix(codecs.BOM_UTF8)
    with collector_paused():
        data, repeats, compact = _parse_text(raw, name, limits)
        _check_size(data, name, limits)
    positions = Positions(lambda: raw, is_json=bool(compact))
    document = Document(
        name=name, data=data, text=compact or raw, positions=positions, limits=limits
    )
    if len(compact) > 2 * limits.document_nodes:  # or it could not have too many
        _check_size(document.whole(), name, limits)
    # Last first, so that each earlier value is merged under all the later ones.
    duplicates = [_settle(document, repeat) for repeat in reversed(repeats)]
    return replace(document, duplicates=tuple(reversed(duplicates)))


def from_data(data: Mapping[Any, Any], limits: Limits = DEFAULT_LIMITS) -> Document:
    """A private copy of a caller's dict, as if it had been read from a file."""
    name = "<dict>"
    try:
        copy = jsondata.to_json(
            data,
            depth=limits.document_depth,
            size=limits.document_bytes,
            convert=_as_loaded,
            convert_key=_as_key,
        )
    except jsondata.TooLarge as error:
        excess = f"Deeper than {limits.document_depth} levels."
        if error.limit == "size":
            excess = f"Larger than {limits.document_bytes:,} bytes."
        raise _refusal(name, "too-large", excess) from None
    except jsondata.NotJson as error:
        message = f"This {error.reason}."
        raise ManifestError(
            Diagnostic(rule="syntax", message=message, file=name, path=error.path)
        ) from None
    _check_size(copy, name, limits)
    return Document(name=name, data=copy, limits=limits)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, whose passes would be most of the cost of a large tree."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves what was built straight to the oldest generation. Otherwise the next two
        # passes would each walk all of it. What the program itself has frozen must stay so.
        if was_on and gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


def _as_loaded(value: object) -> object:
    """A YAML file can hold `.inf` too, and the checks that follow say where that matters."""
    return value if isinstance(value, float) else jsondata.simplify(value)


def _as_key(key: object) -> str:
    if isinstance(key, str):
        return key
    return BareKey(jsondata.dumps(key) if key is None or isinstance(key, bool) else key)


class _Version(NamedTuple):
    size: int
    changed: int


def _version_of(path: Path) -> _Version:
    status = path.stat()
    return _Version(status.st_size, status.st_mtime_ns)


def _read_again(path: Path, version: _Version) -> bytes:
    """The file's text, or nothing if it has changed, since its positions would then be wrong."""
    with suppress(OSError):
        if _version_of(path) == version:
            return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    return b""


def _parse_text(raw: bytes, name: str, limits: Limits) -> tuple[Any, list[Repeat], bytes]:
    """The data, its repeated keys, and if it was read as JSON, its text without white space.

    JSON is YAML too, but its own parser is fifty times faster, and stricter.
    """
    if re.match(rb"\s*\{", raw):
        try:
            data, repeats, compact = load_json(raw)
        except jsondata.DecodeError as error:
            # Braces with no quote after them, in a file not named .json, may be meant as YAML.
            if name.lower().endswith(".json") or not re.match(rb"\s*\{\s*[\w'#]", raw):
                return _parse_faulty_json(raw, name, limits, error)
        else:
            # The YAML parser says where any key is repeated. Only a manifest is worth that pass.
            if Document(name=name, data=data).describes_api or not repeats_a_key(raw):
                return data, repeats, compact
    from reach_manifest.documents.yaml import load_yaml

    return *load_yaml(raw, name, limits), b""


def _parse_faulty_json(
    raw: bytes, name: str, limits: Limits, error: Exception
) -> tuple[Any, list[Repeat], bytes]:
    """Read it as YAML if it may be that. Otherwise say what is wrong with it as JSON."""
    from reach_manifest.documents import mistakes
    from reach_manifest.documents.yaml import load_yaml

    cause, _, byte = str(error).removesuffix(")").partition(" (byte ")
    offset = int(byte or len(raw))
    # YAML would take a `//` comment for a part of the next key.
    if not name.lower().endswith(".json") and b"/" not in raw[offset - 1 : offset + 1]:
        with suppress(ManifestError):
            return *load_yaml(raw, name, limits), b""
    place = mistakes.place_after(raw[:offset].decode(errors="replace"))
    slip = mistakes.other_text(raw) or mistakes.json_slip(raw, offset) or (f"{cause}.", place)
    raise _refusal(name, "syntax", *slip) from error


def _settle(document: Document, repeat: Repeat) -> Diagnostic:
    """Report a repeated key. A path that a document gives twice keeps the methods of both."""
    holder, key, earlier, path, place = repeat
    paths = document.data.get("paths") if document.is_openapi else None
    if not document.describes_api:
        advice = "Remove or rename one."
    elif holder is paths and isinstance(earlier, dict) and isinstance(holder[key], dict):
        lost = [name for name in earlier if holder[key].get(name, earlier[name]) != earlier[name]]
        holder[key] = earlier | holder[key]
        advice = f"The first one's `{lost[0]}` is left out." if lost else "The two are merged."
    else:
        advice = "The first one is left out."
    found = document.diagnose(
        path,
        "duplicate-key",
        f"The key `{key}` is given twice. {advice}",
        severity="warning" if document.describes_api else "error",
        at_key=True,
    )
    return replace(found, locate=lambda: place) if place else found


def _check_size(data: Any, name: str, limits: Limits) -> None:
    nodes = 0
    for depth, level in enumerate(jsondata.levels(data)):
        if depth > limits.document_depth:
            raise _refusal(name, "too-large", f"Deeper than {limits.document_depth} levels.")
        if (nodes := nodes + len(level)) > limits.document_nodes:
            raise _refusal(name, "too-large", f"More than {limits.document_nodes:,} nodes.")


def _refusal(
    name: str, rule: str, message: str, place: tuple[int, int] | None = None
) -> ManifestError:
    return ManifestError(Diagnostic(rule=rule, message=message, file=name, locate=lambda: place))
