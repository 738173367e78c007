"""Questions about whole data sets, put to a real Django REST framework server."""

import asyncio
from collections import Counter

import pytest
from mcp import Client

from reach_manifest import Agent, Call, Catalog, Limits, ScriptedModel, Toolbox
from reach_manifest.serve import McpServer
from tests.real.billing import CUSTOMERS, INVOICES, PAYMENTS, TOKEN, invoice

ROWS = [invoice(number) for number in range(1, INVOICES + 1)]
TOTALS = """
from decimal import Decimal
totals = {}
for row in call("invoices_list")["results"]:
    totals[row["status"]] = totals.get(row["status"], 0) + Decimal(row["amount"])
totals
"""
# A customer's only id is in its link.
JOIN = """
from collections import Counter
from decimal import Decimal
country = {int(c["url"].split("/")[-2]): c["country"] for c in call("customers_list")["results"]}
owed = Counter()
for row in call("invoices_list", status="o")["results"]:
    owed[country[row["customer"]]] += Decimal(row["amount"])
dict(owed)
"""
COUNT = {"code": 'len(call("payments_list")["results"])'}


@pytest.fixture
def load(billing_url):
    auth = {"type": "api_key", "name": "Authorization", "prefix": "Token ", "token": TOKEN}
    return lambda **options: Toolbox.load(f"{billing_url}/schema/", auth=auth, **options)


def digits(totals):
    return {key: str(total) for key, total in totals.items()}


def test_the_exact_total_by_status_takes_one_call_and_few_words(load):
    records, expected = [], Counter()
    for row in ROWS:
        expected[row["status"]] += row["amount"]
    catalog = Catalog(load(audit=records.append), code=True)
    shown = catalog.call("show_tool", {"name": "invoices_list"}).data
    assert "amount: decimal str" in shown["returns"]
    result = catalog.call("run_code", {"code": TOTALS})
    assert (digits(result.data), result.caveats) == (digits(expected), ())
    assert all(str(total) in result.text for total in expected.values())
    assert len(TOTALS + result.text) < 1_000
    assert [record["tool"] for record in records] == ["invoices_list", "run_code"]


def test_one_call_joins_two_tools(load):
    expected = Counter()
    for row in ROWS:
        if row["status"] == "o":
            expected[("DE", "CN", "US")[row["customer_id"] % 3]] += row["amount"]
    result = Catalog(load(), code=True).call("run_code", {"code": JOIN})
    assert digits(result.data) == digits(expected)


def test_too_many_pages_give_no_total(load):
    code = f"try:\n    {COUNT['code']}\nexcept Exception:\n    pass\n0"
    result = Catalog(load(limits=Limits(all_pages=3)), code=True).call("run_code", {"code": code})
    assert (result.error.kind, result.data) == ("too_large", None)
    assert "Line 2: payments_list" in result.text
    assert "3 pages" in result.text


@pytest.mark.parametrize(
    ("limit", "count", "told"),
    [
        (1, 1, "stopped at its limit of 1"),
        (10, 10, "stopped at its limit of 10"),
        (11, CUSTOMERS, "only a page size"),
        (100, CUSTOMERS, "only a page size"),
    ],
)
def test_a_small_limit_gives_the_first_rows_and_a_page_size_gives_all(load, limit, count, told):
    code = f'len(call("customers_list", limit={limit})["results"])'
    result = Catalog(load(), code=True).call("run_code", {"code": code})
    assert (result.data, bool(result.caveats)) == (count, count < CUSTOMERS)
    assert told in result.text


def test_a_list_that_nothing_pages_gives_a_few_rows_but_no_larger_part(load):
    catalog = Catalog(load(infer=False), code=True)
    few, part = (
        catalog.call("run_code", {"code": f'len(call("customers_list", limit={n})["results"])'})
        for n in (3, 100)
    )
    assert (few.data, part.data) == (3, None)
    assert f"3 of {CUSTOMERS} rows" in few.caveats[0]
    assert f"100 of {CUSTOMERS} rows" in part.error.message


def test_through_the_agent(load):
    model = ScriptedModel(Call(tool="run_code", arguments=COUNT), "Done.")
    [result] = Agent(load(), model, code=True).run("How many payments are there?").results
    assert result.data == PAYMENTS


def test_through_the_mcp_server(load):
    async def main():
        async with Client(McpServer(load(), code=True, read_only=True)) as client:
            return await client.call_tool("run_code", COUNT)

    assert asyncio.run(main()).content[0].text == str(PAYMENTS)


def test_through_an_adapter(load):
    tools = Catalog(load(), search=False, code=True).adapt("langchain")
    [tool] = [tool for tool in tools if tool.name == "run_code"]
    assert tool.invoke(COUNT) == str(PAYMENTS)
