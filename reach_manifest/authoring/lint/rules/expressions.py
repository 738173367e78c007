"""Expressions and variables."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from reach_manifest.authoring.lint.rule import Finding, Subject, listed, rule, strings
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.tool import Tool
from reach_manifest.expressions import VARIABLE, Analysis, analyse, is_template, variable_names

_BEFORE = ("args", "context", "caller")
_AFTER = (*_BEFORE, "data", "status", "headers")
_analysed = lru_cache(maxsize=4096)(analyse)


@dataclass(frozen=True, slots=True)
class Slot:
    path: DataPath
    text: str
    names: Collection[str]
    fields: Mapping[str, Collection[str]] = field(default_factory=dict)  # of a name, where known
    reads_variables: bool = False
    is_condition: bool = False
    is_computed: bool = False  # plain text would make no sense
    is_shared: bool = False  # written for several tools, so it may test for an argument
    file: str = ""  # the template's, when the text is not in the manifest

    @property
    def analysis(self) -> Analysis:
        return _analysed(self.text, tuple(self.names), ())

    def tests(self, field: str) -> bool:
        """Whether it asks if a field is there, which is allowed of one that is missing."""
        from jinja2 import nodes

        from reach_manifest.expressions.sandbox import sandbox

        asked = []
        for node in sandbox().parse(self.text).find_all(nodes.Node):
            match node:
                case (
                    nodes.If(test=part)
                    | nodes.CondExpr(test=part)
                    | nodes.For(test=nodes.Node() as part)
                    | nodes.Or(left=part)
                    | nodes.And(left=part)
                    | nodes.Test(node=nodes.Node() as part)
                    | nodes.Filter(node=nodes.Node() as part, name="default" | "d" | "line")
                ):
                    asked += [part, *part.find_all(nodes.Node)]
        return any(field in (getattr(n, "attr", None), getattr(n, "value", None)) for n in asked)


def slots(subject: Subject) -> Iterator[Slot]:
    for path, level in subject.levels():
        yield from _each(
            (*path, "base_url"), level.get("base_url"), ["context"], reads_variables=True
        )
        yield from _each((*path, "headers"), level.get("headers"), _BEFORE, reads_variables=True)
        yield from _each((*path, "tls"), level.get("tls"), _BEFORE, reads_variables=True)
        for place, credential in listed((*path, "auth"), level.get("auth")):
            for key, value in credential.items():
                if credential.get("type") == "login" and key in ("token", "expires_in"):
                    is_computed = not str(value).isdigit()
                    yield from _each(
                        (*place, key), value, (*_AFTER, "cookies"), is_computed=is_computed
                    )
                else:
                    fields = {"caller": ("name", "token")} if key == "subject_token" else {}
                    yield from _each(
                        (*place, key), value, _BEFORE, reads_variables=True, fields=fields
                    )
    any_args = dict.fromkeys(name for tool in subject.tools.values() for name in _args(tool))
    for key, tool in subject.tools.items():
        yield from _of_tool(subject, key, tool, any_args)
    shared = subject.manifest.data.get("defaults", {}).get("fail_when")
    for place, value, is_condition in _failure_parts(shared):
        facts = {"is_condition": is_condition, "is_shared": True, "fields": {"args": any_args}}
        yield from _each(("defaults", *place), value, _AFTER, **facts)


def _of_tool(subject: Subject, key: str, tool: Tool, any_args: Collection[str]) -> Iterator[Slot]:
    entry, args = subject.entry(key), _args(tool)

    def each(steps: DataPath, value: Any, names: Collection[str], **facts: Any) -> Iterator[Slot]:
        path = subject.at(key, *steps)
        is_default = path[0] == "defaults"
        fields = {"args": any_args if is_default else args} | facts.pop("fields", {})
        is_shared = is_default or "file" in facts
        return _each(path, value, names, fields=fields, is_shared=is_shared, **facts)

    for name, param in tool.params.items():
        if param.lookup:
            yield from each(("params", name, "lookup", "args"), param.lookup.args, _BEFORE)
        if param.fixed:
            yield from each(("params", name, "value"), param.value, _BEFORE, reads_variables=True)
    if tool.summary == entry.get("summary"):
        yield from each(("summary",), tool.summary, _AFTER)
    else:
        yield from each(("template",), tool.summary, _AFTER, file=entry["template"])
    own = subject.manifest.data["tools"][key].get("fail_when")
    for place, value, is_condition in _failure_parts(own):
        yield from each(place, value, _AFTER, is_condition=is_condition)
    if (paging := entry.get("paginate") or {}).get("next") != "link":
        fields = {"args": [*args, *filter(None, [paging.get("param")])]}
        yield from each(
            ("paginate", "next"), paging.get("next"), _AFTER, is_computed=True, fields=fields
        )
    yield from each(("confirm",), tool.confirm, ("args", "caller"))
    wait = entry.get("wait", {})
    yield from each(("wait", "until"), wait.get("until"), _AFTER, is_condition=True)
    yield from each(("wait", "args"), wait.get("args"), _AFTER)
    steps = entry.get("steps", {})
    for index, (name, step) in enumerate(steps.items()):
        names = (*_BEFORE, "steps", "answers")
        fields = dict.fromkeys(("steps", "answers"), list(steps)[:index])
        yield from each(
            ("steps", name, "if"), step.get("if"), names, is_condition=True, fields=fields
        )
        yield from each(("steps", name, "args"), step.get("args"), names, fields=fields)


def _args(tool: Tool) -> list[str]:
    return [name for name, param in tool.params.items() if not param.fixed]


def _failure_parts(fail_when: Any) -> Iterator[tuple[DataPath, Any, bool]]:
    for place, failure in listed(("fail_when",), fail_when):
        for part in ("if", "message", "hint"):
            yield (*place, part), failure.get(part), part == "if"


def _each(path: DataPath, value: Any, names: Collection[str], **facts: Any) -> Iterator[Slot]:
    return (Slot(place, text, names, **facts) for place, text in strings(path, value))


_LONE = re.compile(r"\{\{((?!\}\}).)*\}\}\n?", re.DOTALL)
_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *((?:args|context|data|steps)\.[\w.\[\]]+) *\}")
# `$NAME` as a shell has it, though not as GraphQL does; or a `${` that opens no variable.
_BAD_VARIABLE = re.compile(r"^(?:\w+ )?\$[A-Z][A-Z0-9_]+(?:/|$)|\$\{(?!\{)")


@rule(
    "invalid-template",
    "error",
    within="tool",
    example="""
    - summary: "{{ data | lenght }} orders"
    + summary: "{{ data | length }} orders"
    """,
)
def invalid_template(subject: Subject) -> Iterator[Finding]:
    """An expression has a syntax error, or a name, filter or test that does not exist there."""
    for slot in slots(subject):
        for problem in _analysed(slot.text, tuple(slot.names), subject.filters).problems:
            sees = (
                f" Here an expression sees {', '.join(slot.names)}."
                if problem.is_stray_name
                else ""
            )
            yield _within(slot, problem.line, problem.message + sees, problem.unknown)


@rule(
    "unknown-field",
    "error",
    within="tool",
    example="""
      params:
        since: {type: string, format: date, description: The first day.}
    - summary: "{{ data | length }} orders since {{ args.sinse }}"
    + summary: "{{ data | length }} orders since {{ args.since }}"
    """,
)
def unknown_field(subject: Subject) -> Iterator[Finding]:
    """An expression reads an argument that the tool lacks, or a step that has not run yet.

    A `template`, or what `defaults` holds, may test for one, as in `{% if args.title %}`.
    """
    for slot in slots(subject):
        for root, name, line in slot.analysis.fields:
            known = slot.fields.get(
                root, ("name", "groups", "claims") if root == "caller" else None
            )
            if known is None or name in known or (slot.is_shared and slot.tests(name)):
                continue
            has = f" Here `{root}` has {', '.join(known) or 'no fields'}."
            message = f"There is no `{root}.{name}`.{did_you_mean(name, known) or has}"
            yield _within(slot, line, message, f"{root}.{name}")


@rule(
    "not-an-expression",
    "error",
    within="tool",
    example="""
    - fail_when: {if: data.errcode != 0}
    + fail_when: {if: "{{ data.errcode != 0 }}"}
    """,
)
def not_an_expression(subject: Subject) -> Iterator[Finding]:
    """What should be computed is plain text: a condition, `next`, a token, or `{data.id}`."""
    for slot in slots(subject):
        if found := _SINGLE_BRACES.search(slot.text):
            message = f"`{found[0]}` is taken as it is. Write {{{{ {found[1]} }}}}."
            yield _within(slot, slot.text.count("\n", 0, found.start()) + 1, message, found[0])
            continue
        if not is_template(slot.text):
            is_wrong = slot.is_condition or slot.is_computed
        else:
            is_mixed = "{%" not in slot.text and not _LONE.fullmatch(slot.text)
            is_wrong = slot.is_condition and is_mixed
        if is_wrong and not slot.analysis.problems:
            inner = " ".join(re.sub(r"\{\{|\}\}", " ", slot.text).split())
            effect = "is text, so it is always true" if slot.is_condition else "is taken as it is"
            yield Finding(slot.path, f'This {effect}. Write "{{{{ {inner} }}}}".')


@rule(
    "not-expanded",
    "error",
    within="params",
    example="""
    - shop: {type: string, default: "${SHOP_ID}", description: The shop.}
    + shop: {value: "${SHOP_ID}"}
    """,
)
def not_expanded(subject: Subject) -> Iterator[Finding]:
    """A variable or an expression stands where it stays plain text."""
    texts = [(slot.path, slot.text) for slot in slots(subject) if not slot.reads_variables]
    for key, tool in subject.tools.items():
        entry = subject.entry(key)
        fixed = [*strings(subject.at(key, "errors"), entry.get("errors"))]
        for name, param in tool.params.items():
            place = subject.at(key, "params", name, "default")
            fixed += strings(place, param.schema.get("default"))
        for path, text in fixed:
            if is_template(text):
                message = "No expression is computed here. `value` and `fail_when` take one."
                yield Finding(path, message)
        texts += fixed
    for path, text in texts:
        for name in variable_names(text)[:1]:
            message = f"${{{name}}} is read only in `base_url`, `auth`, `headers` and `value`."
            yield Finding(path, message, quote=f"${{{name}")


@rule(
    "invalid-variable",
    "error",
    within="manifest",
    example="""
    - auth: {type: bearer, token: $SHOP_TOKEN}
    + auth: {type: bearer, token: "${SHOP_TOKEN}"}
    """,
)
def invalid_variable(subject: Subject) -> Iterator[Finding]:
    """A variable is spelled in a way that is not read, so it would be sent as it is."""
    for slot in slots(subject):
        if slot.reads_variables and _BAD_VARIABLE.search(VARIABLE.sub("-", slot.text)):
            message = "Write a variable as ${NAME} or ${NAME:-fallback}, and a plain `${` as `$${`."
            yield Finding(slot.path, message)


@rule(
    "invalid-select",
    "error",
    within="tool",
    example="""
    - select: "orders[].{id, total}"
    + select: "orders[].{id: id, total: total}"
    """,
)
def invalid_select(subject: Subject) -> Iterator[Finding]:
    """`select` is not a JMESPath expression. A filter that compares two fields is a warning."""
    for key, tool in subject.tools.items():
        if tool.select:
            yield from _select_faults(subject.at(key, "select"), tool.select)


def _select_faults(path: DataPath, source: str) -> Iterator[Finding]:
    import jmespath
    from jmespath.functions import Functions

    try:
        nodes: list[Any] = [jmespath.compile(source).parsed]
    except (ValueError, RecursionError) as error:
        if is_template(source) or source.startswith("$"):
            message = "`select` is JMESPath, such as `orders[].id`, with no `{{ }}` or `$`."
        elif not source.isascii() and '"' not in source:
            message = 'In JMESPath, a name that is not ASCII needs quotes: `data."订单"`.'
        else:
            cause = re.split(r",? for expression|:?\n", str(error))[0]
            message = f"Not JMESPath: {cause.removeprefix('Invalid jmespath expression: ')}."
        yield Finding(path, message)
        return
    known = Functions.FUNCTION_TABLE
    for node in nodes:
        nodes += (child for child in node["children"] if isinstance(child, dict))
        match node:
            case {"type": "function_expression", "value": name} if name not in known:
                message = f"JMESPath has no function `{name}`.{did_you_mean(name, known)}"
                yield Finding(path, message, quote=name)
            case {"value": "eq" | "ne", "children": [{"type": "field"}, {"type": "field"} as last]}:
                name = last["value"]
                literal = f"`{name}`" if name in ("true", "false", "null") else f"'{name}'"
                advice = f"For the value, write {literal}."
                message = f"This compares with a field named {name}. {advice}"
                yield Finding(path, message, quote=name, severity="warning")


def _within(slot: Slot, line: int, message: str, quote: str) -> Finding:
    if slot.file:
        return Finding(slot.path, f"In {slot.file}, line {line}: {message}")
    lines = slot.text.splitlines()
    return Finding(slot.path, message, quote=quote or "".join(lines[line - 1 : line]).strip())
