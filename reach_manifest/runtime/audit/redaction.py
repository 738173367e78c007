"""What a record may say of a call. A log outlives it, so more is masked than in a result."""

import re
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.secrets import (
    MASK,
    IsSecret,
    Secrets,
    is_surely_secret_name,
    likely_secrets,
    masked,
    secret_values,
)
from reach_manifest.core.tool import Tool

_MOST_CHARS, _MOST_LEVELS, _MOST_SIZE = 100_000, 64, 20_000_000
_SHORTEST_ECHO = 4
_ANY_SECRET_WORD = re.compile("secret|token|pass|pwd|credential|auth|jwt|cookie|key|密".encode())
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


def redacted(
    fields: dict[str, Any], tool: Tool | None, known: Secrets, data: Any
) -> dict[str, Any]:
    """Mask the call's secrets and private values, and every field that is named like a secret."""
    is_secret = likely_secrets(tool)
    fields = {key: _as_json(value) for key, value in fields.items()}
    echoes = [*secret_values(fields["arguments"], is_secret)]
    # A table or a summary shows a value apart from its name, so such values are looked up.
    if (shown := fields["result"]) and _may_hold_secrets(data, tool):
        echoes += (value for value in set(secret_values(data, is_secret)) if value[:12] in shown)
    if shown and isinstance(data, str) and _has_secret_column(data):
        fields["result"] = MASK
    secrets = known.with_private()
    secrets.add(*(value for value in echoes if len(value) >= _SHORTEST_ECHO))
    secrets = secrets.with_private()

    def clean(text: str) -> str:
        cut = f"… ({len(text):,} characters)" if len(text) > _MOST_CHARS else ""
        return _mask_pairs(secrets.mask(text)[:_MOST_CHARS], is_secret) + cut

    return {key: masked(value, clean, is_secret) for key, value in fields.items()}


def _as_json(value: Any) -> Any:
    """Arguments that were refused may be any Python value."""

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


def _may_hold_secrets(data: Any, tool: Tool | None) -> bool:
    """A quick look, which spares most answers a walk through all their fields."""
    if not isinstance(data, dict | list):
        return False
    has_own_names = tool and (tool.service.secret_names or tool.cache.get("passwords"))
    return bool(has_own_names or _ANY_SECRET_WORD.search(jsondata.encode(data).lower()))


def _has_secret_column(text: str) -> bool:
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
