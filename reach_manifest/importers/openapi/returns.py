"""A short outline of what a tool returns, from a response schema or from real data.

    {count: int, next?: str|null, results: [{id: int, state: "open"|"paid", total: decimal str}]}

`?` marks a field that may be missing, `*` stands for any key, and `…` for what is left out.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.lazy import lazy
from reach_manifest.core.media import is_json, media_type
from reach_manifest.core.text import clip, quoted
from reach_manifest.documents import Document, parse
from reach_manifest.importers import Node, is_true, listed, mapping, text
from reach_manifest.importers.answers import schema_of
from reach_manifest.importers.openapi.document import Source, operations

_MOST_CHARS = 1_200
_MOST_STEPS = 5_000  # of one attempt, since references can branch without end
_MOST_DEPTH = 3
_MOST_NESTING = 24  # of lists and alternatives too
_MOST_ENUM_VALUES = 8
_ENVELOPE_FIELDS = 10  # an answer with no more fields than this may only be wrapping its rows

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "null"}
_TELLING_FORMATS = ("date", "date-time", "time", "duration", "decimal")
_PLAIN_KEY = re.compile(r"[\w@$-]+")


class Outlines:
    """What a document's operations return, worked out only when a tool's outline is asked for.

    Until then it keeps the document's text, which takes a third of the memory of its data.
    """

    def __init__(self, document: Document, limits: Limits) -> None:
        self._limits = limits
        self._document = replace(document, data=None) if document.text else document
        self._by_schema: dict[str, str] = {}  # many operations return the same

    def of(self, route: str) -> str:
        """The outline of the first successful JSON response, or "" if there is none."""
        source, responses = self._read

        def follow(node: Any) -> Node:
            return source.follow(node, ())[0]

        for content in _json_contents(source, mapping(responses.get(route))):
            key = repr(schema := content.get("schema"))
            if key not in self._by_schema:
                self._by_schema[key] = _outline(schema, follow)
            if outline := self._by_schema[key]:
                return outline
            examples = map(follow, mapping(content.get("examples")).values())
            values = [content.get("example"), *(example.get("value") for example in examples)]
            if samples := [value for value in values if value]:
                return outline_of_data(samples)
        return ""

    @lazy
    def _read(self) -> tuple[Source, dict[str, Any]]:
        """The document, and each route's `responses`."""
        document = self._document
        if document.data is None:
            data = parse(document.text, document.name, self._limits).data
            document = replace(document, data=data)
        if isinstance(document.location, str):  # nothing more is downloaded after the load
            document = replace(document, location=None)
        source = Source(document, self._limits)
        return source, {each.route: each.node.get("responses") for each in operations(source)}


def outline_of_data(samples: Sequence[Any]) -> str:
    """The outline that some values of JSON data have in common."""
    return _outline(schema_of(*samples, levels=_MOST_NESTING), mapping)


def _json_contents(source: Source, responses: Node) -> Iterator[Node]:
    """OpenAPI 3's media type objects, for the answers that succeed with JSON."""
    for status in sorted(status for status in responses if status.startswith("2")):
        response = source.follow(responses[status], ())[0]
        if source.is_swagger:
            example = mapping(response.get("examples")).get("application/json")
            yield {"schema": response.get("schema"), "example": example}
        for kind, content in mapping(response.get("content")).items():
            if is_json(media_type(kind)) or kind == "*/*":
                yield mapping(content)


def _outline(schema: Any, follow: Callable[[Any], Node]) -> str:
    """The deepest outline that is short enough, or else one with the fields' names alone."""
    outline = ""
    attempts = [*((depth, True) for depth in range(_MOST_DEPTH, 0, -1)), (1, False)]
    for depth, with_types in attempts:
        with suppress(_TooLong):
            outline = _Writer(follow, with_types).root(schema, depth)
            if len(outline) <= _MOST_CHARS:
                break
    return "" if outline in ("any", "{…}") else clip(outline, _MOST_CHARS)


class _TooLong(Exception):
    pass


class _Writer:
    """One attempt at an outline. A schema may hold anything, as it comes from a document."""

    def __init__(self, follow: Callable[[Any], Node], with_types: bool) -> None:
        self._follow = follow
        self._with_types = with_types
        self._steps = 0

    def root(self, schema: Any, depth: int) -> str:
        is_envelope = 0 < len(self._merged(schema, 0)["properties"]) <= _ENVELOPE_FIELDS
        return self._value(schema, depth + is_envelope, 0)

    def _value(self, written: Any, depth: int, nesting: int) -> str:
        """`depth` is how many levels of objects may still show their fields."""
        if nesting > _MOST_NESTING:
            return "…"
        schema = self._merged(written, nesting)
        options = [self._typed(schema, kind, depth, nesting + 1) for kind in _types(schema)]
        values = [schema["const"]] if "const" in schema else listed(schema.get("enum"))
        if 0 < len(values) <= _MOST_ENUM_VALUES:
            options = [*map(jsondata.dumps, values)]
        branches = listed(schema.get("anyOf")) + listed(schema.get("oneOf"))
        if branches and not schema["properties"]:
            options = [self._value(branch, depth, nesting + 1) for branch in branches]
        if options and is_true(schema.get("nullable", schema.get("x-nullable"))):
            options.append("null")
        return "|".join(dict.fromkeys(options)) or "any"

    def _typed(self, schema: Node, kind: str, depth: int, nesting: int) -> str:
        if kind == "object":
            return self._object(schema, depth, nesting)
        if kind == "array":
            return f"[{self._value(schema.get('items'), depth, nesting)}]"
        if kind == "string" and schema.get("format") in _TELLING_FORMATS:
            return f"{schema['format']} str"
        return _SCALARS.get(kind, "any")

    def _object(self, schema: Node, depth: int, nesting: int) -> str:
        if not depth:
            return "{…}"
        fields, length = [], 0
        for name, field in schema["properties"].items():
            if is_true(mapping(field).get("writeOnly")):
                continue
            label = name if _PLAIN_KEY.fullmatch(name) else quoted(name)
            if schema["required"] and name not in schema["required"]:
                label += "?"
            value = self._value(field, depth - 1, nesting)
            is_shown = self._with_types or value[0] in "[{"
            fields.append(f"{label}: {value}" if is_shown else label)
            length += len(fields[-1])
            if length > _MOST_CHARS and self._with_types:  # a plainer attempt will follow
                raise _TooLong
        if others := mapping(schema.get("additionalProperties")):
            fields.append(f"*: {self._value(others, depth - 1, nesting)}")
        return f"{{{', '.join(fields) or '…'}}}"

    def _merged(self, written: Any, nesting: int) -> Node:
        """A schema with its reference followed, and its `allOf` folded in."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _TooLong
        schema = self._follow(written)
        parts = listed(schema.get("allOf")) if nesting < _MOST_NESTING else []
        merged: Node = {}
        properties: Node = {}
        required: list[Any] = []
        for part in (*(self._merged(part, nesting + 1) for part in parts), schema):
            merged |= part
            properties |= mapping(part.get("properties"))
            required += listed(part.get("required"))
        return merged | {"properties": properties, "required": required}


def _types(schema: Node) -> list[str]:
    """The types that a schema declares, or else the one that its other keywords imply."""
    declared = listed(schema.get("type")) or [schema.get("type")]
    if names := [*filter(None, map(text, declared))]:
        return names
    if schema["properties"]:
        return ["object"]
    return ["array"] if "items" in schema else []
