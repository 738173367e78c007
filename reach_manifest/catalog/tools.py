"""The catalog's own tools, as a model sees them."""

from collections import Counter
from collections.abc import Collection, Mapping

from reach_manifest.core.text import clip
from reach_manifest.core.tool import EFFECTS, Builtin, Effect, Param, Schema, Tool

FIND, SHOW, CALL_READ, CALL_CHANGE = "find_tools", "show_tool", "call_read_tool", "call_change_tool"
READ_RESULT = "read_result"

_NAME: Schema = {"type": "string", "description": f"The tool's name, from {FIND}."}
_ARGUMENTS: Schema = {
    "type": "object",
    "additionalProperties": True,
    "description": "The tool's own arguments.",
}
_OVERVIEW_CHARS = 600


def own_tools(tools: Mapping[str, Tool], *, searches: bool) -> list[Tool]:
    """What a catalog adds to these tools, or offers in their place. The reader comes last."""
    return [*_searching(tools.values()), _reader(())] if searches else [_reader(tools)]


def _searching(tools: Collection[Tool]) -> list[Tool]:
    """The same few for any number of tools. With nothing to change, there is no call for that."""
    find = (
        f"Search the {len(tools)} tools that you can use. Do this first, and again with other "
        f"words before saying that something cannot be done. {_overview(tools)}"
    )
    query = {"type": "string", "description": "What you want to do, such as 'list open orders'."}
    limit = {"type": "integer", "minimum": 1, "maximum": 30, "description": "At most this many."}
    own = [
        _tool(FIND, find.strip(), {"query": query}, {"limit": limit | {"default": 8}}),
        _tool(
            SHOW, "Show a tool's arguments and their formats, before calling it.", {"name": _NAME}
        ),
        _calling(CALL_READ, "Call a tool whose effect is read.", "read"),
    ]
    effect = EFFECTS[max((EFFECTS.index(tool.effect) for tool in tools), default=0)]
    if effect != "read":
        change = "Call a tool whose effect is write or destructive. The user may have to approve."
        own.append(_calling(CALL_CHANGE, change, effect))
    return own


def _reader(taken: Collection[str]) -> Tool:
    name = READ_RESULT
    while name in taken:
        name += "_"
    query = (
        "JMESPath for the part that you need: a path from the note, such as `items`, or a query "
        "such as `items[?state=='open'].{id: id, title: title}` or `length(items)`."
    )
    skip = "How many of that part's rows, or characters of its text, you have already seen."
    return _tool(
        name,
        "Read or query the rest of a result that was cut to fit, without calling its tool again.",
        {"id": {"type": "string", "description": "The id in the result's note."}},
        {
            "query": {"type": "string", "maxLength": 1000, "description": query},
            "skip": {"type": "integer", "minimum": 0, "description": skip},
        },
    )


def _overview(tools: Collection[Tool]) -> str:
    """What there is to find: a model does not search for what it has never heard of."""
    services = dict.fromkeys(tool.service.name for tool in tools)
    tags = Counter(tag for tool in tools for tag in tool.tags)
    topics = ", ".join(filter(None, [*services, *(tag for tag, _ in tags.most_common(60))]))
    return f"Topics: {clip(' '.join(topics.split()), _OVERVIEW_CHARS)}" if topics else ""


def _calling(name: str, description: str, effect: Effect) -> Tool:
    return _tool(name, description, {"name": _NAME}, {"arguments": _ARGUMENTS}, effect)


def _tool(
    name: str,
    description: str,
    required: dict[str, Schema],
    optional: dict[str, Schema] | None = None,
    effect: Effect = "read",
) -> Tool:
    params = {
        key: Param(name=key, schema=schema, location="none", wire=key, required=key in required)
        for key, schema in (required | (optional or {})).items()
    }
    return Tool(
        name=name,
        description=description,
        effect=effect,
        needs_approval=effect != "read",
        action=Builtin(name),
        params=params,
    )
