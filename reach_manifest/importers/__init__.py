"""Other descriptions of an API, converted to manifest data.

    OpenAPI ─► openapi/ ────────────────────┐
    Postman ─┬─► request.py ─► samples.py ──┴─► infer.py ─► a person's edits ─► answers.py
    curl ────┘

`infer.py` reads what a parameter's prose says. `answers.py` works out paging and failure flags, and
comes last because an edit can turn a POST into a read, or rename the parameter that picks a page.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.jsondata import DataPath
from reach_manifest.documents import Document

Node = dict[str, Any]
Warn = Callable[[DataPath, str, str], None]  # takes a place, a rule and a message

SIGN_IN = "OAuth sign-in"  # the kind of credential that needs `login`
# Headers that are never a tool's parameters.
SET_BY_CLIENT = frozenset(
    {"accept-encoding", "authorization", "connection", "content-encoding", "content-length"}
    | {"content-type", "host", "transfer-encoding", "user-agent"}
)


class Credential(NamedTuple):
    """A way to sign in that was chosen, and where its secrets will be sent."""

    scheme: str
    kind: str
    variables: tuple[str, ...]
    origins: tuple[str, ...]
    description: str = ""
    is_whole_header: bool = False  # sent as `Authorization`, with no word such as `Bearer` first


class Inference(NamedTuple):
    """Something that a document does not declare, and the reason for believing it."""

    path: DataPath  # in the manifest's data
    kind: str  # as `import` counts it: "dates", "pagination"
    evidence: str


class Response(NamedTuple):
    """What an operation answers when it succeeds."""

    schema: Node
    headers: Sequence[str]
    resolve: Callable[[Any], Node]  # a schema, with no `$ref` or `allOf` left at its top


class Conversion(NamedTuple):
    """Manifest data, with what was found out on the way."""

    data: dict[str, Any]
    diagnostics: tuple[Diagnostic, ...]
    places: dict[DataPath, DataPath]  # a tool, parameter or schema to its place in the document
    credentials: tuple[Credential, ...]
    inferences: Sequence[Inference]
    responses: Mapping[str, Callable[[], Response]]  # by tool, and worked out when asked for
    operations: Mapping[str, str] = {}  # operationId to the tool's name
    is_split: bool = False  # whether it refers to other files


class Options(NamedTuple):
    limits: Limits = DEFAULT_LIMITS
    infer: bool = True
    base_url: str | None = None  # in place of every server that the document names
    variables: str | None = None  # the start of variables' names; without it, no `auth` is written
    # Whether a tool, given by its name and entry, is wanted. The others get no say in `auth`.
    picks: Callable[[str, Node], bool] = lambda name, tool: True


def convert(document: Document, **options: Any) -> Conversion:
    """Convert an OpenAPI document or a Postman collection. The keywords are those of `Options`."""
    if document.is_openapi:
        from reach_manifest.importers.openapi import convert_openapi

        return convert_openapi(document, Options(**options))
    if document.collection is not None:
        from reach_manifest.importers.postman import convert_collection

        return convert_collection(document, Options(**options))
    raise document.misfit("not-openapi")


# A document may hold anything anywhere. These give what was expected, or else an empty one.


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_true(value: Any) -> bool:
    return value is True or value == "true"
