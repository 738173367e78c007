"""Small rules on text: shortening it, splitting and comparing names, and quoting it safely."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

# `listHTTPHeaders` is list, HTTP and Headers; `IDs` is one word.
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LETTERS = re.compile("[a-z]+")

_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {
    ord(odd): ord(usual) for odd, usual in zip("　\xa0−￥￡", "  -¥£", strict=True)
}
# Only inside a word: `-created` is not `created`, and `1.5` is neither `15` nor `1-5`.
_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])")

# Whatever ends a line, drives a terminal or cannot be encoded, and JSON would leave as it is.
_UNSAFE = r"\x7f-\x9f\u2028\u2029\ud800-\udfff"
_UNESCAPED = re.compile(f"[{_UNSAFE}]")
_NEEDS_QUOTES = re.compile(rf"[|\x00-\x1f{_UNSAFE}]|\[(?i:note)")
_OPENERS = frozenset('"[{ ')
_quote = json.JSONEncoder(ensure_ascii=False).encode


def needs_extra(feature: str, extra: str) -> str:
    """The message for a feature whose optional dependencies are not installed."""
    return (
        f"{feature} needs the `{extra}` extra. "
        f'In the folder of reach-manifest\'s source, run: pip install ".[{extra}]"'
    )


def clip(text: str, room: int, *, at_sentence: bool = False) -> str:
    """Shorten text to `room` characters, of which the last is an ellipsis.

    With `at_sentence`, cut after a sentence or a line if one ends in the second half.
    """
    if len(text) <= room:
        return text
    if room <= 0:
        return ""
    head = text[: room - 1]
    if at_sentence:
        end = max(head.rfind(mark) for mark in (". ", "。", "\n")) + 1
        if end > room // 2:
            head = head[:end].rstrip()
    return f"{head}…"


def echo(text: str, most: int) -> str:
    """Make someone else's text fit to repeat in a message: short, one line, and all printable."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in clip(text, most + 1))


def first_few(items: Sequence[str], most: int) -> str:
    """List the first items and count the rest, as in `a, b and 3 more`."""
    shown, more = ", ".join(items[:most]), len(items) - most
    return f"{shown} and {more:,} more" if more > 0 else shown


def split_camel_case(name: str) -> str:
    """Put a space between the words of a camelCase name."""
    return _HUMP.sub(" ", name)


def words(name: str) -> list[str]:
    """The English words of a name, in lower case: list, http and headers for `listHTTPHeaders`."""
    return _LETTERS.findall(split_camel_case(name).lower())


def squashed(name: str) -> str:
    """A name's letters and digits alone: the same for `user_id`, `userId` and `User Id`."""
    return "".join(filter(str.isalnum, name)).casefold()


def narrow(text: str) -> str:
    """Turn full-width characters into ASCII. NFKC would go too far, and turn `10²` into `102`."""
    return text.translate(_NARROW).strip()


def fold(text: str) -> str:
    """A key for comparing spellings: the same for `in_progress`, `In Progress` and `inProgress`.

    Unlike `squashed`, it keeps the signs and separators that carry meaning.
    """
    return _SEPARATORS.sub(_separator, narrow(text).casefold())


def _separator(match: re.Match[str]) -> str:
    if not (match.string[match.start() - 1] + match.string[match.end()]).isdigit():
        return ""
    return "." if match[0] == "." else "-"


def by_fold(names: Iterable[str]) -> dict[str, str]:
    """Index names by their folded spelling, leaving out those that share one."""
    groups: dict[str, set[str]] = {}
    for name in names:
        groups.setdefault(fold(name), set()).add(name)
    return {folded: group.pop() for folded, group in groups.items() if len(group) == 1}


def one_line(json_text: str) -> str:
    """Escape the line separators and control characters that JSON itself allows."""
    return _UNESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)


def quoted(text: str) -> str:
    """Text as a JSON string that stays on one line."""
    return one_line(_quote(text))


def cell(text: str) -> str:
    """Text as a table's cell, quoted if it could pass for another cell, a row or a note."""
    if not text or text[0] in _OPENERS or text[-1] == " ":
        return quoted(text)
    is_ordinary = text.isprintable() and "|" not in text and "[" not in text  # spares the search
    return text if is_ordinary or not _NEEDS_QUOTES.search(text) else quoted(text)


def strftime(moment: datetime, layout: str) -> str:
    """Also with `%-d` and the like, for a number with no leading zero, which Windows lacks."""

    def unpadded(found: re.Match[str]) -> str:
        return str(int(moment.strftime(f"%{found[1]}"))) if found[1] else "%%"

    return moment.strftime(re.sub("%%|%-([dmyjHIMS])", unpadded, layout))
