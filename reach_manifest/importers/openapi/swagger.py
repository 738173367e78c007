"""Swagger 2.0's way of saying things, and its generators' habits, rewritten as OpenAPI 3."""

import re
from typing import Any
from urllib.parse import urlsplit

from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.media import FORM, JSON, MULTIPART, media_type
from reach_manifest.core.routes import usual_scheme
from reach_manifest.importers import Node, Warn, is_true, listed, mapping, text

Placed = tuple[Node, DataPath]

NESTED_DELIMITER = "x-reach-delimiter"  # becomes the `delimiter` of a list inside a list

_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}
_DELIMITERS = {"ssv": " ", "tsv": "\t", "pipes": "|"}
_FIELD_WORDS = {"formData": "a form's field", "field": "a field of the body"}
_SCALARS = ("string", "integer", "number", "boolean")


def servers(root: Node, operation: Node, location: object) -> list[Node]:
    host, path = text(root.get("host")), "/" + text(root.get("basePath")).lstrip("/")
    if not host:
        return [{"url": path}]
    served = urlsplit(location if isinstance(location, str) else "")
    schemes = listed(operation.get("schemes")) or listed(root.get("schemes"))
    if not schemes:  # then it is the document's own, which a saved file no longer shows
        schemes = [served.scheme or usual_scheme(host)]
    # A document served over plain HTTP by the API itself shows which of its schemes is real.
    is_plain = "https" not in schemes or (served.scheme, served.netloc) == ("http", host)
    scheme = "http" if "http" in schemes and is_plain else "https"
    return [{"url": (host if "://" in host else f"{scheme}://{host}").rstrip("/") + path}]


def security_schemes(root: Node) -> Node:
    declared = mapping(root.get("securityDefinitions"))
    return {name: _scheme(mapping(old)) for name, old in declared.items()}


def _scheme(old: Node) -> Node:
    if old.get("type") == "basic":
        return old | {"type": "http", "scheme": "basic"}
    flows = {"application": "clientCredentials", "accessCode": "authorizationCode"}
    flow = flows.get(text(old.get("flow")))
    return old | {"flows": {flow: old}} if flow else old


def parameter(old: Node) -> Node:
    """Its schema is the parameter itself, as it is in 3.x documents that were converted badly."""
    if "schema" in old or "content" in old:
        return old
    schema = {key: value for key, value in old.items() if key not in ("required", "description")}
    if old.get("type") != "array":
        return old | {"schema": schema}
    schema["items"] = _nested(old.get("items"))
    return old | {"schema": schema} | ({} if "style" in old else _encoding(old))


def _nested(items: Any) -> Any:
    """A list inside a list has a `collectionFormat` of its own."""
    if mapping(items).get("type") != "array":
        return items
    delimiter = _DELIMITERS.get(text(items.get("collectionFormat")), ",")
    return items | {NESTED_DELIMITER: delimiter, "items": _nested(items.get("items"))}


def _encoding(old: Node) -> Node:
    """An array's default is `csv`, where 3.x repeats the key."""
    spelling = text(old.get("collectionFormat"))
    if spelling in _STYLES:
        return {"style": _STYLES[spelling], "explode": False}
    if old.get("in") in ("path", "header"):
        return {}
    return {"style": "form", "explode": spelling in ("multi", "brackets")}


def is_file(schema: Any) -> bool:
    """Whether a parameter or a schema is a file, or a list of files."""
    schema = mapping(mapping(schema).get("schema", schema))
    schema = mapping(schema.get("items", schema))
    is_java_file = text(schema.get("$ref")).endswith(("/MultipartFile", "/__file"))
    return is_java_file or schema.get("type") == "file" or schema.get("format") == "binary"


def relocated(
    parameters: list[Placed], operation: Node, route: str, consumes: list[str], warn: Warn
) -> list[Placed]:
    """Move each parameter that cannot be where it is declared to where the server looks for it."""
    in_body = [old for old, _ in parameters if old["in"] == "body"]
    is_multipart = MULTIPART in map(media_type, consumes)
    # Springfox declares an upload as JSON, unless it is told otherwise.
    is_springfox = re.search("Using[A-Z]+", text(operation.get("operationId")))
    may_upload = not route.startswith(("GET ", "HEAD "))

    def place_of(old: Node) -> str:
        if old["in"] == "query":
            return "formData" if may_upload and is_file(old) else "query"
        if old["in"] != "body" or not old.get("name"):
            return str(old["in"])
        if is_file(old) and (is_multipart or is_springfox or len(in_body) > 1):
            return "formData"
        if len(in_body) == 1 or not _is_scalar(old):
            return "body"
        if f"{{{old['name']}}}" in route:
            return "path"
        if is_multipart or any(map(is_file, in_body)):
            return "formData"
        # swaggo's authors list the fields of one JSON object. To Springfox, `body` is a default.
        is_field = may_upload and not is_springfox and all(map(_is_scalar, in_body))
        return "field" if is_field else "query"

    moved = []
    for old, at in parameters:
        if (where := place_of(old)) != old["in"]:
            fault = f"`{old['name']}` cannot be in the {old['in']} as declared"
            meant = _FIELD_WORDS.get(where, f"a {where} parameter")
            warn(at, "invalid-parameter", f"{fault}, so it is taken for {meant}.")
            old = old | {"in": where}
        moved.append((old, at))
    return moved


def _is_scalar(old: Node) -> bool:
    return mapping(old.get("schema", old)).get("type") in _SCALARS and not is_file(old)


def request_body(parameters: list[Placed], consumes: list[str], warn: Warn) -> Placed:
    """The body that parameters describe: those in `formData`, or else those in `body`."""
    fields = [(old, at) for old, at in parameters if old["in"] != "body"]
    wholes = [(old, at) for old, at in parameters if old["in"] == "body"]
    # Springfox lists a method's other arguments, such as the session, as optional bodies.
    wholes.sort(key=lambda pair: is_true(pair[0].get("required")))
    for _, at in wholes if fields else wholes[:-1]:
        warn(
            at, "invalid-parameter", "An operation can have only one body, so this one is left out."
        )
    if fields:
        return _form([old for old, _ in fields], consumes), fields[-1][1]
    body, at = wholes[-1]
    content = {media: {"schema": body.get("schema")} for media in consumes or [JSON]}
    # Generators write `required: false` on every body, so here it says no more than silence.
    stated = {"required": True} if is_true(body.get("required")) else {}
    return stated | {"description": body.get("description"), "content": content}, at


def _form(fields: list[Node], consumes: list[str]) -> Node:
    named = set(map(media_type, consumes))
    if any(map(is_file, fields)) or (MULTIPART in named and FORM not in named):
        kind = MULTIPART
    else:
        kind = JSON if all(old["in"] == "field" for old in fields) else FORM
    schema = {
        "properties": {text(old.get("name")): _field(old) for old in fields},
        "required": [text(old.get("name")) for old in fields if is_true(old.get("required"))],
    }
    encoding = {
        text(old.get("name")): _encoding(old) for old in fields if old.get("type") == "array"
    }
    return {"required": True, "content": {kind: {"schema": schema, "encoding": encoding}}}


def _field(old: Node) -> Node:
    schema = mapping(parameter(old).get("schema"))
    if is_file(schema):
        is_list = schema.get("type") == "array"
        schema = {"type": "array", "items": {"type": "file"}} if is_list else {"type": "file"}
    return schema | {"description": old.get("description")}
