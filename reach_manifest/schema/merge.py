"""Merge two schemas that must both hold into one that means exactly the same."""

from reach_manifest.core.jsondata import dumps
from reach_manifest.core.schema import types
from reach_manifest.core.tool import Schema
from reach_manifest.schema.describe import join

# These speak of the fields that their own schema lists, so they change meaning beside others.
_CLOSING = frozenset({"additionalProperties", "unevaluatedProperties"})


def merge(near: Schema, far: Schema) -> Schema | None:
    """One schema that means both, or None where their keywords clash."""
    if _closes_out(near, far) or _closes_out(far, near):
        return None
    merged = far | near
    for key in near.keys() & far.keys():
        ours, theirs = near[key], far[key]
        if key == "default" or ours == theirs:
            continue
        if key == "description":
            merged[key] = join(ours, theirs)
        elif key == "required":
            merged[key] = [*dict.fromkeys(theirs + ours)]
        elif key == "properties":
            merged[key] = theirs | {n: _both(s, theirs.get(n, s)) for n, s in ours.items()}
        elif key == "type" and (both := [name for name in types(near) if name in types(far)]):
            merged[key] = both[0] if len(both) == 1 else both
        elif key == "enum":
            allowed = set(map(dumps, theirs))  # as JSON, since `True == 1`
            merged[key] = [value for value in ours if dumps(value) in allowed]
            if not merged[key]:
                return None
        elif key == "allOf":
            merged[key] = theirs + ours
        elif key == "items":
            merged[key] = _both(ours, theirs)
        else:
            return None
    return merged


def absorb(near: Schema, far: Schema) -> Schema:
    """One schema that means both: merged where that is possible, and else joined by `allOf`."""
    merged = merge(near, far)
    return {**near, "allOf": [*near.get("allOf", ()), far]} if merged is None else merged


def _both(near: Schema | bool, far: Schema | bool) -> Schema | bool:
    if near is far:
        return near
    if isinstance(near, dict) and isinstance(far, dict):
        return absorb(near, far)
    return {"allOf": [near, far]}


def _closes_out(one: Schema, other: Schema) -> bool:
    """Whether one schema forbids a field that the other declares."""
    is_closed = any(one.get(key, True) not in (True, {}) for key in _CLOSING)
    return is_closed and not other.get("properties", {}).keys() <= one.get("properties", {}).keys()
