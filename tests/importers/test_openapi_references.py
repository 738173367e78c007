import json

import pytest

from reach_manifest import Toolbox
from reach_manifest.core.config import Limits
from reach_manifest.documents import read
from reach_manifest.importers import convert
from tests.importers.specs import INTEGER, TEXT, body, converted, obj, one, ref, rules, spec
from tests.servers import Reply

FILES = {
    "api.json": spec({"/sacks": {"$ref": "paths/sacks.json"}}, schemas={"Id": INTEGER}),
    "paths/sacks.json": {"post": {"requestBody": body({"$ref": "../models/my%20sack.json"})}},
    "models/my sack.json": obj(
        id={"$ref": "../api.json#/components/schemas/Id"},
        inner={"$ref": "#"},
        tag={"$ref": "#/$defs/Id"},
    )
    | {"$defs": {"Id": TEXT}},
}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(data))
    return folder / next(iter(files))


def pointing_at(address):
    return one(requestBody=body(obj(x={"$ref": address})))


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_document_of_several_files(tmp_path, api, is_remote):
    api.answer(lambda seen: FILES.get(seen.path[1:].replace("%20", " "), {}))
    source = f"{api.url}/api.json" if is_remote else write(tmp_path, FILES)
    box = Toolbox.load(source, base_url=api.url)
    assert not box.diagnostics
    assert box.check("post_sacks", {"id": 1, "tag": "a", "inner": {"inner": {"id": 2}}}).ok
    assert not box.check("post_sacks", {"inner": {"inner": {"id": "rye"}}}).ok
    assert len(api.seen) == (3 if is_remote else 0)


@pytest.mark.parametrize(
    "address",
    [
        "#/components/schemas/a~1b%20%7Bc%7D",
        "#/components/schemas/Two/anyOf/0",
        "#count",
        "urn:mill:count",
    ],
)
def test_ways_to_name_a_schema(address):
    schemas = {
        "a/b {c}": INTEGER,
        "Two": {"anyOf": [INTEGER | {"$anchor": "count", "$id": "urn:mill:count"}]},
    }
    conversion = converted(pointing_at(address) | {"components": {"schemas": schemas}})
    assert (list(conversion.data["schemas"].values()), rules(conversion)) == ([INTEGER], [])


def test_references_that_lead_only_to_each_other():
    conversion = converted(
        one(requestBody=body(obj(x=ref("A"))), schemas={"A": ref("B"), "B": ref("A")})
    )
    assert conversion.data["tools"]["act"]["params"] == {"x": {"optional": True}}
    assert set(rules(conversion)) == {"broken-reference"}


@pytest.mark.parametrize(
    "address",
    ["../out.json", "%2E%2E/out.json", "{out}", "file://{out}", "link.json", "{url}/out.json"],
)
def test_a_file_refers_to_nothing_outside_its_folder(tmp_path, api, address):
    out = write(tmp_path, {"out.json": TEXT})
    source = write(tmp_path, {"in/api.json": pointing_at(address.format(out=out, url=api.url))})
    (tmp_path / "in/link.json").symlink_to(out)
    conversion = convert(read(source))
    assert "leaves the document's folder" in conversion.diagnostics[0].message
    assert "schemas" not in conversion.data
    assert not api.seen


@pytest.mark.parametrize("address", ["{other}/out.json", "file://{out}", "moved.json"])
def test_a_url_refers_to_nothing_outside_its_origin(tmp_path, api, other_api, address):
    address = address.format(other=other_api.url, out=write(tmp_path, {"out.json": TEXT}))
    api.answer(pointing_at(address), Reply(status=302, headers={"location": other_api.url}))
    conversion = convert(read(f"{api.url}/api.json"))
    assert set(rules(conversion)) == {"broken-reference"}
    assert not other_api.seen


def test_a_dict_has_no_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"out.json": TEXT}).parent)
    assert set(rules(converted(pointing_at("out.json")))) == {"broken-reference"}


def test_the_files_share_one_size_limit(tmp_path):
    files = {f"{n}.json": obj(next={"$ref": f"{n + 1}.json"}) for n in range(50)}
    source = write(tmp_path, {"api.json": pointing_at("0.json")} | files)
    conversion = convert(read(source), limits=Limits(document_bytes=500))
    assert len(conversion.data["schemas"]) < 10
    assert "Larger than" in conversion.diagnostics[0].message
