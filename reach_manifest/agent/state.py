"""The saved formats: a paused run's state, and a conversation.

Every later release must read each version of them: add fields, and never change one.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from reach_manifest.agent.run import Stop
from reach_manifest.core import jsondata
from reach_manifest.core.result import Call, Failure, Repair, Result
from reach_manifest.providers.base import Message, Usage

STATE_VERSION = 1
CONVERSATION_VERSION = 1

Saved = str | bytes | Mapping[str, Any]


class Superseded(ValueError):
    """Another run has already gone on from this saved state or conversation."""


@dataclass(slots=True, kw_only=True, repr=False)
class State:
    """All that a run needs to go on, in this process or another."""

    protocol: str
    messages: list[Message]  # a turn's results are added once it has them all
    results: list[Result] = field(default_factory=list)
    steps: list[list[str]] = field(default_factory=list)  # each turn's finished calls, hashed
    waiting: list[Call] = field(default_factory=list)  # the calls that the last step has left
    usage: Usage = field(default_factory=Usage)
    stop: Stop | None = None
    ticket: str | None = None  # from a pause until the first change after it
    caveats: list[str] = field(default_factory=list)

    @property
    def latest_results(self) -> list[Result]:
        return self.results[len(self.results) - len(self.steps[-1]) :]

    def dumps(self) -> str:
        """Results lose `data`, `headers` and `attachment`, which may hold secrets or be large."""
        return jsondata.dumps(
            {
                "version": STATE_VERSION,
                "protocol": self.protocol,
                "stop": self.stop,
                "ticket": self.ticket,
                "messages": self.messages,
                "results": [replace(result, data=None).as_dict() for result in self.results],
                "steps": self.steps,
                "waiting": [call.as_dict() for call in self.waiting],
                "usage": asdict(self.usage),
                "caveats": self.caveats,
            }
        )

    @classmethod
    def loads(cls, saved: Saved) -> Self:
        with _opened(saved, "the state of a run", STATE_VERSION) as data:
            state = cls(
                protocol=data["protocol"],
                stop=data["stop"],
                ticket=data.get("ticket"),
                messages=[dict(message) for message in data["messages"]],
                results=[_to_result(result) for result in data["results"]],
                steps=[list(step) for step in data["steps"]],
                waiting=[Call.from_dict(call) for call in data["waiting"]],
                usage=Usage(**data["usage"]),
                caveats=list(data.get("caveats", ())),
            )
            if not state.messages or (state.waiting and not state.steps):
                raise LookupError("a part is empty")
            return state


@dataclass(slots=True, kw_only=True, repr=False)
class Conversation:
    """What `reach-manifest run` keeps in a file, for `--continue`."""

    model: dict[str, str | None] = field(default_factory=dict)  # how to reach it; never a key
    messages: list[Message] = field(default_factory=list)
    state: str | None = None  # of a run that is worth resuming
    _stored: bytes | None = None  # the file as this process last read or wrote it

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = path.read_bytes()
        with _opened(stored, "a saved conversation", CONVERSATION_VERSION) as data:
            return cls(
                model=dict(data["model"]),
                messages=[dict(message) for message in data["messages"]],
                state=data["state"] and State.loads(data["state"]).dumps(),
                _stored=stored,
            )

    def save(self, path: Path) -> None:
        """Write the file whole or not at all, readable only by its owner."""
        data: dict[str, Any] = {
            "version": CONVERSATION_VERSION,
            "model": self.model,
            "messages": self.messages,
            "state": self.state and jsondata.loads(self.state),
        }
        text = jsondata.encode(data)
        if path.exists() and path.read_bytes() != self._stored:
            raise Superseded(
                f"{path} has moved on in another process. Open it again to go on from there."
            )
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(text)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
        self._stored = text


@contextmanager
def _opened(saved: Saved, what: str, newest: int) -> Iterator[dict[str, Any]]:
    """The data of a versioned format. Any fault in reading it becomes one `ValueError`."""
    try:
        data = jsondata.loads(saved if isinstance(saved, str | bytes) else jsondata.encode(saved))
        if (version := data["version"]) in range(1, newest + 1):
            yield data
            return
    except (jsondata.DecodeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"This is not {what} ({type(error).__name__}: {error}).") from None
    raise ValueError(f"This is {what} in format {version!r}. Upgrade reach-manifest to open it.")


def _to_result(data: dict[str, Any]) -> Result:
    fields = {key: data[key] for key in ("id", "tool", "arguments", "text", "truncated")}
    return Result(
        **fields,
        repairs=tuple(Repair(**repair) for repair in data["repairs"]),
        error=data["error"] and Failure(**data["error"]),
        caveats=tuple(data["caveats"]),
        status=data.get("status"),
    )
