"""What a provider's module fills in, and the helpers that it is given.

A `Dialect` is how a provider spells tools, calls and results, which is all that a program with its
own client needs. A `Protocol` adds the requests and replies that the agent's client needs.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.result import Call, Result
from reach_manifest.core.text import first_few
from reach_manifest.core.tool import Schema, Tool

Json = dict[str, Any]
Message = dict[str, Any]
Block = tuple[Any, bool]  # a part of a reply, and whether it is cut off
Schemas = Callable[[str], list[Json]]  # a toolbox's definitions, given a dialect's name
Rule = Literal["constraint-moved", "not-strict", "schema-cut", "description-cut", "example-dropped"]

_WARNINGS: dict[Rule, str] = {
    "constraint-moved": "cannot express `{cause}`, so the description says it; it is still "
    "checked before each call",
    "not-strict": "cannot express {cause}, so the tool is sent non-strict",
    "schema-cut": "shows only the nearest shared schemas of a tool that reaches more than {cause} "
    "bytes of them; the rest are still checked before each call",
    "description-cut": "takes {cause} characters of a tool's description, so the rest is cut",
    "example-dropped": "takes only examples that fit the schema, so others are left out",
}
_PLACES_NAMED = 8
_ALTERNATIVES = ("choices", "candidates")  # only the first goes into the conversation
# The fields whose text a stream sends in pieces.
_IN_PIECES = frozenset(
    {"content", "text", "refusal", "arguments", "partial_json"}
    | {"reasoning", "reasoning_content", "thinking", "signature"}
)


class Report:
    """Collects what a dialect could not express, as one warning for each cause."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._places: dict[tuple[Rule, object], dict[str, None]] = {}

    def add(self, rule: Rule, place: str, cause: object = None) -> None:
        self._places.setdefault((rule, cause), {})[place] = None

    def diagnostics(self) -> list[Diagnostic]:
        found = []
        for (rule, cause), places in self._places.items():
            what, where = _WARNINGS[rule].format(cause=cause), first_few([*places], _PLACES_NAMED)
            found.append(self.warning(rule, f"{what}: {where}."))
        return found

    def warning(self, rule: str, message: str) -> Diagnostic:
        message = f"The `{self._dialect}` dialect {message}"
        return Diagnostic(rule=rule, severity="warning", message=message)


@dataclass(frozen=True, slots=True, kw_only=True)
class Compiled:
    """A tool as a model should see it.

    `schema` refers to nothing outside itself. Other tools share its parts, so never change one.
    """

    tool: Tool
    name: str
    description: str
    schema: Schema


def user_message(text: str) -> Message:
    return {"role": "user", "content": text}


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """How one provider spells a tool's definition, a call and a result."""

    define: Callable[[Compiled, Report], Json]
    read: Callable[[object], Iterator[Call]]
    answer: Callable[[Sequence[Result]], list[Json]]
    # For calls written as text: where a reply has its text, and how their results go back.
    content: Callable[[object], Iterable[Block]] = lambda reply: ()
    user_message: Callable[[str], Message] = user_message
    max_tools: int | None = None
    max_description: int | None = None
    needs_ids: bool = True
    # Keywords that are also said in the description, for servers that drop them.
    restates: frozenset[str] = frozenset()
    # Keywords that are said there instead, when the test holds for their value.
    refuses: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, as the provider counted them. The cached ones are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class ModelError(Exception):
    """No usable reply came. A `transient` fault is worth another try, after `wait` seconds."""

    def __init__(self, message: str, *, transient: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.wait = wait


class ContextOverflow(ModelError):
    """The conversation is longer than the model's context window."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """What a protocol makes the body of a request from."""

    model: str
    messages: Sequence[Message]
    options: Mapping[str, Any]  # the program's own fields, which have the last word
    max_tokens: int | None
    streamed: bool
    on_azure: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """A model's reply. Its `messages` are the provider's own, with the fields we do not know."""

    messages: list[Message]
    text: str
    usage: Usage
    cut_off: bool
    goes_on: bool = False  # the server paused the turn, and wants it back
    unlisted_tokens: int = 0  # output that shows only in the total, and may be outside the limit
    announces_call: bool = False  # its stop reason says that it ends in a call
    calls: Sequence[Call] = ()
    markup: str = ""  # in place of `text`, when `calls` were read from that


class Slot(NamedTuple):
    """A field of a message that may have to be rewritten before the message is sent back."""

    holder: Json
    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Protocol:
    """How the agent asks one kind of server for a reply, and reads it."""

    name: str  # also its dialect's
    path: str
    definitions: Callable[[str, Schemas], list[Json]]  # the tools, for the model of this name
    request: Callable[[Question], Json]
    read: Callable[[Json], Turn]
    call_slots: Callable[[Json], Iterator[tuple[Slot, Slot]]]  # a reply's ids and arguments
    result_slots: Callable[[Message], Iterator[Slot]]  # the texts of a message's results
    text_in: Callable[[Json], str]  # what one event of a stream adds to the answer
    assemble: Callable[[list[Json]], Json | None]  # the reply, unless the stream stopped short
    after_edit: Callable[[list[Message]], list[Message]] = list  # mends an edited history
    optional: tuple[str, ...] = ()  # fields to leave out for a server that refuses them
    arguments_are_text: bool = True


END_OF_STREAM: Json = {"type": "[DONE]"}  # stands for the one event that is not JSON


def get(holder: object, name: str) -> Any:
    """A field of a dict or an SDK's object, by its snake_case name or the same in camelCase."""
    if isinstance(holder, Mapping):
        camel = re.sub(r"_(.)", lambda match: match[1].upper(), name)
        return holder.get(name, holder.get(camel))
    return getattr(holder, name, None)


def blocks(
    reply: object,
    *path: str,
    reason: str = "",
    cut: Collection[str] = (),
    void: Collection[str] = (),
) -> Iterator[Block]:
    """The blocks at the end of `path`. `reply` may be the whole response, or any step on the way.

    `reason` names the field that says why the reply ended. With a value in `cut` the last block is
    cut off, and with one in `void` they all are.
    """
    stop = None
    for step in path:
        stop = get(reply, reason) or stop
        if (inner := get(reply, step)) is not None:
            reply = next(iter(inner), None) if step in _ALTERNATIVES else inner
    found = reply if isinstance(reply, Sequence) and not isinstance(reply, str) else [reply]
    for position, block in enumerate(found, 1):
        yield block, stop in void or (stop in cut and position == len(found))


def call_from(holder: object, arguments: str, *, call_id: object, cut_off: bool) -> Call:
    """The call in a block that has a `name`, and its arguments in the field named `arguments`."""
    return Call(
        tool=str(get(holder, "name") or ""),
        arguments=get(holder, arguments),
        id=None if call_id in (None, "") else str(call_id),
        cut_off=cut_off,
    )


def text_of(content: object) -> str:
    """The text of a block or a list of blocks, without the model's reasoning."""
    if isinstance(content, str):
        return content
    if isinstance(content, Sequence):
        return "".join(map(text_of, content))
    kind = get(content, "type")
    if kind == "message":
        return text_of(get(content, "content"))
    if kind not in (None, "text", "output_text", "refusal") or get(content, "thought"):
        return ""
    text = get(content, "text") or get(content, "refusal")
    return text if isinstance(text, str) else ""


def count(usage: Json | None, *path: str) -> int:
    """The number at a path in a reply's usage, or 0."""
    found: Any = usage
    for key in path:
        found = (found or {}).get(key)
    return int(found or 0)


def merge_deltas(deltas: Iterable[Json]) -> Json:
    """The object that a stream sent in pieces. Of a field that is not text, the latest counts."""
    pieces: defaultdict[str, list[Any]] = defaultdict(list)
    for delta in deltas:
        for key, value in delta.items():
            pieces[key].append(value)
    return {key: _joined(key, values) for key, values in pieces.items()}


def _joined(key: str, values: list[Any]) -> Any:
    filled = [v for v in values if v] or [v for v in values if v is not None][-1:]
    kinds = set(map(type, filled))
    if kinds == {dict}:
        return merge_deltas(filled)
    if kinds == {list}:
        return [item for value in filled for item in value]
    if kinds == {str} and key in _IN_PIECES:
        return "".join(filled)
    return filled[-1] if filled else None
