"""Amazon Bedrock's Converse API. The definitions go in `toolConfig: {tools: ...}`."""

from collections.abc import Iterator, Sequence

from reach_manifest.core.result import Call, Result
from reach_manifest.providers.base import (
    Block,
    Compiled,
    Dialect,
    Json,
    Report,
    blocks,
    call_from,
    get,
)


def _define(compiled: Compiled, report: Report) -> Json:
    return {
        "toolSpec": {
            "name": compiled.name,
            "description": compiled.description,
            "inputSchema": {"json": compiled.schema},
        }
    }


def _content(reply: object) -> Iterator[Block]:
    return blocks(
        reply,
        *("output", "message", "content"),
        reason="stop_reason",
        cut=("max_tokens", "model_context_window_exceeded", "content_filtered"),
        void=("malformed_tool_use", "malformed_model_output", "guardrail_intervened"),
    )


def _read(reply: object) -> Iterator[Call]:
    for block, cut_off in _content(reply):
        # Bedrock runs a `server_tool_use` itself.
        if (asked := get(block, "tool_use")) and get(asked, "type") != "server_tool_use":
            yield call_from(asked, "input", call_id=get(asked, "tool_use_id"), cut_off=cut_off)


def _answer(results: Sequence[Result]) -> list[Json]:
    return [{"role": "user", "content": [{"toolResult": _result(r)} for r in results]}]


def _result(result: Result) -> Json:
    # Only Nova and Claude are documented to take `status`, so it is sent only when it matters.
    status = {} if result.ok else {"status": "error"}
    return {"toolUseId": result.id, "content": [{"text": result.text}], **status}


BEDROCK = Dialect(
    define=_define,
    read=_read,
    answer=_answer,
    content=_content,
    user_message=lambda text: {"role": "user", "content": [{"text": text}]},
)
