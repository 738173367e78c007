"""Read and write YAML 1.2.

Reading builds JSON data from libyaml's events, with no recursion, no tags, and a count of what
aliases expand to. Writing gives text that reads the same under YAML 1.1.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.text import echo
from reach_manifest.documents import mistakes
from reach_manifest.documents.json import Repeat
from reach_manifest.documents.scalars import BareKey, portable, read_scalar

_MERGE = BareKey("<<")
_ADVICE = {
    "found character that cannot start any token": "Indent with spaces, and quote such text.",
    "mapping values are not allowed in this context": "Quote text that contains `: `.",
    "invalid leading UTF-8 octet": "Save the file as UTF-8.",
    "invalid trailing UTF-8 octet": "Save the file as UTF-8.",
    "incomplete UTF-8 octet sequence": "Save the file as UTF-8.",
}
# libyaml reads JSON too, except for escaped surrogate pairs. A stand-in keeps the columns.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")

_TAG = "tag:yaml.org,2002:"
_ONE_LINE = 72  # the most characters of JSON that stay together in braces or brackets
_SPACED = ("tools", "schemas")  # their entries get a blank line between them


@dataclass(slots=True)
class _Open:
    """A mapping or a list that is still being filled."""

    items: Any
    anchor: str | None
    nodes_before: int
    key: str | None = None
    merged: Any = None


def load_yaml(raw: bytes, name: str, limits: Limits) -> tuple[Any, list[Repeat]]:
    """The data and its repeated keys. Raises `ManifestError` at the first fault of syntax."""
    try:
        return _build(yaml.CBaseLoader(raw), limits)
    except yaml.YAMLError as error:
        message, place = mistakes.other_text(raw) or _explained(raw, error)
        found = Diagnostic(rule="syntax", message=message, file=name, locate=lambda: place)
        raise ManifestError(found) from error


def _explained(raw: bytes, error: Any) -> mistakes.Slip:
    if isinstance(error, yaml.reader.ReaderError):
        message = f"Cannot read the text: {error.reason}. {_ADVICE.get(error.reason, '')}"
        return message.strip(), mistakes.place_after(raw[: error.position].decode("latin-1"))
    place = _place(error.problem_mark)
    words = f"{error.problem} {error.context or ''}".strip()
    message = f"{words[0].upper()}{words[1:]}. {_ADVICE.get(str(error.problem), '')}"
    return mistakes.yaml_slip(raw, place[0]) or (message.strip(), place)


def _place(mark: Any) -> tuple[int, int]:
    return mark.line + 1, mark.column + 1


def _build(parser: Any, limits: Limits) -> tuple[Any, list[Repeat]]:
    """Build the data from the parser's events, in one loop, since it runs for every scalar.

    Each branch either moves on, or leaves a finished `value` for the end to put in its place.
    """
    top = root = _Open([], None, 0)
    stack: list[_Open] = []
    anchors: dict[str, tuple[Any, int]] = {}
    repeats = []
    nodes = 0
    value: Any
    while event := parser.get_event():
        kind = type(event)
        wants_key = top.key is None and type(top.items) is dict
        if kind is yaml.ScalarEvent:
            text = event.value
            value = read_scalar(text) if event.implicit[0] else text
            nodes += 1
            if event.anchor:
                anchors[event.anchor] = value, 1
            if wants_key:
                if text in top.items:
                    place = _place(event.start_mark)
                    repeats.append(Repeat(top.items, text, top.items[text], place=place))
                if text[:1] in mistakes.ODD_STARTS and event.implicit[0]:
                    raise _refusal("a key starts with a space that does not indent", event)
                if text == _MERGE and event.implicit[0]:
                    top.key = _MERGE
                else:
                    top.key = text if value is text else BareKey(text)
                continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = top.items if top.merged is None else _merge(top, event)
            if top.anchor:
                anchors[top.anchor] = value, nodes - top.nodes_before
            top = stack.pop()
        elif kind is yaml.DocumentStartEvent and root.items:
            raise _refusal("a second document starts here; keep one in a file", event)
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif wants_key:
            raise _refusal('a key must be text; quote a value that starts with "{{"', event)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _refusal(f"*{event.anchor} names no anchor that is complete here", event)
            value, size = anchors[event.anchor or ""]
            nodes += size
        else:
            if len(stack) >= limits.document_depth:
                raise _refusal(f"nested deeper than {limits.document_depth} levels", event)
            stack.append(top)
            top = _Open({} if kind is yaml.MappingStartEvent else [], event.anchor, nodes)
            nodes += 1
            continue
        if nodes > 2 * limits.document_nodes:  # keys are counted here too
            raise _refusal(f"more than {limits.document_nodes:,} nodes, aliases expanded", event)
        if top.key is None:
            top.items.append(value)
        elif top.key is _MERGE:
            top.merged, top.key = value, None
        else:
            top.items[top.key], top.key = value, None
    return (root.items[0] if root.items else None), repeats


def _merge(mapping: _Open, event: Any) -> dict[str, Any]:
    bases = mapping.merged if isinstance(mapping.merged, list) else [mapping.merged]
    if not all(isinstance(base, dict) for base in bases):
        raise _refusal("`<<` merges only mappings", event)
    return {k: v for base in (*reversed(bases), mapping.items) for k, v in base.items()}


def _refusal(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class YamlIndex:
    """Finds values in a YAML text."""

    def __init__(self, raw: bytes) -> None:
        self._keys: dict[int, dict[str, tuple[Any, Any]]] = {}
        try:
            self._root: Any = yaml.compose(_SURROGATE.sub(rb"\\ufffd", raw), yaml.CBaseLoader)
        except yaml.YAMLError:
            self._root = None

    def find(self, path: DataPath, at_key: bool) -> tuple[int, int] | None:
        key, node = None, self._root
        if node is None:
            return None
        for step in path:
            if node.id == "sequence" and isinstance(step, int) and step < len(node.value):
                key, node = None, node.value[step]
            elif node.id == "mapping" and step in (pairs := self._pairs(node)):
                key, node = pairs[str(step)]
            else:
                at_key = True
                break
        if key and (at_key or node.start_mark.line != key.start_mark.line):
            return _place(key.start_mark)
        return _place(node.start_mark)

    def _pairs(self, node: Any) -> dict[str, tuple[Any, Any]]:
        if id(node) not in self._keys:
            self._keys[id(node)] = {key.value: (key, value) for key, value in node.value}
        return self._keys[id(node)]


def manifest_text(data: dict[str, Any], comments: Mapping[DataPath, str] = {}) -> str:
    """A manifest as YAML. Each comment goes above the line on which its path starts."""
    by_block: defaultdict[DataPath, dict[DataPath, str]] = defaultdict(dict)
    for path, comment in comments.items():
        by_block[path[:2] if path[0] in _SPACED else ()][path] = comment
    head = {key: value for key, value in data.items() if key not in _SPACED}
    blocks = [_commented(_dump(head, levels_open=1), by_block[()])]
    for key in _SPACED:
        entries = [
            _commented(_dump({key: {name: entry}}, levels_open=3), by_block[key, name])
            for name, entry in data.get(key, {}).items()
        ]
        blocks += entries[:1] + [entry.partition("\n")[2] for entry in entries[1:]]
    return "\n".join(blocks)


def flow_text(data: dict[str, Any]) -> str:
    """A mapping as YAML on one line."""
    return _serialised(_node(data, is_flow=True)).strip()


def _commented(text: str, comments: Mapping[DataPath, str]) -> str:
    if not comments:
        return text
    index, lines = YamlIndex(text.encode()), text.split("\n")
    above: dict[int, dict[str, None]] = {}
    for path, comment in comments.items():
        if place := index.find(path, at_key=True):
            # A comment may quote a document, which must not end it or silence a lint rule.
            above.setdefault(place[0] - 1, {})[echo(comment.replace("#", ""), 300)] = None
    for number, found in above.items():
        line = lines[number]
        indent = line[: len(line) - len(line.lstrip())]
        lines[number] = "".join(f"{indent}# {comment}\n" for comment in found) + line
    return "\n".join(lines)


def _dump(data: dict[str, Any], *, levels_open: int) -> str:
    return _serialised(_node(data, levels_open))


def _serialised(node: yaml.Node) -> str:
    return str(yaml.serialize(node, Dumper=yaml.CSafeDumper, allow_unicode=True, width=10_000))


def _node(value: Any, levels_open: int = 0, *, is_flow: bool = False) -> yaml.Node:
    """Each value gets a node of its own, so that nothing shared becomes an anchor."""
    if not isinstance(value, dict | list):
        return _scalar(value)
    is_flow = is_flow or (levels_open <= 0 and _is_short(value))
    if isinstance(value, list):
        items = [_node(item, is_flow=is_flow) for item in value]
        return yaml.SequenceNode(f"{_TAG}seq", items, flow_style=is_flow)
    # A tool's parameters are listed one to a line, however short they are.
    pairs = [
        (_scalar(key), _node(item, 1 if key == "params" else levels_open - 1, is_flow=is_flow))
        for key, item in value.items()
    ]
    return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=is_flow)


def _is_short(value: dict[str, Any] | list[Any]) -> bool:
    return len(value) < _ONE_LINE and len(jsondata.encode(value)) <= _ONE_LINE


def _scalar(value: Any) -> yaml.ScalarNode:
    if isinstance(value, str):
        text = "".join(value)  # libyaml takes no subclass
        # PyYAML quotes what 1.1 would misread, except for `y` and `n`.
        is_ambiguous = read_scalar(text) is not text or re.fullmatch(r"[yYnN]|\d+", text)
        style = '"' if is_ambiguous or not text.isprintable() else None
        if "\n" in text and not text.endswith("\n") and text.replace("\n", "").isprintable():
            style = "|"
        return yaml.ScalarNode(f"{_TAG}str", text, style=style)
    if isinstance(value, float):
        return yaml.ScalarNode(f"{_TAG}float", repr(portable(value)))
    kind = {type(None): "null", bool: "bool"}.get(type(value), "int")
    return yaml.ScalarNode(_TAG + kind, jsondata.dumps(value))
