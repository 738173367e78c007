"""The rules' reference page: `python -m reach_manifest.authoring.lint.reference docs/rules.md`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from reach_manifest.authoring.lint import lint
from reach_manifest.authoring.lint.rule import NEIGHBOURS, Rule
from reach_manifest.authoring.lint.rules import GROUPS
from reach_manifest.core.diagnostics import Diagnostic

_OPENING = """\
# Rules

<!-- Generated: python -m reach_manifest.authoring.lint.reference docs/rules.md -->

What [`validate`](validate.md) checks. In each example the `-` lines fail with the message shown,
and the `+` lines pass. Errors fail the command; warnings do so with `--strict`."""
_WIDEST = 110


def findings_in(text: str) -> list[Diagnostic]:
    """Lint an example as shop.yaml. With no text, there is no such file."""
    with TemporaryDirectory() as folder:
        for name, content in (NEIGHBOURS | ({"shop.yaml": text} if text else {})).items():
            Path(folder, name).write_text(content, "utf-8")
        return [
            replace(found, message=found.message.replace(f"{folder}{os.sep}", ""))
            for found in lint([Path(folder, "shop.yaml")]).diagnostics
        ]


def page() -> str:
    return "\n\n".join((_OPENING, "\n".join(_contents()), *_sections())) + "\n"


def _contents() -> Iterator[str]:
    yield "| About | Rules |\n|---|---|"
    for title, rules in GROUPS.items():
        links = ", ".join(f"[{rule.name}](#{rule.name})" for rule in rules)
        yield f"| {title.rstrip('.')} | {links} |"


def _sections() -> Iterator[str]:
    for title, rules in GROUPS.items():
        yield f"## {title.rstrip('.')}"
        yield from map(_entry, rules)


def _entry(rule: Rule) -> str:
    message = next(found.message for found in findings_in(rule.failing) if found.rule == rule.name)
    lines = (line[:_WIDEST] + "…" * (len(line) > _WIDEST) for line in rule.diff.splitlines())
    diff = "\n".join(("```diff", *lines, "```"))
    return f"### {rule.name}\n\n**{rule.severity.title()}.** {rule.about}\n\n{diff}\n\n> {message}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), "utf-8")
