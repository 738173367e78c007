"""`wait` sends a change once, polls with reads, and never passes a running job for an ended one."""

import pytest

from reach_manifest import ManifestError
from tests.servers import Reply

QUICKLY = {"every": 0.01, "up_to": 5}
GET_JOB = {"http": "GET /jobs/{id}", "params": {"id": {"type": "integer"}}, "retry": 0}
BY_CALL = {"call": "get_job", "args": {"id": "{{ data.job }}"}, "until": "{{ data.ended }}"}


@pytest.fixture
def start(load):
    def start(wait, name="start", **keys):
        tools = {
            "start": {"http": "POST /jobs", "wait": QUICKLY | wait, **keys},
            "get_job": GET_JOB,
            "both": {
                "steps": {"a": {"call": "start"}, "b": {"call": "get_job", "args": {"id": 1}}}
            },
        }
        return load(tools, {"prefix": "ci"}, approve=True).call(f"ci_{name}")

    return start


def requests(api):
    return [f"{seen.method} {seen.path}" for seen in api.seen]


def test_a_read_is_asked_again(api, load):
    api.answer({"state": "running"}, {"state": "running"}, {"state": "done"})
    wait = QUICKLY | {"until": "{{ data.state == 'done' }}"}
    result = load({"t": {"http": "GET /", "wait": wait}}).call("t")
    assert (result.data, result.caveats, len(api.seen)) == ({"state": "done"}, (), 3)


def test_a_change_is_polled_through_another_tool(api, start):
    api.answer({"job": 7}, {"ended": False}, {"ended": True, "rows": 3})
    assert start(BY_CALL, summary="{{ data.rows }} rows").text == "3 rows"
    assert requests(api) == ["POST /jobs", "GET /jobs/7", "GET /jobs/7"]


def test_a_location_is_followed_until_it_is_no_202(api, start):
    api.answer(Reply({}, 202, {"location": "/jobs/7"}), Reply({}, 202), {"rows": 3})
    result = start({"follow": "location"})
    assert (result.data, result.status) == ({"rows": 3}, 200)
    assert requests(api) == ["POST /jobs", "GET /jobs/7", "GET /jobs/7"]


def test_a_location_on_another_host_is_not_polled(api, other_api, start):
    api.answer(Reply({}, 202, {"location": other_api.url}))
    assert "not known to have ended" in start({"follow": "location"}).caveats[0]
    assert not other_api.seen


def test_a_job_that_failed_is_a_failure(api, start):
    api.answer({"job": 7}, {"ended": True, "error": "disk full"})
    result = start(BY_CALL, fail_when={"if": "{{ data.error }}", "message": "{{ data.error }}"})
    assert result.outcome == "rejected"
    assert "disk full" in result.text


@pytest.mark.parametrize("poll", [{"ended": False}, Reply({}, 500)])
def test_a_job_that_is_not_seen_to_end_is_said_to_be_started(api, start, poll):
    api.answer({"job": 7}, poll)
    result = start(BY_CALL | {"up_to": 0.05})
    assert result.ok
    assert "not known to have ended" in result.caveats[0]
    assert (
        'Do not start it again; look up how it is doing later (ci_get_job {"id":7})' in result.text
    )
    assert requests(api).count("POST /jobs") == 1


def test_a_chain_stops_at_a_job_that_is_still_running(api, start):
    api.answer({"job": 7}, {"ended": False})
    assert "The step b was not run" in start(BY_CALL | {"up_to": 0.05}, "both").text
    assert "GET /jobs/1" not in requests(api)


def test_waiting_extends_the_deadline(api, start):
    api.answer({"job": 7}, {"ended": False}, {"ended": True})
    assert start(BY_CALL | {"every": 0.6}, timeout=0.5).data == {"ended": True}


@pytest.mark.parametrize(
    ("wait", "said"),
    [
        ({"until": "{{ data.ended }}"}, "would repeat the change"),
        ({"call": "get_job"}, "with `until`"),
        (BY_CALL | {"call": "start"}, "must be a read"),
        (BY_CALL | {"call": "get_jbo"}, "There is no tool `get_jbo`"),
    ],
)
def test_a_wait_that_cannot_work_is_refused_at_load(start, wait, said):
    with pytest.raises(ManifestError, match=said):
        start(wait)
