"""The life of a script's process: take a job, shut itself in, run the function, and report."""

import errno
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.callables import answer_from, failure_from, outcome_of
from reach_manifest.core.config import MB
from reach_manifest.core.result import NEXT_STEPS, Answer, Failure
from reach_manifest.scripting import wire

# The manifest's folder as a package, so that its `calendar.py` is not taken for Python's.
_PACKAGE = "reach_tools"
# Landlock refuses with the first, and seccomp with the second.
_REFUSALS: dict[int | None, str] = {
    errno.EACCES: "The tool may use only what its `allow` lists.",
    errno.EPERM: "The sandbox allows no sockets (a script uses `reach_manifest.scripting.client`), "
    "links, shared memory, or changes to a file's mode or times (`shutil.copyfile` makes none).",
}


def main() -> None:
    wire.PARENT.connect()
    job, arguments = wire.PARENT.receive()
    assert isinstance(job, wire.Job)
    try:
        _settle_in(job)
        answer = answer_from(_call(job, jsondata.loads(arguments)))
        wire.PARENT.tell(*_report(job, answer))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        failure = _explain(job, error)
        wire.PARENT.tell(wire.Failed.of(failure), jsondata.encode(failure.data))


def _settle_in(job: wire.Job) -> None:
    if job.sandbox:
        _confine(job)
    else:
        with suppress(ImportError, ValueError, OSError):  # Windows and macOS
            _cap(job)
    os.environ.clear()
    os.environ.update(job.environment)
    if sys.platform != "win32":
        time.tzset()
    tempfile.tempdir = job.scratch


def _confine(job: wire.Job) -> None:
    try:
        if sys.platform != "linux":
            raise OSError("it needs Linux")
        from reach_manifest.scripting import confine

        _cap(job)
        confine.enter(job)
    except Exception as error:
        message = (
            f"This machine cannot confine a Python tool: {error}. "
            "To run it unconfined, load it with `sandbox=False` or pass `--no-sandbox`."
        )
        raise Failure("denied", message) from error


def _cap(job: wire.Job) -> None:
    import resource

    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: job.file_bytes,
        resource.RLIMIT_AS: job.memory_bytes,
    }
    for kind, wanted in caps.items():
        already = resource.getrlimit(kind)[1]
        most = wanted if already == resource.RLIM_INFINITY else min(wanted, already)
        resource.setrlimit(kind, (most, most))


def _call(job: wire.Job, arguments: dict[str, Any]) -> object:
    package = ModuleSpec(_PACKAGE, None, is_package=True)
    package.submodule_search_locations = [job.folder]
    sys.modules[_PACKAGE] = module_from_spec(package)
    # Its neighbours come after Python's own modules, and before installed ones.
    installed = (n for n, entry in enumerate(sys.path) if entry.endswith("-packages"))
    sys.path.insert(next(installed, len(sys.path)), job.folder)
    function = getattr(import_module(f"{_PACKAGE}.{job.module}"), job.function)
    value = outcome_of(partial(function, **arguments))
    if not isinstance(value, Coroutine):
        return value
    import asyncio

    return outcome_of(partial(asyncio.run, value))


def _report(job: wire.Job, answer: Answer) -> tuple[wire.Done, bytes]:
    if len(body := jsondata.encode(answer.data)) <= job.result_bytes:
        return wire.Done(tuple(note.text for note in answer.notes)), body
    excess = f"result is larger than {job.result_bytes:,} bytes."
    if job.is_change:
        return wire.Done((f"The change was made, but its {excess}",)), b"null"
    raise Failure("too_large", f"The {excess}")


def _explain(job: wire.Job, error: BaseException) -> Failure:
    if isinstance(error, MemoryError):
        message = f"The tool needs more than its {job.memory_bytes // MB:,} MB of memory."
        return Failure("tool_failed", message)
    failure = failure_from(error, is_change=job.is_change)
    if job.sandbox and not isinstance(error, Failure) and (why := next(_refusals(error), None)):
        return Failure(failure.kind, failure.message, f"{why} {NEXT_STEPS[failure.kind]}")
    return failure


def _refusals(error: BaseException | None) -> Iterator[str]:
    """A library may have wrapped the refusal, or met it while looking up a host."""
    from socket import gaierror

    while error:
        if isinstance(error, PermissionError | gaierror):
            yield _REFUSALS.get(error.errno, _REFUSALS[errno.EPERM])
        error = error.__context__
