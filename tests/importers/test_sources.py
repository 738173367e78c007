"""Whatever people have in hand: a page's address, a document behind a login, or something else."""

import base64
import json
import random
import ssl

import httpx
import pytest
import trustme

from reach_manifest import ManifestError, Toolbox, documents
from tests.importers.specs import TEXT, body, obj, one, ref
from tests.servers import Api, Reply

DOCUMENT = one("GET /sacks")
SPEC = json.dumps(DOCUMENT)
PETSTORE = 'url: "https://petstore.swagger.io/v2/swagger.json"'


def page(inside):
    return f"<!-- built -->\n<!DOCTYPE html><html><body>{inside}</body></html>"


def serve(api, files):
    api.answer(lambda r: Reply(files[r.target].encode()) if r.target in files else Reply(b"", 404))


PAGES = {
    "Swagger UI": {"/a/docs": page("<script>SwaggerUIBundle({url: '/a/my\\u002Dapi'})</script>")},
    "Redoc": {"/a/docs": page('<redoc spec-url="my-api"></redoc>')},
    "Scalar": {"/a/docs": page('<a data-url="/?lang=de"></a><script data-url="my-api"></script>')},
    "in the query": {"/a/docs?url=/a/my-api": page(PETSTORE)},
    "springdoc": {
        "/a/swagger-ui/index.html": page('<script src="./swagger-initializer.js"></script>'),
        "/a/swagger-ui/swagger-initializer.js": PETSTORE + ', "configUrl" : "/a/config"',
        "/a/config": '{"oauth2RedirectUrl": "/r", "url": "/a/my-api", "validatorUrl": ""}',
    },
    "Knife4j": {
        "/a/doc.html": page('<script src="webjars/js/app.1f.js"></script>'),
        "/a/swagger-resources": '[{"name": "default", "url": "/my-api"}]',
    },
    "swagger-ui-express": {
        "/a/docs/": page('<script src="./swagger-ui-init.js"></script>'),
        "/a/docs/swagger-ui-init.js": f'var options = {{"swaggerDoc": {SPEC}, "more": 1}};',
    },
}


@pytest.mark.parametrize("files", PAGES.values(), ids=PAGES)
def test_a_documentation_page_leads_to_its_document(api, files):
    serve(api, files | {"/a/my-api": SPEC})
    assert list(Toolbox.load(api.url + next(iter(files))).tools) == ["act"]


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ("urls: [{url: '/v1.json'}, {url: '/v2.json'}]", "several documents. Give one: .*v2.json"),
        ("url: 'OTHER/api.json'", "on another origin: .*api.json"),
        (PETSTORE, "web page that names no OpenAPI document"),
        ('<a data-url="/?lang=de"></a><a data-url="/?lang=fr"></a>', "names no OpenAPI document"),
        ("<input type=password>", "asks you to sign in"),
    ],
)
def test_a_page_that_leads_to_no_one_document_says_why(api, other_api, inside, message):
    serve(api, {"/docs": page(inside.replace("OTHER", other_api.url))})
    with pytest.raises(ManifestError, match=message):
        Toolbox.load(f"{api.url}/docs")
    assert other_api.seen == []


def test_credentials_go_to_the_documents_own_files_and_nowhere_else(api, other_api, cli, tmp_path):
    split = one(requestBody=body({"$ref": "sack.json"}))
    answers = {"/api.json": split, "/sack.json": obj(grain=TEXT)}
    answers["/moved"] = Reply(status=302, headers={"location": f"{other_api.url}/api.json"})
    api.answer(lambda request: answers[request.path])
    other_api.answer(lambda request: answers[request.path])
    origin = api.url.replace("://", "://ann:open%20sesame@")
    for name in ("api.json", "moved"):
        output = tmp_path / f"{name}.yaml"
        done = cli("import", f"{origin}/{name}", "-o", output, "--header", "X-Key: k-12345")
        assert "grain" in output.read_text()
        assert not any(word in done.stderr + output.read_text() for word in ("sesame", "k-12345"))
    login = "Basic " + base64.b64encode(b"ann:open sesame").decode()
    sent = [(r.headers["authorization"], r.headers["x-key"]) for r in api.seen + other_api.seen]
    assert sent == [(login, "k-12345")] * 3 + [(None, None)] * 2


def test_a_download_goes_through_the_programs_transport():
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=DOCUMENT))
    assert list(Toolbox.load("http://127.0.0.1:9/api.json", transport=transport).tools) == ["act"]


def test_a_linked_document_is_downloaded_with_the_manifests_tls(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = Api()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.answer(DOCUMENT)
    manifest = {"reach": 1, "name": "mill", "openapi": server.url.replace("http", "https")}
    (tmp_path / "m.json").write_text(json.dumps(manifest | {"tls": {"ca": "ca.pem"}}))
    with server:
        with pytest.raises(ManifestError, match="certificate"):
            Toolbox.load(manifest)
        with Toolbox.load(tmp_path / "m.json") as box:
            assert list(box.tools) == ["act"]


def test_a_refused_download_says_how_to_sign_in(api):
    api.answer(Reply(status=401))
    with pytest.raises(ManifestError, match=r"401.*--header"):
        Toolbox.load(api.url)


YAML = "openapi: 3.0.3\ninfo:\n  title: Mill\npaths:\n  /a:\n    get: {}\n"
JSON = json.dumps(DOCUMENT, indent=2)


@pytest.mark.parametrize("name", ["api.json", "api.yaml", "api.txt"])
@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        (page("<p>Hello: world</p>\n<p>a: b: c</p>"), "web page", 1),
        ("<html>Sign in</html>", "web page", 1),
        ('<?xml version="1.0"?><definitions/>', "XML", 1),
        (f"```json\n{JSON}\n```", "Markdown fence", 1),
        (f"Here it is:\n\n```yaml\n{YAML}```\n", "Markdown fence", 3),
        (f"{JSON}\n```", "Markdown fence", JSON.count("\n") + 2),
        (f"// exported\n{JSON}", "comment", 1),
        (JSON.replace('\n  "info"', '\n  // about\n  "info"'), "comment", 3),
        (JSON.replace('"3.0.3",', '"3.0.3", /* v */'), "comment", 2),
        (JSON.replace('\n  "info"', '\n\xa0\xa0"info"'), "no-break space", 3),
        (YAML.replace("  title", "\xa0\xa0title"), "no-break space", 3),
        (YAML.replace("openapi: ", "openapi:\xa0"), "no-break space", 1),
        ("curl -H 'Accept: x' https://example.com", "import --curl", 1),
        ('{"asyncapi": "3.0.0"}', "AsyncAPI", 1),
        ('{"id": "1", "requests": [], "order": []}', "version 2.1", 1),
        ('{"code": 401, "msg": "未登录"}', "Its keys are code, msg", 1),
    ],
)
def test_anything_else_is_named_for_what_it_is(tmp_path, name, text, words, line):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(ManifestError) as caught:
        Toolbox.load(tmp_path / name)
    [found] = caught.value.diagnostics
    assert (words in found.message, found.line) == (True, line), found


def test_a_place_in_json_is_where_the_yaml_parser_finds_it():
    from reach_manifest.documents.yaml import YamlIndex

    chance = random.Random(0)

    def value(depth):
        if depth and chance.random() < 0.8:
            items = [value(depth - 1) for _ in range(chance.randrange(4))]
            keys = chance.sample(["a", "麦", 'q"', ",", "b: {", "😀"], len(items))
            return items if chance.random() < 0.4 else dict(zip(keys, items, strict=True))
        return chance.choice([1.5, None, "面粉", "[", '\\"', True])

    def paths(data, path=()):
        yield path
        if isinstance(data, dict | list):
            for key in data if isinstance(data, dict) else range(len(data)):
                yield from paths(data[key], (*path, key))

    for _ in range(40):
        data = {"top": value(4)}
        raw = json.dumps(data, indent=chance.choice([None, 2]), ensure_ascii=False).encode()
        ours, theirs = documents.parse(raw, "a.json").positions, YamlIndex(raw)
        for path in [*paths(data), ("top", "absent")]:
            assert [ours.find(path, k) for k in (0, 1)] == [theirs.find(path, k) for k in (0, 1)]


def test_a_large_file_is_read_again_for_its_lines_unless_it_has_changed(tmp_path):
    document = one(requestBody=body(ref("Gone"))) | {"x-padding": "-" * 1_100_000}
    (path := tmp_path / "api.json").write_text(json.dumps(document, indent=1))
    first, second = (Toolbox.load(path).diagnostics[0] for _ in range(2))
    assert '"$ref"' in path.read_text().split("\n")[first.line - 1]
    path.write_text("{}")
    assert second.locate() is None


def test_a_schema_past_the_depth_limit_costs_only_its_own_place(tmp_path):
    deep = TEXT
    for _ in range(150):
        deep = obj(a=deep)
    document = one(requestBody=body(obj(a=ref("Deep"))), schemas={"Deep": deep})
    (path := tmp_path / "api.json").write_text(json.dumps(document))
    assert "Deeper than 200 levels" in Toolbox.load(path).diagnostics[0].message
