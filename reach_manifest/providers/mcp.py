"""The Model Context Protocol: entries of `tools/list`, and `tools/call` with its result."""

from collections.abc import Iterator, Sequence

from reach_manifest.core.result import Call, Result
from reach_manifest.providers.base import Compiled, Dialect, Json, Report, blocks, call_from, get


def _define(compiled: Compiled, report: Report) -> Json:
    effect = compiled.tool.effect
    return {
        "name": compiled.name,
        "description": compiled.description,
        "inputSchema": compiled.schema,
        # Left out, `destructiveHint` would be true.
        "annotations": {
            "readOnlyHint": effect == "read",
            "destructiveHint": effect == "destructive",
        },
    }


def _read(reply: object) -> Iterator[Call]:
    for request, _ in blocks(reply):
        params = get(request, "params") if get(request, "method") == "tools/call" else request
        # Other providers' messages and blocks have names too.
        if get(params, "name") and not (get(params, "role") or get(params, "type")):
            yield call_from(params, "arguments", call_id=get(request, "id"), cut_off=False)


def _answer(results: Sequence[Result]) -> list[Json]:
    return [{"content": [{"type": "text", "text": r.text}], "isError": not r.ok} for r in results]


MCP = Dialect(define=_define, read=_read, answer=_answer, needs_ids=False)
