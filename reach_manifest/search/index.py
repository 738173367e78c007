"""The one text index: BM25F over documents whose fields have weights."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from heapq import nlargest
from itertools import chain, pairwise
from math import log
from operator import itemgetter
from typing import NamedTuple

from reach_manifest.core.text import split_camel_case

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, Han and Hangul
_RUN = re.compile(f"[{_UNSPACED}]{{1,32}}|[^\\W_{_UNSPACED}]{{1,64}}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_FILLER = """
    a about also an and any are as at be been but by can could did do does for from had has have
    he her him his how i if in into is it its me of on or please s she should so some t than that
    the their them then there these they this those to us was we were what when where which who
    whom whose why will with would you your
    的 了 吗 呢 吧 啊 是 和 与 或 在 把 请 帮 个 些 这 那 一 下
"""
_STOP_WORDS = frozenset(_FILLER.split())

_SATURATION = 1.2  # BM25's k1: how soon repeats of a term stop counting
_LENGTH_BIAS = 0.75  # BM25's b: how much a long field's terms are discounted

Scores = dict[int, float]  # by a document's position


class Hit(NamedTuple):
    position: int  # among the documents given
    score: float


class Index:
    """A document maps each field's name to its text. A field not in `weights` has weight 1."""

    def __init__(
        self, documents: Iterable[Mapping[str, str]], weights: Mapping[str, float] | None = None
    ) -> None:
        counted = [
            {field: Counter(terms(text)) for field, text in document.items() if text}
            for document in documents
        ]
        usual = _usual_lengths(counted)
        postings: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for position, fields in enumerate(counted):
            for field, counts in fields.items():
                length = 1 - _LENGTH_BIAS + _LENGTH_BIAS * counts.total() / usual[field]
                weight = (weights or {}).get(field, 1) / length
                for term, count in counts.items():
                    posting = postings[term]
                    posting[position] = posting.get(position, 0) + count * weight
        self._postings = {
            term: {position: f / (f + _SATURATION) for position, f in posting.items()}
            for term, posting in postings.items()
        }
        self._size = len(counted)

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """The documents that share a term with the query, best first."""
        return best(total(self.match({term: 1}) for term in dict.fromkeys(terms(query))), limit)

    def match(self, wordings: Mapping[str, float]) -> Scores:
        """Each document's score for one idea, given as the terms that say it and their weights.

        A document counts its best term only. A rare synonym is worth no more than the first term.
        """
        scores: Scores = {}
        ceiling = None
        for term, weight in wordings.items():
            if not (posting := self._postings.get(term)):
                continue
            rarity = log(1 + (self._size - len(posting) + 0.5) / (len(posting) + 0.5))
            ceiling = ceiling or rarity
            weight *= min(rarity, ceiling)
            scores |= {
                position: score
                for position, strength in posting.items()
                if (score := weight * strength) > scores.get(position, 0)
            }
        return scores


def terms(text: str) -> list[str]:
    """Every term of the text, in order and with repeats."""
    runs = _RUN.findall(unicodedata.normalize("NFKC", text))
    return [*chain.from_iterable(map(_run_terms, runs))]


def total(matches: Iterable[Mapping[int, float]]) -> Scores:
    """Each document's scores added up."""
    scores: Scores = {}
    for match in matches:
        for position, score in match.items():
            scores[position] = scores.get(position, 0) + score
    return scores


def best(scores: Mapping[int, float], limit: int) -> list[Hit]:
    """The highest scores first."""
    return [Hit(*pair) for pair in nlargest(limit, scores.items(), key=itemgetter(1))]


@lru_cache(maxsize=1 << 15)
def _run_terms(run: str) -> tuple[str, ...]:
    """The terms of one run of letters: English stems, or Chinese characters and their pairs."""
    if _IS_UNSPACED(run):  # most Chinese words are two characters, so pairs need no dictionary
        return (*(c for c in run if c not in _STOP_WORDS), *map("".join, pairwise(run)))
    from Stemmer import Stemmer  # type: ignore[import-not-found]

    words = split_camel_case(run).casefold().split()
    if len(words) == 2:
        words.insert(0, run.casefold())  # `GitHub` is also written `github`
    stemmer = Stemmer("english", 0)  # one is not safe to share between threads
    return tuple(stemmer.stemWords([word for word in words if word not in _STOP_WORDS]))


def _usual_lengths(counted: list[dict[str, Counter[str]]]) -> dict[str, float]:
    """Each field's mean number of terms."""
    lengths = defaultdict(list)
    for fields in counted:
        for field, counts in fields.items():
            lengths[field].append(counts.total())
    return {field: sum(found) / len(found) or 1 for field, found in lengths.items()}
