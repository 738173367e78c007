"""XML, and headers as the answer, on moto's S3."""

import httpx
import pytest
from moto.server import ThreadedMotoServer

from reach_manifest import Toolbox

KEYS = [f"reports/{n:02}.txt" for n in range(25)]
TOOLS = {
    "list_objects": {
        "http": "GET /files?list-type=2&max-keys=10",
        "params": {
            "prefix": {"type": "string", "optional": True},
            "delimiter": {"type": "string", "optional": True},
            "token": {"value": None, "wire": "continuation-token"},
        },
        "paginate": {
            "items": "ListBucketResult.Contents",
            "param": "token",
            "next": "{{ data.ListBucketResult.NextContinuationToken }}",
        },
        "select": "ListBucketResult.Contents[].Key",
    },
    "first_page": {"http": "GET /files?list-type=2&max-keys=10"},
    "describe": {"http": f"HEAD /files/{KEYS[0]}", "keep_headers": ["content-length"]},
    "list_nothing": {"http": "GET /nothing"},
}


@pytest.fixture(scope="module")
def box():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    with httpx.Client(base_url=url, headers={"x-amz-acl": "public-read-write"}) as s3:
        for path in ("", *(f"/{key}" for key in KEYS)):
            s3.put(f"/files{path}", content=b"twelve bytes" if path else b"").raise_for_status()
    yield Toolbox.load({"reach": 1, "name": "s3", "base_url": url, "tools": TOOLS})
    server.stop()


@pytest.mark.parametrize(("prefix", "keys"), [("r", KEYS), ("reports/07", KEYS[7:8]), ("x", [])])
def test_many_one_or_no_objects_are_a_list(box, prefix, keys):
    result = box.call("list_objects", {"prefix": prefix})
    assert (result.data, result.caveats) == (keys, ())


def test_a_truncated_listing_says_so(box):
    assert "`IsTruncated` says that more rows" in box.call("first_page").text


def test_a_header_is_the_answer(box):
    assert "Content-Length: 12" in box.call("describe").text


def test_an_error_is_read_too(box):
    result = box.call("list_nothing")
    assert (result.outcome, result.data["Error"]["Code"]) == ("not_found", "NoSuchBucket")


def test_a_page_with_only_folders_is_a_page(box):
    assert box.call("list_objects", {"delimiter": "/"}).data == []
