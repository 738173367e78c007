"""Repair a model's arguments where they have one sensible meaning, and refuse the rest."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import DEFAULT_LIMITS, Format, Limits, Settings
from reach_manifest.core.diagnostics import near_misses, nearest
from reach_manifest.core.result import Failure, Repair
from reach_manifest.core.schema import type_of
from reach_manifest.core.text import by_fold, echo, fold
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.repair.base import Unreadable, as_arguments, too_deep, too_large
from reach_manifest.repair.candidates import RepairContext, match_names
from reach_manifest.repair.codes import CODE_FORMATS
from reach_manifest.repair.engine import MOST_PROBLEMS, Problem, Repairer
from reach_manifest.repair.loose_json import read_json
from reach_manifest.schema.describe import HIDDEN, listed
from reach_manifest.schema.formats import knows_zone, time_format
from reach_manifest.schema.shape import Shape
from reach_manifest.schema.validate import bounded, pattern_problem

__all__ = [
    "InvalidArguments",
    "Problem",
    "accepts",
    "check",
    "find_tool",
    "match_names",
    "pattern_problem",
    "problems",
]

# Only words that add no meaning: {"exclude": {"status": "paid"}} must not lose its outer key.
_WRAPPERS = {"arguments", "args", "kwargs", "parameters", "params", "properties", "input", "body"}
_MOST_LAYERS = 4
_ONE_OBJECT = "Call again with the arguments as one complete JSON object."
_ASK = "Correct the arguments and call again. If you lack a required fact, ask the user for it."
# What models put around a tool's name: the namespace in which their provider shows it to them,
# and tokens of their chat template, as in `functions.find_films<|channel|>commentary`.
_DECORATED_NAME = re.compile(
    r"(?:<\|\w+\|>|\s)*((?:functions|default_api)\.|)(.*?)(?:<\|.*)?", re.DOTALL
)


class InvalidArguments(Failure):
    """The refusal of arguments that do not fit the tool's schema, with its `problems` as data."""

    def __init__(self, tool: Tool, problems: Sequence[Problem]) -> None:
        self.problems = tuple(problems[:MOST_PROBLEMS])
        lines = [f"The arguments of `{tool.name}` are not valid."]
        lines += [f"- {problem}" for problem in self.problems]
        if len(problems) > MOST_PROBLEMS:
            lines.append("- There are more problems than these.")
        hint = _ASK if any(problem.kind == "missing" for problem in problems) else ""
        super().__init__("invalid_arguments", "\n".join(lines), hint)


def find_tool(name: str, tools: Mapping[str, Tool]) -> tuple[str, tuple[Repair, ...]]:
    """The name of the one tool that a name stands for. A near miss is offered, never taken."""
    if name in tools:
        return name, ()
    shown = echo(name, 80)
    namespace, bare = _split_name(name)
    by_spelling = by_fold(tools)
    # `functions.intersect` may be `intersect` in a namespace, or `functions_intersect`.
    fitting = {by_spelling.get(fold(each)) for each in (bare, namespace + bare)} - {None}
    fitting = fitting or {_with_prefix(bare, tools)}
    if len(fitting) == 1 and (found := fitting.pop()):
        message = f"read the tool name {shown} as {found}"
        return found, (Repair(path="", given=name, value=found, message=message),)
    hint = ""
    if close := near_misses(bare, tools, by_words=True)[:3]:
        hint = f"Did you mean {' or '.join(f'`{each}`' for each in close)}?"
    elif tools:
        likeliest_first = dict.fromkeys([*nearest(bare, tools, limit=10), *tools])
        hint = f"Call one of these: {listed(likeliest_first)}."
    raise Failure("unknown_tool", f"There is no tool named `{shown}`.", hint)


def check(
    tool: Tool, arguments: object, settings: Settings
) -> tuple[dict[str, Any], tuple[Repair, ...]]:
    """The valid arguments that a mapping or a raw string stands for, and what was changed.

    They include the date that a default such as `1 hour ago` stands for now. A refusal is raised
    as a `Failure`, which is an `InvalidArguments` if they were read and did not fit.
    """
    limits, inputs = settings.limits, _inputs(tool, settings)
    fields, notes = _unpack(arguments, tool, inputs, limits)
    text = jsondata.encode(fields)
    if len(text) > limits.argument_bytes:
        raise too_large(limits)
    shape, repairs = inputs.shape, []
    if notes:
        given = HIDDEN if shape.secret else as_arguments(arguments, limits)
        value = HIDDEN if shape.secret else fields
        repairs.append(Repair(path="", given=given, value=value, message="; ".join(notes)))
    with bounded():
        if not (shape.has_hints or inputs.date_defaults) and shape.verdict(text):
            return fields, tuple(repairs)
        repairer = Repairer(
            RepairContext(
                clock=settings.clock_for(tool),
                limits=limits,
                date_order=tool.service.date_order,
                is_read=tool.effect == "read",
                knows_zone=knows_zone(tool, settings),
                wire_names=inputs.wire_names,
                wire_formats=inputs.wire_formats,
            )
        )
        try:
            fit = repairer.fit(fields, shape)
        except RecursionError:  # many unions at each of many levels
            raise too_deep("too deeply to be repaired") from None
        if fit.problems:
            raise InvalidArguments(tool, fit.problems)
        dates = _default_dates(inputs, fit.value, repairer)
    checked = fit.value | {date.path: date.value for date in dates}
    return checked, (*repairs, *fit.repairs, *dates)


def accepts(tool: Tool, name: str, text: str, settings: Settings, *, as_item: bool) -> bool:
    """Whether text is valid as it stands for a parameter, or for an item of that list."""
    shape = _inputs(tool, settings).shape.field(name)
    with bounded():
        return (shape.item(0) if as_item else shape).accepts(text)


def problems(value: object, schema: Schema, shared: Mapping[str, Schema]) -> list[str]:
    """What is wrong with a value as it stands, with no repair."""
    shape = Shape((schema,), shared, CODE_FORMATS)
    try:
        with bounded():
            fit = Repairer(None).fit(as_arguments(value, DEFAULT_LIMITS), shape)
    except Failure as failure:
        return [failure.message]
    return [str(problem) for problem in fit.problems]


def _split_name(name: str) -> tuple[str, str]:
    """The namespace before a tool's name, if any, and the name, without a template's tokens."""
    match = _DECORATED_NAME.fullmatch(name[:200])
    assert match  # every part of the pattern is optional
    return match[1], match[2]


def _with_prefix(name: str, tools: Mapping[str, Tool]) -> str | None:
    """The one tool whose name is this one behind its manifest's `prefix`."""
    fitting = [
        key
        for key, tool in tools.items()
        if tool.service.prefix
        and fold(key.removeprefix(tool.service.prefix).lstrip("_-")) == fold(name)
    ]
    return fitting[0] if len(fitting) == 1 else None


@dataclass(frozen=True, slots=True)
class _Inputs:
    """What `check` needs to know of a tool's parameters, worked out once."""

    shape: Shape
    wire_names: dict[str, str]  # a parameter's folded `wire` name to its name, if no other has it
    wire_formats: dict[str, str]
    date_defaults: dict[str, str]  # the defaults that may be words, such as `1 hour ago`


def _inputs(tool: Tool, settings: Settings) -> _Inputs:
    extensions = settings.extensions
    inputs: _Inputs | None = tool.cache.get(extensions)
    if inputs is None:
        own = {name: partial(_spell, name, format) for name, format in extensions.formats.items()}
        shape = Shape((tool.schema,), tool.service.schemas, {**CODE_FORMATS, **own})
        wires = [(fold(p.wire), p.name) for p in tool.params.values() if p.wire and not p.fixed]
        uses = Counter(wire for wire, _ in wires)
        inputs = tool.cache[extensions] = _Inputs(
            shape,
            wire_names={wire: name for wire, name in wires if uses[wire] == 1},
            wire_formats={p.name: p.wire_format for p in tool.params.values() if p.wire_format},
            date_defaults={
                name: default
                for name, default in tool.defaults.items()
                if isinstance(default, str) and time_format(shape.field(name).keywords)
            },
        )
    return inputs


def _spell(name: str, format: Format, text: str) -> str | None:
    """Call a program's own format. A `ValueError` is Python's way to say that text is not valid."""
    try:
        return format(text)
    except ValueError:
        return None
    except Exception as error:  # its message could quote the text
        message = f"The function of the format `{name}` raised {type(error).__name__}."
        raise Failure("tool_failed", message) from error


def _default_dates(inputs: _Inputs, given: Mapping[str, Any], repairer: Repairer) -> list[Repair]:
    """What each default in words stands for now, if its argument was left out."""
    dates = []
    for name, default in inputs.date_defaults.items():
        if name not in given:
            fit = repairer.fit(default, inputs.shape.field(name), (name,))
            if fit.repairs and not fit.problems:  # `validate` reports a default that is no date
                message = f"left out, so {fit.repairs[0].message}"
                dates.append(replace(fit.repairs[0], value=fit.value, message=message))
    return dates


def _unpack(
    arguments: object, tool: Tool, inputs: _Inputs, limits: Limits
) -> tuple[dict[str, Any], list[str]]:
    """The object inside any layers of text and wrappers, and a note for each needless one."""
    notes = []
    value = as_arguments(arguments, limits)
    for layer in range(_MOST_LAYERS):
        if isinstance(value, str) and value.strip():
            try:
                parsed = read_json(value)
            except Unreadable as error:
                message = f"The arguments cannot be read. {error}"
                raise Failure("invalid_arguments", message, _ONE_OBJECT) from None
            value = as_arguments(parsed.value, limits)
            if note := parsed.note or ("read JSON inside a string" if layer else ""):
                notes.append(note)
        if value is None or (isinstance(value, str) and not value.strip()):
            return {}, notes
        if (inner := _wrapped(value, tool, inputs)) is not None:
            value = inner
            notes.append("removed a wrapper")
        elif isinstance(value, dict):
            return value, notes
    message = f"The arguments must be an object, but their type is {type_of(value)}."
    raise Failure("invalid_arguments", message, _ONE_OBJECT)


def _wrapped(value: object, tool: Tool, inputs: _Inputs) -> object:
    """What is inside `[{…}]` or `{"arguments": {…}}`, which may also name the tool.

    A small model may also copy the frame of its schema: `{"type": "object", "properties": {…}}`.
    """
    if isinstance(value, list):
        return value[0] if len(value) == 1 and isinstance(value[0], dict) else None
    if not isinstance(value, dict):
        return None
    labels = [("name", tool.name), ("type", "object"), ("additionalProperties", False)]
    keys = [key for key in value if (key, value[key]) not in labels]
    if len(keys) != 1 or (key := keys[0]) in tool.params:
        return None
    inner = value[key]
    holds_object = isinstance(inner, dict) or (isinstance(inner, str) and inner.startswith("{"))
    meant = fold(key) in inputs.wire_names or any(fold(key) == fold(name) for name in tool.params)
    return inner if holds_object and not meant and (key in _WRAPPERS or key == tool.name) else None
