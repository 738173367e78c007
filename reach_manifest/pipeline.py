"""A call from start to end: repair, look up, approve, execute, render and audit.

Each public coroutine takes a new `CallContext` and gives its `Result`. A stage that cannot go on
raises `Failure`, which becomes that result here.
"""

import time
from asyncio import CancelledError
from dataclasses import replace
from functools import partial
from math import inf

from reach_manifest import actions, expressions, repair
from reach_manifest.core import jsondata
from reach_manifest.core.caller import owner_of
from reach_manifest.core.config import Settings
from reach_manifest.core.drivers import BLOCKING, Driver, Runner, block
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.secrets import (
    Secret,
    likely_secrets,
    password_fields,
    secret_values,
    values_under,
)
from reach_manifest.core.tool import SKIP_ROWS, Http
from reach_manifest.render.results import failed, repair_lines, result_of, succeeded
from reach_manifest.runtime import Runtime, approval, lookup, tracing
from reach_manifest.runtime.approval import Approval, Asked
from reach_manifest.runtime.context import CallContext, Stages
from reach_manifest.runtime.index import ToolIndex

_UNASKED = Approval()


def new_context(
    call: Call,
    tools: ToolIndex,
    settings: Settings,
    runtime: Runtime,
    driver: Driver,
    known: Approval | None = None,
) -> CallContext:
    return CallContext(
        call=call,
        tools=tools,
        settings=settings,
        runtime=runtime,
        driver=driver,
        perform=perform,
        approval=known or _UNASKED,
    )


async def perform(context: CallContext, stages: Stages | None = None) -> Result:
    """Run a call, with a span around it and an audit record however it ends.

    `stages` takes the place of the usual ones, for a tool that the catalog answers itself.
    """
    audit = context.runtime.audit
    with tracing.tool_span(context.call) as finish_span:
        try:
            result = await outcome(context, stages or _stages)
        except (Exception, CancelledError) as error:
            ending = "crashed" if isinstance(error, Exception) else "cancelled"
            await audit.finish(context, ending, None, context.driver)
            raise
        except BaseException:  # Ctrl-C, or being closed, after which nothing may be awaited
            block(audit.finish(context, "cancelled", None, BLOCKING))
            raise
        finish_span(result)
    ending = "asked" if isinstance(context.failure, Asked) else result.outcome
    await audit.finish(context, ending, result, context.driver)
    return result


async def check(context: CallContext) -> Result:
    """Repair and validate a call, and send nothing."""
    return await outcome(context, _check_only)


async def prepare(context: CallContext) -> Result:
    """Check a call and look its names up, which is all that comes before its approval."""
    return await outcome(context, partial(_check_only, looks_up=True))


async def preview(context: CallContext) -> Result:
    """Show the request that a call would send."""
    return await outcome(context, _preview)


MODES: dict[str, Stages] = {each.__name__: each for each in (perform, check, prepare, preview)}


async def refuse(context: CallContext, failure: Failure, *, audited: bool = True) -> Result:
    """End a call that has failed outside these stages."""

    async def fail(_: CallContext) -> Result:
        raise failure

    return await (perform if audited else outcome)(context, fail)


async def outcome(context: CallContext, stages: Stages) -> Result:
    """Run some stages, and give their result or that of their failure."""
    settings = context.settings
    with expressions.bounded(settings.limits, settings.extensions):
        try:
            return await stages(context)
        except Failure as failure:
            return failed(context, failure)


async def _stages(context: CallContext) -> Result:
    check_call(context)
    await _look_up(context)
    await approval.approve(context)
    if context.settings.extensions.middleware:
        return await _Middleware(context).run()
    return await _execute(context)


def check_call(context: CallContext) -> None:
    """Find the call's tool and repair its arguments, or raise the `Failure` that refuses it."""
    call, tools = context.call, context.tools
    context.repairs = call.repairs  # those made before a pause for approval
    reachable = tools.all if context.is_step else tools.offered
    tool = tools.all.get(call.tool)
    if tool is None and context.is_step:  # to name it, or others like it, could reveal them
        raise Failure("denied", "A tool that this one needs has been left out.")
    if tool is None or (tool.name not in reachable and (tool.enabled or tool.hidden)):
        name, renamed = repair.find_tool(call.tool, reachable)
        tool = reachable[name]
        context.repairs += renamed
    context.found = tool
    if not tool.enabled:
        raise Failure("denied", f"{tool.name} is turned off.")
    if call.cut_off:
        hint = "Nothing was done. Make the call again, with shorter arguments if you can."
        raise Failure("invalid_arguments", "The call was cut off before its end.", hint)
    _check_arguments(context, call.arguments)
    if given := context.settings.context:
        context.secrets.add(*(value for value in given.values() if isinstance(value, Secret)))
        for value in secret_values(given, likely_secrets(tool)):
            context.secrets.add_if_named("secret", value)


def _check_arguments(context: CallContext, given: object) -> None:
    tool = context.tool
    context.checked, repairs = repair.check(tool, given, context.settings)
    context.arguments = tool.defaults | context.checked
    context.repairs += repairs
    if is_password := password_fields(tool):
        context.secrets.add(*values_under(context.checked, is_password))


async def _look_up(context: CallContext) -> None:
    if context.tool.lookups:
        await lookup.resolve(context)


class _Middleware:
    """A call's way through the program's middleware, of which the first is the outermost."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._attempts: list[CallContext] = []  # a context each, since they may run at once
        self._results: list[tuple[Result, CallContext]] = []

    async def run(self) -> Result:
        context = self._context
        try:
            result = await context.driver.around(partial(self._proceed, 0, context.checked_call()))
        except Failure as failure:
            if context.is_change and any(made.ok for made, _ in self._results):
                message = f"The change was made. {failure.message}"
                raise Failure(failure.kind, message, "Do not repeat it.") from None
            raise
        unchanged = next((attempt for made, attempt in self._results if made is result), None)
        if attempt := unchanged or next(reversed(self._attempts), None):
            context.adopt(attempt)
        # The data is kept for reading later only if no middleware has altered or withheld it.
        if unchanged and result.truncated and context.keeper and context.answer:
            return await succeeded(context, context.answer)
        return replace(result, id=context.call.id)  # it may be an earlier call's, from a cache

    async def _proceed(self, depth: int, call: Call, run: Runner) -> Result:
        middleware = self._context.settings.extensions.middleware
        if depth < len(middleware):
            result = await middleware[depth](call, partial(self._proceed, depth + 1, run=run))
            if not isinstance(result, Result):
                raise TypeError(f"middleware must give a Result, not {type(result).__name__}")
            return result
        if call.tool != self._context.tool.name:
            raise ValueError("middleware may change a call's arguments, but not its tool")
        if self._context.is_change and self._attempts:
            raise RuntimeError("middleware may proceed with a change only once")
        self._attempts.append(attempt := replace(self._context, keeper=None, _id=self._context.id))
        made: Result = await run(outcome(attempt, partial(self._execute, call)))
        self._results.append((made, attempt))
        return made

    @staticmethod
    async def _execute(call: Call, context: CallContext) -> Result:
        if call.arguments != context.checked:
            _check_arguments(context, call.arguments)
            await _look_up(context)
        return await _execute(context)


async def _execute(context: CallContext) -> Result:
    tool, runtime = context.tool, context.runtime
    if tool.rate_limits:
        await runtime.rates.spend(tool, owner_of(context.settings.caller), context.driver)
    await approval.redeem(context)
    if context.is_change:
        runtime.audit.announce(context)
    seconds = tool.timeout or context.settings.limits.call_seconds
    if context.all_pages and SKIP_ROWS in tool.params and context.deadline < inf:
        seconds = inf  # hundreds of pages may take all the time that the parent has
    context.deadline = time.monotonic() + seconds
    if context.parent:
        context.deadline = min(context.deadline, context.parent.deadline)
    return await succeeded(context, await actions.run(context))


async def _check_only(context: CallContext, *, looks_up: bool = False) -> Result:
    check_call(context)
    if looks_up:
        await _look_up(context)
    names = _still_to_look_up(context)
    text = "\n".join((f"{repair_lines(context)}The arguments are valid.", *names))
    return replace(result_of(context, text, caveats=names), arguments=context.checked or {})


def _still_to_look_up(context: CallContext) -> tuple[str, ...]:
    return tuple(
        f"{param.name}: {jsondata.dumps(name)} is still to be looked up."
        for param, names in lookup.pending(context)
        for name in names
    )


async def _preview(context: CallContext) -> Result:
    check_call(context)
    if not isinstance(context.tool.action, Http):
        said = f"{context.tool.name} sends no request of its own."
        return result_of(context, repair_lines(context) + said)
    from reach_manifest import http

    request = await http.preview(context)
    headers = "".join(f"\n{name}: {value}" for name, value in request["headers"].items())
    text = f"{request['method']} {request['url']}{headers}\n\n{request['body']}"
    names = _still_to_look_up(context)
    return result_of(context, "\n\n".join((text.rstrip(), *names)), data=request, caveats=names)
