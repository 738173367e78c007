"""From a manifest's `params` and `schemas` to parameters, and the check of a route against them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from reach_manifest.core import schema as schemas
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import DataPath, as_text
from reach_manifest.core.routes import PLACEHOLDER, plain_route
from reach_manifest.core.rules import (
    Lookup,
)
from reach_manifest.core.tool import (
    PARAM_NAME,
    Param,
    Schema,
    default_location,
)
from reach_manifest.documents import BareKey, read_scalar
from reach_manifest.expressions import is_template
from reach_manifest.manifest.source import Entry, Manifest

_PLACEMENT = frozenset(
    {"optional", "value", "in", "wire", "style", "explode", "content_type", "wire_format", "lookup"}
)
# These would move the root that `#/schemas/Name` is read against.
_IDENTIFIERS = frozenset({"$id", "$schema", "$anchor"})
_NEEDS_WORK = schemas.NESTING | _IDENTIFIERS | {"enum", "$ref"}
_LIMITS_TEXT = frozenset(
    {"pattern", "format", "enum", "meanings", "const", "minLength", "maxLength", "anyOf", "oneOf"}
)


def load_params(
    manifest: Manifest,
    path: DataPath,
    entries: Mapping[str, Any],
    route: tuple[str, str] | None,
    shared: Mapping[str, Schema],
) -> dict[str, Param]:
    params = {}
    for name, entry in entries.items():
        param = _param(manifest, (*path, name), name, entry, route)
        if "lookup" in entry:
            param = _taking_names(manifest, (*path, name), param, entry["lookup"], shared)
        if param.fixed or param.location != "header" or not _is_computed(manifest, param.wire):
            params[name] = param
    return params


def _param(
    manifest: Manifest, path: DataPath, name: str, entry: Entry, route: tuple[str, str] | None
) -> Param:
    if not PARAM_NAME.fullmatch(name):
        message = (
            f"Providers reject the name `{name}`. Use up to 64 letters, digits and `_`, "
            "and give the API's own spelling as `wire`."
        )
        manifest.report(path, "illegal-name", message, at_key=True)
    wire = entry.get("wire", str(name))
    location = entry.get("in") or (default_location(wire, *route) if route else "none")
    if route and location == "query" and "in" not in entry and wire.startswith("/"):
        location = "body"
    keywords = {key: value for key, value in entry.items() if key not in _PLACEMENT}
    wire_format = entry.get("wire_format")
    if wire_format and entry.get("inferred"):  # then it is a hint for repair, and no more
        keywords["wire_format"], wire_format = wire_format, None
    return Param(
        name=name,
        schema=load_schema(manifest, path, keywords),
        location=location,
        wire=wire,
        required=not (entry.get("optional") or "default" in entry or "value" in entry),
        fixed="value" in entry,
        value=entry.get("value"),
        style=entry.get("style"),
        explode=entry.get("explode"),
        content_type=entry.get("content_type"),
        wire_format=wire_format,
    )


def _is_computed(manifest: Manifest, header: str) -> bool:
    """Such a header may say who the call is for, which no model may choose."""
    headers = manifest.data.get("headers", {}).items()
    return any(name.lower() == header.lower() and is_template(str(text)) for name, text in headers)


def _taking_names(
    manifest: Manifest, path: DataPath, param: Param, lookup: Entry, shared: Mapping[str, Schema]
) -> Param:
    """A parameter with a `lookup`, whose schema lets the model write a name in place of an id."""
    exact = schemas.resolve(param.schema, shared)
    is_list = "array" in schemas.types(exact)
    item = schemas.resolve(exact.get("items", {}), shared) if is_list else exact
    kinds = schemas.types(item)
    takes_any_text = (not kinds or "string" in kinds) and _LIMITS_TEXT.isdisjoint(item)
    if param.fixed or takes_any_text:
        message = "Nothing would be looked up, as any text is valid. Give the id a `pattern`."
        place = (*path, "lookup")
        manifest.report(place, "conflicting-keys", message, at_key=True, severity="warning")
    wide = {key: value for key, value in item.items() if key not in _LIMITS_TEXT}
    if kinds and "string" not in kinds:
        wide["type"] = [*kinds, "string"]
    schema = exact | {"items": wide} if is_list else wide
    advice = "Names will do in place of ids." if is_list else "Its name will do in place of the id."
    schema["description"] = f"{exact.get('description', '')} {advice}".strip()
    return replace(param, schema=schema, exact_schema=exact, lookup=Lookup(**lookup))


def check_route(manifest: Manifest, path: DataPath, route: str, params: Collection[Param]) -> None:
    """Every placeholder needs its parameter, and the body can have only one shape."""
    route = plain_route(route, {(param.location, param.wire) for param in params})
    named = [name for _, name in PLACEHOLDER.findall(route)]
    in_path = {param.wire for param in params if param.location == "path"}
    for name in named:
        if name not in in_path:
            advice = did_you_mean(name, (p.name for p in params)) or " Add it under `params`."
            message = f"The route names {{{name}}}, but no parameter fills it.{advice}"
            manifest.report((*path, "http"), "route-params", message)
    payloads = [param for param in params if param.location == "payload"]
    for param in params:
        has_value = param.required or param.fixed or "default" in param.schema
        if param.location == "path" and param.wire not in named:
            message = f"`{param.name}` goes in the path, but the route has no {{{param.wire}}}."
        elif param.location == "path" and not has_value:
            message = f"`{param.name}` is part of the path, so it needs a `default` to be optional."
        elif payloads and param.location in ("body", "payload") and param is not payloads[0]:
            message = f"`{payloads[0].name}` is the whole body, so `{param.name}` cannot be in it."
        else:
            continue
        manifest.report((*path, "params", param.name), "route-params", message, at_key=True)


def load_schema(manifest: Manifest, path: DataPath, written: Schema) -> Schema:
    """The schema in the form that `reach_manifest.schema` describes."""
    if _NEEDS_WORK.isdisjoint(written):  # most are, and a large API has thousands
        return written
    known = manifest.data.get("schemas", {})
    dangling: set[str] = set()

    def load(node: Schema) -> Schema:
        if _NEEDS_WORK.isdisjoint(node):
            return node
        node = schemas.map_children(node, load)
        for keyword in _IDENTIFIERS.intersection(node):
            del node[keyword]
        if isinstance(enum := node.get("enum"), dict):
            node["enum"] = values = [_enum_value(key, schemas.types(node)) for key in enum]
            node["meanings"] = {
                as_text(v): m for v, m in zip(values, enum.values(), strict=True) if m
            }
        if "type" not in node and "enum" in node and {*map(type, node["enum"])} == {str}:
            node = {"type": "string"} | node
        if (ref := node.get("$ref")) is not None and not _is_known(ref, known):
            dangling.add(node.pop("$ref"))
        return node

    loaded = load(written)
    for place, node in schemas.walk(written, path) if dangling else ():
        if (ref := node.get("$ref")) in dangling:
            advice = did_you_mean(ref, (schemas.REF_PREFIX + name for name in known))
            message = f"`{ref}` is not under `schemas`. A reference is `#/schemas/Name`.{advice}"
            manifest.report((*place, "$ref"), "unknown-schema", message)
    return loaded


def _is_known(ref: str, names: Collection[str]) -> bool:
    return ref.startswith(schemas.REF_PREFIX) and schemas.ref_name(ref) in names


def _enum_value(key: str, types: tuple[str, ...]) -> Any:
    """A map's keys are text, so the declared type says what each stands for."""
    if "string" in types:
        return None if key == "null" and "null" in types else "".join(key)
    return read_scalar(key) if types or isinstance(key, BareKey) else key
