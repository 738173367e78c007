"""What an audit log says that a manifest should change, as edits to paste.

A refusal is paired with the same caller's next call that worked, which shows what was meant.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.secrets import MASK
from reach_manifest.core.text import clip
from reach_manifest.runtime.audit import Record

_CALLS_TO_RECOVER = 3  # a later success is probably about something else
_UNKNOWN = "…"  # in an edit, for the author to fill in


class Slip(NamedTuple):
    """One way in which calls go wrong. `word` is the value, the name or the query."""

    kind: str  # a problem's kind, `unknown_tool` or `empty_search`
    tool: str = ""
    param: str = ""
    word: str = ""


class Advice(NamedTuple):
    calls: int
    finding: str
    edit: dict[str, Any]  # for the manifest's `tools`


@dataclass(slots=True)
class _Evidence:
    count: int = 0
    meant: Counter[str] = field(default_factory=Counter)  # each as JSON


def advise(records: Iterable[Record]) -> list[Advice]:
    """The commonest first."""
    evidence: defaultdict[Slip, _Evidence] = defaultdict(_Evidence)
    unsettled: defaultdict[Any, list[tuple[Slip, Record, int]]] = defaultdict(list)
    for record in (record for record in records if not record.get("parent")):
        slips, waiting = [*_slips(record)], []
        for slip, refused, calls in unsettled[record.get("caller")]:
            if not slips and (meant := _meant(slip, refused, record)) is not None:
                evidence[slip].meant[jsondata.dumps(meant)] += 1
            elif calls < _CALLS_TO_RECOVER:
                waiting.append((slip, refused, calls + 1))
        for slip in slips:
            evidence[slip].count += 1
        unsettled[record.get("caller")] = waiting + [(slip, record, 1) for slip in slips]
    found = (_advice(slip, seen) for slip, seen in evidence.items())
    return sorted(found, key=lambda advice: -advice.calls)


def _slips(record: Record) -> Iterator[Slip]:
    tool, arguments = record["tool"], record.get("arguments") or {}
    if record["outcome"] == "unknown_tool":
        yield Slip("unknown_tool", word=tool)
    elif tool.endswith("find_tools") and "query" in arguments:  # only an empty search is recorded
        yield Slip("empty_search", word=clip(as_text(arguments["query"]), 80))
    for problem in record.get("problems") or ():
        (param, *inner), given = problem["path"] or [""], next(iter(problem["given"].values()))
        if param and all(isinstance(step, int) for step in inner):
            word = "" if given in (None, MASK) else clip(as_text(given), 80)
            yield Slip(problem["kind"], tool, param, word)


def _meant(slip: Slip, refused: Record, later: Record) -> Any:
    """What a later call shows that a slip stood for, if it does."""
    arguments = later.get("arguments")
    if arguments is None or later["outcome"] == "invalid_arguments":
        return None
    if not slip.tool:
        return later["tool"]
    if later["tool"] != slip.tool:
        return None
    if slip.kind == "unknown_name":
        new = [name for name in arguments if f'"{name}"' not in as_text(refused.get("given"))]
        return new[0] if len(new) == 1 else None
    value = arguments.get(slip.param)
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _advice(slip: Slip, seen: _Evidence) -> Advice:
    meant = jsondata.loads(seen.meant.most_common(1)[0][0]) if seen.meant else _UNKNOWN
    word, place = jsondata.dumps(slip.word), f"`{slip.param}` of {slip.tool}"
    tool, edit = slip.tool, dict[str, Any]()
    match slip.kind:
        case "unknown_tool":
            finding = f"A model called {word}, which is no tool. A tag helps it find the real one"
            tool, edit = meant, {"tags": [slip.word]}
        case "empty_search":
            finding = f"A search for {word} found nothing. Tag the tool that it should find"
            tool, edit = meant, {"tags": [slip.word]}
        case "unknown_name":
            finding = f"{slip.tool} was given `{slip.param}`. Say which parameter that is"
            edit = {"params": {meant: {"description": f"{_UNKNOWN} Also known as {slip.param}."}}}
        case "missing":
            finding = f"{place} was left out. If one value nearly always fits, make it the default"
            edit = {"params": {slip.param: {"default": meant}}}
        case "not_in_enum" if slip.word:
            finding = f"{place} was given {word}. If that always means the same, make it an alias"
            edit = {"params": {slip.param: {"aliases": {slip.word: meant}}}}
        case _:
            given = f"given {word}" if slip.word else "not valid"
            finding = f"{place} was {given}. Show a value that is"
            edit = {"params": {slip.param: {"examples": [meant]}}}
    return Advice(seen.count, f"{finding}.", {tool: edit})
