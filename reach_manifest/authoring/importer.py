"""Write a new manifest: from a document for `import`, or from a starter for `init`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reach_manifest import documents
from reach_manifest.core import jsondata
from reach_manifest.core.config import DEFAULT_LIMITS, Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError, did_you_mean
from reach_manifest.core.schema import reachable
from reach_manifest.documents import Document
from reach_manifest.documents.yaml import manifest_text
from reach_manifest.importers.openapi import Conversion, Credential, convert
from reach_manifest.importers.openapi.returns import Outlines
from reach_manifest.manifest import FORMAT_SCHEMA, Labels, Selection
from reach_manifest.shipped import shipped_folder

Entry = dict[str, Any]

_HOW_TO_EDIT = """
# Lay edits over the document's operations, and they will outlast its next version:
# tools:
#   a_better_name:
#     operation: {name}
#     description: When to use it, and when not to.
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Imported:
    files: dict[Path, bytes]  # the manifest first
    tools: int
    base_url: str | None
    credentials: tuple[Credential, ...]
    diagnostics: tuple[Diagnostic, ...]

    def write(self, *, overwrite: bool = False) -> None:
        """Raises `FileExistsError`, with nothing written, rather than replace a file unasked."""
        if not overwrite and (taken := next(filter(os.path.lexists, self.files), None)):
            raise FileExistsError(f"{taken} exists")
        for path, content in self.files.items():
            if not path.parent.exists():
                path.parent.mkdir(parents=True)
            with path.open("wb" if overwrite else "xb") as file:
                file.write(content)


def import_document(
    source: str | Path,
    output: Path,
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    base_url: str | None = None,
    link: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Imported:
    """What to write at `output`: a self-contained manifest, or with `link` one that holds edits."""
    if base_url and not (documents.is_url(base_url) or base_url.startswith(("${", "{{"))):
        message = "The base URL must start with http:// or https://, or be a ${VARIABLE}."
        raise ManifestError(Diagnostic(rule="base-url", message=message, file=str(output)))
    document = documents.read(source, limits)
    if isinstance(document.location, Path) and output.exists() and output.samefile(source):
        message = "The manifest would replace the document. Give it a name of its own."
        raise ManifestError(document.diagnose((), "name-clash", message))
    variables = _variables(output)
    conversion = convert(document, limits=limits, variables=variables, base_url=base_url)
    tools = _chosen(document, conversion, Selection(include or None, exclude))
    data = {key: value for key, value in conversion.data.items() if key not in ("tools", "schemas")}
    copies: dict[Path, bytes] = {}
    if link:
        place, copies = _saved(document, conversion, output)
        data.setdefault("base_url", f"${{{variables}_URL}}")
        # A saved copy has no URL to read a relative server against.
        linked = convert(replace(document, location=None) if copies else document, limits=limits)
        edits = _edits(tools, linked.data["tools"], data["base_url"])
        data |= {"openapi": place, "include": [*include], "exclude": [*exclude], "tools": edits}
    else:
        outlines = Outlines(document, limits)
        for tool in tools.values():
            if outline := outlines.of(tool["http"]):
                tool["returns"] = outline
        params = [param for tool in tools.values() for param in tool.get("params", {}).values()]
        shared = reachable({"allOf": params}, conversion.data.get("schemas", {}))
        data |= {"tools": tools, "schemas": dict(sorted(shared.items()))}
    data = {key: value for key, value in data.items() if value}
    if output.suffix.lower() == ".json":
        text = jsondata.dumps(data, indent=2) + "\n"
    else:
        hint = _HOW_TO_EDIT.format(name=next(iter(tools))) if "tools" not in data else ""
        text = manifest_text(data) + hint
    return Imported(
        files={output: text.encode()} | copies,
        tools=len(tools),
        base_url=data.get("base_url"),
        credentials=tuple(c for c in conversion.credentials if f"${{{c.variables[0]}" in text),
        diagnostics=conversion.diagnostics,
    )


def _variables(output: Path) -> str:
    """The start of the names of a manifest's variables."""
    start = "_".join(("REACH", *re.findall("[A-Z0-9]+", output.stem.upper())))
    if output.stem.isascii():
        return start
    # Or 订单.yaml and 库存.yaml would share their secrets.
    return f"{start}_{output.stem.encode('punycode').decode().rpartition('-')[2].upper()}"


def _chosen(document: Document, conversion: Conversion, selection: Selection) -> dict[str, Entry]:
    tools = conversion.data["tools"]
    chosen = {
        name: {key: value for key, value in tool.items() if (key, value) != ("operation_id", name)}
        for name, tool in tools.items()
        if selection.picks(Labels.of_entry(name, tool))
    }
    known = {*tools, *(f"tag:{tag}" for tool in tools.values() for tag in tool.get("tags", ()))}
    problems = [
        f"`{pattern}` matches no operation.{did_you_mean(pattern, known)}"
        for *_, pattern in selection.unused()
    ]
    if problems or not chosen:
        problems = problems or ["No operation is left to import."]
        errors = (document.diagnose(("paths",), "no-operations", p) for p in problems)
        raise ManifestError(*errors, *(() if tools else conversion.diagnostics))
    return chosen


def _saved(
    document: Document, conversion: Conversion, output: Path
) -> tuple[str, dict[Path, bytes]]:
    """Where a linked manifest finds its document, and the copy to save there."""
    if isinstance(document.location, Path):
        place = os.path.relpath(document.location.resolve(), output.parent.resolve())
        return Path(place).as_posix(), {}
    if conversion.is_split:  # a copy of one file would lose the others
        return document.name, {}
    raw = document.positions.raw
    copy = output.with_suffix(".openapi.json" if raw.lstrip()[:1] == b"{" else ".openapi.yaml")
    return copy.name, {copy: raw}


def _edits(wanted: dict[str, Entry], linked: dict[str, Entry], home: str) -> dict[str, Entry]:
    """What the linked document's tools lack: their own credentials, or the right server."""
    edits = {}
    for name, tool in wanted.items():
        if tool.get("auth", "none") != "none":
            edits[name] = {"auth": tool["auth"]}
        server, own = tool.get("base_url", home), linked[name].get("base_url")
        if server != (own or home) or (own and name in edits):
            edits[name] = {"base_url": server} | edits.get(name, {})
    return edits


_SCHEMA_NAME = ".reach-manifest.schema.json"


def library() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("manifests").glob("*.yaml"))}


def write_starter(path: Path, *, shipped: str | None = None, overwrite: bool = False) -> list[Path]:
    """The files that were written. Raises `FileExistsError` sooner than replace the manifest."""
    body = library()[shipped].read_text("utf-8") if shipped else _blank(path.stem)
    text = f"# yaml-language-server: $schema=./{_SCHEMA_NAME}\n{body}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w" if overwrite else "x", encoding="utf-8") as file:
        file.write(text)
    if (schema := path.with_name(_SCHEMA_NAME)).exists() and not overwrite:
        return [path]
    schema.write_bytes(FORMAT_SCHEMA.read_bytes())
    return [path, schema]


def _blank(name: str) -> str:
    text = Path(__file__).with_name("starter.yaml").read_text("utf-8")
    variable = "_".join(re.findall(r"[A-Z][A-Z0-9]*", name.upper())) or "API"
    name_line = manifest_text({"name": name})
    return text.replace("STARTER", variable).replace("name: starter\n", name_line)
