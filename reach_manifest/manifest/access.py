"""An access file: which of a server's clients gets which tools."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from reach_manifest import documents
from reach_manifest.core.diagnostics import Diagnostic, ManifestError

AccessSource = str | PathLike[str] | Sequence[Mapping[str, Any]]
Patterns = str | tuple[str, ...] | None


class AccessRule(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It matches when both `client` and `group` do. With neither, it matches everyone."""

    client: str | msgspec.UnsetType = msgspec.UNSET
    group: str | msgspec.UnsetType = msgspec.UNSET
    include: str | tuple[str, ...] = "*"
    exclude: str | tuple[str, ...] = ()
    read_only: bool = False

    def matches(self, name: str | None, groups: Sequence[str]) -> bool:
        return _fits([name] if name else [], self.client) and _fits(groups, self.group)

    @property
    def view(self) -> dict[str, Any]:
        """As options for `Toolbox.bind`."""
        return {"include": self.include, "exclude": self.exclude, "read_only": self.read_only}


def _fits(names: Sequence[str], pattern: str | msgspec.UnsetType) -> bool:
    """Only `*` is special, so that `renovate[bot]` is a name."""
    if pattern is msgspec.UNSET:
        return True
    expression = ".*".join(map(re.escape, pattern.split("*")))
    return any(re.fullmatch(expression, str(name)) for name in names)


NOTHING = AccessRule(include=())


def rule_for(rules: Sequence[AccessRule], name: str | None, groups: Sequence[str]) -> AccessRule:
    """The first rule that matches. A client that none does gets no tool."""
    return next((rule for rule in rules if rule.matches(name, groups)), NOTHING)


def read_access(source: AccessSource) -> list[AccessRule]:
    """Read a file of rules, or a list of them. Raises `ManifestError`."""
    name, data = "access", source
    if isinstance(source, str | PathLike):
        document = documents.read(Path(source))
        if document.duplicates:
            raise ManifestError(*document.duplicates)
        name, data = document.name, document.data
    try:
        return msgspec.convert(data, list[AccessRule])
    except msgspec.ValidationError as error:
        form = "A rule is a list's item, as in `- {group: hr, include: [hr_*]}`."
        found = Diagnostic(file=name, rule="invalid-value", message=f"{error}. {form}")
        raise ManifestError(found) from None
