"""`run_code`: a model's Python, run in pydantic-monty, with `call` for the tools that read.

The sandbox is a process of its own with no files, network or environment. It pauses at each
`call`, which then goes through the whole pipeline as a child of the `run_code` call.
"""

import os
import signal
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
import pydantic_monty as monty

from reach_manifest import pipeline, repair
from reach_manifest.catalog.tools import FEW_ROWS
from reach_manifest.core import jsondata
from reach_manifest.core.config import MB, Clock, is_timezone
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.envelope import role_of
from reach_manifest.core.result import Answer, Call, Failure, Note, Result, Rows, caveat
from reach_manifest.core.rows import list_paths, more_rows, rows_at
from reach_manifest.core.text import clip, echo
from reach_manifest.core.tool import SKIP_ROWS, Http, Tool
from reach_manifest.importers.openapi.returns import outline_of_data
from reach_manifest.render import Rendered, compose
from reach_manifest.render.notes import defuse
from reach_manifest.runtime.context import CallContext

_MOST_OUTPUT = 1_000_000  # characters and items of the result, and bytes that are printed
_MOST_KEY_CHARS = 1_000
_MOST_NOTES = 8
_MOST_ERROR_CHARS = 600
_MOST_SANDBOXES = 16  # at once in this process, which bounds the memory of them all
_OTHER_PAUSES = 1_000  # the sandbox also pauses for a name or a module that it does not know

# Code could catch these and go on to a total that lacks the rest, so they end the run.
_LIMIT_KINDS = ("too_large", "timeout", "rate_limited")
_CORRECT_IT = "Correct the code and run it again."
_NOT_IN_CODE = "Call that tool outside the code."
_DO_LESS = "There is no result. Narrow the calls with filters, or split the work into several runs."
# As long as the advice to call `read_result`, which takes its place once the result is kept.
_GIVE_LESS = "Have the code give only the totals or the rows that you need."
_CALL_USAGE = 'call() takes a tool\'s name and then its arguments: call("name", argument=value)'

_sandboxes = threading.BoundedSemaphore(_MOST_SANDBOXES)


class _End(NamedTuple):
    value: Any  # of the code's last expression


Step = monty.FunctionSnapshot | _End  # a `call` that the code waits for, or its end


async def run_code(context: CallContext) -> tuple[Answer, Rendered]:
    """Run a checked call's code. Gives its last expression, and that with what it printed."""
    if _first_process() != os.getpid():
        message = "Code cannot run in a process that was forked after it had run some."
        raise Failure("tool_failed", message)
    context.deadline = time.monotonic() + context.settings.limits.code_seconds
    answer, printed = await _Run(context).run()
    return answer, _rendered(answer, printed.rstrip(), context.settings.limits.text_chars)


def _rendered(answer: Answer, printed: str, budget: int) -> Rendered:
    shown, notes = answer.data, answer.notes
    if printed:
        shown = printed if shown is None else {"printed": printed.split("\n"), "result": shown}
    elif shown is None:
        notes += (Note("The code gave no result. End it with an expression, such as `total`."),)
    elif shown == "":
        notes += (Note("The result is an empty text."),)
    return compose(shown, budget, notes=notes, advice=_GIVE_LESS)


@cache
def _first_process() -> int:
    """pydantic-monty's threads do not survive a fork, and a child would wait for them for ever."""
    return os.getpid()


class _Run:
    """Our side of one run: it answers the code's calls, and words its errors."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._code: str = context.arguments["code"]
        self._limits = context.settings.limits
        self._sandbox = _Sandbox(context)
        self._calls = 0
        self._notes: dict[Note, None] = {}
        self._failures: dict[str, Failure] = {}  # of inner calls, by the message that was raised
        self._shapes: dict[str, str] = {}  # of each tool's first answer, for an error's message
        self._starts: dict[str, str] = {}  # where each list was read from, by its tool and filters

    async def run(self) -> tuple[Answer, str]:
        """The code's result, and what it printed."""
        with closing(self._sandbox):
            step = await self._resume(None)
            while not isinstance(step, _End):
                step = await self._resume(await self._answer(step))
        try:
            data = await self._context.driver.invoke(partial(_as_json, step.value, _MOST_OUTPUT))
        except jsondata.TooLarge:
            message = f"The result has over {_MOST_OUTPUT:,} characters and items, or is too deep."
            raise Failure("too_large", message, _GIVE_LESS) from None
        except jsondata.NotJson as error:
            message = f"A value in the result {error.reason}."
            raise Failure("invalid_arguments", message, _CORRECT_IT) from None
        return Answer(data=data, notes=self._final_notes()), self._sandbox.printed.output

    async def _resume(self, outcome: monty.ExternalResult | None) -> Step:
        """Let the code run on until its next `call` or its end."""
        seconds = self._context.deadline - time.monotonic()
        # In a thread under either driver, so that the wait can be timed out or interrupted.
        running = AWAITING.invoke(partial(self._sandbox.resume, outcome), timeout=seconds)
        try:
            step: Step = await self._context.driver.io(running)
        except TimeoutError:
            raise self._out_of_time() from None
        except monty.MontyError as error:
            raise self._failure_from(error) from None
        except OSError as error:
            raise Failure("tool_failed", f"The sandbox cannot be started: {error}") from None
        return step

    async def _answer(self, step: monty.FunctionSnapshot) -> monty.ExternalResult:
        """What a `call` gives or raises in the code. Reaching a limit raises `Failure` here."""
        line = self._code.encode()[: step.position.start].count(b"\n") + 1
        self._calls += 1
        if self._calls > self._limits.code_calls:
            message = f"Line {line}: the code may make only {self._limits.code_calls} calls."
            hint = "There is no result. List the rows once and join them, in place of a call each."
            raise Failure("too_large", message, hint)
        match step.args:
            case [str(name)]:
                arguments = step.kwargs
            case [str(name), dict(given)]:
                arguments = given | step.kwargs
            case _:
                return {"exception": TypeError(_CALL_USAGE)}
        child = self._context.child(
            Call(tool=name), is_step=False, all_pages=True, few_rows=FEW_ROWS
        )
        result = await self._perform(child, arguments)
        if error := result.error:
            return {"exception": self._raised(result.tool, error, line)}
        if isinstance(result.data, bytes):  # in which no secret has been masked
            error = Failure("denied", "It gives a file, which code cannot read.", _NOT_IN_CODE)
            return {"exception": self._raised(result.tool, error, line)}
        self._refuse_page_loop(child, line)
        for note in _notes_of(child, result):
            self._notes[note._replace(text=f"{result.tool}: {note.text}")] = None
        if result.tool not in self._shapes:
            self._shapes[result.tool] = outline_of_data([result.data])
        return {"return_value": _for_code(result.data)}

    async def _perform(self, child: CallContext, arguments: Any) -> Result:
        """Run one inner call if it is a read. It is audited either way."""
        try:
            name, renamed = repair.find_tool(child.call.tool, child.tools.offered)
            arguments = _as_json(arguments, self._limits.argument_bytes)
        except Failure as failure:
            return await pipeline.refuse(child, failure)
        except (jsondata.TooLarge, jsondata.NotJson) as error:
            message = f"An argument cannot be sent: {error}."
            return await pipeline.refuse(child, Failure("invalid_arguments", message))
        child.call = Call(tool=name, arguments=arguments, repairs=renamed)
        if child.tools.offered[name].effect != "read":
            return await pipeline.perform(child, _refuse_change)
        return await self._context.perform(child)

    def _refuse_page_loop(self, child: CallContext, line: int) -> None:
        """Each call reads to the end of its list, so a loop over pages would count rows twice."""
        positions = _position_params(child.tool)
        if not positions or child.row_limit:
            return
        filters = dict(sorted(child.arguments.items()))
        start = jsondata.dumps([filters.pop(name, None) for name in positions])
        if self._starts.setdefault(jsondata.dumps([child.tool.name, filters]), start) != start:
            message = (
                f"Line {line}: one call of {child.tool.name} gives the rows of all its pages, so "
                "a call for another page repeats some."
            )
            hint = "There is no result. Call it once, with no page, offset or cursor."
            raise Failure("invalid_arguments", message, hint)

    def _raised(self, tool: str, error: Failure, line: int) -> Exception:
        """The exception that a failed call raises in the code."""
        if time.monotonic() >= self._context.deadline:
            raise self._out_of_time()
        if error.kind == "needs_approval":  # a run cannot pause, nor be approved as a whole
            error = Failure("denied", error.message, _NOT_IN_CODE)
        said = f"{echo(tool, 80)} failed ({error.kind}): {error.message}"
        if error.kind in _LIMIT_KINDS:
            raise Failure(error.kind, f"Line {line}: {said}", f"There is no result. {error.hint}")
        self._failures[said] = error
        return RuntimeError(said)

    def _out_of_time(self) -> Failure:
        message = f"The code and its calls took over {self._limits.code_seconds:g} seconds."
        return Failure("timeout", message, _DO_LESS)

    def _failure_from(self, error: monty.MontyError) -> Failure:
        """An error of the code's, with its line and cause, and the shapes that the calls gave."""
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return Failure("tool_failed", f"The sandbox stopped: {error}", _DO_LESS)
        frames, cause = error.traceback(), error.exception()
        place = f"Line {frames[-1].line}: " if frames else ""
        if failure := self._failures.get(error.display("msg")):
            return Failure(failure.kind, place + error.display("msg"), failure.hint)
        if isinstance(cause, TimeoutError) and not frames:
            return self._out_of_time()
        if isinstance(cause, MemoryError):
            message = (
                f"{place}The code may use {self._limits.code_memory_bytes / MB:g} MB of memory "
                f"and print {_MOST_OUTPUT / MB:g} MB, and needed more."
            )
            return Failure("too_large", message, _DO_LESS)
        lines = [place + clip(error.display("type-msg"), _MOST_ERROR_CHARS)]
        if frames and (source := (frames[-1].source_line or "").strip()):
            lines.append(f"    {clip(source, _MOST_ERROR_CHARS)}")
        if isinstance(cause, NameError) and not self._calls:
            lines.append(f"To use a tool: {_CALL_USAGE}")
        lines += [f"{tool} gave {shape}" for tool, shape in self._shapes.items() if shape]
        if printed := self._sandbox.printed.output.strip():
            lines.append(f"Printed last:\n{printed[-_MOST_ERROR_CHARS:]}")
        return Failure("invalid_arguments", defuse("\n".join(lines)), _CORRECT_IT)

    def _final_notes(self) -> tuple[Note, ...]:
        """What the inner calls would have told the model, with their caveats first."""
        notes = sorted(self._notes, key=lambda note: not note.is_caveat)
        if self._failures:
            first = clip(next(iter(self._failures)), _MOST_ERROR_CHARS)
            said = "The code went on after failed calls, so the result may lack their data."
            notes.insert(0, caveat(f"{said} The first: {first}"))
        if (hidden := len(notes) - _MOST_NOTES) > 0:
            more = Note(f"{hidden:,} more notes are not shown.", notes[_MOST_NOTES].kind)
            notes[_MOST_NOTES:] = [more]
        return tuple(notes)


class _Sandbox:
    """One worker process, which runs the code from each `call` to the next.

    It uses pydantic-monty's blocking API, from a thread. The async one calls back from threads
    of its own, which can abort a Python that is just exiting.
    """

    def __init__(self, context: CallContext) -> None:
        self.printed = monty.CollectString(_MOST_OUTPUT)
        self._pid: int | None = None
        self._is_closed = False
        self._steps = self._run(context)

    def resume(self, outcome: monty.ExternalResult | None) -> Step:
        """Start the code, or give it the outcome of its last `call`, and wait for its next step."""
        return self._steps.send(outcome)

    def close(self) -> None:
        """End the worker, even while another thread is in `resume`."""
        self._is_closed = True
        try:
            self._steps.close()
        except ValueError:  # the generator is running, and the worker's end will stop it
            if pid := self._pid:
                with suppress(OSError):
                    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _run(self, context: CallContext) -> Generator[Step, Any, None]:
        limits = context.settings.limits
        bounds = monty.ResourceLimits(
            max_feed_duration_secs=limits.code_seconds,
            max_memory=limits.code_memory_bytes,
            max_suspensions=limits.code_calls + _OTHER_PAUSES,
        )
        with (
            _sandboxes,
            monty.Monty(min_processes=0) as pool,
            pool.checkout(limits=bounds, os_policy=_os_policy(context)) as session,
        ):
            self._pid = session.worker_pid
            if self._is_closed:  # while it waited for its turn
                raise TimeoutError
            step = session.feed_start(
                context.arguments["code"],
                external_lookup={"call": lambda: None},  # for `f = call`; it is never run
                print_callback=self.printed,
            )
            while not isinstance(step, monty.MontyComplete):
                if isinstance(step, monty.FunctionSnapshot) and step.function_name == "call":
                    step = step.resume((yield step))
                else:
                    step = step.resume_auto()  # which raises an error in the code
            output, self._pid = step.output, None
        yield _End(output)


def _os_policy(context: CallContext) -> monty.OSPolicy:
    """The code sees the toolbox's clock and the caller's time zone, and never sleeps."""
    settings = context.settings
    now = Clock(settings.clock, settings.timezone or context.tools.timezone).now()
    policy = monty.OSPolicy(datetime=now, sleep="zero")
    if is_timezone(str(now.tzinfo)):  # a machine's own may have no name
        policy["timezone"] = str(now.tzinfo)
    return policy


async def _refuse_change(context: CallContext) -> Result:
    with suppress(Failure):
        pipeline.check_call(context)  # which finds the passwords that the audit log must mask
    message = f"`{context.tool_name}` makes a change, and code can only read. Nothing was done."
    raise Failure("denied", message, _NOT_IN_CODE)


def _position_params(tool: Tool) -> list[str]:
    """The parameters that say where in a paged tool's list to begin."""
    if not (isinstance(tool.action, Http) and (paging := tool.action.paginate)):
        return []
    return [
        name
        for name, param in tool.params.items()
        if name in (SKIP_ROWS, paging.param) or role_of(param.wire) in ("page", "offset")
    ]


def _notes_of(child: CallContext, result: Result) -> list[Note]:
    """What the model must know of an inner call, whose own text it never sees."""
    notes = [Note(str(each)) for each in result.repairs if each.notable]
    notes += map(caveat, result.caveats)
    if answer := child.answer:
        notes += (Note(child.secrets.mask(n.text)) for n in answer.notes if n.kind == "remark")
        notes += _coverage(child, answer, answer.rows) if answer.rows else _doubt(child, answer)
    return notes


def _coverage(child: CallContext, answer: Answer, rows: Rows) -> list[Note]:
    """Which rows a paged call gave, where a limit or a page number may have meant others."""
    limit, count = child.asked_limit, len(rows_at(answer.data, rows.path) or ())
    if rows.more:
        return [caveat(f"A call stopped at its limit of {limit}. For all rows, give no limit.")]
    if given := [name for name in _position_params(child.tool) if name in (child.checked or {})]:
        return [Note(f"A call with `{given[0]}` gives the rows from there to the list's end.")]
    if limit and count > limit:
        said = f"A limit above {FEW_ROWS} is only a page size, so the code got all {count:,} rows."
        return [Note(said)]
    return []


def _doubt(child: CallContext, answer: Answer) -> list[Note]:
    """A caveat for a list that fills its limit, when the API does not say whether more follow."""
    for path in list_paths(answer.data):
        if len(rows_at(answer.data, path) or ()) == child.asked_limit:
            more = more_rows(answer.data, path, answer.headers)
            if not (more.sign or more.is_last or more.is_firm):
                return [caveat(f"A call filled its limit of {child.asked_limit}. More may follow.")]
    return []


def _for_code(data: Any) -> Any:
    """A call's data for the sandbox. A number that a float would alter becomes a `Decimal`."""
    return msgspec.json.Decoder(float_hook=_float_or_decimal).decode(jsondata.encode(data))


def _float_or_decimal(text: str) -> float | Decimal:
    value = float(text)
    if repr(value) == text or Decimal(repr(value)) == Decimal(text):
        return value
    return Decimal(text)


def _as_json(value: Any, size: int) -> Any:
    """A value from the sandbox as JSON data. Raises `NotJson` or `TooLarge`."""
    return jsondata.to_json(value, depth=100, size=size, convert=_simpler, convert_key=_as_key)


def _simpler(value: Any) -> Any:
    match value:
        case set() | frozenset():
            return list(value)
        case monty.MontyNamedTuple():
            return value._asdict()
        case monty.MontyClassProxy():
            return value.attributes
        case timedelta():
            return str(value)
    return jsondata.simplify(value)


def _as_key(key: Any) -> str:
    """A total may be grouped by a number, a date, None or a tuple."""
    return jsondata.as_text(_as_json(key, _MOST_KEY_CHARS))
