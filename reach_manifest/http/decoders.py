"""From a body's bytes to data, in each format that an API may answer in."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.media import (
    EVENT_STREAM,
    declared_charset,
    is_json,
    is_json_lines,
    media_type,
)
from reach_manifest.documents import collector_paused

_MEDIA_TYPES = {
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "tsv",
    EVENT_STREAM: "sse",
    "text/xml": "xml",
    "application/xml": "xml",
}
_MARKUP = ("application/xhtml+xml", "image/svg+xml")  # their text and tags mix, in order
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""")
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"-?[\d.]+")
_LARGE_BYTES = 1_000_000
_UTF8 = "utf-8"


class Undecodable(Exception):
    """Why a body is not in its format, in words that can follow a colon."""


class TooManyValues(Undecodable):
    """A body within the limit on bytes would still take too much memory as data."""


def format_of(content_type: str) -> str | None:
    """The format that a Content-Type names, if it is one that becomes data."""
    kind = media_type(content_type)
    if is_json_lines(kind):
        return "ndjson"
    if is_json(kind):
        return "json"
    if kind.endswith("+xml") and kind not in _MARKUP:
        return "xml"
    return _MEDIA_TYPES.get(kind)


@dataclass(slots=True, kw_only=True, repr=False)
class Body:
    """An answer's bytes, and all that says how to read them. `faults` lists what was damaged."""

    raw: bytes
    content_type: str
    limits: Limits
    charset: str | None = None  # the manifest's, which overrules the answer's own
    lists: Collection[str] = ()  # the XML elements that are always a list
    faults: dict[str, None] = field(default_factory=dict)

    def decode(self, format: str) -> Any:
        if len(self.raw) < _LARGE_BYTES:
            return DECODERS[format](self)
        with collector_paused():
            return DECODERS[format](self)

    @property
    def label(self) -> str:
        """The declared charset. None is ever guessed."""
        if label := self.charset or declared_charset(self.content_type):
            return label
        found = _XML_DECLARATION.match(self.raw)
        return found[1].decode() if found else _UTF8

    def text(self) -> str:
        import webencodings

        label = self.label
        encoding = webencodings.lookup(label)
        if encoding is None and not self.raw.isascii():
            self.faults[f"Its charset, {label[:40]}, is unknown, so it was read as UTF-8."] = None
        # The standard reads GBK as its superset, which the library leaves to its caller.
        name = {"gbk": "gb18030"}.get(encoding.name, encoding.name) if encoding else _UTF8
        try:
            return str(webencodings.decode(self.raw, name, "strict")[0])
        except UnicodeError:
            fault = f"What is not valid {name} shows as \ufffd. The tool may need `charset`."
            self.faults[fault] = None
            return str(webencodings.decode(self.raw, name)[0])

    def check_size(self, depth: int, containers: int) -> None:
        if containers > self.limits.response_records:
            raise TooManyValues(f"it has over {self.limits.response_records:,} records and lists")
        if depth > self.limits.document_depth:
            raise Undecodable(f"it is nested over {self.limits.document_depth} levels deep")


def _json(body: Body) -> Any:
    if len(body.raw) > body.limits.document_depth:
        body.check_size(*jsondata.measure(body.raw, body.limits.document_depth))
    if body.label.lower() == _UTF8:  # then a large answer need never be held as text too
        try:
            return jsondata.loads(body.raw)
        except jsondata.DecodeError:
            pass
    return _lenient_json(body.text(), body)


def _lenient_json(text: str, body: Body) -> Any:
    """Also what real servers write and JSON forbids: NaN, raw line breaks and half an emoji."""

    def mend(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        whole = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if whole != value:
            body.faults["Half of a character, such as a cut emoji, shows as \ufffd."] = None
        return whole

    def constant(name: str) -> str:
        body.faults[f"{name} is no number in JSON, and is given as text."] = None
        return name

    try:
        data = json.loads(text, strict=False, parse_float=jsondata.number, parse_constant=constant)
        return jsondata.to_json(data, convert=mend, convert_key=mend)
    except (ValueError, RecursionError) as error:
        raise Undecodable(str(error)) from None


def _json_text(text: str, body: Body) -> Any:
    try:
        return jsondata.loads(text)
    except jsondata.DecodeError:
        return _lenient_json(text, body)


def _ndjson(body: Body) -> list[Any]:
    body.check_size(*jsondata.measure(body.raw, body.limits.document_depth))
    rows = []
    for number, line in enumerate(body.text().split("\n"), 1):
        try:
            if line := line.strip(" \t\r\x1e"):
                rows.append(_json_text(line, body))
        except Undecodable:
            raise Undecodable(f"line {number} is not JSON") from None
    return rows


def _table(body: Body, usual: str) -> list[dict[str, str]]:
    """Rows of text under the first line's names. That line also shows the separator."""
    text = body.text()
    body.check_size(0, text.count("\n"))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    heading = re.sub('"[^"]*"', "", text[:100_000].lstrip().partition("\n")[0])
    found = [separator for separator in _SEPARATORS if separator in heading and usual != "\t"]
    if len(found) > 1 and usual not in found:
        raise Undecodable(f"its first line could be separated by {' or '.join(map(repr, found))}")
    separator = found[0] if len(found) == 1 else usual
    # TSV has no quoting, but what spreadsheets save under that name does.
    is_quoted = separator != "\t" or '\t""' in text or '"\t' in text
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    lines = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, quoting=quoting, strict=True
    )
    try:
        names = _distinct(next(filter(None, lines), []))
        is_absent = "header=absent" in body.content_type.replace(" ", "").lower()
        if is_absent or all(map(_NUMBER.fullmatch, names)):
            raise Undecodable("it has no line of column names")
        # In a single column, an empty line is an empty cell.
        cells = (row or [""] for row in lines) if len(names) == 1 else filter(None, lines)
        return [dict(zip(names, row, strict=True)) for row in cells]
    except ValueError:
        cause = f"line {lines.line_num} does not have the {len(names)} cells of the first line"
        raise Undecodable(cause) from None
    except csv.Error as error:
        raise Undecodable(f"line {lines.line_num}: {error}") from None


def _distinct(names: list[str]) -> list[str]:
    """Column names, numbered where one repeats, so that no cell replaces another."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _xml(body: Body) -> Any:
    from xml.parsers.expat import ExpatError

    import xmltodict

    text = body.text().lstrip()
    body.check_size(0, text.count("<") // 2)
    parse = partial(xmltodict.parse, force_list=tuple(body.lists), disable_entities=True)
    try:
        levels = [*jsondata.levels(data := parse(text))]
        body.check_size(len(levels), 0)
        if any(_mixes_text_and_tags(value) for level in levels for value in level):
            return parse(_with_prose_as_text(text))
    except (ExpatError, ValueError) as error:
        raise Undecodable(str(error)) from None
    return data


def _mixes_text_and_tags(element: Any) -> bool:
    has_text = type(element) is dict and "#text" in element
    return has_text and any(key[0] not in "@#" for key in element)


def _with_prose_as_text(xml: str) -> str:
    """Where text and tags mix, as in `Do <b>not</b> take`, their order must not be lost."""
    from xml.dom.expatbuilder import parseString
    from xml.dom.minidom import Text

    document = parseString(xml, namespaces=False)
    for element in document.getElementsByTagName("*"):
        parts = element.childNodes
        has_text = any(isinstance(part, Text) and part.data.strip() for part in parts)
        if has_text and not all(isinstance(part, Text) for part in parts):
            parts[:] = [document.createTextNode("".join(part.toxml() for part in parts))]
    return document.toxml()


def _sse(body: Body) -> list[dict[str, Any]]:
    """A record for each event. Its `data` is parsed where it is a JSON object or list."""
    import httpx
    from httpx_sse import EventSource

    text = body.text()
    body.check_size(*jsondata.measure(body.raw, body.limits.document_depth))
    if not text.endswith(("\n\n", "\r\n\r\n", "\r\r")):
        body.faults["The stream's last event may be unfinished."] = None
        text += "\n\n"
    stream = httpx.Response(200, headers={"content-type": EVENT_STREAM}, text=text)
    events = []
    for sent in EventSource(stream).iter_sse():
        event: dict[str, Any] = {"event": sent.event, "data": sent.data}
        if sent.data.startswith(("{", "[")):
            with suppress(Undecodable):
                event["data"] = _json_text(sent.data, body)
        if sent.id:
            event["id"] = sent.id
        if sent.data or sent.event != "message":  # and not a comment that keeps the line open
            events.append(event)
    return events


DECODERS: dict[str, Callable[[Body], Any]] = {
    "json": _json,
    "ndjson": _ndjson,
    "csv": lambda body: _table(body, ","),
    "tsv": lambda body: _table(body, "\t"),
    "xml": _xml,
    "sse": _sse,
    "text": Body.text,
}
