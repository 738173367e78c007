"""`include` and `exclude`: pick tools by tag, method, route or name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.routes import split_route
from reach_manifest.core.tool import Tool


@dataclass(slots=True)
class Selection:
    """Each pattern is `tag:NAME`, `GET`, `/path`, `GET /path` or a name; `*` matches anything."""

    include: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    _used: set[str] = field(default_factory=set)

    def includes(self, names: Sequence[str], route: str | None, tags: Sequence[str]) -> bool:
        return self.include is None or self._any(self.include, names, route, tags)

    def excludes(self, names: Sequence[str], route: str | None, tags: Sequence[str]) -> bool:
        return self._any(self.exclude or (), names, route, tags)

    def picks(self, names: Sequence[str], route: str | None, tags: Sequence[str]) -> bool:
        # Both are asked, or a pattern that matches only here would be reported as unused.
        included, excluded = self.includes(names, route, tags), self.excludes(names, route, tags)
        return included and not excluded

    def narrow(self, tools: Iterable[Tool]) -> list[Tool]:
        """What is not included stays there for `steps`. What is excluded does not."""
        if self.include is None and self.exclude is None:
            return list(tools)
        narrowed = []
        for tool in tools:
            facts = ([tool.name], tool.route, tool.tags)
            included = self.includes(*facts)
            if self.excludes(*facts):
                continue
            narrowed.append(tool if included else replace(tool, hidden=True))
        return narrowed

    def warnings(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                rule="unused-pattern",
                message=f"{key}: `{pattern}` matches no tool.",
                severity="warning",
            )
            for key, _, pattern in self.unused()
        ]

    def unused(self) -> list[tuple[str, int, str]]:
        """The key, index and text of each pattern that has matched nothing so far."""
        return [
            (key, index, pattern)
            for key, patterns in (("include", self.include), ("exclude", self.exclude))
            for index, pattern in enumerate(patterns or ())
            if pattern not in self._used
        ]

    def _any(
        self, patterns: Iterable[str], names: Sequence[str], route: str | None, tags: Sequence[str]
    ) -> bool:
        matched = [pattern for pattern in patterns if _matches(pattern, names, route or "", tags)]
        self._used.update(matched)
        return bool(matched)


def _matches(pattern: str, names: Sequence[str], route: str, tags: Sequence[str]) -> bool:
    method, path = split_route(route)
    if pattern.startswith("tag:"):
        return any(fnmatchcase(tag.casefold(), pattern[4:].strip().casefold()) for tag in tags)
    if pattern.startswith("/"):
        return fnmatchcase(path, pattern)
    wanted_method, wanted_path = split_route(pattern.removeprefix("method:"))
    if wanted_path:
        return fnmatchcase(method, wanted_method) and fnmatchcase(path, wanted_path)
    return wanted_method == method or any(fnmatchcase(name, pattern) for name in names)
