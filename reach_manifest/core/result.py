"""A call on its way through the pipeline: what was asked, answered, and told to the model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self

ErrorKind = Literal[
    "unknown_tool",
    "invalid_arguments",
    "needs_approval",
    "denied",
    "auth",
    "not_found",
    "rejected",
    "rate_limited",
    "timeout",
    "unreachable",
    "upstream",
    "outcome_unknown",
    "too_large",
    "tool_failed",
]

# The same call may do better a moment later.
TRANSIENT: tuple[ErrorKind, ...] = ("rate_limited", "timeout", "unreachable", "upstream")

NEXT_STEPS: dict[ErrorKind, str] = {
    "unknown_tool": "Call one of the tools that you were given.",
    "invalid_arguments": "Correct the arguments and call again.",
    "needs_approval": "Nothing was done. Ask the user to approve this call.",
    "denied": "Nothing was done. Do not try again; tell the user.",
    "auth": "Do not try again; tell the user that the credentials need attention.",
    "not_found": "Check the ids and names, or look them up first.",
    "rejected": "Change the call as the message says, or tell the user.",
    "rate_limited": "Wait before calling again.",
    "timeout": "Try once more or ask for less; if it fails again, tell the user.",
    "unreachable": "Tell the user that the service cannot be reached.",
    "upstream": "The service failed. Try again later, or tell the user.",
    "outcome_unknown": "Do not repeat the call. First check whether the change took effect.",
    "too_large": "Ask for less: narrow the filters or lower the page size.",
    "tool_failed": "Do not repeat the same call; tell the user what failed.",
}


class Failure(Exception):
    """Why a call failed. A stage raises it, and the pipeline hands it back as `Result.error`."""

    def __init__(self, kind: ErrorKind, message: str, hint: str = "", *, data: Any = None) -> None:
        super().__init__(kind, message, hint)
        self.kind = kind
        self.message = message
        self.hint = hint or NEXT_STEPS[kind]
        self.data = data

    @property
    def has_own_hint(self) -> bool:
        """Whether the hint says anything but what is usual for its kind."""
        return self.hint != NEXT_STEPS[self.kind]

    def __str__(self) -> str:
        return f"Error ({self.kind}): {self.message}\n{self.hint}"


def in_doubt(failure: Failure) -> Failure:
    """The failure of a change that may have taken effect all the same."""
    message = f"The change may or may not have happened. {failure.message}"
    return Failure("outcome_unknown", message, data=failure.data)


@dataclass(frozen=True, slots=True, kw_only=True)
class Repair:
    """One changed value. `notable` readings are told to the model; the rest only recorded."""

    path: str
    given: Any
    value: Any
    message: str
    notable: bool = False

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """What a model asked for. An `approve` function gets it checked, with the last three set."""

    tool: str
    arguments: Any = None
    id: str | None = None
    cut_off: bool = False
    effect: str | None = None
    caller: str | None = None
    repairs: tuple[Repair, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """As it is saved while it waits for approval."""
        saved = {key: getattr(self, key) for key in _SAVED}
        return saved | {"repairs": [asdict(repair) for repair in self.repairs]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        repairs = tuple(Repair(**repair) for repair in saved["repairs"])
        return cls(**{key: saved[key] for key in _SAVED}, repairs=repairs)


_SAVED = ("id", "tool", "arguments", "cut_off")


NoteKind = Literal[
    "remark",  # for the model alone
    "header",  # one of the answer's headers
    "cut",  # what did not fit in the text
    "caveat",  # what the data itself lacks
    "partial",  # the API has more rows than these
    "misfit",  # a summary does not suit the answer
    "unmatched",  # `select` found nothing in it
    "unfinished",  # paging, waiting or a stream stopped before its end
    "broken",  # a change was made, but its data is not what the tool declares
]


class Note(NamedTuple):
    """Something that the model is told beside the data. It becomes text only at the very end."""

    text: str
    kind: NoteKind = "remark"
    advice: str = ""  # what to do about it

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".rstrip()

    @property
    def is_caveat(self) -> bool:
        """Whether a program that reads the data must know of it too."""
        return self.kind not in ("remark", "header", "cut")


def caveat(text: str) -> Note:
    return Note(text, "caveat")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rows:
    """Where a paged answer keeps its rows, how many came before them, and whether more follow."""

    path: tuple[str, ...]
    skipped: int
    more: bool
    total: int | None = None  # of all rows, where the API gives one
    start: str | None = None  # the argument, such as `page`, by which the call began midway
    stale: tuple[tuple[str, ...], ...] = ()  # the fields that tell the last page's place


class Attachment(NamedTuple):
    """An answer that is a file, such as an image."""

    name: str
    content_type: str
    content: bytes


class Unparsed(str):
    """An answer's text that no format made into data. A rule that takes it for data fails."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """What executing a tool gave, before it is rendered. `notes` must reach the model."""

    data: Any
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    origin: str | None = None  # the API's base URL
    rows: Rows | None = None
    notes: tuple[Note, ...] = ()
    attachment: Attachment | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """The outcome of a call. `text` is for the model, and the rest for your program."""

    tool: str
    text: str
    id: str | None = None
    data: Any = field(default=None, repr=False)
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    repairs: tuple[Repair, ...] = ()
    error: Failure | None = None
    truncated: bool = False  # `text` leaves out part of `data` for lack of room
    caveats: tuple[str, ...] = ()  # what `data` itself lacks, such as pages that were not read
    status: int | None = None  # of the last HTTP answer
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # the same's, masked
    attachment: Attachment | None = field(default=None, repr=False)

    @classmethod
    def refusing(cls, call: Call, failure: Failure) -> Self:
        """For a call that never reached the pipeline."""
        return cls(tool=call.tool, id=call.id, text=str(failure), error=failure)

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def outcome(self) -> str:
        return self.error.kind if self.error else "ok"

    def as_dict(self) -> dict[str, Any]:
        error = self.error
        return {
            "ok": self.ok,
            "tool": self.tool,
            "id": self.id,
            "text": self.text,
            "status": self.status,
            "data": self.data,
            "truncated": self.truncated,
            "caveats": list(self.caveats),
            "arguments": self.arguments,
            "repairs": [
                {"path": r.path, "given": r.given, "value": r.value, "message": r.message}
                for r in self.repairs
            ],
            "error": error and {"kind": error.kind, "message": error.message, "hint": error.hint},
        }
