"""The Model Context Protocol: entries of `tools/list`, and `tools/call` with its result."""

from collections.abc import Iterator, Sequence

from reach_manifest.core.result import Call, Result
from reach_manifest.core.text import words
from reach_manifest.core.tool import Http, Tool
from reach_manifest.providers.base import Compiled, Dialect, Json, Report, blocks, call_from, get

_ADDING = frozenset({"add", "append", "create", "insert", "new", "reply", "send"})
_ALTERING = frozenset(
    {"or", "and", "update", "upsert", "edit", "modify", "patch", "put", "set", "replace", "reset"}
    | {"delete", "remove", "cancel", "close", "revoke", "merge", "move", "rename", "restore"}
)


def _define(compiled: Compiled, report: Report) -> Json:
    is_read = compiled.tool.effect == "read"
    return {
        "name": compiled.name,
        "description": compiled.description,
        "inputSchema": compiled.schema,
        # Left out, `destructiveHint` would be true.
        "annotations": {
            "readOnlyHint": is_read,
            "destructiveHint": not (is_read or _only_adds(compiled.tool)),
        },
    }


def _only_adds(tool: Tool) -> bool:
    """Whether a write is known to leave what exists as it is, which a host may not ask about.

    `effect: write` does not say that, and neither does POST, with which APIs also update and
    cancel. So the tool's name must say so too, and nothing in its name or path may say otherwise.
    """
    action = tool.action
    if tool.effect != "write" or not isinstance(action, Http) or action.method != "POST":
        return False
    names_one_thing = action.path.rstrip("/").endswith("}")
    named = words(tool.name)
    is_altering = names_one_thing or not _ALTERING.isdisjoint(named + words(action.path))
    return not is_altering and not _ADDING.isdisjoint(named)


def _read(reply: object) -> Iterator[Call]:
    for request, _ in blocks(reply):
        params = get(request, "params") if get(request, "method") == "tools/call" else request
        # Other providers' messages and blocks have names too.
        if get(params, "name") and not (get(params, "role") or get(params, "type")):
            yield call_from(params, "arguments", call_id=get(request, "id"), cut_off=False)


def _answer(results: Sequence[Result]) -> list[Json]:
    return [{"content": [{"type": "text", "text": r.text}], "isError": not r.ok} for r in results]


MCP = Dialect(define=_define, read=_read, answer=_answer, needs_ids=False)
