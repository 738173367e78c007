"""What a run gives back, as it goes and at its end."""

import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

from reach_manifest.core.drivers import Job, block
from reach_manifest.core.result import Call, Result
from reach_manifest.providers.base import Message, Usage

Stop = Literal["answered", "needs_approval", "looping", "max_steps", "cut_off", "model_error"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """However a run stopped, `messages` can be continued from and `results` holds its work."""

    answer: str
    stop: Stop
    reason: str  # why there is no whole answer
    pending: list[Call]
    usage: Usage
    results: list[Result] = field(repr=False)
    messages: list[Message] = field(repr=False)
    state: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Event:
    """`text` and `retry` bring `text`; `call`, `result` and `done` bring `call`, `result`, `run`.

    The last three also bring the `messages` to continue from, should the stream end there.
    """

    kind: Literal["text", "retry", "call", "result", "done"]
    text: str = ""
    call: Call | None = None
    result: Result | None = None
    run: Run | None = None
    messages: list[Message] = field(default_factory=list, repr=False)


Emit = Callable[[Event], Awaitable[None]]


def iterate(work: Callable[[Emit], Job[Run]]) -> Generator[Event]:
    with closing(work(_emit)) as job:
        while (event := block(_next(job))).kind != "done":
            yield event
    yield event


async def aiterate(work: Callable[[Emit], Job[Run]]) -> AsyncGenerator[Event]:
    with closing(work(_emit)) as job:
        while (event := await _next(job)).kind != "done":
            yield event
    yield event


@types.coroutine
def _emit(event: Event) -> Generator[Event, None, None]:
    yield event


async def _next(job: Job[Run]) -> Event:
    return await _until_event(job)


@types.coroutine
def _until_event(job: Job[Run]) -> Generator[Any, Any, Event]:
    """Whatever else the job yields is a wait, and passes through to its driver."""
    try:
        step = job.send(None)
        while not isinstance(step, Event):
            try:
                yield step
            except BaseException as interruption:
                step = job.throw(interruption)
            else:
                step = job.send(None)
    except StopIteration as finished:
        return Event("done", run=finished.value, messages=finished.value.messages)
    return step
