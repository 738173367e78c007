"""Each provider's way to define a tool, ask for a call and take its result.

To add a provider, write its `Dialect` in a module of its own and name it in `DIALECTS`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil

from reach_manifest.core.config import Settings
from reach_manifest.core.diagnostics import Diagnostic, did_you_mean
from reach_manifest.core.jsondata import as_text, to_builtins
from reach_manifest.core.result import Call, Result
from reach_manifest.core.store import digest
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Tool
from reach_manifest.providers import anthropic, bedrock, gemini, mcp, openai
from reach_manifest.providers.base import (
    Compiled,
    Dialect,
    Json,
    Protocol,
    Report,
    get,
    text_of,
)
from reach_manifest.providers.compile import Inliner
from reach_manifest.schema.prune import Audience

__all__ = ["DIALECTS", "Dialect", "calls", "compile_tools", "estimate_tokens", "messages"]

_PER_ASCII = 0.25  # GPT-2's tokenizer takes 0.23 to 0.26 on tool definitions
# Not GPT-2's rate, which is three times this: it has next to no Chinese in its vocabulary.
_PER_EXTRA_BYTE = 0.35  # a Chinese character has two, a Cyrillic letter one

DIALECTS: Mapping[str, Dialect] = {
    "openai": openai.CHAT,
    "openai-strict": openai.STRICT,
    "responses": openai.RESPONSES,
    "anthropic": anthropic.ANTHROPIC,
    "gemini": gemini.GEMINI,
    "bedrock": bedrock.BEDROCK,
    "mcp": mcp.MCP,
}
PROTOCOLS: Mapping[str, Protocol] = {
    protocol.name: protocol
    for protocol in (openai.CHAT_PROTOCOL, openai.RESPONSES_PROTOCOL, anthropic.MESSAGES)
}

# The id of a call that was written as text tells `messages` how to answer it.
_TEXT_ID = re.compile("text-[0-9a-f]{9}")
# The roles, or in some SDKs the types, of messages and blocks that the model did not write.
_NOT_THE_MODELS = ("user", "human", "system", "developer", "tool", "function", "tool_result")


def compile_tools(
    tools: Sequence[Tool], dialect: str, settings: Settings
) -> tuple[list[Json], list[Diagnostic]]:
    """The tools' definitions as fresh plain data, and warnings of what they could not say."""
    provider, report = _named(dialect), Report(dialect)
    budget = settings.limits.shared_schema_bytes
    inliners: dict[tuple[int, Audience], Inliner] = {}
    definitions = []
    for tool in tools:
        shared, audience = tool.service.schemas, Audience.of(tool, settings, provider.restates)
        if (key := (id(shared), audience)) not in inliners:
            inliners[key] = Inliner(shared, provider, audience, report, budget)
        compiled = Compiled(
            tool=tool,
            name=tool.name,
            description=_description(tool, provider.max_description, report),
            schema=inliners[key].schema(tool),
        )
        definitions.append(provider.define(compiled, report))
    warnings = report.diagnostics()
    if provider.max_tools and len(tools) > provider.max_tools:
        message = (
            f"takes {provider.max_tools} tools in a request, and there are {len(tools):,}. Pick "
            "some with `include` or `search`, or let the model find them through the catalog."
        )
        warnings.append(report.warning("too-many-tools", message))
    return to_builtins(definitions), warnings


def calls(reply: object, dialect: str, tools: Mapping[str, Tool] | None = None) -> list[Call]:
    """The calls in a response, a message or its content, with their arguments as they came.

    A reply with none may be nothing but calls to `tools`, written as text. Those are read too.
    """
    provider = _named(dialect)
    found = [*provider.read(reply)]
    if not found:
        _refuse_foreign(reply, dialect)
        return _calls_in_text(reply, provider, tools) if tools else []
    if not provider.needs_ids:
        return found
    return [c if c.id else replace(c, id=_invent_id(n, c)) for n, c in enumerate(found)]


def messages(results: Sequence[Result], dialect: str) -> list[Json]:
    """What to append to the conversation, after the reply that asked for these results."""
    provider = _named(dialect)
    if not results:
        return []
    if all(_TEXT_ID.fullmatch(result.id or "") for result in results):
        # A server refuses the result of a call that it never saw, so these go as the user's turn.
        return [provider.user_message("\n".join(map(_tagged, results)))]
    if provider.needs_ids:
        results = [r if r.id else replace(r, id=_invent_id(n, r)) for n, r in enumerate(results)]
    return provider.answer(results)


def is_text_result(content: object) -> bool:
    """Whether a user's turn is one that `messages` made, for calls written as text."""
    return isinstance(content, str) and content.startswith('<tool_response name="')


def estimate_tokens(value: object) -> int:
    """Roughly how many tokens a text, or other data as compact JSON, takes."""
    text = as_text(value)
    plain = len(text.encode("ascii", "ignore"))
    extra = len(text.encode(errors="replace")) - len(text)
    return ceil(plain * _PER_ASCII + extra * _PER_EXTRA_BYTE)


def _named(dialect: str) -> Dialect:
    if dialect not in DIALECTS:
        hint = did_you_mean(str(dialect), DIALECTS)
        raise ValueError(f"Unknown dialect {dialect!r}; use one of {', '.join(DIALECTS)}.{hint}")
    return DIALECTS[dialect]


def _description(tool: Tool, limit: int | None, report: Report) -> str:
    text = tool.description.strip() or tool.name
    if tool.deprecated and not text.lower().startswith("deprecated"):
        text = f"Deprecated. {text}"
    if limit and len(text) > limit:
        report.add("description-cut", tool.name, f"{limit:,}")
        return clip(text, limit, at_sentence=True)
    return text


def _calls_in_text(reply: object, provider: Dialect, tools: Mapping[str, Tool]) -> list[Call]:
    from reach_manifest.providers.text_calls import read_calls

    content = [*provider.content(reply)]
    parts = [block for block, _ in content]
    if not all(map(_is_from_model, (reply, *parts))):
        return []
    cut_off = any(is_cut for _, is_cut in content)
    found = read_calls(text_of(parts), tools)
    return [replace(c, id=f"text-{_invent_id(n, c)}", cut_off=cut_off) for n, c in enumerate(found)]


def _is_from_model(part: object) -> bool:
    return (get(part, "role") or get(part, "type")) not in _NOT_THE_MODELS


def _tagged(result: Result) -> str:
    """A result between tags that it cannot close, so that it never passes for the user's words."""
    text = re.sub(r"(?i)</(?=\s*tool_response)", r"<\\/", result.text)
    return f'<tool_response name="{result.tool}">\n{text}\n</tool_response>'


def _refuse_foreign(reply: object, dialect: str) -> None:
    """Finding no calls would look like the model's final answer, and hide the mistake."""
    for name, other in DIALECTS.items():
        if any(other.read(reply)):
            raise ValueError(f"This reply's calls are in the `{name}` dialect, not `{dialect}`.")


def _invent_id(position: int, call: Call | Result) -> str:
    """Nine alphanumerics suit every provider, and reading a reply again gives the same ones."""
    return digest(position, call.tool, call.arguments)[:9]
