"""A toolbox as a server of the official SDK, for clients of every revision."""

import os
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from reach_manifest import providers
from reach_manifest.catalog import Catalog
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Call
from reach_manifest.core.store import RedisStore, StoreError
from reach_manifest.core.text import clip
from reach_manifest.runtime import tracing
from reach_manifest.serve.auth import SetupError, client_name
from reach_manifest.serve.elicitation import ANSWER_SECONDS, Elicitation
from reach_manifest.toolbox import Patterns, Toolbox, runtime_of

Context = ServerRequestContext[Any, Any]
PerClient = Callable[[str | None], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]

_LEAST_KEY_CHARS = 32
_MOST_SELECTIONS = 32
_MOST_DESCRIPTION_CHARS = 500


class McpServer(Server[Any]):
    """Serve it with `run_stdio`, `run_http` or `asgi_app`, or hand it to an `mcp.Client`.

    `search` and `code` are the catalog's. `per_client` takes the caller's name and gives options
    for `Toolbox.bind`, at each request. Replicas need the same `seal_key`.
    """

    def __init__(
        self,
        box: Toolbox,
        *,
        search: bool | None = None,
        code: bool = False,
        read_only: bool = False,
        allow_unasked: bool = False,
        per_client: PerClient | None = None,
        seal_key: str | None = None,
    ) -> None:
        box = box.bind(read_only=read_only)
        services = {t.service.name: t.service.description for t in box.tools.values()}
        super().__init__(
            "+".join(filter(None, services)) or "reach-manifest",
            version=version("reach-manifest"),
            instructions=_instructions(services),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            # No argument is mirrored in a header. To learn so, the SDK would list all at each call.
            get_tool_input_schema=lambda name: None,
        )
        if isinstance(store := runtime_of(box).store, RedisStore):
            try:  # so that a wrong address stops the server, and not its first call
                store.ping()
            except StoreError as error:
                raise SetupError(f"The store cannot be used. {error}.") from None
        self._allow_unasked, self._per_client = allow_unasked, per_client
        self.catalog = Catalog(box, search=search, code=code)
        # Picking among many tools, and indexing them, is too slow to repeat at each request.
        self._narrowed = lru_cache(_MOST_SELECTIONS)(self.catalog.bind)
        self.has_seal_key = bool(seal_key)
        # This replaces the SDK's tracing, which would give each call a second `execute_tool` span.
        self.middleware = [self._sealing(seal_key)]

    def _sealing(self, key: str | None) -> RequestStateBoundary:
        if key and len(key) < _LEAST_KEY_CHARS:
            raise SetupError(f"The sealing key must have at least {_LEAST_KEY_CHARS} characters.")
        security = RequestStateSecurity(
            keys=[key or os.urandom(32)], ttl=ANSWER_SECONDS, bind_principal=_client_name
        )
        return RequestStateBoundary(security, default_audience=self.name)

    async def _view(self, ctx: Context) -> Catalog:
        caller = _client_name(ctx) or self.catalog.box.settings.caller
        options: dict[str, Any] = {"caller": caller}
        if self._per_client:
            options |= await AWAITING.invoke(partial(self._per_client, caller))
        patterns = {key: _hashable(options.pop(key, None)) for key in ("include", "exclude")}
        return self._narrowed(**patterns).bind(**options)

    async def _list_tools(self, ctx: Context, _: object) -> Any:
        # Plain data, since the SDK checks it again whatever it is given.
        tools = (await self._view(ctx)).schemas("mcp")
        return {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Any:
        call = Call(tool=params.name, arguments=params.arguments, id=str(ctx.request_id))
        catalog = await self._view(ctx)
        approval = Elicitation(
            ctx=ctx,
            params=params,
            catalog=catalog,
            allow_unasked=self._allow_unasked,
        )
        attributes = {"mcp.method.name": ctx.method, "mcp.protocol.version": ctx.protocol_version}
        with tracing.served_span(call, ctx.meta or {}, attributes) as finish_span:
            result = await approval.perform(call)
            finish_span(result)
        if result.outcome == "unknown_tool" and result.tool not in catalog.tools:
            raise MCPError(types.INVALID_PARAMS, result.text)  # the one failure that MCP reserves
        [message] = providers.messages([result], "mcp")
        return approval.pause(result) or message | {"resultType": "complete"}


def _client_name(ctx: Context) -> str | None:
    return client_name(ctx.request.scope) if ctx.request else None


def _hashable(patterns: Patterns) -> Patterns:
    return patterns if patterns is None or isinstance(patterns, str) else tuple(patterns)


def _instructions(services: Mapping[str, str]) -> str | None:
    gists = {name: " ".join(text.split()) for name, text in services.items()}
    lines = (f"{n}: {clip(gist, _MOST_DESCRIPTION_CHARS)}" for n, gist in gists.items() if gist)
    return "\n".join(lines) or None
