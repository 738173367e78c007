"""What an audit log says that a manifest should change, as edits to paste.

A refusal is paired with the same caller's retry, which shows what was meant.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.secrets import MASK
from reach_manifest.core.text import clip
from reach_manifest.repair.base import Unreadable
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
    latest: Record = field(default_factory=dict)

    def agreed(self) -> Any:
        """What more than half of the retries meant, or a gap for the author to fill."""
        for text, count in self.meant.most_common(1):
            if 2 * count > self.meant.total():
                return jsondata.loads(text)
        return _UNKNOWN


def advise(records: Iterable[Record]) -> list[Advice]:
    """An edit for each way in which the recorded calls went wrong, the commonest first."""
    evidence: defaultdict[Slip, _Evidence] = defaultdict(_Evidence)
    unsettled: defaultdict[Any, list[tuple[Slip, Record, int]]] = defaultdict(list)
    keys: dict[str, str] = {}  # a tool's name to its key in the manifest
    for record in (record for record in records if not record.get("parent")):
        if prefix := record.get("prefix"):
            keys[record["tool"]] = record["tool"].removeprefix(prefix).lstrip("_")
        slips, waiting = [*_slips(record)], []
        for slip, refused, calls in unsettled[record.get("caller")]:
            if not slips and _is_retry(refused, record):
                if (meant := _meant(slip, refused, record)) is not None:
                    evidence[slip].meant[jsondata.dumps(meant)] += 1
            elif calls < _CALLS_TO_RECOVER:
                waiting.append((slip, refused, calls + 1))
        for slip in slips:
            evidence[slip].count += 1
            evidence[slip].latest = record
        unsettled[record.get("caller")] = waiting + [(slip, record, 1) for slip in slips]
    found = []
    for slip, seen in evidence.items():
        finding, edit = _finding_and_edit(slip, seen)
        tool = slip.tool or seen.agreed()
        found.append(Advice(seen.count, f"{finding}.", {keys.get(tool, tool): edit}))
    return sorted(found, key=lambda advice: -advice.calls)


def _slips(record: Record) -> Iterator[Slip]:
    tool, arguments = record["tool"], record.get("arguments") or {}
    if record["outcome"] == "unknown_tool":
        yield Slip("unknown_tool", word=tool)
    elif tool.endswith("find_tools") and "query" in arguments:  # only an empty search is recorded
        yield Slip("empty_search", word=clip(as_text(arguments["query"]), 80))
    problems = record.get("problems") or ()
    is_misnamed = any(problem["kind"] == "unknown_name" for problem in problems)
    for problem in problems:
        (param, *inner), given = problem["path"] or [""], next(iter(problem["given"].values()))
        if problem["kind"] == "missing" and is_misnamed:
            continue  # it was probably given, under the other name
        if param and all(isinstance(step, int) for step in inner):
            word = "" if given in (None, MASK) else clip(as_text(given), 80)
            yield Slip(problem["kind"], tool, param, word)


def _given(record: Record) -> dict[str, Any]:
    """The arguments as the model wrote them, without the defaults that were filled in."""
    given = record.get("given")
    if isinstance(given, str):
        with suppress(jsondata.DecodeError):
            given = jsondata.loads(given)
    return given if isinstance(given, dict) else {}


def _is_retry(refused: Record, later: Record) -> bool:
    """Whether a later call passed its check, and kept all that was right in a refused one."""
    if later.get("arguments") is None or later["outcome"] == "invalid_arguments":
        return False
    if not refused.get("problems"):  # an unknown tool, or a search
        return True
    wrong = {problem["path"][0] for problem in refused["problems"] if problem["path"]}
    again = _given(later)
    return later["tool"] == refused["tool"] and all(
        again.get(name) == value for name, value in _given(refused).items() if name not in wrong
    )


def _meant(slip: Slip, refused: Record, retry: Record) -> Any:
    """What a retry shows that a slip stood for. One that left the argument out shows nothing."""
    if not slip.tool:
        return retry["tool"]
    before, after = _given(refused), _given(retry)
    if slip.kind == "unknown_name":
        new = [name for name in retry["arguments"] if name in after and name not in before]
    elif slip.param not in after:
        return None
    else:
        value, old = retry["arguments"].get(slip.param), before.get(slip.param)
        if slip.kind != "not_in_enum" or not isinstance(value, list):
            return value
        new = [item for item in value if not isinstance(old, list) or item not in old]
    return new[0] if len(new) == 1 else None


def _finding_and_edit(slip: Slip, seen: _Evidence) -> tuple[str, dict[str, Any]]:
    """What went wrong, in a sentence, and the change to the tool's entry."""
    word, meant = jsondata.dumps(slip.word), seen.agreed()
    match slip.kind:
        case "unknown_tool":
            finding = f"A model called {word}, which is no tool. A tag helps it find the real one"
            return finding, {"tags": [slip.word]}
        case "empty_search":
            finding = f"A search for {word} found nothing. Tag the tool that it should find"
            return finding, {"tags": [slip.word]}
        case "unknown_name":
            finding = f"{slip.tool} was given `{slip.param}`. Say which parameter that is"
            known_as = {"description": f"{_UNKNOWN} Also known as {slip.param}."}
            return finding, {"params": {meant: known_as}}
    advice, keywords = _remedy(slip, seen)
    fault = "left out" if slip.kind == "missing" else "not valid"
    if slip.word:
        fault = f"given {word}"
    finding = f"`{slip.param}` of {slip.tool} was {fault}. {advice}"
    return finding, {"params": {slip.param: keywords}}


def _remedy(slip: Slip, seen: _Evidence) -> tuple[str, dict[str, Any]]:
    """What to do about a parameter whose value was refused, and the keywords that do it."""
    meant = seen.agreed()
    # A default for a write, or from one call, would act on whichever thing that call was about.
    is_usual = len(seen.meant) == 1 and seen.meant.total() > 1
    if slip.kind == "missing" and is_usual and seen.latest.get("effect") == "read":
        return "If one value nearly always fits, make it the default", {"default": meant}
    if slip.kind == "not_in_enum" and slip.word:
        return "If that always means the same, make it an alias", {"aliases": {slip.word: meant}}
    if slip.kind == "wrong_date" and (sides := _readings_by_prefer(slip, seen.latest)):
        fitting = [side for side, day in sides.items() if as_text(meant).startswith(day)]
        prefer = fitting[0] if len(fitting) == 1 else _UNKNOWN
        return "Say whether it lies in the past or the future", {"prefer": prefer}
    if slip.kind in ("missing", "wrong_date", "wrong_range"):  # a sample date would be copied
        return "Say what it takes", {"description": _UNKNOWN}
    return "Show a value that is valid", {"examples": [meant]}


def _readings_by_prefer(slip: Slip, refused: Record) -> dict[str, str]:
    """The day that a date is under each `prefer`, if only the lack of one leaves it open."""
    from reach_manifest.repair.dates import read_moment
    from reach_manifest.repair.dates.ranges import role_of

    now, role = datetime.fromisoformat(refused["time"]), role_of(slip.param)
    days = {}
    for prefer in ("", "past", "future"):
        with suppress(Unreadable):
            moment = read_moment(
                slip.word,
                format="date-time",
                role=role,
                now=now,
                prefer=prefer or None,
                date_order=None,
            )
            days[prefer] = moment.value.partition("T")[0]
    return {} if "" in days else days
