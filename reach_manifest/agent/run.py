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
    caveats: list[str] = field(default_factory=list)  # such as results that had to be dropped
    results: list[Result] = field(repr=False)
    messages: list[Message] = field(repr=False)
    state: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened in a run.

    The kinds `text` and `retry` have `text`. `call`, `result` and `done` have `call`, `result` and
    `run`, and also the `messages` to continue from, should the stream end there.
    """

    kind: Literal["text", "retry", "call", "result", "done"]
    text: str = ""
    call: Call | None = None
    result: Result | None = None
    run: Run | None = None
    messages: list[Message] = field(default_factory=list, repr=False)


Emit = Callable[[Event], Awaitable[None]]


def iterate(work: Callable[[Emit], Job[Run]]) -> Generator[Event]:
    """The events of a run, which advances only while the next one is asked for."""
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
    """Suspend the run, with the event in the place of something to wait for."""
    yield event


async def _next(job: Job[Run]) -> Event:
    return await _until_event(job)


@types.coroutine
def _until_event(job: Job[Run]) -> Generator[Any, Any, Event]:
    """Step a run to its next event. Whatever else it yields is a wait, and goes to its driver."""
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
