"""Whether a value obeys a schema: the one validator, and the one regex engine behind `pattern`.

jsonschema-rs gives only the verdict. Its own list of errors grows exponentially on a recursive
union, and would quote passwords.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from time import thread_time
from typing import TYPE_CHECKING, Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import Format
from reach_manifest.core.diagnostics import dotted
from reach_manifest.core.result import Failure
from reach_manifest.core.schema import ASSERTIONS, map_children, reachable
from reach_manifest.core.tool import Schema

if TYPE_CHECKING:
    import regex

# One check has this much time for all its matches. Each earns more than an honest pattern needs,
# so that only runaway backtracking can use it up.
_SECONDS = 0.1
_SECONDS_EARNED = 2e-6  # for each character, and as much for ten more
_seconds_left: ContextVar[float] = ContextVar("seconds_left", default=_SECONDS)

# The engine writes out each counted repeat: `(a{9000}){9000}` would take gigabytes.
_MOST_UNROLLED = 500_000
_TOO_LARGE = f"with its counted repeats written out, it has over {_MOST_UNROLLED:,} parts"
_PART = re.compile(r"\{(?P<times>[0-9]{1,12})(?:,[0-9]*)?\}|\\.|\[(?:\\.|[^]\\])*+\]|.", re.DOTALL)

_PIECE = re.compile(r"\\u\{\w+\}|\\k<\w+>|\\.|\[(?:\\.|[^]\\])*+\]|[$.]", re.DOTALL)
_IN_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_ECMA = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "[^]": r"[\s\S]",
    **{escape: f"(?a:{escape})" for escape in (r"\d", r"\D", r"\w", r"\W", r"\b", r"\B")},
}

Verdict = Callable[[bytes], bool]  # takes JSON text

# Wider than RFC 3339, which knows neither `09:30:00` without an offset nor `PT1H30S`.
_TIME = r"(?i)([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)?"
_DURATION = r"P(?=.)(\d+Y)?(\d+M)?(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?"
# One address. The validator's own format takes any text before `<…>`, even other addresses.
_ATOM = r'[^\x00-\x20\x7f\s"(),.:;<>@\[\\\]]++'
_MAILBOX = rf'{_ATOM}(?:\.{_ATOM})*+|"[ !#-?A-\[\]-~]++"'
_EMAIL = rf"(?:{_MAILBOX})@(?:[\w-]++(?:\.[\w-]++)*+|\[[\w.:]++\])"
_FORMATS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("email", "idn-email"), lambda text: bool(re.fullmatch(_EMAIL, text))),
    "time": lambda text: bool(re.fullmatch(_TIME, text, re.ASCII)),
    "duration": lambda text: bool(re.fullmatch(_DURATION, text, re.ASCII)),
}


def compile_schema(
    schema: Schema, shared: Mapping[str, Schema], formats: Mapping[str, Format] = {}
) -> Verdict:
    """A function that says whether some JSON text obeys the schema."""
    import jsonschema_rs

    targets = {name: _asserted(target) for name, target in reachable(schema, shared).items()}
    try:
        return jsonschema_rs.JsonTextValidator(
            jsondata.dumps(_asserted(schema) | {"schemas": targets}),
            draft=jsonschema_rs.Draft202012,
            validate_formats=True,
            formats=_FORMATS | {name: partial(_is_spelled_right, f) for name, f in formats.items()},
            keywords={"pattern": PatternKeyword},
            offline=True,
        ).is_valid
    except jsonschema_rs.ValidationError as error:
        message = f"The schema is not valid at `{dotted(error.instance_path)}`: {error.message}."
        raise Failure("tool_failed", message) from error


def valid_samples(
    samples: Sequence[tuple[Schema, Any]], shared: Mapping[str, Schema]
) -> list[bool]:
    """Say whether each value obeys the schema beside it. One that cannot be checked does not.

    A document has thousands, so they share one validator, in which each schema is a field.
    """
    fields: dict[bytes, tuple[str, Schema]] = {}
    names = []
    for schema, _ in samples:
        asserted = _asserted(schema)
        names.append(fields.setdefault(jsondata.encode(asserted), (str(len(fields)), asserted))[0])
    if not fields:
        return []
    try:
        is_valid = compile_schema({"properties": dict(fields.values())}, shared)
    except Failure:  # one of the schemas is malformed, which must cost only its own samples
        half = len(samples) // 2
        if len(fields) == 1:
            return [False] * len(samples)
        return valid_samples(samples[:half], shared) + valid_samples(samples[half:], shared)

    def obeys(name: str, value: Any) -> bool:
        with suppress(Failure, ValueError), bounded():
            return is_valid(jsondata.encode({name: jsondata.to_json(value)}))
        return False

    return [obeys(name, value) for name, (_, value) in zip(names, samples, strict=True)]


def pattern_problem(pattern: str) -> str | None:
    """Why a pattern cannot be used. A broken one checks nothing; a huge one passes nothing."""
    compiled = _compile(pattern)
    return compiled if isinstance(compiled, str) else None


def matches(pattern: str, text: str) -> bool:
    """Whether a pattern is found in the text, within the time that `bounded` has left."""
    compiled, left = _compile(pattern), _seconds_left.get()
    if compiled is _TOO_LARGE:
        _seconds_left.set(0)
        return False
    if isinstance(compiled, str) or left <= 0:
        return left > 0
    left += _SECONDS_EARNED * (len(text) + 10)
    start = thread_time()
    try:
        found = compiled.search(text, timeout=left, concurrent=False)
    except TimeoutError:
        _seconds_left.set(0)
        return False
    spent = min(thread_time() - start, _SECONDS / 2)  # one garbage collection must not end it
    _seconds_left.set(min(left - spent, _SECONDS))
    return found is not None


@contextmanager
def bounded() -> Iterator[None]:
    """Limit the time of all pattern matches in the block, and raise a `Failure` if it runs out."""
    token = _seconds_left.set(_SECONDS)
    try:
        yield
    finally:
        left = _seconds_left.get()
        _seconds_left.reset(token)
        if left <= 0:
            raise Failure(
                "invalid_arguments",
                "A value takes too long to match against its `pattern`.",
                "Check the values against their patterns, and call again.",
            )


class PatternKeyword:
    """Takes the place of the validator's own `pattern`, which has no time limit."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]):
        self._pattern = value

    def validate(self, instance: object) -> None:
        if isinstance(instance, str) and not matches(self._pattern, instance):
            raise ValueError("no match")


def _asserted(schema: Schema) -> Schema:
    """A copy without the keywords that assert nothing, so that a malformed one does no harm."""
    node = {k: v for k, v in schema.items() if k in ASSERTIONS}
    if "format" in node and schema.get("inferred"):
        del node["format"]  # it is only a hint
    return map_children(node, _asserted)


def _is_spelled_right(spell: Format, text: str) -> bool:
    return spell(text) == text


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> "regex.Pattern[str] | str":
    """The compiled pattern, or why there is none."""
    import regex

    translated = _PIECE.sub(_translate, pattern)
    if _unrolled_size(translated) > _MOST_UNROLLED:
        return _TOO_LARGE
    try:
        return regex.compile(translated)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        return str(getattr(error, "msg", error))


def _translate(match: re.Match[str]) -> str:
    """One piece of an ECMAScript pattern, as the `regex` module spells it."""
    piece = match[0]
    if piece in _ECMA:
        return _ECMA[piece]
    if piece.startswith("["):
        # The dash of `[\w-.]` is itself, and must not join the range that replaces `\w`.
        return re.sub(r"(-?)(\\.)(-?)", _class_escape, piece)
    if piece.startswith(r"\u{"):
        return rf"\U{piece[3:-1]:0>8}"
    return f"(?P={piece[3:-1]})" if piece.startswith(r"\k<") else piece


def _class_escape(match: re.Match[str]) -> str:
    before, escape, after = match.groups()
    if escape not in _IN_CLASS:
        return match[0]
    return (before and r"\-") + _IN_CLASS[escape] + (after and r"\-")


def _unrolled_size(pattern: str) -> int:
    """How many parts a pattern has once its counted repeats are written out, up to the limit."""
    size, last = 0, 0  # of all so far, and of what a count would repeat
    starts = []
    for part in _PART.finditer(pattern):
        if part["times"]:
            times = max(int(part["times"]), 1)
            size, last = size + last * (times - 1), last * times
        elif part[0] == "(":
            starts.append(size)
        elif part[0] == ")" and starts:
            last = size - starts.pop()
        else:
            size, last = size + 1, 1
        if size > _MOST_UNROLLED:
            break
    return size
