"""What a record may say of a call. A log outlives it, so more is masked than in a result."""

import re
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.secrets import (
    MASK,
    IsSecret,
    is_surely_secret_name,
    likely_secrets,
    masked,
    secret_values,
)
from reach_manifest.runtime.context import CallContext

_MOST_CHARS, _MOST_LEVELS, _MOST_SIZE = 100_000, 64, 20_000_000
_SHORTEST_ECHO = 4
# `name: value` or `<name>value` inside text, such as a model's raw JSON, which may be broken or
# encoded twice.
_KEY = re.compile(
    r"""(?<![\w/-])([\w-]{1,64})(?:\\*["'”’]?\s{0,8}[:=：]\s{0,8}(?!\w+>)|>(?=[^<\s]))"""
)
_JOINER = re.compile("[:=：>]")
_VALUE = re.compile(
    r"""(\\*["']).*?(?:(?<!\\)\1|\Z)|[“‘].*?(?:[”’]|\Z)|[\[{].*?(?:[\]}]|\Z)"""
    r"""|(?<=>)[^<]*|[^\n,&}]*""",
    re.DOTALL,
)


def redacted(contents: dict[str, Any], context: CallContext) -> dict[str, Any]:
    """Mask the call's secrets and private values, and every field that is named like a secret."""
    is_secret = likely_secrets(context.found)
    contents = {key: _as_json(value) for key, value in contents.items()}
    echoes = [*secret_values(contents["arguments"], is_secret)]
    if shown := contents["result"]:
        # A table or a summary shows a value apart from its name, so such values are looked up.
        values = set(secret_values(context.suspects, is_secret))
        echoes += (value for value in values if value[:12] in shown)
        if context.answer and _has_secret_column(context.answer.data):
            contents["result"] = MASK
    secrets = context.secrets.with_private(
        value for value in echoes if len(value) >= _SHORTEST_ECHO
    )

    def clean(text: str) -> str:
        cut = f"… ({len(text):,} characters)" if len(text) > _MOST_CHARS else ""
        return _mask_pairs(secrets.mask(text)[:_MOST_CHARS], is_secret) + cut

    return {key: value and masked(value, clean, is_secret) for key, value in contents.items()}


def _as_json(value: Any) -> Any:
    """Arguments that were refused may be any Python value."""
    if value is None or value == []:
        return value

    def convert(part: Any) -> Any:
        try:
            return jsondata.simplify(part)
        except jsondata.NotJson:
            return "…" if isinstance(part, int) else encodable(part)

    try:
        return jsondata.to_json(
            value, depth=_MOST_LEVELS, size=_MOST_SIZE, convert=convert, convert_key=encodable
        )
    except (jsondata.NotJson, jsondata.TooLarge):
        return "…"


def _has_secret_column(text: object) -> bool:
    """Whether an answer that was left as text is a table with such a column."""
    if not isinstance(text, str):
        return False
    names = re.split(r"[,;|\t]", text[:2_000].partition("\n")[0])
    return len(names) > 1 and any(is_surely_secret_name(name.strip('"\r')) for name in names)


def _mask_pairs(text: str, is_secret: IsSecret) -> str:
    if not _JOINER.search(text):
        return text
    parts: list[str] = []
    done = 0
    for key in _KEY.finditer(text):
        # A name is judged with what follows it, though not with all of that.
        start = text[key.end() : key.end() + 100].lstrip("\\\"'")
        word = re.split(r"""[\s"'\\,&<}]""", start, maxsplit=1)[0]
        if (
            key.start() >= done
            and is_secret((key[1],), word or "…")
            and (value := _VALUE.match(text, key.end()))
        ):
            quote = value[1] or ""
            parts += text[done : key.end()], quote, MASK, quote
            done = value.end()
    return "".join(parts) + text[done:]
