"""Let a process fork while another of its threads makes its first call.

Modules are imported when first needed. A child that is forked in the middle of an import inherits
that module's lock, held by a thread that it does not have, and would wait for it for ever.
"""

import _imp
import os
import sys
import time
from _thread import get_ident

_LONGEST_WAIT = 5


def wait_for_imports_at_fork() -> None:
    # These hold locks across a fork that an import may need. Later hooks run first, so ours does.
    import concurrent.futures.thread  # noqa: F401
    import logging  # noqa: F401

    if hasattr(os, "register_at_fork"):
        release = _imp.release_lock
        os.register_at_fork(before=_hold_imports, after_in_parent=release, after_in_child=release)


def _hold_imports() -> None:
    """Take the interpreter's import lock, at a moment when no other thread is importing."""
    deadline = time.monotonic() + _LONGEST_WAIT
    _imp.acquire_lock()
    while _is_importing_elsewhere() and time.monotonic() < deadline:
        _imp.release_lock()
        time.sleep(0.002)
        _imp.acquire_lock()


def _is_importing_elsewhere() -> bool:
    """A module's lock exists only while a thread holds it or is about to."""
    references = getattr(sys.modules["_frozen_importlib"], "_module_locks", {})
    locks = filter(None, (reference() for reference in list(references.values())))
    return any(lock.owner != get_ident() for lock in locks)
