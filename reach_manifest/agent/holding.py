"""Calls that wait for approval. They are repaired now, since "yesterday" changes at midnight."""

from collections.abc import Sequence
from dataclasses import replace

from reach_manifest.catalog import Catalog
from reach_manifest.core.result import Call, Result


def is_change(catalog: Catalog, call: Call) -> bool:
    tool = catalog.box.tools.get(catalog.resolve(call).tool)
    return tool is not None and tool.effect != "read"


def hold(catalog: Catalog, calls: Sequence[Call], first: Result) -> tuple[list[Call], list[Call]]:
    """The calls as they are to be run, and those of them that need a decision, as tools' own."""
    waiting, pending = [], []
    for call, checked in zip(calls, [first, *(_check(catalog, c) for c in calls[1:])], strict=True):
        if checked is None:
            waiting.append(call)  # it fails in its turn, and the model is told why
            continue
        tool, arguments = catalog.box.tools[checked.tool], checked.arguments
        real = replace(call, tool=tool.name, arguments=arguments, repairs=checked.repairs)
        wrapped = {"name": tool.name, "arguments": arguments}
        waiting.append(
            replace(real, tool=call.tool, arguments=wrapped) if catalog.searches else real
        )
        if tool.needs_approval:
            pending.append(replace(real, effect=tool.effect, caller=catalog.box.settings.caller))
    return waiting, pending


def as_asked(catalog: Catalog, call: Call, result: Result) -> Result:
    """The result under its real tool's name."""
    if (real := catalog.resolve(call)) is not call:
        return replace(result, tool=real.tool, arguments=result.arguments.get("arguments", {}))
    return result


def _check(catalog: Catalog, call: Call) -> Result | None:
    real = catalog.resolve(call)
    if call.cut_off or (catalog.searches and real is call):
        return None
    checked = catalog.box.check(real.tool, real.arguments)
    return replace(checked, repairs=call.repairs + checked.repairs) if checked.ok else None
