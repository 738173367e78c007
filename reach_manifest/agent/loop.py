"""Ask the model, run its calls, and go round until there is a reason to stop."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

from reach_manifest import providers
from reach_manifest.agent.client import Model
from reach_manifest.agent.run import Emit, Event, Run, Stop
from reach_manifest.agent.state import State, Superseded
from reach_manifest.catalog import Catalog
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.providers.base import Message, ModelError
from reach_manifest.runtime.approval import Approval, Ticket, paused_call
from reach_manifest.toolbox import batches, perform, prepare

_CUT_OFF = "The model's reply was cut off, by its token limit or by a filter."
_NOT_RUN = Failure("needs_approval", "This call has not run.", "Call again if it is still wanted.")
_UNDER_WAY = Failure("outcome_unknown", "The run was interrupted while this call was under way.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Bounds:
    steps: int
    parallel: int
    repeats: int


@dataclass(slots=True, kw_only=True, repr=False)
class Loop:
    """One stretch of a run: from a prompt or a saved state to the next stop."""

    model: Model
    catalog: Catalog
    bounds: Bounds
    state: State
    driver: Driver
    decisions: Mapping[str | None, bool] = field(default_factory=dict)
    emit: Emit | None = None
    answer: str = ""

    async def run(self, emit: Emit | None = None) -> Run:
        state, self.emit = self.state, emit
        tools = self.catalog.schemas(state.protocol) if self.catalog.box.tools else []
        while True:
            if state.waiting and (stopped := await self._run_calls()):
                return stopped
            if len(state.steps) >= self.bounds.steps:
                reason = f"There is no answer after {len(state.steps)} steps."
                return self._stop("max_steps", reason)
            try:
                turn = await self.model.ask(state.messages, tools, self.driver, self.emit)
            except ModelError as error:
                return self._stop("model_error", str(error))
            self.answer, self.decisions = turn.text, {}  # a later turn may use the same ids
            state.messages += turn.messages
            state.usage += turn.usage
            state.waiting, state.ticket = list(turn.calls), None
            state.steps.append([])
            if not (turn.calls or turn.goes_on):
                return self._stop("cut_off", _CUT_OFF) if turn.cut_off else self._stop("answered")

    async def _run_calls(self) -> Run | None:
        state = self.state
        was_cut = any(call.cut_off for call in state.waiting)
        for batch in batches(self.catalog, state.waiting):
            for call in batch:
                await self._tell(Event("call", call=self.catalog.resolve(call)), under_way=batch)
            jobs = [partial(self._perform, call) for call in batch]
            results = await self.driver.gather(jobs, at_once=self.bounds.parallel)
            if results[0].outcome == "needs_approval":  # such a call is a batch of its own
                return await self._pause(results[0])
            results = [*map(self._under_real_name, batch, results)]
            state.results += results
            state.steps[-1] += map(_mark, batch, results)
            state.waiting = state.waiting[len(batch) :]
            if not state.waiting:
                state.messages += providers.messages(state.latest_results, state.protocol)
            for result in results:
                await self._tell(Event("result", result=result))
        if was_cut:
            return self._stop("cut_off", f"{_CUT_OFF} Its unfinished call was not run.")
        if _is_looping(state.steps, self.bounds.repeats):
            names = ", ".join(dict.fromkeys(result.tool for result in state.latest_results))
            return self._stop("looping", f"The model keeps calling {names} to the same result.")
        return None

    async def _perform(self, call: Call) -> Result:
        """Run a call. After a pause, the first change spends the ticket for all that follow it."""
        ticket = Ticket(self.state.ticket) if self.state.ticket else None
        approval = Approval(answer=self.decisions.get(call.id), ticket=ticket)
        result = await perform(self.catalog, call, self.driver, approval)
        if ticket and ticket.was_spent:
            raise Superseded(
                "This state was resumed before, and its change is not made again. "
                "Go on from the run that the first resume gave."
            )
        if ticket and ticket.is_redeemed:
            self.state.ticket = None
        return result

    async def _pause(self, first: Result) -> Run:
        """Stop at a call that needs approval, and hold it and the rest of its turn as repaired."""
        state, box, pending = self.state, self.catalog.box, []
        for index, call in enumerate(state.waiting):
            checked = await prepare(self.catalog, call, self.driver) if index else first
            if index and not checked.ok:
                continue  # it fails in its turn, and the model is told why
            state.waiting[index] = paused_call(checked)
            real = self.catalog.resolve(state.waiting[index])
            if (tool := box.tools.get(real.tool)) and tool.needs_approval:
                pending.append(replace(real, effect=tool.effect, caller=box.settings.caller))
        state.ticket = state.ticket or Ticket().id
        return self._stop("needs_approval", f"{pending[0].tool} needs approval.", pending)

    def _under_real_name(self, call: Call, result: Result) -> Result:
        if (real := self.catalog.resolve(call)) is not call:
            return replace(result, tool=real.tool, arguments=result.arguments.get("arguments", {}))
        return result

    async def _tell(self, event: Event, under_way: Sequence[Call] = ()) -> None:
        if self.emit:
            await self.emit(replace(event, messages=self._messages(under_way)))

    def _messages(self, under_way: Sequence[Call] = ()) -> list[Message]:
        """The conversation with an answer to every call, without which no provider goes on."""
        state = self.state
        if not state.waiting:
            return list(state.messages)
        faults = [_UNDER_WAY] * len(under_way) + [_NOT_RUN] * len(state.waiting)
        unfinished = list(map(Result.refusing, state.waiting, faults))
        return state.messages + providers.messages(
            state.latest_results + unfinished, state.protocol
        )

    def _stop(self, stop: Stop, reason: str = "", pending: Sequence[Call] = ()) -> Run:
        return Run(
            answer=self.answer,
            stop=stop,
            reason=reason,
            pending=list(pending),
            usage=self.state.usage,
            results=self.state.results,
            messages=self._messages(),
            state=replace(self.state, stop=stop).dumps(),
        )


def _mark(call: Call, result: Result) -> str:
    """The same for the same call with the same result, however its arguments were spelled."""
    is_refused = result.error is not None and not result.arguments
    facts = [result.tool, call.arguments if is_refused else result.arguments, result.text]
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _is_looping(steps: list[list[str]], repeats: int) -> bool:
    """A A A and A B A B A are loops. A B A C A is a model that checks on its work."""
    times = Counter(mark for step in steps for mark in set(step))
    seen_before = {mark for step in steps[:-2] for mark in step}
    is_stale = repeats < 3 or (len(steps) > 1 and seen_before.issuperset(steps[-2]))
    return is_stale and all(times[mark] >= repeats for mark in steps[-1])
