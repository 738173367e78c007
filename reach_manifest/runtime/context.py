"""All that one call knows, from the moment it arrives until it is audited."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reach_manifest import expressions
from reach_manifest.core.config import Clock, Settings
from reach_manifest.core.drivers import Driver
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.result import Answer, Call, Failure, Note, Repair, Result
from reach_manifest.core.rows import limits_rows
from reach_manifest.core.secrets import Secrets, Suspects
from reach_manifest.core.tool import Tool
from reach_manifest.runtime import Runtime
from reach_manifest.runtime.approval import Approval, Approver
from reach_manifest.runtime.index import ToolIndex

NOT_SET_UP = "Do not try again; tell the user that this tool is not set up correctly."

Stages = Callable[["CallContext"], Awaitable[Result]]
# A catalog's last word on a `render.Rendered`: it may keep the data, and add advice on reading it.
Keeper = Callable[["CallContext", Answer, Any], Awaitable[Any]]
# Where a server wants to hear how far a long call has come.
PROGRESS: ContextVar[Callable[[float, float], Awaitable[None]] | None] = ContextVar(
    "progress", default=None
)


@dataclass(slots=True, kw_only=True, repr=False)
class CallContext:
    """Every stage of the pipeline takes it, and adds what it has found out."""

    call: Call
    tools: ToolIndex
    settings: Settings
    runtime: Runtime
    driver: Driver
    perform: Stages  # the whole pipeline, for the calls that this one makes
    approval: Approval = field(default_factory=Approval)
    keeper: Keeper | None = None
    keeper_chars: int = 0  # of the text's budget, left for the keeper's advice
    parent: "CallContext | None" = None  # the call that made this one, such as a chain
    is_step: bool = False  # it may reach hidden tools, under its parent's approval
    all_pages: bool = False  # it needs every row, and fails if it cannot have them
    few_rows: int = 0  # even then, a limit up to this asks for the first rows alone
    secrets: Secrets = field(default_factory=Secrets)
    began: float = field(default_factory=time.monotonic)

    found: Tool | None = None  # None until the call's name has led to a tool
    checked: dict[str, Any] | None = None  # the arguments after repair
    arguments: dict[str, Any] = field(default_factory=dict)  # the same, with their defaults
    repairs: tuple[Repair, ...] = ()
    approved_by: Approver | None = None
    deadline: float = float("inf")  # a `time.monotonic()`
    answer: Answer | None = None  # the last one that the tool got, not yet masked
    suspects: Suspects = field(default_factory=dict)  # in that answer
    notes: tuple[Note, ...] = ()  # what the model was told beside the data
    failure: Failure | None = None  # as it was raised, before any masking
    is_private: bool = False  # its arguments and result stay out of the audit log
    _id: str = ""

    @property
    def id(self) -> str:
        """The id of its audit record."""
        self._id = self._id or os.urandom(8).hex()
        return self._id

    @property
    def tool(self) -> Tool:
        assert self.found, "the call has not been checked"
        return self.found

    @property
    def tool_name(self) -> str:
        """The tool's name, or what the model wrote if that names none."""
        return self.found.name if self.found else encodable(self.call.tool)[:200]

    @property
    def is_change(self) -> bool:
        return self.tool.effect != "read"

    @property
    def asked_limit(self) -> int | None:
        """The number of rows that the call asks for with `limit` or the like."""
        for name, value in (self.checked or {}).items():
            if type(value) is int and value > 0 and limits_rows(self.tool.params[name].wire):
                return value
        return None

    @property
    def row_limit(self) -> int | None:
        """The most rows that the call gets. Under `all_pages`, a large limit is a page size."""
        limit = self.asked_limit
        if self.all_pages and limit and limit > self.few_rows:
            return None
        return limit

    @property
    def clock(self) -> Clock:
        return self.settings.clock_for(self.tool)

    def child(
        self, call: Call, *, is_step: bool, all_pages: bool = False, few_rows: int = 0
    ) -> "CallContext":
        """The context of a call that this one makes, under the same deadline.

        A step is one that the manifest declares. Any other call is treated as the model's own.
        """
        return CallContext(
            call=call,
            tools=self.tools,
            settings=self.settings,
            runtime=self.runtime,
            driver=self.driver,
            perform=self.perform,
            parent=self,
            is_step=is_step,
            all_pages=all_pages,
            few_rows=few_rows,
            secrets=self.secrets,
            deadline=self.deadline,
        )

    def adopt(self, attempt: "CallContext") -> None:
        """Take over what a copy of this context has found out."""
        self.checked, self.arguments = attempt.checked, attempt.arguments
        self.repairs, self.notes = attempt.repairs, attempt.notes
        self.answer, self.failure, self.suspects = attempt.answer, attempt.failure, attempt.suspects

    def extend_deadline(self, seconds: float) -> None:
        """Give more time to this call, and to the chains that it is a step of."""
        self.deadline += seconds
        if self.parent and self.is_step:
            self.parent.extend_deadline(seconds)

    async def report_progress(self, done: float, total: float) -> None:
        if report := PROGRESS.get():
            await report(done, total)

    def checked_call(self) -> Call:
        """The repaired call, for the program's callbacks. It is a copy, so they cannot alter it."""
        return Call(
            tool=self.tool.name,
            arguments=deepcopy(self.checked),
            id=self.call.id,
            effect=self.tool.effect,
            caller=self.settings.caller,
            repairs=self.repairs,
        )

    def scope(self, answer: Answer | None = None) -> dict[str, Any]:
        """The names that an expression sees."""
        names: dict[str, Any] = {"args": self.arguments, "context": self.settings.context}
        if self.settings.caller:
            names["caller"] = self.settings.caller
        if answer is None:
            return names
        return names | {"data": answer.data, "status": answer.status, "headers": answer.headers}

    def expand(self, value: Any, scope: dict[str, Any] | None = None) -> Any:
        """Fill in a manifest's variables and expressions, noting the secrets that it reads."""
        note = partial(self.secrets.add_if_named, service=self.tool.service)
        return self._expand(value, scope, note)

    def expand_setting(self, value: Any, place: str, scope: dict[str, Any] | None = None) -> Any:
        """The same for a part of `auth` or `headers`, where no variable's value may be shown."""

        def note(name: str, text: str) -> None:
            self.secrets.add_setting(text, name, place, service=self.tool.service)

        return self._expand(value, scope, note)

    def _expand(
        self, value: Any, scope: dict[str, Any] | None, note: expressions.OnVariable
    ) -> Any:
        if type(value) is str and "{" not in value:
            return value
        names, folder = scope or self.scope(), self.tool.service.folder
        filled = expressions.expand(value, names, note, clock=self.clock, folder=folder)
        # Left out, it would let the call run as the shared account.
        if expressions.names_caller(value) and (filled is None or not str(filled).strip()):
            raise expressions.MissingField("this tool acts as the user, who has no value for that")
        return filled

    def probe(self, condition: Any, scope: dict[str, Any]) -> Any:
        """An expression's value, or None when it needs a field that is missing."""
        return expressions.probe(condition, scope, clock=self.clock)

    @contextmanager
    def expression_errors(self) -> Iterator[None]:
        """Fail the call as the manifest's fault if an expression in this block is broken."""
        try:
            yield
        except expressions.ExpressionError as error:
            raise Failure("tool_failed", f"{self.tool.name}: {error}", NOT_SET_UP) from error
