"""Paging on Django REST framework: by page number, by offset and by cursor."""

import re

import httpx
import pytest

from reach_manifest import Toolbox
from tests.real.billing import CUSTOMERS, INVOICES, PAYMENTS, TOKEN, invoice

PAGED = {"paginate": {"next": "{{ data.next }}"}}
BOOLEAN = {"type": "boolean", "optional": True}


@pytest.fixture
def load_tool(billing_url):
    auth = {"type": "api_key", "name": "Authorization", "prefix": "Token ", "token": TOKEN}
    manifest = {"reach": 1, "name": "billing", "base_url": billing_url, "auth": auth}
    return lambda tool: Toolbox.load(manifest | {"tools": {"t": tool}})


def texts(box, **arguments):
    """Each result's text, reading on as a model is told to."""
    while True:
        yield (text := box.call("t", arguments).text)
        if not (more := re.search(r"skip_rows=(\d+)", text)):
            return
        arguments["skip_rows"] = int(more[1])


def test_one_page_is_not_taken_for_the_list(load_tool):
    assert f"it has 50 of {INVOICES} rows" in load_tool({"http": "GET /invoices/"}).call("t").text


def test_rows_whose_only_id_is_a_link_are_each_shown_once(load_tool):
    text = "".join(texts(load_tool({"http": "GET /customers/"} | PAGED)))
    assert [*map(int, re.findall(r"/customers/(\d+)/", text))] == [*range(1, CUSTOMERS + 1)]


def test_a_total_is_of_every_row_that_it_claims(load_tool):
    summary = "{{ data.results | sum('amount') }} in all"
    result = load_tool({"http": "GET /invoices/", "summary": summary} | PAGED).call("t")
    assert f"{sum(invoice(n)['amount'] for n in range(1, 251)):.2f} in all" in result.text
    assert (
        f"rows 1 to 250 of {INVOICES}. What is counted or added up from the rows is of"
        in result.text
    )


def test_settling_the_rows_already_shown_skips_none(load_tool, billing_url):
    tool, shown = {"http": "GET /payments/", "params": {"settled": BOOLEAN}} | PAGED, []
    with httpx.Client(base_url=billing_url, headers={"authorization": f"Token {TOKEN}"}) as api:
        for text in texts(load_tool(tool), settled=False):
            numbers = [*map(int, re.findall(r"Payment P(\d+)", text))]
            shown += numbers
            for number in numbers[:5]:
                api.patch(f"/payments/{number}/", json={"settled": True}).raise_for_status()
    assert shown == [*range(1, PAYMENTS + 1)]
