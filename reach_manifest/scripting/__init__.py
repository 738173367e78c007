"""Inside a `python:` tool's process. A script imports `client` from here to reach the network."""

from typing import TYPE_CHECKING, Any

from reach_manifest.core.result import Failure
from reach_manifest.scripting import wire

if TYPE_CHECKING:
    import httpx

__all__ = ["client", "transport"]


def client(**options: Any) -> "httpx.Client":
    """An httpx client for the hosts in `allow.hosts`. It takes httpx's options."""
    import httpx

    options.setdefault("follow_redirects", True)
    return httpx.Client(**options, transport=transport())


def transport() -> "httpx.MockTransport":
    """For a plain or async httpx client. The parent checks and sends each request and redirect."""
    import httpx

    def relay(request: httpx.Request) -> httpx.Response:
        asking = wire.Fetch(request.method, str(request.url), dict(request.headers))
        match wire.PARENT.ask(asking, request.content):
            case wire.Fetched(status, headers), body:
                raw = [(name.encode(), value.encode()) for name, value in headers]
                return httpx.Response(status, headers=raw, content=body)
            case wire.Failed(kind, message, hint), _:
                raise Failure(kind, message, hint)
        raise AssertionError("the parent answers a request with a reply or a failure")

    return httpx.MockTransport(relay)
