"""Keep a result that was cut, and read on in it."""

import re
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.result import Answer, Failure, Note
from reach_manifest.core.store import Quota, Store, StoreError, digest
from reach_manifest.expressions import ExpressionError, bounded
from reach_manifest.render import Rendered
from reach_manifest.render.budget import compose, in_full, largest_fit
from reach_manifest.render.links import OwnLinks
from reach_manifest.runtime.context import CallContext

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
    """Results that were cut to fit, each private to its caller."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def keep(self, context: CallContext, answer: Answer) -> str | None:
        """Keep an answer's data, and give the id to read it by. None if it cannot be kept."""
        limits, owner = context.settings.limits, _owner(context)
        payload = jsondata.encode([answer.origin or "", answer.data])
        if len(payload) > min(limits.caller_kept_bytes, limits.kept_bytes):
            return None
        # Named by content, so that a repeated call gives the same text and is seen as a loop.
        id = f"r{sha256(payload).hexdigest()[:12]}"
        quotas = (
            Quota(owner, limits.caller_kept_results, limits.caller_kept_bytes),
            Quota("results", limits.kept_results, limits.kept_bytes),
        )
        try:
            await self._store.put(
                context.driver, f"{owner}:{id}", payload, limits.kept_seconds, quotas
            )
        except StoreError:
            return None
        return id

    async def read(self, context: CallContext, id: str, query: str = "", skip: int = 0) -> Rendered:
        try:
            payload = await self._store.get(context.driver, f"{_owner(context)}:{id.strip()}")
        except StoreError:
            message = "The result cannot be read, because its store cannot be reached."
            raise Failure("unreachable", message, _GONE) from None
        if payload is None:
            raise Failure("not_found", "No result has this id. It may have expired.", _GONE)
        # A query takes a while, so it stays off the event loop.
        shown: Rendered = await context.driver.invoke(
            partial(_read, payload, query, skip, context.settings.limits)
        )
        return shown


def _read(payload: bytes, query: str, skip: int, limits: Limits) -> Rendered:
    origin, data = jsondata.loads(payload)
    links = OwnLinks(data, origin, keep=re.findall(r"\w+", query))
    with bounded(limits):
        part = _queried(query, data) if query.strip() else data
    return _excerpt(part, skip, limits.text_chars, links)


def _owner(context: CallContext) -> str:
    return f"results:{digest(context.settings.caller)}"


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


def _excerpt(part: Any, skip: int, budget: int, links: OwnLinks) -> Rendered:
    """As many rows, fields or characters as fit, after the first `skip`."""
    if part is None or part == []:
        told = "Nothing matched. To see the fields, query `keys(@)`, or `[0]` for a list."
        return replace(compose("", budget, notes=[Note(told)]), data=part)
    if not isinstance(part, str | list | dict) or not part:
        return replace(compose(part if part != "" else [part], budget), data=part)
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
    shown = compose(first(count), budget, links=links, notes=[*map(Note, notes)], advice=advice)
    return replace(shown, data=part, truncated=shown.truncated or count < left)
