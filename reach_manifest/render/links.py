"""Which links tell a model nothing. It cannot follow an API's links to itself, and they are long.

A link is left out only when its field is named like plumbing, it leads into the API, and all that
it identifies stands beside it anyway. A link that is a row's only id stays.
"""

import re
from collections import deque
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from reach_manifest.core.rows import is_record
from reach_manifest.core.text import words

_URL = re.compile(r"https?://([^/?#\s]+)(\S*)")
_LINK_WORDS = frozenset({"url", "urls", "uri", "href", "link", "links", "self"})
# A link with one of these in its name is meant for a person, or shows that a page is unread.
_WANTED = re.compile(
    "html|web|browser|download|clone|share|short|public|signed|redirect|authorization"
    "|verification|login|invite|join|checkout|pay|payment|invoice|receipt|callback|webhook|next"
)
_FILE = re.compile(
    r"\.(?:png|jpe?g|gif|webp|svg|mp[34]|pdf|csv|xlsx?|docx?|zip)(?:\?|$)", re.IGNORECASE
)
_TEMPLATE = re.compile(r"\{[^{}]*\}")
_FIELDS_TO_LEARN_FROM = 120


class OwnLinks:
    """Tells the API's links to itself. `found` says whether it has met one."""

    __slots__ = ("_data", "_host", "_hosts", "_keep", "_root", "_route", "_values", "found")

    def __init__(
        self, data: Any, base_url: str, route: str = "", keep: Container[str] = ()
    ) -> None:
        self._data, self._route, self._keep = data, route, keep
        self._host, _, path = base_url.partition("://")[2].partition("?")[0].partition("/")
        self._root = f"/{path}".rstrip("/") + "/"
        self._hosts: set[str] | None = None
        self._values: tuple[object, set[str]] = None, set()  # of the record that was asked last
        self.found = False

    def holds(self, text: str, key: str, parent: str, records: Sequence[dict[str, Any]]) -> bool:
        """Whether to leave out this field's value. `records` enclose it, the innermost last."""
        if not _is_plumbing(key, parent) or key in self._keep or not (url := _URL.fullmatch(text)):
            return False
        if self._hosts is None:
            self._hosts = {self._host, *self._public_hosts()}
        host, target = url.groups()
        if host not in self._hosts or _FILE.search(target):
            return False
        if host == self._host and not f"{target}/".startswith(self._root):
            return False  # the same server's web pages
        if not self._adds_nothing(target.removeprefix(self._root[:-1]), records):
            return False
        self.found = True
        return True

    def spare(self) -> None:
        """Leave every link in from now on."""
        self._hosts, self.found = set(), False

    def _adds_nothing(self, target: str, records: Sequence[dict[str, Any]]) -> bool:
        """Whether a link only spells out a path from what its record, or the call, already says."""
        if "{" in target:
            return True  # a URI template
        path = unquote(target.partition("?")[0])
        if self._route and path.rstrip("/") == self._route.rstrip("/"):
            return True
        # In `_links: {self: {href: …}}`, the record is the one around them.
        record = next((r for r in reversed(records) if not all(map(_is_link, r.values()))), None)
        if record is None:
            return False
        if self._values[0] is not record:
            scalars = (value for value in record.values() if type(value) in (str, int))
            self._values = (
                record,
                {
                    part
                    for value in scalars
                    if not _is_link(value)
                    for part in str(value)[:200].split("/")
                },
            )
        segments = path.strip("/").split("/")
        known = [index for index, segment in enumerate(segments) if segment in self._values[1]]
        # After the record's own id may come the name of a collection, but no other id.
        return bool(known) and not any(c.isdigit() for c in "".join(segments[known[-1] + 1 :]))

    def _public_hosts(self) -> Iterator[str]:
        """Behind a proxy, an API still writes links under its public name.

        Only the API itself is the target of a `self` link, of a URI template, or of a link to
        the very path that was called.
        """
        route = self._route if self._route.count("/") > 1 else None
        for key, text in _first_fields(self._data):
            if text[:4] == "http" and (url := _URL.fullmatch(text)):
                is_called = route and key in ("url", "href") and f"{route}/" in f"{url[2]}/"
                if key == "self" or "{/" in url[2] or "{?" in url[2] or is_called:
                    yield url[1]


def _is_link(value: Any) -> bool:
    if isinstance(value, dict):
        return "href" in value and not is_record(value)
    return isinstance(value, str) and value.startswith(("http://", "https://"))


def _first_fields(data: Any) -> Iterator[tuple[str, str]]:
    """The text fields nearest the top, taking one row for its whole list."""
    queue, left = deque([("", data)]), _FIELDS_TO_LEARN_FROM
    while queue and left > 0:
        name, value = queue.popleft()
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, list):
            queue += [(name, row) for row in value[:1]]
        elif isinstance(value, dict):
            fields = islice(value.items(), _FIELDS_TO_LEARN_FROM)
            queue += [("self" if name == "self" else key, item) for key, item in fields]
        left -= 1


@lru_cache(maxsize=2048)
def _is_plumbing(key: str, parent: str) -> bool:
    """A URL under any other name, such as `homeworld`, is the field's value and stays."""
    said = words(f"{key} {parent}")
    return not _LINK_WORDS.isdisjoint(said) and not any(map(_WANTED.fullmatch, said))
