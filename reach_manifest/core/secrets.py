"""Keep secrets out of what a model, a log or a terminal is shown, and alter nothing else.

A value is known for a secret by its use, as a credential or a `format: password` argument, or by
its name. Some values are only *private*, such as a tenant's name from a variable. Data may well
hold the same word, so they are masked in errors, dry runs and logs alone. So is a weak secret such
as `test`, and besides that wherever it is a field's whole value.
"""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from reach_manifest.core import jsondata
from reach_manifest.core.headers import Headers
from reach_manifest.core.schema import every_node, resolve, walk
from reach_manifest.core.text import split_camel_case, squashed
from reach_manifest.core.tool import Schema, Service, Tool

MASK = "***"
# What some APIs want as the password when the user name is the key.
FILLERS = ("", "x", "x-oauth-basic", "api_token")
Path = tuple[str, ...]  # the names of a field and of the objects around it, outermost first
Suspects = Mapping[str, list[Any]]  # the values of an answer's fields that could be secret, by name
IsSecret = Callable[[Path, str], bool]  # of a field, and its value as text

_SECRET_NAME = re.compile(
    r"(secret|token|passw(or)?d|pwd|passphrase|credentials?|authorization|cookie|密码|密钥"
    r"|(?<![a-z])(pass|jwt|auth)$|((?<![a-z])|api|app|auth|access|secret|private)key)(?![a-z])"
)
# Names that say something about a secret, and keys that only name things. Masking their values
# would turn "Bearer", or the PROJ of "PROJ-12", into *** throughout an answer.
_HARMLESS_NAME = re.compile(
    r"(token[_-]?(type|url|uri|endpoint|count|limit)|expir(es|y|ation)([_-]?(in|at|time))?"
    r"|_(at|date|time|count|length|required|enabled|changed)"
    r"|(?<![a-z])(project|issue|space|sort|partition|idempotency|object|public)[_-]?key)$"
)
# How the names end that can mean nothing else, in lower case and without separators.
_SURE_ENDINGS = (
    *("password", "passwd", "passphrase", "secret", "authorization", "密码", "密钥"),
    *("apikey", "authkey", "secretkey", "privatekey", "accesskey"),
    *("accesstoken", "refreshtoken", "authtoken", "apitoken", "sessiontoken"),
)
_IDENTIFIER_NAME = re.compile(
    r"(id|tenant|org|organi[sz]ation|account|project|workspace|region|version|user|name|agent)$"
)
_RANDOM = re.compile(r"(?=[a-zA-Z]{0,15}\d)(?=\d{0,15}[a-zA-Z])[a-zA-Z\d]{16}", re.ASCII)
_FLAG = re.compile(r"-?\d{0,2}|true|false|yes|no|null|none", re.IGNORECASE)
_WEAK = re.compile(r"[a-zA-Z][a-z]{0,7}|\d{1,4}|.{1,3}")
_NO_SERVICE = Service()


def is_secret_name(name: str, service: Service = _NO_SERVICE) -> bool:
    """True for `SHOP_TOKEN`, `apiKey` and `corpsecret`; false for `keyword` and `max_tokens`."""
    declared = _declared(name, service)
    return _sounds_secret(name) if declared is None else declared


def is_surely_secret_name(name: str, service: Service = _NO_SERVICE) -> bool:
    """True for `password` and `access_token`; false for `key` and `page_token`."""
    declared = _declared(name, service)
    return _plain(name).endswith(_SURE_ENDINGS) if declared is None else declared


def looks_random(value: str) -> bool:
    """Whether it has a long run of letters and digits, as a key has and `build-bot-01` has not."""
    return bool(_RANDOM.search(value))


def _declared(name: str, service: Service) -> bool | None:
    return service.secret_names.get(_plain(name)) if service.secret_names else None


_plain = lru_cache(maxsize=4096)(squashed)


@lru_cache(maxsize=4096)
def _sounds_secret(name: str) -> bool:
    words = split_camel_case(name).replace(" ", "_").lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def likely_secrets(tool: Tool | None) -> IsSecret:
    """Tells the fields that stay out of a log or a recording."""
    service = tool.service if tool else _NO_SERVICE
    is_password = password_fields(tool) if tool else None

    def is_secret(path: Path, value: str) -> bool:
        if is_password and any(map(is_password, path)):
            return True
        if (declared := _declared_on(path, service)) is not None:
            return declared
        # A `key` mostly names a thing, and an object named `auth` holds much that is no secret.
        names = [name for name in path if _plain(name) not in ("auth", "key")]
        if path and path[-1] not in names and looks_random(value) and "." not in value:
            return True
        return any(map(_sounds_secret, names)) and not _FLAG.fullmatch(value)

    return is_secret


def _sure_secrets(service: Service) -> IsSecret:
    """Tells the fields of an answer that a model must not see."""

    def is_secret(path: Path, value: str) -> bool:
        if (declared := _declared_on(path, service)) is not None:
            return declared
        name = next((name for name in reversed(path) if name not in ("#text", "value")), "")
        return is_surely_secret_name(name) and not _FLAG.fullmatch(value)

    return is_secret


def _declared_on(path: Path, service: Service) -> bool | None:
    """What the manifest says of a field, or else of the nearest object around it."""
    if not service.secret_names:
        return None
    verdicts = (_declared(name, service) for name in reversed(path))
    return next((verdict for verdict in verdicts if verdict is not None), None)


def values_under(data: Any, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """The text and numbers, at any depth, below a key that is wanted."""
    return secret_values(data, lambda path, _: any(map(is_wanted, path)))


def secret_values(data: Any, is_secret: IsSecret, path: Path = ()) -> Iterator[str]:
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from secret_values(value, is_secret, (*path, str(key)))
    elif isinstance(data, list | tuple):
        for item in data:
            yield from secret_values(item, is_secret, path)
    elif _has_text(data) and is_secret(path, str(data)):
        yield str(data)


def _has_text(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""


def masked(
    data: Any, mask_text: Callable[[str], str] = str, is_secret: IsSecret | None = None
) -> Any:
    """A copy of JSON data with its text masked, and the fields that are secret replaced."""

    def copy(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return {mask_key(key): copy(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, list):
            return [copy(item, path) for item in value]
        if not _has_text(value):
            return value
        text = str(value)
        if is_secret and is_secret(path, text):
            return MASK
        if (shown := mask_text(text)) == text:
            return value
        if isinstance(value, str):
            return type(value)(shown)
        return MASK if shown == MASK and len(text) > 3 else value

    def mask_key(key: Any) -> Any:
        """The password "password" must not rename the field that holds it."""
        return mask_text(key) if isinstance(key, str) and not _WEAK.fullmatch(key) else key

    return copy(data, ())


def suspect_fields(data: Any, tool: Tool) -> Suspects:
    """The few fields of an answer that could be secret, so that the rest need no closer look."""
    is_password, declared = password_fields(tool), tool.service.secret_names

    def is_suspect(name: str) -> bool:
        is_own = _plain(name) in declared or (is_password is not None and is_password(name))
        return is_own or _is_suspect(name)

    if is_password or declared:
        return jsondata.fields_named(data, is_suspect)
    found = jsondata.fields_named(data, _is_suspect)
    if "key" in found and not looks_random(" ".join(map(str, found["key"]))):  # as nearly always
        del found["key"]
    return found


@lru_cache(maxsize=4096)
def _is_suspect(name: str) -> bool:
    return _sounds_secret(name) or _plain(name).endswith(_SURE_ENDINGS)


def issued_secrets(suspects: Suspects, service: Service) -> Iterator[str]:
    """The values in an answer that a model must not see."""
    sure = {name: found for name, found in suspects.items() if is_surely_secret_name(name, service)}
    return secret_values(sure, _sure_secrets(service))


def without_issued_secrets(data: Any, tool: Tool, suspects: Suspects) -> Any:
    """An answer with the fields masked that are surely secret. If it has none, itself."""
    if not (suspects and any(issued_secrets(suspects, tool.service))):
        return data
    copy = masked(data, is_secret=_sure_secrets(tool.service))
    return data if copy == data else copy


class Secret(str):
    """A value of `context` that is a secret whatever its name."""

    __slots__ = ()


_FEW = 64  # spellings, up to which each is simply searched for
_LONG_ENOUGH = 8  # a shorter secret is masked only where it stands as a word
_SHORTEST_SETTING = 4


class Secrets:
    """The secrets that one call has touched, in each spelling in which an API may echo them."""

    __slots__ = ("_index", "_private", "_spellings", "_weak")

    def __init__(self) -> None:
        self._spellings: set[str] = set()
        self._private: set[str] = set()
        self._weak: set[str] = set()
        self._index: tuple[int, dict[str, set[int]]] = 0, {}

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def with_private(self, more: Iterable[str] = ()) -> "Secrets":
        """A copy that masks the private values too, and some more."""
        strict = Secrets()
        strict._spellings = self._spellings.union(self._private, *map(_spellings, more))
        return strict

    def add(self, *secrets: str) -> None:
        for secret in filter(None, map(str.strip, secrets)):
            if _WEAK.fullmatch(secret):
                self._private.update(_spellings(secret))
                self._weak.add(secret)
            else:
                self._spellings.update(_spellings(secret))

    def add_if_named(self, name: str, value: str, service: Service = _NO_SERVICE) -> None:
        is_flag = len(value) < _SHORTEST_SETTING or value.lower() in ("true", "false")
        if is_secret_name(name, service) and not is_flag:
            self.add(value)

    def add_if_credential(self, name: str, value: str, service: Service = _NO_SERVICE) -> None:
        """Of a header or a query parameter such as `Bearer abc`, the scheme is no secret."""
        self.add_if_named(name, without_scheme(value), service)

    def add_setting(self, value: str, *names: str, service: Service) -> None:
        """Note what a variable puts in `auth` or `headers`. `names` are its own and its place's."""
        verdicts = {_declared(name, service) for name in names}
        if False in verdicts:
            return
        is_identifier = any(_IDENTIFIER_NAME.search(_plain(name)) for name in names)
        if any(is_secret_name(name, service) for name in names):
            self.add_if_named("secret", value)
        elif "://" in value and not all(names):  # a login's address, which an error must name
            self.add(*secrets_in(value))
        elif looks_random(value) and not is_identifier:
            self.add(value, without_scheme(value))
        elif len(value) >= _SHORTEST_SETTING:
            self._private.update(_spellings(value))

    def mask(self, text: str) -> str:
        if not self._spellings:
            return text
        for secret in sorted(self._found_in(text), key=len, reverse=True):
            if len(secret) >= _LONG_ENOUGH:
                text = text.replace(secret, MASK)
            else:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
        return text

    def mask_data(self, data: Any) -> Any:
        """The data itself when it holds no secret, and otherwise a masked copy."""
        if not (self._spellings or self._weak) or isinstance(data, bytes):
            return data
        weak = self._weak
        if len(self._spellings) <= _FEW:  # as bytes, so that a large answer is copied only once
            raw = data.encode(errors="replace") if isinstance(data, str) else jsondata.encode(data)
            if not any(each.encode(errors="replace") in raw for each in self._spellings | weak):
                return data
        elif not (weak or self._found_in(jsondata.as_text(data))):
            return data
        copy = masked(data, self._mask_value)
        return data if copy == data else copy

    def _mask_value(self, text: str) -> str:
        for secret in (secret for secret in self._weak if secret in text):
            text = re.sub(rf"(?:^|(?<==)|(?<=Bearer )){re.escape(secret)}(?=$|[&;])", MASK, text)
        return self.mask(text)

    def mask_headers(self, headers: Mapping[str, str], service: Service) -> Headers:
        """Also hides those that are named like a secret, such as Set-Cookie."""
        if self._spellings and self._found_in("\n".join(headers.values())):
            headers = {name: self.mask(value) for name, value in headers.items()}
        return Headers({n: MASK if is_secret_name(n, service) else v for n, v in headers.items()})

    def _found_in(self, text: str) -> set[str]:
        """Its time grows with the text and the number of secrets, and not with their product."""
        spellings = self._spellings
        if len(spellings) <= _FEW:
            return {secret for secret in spellings if secret in text}
        if self._index[0] != len(spellings):
            lengths: defaultdict[str, set[int]] = defaultdict(set)
            for secret in spellings:
                lengths[secret[0]].add(len(secret))
            self._index = len(spellings), dict(lengths)
        by_start = self._index[1]
        parts = (
            text[at : at + n] for at, start in enumerate(text) for n in by_start.get(start, ())
        )
        return spellings.intersection(parts)


def without_scheme(credential: str) -> str:
    return _SCHEME.sub("", credential)


_SCHEME = re.compile("^[A-Za-z][A-Za-z-]{0,30} ")
_NO_OTHER_SPELLING = re.compile(r"[\w.~-]+", re.ASCII)


def _spellings(secret: str) -> list[str]:
    raw = secret.encode(errors="replace")
    found = [secret]
    if len(raw) >= _LONG_ENOUGH:
        found += raw.hex(), b64encode(raw).decode().rstrip("=")
    if _NO_OTHER_SPELLING.fullmatch(secret):
        return found
    import html
    import json

    in_json, in_url = json.dumps(secret)[1:-1], quote(raw, safe="")
    return [
        *found,
        in_url,
        re.sub("%..", lambda escape: escape[0].lower(), in_url),  # as .NET writes it
        quote(raw),
        quote_plus(raw),
        quote(in_url),
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        html.escape(secret),
    ]


def password_fields(tool: Tool) -> Callable[[str], bool] | None:
    """Tells the names, however spelled, of a tool's secret arguments at any depth."""
    if "passwords" not in tool.cache:
        shared = tool.service.schemas
        tool.cache["passwords"] = {
            squashed(name)
            for node in every_node(tool.schema, shared)
            for name, field in node.get("properties", {}).items()
            if _declared(name, tool.service)
            or (isinstance(field, dict) and _holds_password(resolve(field, shared)))
        }
    names = tool.cache["passwords"]
    return (lambda name: squashed(name) in names) if names else None


def without_passwords(tool: Tool, arguments: Any) -> Any:
    """Checked arguments as a person may be shown them."""
    is_password = password_fields(tool)
    if not is_password:
        return arguments
    return masked(arguments, is_secret=lambda path, _: any(map(is_password, path)))


def _holds_password(field: Schema) -> bool:
    """Also as a list of them, or as one choice among others."""
    inner = (node for path, node in walk(field) if "properties" not in path)
    return any(node.get("format") == "password" for node in inner)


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
