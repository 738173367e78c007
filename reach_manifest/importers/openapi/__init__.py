"""Swagger 2.0 and OpenAPI 3 documents, as manifest data."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.jsondata import DataPath, as_text, pointer_step
from reach_manifest.core.routes import written_origin
from reach_manifest.core.text import clip
from reach_manifest.core.tool import default_location
from reach_manifest.documents import Document, collector_paused
from reach_manifest.expressions import escape
from reach_manifest.importers.names import identifier, is_latin, param_names, tool_names
from reach_manifest.importers.openapi.document import (
    Node,
    Operation,
    Source,
    is_true,
    listed,
    mapping,
    operations,
    skip,
    swagger_servers,
    text,
)
from reach_manifest.importers.openapi.inputs import Input, Parameters, read_body
from reach_manifest.importers.openapi.keywords import finish
from reach_manifest.importers.openapi.schemas import Schemas, name_repeats
from reach_manifest.importers.openapi.security import Credential, Security
from reach_manifest.importers.prose import MAX_DESCRIPTION, brief, followed

__all__ = ["Conversion", "Credential", "convert"]

_VARIABLE = re.compile(r"(?<![${])\{([^{}]+)\}")
_BARE_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?(?:/|$)")


def server_url(source: Source, servers: Any, at: DataPath, home: str | None = None) -> str | None:
    """The first server that can be called. A relative one is on the document's own origin."""
    base = home or ""
    if isinstance(location := source.document.location, str):
        base = written_origin(location) + urlsplit(location).path
    written = [_filled(mapping(server)) for server in listed(servers)] or ["/"]
    urls = [url for url in (_absolute(url, base) for url in written) if url]
    if urls:
        secure = urls[0].replace("http:", "https:", 1)
        return secure if secure in urls else urls[0]
    if written[0].strip("/"):
        message = f"The server `{written[0]}` is not a whole URL. Give it in full as `base_url`."
        source.warn(at, "base-url", message)
    return None


def _filled(server: Node) -> str:
    def default(match: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(match[1]))
        given = [variable.get("default"), *listed(variable.get("enum"))]
        return next((as_text(value) for value in given if value is not None), match[0])

    return _VARIABLE.sub(default, text(server.get("url")).strip())


def _absolute(url: str, base: str) -> str | None:
    if _BARE_HOST.match(url) and not re.match(r"v?\d+\.\d+(/|$)", url):
        url = f"//{url}"
    try:
        url = urljoin(base or ("https:" if url.startswith("//") else ""), url)
        parts = urlsplit(url)
    except ValueError:
        return None
    is_whole = parts.scheme in ("http", "https") and parts.hostname and not _VARIABLE.search(url)
    return url.rstrip("/") if is_whole else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversion:
    data: dict[str, Any]
    diagnostics: tuple[Diagnostic, ...]
    operations: dict[str, str]  # the document's operationId to the tool's name
    places: dict[DataPath, DataPath]  # a tool, parameter or schema to its place in the document
    credentials: tuple[Credential, ...]
    is_split: bool  # whether it refers to other files


def convert(
    document: Document,
    *,
    limits: Limits = DEFAULT_LIMITS,
    variables: str | None = None,
    base_url: str | None = None,
) -> Conversion:
    """`auth` is filled in only when `variables` gives the start of its variables' names.

    `base_url` takes the place of every server that the document names.
    """
    _check_version(document)
    with collector_paused():
        return _Converter(Source(document, limits)).convert(variables, base_url)


def _check_version(document: Document) -> None:
    if not document.is_openapi:
        message = "Not an OpenAPI document: it has no `openapi` or `swagger` version."
        raise ManifestError(document.diagnose((), "not-openapi", message))
    key = "swagger" if "swagger" in document.data else "openapi"
    if str(version := document.data[key]).partition(".")[0] not in ("2", "3"):
        message = f"Version {version} cannot be read. Swagger 2.0 and OpenAPI 3 can."
        raise ManifestError(document.diagnose((key,), "not-openapi", message))


def _api_name(title: str) -> str:
    return (identifier(title).lower() if is_latin(title) else title.strip()) or "api"


class _Converter:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.schemas = Schemas(source)
        self.security = Security(source)
        self.parameters = Parameters(self.schemas, self.security)
        self.places: dict[DataPath, DataPath] = {}

    def convert(self, variables: str | None, base_url: str | None) -> Conversion:
        source = self.source
        if not (found := list(operations(source))):
            source.warn(("paths",), "no-operations", "The document has no operation to call.")
        home, servers = (None, [None] * len(found)) if base_url else self._servers(found)
        names = tool_names([(operation.id, operation.route) for operation in found])
        tools: dict[str, tuple[Operation, Node]] = {}
        for name, operation, server in zip(names, found, servers, strict=True):
            try:
                tools[name] = operation, self._tool(name, operation, server != home and server)
            except RecursionError:
                skip(source, operation.at, operation.route, "its schemas nest too deeply")
        shared = self.schemas.shared()
        params = [pair for _, tool in tools.values() for pair in tool.get("params", {}).items()]
        shared = dict(sorted((shared | name_repeats(params, shared)).items()))
        finish([*(param for _, param in params), *shared.values()], shared)

        info = mapping(source.root.get("info"))
        data = {
            "reach": 1,
            "name": _api_name(text(info.get("title"))),
            "description": brief(info.get("summary"), info.get("description")),
            "base_url": base_url or (home and escape(home)),
        }
        if variables:
            self.security.fill(data, list(tools.values()), variables)
        data = {key: value for key, value in data.items() if value}
        data["tools"] = {name: tool for name, (_, tool) in tools.items()}
        uses = Counter(operation.id for operation in found)
        return Conversion(
            data=data | {"schemas": shared} if shared else data,
            diagnostics=tuple(source.diagnostics),
            operations={
                op.id: name for name, (op, _) in tools.items() if op.id and uses[op.id] == 1
            },
            places=self.places | {("schemas", n): at for n, at in self.schemas.places.items()},
            credentials=self.security.credentials(),
            is_split=source.is_split,
        )

    def _servers(self, found: list[Operation]) -> tuple[str | None, list[str | None]]:
        """The manifest's server, and each operation's own."""
        source = self.source
        if source.is_swagger:
            home = server_url(source, swagger_servers(source, {}), ("basePath",))
        else:
            home = server_url(source, source.root.get("servers"), ("servers",))
        own = [server_url(source, op.servers, op.at, home) if op.servers else None for op in found]
        if own and all(own) and (not home or not source.root.get("servers")):
            home = Counter(own).most_common(1)[0][0]
        return home, own

    def _tool(self, name: str, operation: Operation, server: Any) -> Node:
        node, item = operation.node, operation.item
        body = read_body(self.schemas, operation)
        words = brief(node.get("summary"), node.get("description"))
        words = words or brief(item.get("summary"), item.get("description")) or operation.route
        words = followed(words, body.rule) if body.rule else words
        inputs = [*self.parameters.inputs(operation), *body.inputs]
        tool = {
            "description": clip(words, MAX_DESCRIPTION),
            "http": operation.route,
            "operation_id": operation.id,
            "base_url": server and escape(server),
            "auth": node.get("security") == [] and "none",
            "content_type": body.content_type,
            "tags": [tag for tag in listed(node.get("tags")) if isinstance(tag, str)],
            "deprecated": is_true(node.get("deprecated")),
            "params": self._params(name, operation, inputs),
        }
        self.places["tools", name] = operation.at
        return {key: value for key, value in tool.items() if value}

    def _params(self, tool: str, operation: Operation, inputs: list[Input]) -> Node:
        params = {}
        names = param_names([(found.location, found.wire or "query") for found in inputs])
        for name, found in zip(names, inputs, strict=True):
            params[name] = param = dict(found.keys)
            wire = found.wire
            if found.location == "body" and wire.startswith("/"):  # or it would read as a pointer
                wire = f"/{pointer_step(wire)}"
            usual = default_location(wire, operation.method, operation.path)
            if found.location != usual or wire.startswith("/"):
                param["in"] = found.location
            if wire != name and found.location != "payload":
                param["wire"] = wire
            self.places["tools", tool, "params", name] = found.at
        return params
