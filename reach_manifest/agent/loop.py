"""Ask the model, run its calls, and go round until there is a reason to stop."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256

from reach_manifest import providers
from reach_manifest.agent.client import Model, Offer
from reach_manifest.agent.run import Emit, Event, Run, Stop
from reach_manifest.agent.state import State, Superseded
from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.providers.base import (
    ContextOverflow,
    Message,
    ModelError,
    Protocol,
    Slot,
    Turn,
    user_message,
)
from reach_manifest.providers.text_calls import unread_call
from reach_manifest.runtime.approval import Approval, Ticket, paused_call
from reach_manifest.toolbox import batches, perform, prepare

_CUT_OFF = "The model's reply was cut off, by its token limit or by a filter."
_NOT_RUN = Failure("needs_approval", "This call has not run.", "Call again if it is still wanted.")
_UNDER_WAY = Failure("outcome_unknown", "The run was interrupted while this call was under way.")

# For a reply that is no answer: what is wrong with it, and what the model is then told.
_NO_ANSWER = {
    "empty": ("The model's answer is empty.", "Your reply was empty. Call a tool, or answer."),
    "attempt": (
        "The model wrote a call that cannot be run as it stands.",
        "That reply is neither a call nor an answer. Calls that have a result are done, so do not "
        "repeat them. Send one well-formed call and no other text, or answer in plain words.",
    ),
    "mention": (
        "The model's reply has a call inside its text.",
        "A call inside other text is not run. If you still have to make it, send it with no other "
        "text. If not, give your answer again.",
    ),
}
_MOST_REMINDERS = 2  # in a row

_DROPPED = (
    "[This result was dropped because the context was full. If you still need it, read it again, "
    "and ask for less. Never repeat a change.]"
)
_SHORT_RESULT_CHARS = 400  # dropping one would save little, and it may hold a new id


@dataclass(frozen=True, slots=True, kw_only=True)
class Bounds:
    """An agent's `max_steps`, `max_parallel` and `max_repeats`."""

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
    reminders: int = 0  # replies in a row that were no answer

    async def run(self, emit: Emit | None = None) -> Run:
        state, self.emit = self.state, emit
        offer = offer_of(self.catalog, state.protocol)
        while True:
            if state.waiting and (stopped := await self._run_calls()):
                return stopped
            if len(state.steps) >= self.bounds.steps:
                reason = f"There is no answer after {len(state.steps)} steps."
                return self._stop("max_steps", reason)
            try:
                turn = await self._ask(offer)
            except ModelError as error:
                return self._stop("model_error", str(error))
            self.answer, self.decisions = turn.text, {}  # a later turn may use the same ids
            state.messages += turn.messages
            state.usage += turn.usage
            state.waiting, state.ticket = list(turn.calls), None
            state.steps.append([])
            if turn.calls or turn.goes_on:
                self.reminders = 0
            elif stopped := await self._conclude(turn, offer):
                return stopped

    async def _ask(self, offer: Offer) -> Turn:
        """Get the next turn, dropping old results for as long as the conversation does not fit."""
        state, protocol = self.state, self.model.endpoint.protocol
        messages, dropped = state.messages, 0
        while True:
            try:
                turn = await self.model.ask(messages, offer, self.driver, self.emit)
            except ContextOverflow:
                messages, count = _without_old_results(messages, protocol)
                if not count:
                    raise  # and the history stays whole, for a model with more room
                dropped += count
                caveat = f"The context was full, so old results were dropped ({dropped})."
                await self._tell(Event("retry", text=caveat))
            else:
                if dropped:
                    state.messages = messages
                    state.caveats.append(caveat)
                return turn

    async def _conclude(self, turn: Turn, offer: Offer) -> Run | None:
        """Stop at a reply that made no call, or else tell the model why it is no answer."""
        if turn.cut_off:
            return self._stop("cut_off", _CUT_OFF)
        fault = unread_call(turn.text, offer.tools) if turn.text.strip() else "empty"
        if fault is None or (fault == "mention" and self.reminders):
            return self._stop("answered")
        reason, reminder = _NO_ANSWER[fault]
        if not turn.messages:  # many chat templates insist that the roles alternate
            self.state.messages.append({"role": "assistant", "content": "(no reply)"})
        self.state.messages.append(user_message(reminder))
        self.answer, self.reminders = "", self.reminders + 1
        if self.reminders > _MOST_REMINDERS:
            return self._stop("model_error", reason)
        await self._tell(Event("retry", text=reason))
        return None

    async def _run_calls(self) -> Run | None:
        """Run the waiting calls. Gives a run only if that is a reason to stop."""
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
        """For a call through the catalog, the result as that of the tool behind it."""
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
            caveats=list(self.state.caveats),
            results=self.state.results,
            messages=self._messages(),
            state=replace(self.state, stop=stop).dumps(),
        )


def offer_of(catalog: Catalog, dialect: str) -> Offer:
    """What the model is given. With no real tools, it gets none of the catalog's either."""
    return Offer(catalog.tools, catalog.schemas(dialect)) if catalog.box.tools else Offer({}, [])


def _without_old_results(messages: list[Message], protocol: Protocol) -> tuple[list[Message], int]:
    """A copy without the older half of the results' text, and the number of results dropped.

    The last message is spared while anything else can go, since the model has yet to read it.
    """
    messages = jsondata.loads(jsondata.encode(messages))
    slots = _long_results(messages[:-1], protocol) or _long_results(messages[-1:], protocol)
    to_free = sum(len(holder[key]) for holder, key in slots) / 2
    count = 0
    for holder, key in slots:
        if to_free > 0:
            to_free -= len(holder[key])
            errors = re.findall(r"(?m)^Error \(\w+\)", holder[key])  # a failure stays one
            holder[key] = " ".join([*errors[:1], _DROPPED])
            count += 1
    return protocol.after_edit(messages), count


def _long_results(messages: list[Message], protocol: Protocol) -> list[Slot]:
    slots: list[Slot] = []
    for message in messages:
        slots += protocol.result_slots(message)
        if message.get("role") == "user" and providers.is_text_result(message.get("content")):
            slots.append(Slot(message, "content"))
    texts = ((slot, slot.holder.get(slot.key)) for slot in slots)
    return [
        slot for slot, text in texts if isinstance(text, str) and len(text) > _SHORT_RESULT_CHARS
    ]


def _mark(call: Call, result: Result) -> str:
    """A hash that is equal for the same call with the same result, however it was spelled."""
    is_refused = result.error is not None and not result.arguments
    facts = [result.tool, call.arguments if is_refused else result.arguments, result.text]
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _is_looping(steps: list[list[str]], repeats: int) -> bool:
    """Whether the last step's calls have each come `repeats` times, with nothing new just before.

    A A A and A B A B A are loops. A B A C A is a model that checks on its work.
    """
    times = Counter(mark for step in steps for mark in set(step))
    seen_before = {mark for step in steps[:-2] for mark in step}
    is_stale = repeats < 3 or (len(steps) > 1 and seen_before.issuperset(steps[-2]))
    return is_stale and all(times[mark] >= repeats for mark in steps[-1])
