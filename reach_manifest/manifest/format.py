"""Check manifest data against the format's JSON Schema, and say what is wrong in plain words."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import did_you_mean, dotted, nearest
from reach_manifest.core.jsondata import DataPath
from reach_manifest.manifest.source import ACTION_KEYS, Manifest

FORMAT_SCHEMA = Path(__file__).with_name("schema.json")

_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}
# What other formats call our keys, where the spelling alone would not lead there.
_FOREIGN_KEYS = {
    "parameters": "params",
    "arguments": "params",
    "url": "http",
    "path": "http",
    "method": "http",
    "route": "http",
    "servers": "base_url",
    "version": "reach",
    "min": "minimum",
    "max": "maximum",
    "choices": "enum",
    "nullable": "type",
}


@dataclass(frozen=True, slots=True)
class _Fault:
    path: DataPath
    rule: str
    message: str
    at_key: bool = False
    meant: str | None = None


def check_structure(manifest: Manifest) -> None:
    """Report each fault, then take it out of the data, so that the rest can be checked too."""
    faults = list(_faults(manifest.data))
    for fault in faults:
        manifest.report(fault.path, fault.rule, fault.message, at_key=fault.at_key)
    if faults:
        manifest.data = jsondata.loads(jsondata.encode(manifest.data))
    while faults := [fault for fault in faults if fault.path]:
        # Deepest and last first, so that no removal moves another's target.
        by_path = {fault.path: fault for fault in faults}
        for path in sorted(by_path, key=_order, reverse=True):
            _remove(manifest, by_path[path])
        faults = list(_faults(manifest.data))


def _order(path: DataPath) -> tuple[int, int]:
    return len(path), path[-1] if isinstance(path[-1], int) else 0


def _remove(manifest: Manifest, fault: _Fault) -> None:
    parent: Any = manifest.data
    for step in fault.path[:-1]:
        parent = parent[step]
    value = parent.pop(fault.path[-1])
    if fault.meant and fault.meant not in parent:
        parent[fault.meant] = value
        return
    match fault.path:
        case ("tools", str(name)) | ("tools", str(name), "params", _):
            manifest.broken.add(name)
        case ("tools", str(name), key) if key in (*ACTION_KEYS, "params"):
            manifest.broken.add(name)


@cache
def _format() -> tuple[Any, Any]:
    import jsonschema_rs

    schema = jsondata.loads(FORMAT_SCHEMA.read_bytes())
    return schema, jsonschema_rs.validator_for(schema, base_uri="urn:reach-manifest")


def _faults(data: Any) -> Iterator[_Fault]:
    schema, validator = _format()
    plain = json.loads(jsondata.encode(data))  # the validator takes no subclass of str or float
    yield from _misplaced_keys(plain)
    if validator.is_valid(plain):
        return
    for error in validator.iter_errors(plain):
        *steps, keyword = unquote(error.absolute_keyword_location).partition("#/")[2].split("/")
        node = reduce(lambda at, step: at[int(step) if type(at) is list else step], steps, schema)
        yield from _explain(error, _true_path(plain, error.instance_path), keyword, node)


def _misplaced_keys(data: Any) -> Iterator[_Fault]:
    """The schema gives an edit and a tool the same keys, but some belong in only one of them."""

    def entries(key: str) -> Iterator[tuple[DataPath, Any]]:
        held = data.get(key)
        if isinstance(held, dict | list):
            for step, entry in held.items() if isinstance(held, dict) else enumerate(held):
                yield (key, step), entry

    for path, entry in (*entries("tools"), (("defaults",), data.get("defaults"))):
        if isinstance(entry, dict) and "match" in entry:
            message = "Unknown key `match`. It belongs in an entry of `edits`."
            yield _Fault((*path, "match"), "unknown-key", message, at_key=True)
    for path, entry in entries("edits"):
        for key in ACTION_KEYS:
            if isinstance(entry, dict) and key in entry:
                message = f"An edit cannot set `{key}`. Give the tool an entry in `tools`."
                yield _Fault((*path, key), "conflicting-keys", message, at_key=True)


def _true_path(data: Any, steps: list[str | int]) -> DataPath:
    """The validator may take the key "404" for an index."""
    path: list[str | int] = []
    for step in steps:
        path.append(str(step) if isinstance(data, dict) else step)
        data = data[path[-1]]
    return tuple(path)


def _explain(error: Any, path: DataPath, keyword: str, node: Any) -> Iterator[_Fault]:
    subject = f"`{dotted(path[-2:] if path and type(path[-1]) is int else path[-1:])}`"
    given = jsondata.dumps(error.instance)[:60]
    if keyword == "additionalProperties":
        for key in error.kind.unexpected:
            yield _unknown_key(path, key, list(node["properties"]))
    elif keyword == "required":
        spelled_otherwise = nearest(error.kind.property, error.instance.keys() - node["properties"])
        if not spelled_otherwise:
            message = f"{subject if path else 'A manifest'} needs the key `{error.kind.property}`."
            yield _Fault(path, "missing-key", message, at_key=True)
    elif error.kind.name == "propertyNames":
        key, advice = error.kind.error.instance, node.get("propertyNames", node)["errorMessage"]
        yield _Fault((*path, key), "invalid-value", advice, at_key=True)
    elif "errorMessage" in node:
        yield _Fault(path, "invalid-value", node["errorMessage"])
    elif keyword == "type":
        wanted = [node["type"]] if isinstance(node["type"], str) else node["type"]
        words = " or ".join(_TYPE_WORDS[name] for name in wanted)
        quote = "string" in wanted and isinstance(error.instance, int | float)
        advice = " Put it in quotes." if quote else ""
        yield _Fault(path, "invalid-value", f"{subject} must be {words}, not {given}.{advice}")
    elif keyword == "enum":
        choices, guess = ", ".join(node["enum"]), did_you_mean(str(error.instance), node["enum"])
        yield _Fault(path, "invalid-value", f"{subject} is one of {choices}; not {given}.{guess}")
    else:
        yield _Fault(path, "invalid-value", f"{subject}: {error.message}.")


def _unknown_key(path: DataPath, key: str, known: list[str]) -> _Fault:
    foreign = _FOREIGN_KEYS.get(key)
    meant = foreign if foreign in known else next(iter(nearest(key, known, limit=1)), None)
    if meant:
        advice = f"Did you mean `{meant}`?"
    elif " " in key:
        advice = "Inside { }, quote text that has a comma."
    else:
        advice = f"The keys here include {', '.join(known[:16])}."
    return _Fault((*path, key), "unknown-key", f"Unknown key `{key}`. {advice}", True, meant)
