"""What a rule is: a name, a reason, a generator of findings, and an example of fault and fix."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from inspect import getdoc
from textwrap import dedent
from typing import Any

from reach_manifest.core import schema as schemas
from reach_manifest.core.diagnostics import Severity
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.tool import SKIP_ROWS, Schema, Tool
from reach_manifest.expressions import VARIABLE
from reach_manifest.manifest import Manifest

_MANIFEST = "reach: 1\nname: shop\nbase_url: https://shop.example.com\n"
_TOOL = "tools:\n  list_orders:\n    description: List the newest orders.\n    http: GET /orders\n"
_DOCUMENT = (
    "openapi: 3.0.3\ninfo: {title: Shop, version: '1'}\nservers: [{url: 'https://example.com'}]\n"
)
_OPERATION = (
    "paths:\n  /orders:\n    get:\n      operationId: listOrders\n"
    "      summary: List the newest orders.\n      responses: {'200': {description: Orders}}\n"
)
_COLLECTION = (
    "item:\n  - name: List orders\n"
    "    request: {url: 'https://example.com/orders', description: The newest come first.}\n"
)
# The sound start of a file that an example continues, and the indent at which it does so.
_SETTINGS = {
    "file": ("", 0),
    "manifest": (_MANIFEST, 0),
    "tools": (f"{_MANIFEST}tools:\n", 2),
    "tool": (_MANIFEST + _TOOL, 4),
    "params": (f"{_MANIFEST}{_TOOL}    params:\n", 6),
    "document": (_DOCUMENT, 0),
    "collection": (_COLLECTION, 0),
    "operation": (_DOCUMENT + _OPERATION, 6),
}
# Beside every example, for those that name another file.
NEIGHBOURS = {"openapi.yaml": _DOCUMENT + _OPERATION, "reports.py": "def build(): ...\n"}


@dataclass(frozen=True, slots=True)
class Finding:
    """`path` leads into the manifest's data. The caret goes to `quote`, if that is near by."""

    path: DataPath
    message: str
    at_key: bool = False
    quote: str = ""
    severity: Severity | None = None  # where it is not the rule's


Check = Callable[["Subject"], Iterable[Finding]]


@dataclass(frozen=True, slots=True)
class Rule:
    """`example` is a diff: `-` lines make it fail, and `+` lines make it pass."""

    name: str
    severity: Severity
    about: str
    within: str
    example: str
    check: Check | None = None  # None where loading reports it

    @property
    def diff(self) -> str:
        return dedent(self.example).strip("\n")

    @property
    def failing(self) -> str:
        return self._file_without("+")

    @property
    def passing(self) -> str:
        return self._file_without("-")

    def _file_without(self, sign: str) -> str:
        start, indent = _SETTINGS[self.within]
        lines = (line[2:] for line in self.diff.splitlines() if not line.startswith(sign))
        return start + "".join(f"{' ' * indent}{line}\n" for line in lines)


def rule(name: str, severity: Severity, *, within: str, example: str) -> Callable[[Check], Rule]:
    """Make a rule of a generator, whose docstring says why the rule exists."""

    def define(check: Check) -> Rule:
        return Rule(name, severity, " ".join((getdoc(check) or "").split()), within, example, check)

    return define


@dataclass(frozen=True, slots=True)
class Shown:
    """A parameter as a model sees it, with its reference followed."""

    path: DataPath
    name: str
    schema: Schema
    description: str


@dataclass
class Subject:
    """The manifest that a rule checks, with the views of it that several rules need."""

    manifest: Manifest
    all_tools: Mapping[str, Tool]  # of every manifest in the load, by public name
    filters: tuple[str, ...] = ()  # that the program adds to templates

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self.manifest.tools

    @cached_property
    def offered(self) -> dict[str, Tool]:
        """The tools that a model is shown."""
        return {key: tool for key, tool in self.tools.items() if tool.enabled and not tool.hidden}

    @cached_property
    def shared(self) -> Mapping[str, Schema]:
        return next((tool.service.schemas for tool in self.tools.values()), {})

    @cached_property
    def nodes(self) -> list[tuple[DataPath, Schema]]:
        """Every schema, at any depth."""
        roots: list[tuple[DataPath, Schema]]
        roots = [(("schemas", name), schema) for name, schema in self.shared.items()]
        for key, tool in self.tools.items():
            roots += [(self.at(key, "params", n), param.schema) for n, param in tool.params.items()]
        return [found for path, root in roots for found in schemas.walk(root, path)]

    @cached_property
    def shown(self) -> list[Shown]:
        """The parameters that a model fills in."""
        found = []
        for key, tool in self.offered.items():
            for name, param in tool.params.items():
                if not (param.fixed or name == SKIP_ROWS):
                    schema = schemas.resolve(param.schema, self.shared)
                    about = schema.get("description", "").strip()
                    found.append(Shown(self.at(key, "params", name), name, schema, about))
        return found

    def entry(self, key: str) -> dict[str, Any]:
        """A tool as it is written, over the manifest's `defaults`."""
        data = self.manifest.data
        return dict(data.get("defaults", {}) | data["tools"][key])

    def at(self, key: str, *steps: str | int) -> DataPath:
        """Where a part of a tool is written: in its own entry, or else in `defaults`."""
        data = self.manifest.data
        if _holds(data.get("defaults"), steps) and not _holds(data["tools"][key], steps):
            return ("defaults", *steps)
        return ("tools", key, *steps)

    def levels(self) -> Iterator[tuple[DataPath, dict[str, Any]]]:
        """The mappings that may hold `base_url`, `auth` or `params`."""
        data = self.manifest.data
        yield (), data
        yield ("defaults",), data.get("defaults", {})
        for key, entry in data.get("tools", {}).items():
            yield ("tools", key), entry


def listed(path: DataPath, value: Any) -> Iterator[tuple[DataPath, dict[str, Any]]]:
    """The mappings under a key, such as `auth`, that takes either one or a list."""
    if isinstance(value, dict):
        yield path, value
    elif isinstance(value, list):
        yield from (((*path, index), item) for index, item in enumerate(value))


def strings(path: DataPath, value: Any) -> Iterator[tuple[DataPath, str]]:
    """Every string in a value, with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings((*path, step), item)


def with_fallbacks(text: str) -> str:
    """Text with each `${NAME:-fallback}` read as its fallback."""
    return VARIABLE.sub(lambda found: found["fallback"] or found[0], text)


def _holds(node: Any, steps: DataPath) -> bool:
    try:
        for step in steps:
            node = node[step]
    except (LookupError, TypeError):
        return False
    return node is not None
