"""Keep secrets out of what a model, a log or a terminal is shown."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from reach_manifest.core import jsondata
from reach_manifest.core.headers import Headers
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.schema import every_node, resolve, walk
from reach_manifest.core.text import split_camel_case, squashed
from reach_manifest.core.tool import Schema, Tool

MASK = "***"

_SECRET_WORDS = (
    "secret|token|passw(or)?d|pwd|passphrase|credentials?|authorization|cookie|密码|密钥"
)
_SECRET_NAME = re.compile(
    rf"({_SECRET_WORDS}|((?<![a-z])|api|app|access|secret|private)key)(?![a-z])"
)
_ANY_SECRET_WORD = re.compile(f"{_SECRET_WORDS}|key".encode())
# Names that say something about a secret, and keys that only name things. Masking their values
# would turn "Bearer", or the PROJ of "PROJ-12", into *** throughout an answer.
_HARMLESS_NAME = re.compile(
    r"(token[_-]?(type|url|uri|endpoint|count|limit)|expir(es|y|ation)([_-]?(in|at|time))?"
    r"|(?<![a-z])(project|issue|space|sort|partition)[_-]?key)$"
)
_NO_OTHER_SPELLING = re.compile(r"[\w.~-]+", re.ASCII)
# A short secret, such as the password "test", is masked only where it stands as a word.
_LONG_ENOUGH = 8


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True for `SHOP_TOKEN`, `apiKey` and `corpsecret`; false for `keyword` and `max_tokens`."""
    words = split_camel_case(name).replace(" ", "_").lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def may_hold_secret_names(data: object) -> bool:
    """A quick look, which spares most answers a walk through all their fields."""
    return bool(_ANY_SECRET_WORD.search(jsondata.encode(data).lower()))


def values_under(
    data: Any, is_wanted: Callable[[str], bool], wanted: bool = False
) -> Iterator[str]:
    """The text and numbers, at any depth, below a key that is wanted."""
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from values_under(value, is_wanted, wanted or is_wanted(str(key)))
    elif isinstance(data, list | tuple):
        for item in data:
            yield from values_under(item, is_wanted, wanted)
    elif wanted and isinstance(data, str | int) and not isinstance(data, bool):
        yield str(data)


class Secrets:
    """The secrets that one call has touched, in each spelling in which an API may echo them."""

    __slots__ = ("_spellings",)

    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def copy(self) -> "Secrets":
        twin = Secrets()
        twin._spellings |= self._spellings
        return twin

    def add(self, *secrets: str) -> None:
        for secret in secrets:
            if secret := secret.strip():
                self._spellings.add(secret)
                if not _NO_OTHER_SPELLING.fullmatch(secret):
                    self._spellings.update(_spellings(secret))

    def add_if_named(self, name: str, value: str) -> None:
        if is_secret_name(name):
            self.add(value)

    def add_if_credential(self, name: str, value: str) -> None:
        """Of a header or a query parameter such as `Bearer abc`, the last word is the secret."""
        self.add_if_named(name, value.rpartition(" ")[2])

    def mask(self, text: str) -> str:
        if not self._spellings:
            return text
        for secret in sorted((s for s in self._spellings if s in text), key=len, reverse=True):
            if len(secret) >= _LONG_ENOUGH:
                text = text.replace(secret, MASK)
            else:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
        return text

    def mask_data(self, data: Any) -> Any:
        """The data itself when it holds no secret, and otherwise a masked copy."""
        if not self._spellings or isinstance(data, bytes):
            return data
        text = jsondata.as_text(data)
        return self._mask_all(data) if any(s in text for s in self._spellings) else data

    def mask_headers(self, headers: Mapping[str, str]) -> Headers:
        """Also hides those that are named like a secret, such as Set-Cookie."""
        return Headers({n: MASK if is_secret_name(n) else self.mask(v) for n, v in headers.items()})

    def _mask_all(self, data: Any) -> Any:
        if isinstance(data, str):
            return type(data)(self.mask(data))
        if isinstance(data, dict):
            return {self._mask_key(key): self._mask_all(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._mask_all(item) for item in data]
        is_secret = type(data) is int and data > 999 and str(data) in self._spellings
        return MASK if is_secret else data

    def _mask_key(self, key: Any) -> Any:
        """The password "password" must not rename the field that holds it."""
        is_word = not isinstance(key, str) or (key.isalpha() and len(key) < 2 * _LONG_ENOUGH)
        return key if is_word else self.mask(key)


def _spellings(secret: str) -> tuple[str, ...]:
    import html
    import json

    raw = secret.encode(errors="replace")
    in_json = json.dumps(secret)[1:-1]
    in_url = quote(raw, safe="")
    return (
        in_url,
        re.sub("%..", lambda escape: escape[0].lower(), in_url),  # as .NET writes it
        quote(raw),
        quote_plus(raw),
        quote(in_url),
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        html.escape(secret),
    )


def password_fields(tool: Tool) -> Callable[[str], bool] | None:
    """Tells the names, however spelled, of a tool's `format: password` fields at any depth."""
    if "passwords" not in tool.cache:
        shared = tool.service.schemas
        tool.cache["passwords"] = {
            squashed(name)
            for node in every_node(tool.schema, shared)
            for name, field in node.get("properties", {}).items()
            if isinstance(field, dict) and _holds_password(resolve(field, shared))
        }
    names = tool.cache["passwords"]
    return (lambda name: squashed(name) in names) if names else None


def without_passwords(tool: Tool, arguments: Any) -> Any:
    """Checked arguments as a person may be shown them."""
    secrets = Secrets()
    if is_password := password_fields(tool):
        secrets.add(*values_under(arguments, is_password))
    return secrets.mask_data(arguments)


def _holds_password(field: Schema) -> bool:
    """Also as a list of them, or as one choice among others."""
    inner = (node for path, node in walk(field) if "properties" not in path)
    return any(node.get("format") == "password" for node in inner)


_MOST_CHARS, _MOST_LEVELS = 100_000, 64
_MOST_BITS = 10_000  # Python refuses to print much longer numbers
# `name: value` inside text, such as a model's raw JSON, which may be broken or encoded twice.
_KEY = re.compile(r"""(?<![\w-])([\w-]{1,64})\\*["'”’]?\s{0,8}[:=：]\s{0,8}""")
_JOINER = re.compile("[:=：]")
_VALUE = re.compile(
    r"""(\\*["']).*?(?:(?<!\\)\1|\Z)|[“‘].*?(?:[”’]|\Z)|[\[{].*?(?:[\]}]|\Z)|[^\n,&}]*""", re.DOTALL
)


def redacted(
    fields: dict[str, Any], tool: Tool | None, secrets: Secrets, data: Any
) -> dict[str, Any]:
    """Beyond the call's own secrets, this masks every field that is named like one."""
    is_password = password_fields(tool) if tool else None

    def is_secret(name: str) -> bool:
        return is_secret_name(name) or (is_password is not None and is_password(name))

    secrets = secrets.copy()
    secrets.add(*values_under(fields["arguments"], is_secret))
    # A table or a summary shows a value apart from its name, so such values are looked up.
    if isinstance(data, dict | list) and (is_password or may_hold_secret_names(data)):
        shown, values = fields["result"], set(values_under(data, is_secret))
        secrets.add(*(value for value in values if len(value) > 3 and value[:12] in shown))
    return {key: _clean(value, is_secret, secrets, _MOST_LEVELS) for key, value in fields.items()}


def _clean(value: Any, is_secret: Callable[[str], bool], secrets: Secrets, levels: int) -> Any:
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        return "…"
    if value is None or isinstance(value, bool | int | float):
        return secrets.mask_data(value)
    if isinstance(value, Mapping) and levels:
        fields = {}
        for key, item in value.items():
            shown = MASK if is_secret(str(key)) else _clean(item, is_secret, secrets, levels - 1)
            fields[encodable(key)] = shown
        return fields
    if isinstance(value, list | tuple) and levels:
        return [_clean(item, is_secret, secrets, levels - 1) for item in value]
    text = secrets.mask(encodable(value)) if levels else "…"
    cut = f"… ({len(text):,} characters)" if len(text) > _MOST_CHARS else ""
    return _mask_pairs(text[:_MOST_CHARS], is_secret) + cut


def _mask_pairs(text: str, is_secret: Callable[[str], bool]) -> str:
    if not _JOINER.search(text):
        return text
    parts: list[str] = []
    done = 0
    for key in _KEY.finditer(text):
        if key.start() >= done and is_secret(key[1]) and (value := _VALUE.match(text, key.end())):
            quote = value[1] or ""
            parts += text[done : key.end()], quote, MASK, quote
            done = value.end()
    return "".join(parts) + text[done:]


# The tokens of well-known services.
ISSUED = re.compile(
    r"(?<![\w-])(?:gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}|[sr]k_(?:live|test)_\w{20}"
    r"|xox[abprs]-\d+-[\w-]{10}|sk-[\w-]{32}|AKIA[A-Z\d]{16}|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ)"
    r"[\w-]*(?:\.[\w-]+)*",
    re.ASCII,
)
URL_PASSWORD = re.compile(r"://[^/@\s:]*:([^/@\s]+)@")
QUERY_PAIR = re.compile(r"""[?&]([\w-]+)=([^&#\s"'<>]+)""")


def secrets_in(text: str) -> list[str]:
    """Well-known tokens, and what a URL holds as a password, a key or a signature."""
    named = [
        value
        for name, value in QUERY_PAIR.findall(text)
        if is_secret_name(name) or name.lower().endswith(("signature", "sig"))
    ]
    return [*ISSUED.findall(text), *URL_PASSWORD.findall(text), *named]
