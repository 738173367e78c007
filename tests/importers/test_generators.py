"""Documents as Springfox, Knife4j, springdoc, swaggo, drf-spectacular and Apifox write them."""

import json
from urllib.parse import unquote

import pytest

from reach_manifest import Toolbox
from tests.importers.specs import (
    TEXT,
    array,
    body,
    converted,
    obj,
    one,
    param,
    rules,
    spec,
    swagger,
)

BINARY = {"type": "string", "format": "binary"}
FILE = {"name": "file", "required": True}
FORM = "multipart/form-data"


@pytest.mark.parametrize(
    ("host", "scheme"),
    [
        *((host, "http") for host in ("localhost:8080", "127.0.0.1:9", "192.168.1.5", "mill:80")),
        *((host, "https") for host in ("localhost:8443", "mill.example.com:8080", "172.32.0.1")),
    ],
)
def test_a_host_without_schemes(host, scheme):
    assert converted(swagger("GET /") | {"host": host}).data["base_url"] == f"{scheme}://{host}"


def test_a_base_path_that_every_path_repeats_is_sent_once():
    doubled = converted(swagger("GET /mill/sacks") | {"basePath": "/mill"})
    assert (doubled.data["base_url"], rules(doubled)) == ("https://api.example.com", ["base-url"])
    assert rules(converted(swagger("GET /millers") | {"basePath": "/mill"})) == []


@pytest.mark.parametrize(
    "document",
    [
        swagger("POST /", FILE | {"in": "body", "schema": BINARY}, consumes=[FORM]),
        swagger("POST /", FILE | {"in": "query", "type": "file"}),
        swagger(
            "POST /",
            FILE | {"in": "body", "schema": {"$ref": "#/definitions/MultipartFile"}},
            operationId="uploadUsingPOST",
        ),
        one(parameters=[param("file", schema=BINARY)]),
        one(parameters=[param("file", schema=array(BINARY))], requestBody=body(obj(a=TEXT), FORM)),
        one(requestBody=body(obj(file=BINARY))),
    ],
)
def test_a_file_is_uploaded_wherever_it_is_declared(api, tmp_path, document):
    (tmp_path / "label.txt").write_text("rye flour")
    box = Toolbox.load(document, base_url=api.url, files=tmp_path, approve=True)
    assert box.call(next(iter(box.tools)), {"file": "label.txt"}).ok
    assert api.seen[0].headers["content-type"].startswith(FORM)
    assert b'name="file"; filename="label.txt"' in api.seen[0].body
    assert b"rye flour" in api.seen[0].body


@pytest.mark.parametrize(
    ("route", "operation_id", "schemas", "target", "sent"),
    [
        ("POST /sacks", "fill", (TEXT, TEXT), "/sacks", {"a": "1", "b": "2"}),
        ("POST /sacks", "fillUsingPOST", (TEXT, TEXT), "/sacks?a=1&b=2", None),
        ("POST /sacks", "fill", (TEXT, obj(b=TEXT)), "/sacks?a=1", {"b": "2"}),
        ("POST /sacks/{a}", "fill", (TEXT, obj(b=TEXT)), "/sacks/1", {"b": "2"}),
    ],
)
def test_several_body_parameters_are_all_sent(api, route, operation_id, schemas, target, sent):
    bodies = [param(name, "body", schema) for name, schema in zip("ab", schemas, strict=True)]
    document = swagger(route, *bodies, operationId=operation_id)
    box = Toolbox.load(document, base_url=api.url, approve=True)
    assert box.call(operation_id, {"a": "1", "b": "2"}).ok
    assert (api.seen[0].target, json.loads(api.seen[0].body or "null")) == (target, sent)
    assert {found.rule for found in box.diagnostics} == {"invalid-parameter"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("api.yaml", "openapi: 3.0.3\npaths:\n  /a: {get: {}}\n  /b: {}\n  /a: {put: {}, get: {}}"),
        (
            "api.json",
            '{"openapi": "3.0.3", "paths": {\n"/a": {"get": {}},\n\n\n"/a": {"put": {}}}}',
        ),
    ],
)
def test_a_path_that_is_given_twice_keeps_the_methods_of_both(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    box = Toolbox.load(tmp_path / name, base_url="http://127.0.0.1:9")
    assert [tool.route for tool in box.tools.values()] == ["GET /a", "PUT /a"]
    assert [(found.rule, found.line) for found in box.diagnostics] == [("duplicate-key", 5)]


@pytest.mark.parametrize(
    ("outer", "inner", "query"),
    [("pipes", "csv", "p=1,2|3"), ("multi", None, "p=1,2&p=3"), ("csv", "pipes", "p=1|2,3")],
)
def test_a_list_of_lists_is_spelled_as_declared(api, outer, inner, query):
    items = array({"type": "integer"}) | {"collectionFormat": inner}
    points = {"name": "p", "in": "query", "collectionFormat": outer} | array(items)
    assert (
        Toolbox.load(swagger("GET /", points), base_url=api.url)
        .call("act", {"p": [[1, 2], [3]]})
        .ok
    )
    assert unquote(api.seen[0].target) == f"/?{query}"


def test_a_method_that_is_given_twice_or_mistyped_is_reported(tmp_path):
    text = '{"openapi": "3.0.3", "paths": {"/a": {"get": {}, "get": {}, "psot": {}, "tags": []}}}'
    (tmp_path / "api.json").write_text(text)
    twice, mistyped = Toolbox.load(tmp_path / "api.json", base_url="http://mill").diagnostics
    assert (twice.column, mistyped.column) == (50, 69)
    assert "may be meant as `post`" in mistyped.message


@pytest.mark.parametrize(
    ("description", "prefix"),
    [
        ('Token-based authentication with required prefix "Token"', "Token "),
        ('Type "Bearer" followed by a space and JWT token.', "Bearer "),
        ("Enter the token with the `Bearer ` prefix", "Bearer "),
        ("请输入token,格式为 Bearer {token}", "Bearer "),
        ("需要加前缀 'Api-Key'", "Api-Key "),
        ('The "secret" key of your account.', None),
    ],
)
def test_a_keys_prefix(description, prefix):
    scheme = {"type": "apiKey", "in": "header", "name": "Authorization", "description": description}
    document = one() | {"components": {"securitySchemes": {"k": scheme}}, "security": [{"k": []}]}
    assert converted(document, variables="M").data["auth"].get("prefix") == prefix


def test_tools_with_bare_or_equal_summaries_can_be_told_apart():
    paths = {
        "/sacks": {
            "post": {"summary": "save", "tags": ["麻袋管理"]},
            "get": {"summary": "All sacks."},
        },
        "/mills": {"get": {"summary": "The mills."}, "post": {"summary": "The mills."}},
        "/users": {"get": {"operationId": "获取用户列表"}},
    }
    assert [tool["description"] for tool in converted(spec(paths)).data["tools"].values()] == [
        "save (麻袋管理: POST /sacks)",
        "All sacks.",
        "The mills. (GET /mills)",
        "The mills. (POST /mills)",
        "获取用户列表",
    ]


def test_a_parameter_named_in_chinese_is_shown_and_taken_by_that_name(api):
    parameters = [param("城市"), param("用户id", description="必填"), param("订单id")]
    box = Toolbox.load(one("GET /", parameters=parameters), base_url=api.url)
    shown = box.schemas("mcp")[0]["inputSchema"]["properties"].values()
    assert [schema["description"] for schema in shown] == ["城市", "用户id: 必填", "订单id"]
    assert box.call("act", {"城市": "上海", "订单id": "7"}).ok
    assert api.seen[0].query == {"城市": "上海", "订单id": "7"}


def test_a_token_is_asked_for_the_scopes_of_the_chosen_tools_alone():
    def needing(*alternatives):
        return {"security": [{"o": scopes} for scopes in alternatives]}

    methods = {"get": needing(["read"]), "put": needing(["all"], ["read"])}
    methods |= {"post": needing(["write"]), "delete": needing(["admin"])}
    scheme = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}
    document = spec({"/a": methods}, components={"securitySchemes": {"o": scheme}})
    conversion = converted(document, variables="M", picks=lambda name, _: name != "delete_a")
    assert conversion.data["auth"]["scopes"] == ["read", "write"]


@pytest.mark.parametrize("is_swagger", [False, True])
def test_the_authorization_code_flow_is_written_for_login(cli, tmp_path, is_swagger):
    flow = {"authorizationUrl": "https://id.example.com/authorize", "tokenUrl": "/token"}
    scheme = {"type": "oauth2", "flows": {"authorizationCode": flow}}
    document = one() | {"components": {"securitySchemes": {"o": scheme}}}
    if is_swagger:
        scheme = {"type": "oauth2", "flow": "accessCode"} | flow
        document = swagger("GET /") | {"securityDefinitions": {"o": scheme}}
    (tmp_path / "api.json").write_text(json.dumps(document | {"security": [{"o": ["read"]}]}))
    done = cli("import", tmp_path / "api.json", "-o", path := tmp_path / "m.json")
    assert f"reach-manifest login {path}" in done.stderr
    assert json.loads(path.read_text())["auth"] == {
        "type": "oauth2",
        "authorize_url": "https://id.example.com/authorize",
        "token_url": "https://api.example.com/token",
        "client_id": "${REACH_M_CLIENT_ID}",
        "client_secret": "${REACH_M_CLIENT_SECRET:-}",
        "scopes": ["read"],
    }
    assert Toolbox.load(path).tools
