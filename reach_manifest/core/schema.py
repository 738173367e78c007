"""The one JSON Schema walker.

A loaded schema is JSON Schema 2020-12 in plain dicts, where every `$ref` is `#/schemas/Name` and
`enum` is a list. Any node may also carry `meanings` (an enum value, as text, to what it means),
`aliases`, `unit`, `prefer`, `server_default` and `inferred`. On an `inferred` node, `format`,
`unit` and `wire_format` are hints for repair. Loaded schemas are shared: never change one.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from reach_manifest.core.jsondata import DataPath, as_text
from reach_manifest.core.tool import Schema

REF_PREFIX = "#/schemas/"

_HOLDS_ONE = {
    "items",
    "additionalProperties",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contentSchema",
}
_HOLDS_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_HOLDS_MAP = {"properties", "patternProperties", "dependentSchemas", "$defs"}
NESTING = frozenset(_HOLDS_ONE | _HOLDS_LIST | _HOLDS_MAP)
# The keywords that can make a value invalid.
ASSERTIONS = (NESTING - {"$defs", "contentSchema"}) | {
    *("$ref", "type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
    *("required", "dependentRequired", "minProperties", "maxProperties"),
}
TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def map_children(schema: Schema, change: Callable[[Schema], Any]) -> Schema:
    """A copy whose direct subschemas went through `change`. `true` and `false` stay as they are."""
    copy = dict(schema)
    if NESTING.isdisjoint(schema):
        return copy
    for key, held in schema.items():
        if key in _HOLDS_ONE and isinstance(held, dict):
            copy[key] = change(held)
        elif key in _HOLDS_MAP and isinstance(held, dict):
            copy[key] = {k: change(v) if isinstance(v, dict) else v for k, v in held.items()}
        elif key in _HOLDS_LIST and isinstance(held, list):
            copy[key] = [change(v) if isinstance(v, dict) else v for v in held]
    return copy


def walk(schema: Any, path: DataPath = ()) -> Iterator[tuple[DataPath, Schema]]:
    """The schema and everything nested in it, parents first. References are not followed."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    if NESTING.isdisjoint(schema):
        return
    for key, held in schema.items():
        if key in _HOLDS_ONE:
            yield from walk(held, (*path, key))
        elif key in _HOLDS_MAP and isinstance(held, dict):
            for name, child in held.items():
                yield from walk(child, (*path, key, name))
        elif key in _HOLDS_LIST and isinstance(held, list):
            for index, child in enumerate(held):
                yield from walk(child, (*path, key, index))


def ref_name(ref: str) -> str:
    """The name of the shared schema that a `$ref` points to."""
    return ref.removeprefix(REF_PREFIX)


def resolve(schema: Schema, shared: Mapping[str, Schema]) -> Schema:
    """The schema with its reference followed; keywords beside the reference come first."""
    seen = set()
    while (ref := schema.get("$ref")) and ref not in seen:
        seen.add(ref)
        schema = shared[ref_name(ref)] | {k: v for k, v in schema.items() if k != "$ref"}
    return schema


def reachable(schema: Schema, shared: Mapping[str, Schema]) -> dict[str, Schema]:
    """The shared schemas that a schema refers to, directly or not, nearest first."""
    found: dict[str, Schema] = {}
    queue = [schema]
    for holder in queue:
        for _, node in walk(holder):
            if "$ref" in node and (name := ref_name(node["$ref"])) not in found:
                found[name] = shared[name]
                queue.append(shared[name])
    return found


def every_node(schema: Schema, shared: Mapping[str, Schema]) -> Iterator[Schema]:
    """The schema, all that is nested in it, and the same for each shared schema that it reaches."""
    for root in (schema, *reachable(schema, shared).values()):
        for _, node in walk(root):
            yield node


def type_of(value: object) -> str:
    """The `type` of a JSON value, which may be of a subclass, as `19.90` is."""
    if name := TYPE_NAMES.get(type(value)):
        return name
    return next((name for kind, name in TYPE_NAMES.items() if isinstance(value, kind)), "number")


def types(schema: Schema) -> tuple[str, ...]:
    """The types that a schema declares, whether as one name or as a list."""
    declared = schema.get("type", ())
    return (declared,) if isinstance(declared, str) else tuple(declared)


def meaning(schema: Schema, value: Any) -> str:
    """What one of a schema's enum values means, or nothing."""
    return str(schema.get("meanings", {}).get(as_text(value), ""))


def map_values(
    value: Any, schema: Any, shared: Mapping[str, Schema], change: Callable[[Any, Schema], Any]
) -> Any:
    """Copy a valid value, passing each scalar through `change` with each schema that governs it.

    Among real alternatives no branch is sure to govern, so those are not entered.
    """

    def visit(value: Any, schema: Any, entered: frozenset[int]) -> Any:
        if not isinstance(schema, dict) or id(schema) in entered:
            return value
        entered |= {id(schema)}  # for this value, which ends a cycle of references
        schema = resolve(schema, shared)
        if isinstance(value, list):
            value = [visit(item, schema.get("items"), frozenset()) for item in value]
        elif isinstance(value, dict):
            fields = schema.get("properties", {})
            value = {key: visit(item, fields.get(key), frozenset()) for key, item in value.items()}
        else:
            value = change(value, schema)
        options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        options = [option for option in options if option != {"type": "null"}]
        for branch in [*schema.get("allOf", ()), *(options if len(options) == 1 else ())]:
            value = visit(value, branch, entered)
        return value

    return visit(value, schema, frozenset())
