"""The set of tools that a toolbox or a view of it holds."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from reach_manifest.core.config import Embed
from reach_manifest.core.lazy import lazy
from reach_manifest.core.tool import Tool

if TYPE_CHECKING:
    from reach_manifest.search import ToolSearch


class ToolIndex:
    """Tools by name. It never changes, so views with the same tools share it and its search."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self.all = {tool.name: tool for tool in tools}  # which a chain's steps may call
        self.offered = {n: tool for n, tool in self.all.items() if tool.enabled and not tool.hidden}

    def search(self, query: str, limit: int, embed: Embed | None) -> list[Tool]:
        return self._search.search(query, limit, embed)

    @lazy
    def timezone(self) -> str | None:
        """The time zone that the tools' manifests agree on, if any."""
        zones = {tool.service.timezone for tool in self.offered.values()} - {None}
        return zones.pop() if len(zones) == 1 else None

    @lazy
    def _search(self) -> "ToolSearch":
        from reach_manifest.search import ToolSearch

        return ToolSearch(list(self.offered.values()))
