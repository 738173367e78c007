"""Which links point back into the API. A model cannot follow those, and they are very long."""

import re
from collections import deque
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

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
_FIELDS_TO_LEARN_FROM = 120


class OwnLinks:
    """Tells the API's links to itself. `found` says whether it has met one."""

    __slots__ = ("_data", "_hosts", "_keep", "_origin", "_route", "found")

    def __init__(self, data: Any, origin: str, route: str = "", keep: Container[str] = ()) -> None:
        self._data, self._origin, self._route, self._keep = data, origin, route, keep
        self._hosts: set[str] | None = None
        self.found = False

    def holds(self, text: str, key: str, parent: str) -> bool:
        if not _is_plumbing(key, parent) or key in self._keep or not (url := _URL.fullmatch(text)):
            return False
        if self._hosts is None:
            self._hosts = {self._origin.partition("://")[2], *self._public_hosts()}
        if url[1] not in self._hosts or _FILE.search(url[2]):
            return False
        self.found = True
        return True

    def spare(self) -> None:
        """Leave every link in from now on."""
        self._hosts, self.found = set(), False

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
