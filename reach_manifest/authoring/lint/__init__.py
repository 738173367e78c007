"""Find what is wrong with manifests and OpenAPI documents, with no secret, network or code run."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from reach_manifest import manifest as manifests
from reach_manifest.authoring.lint.rule import Finding, Rule, Subject
from reach_manifest.authoring.lint.rules import RULES
from reach_manifest.core.diagnostics import Diagnostic, did_you_mean
from reach_manifest.documents import Access, Document, collector_paused
from reach_manifest.manifest import Manifest, Source

__all__ = ["RULES", "Report", "lint"]

_MARK = "reach-manifest:"
_COMMENT = re.compile(
    rf"(?<!\S)#\s*{_MARK}\s*ignore(?P<whole>-file)?(?!\S)\s*(?P<rules>[\w-]*(?:\s*,\s*[\w-]+)*)"
)
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # as the YAML parser counts them
_JSON_LINE_BREAK = re.compile("\r\n?|\n")


@dataclass(frozen=True, slots=True)
class Report:
    diagnostics: list[Diagnostic]  # in the order of their places
    lines: dict[str, list[str]]  # of each file that they point into
    files: int
    tools: int

    def count(self, severity: str) -> int:
        return sum(found.severity == severity for found in self.diagnostics)


def lint(
    sources: Sequence[Source],
    *,
    base_url: str | None = None,
    ignore: Collection[str] = (),
    filters: Collection[str] = (),
    headers: Mapping[str, str] = {},
) -> Report:
    """Check the sources as one toolbox. An error that stops a load cannot be ignored.

    `filters` names those that the program will pass to `Toolbox.load`. `headers` go with the
    download of a source that is a URL.
    """
    with collector_paused():
        loaded = manifests.load(
            sources, base_url=base_url, offline=True, access=Access(headers=headers)
        )
        tools = {tool.name: tool for manifest in loaded for tool in manifest.tools.values()}
        files = {file.name: file for m in loaded for file in (m.document, m.linked) if file}
        lines = {name: _lines(file) for name, file in files.items()}
        found = {
            (item.file, item.line, item.column, item.rule, item.message): item
            for manifest in loaded
            for item in _diagnose(Subject(manifest, tools, tuple(filters)), lines, ignore)
        }
    return Report([found[key] for key in sorted(found)], lines, len(loaded), len(tools))


def _diagnose(
    subject: Subject, lines: dict[str, list[str]], ignore: Collection[str]
) -> Iterator[Diagnostic]:
    manifest = subject.manifest
    silences = Silences([d.name for d in (manifest.document, manifest.linked) if d], lines)
    skipped = {*ignore, *silences.everywhere}
    yield from (found for found in manifest.diagnostics if found.severity == "error")
    optional = [found for found in manifest.diagnostics if found.severity != "error"]
    optional += silences.unknown(RULES)
    for rule in RULES.values():
        if rule.check and rule.name not in skipped:
            optional += (_placed(manifest, rule, found, lines) for found in rule.check(subject))
    yield from (found for found in optional if not (found.rule in skipped or silences.cover(found)))


def _placed(
    manifest: Manifest, rule: Rule, finding: Finding, lines: dict[str, list[str]]
) -> Diagnostic:
    document, path = manifest.source_of(finding.path)
    severity = finding.severity or rule.severity
    found = document.diagnose(
        path, rule.name, finding.message, severity=severity, at_key=finding.at_key
    )
    if not finding.quote:
        return found
    return replace(found, locate=cache(partial(_find, finding.quote, found, lines[document.name])))


def _find(quote: str, start: Diagnostic, lines: list[str]) -> tuple[int, int] | None:
    """Where some words stand in a value, which may go on over several indented lines."""
    wanted = re.compile(rf"(?<!\w){re.escape(quote)}(?!\w)")
    for number in block_at(lines, start.line):
        offset = start.column - 1 if number == start.line else 0
        if found := wanted.search(lines[number - 1], offset):
            return number, found.start() + 1
    return start.locate()


def _lines(document: Document) -> list[str]:
    breaks = _JSON_LINE_BREAK if document.positions.is_json else _LINE_BREAK
    return breaks.split(document.positions.raw.decode(errors="replace"))


@dataclass(frozen=True, slots=True)
class _Silence:
    """One rule that an `ignore` comment names."""

    rule: str
    file: str
    place: tuple[int, int]
    lines: range | None  # None for the whole file, and for the document that it links

    def locate(self) -> tuple[int, int]:
        return self.place


class Silences:
    """The `ignore` comments of a manifest and of the document that it links."""

    def __init__(self, files: Sequence[str], lines: Mapping[str, list[str]]) -> None:
        self._all = [found for file in dict.fromkeys(files) for found in _read(file, lines[file])]
        self.everywhere = {found.rule for found in self._all if found.lines is None}
        self._covered = {(s.rule, s.file, line) for s in self._all for line in s.lines or ()}

    def cover(self, found: Diagnostic) -> bool:
        return (found.rule, found.file, found.line) in self._covered

    def unknown(self, rules: Collection[str]) -> Iterator[Diagnostic]:
        """A warning for each comment that names no rule."""
        for found in self._all:
            if found.rule not in rules:
                message = f"There is no rule `{found.rule}`.{did_you_mean(found.rule, rules)}"
                yield Diagnostic(
                    rule="unknown-rule",
                    message=message if found.rule else "Name the rule to ignore.",
                    severity="warning",
                    file=found.file,
                    locate=found.locate,
                )


def block_at(lines: list[str], first: int) -> range:
    """The numbers of a line and of those indented below it."""
    if first > len(lines):
        return range(0)
    last, indent = first, _indent(lines[first - 1])
    while last < len(lines) and (_is_blank(lines[last]) or _indent(lines[last]) > indent):
        last += 1
    return range(first, last + 1)


def _read(file: str, lines: list[str]) -> Iterator[_Silence]:
    for number, line in enumerate(lines, 1):
        if _MARK in line and (comment := _COMMENT.search(line)):
            target = number  # a comment that stands alone is about the next line
            while target < len(lines) and _is_blank(lines[target - 1]):
                target += 1
            covered = None if comment["whole"] else block_at(lines, target)
            for rule in comment["rules"].split(","):
                yield _Silence(rule.strip(), file, (number, comment.start("rules") + 1), covered)


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
