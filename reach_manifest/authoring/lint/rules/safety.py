"""Safety."""

import re
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

from reach_manifest.authoring.lint.rule import (
    Finding,
    Subject,
    listed,
    rule,
    strings,
    with_fallbacks,
)
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.secrets import (
    FILLERS,
    ISSUED,
    MASK,
    QUERY_PAIR,
    URL_PASSWORD,
    is_secret_name,
    is_surely_secret_name,
)
from reach_manifest.core.text import words
from reach_manifest.core.tool import Http, Tool
from reach_manifest.expressions import VARIABLE, is_template, variable_names

_MEANT_AS_VARIABLE = re.compile(r"(\w+ )?\$\{?[A-Z]+(\d*_\w+)?")  # `invalid-variable` says so
_DESTROYS = frozenset({"delete", "remove", "destroy", "purge", "wipe", "cancel"})


@rule(
    "secret-in-file",
    "error",
    within="manifest",
    example="""
    - auth: {type: bearer, token: 9f8e7d6c5b4a}
    + auth: {type: bearer, token: "${SHOP_TOKEN}"}
    """,
)
def secret_in_file(subject: Subject) -> Iterator[Finding]:
    """A secret is written in the file, or as a variable's fallback. It is never printed."""
    if subject.manifest.linked is subject.manifest.document:
        return
    prefix = re.sub(r"[^A-Z0-9]+", "_", subject.manifest.data.get("name", "").upper()).strip("_")
    for path, text, is_secret in _sent_texts(subject):
        if ISSUED.search(text) or any(map(_is_literal, _candidates(path, text, is_secret))):
            variable = f"${{{prefix or 'API'}_{'PASSWORD' if path[-1] == 'password' else 'TOKEN'}}}"
            message = f"This looks like a secret. Read it from the environment, as in {variable}."
            yield Finding(path, message)
    for key, tool in subject.tools.items():
        for path, text in strings(subject.at(key, "examples"), list(tool.examples)):
            if ISSUED.search(text):
                yield Finding(path, f"This looks like a secret. In an example, write {MASK}.")


def _sent_texts(subject: Subject) -> Iterator[tuple[DataPath, str, bool]]:
    """Each text where a secret might be put, and whether it is sure to be one."""
    for path, level in subject.levels():
        for place, credential in listed((*path, "auth"), level.get("auth")):
            secrets = {"password", "client_secret", "refresh_token"}
            secrets |= set() if credential.get("type") == "login" else {"token"}
            secrets |= set() if credential.get("password") else {"username"}
            for inner, text in strings(place, credential):
                yield inner, text, inner[len(place)] in secrets
        for key in ("base_url", "headers", "http"):
            yield from ((p, text, False) for p, text in strings((*path, key), level.get(key)))
        for name, param in level.get("params", {}).items():
            for key in param.keys() & {"value", "default"}:
                for place, text in strings((*path, "params", name, key), param[key]):
                    yield place, text, param.get("format") == "password"


def _candidates(path: DataPath, text: str, is_secret: bool) -> Iterator[str]:
    """The parts of a text that would be secrets, were they not variables."""
    name = str(path[-2] if path[-1] in ("value", "default") else path[-1])
    named = [(name, text), *QUERY_PAIR.findall(text)]
    named += [
        (found["name"], found["fallback"]) for found in VARIABLE.finditer(text) if found["fallback"]
    ]
    yield from URL_PASSWORD.findall(text)
    yield from (value for name, value in named if _looks_secret(name, value))
    if is_secret:
        yield text
        yield from (found["fallback"] or "" for found in VARIABLE.finditer(text))


def _is_literal(text: str) -> bool:
    is_variable = VARIABLE.search(text) or _MEANT_AS_VARIABLE.fullmatch(text)
    return text.strip().lower() not in FILLERS and not (is_template(text) or is_variable)


def _looks_secret(name: str, text: str) -> bool:
    """Unlike `key: colour`, `project_key: SHOP2027` or `token_type: access_token`."""
    word = text.rpartition(" ")[2]
    is_random = len(word) >= 12 and any(map(str.isdigit, word)) and not re.match(r"/|\w+://", word)
    return is_surely_secret_name(name) or (is_random and is_secret_name(name))


@rule(
    "plain-http",
    "warning",
    within="file",
    example="""
      reach: 1
      name: shop
    - base_url: http://shop.example.com
    + base_url: https://shop.example.com
      auth: {type: bearer, token: "${SHOP_TOKEN}"}
      tools:
        list_orders: {http: GET /orders, description: List the newest orders.}
    """,
)
def plain_http(subject: Subject) -> Iterator[Finding]:
    """Credentials would cross a network unencrypted. Loopback is fine."""
    for path, url in dict.fromkeys(_credential_urls(subject)):
        usual = with_fallbacks(url)
        found = re.match(r"(?i)(?:\w+\s+)?http://(?:[^/@]*@)?(\[[^\]]*\]|[^/:?#]*)", usual)
        if found and not _is_loopback(found[1]):
            yield Finding(path, f"Credentials go to {found[1]} over plain HTTP. Use https://.")


def _credential_urls(subject: Subject) -> Iterator[tuple[DataPath, str]]:
    for key, tool in subject.tools.items():
        if isinstance(http := tool.action, Http) and _has_credentials(tool, http):
            own = "base_url" if "base_url" in subject.entry(key) else "http"
            is_home = http.base_url == http.home
            yield ("base_url",) if is_home else subject.at(key, own), http.base_url or ""
    for path, level in subject.levels():
        for place, credential in listed((*path, "auth"), level.get("auth")):
            for key in credential.keys() & {"token_url", "authorize_url", "http"}:
                yield (*place, key), credential[key]


def _has_credentials(tool: Tool, http: Http) -> bool:
    is_home = http.base_url == http.home
    fixed = {param.wire: param.value for param in tool.params.values() if param.fixed}
    sent: dict[str, Any] = fixed | dict(http.headers if is_home else {})
    names = [*sent, *(n for _, text in strings((), sent) for n in variable_names(text))]
    names += variable_names(http.base_url or "")
    return bool(http.auth and (is_home or http.own_auth)) or any(map(is_secret_name, names))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().rpartition(".")[2] == "localhost"


@rule(
    "secret-as-param",
    "warning",
    within="params",
    example="""
    - api_key: {type: string, description: Your key.}
    + api_key: {value: "${SHOP_KEY}"}
    """,
)
def secret_as_param(subject: Subject) -> Iterator[Finding]:
    """A read asks the model for the API's credential, which the model would have to be told."""
    for key, tool in subject.offered.items():
        for name, param in tool.params.items() if tool.effect == "read" else ():
            is_open = not param.fixed and param.schema.get("format") != "password"
            if is_open and is_surely_secret_name(name, tool.service):
                advice = "Use `auth`, or a `value` with a variable."
                message = f"A model would fill in `{name}`. {advice}"
                yield Finding(subject.at(key, "params", name), message, at_key=True)


@rule(
    "unguarded-destructive",
    "warning",
    within="tools",
    example="""
      delete_drafts:
        description: Delete every order that was never placed.
        http: DELETE /drafts
    -   approval: none
    """,
)
def unguarded_destructive(subject: Subject) -> Iterator[Finding]:
    """A model could destroy something with nobody asked."""
    for key, tool in subject.offered.items():
        if tool.needs_approval:
            continue
        is_read_by_default = tool.effect == "read" and "effect" not in subject.entry(key)
        if tool.effect == "destructive" or (tool.effect == "read" and _is_delete(tool)):
            cause = "effect" if tool.effect == "read" else "approval"
            message = f"`{tool.name}` is destructive, yet runs unasked. Remove this `{cause}`."
            yield Finding(subject.at(key, cause), message)
        elif tool.route and is_read_by_default and _DESTROYS.intersection(words(key)[:1]):
            message = f"`{tool.name}` counts as a read, so it runs unasked. State its `effect`."
            yield Finding(subject.at(key, "http"), message)


def _is_delete(tool: Tool) -> bool:
    return isinstance(tool.action, Http) and tool.action.method == "DELETE"
