"""Damage good input at random: the answer is a result or a diagnostic, never another exception.

`REACH_FUZZ_ROUNDS=20000 pytest tests/test_fuzz.py` looks for longer.
"""

import copy
import json
import os
import random

import httpx
import pytest

from reach_manifest import ManifestError, Toolbox, documents
from reach_manifest.shipped import shipped_folder

ROUNDS = int(os.environ.get("REACH_FUZZ_ROUNDS", "150"))
DIALECTS = ("openai", "openai-strict", "responses", "anthropic", "gemini", "bedrock", "mcp")
ODD = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, "", " ", "/", "..", "\0", "é中😀", "a" * 300, "none"),
    *(
        "{{",
        "{{ args }}",
        "{{ data }}",
        "{{ 1 / 0 }}",
        "${",
        "${UNSET}",
        "%",
        "GET /{x}",
        "http://[",
    ),
    *(
        "#/schemas/Sku",
        "#/components/schemas/Pet",
        "#",
        "object",
        "array",
        "binary",
        "header",
        "payload",
    ),
    *([], {}, [None], [[]], ["a", 1], {"": {}}, {"$ref": "#"}, {"type": "array"}, {"enum": [[]]}),
]
PET = {"$ref": "#/components/schemas/Pet"}
DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Pets", "version": "1"},
    "servers": [{"url": "http://{host}/v1", "variables": {"host": {"default": "127.0.0.1:9"}}}],
    "security": [{"key": []}],
    "paths": {
        "/pets/{id}": {
            "parameters": [
                {"name": "id", "in": "path", "schema": {"type": "integer", "minimum": 1}}
            ],
            "put": {
                "operationId": "putPet",
                "tags": ["pets"],
                "parameters": [{"name": "f", "in": "query", "style": "deepObject", "schema": PET}],
                "requestBody": {"content": {"application/json": {"schema": {"allOf": [PET]}}}},
            },
        }
    },
    "components": {
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
        "schemas": {
            "Pet": {
                "required": ["name"],
                "properties": {
                    "name": {"type": "string", "pattern": "^a", "example": "a", "nullable": True},
                    "kind": {"oneOf": [{"const": "cat", "title": "Cat"}, {"enum": ["dog"]}]},
                    "young": {"type": "array", "items": PET, "default": []},
                },
            }
        },
    },
}
MANIFESTS = sorted(shipped_folder("manifests").glob("*.yaml"))


def slots(node):
    for key in (
        node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from slots(node[key])


def damaged(data, dice):
    data = json.loads(json.dumps(data))
    for _ in range(dice.randint(1, 3)):
        if not (places := list(slots(data))):
            break
        (holder, key), (other, other_key) = dice.choice(places), dice.choice(places)
        match dice.randrange(4):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[str(other_key)] = copy.deepcopy(other[other_key])
            case _:
                holder[key] = copy.deepcopy(dice.choice(ODD))
    return data


def damaged_text(text, dice):
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(text) + 1)
        text = (
            text[:at]
            + dice.choice(["", *"{}[]'\":,\\\n\t&*!|>#-%？０\ud800"])
            + text[at + dice.randrange(3) :]
        )
    return text


def exercise(source, dice, arguments=lambda tool: [e.get("args") for e in tool.examples]):
    """Whether it loads. If so, everything else must work on it."""

    def answer(request):
        return httpx.Response(200, json=dice.choice(ODD))

    try:
        box = Toolbox.load(source, approve=True, transport=httpx.MockTransport(answer))
    except ManifestError as error:
        assert all(found.message and found.line >= 1 for found in error.diagnostics)  # noqa: PT017
        return False
    json.dumps(box.schemas(dice.choice(DIALECTS)))
    for tool in box.tools.values():
        for given in arguments(tool):
            assert box.call(tool.name, given).text
    return True


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    monkeypatch.setattr("reach_manifest.http.exchange._FIRST_PAUSE", 0)
    for service in ("GITHUB", "GITEA", "SLACK_BOT"):
        monkeypatch.setenv(f"{service}_TOKEN", "a-made-up-token")


def test_damaged_manifests():
    dice, samples = random.Random(1), [documents.read(path).data for path in MANIFESTS]
    loaded = [exercise(damaged(dice.choice(samples), dice), dice) for _ in range(ROUNDS)]
    assert set(loaded) == {True, False}


def test_damaged_manifest_text(tmp_path):
    dice, loaded = random.Random(2), set()
    for _ in range(ROUNDS):
        text = damaged_text(dice.choice(MANIFESTS).read_text("utf-8"), dice)
        (tmp_path / "m.yaml").write_bytes(text.encode(errors="surrogatepass"))
        loaded.add(exercise(tmp_path / "m.yaml", dice))
    assert loaded == {True, False}


def test_damaged_documents():
    dice, call = random.Random(3), {"id": 1, "name": "a", "f": {"name": "a"}}
    loaded = [exercise(damaged(DOCUMENT, dice), dice, lambda _: [call]) for _ in range(ROUNDS)]
    assert sum(loaded) > ROUNDS * 0.8


def test_damaged_arguments():
    dice, accepted = random.Random(4), 0
    box = Toolbox.load(shipped_folder("manifests"))
    calls = [(t.name, e["args"]) for t in box.tools.values() for e in t.examples if e.get("args")]
    for _ in range(ROUNDS * 3):
        name, arguments = dice.choice(calls)
        given = (
            damaged(arguments, dice)
            if dice.random() < 0.5
            else damaged_text(json.dumps(arguments), dice)
        )
        result = box.preview(name, given)
        assert result.text.encode()
        if (checked := box.check(name, given)).ok:
            accepted += 1
            assert box.check(name, checked.arguments).repairs == ()
    assert accepted
