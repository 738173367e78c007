"""Build a tool's request as data, from its checked arguments."""

import re
from base64 import b64encode
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote
from uuid import uuid4

import httpx

from reach_manifest.core.jsondata import as_text
from reach_manifest.core.media import JSON
from reach_manifest.core.result import Failure
from reach_manifest.core.routes import PLACEHOLDER, ROUTE_ORIGIN, plain_route, split_origin
from reach_manifest.core.schema import map_values, types
from reach_manifest.core.secrets import is_secret_name
from reach_manifest.core.tool import BODY_METHODS, Http, Param, Schema, Tool
from reach_manifest.expressions import ExpressionError, MissingField, MissingVariable, names_caller
from reach_manifest.http import encode
from reach_manifest.http.auth import sign
from reach_manifest.http.encode import Unsendable, header_value
from reach_manifest.http.files import read_upload
from reach_manifest.http.logins import Logins, Send
from reach_manifest.runtime.context import CallContext
from reach_manifest.schema.formats import in_wire_format
from reach_manifest.transport import HEADERS, Request, TransportFault, is_allowed_host, origin_of

Values = list[tuple[Param, Any]]

_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)")


def build_request(tool: Tool, base_url: str, headers: Mapping[str, str], values: Values) -> Request:
    """`values` pairs each parameter that is sent with its value."""
    http = tool.action
    assert isinstance(http, Http)
    at: dict[str, Values] = {}
    for param, value in values:
        if value is not None or param.location in ("body", "payload", "path"):
            at.setdefault(param.location, []).append((param, value))
    url = _url(base_url, _route(tool, http), at.get("path", []), at.get("query", []))

    sent = dict(headers)
    # A body of optional fields is still a body, where the method or the manifest calls for one.
    expects_body = http.content_type or http.method in BODY_METHODS
    if expects_body and any(param.location == "body" for param in tool.params.values()):
        at.setdefault("body", [])
    usual_type = sent.get("content-type", JSON)
    body, content_type = _body(http.content_type, usual_type, at.get("payload"), at.get("body"))
    if content_type:
        sent["content-type"] = content_type
    for param, value in at.get("header", ()):
        sent[param.wire.lower()] = _encode(param, value, "simple", str)
    if cookies := [_cookie(param, value) for param, value in at.get("cookie", ())]:
        sent["cookie"] = "; ".join(filter(None, (sent.get("cookie"), *cookies)))
    return Request(http.method, url, {n: header_value(n, v) for n, v in sent.items()}, body)


def _route(tool: Tool, http: Http) -> str:
    if "route" not in tool.cache:
        _, route = split_origin(http.path)
        declared = {(param.location, param.wire) for param in tool.params.values()}
        tool.cache["route"] = plain_route(route, declared)
    return str(tool.cache["route"])


def _url(base_url: str, route: str, in_path: Values, in_query: Values) -> str:
    path, _, route_query = route.partition("?")
    base, _, base_query = base_url.partition("?")
    filling = {param.wire: (param, value) for param, value in in_path}
    query = "&".join(filter(None, (base_query, _fill(route_query, filling), *_query(in_query))))
    return base.rstrip("/") + _path(path, filling) + (f"?{query}" if query else "")


def _path(template: str, filling: Mapping[str, tuple[Param, Any]]) -> str:
    segments = []
    for segment in template.split("/"):
        filled = _fill(segment, filling)
        if filled != segment and filled in ("", ".", ".."):
            raise Failure("invalid_arguments", f"{segment} in the path cannot be {filled!r}.")
        segments.append(filled)
    return "/".join(segments)


def _fill(template: str, filling: Mapping[str, tuple[Param, Any]]) -> str:
    def spelled(placeholder: re.Match[str]) -> str:
        param, value = filling.get(placeholder[2], (None, None))
        if param is None or value is None:
            raise Failure("invalid_arguments", f"{placeholder[2]} is needed for the path.")
        keeps_slashes = bool(placeholder[1]) or param.style == "reserved"
        text = _encode(param, value, "simple", quote if keeps_slashes else encode.escape)
        has_gap = "" in text.split("/")
        if has_gap or _DOT_SEGMENT.search(unquote(text)):
            raise _refusal(param, "cannot be empty, `.` or `..`, nor have such a segment")
        return text

    return PLACEHOLDER.sub(spelled, template) if "{" in template else template


def _query(values: Values) -> list[str]:
    fixed = {encode.escape(param.wire) for param, _ in values if param.fixed}
    found = []
    for param, value in values:
        if param.content_type:
            value = encode.serialised(value, param.content_type)
        if not param.wire and isinstance(value, str):  # the whole query string
            is_form = "urlencoded" in (param.content_type or "")
            pieces = quote(value, safe="&=%+").split("&") if is_form else [encode.escape(value)]
        else:
            try:
                pieces = encode.form_pieces(param.wire, value, param.style or "form", param.explode)
            except Unsendable as reason:
                raise _refusal(param, reason) from None
        # An exploded object chooses its own keys.
        if not param.fixed and any(piece.partition("=")[0] in fixed for piece in pieces):
            raise _refusal(param, "has a key that the tool sets itself")
        found += pieces
    return found


def _cookie(param: Param, value: Any) -> str:
    if param.style != "cookie":
        return _encode(param, value, "form", encode.escape).replace("&", "; ")

    def unescaped(text: str) -> str:
        if ";" in text:
            raise Unsendable("cannot hold `;`")
        return text

    return _encode(param, value, "cookie", unescaped)


def _encode(param: Param, value: Any, default_style: str, escaped: encode.Escape) -> str:
    if param.content_type:
        value = encode.serialised(value, param.content_type)
    style = default_style if param.style in (None, "reserved") else param.style
    # Swagger's `ssv`, `tsv` and `pipes` serve in a path or a header too, where no name is spelled.
    name = "" if default_style == "simple" and style != "matrix" else param.wire
    try:
        return encode.encode_styled(name, value, style or default_style, param.explode, escaped)
    except Unsendable as reason:
        raise _refusal(param, reason) from None


def _body(
    content_type: str | None, usual_type: str, payload: Values | None, fields: Values | None
) -> tuple[bytes, str | None]:
    if payload:
        param, value = payload[0]
        content_type = content_type or param.content_type
    elif fields is not None:
        value = {}
        # What the manifest fixes goes in last, so that no argument can replace it.
        for param, item in sorted(fields, key=lambda pair: pair[0].fixed):
            encode.place(value, param.wire, item)
    else:
        return b"", None
    by_wire = {param.wire: param for param, _ in fields or ()}
    try:
        return encode.encode_body(value, content_type or usual_type, by_wire)
    except Unsendable as reason:
        raise Failure("invalid_arguments", f"The body {reason}.") from None


def _refusal(param: Param, reason: object) -> Failure:
    return Failure("invalid_arguments", f"{param.name} {reason}.")


class Endpoint:
    """Where a tool's requests go, and what the manifest adds to those that go there."""

    def __init__(self, context: CallContext, send_login: Send | None) -> None:
        http = context.tool.action
        assert isinstance(http, Http)
        self.http = http
        self._context = context
        self.base_url, self.origin = self._server(http.base_url)
        at_home = http.home == http.base_url or self._is_on_origin(http.home)
        declared = self._declared(http.headers) if at_home and http.headers else {}
        self._headers = HEADERS | declared
        may_sign = at_home or http.own_auth
        self.signer: httpx.Auth | None = http.signer if may_sign else None
        self._auth = http.auth if may_sign else ()
        self.logins = Logins(context, self.base_url, self._headers_for, send_login)
        self.tls = http.tls and http.tls.located(context.tool.service.folder, self.logins.text)
        if self.tls and not may_sign:
            self.tls = self.tls.without_certificate()

    async def sign(self, request: Request) -> Request:
        return await sign(request, self._auth, self.logins)

    def _headers_for(self, url: str) -> Mapping[str, str]:
        try:
            return self._headers if self.owns(url) else {}
        except TransportFault as fault:
            raise Failure("auth", f"Cannot log in: {fault}.") from None

    def request(self, page: Mapping[str, Any] = {}) -> Request:
        """The request without its credentials. `page` sets a paging parameter."""
        context = self._context
        given = {**context.arguments, **page}
        values: Values = []
        key_name = self.http.idempotency_key if context.is_change else None
        for name, param in context.tool.params.items():
            if param.location == "none":
                continue
            if name in given:
                values.append((param, self._for_wire(param, given[name])))
            elif param.fixed and (value := self._fixed(param)) is not None:
                values.append((param, self._for_wire(param, value)))
            elif name == key_name:
                values.append((param, str(uuid4())))
        headers = self._headers
        if key_name and all(param.name != key_name for param, _ in values):
            headers = {key_name.lower(): str(uuid4())} | headers
        return build_request(context.tool, self.base_url, headers, values)

    def owns(self, url: str) -> bool:
        """Whether a URL is on the tool's origin, or on the same host moved to HTTPS."""
        return origin_of(url) in (self.origin, self.origin.replace("http://", "https://"))

    def onward(self, request: Request, url: str) -> Request:
        """The request for a redirect or a next page, if the manifest lets the tool go there."""
        if origin_of(url) == self.origin.replace("https://", "http://") != self.origin:
            url = f"https{url[4:]}"  # behind a proxy, an API may not know that it is on HTTPS
        if self.owns(url):
            return Request(request.method, url, request.headers, request.body)
        downgrades = self.origin.startswith("https") and not url.startswith("https")
        is_allowed = is_allowed_host(url, self._context.tool.allow.hosts)
        if is_allowed and not downgrades and not request.body:
            return Request(request.method, url, HEADERS)
        message = f"The API points to {origin_of(url)}, where this tool may not go."
        raise Failure("denied", message, "Tell the user; `allow.hosts` can permit another host.")

    def _is_on_origin(self, written: str | None) -> bool:
        return written is not None and self._server(written)[1] == self.origin

    def _server(self, written: str | None) -> tuple[str, str]:
        if not written:
            raise ExpressionError("no server is named. Set `base_url`, or pass --base-url.")
        context = self._context
        # Only `context`: an argument never chooses the server.
        url = as_text(context.expand(written, {"context": context.settings.context})).strip()
        if (start := ROUTE_ORIGIN.match(url)) and "@" in start[0]:
            raise ExpressionError("`base_url` holds a user name. Use `auth: {type: basic}`.")
        try:
            return url, origin_of(url)
        except TransportFault as fault:
            message = f"`base_url` must start with http:// or https://: {fault}."
            raise ExpressionError(message) from None

    def _declared(self, headers: Mapping[str, Any]) -> dict[str, str]:
        found = {}
        for name, written in headers.items():
            if (value := self._expand(name, written, is_setting=True)) not in (None, ""):
                found[name.lower()] = as_text(value).strip("\r\n")
        return found

    def _fixed(self, param: Param) -> Any:
        value = self._expand(param.wire, param.value)
        if param.schema.get("format") == "password" and value:
            self._context.secrets.add(as_text(value))
        return value

    def _expand(self, name: str, written: Any, *, is_setting: bool = False) -> Any:
        context, service = self._context, self._context.tool.service
        try:
            value = context.expand_setting(written, name) if is_setting else context.expand(written)
        except (MissingVariable, MissingField) as missing:
            is_identity = is_setting or names_caller(written)
            is_personal = is_identity and isinstance(missing, MissingField)
            names = (name, getattr(missing, "name", ""))
            if is_personal or any(is_secret_name(each, service) for each in names):
                raise Failure("auth", f"The credentials are missing: {missing}") from missing
            raise
        if isinstance(value, str) and len(value) >= 8:  # a plain `key: colour` is no secret
            context.secrets.add_if_credential(name, value, service)
        return value

    def _for_wire(self, param: Param, value: Any) -> Any:
        tool, settings = self._context.tool, self._context.settings
        if param.wire_format == "base64":
            return value if value is None else b64encode(as_text(value).encode()).decode()
        if param.wire_format:
            try:
                return in_wire_format(value, param.wire_format, self._context.clock)
            except (ValueError, OverflowError) as error:
                message = f"{param.name} must be an ISO 8601 date or time: {error}."
                raise Failure("invalid_arguments", message) from error
        in_body = param.location in ("body", "payload")
        if not in_body and not isinstance(value, float | list | dict):
            return value

        def convert(scalar: Any, schema: Schema) -> Any:
            if in_body and type(scalar) is str and schema.get("format") == "binary":
                return read_upload(scalar, settings)
            is_integer = {*types(schema)} - {"null"} == {"integer"}
            if is_integer and isinstance(scalar, float) and scalar.is_integer():
                return int(Decimal(repr(scalar)))  # 5.0 is valid, but few servers read it as 5
            return scalar

        value = map_values(value, param.schema, tool.service.schemas, convert)
        inner = param.schema.get("items")
        if not (isinstance(inner, dict) and "delimiter" in inner):
            return value
        try:
            return encode.with_inner_lists_joined(value, param.schema)
        except Unsendable as reason:
            raise _refusal(param, reason) from None
