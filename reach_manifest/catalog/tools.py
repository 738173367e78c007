"""The catalog's own tools, as a model sees them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from reach_manifest.core.config import Limits
from reach_manifest.core.text import clip
from reach_manifest.core.tool import EFFECTS, Builtin, Effect, Param, Schema, Tool

FIND, SHOW, CALL_READ, CALL_CHANGE = "find_tools", "show_tool", "call_read_tool", "call_change_tool"
READ_RESULT, RUN_CODE = "read_result", "run_code"
FEW_ROWS = 10  # in code, a limit this small means the first rows: nobody gives it to read faster

_NAME: Schema = {"type": "string", "description": f"The tool's name, from {FIND}."}
_ARGUMENTS: Schema = {
    "type": "object",
    "additionalProperties": True,
    "description": "The tool's own arguments.",
}
_MOST_TOPICS, _TOPICS_CHARS = 60, 600
_MOST_CODE_CHARS = 50_000


def own_tools(
    tools: Mapping[str, Tool], limits: Limits, *, searches: bool, code: bool
) -> dict[str, Tool]:
    """What a catalog offers in place of a box's tools, or beside them, by their usual names.

    Beside a tool of the same name, an own tool's name ends in `_`.
    """
    own = _searching_tools(tools.values()) if searches else []
    own.append(_read_result())
    if code:
        own.append(_run_code(limits, searches=searches))
    taken = () if searches else tools
    return {tool.name: replace(tool, name=_free_name(tool.name, taken)) for tool in own}


def caller_of(tool: Tool) -> str:
    """The own tool through which one of the box's is called."""
    return CALL_READ if tool.effect == "read" else CALL_CHANGE


def _searching_tools(tools: Collection[Tool]) -> list[Tool]:
    """The tools that find, show and call the box's. The one for changes is there only if needed."""
    own = [
        _find_tools(tools),
        _show_tool(),
        _calling(CALL_READ, "Call a tool whose effect is read.", "read"),
    ]
    strongest = EFFECTS[max((EFFECTS.index(tool.effect) for tool in tools), default=0)]
    if strongest != "read":
        change = "Call a tool whose effect is write or destructive. The user may have to approve."
        own.append(_calling(CALL_CHANGE, change, strongest))
    return own


def _find_tools(tools: Collection[Tool]) -> Tool:
    description = (
        f"Search the {len(tools)} tools that you can use. Do this first, and again with other "
        f"words before saying that something cannot be done. {_topics(tools)}"
    )
    query = {"type": "string", "description": "What you want to do, such as 'list open orders'."}
    limit = {"type": "integer", "minimum": 1, "maximum": 30, "description": "At most this many."}
    return _tool(FIND, description.strip(), {"query": query}, {"limit": limit | {"default": 8}})


def _topics(tools: Collection[Tool]) -> str:
    """The services and commonest tags. A model does not search for what it has never heard of."""
    services = dict.fromkeys(tool.service.name for tool in tools)
    tags = Counter(tag for tool in tools for tag in tool.tags).most_common(_MOST_TOPICS)
    topics = ", ".join(filter(None, [*services, *(tag for tag, _ in tags)]))
    return f"Topics: {clip(' '.join(topics.split()), _TOPICS_CHARS)}" if topics else ""


def _show_tool() -> Tool:
    part = "To see one argument in full: its name, or a path in it such as `filter.tags`."
    return _tool(
        SHOW,
        "Show a tool's arguments and their formats, and what it returns, before calling it.",
        {"name": _NAME},
        {"part": {"type": "string", "maxLength": 1000, "description": part}},
    )


def _calling(name: str, description: str, effect: Effect) -> Tool:
    return _tool(name, description, {"name": _NAME}, {"arguments": _ARGUMENTS}, effect)


def _read_result() -> Tool:
    query = (
        "JMESPath for the part that you need: a path from the note, such as `items`, or a query "
        "such as `items[?state=='open'].{id: id, title: title}` or `length(items)`."
    )
    skip = "How many of that part's rows, or characters of its text, you have already seen."
    return _tool(
        READ_RESULT,
        "Read or query the rest of a result that was cut to fit, without calling its tool again.",
        {"id": {"type": "string", "description": "The id in the result's note."}},
        {
            "query": {"type": "string", "maxLength": 1000, "description": query},
            "skip": {"type": "integer", "minimum": 0, "description": skip},
        },
    )


def _run_code(limits: Limits, *, searches: bool) -> Tool:
    shapes = f"{SHOW} gives" if searches else "a tool's description may give"
    description = (
        "Run Python to count, total, filter or join whole data sets. In it, "
        '`call("tool_name", argument=value)` calls a tool that only reads, and gives its JSON '
        f"answer as dicts and lists, with the rows of all pages merged; {shapes} the shape. "
        f"Do not loop over pages. A limit of up to {FEW_ROWS} gives only the first rows; a larger "
        "one is only a page size, which reads faster. The last expression is the result: keep it "
        "small. Make money a `Decimal(str(x))` before you add, compare or sort it. You can import "
        "collections, datetime, decimal, itertools, json, math, re and statistics. There are no "
        "files or network, and nothing is kept between runs. "
        f"Limits: {limits.code_seconds:g} seconds, {limits.code_calls} calls, "
        f"{limits.all_pages} pages a call."
    )
    code = {"type": "string", "maxLength": _MOST_CODE_CHARS, "description": "The Python source."}
    return _tool(RUN_CODE, description, {"code": code})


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


def _free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
