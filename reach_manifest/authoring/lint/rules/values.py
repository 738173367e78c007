"""Schemas that contradict themselves, and defaults, examples and arguments that do not fit."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from reach_manifest import repair
from reach_manifest.authoring.lint.rule import Finding, Subject, rule, strings
from reach_manifest.core import schema as schemas
from reach_manifest.core.config import Settings
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.result import Failure
from reach_manifest.core.tool import Schema, Steps, Tool
from reach_manifest.expressions import is_template
from reach_manifest.repair.units import is_unit

# Known to be units, which spares most manifests the third of a second that Pint takes to start.
EVERYDAY_UNITS = """
    mm cm m km inch ft mile meter kilometer mg g kg lb oz gram kilogram ml l liter
    ms s min h millisecond second minute hour day week month year seconds minutes hours days
    celsius fahrenheit kelvin degree percent km/h m/s mph byte kB MB GB W kW kWh V Hz hPa
""".split()  # noqa: SIM905
_RANGES = (
    ("minimum", "maximum"),
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    ("minProperties", "maxProperties"),
)
_MOMENTS = ("date", "date-time", "time")
_FORMATS = {"datetime": "date-time", "date": "date", "time": "time", "yyyymmdd": "date"}
_NUMBERS = ("number", "integer")
# The types that each keyword bears on.
_BEARS_ON = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _NUMBERS),
    **dict.fromkeys(("minLength", "maxLength", "pattern"), ("string",)),
    **dict.fromkeys(("minItems", "maxItems", "items"), ("array",)),
    "properties": ("object",),
}
# Units as people write them, where the nearest spelling would mislead.
_MEANT_UNITS = {
    "rmb": "CNY",
    "yuan": "CNY",
    "元": "CNY",
    "人民币": "CNY",
    "美元": "USD",
    "公斤": "kg",
}


@rule(
    "invalid-default",
    "error",
    within="params",
    example="""
    - limit: {type: integer, maximum: 50, default: 100, description: The most orders to list.}
    + limit: {type: integer, maximum: 50, default: 20, description: The most orders to list.}
    """,
)
def invalid_default(subject: Subject) -> Iterator[Finding]:
    """A `default` does not fit its own schema, and would be sent all the same.

    A parameter's default date may be in words, such as `1 hour ago`.
    """
    in_words = {
        subject.at(key, "params", name)
        for key, tool in subject.tools.items()
        for name, default in tool.defaults.items()
        if isinstance(default, str) and name in (_checked(tool, name, {}) or ())
    }
    for path, node in subject.nodes:
        if node.get("default") is None or path in in_words:
            continue
        if why := _misfit(node["default"], node, subject):
            yield Finding((*path, "default"), f"The default does not fit. {why}")


@rule(
    "invalid-alias",
    "error",
    within="params",
    example="""
      status:
        description: Only orders in this state.
        enum: [paid, shipped]
    -   aliases: {已支付: payed}
    +   aliases: {已支付: paid}
    """,
)
def invalid_alias(subject: Subject) -> Iterator[Finding]:
    """An alias stands for a value that the schema refuses."""
    for path, node in subject.nodes:
        for alias, value in node.get("aliases", {}).items():
            why = _misfit(value, node, subject)
            if why and _misfit([value], node, subject):  # a list's aliases are for its items
                yield Finding((*path, "aliases", alias), f"`{alias}` leads nowhere. {why}")


@rule(
    "invalid-sample",
    "error",
    within="params",
    example="""
    - buyer: {type: integer, description: The buyer's id., examples: [B17]}
    + buyer: {type: integer, description: The buyer's id., examples: [17]}
    """,
)
def invalid_sample(subject: Subject) -> Iterator[Finding]:
    """A schema refuses its own `examples` or `server_default`, which a model would copy.

    The wrong type, or a value outside `enum`, is an error. Any other misfit is a warning, since
    samples are never sent and imported documents have many.
    """
    for path, node in subject.nodes:
        samples: list[tuple[DataPath, Any]]
        samples = [(("examples", n), value) for n, value in enumerate(node.get("examples", ()))]
        samples.append((("server_default",), node.get("server_default")))
        for place, value in samples:
            if value is not None and (why := _misfit(value, node, subject)):
                basics: Schema = {key: node[key] for key in ("type", "enum") if key in node}
                yield Finding(
                    (*path, *place),
                    f"A model that copies this is refused. {why}",
                    severity="error" if _misfit(value, basics, subject) else "warning",
                )


@rule(
    "invalid-pattern",
    "error",
    within="params",
    example="""
    - sku: {type: string, pattern: "^([A-Z]+$", description: The product., examples: [TEA]}
    + sku: {type: string, pattern: "^[A-Z]+$", description: The product., examples: [TEA]}
    """,
)
def invalid_pattern(subject: Subject) -> Iterator[Finding]:
    """A `pattern` is not a regular expression, so it checks nothing. In a document, a warning."""
    for path, node in subject.nodes:
        if "pattern" in node and (why := repair.pattern_problem(node["pattern"])):
            yield Finding((*path, "pattern"), f"Not a regular expression: {why}.")


@rule(
    "impossible-schema",
    "error",
    within="params",
    example="""
    - year: {type: string, enum: [2026, 2027], description: The year of the orders.}
    + year: {type: integer, enum: [2026, 2027], description: The year of the orders.}
    """,
)
def impossible_schema(subject: Subject) -> Iterator[Finding]:
    """A schema contradicts itself, so no value can pass."""
    for path, node in subject.nodes:
        for low, high in _RANGES:
            if low in node and high in node and node[low] > node[high]:
                yield Finding((*path, low), f"`{low}` is above `{high}`. Swap them.")
        if "enum" in node and "type" in node and not _is_plain_text(node):
            kind = {"type": node["type"]}
            if all(_misfit(value, kind, subject) for value in node["enum"]):
                message = "No value has the declared `type`. Change the type, or the quoting."
                yield Finding((*path, "enum"), message)


@rule(
    "idle-keyword",
    "warning",
    within="params",
    example="""
    - note: {type: string, maximum: 80, description: Words in the order's note.}
    + note: {type: string, maxLength: 80, description: Words in the order's note.}
    """,
)
def idle_keyword(subject: Subject) -> Iterator[Finding]:
    """A keyword does nothing for the declared `type`, or a date's `format` is misspelled."""
    for path, node in subject.nodes:
        types = {*schemas.types(node)}
        for keyword in node.keys() & _BEARS_ON if types else ():
            if types.isdisjoint(_BEARS_ON[keyword]):
                fitting = [word for word, kinds in _BEARS_ON.items() if types & {*kinds}]
                twin = next((word for word in fitting if word[:3] == keyword[:3]), None)
                fix = f"Did you mean `{twin}`?" if twin else "Change the type, or remove it."
                message = f"`{keyword}` checks only `type: {_BEARS_ON[keyword][0]}`. {fix}"
                yield Finding((*path, keyword), message, at_key=True)
        if "wire_format" in node and not node.get("inferred"):
            message = "Below the top level, `wire_format` does nothing without `inferred: true`."
            yield Finding((*path, "wire_format"), message, at_key=True)
        written = node.get("format", "")
        if (meant := _FORMATS.get(re.sub("[-_ ]", "", written.lower()), written)) != written:
            message = f"No date is read or checked for this format. Write `{meant}`."
            yield Finding((*path, "format"), message)


@rule(
    "unsplit-enum",
    "warning",
    within="params",
    example="""
    - status: {enum: [已支付，已发货], description: 订单状态。}
    + status: {enum: [已支付, 已发货], description: 订单状态。}
    """,
)
def unsplit_enum(subject: Subject) -> Iterator[Finding]:
    """An enum has one value where several were meant, since YAML splits only at an ASCII comma."""
    for path, node in subject.nodes:
        if len(values := node.get("enum", ())) == 1 and re.search("[，、|]", str(values[0])):
            yield Finding((*path, "enum"), "This is one value. Separate values with `, `.")


@rule(
    "unknown-unit",
    "error",
    within="params",
    example="""
    - max_weight: {type: number, unit: kilogramm}
    + max_weight: {type: number, unit: kilogram}
    """,
)
def unknown_unit(subject: Subject) -> Iterator[Finding]:
    """A `unit` is not one that Pint knows, a currency code, or a coin such as `cent`."""
    for path, node in subject.nodes:
        if (unit := node.get("unit", "m")) not in EVERYDAY_UNITS and not is_unit(unit):
            likely = _MEANT_UNITS.get(unit.lower()) or unit
            advice = did_you_mean(likely, [*EVERYDAY_UNITS, "CNY", "USD", "EUR"])
            advice = advice or " Name one such as kg, km/h or CNY, or say it in the description."
            yield Finding((*path, "unit"), f"Unknown unit `{unit}`.{advice}")


@rule(
    "invalid-wire-format",
    "error",
    within="params",
    example="""
    - since: {type: string, format: date, wire_format: YYYYMMDD, description: The first day.}
    + since: {type: string, format: date, wire_format: "%Y%m%d", description: The first day.}
    """,
)
def invalid_wire_format(subject: Subject) -> Iterator[Finding]:
    """A `wire_format` has no date in it, mixes up %m and %M, or has no date to work on."""
    for key, tool in subject.tools.items():
        for name, param in tool.params.items():
            if (form := param.wire_format) in (None, "base64"):
                continue
            nodes = schemas.walk(schemas.resolve(param.schema, subject.shared))
            if not re.search(r"^unix(_ms)?$|%-?[A-Za-z]", form):
                message = f"`{form}` would be sent as it is. Write unix, unix_ms or, say, %Y%m%d."
            elif re.search(r"%[Yy]\W?%M|%M\W?%d|%d\W?%M|%H:%m", form):
                message = "%m is the month and %M the minute. Swap them."
            elif not (param.fixed or any(node.get("format") in _MOMENTS for _, node in nodes)):
                message = "This needs `type: string` and a `format` of date, date-time or time."
            else:
                continue
            yield Finding(subject.at(key, "params", name, "wire_format"), message)


@rule(
    "invalid-example",
    "error",
    within="tool",
    example="""
      params:
        status: {enum: [paid, shipped], description: Only orders in this state.}
      examples:
    -   - {ask: Show what is on its way, args: {status: sent}}
    +   - {ask: Show what is on its way, args: {status: shipped}}
    """,
)
def invalid_example(subject: Subject) -> Iterator[Finding]:
    """The tool refuses the `args` of an example. If they only need repair, a warning."""
    for key, tool in subject.tools.items():
        for index, example in enumerate(tool.examples):
            if example.get("fails") != "invalid_arguments":
                path = subject.at(key, "examples", index, "args")
                yield from _misfit_arguments(path, example.get("args", {}), tool)


@rule(
    "step-arguments",
    "error",
    within="tools",
    example="""
      calculate: {builtin: calculate}
      get_week_length:
        description: Get the number of hours in a week.
        steps:
    -     hours: {call: calculate, args: {expresion: 7 * 24}}
    +     hours: {call: calculate, args: {expression: 7 * 24}}
    """,
)
def step_arguments(subject: Subject) -> Iterator[Finding]:
    """The `args` of a step do not fit the tool that it calls."""
    for key, tool in subject.tools.items():
        for step in tool.action.steps if isinstance(tool.action, Steps) else ():
            if called := subject.all_tools.get(step.tool):
                path = ("tools", key, "steps", step.name, "args")
                yield from _misfit_arguments(path, dict(step.args), called, is_step=True)


def _misfit(value: Any, schema: Schema, subject: Subject) -> str:
    """The first reason why a value does not fit a schema, as a sentence, or nothing."""
    found = repair.problems(value, schema, subject.shared)
    return found[0][0].upper() + found[0][1:] if found else ""


def _is_plain_text(node: Schema) -> bool:
    return node["type"] == "string" and isinstance(node["enum"][0], str)


def _misfit_arguments(
    path: DataPath, given: dict[str, Any], tool: Tool, *, is_step: bool = False
) -> Iterator[Finding]:
    open_params = {name: param for name, param in tool.params.items() if not param.fixed}
    for name, value in given.items():
        if name not in open_params:
            advice = did_you_mean(name, open_params) or f" It takes {_names(open_params)}."
            yield Finding((*path, name), f"`{tool.name}` takes no `{name}`.{advice}", at_key=True)
        elif is_step and any(is_template(text) for _, text in strings((), value)):
            continue
        elif found := repair.problems(value, open_params[name].schema, tool.service.schemas):
            if _checked(tool, name, {name: value}) is None:
                yield Finding((*path, name), f"`{tool.name}` refuses this `{name}`: {found[0]}")
            elif not is_step and value is not None:
                message = f"This `{name}` needs repair, so it sets a bad example: {found[0]}"
                yield Finding((*path, name), message, severity="warning")
    missing = [name for name, param in open_params.items() if param.required and name not in given]
    if missing and given.keys() <= open_params.keys():  # else a misspelling is the likely cause
        yield Finding(path, f"`{tool.name}` also needs {_names(missing)}.", at_key=True)


def _checked(tool: Tool, name: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments after repair, were `name` the tool's only parameter. None is a refusal."""
    alone = replace(tool, params={name: tool.params[name]})
    try:
        return repair.check(alone, arguments, Settings())[0]
    except Failure:
        return None


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "no arguments"
