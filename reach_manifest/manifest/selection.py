"""`include` and `exclude`: the one way to pick tools, wherever they are picked."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.routes import split_route
from reach_manifest.core.tool import Tool


class Labels(NamedTuple):
    """All that a pattern can match a tool by."""

    name: str
    operation_id: str | None
    route: str | None
    tags: Sequence[str]

    @classmethod
    def of_tool(cls, tool: Tool) -> Self:
        return cls(tool.name, tool.operation_id, tool.route, tool.tags)

    @classmethod
    def of_entry(cls, name: str, entry: dict[str, Any]) -> Self:
        """Of a tool that is still manifest data."""
        return cls(name, entry.get("operation_id"), entry.get("http"), entry.get("tags", ()))

    def match(self, pattern: str) -> bool:
        """A pattern is `tag:NAME`, `GET`, `/path`, `GET /path`, a name or an operationId."""
        method, path = split_route(self.route or "")
        if any(_fits(name, pattern) for name in (self.name, self.operation_id) if name):
            return True
        if pattern.startswith("tag:"):
            wanted = pattern.removeprefix("tag:").strip().casefold()
            return any(_fits(tag.casefold(), wanted) for tag in self.tags)
        if pattern.startswith("/"):
            return _fits(path, pattern)
        wanted_method, wanted_path = split_route(pattern.removeprefix("method:"))
        if wanted_path:
            return _fits(method, wanted_method) and _fits(path, wanted_path)
        return bool(method) and wanted_method == method


def _fits(label: str, pattern: str) -> bool:
    """A label is its own pattern, even one such as `get[1]`, which as a glob means `get1`."""
    return label == pattern or fnmatchcase(label, pattern)


class Selection:
    """Applies patterns to tools, and remembers which patterns have matched one."""

    def __init__(
        self, include: str | Sequence[str] | None = None, exclude: str | Sequence[str] | None = None
    ) -> None:
        self._include = [include] if isinstance(include, str) else include
        self._exclude = [exclude] if isinstance(exclude, str) else exclude
        self._used: set[str] = set()

    def includes(self, labels: Labels) -> bool:
        return self._include is None or self._any(self._include, labels)

    def excludes(self, labels: Labels) -> bool:
        return self._any(self._exclude or (), labels)

    def picks(self, labels: Labels) -> bool:
        # Both are asked, or a pattern that matches only here would be reported as unused.
        included, excluded = self.includes(labels), self.excludes(labels)
        return included and not excluded

    def narrow(self, tools: Iterable[Tool]) -> list[Tool]:
        """Drop the excluded tools, and hide those not included, which a chain may still call."""
        if self._include is None and self._exclude is None:
            return list(tools)
        narrowed = []
        for tool in tools:
            labels = Labels.of_tool(tool)
            included = self.includes(labels)
            if not self.excludes(labels):
                narrowed.append(tool if included else replace(tool, hidden=True))
        return narrowed

    def unused(self) -> list[tuple[str, int, str]]:
        """The key, index and text of each pattern that has matched nothing so far."""
        return [
            (key, index, pattern)
            for key, patterns in (("include", self._include), ("exclude", self._exclude))
            for index, pattern in enumerate(patterns or ())
            if pattern not in self._used
        ]

    def warnings(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                rule="unused-pattern",
                message=f"{key}: `{pattern}` matches no tool.",
                severity="warning",
            )
            for key, _, pattern in self.unused()
        ]

    def _any(self, patterns: Iterable[str], labels: Labels) -> bool:
        matched = list(filter(labels.match, patterns))
        self._used.update(matched)
        return bool(matched)


def patterns_for(names: Sequence[str], tools: Mapping[str, dict[str, Any]]) -> str | list[str]:
    """The few patterns that match just these of a manifest's tools, such as `POST */filter`."""

    def ending(name: str) -> str:
        method, path = split_route(tools[name].get("http", ""))
        return f"{method} */{path.rpartition('/')[2]}"

    among_all, among_named = Counter(map(ending, tools)), Counter(map(ending, names))
    patterns: dict[str, None] = {}
    for name in names:
        pattern = ending(name)
        is_exact = 1 < among_named[pattern] == among_all[pattern]
        patterns[pattern if is_exact and re.fullmatch(r"\w+ \*/[\w-]+", pattern) else name] = None
    return list(patterns) if len(patterns) > 1 else next(iter(patterns))


def log_unused_patterns(diagnostics: Iterable[Diagnostic]) -> None:
    """Log them too: few programs read diagnostics, and a mistyped `exclude` hides nothing."""
    for found in diagnostics:
        if found.rule == "unused-pattern":
            import logging

            logging.getLogger("reach_manifest").warning("%s", found)
