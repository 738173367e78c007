"""Ranked passages from the text files in a tool's `allow.read`."""

import asyncio
import os
import re
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from reach_manifest.actions.function import all_arguments
from reach_manifest.core.result import Answer, Failure, caveat
from reach_manifest.core.text import first_few
from reach_manifest.runtime.context import NOT_SET_UP, CallContext
from reach_manifest.search import Index

_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc")
_WEIGHTS = {"heading": 2.0, "file": 1.5}
_PASSAGES = 5

_MOST_CHARS = 900
_MOST_HEADING_CHARS = 100
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
# Where to cut, best first: after a paragraph, a line, a sentence, a word.
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "，", "；"))


@dataclass(frozen=True, slots=True)
class Passage:
    file: str
    line: int
    heading: str  # with those above it, as in `Returns > Refunds`
    text: str


async def run(context: CallContext) -> Answer:
    """The passages that best match the call's `query`."""
    tool, seconds = context.tool, context.deadline - time.monotonic()
    library: _Library = tool.cache.setdefault("library", _Library(tool.allow.read))
    query = str(all_arguments(context)["query"])
    most_bytes = context.settings.limits.document_bytes
    # In a thread under either driver: reading goes on past the deadline, for the next call.
    searching = asyncio.to_thread(library.search, query, most_bytes, seconds)
    try:
        answer: Answer = await context.driver.io(asyncio.wait_for(searching, seconds))
    except TimeoutError:
        message = "The knowledge base is still being read."
        raise Failure("timeout", message, "Try again in a moment.") from None
    return answer


class _File(NamedTuple):
    name: str  # as the model is told it
    path: str
    size: int
    version: tuple[int, ...]  # it differs after any edit


class _Library:
    """The index of some folders, built again when a file in them has changed."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._lock = threading.Lock()
        self._files: list[_File] = []
        self._passages: list[Passage] = []
        self._unread: list[str] = []
        self._index = Index(())

    def search(self, query: str, most_bytes: int, seconds: float) -> Answer:
        if not self._lock.acquire(timeout=max(seconds, 0)):
            raise TimeoutError
        try:
            self._refresh(most_bytes)
            found = [self._passages[hit.position] for hit in self._index.search(query, _PASSAGES)]
            unread = self._unread
        finally:
            self._lock.release()
        notes = [] if found else ["Nothing matches. Try other words, in the documents' language."]
        if unread:
            notes.append(f"Not searched, as not readable as UTF-8: {first_few(unread, 3)}.")
        return Answer(data=[asdict(passage) for passage in found], notes=tuple(map(caveat, notes)))

    def _refresh(self, most_bytes: int) -> None:
        """Index the files again, unless they are as they were."""
        by_path = {file.path: file for root in self._roots for file in self._scan(root)}
        files = sorted(by_path.values())
        if not files:
            message = f"The folders in `allow.read` hold no file of {', '.join(_SUFFIXES)}."
            raise Failure("tool_failed", message, NOT_SET_UP)
        if sum(file.size for file in files) > most_bytes:
            message = f"The knowledge base is larger than {most_bytes:,} bytes."
            raise Failure("too_large", message, NOT_SET_UP)
        if files == self._files:
            return
        found, unread = list[Passage](), []
        for file in files:
            try:
                found += passages(file.name, Path(file.path).read_text("utf-8-sig"))
            except (OSError, UnicodeError):
                unread.append(file.name)
        self._index = Index(map(_indexed_fields, found), _WEIGHTS)
        self._files, self._passages, self._unread = files, found, unread

    def _scan(self, root: Path) -> Iterator[_File]:
        """A folder's text files. A link counts only if it leads into one of the folders."""
        # With several folders, a name says which one it is from.
        base = root if len(self._roots) == 1 and root.is_dir() else root.parent
        for path in _text_files(root):
            try:
                target = path.resolve() if path.is_symlink() else path
                facts = target.stat()
            except (OSError, RuntimeError):  # gone since, or a loop of links
                continue
            if stat.S_ISREG(facts.st_mode) and (target is path or self._holds(target)):
                name = os.fsencode(path.relative_to(base).as_posix()).decode(errors="replace")
                version = (facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns)
                yield _File(name, str(target), facts.st_size, version)

    def _holds(self, target: Path) -> bool:
        return any(target.is_relative_to(root) for root in self._roots)


def _indexed_fields(passage: Passage) -> dict[str, str]:
    stem = passage.file.rpartition(".")[0]
    return {"file": stem, "heading": passage.heading, "text": passage.text}


def _text_files(root: Path) -> Iterator[Path]:
    """The text files under a path, without hidden ones or those in linked folders."""
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(folder, name)


def passages(file: str, text: str) -> Iterator[Passage]:
    """Split a file's text at its Markdown headings, and then into pieces that are short enough."""
    for heading, line, section in _sections(text):
        for piece in _pieces(section):
            if body := piece.strip():
                yield Passage(file, line + piece.count("\n", 0, piece.index(body)), heading, body)
            line += piece.count("\n")


def _sections(text: str) -> Iterator[tuple[str, int, str]]:
    """The headings over each run of text, its first line's number, and the text."""
    above: dict[int, str] = {}
    lines, start, in_code = text.split("\n"), 0, False

    def section(end: int, next_level: int) -> tuple[str, int, str]:
        # A heading with nothing under it is its own text, or it could never be found.
        is_bare = next_level <= max(above, default=-1) and not "".join(lines[start:end]).strip()
        first = start - is_bare
        return " > ".join(above.values()), first + 1, "\n".join(lines[first:end])

    for number, line in enumerate(lines):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and (found := _HEADING.match(line)):
            level, title = len(found[1]), found[2].strip()
            yield section(number, level)
            above = {n: held for n, held in above.items() if n < level}
            above[level] = title[:_MOST_HEADING_CHARS]
            # A long one is more than a title, such as a comment in plain text, and stays in.
            start = number + (len(title) <= _MOST_HEADING_CHARS)
    yield section(len(lines), 0)


def _pieces(text: str) -> Iterator[str]:
    """Cut text into pieces of at most `_MOST_CHARS`, each at the best break near its end."""
    start = 0
    while len(text) - start > _MOST_CHARS:
        earliest, latest = start + _MOST_CHARS // 3, start + _MOST_CHARS
        cuts = (max(text.rfind(mark, earliest, latest) for mark in marks) for marks in _BREAKS)
        end = next((cut + 1 for cut in cuts if cut >= 0), latest)
        yield text[start:end]
        start = end
    yield text[start:]
