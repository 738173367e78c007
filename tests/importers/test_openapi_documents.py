import random

import pytest

from reach_manifest.core.diagnostics import ManifestError
from reach_manifest.core.tool import TOOL_NAME
from reach_manifest.documents import parse
from reach_manifest.importers import convert
from tests.importers.specs import (
    SERVER,
    TEXT,
    body,
    converted,
    obj,
    one,
    param,
    rules,
    spec,
    swagger,
)


def names(*operations):
    paths = {path: {"get": {"operationId": own}} for own, path in operations}
    return {tool["http"][4:]: name for name, tool in converted(spec(paths)).data["tools"].items()}


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("listSacks", "listSacks"),
        ("sacks/get-one", "sacks_get_one"),
        ("créer un sac", "creer_un_sac"),
        ("2fa.check", "_2fa_check"),
        (None, "get_sacks_by_id"),
        ("查询袋子ById", "get_sacks_by_id"),
    ],
)
def test_a_name_stays_close_to_the_operation_id(own, expected):
    assert names((own, "/sacks/{id}")) == {"/sacks/{id}": expected}


def test_clashing_names_do_not_depend_on_order():
    long = "a" * 40
    operations = [("list", "/a"), ("list", "/b"), ("x.y", "/c"), ("x_y", "/d"), (None, "/e")]
    operations += [(None, "/e/"), (f"{long}1{long}", "/f"), (f"{long}2{long}", "/g")]
    first = names(*operations)
    assert len(set(first.values())) == len(operations)
    assert all(map(TOOL_NAME.fullmatch, first.values()))
    assert (first["/a"], first["/c"], first["/d"]) == ("list_get_a", "x_y_get_c", "x_y")
    random.Random(0).shuffle(operations)
    assert names(*operations) == first


def test_parameter_names_are_legal_and_distinct():
    wires = ["age<", "age", "$top", "top", "ids[]", "filter[a.b]"]
    parameters = [*map(param, wires), param("age", "header"), param("X-Trace", "header")]
    tool = converted(one(parameters=parameters, requestBody=body(obj(age=TEXT)))).data["tools"][
        "act"
    ]
    assert (
        " ".join(tool["params"])
        == "age_lt age top_query top ids filter_a_b age_header X_Trace age_body"
    )


@pytest.mark.parametrize(
    ("summary", "description", "expected"),
    [
        (None, None, "POST /grain"),
        ("Mill grain", "Takes a day. Costs a coin.", "Mill grain. Takes a day."),
        ("Mill grain", "Mills the grain. Takes a day.", "Mill grain. Takes a day."),
        ("Mill grain", "Mill grain into flour.", "Mill grain into flour."),
        (
            "Mill",
            "> [!NOTE]\n> In beta.\n\n## Use\n\nFor oats, e.g. Pinhead. No.",
            "Mill. For oats, e.g. Pinhead.",
        ),
        ('Mills. For more information, see "[Milling](/docs)."', None, "Mills. (POST /grain)"),
        (None, "<p>Mills <b>one</b> sack.</p><p>More.</p>", "Mills one sack."),
        ("磨面", "需要一天。收费。", "磨面。需要一天。"),
        ("x" * 2000, None, "x" * 1023 + "…"),
    ],
)
def test_a_tool_is_described_briefly(summary, description, expected):
    tool = converted(one(summary=summary, description=description)).data["tools"]["act"]
    assert tool["description"] == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("See [the guide](https://example.com/a_(b)) ![logo](x.png)first.", "See the guide first."),
        ('One of:<ul><li><a href="/a">a</a></li><li>b &amp; c</li></ul>', "One of:\n- a\n- b & c"),
        (
            "As <owner>/<repo>, in `<b>` or ?a=1&copy=2.",
            "As <owner>/<repo>, in `<b>` or ?a=1&copy=2.",
        ),
        ("Long. " * 500, ("Long. " * 500).strip()),
    ],
)
def test_an_argument_keeps_its_words_and_loses_its_markup(written, expected):
    tool = converted(one(parameters=[param("q", description=written)])).data["tools"]["act"]
    assert tool["params"]["q"]["description"] == expected


def test_a_bodys_example_lends_its_layouts_and_not_its_prose():
    sample = {"tag": "v1.0", "at": "2026-05-01 10:00", "title": "Found a bug"}
    media = {"schema": obj(**dict.fromkeys(sample, TEXT)), "example": sample}
    operation = {"operationId": "act", "requestBody": {"content": {"application/json": media}}}
    params = converted(spec({"/a": {"post": operation}})).data["tools"]["act"]["params"]
    assert [name for name in params if "examples" in params[name]] == ["tag", "at"]


def test_a_fault_costs_only_its_own_place_and_says_where():
    raw = b"""openapi: 3.0.0
paths:
  /a:
    get: not yet
    put:
      parameters:
        - {in: query}
        - {name: q, in: query, style: matrix}
        - $ref: '#/nowhere'
  /b/{id}:
    get: {}
  https://elsewhere.example.com/c:
    get: {}
"""
    conversion = convert(parse(raw, "mill.yaml"))
    assert {name: list(tool["params"]) for name, tool in conversion.data["tools"].items()} == {
        "put_a": ["q"],
        "get_b_by_id": ["id"],
    }
    assert sorted((d.line, d.rule) for d in conversion.diagnostics) == [
        (4, "skipped-operation"),
        (7, "invalid-parameter"),
        (8, "invalid-parameter"),
        (9, "broken-reference"),
        (11, "undeclared-parameter"),
        (13, "skipped-operation"),
    ]


def test_a_second_body_is_not_lost_in_silence():
    document = swagger("POST /", *(param(name, "body", {"type": "object"}) for name in "ab"))
    assert rules(converted(document)) == ["invalid-parameter"]


@pytest.mark.parametrize(
    ("title", "name"), [("Mill™ - API", "milltm_api"), ("磨坊 API", "磨坊 API")]
)
def test_the_manifest_is_named_for_the_title(title, name):
    assert converted(one() | {"info": {"title": title}}).data["name"] == name


@pytest.mark.parametrize("document", [{"swagger": "1.2"}, {"openapi": "4.0"}, {"paths": {}}])
def test_an_unknown_version_is_refused(document):
    with pytest.raises(ManifestError, match="not-openapi"):
        converted(document)


@pytest.mark.parametrize(
    ("servers", "expected"),
    [
        (
            [
                {
                    "url": "https://{z}.example.com:{p}/",
                    "variables": {"z": {"default": "eu"}, "p": {"default": 8443}},
                }
            ],
            "https://eu.example.com:8443",
        ),
        ([{"url": "wss://a.example.com"}, {"url": "//b.example.com"}], "https://b.example.com"),
        (
            [{"url": "http://a.example.com"}, {"url": "https://a.example.com"}],
            "https://a.example.com",
        ),
        ([{"url": "api.example.com/v1"}], "https://api.example.com/v1"),
        ([{"url": "https://{tenant}.example.com"}], None),
        ([{"url": "/v1"}], None),
    ],
)
def test_the_server(servers, expected):
    conversion = converted(one() | {"servers": servers})
    assert conversion.data.get("base_url") == expected
    assert rules(conversion) == ([] if expected else ["base-url"])


def test_the_nearest_server_wins():
    item = {
        "servers": [{"url": "/v2"}],
        "get": {},
        "put": {"servers": [{"url": "https://up.example.com"}]},
    }
    tools = converted(spec({"/a": item, "/b": {"get": {}}})).data["tools"]
    assert [tool.get("base_url") for tool in tools.values()] == [
        f"{SERVER}/v2",
        "https://up.example.com",
        None,
    ]


def test_swagger_prefers_https():
    document = swagger("GET /a") | {"schemes": ["http", "https"], "basePath": "/v1"}
    assert converted(document).data["base_url"] == f"{SERVER}/v1"


SCHEMES = {
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "basic": {"type": "http", "scheme": "basic"},
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "client": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
    "bearer": {"type": "http", "scheme": "Bearer"},
    "digest": {"type": "http", "scheme": "digest"},
}
HEADER = {"type": "api_key", "token": "${M_KEY}", "in": "header", "name": "X-Key"}
BEARER = {"type": "bearer", "token": "${M_TOKEN}"}


def secured(paths, *security):
    return spec(paths, components={"securitySchemes": SCHEMES}, security=list(security))


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        ("query basic header client bearer", BEARER),
        ("query basic header", HEADER),
        (
            "query basic",
            {"type": "basic", "username": "${M_USERNAME}", "password": "${M_PASSWORD}"},
        ),
        ("digest query", {"type": "api_key", "token": "${M_KEY}", "in": "query", "name": "key"}),
        (
            "client",
            {
                "type": "oauth2",
                "token_url": f"{SERVER}/token",
                "client_id": "${M_CLIENT_ID}",
                "client_secret": "${M_CLIENT_SECRET}",
            },
        ),
    ],
)
def test_the_best_scheme_is_chosen(offered, expected):
    document = secured({"/a": {"get": {}}}, *({name: []} for name in offered.split()))
    conversion = converted(document, variables="M")
    assert conversion.data["auth"] == expected
    assert [credential.origins for credential in conversion.credentials] == [(SERVER,)]
    assert "auth" not in converted(document).data


def test_each_tool_gets_the_auth_that_it_asks_for():
    item = {
        "get": {"security": []},
        "put": {"parameters": [param("x-key", "header"), param("Authorization", "header")]},
        "post": {"security": [{"header": [], "query": []}]},
        "patch": {"servers": [{"url": "https://up.example.com"}]},
    }
    conversion = converted(secured({"/a": item}, {"bearer": []}), variables="M")
    get, put, post, patch = conversion.data["tools"].values()
    assert (conversion.data["auth"], get["auth"], patch["auth"]) == (BEARER, "none", BEARER)
    assert put.keys() == {"description", "http"}
    assert [entry["token"] for entry in post["auth"]] == ["${M_HEADER_KEY}", "${M_QUERY_KEY}"]
    assert set(conversion.credentials[0].origins) == {SERVER, "https://up.example.com"}


def test_a_required_key_is_sent_beside_the_stated_scheme():
    item = {"get": {"parameters": [param("X-Key", "header", required=True)]}}
    auth = converted(secured({"/a": item}, {"bearer": []}), variables="M").data["auth"]
    assert [entry.get("name", entry["type"]) for entry in auth] == ["bearer", "X-Key"]


def test_optional_auth_needs_no_variable():
    document = secured({"/a": {"get": {}}}, {}, {"bearer": []})
    assert converted(document, variables="M").data["auth"]["token"] == "${M_TOKEN:-}"


def test_an_authorization_parameter_stands_for_a_scheme():
    data = converted(one(parameters=[param("Authorization", "header")]), variables="M").data
    assert data["auth"] == HEADER | {"name": "Authorization"}


def test_a_scheme_that_cannot_be_filled_in_is_said():
    conversion = converted(secured({"/a": {"get": {}}}, {"digest": []}), variables="M")
    assert rules(conversion) == ["unsupported-auth"]
