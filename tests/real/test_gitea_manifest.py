"""Every tool of manifests/gitea.yaml, on a real Gitea."""

import re
from uuid import uuid4

import httpx
import pytest

from reach_manifest import Toolbox
from reach_manifest.shipped import shipped_folder
from tests.live import documents


@pytest.fixture
def admin(forge):
    origin, token = forge
    headers = {"authorization": f"token {token}"}
    hooks = {"response": [httpx.Response.raise_for_status]}
    with httpx.Client(base_url=f"{origin}/api/v1", headers=headers, event_hooks=hooks) as client:
        yield client


@pytest.fixture
def repo(admin):
    name = f"till-{uuid4().hex[:8]}"
    admin.post("/user/repos", json={"name": name, "description": "Cash register"})
    for label in ("bug", "needs review"):
        admin.post(f"/repos/alice/{name}/labels", json={"name": label, "color": "#cc0000"})
    return name


@pytest.fixture
def box(forge, monkeypatch):
    monkeypatch.setenv("GITEA_URL", forge[0])
    monkeypatch.setenv("GITEA_TOKEN", forge[1])
    with Toolbox.load(shipped_folder("manifests") / "gitea.yaml", approve=True) as box:
        yield box


@pytest.fixture
def call(box, repo):
    def call(tool, **arguments):
        result = box.call(f"gitea_{tool}", {"owner": "alice", "repo": repo} | arguments)
        assert "summary failed" not in result.text
        return result

    return call


def numbers(result):
    assert result.ok, result.text
    return [int(number) for number in re.findall(r"^#(\d+) ", result.text, re.MULTILINE)]


def test_the_manifest_agrees_with_the_servers_own_document(forge):
    document = documents.from_swagger(httpx.get(f"{forge[0]}/swagger.v1.json").json())
    assert list(documents.faults("gitea", document)) == []


def test_a_repository_is_found_by_its_description(box, repo):
    found = box.call("gitea_search_repos", {"query": "register"})
    assert f"alice/{repo}|Cash register|false|0" in found.text


def test_an_issue_from_opening_to_closing(call):
    opened = call(
        "create_issue", title="小票打印两次", body="By the door.", due_date="2031年3月4日"
    )
    assert "#1 open: 小票打印两次" in opened.text
    assert "Due: 2031-03-04" in opened.text
    assert "Labels: none" in opened.text
    assert "By the door." not in opened.text

    assert "Assigned: alice" in call("update_issue", number="1", assignees="alice").text
    assert "#issuecomment-" in call("add_comment", number=1, body="Old driver.\nUpdating.").text
    assert "Old driver.\n  > Updating." in call("list_comments", number=1).text
    read = call("get_issue", number=1).text
    assert "Comments: 1." in read
    assert "By the door." in read

    closed = call("update_issue", number=1, state="关闭", assignees=[]).text
    assert "#1 closed" in closed
    assert "Assigned: nobody" in closed


def test_an_issue_is_opened_with_labels_by_name(call):
    assert "needs review" in call("create_issue", title="Jam", labels=["Needs Review"]).text
    assert (
        'The names are "bug", "needs review"'
        in call("create_issue", title="Jam", labels=["bugs"]).text
    )


def test_a_label_that_gitea_passes_over_is_said(call):
    call("create_issue", title="Jam")
    assert "needs review" in call("list_labels").text
    added = call("add_labels", number=1, labels=["needs review", "paper"]).text
    assert "Labels of #1: needs review\nNot added: paper." in added
    assert call("list_issues", label="paper").error.kind == "not_found"


def test_filters(call):
    call("create_issue", title="Jam", assignees=["alice"])
    call("create_issue", title="Beep")
    call("create_issue", title="Smoke")
    call("add_labels", number=2, labels=["bug"])
    call("update_issue", number=3, state="closed")
    for filters, expected in [
        ({}, [2, 1]),
        ({"state": "Closed"}, [3]),
        ({"state": "全部", "since": "yesterday"}, [3, 2, 1]),
        ({"since": "2099-01-01"}, []),
        ({"label": "bug"}, [2]),
        ({"label": "needs review"}, []),
        ({"assignee": "alice"}, [1]),
        ({"kind": "Pull requests"}, []),
    ]:
        assert numbers(call("list_issues", **filters)) == expected, filters
    assert call("list_issues", label="BUG").error.kind == "not_found"


def test_reading_on_gives_every_row_once(call, admin, repo):
    for count in range(32):
        call("create_issue", title=f"Fault {count}")
        admin.post(
            f"/repos/alice/{repo}/labels", json={"name": f"till {count}", "color": "#00cc00"}
        )
    first = call("list_issues")
    assert "skip_rows=30" in first.text
    rest = call("list_issues", skip_rows=30)
    assert "skip_rows" not in rest.text
    assert sorted(numbers(first) + numbers(rest)) == list(range(1, 33))
    assert len(call("list_labels").data) == 34


def test_failures_say_what_to_do_next(call, admin, repo):
    assert "gitea_search_repos" in call("get_issue", number=99).error.hint
    assert call("create_issue", title="Jam", assignees=["nobody"]).error.kind == "rejected"
    admin.patch(f"/repos/alice/{repo}", json={"archived": True})
    assert "archived" in call("create_issue", title="Jam").error.hint
