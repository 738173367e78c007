"""A schema as a model is shown it: without what says nothing, and with our keywords in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from reach_manifest.core.config import Settings
from reach_manifest.core.schema import ASSERTIONS, map_children, ref_name, types
from reach_manifest.core.text import squashed
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.schema.describe import describe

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


class Audience(NamedTuple):
    """What the wording of a schema depends on. Tools with equal ones share pruned schemas."""

    restates: frozenset[str]  # keywords that are also said in the description

    @classmethod
    def of(cls, tool: Tool, settings: Settings, restates: frozenset[str]) -> Self:
        return cls(restates)


@dataclass(slots=True)
class Pruner:
    """Prunes one schema, and remembers the references it met and the keywords it moved."""

    audience: Audience
    refuses: Mapping[str, Callable[[Any], object]]  # keywords that are said there instead
    refs: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)

    def prune(self, schema: Schema) -> Schema:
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
        refuses, restates = self.refuses, self.audience.restates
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
        return map_children(node, self.prune), describe(schema, said)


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
    """The schema with only what a model may see: no hint as a rule, and no sample of a secret."""
    if schema.get("inferred") and schema.get("format") != "password":
        schema = {key: value for key, value in schema.items() if key != "format"}
    if schema.get("format") == "password":
        return {k: v for k, v in schema.items() if k not in ("default", "examples")}
    if "server_default" in schema:
        return {**schema, "default": schema.get("default", schema["server_default"])}
    return schema
