"""A tool's schema made to stand alone, with the shared schemas that it reaches."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from reach_manifest.core.jsondata import encode
from reach_manifest.core.schema import map_children, ref_name, types
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.providers.base import Dialect, Report
from reach_manifest.schema.merge import absorb, merge
from reach_manifest.schema.prune import Audience, Pruner, untitled

DEFS_PREFIX = "#/$defs/"
_SMALL_BYTES = 200  # a repeated schema this small is copied, which every server understands
_CUT_SHARE = 4  # a tool that is over its budget shows a quarter of it
_INLINE_DEPTH = 12  # a longer chain of references goes on in `$defs`


@dataclass(frozen=True, slots=True)
class _Shared:
    """A shared schema as it is shown, with the references and moved keywords in it."""

    schema: Schema
    refs: list[str]
    moved: list[str]
    size: int
    label: str  # its key in `$defs`


class Inliner:
    """Compiles the tools of one service, pruning each shared schema once."""

    def __init__(
        self,
        schemas: Mapping[str, Schema],
        dialect: Dialect,
        audience: Audience,
        report: Report,
        budget: int,
    ) -> None:
        self._schemas = schemas
        self._dialect = dialect
        self._audience = audience
        self._report = report
        self._budget = budget
        self._shared: dict[str, _Shared] = {}
        self._labels: set[str] = set()

    def schema(self, tool: Tool) -> Schema:
        """The tool's arguments, with each shared schema written in place or in `$defs`."""
        root = tool.schema
        properties = root["properties"]
        refs: dict[str, list[str]] = {}
        for name, schema in properties.items():
            pruner = Pruner(self._audience, self._dialect.refuses)
            properties[name] = pruner.prune(untitled(schema, name))
            if pruner.refs:
                refs[name] = pruner.refs
            for keyword in pruner.moved:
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
        """The schemas that fit in `room` bytes, nearest first.

        Those that a parameter names itself may always use the whole budget.
        """
        shown: dict[str, _Shared] = {}
        queue, used = [*direct], 0
        for position, name in enumerate(queue):  # grows as it goes
            if name in shown:
                continue
            shared = self._prune(name)
            if used + shared.size <= (self._budget if position < len(direct) else room):
                shown[name] = shared
                used += shared.size
                queue += shared.refs
        return shown

    def _prune(self, name: str) -> _Shared:
        if name not in self._shared:
            pruner = Pruner(self._audience, self._dialect.refuses)
            schema = pruner.prune(untitled(self._schemas[name], name))
            label = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
            if label in self._labels:
                label += f"_{len(self._labels)}"
            self._labels.add(label)
            size = len(encode(schema))
            self._shared[name] = _Shared(schema, pruner.refs, pruner.moved, size, label)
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
    """What stands in for a shared schema that there is no room to show."""
    outline = {"type": schema["type"]} if "type" in schema else {}
    if "array" in types(schema):
        outline["items"] = {}
    return outline | {"description": "Details not shown."}
