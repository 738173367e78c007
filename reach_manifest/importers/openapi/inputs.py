"""An operation's parameters and its body, as a tool's parameters."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.media import (
    BYTES,
    FORM,
    JSON,
    MULTIPART,
    is_json,
    is_json_lines,
    media_type,
)
from reach_manifest.core.routes import PLACEHOLDER, plain_route
from reach_manifest.core.tool import BODY_METHODS, Schema
from reach_manifest.importers import SET_BY_CLIENT, Node, is_true, listed, mapping, text
from reach_manifest.importers.names import Input
from reach_manifest.importers.openapi import swagger
from reach_manifest.importers.openapi.document import Operation, Source, key_of
from reach_manifest.importers.openapi.keywords import allow_null
from reach_manifest.importers.openapi.schemas import UNIONS, Schemas
from reach_manifest.importers.openapi.security import Security
from reach_manifest.importers.prose import clean

_MEDIA_TYPE = re.compile(r'[\w.+-]+/[\w.+-]+( *; *[\w-]+="?[\w.+:/-]+"?)*', re.ASCII)
_PLAIN_JSON = re.compile(r"application/json( *; *charset=[\w-]+)?", re.IGNORECASE)
_DELIMITED = ("spaceDelimited", "pipeDelimited", "tabDelimited")
_STYLES = {  # the default comes first
    "path": ("simple", "label", "matrix", *_DELIMITED),
    "query": ("form", "deepObject", *_DELIMITED),
    "header": ("simple", *_DELIMITED),
    "cookie": ("form", "cookie"),
}
_PROSE = re.compile(r"(?:^| )[^\W\d_]+ [^\W\d_]+\.?(?: |$)")  # two words in a row
_MAX_EXAMPLES = 3
_FORM_STYLES = ("form", "deepObject", "spaceDelimited", "pipeDelimited", "tabDelimited")
_FILE: Schema = {"type": "string", "format": "binary"}


class Kind(IntEnum):
    """Best first: JSON says the most, and a model writes it best."""

    JSON = 0
    OTHER_JSON = 1
    ANY = 2
    FORM = 3
    MULTIPART = 4
    TEXT = 5
    OTHER = 6


@lru_cache
def kind_of(content_type: str) -> Kind:
    bare = media_type(content_type)
    if is_json(bare):
        return Kind.JSON if bare == JSON else Kind.OTHER_JSON
    if bare in ("*/*", "application/*"):
        return Kind.ANY
    families = {"multipart": Kind.MULTIPART, "text": Kind.TEXT}
    return Kind.FORM if bare == FORM else families.get(bare.partition("/")[0], Kind.OTHER)


def accept(source: Source, operation: Operation) -> str:
    """The `Accept` of an operation that does not answer in plain JSON, which is asked by default.

    Many servers refuse any other, or choose the version of their API by it.
    """
    offered = listed(operation.node.get("produces")) or listed(source.root.get("produces"))
    offered = [text(name) for name in offered]
    for status, response in mapping(operation.node.get("responses")).items():
        if status.startswith("2"):
            place = (*operation.at, "responses", status)
            offered += mapping(source.follow(response, place)[0].get("content"))
    if not offered or JSON in offered:
        return ""
    if any(_PLAIN_JSON.fullmatch(name) or kind_of(name) is Kind.ANY for name in offered):
        return ""
    usable = [name for name in dict.fromkeys(offered) if _MEDIA_TYPE.fullmatch(name)]
    return next((name for name in usable if kind_of(name) < Kind.ANY), ", ".join(usable))


class Parameters:
    """Turns an operation's parameters, which are not in its body, into inputs."""

    def __init__(self, schemas: Schemas, security: Security) -> None:
        self.schemas, self.source = schemas, schemas.source
        self._security = security
        # One shared parameter may serve a thousand operations.
        self._done: dict[int, Input] = {}

    def inputs(self, operation: Operation) -> list[Input]:
        """The path's in its own order, then the others as they were declared."""
        inputs = [
            self._shared(parameter, at)
            for parameter, at in operation.parameters
            if parameter["in"] == "path" or self._is_argument(key_of(parameter), operation)
        ]
        route = plain_route(operation.path, {(found.location, found.wire) for found in inputs})
        in_path = {found.wire: found for found in inputs if found.location == "path"}
        names = dict.fromkeys(name for _, name in PLACEHOLDER.findall(route))
        return [
            *(in_path.get(name) or self._undeclared(name, in_path, operation) for name in names),
            *(found for found in inputs if found.location != "path"),
            *self._accept(inputs, operation),
        ]

    def _is_argument(self, key: tuple[str, str], operation: Operation) -> bool:
        if key == ("header", "accept"):  # OpenAPI 3 says to ignore it
            return self.source.is_swagger
        if key[0] == "header" and key[1] in SET_BY_CLIENT:
            return False
        # Where no credential is taken, a `token` is just a parameter.
        return key not in self._security.keys or operation.node.get("security") == []

    def _accept(self, inputs: list[Input], operation: Operation) -> list[Input]:
        wanted = accept(self.source, operation)
        declared = ((found.location, found.wire.lower()) for found in inputs)
        if not wanted or ("header", "accept") in declared:
            return []
        return [Input("header", "accept", {"value": wanted}, operation.at)]

    def _shared(self, parameter: Node, at: DataPath) -> Input:
        if id(parameter) not in self._done:
            self._done[id(parameter)] = self._input(swagger.parameter(parameter), at)
        return self._done[id(parameter)]

    def _undeclared(self, name: str, in_path: dict[str, Input], operation: Operation) -> Input:
        """`{proxy+}` and `{path*}` are how gateways write a value that may hold slashes."""
        bare = name.strip("+*")
        keys = {"style": "reserved"} if bare != name else {}
        for declared, found in in_path.items():
            if declared.casefold() == bare.casefold():
                return Input("path", name, found.keys | keys, found.at)
        message = f"`{operation.route}` does not declare `{name}`, so it is taken to be text."
        self.source.warn(operation.at, "undeclared-parameter", message)
        return Input("path", name, {"type": "string"} | keys, operation.at)

    def _input(self, parameter: Node, at: DataPath) -> Input:
        where, wire = parameter["in"], text(parameter.get("name"))
        if where == "querystring":
            where, wire = "query", ""
        content = mapping(parameter.get("content"))
        if media_type := next(iter(content), None):
            holder = self.source.follow(content[media_type], at)[0]
            sending: Node = {"content_type": media_type}
        else:
            holder, sending = parameter, self._style(parameter, where, at)
        keys = self.schemas.translate(holder.get("schema"), (*at, "schema"))
        keys = described(keys, self.source, parameter, holder)
        if where != "path" and not is_true(parameter.get("required")):
            keys["optional"] = True
        return Input(where, wire, keys | sending, at)

    def _style(self, parameter: Node, where: str, at: DataPath) -> Node:
        usual = _STYLES[where][0]
        if (style := parameter.get("style") or usual) not in _STYLES[where]:
            message = f"`{style}` is not a style for the {where}, so `{usual}` is used."
            self.source.warn((*at, "style"), "invalid-parameter", message)
            style = usual
        keys: Node = {} if style == usual else {"style": style}
        explode = parameter.get("explode")
        if isinstance(explode, bool) and explode != (style in ("form", "cookie")):
            keys["explode"] = explode
        marks = ("allowReserved", "x-multi-segment", "x-ms-skip-url-encoding")
        if style == usual and where in ("path", "query") and any(map(parameter.get, marks)):
            keys["style"] = "reserved"
        return keys


def described(schema: Schema, source: Source, owner: Node, holder: Node) -> Schema:
    """With what its parameter or body says about it, which comes before what it says itself."""
    if words := clean(owner.get("description")):
        more = schema.pop("description", "")
        is_new = more and more not in words and words not in more
        schema["description"] = f"{words}\n{more}" if is_new else max(words, more, key=len)
    if is_true(owner.get("deprecated")):
        schema["deprecated"] = True
    if samples := examples(source, owner) or examples(source, holder):
        schema["examples"] = samples + [e for e in schema.get("examples", ()) if e not in samples]
    return schema


def examples(source: Source, holder: Node) -> list[Any]:
    if (only := holder.get("example")) is not None:
        return [only]
    named = list(mapping(holder.get("examples")).values())[:_MAX_EXAMPLES]
    entries = (source.follow(entry, ())[0] for entry in named)
    values = (entry.get("dataValue", entry.get("value")) for entry in entries)
    return [value for value in values if value is not None]


class Body(NamedTuple):
    inputs: Sequence[Input] = ()
    content_type: str | None = None
    rule: str = ""  # what the fields must do together, which no one parameter can say


def read_body(schemas: Schemas, operation: Operation) -> Body:
    """A body as one input for each field where that says all, and otherwise as a single one."""
    body, at = operation.body
    if not (content := mapping(body.get("content"))):
        return Body()
    source = schemas.source
    media = {name: source.follow(node, (*at, "content", name))[0] for name, node in content.items()}
    chosen = min(media, key=lambda name: (not media[name].get("schema"), kind_of(name)))
    holder, at = media[chosen], (*at, "content", chosen, "schema")
    whole = schemas.composer.merged(mapping(holder.get("schema")), at)
    media_type = _concrete(chosen, whole)
    if media_type == JSON and _is_an_upload(whole):
        media_type = MULTIPART
    stated = None if media_type == JSON and operation.method in BODY_METHODS else media_type
    is_required = is_true(body.get("required"))

    if is_json_lines(media_type):
        line = holder.get("itemSchema") or whole
        is_whole = whole.get("type") in ("array", "string") and "itemSchema" not in holder
        schema = schemas.translate(whole if is_whole else {"items": line}, at)
    elif kind_of(media_type) > Kind.MULTIPART:
        schema = _opaque(media_type, schemas.translate(whole, at))
    elif (found := _fields(schemas, operation, holder, whole, media_type, at)) is None:
        schema = schemas.translate(holder.get("schema") or {"type": "object"}, at)
    elif found.inputs:
        return Body(found.inputs, stated if is_required or media_type != JSON else None, found.rule)
    elif is_required and media_type == JSON and operation.method not in ("GET", "HEAD"):
        return Body([Input("payload", "body", {"value": {}}, at)])
    else:
        return Body()
    keys = described(schema, source, body, holder) | ({} if is_required else {"optional": True})
    return Body([Input("payload", "body", keys, at)], None if media_type == JSON else media_type)


def _concrete(media_type: str, schema: Node) -> str:
    """A request names one type, where a document may name a range."""
    if "*" not in media_type and "/" in media_type:
        return media_type.partition(",")[0].strip()
    if media_type.startswith(("text/", "multipart/")):
        return "text/plain" if media_type.startswith("text/") else MULTIPART
    is_file = schema.get("format") == "binary" or schema.get("type") == "file"
    is_data = "/" not in media_type or media_type.startswith(("*", "application/"))
    return JSON if is_data and not is_file else BYTES


def _is_an_upload(whole: Node) -> bool:
    """springdoc declares a form of files as JSON, unless its controller says what it consumes."""
    fields = mapping(whole.get("properties")).values()
    return bool(fields) and all(map(swagger.is_file, fields))


def _opaque(media_type: str, schema: Schema) -> Schema:
    """A body that is not built from data: text that the model writes, or a file."""
    if schema.get("type") == "string":
        return schema | _FILE if _holds_bytes(schema) else schema
    if not any(word in media_type for word in ("text/", "xml", "json", "yaml", "graphql", "sql")):
        return dict(_FILE)
    fields = ", ".join(schema.get("properties", ()))
    words = f"The body, written as {media_type}{f', with the fields {fields}' if fields else ''}."
    return {"type": "string", "description": f"{words} {schema.get('description', '')}".strip()}


def _holds_bytes(schema: Schema) -> bool:
    """How 3.1 says `format: binary`."""
    kind = kind_of(schema.get("contentMediaType", JSON))
    return "contentEncoding" not in schema and kind not in (Kind.JSON, Kind.OTHER_JSON, Kind.TEXT)


def _fields(
    schemas: Schemas, operation: Operation, holder: Node, whole: Node, media_type: str, at: DataPath
) -> Body | None:
    """Nothing when a list of parameters could not say what the body takes."""
    fields, required = schemas.composer.writable(whole, at)
    is_form = kind_of(media_type) >= Kind.FORM
    encodings = mapping(holder.get("encoding")) if is_form else {}
    # Only fields can be files or have an encoding, so such a form is split even if it is open.
    must_split = fields and (encodings or kind_of(media_type) is Kind.MULTIPART)
    if not (must_split or _lists_every_field(whole)):
        return None
    if (rule := _rule(schemas, whole, fields, at)) is None:
        return None
    body = operation.body[0]
    if required and body.get("required") is False and not is_form:  # these, or no body at all
        return None
    if operation.method in ("GET", "HEAD") and not is_true(body.get("required")):
        required = []
    at = schemas.source.follow(holder.get("schema"), at)[1]
    sample = next(iter(examples(schemas.source, holder)), whole.get("example"))
    inputs = []
    for name, node in (fields | {name: True for name in required if name not in fields}).items():
        keys = schemas.translate(node, place := (*at, "properties", name))
        if "examples" not in keys and _is_telling(example := mapping(sample).get(name), keys):
            keys["examples"] = [example]
        if name not in required:
            # In a merge patch, null is how a field is removed (RFC 7396).
            keys = (allow_null(keys) if "merge-patch" in media_type else keys) | {"optional": True}
        if is_form:
            keys |= _encoded(keys, mapping(encodings.get(name)), media_type)
        inputs.append(Input("body", name, keys, place))
    return Body(inputs, rule=rule)


def _lists_every_field(whole: Node) -> bool:
    fields, rest = mapping(whole.get("properties")), whole.get("additionalProperties")
    if rest is True or isinstance(rest, dict) or "patternProperties" in whole:
        return False
    cases = (whole.get("then"), whole.get("else"), *mapping(whole.get("dependentSchemas")).values())
    conditional = {name for case in cases for name in mapping(mapping(case).get("properties"))}
    return (bool(fields) or rest is False) and conditional <= fields.keys()


def _is_telling(example: Any, schema: Schema) -> bool:
    """Whether a field of the body's example is worth showing with its parameter.

    Prose is not: it shows no layout, and a model takes it as a cue to invent some of its own.
    """
    if not isinstance(example, str) or "enum" in schema:
        return False
    return 0 < len(example) <= 60 and not _PROSE.search(example)


def _rule(schemas: Schemas, whole: Node, fields: Node, at: DataPath) -> str | None:
    """A union that only says which fields go together, in words. None for any other union."""
    ways = []
    for variant in schemas.composer.variants(whole, at):
        branch = schemas.composer.merged(mapping(variant), at)
        own = mapping(branch.get("properties"))
        if not branch.keys().isdisjoint(UNIONS) or any(fields.get(n) != own[n] for n in own):
            return None
        ways.append(" with ".join(f"`{text(name)}`" for name in listed(branch.get("required"))))
    return f"Give {' or '.join(dict.fromkeys(ways))}." if ways and all(ways) else ""


def _encoded(schema: Schema, encoding: Node, media_type: str) -> Node:
    keys: Node = {}
    content_type = text(encoding.get("contentType")).partition(",")[0].strip()
    if kind_of(media_type) is Kind.MULTIPART:
        part = schema.get("items", schema)
        is_untyped = part.keys() <= {"description", "optional"}
        if _holds_bytes(part) or (is_untyped and kind_of(content_type or JSON) is Kind.OTHER):
            keys |= {"items": part | _FILE} if "items" in schema else _FILE
        content_type = content_type or schema.get("contentMediaType", "")
    explode = encoding.get("explode")
    if encoding.get("style") in _FORM_STYLES or isinstance(explode, bool):
        keys["style"] = encoding["style"] if encoding.get("style") in _FORM_STYLES else "form"
        return keys | {"explode": explode} if isinstance(explode, bool) else keys
    is_one_type = content_type and "*" not in content_type
    return keys | {"content_type": content_type} if is_one_type else keys
