"""Get one reply from a model, whole or as it comes, and try again where that can help."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import httpx
from httpx_sse import EventSource

from reach_manifest import providers
from reach_manifest.agent.endpoints import Endpoint
from reach_manifest.agent.run import Emit, Event
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver, Job
from reach_manifest.core.result import Failure
from reach_manifest.core.text import clip
from reach_manifest.providers.base import Json, Message, ModelError, Protocol, Question, Turn
from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.loose_json import read_json
from reach_manifest.transport import (
    Network,
    Request,
    TransportFault,
    asked_wait,
    backoff,
    origin_of,
    read_body,
)

_LASTING = ("insufficient_quota", "invalid_request_error", "context_length_exceeded")


def refused(response: httpx.Response, body: bytes, endpoint: Endpoint) -> ModelError:
    status, text = response.status_code, body.decode(errors="replace")
    transient = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in text
    transient = {"true": True, "false": False}.get(
        response.headers.get("x-should-retry"), transient
    )
    with suppress(jsondata.DecodeError):
        text = _message(jsondata.loads(body))
    wait = asked_wait(response.headers)
    advice = f"It asks to wait {ceil(wait)} s." if wait else _advice(status, text, endpoint)
    message = (
        f"{origin_of(endpoint.url)} answered {status}: {text.rstrip().removesuffix('.')}. {advice}"
    )
    return ModelError(" ".join(message.split()), transient=transient, wait=wait)


def checked(data: Json) -> Json:
    """An error may also come with status 200, or in the middle of a stream."""
    if data.get("error") or "error" in (data.get("type"), data.get("object")):
        transient = not any(code in jsondata.dumps(data) for code in _LASTING)
        raise ModelError(f"The model's server reports: {_message(data)}", transient=transient)
    return data


def _message(error: object) -> str:
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return jsondata.as_text(error)


def _advice(status: int, said: str, endpoint: Endpoint) -> str:
    if status in (401, 403) and not endpoint.has_key:
        return "No key was sent: a key in the environment goes only to the server it was set for."
    if status == 404 or 300 <= status < 400:
        return "Check the model's name, and its URL, which often ends in /v1."
    if status == 400 and endpoint.protocol.name == "openai" and "reasoning_effort" in said:
        return "A model that refuses tools together with reasoning needs the `responses` protocol."
    return ""


def read_turn(protocol: Protocol, reply: Json, max_tokens: int | None) -> Turn:
    """The turn stays as it came, but for ids and arguments that would fail every later request."""
    slots = list(protocol.slots(reply))
    taken = {"", None}
    for (holder, key), _ in slots:
        if not isinstance(holder.get(key), str) or holder[key] in taken:
            holder[key] = os.urandom(5).hex()[:9]  # Mistral takes exactly nine characters
        taken.add(holder[key])
    calls = providers.calls(reply, protocol.name)
    for _, (holder, key) in slots:
        holder[key] = _replayable(holder.get(key), as_text=protocol.arguments_are_text)
    turn = protocol.read(reply)
    # vLLM and llama.cpp may report a reply as complete when it ran into the limit.
    if turn.cut_off or (max_tokens and turn.usage.output_tokens >= max_tokens):
        calls[-1:] = [replace(call, cut_off=True) for call in calls[-1:]]
        turn = replace(turn, cut_off=True)
    return replace(turn, calls=calls)


def _replayable(arguments: object, *, as_text: bool) -> object:
    """Ollama and vLLM parse the arguments in the history, and refuse all of it for one fault."""
    fields = arguments if isinstance(arguments, dict) else {}
    if isinstance(arguments, str):
        with suppress(Unreadable, Failure, UnicodeError):
            reading = read_json(arguments)
            if isinstance(reading.value, dict):
                if as_text and not reading.note:
                    return arguments
                fields = jsondata.loads(jsondata.encode(reading.value))
    return jsondata.dumps(fields) if as_text else fields


_FIRST_PAUSE, _LONGEST_ASKED = 0.5, 120
_MOST_ERROR_CHARS = 1_000
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_MISSHAPEN = (jsondata.DecodeError, LookupError, TypeError, AttributeError, ValueError)

Say = Callable[[str], None]


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Model:
    name: str
    endpoint: Endpoint
    network: Network
    options: Mapping[str, Any]
    max_tokens: int | None
    retries: int
    timeout: float
    max_bytes: int

    async def ask(
        self, messages: Sequence[Message], tools: list[Json], driver: Driver, emit: Emit | None
    ) -> Turn:
        """Streamed if there is somewhere to `emit` to. Raises `ModelError`, with no key in it."""
        body = self._body(messages, tools, streamed=emit is not None)
        request = Request("POST", self.endpoint.url, self.endpoint.headers, jsondata.encode(body))
        cap = next((body[name] for name in _CAPS if name in body), None)
        attempt = partial(self._attempt, request, cap)
        tries = 0
        while True:
            relay = _Relay()
            try:
                return await relay.run(attempt, driver, emit)
            except ModelError as error:
                told = clip(self.endpoint.secrets.mask(str(error)), _MOST_ERROR_CHARS)
                pause = backoff(tries, _FIRST_PAUSE, error.wait)
                # Once text has been shown, another try would show its beginning twice.
                may_help = (
                    error.transient and (error.wait or 0) <= _LONGEST_ASKED and not relay.has_spoken
                )
                if not may_help or (tries := tries + 1) > self.retries:
                    raise ModelError(told) from None
            if emit:
                await emit(Event("retry", text=told))
            await driver.io(asyncio.sleep(pause))

    def _body(self, messages: Sequence[Message], tools: list[Json], *, streamed: bool) -> Json:
        """No sampling parameter and no forced choice: each is an error on some model."""
        protocol = self.endpoint.protocol
        question = Question(
            model=self.name,
            messages=messages,
            max_tokens=self.max_tokens or protocol.max_tokens,
            streamed=streamed,
            on_azure=self.endpoint.on_azure,
        )
        body = {"model": self.name, "tools": tools or None, "stream": streamed or None}
        body |= {**protocol.request(question), **self.options}
        return {key: value for key, value in body.items() if value is not None}

    async def _attempt(self, request: Request, cap: int | None, say: Say) -> Turn:
        protocol, origin = self.endpoint.protocol, origin_of(request.url)
        try:
            async with (
                asyncio.timeout(self.timeout),
                self.network.stream(request, silence=self.timeout) as response,
            ):
                if not response.is_success:
                    body = await read_body(response, self.max_bytes)
                    raise refused(response, body, self.endpoint)
                # What came decides, and not what was asked for: some servers do only one.
                if "text/event-stream" in response.headers.get("content-type", ""):
                    return read_turn(protocol, await self._assemble(response, say), cap)
                reply = checked(jsondata.loads(await read_body(response, self.max_bytes)))
            turn = read_turn(protocol, reply, cap)
        except TimeoutError:
            message = f"{origin} did not finish its reply in {self.timeout:g} s."
            raise ModelError(message, transient=True) from None
        except TransportFault as fault:
            message = f"The model's reply did not come: {fault}."
            raise ModelError(message, transient=fault.kind != "too_large") from None
        except _MISSHAPEN as error:
            raise ModelError(
                f"What {origin} sent is not a reply in the `{protocol.name}` protocol "
                f"({type(error).__name__}: {error}). Check the model's URL and the protocol."
            ) from None
        say(turn.text)
        return turn

    async def _assemble(self, response: httpx.Response, say: Say) -> Json:
        protocol, events = self.endpoint.protocol, []
        bounded = httpx.Response(
            200, headers={"content-type": "text/event-stream"}, content=self._bytes(response)
        )
        async for sent in EventSource(bounded).aiter_sse():
            if sent.data.strip() not in ("", "[DONE]"):
                events.append(checked(jsondata.loads(sent.data)))
                say(protocol.text_in(events[-1]))
        if (reply := protocol.assemble(events)) is None:
            raise ModelError("The stream ended before the reply did.", transient=True)
        return checked(reply)

    async def _bytes(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > self.max_bytes:
                raise TransportFault("too_large", f"it is larger than {self.max_bytes:,} bytes")
            yield chunk


class _Relay:
    """Runs an attempt where the sockets are, and brings its text to where the caller is."""

    has_spoken = False

    async def run(
        self, attempt: Callable[[Say], Job[Turn]], driver: Driver, emit: Emit | None
    ) -> Turn:
        if emit is None:
            return await driver.io(attempt(lambda text: None))
        pieces: asyncio.Queue[str | None] = asyncio.Queue()

        async def start() -> asyncio.Task[Turn]:
            task = asyncio.create_task(attempt(pieces.put_nowait))
            task.add_done_callback(end)
            return task

        def end(task: asyncio.Task[Turn]) -> None:
            if not task.cancelled():
                task.exception()  # or asyncio would log it, when the caller has left
            pieces.put_nowait(None)

        async def next_text() -> str | None:
            while (text := await pieces.get()) == "":
                pass
            return text

        task = await driver.io(start())
        try:
            while text := await driver.io(next_text()):
                self.has_spoken = True
                await emit(Event("text", text=text))
            return task.result()
        finally:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)
