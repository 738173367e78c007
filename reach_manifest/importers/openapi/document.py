"""The document being converted: where its references lead, and which operations it has.

What Swagger 2.0 says differently is rewritten here as OpenAPI 3, so that nothing else need know.
"""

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
from reach_manifest.core.media import FORM, JSON, MULTIPART, media_type
from reach_manifest.core.routes import written_origin
from reach_manifest.documents import Document, read

Node = dict[str, Any]


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_true(value: Any) -> bool:
    return value is True or value == "true"


_MAX_FILES = 5_000


class Source:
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
        seen: tuple[str, ...] = ()
        while isinstance(ref := node.get("$ref"), str):
            if ref in seen or len(seen) > self._limits.document_depth:
                self.warn(at, "broken-reference", f"`{ref}` leads only to other references.")
                return {}, at
            seen += (ref,)
            target, at = self.lookup(ref, at)
            beside = len(node) > 1 and {k: v for k, v in node.items() if k != "$ref"}
            node = mapping(target) | beside if beside else mapping(target)
        return node, at

    def _find(self, ref: str) -> tuple[Any, DataPath | None]:
        address, _, fragment = ref.partition("#")
        node: Any = self._file(address) if address else self.root
        start = node
        if fragment and not fragment.startswith("/"):
            if (anchored := _named(start, "$anchor").get(fragment)) is None:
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
            node = node[path[-1]]
        return node, tuple(path) if start is self.root else None

    @cached_property
    def _identified(self) -> dict[str, Node]:
        """What the document holds itself under an address of its own."""
        return _named(self.root, "$id") | {text(self.root.get("$self")): self.root}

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
            other = read(place, self._limits, stay_on_origin=True)
        except ManifestError as error:
            raise LookupError(error.diagnostics[0].message) from error
        left = self._limits.document_bytes - len(other.positions.raw)
        self._limits = replace(self._limits, document_bytes=left)
        # With every reference made absolute, nothing else need know which file a node is from.
        for node in _objects(other.data):
            if isinstance(ref := node.get("$ref"), str):
                node["$ref"] = urljoin(uri, ref)
            tags = mapping(mapping(node.get("discriminator")).get("mapping"))
            tags |= {tag: urljoin(uri, ref) for tag, ref in tags.items() if "/" in text(ref)}
        return other.data


def _objects(data: Any) -> Iterator[Node]:
    return (node for level in jsondata.levels(data) for node in level if isinstance(node, dict))


def _named(data: Any, key: str) -> dict[str, Node]:
    return {node[key]: node for node in _objects(data) if isinstance(node.get(key), str)}


_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def swagger_servers(source: Source, operation: Node) -> list[Node]:
    root, location = source.root, source.document.location
    host, path = text(root.get("host")), "/" + text(root.get("basePath")).lstrip("/")
    if not host:
        return [{"url": path}]
    served = urlsplit(location if isinstance(location, str) else "")
    schemes = listed(operation.get("schemes")) or listed(root.get("schemes")) or [served.scheme]
    # A document served over plain HTTP by the API itself shows which of its schemes is real.
    is_plain = "https" not in schemes or (served.scheme, served.netloc) == ("http", host)
    scheme = "http" if "http" in schemes and is_plain else "https"
    return [{"url": (host if "://" in host else f"{scheme}://{host}").rstrip("/") + path}]


def swagger_parameter(old: Node) -> Node:
    """Its schema is the parameter itself, as it is in 3.x documents that were converted badly."""
    if "schema" in old or "content" in old:
        return old
    new = old | {"schema": {k: v for k, v in old.items() if k not in ("required", "description")}}
    return new | _encoding(old) if old.get("type") == "array" and "style" not in old else new


def _encoding(old: Node) -> Node:
    """An array's default is `csv`, where 3.x repeats the key."""
    spelling = text(old.get("collectionFormat"))
    if spelling in _STYLES:
        return {"style": _STYLES[spelling], "explode": False}
    if old.get("in") in ("path", "header"):
        return {}
    return {"style": "form", "explode": spelling in ("multi", "brackets")}


def request_body(source: Source, operation: Node, parameters: list[Node]) -> Node:
    """The body that `in: body` or `in: formData` parameters describe."""
    declared = listed(operation.get("consumes")) or listed(source.root.get("consumes"))
    consumes = [media for media in declared if isinstance(media, str)]
    if fields := {text(p.get("name")): p for p in parameters if p["in"] == "formData"}:
        named = set(map(media_type, consumes))
        has_file = any(
            "file" in (p.get("type"), mapping(p.get("items")).get("type")) for p in fields.values()
        )
        is_multipart = has_file or (MULTIPART in named and FORM not in named)
        schema = {
            "properties": {
                name: mapping(swagger_parameter(p).get("schema"))
                | {"description": p.get("description")}
                for name, p in fields.items()
            },
            "required": [name for name, p in fields.items() if is_true(p.get("required"))],
        }
        encoding = {name: _encoding(p) for name, p in fields.items() if p.get("type") == "array"}
        media = {"schema": schema, "encoding": encoding}
        return {"required": True, "content": {MULTIPART if is_multipart else FORM: media}}
    body = parameters[-1]
    content = {media: {"schema": body.get("schema")} for media in consumes or [JSON]}
    # Generators write `required: false` on every body, so here it says no more than silence.
    stated = {"required": True} if is_true(body.get("required")) else {}
    return stated | {"description": body.get("description"), "content": content}


def security_schemes(root: Node) -> Node:
    return {
        name: _scheme(mapping(old))
        for name, old in mapping(root.get("securityDefinitions")).items()
    }


def _scheme(old: Node) -> Node:
    if old.get("type") == "basic":
        return old | {"type": "http", "scheme": "basic"}
    return old | {"flows": {"clientCredentials": old}} if old.get("flow") == "application" else old


_METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"}
_METHOD = re.compile("[A-Z][A-Z_-]*")
_LOCATIONS = {name: name for name in ("path", "query", "header", "cookie", "querystring", "body")}
_LOCATIONS |= {"formdata": "formData"}

Placed = tuple[Node, DataPath]


class Operation(NamedTuple):
    """As in OpenAPI 3, whichever version it was written in."""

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
        item, at = source.follow(written, ("paths", path))
        found = [((key,), node) for key, node in item.items() if key.lower() in _METHODS]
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
    declared = {}
    for index, written in enumerate(listed(holder[0].get("parameters"))):
        parameter, at = source.follow(written, (*holder[1], "parameters", index))
        where = _LOCATIONS.get(text(parameter.get("in")).strip().lower())
        if where and (text(parameter.get("name")) or where in ("body", "querystring")):
            parameter = parameter if where == parameter["in"] else parameter | {"in": where}
            declared[key_of(parameter)] = parameter, at
        elif parameter:
            message = "A parameter needs a `name` and a known `in`, so this one is left out."
            source.warn(at, "invalid-parameter", message)
    return declared


def _operation(source: Source, method: str, path: str, item: Placed, own: Placed) -> Operation:
    node, at = own
    declared = _parameters(source, item) | _parameters(source, own)
    whole = [declared.pop(key) for key in list(declared) if key[0] == "body"]
    fields = [declared.pop(key) for key in list(declared) if key[0] == "formData"]
    body = source.follow(node.get("requestBody"), (*at, "requestBody"))
    if (in_body := fields or whole[-1:]) and not body[0]:
        body = request_body(source, node, [p for p, _ in in_body]), in_body[-1][1]
        for _, place in whole if fields else whole[:-1]:
            message = "An operation can have only one body, so this one is left out."
            source.warn(place, "invalid-parameter", message)
    servers = node.get("servers") or item[0].get("servers")
    if source.is_swagger and "schemes" in node:
        servers = swagger_servers(source, node)
    return Operation(
        method=method,
        path=path if path.startswith("/") else f"/{path}",
        at=at,
        node=node,
        item=item[0],
        parameters=list(declared.values()),
        body=body,
        servers=servers,
    )
