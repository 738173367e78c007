"""Run a tool that sends a request, or show the request that it would send."""

from typing import Any

from reach_manifest.core.result import Answer
from reach_manifest.http.exchange import Exchange
from reach_manifest.http.paging import Pages
from reach_manifest.http.request import Endpoint
from reach_manifest.runtime.context import CallContext


async def run(context: CallContext) -> Answer:
    exchange = Exchange(context)
    if rule := exchange.endpoint.http.paginate:
        return await Pages(context, exchange, rule).read()
    return await exchange.fetch(exchange.endpoint.request())


async def preview(context: CallContext) -> dict[str, Any]:
    """The first request, with its secrets masked. Nothing is sent, not even a login."""
    with context.expression_errors():
        endpoint = Endpoint(context, send_login=None)
        request = await endpoint.credentials.sign(endpoint.request())
    mask = context.secrets.mask
    return {
        "method": request.method,
        "url": mask(request.url),
        "headers": {name: mask(value) for name, value in request.headers.items()},
        "body": mask(request.body.decode(errors="replace")),
    }
