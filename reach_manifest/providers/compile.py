"""A tool's schema made to stand alone, with the shared schemas that it reaches."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reach_manifest.core.jsondata import encode
from reach_manifest.core.schema import ASSERTIONS, map_children, ref_name, types
from reach_manifest.core.text import squashed
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.providers.base import Dialect, Report
from reach_manifest.schema.describe import describe
from reach_manifest.schema.merge import absorb, merge

_KEPT = ASSERTIONS | {"default", "contentEncoding", "contentMediaType"}

# Generators write the limits of a machine's number types as if they were the API's.
_HUGE = (2**31 - 1, 2**53 - 1, 2**63 - 1, 2**63, 1.7976931348623157e308, float("inf"))
_IDLE: dict[str, tuple[Any, ...]] = {
    "format": ("int32", "int64", "float", "double", "string", "integer", "number", "boolean", ""),
    "minimum": (-(2**31), *(-limit for limit in _HUGE)),
    "maximum": _HUGE,
    "minLength": (0,),
    "maxLength": _HUGE,
    "minItems": (0,),
    "maxItems": _HUGE,
    "minProperties": (0,),
    "uniqueItems": (False,),
    "pattern": ("", ".*"),
    "required": ([],),
    "default": (None,),
}
_PLAIN = frozenset({"type", "description", "enum", "$ref"})


@dataclass(slots=True)
class Pruner:
    """Slims one schema, and remembers the references it met and the keywords it moved."""

    dialect: Dialect
    refs: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)

    def slim(self, schema: Schema) -> Schema:
        if schema.keys() <= _PLAIN:  # most are, and a large API has tens of thousands
            node = dict(schema)
            text = node.pop("description", "").strip()
        else:
            node, text = self._rewrite(schema)
        if text:
            node["description"] = text
        if "$ref" in node:
            self.refs.append(ref_name(node["$ref"]))
        if "array" in types(node):
            node.setdefault("items", {})  # OpenAI and Gemini refuse an array without it
        return node

    def _rewrite(self, schema: Schema) -> tuple[Schema, str]:
        schema = _shown(schema)
        node = {k: v for k, v in schema.items() if k in _KEPT and v not in _IDLE.get(k, ())}
        refuses, restates = self.dialect.refuses, self.dialect.restates
        moved = [k for k in node if k in refuses and refuses[k](node[k])]
        said = [k for k in node if k in restates or k in moved]
        if node.get("format") == "binary":  # here it is a file's name
            del node["format"]
            said = ["format"]
        if "unit" in schema:
            said.insert(0, "unit")
        for keyword in moved:
            del node[keyword]
        self.moved += moved
        if "properties" in node:
            node["properties"] = {k: untitled(v, k) for k, v in node["properties"].items()}
        return map_children(node, self.slim), describe(schema, said)


def untitled(schema: Any, name: str) -> Any:
    """Without a title that is only the name over again, as `User Id` is for `user_id`."""
    if (
        isinstance(schema, dict)
        and "title" in schema
        and squashed(schema["title"]) == squashed(name)
    ):
        return {key: value for key, value in schema.items() if key != "title"}
    return schema


def _shown(schema: Schema) -> Schema:
    """The schema with the default and examples that a model may see: none, for a secret."""
    if schema.get("format") == "password":
        return {k: v for k, v in schema.items() if k not in ("default", "examples")}
    if "server_default" in schema:
        return {**schema, "default": schema.get("default", schema["server_default"])}
    return schema


DEFS_PREFIX = "#/$defs/"
_SMALL_BYTES = 200  # a repeated schema this small is copied, which every server understands
_CUT_SHARE = 4
_INLINE_DEPTH = 12  # a longer chain of references goes on in `$defs`


@dataclass(frozen=True, slots=True)
class _Shared:
    schema: Schema
    refs: list[str]
    moved: list[str]
    size: int
    label: str  # its key in `$defs`


class Inliner:
    """Compiles the tools of one service, slimming each shared schema once."""

    def __init__(
        self, schemas: Mapping[str, Schema], dialect: Dialect, report: Report, budget: int
    ) -> None:
        self._schemas = schemas
        self._dialect = dialect
        self._report = report
        self._budget = budget
        self._shared: dict[str, _Shared] = {}
        self._labels: set[str] = set()

    def schema(self, tool: Tool) -> Schema:
        root = tool.schema
        properties = root["properties"]
        refs: dict[str, list[str]] = {}
        for name, schema in properties.items():
            slimmer = Pruner(self._dialect)
            properties[name] = slimmer.slim(untitled(schema, name))
            if slimmer.refs:
                refs[name] = slimmer.refs
            for keyword in slimmer.moved:
                self._report.add("constraint-moved", f"{tool.name}.{name}", keyword)
        if not root["required"]:
            del root["required"]
        if refs:
            link = self._plan(tool, [ref for held in refs.values() for ref in held])
            properties |= {name: link.node(properties[name]) for name in refs}
            if defs := link.defs():
                root["$defs"] = defs
        return root

    def _plan(self, tool: Tool, direct: list[str]) -> "_Plan":
        """Choose the shared schemas to show: all of them, or else the nearest few."""
        shown = self._nearest(direct, self._budget)
        refs = direct + [ref for shared in shown.values() for ref in shared.refs]
        if not shown.keys() >= set(refs):
            self._report.add("schema-cut", tool.name, f"{self._budget:,}")
            # In a web with no end, the far schemas are not worth their tokens.
            shown = self._nearest(direct, self._budget // _CUT_SHARE)
            refs = direct + [ref for shared in shown.values() for ref in shared.refs]
        for shared in shown.values():
            for keyword in shared.moved:
                self._report.add("constraint-moved", tool.name, keyword)
        return _Plan(shown, self._schemas, Counter(refs))

    def _nearest(self, direct: list[str], room: int) -> dict[str, _Shared]:
        """Breadth first while they fit. What the parameters name may always use the full budget."""
        shown: dict[str, _Shared] = {}
        queue, used = [*direct], 0
        for position, name in enumerate(queue):  # grows as it goes
            if name in shown:
                continue
            shared = self._slim(name)
            if used + shared.size <= (self._budget if position < len(direct) else room):
                shown[name] = shared
                used += shared.size
                queue += shared.refs
        return shown

    def _slim(self, name: str) -> _Shared:
        if name not in self._shared:
            slimmer = Pruner(self._dialect)
            schema = slimmer.slim(untitled(self._schemas[name], name))
            label = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
            if label in self._labels:
                label += f"_{len(self._labels)}"
            self._labels.add(label)
            size = len(encode(schema))
            self._shared[name] = _Shared(schema, slimmer.refs, slimmer.moved, size, label)
        return self._shared[name]


class _Plan:
    """Puts a shared schema in place when it is used once or is small, and else in `$defs`.

    A cycle is entered somewhere, so one of its schemas is used twice and ends the inlining.
    """

    def __init__(
        self, shown: dict[str, _Shared], loaded: Mapping[str, Schema], uses: Counter[str]
    ) -> None:
        self._shown = shown
        self._loaded = loaded
        self._uses = uses
        self._named: dict[str, _Shared] = {}
        self._waiting: list[_Shared] = []
        self._depth = 0

    def defs(self) -> dict[str, Schema]:
        return {shared.label: self._body(shared) for shared in self._waiting}  # grows as it goes

    def node(self, schema: Schema) -> Schema:
        self._depth += 1
        node = map_children(schema, self.node)
        if "$ref" in node:
            node = self._follow(ref_name(node.pop("$ref")), node)
        self._depth -= 1
        return _flatten(node) if "allOf" in node else node

    def _body(self, shared: _Shared) -> Schema:
        return self.node(shared.schema) if shared.refs else shared.schema

    def _follow(self, name: str, beside: Schema) -> Schema:
        if name not in self._shown:
            return absorb(beside, _outline(self._loaded[name]))
        shared = self._shown[name]
        small = shared.size <= _SMALL_BYTES and not shared.refs
        if small or (self._uses[name] == 1 and self._depth < _INLINE_DEPTH):
            return absorb(beside, self._body(shared))
        if name not in self._named:
            self._named[name] = shared
            self._waiting.append(shared)
        return {"$ref": DEFS_PREFIX + shared.label, **beside}


def _flatten(node: Schema) -> Schema:
    """Fold in the `allOf` branches that are written out and do not clash."""
    flat = {key: value for key, value in node.items() if key != "allOf"}
    apart: list[Any] = []
    for branch in node["allOf"]:
        whole = isinstance(branch, dict) and branch.keys().isdisjoint(("$ref", "allOf"))
        if whole and (merged := merge(flat, branch)) is not None:
            flat = merged
        else:
            apart.append(branch)
    return {**flat, "allOf": apart} if apart else flat


def _outline(schema: Schema) -> Schema:
    outline = {"type": schema["type"]} if "type" in schema else {}
    if "array" in types(schema):
        outline["items"] = {}
    return outline | {"description": "Details not shown."}
