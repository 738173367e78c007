"""`wait`: after a job was started, poll with reads until it has ended."""

import asyncio
import time
from dataclasses import replace
from http import HTTPStatus

from reach_manifest import expressions
from reach_manifest.core import jsondata
from reach_manifest.core.headers import asked_wait
from reach_manifest.core.result import TRANSIENT, Answer, Call, Failure, Note, Unparsed
from reach_manifest.core.rules import Wait
from reach_manifest.core.text import clip
from reach_manifest.http.exchange import Exchange, as_get
from reach_manifest.runtime.context import CallContext
from reach_manifest.runtime.fail_when import DeclaredFailure, declared_failure
from reach_manifest.transport import Request, TransportFault, join_url


class Poller:
    """The waiting of one call. Its first request has been answered, and is never sent again."""

    def __init__(self, context: CallContext, exchange: Exchange, rule: Wait) -> None:
        self._context, self._exchange, self._rule = context, exchange, rule
        self._location: Request | None = None
        self._how_to_ask = ""

    async def finish(self, first: Answer) -> Answer:
        """The answer that shows the job's end, or else the last one, with a caveat."""
        context, rule = self._context, self._rule
        began, answer = time.monotonic(), first
        context.extend_deadline(rule.up_to)
        try:
            if rule.call:  # the first answer only names the job, so the first poll need not wait
                answer = await self._poll(first, answer)
            while not self._has_ended(answer):
                waited = time.monotonic() - began
                if waited >= rule.up_to:
                    return self._unfinished(answer, f"it was still running after {rule.up_to:g} s")
                await context.report_progress(waited, rule.up_to)
                pause = max(rule.every, asked_wait(answer.headers) or 0)
                await context.driver.io(asyncio.sleep(min(pause, rule.up_to - waited)))
                answer = await self._poll(first, answer)
        except (Failure, TransportFault, expressions.ExpressionError) as error:
            if isinstance(error, DeclaredFailure) and error.kind not in (*TRANSIENT, "auth"):
                raise  # the job itself has failed
            return self._unfinished(answer, f"polling failed: {getattr(error, 'message', error)}")
        return answer

    def _has_ended(self, answer: Answer) -> bool:
        if answer.status == HTTPStatus.ACCEPTED and (self._rule.follow or not self._rule.until):
            return False
        if not self._rule.until:
            return True
        return bool(self._context.probe(self._rule.until, self._context.scope(answer)))

    async def _poll(self, first: Answer, last: Answer) -> Answer:
        if self._rule.call:
            return await self._call_tool(self._rule.call, first)
        if self._rule.follow:
            self._note_location(last)
        # Each poll has retries of its own, and is a read whatever the tool's effect.
        self._exchange = Exchange(self._context, is_change=False)
        answer = await self._exchange.fetch(self._location or self._exchange.endpoint.request())
        if isinstance(answer.data, Unparsed) and "html" in answer.headers.get("content-type", ""):
            raise Failure("upstream", "it gave a web page")
        return answer

    def _note_location(self, answer: Answer) -> None:
        """Poll where the answer points, or else where the one before it did."""
        endpoint = self._exchange.endpoint
        if location := answer.headers.get("location"):
            url = join_url(self._exchange.url, location)
            self._location = endpoint.onward(as_get(endpoint.request()), url)
        if self._location is None:
            raise Failure("upstream", "its answer has no Location to follow")

    async def _call_tool(self, name: str, first: Answer) -> Answer:
        context = self._context
        arguments = expressions.evaluate(self._rule.args, context.scope(first), clock=context.clock)
        self._how_to_ask = f" ({name} {clip(context.secrets.mask(jsondata.dumps(arguments)), 200)})"
        child = context.child(Call(tool=name, arguments=arguments), is_step=True)
        result = await context.perform(child)
        if result.error:
            is_the_jobs = isinstance(child.failure, DeclaredFailure)
            raise (DeclaredFailure if is_the_jobs else Failure)(
                result.error.kind, result.error.message, result.error.hint
            )
        answer = replace(child.answer or Answer(data=None), data=result.data, rows=None)
        if failure := declared_failure(context, answer, is_change=False):
            raise failure
        return answer

    def _unfinished(self, answer: Answer, cause: str) -> Answer:
        said = f"The job was started, but is not known to have ended: {cause.rstrip('.')}."
        advice = f"Do not start it again; look up how it is doing later{self._how_to_ask}."
        if not self._context.is_change:
            said = f"What was waited for is not known to have ended: {cause.rstrip('.')}."
            advice = "Do not start the job again; call this again later."
        return replace(answer, notes=(*answer.notes, Note(f"{said} {advice}", "unfinished")))
