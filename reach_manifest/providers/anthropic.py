"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

from reach_manifest.core.jsondata import dumps
from reach_manifest.core.result import Call, Result
from reach_manifest.core.schema import walk
from reach_manifest.providers.base import (
    Block,
    Compiled,
    Dialect,
    Json,
    Message,
    ModelError,
    Protocol,
    Question,
    Report,
    Schemas,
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
from reach_manifest.schema.validate import valid_samples

_MAX_EXAMPLES = 5
# The stop reasons of a reply that stopped short. None of its calls runs after a broken one.
_CUT = ("max_tokens", "model_context_window_exceeded")
_BROKEN = ("schema_enforcement_failed", "refusal")
_THINKING = ("thinking", "redacted_thinking")
# The API has no default. Claude's thinking counts against it, and a reply that is not streamed
# must end in ten minutes. Other makers' models behind this protocol may allow less.
_CLAUDE_MAX_TOKENS, _OTHER_MAX_TOKENS = 20_000, 8_192


def _define(compiled: Compiled, report: Report) -> Json:
    definition: Json = {
        "name": compiled.name,
        "description": compiled.description,
        "input_schema": compiled.schema,
    }
    if compiled.tool.examples and (examples := _examples(compiled, report)):
        definition["input_examples"] = examples
    return definition


def _examples(compiled: Compiled, report: Report) -> list[Json]:
    """A manifest's examples may be sloppy on purpose, but one that misfits is a 400 here."""
    if any(node.get("format") == "password" for _, node in walk(compiled.schema)):
        return []
    given = {dumps(e["args"]): e["args"] for e in compiled.tool.examples if e.get("args")}
    tool = compiled.tool
    verdicts = valid_samples([(tool.schema, args) for args in given.values()], tool.service.schemas)
    fitting = list(compress(given.values(), verdicts))
    if len(fitting) < len(given):
        report.add("example-dropped", compiled.name)
    return fitting[:_MAX_EXAMPLES]


def _content(reply: object) -> Iterator[Block]:
    return blocks(reply, "content", reason="stop_reason", cut=_CUT, void=_BROKEN)


def _calls(reply: object) -> Iterator[Call]:
    for block, cut_off in _content(reply):
        if get(block, "type") == "tool_use":
            yield call_from(block, "input", call_id=get(block, "id"), cut_off=cut_off)


def _answer(results: Sequence[Result]) -> list[Json]:
    content = [
        {"type": "tool_result", "tool_use_id": r.id, "content": r.text, "is_error": not r.ok}
        for r in results
    ]
    return [{"role": "user", "content": content}]


ANTHROPIC = Dialect(define=_define, read=_calls, answer=_answer, content=_content)


def _is_claude(model: str) -> bool:
    return "claude" in model


def _definitions(model: str, schemas: Schemas) -> list[Json]:
    """llama.cpp and its like speak this protocol too, and need the simpler schemas there also."""
    if _is_claude(model):
        return schemas("anthropic")
    functions = (definition["function"] for definition in schemas("openai"))
    return [
        {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
        for f in functions
    ]


def _request(question: Question) -> Json:
    system = [text_of(m["content"]) for m in question.messages if m.get("role") == "system"]
    usual_limit = _CLAUDE_MAX_TOKENS if _is_claude(question.model) else _OTHER_MAX_TOKENS
    return {
        "system": "\n\n".join(system) or None,
        "messages": [m for m in question.messages if m.get("role") != "system"],
        "max_tokens": question.max_tokens or usual_limit,
        "cache_control": {"type": "ephemeral"},  # each request caches all that it has sent
        **question.options,
    }


def _read(reply: Json) -> Turn:
    content, reason, usage = reply["content"], reply.get("stop_reason"), reply.get("usage")
    if reason in _BROKEN:  # neither may stay in the history
        raise ModelError(f"The reply ended with {reason!r}.", transient=reason != "refusal")
    # An empty text block, or no block at all, is refused when it is sent back.
    content = [block for block in content if block["type"] != "text" or block["text"]]
    while content and content[-1]["type"] in _THINKING:
        content.pop()  # and so is a turn that ends in thought, as one that is cut off may
    cached = count(usage, "cache_read_input_tokens")
    fresh = count(usage, "input_tokens") + count(usage, "cache_creation_input_tokens")
    return Turn(
        messages=[{"role": "assistant", "content": content}] if content else [],
        text=text_of(content),
        cut_off=reason in _CUT,
        announces_call=reason == "tool_use",
        goes_on=reason == "pause_turn",
        usage=Usage(fresh + cached, count(usage, "output_tokens"), cached),
    )


def _call_slots(reply: Json) -> Iterator[tuple[Slot, Slot]]:
    for block in reply["content"]:
        if block["type"].endswith("tool_use"):  # the server's own tools too
            yield Slot(block, "id"), Slot(block, "input")


def _result_slots(message: Message) -> Iterator[Slot]:
    for block, _ in _content(message):
        if get(block, "type") == "tool_result":
            yield Slot(block, "content")


def _without_thinking(messages: list[Message]) -> list[Message]:
    """A thinking block is signed with all that came before it, and is refused after any edit."""
    for message in messages:
        if isinstance(content := message.get("content"), list):
            message["content"] = [block for block in content if block["type"] not in _THINKING]
    return messages


def _text_in(event: Json) -> str:
    return text_of((event.get("delta") or event.get("content_block") or {}).get("text"))


def _assemble(events: list[Json]) -> Json | None:
    message: list[Json] = []
    pieces: defaultdict[int, list[Json]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                message.append(event["message"])
            case "message_delta":
                message.append(event["delta"] | {"usage": event.get("usage")})
            case "content_block_start":
                pieces[event["index"]].append(event["content_block"])
            case "content_block_delta":
                pieces[event["index"]].append(_fields(event["delta"]))
    reply = merge_deltas(message) | {"content": [*map(merge_deltas, pieces.values())]}
    for block in reply["content"]:
        if arguments := block.pop("partial_json", ""):
            block["input"] = arguments  # as text, so that JSON that stops short is refused
    return reply if reply.get("stop_reason") else None


def _fields(delta: Json) -> Json:
    if delta["type"] == "citations_delta":
        return {"citations": [delta["citation"]]}
    return {key: value for key, value in delta.items() if key != "type"}


MESSAGES = Protocol(
    name="anthropic",
    path="/v1/messages",
    definitions=_definitions,
    request=_request,
    read=_read,
    call_slots=_call_slots,
    result_slots=_result_slots,
    text_in=_text_in,
    assemble=_assemble,
    after_edit=_without_thinking,
    optional=("cache_control",),  # gateways to Bedrock refuse it
    arguments_are_text=False,
)
