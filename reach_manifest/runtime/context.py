"""What is known of a call so far, and the record that it makes."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reach_manifest import expressions
from reach_manifest.core.config import Clock, Settings
from reach_manifest.core.drivers import Driver
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.result import Answer, Call, Failure, Repair, Result
from reach_manifest.core.secrets import Secrets, redacted
from reach_manifest.core.store import Recent
from reach_manifest.core.tool import Tool
from reach_manifest.runtime.tokens import Tokens

if TYPE_CHECKING:
    from reach_manifest.transport import Network


FORMAT_VERSION = 1

Record = dict[str, Any]


@dataclass(slots=True, repr=False)
class Trail:
    call: Call
    settings: Settings
    parent: "Trail | None" = None  # the chain that this call is a step of
    secrets: Secrets = field(default_factory=Secrets)
    tool: Tool | None = None
    arguments: dict[str, Any] | None = None
    repairs: tuple[Repair, ...] = ()
    deadline: float = float("inf")
    began: float = field(default_factory=time.monotonic)
    _id: str = ""

    @property
    def id(self) -> str:
        self._id = self._id or os.urandom(8).hex()
        return self._id

    @property
    def tool_name(self) -> str:
        return self.tool.name if self.tool else encodable(self.call.tool)[:200]

    def record(self, outcome: str, result: Result | None = None) -> Record:
        """`outcome` is `ok`, an error's kind, `cancelled`, `crashed`, or `started`."""
        seconds = time.monotonic() - self.began
        private = {
            "given": self.call.arguments,
            "arguments": self.arguments,
            "repairs": [str(repair) for repair in self.repairs],
            "result": result.text if result else None,
        }
        return {
            "version": FORMAT_VERSION,
            "id": self.id,
            "parent": self.parent.id if self.parent else None,
            "call_id": self.call.id and encodable(self.call.id),
            "time": self.settings.clock().isoformat(timespec="milliseconds"),
            "caller": self.settings.caller and encodable(self.settings.caller),
            "tool": self.tool_name,
            "effect": self.tool.effect if self.tool else None,
            "outcome": outcome,
            "duration_ms": round(seconds * 1000, 1),
        } | redacted(private, self.tool, self.secrets, result.data if result else None)


NOT_SET_UP = "Do not try again; tell the user that this tool is not set up correctly."


class Resources:
    """What outlives a call. A toolbox shares it with its views, so every key names its owner."""

    def __init__(self, transport: Any = None) -> None:
        self._transport = transport
        self.tokens = Tokens()
        self.bookmarks: Recent[Any] = Recent(1_000)

    @cached_property
    def network(self) -> "Network":
        from reach_manifest.transport import Network

        return Network(self._transport)

    def close(self) -> None:
        if "network" in vars(self):
            self.network.close()


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Invocation:
    tool: Tool
    arguments: dict[str, Any]  # checked, with defaults filled in
    settings: Settings
    resources: Resources
    driver: Driver
    secrets: Secrets
    deadline: float  # a `time.monotonic()`
    # Runs another tool through the whole pipeline, under this call's approval and deadline.
    call_step: Callable[[Call], Awaitable[Result]]

    @property
    def clock(self) -> Clock:
        return self.settings.clock_for(self.tool)

    def scope(self, answer: Answer | None = None) -> dict[str, Any]:
        """The names that an expression sees."""
        names = {"args": self.arguments, "context": self.settings.context}
        if answer is None:
            return names
        return names | {"data": answer.data, "status": answer.status, "headers": answer.headers}

    def expand(self, value: Any, scope: dict[str, Any] | None = None) -> Any:
        """Fill in a manifest's variables and expressions, noting the secrets that it reads."""
        names = scope or self.scope()
        return expressions.expand(value, names, self.secrets.add_if_named, clock=self.clock)

    def probe(self, condition: Any, scope: dict[str, Any]) -> Any:
        """An expression's value, or None when it needs a field that is missing."""
        return expressions.probe(condition, scope, clock=self.clock)

    @contextmanager
    def blaming_the_manifest(self) -> Iterator[None]:
        """A broken expression is nothing that the model could put right."""
        try:
            yield
        except expressions.ExpressionError as error:
            raise Failure("tool_failed", f"{self.tool.name}: {error}", NOT_SET_UP) from error
