"""What a provider's module fills in, and what it is given to work with."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.result import Call, Result
from reach_manifest.core.text import first_few
from reach_manifest.core.tool import Schema, Tool

Rule = Literal["constraint-moved", "not-strict", "schema-cut", "description-cut", "example-dropped"]

_MESSAGES: dict[Rule, str] = {
    "constraint-moved": "cannot express `{cause}`, so the description says it; it is still "
    "checked before each call",
    "not-strict": "cannot express {cause}, so the tool is sent non-strict",
    "schema-cut": "shows only the nearest shared schemas of a tool that reaches more than {cause} "
    "bytes of them; the rest are still checked before each call",
    "description-cut": "takes {cause} characters of a tool's description, so the rest is cut",
    "example-dropped": "takes only examples that fit the schema, so others are left out",
}
_PLACES_NAMED = 8


class Report:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._places: dict[tuple[Rule, object], dict[str, None]] = {}

    def add(self, rule: Rule, place: str, cause: object = None) -> None:
        self._places.setdefault((rule, cause), {})[place] = None

    def diagnostics(self) -> list[Diagnostic]:
        found = []
        for (rule, cause), places in self._places.items():
            what, where = _MESSAGES[rule].format(cause=cause), first_few([*places], _PLACES_NAMED)
            found.append(self.warning(rule, f"{what}: {where}."))
        return found

    def warning(self, rule: str, message: str) -> Diagnostic:
        message = f"The `{self._dialect}` dialect {message}"
        return Diagnostic(rule=rule, severity="warning", message=message)


Json = dict[str, Any]
Message = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Compiled:
    """A tool as a model should see it. `schema` stands alone; its parts are shared, so copy."""

    tool: Tool
    name: str
    description: str
    schema: Schema


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """One provider's wire shapes and quirks."""

    define: Callable[[Compiled, Report], Json]
    read: Callable[[object], Iterator[Call]]
    answer: Callable[[Sequence[Result]], list[Json]]
    max_tools: int | None = None
    max_description: int | None = None
    needs_ids: bool = True
    # Keywords that are also said in the description, for servers that drop them.
    restates: frozenset[str] = frozenset()
    # Keywords that are said there instead, when the test holds for their value.
    refuses: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)


_ALTERNATIVES = ("choices", "candidates")  # only the first goes into the conversation


def get(holder: object, name: str) -> Any:
    """A field by its snake_case name. Some providers' JSON spells it in camelCase."""
    camel = re.sub(r"_(.)", lambda match: match[1].upper(), name)
    if isinstance(holder, Mapping):
        return holder.get(name, holder.get(camel))
    return getattr(holder, name, None)


def blocks(
    reply: object,
    *path: str,
    reason: str = "",
    cut: Collection[str] = (),
    void: Collection[str] = (),
) -> Iterator[tuple[Any, bool]]:
    """The blocks at the end of `path`, wherever on it `reply` is, and whether each is cut off.

    A `cut` value in the field `reason` spoils the last block, and a `void` one spoils them all.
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
    return Call(
        tool=str(get(holder, "name") or ""),
        arguments=get(holder, arguments),
        id=None if call_id in (None, "") else str(call_id),
        cut_off=cut_off,
    )


_IN_PIECES = frozenset(
    {"content", "text", "refusal", "arguments", "partial_json"}
    | {"reasoning", "reasoning_content", "thinking", "signature"}
)


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, as the provider counted them. The cached ones are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class ModelError(Exception):
    """No usable reply. A `transient` fault is worth another try, after `wait` seconds if given."""

    def __init__(self, message: str, *, transient: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.wait = wait


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    model: str
    messages: Sequence[Message]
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
    calls: Sequence[Call] = ()


class Slot(NamedTuple):
    """A place in a reply that may have to be mended before it can be sent back."""

    holder: Json
    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Protocol:
    name: str  # also its dialect's
    path: str
    request: Callable[[Question], Json]
    read: Callable[[Json], Turn]
    slots: Callable[[Json], Iterator[tuple[Slot, Slot]]]  # each call's id and arguments
    text_in: Callable[[Json], str]  # what one event of a stream adds to the answer
    assemble: Callable[[list[Json]], Json | None]  # the reply, unless the stream stopped short
    max_tokens: int | None = None
    arguments_are_text: bool = True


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


def text_of(content: str | list[Json] | None) -> str:
    """What is meant for the user, and so none of the reasoning."""
    if not isinstance(content, list):
        return "".join(content or "")
    spoken = (part for part in content if part.get("type") in ("text", "output_text", "refusal"))
    return "".join(part.get("text") or part.get("refusal") or "" for part in spoken)


def count(usage: Json | None, *path: str) -> int:
    found: Any = usage
    for key in path:
        found = (found or {}).get(key)
    return int(found or 0)
