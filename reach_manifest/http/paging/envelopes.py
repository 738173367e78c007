"""What stands around the rows of several pages, made into one."""

from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.envelope import role_of
from reach_manifest.core.rows import Path, is_wrapping, list_paths, objects, with_rows
from reach_manifest.core.text import words
from reach_manifest.http.paging.reading import Page

_PLACE_ROLES = ("next", "previous", "cursor", "has_more", "is_last", "page", "offset")


def merge_envelopes(pages: list[Page], path: Path, count: int) -> tuple[Any, list[str]]:
    """Join the pages' other lists, and keep the last of each value. Also name those that vary.

    A field that counts each page's rows becomes `count`.
    """
    varying: dict[str, None] = {}
    counts = [str(page.count) for page in pages]

    def merge(values: list[Any], name: str) -> Any:
        is_place = role_of(name) in _PLACE_ROLES and not isinstance(values[-1], list | dict)
        if len(values) == 1 or is_place:
            return values[-1]
        values = [value for value in values if value not in (None, "")] or values[-1:]
        if all(isinstance(value, dict) for value in values):
            names = dict.fromkeys(key for value in values for key in value)
            return {
                key: merge([value[key] for value in values if key in value], key)
                for key in names
                if key in values[-1] or role_of(key) not in _PLACE_ROLES
            }
        if all(isinstance(value, list) for value in values):
            return list(
                {jsondata.encode(item): item for value in values for item in value}.values()
            )
        if all(isinstance(value, bool) for value in values) and "incomplete" in words(name):
            return any(values)
        if {"count", "total"} & {*words(name)} and [*map(str, values)] == counts:
            return count
        if any(value != values[-1] for value in values) and not is_wrapping(name):
            varying[name] = None
        return values[-1]

    return merge([with_rows(page.data, path, []) for page in pages], ""), list(varying)


def stale_fields(envelope: Any, cursor: Any) -> list[Path]:
    """The fields that tell the last page's place, which is not where the shown rows end."""

    def is_stale(name: str, value: Any) -> bool:
        if isinstance(value, list):
            return False
        if name in ("links", "_links") or (isinstance(cursor, str) and value == cursor):
            return True
        return role_of(name) in _PLACE_ROLES and not list_paths(value)

    fields = ((path, *field) for path, holder in objects(envelope) for field in holder.items())
    return [(*path, name) for path, name, value in fields if is_stale(name, value)]
