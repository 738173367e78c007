"""The keywords of one schema that hold no other schema, put right and spelled as in 2020-12."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

from reach_manifest.core.jsondata import as_text
from reach_manifest.core.schema import ASSERTIONS, resolve, type_of, types, walk
from reach_manifest.core.text import squashed
from reach_manifest.core.tool import Schema
from reach_manifest.documents import read_scalar
from reach_manifest.documents.scalars import portable
from reach_manifest.importers import Node, is_true, listed, mapping, text
from reach_manifest.importers.prose import clean
from reach_manifest.schema.validate import pattern_problem, valid_samples

Warn = Callable[[str, str], None]

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object")}
_TYPES |= {"null": "null", "none": "null", "file": "string", "str": "string", "text": "string"}
_TYPES |= dict.fromkeys(("date", "datetime", "date-time", "uuid", "binary"), "string")
_TYPES |= dict.fromkeys(("int", "long", "int32", "int64"), "integer")
_TYPES |= dict.fromkeys(("float", "double", "decimal"), "number")
_TYPES |= {"bool": "boolean", "list": "array", "dict": "object", "map": "object"}
_FORMAT_OF_TYPE = {"file": "binary", "binary": "binary", "datetime": "date-time"}
_FORMAT_OF_TYPE |= {name: name for name in ("date", "date-time", "uuid")}

_COUNTS = {"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
_COUNTS |= {"minContains", "maxContains"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_TEXTS = {"format", "contentMediaType", "contentEncoding"}
_PLAIN = {"type", "enum"}
_FLAGS = {"uniqueItems", "deprecated"}
# Best first: what a value means, then the name that generated code gives it.
_MEANINGS = ["x-enum-descriptions", "x-enumDescriptions", "enumDescriptions", "x-ms-enum"]
_MEANINGS += ["x-enum-varnames", "x-enumNames", "x-enum-names"]


def plain_keywords(node: Node, warn: Warn) -> Schema:
    """Translate all of a schema but the schemas in it. `finish` checks its samples later."""
    schema = _type(node, warn)
    if words := clean(node.get("description")) or _telling_title(node):
        schema["description"] = words
    for key, value in node.items():
        if key in _TEXTS:
            if value and isinstance(value, str):
                schema[key] = value
        elif key in _FLAGS:
            if is_true(value):
                schema[key] = True
        elif key in _COUNTS or key in _BOUNDS:
            schema |= _number(key, value, warn)
    if "exclusiveMinimum" in node or "exclusiveMaximum" in node:
        _make_exclusive(schema, node)
    if pattern := node.get("pattern"):
        schema |= _pattern(pattern, warn)
    if "const" in node:
        _add_enum(schema, [node["const"]], {}, warn)
    elif values := listed(node.get("enum")):
        _add_enum(schema, values, _meanings(node, values), warn)
    if node.get("default") is not None:
        schema["server_default"] = node["default"]
    examples = listed(node.get("examples")) or listed(node.get("x-extensible-enum"))
    if (example := node.get("example", node.get("x-example"))) is not None:
        examples = [example, *(other for other in examples if other != example)]
    return schema | {"examples": examples} if examples else schema


def finish(roots: Iterable[Schema], shared: Mapping[str, Schema]) -> None:
    """Drop the samples that their own schema refuses, then write enums as a manifest does."""
    nodes = {id(node): node for root in roots for _, node in walk(root)}.values()
    samples: list[tuple[Schema, str, Any]] = []
    for node in nodes:
        given = [("examples", example) for example in node.pop("examples", ())]
        if "server_default" in node:
            given.insert(0, ("server_default", node.pop("server_default")))
        # The sample of a file is its content, where the argument is its name.
        if given and (whole := resolve(node, shared)).get("format") != "binary":
            samples += [(node, key, retyped(value, types(whole))) for key, value in given]
    plain = [_is_plainly_valid(node, value) for node, _, value in samples]
    doubtful = [(s[0], s[2]) for s, is_plain in zip(samples, plain, strict=True) if not is_plain]
    verdicts = iter(valid_samples(doubtful, shared))
    for node, key, value in compress(samples, (is_plain or next(verdicts) for is_plain in plain)):
        if key == "examples":
            node.setdefault(key, []).append(value)
        else:
            node[key] = value
    for node in nodes:
        if meanings := node.pop("meanings", None):
            _explain(node, meanings)


def _is_plainly_valid(schema: Schema, value: Any) -> bool:
    """Most samples need only a look at `type` and `enum`, which spares them the validator."""
    is_plain = type(value) in (str, int, bool) and ASSERTIONS.isdisjoint(schema.keys() - _PLAIN)
    is_listed = "enum" not in schema or value in schema["enum"]
    return is_plain and is_listed and type_of(value) == schema.get("type")


def _explain(schema: Schema, meanings: Mapping[str, str]) -> None:
    """Make the enum a map, or where its keys would read back wrong, describe its values."""
    values, kinds = schema["enum"], types(schema)
    explained = {key: meanings.get(key, "") for key in map(as_text, values)}
    if not any(explained.values()):
        return
    if "string" in kinds:
        reads_back = all(v is None or isinstance(v, str) for v in values) and "null" not in values
    else:
        reads_back = not any(isinstance(value, list | dict) for value in values)
    if reads_back:
        schema["enum"] = explained
    else:
        lines = (f"{key}: {words}" for key, words in explained.items() if words)
        schema["description"] = "\n".join((schema.get("description", ""), *lines)).strip()


def _type(node: Node, warn: Warn) -> Schema:
    declared = node.get("type")
    if isinstance(declared, str) and _TYPES.get(declared) == declared:
        return {"type": declared}
    if declared is None:
        if "properties" in node:
            return {"type": "object"}
        return {"type": "array"} if "items" in node else {}
    spelled = [as_text(name).lower() for name in listed(declared) or [declared]]
    if unknown := [name for name in spelled if name not in _TYPES]:
        if unknown != ["any"]:
            warn("invalid-schema", f"`{unknown[0]}` is not a type, so any type is accepted.")
        return {}
    names = list(dict.fromkeys(_TYPES[name] for name in spelled))
    implied = {"format": _FORMAT_OF_TYPE[spelled[0]]} if spelled[0] in _FORMAT_OF_TYPE else {}
    return {"type": names if len(names) > 1 else names[0]} | implied


def _telling_title(node: Node) -> str:
    """Most titles are generated from the name (`User Id`); the rest stand in for a description."""
    title = text(node.get("title"))
    return clean(title) if not title.isascii() or (" " in title and not title.istitle()) else ""


def _number(key: str, value: Any, warn: Warn) -> Schema:
    if value is None or isinstance(value, bool):
        return {}
    number = read_scalar(value) if isinstance(value, str) else value
    if has_type(number, "number") and (isinstance(number, int) or math.isfinite(number)):
        if key in _COUNTS and number >= 0 and number == int(number):
            return {key: int(number)}
        if key in _BOUNDS and (key != "multipleOf" or number > 0):
            return {key: portable(number)}
    warn("invalid-schema", f"`{key}` cannot be {as_text(value)[:40]}, so it is not checked.")
    return {}


def _make_exclusive(schema: Schema, node: Node) -> None:
    """Before 3.1, `exclusiveMinimum: true` is a flag on `minimum`."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(flag) is True and bound in schema:
            schema[flag] = schema.pop(bound)


def _pattern(written: Any, warn: Warn) -> Schema:
    if usable := usable_pattern(written):
        return {"pattern": usable}
    warn("invalid-pattern", f"The pattern `{as_text(written)[:80]}` cannot be checked.")
    return {}


def _add_enum(schema: Schema, values: list[Any], meanings: dict[str, str], warn: Warn) -> None:
    kinds = types(schema)
    if kinds == ("array",) and not any(isinstance(value, list) for value in values):
        return  # it describes the items, and goes there
    values = [retyped(value, kinds) for value in values]
    if kinds and not any(has_type(value, *kinds) for value in values):
        warn("invalid-schema", "No value of the `enum` has the declared type, which is ignored.")
        kinds = ()
    if not kinds:
        kinds = tuple(dict.fromkeys(map(type_of, values)))
        schema["type"] = kinds[0] if len(kinds) == 1 else list(kinds)
    distinct = {(type_of(v), as_text(v)): v for v in values if has_type(v, *kinds)}
    schema["enum"] = list(distinct.values())
    if meanings:
        schema["meanings"] = meanings


def _meanings(node: Node, values: list[Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key in _MEANINGS:
        if not (given := node.get(key)):
            continue
        if key == "x-ms-enum":
            entries = map(mapping, listed(mapping(given).get("values")))
            given = {
                as_text(e.get("value")): e.get("description") or e.get("name") for e in entries
            }
        elif isinstance(given, list) and len(given) == len(values):
            given = dict(zip(map(as_text, values), given, strict=True))
        for value, words in mapping(given).items():
            if (words := clean(words)) and squashed(words) != squashed(value):
                found.setdefault(value, words)
    return found


def allow_null(schema: Schema) -> Schema:
    if "$ref" in schema or "allOf" in schema:
        inner = {key: value for key, value in schema.items() if key in ("$ref", "allOf")}
        rest = {key: value for key, value in schema.items() if key not in (*inner, "type")}
        return {"anyOf": [inner, {"type": "null"}]} | rest
    widened = dict(schema)
    if (kinds := types(schema)) and "null" not in kinds:
        widened["type"] = [*kinds, "null"]
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    if "anyOf" in schema and {"type": "null"} not in schema["anyOf"]:
        widened["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return widened


def usable_pattern(pattern: Any) -> str:
    """The pattern as it can be checked, or nothing."""
    if not isinstance(pattern, str):
        return ""
    # A JavaScript literal, slashes and all, would match no value.
    if literal := re.fullmatch(r"/(\^.*|.*\$)/([gimsu]*)", pattern):
        pattern = "" if literal[2].strip("gu") else literal[1]
    return "" if pattern_problem(pattern) else pattern


def has_type(value: Any, *kinds: str) -> bool:
    kind = type_of(value)
    return kind in kinds or (kind == "integer" and "number" in kinds)


def retyped(value: Any, kinds: Sequence[str]) -> Any:
    """`"10"` for an integer, or `10` for a string, as the type that its author meant."""
    value = portable(value) if isinstance(value, float) else value
    if not kinds or value is None or has_type(value, *kinds) or isinstance(value, list | dict):
        return value
    if "string" in kinds:
        return as_text(value)
    if isinstance(value, float) and value.is_integer() and "integer" in kinds:
        return int(value)
    read = read_scalar(value) if isinstance(value, str) and value else value
    if has_type(read, *kinds):
        return read
    return [value] if "array" in kinds else value
