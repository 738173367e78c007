"""A schema as a model is shown it: without what says nothing, and with our keywords in words."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from reach_manifest.core.config import Settings
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.schema import ASSERTIONS, map_children, ref_name, types
from reach_manifest.core.text import squashed, words
from reach_manifest.core.tool import Http, Schema, Tool
from reach_manifest.schema.describe import describe, join, literal
from reach_manifest.schema.formats import knows_zone, takes_words, time_format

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

_UPDATE_VERBS = frozenset({"update", "edit", "modify", "patch"})
_IN_WORDS = (
    "Plain words, exactly as the user said them ({}), or an exact {}. The tool works out the date."
)
# By `prefer`. Without samples, a small model goes on working dates out for itself.
_SAMPLE_WORDS = {
    "past": '"last Tuesday", "5 days ago", "June 9"',
    "future": '"next Tuesday", "in 5 days", "June 9"',
    None: '"yesterday", "in 5 days", "9 June 2024"',
}
_EXACT = {"date": "date", "date-time": "timestamp"}
_IN_ISO = "ISO 8601 is accepted."
# A sentence that says no more than "This is a timestamp in ISO 8601 format: `YYYY-MM-DD`."
_ONLY_A_LAYOUT = re.compile(
    r"(?:^|(?<=\.)\s+)(?=[^.]{0,80}(?:iso.?8601|rfc.?3339|yyyy))"
    r"(?:(?:this|is|an?|the|in|as|must|be|string|date|time|timestamp|format|formatted"
    r"|iso.?8601|rfc.?3339|yyyy[-:ymdthsz]*)\b[-\s:,`'\"()]*){1,15}(?:\.(?!\S)|$)",
    re.IGNORECASE,
)
# A sentence that may only list an enum's values, as in "Either `open` or `closed`."
_A_LIST = re.compile(
    r"(?:^|(?<=\.)\s+)(?:Either|(?:Can|Must) be (?:one of|either)|One of|\w+ values(?: are)?):? "
    r"([^.]{1,300})(?:\.(?!\S)|$)"
)


class Audience(NamedTuple):
    """What the wording of a schema depends on. Tools with equal ones share pruned schemas."""

    restates: frozenset[str]  # keywords that are also said in the description
    is_update: bool  # a model would copy a default, and so reset what the user did not mention
    knows_zone: bool  # we can work out the user's "yesterday", so the model need not

    @classmethod
    def of(cls, tool: Tool, settings: Settings, restates: frozenset[str]) -> Self:
        return cls(restates, _is_update(tool), knows_zone(tool, settings))


@dataclass(slots=True)
class Pruner:
    """Prunes one schema, and remembers the references it met and the keywords it moved."""

    audience: Audience
    refuses: Mapping[str, Callable[[Any], object]]  # keywords that are said there instead
    refs: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)

    def prune(self, schema: Schema) -> Schema:
        """A copy of the schema for a model to read. Its references are left in place."""
        if schema.keys() <= _PLAIN:  # most are, and a large API has tens of thousands
            node = dict(schema)
            text = node.pop("description", "").strip()
        else:
            node, text = self._rewrite(schema)
        if "enum" in node:
            text = _without_list(text, node["enum"])
        if text:
            node["description"] = text
        if "$ref" in node:
            self.refs.append(ref_name(node["$ref"]))
        if "array" in types(node):
            node.setdefault("items", {})  # OpenAI and Gemini refuse an array without it
        return node

    def _rewrite(self, schema: Schema) -> tuple[Schema, str]:
        schema, default_advice = self._settle_default(schema)
        schema, date_advice = self._settle_format(schema)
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
        text = describe(schema, said, advice=join(date_advice, default_advice))
        return map_children(node, self.prune), text

    def _settle_default(self, schema: Schema) -> tuple[Schema, str]:
        """The schema with the `default` that a model should see, and a sentence in its place."""
        if schema.get("format") == "password":
            return _without(schema, "default", "examples"), ""
        if not self.audience.is_update:
            if "server_default" in schema:
                return {**schema, "default": schema.get("default", schema["server_default"])}, ""
            return schema, ""
        if schema.get("default") is None:
            return schema, ""
        # A `default` is sent, unlike a `server_default`, and the model must know that.
        return _without(schema, "default"), f"Left out, it becomes {literal(schema['default'])}."

    def _settle_format(self, schema: Schema) -> tuple[Schema, str]:
        """The schema with no `format` that would bar a value we take, and what to say instead."""
        is_hint = schema.get("inferred") and schema.get("format") != "password"
        form = time_format(schema) or ""
        is_free_date = takes_words(schema)
        if not (is_hint or (is_free_date and self.audience.knows_zone)):
            return schema, ""
        schema = _without(schema, "format")
        if not is_free_date:
            return schema, ""
        if types(schema) and "string" not in types(schema):  # an epoch
            schema["type"] = [*types(schema), "string"]
        if not self.audience.knows_zone:
            return schema, _IN_ISO
        schema["description"] = _ONLY_A_LAYOUT.sub("", schema.get("description", ""))
        # A sample date is of no use beside words, and a weak model would copy it.
        schema["examples"] = [e for e in schema.get("examples", ()) if not literal(e)[0].isdigit()]
        return schema, _IN_WORDS.format(_SAMPLE_WORDS[schema.get("prefer")], _EXACT[form])


def untitled(schema: Any, name: str) -> Any:
    """Without a title that is only the name over again, as `User Id` is for `user_id`."""
    if (
        isinstance(schema, dict)
        and "title" in schema
        and squashed(schema["title"]) == squashed(name)
    ):
        return {key: value for key, value in schema.items() if key != "title"}
    return schema


def _is_update(tool: Tool) -> bool:
    if isinstance(tool.action, Http) and tool.action.method in ("PATCH", "PUT"):
        return True
    return tool.effect != "read" and not _UPDATE_VERBS.isdisjoint(words(tool.name))


def _without_list(description: str, enum: list[Any]) -> str:
    """A description without the sentence that only lists the enum's values again."""
    if listing := _A_LIST.search(description):
        listed = set(re.split(r"""[\s,`'"]+""", listing[1])) - {"", "or", "and"}
        if listed == {as_text(value) for value in enum}:
            return (description[: listing.start()] + description[listing.end() :]).strip()
    return description


def _without(schema: Schema, *keywords: str) -> Schema:
    return {key: value for key, value in schema.items() if key not in keywords}
