"""The start of a long text or list, with a sign that there is more."""

import json
import re
from collections.abc import Iterable, Sequence


def clip(text: str, room: int) -> str:
    """At most `room` characters, the ellipsis included."""
    if len(text) <= room:
        return text
    return f"{text[: room - 1]}…" if room > 0 else ""


def first_few(items: Sequence[str], most: int) -> str:
    """As in `a, b and 3 more`."""
    shown, more = ", ".join(items[:most]), len(items) - most
    return f"{shown} and {more:,} more" if more > 0 else shown


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words(name: str) -> list[str]:
    """Those of `listHTTPHeaders` are list, http and headers."""
    return [word.lower() for word in _WORD.findall(name)]


def squashed(name: str) -> str:
    """Its letters and digits alone: the same for `user_id`, `userId` and `User Id`."""
    return "".join(filter(str.isalnum, name)).casefold()


# Whatever ends a line, drives a terminal or cannot be encoded, and JSON would leave as it is.
_UNSAFE = r"\x7f-\x9f\u2028\u2029\ud800-\udfff"
_UNESCAPED = re.compile(f"[{_UNSAFE}]")
_NEEDS_QUOTES = re.compile(rf"[|\x00-\x1f{_UNSAFE}]|\[(?i:note)")
_OPENERS = frozenset('"[{ ')
_quote = json.JSONEncoder(ensure_ascii=False).encode


def one_line(json_text: str) -> str:
    return _UNESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)


def quoted(text: str) -> str:
    return one_line(_quote(text))


def cell(text: str) -> str:
    """The text itself where that is unmistakable, and otherwise a JSON string."""
    if not text or text[0] in _OPENERS or text[-1] == " ":
        return quoted(text)
    is_ordinary = text.isprintable() and "|" not in text and "[" not in text  # spares the search
    return text if is_ordinary or not _NEEDS_QUOTES.search(text) else quoted(text)


_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {
    ord(odd): ord(usual) for odd, usual in zip("　\xa0−￥￡", "  -¥£", strict=True)
}
# Only inside a word: `-created` is not `created`, and `1.5` is neither `15` nor `1-5`.
_SEPARATORS = re.compile(r"(?<=[^\W_])[\s_.-]+(?=[^\W_])")


def narrow(text: str) -> str:
    """Full-width characters as ASCII. NFKC would go too far, and turn `10²` into `102`."""
    return text.translate(_NARROW).strip()


def fold(text: str) -> str:
    """The same for `in_progress`, `In Progress` and `inProgress`."""
    return _SEPARATORS.sub(_separator, narrow(text).casefold())


def _separator(match: re.Match[str]) -> str:
    if not (match.string[match.start() - 1] + match.string[match.end()]).isdigit():
        return ""
    return "." if match[0] == "." else "-"


def by_fold(names: Iterable[str]) -> dict[str, str]:
    """Each name under its folded spelling, but for those that share one."""
    groups: dict[str, set[str]] = {}
    for name in names:
        groups.setdefault(fold(name), set()).add(name)
    return {folded: group.pop() for folded, group in groups.items() if len(group) == 1}


def echo(text: str, most: int) -> str:
    """Text to repeat in a message: short, on one line, with nothing that a terminal would obey."""
    kept = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:most])
    return kept + "…" * (len(text) > most)
