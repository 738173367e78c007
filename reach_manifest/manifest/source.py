"""One source while it is loaded, and afterwards for whoever wants to point into it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reach_manifest.core.diagnostics import Diagnostic, Severity
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.tool import Tool
from reach_manifest.documents import Document

Entry = dict[str, Any]

ACTION_KEYS = ("http", "operation", "builtin", "python", "steps")


def listed(value: Any) -> list[Any]:
    """The entries of a key that takes one, several or `none`."""
    if isinstance(value, list):
        return value
    return [] if value in (None, "none") else [value]


@dataclass(slots=True)
class Manifest:
    document: Document
    data: dict[str, Any] = field(default_factory=dict)  # with a linked document's tools merged in
    linked: Document | None = None  # the API's description, which may be `document` itself
    places: dict[DataPath, DataPath] = field(default_factory=dict)  # from `data` into `linked`
    origins: dict[DataPath, DataPath] = field(default_factory=dict)  # from `data` into `edits`
    outline: Callable[[str], str] | None = None  # of what a route of `linked` returns
    tools: dict[str, Tool] = field(default_factory=dict)  # by their keys in `data`, unprefixed
    broken: set[str] = field(default_factory=set)  # keys of tools too faulty to build
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        location = self.document.location
        return location.parent.absolute() if isinstance(location, Path) else Path.cwd()

    def report(
        self,
        path: DataPath,
        rule: str,
        message: str,
        *,
        severity: Severity = "error",
        at_key: bool = False,
    ) -> None:
        """Note a problem at a path in `data`, in whichever file that part was written."""
        document, place = self.source_of(path)
        found = document.diagnose(place, rule, message, severity=severity, at_key=at_key)
        self.diagnostics.append(found)

    def source_of(self, path: DataPath) -> tuple[Document, DataPath]:
        """The file in which a part of `data` was written, and its path there."""
        if self.linked is not self.document and self._is_written(path):
            return self.document, path
        for length in range(len(path), 0, -1):
            if path[:length] in self.origins:
                return self.document, (*self.origins[path[:length]], *path[length:])
            if self.linked and path[:length] in self.places:
                return self.linked, self.places[path[:length]]
        return self.document, path

    def _is_written(self, path: DataPath) -> bool:
        node = self.document.data
        for step in path:
            try:
                node = node[step]
            except (LookupError, TypeError):
                return False
        return True
