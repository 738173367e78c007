"""OpenAI's Chat Completions and Responses, with the habits of the many servers that speak them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reach_manifest.core import jsondata
from reach_manifest.core.result import Call, Result
from reach_manifest.providers import openai_local, openai_strict
from reach_manifest.providers.base import (
    END_OF_STREAM,
    Block,
    Compiled,
    Dialect,
    Json,
    Message,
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

# The finish reasons of a reply that stopped short. None of its calls runs after a broken one.
_CUT = ("length", "content_filter", "model_length", "sensitive")  # the last two: Mistral, Zhipu
# vLLM, OpenRouter, Zhipu and DeepSeek give these with status 200 and whatever had been written.
_BROKEN = ("abort", "error", "network_error", "insufficient_system_resource")
# The same two groups among the statuses of a response.
_STOPPED = ("incomplete",)
_FAILED = ("in_progress", "queued", "failed", "cancelled")

_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _define(compiled: Compiled, report: Report) -> Json:
    return {"type": "function", "function": _chat_function(compiled, report)}


def _define_strict(compiled: Compiled, report: Report) -> Json:
    transformer = openai_strict.StrictTransformer(compiled.schema)
    try:
        schema = transformer.schema()
    except openai_strict.NotStrict as cause:
        report.add("not-strict", f"{compiled.name}.{transformer.param}".rstrip("."), str(cause))
        return {
            "type": "function",
            "function": _chat_function(compiled, report) | {"strict": False},
        }
    for param, keyword in transformer.moved:
        report.add("constraint-moved", f"{compiled.name}.{param}", keyword)
    function = {"name": compiled.name, "description": compiled.description, "parameters": schema}
    return {"type": "function", "function": function | {"strict": True}}


def _chat_function(compiled: Compiled, report: Report) -> Json:
    function = _function(compiled, report)
    return function | {"parameters": openai_local.for_small_models(function["parameters"])}


def _function(compiled: Compiled, report: Report) -> Json:
    simplifier = openai_local.Simplifier(compiled.schema)
    schema = simplifier.schema()
    for keyword in simplifier.moved:
        report.add("constraint-moved", compiled.name, keyword)
    return {"name": compiled.name, "description": compiled.description, "parameters": schema}


def _in_message(reply: object, field: str) -> Iterator[Block]:
    path = ("choices", "message", field)
    return blocks(reply, *path, reason="finish_reason", cut=_CUT, void=_BROKEN)


def _chat_calls(reply: object) -> Iterator[Call]:
    for block, cut_off in _in_message(reply, "tool_calls"):
        if asked := get(block, "function"):
            yield call_from(asked, "arguments", call_id=get(block, "id"), cut_off=cut_off)


def _chat_results(results: Sequence[Result]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": r.id, "content": r.text} for r in results]


CHAT = Dialect(
    define=_define,
    read=_chat_calls,
    answer=_chat_results,
    content=lambda reply: _in_message(reply, "content"),
    max_tools=128,
    max_description=1024,  # Azure's
    # Ollama keeps only a property's type, enum and description.
    restates=frozenset(
        {"format", "pattern", "default"}
        | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    ),
    refuses=openai_local.REFUSES,
)
STRICT = replace(CHAT, define=_define_strict, refuses=openai_strict.REFUSES)


def _define_for_responses(compiled: Compiled, report: Report) -> Json:
    # Without `strict`, the server tries strict mode and makes every optional field required.
    return {"type": "function", **_function(compiled, report), "strict": False}


def _output(reply: object) -> Iterator[Block]:
    return blocks(reply, "output", reason="status", cut=_STOPPED, void=_FAILED)


def _response_calls(reply: object) -> Iterator[Call]:
    for item, cut_off in _output(reply):
        if get(item, "type") == "function_call":
            unfinished = cut_off or get(item, "status") in _STOPPED + _FAILED
            yield call_from(item, "arguments", call_id=get(item, "call_id"), cut_off=unfinished)


def _response_outputs(results: Sequence[Result]) -> list[Json]:
    return [{"type": "function_call_output", "call_id": r.id, "output": r.text} for r in results]


RESPONSES = Dialect(
    define=_define_for_responses,
    read=_response_calls,
    answer=_response_outputs,
    content=_output,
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
        **question.options,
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
    read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    unlisted = max(count(usage, "total_tokens") - read - written, 0)  # Gemini's thinking
    cached = (
        count(usage, "prompt_tokens_details", "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens")  # DeepSeek
        or count(usage, "cached_tokens")  # Moonshot
    )
    return Turn(
        messages=[] if is_empty else [{"role": "assistant"} | message],
        text=text,
        cut_off=reason in _CUT,
        announces_call=reason in ("tool_calls", "function_call"),
        usage=Usage(read, written + unlisted, cached),
        unlisted_tokens=unlisted,
    )


def _chat_call_slots(reply: Json) -> Iterator[tuple[Slot, Slot]]:
    for call in reply["choices"][0]["message"].get("tool_calls") or ():
        yield Slot(call, "id"), Slot(call["function"], "arguments")


def _chat_result_slots(message: Message) -> Iterator[Slot]:
    if message.get("role") == "tool":
        yield Slot(message, "content")


def _choice(event: Json) -> Json:
    """Usage, and Azure's content ratings, come in events that have none."""
    return next(iter(event.get("choices") or ()), {})


def _chat_delta(event: Json) -> str:
    delta = _choice(event).get("delta") or {}
    return text_of(delta.get("content") or delta.get("refusal"))


def _assemble_chat(events: list[Json]) -> Json | None:
    choice = merge_deltas(map(_choice, events))
    # Some servers end a whole reply with `[DONE]` alone.
    if not (reason := choice.get("finish_reason") or (END_OF_STREAM in events and "stop")):
        return None
    message: Json = {"content": None} | (choice.get("delta") or {}) | {"role": "assistant"}
    message["tool_calls"] = _join_fragments(message.get("tool_calls") or ())
    usage = merge_deltas(each.get("usage") or {} for each in (choice, *events))
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}


def _join_fragments(fragments: Iterable[Json]) -> list[Json]:
    """The calls that a stream sent in pieces."""
    calls: list[list[Json]] = []
    at_index: dict[int | None, list[Json]] = {}
    for fragment in fragments:
        index = fragment.pop("index", None)
        call = at_index.get(index)
        if call is None or _starts_another(fragment, call, indexed=index is not None):
            calls.append(call := [])
        call.append(fragment)
        at_index[index] = at_index[None] = call
    return [{"type": "function"} | merge_deltas(call) for call in calls]


def _starts_another(fragment: Json, call: list[Json], *, indexed: bool) -> bool:
    """Whether a fragment begins a new call, though it has the same index as `call`, or none.

    Some servers give all calls one index and no id. Others repeat the name in every fragment.
    """
    new, first = fragment.get("function") or {}, call[0].get("function") or {}
    if not (new.get("name") and first.get("name")):
        return False
    if fragment.get("id"):
        return bool(fragment["id"] != call[0].get("id"))
    if not indexed or new["name"] != first["name"]:
        return True
    opens_object = jsondata.as_text(new.get("arguments")).lstrip().startswith("{")
    return opens_object and _is_whole(merge_deltas(call)["function"].get("arguments"))


def _is_whole(arguments: object) -> bool:
    try:
        return isinstance(jsondata.loads(jsondata.as_text(arguments)), dict)
    except jsondata.DecodeError:
        return False


CHAT_PROTOCOL = Protocol(
    name="openai",
    path="/chat/completions",
    definitions=lambda model, schemas: schemas("openai"),
    request=_chat_request,
    read=_read_chat,
    call_slots=_chat_call_slots,
    result_slots=_chat_result_slots,
    text_in=_chat_delta,
    assemble=_assemble_chat,
    optional=("stream_options",),
)


def _responses_request(question: Question) -> Json:
    options = dict(question.options)
    effort = options.pop("reasoning_effort", None)  # as Chat Completions spells it
    return {
        "input": question.messages,
        "max_output_tokens": question.max_tokens,
        "reasoning": effort and {"effort": effort},
        "store": False,
        "include": ["reasoning.encrypted_content"],
        **options,
    }


def _read_response(reply: Json) -> Turn:
    usage = reply.get("usage")
    items = [item for item in reply["output"] if reply.get("store") or not _is_bare_id(item)]
    if (status := reply.get("status") or "completed") not in ("completed", *_STOPPED):
        raise ModelError(f"The reply ended as {status!r}.", transient=True)
    while items and items[-1]["type"] == "reasoning":
        items.pop()  # refused later, without the item that it was leading to
    return Turn(
        messages=items,
        text="\n".join(text_of(item) for item in items if item["type"] == "message"),
        cut_off=status in _STOPPED,
        usage=Usage(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage, "input_tokens_details", "cached_tokens"),
        ),
    )


def _is_bare_id(item: Json) -> bool:
    """Whether reasoning came as only an id, which a server that stores nothing cannot look up."""
    is_reasoning = item["type"] == "reasoning"
    return is_reasoning and not (item.get("encrypted_content") or item.get("content"))


def _response_call_slots(reply: Json) -> Iterator[tuple[Slot, Slot]]:
    for item in reply["output"]:
        if item["type"] == "function_call":
            yield Slot(item, "call_id"), Slot(item, "arguments")


def _response_result_slots(item: Message) -> Iterator[Slot]:
    if item.get("type") == "function_call_output":
        yield Slot(item, "output")


def _response_delta(event: Json) -> str:
    return text_of(event["delta"]) if event.get("type") in _TEXT_EVENTS else ""


def _assemble_response(events: list[Json]) -> Json | None:
    reply = next((e["response"] for e in events if e.get("type") in _LAST_EVENTS), None)
    if reply is None:
        return None
    # An item is whole in its `done` event, which one that was cut off may not have had.
    done = [e["item"] for e in events if e.get("type") == "response.output_item.done"]
    listed = reply.get("output") or []
    # Azure may send the encrypted reasoning only at the end.
    encrypted = {item.get("id"): item.get("encrypted_content") for item in listed}
    for item in done:
        if item["type"] == "reasoning" and not item.get("encrypted_content"):
            item["encrypted_content"] = encrypted.get(item.get("id"))
    return {**reply, "output": done + listed[len(done) :]}


RESPONSES_PROTOCOL = Protocol(
    name="responses",
    path="/responses",
    definitions=lambda model, schemas: schemas("responses"),
    request=_responses_request,
    read=_read_response,
    call_slots=_response_call_slots,
    result_slots=_response_result_slots,
    text_in=_response_delta,
    assemble=_assemble_response,
    optional=("include",),  # a model that does not reason may refuse it
)
