"""Whether a call may run, and how one that paused for a person is run exactly once.

The agent, the command line, the MCP server and the adapters all go the same way:

1. The program's `approve` speaks first. What it leaves open is put to `Approval.ask`, if someone
   can answer now. Otherwise the call ends as `needs_approval`.
2. Whoever drives the toolbox keeps `paused_call(result)` and a `Ticket`.
3. It performs that call again, with the person's answer and the ticket in an `Approval`. The
   ticket is redeemed in a store just before the change is sent, which succeeds only once.
"""

import os
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from reach_manifest import expressions
from reach_manifest.core import jsondata
from reach_manifest.core.config import Approve, Settings
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure, Result
from reach_manifest.core.secrets import without_passwords
from reach_manifest.core.store import StoreError
from reach_manifest.core.tool import Effect, Tool
from reach_manifest.runtime import Runtime

if TYPE_CHECKING:
    from reach_manifest.runtime.context import CallContext

# Who let a call run: `approve=`, a person, an MCP host's own prompt, the tool's `approval: none`,
# or the approval of the call that made this one.
Approver = Literal["program", "user", "host", "manifest", "parent"]

OPEN, _SPENT = b"open", b"spent"
_SPENT_SECONDS = 10 * 365 * 24 * 3600  # a paused state can be resumed at any time
_CHECK_FIRST = (
    "Nothing was done this time. Check whether the change took effect before asking anew."
)

_MOST_VALUE_CHARS = 2_000
# Controls, format marks and separators: they hide text, break a line or reorder what is read.
_INVISIBLE = ("Cc", "Cf", "Zl", "Zp")
_WARNINGS: dict[Effect, str] = {
    "read": "",
    "write": " It makes a change.",
    "destructive": " It may delete or overwrite something for good.",
}


class Decision(NamedTuple):
    approved: bool
    by: Approver = "user"


@dataclass(slots=True, repr=False)
class Ticket:
    """The right to go on from one pause.

    The store notes that a ticket is spent, so any process that shares it can redeem one, however
    old. A `listed` ticket must instead have been noted as open: it lapses when its time is up, or
    when the store loses its data.
    """

    id: str = field(default_factory=lambda: os.urandom(16).hex())
    listed: bool = False
    is_redeemed: bool = False  # by this holder
    was_spent: bool = False  # by another

    @property
    def key(self) -> str:
        return f"{'open' if self.listed else 'spent'}:{self.id}"

    @classmethod
    async def issue(cls, runtime: Runtime, driver: Driver, seconds: float) -> "Ticket":
        """A listed ticket that is good for so long."""
        ticket = cls(listed=True)
        with needing_store():
            await runtime.store.put(driver, ticket.key, OPEN, seconds)
        return ticket

    async def redeem(self, runtime: Runtime, driver: Driver) -> None:
        """Spend the ticket, or raise the `Failure` that says why that is not possible."""
        if self.is_redeemed:
            return
        with needing_store():
            if self.listed:
                before = await runtime.store.update(driver, self.key, lambda _: None, 0)
                self.was_spent = before is None
            else:
                store = runtime.durable_store
                before = await store.update(driver, self.key, lambda _: _SPENT, _SPENT_SECONDS)
                self.was_spent = before is not None
        if self.was_spent:
            raise _spent()
        self.is_redeemed = True

    async def decline(self, runtime: Runtime, driver: Driver) -> None:
        """Take a no. Raises if it comes too late, since "nothing was done" would be untrue."""
        if self.listed:  # its question takes one answer
            await self.redeem(runtime, driver)
        with suppress(StoreError):
            if not self.is_redeemed and await runtime.durable_store.get(driver, self.key):
                raise _spent()


def _spent() -> Failure:
    return Failure("denied", "This approval was used already, or has lapsed.", _CHECK_FIRST)


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    """What the driver of a toolbox brings to the approval of one call."""

    ask: Callable[[Call], Awaitable[Decision | None]] | None = None  # None leaves it open
    answer: bool | None = None  # a person's, to an earlier pause
    ticket: Ticket | None = None  # of that pause


@contextmanager
def needing_store() -> Iterator[None]:
    """Fail the call if the store cannot be used, since a change might then be made twice."""
    try:
        yield
    except StoreError as error:
        message = f"Nothing was done, because the store of approvals cannot be reached. {error}."
        raise Failure("unreachable", message) from None


class Asked(Failure):
    """The call ends here only so that a question can be put. It is not counted as a failure."""

    def __init__(self, tool: str) -> None:
        super().__init__("needs_approval", f"{tool} needs the user's approval.")


def denial(tool: str) -> Failure:
    return Failure("denied", f"The user did not approve {tool}.")


def paused_call(result: Result) -> Call:
    """The call to perform later. It is already repaired, as "yesterday" changes at midnight."""
    return Call(tool=result.tool, arguments=result.arguments, id=result.id, repairs=result.repairs)


async def approve(context: "CallContext") -> None:
    """Note who lets a checked call run, or raise `needs_approval` or `denied`."""
    tool, approval = context.tool, context.approval
    decision: Decision | None
    if approval.answer is False:
        decision = Decision(False)
        if approval.ticket:
            await approval.ticket.decline(context.runtime, context.driver)
    elif context.is_step:
        decision = Decision(True, "parent")
    elif tool.needs_approval:
        decision = await _decide(context)
    elif context.is_change:
        decision = Decision(True, "manifest")
    else:
        return
    if decision is None:
        raise Failure("needs_approval", f"{tool.name} needs the user's approval.")
    if not decision.approved:
        raise denial(tool.name)
    context.approved_by = decision.by


async def redeem(context: "CallContext") -> None:
    """Spend the ticket of a resumed call, as the last step before it is sent."""
    ticket = context.approval.ticket
    if ticket and (context.is_change or ticket.listed):
        await ticket.redeem(context.runtime, context.driver)


async def program_verdict(approve: Approve, call: Call, driver: Driver) -> bool | None:
    """What a toolbox's `approve` says of a checked call. None leaves it open."""
    verdict = await driver.invoke(partial(approve, call)) if callable(approve) else approve
    if verdict is not None and not isinstance(verdict, bool):
        raise TypeError(f"`approve` must give True, False or None, not {verdict!r}")
    return verdict


async def _decide(context: "CallContext") -> Decision | None:
    """A person's yes settles what the program leaves open, and never overrules its no."""
    approval = context.approval
    verdict = await program_verdict(
        context.settings.approve, context.checked_call(), context.driver
    )
    if verdict is not None:
        return Decision(verdict, "program")
    if approval.answer:
        return Decision(True)
    return await approval.ask(context.checked_call()) if approval.ask else None


def question(call: Call, tool: Tool, settings: Settings) -> str:
    """Word the request for approval, with passwords masked.

    That is the tool's `confirm`, or else each argument and default on a line.
    """
    arguments = without_passwords(tool, tool.defaults | call.arguments)
    if tool.confirm:
        scope = {"args": expressions.map_strings(arguments, _visible), "caller": settings.caller}
        with suppress(expressions.ExpressionError):
            words = expressions.render_template(tool.confirm, scope, clock=settings.clock_for(tool))
            return "\n".join(map(_visible, words.strip().split("\n")))
    lines = (f"{name}: {_shown(value)}" for name, value in arguments.items())
    return "\n".join([f"Run {tool.name}?{_WARNINGS[tool.effect]}", *map(_visible, lines)])


def _shown(value: object) -> str:
    text = jsondata.dumps(value)
    left = len(text) - _MOST_VALUE_CHARS
    if left <= 0:
        return text
    return f"{text[:_MOST_VALUE_CHARS]}… ({left:,} more characters are not shown)"


def _visible(text: str) -> str:
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _INVISIBLE else c for c in text)
