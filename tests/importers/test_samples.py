"""Postman collections and curl commands, judged by the requests that their tools send."""

import json
import random
import shlex

import pytest

from reach_manifest import ManifestError, Toolbox
from reach_manifest.authoring.importer import import_curl
from reach_manifest.documents import read
from tests.conftest import NOW
from tests.importers.specs import every_text

URL = "https://mill.example.com"
SECRET = "s3cr3t-of-the-mill"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def request(name, method, url, **more):
    return {"name": name, "request": {"method": method, "url": url} | more}


def collection(*items, **more):
    return {"info": {"name": "Mill"}, "item": list(items)} | more


def raw(text):
    return {"mode": "raw", "raw": text, "options": {"raw": {"language": "json"}}}


@pytest.mark.parametrize("parts", [{}, {"query": pairs(cors=None)}])
def test_a_bare_word_of_a_collections_query_is_always_sent(api, parts):
    url = {"raw": f"{api.url}/bucket?cors"} | parts
    box = Toolbox.load(collection(request("Drop rules", "DELETE", url)), approve=True)
    assert box.call("drop_rules", {}).ok
    assert api.seen[0].target == "/bucket?cors"


def test_a_collection_loads_with_its_variables_filled_in(api):
    url = {
        "raw": "{{base}}/{{version}}/mills/{{millId}}/sacks/:id?since=2020-01-31",
        "query": [*pairs(since="2020-01-31", shop="{{shop}}"), {"key": "q", "disabled": True}],
        "variable": pairs(id="7"),
    }
    header = pairs(**{"X-Tenant": "{{shop}}", "X-Raw": "${HOME} {% x %}", "User-Agent": "Postman"})
    text = '{\n "kg": {{kg}}, // heavy\n "price": 10, "url": "http://a//b", "tags": ["{{shop}}"]}'
    folder = {"name": "Sacks", "item": [request("Get a sack", "GET", url, header=header)]}
    variables = pairs(base="{{origin}}/api", origin=api.url, version="v2", millId="3", shop="north")
    adding = request("添加麻袋", "POST", "{{base}}/sacks", body=raw(text))
    box = Toolbox.load(
        collection(folder, adding, variable=variables), approve=True, clock=lambda: NOW
    ).bind(timezone="UTC")
    assert {name: tool.tags for name, tool in box.tools.items()} == {
        "get_a_sack": ("Sacks",),
        "create_sack": (),
    }
    assert box.call("get_a_sack", {"id": 9, "since": "yesterday", "q": "rye"}).ok
    assert box.call("create_sack", {"kg": 5, "price": 10.5, "tags": "new"}).ok
    got, added = api.seen
    assert got.target == "/api/v2/mills/3/sacks/9?since=2027-01-05&shop=north&q=rye"
    assert (got.headers["x-tenant"], got.headers["x-raw"]) == ("north", "${HOME} {% x %}")
    assert added.json == {"kg": 5, "price": 10.5, "tags": ["new"]}


def test_a_saved_answer_shows_how_a_request_is_paged(api):
    item = request("List", "GET", f"{api.url}/sacks?cursor=abc")
    item["response"] = [{"code": 200, "body": '{"sacks": [{"id": 1}], "next_cursor": "x"}'}]
    api.answer({"sacks": [{"id": "one"}], "next_cursor": "c2"}, {"sacks": [{"id": "two"}]})
    assert "two" in every_text(Toolbox.load({"collection": collection(item)}), "list")
    assert [seen.query for seen in api.seen] == [{}, {"cursor": "c2"}]


def test_forms_and_graphql(api, tmp_path):
    (tmp_path / "label.txt").write_text("rye")
    form = {"mode": "formdata", "formdata": [{"key": "f", "type": "file", "src": "/home/a.txt"}]}
    query = "query ($id: ID) {{ sack(id: $id) { kg } }}"
    graphql = {"mode": "graphql", "graphql": {"query": query, "variables": '{"id": "1"}'}}
    bodies = {
        "up": form,
        "ask": graphql,
        "fill": {"mode": "urlencoded", "urlencoded": pairs(a="1")},
    }
    items = [request(name, "POST", api.url, body=body) for name, body in bodies.items()]
    box = Toolbox.load(collection(*items), approve=True, files=tmp_path)
    for name, arguments in (("up", {"f": "label.txt"}), ("ask", {"id": "2"}), ("fill", {"a": "b"})):
        assert box.call(name, arguments).ok
    assert b'filename="label.txt"' in api.seen[0].body
    assert api.seen[1].json == {"query": query, "variables": {"id": "2"}}
    assert api.seen[2].body == b"a=b"


def test_each_request_gets_the_nearest_auth(api, other_api, cli, monkeypatch, tmp_path):
    key = {"type": "apikey", "apikey": {"key": "k", "value": SECRET, "in": "query"}}
    items = [
        request("a", "GET", "{{base}}/a"),
        request("b", "GET", "{{base}}/b", auth={"type": "inherit"}),
        request("open", "GET", "{{base}}/open", auth={"type": "noauth"}),
        {"name": "Keyed", "auth": key, "item": [request("keyed", "GET", "{{base}}/keyed")]},
        request("away", "GET", f"{other_api.url}/away"),
    ]
    bearer = {"type": "bearer", "bearer": pairs(token="{{t}}")}
    (tmp_path / "c.json").write_text(json.dumps(collection(*items, auth=bearer)))
    assert cli("import", "c.json", "-o", "m.yaml").exit_code == 0
    for end, value in {"URL": api.url, "TOKEN": "home", "KEY": "key", "TOKEN_2": "away"}.items():
        monkeypatch.setenv(f"REACH_M_{end}", value)
    box = Toolbox.load("m.yaml")
    assert all(box.call(name).ok for name in box.tools)
    assert [(r.target, r.headers["authorization"]) for r in api.seen + other_api.seen] == [
        ("/a", "Bearer home"),
        ("/b", "Bearer home"),
        ("/open", None),
        ("/keyed?k=key", None),
        ("/away", "Bearer away"),
    ]


@pytest.mark.parametrize(
    ("grant", "keys"),
    [
        ("client_credentials", {"token_url", "client_id", "client_secret"}),
        ("authorization_code", {"authorize_url", "token_url", "client_id", "client_secret"}),
        ("implicit", {"token"}),
    ],
)
def test_a_collections_oauth_flow(cli, tmp_path, grant, keys):
    fields = pairs(grant_type=grant, authUrl=URL, accessTokenUrl=URL, clientSecret=SECRET)
    item = request("a", "GET", URL, auth={"type": "oauth2", "oauth2": fields})
    (tmp_path / "c.json").write_text(json.dumps(collection(item)))
    assert cli("import", "c.json", "-o", "m.yaml").exit_code == 0
    assert read("m.yaml").data["auth"].keys() == {"type", *keys}
    assert SECRET not in (tmp_path / "m.yaml").read_text()


PLANTED = [
    request("a", "GET", URL, auth={"type": "basic", "basic": pairs(password=SECRET)}),
    request("a", "GET", URL, header=pairs(**{"X-Api-Key": SECRET}), description=f"Use {SECRET}"),
    request("a", "GET", URL, header=[{"key": "Cookie", "value": f"s={SECRET}", "disabled": True}]),
    request("a", "GET", f"https://ann:{SECRET}@mill.example.com/a"),
    request("a", "GET", f"{URL}/a?access_token={SECRET}"),
    request("a", "GET", f"{URL}/hooks/{{{{hook}}}}?x={{{{hook}}}}", header=pairs(Y="a {{hook}}")),
    request("a", "POST", URL, body=raw(json.dumps({"user": {"password": SECRET}}))),
    request("a", "POST", URL, body=raw(json.dumps({"credentials": {"a": [SECRET]}}))),
    request("a", "POST", URL, body=raw(json.dumps({"config": f"pwd={SECRET}"}))),
    request("a", "POST", URL, body=raw(f'{{"token": "{SECRET}", oops}}')),
    request("a", "POST", URL, body={"mode": "raw", "raw": f"<pass>{SECRET}</pass>"}),
    request("a", "POST", URL, body={"mode": "urlencoded", "urlencoded": pairs(appSecret=SECRET)}),
    request("a", "GET", f"{URL}/a;jsessionid={SECRET}"),
    request("a", "GET", URL, description=f"Try `curl -H 'Authorization: Bearer {SECRET}'`"),
    request("a", "GET", URL, description=f"Send api_key={SECRET}"),
    request("a", "GET", URL) | {"response": [{"body": json.dumps({"next": SECRET})}]},
]


@pytest.mark.parametrize("item", PLANTED)
def test_no_credential_of_a_collection_reaches_the_manifest(cli, tmp_path, item):
    secret = [{"key": "hook", "value": SECRET, "type": "secret"}] * ("hook" in str(item))
    (tmp_path / "c.json").write_text(json.dumps(collection(item, variable=secret)))
    done = cli("import", "c.json", "-o", "m.yaml")
    assert SECRET not in done.stderr + (tmp_path / "m.yaml").read_text()
    assert Toolbox.load("m.yaml").tools


@pytest.mark.parametrize(
    ("command", "name", "arguments", "line", "body"),
    [
        ("curl -sSL 'URL/v1/sacks?kind=rye&format=json' | jq .", "list_sacks", {"kind": "oats"},
         "GET /v1/sacks?kind=oats&format=json", b""),
        ("$ curl -XDELETE \\\n  URL/api/2/sacks/17", "delete_sack", {"sack_id": 4},
         "DELETE /api/2/sacks/4", b""),
        ("curl URL/mills/$MILL/sacks -G --data-urlencode 'q=a b' -d '$top=3'", "list_mill_sacks",
         {"mill": "m", "q": "c d", "top": 1}, "GET /mills/m/sacks?q=c%20d&%24top=1", b""),
        ("""curl --json '{"kg": 5}' --url URL/sacks""", "create_sack", {"kg": "6"},
         "POST /sacks", b'{"kg":6}'),
        (r"""curl URL/sacks --data-raw $'{"a": "it\'s\\n"}' --compressed""", "create_sack",
         {"a": "x"}, "POST /sacks", b'{"a":"x"}'),
        ('curl ^"URL/sacks^" ^\n  --data-raw ^"^{^\\^"kg^\\^":5^}^"', "create_sack", {"kg": 1},
         "POST /sacks", b'{"kg":1}'),
        ("curl URL/sacks/9/cancel -d why=late -d tag=a -d tag=b", "cancel_sack",
         {"sack_id": "1", "tag": ["x", "y"]}, "POST /sacks/1/cancel", b"tag=x&tag=y"),
        ("curl -X POST 'URL/sacks?uploads&kg=1'", "create_sack", {"kg": "2"},
         "POST /sacks?uploads&kg=2", b""),
        ("curl -X POST 'URL/movies?primaryKey=id'", "create_movie", {"primaryKey": "isbn"},
         "POST /movies?primaryKey=isbn", b""),
        ("curl URL/series/7", "get_series", {"series_id": "8"}, "GET /series/8", b""),
        ("""curl URL/rpc --json '{"jsonrpc": "2.0", "method": "a"}'""", "create_rpc",
         {"method": "b"}, "POST /rpc", b'{"jsonrpc":"2.0","method":"b"}'),
        ("""curl URL/ask --json '{"query": "query($ID: ID) { a(id: $ID) }"}'""", "create_ask", {},
         "POST /ask", b'{"query":"query($ID: ID) { a(id: $ID) }"}'),
    ],
)  # fmt: skip
def test_a_curl_command_becomes_a_tool(api, cli, command, name, arguments, line, body):
    assert cli("import", "--curl", command.replace("URL", api.url), "-o", "m.yaml").exit_code == 0
    assert Toolbox.load("m.yaml", approve=True).call(name, arguments).ok
    assert (f"{api.seen[0].method} {api.seen[0].target}", api.seen[0].body) == (line, body)


@pytest.mark.parametrize(
    ("options", "variables", "header", "value"),
    [
        (f"-H 'Authorization: Bearer {SECRET}'", {"TOKEN": "t"}, "authorization", "Bearer t"),
        ('-H "authorization: Token $HOME"', {"KEY": "k"}, "authorization", "Token k"),
        (f"-u a:{SECRET}", {"USERNAME": "a", "PASSWORD": "b"}, "authorization", "Basic YTpi"),
        (f"-u {SECRET}:", {"USERNAME": "a"}, "authorization", "Basic YTo="),
        (
            f"-H 'Authorization: Token token={SECRET}'",
            {"KEY": "k"},
            "authorization",
            "Token token=k",
        ),
        (f"-b 'sid={SECRET}; theme=dark'", {"COOKIE": "sid=1"}, "cookie", "sid=1"),
        ("-H 'X-Mill: 9f8e7d6c5b4a9f8e7d6c5b4a9f'", {"KEY": "k"}, "x-mill", "k"),
        ("-H 'Primary-Key: 9f8e7d6c5b4a9f8e7d6c5b4a9f'", {"KEY": "k"}, "primary-key", "k"),
    ],
)
def test_a_commands_credentials_become_variables(
    api, cli, monkeypatch, tmp_path, options, variables, header, value
):
    done = cli("import", "--curl", "-", "-o", "m.yaml", input=f"curl {options} {api.url}/me")
    assert SECRET not in done.stderr + (tmp_path / "m.yaml").read_text()
    for end, secret in variables.items():
        monkeypatch.setenv(f"REACH_M_{end}", secret)
    assert Toolbox.load("m.yaml").call("get_me").ok
    assert api.seen[0].headers[header] == value


@pytest.mark.parametrize(
    ("options", "header", "value"),
    [
        ("-A mill/1.0", "user-agent", "mill/1.0"),
        ("-e https://mill.example.com/", "referer", "https://mill.example.com/"),
        ("-H 'Accept-Language: zh-CN'", "accept-language", "zh-CN"),
        ("-H 'Accept-Language: zh-CN' -A Mozilla/5.0", "accept-language", None),
        ("-H 'Accept: application/json; version=2'", "accept", "application/json; version=2"),
        ("-H 'Content-Type: application/json;v=2' -d {}", "content-type", "application/json; v=2"),
        ("-X PUT -H 'If-None-Match: *'", "if-none-match", "*"),
        ("""-X PUT -H 'If-Match: "v1"'""", "if-match", None),
        ("-H 'Prefer: a' -H 'Prefer: b'", "prefer", "a, b"),
    ],
)
def test_a_header_that_was_meant_is_sent(api, cli, options, header, value):
    assert cli("import", "--curl", f"curl {options} {api.url}/me", "-o", "m.yaml").exit_code == 0
    box = Toolbox.load("m.yaml", approve=True)
    assert box.call(*box.tools).ok
    assert api.seen[0].headers[header] == value


def test_a_forms_field_keeps_its_type(api, cli):
    command = f"curl {api.url}/sacks -F 'sack={{}};type=application/json' --form-string who=@ann"
    assert cli("import", "--curl", command, "-o", "m.yaml").exit_code == 0
    arguments = {"sack": {"kg": 5}, "who": "@bob"}
    assert Toolbox.load("m.yaml", approve=True).call("create_sack", arguments).ok
    assert b'Content-Type: application/json\r\n\r\n{"kg":5}\r\n' in api.seen[0].body
    assert b"\r\n@bob\r\n" in api.seen[0].body


def test_a_delete_cannot_lose_its_filter(api, cli):
    command = f"curl -X DELETE '{api.url}/sacks?state=empty&dry_run=true&note='"
    assert cli("import", "--curl", command, "-o", "m.yaml").exit_code == 0
    assert Toolbox.load("m.yaml").tools["delete_sack"].schema["required"] == ["state", "dry_run"]


def test_a_credential_outside_auth_is_not_asked_of_the_model(api, cli, tmp_path, monkeypatch):
    items = [
        request("a", "POST", f"{api.url}/hooks/{{{{north}}}}", body=raw('{"k": "{{api_key}}"}')),
        request("b", "POST", f"{api.url}/hooks/{{{{south}}}}"),
    ]
    hooks = [pair | {"type": "secret"} for pair in pairs(north=SECRET, south=f"{SECRET}2")]
    (tmp_path / "c.json").write_text(json.dumps(collection(*items, variable=hooks)))
    assert cli("import", "c.json", "-o", "m.yaml").exit_code == 0
    for end, value in {"KEY": "one", "KEY_2": "two", "KEY_3": "three"}.items():
        monkeypatch.setenv(f"REACH_M_{end}", value)
    box = Toolbox.load("m.yaml", approve=True)
    assert all(box.call(name).ok for name in box.tools)
    sent = [(seen.target, seen.body) for seen in api.seen]
    assert sent == [("/hooks/one", b'{"k":"two"}'), ("/hooks/three", b"")]


def test_import_says_when_a_value_may_be_a_credential(cli, tmp_path):
    token = "9f8e7d6c5b4a9f8e7d6c5b4a9f"
    done = cli("import", "--curl", f"curl '{URL}/hooks/{token}?appid={token}'", "-o", "m.yaml")
    assert "`hook_id` may be a secret" in done.stderr
    assert "Chose appid (query key)" in done.stderr
    assert token not in done.stderr + (tmp_path / "m.yaml").read_text()


def test_a_graphql_query_is_fixed_only_when_it_is_whole(api):
    def asking(name, query):
        return request(name, "POST", api.url, body={"mode": "graphql", "graphql": {"query": query}})

    items = asking("a", '{ a(shop: "{{shop}}") }'), asking("b", '{ b(id: "{{id}}") }')
    box = Toolbox.load(collection(*items, variable=pairs(shop="north")), approve=True)
    assert box.call("a").ok
    assert api.seen[0].json == {"query": '{ a(shop: "north") }'}
    assert box.tools["b"].schema["required"] == ["query"]


def test_nothing_in_a_command_is_expanded_run_or_opened(api, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "leaked")
    (tmp_path / "notes.txt").write_text("leaked")
    command = (
        f'curl {api.url} -H "A: ${{WHO}}" -H "B: $(touch ran)" -H "C: {{% x %}}" -d @notes.txt'
    )
    assert cli("import", "--curl", command, "-o", "m.yaml").exit_code == 0
    [tool] = Toolbox.load("m.yaml").tools.values()
    assert tool.schema["required"] == ["A", "B", "body"]
    assert "leaked" not in (tmp_path / "m.yaml").read_text()
    assert not (tmp_path / "ran").exists()


MINE = """\
# Mine.
reach: 1
name: mill
base_url: ${MILL_URL:-https://mill.example.com/api}
auth: {type: bearer, token: "${REACH_M_TOKEN}"}
tools:
    list_sacks:  # the first
        http: GET /sacks

# After the tools.
timezone: UTC
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_command_is_added_and_the_rest_stays_as_written(cli, tmp_path, newline):
    (path := tmp_path / "m.yaml").write_bytes(MINE.replace("\n", newline).encode())
    for url in (f"{URL}/api/sacks", "https://other.example.com/bins"):
        done = cli("import", "--curl", f"curl {url} -H 'Authorization: Bearer x'", "-o", path)
    assert "Added list_bins to" in done.stderr
    added = """
    list_sacks_2:
      description: GET /sacks
      http: GET /sacks

    list_bins:
      description: GET /bins
      http: GET /bins
      base_url: https://other.example.com
      auth: {type: bearer, token: '${REACH_M_TOKEN_2}'}

# After"""
    assert path.read_bytes().decode() == MINE.replace("\n# After", added).replace("\n", newline)


@pytest.mark.parametrize(
    ("name", "text"),
    [("m.json", '{"reach": 1, "name": "m"}'), ("m.yaml", "reach: 1\nname: m\ntools: {}")],
)
def test_a_command_is_added_to_a_manifest_without_tools(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert cli("import", "--curl", f"curl {URL}/bins", "-o", name).exit_code == 0
    assert read(name).data["tools"]["list_bins"]["base_url"] == URL


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"wget {URL}", "must start with `curl`"),
        (f"curl -H 'Key: {SECRET} {URL}", "quote at character 9 is never closed"),
        (f"curl -H Key: {SECRET} {URL}", "one URL, and has 2"),
        (f"curl -H “Key: {SECRET}” {URL}", "curly quotes"),
        ("curl ftp://example.com", "must start with http"),
        (f"curl {URL} -d", "-d needs a value"),
        (f"curl --digest -u a:{SECRET} {URL}", "nothing for --digest"),
    ],
)
def test_a_faulty_command_is_refused_without_being_repeated(cli, tmp_path, command, message):
    done = cli("import", "--curl", command, "-o", "m.yaml")
    assert (done.exit_code, message in done.stderr, SECRET in done.stderr) == (1, True, False)
    assert not (tmp_path / "m.yaml").exists()


def test_any_command_is_refused_or_gives_a_manifest_that_loads(tmp_path):
    chance = random.Random(0)
    options = ["-H", "-d", "-F", "-X", "-u", "-G", "--json", "--data-urlencode", "-b", "-T"]
    texts = ["a=1", "A: b", '{"a": [{"b": null}]}', "{{x}}", "${Y}", "@f", "城市=上海", "[1]", "{"]
    texts += ["PUT", "", "a: {{", "/x=1", "Content-Type: text/xml", "a[]=1&a[]=2", "skip_rows=1"]
    steps = ["a", "1", ":b", "{c}", "{{d}}", "$E", "{", "<f>", "%", "a.b", "?page=1&limit=2", "麦"]
    for _ in range(150):
        words = ["curl", URL + "".join(f"/{step}" for step in chance.sample(steps, 3))]
        for option in chance.sample(options, chance.randrange(4)):
            words += [option] if option == "-G" else [option, chance.choice(texts)]
        try:
            import_curl(shlex.join(words), tmp_path / "m.yaml", add=False).write(overwrite=True)
        except ManifestError:
            continue
        assert len(Toolbox.load("m.yaml").schemas()) == 1, words
