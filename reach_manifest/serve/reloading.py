"""Load a server's files again, on SIGHUP or when they change, without holding up its calls."""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SUFFIXES = (".yaml", ".yml", ".json", ".j2")


@contextmanager
def reloading(reload: Callable[[], None], watched: Sequence[Path]) -> Iterator[None]:
    """Run `reload` in a thread when it is due. If that raises, the old version stays."""
    due: SimpleQueue[bool] = SimpleQueue()  # False ends the thread

    def serve() -> None:
        loaded = latest = _versions(watched)
        while True:
            try:
                if not due.get(timeout=_POLL_SECONDS if watched else None):
                    return
            except Empty:
                before, latest = latest, _versions(watched)
                if latest != before or latest == loaded:  # still being written, or as it was
                    continue
            loaded = latest = _versions(watched)
            try:
                reload()
            except Exception as error:
                logger.error("The reload failed, so the old version stays.\n%s", error)

    Thread(target=serve, name="reach-reload", daemon=True).start()
    hangup = getattr(signal, "SIGHUP", None)  # Windows has none
    earlier = signal.signal(hangup, lambda *_: due.put(True)) if hangup else None
    try:
        yield
    finally:
        due.put(False)
        if hangup:
            signal.signal(hangup, earlier)


def _versions(watched: Sequence[Path]) -> dict[Path, tuple[int, int, int]]:
    """Of each file, and of the documents and templates that may stand beside it."""
    files = [*watched]
    for path in watched:
        folder, depth = (path, "**/*") if path.is_dir() else (path.parent, "*")
        beside = (*folder.glob(depth), *folder.glob("../templates/*"))
        files += (file for file in beside if file.suffix in _SUFFIXES)
    versions = {}
    for file in files:
        with suppress(OSError):
            if not file.is_dir():
                found = file.stat()
                versions[file] = found.st_mtime_ns, found.st_size, found.st_ino
    return versions
