"""Two ways to run logic that is written once, as coroutines that wait only through a driver.

`AWAITING` is for a caller inside asyncio. `BLOCKING`, with `block()`, needs no event loop in the
caller's thread and disturbs none: the logic and the user's callbacks run right there, and only
sockets and timers go to a background loop.
"""

import asyncio
import contextvars
import inspect
import os
import sys
import threading
import types
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent import futures
from contextlib import suppress
from functools import cache
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Job = Coroutine[Any, Any, T]
Runner = Callable[[Job[Any]], Awaitable[Any]]
_Pending = list[futures.Future[Any]]

_MOST_THREADS = 1_000


class Driver(Protocol):
    async def io(self, job: Job[T]) -> T:
        """Run a job that needs an event loop, such as a socket or a sleep."""

    async def invoke(self, callback: Callable[[], Any], *, timeout: float | None = None) -> Any:
        """Run a user's plain or async function, raising `TimeoutError` where it can be left."""

    async def gather(self, jobs: Iterable[Callable[[], Job[T]]], *, at_once: int) -> list[T]:
        """Run jobs side by side, and give their results in order."""

    async def shield(self, job: Job[T]) -> T:
        """Run a job to its end, even if the caller is cancelled meanwhile."""

    async def detach(self, job: Job[T]) -> T:
        """The same, even after Ctrl-C. The job need not run in the caller's thread."""

    async def around(self, wrapper: Callable[[Runner], Job[T]]) -> T:
        """Run a user's async function, which is given a way to run this driver's jobs inside it."""


class _Awaiting:
    def __init__(self) -> None:
        self._shielded: set[asyncio.Task[Any]] = set()  # a loop holds its tasks only weakly

    async def io(self, job: Job[T]) -> T:
        return await job

    async def invoke(self, callback: Callable[[], Any], *, timeout: float | None = None) -> Any:
        async with asyncio.timeout(timeout):
            is_async = inspect.iscoroutinefunction(callback)
            outcome = callback() if is_async else await _in_thread(callback)
            return await outcome if inspect.isawaitable(outcome) else outcome

    async def gather(self, jobs: Iterable[Callable[[], Job[T]]], *, at_once: int) -> list[T]:
        slots = asyncio.Semaphore(at_once)

        async def run(job: Callable[[], Job[T]]) -> T:
            async with slots:
                return await job()

        return await asyncio.gather(*map(run, jobs))

    async def shield(self, job: Job[T]) -> T:
        self._shielded.add(task := asyncio.create_task(job))
        task.add_done_callback(self._shielded.discard)
        return await asyncio.shield(task)

    detach = shield

    async def around(self, wrapper: Callable[[Runner], Job[T]]) -> T:
        return await wrapper(self.io)


def _in_thread(callback: Callable[[], T]) -> Awaitable[T]:
    run = contextvars.copy_context().run
    return asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), run, callback)


@cache
def _threads(pid: int) -> futures.ThreadPoolExecutor:
    """Not the loop's own few: approvals that wait for people would hold up everyone's DNS."""
    return futures.ThreadPoolExecutor(_MOST_THREADS, "reach-callback")


class _Blocking:
    async def io(self, job: Job[T]) -> T:
        future = asyncio.run_coroutine_threadsafe(job, _background.loop())
        try:
            while not future.done():
                await _pause([future])
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, this closes the connection

    async def invoke(self, callback: Callable[[], Any], *, timeout: float | None = None) -> Any:
        outcome = callback()
        if not inspect.isawaitable(outcome):
            return outcome
        # Never on the background loop: a callback that blocks there would stall every call.
        job = asyncio.wait_for(outcome, timeout)
        if not _has_running_loop():
            return asyncio.run(job)
        with futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(contextvars.copy_context().run, asyncio.run, job).result()

    async def gather(self, jobs: Iterable[Callable[[], Job[T]]], *, at_once: int) -> list[T]:
        queue = deque(enumerate(jobs))
        running: dict[int, tuple[Job[T], contextvars.Context]] = {}
        results: dict[int, T] = {}
        try:
            while queue or running:
                while queue and len(running) < at_once:
                    index, start = queue.popleft()
                    running[index] = start(), contextvars.copy_context()
                pending: _Pending = []
                for index, (job, context) in list(running.items()):
                    try:
                        pending += context.run(job.send, None)
                    except StopIteration as finished:
                        results[index] = finished.value
                        del running[index]
                if pending and (not queue or len(running) == at_once):
                    await _pause(pending)
        finally:
            for job, context in running.values():
                context.run(job.close)
        return [results[index] for index in sorted(results)]

    async def shield(self, job: Job[T]) -> T:
        return await job

    async def detach(self, job: Job[T]) -> T:
        """Python waits for the pool's threads before it exits."""
        run = contextvars.copy_context().run
        future: futures.Future[T] = _threads(os.getpid()).submit(run, block, job)
        while not future.done():
            await _pause([future])
        return future.result()

    async def around(self, wrapper: Callable[[Runner], Job[T]]) -> T:
        """The wrapper gets a loop in another thread. Its jobs come back to this one, in turn."""
        handed: _Pending = [futures.Future()]

        async def hand_back(job: Job[Any]) -> Any:
            outcome: futures.Future[Any] = futures.Future()
            handed.append(futures.Future())
            handed[-2].set_result((job, contextvars.copy_context(), outcome))
            return await asyncio.wrap_future(outcome)

        run = contextvars.copy_context().run
        whole = _threads(os.getpid()).submit(run, asyncio.run, wrapper(hand_back))
        for slot in handed:
            while not (slot.done() or whole.done()):
                await _pause([slot, whole])
            if slot.done():
                await _run_for(*slot.result())
        return whole.result()


async def _run_for(job: Job[T], context: contextvars.Context, outcome: futures.Future[T]) -> None:
    """Run a job for another thread, until it ends or that thread cancels `outcome`."""
    ended: futures.Future[None] = futures.Future()
    outcome.add_done_callback(lambda _: ended.set_result(None))
    try:
        while not ended.done():
            await _pause([*context.run(job.send, None), ended])
    except StopIteration as finished:
        with suppress(futures.InvalidStateError):
            outcome.set_result(finished.value)
    except Exception as error:
        with suppress(futures.InvalidStateError):
            outcome.set_exception(error)
    finally:
        outcome.cancel()
        context.run(job.close)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


AWAITING: Driver = _Awaiting()
BLOCKING: Driver = _Blocking()


def block(job: Awaitable[T]) -> T:
    """Run, in this thread, a job that waits only through `BLOCKING`."""
    steps = job.__await__()
    try:
        while True:
            futures.wait(steps.send(None), return_when=futures.FIRST_COMPLETED)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        steps.close()


@types.coroutine
def _pause(until_any_of: _Pending) -> Generator[_Pending, None, None]:
    yield until_any_of


class _Background:
    """An event loop in a daemon thread, started on first use and again after a fork."""

    def __init__(self) -> None:
        self._loops: dict[int, asyncio.AbstractEventLoop] = {}

    def loop(self) -> asyncio.AbstractEventLoop:
        # A parent's loop stays referenced: closing it would disturb sockets that it still uses.
        if (loop := self._loops.get(pid := os.getpid())) is None:
            fresh = asyncio.SelectorEventLoop()  # the policy has a lock that a fork may leave held
            if (loop := self._loops.setdefault(pid, fresh)) is fresh:
                threading.Thread(
                    target=_run_loop, args=[loop], name="reach-io", daemon=True
                ).start()
            else:
                fresh.close()
        return loop


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Under gevent a "thread" shares the caller's, where Django must not find a running loop."""
    if greenlet := sys.modules.get("greenlet"):
        mine = greenlet.getcurrent()

        def on_switch(event: str, between: tuple[object, object]) -> None:
            if mine in between:
                asyncio._set_running_loop(loop if between[1] is mine else None)
            if earlier:
                earlier(event, between)

        earlier = greenlet.settrace(on_switch)
    loop.run_forever()


_background = _Background()
