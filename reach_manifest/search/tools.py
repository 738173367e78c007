"""Rank tools for a request: by words, by meaning if there are embeddings, and with id sources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from reach_manifest.core.config import Embed
from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.tool import METHOD_VERBS, Http, Tool
from reach_manifest.search.id_sources import IdSources
from reach_manifest.search.index import Index, Scores, best, terms, total
from reach_manifest.search.synonyms import Intent, intent_of, synonyms

_QUERY_CHARS, _QUERY_TERMS = 2_000, 128
_DESCRIPTION_CHARS, _PARAM_CHARS, _ENUM_VALUES = 1_000, 200, 20
_CANDIDATES = 100  # the best matches by words and by meaning, which are then ranked with more care
_MOST_STEPS, _HITS_A_STEP = 6, 3
_MOST_SEARCHES = 4

_WEIGHTS = {"name": 1.5, "route": 1.5, "summary": 2, "asks": 1.5, "param_descriptions": 0.4}
# Each of these multiplies a score.
_SYNONYM = 0.55
_MEANING = 0.7  # the nearest tool by embeddings, against the best by words
_CHANGE = {"change": 1, None: 0.95, "read": 0.6}  # a tool that makes one, by the request's intent
_DEPRECATED = 0.7
_STEP = 0.88  # from the best hit to the best for one step of a request, and on to its next
_ID_SOURCE = 0.8  # from a hit to the tool that gives its id
_SEARCH = 0.55  # from the best hit to the API's searches, when the request names something

_SUMMARY_END = re.compile(r"(?<=[.!?])\s|[\n。]")
# What is quoted, or capitalised inside a sentence, is a value more often than a topic.
_NAME = re.compile(r"\"[^\"]+\"|(?<!\w)'[^']+'|[“《「][^”》」]+|(?<=[^.?!\s] )[A-Z][a-z]+\b")
_STEP_END = re.compile(r"\b(?:and then|and|then)\b|[;；]|然后|再|并且", re.IGNORECASE)
_CLAUSE_END = re.compile(f"{_STEP_END.pattern}|[.,!?，。]", re.IGNORECASE)
# A question, or a topic such as "open orders", whose first word is no verb.
_ASKS_TO_READ = re.compile(
    r"^\W*(?:what|who|when|where|which|why|how|is|are|does|did|show|tell|give)\b"
    r"|^\W*(?:(?:all|my|our|the) )*(?:open|new) (?:\w+ )?\w+[^\Ws]s\b"
    r"|[吗哪几]|什么|多少",
    re.IGNORECASE,
)


class ToolSearch:
    """An index of some tools."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools = tuple(tools)
        self._index = Index(map(_document, tools), _WEIGHTS)
        self._id_sources = IdSources(tools)
        self._changing = {position for position, tool in enumerate(tools) if _changes(tool)}
        self._exact = {
            key: position
            for position, tool in enumerate(tools)
            for key in (tool.route, tool.name)
            if key
        }

    def search(self, query: str, limit: int = 10, embed: Embed | None = None) -> list[Tool]:
        """The best matches, each followed closely by the tools that supply its ids."""
        query, count = query[:_QUERY_CHARS].strip(), max(limit, _CANDIDATES)
        request = _Request.read(query)
        relevance = self._by_words(request, count)
        near: Scores = {}
        if embed and query:
            from reach_manifest.search.vectors import nearest

            near = nearest(query, self._tools, embed, count)
        ranked = self._ranked(request, relevance, near)
        self._add_steps(ranked, query)
        if (exact := self._exact.get(query)) is not None:
            ranked[exact] = 2
        self._add_id_sources(ranked, relevance, request, limit)
        return [self._tools[position] for position, _ in best(ranked, limit)]

    def _by_words(self, request: "_Request", count: int) -> Scores:
        """The best matches by BM25F alone."""
        matches = (self._match(idea, request) for idea in request.ideas)
        return _scaled(dict(best(total(matches), count)))

    def _match(self, idea: Mapping[str, float], request: "_Request") -> Scores:
        term = next(iter(idea))
        if request.intent != "read" or intent_of([term]) != "change":
            return self._index.match(idea)
        # In "list open orders", "open" is a state. It leads to no tool that opens or creates.
        match = self._index.match({term: 1})
        return {p: score for p, score in match.items() if p not in self._changing}

    def _ranked(self, request: "_Request", relevance: Scores, near: Scores) -> Scores:
        """Join the scores by words and by meaning, and weigh what kind of tool is wanted."""
        said = set().union(*request.ideas)
        by_words = {p: s * (1 + _share_said(self._tools[p], said)) for p, s in relevance.items()}
        scores = total([_scaled(by_words), {p: _MEANING * s for p, s in near.items()}])
        for position in scores:
            if position in self._changing:
                scores[position] *= _CHANGE[request.intent]
            if self._tools[position].deprecated:
                scores[position] *= _DEPRECATED
        return _scaled(scores)

    def _add_steps(self, ranked: Scores, query: str) -> None:
        """In "do this and then that", raise each step's best tools, so that no step has none."""
        if not 1 < len(steps := _STEP_END.split(query)) <= _MOST_STEPS:
            return
        for request in map(_Request.read, steps):
            own = self._ranked(request, self._by_words(request, _CANDIDATES), {})
            for place, (position, score) in enumerate(best(own, _HITS_A_STEP), 1):
                _offer(ranked, position, score * _STEP**place)

    def _add_id_sources(
        self, ranked: Scores, relevance: Scores, request: "_Request", limit: int
    ) -> None:
        """Add the tools that give the hits their ids, which need share no word with the request."""
        if request.names_something:
            searches = {p: 1 + relevance.get(p, 0) for p in self._id_sources.searches}
            for position, fit in best(searches, min(_MOST_SEARCHES, limit // 2)):
                _offer(ranked, position, min(_SEARCH * fit, _ID_SOURCE))
        for position, score in best(ranked, limit):
            for source in self._id_sources.of(position, relevance, named=request.names_something):
                score *= _ID_SOURCE
                _offer(ranked, source, score)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Request:
    ideas: list[dict[str, float]]  # each term with its synonyms, and their weights
    names_something: bool
    intent: Intent | None  # "read" only if no part of it asks for a change

    @classmethod
    def read(cls, query: str) -> Self:
        unnamed, names = _NAME.subn(" ", query)
        intents = set(map(_clause_intent, _CLAUSE_END.split(unnamed)))
        intent: Intent | None = "read" if "read" in intents else None
        if "change" in intents:
            intent = "change"
        ideas: list[dict[str, float]] = []
        for term in [*dict.fromkeys(terms(query))][:_QUERY_TERMS]:
            if same := next((idea for idea in ideas if term in idea), None):
                same[term] = 1  # "create a new" is one idea, not two
            else:
                ideas.append({term: 1.0} | dict.fromkeys(synonyms(term), _SYNONYM))
        return cls(ideas=ideas, names_something=names > 0, intent=intent)


def _clause_intent(clause: str) -> Intent | None:
    return "read" if _ASKS_TO_READ.search(clause) else intent_of(terms(clause))


def _changes(tool: Tool) -> bool:
    """A POST named `read_flows` or `search` has the effect `write`, but answers a question."""
    return tool.effect != "read" and intent_of(terms(tool.name)) != "read"


def _share_said(tool: Tool, said: set[str]) -> float:
    """How much of a tool's route these terms account for.

    Of `/issues` and `/issues/{n}/labels`, "issue" accounts for all of only the first.
    """
    words = set(terms(_route_words(tool) or tool.name))
    return len(words & said) / (len(words) or 1)


def _offer(ranked: Scores, position: int, score: float) -> None:
    ranked[position] = max(ranked.get(position, 0), score)


def _scaled(scores: Mapping[int, float]) -> Scores:
    """The same scores as shares of the best one."""
    top = max(scores.values(), default=0) or 1
    return {position: score / top for position, score in scores.items()}


def _route_words(tool: Tool) -> str:
    return PLACEHOLDER.sub("", tool.action.path) if isinstance(tool.action, Http) else ""


def _document(tool: Tool) -> dict[str, str]:
    """A tool's text, by the fields of the index."""
    summary, *details = _SUMMARY_END.split(tool.description[:_DESCRIPTION_CHARS], maxsplit=1)
    schemas = {name: param.schema for name, param in tool.params.items() if not param.fixed}
    words = [METHOD_VERBS.get(tool.action.method, "")] if isinstance(tool.action, Http) else []
    for name, schema in schemas.items():
        if tool.params[name].location != "path":  # `/orders/{order_id}` says "order" only once
            words.append(name)
        words += schema.get("enum", ())[:_ENUM_VALUES]
        words += [*schema.get("aliases", ()), *schema.get("meanings", {}).values()]
    descriptions = (schema.get("description", "")[:_PARAM_CHARS] for schema in schemas.values())
    return {
        "name": tool.name,
        "route": _route_words(tool),
        "summary": summary,
        "details": "".join(details),
        "tags": " ".join(tool.tags),
        "asks": " ".join(example.get("ask", "") for example in tool.examples),
        "params": " ".join(map(str, words)),
        "param_descriptions": " ".join(descriptions),
    }
