"""Repair a model's arguments where they have one sensible reading, and refuse the rest."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import DEFAULT_LIMITS, Limits, Settings
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.result import Failure, Repair
from reach_manifest.core.schema import type_of
from reach_manifest.core.text import by_fold, echo, fold
from reach_manifest.core.tool import Schema, Tool
from reach_manifest.repair.base import Unreadable, as_arguments, too_deep, too_large
from reach_manifest.repair.candidates import RepairContext
from reach_manifest.repair.engine import MOST_PROBLEMS, Problem, Repairer
from reach_manifest.repair.loose_json import read_json
from reach_manifest.repair.units import is_unit
from reach_manifest.schema.describe import HIDDEN, listed
from reach_manifest.schema.shape import Shape
from reach_manifest.schema.validate import bounded, pattern_problem

__all__ = ["check", "find_tool", "is_unit", "pattern_problem", "problems"]

# Only words that add no meaning: {"exclude": {"status": "paid"}} must not lose its outer key.
_WRAPPERS = {"arguments", "args", "kwargs", "parameters", "params", "properties", "input", "body"}
_MOST_LAYERS = 4
_ONE_OBJECT = "Call again with the arguments as one complete JSON object."
_ASK = "Correct the arguments and call again. If you lack a required fact, ask the user for it."


def find_tool(name: str, names: Collection[str]) -> tuple[str, tuple[Repair, ...]]:
    """The tool that a name stands for. A near miss is offered, never taken."""
    if name in names:
        return name, ()
    shown = echo(name, 80)
    # OpenAI shows its models the tools inside a namespace, which they sometimes repeat.
    if found := by_fold(names).get(fold(name[:200].removeprefix("functions."))):
        message = f"read the tool name {shown} as {found}"
        return found, (Repair(path="", given=name, value=found, message=message),)
    hint = did_you_mean(name, names, limit=3).lstrip()
    if names and not hint:
        hint = f"Call one of these: {listed(names)}."
    raise Failure("unknown_tool", f"There is no tool named `{shown}`.", hint)


def check(
    tool: Tool, arguments: object, settings: Settings
) -> tuple[dict[str, Any], tuple[Repair, ...]]:
    """The valid arguments that a mapping or a raw string stands for, and what was changed."""
    limits, extensions = settings.limits, settings.extensions
    if (shape := tool.cache.get(extensions)) is None:
        shape = tool.cache[extensions] = Shape(
            (tool.schema,), tool.service.schemas, extensions.formats
        )
    fields, notes = _unpack(arguments, tool, limits)
    text = jsondata.encode(fields)
    if len(text) > limits.argument_bytes:
        raise too_large(limits)
    repairs: list[Repair] = []
    if notes:
        given, value = (
            (HIDDEN, HIDDEN) if shape.secret else (as_arguments(arguments, limits), fields)
        )
        repairs.append(Repair(path="", given=given, value=value, message="; ".join(notes)))
    with bounded():
        if not shape.has_hints and shape.verdict(text):
            return fields, tuple(repairs)
        setting = RepairContext(
            clock=settings.clock_for(tool),
            limits=limits,
            date_order=tool.service.date_order,
            wire_names=_wire_names(tool),
        )
        try:
            fit = Repairer(setting).fit(fields, shape)
        except RecursionError:  # many unions at each of many levels
            raise too_deep("too deeply to be repaired") from None
    if fit.problems:
        raise _refusal(tool, fit.problems)
    return fit.value, (*repairs, *fit.repairs)


def problems(value: object, schema: Schema, shared: Mapping[str, Schema]) -> list[str]:
    """What is wrong with a value as it stands, with no repair."""
    try:
        with bounded():
            fit = Repairer(None).fit(as_arguments(value, DEFAULT_LIMITS), Shape((schema,), shared))
    except Failure as failure:
        return [failure.message]
    return [str(problem) for problem in fit.problems]


def _wire_names(tool: Tool) -> dict[str, str]:
    """Each parameter's name by its folded `wire` name, leaving out those that share one."""
    if "wire_names" not in tool.cache:
        shown = [(fold(p.wire), p.name) for p in tool.params.values() if p.wire and not p.fixed]
        uses = Counter(wire for wire, _ in shown)
        tool.cache["wire_names"] = {wire: name for wire, name in shown if uses[wire] == 1}
    names: dict[str, str] = tool.cache["wire_names"]
    return names


def _unpack(arguments: object, tool: Tool, limits: Limits) -> tuple[dict[str, Any], list[str]]:
    """The object inside any layers of text and wrappers, and a note for each needless one."""
    notes = []
    value = as_arguments(arguments, limits)
    for layer in range(_MOST_LAYERS):
        if isinstance(value, str) and value.strip():
            try:
                reading = read_json(value)
            except Unreadable as error:
                message = f"The arguments cannot be read. {error}"
                raise Failure("invalid_arguments", message, _ONE_OBJECT) from None
            value = as_arguments(reading.value, limits)
            if note := reading.note or ("read JSON inside a string" if layer else ""):
                notes.append(note)
        if value is None or (isinstance(value, str) and not value.strip()):
            return {}, notes
        if (inner := _wrapped(value, tool)) is not None:
            value = inner
            notes.append("removed a wrapper")
        elif isinstance(value, dict):
            return value, notes
    message = f"The arguments must be an object, but their type is {type_of(value)}."
    raise Failure("invalid_arguments", message, _ONE_OBJECT)


def _wrapped(value: object, tool: Tool) -> object:
    """What is inside `[{…}]`, `{"arguments": {…}}` or `{"name": tool, "arguments": {…}}`."""
    if isinstance(value, list):
        return value[0] if len(value) == 1 and isinstance(value[0], dict) else None
    if not isinstance(value, dict):
        return None
    keys = [key for key in value if key != "name" or value[key] != tool.name]
    if len(keys) != 1 or (key := keys[0]) in tool.params:
        return None
    inner = value[key]
    holds_object = isinstance(inner, dict) or (isinstance(inner, str) and inner.startswith("{"))
    meant = fold(key) in _wire_names(tool) or any(fold(key) == fold(name) for name in tool.params)
    return inner if holds_object and not meant and (key in _WRAPPERS or key == tool.name) else None


def _refusal(tool: Tool, found: list[Problem]) -> Failure:
    lines = [f"- {problem}" for problem in found[:MOST_PROBLEMS]]
    lines += ["- There are more problems than these."] * (len(found) > MOST_PROBLEMS)
    message = "\n".join([f"The arguments of `{tool.name}` are not valid.", *lines])
    return Failure("invalid_arguments", message, _ASK if any(p.missing for p in found) else "")
