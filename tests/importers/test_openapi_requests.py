"""Each document is loaded directly, imported and linked, and all three must send the same."""

import email
import json
from urllib.parse import unquote

import pytest
import yaml

from reach_manifest import Toolbox
from reach_manifest.authoring.importer import import_document
from reach_manifest.documents import read
from tests.importers.specs import INTEGER, TEXT, array, body, obj, one, param, ref, swagger

FORM = "application/x-www-form-urlencoded"
MERGE = "application/merge-patch+json"
FILE = TEXT | {"format": "binary"}
PAIR = obj(k=INTEGER, m=INTEGER)


@pytest.fixture
def boxes(api, tmp_path):
    def boxes(document):
        (source := tmp_path / "document.json").write_text(json.dumps(document))
        (tmp_path / "note.txt").write_bytes(b"rye")
        sources = [source, tmp_path / "imported.yaml", tmp_path / "linked.yaml"]
        import_document(source, sources[1]).write(overwrite=True)
        import_document(source, sources[2], link=True).write(overwrite=True)
        loaded = [Toolbox.load(s, base_url=api.url, approve=True, files=tmp_path) for s in sources]
        assert (
            loaded[0].schemas("openai")
            == loaded[1].schemas("openai")
            == loaded[2].schemas("openai")
        )
        return loaded

    return boxes


@pytest.fixture
def send(api, boxes):
    def send(document, arguments):
        for box in boxes(document):
            result = box.call("act", arguments)
            assert (result.ok, result.repairs) == (True, ()), result.text
        sent = {(s.method, s.target, s.headers["accept"], repr(content(s))) for s in api.seen[-3:]}
        assert len(sent) == 1
        return api.seen[-1]

    return send


def content(seen):
    """The body's bytes, or for multipart each part's name, file name, type and bytes."""
    if seen.headers.get_content_maintype() != "multipart":
        return seen.body
    head = f"content-type: {seen.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in email.message_from_bytes(head + seen.body).get_payload()
    ]


@pytest.mark.parametrize(
    ("where", "style", "explode", "listed", "paired"),
    [
        ("path", "simple", False, "/a,b", "/k,1,m,2"),
        ("path", "simple", True, "/a,b", "/k=1,m=2"),
        ("path", "label", False, "/.a,b", "/.k,1,m,2"),
        ("path", "label", True, "/.a.b", "/.k=1.m=2"),
        ("path", "matrix", False, "/;p=a,b", "/;p=k,1,m,2"),
        ("path", "matrix", True, "/;p=a;p=b", "/;k=1;m=2"),
        ("query", "form", False, "/?p=a,b", "/?p=k,1,m,2"),
        ("query", "form", True, "/?p=a&p=b", "/?k=1&m=2"),
        ("query", "spaceDelimited", False, "/?p=a%20b", "/?p=k%201%20m%202"),
        ("query", "pipeDelimited", False, "/?p=a%7Cb", "/?p=k%7C1%7Cm%7C2"),
        ("query", "deepObject", True, "/?p%5B0%5D=a&p%5B1%5D=b", "/?p%5Bk%5D=1&p%5Bm%5D=2"),
        ("header", "simple", False, "a,b", "k,1,m,2"),
        ("header", "simple", True, "a,b", "k=1,m=2"),
        ("cookie", "form", False, "p=a,b", "p=k,1,m,2"),
        ("cookie", "cookie", True, "p=a; p=b", "k=1; m=2"),
    ],
)
def test_every_style(send, where, style, explode, listed, paired):
    route = "GET /{p}" if where == "path" else "GET /"
    for schema, value, expected in (
        (array(TEXT), ["a", "b"], listed),
        (PAIR, {"k": 1, "m": 2}, paired),
    ):
        parameter = param("p", where, schema, style=style, explode=explode)
        seen = send(one(route, parameters=[parameter], version="3.2.0"), {"p": value})
        assert {"header": seen.headers["p"], "cookie": seen.headers["cookie"]}.get(
            where, seen.target
        ) == expected


@pytest.mark.parametrize(
    ("spelling", "query", "header"),
    [
        (None, "p=a,b", "a,b"),
        ("csv", "p=a,b", "a,b"),
        ("ssv", "p=a%20b", "a b"),
        ("tsv", "p=a%09b", "a\tb"),
        ("pipes", "p=a%7Cb", "a|b"),
        ("multi", "p=a&p=b", "a,b"),
    ],
)
def test_every_collection_format(send, spelling, query, header):
    listed = array(TEXT) | {"name": "p", "collectionFormat": spelling}
    document = swagger(
        "POST /", *(listed | {"in": where} for where in ("query", "header", "formData"))
    )
    seen = send(document, {name: ["a", "b"] for name in ("p", "p_header", "p_body")})
    assert (seen.target, seen.headers["p"], seen.body.decode()) == (f"/?{query}", header, query)


@pytest.mark.parametrize(
    ("route", "parameter", "value", "target"),
    [
        (
            "GET /",
            {"name": "p", "in": "query", "content": {"application/json": {"schema": PAIR}}},
            {"k": 1},
            "/?p=%7B%22k%22%3A1%7D",
        ),
        ("GET /", param("p", allowReserved=True), "a/b&c", "/?p=a/b%26c"),
        ("GET /", param("/p"), "a", "/?%2Fp=a"),
        ("GET /{p+}", param("p", "path"), "a/b c", "/a/b%20c"),
        ("GET /{p}", param("P", "path", INTEGER), 7, "/7"),
        ("GET /{p}.json?v=2#list", param("p", "path"), "a", "/a.json?v=2"),
        ("GET /:p/:q", param("p", "path"), "a/b", "/a%2Fb/:q"),
        ("GET /{p:[^/]{1,3}}", param("p", "path"), "a/b", "/a%2Fb"),
        ("GET /{p=sacks/*}:weigh", param("p", "path"), "sacks/1", "/sacks/1:weigh"),
        ("GET /?v=2&p={p}", param("p"), "a&b", "/?v=2&p=a%26b"),
        ("GET /?q={p}", param("p", "path"), "a&b", "/?q=a%26b"),
        ("GET /{?p,q}", param("p"), "a", "/?p=a"),
        ("GET /", param("p", "Query"), "a", "/?p=a"),
        (
            "GET /",
            {"name": "p", "in": "querystring", "content": {FORM: {"schema": PAIR}}},
            {"k": 1, "m": 2},
            "/?k=1&m=2",
        ),
    ],
)
def test_other_parameters(send, route, parameter, value, target):
    name = "query" if parameter["in"] == "querystring" else "p"
    assert send(one(route, parameters=[parameter]), {name: value}).target == target


@pytest.mark.parametrize(
    ("request_body", "arguments", "media_type", "expected"),
    [
        (body(array(INTEGER)), {"body": [1]}, "application/json", b"[1]"),
        (body(TEXT), {"body": "a"}, "application/json", b'"a"'),
        (body(obj(a=TEXT), "*/*"), {"a": "x"}, "application/json", b'{"a":"x"}'),
        (body(obj(a=TEXT), "application/vnd.api+json"), {}, "application/vnd.api+json", b"{}"),
        (body(obj(id=TEXT | {"readOnly": True})), {}, "application/json", b"{}"),
        (body(obj(**{"/a~": TEXT})), {"a": "x"}, "application/json", b'{"/a~":"x"}'),
        (
            body(obj(a=TEXT) | {"additionalProperties": TEXT}),
            {"body": {"z": "x"}},
            "application/json",
            b'{"z":"x"}',
        ),
        (body(obj("a", a=TEXT)) | {"required": False}, {}, None, b""),
        (
            body(obj(n={"type": "number"})),
            '{"n": 0.10000000000000000001}',
            "application/json",
            b'{"n":0.10000000000000000001}',
        ),
        (
            body(obj(items=array(obj(price=INTEGER))), FORM),
            {"items": [{"price": 5}]},
            FORM,
            b"items%5B0%5D%5Bprice%5D=5",
        ),
        (
            body(obj(p=PAIR), FORM, encoding={"p": {"contentType": "application/json"}}),
            {"p": {"k": 1}},
            FORM,
            b"p=%7B%22k%22%3A1%7D",
        ),
        (body(obj(a=TEXT), MERGE), {"a": None}, MERGE, b'{"a":null}'),
        (body(PAIR | {"additionalProperties": TEXT}, FORM), {"body": {"z": "x"}}, FORM, b"z=x"),
        (
            body(obj(a=TEXT) | {"if": {"required": ["a"]}, "then": obj("k", k=INTEGER)}),
            {"body": {"a": "x", "k": 1}},
            "application/json",
            b'{"a":"x","k":1}',
        ),
        (body(TEXT, "text/plain"), {"body": "燕麦"}, "text/plain", "燕麦".encode()),
        (body(PAIR, "application/xml"), {"body": "<k/>"}, "application/xml", b"<k/>"),
        (
            body(PAIR, "application/x-ndjson"),
            {"body": [{"k": 1}, {}]},
            "application/x-ndjson",
            b'{"k":1}\n{}\n',
        ),
        (body({}, "image/png"), {"body": "note.txt"}, "image/png", b"rye"),
    ],
)
def test_bodies(send, request_body, arguments, media_type, expected):
    seen = send(one(requestBody=request_body), arguments)
    assert (seen.headers["content-type"], seen.body) == (media_type, expected)


@pytest.mark.parametrize(
    "document",
    [
        one(requestBody=body(obj(n=INTEGER, file=FILE), "multipart/form-data")),
        one(
            requestBody=body(
                obj(n=INTEGER, file={"contentMediaType": "application/octet-stream"}),
                "multipart/form-data",
            ),
            version="3.1.0",
        ),
        swagger(
            "POST /",
            INTEGER | {"name": "n", "in": "formData"},
            {"name": "file", "in": "formData", "type": "file"},
        ),
    ],
)
def test_a_file_in_each_version(send, document):
    number, file = content(send(document, {"n": 1, "file": "note.txt"}))
    assert number == ("n", None, None, b"1")
    assert (*file[:2], file[3]) == ("file", "note.txt", b"rye")


@pytest.mark.parametrize(
    ("offered", "expected"),
    [
        (["application/xml", "application/json; charset=utf-8"], "application/json, */*;q=0.8"),
        (["text/csv", "*/*"], "application/json, */*;q=0.8"),
        (["text/${HOME}", "text/csv\r\nx: y"], "application/json, */*;q=0.8"),
        (["text/csv", "application/vnd.mill+json; v=3"], "application/vnd.mill+json; v=3"),
        (["image/png", "text/csv"], "image/png, text/csv"),
    ],
)
def test_an_operation_asks_for_what_it_produces(send, offered, expected):
    answers = {"200": {"content": {name: {} for name in offered}}}
    answers["404"] = {"content": {"application/json": {}}}
    for document in (one("GET /", responses=answers), swagger("GET /", produces=offered)):
        assert send(document, {}).headers["accept"] == expected


def test_swagger_may_declare_accept(send):
    document = swagger("GET /", TEXT | {"name": "Accept", "in": "header"}, produces=["image/png"])
    assert send(document, {"Accept": "text/csv"}).headers["accept"] == "text/csv"


def test_a_parameter_named_like_a_key_is_kept_where_none_is_taken(send):
    document = one("GET /", parameters=[param("token")], security=[])
    key = {"type": "apiKey", "in": "query", "name": "token"}
    document["components"] = {"securitySchemes": {"key": key}}
    assert send(document, {"token": "invite"}).target == "/?token=invite"


def test_a_union_of_required_fields_stays_flat_and_is_described(boxes):
    schema = obj(a=TEXT, b=TEXT, c=TEXT) | {
        "oneOf": [{"required": ["a"]}, {"required": ["b", "c"]}]
    }
    tool = boxes(one(summary="Mill", requestBody=body(schema)))[0].tools["act"]
    assert (list(tool.params), tool.description) == (
        ["a", "b", "c"],
        "Mill. Give `a` or `b` with `c`.",
    )


CROP = obj("kind", kind=TEXT)
TAGS = {"propertyName": "kind", "mapping": {"rye": "#/components/schemas/Rye", "oat": "Oat"}}
CROPS = {
    "Rye": {"allOf": [ref("Crop"), obj("ergot", ergot={"type": "boolean"})]},
    "Oat": {"allOf": [ref("Crop"), obj("hulls", hulls=INTEGER)]},
}


def test_a_parent_that_lists_its_children(send, boxes):
    parent = CROP | {"oneOf": [ref("Rye"), ref("Oat")], "discriminator": TAGS}
    document = one(requestBody=body(ref("Crop")), schemas=CROPS | {"Crop": parent})
    assert send(document, {"body": {"kind": "oat", "hulls": 2}}).json == {"kind": "oat", "hulls": 2}
    assert not boxes(document)[0].check("act", {"body": {"kind": "rye", "hulls": 2}}).ok


def test_a_parent_offers_the_fields_of_its_subtypes(send, boxes):
    document = one(
        requestBody=body(ref("Crop")), schemas=CROPS | {"Crop": CROP | {"discriminator": TAGS}}
    )
    assert send(document, {"body": {"kind": "oat", "hulls": 2}}).json == {"kind": "oat", "hulls": 2}
    assert "ergot" in json.dumps(boxes(document)[0].schemas("openai"))


def test_closed_parts_and_a_read_only_field_do_not_refuse_a_right_value(send):
    schemas = {
        "Base": obj("id", id=TEXT, a=TEXT) | {"additionalProperties": False},
        "Sack": {"allOf": [ref("Base"), obj(id={"readOnly": True}, b=TEXT)]},
    }
    document = one(
        requestBody=body(obj(x=ref("Sack"), y=ref("Sack") | {"nullable": True})), schemas=schemas
    )
    arguments = {"x": {"a": "1", "b": "2"}, "y": None}
    assert send(document, arguments).json == arguments


def test_awkward_scalars_survive_an_import(send, tmp_path):
    words = [
        "no",
        "y",
        "12:30",
        "2027-01-02",
        "1e3",
        "0o7",
        "007",
        "null",
        "~",
        "=",
        "<<",
        " a ",
        "a\n b",
        "\x85",
    ]
    schema = obj(
        on=TEXT | {"enum": words, "x-enumNames": [f"Word {n}" for n in range(len(words))]},
        size={"type": "number", "maximum": 1e22, "minimum": 1e-7, "description": "One.\n\tTwo: #"},
        code={"enum": [200, 404], "x-enumNames": ["Fine", "Gone"], "nullable": True},
    )
    assert send(one(requestBody=body(schema)), {"on": "no", "code": 404}).json == {
        "on": "no",
        "code": 404,
    }
    assert (
        yaml.safe_load((tmp_path / "imported.yaml").read_bytes())
        == read(tmp_path / "imported.yaml").data
    )


def test_a_documents_text_is_never_expanded(api, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAIN", "leaked")
    monkeypatch.setenv("REACH_MILL_KEY", "key")
    odd = "${GRAIN}{{ 6 * 7 }}"
    document = one("GET /", summary=odd, parameters=[param(odd, schema=TEXT | {"default": odd})])
    document |= {"servers": [{"url": f"{api.url}/{odd}"}], "security": [{"key": []}]}
    document["components"] = {
        "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": f"k{odd}"}}
    }
    (source := tmp_path / "document.json").write_text(json.dumps(document))
    import_document(source, tmp_path / "mill.yaml").write()
    for box in (Toolbox.load(source), Toolbox.load(tmp_path / "mill.yaml")):
        assert box.tools["act"].description == odd
        assert box.call("act", {"GRAIN_6_7": odd}).ok
    assert [unquote(seen.path) for seen in api.seen] == [f"/{odd}/"] * 2
    assert [seen.query for seen in api.seen] == [{odd: odd}, {odd: odd, f"k{odd}": "key"}]
