"""Run a declared chain of tools, each step through the whole pipeline."""

from typing import Any

from reach_manifest import expressions
from reach_manifest.core.result import Answer, Call, Failure, Result, caveat
from reach_manifest.core.tool import Step, Steps
from reach_manifest.runtime.context import CallContext


async def run(context: CallContext) -> Answer:
    chain = context.tool.action
    assert isinstance(chain, Steps)
    data: dict[str, Any] = {}
    done: list[Step] = []
    notes: list[str] = []
    for step in chain.steps:
        try:
            result = await _run_step(context, step, data)
        except Failure as failure:
            raise _stopped(context, step, failure, done, data) from None
        data[step.name] = result.data if result else None
        if result:
            done.append(step)
            notes += (f"{step.name}: {repair}" for repair in result.repairs if repair.notable)
            notes += (f"{step.name}: {caveat}" for caveat in result.caveats)
    return Answer(data=data, notes=tuple(map(caveat, notes)))


async def _run_step(context: CallContext, step: Step, earlier: dict[str, Any]) -> Result | None:
    """None for a step whose condition does not hold."""
    scope = context.scope() | {"steps": earlier}
    with context.expression_errors():
        if step.condition and not context.probe(step.condition, scope):
            return None
        arguments = expressions.evaluate(step.args, scope, clock=context.clock)
    child = context.child(Call(tool=step.tool, arguments=arguments), is_step=True)
    result = await context.perform(child)
    if error := result.error:
        has_own_hint = child.failure is None or child.failure.has_own_hint
        raise Failure(error.kind, error.message, error.hint if has_own_hint else "")
    return result


def _stopped(
    context: CallContext, step: Step, failure: Failure, done: list[Step], data: dict[str, Any]
) -> Failure:
    so_far = f" Already done: {', '.join(earlier.name for earlier in done)}." if done else ""
    message = f"The step {step.name} failed.{so_far}\n{failure.message}"
    if not (changed := {earlier.name: data[earlier.name] for earlier in done if earlier.changes}):
        return Failure(failure.kind, message, failure.hint if failure.has_own_hint else "")
    hint = f"Do not call {context.tool.name} again: that would repeat {', '.join(changed)}."
    # The usual hints say that nothing was done, or to call again.
    is_usual = not failure.has_own_hint and failure.kind != "outcome_unknown"
    hint = f"{hint} Tell the user what was done." if is_usual else f"{failure.hint} {hint}"
    return Failure(failure.kind, message, hint, data=changed)
