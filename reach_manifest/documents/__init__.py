"""YAML and JSON from files, URLs and dicts, as JSON data that remembers where it stood."""

import codecs
import gc
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError, Severity
from reach_manifest.core.jsondata import DataPath
from reach_manifest.documents.scalars import BareKey, read_scalar

__all__ = [
    "BareKey",
    "Document",
    "collector_paused",
    "from_data",
    "is_url",
    "parse",
    "read",
    "read_scalar",
]

# libyaml reads JSON too, except for escaped surrogate pairs. A stand-in keeps the columns.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building a large tree makes no garbage, and looking for some takes most of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Positions:
    """Lines and columns in a text. Few loads need one, so the text is indexed on demand."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._keys: dict[int, dict[str, tuple[Any, Any]]] = {}

    @cached_property
    def root(self) -> Any:
        import yaml

        try:
            with collector_paused():
                return yaml.compose(_SURROGATE.sub(rb"\\ufffd", self.raw), yaml.CBaseLoader)
        except yaml.YAMLError:
            return None

    def find(self, path: DataPath, at_key: bool) -> tuple[int, int] | None:
        """Where the value at a path starts; its key, if the value is a block or is not there."""
        key, node = None, self.root
        if node is None:
            return None
        for step in path:
            if node.id == "sequence" and isinstance(step, int) and step < len(node.value):
                key, node = None, node.value[step]
            elif node.id == "mapping" and step in (pairs := self._pairs(node)):
                key, node = pairs[str(step)]
            else:
                at_key = True
                break
        use_key = key and (at_key or node.start_mark.line != key.start_mark.line)
        mark = (key if key and use_key else node).start_mark
        return mark.line + 1, mark.column + 1

    def _pairs(self, node: Any) -> dict[str, tuple[Any, Any]]:
        if id(node) not in self._keys:
            self._keys[id(node)] = {key.value: (key, value) for key, value in node.value}
        return self._keys[id(node)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """`location` is the file or the URL that it came from, and None for a dict."""

    name: str
    data: Any = field(repr=False)
    location: Path | str | None = None
    positions: Positions = field(default_factory=lambda: Positions(b""), repr=False)
    duplicates: tuple[Diagnostic, ...] = ()  # repeated keys, of which the last was kept

    @property
    def is_openapi(self) -> bool:
        """A manifest may have an `openapi` key too, but it holds a place and not a version."""
        data = self.data
        if not isinstance(data, dict) or "reach" in data:
            return False
        return "swagger" in data or bool(re.fullmatch(r"\d[\w.-]*", str(data.get("openapi", ""))))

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


def read(
    source: str | Path, limits: Limits = DEFAULT_LIMITS, *, stay_on_origin: bool = False
) -> Document:
    """Read a file or a URL. `stay_on_origin` refuses a redirect to another origin."""
    if isinstance(source, str) and is_url(source):
        from reach_manifest.documents.download import fetch, public_name

        raw, url = fetch(source, limits, stay_on_origin=stay_on_origin)
        return replace(parse(raw, public_name(source), limits), location=url)
    path = Path(source)
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limits.document_bytes
            raw = b"" if too_large else file.read(limits.document_bytes + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise _refusal(str(source), "unreadable", f"{cause}.") from error
    if too_large or len(raw) > limits.document_bytes:
        raise _refusal(str(source), "too-large", f"Larger than {limits.document_bytes:,} bytes.")
    return replace(parse(raw, str(source), limits), location=path)


def parse(raw: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> Document:
    raw = raw.removeprefix(codecs.BOM_UTF8)
    with collector_paused():
        document = _parse_json(raw, name) or _parse_yaml(raw, name, limits)
        _check_size(document, limits)
    return document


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
    _check_size(document := Document(name=name, data=copy), limits)
    return document


def _as_loaded(value: object) -> object:
    """A YAML file can hold `.inf` too, and the checks that follow say where that matters."""
    return value if isinstance(value, float) else jsondata.simplify(value)


def _as_key(key: object) -> str:
    if isinstance(key, str):
        return key
    return BareKey(jsondata.dumps(key) if key is None or isinstance(key, bool) else key)


def _parse_json(raw: bytes, name: str) -> Document | None:
    """JSON is YAML too, but its own parser is fifty times faster and stricter."""
    if not re.match(rb"\s*\{", raw):
        return None
    try:
        document = Document(name=name, data=jsondata.loads(raw), positions=Positions(raw))
    except jsondata.DecodeError as error:
        if not name.lower().endswith(".json"):
            return None
        cause, _, offset = str(error).removesuffix(")").partition(" (byte ")
        before = raw[: int(offset or len(raw))].decode(errors="replace").split("\n")
        place = (len(before), len(before[-1]) + 1)
        raise ManifestError(
            Diagnostic(rule="syntax", message=f"{cause}.", file=name, locate=lambda: place)
        ) from error
    # The YAML parser says where a key is repeated. Only a manifest is worth that second pass.
    return None if not document.is_openapi and _repeats_a_key(raw) else document


def _repeats_a_key(raw: bytes) -> bool:
    repeats: list[bool] = []
    json.loads(raw, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    return any(repeats)


def _parse_yaml(raw: bytes, name: str, limits: Limits) -> Document:
    from reach_manifest.documents.yaml import load_yaml

    data, duplicates = load_yaml(raw, name, limits)
    return Document(name=name, data=data, positions=Positions(raw), duplicates=tuple(duplicates))


def _check_size(document: Document, limits: Limits) -> None:
    nodes = 0
    for depth, level in enumerate(jsondata.levels(document.data)):
        if depth > limits.document_depth:
            message = f"Deeper than {limits.document_depth} levels."
            raise _refusal(document.name, "too-large", message)
        if (nodes := nodes + len(level)) > limits.document_nodes:
            message = f"More than {limits.document_nodes:,} nodes."
            raise _refusal(document.name, "too-large", message)


def _refusal(name: str, rule: str, message: str) -> ManifestError:
    return ManifestError(Diagnostic(rule=rule, message=message, file=name))
