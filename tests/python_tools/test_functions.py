import asyncio
import enum
import logging
import sqlite3
import sys
import threading
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import Field

from reach_manifest import Context, Failure, ManifestError

Point = namedtuple("Point", "x y")


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Line:
    sku: Annotated[str, "The article's code."]
    count: int = 1
    notes: list[str] = field(default_factory=list)


class Node(pydantic.BaseModel):
    label: Annotated[str, "What it shows."]
    children: list["Node"] = []

    @pydantic.field_validator("label")
    @classmethod
    def is_lower(cls, label):
        if not label.islower():
            raise ValueError("must be lower case")
        return label


@pytest.fixture
def box(load):
    return load({"calc": {"builtin": "calculate"}}, approve=True).bind(timezone="UTC")


@pytest.fixture(params=["call", "acall"])
def call(request, box):
    return box.call if request.param == "call" else lambda *a: asyncio.run(box.acall(*a))


def test_the_schema_comes_from_the_hints(box):
    @box.tool(effect="read")
    def convert(
        amount: Annotated[Decimal, "Amount in CNY"],
        schema: Annotated[int, Field(ge=1, description="Version.")],
        to: Literal["USD", "EUR"] = "USD",
        day: date | None = None,
        places: int = Field(2, le=6),
    ):
        """Convert money."""

    tool = box.tools["convert"]
    assert (tool.description, tool.effect, tool.needs_approval) == ("Convert money.", "read", False)
    assert tool.schema["required"] == ["amount", "schema"]
    assert tool.schema["properties"] == {
        "amount": {"type": "number", "description": "Amount in CNY"},
        "schema": {"type": "integer", "minimum": 1, "description": "Version."},
        "to": {"type": "string", "enum": ["USD", "EUR"], "default": "USD"},
        "day": {"type": "string", "format": "date"},
        "places": {"type": "integer", "maximum": 6, "default": 2},
    }


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    city: Its name,\n        in English.\n\nReturns:\n    A forecast.",
        "Parameters\n----------\ncity : str\n    Its name,\n    in English.",
        ":param city: Its name,\n    in English.\n:return: A forecast.",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_reads_the_docstring(box, section):
    def weather(city: str): ...

    weather.__doc__ = f"Get the weather.\n\nOnly for today.\n\n{section}"
    box.tool(weather)
    tool = box.tools["weather"]
    assert tool.description == "Get the weather.\n\nOnly for today."
    assert tool.params["city"].schema["description"] == "Its name, in English."


def test_the_function_gets_repaired_and_typed_values(box, call):
    got = []

    @box.tool(params={"weight": {"unit": "kg"}, "size": {"aliases": {"大": "large"}}})
    def ship(day: date, /, size: Size, lines: list[Line], weight: float, *, price: Decimal):
        got.extend([day, size, lines, weight, str(price)])

    raw = """{"day": "明天", "size": "大", "lines": [{"sku": "a", "count": "2"}],
        "weight": "500 g", "price": 12345678901234567.80}"""
    assert call("ship", raw).ok
    assert got == [date(2027, 1, 7), Size.LARGE, [Line("a", 2)], 0.5, "12345678901234567.80"]


def test_models_may_be_recursive_and_keep_their_validators(box):
    @box.tool
    def count(tree: Node, line: Line | None = None):
        return 1 + sum(count(child) for child in tree.children)

    shared = box.tools["count"].service.schemas
    assert shared["Node"]["properties"]["label"]["description"] == "What it shows."
    assert shared["Line"]["properties"]["sku"]["description"] == "The article's code."
    assert box.call("count", {"tree": {"label": "a", "children": [{"label": "b"}]}}).data == 2
    assert "lower case" in box.call("count", {"tree": {"label": "A"}}).error.message
    unknown = box.call("count", {"tree": {"label": "a", "colour": "red"}})
    assert unknown.error.kind == "invalid_arguments"
    for dialect in ("openai", "openai-strict", "anthropic", "gemini", "mcp"):
        assert "label" in str(box.schemas(dialect))


def test_defaults_stay_the_functions_own(box):
    class Client: ...

    client = Client()

    @box.tool
    def work(limit: int | None = 5, size: Size = Size.SMALL, via: Client = client, n: int = None):  # noqa: RUF013
        return [limit, size is Size.SMALL, via is client, n]

    assert list(box.tools["work"].params) == ["limit", "size", "n"]
    assert box.call("work").data == [5, True, True, None]
    assert box.call("work", {"limit": None}).data == [None, True, True, None]


def test_a_secret_default_is_not_shown_and_an_untyped_one_keeps_its_type(box):
    @box.tool
    def work(api_key: str = "s3cret-value", day=date(2027, 1, 2)):
        return [len(api_key), day.year]

    assert "s3cret" not in str(box.schemas())
    assert box.call("work").data == [12, 2027]


def test_context_and_fixed_values_are_hidden_from_the_model(box):
    @box.tool(params={"user": {"value": "{{ context.user }}"}})
    def whoami(user: int, context: Context):
        return [user, context["db"].execute("select 1").fetchone(), context["token"]]

    db = sqlite3.connect(":memory:")
    mine = box.bind(context={"user": 7, "db": db, "token": "s3cret-value"})
    assert box.tools["whoami"].schema["properties"] == {}
    assert mine.call("whoami").data == [7, [1], "***"]
    assert mine.call("whoami", {"user": 8}).error.kind == "invalid_arguments"
    db.close()


@pytest.mark.parametrize("hint", [Context | None, Annotated[Context, "Who asks."]])
def test_no_spelling_of_context_is_the_models_to_write(box, hint):
    @box.tool
    def whoami(context: hint = None):
        return context["user"]

    mine = box.bind(context={"user": "lin"})
    assert mine.call("whoami").data == "lin"
    assert mine.call("whoami", {"context": {"user": "root"}}).error.kind == "invalid_arguments"


def test_hints_kept_as_text_may_name_local_classes(box):
    class Colour(enum.Enum):
        RED = "red"

    def paint(colour: "Colour", db: "Session") -> "Receipt":  # noqa: F821
        return colour is Colour.RED

    box.tool(partial(paint, db=None))
    assert box.call("paint", {"colour": "RED"}).data is True


def test_methods_partials_and_callable_objects(box, call):
    class Shop:
        def price(self, count: int, each: int):
            return count * each

        async def __call__(self, count: int):
            return count

    box.tool(partial(Shop().price, each=3))
    box.tool(name="count")(Shop())
    assert list(box.tools["price"].params) == ["count"]
    assert [call(name, {"count": "2"}).data for name in ("price", "count")] == [6, 2]


def test_a_change_needs_approval_by_default(box):
    done = []
    box.tool(name="wipe")(lambda: done.append(True))
    assert box.bind(approve=None).call("wipe").error.kind == "needs_approval"
    assert not done


def test_other_tool_keys_apply(box):
    @box.tool(name="twice", summary="{{ args.n }} gives {{ data }}", rate_limit="1/minute")
    def double(n: int = 4):
        return n * 2

    assert box.call("twice").text == "4 gives 8"
    assert box.call("twice").error.kind == "rate_limited"


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Line("a"), {"sku": "a", "count": 1, "notes": []}),
        (Node(label="a"), {"label": "a", "children": []}),
        ({1: (Size.SMALL, date(2027, 1, 2))}, {"1": ["small", "2027-01-02"]}),
        ([Decimal("19.90"), {3}, Path("a"), range(2)], [19.9, [3], "a", [0, 1]]),
        ({"a": 1}.keys(), ["a"]),
        (timedelta(days=1), "P1D"),
        (None, None),
        ({"rows": map(str, [1]), "point": Point(1, 2)}, {"rows": ["1"], "point": {"x": 1, "y": 2}}),
        ({("a", 1): 1, None: 2, date(2027, 1, 2): 3}, {'["a",1]': 1, "null": 2, "2027-01-02": 3}),
        (["a\udcff", b"a", float("nan")], ["a?", "YQ==", None]),
    ],
)
def test_the_return_value_becomes_data(box, value, data):
    box.tool(name="give")(lambda: value)
    assert box.call("give").data == data


def test_a_cursor_gives_its_rows_by_name(box):
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        box.tool(name="rows")(lambda: db.execute("select 1 as id"))
        assert box.call("rows").data == [{"id": 1}]


def test_a_generator_is_run_to_its_end(box, call):
    @box.tool
    def shares(n: int):
        yield from (6 // part for part in (1, n))

    @box.tool
    async def later(n: int):
        for share in shares(n):
            yield share

    for name in ("shares", "later"):
        assert call(name, {"n": 2}).data == [6, 3]
        assert call(name, {"n": 0}).error.kind == "tool_failed"


def test_a_clean_exit_is_a_success(box, call):
    box.tool(name="leave")(lambda: sys.exit(0))
    assert call("leave").ok


def test_an_object_with_nothing_to_show_is_named(box):
    box.tool(name="give")(lambda: {"id": 1, "lock": object()})
    result = box.call("give")
    assert result.data == {"id": 1, "lock": "<object>"}
    assert "not JSON data" in result.text


def test_an_awkward_return_value_is_still_a_success(box):
    loop = []
    loop.append(loop)
    box.tool(name="give")(lambda: loop)
    result = box.call("give")
    assert result.ok
    assert "not JSON data" in result.text


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (lambda: 1 / 0, "tool_failed", "ZeroDivisionError: division by zero"),
        (lambda: next(iter(())), "tool_failed", "StopIteration"),
        (lambda: sys.exit(3), "tool_failed", "SystemExit: 3"),
    ],
)
def test_an_exception_is_a_result(box, call, caplog, body, kind, words):
    caplog.set_level(logging.INFO, "reach_manifest.python")
    box.tool(name="work")(body)
    result = call("work")
    assert result.error.kind == kind
    assert words in result.text
    assert "Traceback" in caplog.text
    assert "Traceback" not in result.text


def test_a_function_may_choose_its_failure(box, call):
    @box.tool
    async def find():
        raise Failure("not_found", "No such order.", "List the orders first.")

    assert call("find").text == "Error (not_found): No such order.\nList the orders first."


@pytest.mark.parametrize(("effect", "kind"), [("read", "timeout"), ("write", "outcome_unknown")])
def test_the_deadline(box, call, effect, kind):
    @box.tool(effect=effect, timeout=0.05)
    async def slow():
        await asyncio.sleep(30)

    assert call("slow").error.kind == kind


def test_a_plain_function_leaves_the_callers_thread_only_under_acall(box):
    box.tool(name="where")(lambda: threading.get_ident())
    assert box.call("where").data == threading.get_ident()
    assert asyncio.run(box.acall("where")).data != threading.get_ident()


def takes_any(*values: int): ...
def takes_socket(db: sqlite3.Connection): ...
def takes_one(count: int): ...
def takes_self(self): ...
def takes_unknown(db: "Session"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "keys", "words"),
    [
        (takes_any, {}, "name each parameter"),
        (takes_socket, {}, "cannot write `db"),
        (takes_self, {}, "pass it bound"),
        (takes_unknown, {}, "names `Session`"),
        (takes_one, {"efect": "read"}, "Did you mean `effect`"),
        (takes_one, {"params": {"cont": {}}}, "Did you mean `count`"),
        (takes_one, {"allow": {"read": ["."]}}, "takes no `allow`"),
        (takes_one, {"retry": 2}, "only to a tool that sends a request"),
        (lambda: 1, {}, "reject the name"),
    ],
)
def test_a_mistake_is_named_at_once(box, function, keys, words):
    with pytest.raises((TypeError, ManifestError), match=words):
        box.tool(**keys)(function)
