"""A report's findings as text for people, or as JSON, GitHub annotations or SARIF."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unicodedata import combining, east_asian_width
from urllib.parse import quote

from reach_manifest.authoring.lint import Report
from reach_manifest.authoring.lint.rules import RULES
from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import Diagnostic, Severity
from reach_manifest.core.secrets import MASK
from reach_manifest.documents import is_url

Paint = Callable[..., str]  # takes a text and the keywords of `click.style`

_FLOOD = 30  # with more findings than this, only the first few of each rule are shown
_REPEATS = 5  # a message that comes this often is shown once, with a count
_MOST_REPEATS = 5
_FIRST_FEW = {"error": 10, "warning": 1}
_COLOURS = {"error": "red", "warning": "yellow"}
_BEFORE, _AFTER = 80, 60  # characters kept around the caret; a JSON file may be one long line
_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(char): f"%{ord(char):02X}" for char in ":,"}


def as_text(
    report: Report,
    paint: Paint = lambda text, **_: text,
    *,
    group_repeats: bool = True,
    count_flood: bool = True,
) -> str:
    """Each finding with its line. A repeated message is shown once, and a flood only counted."""
    secrets = {
        (found.file, found.line): found.column
        for found in reversed(report.diagnostics)
        if found.rule == "secret-in-file"
    }
    groups = _grouped(report.diagnostics) if group_repeats else [[f] for f in report.diagnostics]
    shown = _first_few(groups) if count_flood and len(groups) > _FLOOD else groups
    blocks = []
    for found, *others in shown:
        lines = report.lines.get(found.file, [])
        line = lines[found.line - 1] if found.locate() and found.line <= len(lines) else ""
        if column := secrets.get((found.file, found.line)):
            line = line and line[: column - 1] + MASK
        more = [f"  … and in {len(others):,} more places."] if others else []
        blocks.append("\n".join((_headline(found, paint), *_excerpt(found, line, paint), *more)))
    if len(shown) < len(groups):
        counts = Counter((found.severity, found.rule) for found in report.diagnostics)
        blocks.append("\n".join(_digest(counts, paint)))
    return "\n\n".join(blocks)


def summary(report: Report) -> str:
    """One line, such as `2 tools in 1 file: 1 error`."""
    found = [_counted(n, kind) for kind in _COLOURS if (n := report.count(kind))]
    checked = f"{_counted(report.tools, 'tool')} in {_counted(report.files, 'file')}"
    return f"{checked}: {' and '.join(found) or 'no findings'}."


def _grouped(diagnostics: list[Diagnostic]) -> list[list[Diagnostic]]:
    """The findings in order, with those that repeat one message many times put together."""
    counts = Counter((found.rule, found.message) for found in diagnostics)
    groups: dict[object, list[Diagnostic]] = {}
    for index, found in enumerate(diagnostics):
        key = found.rule, found.message
        groups.setdefault(key if counts[key] >= _REPEATS else index, []).append(found)
    return list(groups.values())


def _first_few(groups: list[list[Diagnostic]]) -> list[list[Diagnostic]]:
    """The first of each rule, and the largest groups, each of which one edit may clear."""
    largest = sorted(groups, key=len, reverse=True)[:_MOST_REPEATS]
    seen: Counter[tuple[str, str]] = Counter()
    shown = []
    for group in groups:
        severity, rule = group[0].severity, group[0].rule
        seen[severity, rule] += 1
        is_large = len(group) > 1 and any(group is each for each in largest)
        if seen[severity, rule] <= _FIRST_FEW[severity] or is_large:
            shown.append(group)
    return shown


def _headline(found: Diagnostic, paint: Paint) -> str:
    place = ":".join(str(part) for part in (found.file, *(found.locate() or ())))
    severity = paint(found.severity, fg=_COLOURS[found.severity], bold=True)
    message, rule = paint(" ".join(found.message.split())), paint(f"[{found.rule}]", dim=True)
    return f"{paint(place, bold=True)}: {severity}: {message} {rule}"


def _excerpt(found: Diagnostic, line: str, paint: Paint) -> Iterator[str]:
    if not line.strip():
        return
    caret = found.column - 1
    before = "…" * (caret > _BEFORE) + line[max(caret - _BEFORE, 0) : caret]
    after = line[caret : caret + _AFTER] + "…" * (len(line) > caret + _AFTER)
    before, after = (_printable(part) for part in (before, after))
    gutter = f"{found.line:>4} | "
    yield paint(gutter, dim=True) + paint(before + after)
    pointer = paint("^", fg=_COLOURS[found.severity], bold=True)
    yield paint("| ".rjust(len(gutter)), dim=True) + " " * _width(before) + pointer


def _digest(counts: Counter[tuple[Severity, str]], paint: Paint) -> Iterator[str]:
    yield "Only the first of each kind are shown; --all or --only RULE shows the rest."
    width = max(len(rule) for _, rule in counts)
    for (severity, rule), count in sorted(counts.items(), key=lambda kv: (kv[0][0], -kv[1])):
        about = RULES[rule].about.partition(". ")[0].rstrip(".") if rule in RULES else ""
        yield f"{count:7,}  {paint(rule.ljust(width), fg=_COLOURS[severity])}  {about}"


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in text)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def as_json(report: Report) -> str:
    return jsondata.dumps([found.as_dict() for found in report.diagnostics], indent=2)


def as_github(report: Report) -> str:
    return "\n".join(
        f"::{found.severity} file={found.file.translate(_IN_PROPERTY)},line={found.line},"
        f"col={found.column},title={found.rule}::{found.message.translate(_IN_MESSAGE)}"
        for found in report.diagnostics
    )


def as_sarif(report: Report) -> str:
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.about},
            "help": {"text": f"{rule.about}\n\n{rule.diff}"},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in RULES.values()
    ]
    run = {
        "tool": {"driver": {"name": "reach-manifest", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(found) for found in report.diagnostics],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return jsondata.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_result(found: Diagnostic) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": _uri(found.file)},
        "region": {"startLine": found.line, "startColumn": found.column},
    }
    return {
        "ruleId": found.rule,
        "level": found.severity,
        "message": {"text": found.message},
        "locations": [{"physicalLocation": place}],
    }


def _uri(file: str) -> str:
    if is_url(file):
        return file
    path = Path(file)
    return path.as_uri() if path.is_absolute() else quote(path.as_posix())


FORMATS: dict[str, Callable[[Report], str]] = {
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
