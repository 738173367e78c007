"""The words that a model reads: descriptions, and keywords spelled out as sentences."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import as_text, dumps
from reach_manifest.core.schema import meaning
from reach_manifest.core.text import clip, echo, first_few
from reach_manifest.core.tool import Schema
from reach_manifest.schema.shape import Shape

_EXAMPLE_CHARS = 300
_SENTENCE_ENDS = (*".!?;:…。！？；：", '."', ".)")
_FORMATS = {
    "date": "Format: date, YYYY-MM-DD.",
    "date-time": "Format: date-time, YYYY-MM-DDThh:mm:ssZ or with an offset.",
    "time": "Format: time, hh:mm:ss, with an offset if it has one.",
    "duration": "Format: ISO 8601 duration, such as PT1H30M.",
    "byte": "Format: base64.",
    "binary": "Give the name of a file, not its content.",
}
_SENTENCES: dict[str, Callable[[Any], str]] = {
    "format": lambda name: _FORMATS.get(name, f"Format: {name}."),
    "unit": "Unit: {}.".format,
    "minimum": "Min {}.".format,
    "maximum": "Max {}.".format,
    "exclusiveMinimum": "Above {}.".format,
    "exclusiveMaximum": "Below {}.".format,
    "minLength": "Min length {}.".format,
    "maxLength": "Max length {}.".format,
    "minItems": "Min items {}.".format,
    "maxItems": "Max items {}.".format,
    "minProperties": "Min fields {}.".format,
    "maxProperties": "Max fields {}.".format,
    "uniqueItems": lambda _: "No duplicates.",
    "pattern": "Must match /{}/.".format,
    "default": lambda value: f"Default: {_literal(value)}.",
}


def join(*sentences: str) -> str:
    """Add each sentence to those before it, unless they already say it."""
    text = ""
    for sentence in sentences:
        if not text:
            text = sentence
        elif sentence not in text:
            text += f" {sentence}" if text.endswith(_SENTENCE_ENDS) else f". {sentence}"
    return text


def say(keyword: str, value: Any) -> str:
    spell = _SENTENCES.get(keyword)
    return spell(value) if spell else say_raw(keyword, value)


def say_raw(keyword: str, value: Any) -> str:
    """A keyword as JSON Schema, which models read well enough for the rare ones."""
    return f"Must satisfy {dumps({keyword: value})}."


def describe(schema: Schema, said: Collection[str]) -> str:
    """The description, then the enum's meanings, the keywords in `said`, and an example."""
    text = schema.get("description", "").strip() or schema.get("title", "")
    sentences = ["Deprecated." if schema.get("deprecated") else "", text]
    if "meanings" in schema:
        sentences.append(_meanings(schema))
    sentences += [say(keyword, schema[keyword]) for keyword in said]
    if "examples" in schema:
        sentences.append(_example(schema))
    return join(*sentences)


def _meanings(schema: Schema) -> str:
    meanings = [
        f"{_literal(value)}: {text.removesuffix('.')}"
        for value in schema.get("enum") or schema["meanings"]
        if (text := meaning(schema, value).strip())
    ]
    return f"{'; '.join(meanings)}." if meanings else ""


def _example(schema: Schema) -> str:
    """The first example that is brief. It has no full stop, which a model might copy."""
    shown = [_literal(value) for value in schema["examples"] if value is not None]
    if not shown:
        return ""
    brief = next((text for text in shown if len(text) <= _EXAMPLE_CHARS), shown[0])
    return f"Example: {clip(brief, _EXAMPLE_CHARS, at_sentence=True)}"


def _literal(value: Any) -> str:
    text = as_text(value)
    return text if text and text == text.strip() else dumps(value)


HIDDEN = "[hidden]"

_MOST_LISTED = 30
_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_CONSTRAINTS = {
    "unit": "in {}",
    "format": "in the format {}",
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "of length {} or more",
    "maxLength": "of length {} or less",
    "pattern": "matching {}",
    "minItems": "of length {} or more",
    "maxItems": "of length {} or less",
    "uniqueItems": "without repeats",
    "contains": "with an item that fits {}",
    "minContains": "with {} or more such items",
    "maxContains": "with {} or fewer such items",
    "required": "with the keys {}",
    "minProperties": "with {} or more keys",
    "maxProperties": "with {} or fewer keys",
    "propertyNames": "with keys that fit {}",
    "not": "that does not fit {}",
}
# What to call a string of each format, and a stock example.
_FORMAT_NOUNS = {
    "date": ("a date", "2025-08-31"),
    "date-time": ("a date and time", "2025-08-31T15:30:00+08:00"),
    "time": ("a time of day", "15:30:00"),
    "duration": ("a duration", "PT1H30M"),
    "email": ("an email address", "name@example.com"),
    "uri": ("a URL", "https://example.com/page"),
    "uuid": ("a UUID", "123e4567-e89b-42d3-a456-426614174000"),
    "hostname": ("a host name", "example.com"),
    "ipv4": ("an IPv4 address", "192.0.2.1"),
    "ipv6": ("an IPv6 address", "2001:db8::1"),
}


def quoted(value: object) -> str:
    return echo(jsondata.dumps(value), 80)


def listed(words: Iterable[str]) -> str:
    return first_few(list(words), _MOST_LISTED)


@lru_cache(maxsize=256)  # most refusals are of a union's other branches, and never shown
def wanted(shape: Shape) -> str:
    """As in `an integer, at least 1, such as 10`."""
    forms = _forms(shape, depth=2)
    if shape.options or shape.secret:
        return forms
    for example in _examples(shape):
        if shape.accepts(example):
            return f"{forms}, such as {quoted(example)}"
    return forms


def _forms(shape: Shape, depth: int) -> str:
    keywords = dict(shape.keywords)
    if shape.branches and depth:
        forms = dict.fromkeys(_forms(branch, depth - 1) for branch in shape.branches)
        return echo(" or ".join(f"({form})" if "," in form else form for form in forms), 600)
    if shape.options and not shape.secret:
        options = listed(_option(shape, option) for option in shape.options)
        return f"one of {options}" if len(shape.options) > 1 else options
    nouns = dict(_NOUNS)
    if keywords.get("format") in _FORMAT_NOUNS:
        nouns["string"], _ = _FORMAT_NOUNS[keywords.pop("format")]
    noun = " or ".join(nouns[name] for name in shape.types) or "a value"
    clauses = [
        words.format(echo(jsondata.as_text(keywords[key]), 200))
        for key, words in _CONSTRAINTS.items()
        if keywords.get(key, False) is not False and keywords[key] != []
    ]
    if "items" in keywords and "prefixItems" not in keywords and depth:
        clauses.append(f"each item {_forms(shape.item(0), depth - 1)}")
    return ", ".join([noun, *clauses])


def _option(shape: Shape, option: object) -> str:
    means = meaning(shape.keywords, option)
    return quoted(option) + (f" ({echo(means, 60)})" if means else "")


def _examples(shape: Shape, depth: int = 2) -> Iterable[Any]:
    """Candidates, the author's first. Only a valid one is shown."""
    keywords = shape.keywords
    if isinstance(examples := keywords.get("examples"), list):
        yield from examples
    yield from (keywords[key] for key in ("default", "server_default") if key in keywords)
    yield from shape.options[:1]
    if keywords.get("format") in _FORMAT_NOUNS:
        yield _FORMAT_NOUNS[keywords["format"]][1]
    if {"integer", "number"} & set(shape.types):
        bounds = ("minimum", "maximum", "multipleOf")
        yield from (10, *(keywords[key] for key in bounds if key in keywords))
    if depth:
        for branch in shape.branches:
            yield from _examples(branch, depth - 1)
        if "array" in shape.types:
            yield from ([item] for item in _examples(shape.item(0), depth - 1))
