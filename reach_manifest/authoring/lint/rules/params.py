"""Parameters that a model would fill in badly."""

import re
from collections.abc import Iterator
from typing import Any

from reach_manifest.authoring.lint.rule import Finding, Shown, Subject, rule
from reach_manifest.authoring.lint.rules.tools import UNIT_WORD
from reach_manifest.core import schema as schemas
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.text import words
from reach_manifest.core.tool import Schema

# Each is matched against a name's words, joined by spaces.
_MOMENT = re.compile(
    r"\b(date|datetime|time|timestamp|since|until|deadline|birthday|\w+ed at)$|^date "
)
_MEASURE = re.compile(
    r"\b(weight|height|width|distance|radius|duration|timeout|interval|delay|ttl|speed"
    r"|temperature|price|amount|cost|fee|budget)$"
)
_RATE = re.compile(
    r"\b((interest|tax|vat|discount|growth|return|inflation|commission|fee|conversion|error|success"
    r"|failure|churn|annual|yearly|monthly|mortgage|dividend) rate|rate of (return|interest)"
    r")$"
)
_PAGE_SIZE = re.compile(r"^(limit|per page|page ?size|max results|top [kn]?|top|page limit)$")
_SYNTAX = re.compile(
    r"\b(cron|jql|cql|selector|expression|locale|time ?zone|(country|language) code)$"
)
_CODED = re.compile(
    r"\b(type|status|state|mode|kind|level|priority|category|role|gender|sex|flag)$"
)
_STANDARD = re.compile(
    r"(?i)lang|locale|culture|country|region|currency|unit|version|size|语言|国家|单位"
)

_MOMENT_IN_CHINESE = re.compile("(日期|时间)[。.]?$")
_MEASURE_IN_CHINESE = re.compile("重量|高度|距离|半径|时长|超时|速度|气温|价格|金额")
_RATE_IN_WORDS = re.compile(r"(?i)\b(interest|tax|discount|growth) rate|[利税费]率|折扣率|增长率")
_SAYS_THE_SCALE = re.compile(
    r"(?i)per ?cent|fraction|decimal|basis point|\b0 ?(-|to|and) ?1|0\.\d|[%‰]|百分|小数|基点"
)
_SHOWS_A_SAMPLE = re.compile(r"(?i)e\.g\.|example|such as|\blike\b|`|例如|比如|示例|[如例][:： ]")
_MOST_CODES = 20  # a longer list is a standard one, such as the provinces
_SAYS_WHAT_FITS = frozenset({"type", "enum", "const", "anyOf", "oneOf", "allOf", "properties"})


@rule(
    "undescribed-param",
    "warning",
    within="params",
    example="""
    - buyer: {type: string}
    + buyer: {type: string, description: The buyer's user name.}
    """,
)
def undescribed_param(subject: Subject) -> Iterator[Finding]:
    """A parameter has no description. A `unit`, or an enum with meanings, may speak for itself."""
    for param in subject.shown:
        is_described = param.description.upper() not in ("", "TODO", "TBD")
        if not (is_described or param.schema.keys() & {"unit", "meanings", "const"}):
            yield _on(param, "has no description. Say what it means, or where to find its value.")


@rule(
    "missing-type",
    "warning",
    within="params",
    example="""
    - paid: {description: Only paid orders.}
    + paid: {type: boolean, description: Only paid orders.}
    """,
)
def missing_type(subject: Subject) -> Iterator[Finding]:
    """A parameter has no `type`, so nothing that a model sends is repaired or refused."""
    faulty = {found.path[:-1] for found in subject.manifest.diagnostics}  # a bad `type` is dropped
    for param in subject.shown:
        if param.path in faulty:
            continue
        if _SAYS_WHAT_FITS.isdisjoint(param.schema):
            yield _on(param, "takes any value. Give it a `type`.")
        elif "array" in schemas.types(param.schema) and _lacks(param, "items", "prefixItems"):
            yield _on(param, "takes a list of anything. Add `items`, such as {type: string}.")


@rule(
    "missing-format",
    "warning",
    within="params",
    example="""
    - since: {type: string, description: The first day.}
    + since: {type: string, format: date, description: The first day.}
    """,
)
def missing_format(subject: Subject) -> Iterator[Finding]:
    """A date or a time has no `format`, so "tomorrow" would be sent as it is."""
    for param in _of_type(subject, "string"):
        is_moment = _is_named(param, _MOMENT) or _MOMENT_IN_CHINESE.search(param.description)
        if is_moment and _lacks(param, "format", "pattern", "examples"):
            fix = "Add `format: date` or `date-time`, and `wire_format` if the API wants no ISO."
            yield _on(param, f"looks like a date. {fix}")


@rule(
    "missing-unit",
    "warning",
    within="params",
    example="""
    - max_weight: {type: number, description: The heaviest parcel to list.}
    + max_weight: {type: number, unit: kg, description: The heaviest parcel to list.}
    """,
)
def missing_unit(subject: Subject) -> Iterator[Finding]:
    """A measure has no unit, in `unit` or in words. Seconds or milliseconds? Yuan or fen?"""
    for param in _of_type(subject, "number", "integer"):
        is_measure = _is_named(param, _MEASURE) or _MEASURE_IN_CHINESE.search(param.description)
        said = f"{' '.join(words(param.name))} {param.description}"
        is_ratio = param.schema.get("maximum", 3) <= 2  # such as a model's temperature
        if is_measure and _lacks(param, "unit") and not (UNIT_WORD.search(said) or is_ratio):
            yield _on(param, "has no unit. Add `unit`, and a value in another one is converted.")


@rule(
    "missing-scale",
    "warning",
    within="params",
    example="""
    - tax_rate: {type: number, description: The rate of tax.}
    + tax_rate: {type: number, unit: percent, description: The rate of tax.}
    """,
)
def missing_scale(subject: Subject) -> Iterator[Finding]:
    """A rate could be a percentage or a fraction, and a model sends 5 where 0.05 is wanted."""
    for param in _of_type(subject, "number"):
        is_rate = _is_named(param, _RATE) or _RATE_IN_WORDS.search(param.description)
        is_bounded = param.schema.get("maximum", param.schema.get("exclusiveMaximum")) in (1, 100)
        is_told = _SAYS_THE_SCALE.search(f"{param.name} {param.description}")
        if is_rate and _lacks(param, "unit") and not (is_bounded or is_told):
            fix = "Add `unit: percent`, or `maximum: 1` and the word fraction."
            yield _on(param, f"could be a percentage or a fraction. {fix}")


@rule(
    "missing-range",
    "warning",
    within="params",
    example="""
    - limit: {type: integer, description: The most orders to list.}
    + limit: {type: integer, minimum: 1, maximum: 50, description: The most orders to list.}
    """,
)
def missing_range(subject: Subject) -> Iterator[Finding]:
    """A page size has no upper bound. A model asks for 1,000, and takes the 50 it gets for all."""
    for param in _of_type(subject, "number", "integer"):
        is_unbounded = _is_named(param, _PAGE_SIZE) and _lacks(param, "maximum", "exclusiveMaximum")
        if is_unbounded and not re.search(r"\d\d", param.description):
            yield _on(param, "has no upper bound. Add the API's own as `maximum`.")


@rule(
    "missing-example",
    "warning",
    within="params",
    example="""
    - sku: {type: string, pattern: "^[A-Z]{3}-[0-9]+$", description: The item.}
    + sku: {type: string, pattern: "^[A-Z]{3}-[0-9]+$", description: The item., examples: [TEA-1]}
    """,
)
def missing_example(subject: Subject) -> Iterator[Finding]:
    """Text with a syntax of its own has no example. Models copy one better than they read one."""
    for param in _of_type(subject, "string"):
        has_syntax = "pattern" in param.schema or _is_named(param, _SYNTAX)
        is_bare = has_syntax and _lacks(param, "examples", "default", "server_default", "format")
        if is_bare and not _SHOWS_A_SAMPLE.search(param.description):
            yield _on(param, "has a syntax of its own. Show a value in `examples`.")


@rule(
    "cryptic-enum",
    "warning",
    within="params",
    example="""
    - status: {type: integer, description: 订单状态, enum: [1, 2]}
    + status: {type: integer, description: 订单状态, enum: {1: 已支付, 2: 已发货}}
    """,
)
def cryptic_enum(subject: Subject) -> Iterator[Finding]:
    """An enum's values are codes, and nothing says what they mean."""
    for param in subject.shown:
        for path, node in schemas.walk(param.schema, param.path):
            if "enum" not in node or not 1 < len(node["enum"]) <= _MOST_CODES or "unit" in node:
                continue
            name = path[-1] if path[-2] == "properties" else param.name
            about = f"{node.get('description', '')} {param.description}"
            codes = [
                v for v in node["enum"] if _is_code(v, str(name)) and not _is_told(v, node, about)
            ]
            if 2 * len(codes) > len(node["enum"]) and not _STANDARD.search(f"{name} {about}"):
                advice = "Write `enum` as a map from value to meaning."
                yield Finding((*path, "enum"), f"What does `{codes[0]}` mean? {advice}")


def _is_code(value: Any, name: str) -> bool:
    """A number is one only under a name such as `status`; under `year` it means itself."""
    text = as_text(value)
    if text.isdigit():
        return len(text) != 3 and bool(_CODED.search(" ".join(words(name))))  # 404 is well known
    is_word = text.lower() in ("on", "no", "up", "in", "or", "id", "ok", "me", "to", "eq", "ne")
    return bool(re.fullmatch(r"[A-Za-z]{1,2}|[A-Z]{1,2}[_-]?\d{1,3}", text)) and not is_word


def _is_told(value: Any, node: Schema, about: str) -> bool:
    mention = rf"(?<![A-Za-z0-9]){re.escape(as_text(value))}(?![A-Za-z0-9])"
    return bool(schemas.meaning(node, value) or re.search(mention, about))


def _of_type(subject: Subject, *types: str) -> Iterator[Shown]:
    return (param for param in subject.shown if {*types} & {*schemas.types(param.schema)})


def _is_named(param: Shown, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(" ".join(words(param.name))))


def _lacks(param: Shown, *keywords: str) -> bool:
    return param.schema.keys().isdisjoint({*keywords, "enum", "const"})


def _on(param: Shown, fault: str) -> Finding:
    return Finding(param.path, f"`{param.name}` {fault}", at_key=True)
