"""Infer what a schema leaves to its prose: dates, units, standard codes, and what an enum means.

An inference may help and must never block. So a format or a unit is marked `inferred`, which makes
it a hint for repair, and a list of codes becomes `aliases` unless the schema has an `enum` already.
Patterns are kept as text, for `re` to compile when a document first needs one.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from reach_manifest.core.jsondata import DataPath, as_text
from reach_manifest.core.schema import resolve, types
from reach_manifest.core.text import split_camel_case, squashed
from reach_manifest.core.tool import Schema
from reach_manifest.importers import Inference, Node, Warn, dates
from reach_manifest.importers.dates import Facts, Guess

# Quick looks, which spare most values the rules. Each lets through all that its rule could take.
_CLUES = "date|time|day|8601|3339|yy|unix|epoch|posix|1970|iso|y-m|日期|时间"
_CODE_CLUES = "3166|4217|bcp|iana|olson"
_UNIT_CLUES = r"sec|mil|minu|mins|hour|day|week|month|byte|met[er]|gram|\b[kcm][msg]|[^\x00-\x7f]"
_NAME_CLUES = (
    r"\b(since|until|till|before|after|from|to|start|begin|end|at|on|ts|dt|dob|deadline|due"
    r"|expir\w+|created|updated|modified|month)\b"
)
_TELLING_FORMAT = r"(?i)date|time|epoch|yy|iso|rfc|code|tag"
_PAST = r"\b(since|birth\w*|dob|(creat|updat|modifi|chang|clos|merg|delet|issu|complet)ed)\b"
_FUTURE = r"^(due|deadline|expir\w+|remind\w*)( (at|on|date|time))?$"

# Pint's name for each unit, and how prose and names write it.
_UNITS = {
    "millisecond": "milli-?seconds?|millis|msecs?|ms|毫秒",
    "second": "seconds?|secs?|秒",
    "minute": "minutes?|mins|分钟",
    "hour": "hours?|小时",
    "day": "days?|天",
    "week": "weeks",
    "month": "months",
    "byte": "bytes|字节",
    "kilometer": "kilomet(?:er|re)s|kms?|公里|千米",
    "centimeter": "centimet(?:er|re)s|cm|厘米",
    "millimeter": "millimet(?:er|re)s|mm|毫米",
    "meter": "met(?:er|re)s|米",
    "mile": "miles",
    "kilogram": "kilograms|kgs?|千克|公斤",
    "gram": "grams|克",
    "CNY": "元",
}
_UNIT = "|".join(_UNITS.values())
_SAYS_UNIT = (
    r"(?i)(?:\bin (?:whole )?|\b(?:number|amount) of |\bhow many |\bunits?: ?|[(（]|以"
    rf"|单位[是为:： ]*)({_UNIT})(?![a-z])(?!\s*(?:per\b|/|of (?:the|a) (?:week|month|year)))"
    rf"|({_UNIT})数"
)
_UNIT_NAME = (
    r"\b(milliseconds|millis|ms|seconds|secs?|minutes|mins|hours|days|bytes|km|meters|kg|grams)$"
)
# A format, with a pattern for the name and one for the prose.
_CODES = (
    ("country-code", "country|region|market", r"3166.{0,30}alpha.?2|(two|2).letter.{0,30}3166"),
    ("currency-code", "currency", r"iso.?4217"),
    ("language-tag", "lang|locale", r"bcp.?47"),
    ("time-zone", "zone|tz", r"\biana\b|olson"),
)
_OTHER_CODES = r"(?i)lower.?case|numeric|alpha.?3|comma|3166-2\b"

# An entry of a list in prose, up to its meaning: "* `d` - ", "1=", "0->", or the 0 of "0正常".
_ENTRY = (
    r"""(?:^[ \t]*[-*•+][ \t]+|(?<![A-Za-z0-9_./-]))[`'"*]{{0,3}}(?P<value>{})[`'"*]{{0,3}}"""
    r"(?:[ \t]*(?:[-=]>|→|[:：=–—]|表示|代表|为)[ \t]*|[ \t]+-+[ \t]+"
    r"|(?<=\d)[-.、]? ?(?=[一-鿿])|(?<=\d)-(?=[A-Za-z]))"
)
_MOST_VALUES = 100
_LONGEST_ALIAS = 30
_LONGEST_PROSE = 4_000


def infer_values(tools: Node, shared: Node, warn: Warn, *, is_on: bool) -> list[Inference]:
    """Add hints to the parameters and shared schemas of a manifest, in place.

    Even when inference is off, prose that contradicts a declared format is warned about.
    """
    reader = _Reader(shared, warn, is_on)
    for tool_name, tool in tools.items():
        is_read = tool["http"].startswith("GET ")
        for name, param in tool.get("params", {}).items():
            if "value" not in param:
                reader.visit_param(param, ("tools", tool_name, "params", name), is_read)
    for name, schema in reader.shared.items():
        reader.visit(schema, ("schemas", name), _Holder("", (), is_read=False))
    return reader.found


class _Holder(NamedTuple):
    """What a value takes over from the parameter or the field that holds it."""

    name: str
    outer: tuple[Schema, ...]  # the lists and unions around it, which may describe it
    is_read: bool


class _Reader:
    def __init__(self, shared: Mapping[str, Schema], warn: Warn, is_on: bool) -> None:
        self.shared = shared
        self.found: list[Inference] = []
        self._warn = warn
        self._warnings = 0
        self._is_on = is_on
        self._plain: dict[tuple[str, bool], Schema] = {}

    def visit_param(self, param: Schema, path: DataPath, is_read: bool) -> None:
        """As `visit`. One that a thousand tools share, and that gains nothing, is read once."""
        name = param.get("wire", path[-1])
        if self._plain.get((name, is_read)) != param:
            before = len(self.found), self._warnings
            self.visit(param, path, _Holder(name, (), is_read))
            if (len(self.found), self._warnings) == before:
                self._plain[name, is_read] = param

    def visit(self, node: Any, path: DataPath, holder: _Holder) -> None:
        if not isinstance(node, dict):
            return
        if "properties" in node:
            for name, field in node["properties"].items():
                self.visit(field, (*path, "properties", name), _Holder(name, (), holder.is_read))
        elif "items" in node:
            self.visit(
                node["items"], (*path, "items"), holder._replace(outer=(*holder.outer, node))
            )
        elif "anyOf" in node or "allOf" in node:
            self._branches(node, path, holder)
        elif "inferred" not in node:
            self._scalar(node, path, holder)

    def _branches(self, node: Schema, path: DataPath, holder: _Holder) -> None:
        """What is said of a union is said of its only branch that is not null, and of no other."""
        key = "anyOf" if "anyOf" in node else "allOf"
        if sum(branch != {"type": "null"} for branch in node[key]) == 1:
            holder = holder._replace(outer=(*holder.outer, node))
        else:
            holder = _Holder("", (), holder.is_read)
        for index, branch in enumerate(node[key]):
            self.visit(branch, (*path, key, index), holder)

    def _scalar(self, node: Schema, path: DataPath, holder: _Holder) -> None:
        schema = resolve(node, self.shared) if "$ref" in node else node
        kinds = types(schema)
        if "enum" in schema:
            if self._is_on and "enum" in node and "meanings" not in node:
                self._explain_enum(node, path, holder)
            return
        if not ("string" in kinds or "integer" in kinds or "number" in kinds):
            return
        description, samples = schema.get("description", ""), dates.samples_of(schema)
        for outer in holder.outer:
            description = f"{outer.get('description', '')}\n{description}"
            samples += dates.samples_of(outer)
        facts = Facts(_words(holder.name), description, schema.get("format", ""), samples)
        if facts.format in ("date", "date-time") and "string" in kinds:
            if "format" in node:
                self._check_format(node, path, facts)
        elif not self._is_on:
            if any(facts.format == name for name, *_ in _CODES):
                node.pop("format", None)  # no standard defines it, so the document cannot mean ours
        elif guess := _guess(facts, "string" in kinds):
            self._add(node, path, *guess)
        is_date = "wire_format" in node or schema.get("format") in ("date", "date-time")
        if self._is_on and is_date and "prefer" not in node:
            self._add_preference(node, path, facts, holder)

    def _check_format(self, node: Schema, path: DataPath, facts: Facts) -> None:
        if not (guess := dates.contradiction(facts)):
            return
        outcome = "Only the format counts."
        if self._is_on and guess.keys:
            outcome = "Both are accepted, and a date in words is sent in the latter way."
            node |= guess.keys
            self.found.append(Inference(path, "dates", guess.evidence))
        message = f"The format is `{facts.format}`, but {guess.evidence}. {outcome}"
        self._warn(path, "contradicted-format", message)
        self._warnings += 1

    def _add_preference(self, node: Schema, path: DataPath, facts: Facts, holder: _Holder) -> None:
        if said := re.search(_PAST, facts.name):
            side = "past"
        elif not holder.is_read and (said := re.search(_FUTURE, facts.name)):
            side = "future"
        else:
            return
        self._add(node, path, "", Guess({"prefer": side}, f"`{said[1]}` points to the {side}"))

    def _explain_enum(self, node: Schema, path: DataPath, holder: _Holder) -> None:
        """Move a list of meanings out of the prose, or a model would be shown it twice."""
        values = [as_text(value) for value in node["enum"] if value not in (None, "")]
        for owner in (node, *holder.outer):
            prose = owner.get("description", "")
            if len(values) > _MOST_VALUES or sum(value in prose for value in values) < 2:
                continue
            entries = _entries(prose, r"[\w.+-]{1,80}?", values)
            if 2 * len(entries) >= len(values) and entries:
                node["meanings"] = {entry.value: entry.meaning for entry in entries}
                owner["description"] = _without(prose, entries)
                if not owner["description"]:
                    del owner["description"]
                self.found.append(Inference(path, "enums", "the meanings are its description's"))
                return

    def _add(self, node: Schema, path: DataPath, kind: str, guess: Guess) -> None:
        # A model is not shown a hint, and the document's own format may be all that it has.
        if "inferred" in guess.keys and re.search(_TELLING_FORMAT, node.get("format", "")):
            node["description"] = f"{node.get('description', '')} Format: {node['format']}.".strip()
        node |= guess.keys
        self.found.append(Inference(path, kind, guess.evidence))


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", split_camel_case(name).lower()))


@lru_cache(maxsize=1024)
def _guess(facts: Facts, is_text: bool) -> tuple[str, Guess] | None:
    if facts.format in ("password", "binary", "byte", "uuid", "uri", "email", "time", "duration"):
        return None
    facts = facts._replace(description=facts.description[:_LONGEST_PROSE])
    said = f"{facts.name} {facts.format} {facts.description}".lower()
    has_clue = re.search(_CLUES, said) or re.search(_NAME_CLUES, facts.name)
    if has_clue and (guess := dates.moment(facts, is_text=is_text)):
        return "dates", guess
    if is_text and (facts.format or re.search(_CODE_CLUES, said)) and (guess := _code(facts, said)):
        return "standard codes", guess
    if not is_text and re.search(_UNIT_CLUES, said) and (guess := _unit(facts)):
        return "units", guess
    if guess := _aliases(facts.description, is_text):
        return "enums", guess
    return None


def _unit(facts: Facts) -> Guess | None:
    """Nothing if the prose names two units, as in "in miles or kilometers"."""
    if said := re.search(_SAYS_UNIT, facts.description):
        word, evidence = said[1] or said[2], f"it is described as `{said[0].strip('(（')}`"
        rest = facts.description[said.end() :]
        others = [match[1] or match[2] for match in re.finditer(_SAYS_UNIT, rest)]
        others += re.findall(rf"(?i)^,? (?:or|and) ({_UNIT})\b", rest)
    elif said := re.search(_UNIT_NAME, facts.name):
        word, evidence, others = said[1], "its name says so", []
    else:
        return None
    units = {_unit_named(each) for each in (word, *others)}
    return Guess({"unit": units.pop(), "inferred": True}, evidence) if len(units) == 1 else None


def _unit_named(word: str) -> str:
    return next(unit for unit, words in _UNITS.items() if re.fullmatch(f"(?i){words}", word))


def _code(facts: Facts, said: str) -> Guess | None:
    for name, named, described in _CODES:
        if squashed(facts.format) == squashed(name):
            evidence = f"its format is `{facts.format}`"
        elif re.search(named, facts.name) and (found := re.search(described, said)):
            evidence = f"it is described as {found[0].upper()}"
            # The API may insist on `usd`, which the standard writes as USD.
            is_lower = name != "language-tag" and any(map(str.islower, facts.samples))
            if is_lower or re.search(_OTHER_CODES, said):
                return None
        else:
            continue
        return Guess({"format": name, "inferred": True}, evidence)
    return None


def _aliases(prose: str, is_text: bool) -> Guess | None:
    """Numeric codes that only the prose lists. There may be others, so they make no `enum`."""
    if not ("1" in prose and ("0" in prose or "2" in prose)):
        return None
    entries = _entries(prose[:_LONGEST_PROSE], r"-?[0-9]{1,4}")
    names = [re.sub(r" ?[(（].*|[.。]$", "", entry.meaning) for entry in entries]
    aliases = {
        name: entry.value if is_text else int(entry.value)
        for name, entry in zip(names, entries, strict=True)
        if 0 < len(name) <= _LONGEST_ALIAS and not re.search(r"\d", name)
    }
    if len(aliases) < 2 or len(set(names)) < len(names):
        return None
    keys = {"aliases": aliases} | ({"inferred": True} if is_text else {})
    return Guess(keys, "the codes are its description's")


class _Entry(NamedTuple):
    value: str
    meaning: str
    start: int
    end: int


def _entries(prose: str, value_pattern: str, allowed: list[str] | None = None) -> list[_Entry]:
    """The values that some prose explains one after another. Nothing unless it is such a list."""
    if len(re.findall(r"[-:=]|[^\x00-\x7f]", prose)) < 2:
        return []
    heads = re.finditer(_ENTRY.format(value_pattern), prose, re.MULTILINE | re.ASCII)
    found = list(_with_meanings(prose, [h for h in heads if not allowed or h["value"] in allowed]))
    is_list = len(found) > 1 and len({entry.value for entry in found}) == len(found)
    return found if is_list and all(entry.meaning for entry in found) else []


def _with_meanings(prose: str, heads: list[re.Match[str]]) -> Iterator[_Entry]:
    """A meaning runs to the next entry. The last one ends with its line or its sentence."""
    for head, following in zip(heads, [*heads[1:], None], strict=False):
        words = prose[head.end() : following.start() if following else None]
        if not following:
            words = re.split(r"\n(?![a-z])", words)[0]
        if not following and prose[head.start() - 1 : head.start()] not in ("", "\n"):
            closers = "" if re.search("[(（]", words) else ")）\\]"
            words = re.split(rf"[;；。{closers}]|\.(?: |$)|[,，] ?(?=默认|[Dd]efault)", words)[0]
        meaning = " ".join(words.split()).rstrip(" ,，;；、|/*\\")
        meaning = re.sub(r",? (or|and)$", "", meaning)
        yield _Entry(head["value"], meaning, head.start(), head.end() + len(words))


def _without(prose: str, entries: list[_Entry]) -> str:
    """The prose before and after a list."""
    before, after = prose[: entries[0].start].rstrip(" :：,，\\*\n"), prose[entries[-1].end :]
    if before.endswith(("(", "（", "[")) and after.startswith((")", "）", "]")):
        before, after = before[:-1], after[1:]
    return "\n".join(filter(None, (before.strip(), after.lstrip(" .。;；,，\n"))))
