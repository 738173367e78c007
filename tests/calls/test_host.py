"""A toolbox is a good guest: in its use of sockets, under gevent, and across a fork."""

import asyncio
import json
import ssl
import subprocess
import sys
import textwrap
import threading
import time

import pytest
import trustme

from tests.servers import Api, Reply

TOOLS = {"get": {"http": "GET /"}, "post": {"http": "POST /", "timeout": 0.2}}


@pytest.fixture
def python(api):
    """Run a program in which `manifest` is for `api`, and give what it prints."""

    def run(code):
        manifest = {"reach": 1, "name": "m", "base_url": api.url, "tools": TOOLS}
        program = f"manifest = {json.dumps(manifest)}\n{textwrap.dedent(code)}"
        return subprocess.check_output([sys.executable, "-c", program], text=True).strip()

    return run


def test_calls_past_the_limit_wait_their_turn_and_one_that_never_left_says_so(
    api, load, monkeypatch
):
    monkeypatch.setattr("reach_manifest.transport.pool.MOST_CONNECTIONS", 2)
    at_once = threading.Semaphore(2)

    def answer(_):
        is_within = at_once.acquire(blocking=False)
        time.sleep(0.3)
        at_once.release()
        return is_within

    async def burst():
        return await asyncio.gather(*map(box.acall, ["get"] * 4 + ["post"]))

    api.answer(answer)
    box = load(TOOLS, approve=True)
    *reads, change = asyncio.run(burst())
    assert [read.data for read in reads] == [True] * 4
    assert (change.outcome, len(api.seen)) == ("timeout", 4)


def test_an_idle_connection_is_closed_without_another_call(api, load, monkeypatch):
    monkeypatch.setattr("reach_manifest.transport.pool._KEEP_SECONDS", 0.05)
    closed = threading.Event()
    api.close_request = lambda request: (request.close(), closed.set())

    async def call_and_idle():
        await load(TOOLS).acall("get")
        return await asyncio.to_thread(closed.wait, 5)

    assert asyncio.run(call_and_idle())


def test_django_finds_no_running_loop_under_gevent(python):
    code = """
        from gevent import monkey; monkey.patch_all()
        import gevent
        from django.utils.asyncio import async_unsafe
        from reach_manifest import Toolbox
        box = Toolbox.load(manifest)
        view = lambda: box.call("get").ok and async_unsafe(lambda: True)()
        print([job.get() for job in [gevent.spawn(view) for _ in range(3)]])
    """
    assert python(code) == "[True, True, True]"


def test_a_child_that_is_forked_during_the_first_call_can_call(python):
    code = """
        import os, signal, threading, time
        from reach_manifest import Toolbox
        box = Toolbox.load(manifest)
        threading.Thread(target=box.call, args=["get"]).start()
        time.sleep(0.01)
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(not box.call("get").ok)
        print(os.waitpid(child, 0)[1])
    """
    assert python(code) == "0"


def test_a_download_that_cannot_be_saved_leaves_no_file(api, python, tmp_path):
    api.answer(Reply(bytes(5000), headers={"content-type": "image/png"}))
    code = f"""
        import resource
        from reach_manifest import Toolbox
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(Toolbox.load(manifest, files={str(tmp_path / "files")!r}).call("get").text)
    """
    assert "could not be saved" in python(code)
    assert [*(tmp_path / "files").iterdir()] == []


def test_mutual_tls(load, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    me, files = authority.issue_cert("me.example.com"), {}
    for key, pem in {
        "ca": authority.cert_pem,
        "cert": me.cert_chain_pems[0],
        "key": me.private_key_pem,
    }.items():
        pem.write_to_path(tmp_path / key)
        files[key] = str(tmp_path / key)
    server = Api()
    server.socket = context.wrap_socket(server.socket, server_side=True)

    def call(**tls):
        keys = {"base_url": server.url.replace("http", "https"), "tls": tls}
        return load({"get": TOOLS["get"] | {"retry": 0}}, keys).call("get")

    with server:
        assert call(**files).ok
        assert call(ca=files["ca"]).outcome == "unreachable"
        assert "certificate verify failed" in call(cert=files["cert"], key=files["key"]).text
        assert "its key or password does not fit" in call(cert=files["cert"]).text
        assert "No such file" in call(ca="absent.pem").text
    assert len(server.seen) == 1
