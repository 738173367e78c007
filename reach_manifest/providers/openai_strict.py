"""OpenAI's strict mode: closed objects, every field required, and a short list of keywords."""

import re
from collections import Counter
from typing import Any

from reach_manifest.core.jsondata import as_text
from reach_manifest.core.schema import type_of, types
from reach_manifest.core.tool import Schema
from reach_manifest.providers.compile import DEFS_PREFIX
from reach_manifest.schema.describe import join, say, say_raw
from reach_manifest.schema.merge import merge

_KEYWORDS = frozenset(
    {"type", "description", "enum", "anyOf", "$ref", "items", "minItems", "maxItems"}
    | {"properties", "required", "additionalProperties", "pattern", "format", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)
REMARKS = ("description", "default")  # the keywords that constrain nothing
EXACTLY_ONE = "Must fit exactly one of its forms."  # what `oneOf` says and `anyOf` does not
_ONLY_FOR = {
    "items": "array",
    "properties": "object",
    "required": "object",
    "additionalProperties": "object",
}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_NOT_REGULAR = re.compile(r"\(\?<?[=!]|\\[1-9]")  # lookarounds and back-references
_CAPS = {"properties": 5_000, "enum values": 1_000, "characters of names and values": 120_000}
_MAX_LEVELS = 10
# Our own bounds, which end a cycle or a web of references and alternatives.
_CAPS |= {"merged schemas": 5_000}
_MAX_HOPS = 10
_LONG_ENUM, _LONG_ENUM_CHARS = 250, 15_000


def _is_foreign(pattern: str) -> bool:
    """Whether a pattern is one that Python's `re`, with which OpenAI checks it, cannot compile."""
    # These differ between engines, and `re` warns of a class that looks like a set operation.
    if re.search(r"\\[pP]\{|\(\?<\w|\[\[|--|&&|~~|\|\|", pattern):
        return True
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return True
    return False


REFUSES = {"pattern": _is_foreign}


class NotStrict(Exception):
    """What a schema holds that strict mode cannot express."""


class StrictTransformer:
    """Rewrites one tool's schema. `moved` pairs each keyword taken out with its parameter."""

    def __init__(self, root: Schema) -> None:
        self.moved: list[tuple[str, str]] = []
        self.param = ""  # the one being rewritten
        self._root = {key: value for key, value in root.items() if key != "$defs"}
        self._defs: dict[str, Schema] = root.get("$defs", {})
        self._tight_defs: dict[str, Schema] = {}
        self._used: Counter[str] = Counter()

    def schema(self) -> Schema:
        root = self._tighten(self._root, 0)
        return root | {"$defs": self._tight_defs} if self._tight_defs else root

    def _tighten(self, schema: Any, level: int, hops: int = 0) -> Schema:
        """`level` counts the objects and arrays above, and `hops` the steps since the last."""
        if level > _MAX_LEVELS:
            raise NotStrict(f"more than {_MAX_LEVELS} levels")
        node = self._whole(schema, hops)
        if "$ref" in node:
            return self._reference(node, level, hops)
        self._settle_type(node)
        self._move_keywords(node)
        if "anyOf" in node:
            node["anyOf"] = [self._tighten(branch, level, hops + 1) for branch in node["anyOf"]]
        if "array" in types(node):
            node["items"] = self._tighten(node.get("items"), level + 1)
        if "object" in types(node):
            self._close(node, level + 1)
        if "enum" in node:
            self._count("enum values", node["enum"])
        return node

    def _whole(self, schema: Any, hops: int, *, follow: bool = False) -> Schema:
        """A copy with `allOf` merged in, and a reference too if constraints stand beside it."""
        if hops > _MAX_HOPS:
            raise NotStrict("alternatives that nest without end")
        if not isinstance(schema, dict):
            raise NotStrict("a value of any type")
        node = dict(schema)
        parts = [*node.pop("allOf", ())]
        if "$ref" in node and (follow or parts or node.keys() - {"$ref", *REMARKS}):
            parts.append(self._defs[node.pop("$ref").removeprefix(DEFS_PREFIX)])
        for part in parts:
            self._count("merged schemas", [""])
            if (merged := merge(node, self._whole(part, hops + 1, follow=True))) is None:
                raise NotStrict("`allOf` with branches that clash")
            node = merged
        return node

    def _reference(self, node: Schema, level: int, hops: int) -> Schema:
        ref = node.pop("$ref")
        if (label := ref.removeprefix(DEFS_PREFIX)) not in self._tight_defs:
            self._tight_defs[label] = {}  # so that a cycle ends here
            self._tight_defs[label] = self._tighten(self._defs[label], level, hops + 1)
        self._move_keywords(node)
        return {"anyOf": [{"$ref": ref}], **node} if node else {"$ref": ref}  # it must stand alone

    def _settle_type(self, node: Schema) -> None:
        """Leave the node with either a type or alternatives, as each must have."""
        if "const" in node:
            node["enum"] = [node.pop("const")]
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                self._settle_alternatives(node, keyword)
        if "enum" in node and "type" not in node:
            node["type"] = _enum_type(node["enum"])
        if "properties" in node:
            node.setdefault("type", "object")
        if "patternProperties" in node or node.get("additionalProperties", False) is not False:
            raise NotStrict("a map")
        if "prefixItems" in node:
            raise NotStrict("a tuple")
        if node.keys().isdisjoint(("type", "anyOf")):
            raise NotStrict("a value of any type")

    def _settle_alternatives(self, node: Schema, keyword: str) -> None:
        branches = node.pop(keyword)
        if all(isinstance(b, dict) and b.keys() <= {"required", "description"} for b in branches):
            self._move(node, keyword, say_raw(keyword, branches))
            return
        if keyword == "oneOf":
            self._move(node, keyword, EXACTLY_ONE)
        # What stands beside the alternatives holds for each of them.
        common = {key: node.pop(key) for key in [*node] if key not in REMARKS}
        node["anyOf"] = [{**common, "allOf": [b]} if common else b for b in branches]

    def _move_keywords(self, node: Schema) -> None:
        for keyword, value in [*node.items()]:
            if keyword in _ONLY_FOR and _ONLY_FOR[keyword] not in types(node):
                del node[keyword]
            elif (
                keyword not in _KEYWORDS
                or (keyword == "format" and value not in _FORMATS)
                or (keyword == "pattern" and _NOT_REGULAR.search(value))
            ):
                self._move(node, keyword, say(keyword, node.pop(keyword)))

    def _move(self, node: Schema, keyword: str, sentence: str) -> None:
        node["description"] = join(node.get("description", ""), sentence)
        if keyword != "default":
            self.moved.append((self.param, keyword))

    def _close(self, node: Schema, level: int) -> None:
        fields, required = node.get("properties", {}), set(node.get("required", ()))
        if required - fields.keys() or not (fields or "additionalProperties" in node):
            raise NotStrict("a map")
        self._count("properties", [*fields])
        tight = {}
        for name, field in fields.items():
            if level == 1:
                self.param = name
            tight[name] = self._tighten(field, level)
            if name not in required:
                tight[name] = self._or_null(tight[name], field)
        node.update(properties=tight, required=[*tight], additionalProperties=False)

    def _or_null(self, node: Schema, original: Schema) -> Schema:
        """Null is how a strict call leaves a field out, so it cannot also be a value."""
        if self._takes_null(original):
            raise NotStrict("a field that is both optional and nullable")
        if "$ref" in node:
            node = {"anyOf": [node]}
        if "anyOf" in node:
            return node | {"anyOf": [*node["anyOf"], {"type": "null"}]}
        if "enum" in node:
            self._count("enum values", [None])
            node["enum"] = [*(value for value in node["enum"] if value is not None), None]
        return node | {"type": [*dict.fromkeys((*types(node), "null"))]}

    def _takes_null(self, schema: Schema, hops: int = 0) -> bool:
        node = self._whole(schema, hops, follow=True)
        unions = [node[key] for key in ("anyOf", "oneOf") if key in node]
        return (
            "null" in (types(node) or ["null"])
            and None in node.get("enum", [node.get("const")])
            and all(any(self._takes_null(b, hops + 1) for b in union) for union in unions)
        )

    def _count(self, what: str, values: list[Any]) -> None:
        characters = sum(len(as_text(value)) for value in values)
        if what == "enum values" and len(values) > _LONG_ENUM and characters > _LONG_ENUM_CHARS:
            raise NotStrict(f"an enum of more than {_LONG_ENUM_CHARS:,} characters")
        self._used[what] += len(values)
        self._used["characters of names and values"] += characters
        for name, cap in _CAPS.items():
            if self._used[name] > cap:
                raise NotStrict(f"more than {cap:,} {name}")


def _enum_type(values: list[Any]) -> str | list[str]:
    names = [*dict.fromkeys(map(type_of, values))]
    if "object" in names or "array" in names:
        raise NotStrict("an enum of objects or arrays")
    return names[0] if len(names) == 1 else names
