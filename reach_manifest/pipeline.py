"""A call from start to end: repair, look up, approve, execute, render and audit.

Each public coroutine takes a new `CallContext` and gives its `Result`. A stage that cannot go on
raises `Failure`, which becomes that result here.
"""

import time
from asyncio import CancelledError
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from reach_manifest import actions, expressions, render, repair
from reach_manifest.core import jsondata
from reach_manifest.core.caller import owner_of
from reach_manifest.core.config import Settings
from reach_manifest.core.drivers import BLOCKING, Driver, Runner, block
from reach_manifest.core.result import Answer, Call, Failure, Note, NoteKind, Repair, Result
from reach_manifest.core.secrets import (
    MASK,
    Secret,
    Secrets,
    likely_secrets,
    password_fields,
    secret_values,
    sure_secrets,
    suspect_fields,
    values_under,
    without_issued_secrets,
    without_passwords,
)
from reach_manifest.core.text import clip
from reach_manifest.core.tool import SKIP_ROWS, Http
from reach_manifest.runtime import Runtime, approval, lookup, tracing
from reach_manifest.runtime.approval import Approval, Asked
from reach_manifest.runtime.context import CallContext, Stages
from reach_manifest.runtime.index import ToolIndex

_MOST_REPAIR_CHARS = 1_000
_MOST_ERROR_BODY_CHARS = 1_500
_UNASKED = Approval()
_MASKED = f"Secrets in the answer are shown as {MASK}."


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
            return _failed(context, failure)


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
    if (
        tool is None and context.is_step
    ):  # its name, and those like it, may be hidden from the caller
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
            return await _succeeded(context, context.answer)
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
    return await _succeeded(context, await actions.run(context))


async def _check_only(context: CallContext, *, looks_up: bool = False) -> Result:
    check_call(context)
    if looks_up:
        await _look_up(context)
    names = _still_to_look_up(context)
    text = "\n".join((f"{_repair_lines(context)}The arguments are valid.", *names))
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
        return result_of(context, _repair_lines(context) + said)
    from reach_manifest import http

    request = await http.preview(context)
    headers = "".join(f"\n{name}: {value}" for name, value in request["headers"].items())
    text = f"{request['method']} {request['url']}{headers}\n\n{request['body']}"
    names = _still_to_look_up(context)
    return result_of(context, "\n\n".join((text.rstrip(), *names)), data=request, caveats=names)


async def _succeeded(context: CallContext, answer: Answer) -> Result:
    heading, secrets = _repair_lines(context), context.secrets
    context.answer = answer
    show = partial(
        render.render,
        context.tool,
        scope=context.scope(),
        clock=context.clock,
        budget=context.settings.limits.text_chars - len(heading) - context.keeper_chars,
    )
    # Masked before it is rendered, since a secret that is cut in half can no longer be found.
    for_program = secrets.mask_data(answer.data)
    context.suspects = suspects = suspect_fields(for_program, context.tool)
    for_model = (
        without_issued_secrets(for_program, context.tool, suspects) if suspects else for_program
    )
    if for_model is not answer.data:
        kind: NoteKind = "remark" if for_program is answer.data else "caveat"
        answer = replace(answer, notes=(*answer.notes, Note(_MASKED, kind)))
    if context.is_step and for_model is not for_program:  # `select` may part them from their names
        secrets.add(*secret_values(suspects, sure_secrets(context.tool.service)))
    # A later step must never be sent a mask, and a model's code never see a secret.
    wanted = answer.data if context.is_step else for_model if context.parent else for_program
    with context.expression_errors():
        shown = answer if for_model is answer.data else replace(answer, data=for_model)
        rendered = show(shown)
        data = rendered.data if wanted is for_model else show(replace(answer, data=wanted)).data
    if Note(_MASKED) in rendered.notes and MASK not in rendered.body:
        rendered = replace(rendered, notes=tuple(n for n in rendered.notes if n != Note(_MASKED)))
    if context.keeper:
        rendered = await context.keeper(context, shown, rendered)
    context.notes = rendered.notes
    caveats = [secrets.mask(note.text) for note in rendered.notes if note.is_caveat]
    if answer.rows and answer.rows.more:
        caveats.append("More pages follow.")
    return result_of(
        context,
        heading + rendered.text,
        data=data,
        truncated=rendered.truncated,
        caveats=tuple(caveats),
        attachment=answer.attachment,
    )


def _failed(context: CallContext, failure: Failure) -> Result:
    """The failure with the API's own words, and with no cause or traceback to leak from."""
    context.failure = failure
    heading, secrets = _repair_lines(context), context.secrets.with_private()
    room = context.settings.limits.text_chars
    message, hint = secrets.mask(failure.message), secrets.mask(failure.hint)
    if data := secrets.mask_data(failure.data):
        context.suspects = suspect_fields(data, context.tool)
        shown = without_issued_secrets(data, context.tool, context.suspects)
        message += f"\n{render.compact(shown, min(_MOST_ERROR_BODY_CHARS, room // 2))}"
    room -= len(heading) + len(str(Failure(failure.kind, "", hint)))
    error = Failure(failure.kind, clip(message, max(room, 1)), hint)
    result = result_of(context, f"{heading}{error}", data=data, error=error)
    if error.kind == "needs_approval":  # these arguments are there to be run later
        return replace(result, arguments=context.checked or {})
    return result


def _repair_lines(context: CallContext) -> str:
    """The repairs that the model should know of, one a line."""
    if not context.repairs:
        return ""
    mask = context.secrets.with_private().mask
    lines = [mask(f"{repair}\n") for repair in context.repairs if repair.notable]
    room = min(_MOST_REPAIR_CHARS, context.settings.limits.text_chars // 4)
    for count, line in enumerate(lines):
        room -= len(line)
        if room < 0:
            return f"{''.join(lines[:count])}({len(lines) - count} more repairs not shown)\n"
    return "".join(lines)


def result_of(context: CallContext, text: str, **fields: Any) -> Result:
    """A call's `Result`, with its secrets masked."""
    secrets, answer = context.secrets, context.answer
    if answer and answer.status:
        fields |= {
            "status": answer.status,
            "headers": secrets.mask_headers(answer.headers, context.tool.service),
        }
    return Result(
        tool=context.tool_name,
        id=context.call.id,
        text=secrets.mask(text),
        arguments=secrets.mask_data(without_passwords(context.tool, context.checked))
        if context.checked
        else {},
        repairs=context.repairs
        and tuple(map(partial(_masked, secrets=secrets.with_private()), context.repairs)),
        **fields,
    )


def _masked(repair: Repair, secrets: Secrets) -> Repair:
    if not secrets:
        return repair
    given, value = secrets.mask_data(repair.given), secrets.mask_data(repair.value)
    return replace(repair, given=given, value=value, message=secrets.mask(repair.message))
