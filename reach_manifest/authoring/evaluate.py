"""Ask a model each example's `ask`, and compare its call with `args`. No tool is executed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

from reach_manifest import providers
from reach_manifest.agent import Agent, Usage, opening
from reach_manifest.catalog import Catalog
from reach_manifest.catalog.tools import FIND, SHOW
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.result import Call
from reach_manifest.core.tool import Tool
from reach_manifest.providers.base import ModelError, Turn
from reach_manifest.toolbox import Toolbox, perform_all

Verdict = Literal["right", "repaired", "wrong", "refused", "no_call", "error"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """How a model did on one example.

    `wrong` is the verdict to fear: a valid call, which would have run, but not the one meant.
    """

    tool: str
    ask: str
    verdict: Verdict
    detail: str = ""
    usage: Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """The shares of some trials that were right, and the count of `wrong` ones."""

    examples: int
    before_repair: float
    after_repair: float
    valid_but_wrong: int

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        verdicts = Counter(trial.verdict for trial in trials)
        return cls(
            examples=len(trials),
            before_repair=verdicts["right"] / len(trials),
            after_repair=(verdicts["right"] + verdicts["repaired"]) / len(trials),
            valid_but_wrong=verdicts["wrong"],
        )


def scores(trials: Iterable[Trial]) -> dict[str, Score]:
    by_tool: dict[str, list[Trial]] = {}
    for trial in trials:
        by_tool.setdefault(trial.tool, []).append(trial)
    return {tool: Score.of(own) for tool, own in by_tool.items()}


def evaluate(agent: Agent, *, at_once: int = 4) -> list[Trial]:
    """One trial for each example that has an `ask`."""
    box = agent.catalog.box
    # Some dialects show the examples and search reads them, which would give the answers away.
    tools = (replace(tool, examples=()) for tool in box.tools.values())
    # "1 hour ago" must be the same moment in an example and in the reply, however late that comes.
    now = box.settings.clock()
    unaided = Toolbox(tools, replace(box.settings, clock=lambda: now))
    examiner = _Examiner(agent, Catalog(unaided, search=agent.catalog.searches))
    trials = [
        partial(examiner.examine, tool, example["ask"], example.get("args") or {})
        for tool in box.tools.values()
        for example in tool.examples
        if example.get("ask")
    ]
    return block(BLOCKING.gather(trials, at_once=at_once))


class _Examiner:
    """Puts one example to the model at a time, and judges the calls in its reply."""

    def __init__(self, agent: Agent, catalog: Catalog) -> None:
        self._agent, self._catalog, self._box = agent, catalog, catalog.box
        self._offer = agent.model.offer(catalog)

    async def examine(self, tool: Tool, ask: str, args: Mapping[str, Any]) -> Trial:
        trial = partial(Trial, tool=tool.name, ask=ask, usage=Usage())
        if (meant := self._box.check(tool.name, args)).error:
            return trial(verdict="error", detail=f"The example is faulty. {meant.error.message}")
        try:
            turn = await self._first_try(ask)
        except ModelError as error:
            return trial(verdict="error", detail=str(error))
        calls = [call for call in turn.calls if not self._is_lookup(call)]
        judged = [self._judge(call, tool, meant.arguments) for call in calls]
        # Reads beside the right call do no harm. Any other change does, and so does a second.
        hits = [found for found in judged if found[0] in ("right", "repaired")]
        changes = [found for found, c in zip(judged, calls, strict=True) if self._changes(c)]
        strays = [found for found in changes if found[0] == "wrong"]
        if len(hits) > 1 and tool.effect != "read":
            strays.append(("wrong", f"It made the change {len(hits)} times."))
        verdict, detail = next(iter(strays or hits or judged), ("no_call", turn.text))
        return trial(verdict=verdict, detail=detail, usage=turn.usage)

    async def _first_try(self, ask: str) -> Turn:
        """The first reply that does more than look a tool up in the catalog."""
        agent, usage = self._agent, Usage()
        messages = opening(self._box, agent.instructions, ask, ())
        for _ in range(agent.bounds.steps):
            turn = await agent.model.ask(messages, self._offer, BLOCKING, None)
            usage += turn.usage
            if not turn.calls or not all(map(self._is_lookup, turn.calls)):
                break
            results = await perform_all(self._catalog, turn.calls, BLOCKING)
            messages += turn.messages + providers.messages(results, agent.protocol)
        return replace(turn, usage=usage)

    def _is_lookup(self, call: Call) -> bool:
        return self._catalog.searches and call.tool in (FIND, SHOW)

    def _changes(self, call: Call) -> bool:
        tool = self._box.tools.get(self._catalog.resolve(call).tool)
        return tool is None or tool.effect != "read"

    def _judge(self, call: Call, tool: Tool, meant: dict[str, Any]) -> tuple[Verdict, str]:
        real = self._catalog.resolve(call)
        if call.cut_off:
            return "refused", "The call was cut off."
        if self._catalog.searches and real is call:
            return "refused", f"The catalog cannot pass on this call to {call.tool}."
        if (made := self._box.check(real.tool, real.arguments)).error:
            return "refused", made.error.message
        if made.tool != tool.name:
            return "wrong", f"It called {made.tool}."
        implied = tool.defaults | {
            name: param.schema["server_default"]
            for name, param in tool.params.items()
            if "server_default" in param.schema
        }
        if differences := _differences(implied | made.arguments, implied | meant):
            return "wrong", "; ".join(differences)
        # Reading a default such as "1 hour ago" mends no mistake of the model's.
        repairs = [
            repair
            for repair in (*call.repairs, *made.repairs)
            if repair.given != tool.defaults.get(repair.path, ...)
        ]
        return "repaired" if repairs else "right", "; ".join(map(str, repairs))


def _differences(made: dict[str, Any], meant: dict[str, Any]) -> list[str]:
    def spelled(arguments: dict[str, Any], name: str) -> str:
        return jsondata.dumps(arguments[name]) if name in arguments else "nothing"

    return [
        f"{name}: {spelled(made, name)}, where {spelled(meant, name)} was meant"
        for name in meant | made
        if made.get(name, ...) != meant.get(name, ...)
    ]
