"""Carry out a checked and approved call, whatever kind of tool it is."""

from importlib import import_module

from reach_manifest.core.result import Answer
from reach_manifest.core.tool import Builtin, Function, Http, Script, Steps
from reach_manifest.runtime.context import Invocation
from reach_manifest.runtime.fail_when import declared_failure

# The module whose `run(invocation)` carries out each kind of action, imported when first needed.
_RUNNERS = {
    Http: "http",
    Function: "actions.function",
    Script: "actions.script",
    Steps: "actions.steps",
}
_BUILTINS = {"calculate": "actions.calculate", "search_knowledge": "actions.knowledge"}


async def run(invocation: Invocation) -> Answer:
    """The tool's answer, or a `Failure`."""
    action = invocation.tool.action
    module = _BUILTINS[action.name] if isinstance(action, Builtin) else _RUNNERS[type(action)]
    runner = import_module(f"reach_manifest.{module}").run
    with invocation.blaming_the_manifest():
        answer: Answer = await runner(invocation)
        if not isinstance(action, Http) and (failure := declared_failure(invocation, answer)):
            raise failure
    return answer
