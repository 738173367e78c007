"""Download a document, or find the one that a Swagger UI or Redoc page shows."""

import html
import json
import re
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urljoin

from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.routes import split_origin, written_origin
from reach_manifest.core.text import echo, first_few
from reach_manifest.documents import Access
from reach_manifest.documents.mistakes import is_web_page
from reach_manifest.transport import (
    HEADERS,
    Network,
    Reply,
    Request,
    TooManyRedirects,
    TransportFault,
    follow_redirects,
    origin_of,
    redirect_target,
)

_SECONDS = 120  # for a document, with all that leads to it
_MOST_LOOKUPS = 3  # scripts, and then files of settings, that are read for one page
_HOW_TO_SIGN_IN = "Give a login in the URL, or a token with `import --header`."

# `url: "…"` in Swagger UI's settings and Scalar's, and the attributes of Redoc, RapiDoc and others.
# Scalar's `data-url` is on a script. On any other element, such as a menu item, it is no document.
_ADDRESS = re.compile(
    r"""(?:(?<![\w.-])url["']?\s*[:=]|Redoc\.init\(|(?:spec-?url|data-source"""
    r"""|<script[^<>]{0,500}data-url|apiDescriptionUrl)["']?\s*[:=])\s*["'`]([^"'`<>{}\n]{1,500})["'`]""",
    re.IGNORECASE,
)
_SETTINGS = re.compile(r"""configUrl["']?\s*[:=]\s*["'`]([^"'`<>{}\s]{1,500})""")
_SCRIPT = re.compile(r"""\ssrc=["']?([^"'<>\s]{0,300}(?:init(?:ializer)?|index)\.js)\b""")
_ASSET = re.compile(r"\.(js|css|png|svg|ico|html?)$|^#|petstore3?\.swagger\.io")
# swagger-ui-express, and a page built by Redoc's command line, hold the document itself.
_EMBEDDED = re.compile(r"""(?:swaggerDoc|spec)["']?\s*[:=]\s*(?:\{"data":\s*)?(?=\{)""")
# Where Springfox, Knife4j and springdoc list their documents. Their pages name no address.
_SPRING_SETTINGS = ("swagger-resources", "v3/api-docs/swagger-config")


class Download(NamedTuple):
    body: bytes
    url: str  # where its redirects ended


def public_name(url: str) -> str:
    """A URL without its login and its query, either of which may hold a secret."""
    return _without_login(url).partition("?")[0]


def signed_in(url: str, access: Access) -> Access:
    """The access for a URL that the user gave: its origin gets the headers and the URL's login."""
    headers = {name.lower(): value for name, value in access.headers.items()}
    if login := split_origin(url)[0].partition("://")[2].rpartition("@")[0]:
        user, _, password = login.partition(":")
        token = b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
        headers.setdefault("authorization", f"Basic {token}")
    return replace(access, headers=headers, origin=written_origin(url))


def fetch(url: str, limits: Limits, access: Access, *, is_part: bool) -> Download:
    """The document at a URL. One that `is_part` of another may not redirect to another origin."""
    downloader = _Downloader(public_name(url), limits, access)
    found = downloader.get(_without_login(url), stay_on_origin=is_part)
    if is_web_page(found.body) and not is_part:
        return _Page(downloader, found).document()
    return found


def _without_login(url: str) -> str:
    return re.sub("://[^/?#]*@", "://", url, count=1)


class _Downloader:
    def __init__(self, name: str, limits: Limits, access: Access) -> None:
        self._name, self._limits, self._access = name, limits, access
        self._network = access.network() if access.network else Network()
        self._deadline = time.monotonic() + _SECONDS

    def refusal(self, message: str, rule: str = "unreadable") -> ManifestError:
        return ManifestError(Diagnostic(rule=rule, message=message, file=self._name))

    def get(self, url: str, *, stay_on_origin: bool = True) -> Download:
        def onward(request: Request, reply: Reply) -> Request | None:
            nonlocal url
            if (target := redirect_target(reply)) is None:
                return None
            if stay_on_origin and origin_of(target) != origin_of(request.url):
                cause = f"it redirects to another origin, {origin_of(target)}"
                raise self.refusal(f"Cannot download it: {cause}.")
            url = target
            return self._request(target)

        try:
            first = self._request(url)
            reply = block(follow_redirects(first, self._send, onward, self._limits.redirects))
        except (TransportFault, TooManyRedirects) as fault:
            raise self.refusal(f"Cannot download it: {fault}.") from fault
        if reply.status >= 300:
            advice = f" {_HOW_TO_SIGN_IN}" if reply.status in (401, 403) else ""
            raise self.refusal(f"Cannot download it: the server answered {reply.status}.{advice}")
        return Download(reply.body, url)

    def _request(self, url: str) -> Request:
        own = self._access.headers if self._is_home(url) else {}
        return Request("GET", url, {**HEADERS, **own})

    def _is_home(self, url: str) -> bool:
        """Whether it is on the origin that credentials were given for, or that moved to HTTPS."""
        home = origin_of(self._access.origin)
        return origin_of(url) in (home, home.replace("http://", "https://"))

    async def _send(self, request: Request) -> Reply:
        tls, most = self._access.tls, self._limits.document_bytes
        if tls and not self._is_home(request.url):
            tls = tls.without_certificate()
        try:
            return await BLOCKING.io(
                self._network.send(request, deadline=self._deadline, max_bytes=most, tls=tls)
            )
        except TransportFault as fault:
            if fault.kind == "invalid_arguments":  # its message would quote the header
                raise self.refusal("Cannot download it: the request is not valid HTTP.") from None
            raise


class _Page:
    """A documentation page. Its scripts are searched as text, and only its own origin is asked."""

    def __init__(self, downloader: _Downloader, page: Download) -> None:
        self._downloader, self._url = downloader, page.url
        self._html = page.body.decode(errors="replace")
        self._query = parse_qs(page.url.partition("#")[0].partition("?")[2])

    def document(self) -> Download:
        text = "\n".join((self._html, *map(self._read, self._own(_SCRIPT.findall(self._html)))))
        if embedded := _embedded_document(text):
            return Download(embedded, self._url)
        elsewhere: list[str] = []
        for addresses in self._addresses(text):
            urls = self._resolved(a for a in addresses if not _ASSET.search(a))
            own = [url for url in urls if self._is_own(url)]
            if len(own) == 1:
                return self._downloader.get(own[0])
            if own:
                raise self._refusal(f"shows several documents. Give one: {_listed(own)}.")
            elsewhere += urls
        if elsewhere:
            raise self._refusal(f"shows a document on another origin: {_listed(elsewhere)}.")
        if re.search("""type=["']?password""", self._html):
            raise self._refusal(f"asks you to sign in. {_HOW_TO_SIGN_IN}")
        raise self._refusal(
            "names no OpenAPI document. Give the address of the API's documentation page, "
            "or of its JSON or YAML."
        )

    def _addresses(self, text: str) -> Iterator[list[str]]:
        """The documents' addresses, from one place after another, in the order that they count."""
        for url in self._own([*self._query.get("configUrl", ()), *_SETTINGS.findall(text)]):
            yield _ADDRESS.findall(self._read(url))
        yield self._query.get("url", [])
        yield _ADDRESS.findall(text)
        if "drf-yasg" in text:
            yield ["?format=openapi"]
        if re.search("springfox|knife4j|swagger-ui|webjars", text):
            root = urljoin(self._url, "../" if "/swagger-ui/" in self._url else "./")
            springfox, springdoc = (urljoin(root, name) for name in _SPRING_SETTINGS)
            yield [root + path.lstrip("/") for path in _ADDRESS.findall(self._read(springfox))]
            yield _ADDRESS.findall(self._read(springdoc))

    def _resolved(self, addresses: Iterator[str] | list[str]) -> list[str]:
        urls = []
        for address in addresses:
            with suppress(ValueError):  # it is no URL, or no JavaScript string
                urls.append(urljoin(self._url, json.loads(f'"{html.unescape(address)}"')))
        return list(dict.fromkeys(urls))

    def _own(self, addresses: list[str]) -> list[str]:
        return list(filter(self._is_own, self._resolved(addresses)))[:_MOST_LOOKUPS]

    def _is_own(self, url: str) -> bool:
        return written_origin(url) == written_origin(self._url)

    def _read(self, url: str) -> str:
        """A file that may name the document. If it is not there, another may."""
        try:
            return self._downloader.get(url).body.decode(errors="replace")
        except ManifestError:
            return ""

    def _refusal(self, fault: str) -> ManifestError:
        return self._downloader.refusal(f"This is a web page that {fault}", "not-openapi")


def _embedded_document(text: str) -> bytes | None:
    for found, _ in zip(_EMBEDDED.finditer(text), range(_MOST_LOOKUPS), strict=False):
        with suppress(ValueError, RecursionError):
            data, end = json.JSONDecoder().raw_decode(text, found.end())
            if "paths" in data:
                return text[found.end() : end].encode()
    return None


def _listed(urls: list[str]) -> str:
    return first_few([echo(url, 200) for url in urls], 10)
