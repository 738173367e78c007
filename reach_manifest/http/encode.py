"""Encode values for the wire: parameters by OpenAPI's table of styles, and bodies by media type."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import Exact
from reach_manifest.core.media import FORM, JSON, charset_of, is_json, is_json_lines, media_type
from reach_manifest.core.result import Failure
from reach_manifest.core.tool import Param
from reach_manifest.http.files import File

Escape = Callable[[str], str]

escape: Escape = partial(quote, safe="")
# allowReserved, short of the characters that would end a value or change its meaning.
escape_lightly: Escape = partial(quote, safe="/:?@!$'()*,;=[]")


class Unsendable(Exception):
    """The value cannot be spelled so that the API would read it back."""


@dataclass(frozen=True, slots=True)
class Style:
    named: bool = True  # each piece is `name=value`
    delimiter: str = ","  # between the items of one piece
    explodes: bool = False  # unless the parameter says otherwise
    prefix: str = ""
    separator: str = "&"  # between pieces


# For p = [a, b], not exploded and exploded:
STYLES = {
    "simple": Style(named=False, separator=","),  # a,b
    "label": Style(named=False, prefix=".", separator="."),  # .a,b     .a.b
    "matrix": Style(prefix=";", separator=";"),  # ;p=a,b   ;p=a;p=b
    "form": Style(explodes=True),  # p=a,b    p=a&p=b
    "spaceDelimited": Style(delimiter=" "),
    "pipeDelimited": Style(delimiter="|"),
    "tabDelimited": Style(delimiter="\t"),
    "cookie": Style(explodes=True, separator="; "),
}


def encode_styled(name: str, value: Any, style: str, explode: bool | None, escaped: Escape) -> str:
    found = styled_pieces(name, value, style, explode, escaped)
    rule = STYLES.get(style, STYLES["form"])
    if style == "matrix":
        found = [piece.removesuffix("=") for piece in found]
    return rule.prefix + rule.separator.join(found)


def styled_pieces(
    name: str, value: Any, style: str, explode: bool | None, escaped: Escape
) -> list[str]:
    if style == "deepObject":
        return [f"{escaped(key)}={escaped(text)}" for key, text in bracketed(name, value)]
    rule = STYLES[style]
    label = f"{escaped(name)}=" if rule.named and name else ""
    if not isinstance(value, list | dict):
        return [label + escaped(scalar(value))]
    if rule.explodes if explode is None else explode:
        if isinstance(value, list):
            return [label + escaped(scalar(item)) for item in value]
        escaped_key = escape if escaped is escape_lightly else escaped  # a key's `=` would end it
        return [
            f"{escaped_key(key)}={escaped(scalar(item))}"
            for key, held in value.items()
            for item in (held if isinstance(held, list) else [held])
            if item is not None
        ]
    flat = value if isinstance(value, list) else [part for pair in value.items() for part in pair]
    items = [escaped(scalar(item)) for item in flat]
    delimiter = "," if rule.delimiter == "," else escaped(rule.delimiter)
    if any(delimiter in item for item in items):
        raise Unsendable("has an item with the character that separates the items")
    return [label + delimiter.join(items)]


def with_inner_lists_joined(value: Any, schema: Any) -> Any:
    """Spell each list inside a list as text, where its schema has a `delimiter`."""
    if not (isinstance(value, list) and isinstance(schema, dict)):
        return value
    items = [with_inner_lists_joined(item, schema.get("items")) for item in value]
    if "delimiter" not in schema:
        return items
    texts = [scalar(item) for item in items]
    if any(schema["delimiter"] in text for text in texts):
        raise Unsendable("has an item with the character that separates the items")
    return str(schema["delimiter"]).join(texts)


def bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """`items[0][price]=5`, as Stripe, Rails and PHP read it."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from bracketed(f"{name}[{key}]", item)
    else:
        yield name, scalar(value)


def scalar(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and not isinstance(value, Exact) and "e" in repr(value):
        from decimal import Decimal

        return format(Decimal(repr(value)), "f")  # few servers read 1e-07
    return jsondata.as_text(value)


Fields = Mapping[str, Param]  # how each top-level field is spelled, by its name on the wire
Encoded = tuple[bytes, str]  # the body and its content type
Part = tuple[str | None, bytes, str | None]  # file name, content and type; text has no file name


def encode_body(value: Any, content_type: str, fields: Fields) -> Encoded:
    kind = media_type(content_type)
    if is_json(kind) and not isinstance(value, File):
        return jsondata.encode(value), content_type
    if kind == FORM and isinstance(value, dict):
        return _form(value, fields).encode(), content_type
    if kind.startswith("multipart/"):
        return _multipart(value, content_type, fields)
    return _raw(value, content_type)


def place(body: dict[str, Any], wire: str, value: Any) -> None:
    """Set a field, or what a JSON Pointer names. What is on the way is copied, never changed."""
    if not wire.startswith("/"):
        body[wire] = value
        return
    steps = [jsondata.pointer_key(step) for step in wire[1:].split("/")]
    body[steps[0]] = _with(body.get(steps[0]), steps[1:], value)


def _with(holder: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if re.fullmatch(r"[0-9]{1,2}|-", step) and not isinstance(holder, dict):
        items = list(holder) if isinstance(holder, list) else []
        index = len(items) if step == "-" else int(step)
        items += [None] * (index + 1 - len(items))
        items[index] = _with(items[index], rest, value)
        return items
    fields = holder if isinstance(holder, dict) else {}
    return fields | {step: _with(fields.get(step), rest, value)}


def _form(value: dict[str, Any], fields: Fields) -> str:
    pieces = []
    for name, item in value.items():
        field = fields.get(name)
        if field and field.content_type:
            item = serialised(item, field.content_type)
        style, explode = (field.style, field.explode) if field else (None, None)
        usual = "deepObject" if _nests(item) and explode is None else "form"
        pieces += form_pieces(name, item, style or usual, explode)
    return "&".join(pieces)


def form_pieces(name: str, value: Any, style: str, explode: bool | None) -> list[str]:
    if style == "reserved":
        return styled_pieces(name, value, "form", explode, escape_lightly)
    return styled_pieces(name, value, style, explode, escape)


def serialised(value: Any, content_type: str) -> str:
    """A parameter that travels as a media type of its own."""
    if is_json(kind := media_type(content_type)):
        return jsondata.dumps(value)
    return _form(value, {}) if kind == FORM and isinstance(value, dict) else scalar(value)


def _nests(value: Any) -> bool:
    items = value if isinstance(value, list) else ()
    return isinstance(value, dict) or any(isinstance(item, dict | list) for item in items)


def _multipart(value: Any, content_type: str, fields: Fields) -> Encoded:
    if not isinstance(value, dict):
        raise Unsendable("must be an object, to be sent as multipart")
    parts = [
        (name, part) for name, item in value.items() for part in _parts(item, fields.get(name))
    ]
    if not parts:
        return b"--none--\r\n", f"{media_type(content_type)}; boundary=none"
    encoded = httpx.Request("POST", "http://multipart", files=parts)
    boundary = encoded.headers["content-type"].partition(";")[2]
    return encoded.read(), f"{media_type(content_type)};{boundary}"


def _parts(value: Any, field: Param | None) -> list[Part]:
    declared = field.content_type if field else None
    if isinstance(value, list) and _is_a_part_each(value, field):
        return [part for item in value for part in _parts(item, field)]
    if value is None:
        return []
    if isinstance(value, File):
        exact = declared and not {"*", ","} & set(declared)
        return [(value.name, value.content, declared if exact else value.content_type)]
    if isinstance(value, list) and field and not is_json(media_type(declared or "")):
        delimiter = STYLES.get(field.style or "", STYLES["form"]).delimiter
        return [(None, delimiter.join(map(scalar, value)).encode(), None)]
    declared = declared or (JSON if isinstance(value, dict) else None)
    return [(None, serialised(value, declared or "").encode(), declared)]


def _is_a_part_each(items: list[Any], field: Param | None) -> bool:
    if field is None or any(isinstance(item, File) for item in items):
        return True
    if is_json(media_type(field.content_type or "")):
        return False
    style = STYLES.get(field.style or "form")
    return style is None or (style.explodes if field.explode is None else field.explode)


def _raw(value: Any, content_type: str) -> Encoded:
    if isinstance(value, File):
        return value.content, value.content_type if "*" in content_type else content_type
    if "*" in content_type:
        content_type = "text/plain" if isinstance(value, str) else JSON
    if isinstance(value, list) and is_json_lines(content_type):
        return b"".join(jsondata.encode(line) + b"\n" for line in value), content_type
    try:
        return scalar(value).encode(charset_of(content_type)), content_type
    except UnicodeError as error:
        raise Unsendable(f"has a character that {charset_of(content_type)} lacks") from error


_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def header_value(name: str, value: str) -> str:
    if _CONTROL.search(value) or not _HEADER_NAME.fullmatch(name):
        message = f"The header {name!r} cannot hold a line break or another control character."
        raise Failure("invalid_arguments", message)
    return value.strip(" \t")
