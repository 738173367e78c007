"""The same promises in each framework's real loop, with a scripted model."""

import asyncio
import json
import sys
from contextlib import suppress
from copy import deepcopy

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from reach_manifest import Catalog
from tests.servers import Reply

REFUND = ("refund", {"day": "yesterday"})
THREAD = {"configurable": {"thread_id": "1"}}


def ai_message(calls):
    listed = [{"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in enumerate(calls)]
    return AIMessage("", tool_calls=listed)


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Graph:
    """A runner makes `calls` in one reply. It has `schemas`, `texts`, `waiting` and `resume`."""

    def __init__(self, box, *calls, saver=None):
        tools = box.adapt("langchain")
        self.schemas = [convert_to_openai_tool(tool)["function"]["parameters"] for tool in tools]
        self.graph = self.build(tools, calls, saver or InMemorySaver())
        if calls:
            self.step({"messages": [self.opening(calls)]})

    opening = staticmethod(ai_message)

    def build(self, tools, calls, saver):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
        return graph.add_edge(START, "tools").compile(saver)

    def invoke(self, given):
        return self.graph.invoke(given, THREAD)

    def step(self, given):
        state = self.invoke(given)
        self.waiting = state.get("__interrupt__", [])
        self.texts = [message.content for message in state["messages"] if message.type == "tool"]

    def resume(self, verdict):
        self.step(Command(resume={request.id: verdict for request in self.waiting}))


class LangChainAgent(Graph):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    def opening(self, calls):
        return "Go."

    def build(self, tools, calls, saver):
        model = self.Model(messages=iter([ai_message(calls), "Done."]))
        return create_agent(model, tools, checkpointer=saver)

    def invoke(self, given):
        return asyncio.run(self.graph.ainvoke(given, THREAD))


class PydanticAgent:
    def __init__(self, box, *calls):
        parts = [ToolCallPart(name, as_text(a), f"c{n}") for n, (name, a) in enumerate(calls)]

        def model(messages, info):
            self.schemas = [tool.parameters_json_schema for tool in info.function_tools]
            return ModelResponse(parts if len(messages) == 1 else [TextPart("Done.")])

        self.model = FunctionModel(model)
        self.move_to(box)
        self.step(user_prompt="Go.")

    def move_to(self, box):
        self.agent = pydantic_ai.Agent(
            self.model,
            toolsets=[box.adapt("pydantic-ai")],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    def step(self, **given):
        self.run = asyncio.run(self.agent.run(**given))
        self.waiting = getattr(self.run.output, "approvals", [])
        parts = (part for message in self.run.all_messages() for part in message.parts)
        self.texts = [part.content for part in parts if part.part_kind == "tool-return"]

    def resume(self, verdict):
        answers = {call.tool_call_id: verdict for call in self.waiting}
        results = pydantic_ai.DeferredToolResults(approvals=answers)
        self.step(message_history=self.run.all_messages(), deferred_tool_results=results)


class OpenAIAgent:
    def __init__(self, box, *calls):
        tools = box.adapt("openai-agents")
        self.schemas = [tool.params_json_schema for tool in tools]
        reply = [
            function_call(name, as_text(a), call_id=f"c{n}") for n, (name, a) in enumerate(calls)
        ]
        model = ScriptedModel([reply, [assistant_message("Done.")]])
        self.agent = agents.Agent(name="test", model=model, tools=tools)
        self.step("Go.")

    def move_to(self, box):
        self.agent = self.agent.clone(tools=box.adapt("openai-agents"))

    def step(self, given):
        config = agents.RunConfig(tracing_disabled=True)
        self.run = asyncio.run(agents.Runner.run(self.agent, given, run_config=config))
        self.waiting = self.run.interruptions
        self.texts = [i.output for i in self.run.new_items if i.type == "tool_call_output_item"]

    def resume(self, verdict):
        state = asyncio.run(
            agents.RunState.from_string(self.agent, self.run.to_state().to_string())
        )
        for request in state.get_interruptions():
            (state.approve if verdict else state.reject)(request)
        self.step(state)


@pytest.fixture(params=[Graph, LangChainAgent, PydanticAgent, OpenAIAgent])
def runner(request):
    return request.param


def test_repairs_and_keeps_optional_parameters(runner, shop, api):
    run = runner(shop(), ("list_orders", {"since": "昨天", "config": "a"}))
    assert run.schemas[0]["required"] == ["since"]
    assert list(run.schemas[0]["properties"]) == ["since", "limit", "config"]
    assert [seen.query for seen in api.seen] == [{"since": "2027-01-05", "config": "a"}]
    assert "2027-01-05" in run.texts[0]


@pytest.mark.parametrize("runner", [PydanticAgent, OpenAIAgent])
def test_repairs_the_models_raw_text(runner, shop, api):
    runner(shop(), ("list_orders", "{'since': '2027-01-01', 'limit': '5',}"))
    assert api.seen[0].query == {"since": "2027-01-01", "limit": "5"}


def test_a_failure_reaches_the_model_in_our_words(runner, shop, api):
    api.answer(Reply({"message": "gone"}, 404))
    box, calls = shop(), [("refund", {"dya": 1, "x": 2}), ("list_orders", {"since": "2027-01-01"})]
    run = runner(box, *calls)
    assert not run.waiting
    assert sorted(run.texts) == sorted(box.call(*call).text for call in calls)


def test_a_change_waits_and_then_runs_once_as_it_was_read(runner, shop, api):
    run = runner(shop(), REFUND)
    assert (len(run.waiting), api.seen) == (1, [])
    shop.next_day()
    run.resume(True)
    assert (run.waiting, [seen.json for seen in api.seen]) == ([], [{"day": "2027-01-05"}])


@pytest.mark.parametrize("runner", [PydanticAgent, OpenAIAgent])
@pytest.mark.parametrize(("day", "sent"), [("yesterday", 0), ("2027年1月5日", 1)])
def test_another_process_runs_only_what_cannot_have_moved(runner, shop, api, day, sent):
    run = runner(shop(), ("refund", {"day": day}))
    shop.next_day()
    run.move_to(shop())
    run.resume(True)
    assert [seen.json for seen in api.seen] == [{"day": "2027-01-05"}] * sent
    assert sent or "written out in full" in run.texts[0]


def test_a_look_alike_call_does_not_change_what_was_approved(shop, api):
    first = PydanticAgent(shop(), REFUND)
    monday = first.run
    shop.next_day()
    first.step(user_prompt="Go.")
    first.run = monday
    first.resume(True)
    assert not api.seen


@pytest.mark.parametrize("guarded", ["refund", "list_orders"])
def test_a_catalog_keeps_repair_and_approval(runner, shop, api, guarded):
    catalog = Catalog(shop(list_orders={"approval": "required"}))
    through, day = (
        ("call_change_tool", "day") if guarded == "refund" else ("call_read_tool", "since")
    )
    run = runner(catalog, (through, {"name": guarded, "arguments": {day: "yesterday"}}))
    assert (len(run.waiting), api.seen) == (1, [])
    shop.next_day()
    run.resume(True)
    assert [seen.query or seen.json for seen in api.seen] == [{day: "2027-01-05"}]
    found = runner(catalog, ("find_tools", {"query": "refund"}))
    assert "Refund a day" in found.texts[0]


@pytest.mark.parametrize("runner", [PydanticAgent, OpenAIAgent])
def test_an_approved_number_keeps_its_digits(runner, load, api):
    box = load({"pay": {"description": "Pay.", "http": "POST /", "params": {"sum": {}}}})
    runner(box, ("pay", '{"sum": 12345678901234567.80}')).resume(True)
    assert api.seen[0].body == b'{"sum":12345678901234567.80}'


def test_a_refused_change_never_runs_and_is_audited(runner, shop, api):
    records = []
    run = runner(shop(audit=records.append), REFUND)
    if hasattr(run, "move_to"):
        run.move_to(shop(audit=records.append))
    run.resume(False)
    assert (run.waiting, len(run.texts), api.seen) == ([], 1, [])
    ends = [(r["tool"], r["outcome"]) for r in records if r["outcome"] != "needs_approval"]
    assert ends == [("refund", "denied")]


@pytest.mark.parametrize("runner", [PydanticAgent, OpenAIAgent])
def test_two_processes_that_resume_one_pause_make_one_change(runner, shop, api):
    for pauses in (1, 2):  # the second conversation is just like the first, and has its own turn
        run = runner(shop(), ("refund", {"day": "2027-01-05"}))
        paused = run.run
        run.resume(True)
        run.run, run.waiting = (
            paused,
            getattr(paused, "interruptions", None) or paused.output.approvals,
        )
        run.move_to(shop())
        with suppress(AssertionError, agents.testing.UnexpectedModelCall):  # the script has ended
            run.resume(True)
        assert len(api.seen) == pauses


def test_two_copies_of_a_graphs_checkpoint_make_one_change(shop, api):
    saver = InMemorySaver()
    Graph(shop(), REFUND, saver=saver)
    for copy in (deepcopy(saver), saver):
        graph = Graph(shop(), saver=copy)
        graph.step(Command(resume=True))
    assert len(api.seen) == 1
    assert "used already" in graph.texts[0]


@pytest.mark.parametrize("verdict", [True, False])
def test_the_toolboxs_own_approve_decides_first_and_once(runner, shop, api, verdict):
    asked = []
    box = shop().bind(caller="lin", approve=lambda call: asked.append(call) or verdict)
    assert not runner(box, REFUND).waiting
    assert [(call.caller, call.arguments) for call in asked] == [("lin", {"day": "2027-01-05"})]
    assert len(api.seen) == verdict


@pytest.mark.parametrize(("later", "sent"), [(None, 1), (False, 0)])
def test_a_persons_yes_settles_only_what_approve_leaves_open(runner, shop, api, later, sent):
    verdict = None

    async def approve(call):
        return verdict

    run = runner(shop(approve=approve), REFUND)
    verdict = later
    run.resume(True)
    assert len(api.seen) == sent


@pytest.mark.parametrize("runner", [LangChainAgent, PydanticAgent, OpenAIAgent])
def test_resuming_repeats_no_neighbour(runner, shop, api):
    box = shop(approve=lambda call: call.arguments["day"] == "2027-01-01" or None)
    run = runner(box, *(("refund", {"day": f"2027-01-0{n}"}) for n in (1, 2, 3)))
    assert len(run.waiting) == 2
    run.resume(True)
    assert sorted(seen.json["day"][-1] for seen in api.seen) == ["1", "2", "3"]


def test_a_tool_node_asks_for_a_change_on_its_own(shop, api):
    run = Graph(shop(), REFUND, ("refund", {"day": "today"}))
    assert (run.waiting, api.seen) == ([], [])
    assert all("on its own" in text for text in run.texts)


def test_another_toolbox_resumes_a_graph_with_what_was_shown(shop, api):
    saver = InMemorySaver()
    [request] = Graph(shop(), REFUND, saver=saver).waiting
    assert request.value == {"tool": "refund", "id": "c0", "arguments": {"day": "2027-01-05"}}
    shop.next_day()
    Graph(shop(), saver=saver).step(Command(resume=True))
    assert [seen.json for seen in api.seen] == [{"day": "2027-01-05"}]


def test_a_langchain_tool_works_outside_a_graph(shop, api):
    orders, refund = shop().adapt("langchain")
    assert "needs_approval" in refund.invoke({"day": "today"})
    assert orders.invoke(ai_message([("list_orders", {})]).tool_calls[0]).status == "error"
    assert not api.seen


def test_names_the_frameworks_and_the_missing_extra(shop, monkeypatch):
    with pytest.raises(ValueError, match="pydantic-ai"):
        shop().adapt("pydantic")
    monkeypatch.delitem(sys.modules, "reach_manifest.adapters.openai_agents", raising=False)
    monkeypatch.setitem(sys.modules, "agents", None)
    with pytest.raises(ImportError, match=r"\.\[openai-agents\]"):
        shop().adapt("openai-agents")


def test_a_graph_that_is_replayed_from_its_checkpoints_id_makes_one_change(shop, api):
    graph = Graph(shop(), ("refund", {"day": "2027-01-05"})).graph
    paused = graph.get_state(THREAD).config
    for _ in range(2):
        graph.invoke(Command(resume=True), paused)
    assert len(api.seen) == 1


def test_a_persons_no_stands_though_the_program_would_now_approve(shop, api):
    saver, records = InMemorySaver(), []
    Graph(shop(audit=records.append), REFUND, saver=saver)
    Graph(shop(audit=records.append, approve=True), saver=saver).step(Command(resume=False))
    assert (api.seen, [r["outcome"] for r in records]) == ([], ["needs_approval", "denied"])
