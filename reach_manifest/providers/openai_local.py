"""Schemas that the servers which copy Chat Completions can all take.

llama.cpp and vLLM turn a schema into a grammar, and fail the whole request over a keyword that
they cannot turn. Ollama keeps only a property's type, description, enum, items, properties,
required and anyOf. Moonshot refuses a type beside alternatives. So the `openai` dialect keeps to
what they share, and says the rest in the description. A schema is only ever loosened here, and
each call is still checked against the original.
"""

import re
from collections.abc import Callable
from typing import Any

from reach_manifest.core.jsondata import encode
from reach_manifest.core.schema import NESTING, map_children, type_of, walk
from reach_manifest.core.tool import Schema
from reach_manifest.providers.compile import DEFS_PREFIX
from reach_manifest.providers.openai_strict import EXACTLY_ONE, REMARKS
from reach_manifest.schema.describe import join, say_raw
from reach_manifest.schema.merge import absorb, merge

# What llama.cpp reads rightly: both anchors, and between them no class escape such as `\d`, no
# lookaround, and no quantifier that is lazy or counts past 999.
_SIMPLE_PATTERN = re.compile(
    r"""\^ (?: (?: [\w ,:;/@#%&=~!'<>-] | \\[.*+?^$|(){}\[\]] | \[ (?:(?![\\\[\]"^])[ -~])++ \]
                 | \) ) (?: [*+?] | \{ \d{1,3} (?:,\d{0,3})? \} )?
             | \( (?:\?:)? | \|
        )++ \$""",
    re.VERBOSE | re.ASCII,
)
_MOST_REPEATS = 1_000  # llama.cpp writes a rule for each, and gives up at 2,000
_FORMATS = {  # those that vLLM's grammars know, and `binary`, which the pruner removes
    *("date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"),
    *("uri", "binary"),
}

# Keywords that hold schemas, which no grammar follows.
_UNFOLLOWED = (
    *("not", "if", "then", "else", "dependentSchemas", "dependentRequired", "propertyNames"),
    *("patternProperties", "contains", "minContains", "maxContains"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_REWRITTEN = NESTING | {"$ref", "const", "required", *_UNFOLLOWED}
_ANY = {"description": "Any value."}  # llama.cpp takes `{}` for an object
_OPTIONAL = "(Optional, omit unless needed)"
_PLAIN_NAME = re.compile(r"[\w .:/$@#-]*", re.ASCII)
_CLOSING = ("properties", "additionalProperties")  # with either, llama.cpp allows no other field
_OPENING = ("$ref", "patternProperties")  # either may allow fields that are not listed
# How much of `$defs` one tool may copy to where it is used: bytes in all, and copies inside copies.
_COPIED_BYTES, _COPIED_DEPTH = 8_000, 3


def _is_too_complex(pattern: str) -> bool:
    """Whether llama.cpp would refuse or misread a pattern. It takes `^a|b$` for `^(a|b)$`."""
    if not _SIMPLE_PATTERN.fullmatch(pattern):
        return True
    depth = 0
    for mark in re.findall(r"\\.|\[[^\]]*\]|[()|]", pattern):
        depth += {"(": 1, ")": -1}.get(mark, 0)
        if mark == "|" and depth == 0:
            return True
    return False


REFUSES: dict[str, Callable[[Any], object]] = {
    "pattern": _is_too_complex,
    "format": lambda name: name not in _FORMATS,
    "default": lambda value: isinstance(value, dict | list) and b'"$ref"' in encode(value),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        lambda bound: abs(bound) >= 2**63,
    ),
    **dict.fromkeys(("multipleOf", "uniqueItems"), lambda _: True),
    **dict.fromkeys(
        ("minLength", "maxLength", "minItems", "maxItems"), lambda most: most > _MOST_REPEATS
    ),
}


def for_small_models(root: Schema) -> Schema:
    """A tool's schema for a model that reads it as text, as local servers show it.

    Such a model overlooks `required` and invents a value for each argument, so the optional ones
    say that they are. It also begins its arguments as the schema begins, so `type` is not first.
    """
    properties = dict(root["properties"])
    for name in properties.keys() - root.get("required", ()):
        description = f"{_OPTIONAL} {properties[name].get('description', '')}".rstrip()
        properties[name] = properties[name] | {"description": description}
    rest = {key: value for key, value in root.items() if key not in ("properties", "type")}
    return {"properties": properties, **rest, "type": root["type"]}


class Simplifier:
    """Rewrites one tool's schema. `moved` holds the keywords that went into descriptions."""

    def __init__(self, root: Schema) -> None:
        self.moved: list[str] = []
        self._root = {key: value for key, value in root.items() if key != "$defs"}
        self._defs: dict[str, Schema] = root.get("$defs", {})
        self._room = _COPIED_BYTES
        self._copying: list[str] = []
        self._needed: list[str] = []  # the `$defs` that are still referred to

    def schema(self) -> Schema:
        root = self._simplify(self._root)
        self._room = 0  # Ollama passes `$defs` on as they are
        defs = {label: self._simplify(self._defs[label]) for label in self._needed}  # it grows
        return root | {"$defs": defs} if defs else root

    def _simplify(self, schema: Schema) -> Schema:
        if not schema:
            return _ANY
        if _REWRITTEN.isdisjoint(schema):
            return schema
        copying = len(self._copying)
        node = dict(schema)
        while (part := self._take_part(node)) is not None:
            if isinstance(part, dict) and (merged := merge(node, part)) is not None:
                node = merged
            else:
                self._say(node, "allOf", [part])
        if "const" in node:
            value = node.pop("const")
            node = {"type": type_of(value), **node, "enum": [value]}
        self._settle_alternatives(node)
        for keyword in _UNFOLLOWED:
            if keyword in node:
                self._move(node, keyword)
        if "properties" in node or "required" in node:
            self._settle_fields(node)
        if "prefixItems" in node or isinstance(node.get("items"), bool):
            tuple_form = {key: node.pop(key) for key in ("prefixItems", "items") if key in node}
            self._say(node, "allOf", [tuple_form])
            node["items"] = {}
        node = map_children(node, self._simplify)
        del self._copying[copying:]
        return node or _ANY

    def _take_part(self, node: Schema) -> Schema | bool | None:
        """Remove a reference or an `allOf` branch, and give the schema to merge in its place."""
        if "$ref" in node:
            label = node["$ref"].removeprefix(DEFS_PREFIX)
            if self._may_copy(label):
                del node["$ref"]
                return self._defs[label]
            if NESTING.isdisjoint(node):
                self._keep_reference(node, label)
            else:
                self._say(node, "allOf", [{"$ref": node.pop("$ref")}])
        branches: list[Schema | bool] = node.pop("allOf", [])
        if branches[1:]:
            node["allOf"] = branches[1:]
        return branches[0] if branches else None

    def _may_copy(self, label: str) -> bool:
        if not self._room or label in self._copying or len(self._copying) >= _COPIED_DEPTH:
            return False
        if (size := len(encode(self._defs[label]))) > self._room:
            return False
        self._room -= size
        self._copying.append(label)
        return True

    def _keep_reference(self, node: Schema, label: str) -> None:
        """It must stand alone, and Ollama's models see only the description."""
        for keyword in [key for key in node if key not in ("$ref", *REMARKS)]:
            if (value := node.pop(keyword)) != self._defs[label].get(keyword):
                self._say(node, keyword, value)
        if self._room:
            node["description"] = join(node.get("description", ""), f"See {label} in $defs.")
        self._need(label)

    def _settle_alternatives(self, node: Schema) -> None:
        """Leave at most an `anyOf`, with nothing but remarks beside it."""
        keywords = [key for key in ("anyOf", "oneOf") if key in node]
        if not keywords:
            return
        common = {key: value for key, value in node.items() if key not in (*keywords, *REMARKS)}
        branches = [branch for branch in node[keywords[0]] if branch is not False]
        # Fields or items that all branches share would have to be repeated in each of them.
        if len(keywords) > 1 or not NESTING.isdisjoint(common) or not branches or True in branches:
            for keyword in keywords:
                self._move(node, keyword)
            return
        for key in (*common, *keywords):
            del node[key]
        node["anyOf"] = [absorb(common, branch) if common else branch for branch in branches]
        if keywords == ["oneOf"]:
            node["description"] = join(node.get("description", ""), EXACTLY_ONE)
            self.moved.append("oneOf")

    def _settle_fields(self, node: Schema) -> None:
        """Give each required field a schema, and none `true` or `false`, which Ollama refuses."""
        fields = dict(node.pop("properties", {}))
        other = node.get("additionalProperties", True)
        if not fields and node.get("required"):
            node["additionalProperties"] = other  # as open as it was with no field listed
        for name in node.get("required", ()):
            fields.setdefault(name, other or True)
        node["properties"] = {
            name: {} if field is True else field
            for name, field in fields.items()
            if field is not False and name != "$ref"  # which llama.cpp would try to follow
        }
        if "$ref" in fields:
            self._say(node, "properties", {"$ref": fields["$ref"]})
            if "$ref" in node.get("required", ()):
                self._move(node, "required")
        # llama.cpp spells "any other name" from the listed names' bytes, and escapes none of them.
        is_open = node.get("additionalProperties", False) is not False
        if is_open and not all(map(_PLAIN_NAME.fullmatch, fields)):
            if isinstance(other, dict):
                self._say(node, "additionalProperties", other)
            del node["additionalProperties"]

    def _move(self, node: Schema, keyword: str) -> None:
        self._say(node, keyword, node.pop(keyword))

    def _say(self, node: Schema, keyword: str, value: Any) -> None:
        """Put a keyword in the description, and let the node take the fields that it names."""
        node["description"] = join(node.get("description", ""), say_raw(keyword, value))
        self.moved.append(keyword)
        listed = node.get("properties", {}).keys()
        for _, inner in walk({keyword: value}):
            if "$ref" in inner:
                self._need(inner["$ref"].removeprefix(DEFS_PREFIX))
            named = inner.get("properties", {}).keys() | set(inner.get("required", ()))
            may_add_fields = named - listed or not inner.keys().isdisjoint(_OPENING)
            if may_add_fields and not node.keys().isdisjoint(_CLOSING):
                node["additionalProperties"] = True

    def _need(self, label: str) -> None:
        if label not in self._needed:
            self._needed.append(label)
