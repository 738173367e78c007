"""A toolbox as a server of the official SDK, for clients of every revision."""

import asyncio
import logging
import os
import traceback
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import NotificationOptions
from mcp.server.models import InitializationOptions
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.requests import Request

from reach_manifest import providers
from reach_manifest.catalog import Catalog
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.result import Attachment, Call, Failure, Result
from reach_manifest.core.store import RedisStore, StoreError
from reach_manifest.core.text import clip
from reach_manifest.manifest.access import AccessRule, AccessSource, read_access
from reach_manifest.runtime import tracing
from reach_manifest.runtime.context import PROGRESS
from reach_manifest.serve.auth import SetupError, identity_of, owner_in
from reach_manifest.serve.elicitation import ANSWER_SECONDS, Elicitation
from reach_manifest.serve.views import PerClient, Views
from reach_manifest.toolbox import Toolbox, refuse, runtime_of, with_settings, with_tools_of

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]

_LEAST_KEY_CHARS = 32
_MOST_DESCRIPTION_CHARS = 500
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # which models can be shown
_NO_VIEW = "The server could not work out what this client may use."


class McpServer(Server[Any]):
    """Serve it with `run_stdio`, `run_http` or `asgi_app`, or hand it to an `mcp.Client`.

    `search` and `code` are the catalog's. `access` says who gets which tools, and `per_client`
    takes the caller and gives options for `Toolbox.bind`, at each request. `context_headers` maps
    names in `context` to request headers. Replicas need the same `seal_key`.
    """

    def __init__(
        self,
        box: Toolbox,
        *,
        search: bool | None = None,
        code: bool = False,
        read_only: bool = False,
        allow_unasked: bool = False,
        ask_every_write: bool = False,
        access: AccessSource | None = None,
        per_client: PerClient | None = None,
        context_headers: Mapping[str, str] = {},
        seal_key: str | None = None,
    ) -> None:
        box = box.bind(read_only=read_only)
        is_alike_for_all = access is None and per_client is None
        self.changes = InMemorySubscriptionBus()
        self.listeners = ListenHandler(self.changes)
        super().__init__(
            "+".join(filter(None, _services(box) if is_alike_for_all else ())) or "reach-manifest",
            version=version("reach-manifest"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self.listeners,
            # No argument is mirrored in a header. To learn so, the SDK would list all at each call.
            get_tool_input_schema=lambda name: None,
        )
        if isinstance(store := runtime_of(box).store, RedisStore):
            try:  # so that a wrong address stops the server, and not its first call
                store.ping()
            except StoreError as error:
                raise SetupError(f"The store cannot be used. {error}.") from None
        self._read_only, self._per_client = read_only, per_client
        self._context_headers = dict(context_headers)
        self._asking: dict[str, Any] = {
            "allow_unasked": allow_unasked,
            "ask_every_write": ask_every_write,
        }
        self._offer(
            Catalog(box, search=search, code=code), None if access is None else read_access(access)
        )
        self.has_seal_key = bool(seal_key)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._session: ServerSession | None = None  # of the one client that is not on HTTP
        # This replaces the SDK's tracing, which would give each call a second `execute_tool` span.
        self.middleware = [self._sealing(seal_key), self._greeting]

    @property
    def catalog(self) -> Catalog:
        """All the tools, before any client's view of them."""
        return self.views.catalog

    def reload(self, box: Toolbox, *, access: AccessSource | None = None) -> None:
        """From any thread, offer another toolbox's tools, and tell the clients.

        Calls under way go on as they began. Settings, limits' counts, tokens and kept results stay,
        and so does `access` unless it is given. If this raises, nothing has changed.
        """
        rules = self.views.access if access is None else read_access(access)
        catalog = self.catalog.bind()
        catalog.box = with_tools_of(catalog.box, box.bind(read_only=self._read_only))
        self._offer(catalog, rules)
        if self._loop and self._loop.is_running():
            asyncio.run_coroutine_threadsafe(self._announce_change(), self._loop)

    def serve_others(self) -> None:
        """Note that the users may be far from this machine, and in other time zones."""
        catalog = self.catalog.bind()
        catalog.box = with_settings(catalog.box, serves_others=True)
        self._offer(catalog, self.views.access)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    def _offer(self, catalog: Catalog, access: Sequence[AccessRule] | None) -> None:
        self.views = Views(catalog, access, self._per_client, self._context_headers)

    async def _announce_change(self) -> None:
        await self.changes.publish(ToolsListChanged())
        if self._session:
            await self._session.send_tool_list_changed()

    def _sealing(self, key: str | None) -> RequestStateBoundary:
        if key and len(key) < _LEAST_KEY_CHARS:
            raise SetupError(f"The sealing key must have at least {_LEAST_KEY_CHARS} characters.")
        security = RequestStateSecurity(
            keys=[key or os.urandom(32)],
            ttl=ANSWER_SECONDS,
            bind_principal=lambda ctx: owner_in(ctx.request.scope) if ctx.request else None,
        )
        return RequestStateBoundary(security, default_audience="reach-manifest")

    async def _greeting(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Give a client the instructions for its own tools, and note how to reach it later."""
        self._loop = asyncio.get_running_loop()
        result = await call_next(ctx)
        if ctx.method == "initialize" and ctx.request is None:
            self._session = ctx.session
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            with suppress(Failure):
                if instructions := _instructions((await self.view_for(ctx.request)).box):
                    return result | {"instructions": instructions}
        return result

    async def view_for(self, request: Request | None) -> Catalog:
        """The tools and settings of whoever made a request. Raises `Failure` if there are none."""
        try:
            return await self.views.of(request)
        except Failure:
            raise
        except Exception as error:
            # The message may quote a token, so only the kind of error and its place are logged.
            place = traceback.extract_tb(error.__traceback__)[-1]
            logger.error(
                "per_client raised %s at %s:%s", type(error).__name__, place.filename, place.lineno
            )
            raise Failure("tool_failed", _NO_VIEW, "Do not try again; tell the user.") from None

    async def _list_tools(self, ctx: Context, _: object) -> Any:
        try:
            view = await self.view_for(ctx.request)
        except Failure as failure:
            raise MCPError(types.INTERNAL_ERROR, failure.message) from None
        # Plain data, since the SDK checks it again whatever it is given.
        tools = view.schemas("mcp") if view.box.tools else []
        return {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def _call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> Any:
        call = Call(tool=params.name, arguments=params.arguments, id=str(ctx.request_id))
        try:
            view = await self.view_for(ctx.request)
        except Failure as failure:
            identity = identity_of(ctx.request.scope) if ctx.request else None
            anyone = self.catalog.bind(caller=identity.caller) if identity else self.catalog
            return _message(await refuse(anyone, replace(call, arguments=None), failure, AWAITING))
        if not view.box.tools:  # then it has none of the catalog's own either
            refusal = Failure("unknown_tool", "This client has no tools.", "Tell the user.")
            refused = await refuse(view, replace(call, arguments=None), refusal, AWAITING)
            raise MCPError(types.INVALID_PARAMS, refused.text)
        approval = Elicitation(ctx=ctx, params=params, catalog=view, **self._asking)
        attributes = {"mcp.method.name": ctx.method, "mcp.protocol.version": ctx.protocol_version}
        reporting = PROGRESS.set(ctx.session.report_progress)
        try:
            with tracing.served_span(call, ctx.meta or {}, attributes) as finish_span:
                result = await approval.perform(call)
                finish_span(result)
        finally:
            PROGRESS.reset(reporting)
        if result.outcome == "unknown_tool" and result.tool not in view.tools:
            raise MCPError(types.INVALID_PARAMS, result.text)  # the one failure that MCP reserves
        message = approval.pause(result) or _message(result)
        if result.attachment and isinstance(message, dict):
            message["content"].append(
                _block(result.attachment, view.settings.limits.attachment_bytes)
            )
        return message


def _message(result: Result) -> dict[str, Any]:
    [message] = providers.messages([result], "mcp")
    return message | {"resultType": "complete"}


def _block(file: Attachment, most_bytes: int) -> dict[str, Any]:
    if len(file.content) > most_bytes:
        return {"type": "text", "text": f"It is not attached, being over {most_bytes:,} bytes."}
    data = b64encode(file.content).decode()
    if file.content_type in _IMAGES:
        return {"type": "image", "data": data, "mimeType": file.content_type}
    resource = {"uri": f"attachment:///{quote(file.name)}", "mimeType": file.content_type}
    return {"type": "resource", "resource": resource | {"blob": data}}


def _services(box: Toolbox) -> dict[str, str]:
    return {tool.service.name: tool.service.description for tool in box.tools.values()}


def _instructions(box: Toolbox) -> str:
    gists = {name: " ".join(text.split()) for name, text in _services(box).items()}
    lines = (f"{n}: {clip(gist, _MOST_DESCRIPTION_CHARS)}" for n, gist in gists.items() if gist)
    return "\n".join(lines)
