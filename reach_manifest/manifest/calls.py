"""Link the tools that call other tools: through `steps`, `wait` or a `lookup`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from msgspec import structs

from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.tool import (
    EFFECTS,
    Http,
    Param,
    Step,
    Steps,
    Tool,
)
from reach_manifest.manifest.build import public_name
from reach_manifest.manifest.source import Manifest


def link_calls(manifests: Sequence[Manifest]) -> None:
    """Give each `call` its tool's public name, and report those that name none."""
    tools = {tool.name: tool for manifest in manifests for tool in manifest.tools.values()}
    for manifest in manifests:
        for key, tool in manifest.tools.items():
            if isinstance(tool.action, Http) and tool.action.wait:
                tools[tool.name] = manifest.tools[key] = _with_poll(manifest, key, tools)
            if tool.lookups:
                tools[tool.name] = manifest.tools[key] = _with_lookups(manifest, key, tools)
    _link_chains(manifests, tools)


def _link_chains(manifests: Sequence[Manifest], tools: dict[str, Tool]) -> None:
    """A chain also takes on its steps' effect and their need of approval."""
    chains = {
        tool.name: (manifest, key, _known_steps(manifest, key, tool.action, tools))
        for manifest in manifests
        for key, tool in manifest.tools.items()
        if isinstance(tool.action, Steps)
    }
    calls = {name: {s.tool for s in steps} & chains.keys() for name, (*_, steps) in chains.items()}
    try:
        innermost_first = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        manifest, key, _ = chains[cycle[0]]
        message = f"These steps call themselves: {' → '.join(cycle)}."
        manifest.report(("tools", key, "steps"), "cyclic-steps", message, at_key=True)
        return
    for name in innermost_first:
        manifest, key, steps = chains[name]
        called = [tools[step.tool] for step in steps]
        steps = tuple(replace(step, changes=tools[step.tool].effect != "read") for step in steps)
        chain = replace(tools[name], action=Steps(steps))
        tools[name] = manifest.tools[key] = _inherit(chain, called)


def _known_steps(
    manifest: Manifest, key: str, chain: Steps, tools: dict[str, Tool]
) -> tuple[Step, ...]:
    return tuple(
        replace(step, tool=called.name)
        for step in chain.steps
        if (called := _called(manifest, ("tools", key, "steps", step.name), step.tool, tools))
    )


def _with_poll(manifest: Manifest, key: str, tools: dict[str, Tool]) -> Tool:
    tool = manifest.tools[key]
    http = tool.action
    assert isinstance(http, Http)
    if not (http.wait and http.wait.call):
        return tool
    poll = _called_read(manifest, ("tools", key, "wait"), http.wait.call, tools)
    return replace(tool, action=replace(http, wait=structs.replace(http.wait, call=poll)))


def _with_lookups(manifest: Manifest, key: str, tools: dict[str, Tool]) -> Tool:
    tool, lookups = manifest.tools[key], []
    for param in tool.lookups:
        assert param.lookup
        path = ("tools", key, "params", param.name, "lookup")
        call = _called_read(manifest, path, param.lookup.call, tools)
        lookups.append(replace(param, lookup=structs.replace(param.lookup, call=call)))
    params = {**tool.params} | {param.name: param for param in lookups}
    return replace(tool, lookups=_in_order(lookups), params=params)


def _in_order(lookups: list[Param]) -> tuple[Param, ...]:
    """One that reads another's id, as a list reads its board's, comes after it."""
    by_name = {param.name: param for param in lookups}
    needs = {
        name: [other for other in by_name if other != name and _reads(param, other)]
        for name, param in by_name.items()
    }
    try:
        return tuple(by_name[name] for name in TopologicalSorter(needs).static_order())
    except CycleError:  # one of them must then be given as an id
        return tuple(lookups)


def _reads(param: Param, argument: str) -> bool:
    return bool(re.search(rf"\bargs\.{re.escape(argument)}\b", str(param.lookup)))


def _called(manifest: Manifest, path: DataPath, name: str, tools: dict[str, Tool]) -> Tool | None:
    """The tool that a `call` names: one of the same manifest, or else another's."""
    tool = tools.get(public_name(manifest, name) if name in manifest.tools else name)
    if tool is None and name not in manifest.broken:
        message = f"There is no tool `{name}`.{did_you_mean(name, tools)}"
        manifest.report((*path, "call"), "unknown-step", message)
    return tool


def _called_read(manifest: Manifest, path: DataPath, name: str, tools: dict[str, Tool]) -> str:
    """The public name of a tool that runs unasked, and so must be a plain read."""
    if (tool := _called(manifest, path, name, tools)) is None:
        return name
    action = tool.action
    polls = isinstance(action, Http) and action.wait and action.wait.call
    if tool.effect != "read" or tool.needs_approval:
        message = f"`{name}` must be a read that needs no approval, since it is called unasked."
        manifest.report((*path, "call"), "conflicting-keys", message)
    elif isinstance(action, Steps) or polls:
        message = f"`{name}` calls other tools itself. Name the one that answers."
        manifest.report((*path, "call"), "conflicting-keys", message)
    return tool.name


def _inherit(chain: Tool, called: list[Tool]) -> Tool:
    effect = max((tool.effect for tool in (chain, *called)), key=EFFECTS.index)
    # A chain may waive the approval that its steps need by default, never one that they insist on.
    insists = any(tool.approval == "required" for tool in (chain, *called))
    by_default = effect != "read" or any(tool.needs_approval for tool in called)
    return replace(
        chain,
        effect=effect,
        approval="required" if insists else chain.approval,
        needs_approval=insists or (chain.approval is None and by_default),
    )
