"""Find the rows in an answer, and tell whether they are all that there is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from reach_manifest.core.envelope import Role, holds_paging, is_aside, role_of
from reach_manifest.core.result import Note
from reach_manifest.core.text import squashed, words

Path = tuple[str, ...]
Facts = dict[
    Role, tuple[str, Any]
]  # what an envelope says of its page: each field's name and value

_MOST_DEPTH = 4
_MOST_FIELDS = 40  # with more, an object is a record or a map, and no envelope
_ID_NAMES = frozenset({"id", "_id", "uuid", "Id", "ID", "guid"})
# An order's `total` and a book's `pages` are not about rows, so these need more evidence,
_VAGUE_NAMES = ("total", "count", "pages")
# such as a list with one of these names.
_RESULT_NAMES = ("results", "hits", "records", "rows", "entries", "entry", "list", "docs")
_PRICE = re.compile("price|amount|cost", re.IGNORECASE)
_NOTHING = ("0", "-1", -1, "null", "false", "")
_GET_THE_REST = "Ask for the others with this tool's paging or filter arguments, or say so."

# What an API wraps around its rows: a word of the field's name, and the values that leave the
# answer empty. `status: running` or `total: 15` is something to report, even beside no rows.
_WRAPPING = {
    "pages?|size|limit|offset|cursor|object|kind|url|href|self|request|trace|etag|took": ".*",
    "timestamp|time|elapsed|log|next|previous|current": ".*",
    "count|total|more|incomplete": "0|false",
    "ok|success": "true",
    "status|(err)?(code|msg)|message": "|0+|200|ok|success|成功",
}

# <https://example.com/?page=2>; title="More"; rel="next last"
_NEXT_LINK = re.compile(
    r"""<([^<>]*)>[^<]*?;\s*rel\s*=\s*["']?(?:[\w-]+ )*next(?![\w-])""", re.IGNORECASE
)
_EARLIER_LINK = re.compile(r"""rel\s*=\s*["']?(first|prev)""", re.IGNORECASE)
_CONTENT_RANGE = re.compile(r"(?:(\w+)[ =])?(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)")
_HEADER_PREFIX = re.compile("^x-(wp-|paging-|pagination-)?|^pagination-")


class More(NamedTuple):
    """What an answer says of the rows outside it."""

    sign: str = ""  # how it says that more follow, if it does
    total: int | None = None
    is_last: bool = False  # it says that none follow
    is_firm: bool = False  # `total` is surely of all rows, and not of this page or of money
    is_page: bool = False  # it gives its own offset or number, as no cart or bill does


def rows_at(data: Any, path: Sequence[str]) -> list[Any] | None:
    """The list at a path in a page's data, if there is one."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, list) else None


def with_rows(data: Any, path: Path, rows: list[Any]) -> Any:
    """A copy of a page's data that holds these rows."""
    if not path:
        return rows
    holder = data if isinstance(data, dict) else {}
    return holder | {path[0]: with_rows(holder.get(path[0]), path[1:], rows)}


def objects(data: Any, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The objects that could be an envelope, outermost first. Lists are not entered."""
    if type(data) is dict and len(data) <= _MOST_FIELDS:
        yield path, data
        for key, value in data.items() if len(path) < _MOST_DEPTH else ():
            if type(value) is dict and not is_aside(key):
                yield from objects(value, (*path, key))


def list_paths(data: Any) -> list[Path]:
    """Where the rows could be: the answer itself, or its lists but `errors` and the like."""
    if isinstance(data, list):
        return [()]
    return [
        (*path, key)
        for path, holder in objects(data)
        for key, value in holder.items()
        if type(value) is list and _could_be_rows(path, key, value)
    ]


def _could_be_rows(path: Path, name: str, items: list[Any]) -> bool:
    """A list of plain values under `meta` or `pageInfo` describes the page."""
    if is_aside(name):
        return False
    has_records = bool(items) and isinstance(items[0], dict)
    return has_records or not (path and holds_paging(path[-1]))


def is_record(data: Any) -> bool:
    """Whether it is one thing with an id of its own, whose lists are its fields."""
    return isinstance(data, dict) and not _ID_NAMES.isdisjoint(data)


def limits_rows(name: str) -> bool:
    """Whether a parameter of this name says how many rows to give."""
    return role_of(name) == "size" or squashed(name) in ("count", "top", "first", "take", "max")


def next_link(headers: Mapping[str, str]) -> str | None:
    found = _NEXT_LINK.search(headers.get("link", ""))
    return found[1] if found else None


def more_rows(data: Any, path: Path, headers: Mapping[str, str]) -> More:
    """Read the headers, and the envelope around the rows at `path`, for signs of further rows."""
    facts, holder = _header_facts(headers), data
    for key in path:
        if not isinstance(holder, dict):
            break
        _learn(facts, _facts(holder, holds_results=squashed(key) in _RESULT_NAMES))
        holder = holder.get(key)
    total, sign = _count(facts.get("total")), _sign(facts, has_rows=bool(holder))
    is_last = _flag(facts) is not None or bool(_EARLIER_LINK.search(headers.get("link", "")))
    is_firm = total is not None and not _is_vague(facts["total"])
    is_page = "offset" in facts or "page" in facts
    return More(sign, total, is_last and not sign, is_firm, is_page)


def unread_rows(data: Any, headers: Mapping[str, str]) -> Note | None:
    """For an answer that nothing pages through: the note that it is only a part, if it is."""
    paths = list_paths(data) or [
        (*path, "")  # XML has a lone row as an object, and only its flag tells
        for path, holder in objects(data)
        if {"has_more", "next"} <= _facts(holder).keys()
    ]
    # An envelope's facts are about its longest list, and the headers' about the longest of all.
    longest: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: -len(rows_at(data, path) or ())):
        longest.setdefault(path[:-1], path)
    for index, path in enumerate(longest.values() or [()]):
        more = more_rows(data, path, {} if index else headers)
        rows, place = rows_at(data, path), f" of `{'.'.join(path)}`" if len(longest) > 1 else ""
        if rows is not None and more.total is not None and more.total > len(rows):
            if not (more.is_firm or more.is_page or more.sign) and _could_cost(rows, more.total):
                return Note(f"If {more.total} is the number of rows, these are only {len(rows)}.")
            cause = f"it has {len(rows)} of {more.total} rows{place}"
        elif more.sign:
            cause = f"{more.sign} says that more rows{place} follow"
        else:
            continue
        if is_record(data) and len(path) > 1:  # the record is whole, as a charge with many refunds
            return Note(f"`{'.'.join(path)}` is not the whole list: {cause}.", "caveat")
        return Note(f"This is not the whole list: {cause}.", "partial", _GET_THE_REST)
    return None


def _could_cost(rows: list[Any], total: int) -> bool:
    """Whether a `total` may be what the rows cost, as in a cart."""
    fields = (pair for row in rows if isinstance(row, dict) for pair in row.items())
    prices = [v for name, v in fields if isinstance(v, int | float) and _PRICE.search(name)]
    return bool(prices) and max(prices) <= total


def partial_content(headers: Mapping[str, str]) -> str | None:
    """A sentence that says which bytes a 206 holds, if it lacks some."""
    found = _CONTENT_RANGE.fullmatch(headers.get("content-range", ""))
    if found and found[1] == "bytes" and found[4] != str(int(found[3]) - int(found[2]) + 1):
        return f"This is only a part of the content: {found[0]}."
    return None


def _header_facts(headers: Mapping[str, str]) -> Facts:
    facts: Facts = {}
    for name, value in headers.items():
        if name == "link":
            if link := next_link(headers):
                facts["next"] = "its Link header", link
        elif name == "content-range":
            if (found := _CONTENT_RANGE.fullmatch(value)) and found[1] != "bytes":
                facts["total"] = name, found[4]
        elif name.startswith(("x-", "total", "pagination-")):
            role = role_of(_HEADER_PREFIX.sub("", name))
            if role and role in ("next", "has_more", "total", "pages", "page"):
                facts[role] = f"its {name} header", value
    return facts


def _facts(holder: dict[str, Any], *, holds_results: bool = False) -> Facts:
    """What an object's fields say of a page. Of a record's own fields, only plain ones count."""
    facts: Facts = {}
    is_envelope = not is_record(holder)
    for name, value in holder.items():
        if type(value) is dict and holds_paging(name) and role_of(name) != "next":
            _learn(facts, _facts(value, holds_results=True))
        elif type(value) is not list and (role := role_of(name)):
            if role == "total" and type(value) is dict:  # as Elasticsearch has it
                value = value.get("value")
            _learn(facts, {role: (f"`{name}`", value)})
        elif not isinstance(value, list | dict) and not _wrapping_values(name):
            is_envelope = False
    if holds_results or is_envelope:
        return facts
    if is_record(holder):
        return {
            role: fact
            for role, fact in facts.items()
            if role == "has_more" or (role == "next" and _names_a_page(fact))
        }
    return {} if len(facts) == 1 and _is_vague(*facts.values()) else facts


def _learn(facts: Facts, more: Facts) -> None:
    """Of several fields for the way on, an empty one says nothing against another."""
    facts |= {
        role: fact for role, fact in more.items() if fact[1] or role != "next" or role not in facts
    }


def _is_vague(fact: tuple[str, Any]) -> bool:
    return squashed(fact[0]) in _VAGUE_NAMES


def _names_a_page(fact: tuple[str, Any]) -> bool:
    return "/" in str(fact[1]) or bool(re.search("cursor|token|page", fact[0], re.IGNORECASE))


def _flag(facts: Facts) -> tuple[str, bool] | None:
    """The field that says plainly whether more rows follow, and what it says."""
    flags: tuple[tuple[Role, str], ...] = (("has_more", "true"), ("is_last", "false"))
    for role, means_more in flags:
        name, value = facts.get(role, ("", None))
        if (said := str(value).lower()) in ("true", "false"):
            return name, said == means_more
    return None


def _sign(facts: Facts, *, has_rows: bool) -> str:
    """The field that says that more rows follow. A plain flag overrules a cursor."""
    if not facts:
        return ""
    # A page may be "not truncated" and still have another after it.
    if (flag := _flag(facts)) and (flag[1] or "truncated" not in flag[0].lower()):
        return flag[0] if flag[1] else ""
    if "next" in facts:
        name, value = facts["next"]
        return name if value and value not in _NOTHING else ""
    page, pages = _count(facts.get("page")), _count(facts.get("pages"))
    if pages is not None:
        return facts["pages"][0] if pages > max(page or 1, 1) else ""
    name, cursor = facts.get("cursor", ("", None))
    leads_on = isinstance(cursor, str) and cursor not in _NOTHING and "total" not in facts
    return name if has_rows and leads_on and not flag else ""


def _count(fact: tuple[str, Any] | None) -> int | None:
    text = str(fact[1]) if fact else ""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def is_empty(data: Any) -> bool:
    """Whether there is nothing at all, or only an envelope such as `{"total": 0, "items": []}`."""
    if type(data) is dict and data:
        return bool(list_paths(data)) and is_bare(data)
    return data is None or (isinstance(data, str | list | dict) and not data)


def is_bare(data: Any, depth: int = _MOST_DEPTH) -> bool:
    """Whether it is an envelope with nothing in it, though it may lack even an empty list."""
    if type(data) is not dict or len(data) > _MOST_FIELDS or not depth:
        return False
    return all(_says_nothing(name, value, depth) for name, value in data.items())


def _says_nothing(name: str, value: Any, depth: int) -> bool:
    if type(value) is dict:
        return (holds_paging(name) and not list_paths(value)) or is_bare(value, depth - 1)
    if value is None or type(value) is list:
        return not value
    values = _wrapping_values(name)
    return bool(values and re.fullmatch(values, str(value), re.IGNORECASE))


def is_wrapping(name: str) -> bool:
    """Whether a field of this name is about the request or the page, whatever its value."""
    return _wrapping_values(name) == ".*"


@lru_cache(maxsize=4096)
def _wrapping_values(name: str) -> str | None:
    said = words(name)
    matching = (v for names, v in _WRAPPING.items() if any(re.fullmatch(names, w) for w in said))
    return next(matching, None)
