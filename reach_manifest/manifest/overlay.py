"""Put a manifest's tools together, from a document's operations, `edits` and `tools`.

Each layer is laid over the one before, key by key, and in `params` keyword by keyword.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.routes import split_route
from reach_manifest.manifest.selection import Labels
from reach_manifest.manifest.source import ACTION_KEYS, Entry, Manifest, listed

if TYPE_CHECKING:
    from reach_manifest.importers import Conversion

_NOT_LAID = ("match", "operation", "params")
_HINTS = frozenset({"format", "unit", "wire_format", "inferred"})


def link(manifest: Manifest, conversion: "Conversion", *, infer: bool, own_server: bool) -> None:
    """Merge a document's tools into the manifest's data.

    `own_server` says that the caller has replaced every server that the document names.
    """
    from reach_manifest.importers.answers import infer_answer

    imported, written = conversion.data, manifest.data
    manifest.places = dict(conversion.places)
    has_server = own_server or "base_url" in written
    manifest.diagnostics += (
        found for found in conversion.diagnostics if not (has_server and found.rule == "base-url")
    )
    layers = _Layers(manifest)
    entries, own = _entries_by_operation(manifest, conversion)
    for target, operation in imported["tools"].items():
        for name, entry in entries.get(target, {target: {}}).items():
            tool = layers.over_operation(name, target, operation, entry)
            if infer:
                infer_answer(tool, conversion, target, written.get("defaults", {}))
    for name, entry in own.items():
        layers.under_own(name, entry)
    schemas = imported.get("schemas", {}) | written.get("schemas", {})
    manifest.data = imported | written | {"schemas": schemas, "tools": layers.finish()}
    if not own_server:
        _check_servers(manifest, written, layers.laid)


def apply_edits(manifest: Manifest) -> None:
    """Apply `edits` and `only_params` to a manifest that links no document."""
    data = manifest.data
    tools = data.get("tools", {})
    entries = (data.get("defaults", {}), *tools.values())
    if "edits" in data or any("only_params" in entry for entry in entries):
        layers = _Layers(manifest)
        for name, entry in tools.items():
            layers.under_own(name, entry)
        manifest.data = data | {"tools": layers.finish()}


def _entries_by_operation(
    manifest: Manifest, conversion: "Conversion"
) -> tuple[dict[str, dict[str, Entry]], dict[str, Entry]]:
    """The entries of `tools` that edit each operation, and those that are tools of their own."""
    operations = conversion.data["tools"]
    targets = {name: name for name in operations} | dict(conversion.operations)
    targets |= {tool["http"]: name for name, tool in operations.items()}
    entries: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    own = {}
    for name, entry in manifest.data.get("tools", {}).items():
        if "operation" not in entry and entry.keys() & ACTION_KEYS:
            own[name] = entry
        elif name not in manifest.broken:
            wanted = entry.get("operation", name)
            if target := targets.get(wanted) or targets.get(" ".join(split_route(wanted))):
                entries[target][name] = entry
                continue
            message = f"The document has no operation `{wanted}`.{did_you_mean(wanted, targets)}"
            manifest.report(("tools", name, "operation"), "orphaned-edit", message)
            manifest.broken.add(name)
    return entries, own


class _Layers:
    """Builds up the tools, and remembers which parts of each layer have found their target."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.tools: dict[str, Entry] = {}
        self.laid: defaultdict[str, list[Entry]] = defaultdict(list)  # what was written for a tool
        self._edits: list[Entry] = manifest.data.get("edits", [])
        self._used: set[DataPath] = set()
        # The place of each name that fitted no parameter of some tool, with the names that would.
        self._missed: dict[DataPath, tuple[str, set[str]]] = {}

    def over_operation(self, name: str, target: str, operation: Entry, entry: Entry) -> Entry:
        """Add a tool that is a document's operation, with the edits and its entry laid over it."""
        places = self.manifest.places
        if name != target:
            for steps in ((), *(("params", key) for key in operation.get("params", ()))):
                places[("tools", name, *steps)] = places.get(("tools", target, *steps), ())
        tool = self._edited(name, operation, (name, target))
        if entry:
            tool = self._lay(name, tool, entry, ("tools", name))
        return self._add(name, tool)

    def under_own(self, name: str, entry: Entry) -> None:
        """Add a tool that the manifest defines. What it says itself comes before the edits."""
        edited = self._edited(name, entry, (name,))
        own = entry.get("params", {})
        params = {key: param | own.get(key, {}) for key, param in edited.get("params", {}).items()}
        self.laid[name].append(entry)
        self._add(name, edited | entry | ({"params": params} if params else {}))

    def finish(self) -> dict[str, Entry]:
        """Apply `only_params`, and report each pattern and name that has matched nothing."""
        for name, tool in self.tools.items():
            self._narrow(name, tool)
        for index, edit in enumerate(self._edits):
            for pattern in listed(edit["match"]):
                if ("edits", index, "match", pattern) not in self._used:
                    message = f"`{pattern}` matches no tool.{did_you_mean(pattern, self.tools)}"
                    self.manifest.report(("edits", index, "match"), "orphaned-edit", message)
        for place, (key, known) in self._missed.items():
            if place not in self._used:
                advice = did_you_mean(key, known)
                if "params" in place[-2:]:
                    advice = advice or " To add one, say where it goes with `in`."
                subject = "The operation has no" if place[0] == "tools" else "No such tool has a"
                message = f"{subject} parameter `{key}`.{advice}"
                self.manifest.report(place, "orphaned-edit", message, at_key=True)
        return self.tools

    def _add(self, name: str, tool: Entry) -> Entry:
        if name in self.tools:
            message = f"The document has another operation named `{name}`. Choose a different name."
            self.manifest.report(("tools", name), "name-clash", message, at_key=True)
        self.tools[name] = tool
        return tool

    def _edited(self, name: str, tool: Entry, known_as: Iterable[str]) -> Entry:
        labels = [Labels.of_entry(each, tool) for each in known_as] if self._edits else []
        for index, edit in enumerate(self._edits):
            matched = [p for p in listed(edit["match"]) if any(each.match(p) for each in labels)]
            if matched:
                self._used.update(("edits", index, "match", pattern) for pattern in matched)
                tool = self._lay(name, tool, edit, ("edits", index))
        return tool

    def _lay(self, name: str, tool: Entry, layer: Entry, at: DataPath) -> Entry:
        """A copy of a tool with one more layer, which was written at `at`."""
        self.laid[name].append(layer)
        keys = {key: value for key, value in layer.items() if key not in _NOT_LAID}
        origins = self.manifest.origins
        origins |= {("tools", name, key): (*at, key) for key in keys}
        params: dict[str, Entry] = dict(tool.get("params", {}))
        for key, change in layer.get("params", {}).items():
            place = (*at, "params", key)
            same_wire = _with_wire(params, change.get("wire", key))
            if key in params:
                params[key] = _changed(params[key], change)
            elif len(same_wire) == 1 and "wire" not in change and at[0] == "edits":
                key = same_wire[0]  # an edit may call a parameter what the API calls it
                params[key] = _changed(params[key], change)
            elif len(same_wire) == 1:
                params[key] = _changed(params.pop(same_wire[0]), {"wire": key} | change)
            elif "in" in change:
                params[key] = change
            else:
                self._miss(place, key, params)
                continue
            self._used.add(place)
            origins |= {("tools", name, "params", key, word): (*place, word) for word in change}
        return tool | keys | ({"params": params} if params else {})

    def _narrow(self, name: str, tool: Entry) -> None:
        """Hide the optional parameters that `only_params` leaves out. Paging may still set one."""
        defaults = self.manifest.data.get("defaults", {})
        if (wanted := tool.get("only_params", defaults.get("only_params"))) is None:
            return
        at: DataPath = ("defaults", "only_params")
        if "only_params" in tool:
            at = self.manifest.source_of(("tools", name, "only_params"))[1]
        params = dict(tool.get("params", {}))
        kept: set[str] = set()
        for index, key in enumerate(wanted):
            if found := [key] if key in params else _with_wire(params, key):
                kept.update(found)
                self._used.add((*at, index))
            else:
                self._miss((*at, index), key, params)
        for key, param in params.items():
            is_idle = param.get("optional") and param.keys().isdisjoint(("value", "default"))
            if is_idle and key not in kept:
                params[key] = param | {"value": None}
        tool["params"] = params

    def _miss(self, place: DataPath, key: str, known: Iterable[str]) -> None:
        self._missed.setdefault(place, (key, set()))[1].update(known)


def _with_wire(params: dict[str, Entry], wire: str) -> list[str]:
    return [name for name, param in params.items() if param.get("wire", name) == wire]


def _changed(param: Entry, change: Entry) -> Entry:
    """What a person states about a format or a unit takes the place of all that was inferred."""
    if param.get("inferred") and not _HINTS.isdisjoint(change) and not change.get("inferred"):
        hints = _HINTS - {"format"} if "wire_format" in change else _HINTS
        param = {key: value for key, value in param.items() if key not in hints}
    return param | change


def _check_servers(manifest: Manifest, written: Entry, laid: dict[str, list[Entry]]) -> None:
    """A live document must never choose where credentials go."""
    message = "This gives credentials to a server that the document chooses. State `base_url` here."
    if "base_url" not in written and _holds_credentials(written):
        manifest.report(("openapi",), "base-url", message)
        return
    defaults = written.get("defaults", {})
    for name, tool in manifest.data["tools"].items() if defaults or laid else ():
        layers = [defaults, *laid.get(name, ())]
        is_stated = any("base_url" in layer or "http" in layer for layer in layers)
        is_at_home = "base_url" in written and "base_url" not in tool
        auth = next((layer["auth"] for layer in reversed(layers) if "auth" in layer), "none")
        has_credentials = any(_holds_credentials(layer | {"auth": auth}) for layer in layers)
        if has_credentials and not (is_stated or is_at_home):
            manifest.report(("tools", name), "base-url", message, at_key=True)


def _holds_credentials(entry: Entry) -> bool:
    values = jsondata.dumps([param.get("value") for param in entry.get("params", {}).values()])
    reads_secrets = any(word in values for word in ("${", "context", "caller"))
    return reads_secrets or entry.get("auth", "none") != "none" or bool(entry.get("headers"))
