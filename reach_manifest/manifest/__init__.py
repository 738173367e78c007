"""From files, folders, URLs and dicts to tools, with every problem found on the way."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reach_manifest import documents, expressions
from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import ManifestError
from reach_manifest.core.rules import Tls
from reach_manifest.documents import ANONYMOUS, Access, Document, collector_paused, is_url
from reach_manifest.manifest.build import Overrides, build_tools
from reach_manifest.manifest.calls import link_calls
from reach_manifest.manifest.format import FORMAT_SCHEMA, check_structure
from reach_manifest.manifest.overlay import apply_edits, link
from reach_manifest.manifest.selection import Labels, Selection
from reach_manifest.manifest.source import Manifest

__all__ = ["FORMAT_SCHEMA", "Access", "Labels", "Manifest", "Selection", "Source", "load"]

Source = str | os.PathLike[str] | Mapping[Any, Any]

_SUFFIXES = (".yaml", ".yml", ".json")


def load(
    sources: Sequence[Source],
    *,
    base_url: str | None = None,
    auth: Any = None,
    limits: Limits = DEFAULT_LIMITS,
    offline: bool = False,
    infer: bool = True,
    access: Access = ANONYMOUS,
) -> list[Manifest]:
    """Load what can be loaded, and leave each problem in its manifest's `diagnostics`.

    `offline` does not fetch a document that a manifest links by URL. `infer=False` takes
    each document as it is. `access` says how documents are downloaded.
    """
    loader = _Loader(Overrides(base_url, auth), limits, offline, infer, access)
    with collector_paused():
        manifests = [manifest for source in sources for manifest in loader.load(source)]
    if auth is not None and len(manifests) > 1:
        raise ValueError("`auth` replaces that of a single source; load the others apart")
    if base_url is not None and len(sources) > 1:
        raise ValueError("`base_url` replaces that of a single source; load the others apart")
    _check_clashes(manifests)
    link_calls(manifests)
    return manifests


@dataclass(slots=True)
class _Loader:
    overrides: Overrides
    limits: Limits
    offline: bool
    infer: bool
    access: Access
    _files: dict[Path, Document] = field(default_factory=dict)

    def load(self, source: Source) -> Iterator[Manifest]:
        if isinstance(source, Mapping) or (isinstance(source, str) and is_url(source)):
            yield self._load_one(source)
        elif os.path.isdir(path := Path(os.path.expanduser(source))):
            yield from self._load_folder(path)
        else:
            yield self._load_one(path)

    def _load_folder(self, folder: Path) -> list[Manifest]:
        """Its manifests. Other files, such as a linked document's saved copy, are not sources."""
        manifests = [
            self._load_one(path)
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in _SUFFIXES
            and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            and self._may_be_manifest(path)
        ]
        if not manifests:
            manifests.append(Manifest(Document(name=str(folder), data=None)))
            message = "This folder holds no manifest. Name an OpenAPI document by its own path."
            manifests[0].report((), "unreadable", message)
        return manifests

    def _may_be_manifest(self, path: Path) -> bool:
        try:
            data = self._read(path).data
        except ManifestError:
            return path.is_file()
        return isinstance(data, dict) and ("reach" in data or "tools" in data)

    def _read(self, source: Path | str | Mapping[Any, Any]) -> Document:
        if isinstance(source, Mapping):
            return documents.from_data(source, self.limits)
        if isinstance(source, str):
            return documents.read(source, self.limits, self.access)
        if (key := source.absolute()) not in self._files:
            self._files[key] = documents.read(source, self.limits)
        return self._files[key]

    def _load_one(self, source: Path | str | Mapping[Any, Any]) -> Manifest:
        name = str(source) if isinstance(source, Path) else ""
        manifest = Manifest(Document(name=name, data=None))
        try:
            manifest.document = self._read(source)
            self._fill(manifest)
            self._check_auth(manifest)
        except ManifestError as error:
            manifest.diagnostics += error.diagnostics
            return manifest
        _apply_selection(manifest)
        build_tools(manifest, self.overrides)
        return manifest

    def _fill(self, manifest: Manifest) -> None:
        """Set the manifest's data, with the tools of the document that it is or that it links."""
        document = manifest.document
        if document.describes_api:
            self._link(manifest, document)
            return
        if not _is_meant_as_manifest(document.data):
            raise document.misfit("not-openapi" if is_url(document.location) else "invalid-value")
        if isinstance(document.location, str):
            message = "A URL must name an OpenAPI document. Save a manifest, and read it first."
            raise ManifestError(document.diagnose((), "not-openapi", message))
        manifest.data = document.data
        manifest.diagnostics += document.duplicates
        check_structure(manifest)
        if (place := manifest.data.get("openapi")) is None:
            apply_edits(manifest)
            return
        if is_url(place) and self.offline:
            message = "Not checked against this document, which would need the network."
            raise ManifestError(
                document.diagnose(("openapi",), "remote-document", message, severity="warning")
            )
        beside = document.location.parent if document.location else Path()
        try:
            if is_url(place):
                linked = documents.read(place, self.limits, self._access_for(manifest))
            else:
                linked = self._read(beside / place)
        except ManifestError as error:
            if (first := error.diagnostics[0]).rule != "unreadable":
                raise
            message = f"{first.file}: {first.message}"
            raise ManifestError(document.diagnose(("openapi",), "missing-file", message)) from error
        if not linked.describes_api:
            message = f"{linked.name} is not an OpenAPI document or a Postman collection."
            raise ManifestError(document.diagnose(("openapi",), "not-openapi", message))
        self._link(manifest, linked)

    def _access_for(self, manifest: Manifest) -> Access:
        """A linked document is downloaded with its manifest's `tls`."""
        if "tls" not in manifest.data:
            return self.access

        def expand(text: str) -> str:
            return str(expressions.expand(text, {}, lambda *_: None, folder=manifest.folder))

        try:
            tls = Tls(**manifest.data["tls"]).located(manifest.folder, expand)
        except expressions.ExpressionError as error:
            message = f"Cannot download the document with this `tls`: {error}"
            found = manifest.document.diagnose(("tls",), "invalid-value", message)
            raise ManifestError(found) from error
        return replace(self.access, tls=tls)

    def _link(self, manifest: Manifest, document: Document) -> None:
        from reach_manifest.importers import convert

        if document.is_openapi:
            from reach_manifest.importers.openapi.returns import Outlines

            manifest.outline = Outlines(document, self.limits).of
        infer = self.infer and manifest.data.get("infer", True)
        conversion = convert(document, limits=self.limits, infer=infer)
        manifest.linked = document
        link(manifest, conversion, infer=infer, own_server=bool(self.overrides.base_url))

    def _check_auth(self, manifest: Manifest) -> None:
        """The caller's `auth` must be well formed, and must not go where a remote document says."""
        auth, linked = self.overrides.auth, manifest.linked
        if isinstance(auth, Mapping | list | str):
            given = documents.from_data({"reach": 1, "name": "auth", "auth": auth})
            check_structure(probe := Manifest(given, given.data))
            if probe.diagnostics:
                raise ManifestError(*probe.diagnostics)
        if auth in (None, "none") or self.overrides.base_url or not linked:
            return
        if isinstance(linked.location, str) and "base_url" not in manifest.document.data:
            server = manifest.data.get("base_url", "")
            if urlsplit(server)[:2] != urlsplit(linked.location)[:2]:
                message = f"It would send your credentials to {server}. Give `base_url` yourself."
                raise ManifestError(linked.diagnose(("servers",), "base-url", message))


def _is_meant_as_manifest(data: Any) -> bool:
    """Whether it has one of a manifest's own keys, so that its faults are worth listing."""
    own = ("reach", "tools", "base_url", "openapi", "edits")
    return isinstance(data, dict) and (any(key in data for key in own) or data.keys() <= {"name"})


def _apply_selection(manifest: Manifest) -> None:
    """Keep the tools that the manifest's `include` and `exclude` pick, and those they call."""
    data = manifest.data
    if not (data.get("include") or data.get("exclude")):
        return
    selection = Selection(data.get("include") or None, data.get("exclude"))
    entries = data.get("tools", {})
    written = manifest.document.data.get("tools") or () if manifest.linked else ()
    called = {
        name for tool in (data.get("defaults", {}), *entries.values()) for name in _calls(tool)
    }
    kept = {}
    for name, tool in entries.items():
        labels = Labels.of_entry(name, tool)
        included = selection.includes(labels) or name in written
        if not selection.excludes(labels) and (included or name in called):
            kept[name] = tool if included else tool | {"hidden": True}
    manifest.data = data | {"tools": kept}
    for key, index, pattern in selection.unused():
        manifest.report(
            (key, index), "unused-pattern", f"`{pattern}` matches no tool.", severity="warning"
        )


def _calls(tool: Mapping[str, Any]) -> list[str]:
    """The tools that an entry calls: in its steps, to wait, and to look names up."""
    lookups = (param.get("lookup", {}) for param in tool.get("params", {}).values())
    callers = (*tool.get("steps", {}).values(), tool.get("wait", {}), *lookups)
    return [caller["call"] for caller in callers if "call" in caller]


def _check_clashes(manifests: Sequence[Manifest]) -> None:
    owners: dict[str, Manifest] = {}
    for manifest in manifests:
        for key, tool in manifest.tools.items():
            if (owner := owners.setdefault(tool.name, manifest)) is not manifest:
                message = (
                    f"{owner.document.name} has a tool named `{tool.name}` too. "
                    "Rename one, or give a manifest a `prefix`."
                )
                manifest.report(("tools", key), "name-clash", message, at_key=True)
