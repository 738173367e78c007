"""Get one answer from the API: follow its redirects, and try again where that is safe."""

import asyncio
import time
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import ceil
from typing import Self

import httpx

from reach_manifest.core.result import Answer, Failure, caveat, in_doubt
from reach_manifest.core.tool import Http
from reach_manifest.http.request import Endpoint
from reach_manifest.http.response import classify_response, read_answer
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import (
    HEADERS,
    Reply,
    Request,
    TooManyRedirects,
    TransportFault,
    asked_wait,
    backoff,
    follow_redirects,
    redirect_target,
)

_TRANSIENT = frozenset({"rate_limited", "timeout", "unreachable", "upstream"})
# A redirect that does not say whether it acted, a timeout, and a gateway that lost the answer.
_INCONCLUSIVE = frozenset({301, 302, 408, 502, 504})
_CHECK_FIRST = "The change may have partly happened. Check that before you try again."


class Delivery(Enum):
    """What a failed attempt did, if it was a change."""

    NOTHING = auto()  # it never left, or was turned away
    PERHAPS_PART = auto()  # the API failed while working on it
    UNKNOWN = auto()  # its answer was lost


@dataclass(frozen=True, slots=True, repr=False)
class FailedAttempt:
    failure: Failure
    delivery: Delivery = Delivery.NOTHING
    wait: float | None = None  # the seconds that the API asks for
    token_refused: bool = False

    @classmethod
    def unanswered(cls, fault: TransportFault) -> Self:
        text = str(fault)
        sentence = f"{text if text.startswith('http') else text[0].upper() + text[1:]}."
        return cls(
            Failure(fault.kind, sentence), Delivery.UNKNOWN if fault.sent else Delivery.NOTHING
        )

    @classmethod
    def answered(cls, answer: Answer, failure: Failure) -> Self:
        wait = asked_wait(answer.headers) if failure.kind in _TRANSIENT else None
        if wait is not None:
            failure.message += f" It asks to wait {ceil(wait)} s."
        if answer.status in _INCONCLUSIVE:
            return cls(failure, Delivery.UNKNOWN, wait)
        broke = failure.kind in _TRANSIENT and failure.kind != "rate_limited"
        delivery = Delivery.PERHAPS_PART if broke else Delivery.NOTHING
        return cls(failure, delivery, wait, token_refused=failure.kind == "auth")


class Retries:
    """One call's allowance, which all of its pages share."""

    def __init__(self, context: CallContext, http: Http, *, first_pause: float) -> None:
        self._context = context
        self._http = http
        self._is_change = context.is_change
        self._allowed = context.settings.limits.retries if http.retries is None else http.retries
        self._first_pause = first_pause
        self._used = 0

    async def pause_after(self, attempt: FailedAttempt) -> bool:
        """Wait before another attempt, or say that there will be none."""
        is_safe = (
            not self._is_change
            or attempt.delivery is Delivery.NOTHING
            or self._http.idempotency_key
        )
        if not is_safe or attempt.failure.kind not in _TRANSIENT or self._used >= self._allowed:
            return False
        seconds = backoff(self._used, self._first_pause, attempt.wait)
        if not self._has_time(seconds):
            return False
        self._used += 1
        await self._context.driver.io(asyncio.sleep(seconds))
        return True

    def verdict(self, attempts: list[FailedAttempt]) -> Failure:
        """The last failure, unless any of the attempts may have made a change."""
        by_delivery = {s.delivery: s.failure for s in attempts} if self._is_change else {}
        if lost := by_delivery.get(Delivery.UNKNOWN):
            return in_doubt(lost)
        if broken := by_delivery.get(Delivery.PERHAPS_PART):
            if not broken.has_own_hint:
                return Failure(broken.kind, broken.message, _CHECK_FIRST, data=broken.data)
            return broken
        last = attempts[-1]
        if last.wait and not self._has_time(last.wait):
            return Failure("rate_limited", last.failure.message, data=last.failure.data)
        return last.failure

    def _has_time(self, seconds: float) -> bool:
        return time.monotonic() + seconds < self._context.deadline


# These say that a change has not been made. 303 says that it has, and 301 and 302 do not say.
_SEND_IT_THERE = (307, 308)
_SEE_OTHER = 303
_FIRST_PAUSE = 0.25


class Exchange:
    """One call's dealings with its API."""

    def __init__(self, context: CallContext) -> None:
        self.endpoint = Endpoint(context, self._send_login)
        self.url: httpx.URL  # where the latest answer came from
        self._context = context
        self._is_change = context.is_change
        self._retries = Retries(context, self.endpoint.http, first_pause=_FIRST_PAUSE)

    async def fetch(self, request: Request) -> Answer:
        attempts = []
        while isinstance(outcome := await self._attempt(request), FailedAttempt):
            attempts.append(outcome)
            renewed = outcome.token_refused and self.endpoint.credentials.renew()
            if not (renewed or await self._retries.pause_after(outcome)):
                raise self._retries.verdict(attempts)
        return outcome

    async def _attempt(self, request: Request) -> Answer | FailedAttempt:
        try:
            reply = await self._follow(request, is_change=self._is_change)
        except Failure as refusal:  # of a login or a redirect, so nothing was changed
            return FailedAttempt(refusal)
        except TransportFault as fault:
            if self._is_change and fault.status and self._proves_success(fault.status):
                return _success_without_body(fault.status, fault)
            return FailedAttempt.unanswered(fault)
        if self._is_change and reply.status == _SEE_OTHER:
            return await self._result_of_change(request, reply)
        answer, failure = self._classify(reply)
        return FailedAttempt.answered(answer, failure) if failure else answer

    def _proves_success(self, status: int) -> bool:
        """With `fail_when`, only the body could tell."""
        return (status < 300 or status == _SEE_OTHER) and not self._context.tool.fail_when

    async def _result_of_change(self, request: Request, reply: Reply) -> Answer:
        """Never a `FailedAttempt`: whatever happens now, the change must not be sent again."""
        try:
            if onward := self._redirected(request, reply):
                reply = await self._follow(onward, is_change=False)
        except (Failure, TransportFault) as error:
            return _success_without_body(_SEE_OTHER, error)
        if reply.status >= 300:
            return _success_without_body(_SEE_OTHER, f"its result gave {reply.status}")
        answer, failure = self._classify(reply)
        if failure:
            raise in_doubt(failure)
        return answer

    def _classify(self, reply: Reply) -> tuple[Answer, Failure | None]:
        answer = read_answer(self._context, reply, self.endpoint.origin)
        return answer, classify_response(self._context, self.endpoint.http, answer)

    async def _follow(self, request: Request, *, is_change: bool) -> Reply:
        async def send(request: Request) -> Reply:
            reply = await self._send(request, signed=self.endpoint.owns(request.url))
            self.url = reply.request.url
            return reply

        def onward(request: Request, reply: Reply) -> Request | None:
            may_follow = not is_change or reply.status in _SEND_IT_THERE
            return self._redirected(request, reply) if may_follow else None

        limit = self._context.settings.limits.redirects
        try:
            return await follow_redirects(request, send, onward, limit)
        except TooManyRedirects:
            message = f"The API redirected more than {limit} times."
            raise Failure("rejected", message, "Tell the user.") from None

    def _redirected(self, request: Request, reply: Reply) -> Request | None:
        if (target := redirect_target(reply)) is None:
            return None
        if reply.status == _SEE_OTHER or (reply.status == 302 and request.method == "POST"):
            headers = {k: v for k, v in request.headers.items() if k != "content-type"}
            request = Request("GET", target, headers)
        return self.endpoint.onward(request, target)

    async def _send(self, request: Request, *, signed: bool) -> Reply:
        context, signer = self._context, self.endpoint.signer if signed else None
        if signed:
            request = await self.endpoint.credentials.sign(request)
        sending = context.runtime.network.send(
            request,
            deadline=context.deadline,
            max_bytes=context.settings.limits.response_bytes,
            signer=signer,
        )
        reply = await context.driver.io(sending)
        if signer:
            sent = reply.request
            for name, value in (*sent.headers.items(), *sent.url.params.items()):
                if value not in request.url:  # what the signer added, and not an argument
                    context.secrets.add_if_credential(name, value)
        return reply

    async def _send_login(self, request: Request) -> Answer:
        request = replace(request, headers={**HEADERS, **request.headers})
        try:
            reply = await self._send(request, signed=False)
        except TransportFault as fault:
            raise Failure(fault.kind, f"Cannot log in: {fault}.") from None
        return read_answer(self._context, reply, self.endpoint.origin, may_be_file=False)


def _success_without_body(status: int, cause: object) -> Answer:
    """Once a change has succeeded, nothing makes it a failure."""
    words = str(getattr(cause, "message", cause)).rstrip(".")
    note = f"The change was made, but its answer could not be read: {words}."
    return Answer(data=None, status=200 if status == _SEE_OTHER else status, notes=(caveat(note),))
