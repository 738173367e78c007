"""What changes, for a model and on the wire, between two versions of a set of tools."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from reach_manifest.core import jsondata
from reach_manifest.core.schema import resolve
from reach_manifest.core.tool import Http, Param, Schema, Tool

_NAMED_APART = {"name", "params", "service", "cache", "action", "schema", "home", "approval"}
_NAMED_APART |= {"operation_id", "signer", "returns", "lookups"}
_SHOWN_AS = {"exact_schema": "the id's schema"}
# These are long, or may hold a secret, so their values are not shown.
_UNSHOWN = {"description", "summary", "examples", "meanings", "auth", "headers", "value"}
_UNSHOWN |= {"base_url"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    tool: str
    route: str | None
    details: tuple[str, ...] = ()


def diff(old: Mapping[str, Tool], new: Mapping[str, Tool]) -> list[Change]:
    """A tool is known by its name, or failing that by its route."""
    gone = {name: tool for name, tool in old.items() if name not in new}
    by_route = {tool.route: name for name, tool in gone.items() if tool.route}
    changes = []
    for name, tool in new.items():
        before = old.get(name) or gone.pop(by_route.get(tool.route or "", ""), None)
        if before is None:
            changes.append(Change(kind="added", tool=name, route=tool.route))
        elif details := tuple(dict.fromkeys(_tool_changes(before, tool))):
            changes.append(Change(kind="changed", tool=name, route=tool.route, details=details))
    changes += [Change(kind="removed", tool=name, route=tool.route) for name, tool in gone.items()]
    return sorted(changes, key=lambda change: (change.kind, change.tool))


def _tool_changes(old: Tool, new: Tool) -> Iterator[str]:
    if old.name != new.name:
        yield f"renamed from {old.name}"
    yield from _differences("", _facts(old), _facts(new))
    if isinstance(old.action, Http) and isinstance(new.action, Http):
        before, after = _facts(old.action), _facts(new.action)
        if old.service.is_document != new.service.is_document:  # only a manifest has credentials
            before |= {key: after[key] for key in ("auth", "own_auth")}
        yield from _differences("", before, after)
    elif old.action != new.action:
        yield "what it runs has changed"
    for name in filter(new.params.__contains__, old.params):
        yield from _differences(f"{name}: ", _facts(old.params[name]), _facts(new.params[name]))
    yield from _schema_changes(old, new)


def _facts(record: Tool | Http | Param) -> dict[str, Any]:
    skipped = _NAMED_APART | {"required"}  # the tool's schema says which are
    names = [field.name for field in fields(record) if field.name not in skipped]
    return {_SHOWN_AS.get(name, name): getattr(record, name) for name in names}


def _schema_changes(old: Tool, new: Tool) -> Iterator[str]:
    """Walk both schemas in step, through references, visiting each pair of them once."""
    queue: deque[tuple[str, Any, Any]] = deque([("", old.schema, new.schema)])
    seen = set()
    while queue:
        place, before, after = queue.popleft()
        label = f"{place}: " if place else ""
        if not (isinstance(before, dict) and isinstance(after, dict)):
            yield from _differences(label, {"schema": before}, {"schema": after})
        elif (pair := (_identity(before), _identity(after))) not in seen:
            seen.add(pair)
            before, after = (
                resolve(before, old.service.schemas),
                resolve(after, new.service.schemas),
            )
            yield from _field_changes(place, before, after)
            ours, theirs = _parts(before), _parts(after)
            queue += [
                (f"{place}{step}".removeprefix("."), ours[step], theirs[step])
                for step in ours
                if step in theirs
            ]
            yield from _differences(label, _keywords(before), _keywords(after))


def _identity(schema: Schema) -> object:
    return schema["$ref"] if schema.keys() == {"$ref"} else id(schema)


def _parts(schema: Schema) -> dict[str, Any]:
    parts = {f".{name}": field for name, field in schema.get("properties", {}).items()}
    for key, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            parts[step] = schema[key]
    for key in ("anyOf", "oneOf", "allOf"):
        parts |= {f"({key} {n})": part for n, part in enumerate(schema.get(key, ()), start=1)}
    return parts


def _keywords(schema: Schema) -> dict[str, Any]:
    """What is left when `_parts` and the fields are taken out."""
    kept = {key: value for key, value in schema.items() if key not in ("properties", "required")}
    for key in kept.keys() & {"items", "additionalProperties"}:
        kept[key] = "a schema" if isinstance(kept[key], dict) else kept[key]
    for key in kept.keys() & {"anyOf", "oneOf", "allOf"}:
        kept[key] = f"{len(kept[key])} branches"
    return kept


def _field_changes(place: str, old: Schema, new: Schema) -> Iterator[str]:
    def needs(schema: Schema) -> dict[str, str]:
        optional = dict.fromkeys(schema.get("properties", ()), "optional")
        return optional | dict.fromkeys(schema.get("required", ()), "required")

    before, after = needs(old), needs(new)
    for name in before | after:
        label = f"{place}.{name}" if place else name
        if name not in after:
            yield f"{label}: removed"
        elif name not in before:
            yield f"{label}: added, {after[name]}"
        elif before[name] != after[name]:
            yield f"{label}: now {after[name]}"


def _differences(label: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if key == "enum" and before and after:
            for verb, ours, theirs in (("loses", before, after), ("gains", after, before)):
                kept = set(map(jsondata.dumps, theirs))
                if values := [text for text in map(jsondata.dumps, ours) if text not in kept]:
                    yield f"{label}enum {verb} {', '.join(values)}"
        elif key in _UNSHOWN or not all(map(_is_plain, (before, after))):
            yield f"{label}{key} changed"
        else:
            yield f"{label}{key} {_shown(before)} -> {_shown(after)}"


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def _shown(value: Any) -> str:
    return "none" if value is None else jsondata.as_text(value)
