import asyncio
import ctypes
import gzip
import logging
import os
import socket
import sys
import textwrap
import time
from pathlib import Path

import pytest

from reach_manifest import Limits, Toolbox
from reach_manifest.actions import script as child
from reach_manifest.core import jsondata
from reach_manifest.scripting import confine
from tests.servers import HANG_UP, Reply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

# Runs each statement, and says how it ended.
ATTEMPTS = """
    import fcntl, os, resource, socket, subprocess
    from pathlib import Path

    def run(statements):
        ends = {}
        for statement in statements:
            try:
                exec(statement)
                ends[statement] = "done"
            except (OSError, ValueError) as error:
                ends[statement] = "refused" if isinstance(error, PermissionError | ValueError) else repr(error)
        return ends
"""  # noqa: E501
# Starts a child, notes both ids, and waits.
LINGERS = """
    import os, pathlib, time

    def run():
        if child := os.fork():
            pathlib.Path("out/ids.new").write_text(f"{os.getpid()} {child}")
            os.rename("out/ids.new", "out/ids")
        time.sleep(60)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tools").mkdir()
    return tmp_path / "tools"


@pytest.fixture
def script(folder):
    def script(code, keys=None, module="job", **options):
        (path := folder / f"{module.replace('.', '/')}.py").parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(code))
        tool = {"description": "Work.", "python": f"{module}:run", "effect": "read"} | (keys or {})
        manifest = {"reach": 1, "name": "test", "tools": {"run": tool}}
        (folder / "tools.json").write_text(jsondata.dumps(manifest))
        return Toolbox.load(folder / "tools.json", approve=True, **options)

    return script


@pytest.fixture
def attempt(script):
    def attempt(expected, allow=None):
        keys = {"params": {"statements": {"type": "array"}}, "allow": allow or {}}
        result = script(ATTEMPTS, keys).call("run", {"statements": list(expected)})
        assert result.data == expected, result.text

    return attempt


def before_it_starts(monkeypatch, statement):
    prelude = f"from reach_manifest.scripting import confine; {statement}; main()"
    monkeypatch.setattr(child, "_START", child._START.replace("main()", prelude))


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def have_ended(ids):
    def has_ended(pid):
        try:
            return ") Z" in Path(f"/proc/{pid}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    return soon(lambda: all(map(has_ended, ids.read_text().split())))


def test_each_call_has_a_fresh_process_and_prints_go_to_the_log(script, caplog):
    caplog.set_level(logging.INFO, "reach_manifest.python")
    code = """
        import datetime, os, sys
        calls = []

        async def run(count, user, note="none"):
            calls.append(1)
            print("x\\n" * 500_000)
            os.write(1, b"last words")
            return [count, user, note, len(calls), sys.stdin.read(), datetime.date(2027, 1, 2)]
    """
    params = {
        "count": {"type": "integer"},
        "user": {"value": "{{ context.user }}"},
        "note": {"type": "string", "optional": True},
    }
    box = script(code, {"params": params}).bind(context={"user": "林"})
    results = box.call("run", {"count": "3"}), asyncio.run(box.acall("run", {"count": 3}))
    assert [result.data for result in results] == [[3, "林", "none", 1, "", "2027-01-02"]] * 2
    assert "last words" in caplog.text
    assert len(caplog.text) < 20_000


@pytest.mark.parametrize("module", ["calendar", "lib.job"])
def test_imports_its_neighbours_and_python_works_as_usual(script, folder, module):
    (folder / "pack").mkdir()
    (folder / "pack" / "__init__.py").write_text("from .rates import RATE")
    (folder / "pack" / "rates.py").write_text("from plain.tax import RATE")
    (folder / "plain").mkdir()
    (folder / "plain" / "tax.py").write_text("RATE = 7")
    code = """
        import calendar, mimetypes, sqlite3, ssl, subprocess, sys, tempfile, zoneinfo
        from concurrent.futures import ThreadPoolExecutor
        import pack, yaml

        def run():
            zoneinfo.ZoneInfo("Asia/Shanghai"), mimetypes.guess_type("a.csv")
            with tempfile.TemporaryDirectory() as place, ThreadPoolExecutor(20) as pool:
                sqlite3.connect(f"{place}/a.db").execute("create table t (a)")
                total = sum(pool.map(abs, range(100)))
            said = subprocess.check_output([sys.executable, "-c", "print(1)"], text=True)
            return [pack.RATE, calendar.isleap(2028), total, said]
    """
    result = script(code, module=module).call("run")
    assert result.data == [7, True, 4950, "1\n"], result.text


def test_sees_only_the_declared_variables(script, monkeypatch):
    for name in ("SHOP_TOKEN", "REGION", "OTHER"):
        monkeypatch.setenv(name, f"value-of-{name}")
    allow = {"env": ["SHOP_TOKEN", "REGION", "UNSET"]}
    box = script("import os\ndef run(): return dict(os.environ)", {"allow": allow})
    assert box.call("run").data == {"SHOP_TOKEN": "***", "REGION": "value-of-REGION"}


def test_a_variable_that_the_manifest_declares_secret_is_masked(folder, monkeypatch):
    monkeypatch.setenv("SHOP_WORD", "open-sesame")
    (folder / "job.py").write_text("import os\ndef run(): return dict(os.environ)")
    tool = {"python": "job:run", "effect": "read", "allow": {"env": ["SHOP_WORD"]}}
    manifest = {"reach": 1, "name": "test", "secret": ["SHOP_WORD"], "tools": {"run": tool}}
    (folder / "tools.json").write_text(jsondata.dumps(manifest))
    assert Toolbox.load(folder / "tools.json").call("run").data == {"SHOP_WORD": "***"}


def test_reaches_only_the_allowed_folders(attempt, folder, tmp_path):
    (folder / "docs").mkdir()
    for path in (folder / "docs" / "a.txt", folder / ".env", tmp_path / "outside.txt"):
        path.write_text("text")
    (folder / "docs" / "link").symlink_to(tmp_path / "outside.txt")
    project = Path(__file__).parents[2] / "pyproject.toml"
    expected = {
        "open('docs/a.txt').read()": "done",
        "Path('out/b/').mkdir(); Path('out/b/c').write_text('1'); os.rename('out/b/c', 'out/c')": "done",  # noqa: E501
        "import sys; sys.left_open = open('out/late', 'w'); sys.left_open.write('kept')": "done",
        "open('.env')": "refused",
        "open('tools.json')": "refused",
        "open('../outside.txt')": "refused",
        "open('docs/link')": "refused",
        f"open('{project}')": "refused",
        "os.listdir('..')": "refused",
        "open('docs/a.txt', 'a')": "refused",
        "open('job.py', 'a')": "refused",
        "open('new.txt', 'w')": "refused",
        "os.remove('.env')": "refused",
        "os.chmod('.env', 0o777)": "refused",
        "os.truncate('docs/a.txt', 0)": "refused",
        "os.open('docs/a.txt', os.O_RDONLY | os.O_TRUNC)": "refused",
        "os.rename('docs/a.txt', 'out/a.txt')": "refused",
        "os.symlink('../.env', 'out/link')": "refused",
    }
    attempt(expected, {"read": ["docs"], "write": ["out"]})
    assert (folder / "out" / "late").read_text() == "kept"


def test_has_no_sockets_and_cannot_touch_its_parent(attempt, api, tmp_path):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        statements = [
            f"socket.create_connection(('127.0.0.1', {api.server_port}))",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{tmp_path / 's'}')",
            "socket.socketpair(type=socket.SOCK_DGRAM)",
            f"os.kill({os.getpid()}, 0)",
            f"open('/proc/{os.getpid()}/status')",
            f"resource.prlimit({os.getpid()}, resource.RLIMIT_NOFILE)",
            f"fcntl.fcntl(2, fcntl.F_SETOWN, {os.getpid()})",
            "resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
            "subprocess.run([__import__('sys').executable, '-c', ''], start_new_session=True)",
        ]
        attempt(dict.fromkeys(statements, "refused"), {"hosts": ["127.0.0.1"]})


def test_the_first_landlock_confines_it_too(attempt, folder, monkeypatch):
    ask_version = "(confine._CREATE_RULESET, 0, 0, 1)"
    as_first = f"lambda f, *a, real=confine._libc: 1 if a == {ask_version} else real(f, *a)"
    before_it_starts(monkeypatch, f"confine._libc = {as_first}")
    (folder / "a.txt").write_text("text")
    expected = {
        "Path('out/a').write_text('1')": "done",
        "os.kill(os.getpid(), 0)": "done",
        f"os.kill({os.getpid()}, 0)": "refused",
        "open('tools.json')": "refused",
        "os.open('a.txt', os.O_RDONLY | os.O_TRUNC)": "refused",
    }
    attempt(expected, {"read": ["a.txt"], "write": ["out"]})


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_libseccomp_agrees_with_the_system_calls_numbers(machine):
    try:
        judge = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        pytest.skip("needs libseccomp")
    arch = judge.seccomp_arch_resolve_name(machine.encode())
    ours = confine.numbers(machine)
    theirs = {name: judge.seccomp_syscall_resolve_name_arch(arch, name.encode()) for name in ours}
    assert (ours, arch % 2**32) == (theirs, confine._MACHINES[machine][1])


@pytest.fixture
def fetch(script, api):
    code = """
        from reach_manifest.scripting import client

        def run(url):
            headers = {"authorization": "Bearer s3cret-value", "host": "other.invalid"}
            return client().post(url, json={"a": 1}, headers=headers).json()
    """
    allow = {"hosts": [f"127.0.0.1:{api.server_port}"]}
    box = script(code, {"params": {"url": {"type": "string"}}, "allow": allow, "effect": "write"})
    return lambda url: box.call("run", {"url": url})


def test_its_client_reaches_an_allowed_host(fetch, api):
    packed = Reply(gzip.compress(b'{"echo": "s3cret-value"}'), headers={"content-encoding": "gzip"})
    api.answer(Reply(status=307, headers={"location": "/moved"}), packed)
    assert fetch(api.url).data == {"echo": "***"}
    seen = api.seen[-1]
    assert (seen.path, seen.json, seen.headers["host"]) == ("/moved", {"a": 1}, api.url[7:])


def test_its_client_reaches_no_other_even_by_redirect(fetch, api, other_api):
    api.answer(Reply(status=307, headers={"location": other_api.url}))
    for url in (other_api.url, api.url):
        assert "allow.hosts" in fetch(url).error.message
    assert not other_api.seen


def test_a_change_whose_answer_was_lost(fetch, api):
    api.answer(HANG_UP)
    assert fetch(api.url).error.kind == "outcome_unknown"
    assert len(api.seen) == 1


@pytest.mark.parametrize(("effect", "kind"), [("read", "timeout"), ("write", "outcome_unknown")])
def test_the_deadline_stops_it(script, effect, kind):
    box = script("def run():\n while True: pass", {"effect": effect, "timeout": 0.3})
    assert box.call("run").error.kind == kind


def test_its_children_end_with_it(script, folder, monkeypatch):
    monkeypatch.setattr(child, "_GRACE_SECONDS", 0.2)
    code = LINGERS.replace('"out/ids")', '"out/ids"); return 1')
    assert script(code, {"allow": {"write": ["out"]}}).call("run").data == 1
    assert have_ended(folder / "out" / "ids")


def test_cancelling_kills_it_and_its_children(script, folder):
    box, ids = script(LINGERS, {"allow": {"write": ["out"]}}), folder / "out" / "ids"

    async def cancel():
        task = asyncio.create_task(box.acall("run"))
        assert await asyncio.to_thread(soon, ids.exists)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert have_ended(ids)


@pytest.mark.parametrize(
    ("body", "effect", "kind", "words"),
    [
        ("1 / 0", "read", "tool_failed", "ZeroDivisionError"),
        ("oops(", "read", "tool_failed", "SyntaxError"),
        ("raise Failure('not_found', 'No such order.')", "read", "not_found", "No such order."),
        ("open('tools.json')", "read", "tool_failed", "`allow`"),
        ("__import__('socket').socket()", "read", "tool_failed", "scripting.client"),
        ("yield 'first'; yield 'second'", "read", None, "second"),
        ("all(os.fork() for _ in range(70)); time.sleep(9)", "read", "tool_failed", "64 processes"),
        ("bytearray(400_000_000)", "read", "tool_failed", "300 MB"),
        ("return 'x' * 2000", "read", "too_large", "1,000 bytes"),
        ("return 'x' * 2000", "write", None, "The change was made"),
        ("os._exit(3)", "read", "tool_failed", "exit code 3"),
        ("os.abort()", "write", "outcome_unknown", "Aborted"),
        ("os.write(4, b'x' * 99)", "read", "tool_failed", "more than it may"),
    ],
)
def test_a_fault_is_a_result(script, body, effect, kind, words):
    code = f"import os, time\nfrom reach_manifest import Failure\ndef run(): {body}"
    limits = Limits(script_memory_bytes=300_000_000, response_bytes=1000)
    result = script(code, {"effect": effect}, limits=limits).call("run")
    assert (result.error and result.error.kind) == kind
    assert words in result.text


def test_is_refused_where_it_cannot_be_confined(script, folder, monkeypatch):
    # No such call, as a container's policy or an old kernel would answer.
    before_it_starts(monkeypatch, "confine._CREATE_RULESET = -1")
    code = "open('ran', 'w').close()\ndef run(): return 1"
    refused = script(code).call("run")
    assert (refused.error.kind, (folder / "ran").exists()) == ("denied", False)
    assert "sandbox=False" in refused.text
    assert script(code, sandbox=False).call("run").data == 1


def test_loading_and_compiling_run_no_code(script, folder, cli):
    box = script(f"open('{folder}/ran', 'w').close()\ndef run(): ...", {"allow": {"write": ["."]}})
    assert box.schemas()
    assert box.check("run").ok
    for command in (["list"], ["compile", "--for", "openai"], ["validate"]):
        assert cli(*command, folder / "tools.json").exit_code == 0
    assert not (folder / "ran").exists()
    assert "reach_tools.job" not in sys.modules


def test_a_chain_that_has_written_does_not_pass_on_the_usual_advice_to_call_again(api, tmp_path):
    (tmp_path / "job.py").write_text(
        "from reach_manifest import Failure\n"
        "def run(): raise Failure('invalid_arguments', 'Bad address.')"
    )
    tools = {
        "make": {"http": "POST /"},
        "check": {"python": "job:run", "effect": "read"},
        "both": {"steps": {"a": {"call": "make"}, "b": {"call": "check"}}},
    }
    manifest = {"reach": 1, "name": "test", "base_url": api.url, "tools": tools}
    (path := tmp_path / "tools.json").write_text(jsondata.dumps(manifest))
    error = Toolbox.load(path, approve=True).call("both").error
    assert "Bad address." in error.message
    assert error.hint.startswith("Do not call both again")
