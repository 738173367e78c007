"""OpenAI's Chat Completions and Responses, with the habits of the many servers that speak them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reach_manifest.core.result import Call, Result
from reach_manifest.providers.base import (
    Compiled,
    Dialect,
    Json,
    ModelError,
    Protocol,
    Question,
    Report,
    Slot,
    Turn,
    Usage,
    blocks,
    call_from,
    count,
    get,
    merge_deltas,
    text_of,
)
from reach_manifest.providers.openai_strict import NotStrict, StrictTransformer

# The finish reasons of a reply that stopped short. None of its calls runs after a broken one.
_CUT = ("length", "content_filter", "model_length", "sensitive")  # the last two: Mistral, Zhipu
# vLLM, OpenRouter, Zhipu and DeepSeek give these with status 200 and whatever had been written.
_BROKEN = ("abort", "error", "network_error", "insufficient_system_resource")


def function(compiled: Compiled) -> Json:
    return {
        "name": compiled.name,
        "description": compiled.description,
        "parameters": compiled.schema,
    }


def _define(compiled: Compiled, report: Report) -> Json:
    return {"type": "function", "function": function(compiled)}


def _define_strict(compiled: Compiled, report: Report) -> Json:
    tightener = StrictTransformer(compiled.schema)
    try:
        mode = {"parameters": tightener.schema(), "strict": True}
    except NotStrict as cause:
        mode = {"strict": False}
        report.add("not-strict", f"{compiled.name}.{tightener.param}".rstrip("."), str(cause))
    else:
        for param, keyword in tightener.moved:
            report.add("constraint-moved", f"{compiled.name}.{param}", keyword)
    return {"type": "function", "function": function(compiled) | mode}


def _chat_calls(reply: object) -> Iterator[Call]:
    path = ("choices", "message", "tool_calls")
    for block, cut_off in blocks(reply, *path, reason="finish_reason", cut=_CUT, void=_BROKEN):
        if asked := get(block, "function"):
            yield call_from(asked, "arguments", call_id=get(block, "id"), cut_off=cut_off)


def _chat_results(results: Sequence[Result]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": r.id, "content": r.text} for r in results]


CHAT = Dialect(
    define=_define,
    read=_chat_calls,
    answer=_chat_results,
    max_tools=128,
    max_description=1024,  # Azure's
    # Ollama keeps only a property's type, enum and description.
    restates=frozenset(
        {"format", "default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    ),
    # Unicode classes and named groups are spelled differently by each regex engine.
    refuses={"pattern": re.compile(r"\\[pP]\{|\(\?<\w").search},
)
STRICT = replace(CHAT, define=_define_strict)


_STOPPED = ("incomplete",)
_FAILED = ("in_progress", "queued", "failed", "cancelled")


def _define_for_responses(compiled: Compiled, report: Report) -> Json:
    # Without `strict`, the server tries strict mode and makes every optional field required.
    return {"type": "function", **function(compiled), "strict": False}


def _response_calls(reply: object) -> Iterator[Call]:
    for item, cut_off in blocks(reply, "output", reason="status", cut=_STOPPED, void=_FAILED):
        if get(item, "type") == "function_call":
            unfinished = cut_off or get(item, "status") in _STOPPED + _FAILED
            yield call_from(item, "arguments", call_id=get(item, "call_id"), cut_off=unfinished)


def _response_outputs(results: Sequence[Result]) -> list[Json]:
    return [{"type": "function_call_output", "call_id": r.id, "output": r.text} for r in results]


RESPONSES = Dialect(
    define=_define_for_responses,
    read=_response_calls,
    answer=_response_outputs,
    max_description=CHAT.max_description,
    restates=CHAT.restates,
    refuses=CHAT.refuses,
)


def _chat_request(question: Question) -> Json:
    # OpenAI's own models refuse the old name, and DeepSeek and Ollama ignore the new one.
    is_openai = question.on_azure or re.match(r"(gpt-|o)\d", question.model)
    return {
        "messages": question.messages,
        "max_completion_tokens" if is_openai else "max_tokens": question.max_tokens,
        "stream_options": {"include_usage": True} if question.streamed else None,
    }


def _read_chat(reply: Json) -> Turn:
    choice, usage = reply["choices"][0], reply.get("usage")
    message, reason = choice["message"], choice.get("finish_reason")
    text = text_of(message.get("content") or message.get("refusal"))
    if not message.get("tool_calls"):
        message.pop("tool_calls", None)  # vLLM sends an empty list, which others refuse
    is_empty = not text and "tool_calls" not in message
    if reason in _BROKEN or (is_empty and reason not in ("stop", *_CUT)):
        raise ModelError(f"The reply is unfinished, and ended with {reason!r}.", transient=True)
    return Turn(
        messages=[] if is_empty else [{"role": "assistant"} | message],
        text=text,
        cut_off=reason in _CUT,
        usage=Usage(
            count(usage, "prompt_tokens"),
            count(usage, "completion_tokens"),
            count(usage, "prompt_tokens_details", "cached_tokens"),
        ),
    )


def _chat_slots(reply: Json) -> Iterator[tuple[Slot, Slot]]:
    for call in reply["choices"][0]["message"].get("tool_calls") or ():
        yield Slot(call, "id"), Slot(call["function"], "arguments")


def _choice(event: Json) -> Json:
    """Usage, and Azure's content ratings, come in events that have none."""
    return next(iter(event.get("choices") or ()), {})


def _chat_delta(event: Json) -> str:
    delta = _choice(event).get("delta") or {}
    return text_of(delta.get("content") or delta.get("refusal"))


def _assemble_chat(events: list[Json]) -> Json | None:
    choice = merge_deltas(map(_choice, events))
    if not choice.get("finish_reason"):
        return None
    message: Json = {"content": None} | (choice.get("delta") or {}) | {"role": "assistant"}
    message["tool_calls"] = _calls(message.get("tool_calls") or ())
    return {
        "choices": [{"message": message, "finish_reason": choice["finish_reason"]}],
        "usage": merge_deltas(event.get("usage") or {} for event in events),
    }


def _calls(fragments: Iterable[Json]) -> list[Json]:
    calls: list[list[Json]] = []
    at_index: dict[int | None, list[Json]] = {}
    for fragment in fragments:
        index = fragment.pop("index", None)
        call = at_index.get(index)
        if call is None or _starts_another(fragment, call[0], indexed=index is not None):
            calls.append(call := [])
        call.append(fragment)
        at_index[index] = at_index[None] = call
    return [{"type": "function"} | merge_deltas(call) for call in calls]


def _starts_another(fragment: Json, first: Json, *, indexed: bool) -> bool:
    """Gemini leaves `index` out or gives every call the same one, and its ids may be empty."""
    if not all((each.get("function") or {}).get("name") for each in (fragment, first)):
        return False
    return fragment["id"] != first.get("id") if fragment.get("id") else not indexed


CHAT_PROTOCOL = Protocol(
    name="openai",
    path="/chat/completions",
    request=_chat_request,
    read=_read_chat,
    slots=_chat_slots,
    text_in=_chat_delta,
    assemble=_assemble_chat,
)


_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _responses_request(question: Question) -> Json:
    return {"input": question.messages, "max_output_tokens": question.max_tokens, "store": False}


def _read_response(reply: Json) -> Turn:
    items, usage = list(reply["output"]), reply.get("usage")
    if (status := reply.get("status") or "completed") not in ("completed", *_STOPPED):
        raise ModelError(f"The reply ended as {status!r}.", transient=True)
    while items and items[-1]["type"] == "reasoning":
        items.pop()  # refused later, without the item that it was leading to
    return Turn(
        messages=items,
        text="\n".join(text_of(item["content"]) for item in items if item["type"] == "message"),
        cut_off=status in _STOPPED,
        usage=Usage(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage, "input_tokens_details", "cached_tokens"),
        ),
    )


def _response_slots(reply: Json) -> Iterator[tuple[Slot, Slot]]:
    for item in reply["output"]:
        if item["type"] == "function_call":
            yield Slot(item, "call_id"), Slot(item, "arguments")


def _response_delta(event: Json) -> str:
    return text_of(event["delta"]) if event.get("type") in _TEXT_EVENTS else ""


def _assemble_response(events: list[Json]) -> Json | None:
    reply = next((e["response"] for e in events if e.get("type") in _LAST_EVENTS), None)
    # An item is whole only in its `done` event. One that was cut off may not have had that.
    done = [e["item"] for e in events if e.get("type") == "response.output_item.done"]
    return reply and reply | {"output": done + (reply.get("output") or [])[len(done) :]}


RESPONSES_PROTOCOL = Protocol(
    name="responses",
    path="/responses",
    request=_responses_request,
    read=_read_response,
    slots=_response_slots,
    text_in=_response_delta,
    assemble=_assemble_response,
)
