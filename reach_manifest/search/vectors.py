"""Search by meaning: the tools nearest to a query, by a program's `embed` function."""

import math
import os
import threading
from array import array
from collections.abc import Sequence
from functools import cache

from reach_manifest.core.config import Embed
from reach_manifest.core.text import split_camel_case
from reach_manifest.core.tool import Tool
from reach_manifest.search.index import Scores, best

Vector = Sequence[float]  # of length 1

_TEXTS_AT_ONCE = 512
_DESCRIPTION_CHARS, _TEXT_CHARS = 600, 1_000  # small models read no further


def nearest(query: str, tools: Sequence[Tool], embed: Embed, count: int) -> Scores:
    """The `count` nearest tools by position, scored from 1 for the nearest to 0 for the last.

    Each model has its own usual range of similarities, so only their spread is used.
    """
    if not tools:
        return {}
    vectors = _tool_vectors(tools, embed)
    [asked] = map(tuple, _unit_vectors(embed, [query]))
    if any(len(vector) != len(asked) for vector in vectors):
        raise ValueError("`embed` must give vectors of one length")
    # Between unit vectors, this is twice the cosine less 2, and `dist` is the fast way to it.
    hits = best({n: -(math.dist(asked, vector) ** 2) for n, vector in enumerate(vectors)}, count)
    first, last = hits[0].score, hits[-1].score
    return {n: (score - last) / (first - last or 1) for n, score in hits}


def _unit_vectors(embed: Embed, texts: list[str]) -> list[Vector]:
    """The texts' vectors, scaled to length 1. Raises `ValueError` if `embed` gives none."""
    given = embed(texts)
    try:
        vectors = [array("f", vector) for vector in given]
    except TypeError:
        raise ValueError("`embed` must give a list of vectors, and cannot be async") from None
    lengths = [math.hypot(*vector) for vector in vectors]
    if len(vectors) != len(texts) or not all(vectors) or not all(map(math.isfinite, lengths)):
        raise ValueError("`embed` must give one vector of finite numbers for each text")
    return [
        array("f", [x / length for x in vector]) if length else vector
        for vector, length in zip(vectors, lengths, strict=True)
    ]


def _tool_vectors(tools: Sequence[Tool], embed: Embed) -> list[Vector]:
    """Each tool's vector, computed once and kept on the tool, which all views share."""
    key = ("vector", id(embed))
    if any(key not in tool.cache for tool in tools):
        with _embedding_lock(os.getpid()):
            missing = [tool for tool in tools if key not in tool.cache]
            for start in range(0, len(missing), _TEXTS_AT_ONCE):
                batch = missing[start : start + _TEXTS_AT_ONCE]
                vectors = _unit_vectors(embed, [*map(_text, batch)])
                for tool, vector in zip(batch, vectors, strict=True):
                    tool.cache[key] = vector, embed  # which keeps its id from being used again
    return [tool.cache[key][0] for tool in tools]


@cache
def _embedding_lock(pid: int) -> threading.Lock:
    """Makes searches that start together embed the tools only once. A fork gets its own."""
    return threading.Lock()


def _text(tool: Tool) -> str:
    """What is embedded for a tool."""

    def in_words(name: str) -> str:
        return split_camel_case(name).replace("_", " ")

    params = ", ".join(in_words(name) for name, param in tool.params.items() if not param.fixed)
    asks = " ".join(example.get("ask", "") for example in tool.examples)
    text = f"{in_words(tool.name)}: {tool.description[:_DESCRIPTION_CHARS]} {params} {asks}"
    return text[:_TEXT_CHARS].strip()
