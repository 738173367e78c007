"""Carry out a checked and approved call, whatever kind of tool it is."""

from importlib import import_module

from reach_manifest.core.result import Answer
from reach_manifest.core.tool import Builtin, Function, Http, Script, Steps
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.fail_when import declared_failure

# The module whose `run(context)` carries out each kind of action, imported when first needed.
_RUNNERS = {
    Http: "http",
    Function: "actions.function",
    Script: "actions.script",
    Steps: "actions.steps",
}
_BUILTINS = {"calculate": "actions.calculate", "search_knowledge": "actions.knowledge"}


async def run(context: CallContext) -> Answer:
    """The tool's answer, or a `Failure`."""
    action = context.tool.action
    module = _BUILTINS[action.name] if isinstance(action, Builtin) else _RUNNERS[type(action)]
    runner = import_module(f"reach_manifest.{module}").run
    with context.expression_errors():
        answer: Answer = await runner(context)
        if isinstance(action, Http):  # each of its pages has been judged already
            return answer
        if failure := declared_failure(context, answer, is_change=context.is_change):
            raise failure
    return answer
