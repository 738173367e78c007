"""Gemini's generateContent. The definitions go in `tools: [{functionDeclarations: ...}]`."""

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
    # The older `parameters` takes a subset of OpenAPI 3.0, with no maps and no references.
    return {
        "name": compiled.name,
        "description": compiled.description,
        "parametersJsonSchema": compiled.schema,
    }


def _content(reply: object) -> Iterator[Block]:
    return blocks(
        reply,
        *("candidates", "content", "parts"),
        reason="finish_reason",
        cut=("MAX_TOKENS",),
        void=("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "SAFETY"),
    )


def _read(reply: object) -> Iterator[Call]:
    for part, cut_off in _content(reply):
        # The SDK's `response.function_calls` holds the calls without their parts.
        if asked := get(part, "function_call") or (hasattr(part, "args") and part):
            unfinished = cut_off or bool(get(asked, "will_continue"))
            yield call_from(asked, "args", call_id=get(asked, "id"), cut_off=unfinished)


def _answer(results: Sequence[Result]) -> list[Json]:
    return [{"role": "user", "parts": [{"functionResponse": _response(r)} for r in results]}]


def _response(result: Result) -> Json:
    response = {"name": result.tool, "response": {"output" if result.ok else "error": result.text}}
    return {"id": result.id, **response} if result.id else response


GEMINI = Dialect(
    define=_define,
    read=_read,
    answer=_answer,
    content=_content,
    user_message=lambda text: {"role": "user", "parts": [{"text": text}]},
    max_tools=512,
    needs_ids=False,
    refuses={"maxItems": lambda _: True},  # an opaque 400 once they sum past about 960
)
