"""A schema in words, for a parameter's description and for the refusal of a value."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from reach_manifest.core.jsondata import as_text, dumps
from reach_manifest.core.schema import meaning
from reach_manifest.core.text import clip, echo, first_few
from reach_manifest.core.tool import Schema
from reach_manifest.schema.formats import takes_words, time_format
from reach_manifest.schema.shape import Shape

HIDDEN = "[hidden]"  # in place of a password

_EXAMPLE_CHARS = 300
_MOST_LISTED = 30
_SENTENCE_ENDS = (*".!?;:…。！？；：", '."', ".)")
_TYPES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
# Each keyword as a clause. A description makes a sentence of it, and a refusal lists several.
_CLAUSES = {
    "unit": "unit: {}",
    "format": "format: {}",
    "minimum": "min {}",
    "exclusiveMinimum": "above {}",
    "maximum": "max {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "min length {}",
    "maxLength": "max length {}",
    "pattern": "must match /{}/",
    "minItems": "min items {}",
    "maxItems": "max items {}",
    "uniqueItems": "no duplicates",
    "contains": "an item must fit {}",
    "minContains": "min {} such items",
    "maxContains": "max {} such items",
    "required": "required fields {}",
    "minProperties": "min fields {}",
    "maxProperties": "max fields {}",
    "propertyNames": "field names must fit {}",
    "not": "must not fit {}",
    "default": "default: {}",
}
# Layouts and not sample values, since a model that is unsure copies a sample.
_FORMATS = {
    "date": "date, YYYY-MM-DD",
    "date-time": "date-time, YYYY-MM-DDThh:mm:ssZ or with an offset",
    "time": "time, hh:mm:ss, with an offset if it has one",
    "duration": "ISO 8601 duration, PnDTnHnM",
    "email": "one email address, without a name",
    "byte": "base64",
    "binary": "a file's name, not its content",
    "country-code": "ISO 3166 alpha-2 code, or the country's name",
    "currency-code": "ISO 4217 code, or the currency's name",
    "language-tag": "BCP 47 tag, or the language's name",
    "time-zone": "IANA time zone",
}
_IN_WORDS = {
    "date": "a date in plain words, or an exact date",
    "date-time": "a date or time in plain words, or an exact timestamp",
}
# The words with which an author gives a keyword's value, as in "defaults to 30" and "(max 100)".
_LEAD_INS = {
    "default": r"defaults?|默认值?",
    "minimum": r"min|minimum|at least|最[小少]值?",
    "maximum": r"max|maximum|at most|最[大多]值?",
    "unit": r"in|单位",
}
_LINK = r"""(?: value)?(?: is| to| of|[.:：为是])? ?[`'"]?"""
_VALUE_END = re.compile(r"s?(?![\w-]|[.,]\d)", re.ASCII)


def describe(schema: Schema, said: Collection[str], advice: str = "") -> str:
    """The description, the enum's meanings, the keywords in `said`, the advice, and an example.

    What the description already says is not said again.
    """
    text = schema.get("description", "").strip() or schema.get("title", "")
    sentences = ["Deprecated." if schema.get("deprecated") else "", text]
    if "meanings" in schema:
        sentences.append(_meanings(schema))
    sentences += [say(key, schema[key]) for key in said if not _states(text, key, schema[key])]
    sentences.append(advice)
    if "examples" in schema:
        sentences.append(_example(schema, text))
    return join(*sentences)


@lru_cache(maxsize=256)  # most refusals are of a union's other branches, and never shown
def wanted(shape: Shape, depth: int = 2, *, in_words: bool = False) -> str:
    """What a shape takes, as in `an integer (min 1, max 50)`, down to `depth` levels.

    `in_words` says that the model was asked for dates in words, and must not now be sent to work
    one out.
    """
    keywords = shape.keywords
    if in_words and takes_words(keywords):
        return _IN_WORDS[time_format(keywords) or ""]
    if shape.branches and depth:
        forms = dict.fromkeys(
            wanted(branch, depth - 1, in_words=in_words) for branch in shape.branches
        )
        return echo(" or ".join(forms), 600)
    if shape.options and not shape.secret:
        options = listed(_option(shape, option) for option in shape.options)
        return f"one of {options}" if len(shape.options) > 1 else options
    noun = " or ".join(_TYPES[name] for name in shape.types) or "a value"
    clauses = [
        echo(_clause(key, keywords[key]), 200)
        for key in _CLAUSES
        if key != "default" and keywords.get(key, False) is not False and keywords[key] != []
    ]
    if "items" in keywords and "prefixItems" not in keywords and depth:
        clauses.append(f"each item {wanted(shape.item(0), depth - 1, in_words=in_words)}")
    return f"{noun} ({', '.join(clauses)})" if clauses else noun


def say(keyword: str, value: Any) -> str:
    """A keyword as a sentence."""
    if keyword not in _CLAUSES:
        return say_raw(keyword, value)
    clause = _clause(keyword, value)
    return f"{clause[0].upper()}{clause[1:]}."


def say_raw(keyword: str, value: Any) -> str:
    """A keyword as JSON Schema, which models read well enough for the rare ones."""
    return f"Must satisfy {dumps({keyword: value})}."


def join(*sentences: str) -> str:
    """Add each sentence to those before it, unless they already say it."""
    text = ""
    for sentence in sentences:
        if not text:
            text = sentence
        elif sentence not in text:
            text += f" {sentence}" if text.endswith(_SENTENCE_ENDS) else f". {sentence}"
    return text


def quoted(value: object) -> str:
    """A value as JSON that is short and safe to repeat in a message."""
    return echo(dumps(value), 80)


def listed(words: Iterable[str]) -> str:
    """The first few of some words, and a count of the rest."""
    return first_few(list(words), _MOST_LISTED)


def literal(value: Any) -> str:
    """A value without quotes, unless it would be hard to see without them."""
    text = as_text(value)
    return text if text and text == text.strip() else dumps(value)


def _clause(keyword: str, value: Any) -> str:
    if keyword == "format":
        value = _FORMATS.get(value, value)
    return _CLAUSES[keyword].format(literal(value))


def _states(text: str, keyword: str, value: Any) -> bool:
    """Whether a description already gives a keyword's value."""
    if keyword == "format":
        return value in ("date", "date-time") and "yyyy-mm-dd" in text.lower()
    spelled = literal(value)
    if keyword not in _LEAD_INS or spelled not in text:
        return False
    return any(
        text.startswith(spelled, lead.end()) and _VALUE_END.match(text, lead.end() + len(spelled))
        for lead in re.finditer(rf"(?i)(?<![a-z])(?:{_LEAD_INS[keyword]}){_LINK}", text)
    )


def _option(shape: Shape, option: object) -> str:
    means = meaning(shape.keywords, option)
    return quoted(option) + (f" ({echo(means, 60)})" if means else "")


def _meanings(schema: Schema) -> str:
    meanings = [
        f"{literal(value)}: {text.removesuffix('.')}"
        for value in schema.get("enum") or schema["meanings"]
        if (text := meaning(schema, value).strip())
    ]
    return f"{'; '.join(meanings)}." if meanings else ""


def _example(schema: Schema, description: str) -> str:
    """The first example that is brief. It has no full stop, which a model might copy."""
    shown = [literal(value) for value in schema["examples"] if value is not None]
    if not shown or "enum" in schema or f"`{shown[0]}`" in description:
        return ""
    brief = next((text for text in shown if len(text) <= _EXAMPLE_CHARS), shown[0])
    return f"Example: {clip(brief, _EXAMPLE_CHARS, at_sentence=True)}"
