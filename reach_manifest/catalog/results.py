"""Keep a result that was cut, and read on in it."""

import re
from dataclasses import replace
from typing import Any

from reach_manifest import render
from reach_manifest.catalog.store import MemoryStore, RedisStore, Store, StoreError, digest
from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits, Settings
from reach_manifest.core.result import Failure, Result
from reach_manifest.expressions import ExpressionError, bounded
from reach_manifest.render.budget import compose, in_full, largest_fit
from reach_manifest.render.links import OwnLinks

_NOTES_ROOM = 200
_GONE = "If its tool only reads, call that again; never repeat a change to see its result."
_LITERALS = re.compile(r"'[^']*'|`[^`]*`")
# To JMESPath, `"open"` and `true` are fields. Being absent, they would match the wrong rows.
_VALUE_AS_FIELD = re.compile(r'(?:[=<>]|(?:_with|contains)\([^,]*,)\s*(?:"|true\b|false\b)')
_HOW_TO_WRITE = (
    "Write text as 'open', other values in backticks, as `3` or `true`, and a field's name in "
    'double quotes if it is not a plain ASCII word, as "名称".'
)


class KeptResults:
    def __init__(self, url: str | None, limits: Limits) -> None:
        self._store: Store = RedisStore(url, limits) if url else MemoryStore(limits)
        self._most_bytes = min(limits.caller_kept_bytes, limits.kept_bytes)

    def keep(self, result: Result, origin: str, settings: Settings, reader: str) -> Result:
        """The result, now telling the model how to read on; or as it was, if it cannot be kept."""
        try:
            payload = jsondata.encode([origin, result.data])
        except (TypeError, ValueError, RecursionError):
            return result
        # Named by content, so that a repeated call gives the same text and is seen as a loop.
        key = f"r{digest(payload)[:12]}"
        text = render.with_advice(result.text, f"For the rest, call {reader} with id={key}.")
        if text is None or len(payload) > self._most_bytes:
            return result
        try:
            self._store.put(_owner(settings), key, payload)
        except StoreError:
            return result
        return replace(result, text=text)

    def read(self, settings: Settings, id: str, query: str = "", skip: int = 0) -> render.Rendered:
        try:
            payload = self._store.get(_owner(settings), id.strip())
        except StoreError as error:
            raise Failure("unreachable", f"The result cannot be read: {error}.", _GONE) from None
        if payload is None:
            raise Failure("not_found", "No result has this id. It may have expired.", _GONE)
        origin, data = jsondata.loads(payload)
        links = OwnLinks(data, origin, keep=re.findall(r"\w+", query))
        with bounded(settings.limits):
            part = _queried(query, data) if query.strip() else data
        return _excerpt(part, skip, settings.limits.text_chars, links)


def _owner(settings: Settings) -> str:
    return digest(ascii(settings.caller).encode())


def _queried(query: str, data: Any) -> Any:
    from reach_manifest.expressions.query import select

    if _VALUE_AS_FIELD.search(_LITERALS.sub("@", query)):
        message = "The query compares with a value that JMESPath would read as a field's name."
        raise Failure("invalid_arguments", message, _HOW_TO_WRITE)
    try:
        return select(query, data, trusted=False)
    except ExpressionError as error:
        message = f"The JMESPath query failed: {error}"
        raise Failure("invalid_arguments", message, f"Correct it. {_HOW_TO_WRITE}") from None


def _excerpt(part: Any, skip: int, budget: int, links: OwnLinks) -> render.Rendered:
    """As many rows, fields or characters as fit, after the first `skip`."""
    if part is None or part == []:
        told = "Nothing matched. To see the fields, query `keys(@)`, or `[0]` for a list."
        return render.Rendered(part, render.compact("", budget, notes=[told]))
    if not isinstance(part, str | list | dict) or not part:
        return render.Rendered(part, render.compact(part if part != "" else [part], budget))
    unit = {str: "characters", list: "rows", dict: "fields"}[type(part)]
    items = list(part.items()) if isinstance(part, dict) else part
    if skip >= len(items):
        raise Failure("invalid_arguments", f"There are only {len(items)} {unit}.", "That was all.")

    def first(count: int) -> Any:
        some: Any = items[skip : skip + count]
        return dict(some) if isinstance(part, dict) else some

    left, room = len(items) - skip, budget - _NOTES_ROOM
    count, text = largest_fit(left, lambda n: in_full(first(n), room, links))
    if count < left and (not count or (unit == "fields" and len(text) < room // 2)):
        count += 1  # the next one is long: better to begin it than to show next to nothing
    end = skip + count
    span = f"This covers {unit} {skip + 1} to {end} of {len(items)}."
    more = f" For more, call again with the same id and query, and skip={end}."
    notes = [span + more] if count < left else [span] if skip else []
    advice = "For the rest of that, give its path as the query."
    text, was_cut = compose(first(count), budget, links=links, notes=notes, advice=advice)
    return render.Rendered(part, text, was_cut or count < left)
