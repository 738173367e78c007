"""Unedited imports of real servers, judged only from the text that a model would see."""

import re

import httpx
import pytest

from reach_manifest import Toolbox
from tests.importers.specs import every_text
from tests.real import billing


def imported(cli, monkeypatch, tmp_path, address, token):
    assert cli("import", address, "-o", tmp_path / "api.yaml").exit_code == 0
    monkeypatch.setenv("REACH_API_KEY", token)
    return Toolbox.load(tmp_path / "api.yaml")


@pytest.fixture
def books(billing_url, cli, monkeypatch, tmp_path):
    return imported(cli, monkeypatch, tmp_path, f"{billing_url}/schema/", billing.TOKEN)


def test_django_lists_every_row_by_offset_and_by_cursor(books):
    customers = re.findall(r"Customer (\d+)", every_text(books, "customers_list"))
    assert list(map(int, customers)) == list(range(1, billing.CUSTOMERS + 1))
    payments = re.findall(r"Payment P(\d+)", every_text(books, "payments_list"))
    assert list(map(int, payments)) == list(range(1, billing.PAYMENTS + 1))


def test_django_filters_by_words_and_lists_every_row_by_page(books):
    def listed(**arguments):
        text = every_text(books, "invoices_list", arguments)
        return [int(number) for number in re.findall(r"(?m)^ *(\d+)\|", text)]

    invoices = [billing.invoice(number) for number in range(1, billing.INVOICES + 1)]
    week = [row["id"] for row in invoices if row["age"].days < 7]
    assert listed(issued__gte="7 days ago") == week
    late = [row["id"] for row in invoices if row["status"] == "o" and row["age"].days < 100]
    assert listed(status="Overdue", issued__gte="100 days ago") == late
    assert len(late) > 100


def test_gitea_lists_every_row_and_filters_by_words(forge, cli, monkeypatch, tmp_path):
    origin, token = forge
    headers = {"authorization": f"token {token}"}
    with httpx.Client(base_url=f"{origin}/api/v1", headers=headers) as client:
        client.post("/user/repos", json={"name": "mill"}).raise_for_status()
        for number in range(65):
            client.post("/repos/alice/mill/issues", json={"title": f"Sack {number:02}"})
    box = imported(cli, monkeypatch, tmp_path, f"{origin}/api/swagger", token)

    def titles(**arguments):
        text = every_text(box, "issueListIssues", {"owner": "alice", "repo": "mill"} | arguments)
        return sorted(re.findall(r"Sack (\d\d)", text))

    every = [f"{number:02}" for number in range(65)]
    assert titles() == titles(since="7 days ago") == every
    assert titles(before="7 days ago") == []
