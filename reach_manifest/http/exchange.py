"""Get one answer from the API: follow its redirects, and try again where that is safe."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from enum import Enum, auto
from math import ceil
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import httpx

from reach_manifest.core.headers import asked_wait, should_retry
from reach_manifest.core.result import TRANSIENT, Answer, Failure, Note, in_doubt
from reach_manifest.core.rules import Decoding
from reach_manifest.core.tool import Http
from reach_manifest.http.request import Endpoint
from reach_manifest.http.response import (
    classify_response,
    is_sign_in_page,
    is_sign_in_url,
    read_answer,
)
from reach_manifest.runtime.context import CallContext
from reach_manifest.transport import (
    Reply,
    Request,
    TooManyRedirects,
    TransportFault,
    backoff,
    follow_redirects,
    redirect_target,
)

# These say that a change has not been made. 303 says that it has, and 301 and 302 do not say.
_SEND_IT_THERE = (307, 308)
_SEE_OTHER = 303
# A redirect that does not say whether it acted, a timeout, and a gateway that lost the answer.
_INCONCLUSIVE = frozenset({301, 302, 408, 502, 504})
_FIRST_PAUSE = 0.25
_CHECK_FIRST = "The change may have partly happened. Check that before you try again."
_SIGN_IN = "The API redirected to a sign-in page."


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
    should_retry: bool | None = None  # where the API says so, whatever its status

    @classmethod
    def unanswered(cls, fault: TransportFault) -> Self:
        text = str(fault)
        if not text.startswith("http"):
            text = text[0].upper() + text[1:]
        delivery = Delivery.UNKNOWN if fault.sent else Delivery.NOTHING
        return cls(Failure(fault.kind, f"{text}."), delivery)

    @classmethod
    def answered(cls, answer: Answer, failure: Failure) -> Self:
        is_limited = failure.kind == "rate_limited"
        wait = (
            asked_wait(answer.headers, is_limited=is_limited) if failure.kind in TRANSIENT else None
        )
        if wait is not None:
            failure.message += f" It asks to wait {ceil(wait)} s."
        advice = should_retry(answer.headers)
        if is_limited and answer.status == 403 and wait is None:
            advice = False  # such a limit lasts a minute or more, and asking again prolongs it
        delivery = Delivery.NOTHING
        if answer.status in _INCONCLUSIVE:
            delivery = Delivery.UNKNOWN
        elif failure.kind in TRANSIENT and not is_limited:
            delivery = Delivery.PERHAPS_PART
        return cls(failure, delivery, wait, failure.kind == "auth", advice)


class Exchange:
    """One call's dealings with its API. `is_change` is false for the polls that follow a change."""

    def __init__(self, context: CallContext, *, is_change: bool) -> None:
        self.endpoint = Endpoint(context, self._send_login)
        self.url: httpx.URL  # where the latest answer came from
        self._redirects = 0  # that led there
        self._context = context
        self._is_change = is_change
        self._retries = Retries(context, self.endpoint.http, is_change=is_change)

    async def fetch(self, request: Request) -> Answer:
        attempts = []
        while isinstance(outcome := await self._attempt(request), FailedAttempt):
            attempts.append(outcome)
            if outcome.token_refused and (unset := self.endpoint.logins.unset):
                outcome.failure.message += f" A credential was not sent: set {', '.join(unset)}."
            renewed = outcome.token_refused and self.endpoint.logins.renew()
            if renewed and self._retries.is_safe(outcome):
                continue
            if not await self._retries.pause_after(outcome):
                raise self._retries.final_failure(attempts)
        return outcome

    async def _attempt(self, request: Request) -> Answer | FailedAttempt:
        try:
            reply = await self._follow(request, is_change=self._is_change)
            if sent_away := self._sign_in_redirect(request, reply):
                return sent_away
            if self._is_change and reply.status == _SEE_OTHER:
                return await self._result_of_change(request, reply)
            answer = self._read(reply)
        except _Refusal as refusal:
            return FailedAttempt(refusal.failure)
        except TransportFault as fault:
            if self._is_change and fault.status and self._proves_success(fault.status):
                return _success_without_body(fault.status, fault)
            return FailedAttempt.unanswered(fault)
        failure = self._classify(answer)
        return FailedAttempt.answered(answer, failure) if failure else answer

    def _proves_success(self, status: int) -> bool:
        """With `fail_when`, only the body could tell."""
        return (status < 300 or status == _SEE_OTHER) and not self._context.tool.fail_when

    def _sign_in_redirect(self, request: Request, reply: Reply) -> FailedAttempt | None:
        """An expired session often gets a web page in place of a 401."""
        target = reply.headers.get("location") if 300 <= reply.status < 400 else None
        if target is None:
            is_sign_in = self._redirects > 0 and is_sign_in_page(reply, request.url)
        else:
            is_sign_in = is_sign_in_url(target, request.url)
        if not is_sign_in:
            return None
        # Signing up or changing a password may end there too. A way back shows a refusal.
        leads_back = urlsplit(request.url).path in unquote((target or "").partition("?")[2])
        if self._is_change and not leads_back and reply.status not in _SEND_IT_THERE:
            hint = "Check whether the change took effect. If not, the credentials need attention."
            return FailedAttempt(
                Failure("auth", _SIGN_IN, hint), Delivery.PERHAPS_PART, token_refused=True
            )
        return FailedAttempt(Failure("auth", _SIGN_IN), token_refused=True)

    async def _result_of_change(self, request: Request, reply: Reply) -> Answer:
        """Fetch what a 303 points to. Whatever happens now, the change must not be sent again."""
        try:
            if onward := self._redirected(request, reply):
                reply = await self._follow(onward, is_change=False)
            if reply.status >= 300:
                return _success_without_body(_SEE_OTHER, f"its result gave {reply.status}")
            answer = self._read(reply)
        except (Failure, _Refusal, TransportFault) as error:
            return _success_without_body(_SEE_OTHER, getattr(error, "failure", error))
        if is_sign_in_page(reply, request.url):
            raise in_doubt(Failure("auth", _SIGN_IN))
        if failure := self._classify(answer):
            raise in_doubt(failure)
        return answer

    def _read(self, reply: Reply) -> Answer:
        endpoint, context = self.endpoint, self._context
        context.answer = read_answer(context, reply, endpoint.base_url, endpoint.http.decoding)
        return context.answer

    def _classify(self, answer: Answer) -> Failure | None:
        return classify_response(
            self._context, self.endpoint.http, answer, is_change=self._is_change
        )

    async def _follow(self, request: Request, *, is_change: bool) -> Reply:
        asked, self._redirects = request.url, -1

        async def send(request: Request) -> Reply:
            reply = await self._send(request)
            self.url, self._redirects = reply.request.url, self._redirects + 1
            return reply

        def onward(request: Request, reply: Reply) -> Request | None:
            if is_change and reply.status not in _SEND_IT_THERE:
                return None
            if (target := redirect_target(reply)) is None:
                return None
            if is_sign_in_url(target, asked) and (is_change or not self.endpoint.owns(target)):
                return None
            return self._redirected(request, reply)

        limit = self._context.settings.limits.redirects
        try:
            return await follow_redirects(request, send, onward, limit)
        except TooManyRedirects:
            message = f"The API redirected more than {limit} times."
            raise _Refusal(Failure("rejected", message, "Tell the user.")) from None
        except Failure as failure:
            raise _Refusal(failure) from None

    def _redirected(self, request: Request, reply: Reply) -> Request | None:
        if (target := redirect_target(reply)) is None:
            return None
        if reply.status == _SEE_OTHER or (reply.status == 302 and request.method == "POST"):
            request = as_get(request)
        return self.endpoint.onward(request, target)

    async def _send(self, request: Request) -> Reply:
        """Only the tool's own origin gets its credentials and its client certificate."""
        context, endpoint = self._context, self.endpoint
        signer, tls = endpoint.signer, endpoint.tls
        if endpoint.owns(request.url):
            request = await endpoint.sign(request)
        else:
            signer, tls = None, tls and tls.without_certificate()
        is_stream = endpoint.http.decoding.parse == "sse"
        reply = await self._transmit(
            request, context.deadline, signer=signer, tls=tls, is_stream=is_stream
        )
        if signer:
            sent = reply.request
            for name, value in (*sent.headers.items(), *sent.url.params.items()):
                if value not in request.url:  # what the signer added, and not an argument
                    context.secrets.add_if_credential(name, value, context.tool.service)
        return reply

    async def _send_login(self, request: Request, deadline: float) -> Answer:
        try:
            reply = await self._transmit(request, deadline, tls=self.endpoint.tls)
            return read_answer(
                self._context, reply, self.endpoint.base_url, Decoding(charset="utf-8")
            )
        except TransportFault as fault:
            raise Failure(fault.kind, f"Cannot log in: {fault}.") from None

    def _transmit(self, request: Request, deadline: float, **options: Any) -> Awaitable[Reply]:
        context = self._context
        most = context.settings.limits.response_bytes
        return context.driver.io(
            context.runtime.network.send(request, deadline=deadline, max_bytes=most, **options)
        )


class _Refusal(Exception):
    """A login or a redirect failed, so nothing was changed."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def as_get(request: Request) -> Request:
    """The same request with no body, for fetching the result that it has pointed to."""
    headers = {name: value for name, value in request.headers.items() if name != "content-type"}
    return Request("GET", request.url, headers)


def _success_without_body(status: int, cause: object) -> Answer:
    """Once a change has succeeded, nothing makes it a failure."""
    words = str(getattr(cause, "message", cause)).rstrip(".")
    note = Note(f"The change was made, but its answer could not be read: {words}.", "broken")
    return Answer(data=None, status=200 if status == _SEE_OTHER else status, notes=(note,))


class Retries:
    """One call's allowance of further attempts, which all of its pages share."""

    def __init__(self, context: CallContext, http: Http, *, is_change: bool) -> None:
        self._context = context
        self._is_change = is_change
        self._has_key = bool(http.idempotency_key)
        self._allowed = context.settings.limits.retries if http.retries is None else http.retries
        self._used = 0

    def is_safe(self, attempt: FailedAttempt) -> bool:
        """Whether sending it again could not make a change twice."""
        return not self._is_change or attempt.delivery is Delivery.NOTHING or self._has_key

    async def pause_after(self, attempt: FailedAttempt) -> bool:
        """Wait before another attempt, or say that there will be none."""
        may_help = attempt.should_retry
        if may_help is None:
            may_help = attempt.failure.kind in TRANSIENT
        if not (may_help and self.is_safe(attempt)) or self._used >= self._allowed:
            return False
        seconds = backoff(self._used, _FIRST_PAUSE, attempt.wait)
        if not self._has_time(seconds):
            return False
        self._used += 1
        await self._context.driver.io(asyncio.sleep(seconds))
        return True

    def final_failure(self, attempts: list[FailedAttempt]) -> Failure:
        """The last failure, unless any of the attempts may have made a change."""
        by_delivery = {each.delivery: each.failure for each in attempts} if self._is_change else {}
        if lost := by_delivery.get(Delivery.UNKNOWN):
            return in_doubt(lost)
        if broken := by_delivery.get(Delivery.PERHAPS_PART):
            hint = broken.hint if broken.has_own_hint else _CHECK_FIRST
            return Failure(broken.kind, broken.message, hint, data=broken.data)
        last = attempts[-1]
        if last.wait and not self._has_time(last.wait):
            return Failure("rate_limited", last.failure.message, data=last.failure.data)
        return last.failure

    def _has_time(self, seconds: float) -> bool:
        return time.monotonic() + seconds < self._context.deadline
