"""A call from start to end: repair, validate, guard, execute, render, audit."""

import time
from asyncio import CancelledError
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from reach_manifest import actions, expressions, render, repair
from reach_manifest.core.config import Settings
from reach_manifest.core.drivers import BLOCKING, Driver, block
from reach_manifest.core.result import Answer, Call, Failure, Repair, Result
from reach_manifest.core.secrets import Secrets, is_secret_name, password_fields, values_under
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Http, Tool
from reach_manifest.runtime import tracing
from reach_manifest.runtime.approval import check_approval
from reach_manifest.runtime.audit import AuditLog, Sink
from reach_manifest.runtime.context import Invocation, Resources, Trail
from reach_manifest.runtime.rates import Rates

_MOST_NOTE_CHARS = 1_000
_MOST_ERROR_BODY_CHARS = 1_500


@dataclass(frozen=True, slots=True, repr=False)
class Services:
    """What the stages keep between calls."""

    resources: Resources
    rates: Rates
    audit: AuditLog

    @classmethod
    def start(cls, audit: Sink, transport: Any, store: str | None) -> Self:
        return cls(Resources(transport), Rates(store), AuditLog(audit))


@dataclass(frozen=True, slots=True, repr=False)
class Pipeline:
    tools: Mapping[str, Tool]  # all of them, for `steps`
    offered: Mapping[str, Tool]  # those that a model may call
    settings: Settings
    services: Services

    async def perform(self, call: Call, driver: Driver, parent: Trail | None = None) -> Result:
        trail = Trail(call, self.settings, parent, parent.secrets if parent else Secrets())
        with tracing.tool_span(call) as finish_span, expressions.bounded(self.settings.limits):
            try:
                result = await self._stages(trail, driver)
            except Failure as failure:
                result = _failed(trail, failure)
            except (Exception, CancelledError) as error:
                outcome = "crashed" if isinstance(error, Exception) else "cancelled"
                await self.services.audit.finish(trail, outcome, None, driver)
                raise
            except BaseException:  # Ctrl-C, or being closed, after which nothing may be awaited
                block(self.services.audit.finish(trail, "cancelled", None, BLOCKING))
                raise
            finish_span(result)
        await self.services.audit.finish(trail, result.outcome, result, driver)
        return result

    async def _stages(self, trail: Trail, driver: Driver) -> Result:
        settings = self.settings
        tool, arguments = self._checked(trail)
        if tool.needs_approval and not trail.parent:
            await check_approval(_for_approval(trail), settings.approve, driver)
        if tool.rate_limits:
            await self.services.rates.spend(tool, settings.caller, driver)
        if tool.effect != "read":
            self.services.audit.announce(trail)
        invocation = self._invocation(trail, tool, arguments, driver)
        return _succeeded(trail, invocation, await actions.run(invocation))

    async def record(self, call: Call, result: Result, driver: Driver) -> None:
        await self.services.audit.finish(Trail(call, self.settings), result.outcome, result, driver)

    def check(self, call: Call) -> Result:
        trail = Trail(call, self.settings)
        try:
            _, arguments = self._checked(trail)
        except Failure as failure:
            return _failed(trail, failure)
        valid = _result(trail, f"{_readings(trail)}The arguments are valid.")
        return replace(valid, arguments=arguments)

    def preview(self, call: Call) -> Result:
        from reach_manifest import http

        trail = Trail(call, self.settings)
        try:
            tool, arguments = self._checked(trail)
            if not isinstance(tool.action, Http):
                return _result(trail, f"{_readings(trail)}{tool.name} sends no request of its own.")
            request = block(http.preview(self._invocation(trail, tool, arguments, BLOCKING)))
        except Failure as failure:
            return _failed(trail, failure)
        headers = "".join(f"\n{name}: {value}" for name, value in request["headers"].items())
        text = f"{request['method']} {request['url']}{headers}\n\n{request['body']}"
        return _result(trail, text.rstrip(), data=request)

    def _checked(self, trail: Trail) -> tuple[Tool, dict[str, Any]]:
        call, settings = trail.call, self.settings
        trail.repairs = call.repairs  # made before a pause for approval
        reachable = self.tools if trail.parent else self.offered
        tool = self.tools.get(call.tool)
        if tool is None or (tool.enabled and tool.name not in reachable):
            name, renamed = repair.find_tool(call.tool, reachable)
            tool, trail.repairs = reachable[name], trail.repairs + renamed
        trail.tool = tool
        if not tool.enabled:
            raise Failure("denied", f"{tool.name} is turned off.")
        if call.cut_off:
            hint = "Nothing was done. Make the call again, with shorter arguments if you can."
            raise Failure("invalid_arguments", "The call was cut off before its end.", hint)
        clock = settings.clock_for(tool)
        arguments, repairs = repair.check(tool, call.arguments, clock=clock, limits=settings.limits)
        trail.arguments, trail.repairs = arguments, trail.repairs + repairs
        if is_password := password_fields(tool):
            trail.secrets.add(*values_under(arguments, is_password))
        if settings.context:
            trail.secrets.add(*values_under(settings.context, is_secret_name))
        return tool, arguments

    def _invocation(
        self, trail: Trail, tool: Tool, arguments: dict[str, Any], driver: Driver
    ) -> Invocation:
        trail.deadline = time.monotonic() + (tool.timeout or self.settings.limits.call_seconds)
        if trail.parent:
            trail.deadline = min(trail.deadline, trail.parent.deadline)
        return Invocation(
            tool=tool,
            arguments=tool.defaults | arguments,
            settings=self.settings,
            resources=self.services.resources,
            driver=driver,
            secrets=trail.secrets,
            deadline=trail.deadline,
            call_step=partial(self.perform, driver=driver, parent=trail),
        )


def _succeeded(trail: Trail, invocation: Invocation, answer: Answer) -> Result:
    notes, secrets = _readings(trail), trail.secrets
    show = partial(
        render.render,
        invocation.tool,
        arguments=invocation.arguments,
        context=trail.settings.context,
        clock=invocation.clock,
        budget=trail.settings.limits.text_chars - len(notes),
    )
    # Masked before it is rendered, since a secret that is cut in half can no longer be found.
    masked = secrets.mask_data(answer.data)
    rendered = show(answer if masked is answer.data else replace(answer, data=masked))
    # A later step must never be sent a mask. The chain masks its own result.
    data = show(answer).data if trail.parent and masked is not answer.data else rendered.data
    caveats = tuple(map(secrets.mask, answer.caveats))
    text = notes + rendered.text
    return _result(trail, text, data=data, truncated=rendered.truncated, caveats=caveats)


def _failed(trail: Trail, failure: Failure) -> Result:
    """The failure with the API's own words, and with no cause or traceback to leak from."""
    notes, secrets, room = _readings(trail), trail.secrets, trail.settings.limits.text_chars
    message, hint = secrets.mask(failure.message), secrets.mask(failure.hint)
    if data := secrets.mask_data(failure.data):
        message += f"\n{render.compact(data, min(_MOST_ERROR_BODY_CHARS, room // 2))}"
    room -= len(notes) + len(str(Failure(failure.kind, "", hint)))
    error = Failure(failure.kind, clip(message, max(room, 1)), hint)
    result = _result(trail, f"{notes}{error}", data=data, error=error)
    if error.kind == "needs_approval":  # these arguments are there to be run later
        return replace(result, arguments=trail.arguments or {})
    return result


def _for_approval(trail: Trail) -> Call:
    assert trail.tool is not None
    return Call(
        tool=trail.tool.name,
        arguments=trail.arguments,
        id=trail.call.id,
        effect=trail.tool.effect,
        caller=trail.settings.caller,
        repairs=trail.repairs,
    )


def _readings(trail: Trail) -> str:
    """The repairs that the model should know of, one a line."""
    lines = [f"{repair}\n" for repair in trail.repairs if repair.notable]
    room = min(_MOST_NOTE_CHARS, trail.settings.limits.text_chars // 4)
    for count, line in enumerate(lines):
        if (room := room - len(line)) < 0:
            return f"{''.join(lines[:count])}({len(lines) - count} more readings not shown)\n"
    return "".join(lines)


def _result(trail: Trail, text: str, **fields: Any) -> Result:
    return Result(
        tool=trail.tool_name,
        id=trail.call.id,
        text=trail.secrets.mask(text),
        arguments=trail.secrets.mask_data(trail.arguments or {}),
        repairs=tuple(_masked(repair, trail.secrets) for repair in trail.repairs),
        **fields,
    )


def _masked(repair: Repair, secrets: Secrets) -> Repair:
    if not secrets:
        return repair
    given, value = secrets.mask_data(repair.given), secrets.mask_data(repair.value)
    return replace(repair, given=given, value=value, message=secrets.mask(repair.message))
