"""What the fields around a page's rows mean, judged by their names.

The importer reads a document's response schema with these, and a call reads a real answer.
"""

import re
from functools import lru_cache
from typing import Literal, cast

from reach_manifest.core.text import squashed

Role = Literal[
    "next",  # the next page's URL, cursor or number; empty on the last page
    "previous",  # the same, for a page that is not the next one
    "cursor",  # a place in the list, which may be given on the last page too
    "has_more",
    "is_last",
    "total",  # of rows, in all pages
    "pages",  # how many there are
    "page",  # this page's number
    "size",  # of a page
    "offset",
]

_PLACE = (
    "(pag(e|ing|ination))?"
    "(url|uri|link|href|path|token|cursor|marker|key|(open)?id|offset|start|num|number|no|index"
    "|position|batch)?"
)
# Each matches a whole name, in lower case and without separators. The first that matches counts.
_ROLES: dict[Role, str] = {
    "next": rf"(odata|hydra)?next(continuation|records|results?)?{_PLACE}"
    "|continu(e|ation(token)?)|lastevaluatedkey",
    "previous": rf"(prev|previous){_PLACE}|(first|last)page(url|link)|hasprev(ious)?(page)?",
    "cursor": "(end|start|page|after)?cursor|after|marker|pagetoken|scrollid",
    "has_more": "(has|is)?more(items|results|records|data|pages)?(available)?"
    "|hasnext(page)?|(is)?truncated",
    "is_last": "(is)?last|islastpage|isend",
    "total": "(odata)?count|(estimated|nb)(total)?hits|numfound|recordstotal"
    "|(hydra)?total(items?|elements|results?|records?|rows?|entries|hits|size|num)?(count)?",
    "pages": "(total|num|nb|max)?pages|totalpage(count)?|page(count|stotal)|lastpage",
    "page": "(current)?page(num|number|no|index)?|current|number",
    "size": "(page)?size|perpage|limit|(items|hits)perpage|maxresults",
    "offset": "offset|skip|start(at|index)?",
}
_ANY_ROLE = "|".join(f"(?P<{role}>{names})" for role, names in _ROLES.items())
# Objects that hold such fields, and lists that are never a page's rows.
_HOLDERS = re.compile("(response)?meta(data)?|pag(e|ing|ination|er)(info|meta)?|links|cursors?")
_ASIDES = re.compile("errors?|warnings?|links|included|includes|facets|sort|columns|fields")


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    """What a field of this name says about the page that it is on."""
    found = re.fullmatch(_ANY_ROLE, squashed(name))
    return cast(Role, found.lastgroup) if found else None


def holds_paging(name: str) -> bool:
    """Whether an object of this name, such as `meta` or `pageInfo`, describes the page."""
    return bool(_HOLDERS.fullmatch(squashed(name)))


def is_aside(name: str) -> bool:
    """Whether a list of this name, such as `errors` or `included`, stands beside the rows."""
    return bool(_ASIDES.fullmatch(squashed(name)))
