"""A job that is waited for, on Meilisearch."""

import subprocess

import pytest

from reach_manifest import Toolbox
from tests.servers import free_port

TOOLS = {
    "add": {
        "http": "POST /indexes/books/documents",
        "params": {"books": {"type": "array", "in": "payload"}},
        "wait": {
            "call": "get_task",
            "args": {"id": "{{ data.taskUid }}"},
            "until": "{{ data.finishedAt }}",
            "every": 0.05,
        },
        "fail_when": {"if": "{{ data.error }}", "message": "{{ data.error.message }}"},
        "summary": "{{ data.details.indexedDocuments }} indexed",
    },
    "get_task": {"http": "GET /tasks/{id}", "params": {"id": {"type": "integer"}}},
    "search": {"http": "GET /indexes/books/search", "params": {"q": {"type": "string"}}},
}


@pytest.fixture(scope="module")
def box(program, tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    folder = tmp_path_factory.mktemp("meilisearch")
    command = [program("meilisearch"), "--no-analytics", "--http-addr", address]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("starting in Actix runtime" in line for line in server.stderr)
            manifest = {"reach": 1, "name": "m", "base_url": f"http://{address}", "tools": TOOLS}
            yield Toolbox.load(manifest, approve=True)
        finally:
            server.kill()


def test_what_was_added_is_found_at_once(box):
    books = [{"id": n, "title": f"Dune {n}"} for n in range(45)]
    assert box.call("add", {"books": books}).text.startswith("45 indexed")
    assert "it has 20 of 45 rows" in box.call("search", {"q": "dune"}).text


def test_a_task_that_fails_later_fails_the_call(box):
    result = box.call("add", {"books": [{"id": "not valid!"}]})
    assert result.outcome == "rejected"
    assert "is invalid" in result.text
