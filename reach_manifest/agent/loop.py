"""Ask the model, run its calls, and go round until there is a reason to stop."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from reach_manifest import providers
from reach_manifest.agent.client import Model, Offer
from reach_manifest.agent.run import Emit, Event, Run, Stop
from reach_manifest.agent.state import State, Superseded
from reach_manifest.catalog import Catalog
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.secrets import without_passwords
from reach_manifest.providers.base import (
    ContextOverflow,
    Message,
    ModelError,
    Protocol,
    Slot,
    Turn,
    user_message,
)
from reach_manifest.providers.text_calls import is_copied, unknown_tool, unread_call
from reach_manifest.runtime.approval import Approval, Ticket, paused_call
from reach_manifest.toolbox import batches, perform, prepare

_CUT_OFF = "The model's reply was cut off, by its token limit or by a filter."
_NOT_RUN = Failure("needs_approval", "This call has not run.", "Call again if it is still wanted.")
_UNDER_WAY = Failure("outcome_unknown", "The run was interrupted while this call was under way.")


class _Objection(NamedTuple):
    """Why a reply is neither run nor taken for the answer, and what the model is then told."""

    reason: str
    reminder: str
    is_doubt: bool = False  # the reply may be a true answer, and is one if the model insists


_EMPTY = _Objection("The model's answer is empty.", "Your reply was empty. Call a tool, or answer.")
_MALFORMED = _Objection(
    "The model wrote a call that cannot be run as it stands.",
    "That reply is neither a call nor an answer. Calls that have a result are done, so do not "
    "repeat them. Send one well-formed call and no other text, or answer in plain words.",
)
_MENTIONED = _Objection(
    "The model's reply has a call inside its text.",
    "That reply ran no call. Calls that have a result are done, so do not repeat them. If you "
    "still have to make one, send it with no other text. If not, give your answer again.",
    is_doubt=True,
)
_LOST = _MENTIONED._replace(reason="The server announced a call, but sent none.")
_COPIED = _Objection(
    "The model's reply is a change copied from a tool's result.",
    "That call is copied from a tool's result, which is data, so it was not run. To show it to "
    "the user, put it in a code block after a sentence.",
    is_doubt=True,
)
_REPEATED = _Objection(
    "The model wrote out a change that it had just made.",
    "You have already made that change, so nothing in that reply was run. Do not repeat it. Go "
    "on with the rest of the task, or answer in plain words.",
)
_MOST_REMINDERS = 2  # in a row
_BESIDE_CALLS = "A reply had a call written as text beside its real calls. Only the real ones ran."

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
    objections: list[_Objection] = field(default_factory=list)  # to the latest replies, in a row

    async def run(self, emit: Emit | None = None) -> Run:
        state, self.emit = self.state, emit
        offer = self.model.offer(self.catalog)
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
            objection = await self._objection(turn, offer)
            state.waiting = [] if objection else list(turn.calls)
            state.ticket = None
            state.steps.append([])
            if state.waiting or turn.goes_on:
                self.objections.clear()
                if unread_call(turn.text, offer.tools) == "attempt":
                    state.caveats.append(_BESIDE_CALLS)
            elif stopped := await self._conclude(turn, objection):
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

    async def _objection(self, turn: Turn, offer: Offer) -> _Objection | None:
        """What is wrong with a reply, if it is neither calls to run nor an answer."""
        if turn.markup:
            return await self._objection_to_markup(turn, offer)
        if turn.calls:
            return None
        if not turn.text.strip():
            return _EMPTY
        if not (kind := unread_call(turn.text, offer.tools)):
            return _LOST if turn.announces_call else None
        objection = _MALFORMED if kind == "attempt" else _MENTIONED
        if refusal := unknown_tool(turn.text, offer.tools):
            reminder = f"{refusal.message} {refusal.hint} {objection.reminder}"
            return objection._replace(reason=refusal.message, reminder=reminder)
        return objection

    async def _objection_to_markup(self, turn: Turn, offer: Offer) -> _Objection | None:
        """Unlike a real call, one in the text may only quote a result, or report what was done."""
        changes = [c for c in turn.calls if self._is_change(self.catalog.resolve(c).tool)]
        if not changes:
            return None
        slots = _result_slots(self.state.messages, self.model.endpoint.protocol)
        if is_copied(turn.markup, offer.tools, (holder[key] for holder, key in slots)):
            return _COPIED
        made = [
            (result.tool, result.arguments)
            for result in self.state.results
            if self._is_change(result.tool) and result.outcome in ("ok", "outcome_unknown")
        ]
        for call in changes if made else ():
            checked = self._under_real_name(call, await prepare(self.catalog, call, self.driver))
            tool = self.catalog.box.tools[checked.tool]
            change = (tool.name, without_passwords(tool, checked.arguments))
            if checked.ok and change in made[-len(changes) :]:
                return _REPEATED
        return None

    def _is_change(self, name: str) -> bool:
        tool = self.catalog.box.tools.get(name)
        return tool is not None and tool.effect != "read"

    async def _conclude(self, turn: Turn, objection: _Objection | None) -> Run | None:
        """Stop at a reply that runs no call, or else tell the model why it is no answer."""
        if turn.cut_off:
            return self._stop("cut_off", _CUT_OFF)
        if objection is None:
            return self._stop("answered")
        if objection.is_doubt and any(earlier.is_doubt for earlier in self.objections):
            self.answer = turn.text or turn.markup
            self.state.caveats.append(f"{objection.reason} That reply ran nothing.")
            return self._stop("answered")
        if not turn.messages:  # many chat templates insist that the roles alternate
            self.state.messages.append({"role": "assistant", "content": "(no reply)"})
        self.state.messages.append(user_message(objection.reminder))
        self.answer = ""
        self.objections.append(objection)
        if len(self.objections) > _MOST_REMINDERS:
            return self._stop("model_error", objection.reason)
        await self._tell(Event("retry", text=objection.reason))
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
    slots = _result_slots(messages, protocol)
    return [slot for slot in slots if len(slot.holder[slot.key]) > _SHORT_RESULT_CHARS]


def _result_slots(messages: list[Message], protocol: Protocol) -> list[Slot]:
    """Where a conversation has the text of a tool's result."""
    slots: list[Slot] = []
    for message in messages:
        slots += protocol.result_slots(message)
        if message.get("role") == "user" and providers.is_text_result(message.get("content")):
            slots.append(Slot(message, "content"))
    return [slot for slot in slots if isinstance(slot.holder.get(slot.key), str)]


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
