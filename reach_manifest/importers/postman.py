"""A Postman collection, of version 2.0 or 2.1, as manifest data. Its scripts are never run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import DataPath, as_text
from reach_manifest.core.media import FORM, JSON, MULTIPART
from reach_manifest.documents import Document
from reach_manifest.expressions import escape
from reach_manifest.importers import Conversion, Node, Options, listed, mapping, text
from reach_manifest.importers.request import (
    Pair,
    Sample,
    is_flag,
    is_http_url,
    part_type,
    split_query,
)
from reach_manifest.importers.samples import Samples

_LANGUAGES = {"json": JSON, "xml": "application/xml", "html": "text/html"}
_SECRET_FIELD = re.compile("(?i)token$|secret|password|^value$|^(access|auth|consumer)Key")


def convert_collection(document: Document, options: Options) -> Conversion:
    collection = document.collection or {}
    at = () if collection is document.data else ("collection",)
    variables = {p.name: p.value for p in _pairs(collection.get("variable")) if not p.is_off}
    samples = Samples(document, options, variables)
    declared = map(mapping, listed(collection.get("variable")))
    secret_names = (
        text(v.get("key") or v.get("id")) for v in declared if v.get("type") == "secret"
    )
    samples.values.add_secrets("{{" + name + "}}" for name in secret_names)
    found = list(_requests(samples, collection, at, folders=(), auth=({}, at)))
    if not found:
        samples.warn((*at, "item"), "no-operations", "The collection has no request.")
    info = mapping(collection.get("info"))
    return samples.convert(found, text(info.get("name")), _description(info))


def _requests(
    samples: Samples,
    folder: Node,
    at: DataPath,
    folders: tuple[str, ...],
    auth: tuple[Node, DataPath],
) -> Iterator[Sample]:
    """The requests in a folder, at any depth. Each takes the nearest `auth` above it."""
    auth = _own_auth(folder, at) or auth
    _check_scripts(samples, folder, at)
    for index, item in enumerate(map(mapping, listed(folder.get("item")))):
        place, name = (*at, "item", index), text(item.get("name"))
        if "item" in item:
            yield from _requests(samples, item, place, (*folders, name), auth)
        elif sample := _sample(item, place):
            sample.tags = list(filter(None, folders))
            own = _own_auth(mapping(item["request"]), (*place, "request"))
            _add_auth(samples, sample, *(own or auth))
            _check_scripts(samples, item, place)
            yield sample
        else:
            cause = "it needs an HTTP method, such as GET, and an http:// or https:// URL"
            message = f"`{samples.values.masked(name)}` has no tool: {cause}."
            samples.warn(place, "skipped-operation", message)


def _sample(item: Node, at: DataPath) -> Sample | None:
    request = item.get("request")
    request = {"url": request} if isinstance(request, str) else mapping(request)
    url, query, flags = _url(request.get("url"))
    method = text(request.get("method")).strip().upper() or "GET"
    if not (is_http_url(url) and re.fullmatch("[A-Z]+", method)):
        return None
    sample = Sample(
        method=method,
        url=url,
        at=at,
        name=" ".join(text(item.get("name")).split()),
        description=_description(request) or _description(item),
        path_values=_pairs(mapping(request.get("url")).get("variable")),
        query=query,
        flags=flags,
        headers=_pairs(request.get("header")),
    )
    # Postman keeps the body of a GET that was copied from a POST, and does not send it.
    sends_any_body = mapping(item.get("protocolProfileBehavior")).get("disableBodyPruning")
    if method not in ("GET", "HEAD") or sends_any_body:
        _add_body(sample, mapping(request.get("body")))
    _add_answer(sample, listed(item.get("response")))
    return sample


def _url(url: Any) -> tuple[str, list[Pair], list[str]]:
    """A URL's address, its query's pairs and its flags. It may be text, parts, or both."""
    parts = mapping(url)
    raw = (text(url) or text(parts.get("raw"))).strip()
    if not raw and (host := _joined(parts.get("host"), ".")):
        scheme = f"{parts['protocol']}://" if text(parts.get("protocol")) else ""
        port = f":{parts['port']}" if parts.get("port") else ""
        raw = f"{scheme}{host}{port}/{_joined(parts.get('path'), '/').lstrip('/')}"
    address, _, query = raw.partition("#")[0].partition("?")
    if "query" not in parts:
        return address, *split_query(query)
    pairs, flags = [], []
    for entry in map(mapping, listed(parts["query"])):
        [pair] = _pairs([entry])
        if entry.get("value") is None and not pair.is_off and is_flag(pair.name):
            flags.append(pair.name)  # Postman sends it without a `=`
        else:
            pairs.append(pair._replace(name=unquote(pair.name), value=unquote(pair.value)))
    return address, pairs, flags


def _add_body(sample: Sample, body: Node) -> None:
    mode = "" if body.get("disabled") else text(body.get("mode"))
    sample.body_is_file = mode == "file"
    if mode == "raw":
        language = text(mapping(mapping(body.get("options")).get("raw")).get("language"))
        sample.body, sample.body_type = text(body.get("raw")).strip(), _LANGUAGES.get(language, "")
    elif mode in ("urlencoded", "formdata"):
        sample.body = _pairs(listed(body.get(mode)))
        sample.body_type = FORM if mode == "urlencoded" else MULTIPART
    elif mode == "graphql":
        given = mapping(body.get("graphql"))
        query = jsondata.dumps(text(given.get("query")))
        variables = _value(given.get("variables")).strip() or "{}"
        sample.body, sample.body_type = f'{{"query": {query}, "variables": {variables}\n}}', JSON


def _add_answer(sample: Sample, responses: list[Any]) -> None:
    """The first saved answer that succeeded shows how the request is paged."""
    for response in map(mapping, responses):
        if as_text(response.get("code", 200)).startswith("2"):
            with suppress(jsondata.DecodeError):
                sample.answer = jsondata.loads(text(response.get("body")))
            sample.answer_headers = [pair.name for pair in _pairs(response.get("header"))]
            return


def _own_auth(holder: Node, at: DataPath) -> tuple[Node, DataPath] | None:
    auth = mapping(holder.get("auth"))
    return (auth, (*at, "auth")) if auth and auth.get("type") != "inherit" else None


def _add_auth(samples: Samples, sample: Sample, auth: Node, at: DataPath) -> None:
    kind = text(auth.get("type"))
    given = auth.get(kind)  # a mapping in 2.0, and a list of pairs in 2.1
    fields = {key: _value(value) for key, value in mapping(given).items()}
    fields |= {pair.name: pair.value for pair in _pairs(listed(given))}
    sample.secrets += [value for key, value in fields.items() if _SECRET_FIELD.search(key)]
    if kind == "apikey":
        name = samples.values.filled(fields.get("key", "")) or "Authorization"
        if name.lower() == "authorization":  # its value may start with a word such as `Token`
            sample.headers.append(Pair(name, fields.get("value", "")))
        else:
            where = "query" if fields.get("in") == "query" else "header"
            sample.auth.append({"type": "api_key", "in": where, "name": escape(name)})
    elif kind == "oauth2":
        sample.auth.append(_oauth({k: samples.values.filled(v) for k, v in fields.items()}))
    elif kind in ("bearer", "basic"):
        sample.auth.append({"type": kind})
    elif kind not in ("", "noauth"):
        samples.warn(at, "unsupported-auth", f"Cannot fill in `auth` for the type `{kind}`.")


def _oauth(fields: dict[str, str]) -> Node:
    """The flow that gets a token, if the collection says where. Otherwise the token itself."""
    urls = {"token_url": fields.get("accessTokenUrl", "")}
    grant, scope = fields.get("grant_type", "authorization_code"), fields.get("scope", "")
    if grant.startswith("authorization_code"):
        urls = {"authorize_url": fields.get("authUrl", "")} | urls
    is_known = grant.startswith(("authorization_code", "client_credentials")) and "{" not in scope
    if not (is_known and all(re.fullmatch(r"https?://[^{}?@]+", url) for url in urls.values())):
        return {"type": "bearer"}
    entry: Node = {"type": "oauth2", **urls}
    if scope:
        entry["scopes"] = scope.split()
    if fields.get("client_authentication") == "body":
        entry["client_auth"] = "body"
    return entry


def _check_scripts(samples: Samples, holder: Node, at: DataPath) -> None:
    for index, event in enumerate(map(mapping, listed(holder.get("event")))):
        code = _joined(mapping(event.get("script")).get("exec"), "")
        if event.get("listen") == "prerequest" and code.strip():
            message = "This pre-request script is not run, so what it adds to a request is missing."
            samples.warn((*at, "event", index), "ignored-script", message)


def _pairs(entries: Any) -> list[Pair]:
    if isinstance(entries, str):  # headers, one to a line
        lines = (line.partition(":") for line in entries.splitlines())
        return [Pair(name.strip(), value.strip()) for name, _, value in lines]
    return [
        Pair(
            name=text(entry.get("key") or entry.get("id")).strip(),
            value=_value(entry.get("value")),
            description=_description(entry),
            is_file=entry.get("type") == "file",
            is_off=entry.get("disabled") is True,
            content_type=part_type(text(entry.get("contentType"))),
        )
        for entry in map(mapping, listed(entries))
    ]


def _joined(parts: Any, separator: str) -> str:
    return text(parts) or separator.join(text(mapping(p).get("value", p)) for p in listed(parts))


def _description(holder: Node) -> str:
    given = holder.get("description")
    return text(mapping(given).get("content", given))


def _value(value: Any) -> str:
    return "" if value is None else as_text(value)
