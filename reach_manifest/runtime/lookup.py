"""`lookup`: turn the names that a model gives into the ids that the API wants.

The model's schema lets such a parameter be any text, so repair leaves a name alone. This stage
then looks it up, and checks the outcome against the parameter's own schema.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from reach_manifest import expressions, repair
from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import nearest
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.result import Call, Failure, Repair
from reach_manifest.core.rows import list_paths, rows_at
from reach_manifest.core.rules import Lookup
from reach_manifest.core.text import echo, first_few, narrow
from reach_manifest.core.tool import Param, Tool
from reach_manifest.runtime.context import NOT_SET_UP, CallContext

_MOST_CANDIDATES = 10
_MOST_DEPTH = 8
_PEOPLE = re.compile(
    "(?i)user|member|people|person|account|assignee|author|contact|owner|reviewer|team|用户|成员"
)


def pending(context: CallContext) -> Iterator[tuple[Param, list[str]]]:
    """Each parameter that was given names, with those names. A valid value is none."""
    for param in context.tool.lookups:
        given = context.arguments.get(param.name)
        items: list[Any] = given if isinstance(given, list) else [given]
        is_id = partial(
            repair.accepts,
            _exact(context.tool, param),
            param.name,
            settings=context.settings,
            as_item=isinstance(given, list),
        )
        if names := [item for item in items if isinstance(item, str) and not is_id(item)]:
            yield param, names


async def resolve(context: CallContext) -> None:
    """Put an id in place of each name, or raise the `Failure` that lists the candidates."""
    for param, names in [*pending(context)]:
        assert param.lookup
        with context.expression_errors():
            ids = _ids_by_name(await _rows(context, param.lookup), param.lookup)
        _settle(context, param, names, ids)


def _settle(
    context: CallContext, param: Param, names: list[str], ids: dict[str, list[Any]]
) -> None:
    """Replace the names in one argument, and check it against the id's own schema."""
    found = {name: id for name in names if (id := _id_of(param, name, ids)) is not None}
    value = expressions.map_strings(context.arguments[param.name], lambda t: found.get(t, t))
    try:  # text that is no name may still be read as an id, as "7" is
        exact, repairs = repair.check(
            _exact(context.tool, param), {param.name: value}, context.settings
        )
    except repair.InvalidArguments as refusal:
        unmatched = [problem.given for problem in refusal.problems if problem.given in names]
        raise (_no_match(param, unmatched[0], ids) if unmatched else refusal) from None
    for name, id in found.items():
        said = f"looked up {_quoted(name)} as {jsondata.dumps(id)}"
        context.repairs += (
            Repair(path=param.name, given=name, value=id, message=said, notable=True),
        )
    context.repairs += tuple(_as_id(param, each, ids) for each in repairs)
    context.checked, context.arguments = (context.checked or {}) | exact, context.arguments | exact


def _as_id(param: Param, read: Repair, ids: dict[str, list[Any]]) -> Repair:
    """Report text that named no row and was read as a number, or refuse it unless it is digits.

    "four" and "2.0" are more likely names that no row has than the ids 4 and 2.
    """
    assert param.exact_schema is not None
    schemas = (param.exact_schema, param.exact_schema.get("items", {}))
    if not isinstance(read.given, str) or not isinstance(read.value, int | float):
        return read
    if any(read.given in schema.get("aliases", ()) for schema in schemas):
        return read
    if not re.fullmatch("#?[0-9]+", narrow(read.given)):
        raise _no_match(param, read.given, ids)
    said = f"nothing is named {_quoted(read.given)}, so it was taken as an id"
    return replace(read, message=said, notable=True)


def _quoted(name: str) -> str:
    return jsondata.dumps(echo(name, 80))


def _exact(tool: Tool, param: Param) -> Tool:
    """The tool with only this parameter, under the schema that the manifest gave it."""
    key = "exact", param.name
    if key not in tool.cache:
        assert param.exact_schema is not None
        tool.cache[key] = replace(
            tool, params={param.name: replace(param, schema=param.exact_schema)}
        )
    exact: Tool = tool.cache[key]
    return exact


async def _rows(context: CallContext, rule: Lookup) -> list[Any]:
    """The rows of every page of the lookup's call."""
    depth, outer = 0, context
    while outer.parent:
        depth, outer = depth + 1, outer.parent
    if depth > _MOST_DEPTH:
        raise Failure("tool_failed", f"The lookups of {rule.call} lead to one another.", NOT_SET_UP)
    arguments = expressions.evaluate(rule.args, context.scope(), clock=context.clock)
    child = context.child(Call(tool=rule.call, arguments=arguments), is_step=True, all_pages=True)
    result = await context.perform(child)
    if error := result.error:
        message = f"Nothing was done, because a name could not be looked up. {error.message}"
        raise Failure(
            error.kind, message, f"Give the id in its place, if you know it. If not: {error.hint}"
        )
    paths = list_paths(result.data)
    if child.answer and child.answer.rows and child.answer.rows.path in paths:
        paths = [child.answer.rows.path]
    lists = [rows for path in paths if (rows := rows_at(result.data, path))]
    if len(lists) > 1 or (result.data and not paths):
        raise expressions.ExpressionError(f"`lookup` needs {rule.call} to give one list of rows.")
    return lists[0] if lists else []


def _ids_by_name(rows: list[Any], rule: Lookup) -> dict[str, list[Any]]:
    from reach_manifest.expressions.query import select

    ids: dict[str, list[Any]] = {}
    for name, id in select(f"[*].[{rule.match}, {rule.value}]", rows):
        if name is not None and id is not None:
            ids.setdefault(as_text(name), []).append(id)
    if rows and not ids:
        raise expressions.ExpressionError(
            f"no row of {rule.call} has `{rule.match}` and `{rule.value}`."
        )
    return ids


def _id_of(param: Param, name: str, ids: dict[str, list[Any]]) -> Any:
    """The one id that a name stands for, or None. Raises if it could be several."""
    assert param.lookup
    # People write #general and @mei, but a message for @mei must not go to the channel #mei.
    signs = "#@" if _PEOPLE.search(f"{param.name} {param.lookup.call}") else "#"
    names = repair.match_names(name, ids) or repair.match_names(name.lstrip(signs), ids)
    found = {jsondata.dumps(id): (each, id) for each in names for id in ids[each]}
    if len(found) > 1:
        shown = first_few(
            [f"{text} ({echo(n, 60)})" for text, (n, _) in found.items()], _MOST_CANDIDATES
        )
        message = f"{param.name}: {_quoted(name)} could be any of {shown}."
        raise Failure("invalid_arguments", message, "Give the id, or ask the user which is meant.")
    return next((id for _, id in found.values()), None)


def _no_match(param: Param, name: str, ids: dict[str, list[Any]]) -> Failure:
    likeliest_first = dict.fromkeys([*nearest(name, ids, limit=_MOST_CANDIDATES), *ids])
    shown = first_few([_quoted(each) for each in likeliest_first], _MOST_CANDIDATES)
    message = f"{param.name}: nothing is named {_quoted(name)}."
    message += f" The names are {shown}." if ids else " There are none to choose from."
    return Failure(
        "invalid_arguments", message, "Use one only if it is what the user means; otherwise ask."
    )
