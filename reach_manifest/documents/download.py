"""Download a document."""

import re
import time

from reach_manifest.core.config import Limits
from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.drivers import BLOCKING, block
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

_SECONDS = 120


def public_name(url: str) -> str:
    """Without the login and the query, either of which may hold a secret."""
    return re.sub("://[^/]*@", "://", url.partition("?")[0], count=1)


def fetch(source: str, limits: Limits, *, stay_on_origin: bool) -> tuple[bytes, str]:
    """The bytes at a URL, and the URL where its redirects ended."""

    def refusal(cause: object) -> ManifestError:
        name, message = public_name(source), f"Cannot download it: {cause}."
        return ManifestError(Diagnostic(rule="unreadable", message=message, file=name))

    url, network, deadline = source, Network(), time.monotonic() + _SECONDS

    async def send(request: Request) -> Reply:
        sending = network.send(request, deadline=deadline, max_bytes=limits.document_bytes)
        return await BLOCKING.io(sending)

    def onward(request: Request, reply: Reply) -> Request | None:
        nonlocal url
        if (target := redirect_target(reply)) is None:
            return None
        if stay_on_origin and origin_of(target) != origin_of(request.url):
            raise refusal(f"it redirects to another origin, {origin_of(target)}")
        url = target
        return Request("GET", target, HEADERS)

    try:
        reply = block(
            follow_redirects(Request("GET", url, HEADERS), send, onward, limits.redirects)
        )
    except (TransportFault, TooManyRedirects) as fault:
        raise refusal(fault) from fault
    if reply.status >= 300:
        raise refusal(f"the server answered {reply.status}")
    return reply.body, url
