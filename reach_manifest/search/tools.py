"""Finding the tools that a request needs, with those that supply their ids."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.tool import METHOD_VERBS, Http, Tool
from reach_manifest.search.id_sources import IdSources
from reach_manifest.search.index import Index, best, terms, total
from reach_manifest.search.synonyms import changing, synonyms

_MAX_CHARS, _MAX_TERMS = 2_000, 48
# What is quoted, or capitalised inside a sentence, is a value more often than a topic.
_NAME = re.compile(r"\"[^\"]+\"|(?<!\w)'[^']+'|[“《「][^”》」]+|(?<=[^.?!\s] )[A-Z][a-z]+\b")
_QUESTION = re.compile(
    r"^\W*(?:what|who|when|where|which|why|how|is|are|does|did|list|show|tell|give)\b"
    r"|[吗哪几]|什么|多少|查",
    re.IGNORECASE,
)
_SYNONYM = 0.65


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    ideas: list[dict[str, float]]  # each term with its synonyms, and their weights
    names_something: bool
    wants_change: bool | None  # None when it does not say

    @classmethod
    def read(cls, query: str) -> Self:
        query = query[:_MAX_CHARS]
        unnamed, names = _NAME.subn(" ", query)
        ideas: list[dict[str, float]] = []
        for term in [*dict.fromkeys(terms(query))][:_MAX_TERMS]:
            if same := next((idea for idea in ideas if term in idea), None):
                same[term] = 1  # "create a new" is one idea, not two
            else:
                ideas.append({term: 1.0} | dict.fromkeys(synonyms(term), _SYNONYM))
        unless_asked = False if _QUESTION.search(query) else None
        return cls(
            ideas=ideas,
            names_something=names > 0,
            wants_change=True if changing().intersection(terms(unnamed)) else unless_asked,
        )


_WEIGHTS = {"name": 2, "route": 2, "summary": 2, "asks": 1.5, "details": 0.7, "params": 0.4}
_SUMMARY_END = re.compile(r"(?<=[.!?])\s|[\n。]")
_DESCRIPTION_CHARS, _ENUM_VALUES = 1_000, 20
_CANDIDATES = 100  # the best matches by text, which are then ranked with more care
_SPREAD_PICKS = 10  # each pick rescores every candidate

# Each of these multiplies a score.
_CHANGE = {True: 1, None: 0.95, False: 0.6}  # a tool that changes things, by what the request wants
_DEPRECATED = 0.7
_COVERED = 0.85  # a term, each time a better tool has matched it
_SUPPLIER = 0.8  # from a hit to the tool that gives its id
_SEARCH = 0.3  # from the best hit to any search, when the request names something


class ToolSearch:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools = tuple(tools)
        self._index = Index(map(_document, tools), _WEIGHTS)
        self._suppliers = IdSources(tools)
        self._exact = {
            key: position
            for position, tool in enumerate(tools)
            for key in (tool.route, tool.name)
            if key
        }

    def search(self, query: str, limit: int = 10) -> list[Tool]:
        """The best matches, each followed closely by the tools that supply its ids."""
        request = Request.read(query)
        matches = [self._index.match(idea) for idea in request.ideas]
        candidates = dict(best(total(matches), max(limit, _CANDIDATES)))
        said = set().union(*request.ideas)
        priors = {p: _prior(self._tools[p], request, said) for p in candidates}
        ranked = _spread(priors, matches, limit)
        if (exact := self._exact.get(query.strip())) is not None:
            ranked[exact] = 2 * max(ranked.values(), default=1)
        self._bring_along(ranked, _scaled(candidates), request, limit)
        return [self._tools[position] for position, _ in best(ranked, limit)]

    def _bring_along(
        self, ranked: dict[int, float], relevance: Mapping[int, float], request: Request, limit: int
    ) -> None:
        """Add the tools that the hits lead to, which need share no word with the request."""

        def offer(position: int, score: float) -> None:
            ranked[position] = max(ranked.get(position, 0), score)

        top = max(ranked.values(), default=1)
        if request.names_something:
            searches = {p: 1 + relevance.get(p, 0) for p in self._suppliers.searches}
            for position, fit in best(searches, (limit + 1) // 2):
                offer(position, top * _SEARCH * fit)
        for position, score in best(ranked, limit):
            for supplier in self._suppliers.of(position, relevance, named=request.names_something):
                score *= _SUPPLIER
                offer(supplier, score)


def _prior(tool: Tool, request: Request, said: set[str]) -> float:
    """Of `/issues` and `/issues/{n}/labels`, "issue" explains the whole of only the first."""
    words = set(terms(_route_words(tool) or tool.name))
    prior = 1 + len(words & said) / (len(words) or 1)
    if tool.effect != "read":
        prior *= _CHANGE[request.wants_change]
    return prior * _DEPRECATED if tool.deprecated else prior


def _spread(
    priors: Mapping[int, float], matches: Sequence[Mapping[int, float]], limit: int
) -> dict[int, float]:
    """Pick in turn, wearing down the terms of each pick, so that each part of a request is met."""
    wear = [1.0] * len(matches)
    parts = {
        position: [(n, m[position] * prior) for n, m in enumerate(matches) if position in m]
        for position, prior in priors.items()
    }
    picked: dict[int, float] = {}
    while parts and len(picked) < limit:
        scores = {p: sum(wear[n] * score for n, score in held) for p, held in parts.items()}
        if len(picked) == _SPREAD_PICKS:
            return picked | dict(best(scores, limit - len(picked)))
        [(position, score)] = best(scores, 1)
        picked[position] = score
        for n, _ in parts.pop(position):
            wear[n] *= _COVERED
    return picked


def _scaled(scores: Mapping[int, float]) -> dict[int, float]:
    top = max(scores.values(), default=1)
    return {position: score / top for position, score in scores.items()}


def _route_words(tool: Tool) -> str:
    return PLACEHOLDER.sub("", tool.action.path) if isinstance(tool.action, Http) else ""


def _document(tool: Tool) -> dict[str, str]:
    summary, *details = _SUMMARY_END.split(tool.description[:_DESCRIPTION_CHARS], maxsplit=1)
    words = [METHOD_VERBS.get(tool.action.method, "")] if isinstance(tool.action, Http) else []
    for param in tool.params.values():
        if not param.fixed:
            schema = param.schema
            words += [param.name, *schema.get("enum", ())[:_ENUM_VALUES]]
            words += [*schema.get("aliases", ()), *schema.get("meanings", {}).values()]
    return {
        "name": tool.name,
        "route": _route_words(tool),
        "summary": summary,
        "details": "".join(details),
        "tags": " ".join(tool.tags),
        "asks": " ".join(example.get("ask", "") for example in tool.examples),
        "params": " ".join(map(str, words)),
    }
