"""A loaded tool, as plain frozen data. Manifests, documents and functions all end up here."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from reach_manifest.core.rules import (
    BY_CONTENT_TYPE,
    Auth,
    Decoding,
    FailRule,
    Lookup,
    Paging,
    Tls,
    Wait,
)

Schema = dict[str, Any]
Effect = Literal["read", "write", "destructive"]
Location = Literal["path", "query", "header", "cookie", "body", "payload", "none"]

# The names that every provider accepts.
TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
PARAM_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
# The argument that a paged tool gains, with which the model reads on.
SKIP_ROWS = "skip_rows"

BODY_METHODS = frozenset({"POST", "PUT", "PATCH"})
METHOD_VERBS = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")  # weakest first


def method_effect(method: str) -> Effect:
    if method in ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY"):
        return "read"
    return "destructive" if method == "DELETE" else "write"


def default_location(wire: str, method: str, path: str) -> Location:
    if f"{{{wire}}}" in path or f"{{+{wire}}}" in path:
        return "path"
    return "body" if method in BODY_METHODS else "query"


@dataclass(frozen=True, slots=True, kw_only=True)
class Param:
    """One input. A `fixed` one is hidden from the model and takes `value`."""

    name: str
    schema: Schema
    location: Location
    wire: str
    required: bool
    fixed: bool = False
    value: Any = field(default=None, repr=False)
    style: str | None = None
    explode: bool | None = None
    content_type: str | None = None
    wire_format: str | None = None
    lookup: Lookup | None = None
    exact_schema: Schema | None = None  # with a `lookup`, whose `schema` takes any name too


@dataclass(frozen=True, slots=True, kw_only=True)
class Http:
    """A request. The manifest's `headers` and `auth` go only to the origin of `home`."""

    method: str
    path: str
    base_url: str | None = field(repr=False)
    home: str | None = field(default=None, repr=False)  # the manifest's own base URL
    auth: tuple[Auth, ...] = field(default=(), repr=False)
    signer: Any = field(default=None, repr=False)  # the program's httpx.Auth, in place of `auth`
    own_auth: bool = False  # declared on the tool, and so for the tool's own origin
    headers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    tls: Tls | None = None
    content_type: str | None = None
    retries: int | None = None
    idempotency_key: str | None = None
    decoding: Decoding = BY_CONTENT_TYPE
    keep_headers: tuple[str, ...] = ()
    paginate: Paging | None = None
    wait: Wait | None = None
    errors: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Builtin:
    name: str


@dataclass(frozen=True, slots=True)
class Script:
    """A manifest's `python: module:function`, run in a confined process."""

    module: str
    function: str


@dataclass(frozen=True, slots=True)
class Function:
    """A `@box.tool`, run in the caller's process. `run` takes the checked arguments."""

    run: Callable[[dict[str, Any]], Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    name: str
    tool: str
    args: Mapping[str, Any]
    condition: str | None
    changes: bool = False


@dataclass(frozen=True, slots=True)
class Steps:
    steps: tuple[Step, ...]


Action = Http | Builtin | Script | Function | Steps


@dataclass(frozen=True, slots=True, kw_only=True)
class Allow:
    hosts: tuple[str, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class RateLimit:
    limit: str
    bucket: str  # tools that name the same bucket share the allowance
    per_caller: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Service:
    """What the tools of one manifest share. `schemas` holds the targets of `#/schemas/Name`."""

    name: str = ""
    description: str = ""
    prefix: str = ""  # of its tools' names
    folder: Path | None = None
    is_document: bool = False  # an API's own description, loaded with no manifest
    timezone: str | None = None
    date_order: str | None = None
    # `secret` and `not_secret`, in lower case and without separators.
    secret_names: Mapping[str, bool] = field(default_factory=dict, repr=False)
    schemas: Mapping[str, Schema] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    description: str
    effect: Effect
    needs_approval: bool
    action: Action
    params: Mapping[str, Param] = field(repr=False)
    service: Service = field(default=Service(), repr=False)
    approval: Literal["none", "required"] | None = None  # as declared
    operation_id: str | None = None
    tags: tuple[str, ...] = ()
    enabled: bool = True
    hidden: bool = False
    deprecated: bool = False
    timeout: float | None = None
    allow: Allow = field(default=Allow(), repr=False)
    rate_limits: tuple[RateLimit, ...] = field(default=(), repr=False)
    # An outline of the answer before `select`, or a function that works it out from a document.
    returns: str | Callable[[], str] = field(default="", compare=False, repr=False)
    fail_when: tuple[FailRule, ...] = field(default=(), repr=False)
    select: str | None = field(default=None, repr=False)
    summary: str | None = field(default=None, repr=False)  # inline, or the `template`'s text
    lookups: tuple[Param, ...] = field(default=(), repr=False)  # in the order that they need
    confirm: str | None = field(default=None, repr=False)  # the wording of its approval
    keep: Literal["start", "end"] = "start"  # of an answer that has to be cut
    examples: tuple[Mapping[str, Any], ...] = field(default=(), repr=False)
    # What is worked out from the tool once and kept, such as its validator.
    cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def route(self) -> str | None:
        action = self.action
        return f"{action.method} {action.path}" if isinstance(action, Http) else None

    @property
    def schema(self) -> Schema:
        """The arguments that a model may give. Its references point into `service.schemas`."""
        shown = [param for param in self.params.values() if not param.fixed]
        return {
            "type": "object",
            "properties": {param.name: param.schema for param in shown},
            "required": [param.name for param in shown if param.required],
            "additionalProperties": False,
        }

    @property
    def defaults(self) -> dict[str, Any]:
        """What is sent for the arguments that a model leaves out."""
        return {n: p.schema["default"] for n, p in self.params.items() if "default" in p.schema}
