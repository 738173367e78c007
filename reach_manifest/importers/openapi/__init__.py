"""Swagger 2.0 and OpenAPI 3 documents, as manifest data."""

import re
from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

from reach_manifest.core.diagnostics import ManifestError
from reach_manifest.core.jsondata import DataPath, as_text
from reach_manifest.core.routes import usual_scheme, written_origin
from reach_manifest.core.text import clip
from reach_manifest.documents import Document, collector_paused
from reach_manifest.expressions import escape
from reach_manifest.importers import (
    Conversion,
    Node,
    Options,
    Response,
    is_true,
    listed,
    mapping,
    text,
)
from reach_manifest.importers.answers import schema_of
from reach_manifest.importers.infer import infer_values
from reach_manifest.importers.names import api_name, as_params, is_latin, tool_names
from reach_manifest.importers.openapi import swagger
from reach_manifest.importers.openapi.document import Operation, Source, operations, skip
from reach_manifest.importers.openapi.inputs import Kind, Parameters, kind_of, read_body
from reach_manifest.importers.openapi.keywords import finish
from reach_manifest.importers.openapi.schemas import Schemas, name_repeats
from reach_manifest.importers.openapi.security import Security
from reach_manifest.importers.prose import MAX_DESCRIPTION, brief, followed, tell_apart

_VARIABLE = re.compile(r"(?<![${])\{([^{}]+)\}")
_BARE_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?(?:/|$)")


def convert_openapi(document: Document, options: Options) -> Conversion:
    key = "swagger" if "swagger" in document.data else "openapi"
    if str(version := document.data[key]).partition(".")[0] not in ("2", "3"):
        message = f"Version {version} cannot be read. Swagger 2.0 and OpenAPI 3 can."
        raise ManifestError(document.diagnose((key,), "not-openapi", message))
    with collector_paused():
        return _Converter(Source(document, options.limits), options).convert()


class _Converter:
    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options
        self.schemas = Schemas(source)
        self.security = Security(source)
        self.parameters = Parameters(self.schemas, self.security)
        self.places: dict[DataPath, DataPath] = {}

    def convert(self) -> Conversion:
        source, options = self.source, self.options
        if not (found := list(operations(source))):
            source.warn(("paths",), "no-operations", "The document has no operation to call.")
        home, servers = (None, [None] * len(found)) if options.base_url else self._servers(found)
        names = tool_names([(operation.id, operation.route) for operation in found])
        by_name = dict(zip(names, found, strict=True))
        tools = {}
        for (name, operation), server in zip(by_name.items(), servers, strict=True):
            try:
                tools[name] = self._tool(name, operation, None if server == home else server)
            except RecursionError:
                skip(source, operation.at, operation.route, "its schemas nest too deeply")
        tell_apart(tools.values())

        shared = self.schemas.shared()
        self.places |= {("schemas", name): at for name, at in self.schemas.places.items()}
        inferences = infer_values(tools, shared, self._warn_in_data, is_on=options.infer)
        params = [pair for tool in tools.values() for pair in tool.get("params", {}).items()]
        shared = dict(sorted((shared | name_repeats(params, shared)).items()))
        finish([*(param for _, param in params), *shared.values()], shared)

        info = mapping(source.root.get("info"))
        data = {
            "reach": 1,
            "name": api_name(text(info.get("title"))),
            "description": brief(info.get("summary"), info.get("description")),
            "base_url": options.base_url or (home and escape(home)),
        }
        if options.variables:
            wanted = [(by_name[n], tool) for n, tool in tools.items() if options.picks(n, tool)]
            self.security.fill(data, wanted, options.variables)
        data = {key: value for key, value in data.items() if value} | {"tools": tools}
        uses = Counter(operation.id for operation in found)
        return Conversion(
            data=data | {"schemas": shared} if shared else data,
            diagnostics=(*source.document.duplicates, *source.diagnostics),
            places=self.places,
            credentials=self.security.credentials(),
            inferences=inferences,
            responses={name: partial(self._response, by_name[name]) for name in tools},
            operations={op.id: n for n in tools if (op := by_name[n]).id and uses[op.id] == 1},
            is_split=source.is_split,
        )

    def _warn_in_data(self, path: DataPath, rule: str, message: str) -> None:
        start = 4 if path[0] == "tools" else 2
        self.source.warn((*self.places[path[:start]], *path[start:]), rule, message)

    def _servers(self, found: list[Operation]) -> tuple[str | None, list[str | None]]:
        """The manifest's server, and each operation's own."""
        source = self.source
        declared, at = source.root.get("servers"), ("servers",)
        if source.is_swagger:
            declared, at = swagger.servers(source.root, {}, source.document.location), ("basePath",)
        home = _server_url(source, declared, at)
        own = [_server_url(source, op.servers, op.at, home) if op.servers else None for op in found]
        if own and all(own) and (not home or not source.root.get("servers")):
            home = Counter(own).most_common(1)[0][0]
        # Springfox 3 puts the context path in front of every path, and in the server as well.
        base = urlsplit(home or "").path
        if home and base and found and all(f"{op.path}/".startswith(f"{base}/") for op in found):
            message = f"`{base}` ends the server and starts every path, so it is sent only once."
            source.warn(at, "base-url", f"{message} If the API wants it twice, set `base_url`.")
            return home.removesuffix(base), [None if url == home else url for url in own]
        return home, own

    def _tool(self, name: str, operation: Operation, server: str | None) -> Node:
        node = operation.node
        body = read_body(self.schemas, operation)
        inputs = [*self.parameters.inputs(operation), *body.inputs]
        params = as_params(inputs, operation.method, operation.path)
        self.places["tools", name] = operation.at
        for param, found in zip(params, inputs, strict=True):
            self.places["tools", name, "params", param] = found.at
        words = _description(operation)
        tool = {
            "description": clip(
                followed(words, body.rule) if body.rule else words, MAX_DESCRIPTION
            ),
            "http": operation.route,
            "operation_id": operation.id,
            "base_url": server and escape(server),
            "auth": node.get("security") == [] and "none",
            "content_type": body.content_type,
            "tags": [tag for tag in listed(node.get("tags")) if isinstance(tag, str)],
            "deprecated": is_true(node.get("deprecated")),
            "params": params,
        }
        return {key: value for key, value in tool.items() if value}

    def _response(self, operation: Operation) -> Response:
        """The first answer that succeeds, as JSON if it can be that. An example will do for it."""
        answers = mapping(operation.node.get("responses"))
        status = min((status for status in answers if status.startswith("2")), default="default")
        answer = self.source.follow(answers.get(status), ())[0]
        content = mapping(answer.get("content"))
        kind = min(content, key=kind_of, default="application/json")
        holder = mapping(content.get(kind, answer))
        schema = mapping(holder.get("schema"))
        if kind_of(kind) > Kind.ANY:
            schema = {"type": "string"}
        elif schema.keys() <= {"type"} and (sample := self._example(holder, kind)):
            schema = schema_of(sample)
        return Response(schema, [*mapping(answer.get("headers"))], self._resolve)

    def _example(self, holder: Node, kind: str) -> Any:
        named = mapping(holder.get("examples"))
        if self.source.is_swagger:
            return named.get(kind)
        first = self.source.follow(next(iter(named.values()), None), ())[0]
        return holder.get("example") or first.get("value")

    def _resolve(self, schema: Any) -> Node:
        if not isinstance(schema, dict):
            return {}
        followed = self.source.follow(schema, ())[0] if "$ref" in schema else schema
        return self.schemas.composer.merged(followed, ())


def _description(operation: Operation) -> str:
    """An operationId in Chinese cannot be the name, so what it says goes here."""
    node, item = operation.node, operation.item
    words = brief(node.get("summary"), node.get("description"))
    words = words or brief(item.get("summary"), item.get("description"))
    if not is_latin(operation.id) and operation.id not in words:
        return followed(operation.id, words) if words else operation.id
    return words or operation.route


def _server_url(source: Source, servers: Any, at: DataPath, home: str | None = None) -> str | None:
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
    """A server's URL, with each of its variables at its default."""

    def default(match: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(match[1]))
        given = [variable.get("default"), *listed(variable.get("enum"))]
        return next((as_text(value) for value in given if value is not None), match[0])

    return _VARIABLE.sub(default, text(server.get("url")).strip())


def _absolute(url: str, base: str) -> str | None:
    if _BARE_HOST.match(url) and not re.match(r"v?\d+\.\d+(/|$)", url):
        url = f"//{url}"
    try:
        if url.startswith("//") and not base:
            base = f"{usual_scheme(urlsplit(url).netloc)}:"
        url = urljoin(base, url)
        parts = urlsplit(url)
    except ValueError:
        return None
    is_whole = parts.scheme in ("http", "https") and parts.hostname and not _VARIABLE.search(url)
    return url.rstrip("/") if is_whole else None
