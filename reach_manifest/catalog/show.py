"""What a model is told of one tool: its arguments, within a budget, and what it returns.

The text is JSON that names every argument. When the full schema is too long, its deepest details
give way to "…", and the model can ask for any one part by its path.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from reach_manifest import providers
from reach_manifest.catalog.tools import SHOW, caller_of
from reach_manifest.core.config import Settings
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import dumps
from reach_manifest.core.result import Failure
from reach_manifest.core.text import clip, echo, first_few
from reach_manifest.core.tool import Http, Schema, Tool
from reach_manifest.expressions import ExpressionError
from reach_manifest.providers.compile import DEFS_PREFIX
from reach_manifest.render import ASK_FOR_LESS, Rendered, compose
from reach_manifest.schema.merge import absorb

_GAP = "…"
_BRIEF_CHARS = 120
_SMALL_CHARS = 60  # a value this short is never left out of its schema
_PATH_CHARS = 120  # left free for the path in the note
_MOST_NESTING = 40
_BRANCHES = ("anyOf", "oneOf", "allOf")
_ELEMENTS = ("items", "additionalProperties")
# The order in which gaps of the same depth are filled.
_SCHEMA, _NAMES, _BRIEF_TEXT, _FULL_VALUE = range(4)

_DESCRIPTION_CHARS = 1_024  # the most that every provider takes
_LISTED_RETURNS_CHARS = 500

Defs = Mapping[str, Schema]


def show_tool(tool: Tool, settings: Settings, part: str = "") -> Rendered:
    """The answer of `show_tool`, for the whole tool or for the argument at the path `part`."""
    [compiled], _ = providers.compile_tools([tool], "mcp", settings)
    schema, budget = compiled["inputSchema"], settings.limits.text_chars
    defs = schema.get("$defs", {})
    whole: dict[str, Any] = {"name": tool.name}
    if part := part.strip():
        key = "schema"
        whole |= {"part": part, key: _part_at(schema, part, defs)}
    else:
        key = "arguments"
        whole |= {"call_through": caller_of(tool), "description": compiled["description"]}
        whole[key] = schema
        if returns := returns_of(tool):
            whole["returns"] = returns
    shown: dict[str, Any] | None = whole
    if part or len(dumps(whole)) > budget:  # a part always needs its references written out
        shown = _Abridger(defs, budget).abridge(whole, key, part)
    if shown is not None:
        return Rendered(data=shown, body=dumps(shown), budget=budget, truncated="note" in shown)
    # A thousand names, or an enum of as many values, can only be read in pieces.
    if part:
        whole[key] = _plain(whole[key], defs)
    return compose(whole, budget, advice=ASK_FOR_LESS)


def returns_of(tool: Tool) -> str:
    """An outline of a tool's data, from its `returns` or else its examples; "" if not known."""
    from reach_manifest.expressions.query import select
    from reach_manifest.importers.openapi.returns import outline_of_data

    wait = tool.action.wait if isinstance(tool.action, Http) else None
    if wait and (wait.call or wait.follow):  # then the data is another operation's
        return ""
    stated = tool.returns if isinstance(tool.returns, str) else tool.returns()
    if stated and not tool.select:
        return stated
    responses = (example.get("response") for example in tool.examples)
    if samples := [data for data in responses if isinstance(data, dict | list)]:
        with suppress(ExpressionError):
            return outline_of_data([select(tool.select or "@", data) for data in samples])
    if tool.select:
        return f"what the JMESPath `{tool.select}` picks from {stated or 'the answer'}"
    return ""


def with_returns(tool: Tool) -> Tool:
    """A read whose description ends in what it returns, for a model that has no `show_tool`."""
    lead = f"{tool.description}\nIn code it returns "
    room = min(_DESCRIPTION_CHARS - len(lead), _LISTED_RETURNS_CHARS)
    if tool.effect != "read" or room < _BRIEF_CHARS or not (outline := returns_of(tool)):
        return tool
    return replace(tool, description=lead + clip(outline, room))


def _part_at(schema: Schema, path: str, defs: Defs) -> Schema:
    """The schema at a dotted path of fields' names, where a number picks one alternative."""
    rest = path.replace("[]", "")
    if "arguments" not in schema.get("properties", {}):
        rest = rest.removeprefix("arguments.")
    while rest:
        parts: defaultdict[str, list[Schema]] = defaultdict(list)
        for name, held in _parts(schema, defs, set()):
            if held not in parts[name]:
                parts[name].append(held)
        # A field's own name may have dots in it.
        if not (names := [name for name in parts if f"{rest}.".startswith(f"{name}.")]):
            raise _no_such_part(rest.partition(".")[0], [*parts])
        name = max(names, key=len)
        found, rest = parts[name], rest[len(name) + 1 :]
        schema = found[0] if len(found) == 1 else {"anyOf": found}
    return schema


def _no_such_part(step: str, known: list[str]) -> Failure:
    hint = "There are no fields there. Ask for a shorter path."
    if known:
        hint = did_you_mean(step, known).strip() or f"Choose from: {first_few(known, 40)}."
    return Failure("invalid_arguments", f"There is no part `{echo(step, 80)}`.", hint)


def _parts(
    schema: Any, defs: Defs, seen: set[str], *, numbered: bool = True
) -> Iterator[tuple[str, Any]]:
    """The fields of an object, of a list's items or of any alternative, and the alternatives."""
    if not isinstance(schema, dict):
        return
    if ref := _ref_of(schema):
        if ref in seen:
            return
        seen.add(ref)
    node = _plain(schema, defs)
    yield from node.get("properties", {}).items()
    for key in _ELEMENTS:
        yield from _parts(node.get(key), defs, seen, numbered=numbered)
    for number, branch in enumerate(branch for key in _BRANCHES for branch in node.get(key, ())):
        yield from _parts(branch, defs, seen, numbered=False)
        if numbered:
            yield str(number), branch


def _plain(schema: Schema, defs: Defs) -> Schema:
    """A schema with its reference followed, and "this or null" written with `nullable`."""
    for _ in range(_MOST_NESTING):
        match schema:
            case {"$ref": ref, **beside}:
                schema = absorb(beside, defs[ref.removeprefix(DEFS_PREFIX)])
            case {"anyOf": [dict() as real, {"type": "null"}], **beside}:
                schema = absorb(beside | {"nullable": True}, real)
            case _:
                break
    return schema


def _ref_of(schema: Schema) -> str | None:
    """The reference that `_plain` follows first."""
    match schema:
        case {"$ref": str(ref)} | {"anyOf": [{"$ref": str(ref)}, {"type": "null"}]}:
            return ref
    return None


class _Place(NamedTuple):
    """Where in a schema a gap is."""

    path: tuple[str, ...] = ()  # as `part` names it
    entered: tuple[str | None, ...] = ()  # each schema on the way here, by its reference

    def step(self, name: object) -> "_Place":
        return self._replace(path=(*self.path, str(name)))


_BESIDE = _Place(("",))  # the tool's own texts, which rank with an argument's description


class _Gap(NamedTuple):
    """A value that is shown as "…" or cut short, until `holder[key]` gets its filling."""

    order: tuple[int, int, int]  # depth, stage, and a serial number
    place: _Place
    holder: Any
    key: str | int
    filling: Callable[[], Any]  # it may open further gaps


class _Abridger:
    """Starts from nothing but gaps, and fills them, the shallowest first, while there is room."""

    def __init__(self, defs: Defs, budget: int) -> None:
        self._defs = defs
        self._budget = budget
        self._numbers = count()
        self._opened: list[_Gap] = []  # by the filling that is being tried

    def abridge(self, whole: dict[str, Any], key: str, path: str) -> dict[str, Any] | None:
        """`whole` within the budget, or None if a gap is left that no longer path would show."""
        shown = dict(whole)
        self._open(shown, key, _Place(), _SCHEMA, partial(self._node, whole[key], _Place()))
        for name in ("description", "returns"):
            if name in whole:
                self._open_text(shown, name, _BESIDE)
        longest_note = _note(path + "x" * _PATH_CHARS)
        left = self._fill(self._budget - len(dumps(shown | {"note": longest_note})))
        if any(not gap.place.path for gap in left):
            return None
        if paths := [".".join(gap.place.path) for gap in left if gap.place is not _BESIDE]:
            example = next((each for each in paths if len(each) < _PATH_CHARS), paths[0])
            shown["note"] = _note(f"{path}.{example}" if path else example)
        return shown if len(dumps(shown)) <= self._budget else None

    def _fill(self, room: int) -> list[_Gap]:
        """Fill what fits in `room` more characters, and give the gaps that are left."""
        waiting: list[_Gap] = []
        left = []
        while self._opened or waiting:
            while self._opened:
                heappush(waiting, self._opened.pop())
            gap = heappop(waiting)
            value = gap.filling()
            growth = len(dumps(value)) - len(dumps(gap.holder[gap.key]))
            if growth <= room and value != _GAP:
                gap.holder[gap.key] = value
                room -= growth
            else:
                self._opened.clear()
                left.append(gap)
        return left

    def _open(
        self, holder: Any, key: str | int, place: _Place, stage: int, filling: Callable[[], Any]
    ) -> None:
        """Put a gap in the place of a value."""
        holder[key] = _GAP
        order = (len(place.path), stage, next(self._numbers))
        self._opened.append(_Gap(order, place, holder, key, filling))

    def _open_text(self, holder: dict[str, Any], key: str, place: _Place) -> None:
        """A text is filled in two steps, so that many can be begun before one is finished."""
        text = holder[key]

        def begin() -> str:
            order = (len(place.path), _FULL_VALUE, next(self._numbers))
            if len(text) > _BRIEF_CHARS:
                self._opened.append(_Gap(order, place, holder, key, lambda: text))
            return clip(text, _BRIEF_CHARS)

        self._open(holder, key, place, _BRIEF_TEXT, begin)

    def _node(self, schema: Any, place: _Place) -> Any:
        """A schema's short keywords, with a gap for each of the others."""
        if not isinstance(schema, dict):
            return schema
        ref = _ref_of(schema)
        if (ref and ref in place.entered) or len(place.entered) > _MOST_NESTING:
            return _GAP
        place = place._replace(entered=(*place.entered, ref))
        node = {k: v for k, v in _plain(schema, self._defs).items() if k != "$defs"}
        for key, value in node.items():
            if key == "description":
                self._open_text(node, key, place)
            elif key == "properties" or key in _BRANCHES:
                self._open(node, key, place, _NAMES, partial(self._children, value, place))
            elif isinstance(value, dict) and (key in _ELEMENTS or "$ref" in value):
                self._open(node, key, place, _SCHEMA, partial(self._node, value, place))
            elif len(dumps(value)) > _SMALL_CHARS:
                stage = _NAMES if key == "required" else _FULL_VALUE
                self._open(node, key, place, stage, partial(_same, value))
        return node

    def _children(self, schemas: Any, place: _Place) -> Any:
        """An object's fields or a list of alternatives, each as a gap."""
        children = schemas.copy()
        for key in schemas if isinstance(schemas, dict) else range(len(schemas)):
            inner = place.step(key)
            self._open(children, key, inner, _SCHEMA, partial(self._node, schemas[key], inner))
        return children


def _same(value: Any) -> Any:
    return value


def _note(path: str) -> str:
    return f"Each {_GAP} hides details. To see them, call {SHOW} with a `part` such as {path}"
