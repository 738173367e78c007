"""Lay a manifest's edits over the tools of an OpenAPI document."""

from collections import defaultdict

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.routes import split_route
from reach_manifest.documents import Document
from reach_manifest.importers import openapi
from reach_manifest.manifest.source import ACTION_KEYS, Entry, Manifest


def link(manifest: Manifest, document: Document, limits: Limits, *, own_server: bool) -> None:
    """Merge the document's tools into the manifest's data.

    `own_server` says that the caller has replaced every server that the document names.
    """
    conversion = openapi.convert(document, limits=limits)
    manifest.linked, manifest.places = document, dict(conversion.places)
    has_server = own_server or "base_url" in manifest.data
    manifest.diagnostics += (
        found for found in conversion.diagnostics if not (has_server and found.rule == "base-url")
    )
    imported, written = conversion.data, manifest.data
    operations: dict[str, Entry] = imported.get("tools", {})
    targets = {name: name for name in operations} | conversion.operations
    targets |= {tool["http"]: name for name, tool in operations.items()}

    edits: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    own: dict[str, Entry] = {}
    for name, entry in written.get("tools", {}).items():
        if "operation" not in entry and entry.keys() & ACTION_KEYS:
            own[name] = entry
        elif name not in manifest.broken and (target := _target(manifest, name, entry, targets)):
            edits[target][name] = _edit(manifest, name, operations[target], entry, target)

    tools: dict[str, Entry] = {}
    for target, operation in operations.items():
        for name, tool in edits.get(target, {target: operation}).items():
            _add(manifest, tools, name, tool)
    for name, tool in own.items():
        _add(manifest, tools, name, tool)
    schemas = imported.get("schemas", {}) | written.get("schemas", {})
    manifest.data = imported | written | {"schemas": schemas, "tools": tools}
    if not own_server:
        _check_servers(manifest, written)


def _add(manifest: Manifest, tools: dict[str, Entry], name: str, tool: Entry) -> None:
    if name in tools:
        message = f"The document has another operation named `{name}`. Choose a different name."
        manifest.report(("tools", name), "name-clash", message, at_key=True)
    tools[name] = tool


def _target(manifest: Manifest, name: str, edit: Entry, targets: dict[str, str]) -> str | None:
    wanted = edit.get("operation", name)
    if target := targets.get(wanted) or targets.get(" ".join(split_route(wanted))):
        return target
    message = f"The document has no operation `{wanted}`.{did_you_mean(wanted, targets)}"
    manifest.report(("tools", name, "operation"), "orphaned-edit", message)
    manifest.broken.add(name)
    return None


def _edit(manifest: Manifest, name: str, operation: Entry, edit: Entry, target: str) -> Entry:
    params: dict[str, Entry] = dict(operation.get("params", {}))
    places = manifest.places
    for key in params:
        places["tools", name, "params", key] = places.get(("tools", target, "params", key), ())
    places["tools", name] = places.get(("tools", target), ())
    for key, change in edit.get("params", {}).items():
        wire = change.get("wire", key)
        same_wire = [k for k, param in params.items() if param.get("wire", k) == wire]
        if key in params:
            params[key] = params[key] | change
        elif len(same_wire) == 1:
            params[key] = params.pop(same_wire[0]) | {"wire": wire} | change
        elif "in" in change:
            params[key] = change
        else:
            advice = did_you_mean(key, params) or " To add one, say where it goes with `in`."
            message = f"The operation has no parameter `{key}`.{advice}"
            manifest.report(("tools", name, "params", key), "orphaned-edit", message, at_key=True)
    return operation | {k: v for k, v in edit.items() if k != "operation"} | {"params": params}


def _check_servers(manifest: Manifest, written: Entry) -> None:
    """A live document must never choose where credentials go."""
    message = "This gives credentials to a server that the document chooses. State `base_url` here."
    if "base_url" not in written and _holds_credentials(written):
        manifest.report(("openapi",), "base-url", message)
        return
    for name, tool in manifest.data["tools"].items():
        edit = written.get("defaults", {}) | written.get("tools", {}).get(name, {})
        stated = "base_url" in edit or ("base_url" in written and "base_url" not in tool)
        if not stated and "http" not in edit and _holds_credentials(edit):
            manifest.report(("tools", name), "base-url", message, at_key=True)


def _holds_credentials(entry: Entry) -> bool:
    values = jsondata.dumps([param.get("value") for param in entry.get("params", {}).values()])
    reads_secrets = "${" in values or "context" in values
    return reads_secrets or entry.get("auth", "none") != "none" or bool(entry.get("headers"))
