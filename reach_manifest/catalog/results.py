"""Keep a result that was cut to fit, so that the model can read or query the rest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.caller import owner_of
from reach_manifest.core.config import Limits
from reach_manifest.core.result import Answer, Failure, Note, caveat
from reach_manifest.core.rows import rows_at
from reach_manifest.core.store import Quota, Store, StoreError, digest
from reach_manifest.expressions import ExpressionError, bounded
from reach_manifest.render import Rendered
from reach_manifest.render.budget import compose, in_full, largest_fit
from reach_manifest.render.links import OwnLinks
from reach_manifest.runtime.context import CallContext

_NOTES_ROOM = 200
_UNITS: dict[type, str] = {str: "characters", list: "rows", dict: "fields"}
_GONE = "If its tool only reads, call that again; never repeat a change to see its result."
_HOW_TO_WRITE = (
    "Correct it. Write text as 'open', other values in backticks, as `3` or `true`, and a field's "
    'name in double quotes if it is not a plain ASCII word, as "名称".'
)


class KeptResults:
    """Results that were cut to fit, each private to its caller."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def keep(self, context: CallContext, answer: Answer, shown: Rendered) -> str | None:
        """Keep a result's data and notes. Gives the id to read it by, or None if that fails."""
        limits, owner = context.settings.limits, _owner(context)
        notes = [*_coverage(answer), *(note for note in shown.notes if note.is_caveat)]
        notes += (note for note in answer.notes if note.kind == "remark")
        told = [(context.secrets.mask(note.text), note.kind) for note in notes]
        payload = jsondata.encode([answer.origin or "", shown.data, *told])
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
        """The answer of `read_result`: what the query picks, after its first `skip` items."""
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


def _owner(context: CallContext) -> str:
    return f"results:{digest(owner_of(context.settings.caller))}"


def _coverage(answer: Answer) -> list[Note]:
    """Which of a paged tool's rows a kept result holds. Every reading of it repeats this."""
    if not (page := answer.rows):
        return []
    last = page.skipped + len(rows_at(answer.data, page.path) or ())
    held = f"The kept result holds the tool's rows {page.skipped + 1} to {last}"
    if page.more or page.skipped or page.start:
        rest = "and more follow" if page.more else "but not those before"
        return [caveat(f"{held}, {rest}. A count or total of it is NOT that of all the rows.")]
    return [Note(f"{held}.")]


def _read(payload: bytes, query: str, skip: int, limits: Limits) -> Rendered:
    origin, data, *told = jsondata.loads(payload)
    links = OwnLinks(data, origin, keep=re.findall(r"\w+", query))
    with bounded(limits):
        part = _queried(query, data) if query.strip() else data
    notes = [Note(*note) for note in told]
    return replace(_excerpt(part, skip, limits.text_chars, links, notes), data=part)


def _queried(query: str, data: Any) -> Any:
    from reach_manifest.expressions.query import select

    try:
        return select(query, data, trusted=False)
    except ExpressionError as error:
        message = f"The JMESPath query failed: {error}"
        raise Failure("invalid_arguments", message, _HOW_TO_WRITE) from None


def _excerpt(part: Any, skip: int, budget: int, links: OwnLinks, notes: Sequence[Note]) -> Rendered:
    """As many rows, fields or characters as fit beside the notes, after the first `skip`."""
    if part == []:
        return compose("", budget, notes=[Note("Nothing matched."), *notes])
    if part == "":
        return compose("", budget, notes=[Note("That text is empty."), *notes])
    if type(part) not in _UNITS or not part:
        return compose(part, budget, notes=notes)
    unit = _UNITS[type(part)]
    items = list(part.items()) if isinstance(part, dict) else part
    if skip >= len(items):
        raise Failure("invalid_arguments", f"There are only {len(items)} {unit}.", "That was all.")

    def first(count: int) -> Any:
        some: Any = items[skip : skip + count]
        return dict(some) if isinstance(part, dict) else some

    left = len(items) - skip
    room = budget - _NOTES_ROOM - sum(len(f"\n[Note: {note}]") for note in notes)
    count, text = largest_fit(left, lambda n: in_full(first(n), room, links))
    if count < left and (not count or (unit == "fields" and len(text) < room // 2)):
        count += 1  # the next one is long: better to begin it than to show next to nothing
    span = f"This covers {unit} {skip + 1} to {skip + count} of {len(items)}."
    if count < left:
        more = f"For more, call again with the same id and query, and skip={skip + count}."
        notes = [Note(span, advice=more), *notes]
    elif skip:
        notes = [Note(span), *notes]
    advice = "For the rest of that, give its path as the query."
    shown = compose(first(count), budget, links=links, notes=notes, advice=advice)
    return replace(shown, truncated=shown.truncated or count < left)
