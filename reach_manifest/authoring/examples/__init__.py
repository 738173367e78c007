"""Run the `examples` of a manifest's tools, offline or live, and record new ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reach_manifest.authoring.conformance import Conformance, path_values
from reach_manifest.authoring.examples.record import record
from reach_manifest.authoring.examples.requests import difference
from reach_manifest.authoring.examples.runner import (
    Example,
    NotOffline,
    Offline,
    Run,
    Runner,
    is_failure,
    load,
    real_server,
    with_steps,
)
from reach_manifest.core.config import Settings
from reach_manifest.core.result import Result
from reach_manifest.core.tool import Http, Tool
from reach_manifest.manifest import Labels, Manifest, Selection, Source
from reach_manifest.manifest.selection import log_unused_patterns

__all__ = ["Outcome", "record", "run_examples"]

_NO_ANSWER = "`says` was not checked: give a `response`, or run with --live."
_OTHER_ANSWER = "The live answer lacks `says`, which only the example's `response` must have."


@dataclass(slots=True)
class Outcome:
    name: str  # such as `list_orders #2`
    ask: str
    file: str
    line: int
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: str = ""  # why it was not run


def run_examples(
    sources: Sequence[Source],
    *,
    live: bool = False,
    settings: Settings | None = None,
    base_url: str | None = None,
    infer: bool = True,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> Iterator[Outcome]:
    """Offline, nothing is sent and no variable is read. `live` runs only what changes nothing."""
    loaded, tools = load(sources, base_url, offline=not live, infer=infer)
    selection, settings = Selection(include or None, exclude), settings or Settings()
    for manifest in loaded:
        if remote := next((d for d in manifest.diagnostics if d.rule == "remote-document"), None):
            why = "its OpenAPI document is remote; link a saved copy, or run with --live"
            yield Outcome(remote.file, "", remote.file, remote.line, skipped=why)
        examiner = _Examiner(manifest, tools, settings, live)
        for key, tool in manifest.tools.items():
            if selection.picks(Labels.of_tool(tool)):
                yield from (examiner.examine(key, index) for index in range(len(tool.examples)))
    log_unused_patterns(selection.warnings())


@dataclass
class _Examiner:
    manifest: Manifest
    tools: Mapping[str, Tool]
    settings: Settings
    live: bool

    def examine(self, key: str, index: int) -> Outcome:
        tool, document = self.manifest.tools[key], self.manifest.document
        example = tool.examples[index]
        line, _ = document.positions.find(("tools", key, "examples", index), False) or (1, 1)
        outcome = Outcome(f"{tool.name} #{index + 1}", example.get("ask", ""), document.name, line)
        outcome.skipped = self._obstacle(tool, example)
        if outcome.skipped:
            return outcome
        try:
            run = self._run(tool, example)
        except NotOffline as reason:
            outcome.skipped = str(reason)
            return outcome
        if "request" in example and not self.live:
            outcome.problems += _request_problems(example["request"], run)
        # `says` is about the example's own `response`, or for a read with none, the live answer.
        is_for_live = tool.route and tool.effect == "read" and not _has_answer(example)
        is_answered = self.live or example.get("response") or not tool.route
        if ending := _wrong_ending(example, run.result, self.live):
            outcome.problems.append(ending)
        elif is_answered and any(
            note.kind in ("misfit", "unmatched", "broken") for note in run.notes
        ):
            outcome.problems.append(_with("The answer does not fit the tool:", run.result.text))
        elif (unsaid := _unsaid(example, run.result)) and bool(is_for_live) == self.live:
            outcome.problems.append(unsaid)
        elif unsaid:
            outcome.notes.append(_OTHER_ANSWER if self.live else _NO_ANSWER)
        self._judge(key, example, run, outcome)
        return outcome

    def _obstacle(self, tool: Tool, example: Example) -> str:
        if not tool.enabled:
            return "the tool is turned off"
        if not self.live:
            return ""
        if any(called.effect != "read" for called in with_steps(tool, self.tools)):
            return "it changes something"
        if tool.needs_approval:
            return "it needs approval"
        return "it expects a failure" if is_failure(example) else ""

    def _run(self, tool: Tool, example: Example) -> Run:
        if self.live:
            return self._runner.run(self.tools, self.settings, tool.name, example.get("args", {}))
        return Offline(self.tools, self.settings).run(tool, example)

    def _judge(self, key: str, example: Example, run: Run, outcome: Outcome) -> None:
        operation, tool = self.manifest.places.get(("tools", key)), self.manifest.tools[key]
        if not (operation and self._openapi and isinstance(http := tool.action, Http)):
            return
        for request, response in run.exchanges:
            if request.method != http.method or path_values(http.path, request) is None:
                continue  # a login, or a redirect
            is_real = self.live or ("response" in example and not is_failure(example))
            faults = self._openapi.exchange_faults(
                operation, request, response if is_real else None, abridged=not self.live
            )
            try:
                outcome.problems += (f"Against the OpenAPI document, {fault}" for fault in faults)
            except Exception as error:  # openapi-core trusts a document to be sound and whole
                outcome.notes.append(f"openapi-core could not judge all of this: {error!s:.200}")
            return

    @cached_property
    def _openapi(self) -> Conformance | None:
        judge = self.manifest.linked and Conformance(self.manifest.linked)
        return judge if judge and judge.version else None

    @cached_property
    def _runner(self) -> Runner:
        return Runner(real_server)


def _has_answer(example: Example) -> bool:
    return bool(example.keys() & {"response", "status", "fails"})


def _request_problems(expected: Any, run: Run) -> list[str]:
    """Of several requests, as in `steps`, any may be the one."""
    diffs = [difference(expected, request) for request, _ in run.exchanges]
    if not diffs:
        return ["No request was sent."] if run.result.ok else []
    closest = min(diffs, key=len)
    return [_with("The request differs (- expected, + sent):", *closest)] if closest else []


def _wrong_ending(example: Example, result: Result, live: bool) -> str:
    kind = result.error.kind if result.error else None
    if is_failure(example) and not kind:
        return _with("The call should have failed, but it gave:", result.text)
    if kind and not is_failure(example):
        advice = "" if live else f" If it is meant to, add `fails: {kind}`."
        return _with(f"The call failed.{advice}", result.text)
    # Without `fails`, the failure must be the API's, and not one that came before the request.
    if kind != example.get("fails", None if kind in ("invalid_arguments", "tool_failed") else kind):
        return _with("The call failed in another way:", result.text)
    return ""


def _unsaid(example: Example, result: Result) -> str:
    says = example.get("says", [])
    phrases = [says] if isinstance(says, str) else says
    missing = [phrase.strip() for phrase in phrases if phrase.strip() not in result.text]
    lines = [f"- {line}" for phrase in missing for line in phrase.splitlines()]
    lines += [f"+ {line}" for line in result.text.splitlines()]
    return _with("The text lacks `says` (- expected, + text):", *lines) if missing else ""


def _with(heading: str, *lines: str) -> str:
    return "\n".join((heading, *lines))
