"""Which tool gives the id that another one needs, worked out from routes and names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.tool import Http, Param, Tool
from reach_manifest.search.index import terms

# These are terms, so `query` is `queri`.
_ID_WORDS = frozenset({"id", "uuid", "guid", "sid", "number", "key", "slug", "uri"})
_SEARCH_WORDS = frozenset({"search", "find", "lookup"})
_VERBS = _SEARCH_WORDS | {"get", "list", "all", "queri", "fetch"}
_SELF_SEGMENTS = frozenset({"me", "self", "whoami"})
# A search whose route names no kind of thing, such as `/api/v2/search`, may find any kind.
_GENERAL_SEARCH = re.compile(r"(/(api|rest|v?[\d.]+))*/search(\.json)?", re.IGNORECASE)
_ANY_KIND = "*"


@dataclass(frozen=True, slots=True)
class _Source:
    """A read that may answer with one kind of thing."""

    position: int
    path: str
    needs: frozenset[str]
    searches: bool
    fit: float  # how surely it answers with the thing


class IdSources:
    """The reads that give each kind of id. A tool is known by its position in `tools`."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._sources: defaultdict[str, list[_Source]] = defaultdict(list)
        for position, tool in enumerate(tools):
            if tool.effect == "read":
                self._add(position, tool)
        needed = {thing for tool in tools for thing in _needs(tool)}
        givers = (source for thing in needed for source in self._sources_of(thing, named=True))
        # The searches that can turn a name into an id that some tool needs, given no id themselves.
        self.searches = sorted({s.position for s in givers if s.searches and not s.needs})

    def _add(self, position: int, tool: Tool) -> None:
        path, needs = _path(tool), frozenset(_needs(tool))
        searches = not _SEARCH_WORDS.isdisjoint(terms(f"{tool.name} {path}"))
        for thing, fit in _gives(tool, searches).items():
            if thing not in needs:
                self._sources[thing].append(_Source(position, path, needs, searches, fit))

    def of(self, position: int, relevance: Mapping[int, float], *, named: bool) -> Iterator[int]:
        """The best source of each id that a tool needs, innermost first.

        `relevance` (0 to 1) is each tool's own match, and `named` says that the request names
        something, which only a search can turn into an id.
        """
        tool = self._tools[position]
        needs = _needs(tool)
        known, path = frozenset(needs), _path(tool)

        def merit(source: _Source) -> float:
            return (
                source.fit
                + 0.5 * relevance.get(source.position, 0)
                + (0.75 if named else 0.25) * source.searches
                + 0.5 * path.startswith(source.path + "/{")  # the collection that it belongs to
                + 0.4 * len(source.needs & known)
                - len(source.needs - known)
            )

        for thing in reversed(needs):
            sources = self._sources_of(thing, named=named)
            if sources and merit(source := max(sources, key=merit)) > 0:
                yield source.position

    def _sources_of(self, thing: str, *, named: bool) -> list[_Source]:
        """A general search is among them only when there is a name to look for."""
        kinds = (thing, _ANY_KIND) if named else (thing,)
        return [source for kind in kinds for source in self._sources.get(kind, ())]


def _path(tool: Tool) -> str:
    return tool.action.path.rstrip("/") if isinstance(tool.action, Http) else ""


def _needs(tool: Tool) -> list[str]:
    """The kinds of thing whose ids a call must give, outermost first."""
    path = _path(tool)
    params = {p.wire: p for p in tool.params.values() if p.required and not p.fixed}
    things = [
        _identified(param, path[: found.start()])
        for found in PLACEHOLDER.finditer(path)
        if (param := params.pop(found[2], None)) and "enum" not in param.schema
    ]
    things += [
        _last(words, but=_ID_WORDS) or _last(terms(path), but=_VERBS)
        for param in params.values()
        if _ID_WORDS.intersection(words := terms(param.name))
    ]
    return [*dict.fromkeys(filter(None, things))]


def _identified(param: Param, before: str) -> str | None:
    """In `/orders/{id}` and `/{order_id}`, the placeholder identifies an order."""
    collection = before.rstrip("/").rpartition("/")[2]
    words = [] if "}" in collection else terms(collection)
    return _last(words, but=_VERBS) or _last(terms(param.name), but=_ID_WORDS)


def _last(words: Sequence[str], *, but: frozenset[str]) -> str | None:
    """The last of the words that is not in `but`."""
    return next((word for word in reversed(words) if word not in but), None)


def _gives(tool: Tool, searches: bool) -> dict[str, float]:
    """The kinds of thing that a read may answer with, and how surely, from 0 to 1."""
    path = _path(tool)
    route = [word for word in terms(PLACEHOLDER.sub("", path)) if word not in _VERBS]
    name = [word for word in terms(tool.name) if word not in _VERBS]
    gives = dict.fromkeys(name[-1:] + route[-2:], 0.5)
    if searches:  # one search often serves many kinds, and takes the kind as an argument
        for param in tool.params.values():
            kinds = param.schema.get("items") or param.schema
            if param.required and isinstance(kinds, dict):
                gives |= dict.fromkeys(terms(" ".join(map(str, kinds.get("enum", ())))), 0.9)
    if _GENERAL_SEARCH.fullmatch(path):
        gives[_ANY_KIND] = 0.5
    if not path.endswith("}"):
        gives |= dict.fromkeys((route or name)[-1:], 1)
    if path.rpartition("/")[2] in _SELF_SEGMENTS:
        gives["user"] = 1
    return gives
