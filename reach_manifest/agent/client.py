"""Get one reply from a model, whole or as it comes, and try again where that can help."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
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
from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver, Job
from reach_manifest.core.headers import should_retry
from reach_manifest.core.result import Failure
from reach_manifest.core.text import clip
from reach_manifest.core.tool import Tool
from reach_manifest.providers.base import (
    END_OF_STREAM,
    ContextOverflow,
    Json,
    Message,
    ModelError,
    Protocol,
    Question,
    Turn,
)
from reach_manifest.providers.text_calls import without_thinking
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

_FIRST_PAUSE, _LONGEST_ASKED = 0.5, 120
_MOST_ERROR_CHARS = 1_000
_HELD_CHARS = 1_000
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_MISSHAPEN = (jsondata.DecodeError, LookupError, TypeError, AttributeError, ValueError)
_LASTING = ("insufficient_quota", "invalid_request_error", "invalid_prompt")
# How servers say that the conversation does not fit. They share no code for it.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input)( is)? too long|request_too_large"
    r"|(input|prompt) (length|token count)|input tokens exceed|model token limit",
    re.IGNORECASE,
)

Say = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Offer:
    """The tools that a model is given, and their definitions in its dialect."""

    tools: Mapping[str, Tool]
    definitions: list[Json]


class _FieldRefused(ModelError):
    """The server does not know one of the protocol's `optional` fields, which is the message."""


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Model:
    """A model on a server. It keeps nothing of a conversation."""

    name: str
    endpoint: Endpoint
    network: Network
    options: Mapping[str, Any]
    max_tokens: int | None
    retries: int
    timeout: float
    max_bytes: int

    def offer(self, catalog: Catalog) -> Offer:
        """What the model is given. With no real tools, it gets none of the catalog's either."""
        if not catalog.box.tools:
            return Offer({}, [])
        return Offer(catalog.tools, self.endpoint.protocol.definitions(self.name, catalog.schemas))

    async def ask(
        self, messages: Sequence[Message], offer: Offer, driver: Driver, emit: Emit | None
    ) -> Turn:
        """Get the next turn, streamed if there is somewhere to `emit` its text to.

        Raises `ModelError`, with the key masked in its message.
        """
        body = self._body(messages, offer, streamed=emit is not None)
        tries = 0
        while True:
            relay = _Relay(offer.tools)
            try:
                return await relay.run(partial(self._attempt, body, offer), driver, emit)
            except _FieldRefused as error:
                del body[str(error)]
                continue
            except ModelError as error:
                told = clip(self.endpoint.secrets.mask(str(error)), _MOST_ERROR_CHARS)
                pause = backoff(tries, _FIRST_PAUSE, error.wait)
                # Once text has been shown, another try would show its beginning twice.
                may_help = (
                    error.transient and (error.wait or 0) <= _LONGEST_ASKED and not relay.has_spoken
                )
                if not may_help or (tries := tries + 1) > self.retries:
                    raise type(error)(told) from None
            if emit:
                await emit(Event("retry", text=told))
            await driver.io(asyncio.sleep(pause))

    def _body(self, messages: Sequence[Message], offer: Offer, *, streamed: bool) -> Json:
        """It sets no sampling parameter and forces no call: each is an error on some model."""
        question = Question(
            model=self.name,
            messages=messages,
            options=self.options,
            max_tokens=self.max_tokens,
            streamed=streamed,
            on_azure=self.endpoint.on_azure,
        )
        body = {"model": self.name, "tools": offer.definitions or None, "stream": streamed or None}
        body |= self.endpoint.protocol.request(question)
        return {key: value for key, value in body.items() if value is not None}

    async def _attempt(self, body: Json, offer: Offer, say: Say) -> Turn:
        """Send one request. Whatever goes wrong becomes a `ModelError`."""
        endpoint = self.endpoint
        protocol, origin = endpoint.protocol, origin_of(endpoint.url)
        request = Request("POST", endpoint.url, endpoint.headers, jsondata.encode(body))
        cap = next((body[name] for name in _CAPS if name in body), None)
        try:
            async with (
                asyncio.timeout(self.timeout),
                self.network.stream(request, silence=self.timeout) as response,
            ):
                if not response.is_success:
                    said = await read_body(response, self.max_bytes)
                    optional = (body.keys() - self.options.keys()) & set(protocol.optional)
                    raise _refusal(response, said.decode(errors="replace"), endpoint, optional)
                # What came decides, and not what was asked for: some servers do only one.
                if "text/event-stream" in response.headers.get("content-type", ""):
                    reply = await self._assemble(response, say)
                else:
                    reply = _checked(jsondata.loads(await read_body(response, self.max_bytes)))
            return _read_turn(protocol, reply, offer.tools, cap)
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

    async def _assemble(self, response: httpx.Response, say: Say) -> Json:
        """Read a stream to its end, and give the reply as if it had come whole."""
        protocol, events = self.endpoint.protocol, []
        bounded = httpx.Response(
            200, headers={"content-type": "text/event-stream"}, content=self._bytes(response)
        )
        async for sent in EventSource(bounded).aiter_sse():
            if sent.data.strip() == "[DONE]":
                events.append(END_OF_STREAM)
            elif sent.data.strip():
                data = jsondata.loads(sent.data)
                events.append(_checked({"error": data} if sent.event == "error" else data))
                say(protocol.text_in(events[-1]))
        if (reply := protocol.assemble(events)) is None:
            raise ModelError("The stream ended before the reply did.", transient=True)
        return _checked(reply)

    async def _bytes(self, response: httpx.Response) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > self.max_bytes:
                raise TransportFault("too_large", f"it is larger than {self.max_bytes:,} bytes")
            yield chunk


class _Relay:
    """Runs an attempt on the loop that has the sockets, and emits its text in the caller's.

    Thinking is left out, and a text that begins like a call is held until it proves to be none.
    """

    def __init__(self, tools: Collection[str]) -> None:
        self.has_spoken = False
        self._tools = tools
        self._held = ""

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

        task = await driver.io(start())
        try:
            while (piece := await driver.io(pieces.get())) is not None:
                if text := self._released(piece):
                    self.has_spoken = True
                    await emit(Event("text", text=text))
            turn = task.result()
            if turn.text and not self.has_spoken:
                await emit(Event("text", text=turn.text))
            return turn
        finally:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _released(self, piece: str) -> str:
        """The text that may be shown, now that this piece has come."""
        if self.has_spoken:
            return piece
        held = self._held + piece
        if held.lstrip().startswith("<think>") and "</think>" not in held:
            self._held = "<think>" + held[-len("</think>") :]  # the closing tag may come in pieces
            return ""
        text = without_thinking(held)
        start = text.lstrip()
        self._held = text[:_HELD_CHARS] if start else held  # only its start decides
        names = (name for name in self._tools if name.startswith(start) or start.startswith(name))
        return "" if not start or start[0] in "<[{`" or any(names) else text


def _read_turn(protocol: Protocol, reply: Json, tools: Mapping[str, Tool], cap: int | None) -> Turn:
    """The turn stays as it came, but for ids and arguments that would fail every later request."""
    slots = list(protocol.call_slots(reply))
    taken = {"", None}
    for (holder, key), _ in slots:
        if not isinstance(holder.get(key), str) or holder[key] in taken:
            holder[key] = os.urandom(5).hex()[:9]  # Mistral takes exactly nine characters
        taken.add(holder[key])
    calls = providers.calls(reply, protocol.name, tools)
    for _, (holder, key) in slots:
        holder[key] = _replayable(holder.get(key), as_text=protocol.arguments_are_text)
    turn = protocol.read(reply)
    # vLLM and llama.cpp may report a reply as complete when it ran into the limit.
    if turn.cut_off or (cap and turn.usage.output_tokens - turn.unlisted_tokens >= cap):
        calls[-1:] = [replace(call, cut_off=True) for call in calls[-1:]]
        turn = replace(turn, cut_off=True)
    text = without_thinking(turn.text)
    if calls and not slots:
        return replace(turn, calls=calls, text="", markup=text)
    return replace(turn, calls=calls, text=text)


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


def _refusal(
    response: httpx.Response, body: str, endpoint: Endpoint, optional: set[str]
) -> ModelError:
    """The error for a status other than 2xx. `optional` are the fields that could be left out."""
    status, said = response.status_code, body
    with suppress(jsondata.DecodeError):
        said = _message(jsondata.loads(body))
    wait = asked_wait(response.headers)
    if wait is None and (delay := re.search(r'"retryDelay":\s*"(\d{1,9}(\.\d+)?)s"', body)):
        wait = float(delay[1])  # Gemini's RetryInfo
    advice = f"It asks to wait {ceil(wait)} s." if wait else _advice(status, said, endpoint)
    said = said.rstrip().removesuffix(".")
    message = " ".join(f"{origin_of(endpoint.url)} answered {status}: {said}. {advice}".split())
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        return ContextOverflow(message)
    if status in (400, 422) and (named := [name for name in optional if name in body]):
        return _FieldRefused(named[0])
    transient = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in body
    if (verdict := should_retry(response.headers)) is not None:
        transient = verdict
    return ModelError(message, transient=transient, wait=wait)


def _checked(data: Any) -> Json:
    """Raise an error that came with status 200, or in the middle of a stream."""
    found: Json = data[0] if isinstance(data, list) else data  # Gemini's errors come in a list
    if found.get("error") or "error" in (found.get("type"), found.get("object")):
        message, body = f"The model's server reports: {_message(found)}", jsondata.dumps(found)
        if _OVERFLOW.search(body):
            raise ContextOverflow(message)
        raise ModelError(message, transient=not any(code in body for code in _LASTING))
    return found


def _message(error: object) -> str:
    """The words of an error, from inside its wrappers."""
    if isinstance(error, list) and len(error) == 1:
        error = error[0]
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return jsondata.as_text(error)


def _advice(status: int, said: str, endpoint: Endpoint) -> str:
    if status in (401, 403) and not endpoint.has_key:
        return "No key was sent: a key in the environment goes only to the server it was set for."
    if status == 404 and endpoint.protocol.name == "responses":
        return "Check the model's name and URL. A server without Responses needs protocol `openai`."
    if status == 404 or 300 <= status < 400:
        return "Check the model's name, and its URL, which often ends in /v1."
    if status == 400 and endpoint.protocol.name == "openai" and "reasoning_effort" in said:
        return "A model that refuses tools together with reasoning needs the `responses` protocol."
    return ""
