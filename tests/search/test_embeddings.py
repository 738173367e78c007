import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from reach_manifest import Catalog, Failure
from reach_manifest.search import Embeddings
from tests.servers import Reply

TOOLS = {
    "track": {"description": "Follow a consignment.", "http": "GET /track"},
    "forecast": {"description": "Say whether it will rain.", "http": "GET /sky"},
    "fares": {"description": "List the fares.", "http": "GET /fares"},
}
MEANINGS = (("consignment", "parcel"), ("rain", "umbrella"), ("fares",))


def vector_of(text):
    return [3.0 * any(word in text for word in words) for words in MEANINGS] + [0.1]


def first(box, query):
    return box.search(query)[0].name


def test_meaning_finds_what_words_do_not_and_an_exact_name_still_leads(load):
    assert load(TOOLS).search("my parcel") == []
    box = load(TOOLS, embed=lambda texts: map(vector_of, texts))
    assert [first(box, query) for query in ("my parcel", "an umbrella?", "sky")] == [
        "track",
        "forecast",
        "forecast",
    ]
    assert first(box, "GET /fares") == "fares"
    assert box.search(" ") == []


def test_tools_are_embedded_once_for_all_views_and_threads(load):
    seen = []
    box = load(TOOLS, embed=lambda texts: seen.extend(texts) or [*map(vector_of, texts)])
    assert seen == []
    views = [box, box.bind(exclude="fares"), box.bind(read_only=True)] * 2
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(first, views, ["parcel"] * 6)) == {"track"}
    assert len([text for text in seen if text != "parcel"]) == 3
    assert "fares" not in [tool.name for tool in views[1].search("fares")]


@pytest.mark.parametrize(
    "embed",
    [
        lambda texts: None,
        lambda texts: [[1.0]] * 2,
        lambda texts: [1.0] * len(texts),
        lambda texts: [[float("nan")]] * len(texts),
        lambda texts: [[1.0] * len(texts)] * len(texts),
    ],
)
def test_a_faulty_function_fails_the_search(load, embed):
    box = load(TOOLS, embed=embed)
    with pytest.raises(ValueError, match="`embed` must give"):
        box.search("fares")
    assert Catalog(box).call("find_tools", {"query": "fares"}).error.kind == "tool_failed"


def serve(request, most=64, scale=1):
    texts = request.json["input"]
    if len(texts) > most:
        return Reply({"error": "too many"}, status=400)
    rows = [{"index": n, "embedding": vector_of(text)[::scale]} for n, text in enumerate(texts)]
    return {"data": rows[::-1]}


@pytest.fixture
def box_with(load, other_api):
    return lambda: load(TOOLS, embed=Embeddings(f"{other_api.url}/v1/", "mini", api_key="k3y-k3y"))


def test_the_client_splits_a_refused_batch_and_waits_when_told_to(box_with, other_api):
    busy = Reply({}, status=429, headers={"retry-after": "0"})
    other_api.answer(busy, lambda request: serve(request, most=1))
    assert first(box_with(), "parcel") == "track"
    request = other_api.seen[-1]
    assert (request.path, request.json) == (
        "/v1/embeddings",
        {"model": "mini", "input": ["parcel"]},
    )
    assert request.headers["authorization"] == "Bearer k3y-k3y"


def test_vectors_outlast_the_process_but_not_the_model(box_with, other_api):
    for answer in (serve, serve, lambda request: serve(request, scale=-1)):
        other_api.answer(answer)
        assert first(box_with(), "parcel") == "track"
    assert [len(seen.json["input"]) for seen in other_api.seen] == [3, 1, 1, 1, 1, 3, 1]


@pytest.mark.parametrize(
    ("reply", "kind", "told"),
    [
        (Reply({"error": "k3y-k3y is wrong"}, status=401), "auth", "*** is wrong"),
        (b"<html>", "upstream", "gave no embeddings"),
        ({"data": []}, "upstream", "one vector for each text"),
    ],
)
def test_a_failure_names_the_server_and_the_cause(box_with, other_api, reply, kind, told):
    other_api.answer(reply)
    with pytest.raises(Failure, match=other_api.url):
        box_with().search("fares")
    result = Catalog(box_with()).call("find_tools", {"query": "fares"})
    assert result.error.kind == kind
    assert told in result.text


def test_on_the_command_line(cli, other_api, tmp_path, monkeypatch):
    manifest = tmp_path / "post.json"
    manifest.write_text(json.dumps({"reach": 1, "name": "post", "tools": TOOLS}))
    monkeypatch.setenv("REACH_EMBED_KEY", "k3y")
    words = ["list", manifest, "parcel", "--limit", "1", "--embed-url", other_api.url]
    assert "Give both" in cli(*words).stderr
    assert "gave no embeddings" in cli(*words, "--embed-model", "mini").stderr
    other_api.answer(serve)
    assert "track" in cli(*words, "--embed-model", "mini").stdout
    assert other_api.seen[-1].headers["authorization"] == "Bearer k3y"
