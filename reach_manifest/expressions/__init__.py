"""Whatever a manifest computes: `${VARIABLES}` and `{{ expressions }}`.

Only the manifest's own text is ever expanded or run. Jinja is imported when some text needs it.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from reach_manifest.core.config import DEFAULT_LIMITS, NO_EXTENSIONS, Clock, Extensions, Limits
from reach_manifest.core.result import Unparsed

__all__ = [
    "Analysis",
    "ExpressionError",
    "MissingField",
    "MissingVariable",
    "NotData",
    "Problem",
    "analyse",
    "bounded",
    "escape",
    "evaluate",
    "expand",
    "is_template",
    "map_strings",
    "names_caller",
    "probe",
    "render_template",
    "unset_variables",
    "variable_names",
]


class ExpressionError(Exception):
    """Its message is fit to show to the manifest's author."""


class MissingField(ExpressionError):
    pass


class NotData(ExpressionError):
    """An expression took text for a list or an object."""

    def __str__(self) -> str:
        return "it expects data, but the answer is text"


class MissingVariable(ExpressionError):
    def __init__(self, name: str, cause: str = "") -> None:
        super().__init__(name)
        self.name, self._cause = name, cause

    def __str__(self) -> str:
        return self._cause or f"the environment variable {self.name} is not set."


OnVariable = Callable[[str, str], None]
SECRET_FILE = "secret file"  # the name under which `${file:…}` is told

VARIABLE = re.compile(
    r"\$\$\{|\$\{file:(?!-)(?P<file>[^{}]+)\}|\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<fallback>[^}]*))?\}",
    re.ASCII,
)
_MOST_FILE_CHARS = 1_000_000


def substitute(text: str, on_variable: OnVariable, folder: Path | None = None) -> str:
    def read(match: re.Match[str]) -> str:
        file, name, fallback = match.groups()
        if file:
            on_variable(
                SECRET_FILE, content := _read_file((folder or Path()) / Path(file).expanduser())
            )
            return content
        if name is None:
            return "${"
        value = os.environ.get(name)
        if fallback is not None:
            value = value or fallback
        if value is None:
            raise MissingVariable(name)
        on_variable(name, value)
        return value

    return VARIABLE.sub(read, text) if "${" in text else text


def _read_file(path: Path) -> str:
    """Read at each use, so that a mounted secret may change."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(_MOST_FILE_CHARS).removesuffix("\n")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise MissingVariable(SECRET_FILE, f"cannot read {path}: {cause}.") from None


def variable_names(text: str) -> list[str]:
    return [match["name"] for match in VARIABLE.finditer(text) if match["name"]]


def unset_variables(value: Any) -> list[str]:
    """The variables that `expand` would fail to read."""
    found: dict[str, None] = {}

    def check(text: str) -> None:
        for match in VARIABLE.finditer(text) if "${" in text else ():
            if match["name"] and match["fallback"] is None and match["name"] not in os.environ:
                found[match["name"]] = None

    map_strings(value, check)
    return [*found]


MAX_COUNT = 100_000  # a width, a repeat, or the bits of a whole number

_SETTINGS = ContextVar("settings", default=(DEFAULT_LIMITS, NO_EXTENSIONS))


@contextmanager
def bounded(limits: Limits, extensions: Extensions = NO_EXTENSIONS) -> Iterator[None]:
    """Give every expression and template that runs inside these limits and extra filters."""
    token = _SETTINGS.set((limits, extensions))
    try:
        yield
    finally:
        _SETTINGS.reset(token)


class Meter:
    __slots__ = ("_deadline", "_left", "clock", "extensions", "limit", "limits", "read_variables")

    def __init__(
        self, clock: Clock, read_variables: Callable[[str], str] = str, limit: int | None = None
    ) -> None:
        self.clock = clock
        self.limit = limit  # set when the text is for a model, which will read only this much
        self.read_variables = read_variables
        self.limits, self.extensions = _SETTINGS.get()
        self._left = self.limits.template_size
        self._deadline = monotonic() + self.limits.template_seconds

    @property
    def room(self) -> int:
        """The length past which a text need not go on."""
        most = self.limits.template_size
        return most if self.limit is None else min(self.limit, most)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            most = self.limits.template_size
            raise ExpressionError(f"it builds more than {most:,} characters or items")
        if monotonic() > self._deadline:
            raise ExpressionError(f"it runs for more than {self.limits.template_seconds} seconds")


METER: ContextVar[Meter] = ContextVar("meter")


def spend(size: int = 1) -> None:
    METER.get().spend(size)


def check_count(count: object) -> None:
    if isinstance(count, int | float) and abs(count) > MAX_COUNT:
        raise ExpressionError(f"it asks for a width, repeat or power above {MAX_COUNT:,}")


def ticking(items: Iterable[Any]) -> Iterator[Any]:
    if isinstance(items, Unparsed):
        raise NotData
    pay = METER.get().spend
    for item in items:
        pay(1)
        yield item


_CALLER = re.compile(r"(?<![\w.])caller\b")
Scope = Mapping[str, Any]
_MACHINE = Clock()


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def names_caller(value: Any) -> bool:
    """Whether a manifest's text is computed from who calls."""
    return isinstance(value, str) and is_template(value) and bool(_CALLER.search(value))


def evaluate(value: Any, scope: Scope, *, clock: Clock = _MACHINE) -> Any:
    """Compute every string in `value`. A lone expression keeps its type."""
    return map_strings(value, lambda text: _compute(text, scope, clock))


def probe(value: Any, scope: Scope, *, clock: Clock = _MACHINE) -> Any:
    """Like `evaluate`, for conditions: a string that needs a missing field gives None."""

    def attempt(text: str) -> Any:
        try:
            return _compute(text, scope, clock)
        except MissingField:
            return None

    return map_strings(value, attempt)


def expand(
    value: Any,
    scope: Scope,
    on_variable: OnVariable,
    *,
    clock: Clock = _MACHINE,
    folder: Path | None = None,
) -> Any:
    """Like `evaluate`, and reads variables too, telling `on_variable` each name and value."""
    read = partial(substitute, on_variable=on_variable, folder=folder)
    return map_strings(value, lambda text: _compute(text, scope, clock, read))


def escape(text: str) -> str:
    """Spell any text so that `expand` gives it back unchanged."""
    text = text.replace("${", "$${")
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}" if is_template(text) else text


def render_template(
    source: str, scope: Scope, *, clock: Clock = _MACHINE, limit: int = sys.maxsize
) -> str:
    """Run a template, stopping as soon as its text is longer than `limit`."""
    if not is_template(source):
        return source
    from reach_manifest.expressions import sandbox

    return sandbox.render(source, scope, Meter(clock, limit=limit))


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    line: int  # within the template, from 1
    unknown: str = ""  # the name, filter or test that does not exist
    is_stray_name: bool = False  # it is a name, and like none that the template sees


@dataclass(frozen=True, slots=True)
class Analysis:
    """`fields` holds each `name.field` that a template reads, as (name, field, line)."""

    problems: tuple[Problem, ...] = ()
    fields: tuple[tuple[str, str, int], ...] = ()


def analyse(source: str, names: Collection[str], filters: Collection[str] = ()) -> Analysis:
    """Check a template that will see `names` and extra `filters`, without running it."""
    if not is_template(source):
        return Analysis()
    from reach_manifest.expressions import sandbox

    return sandbox.analyse(source, names, filters)


def _compute(
    text: str, scope: Scope, clock: Clock, read_variables: Callable[[str], str] = str
) -> Any:
    if not is_template(text):
        return read_variables(text)
    from reach_manifest.expressions import sandbox

    return sandbox.compute(text, scope, Meter(clock, read_variables))


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    if isinstance(value, Mapping):
        return {key: map_strings(item, change) for key, item in value.items()}
    return value
