"""The document being converted: where its references lead, and which operations it has."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.media import MULTIPART
from reach_manifest.core.routes import method_meant, written_origin
from reach_manifest.documents import Document, read
from reach_manifest.importers import Node, listed, mapping, text
from reach_manifest.importers.openapi import swagger
from reach_manifest.importers.openapi.swagger import Placed

_MAX_FILES = 5_000
_METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"}
_METHOD = re.compile("[A-Z][A-Z_-]*")
_PATH_KEYS = {"summary", "description", "servers", "parameters", "additionalOperations"}
_LOCATIONS = {name: name for name in ("path", "query", "header", "cookie", "querystring", "body")}
_LOCATIONS |= {"formdata": "formData"}
_IN_BODY = ("body", "formData", "field")


class Source:
    """An OpenAPI document, the files that it refers to, and the warnings about it so far."""

    def __init__(self, document: Document, limits: Limits) -> None:
        self.document = document
        self.root: Node = document.data
        self.is_swagger = "swagger" in self.root
        # From 3.1 on, a schema is plain JSON Schema 2020-12.
        self.is_modern = not self.is_swagger and str(self.root.get("openapi")) >= "3.1"
        self.diagnostics: dict[Diagnostic, None] = {}
        self.is_split = False  # whether a reference names a file, be it this one
        self._limits = limits
        self._targets: dict[str, tuple[Any, DataPath | None] | str] = {}
        self._followed: dict[str, Placed] = {}
        location = document.location
        self._uri = location.resolve().as_uri() if isinstance(location, Path) else location or ""
        self._files: dict[str, Any] = {self._uri: self.root}

    def warn(self, at: DataPath, rule: str, message: str) -> None:
        self.diagnostics[self.document.diagnose(at, rule, message, severity="warning")] = None

    def lookup(self, ref: str, at: DataPath) -> tuple[Any, DataPath]:
        """What a reference names, or None, and its place; for another file, the referrer's."""
        if (found := self._targets.get(ref)) is None:
            try:
                found = self._find(ref)
            except (LookupError, ValueError, OSError) as error:
                found = str(error).rstrip(".")
            self._targets[ref] = found
        if isinstance(found, str):
            message = f"Cannot follow `{ref}`: {found}. What it describes is unknown."
            self.warn((*at, "$ref"), "broken-reference", message)
            return None, at
        return found[0], found[1] or at

    def follow(self, node: Any, at: DataPath) -> tuple[Node, DataPath]:
        """The object at the end of a chain of references. Keys beside one come first."""
        if not isinstance(node, dict):
            return {}, at
        if "$ref" not in node:
            return node, at
        if len(node) == 1 and (known := self._followed.get(text(node["$ref"]))):
            return known
        first = node
        seen: list[str] = []
        while isinstance(ref := node.get("$ref"), str):
            if ref in seen or len(seen) > self._limits.document_depth:
                self.warn(at, "broken-reference", f"`{ref}` leads only to other references.")
                return {}, at
            seen.append(ref)
            target, at = self.lookup(ref, at)
            beside = len(node) > 1 and {k: v for k, v in node.items() if k != "$ref"}
            node = mapping(target) | beside if beside else mapping(target)
        # Within the document, where a reference leads does not depend on where it stands.
        if len(first) == 1 and node and seen and all(ref.startswith("#/") for ref in seen):
            self._followed[seen[0]] = node, at
        return node, at

    def _find(self, ref: str) -> tuple[Any, DataPath | None]:
        address, _, fragment = ref.partition("#")
        node: Any = self._file(address) if address else self.root
        start = node
        if fragment and not fragment.startswith("/"):
            whole = self.document.whole() if start is self.root else start
            if (anchored := _named(whole, "$anchor").get(fragment)) is None:
                raise LookupError("no schema has that anchor")
            return anchored, None
        path: list[str | int] = []
        for step in fragment.split("/")[1:]:
            spellings = [jsondata.pointer_key(unquote(step)), jsondata.pointer_key(step)]
            if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
                path.append(int(step))
            elif keys := [key for key in spellings if key in mapping(node)]:
                path.append(keys[0])
            else:
                raise LookupError(f"there is no `{spellings[0]}`")
            node = self.document.part(node, path[-1])
        if start is self.root and len(path) < 3:  # a path item, say, of which parts may be unread
            self.document.whole()
        return node, tuple(path) if start is self.root else None

    @cached_property
    def _identified(self) -> dict[str, Node]:
        """What the document holds itself under an address of its own."""
        return _named(self.document.whole(), "$id") | {text(self.root.get("$self")): self.root}

    def _file(self, address: str) -> Any:
        if address in self._identified:
            return self._identified[address]
        self.is_split, uri = True, urljoin(self._uri, address)
        if uri not in self._files:
            place = self._confined(uri)
            if len(self._files) >= _MAX_FILES:
                raise LookupError(f"the document has more than {_MAX_FILES:,} files")
            self._files[uri] = None  # a file that fails is tried once
            self._files[uri] = self._read(place, uri)
        if self._files[uri] is None:
            raise LookupError("its file cannot be read")
        return self._files[uri]

    def _confined(self, uri: str) -> Path | str:
        location = self.document.location
        if location is None:
            raise LookupError("a document given as data has no other files")
        if isinstance(location, str):
            if written_origin(uri) != written_origin(location):
                raise LookupError("it leaves the document's origin")
            return uri
        from urllib.request import url2pathname

        path = Path(url2pathname(urlsplit(uri).path)).resolve()
        if written_origin(uri) != "file://" or not path.is_relative_to(location.resolve().parent):
            raise LookupError("it leaves the document's folder")
        if not path.is_file():
            raise LookupError("there is no such file")
        return path

    def _read(self, place: Path | str, uri: str) -> Any:
        try:
            other = read(place, self._limits, self.document.access)
            data = other.whole()
        except ManifestError as error:
            raise LookupError(error.diagnostics[0].message) from error
        left = self._limits.document_bytes - len(other.text)
        self._limits = replace(self._limits, document_bytes=left)
        # With every reference made absolute, nothing else need know which file a node is from.
        for node in _objects(data):
            if isinstance(ref := node.get("$ref"), str):
                node["$ref"] = urljoin(uri, ref)
            tags = mapping(mapping(node.get("discriminator")).get("mapping"))
            tags |= {tag: urljoin(uri, ref) for tag, ref in tags.items() if "/" in text(ref)}
        return data


def _objects(data: Any) -> Iterator[Node]:
    return (node for level in jsondata.levels(data) for node in level if isinstance(node, dict))


def _named(data: Any, key: str) -> dict[str, Node]:
    return {node[key]: node for node in _objects(data) if isinstance(node.get(key), str)}


class Operation(NamedTuple):
    """An operation as OpenAPI 3 describes it, whichever version it was written in."""

    method: str
    path: str
    at: DataPath
    node: Node
    item: Node
    parameters: list[Placed]
    body: Placed
    servers: Any

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return text(self.node.get("operationId"))


def operations(source: Source) -> Iterator[Operation]:
    for path, written in mapping(source.root.get("paths")).items():
        if path.startswith("x-"):
            continue
        for key in mapping(written):
            source.document.part(written, key)
        item, at = source.follow(written, ("paths", path))
        found = [((key,), node) for key, node in item.items() if key.lower() in _METHODS]
        for key in item.keys() - _METHODS - _PATH_KEYS:
            if key.lower() not in _METHODS and (meant := method_meant(key)):
                reason = f"`{key}` is not a method, and may be meant as `{meant.lower()}`"
                skip(source, (*at, key), f"{key.upper()} {path}", reason)
        more = mapping(item.get("additionalOperations")).items()
        for keys, node in found + [(("additionalOperations", key), node) for key, node in more]:
            method, place = keys[-1].upper(), (*at, *keys)
            if not isinstance(node, dict) or not _METHOD.fullmatch(method):
                skip(source, place, f"{method} {path}", "it is not an operation")
            elif "://" in path.partition("?")[0][:8]:
                skip(source, place, f"{method} {path}", "a path cannot name a server")
            else:
                node = source.follow(node, place)[0]
                yield _operation(source, method, path, (item, at), (node, place))


def key_of(parameter: Node) -> tuple[str, str]:
    where, name = text(parameter.get("in")), text(parameter.get("name"))
    return where, name.lower() if where == "header" else name


def skip(source: Source, at: DataPath, route: str, reason: str) -> None:
    source.warn(at, "skipped-operation", f"`{route}` has no tool: {reason}.")


def _parameters(source: Source, holder: Placed) -> dict[tuple[str, str], Placed]:
    """The parameters of a path or an operation, by their location and name."""
    declared = {}
    for index, written in enumerate(listed(holder[0].get("parameters"))):
        parameter, at = source.follow(written, (*holder[1], "parameters", index))
        where, name = parameter.get("in"), parameter.get("name")
        if where in ("path", "query") and name and isinstance(name, str):  # nearly all
            declared[where, name] = parameter, at
            continue
        where = _LOCATIONS.get(text(where).strip().lower())
        if where and (text(name) or where in ("body", "querystring")):
            parameter = parameter if where == parameter["in"] else parameter | {"in": where}
            declared[key_of(parameter)] = parameter, at
        elif parameter:
            message = "A parameter needs a `name` and a known `in`, so this one is left out."
            source.warn(at, "invalid-parameter", message)
    return declared


def _operation(source: Source, method: str, path: str, item: Placed, own: Placed) -> Operation:
    node, at = own
    path = path if path.startswith("/") else f"/{path}"
    parameters = list((_parameters(source, item) | _parameters(source, own)).values())
    body = source.follow(node.get("requestBody"), (*at, "requestBody"))
    places = {parameter["in"] for parameter, _ in parameters}
    if not places.isdisjoint(_IN_BODY) or ("query" in places and method != "GET"):
        parameters, body = _with_body(source, node, f"{method} {path}", parameters, body)
    servers = node.get("servers") or item[0].get("servers")
    if source.is_swagger and "schemes" in node:
        servers = swagger.servers(source.root, node, source.document.location)
    return Operation(
        method=method,
        path=path,
        at=at,
        node=node,
        item=item[0],
        parameters=[placed for placed in parameters if placed[0]["in"] not in _IN_BODY],
        body=body,
        servers=servers,
    )


def _with_body(
    source: Source, node: Node, route: str, parameters: list[Placed], body: Placed
) -> tuple[list[Placed], Placed]:
    """The parameters in their right places, and the body that those which belong in it describe."""
    declared = listed(node.get("consumes")) or listed(source.root.get("consumes"))
    consumes = [media for media in declared if isinstance(media, str)]
    content = mapping(body[0].get("content"))
    if body[0] and content.keys() != {MULTIPART}:
        return parameters, body
    parameters = swagger.relocated(parameters, node, route, consumes, source.warn)
    if not (in_body := [placed for placed in parameters if placed[0]["in"] in _IN_BODY]):
        return parameters, body
    made, at = swagger.request_body(in_body, [*content] or consumes, source.warn)
    if not body[0]:
        return parameters, (made, at)
    # A form that is declared as such, with a file that is declared beside it.
    own, more = mapping(content[MULTIPART]), mapping(made["content"].get(MULTIPART))
    joined = own | {"schema": {"allOf": [own.get("schema"), more.get("schema")]}}
    return parameters, (body[0] | {"content": {MULTIPART: joined}}, body[1])
