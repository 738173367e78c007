"""Run a declared chain of tools, each step through the whole pipeline."""

from typing import Any

from reach_manifest import expressions
from reach_manifest.core.result import NEXT_STEPS, Answer, Call, Failure, Result
from reach_manifest.core.tool import Step, Steps
from reach_manifest.runtime.context import Invocation


async def run(invocation: Invocation) -> Answer:
    chain = invocation.tool.action
    assert isinstance(chain, Steps)
    data: dict[str, Any] = {}
    done: list[Step] = []
    notes: list[str] = []
    for step in chain.steps:
        try:
            result = await _run_step(invocation, step, data)
        except Failure as failure:
            raise _stopped(invocation, step, failure, done, data) from None
        data[step.name] = result.data if result else None
        if result:
            done.append(step)
            notes += (f"{step.name}: {repair}" for repair in result.repairs if repair.notable)
            notes += (f"{step.name}: {caveat}" for caveat in result.caveats)
    return Answer(data=data, notes=tuple(notes))


async def _run_step(invocation: Invocation, step: Step, earlier: dict[str, Any]) -> Result | None:
    """None for a step whose condition does not hold."""
    scope = invocation.scope() | {"steps": earlier}
    with invocation.blaming_the_manifest():
        if step.condition and not invocation.probe(step.condition, scope):
            return None
        arguments = expressions.evaluate(step.args, scope, clock=invocation.clock)
    result = await invocation.call_step(Call(tool=step.tool, arguments=arguments))
    if result.error:
        raise Failure(result.error.kind, result.error.message, result.error.hint)
    return result


def _stopped(
    invocation: Invocation, step: Step, failure: Failure, done: list[Step], data: dict[str, Any]
) -> Failure:
    so_far = f" Already done: {', '.join(earlier.name for earlier in done)}." if done else ""
    message = f"The step {step.name} failed.{so_far}\n{failure.message}"
    if not (changed := {earlier.name: data[earlier.name] for earlier in done if earlier.changes}):
        return Failure(failure.kind, message, failure.hint)
    hint = f"Do not call {invocation.tool.name} again: that would repeat {', '.join(changed)}."
    # The usual hints say that nothing was done, or to call again.
    is_usual = failure.hint == NEXT_STEPS[failure.kind] and failure.kind != "outcome_unknown"
    hint = f"{hint} Tell the user what was done." if is_usual else f"{failure.hint} {hint}"
    return Failure(failure.kind, message, hint, data=changed)
