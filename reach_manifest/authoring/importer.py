"""Write a new manifest: from a document or a curl command for `import`, or a starter for `init`."""

import os
import re
import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reach_manifest import documents
from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import Diagnostic, ManifestError, did_you_mean
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.schema import reachable
from reach_manifest.core.text import first_few
from reach_manifest.documents import Access, Document
from reach_manifest.documents.yaml import flow_text, manifest_text
from reach_manifest.expressions import VARIABLE, variable_names
from reach_manifest.importers import Conversion, Credential, Inference, Options, convert
from reach_manifest.importers.answers import infer_answer, looks_like_a_read, paging, param_role
from reach_manifest.importers.names import unused
from reach_manifest.manifest import FORMAT_SCHEMA, Labels, Selection
from reach_manifest.manifest.selection import patterns_for
from reach_manifest.manifest.source import listed
from reach_manifest.shipped import shipped_folder

Entry = dict[str, Any]

_SCHEMA_NAME = ".reach-manifest.schema.json"
_HOW_TO_EDIT = """
# Lay edits over the document's operations, and they will outlast its next version:
# tools:
#   a_better_name:
#     operation: {name}
#     description: When to use it, and when not to.
"""
_MANY_TOOLS = 5  # a header that this many take, and most of all, is a setting


@dataclass(frozen=True, slots=True, kw_only=True)
class Imported:
    """What an import would write, and what a person should be told about it."""

    files: dict[Path, bytes]  # the manifest first
    tools: Sequence[str]
    base_url: str | None
    credentials: Sequence[Credential]
    diagnostics: Sequence[Diagnostic]
    inferences: Sequence[Inference]
    questions: Sequence[str]  # what only a person can decide
    is_addition: bool = False  # to a manifest that exists

    def write(self, *, overwrite: bool = False) -> None:
        """Raises `FileExistsError`, with nothing written, rather than replace a file unasked."""
        taken = next(filter(os.path.lexists, self.files), None)
        if taken and not (overwrite or self.is_addition):
            raise FileExistsError(f"{taken} exists")
        _write_all(self.files)


def import_document(
    source: str | Path,
    output: Path,
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    base_url: str | None = None,
    link: bool = False,
    infer: bool = True,
    headers: Mapping[str, str] = {},
) -> Imported:
    """What to write at `output`: a self-contained manifest, or with `link` one that holds edits."""
    _check_base_url(base_url, output)
    document = documents.read(source, access=Access(headers=headers))
    if isinstance(document.location, Path) and output.exists() and output.samefile(source):
        message = "The manifest would replace the document. Give it a name of its own."
        raise ManifestError(document.diagnose((), "name-clash", message))
    variables, selection = _variables(output), Selection(include or None, exclude)

    def picks(name: str, tool: Entry) -> bool:
        return selection.picks(Labels.of_entry(name, tool))

    conversion = convert(document, infer=infer, variables=variables, base_url=base_url, picks=picks)
    tools = _chosen(document, conversion, selection)
    inferences = _infer(tools, conversion) if infer else []
    data = {key: value for key, value in conversion.data.items() if key not in ("tools", "schemas")}
    copies: dict[Path, bytes] = {}
    if link:
        place, copies = _saved(document, conversion, output)
        data.setdefault("base_url", f"${{{variables}_URL}}")
        # A saved copy has no URL to read a relative server against.
        linked = convert(replace(document, location=None) if copies else document, infer=False)
        data |= {"openapi": place} | ({} if infer else {"infer": False})
        data |= {"include": [*include], "exclude": [*exclude]}
        data["tools"] = _edits(tools, linked.data["tools"], data["base_url"])
    else:
        _add_outlines(tools, document)
        data |= {"tools": tools, "schemas": _schemas_of(tools, conversion)}
    data = {key: value for key, value in data.items() if value or value is False}
    text = _as_text(data, output, () if link else inferences)
    if "tools" not in data and output.suffix.lower() != ".json":
        text += _HOW_TO_EDIT.format(name=next(iter(tools)))
    return Imported(
        files={output: text.encode()} | copies,
        tools=list(tools),
        base_url=data.get("base_url"),
        credentials=[c for c in conversion.credentials if f"${{{c.variables[0]}" in text],
        diagnostics=conversion.diagnostics,
        inferences=inferences,
        questions=list(_questions(tools, conversion, infer=infer, is_linked=link)),
    )


def import_curl(
    command: str, output: Path, *, add: bool, base_url: str | None = None, infer: bool = True
) -> Imported:
    """A manifest with one tool, or with `add` the one at `output` with one tool more."""
    from reach_manifest.importers import curl
    from reach_manifest.importers.samples import Samples

    _check_base_url(base_url, output)
    sample = curl.read_command(command)
    old = documents.read(output) if add else None
    if old and not (isinstance(old.data, dict) and "reach" in old.data):
        message = "This is not a manifest, so no tool can be added. Name another file."
        raise ManifestError(old.diagnose((), "invalid-value", message))
    options = Options(infer=infer, base_url=base_url, variables=_variables(output))
    taken = variable_names(jsondata.dumps(old.data)) if old else ()
    samples = Samples(Document(name=curl.NAME, data=None), options, taken=taken)
    conversion = samples.convert([sample], output.stem, home=_home_of(old.data) if old else "")
    data = conversion.data
    inferences = _infer(data["tools"], conversion) if infer else []
    if old:
        [(name, tool)] = data["tools"].items()
        name = unused(name, old.data.get("tools") or ())
        data = data | {"tools": {name: _fitted_into(old.data, tool, data)}}
        inferences = [i._replace(path=("tools", name, *i.path[2:])) for i in inferences]
        text = _with_tools(old, data["tools"], inferences)
    else:
        text = _as_text(data, output, inferences)
    return Imported(
        files={output: text.encode()},
        tools=list(data["tools"]),
        base_url=data["base_url"],
        credentials=[c for c in conversion.credentials if f"${{{c.variables[0]}}}" in text],
        diagnostics=conversion.diagnostics,
        inferences=inferences,
        questions=list(_read_question(data["tools"], {})),
        is_addition=add,
    )


def library() -> dict[str, Path]:
    """The ready-made manifests, by name."""
    return {path.stem: path for path in sorted(shipped_folder("manifests").glob("*.yaml"))}


def write_starter(path: Path, *, shipped: str | None = None, overwrite: bool = False) -> list[Path]:
    """The files that were written. Raises `FileExistsError` sooner than replace the manifest."""
    body = library()[shipped].read_text("utf-8") if shipped else _blank(path.stem)
    text = f"# yaml-language-server: $schema=./{_SCHEMA_NAME}\n{body}"
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists")
    files = {path: text.encode()}
    if overwrite or not path.with_name(_SCHEMA_NAME).exists():
        files[path.with_name(_SCHEMA_NAME)] = FORMAT_SCHEMA.read_bytes()
    _write_all(files)
    return list(files)


def _blank(name: str) -> str:
    text = Path(__file__).with_name("starter.yaml").read_text("utf-8")
    variable = "_".join(re.findall(r"[A-Z][A-Z0-9]*", name.upper())) or "API"
    name_line = manifest_text({"name": name})
    return text.replace("STARTER", variable).replace("name: starter\n", name_line)


def _check_base_url(base_url: str | None, output: Path) -> None:
    if base_url and not (documents.is_url(base_url) or base_url.startswith(("${", "{{"))):
        message = "The base URL must start with http:// or https://, or be a ${VARIABLE}."
        raise ManifestError(Diagnostic(rule="base-url", message=message, file=str(output)))


def _variables(output: Path) -> str:
    """The start of the names of a manifest's variables."""
    start = "_".join(("REACH", *re.findall("[A-Z0-9]+", output.stem.upper())))
    if output.stem.isascii():
        return start
    # Or 订单.yaml and 库存.yaml would share their secrets.
    return f"{start}_{output.stem.encode('punycode').decode().rpartition('-')[2].upper()}"


def _write_all(files: Mapping[Path, bytes]) -> None:
    """Write each file in full before any takes its place, so that a failure changes nothing."""
    drafts: dict[Path, Path] = {}
    with ExitStack() as undo:
        for path, content in files.items():
            if path.exists() and not path.is_file():  # such as /dev/stdout
                path.write_bytes(content)
                continue
            target = Path(os.path.realpath(path))  # a symbolic link stays one
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            draft = drafts[target] = target.with_name(f".reach-{os.getpid()}-{len(drafts)}.tmp")
            try:
                draft.touch()
                undo.callback(draft.unlink, missing_ok=True)
                if target.exists():
                    shutil.copymode(target, draft)
                draft.write_bytes(content)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from error
        for target, draft in drafts.items():
            draft.replace(target)
        undo.pop_all()


def _chosen(document: Document, conversion: Conversion, selection: Selection) -> dict[str, Entry]:
    """The tools that the patterns pick. A pattern that picks none is an error."""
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


def _infer(tools: dict[str, Entry], conversion: Conversion) -> list[Inference]:
    """Add paging and failure flags to some tools, and give all that was inferred about them."""
    kept = {"tools": tools, "schemas": _schemas_of(tools, conversion)}
    found = [each for each in conversion.inferences if each.path[1] in kept[str(each.path[0])]]
    for name, tool in tools.items():
        found += infer_answer(tool, conversion, name, {})
    return found


def _schemas_of(tools: dict[str, Entry], conversion: Conversion) -> dict[str, Entry]:
    params = [param for tool in tools.values() for param in tool.get("params", {}).values()]
    return dict(sorted(reachable({"allOf": params}, conversion.data.get("schemas", {})).items()))


def _add_outlines(tools: dict[str, Entry], document: Document) -> None:
    from reach_manifest.importers.openapi.returns import Outlines

    outlines = Outlines(replace(document, text=b""), document.limits)  # so it is not parsed again
    for tool in tools.values() if document.is_openapi else ():
        if outline := outlines.of(tool["http"]):
            tool["returns"] = outline


def _as_text(data: Entry, output: Path, inferences: Sequence[Inference]) -> str:
    if output.suffix.lower() == ".json":
        return jsondata.dumps(data, indent=2) + "\n"
    evidence: defaultdict[DataPath, list[str]] = defaultdict(list)
    for inference in inferences:
        evidence[inference.path].append(inference.evidence)
    return manifest_text(data, {p: f"Inferred: {'; '.join(e)}." for p, e in evidence.items()})


def _saved(
    document: Document, conversion: Conversion, output: Path
) -> tuple[str, dict[Path, bytes]]:
    """Where a linked manifest finds its document, and the copy to save there."""
    if isinstance(document.location, Path):
        place = os.path.relpath(document.location.resolve(), output.parent.resolve())
        return Path(place).as_posix(), {}
    if conversion.is_split:  # a copy of one file would lose the others
        return document.name, {}
    if not document.is_openapi:
        message = "A saved copy would hold the collection's credentials. Leave out --link."
        raise ManifestError(document.diagnose((), "not-openapi", message))
    copy = output.with_suffix(".openapi.json" if document.positions.is_json else ".openapi.yaml")
    return copy.name, {copy: document.positions.raw}


def _edits(wanted: dict[str, Entry], linked: dict[str, Entry], home: str) -> dict[str, Entry]:
    """What the linked document's tools lack: their own credentials, or the right server."""
    edits = {}
    for name, tool in wanted.items():
        if tool.get("auth") != linked[name].get("auth"):
            edits[name] = {"auth": tool["auth"]}
        server, own = tool.get("base_url", home), linked[name].get("base_url")
        if server != (own or home) or (own and name in edits):
            edits[name] = {"base_url": server} | edits.get(name, {})
    return edits


# Adding a tool to a manifest that a person may have edited


def _home_of(data: Entry) -> str:
    """A manifest's server, as far as its text shows it."""
    url = data.get("base_url")
    filled = VARIABLE.sub(lambda v: v["fallback"] or v[0], url) if isinstance(url, str) else ""
    return filled.rstrip("/") if documents.is_url(filled) else "unknown:"


def _fitted_into(old: Entry, tool: Entry, new: Entry) -> Entry:
    """The tool with the server and the credentials that the manifest would not give it."""
    from reach_manifest.importers.samples import credential_name

    def names(auth: Any) -> set[str]:
        return {credential_name(entry) for entry in listed(auth) if isinstance(entry, dict)}

    server = tool.get("base_url", new["base_url"])
    auth = tool.get("auth", new.get("auth"))
    keys = {key: value for key, value in tool.items() if key not in ("base_url", "auth")}
    if server != _home_of(old):
        keys["base_url"] = server
    is_inherited = "base_url" not in keys and names(auth) <= names(old.get("auth"))
    return keys | {"auth": auth} if auth and not is_inherited else keys


def _with_tools(old: Document, tools: Entry, inferences: Sequence[Inference]) -> str:
    """A manifest's text with more tools at the end of its own. All else stays as it was written."""
    assert isinstance(old.location, Path)
    own = old.data.get("tools") or {}
    wanted = old.data | {"tools": own | tools} if isinstance(own, dict) else None
    text = _as_text(wanted or {}, old.location, ())
    if not old.positions.is_json:
        block = _as_text({"reach": 1, "tools": tools}, old.location, inferences)
        text = _inserted(old, block.partition("tools:\n")[2])
    try:
        if documents.parse(text.encode(), old.name).data == wanted:
            return text
    except ManifestError:
        pass
    message = "Cannot add to `tools` as it is written. Put each tool on lines of its own."
    raise ManifestError(old.diagnose(("tools",), "invalid-value", message))


def _inserted(old: Document, block: str) -> str:
    """Put an indented block of YAML after the last line of `tools`."""
    text = old.positions.raw.decode(errors="replace")
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    if "tools" not in old.data:
        lines += ["", "tools:"]
    start = next((n for n, line in enumerate(lines) if re.match(r"""["']?tools\b""", line)), 0)
    lines[start] = re.sub(r": *\{\}", ":", lines[start])
    end, indent = start, ""
    for number, line in enumerate(lines[start + 1 :], start + 1):
        if re.match(r"[^\s#]", line):
            break
        if found := re.match(r" +(?=\S)", line):
            end = number
            indent = indent or ("" if line.lstrip().startswith("#") else found[0])
    added = textwrap.indent(textwrap.dedent(block), indent or "  ").rstrip("\n").split("\n")
    lines[end + 1 : end + 1] = [""] * (end > start) + added
    return ("\r\n" if "\r\n" in text else "\n").join([*lines, ""])


# What only a person can decide


def _questions(
    tools: dict[str, Entry], conversion: Conversion, *, infer: bool, is_linked: bool
) -> Iterator[str]:
    rules = {}
    # A linked manifest infers a POST's paging when it loads. Any other must be told.
    for name, tool in tools.items() if infer and not is_linked else ():
        shared = conversion.data.get("schemas", {})
        if looks_like_a_read(name, tool):
            guess = paging(tool, conversion.responses[name](), shared)
            rules[name] = guess.keys if guess else {}
    yield from _read_question(tools, rules)
    yield from _header_questions(tools)
    unpaged = [
        name
        for name, tool in tools.items()
        if tool["http"].startswith("GET ") and "paginate" not in tool and _picks_a_page(tool)
    ]
    if unpaged and infer:
        yield (
            f"These take a page or a cursor, but their answers do not show how to read on. "
            f"If they list rows, add `paginate`: {first_few(unpaged, 5)}."
        )


def _read_question(tools: dict[str, Entry], more_keys: dict[str, Entry]) -> Iterator[str]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, tool in tools.items():
        if looks_like_a_read(name, tool):
            groups[jsondata.dumps(more_keys.get(name, {}))].append(name)
    edits = [
        {"match": patterns_for(names, tools), "effect": "read"} | jsondata.loads(keys)
        for keys, names in groups.items()
    ]
    if edits:
        lines = "".join(f"\n  - {flow_text(edit)}" for edit in edits)
        advice = "Some POSTs look like reads, yet need approval. If they change nothing, add:"
        yield f"{advice}\nedits:{lines}"


def _header_questions(tools: dict[str, Entry]) -> Iterator[str]:
    uses = Counter(
        name
        for tool in tools.values()
        for name, param in tool.get("params", {}).items()
        if param.get("in") == "header" and "value" not in param
    )
    for name, count in uses.most_common(3):
        if count >= max(_MANY_TOOLS, len(tools) / 2):
            edit = flow_text({"match": "*", "params": {name: {"value": "VALUE"}}})
            yield (
                f"{count} tools ask the model for the header `{name}`. "
                f"To set it once, or with null to hide it, add:\nedits:\n  - {edit}"
            )


def _picks_a_page(tool: Entry) -> bool:
    roles = {param_role(param.get("wire", name)) for name, param in tool.get("params", {}).items()}
    return "size" in roles and len(roles - {None}) > 1
