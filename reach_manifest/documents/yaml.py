"""Read and write YAML 1.2.

Reading builds JSON data from libyaml's events, with no recursion, no tags, and a count of what
aliases expand to. Writing gives text that reads the same under YAML 1.1.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from reach_manifest.core import jsondata
from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.documents.scalars import BareKey, portable, read_scalar

_MERGE = BareKey("<<")
_ADVICE = {
    "found character that cannot start any token": "Indent with spaces, and quote such text.",
    "mapping values are not allowed in this context": "Quote text that contains `: `.",
    "invalid leading UTF-8 octet": "Save the file as UTF-8.",
    "invalid trailing UTF-8 octet": "Save the file as UTF-8.",
    "incomplete UTF-8 octet sequence": "Save the file as UTF-8.",
}
# Slips that the parser notices late, or blames on something else.
_SLIPS = {
    r"^[ \t]*(\u3000)": "Indent with plain spaces, not the full-width one.",
    r"^[ \t-]*[\w$]+(：)": "After a key, write `: ` and not the full-width `：`.",
    r"(，) ?[\w$]+: ": "Between keys, write `,` and not the full-width `，`.",
    r"""[{\[](?:[^"'#]|"[^"]*"|'[^']*')*?(\$)\{""": 'Inside { } or [ ], quote it: "${NAME}".',
}


@dataclass(slots=True)
class _Open:
    """A mapping or a list that is still being filled."""

    items: Any
    anchor: str | None
    nodes_before: int
    key: str | None = None
    merged: Any = None


def load_yaml(raw: bytes, name: str, limits: Limits) -> tuple[Any, list[Diagnostic]]:
    """The data, and a diagnostic for each repeated key."""

    def problem(rule: str, message: str, mark: Any) -> Diagnostic:
        place = (mark.line + 1, mark.column + 1)
        return Diagnostic(rule=rule, message=message, file=name, locate=lambda: place)

    try:
        data, repeats = _build(yaml.CBaseLoader(raw), limits)
    except yaml.MarkedYAMLError as error:
        if slip := _slip_near(raw, error.problem_mark):
            raise ManifestError(problem("syntax", *slip)) from error
        words = f"{error.problem} {error.context or ''}".strip()
        message = f"{words[0].upper()}{words[1:]}. {_ADVICE.get(str(error.problem), '')}".strip()
        raise ManifestError(problem("syntax", message, error.problem_mark)) from error
    except yaml.reader.ReaderError as error:
        message = f"Cannot read the text: {error.reason}. {_ADVICE.get(error.reason, '')}".strip()
        line_start = raw.rfind(b"\n", 0, error.position) + 1
        mark = yaml.Mark(
            name, 0, raw.count(b"\n", 0, line_start), error.position - line_start, None, 0
        )
        raise ManifestError(problem("syntax", message, mark)) from error
    message = "The key `{}` is given twice. Remove or rename one."
    return data, [problem("duplicate-key", message.format(e.value), e.start_mark) for e in repeats]


def _slip_near(raw: bytes, mark: Any) -> tuple[str, Any] | None:
    """Advice on the line where parsing stopped or the one before, and where it applies."""
    lines = raw.split(b"\n", mark.line + 1)[: mark.line + 1]
    for number in reversed(range(len(lines))[-2:]):
        for pattern, advice in _SLIPS.items():
            if found := re.search(pattern, lines[number][:500].decode(errors="replace")):
                return advice, yaml.Mark("", 0, number, found.start(1), None, 0)
    return None


def _build(parser: Any, limits: Limits) -> tuple[Any, list[Any]]:
    """The data, and the events of repeated keys. One loop, since it runs for every scalar.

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
                    repeats.append(event)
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


_TAG = "tag:yaml.org,2002:"
_ONE_LINE = 72  # the most characters of JSON that stay together in braces or brackets
_SPACED = ("tools", "schemas")  # their entries get a blank line between them


def manifest_text(data: dict[str, Any]) -> str:
    head = {key: value for key, value in data.items() if key not in _SPACED}
    blocks = [_dump(head, levels_open=1)]
    for key in _SPACED:
        entries = [_dump({key: {n: e}}, levels_open=3) for n, e in data.get(key, {}).items()]
        blocks += entries[:1] + [entry.partition("\n")[2] for entry in entries[1:]]
    return "\n".join(blocks)


def _dump(data: dict[str, Any], *, levels_open: int) -> str:
    node = _node(data, levels_open)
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
        is_block = "\n" in text and not text.endswith("\n") and text.replace("\n", "").isprintable()
        style = "|" if is_block else '"' if is_ambiguous or not text.isprintable() else None
        return yaml.ScalarNode(f"{_TAG}str", text, style=style)
    if isinstance(value, float):
        return yaml.ScalarNode(f"{_TAG}float", repr(portable(value)))
    kind = "null" if value is None else "bool" if isinstance(value, bool) else "int"
    return yaml.ScalarNode(_TAG + kind, jsondata.dumps(value))
