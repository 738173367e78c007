"""One call through the real pipeline, with what went over the wire kept for inspection."""

import re
import time
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from msgspec import structs

from reach_manifest import manifest as manifests
from reach_manifest import pipeline
from reach_manifest.authoring.examples.requests import STAND_IN_ORIGIN, spelled
from reach_manifest.core import jsondata
from reach_manifest.core.caller import Caller
from reach_manifest.core.config import DEFAULT_LIMITS, Settings
from reach_manifest.core.diagnostics import raise_errors
from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.result import Call, Note, Result
from reach_manifest.core.rules import BY_CONTENT_TYPE
from reach_manifest.core.schema import every_node
from reach_manifest.core.secrets import values_under
from reach_manifest.core.tool import Function, Http, Script, Steps, Tool
from reach_manifest.expressions import VARIABLE, map_strings
from reach_manifest.manifest import Manifest, Source
from reach_manifest.runtime import Runtime
from reach_manifest.runtime.approval import Approval
from reach_manifest.runtime.index import ToolIndex
from reach_manifest.transport import Network, Request, as_response

Example = Mapping[str, Any]
Server = Callable[[httpx.Request], Awaitable[httpx.Response]]

_LONGER_THAN_ANY_CALL = 86_400  # the call's own deadline ends the wait


@dataclass(frozen=True, slots=True)
class Run:
    result: Result
    notes: tuple[Note, ...]
    exchanges: list[tuple[httpx.Request, httpx.Response]]


class Runner:
    """Calls any of the tools, hidden ones too. Its requests go to `server`."""

    def __init__(self, server: Server, runtime: Runtime | None = None) -> None:
        self._server = server
        self._runtime = (runtime or Runtime()).through(httpx.MockTransport(self._tap))
        self._exchanges: list[tuple[httpx.Request, httpx.Response]] = []

    def run(
        self,
        tools: Mapping[str, Tool],
        settings: Settings,
        name: str,
        arguments: Any,
        approval: Approval | None = None,
    ) -> Run:
        self._exchanges = []
        index = ToolIndex(replace(tool, hidden=False) for tool in tools.values())
        call = Call(tool=name, arguments=arguments)
        context = pipeline.new_context(call, index, settings, self._runtime, BLOCKING, approval)
        return Run(block(pipeline.perform(context)), context.notes, self._exchanges)

    async def _tap(self, request: httpx.Request) -> httpx.Response:
        response = await self._server(request)
        self._exchanges.append((request, response))
        return response


async def real_server(request: httpx.Request) -> httpx.Response:
    reply = await Network().send(
        Request(request.method, str(request.url), dict(request.headers), request.content),
        deadline=time.monotonic() + _LONGER_THAN_ANY_CALL,
        max_bytes=DEFAULT_LIMITS.response_bytes,
        tls=request.extensions.get("tls"),
    )
    return as_response(reply)


def load(
    sources: Sequence[Source], base_url: str | None, *, offline: bool, infer: bool = True
) -> tuple[list[Manifest], dict[str, Tool]]:
    loaded = manifests.load(sources, base_url=base_url, offline=offline, infer=infer)
    raise_errors(found for manifest in loaded for found in manifest.diagnostics)
    return loaded, {tool.name: tool for manifest in loaded for tool in manifest.tools.values()}


def with_steps(tool: Tool, tools: Mapping[str, Tool], *, follows_steps: bool = True) -> list[Tool]:
    """The tool, and then every tool that it may call."""
    found = [tool]
    for caller in found:
        steps = caller.action.steps if isinstance(caller.action, Steps) and follows_steps else ()
        lookups = (param.lookup.call for param in caller.lookups if param.lookup)
        for name in (*(step.tool for step in steps), *lookups):
            if all(name != known.name for known in found):
                found.append(tools[name])
    return found


_CONTEXT_FIELD = re.compile(r"""\bcontext(?:\.|\[\\?['"])(\w+)\b(?!\()""")
_ORIGIN = re.compile(r"(https?://)?(\{\{.*?\}\}|[^/])*")


class NotOffline(Exception):
    """Why an example cannot be run without reaching outside."""


class Offline:
    def __init__(self, tools: Mapping[str, Tool], settings: Settings) -> None:
        self._tools = tools
        self._settings = replace(settings, approve=True)

    def run(self, tool: Tool, example: Example) -> Run:
        called = with_steps(tool, self._tools, follows_steps="response" not in example)[1:]
        answers = {step.name: self._answers_of(step) for step in called}
        answers[tool.name] = {"": example}

        async def server(request: httpx.Request) -> httpx.Response:
            known = answers[request.extensions["tool"]]
            return _response(known.get(spelled(request), known[""]))

        tools = {t.name: _stand_in(t, answers[t.name][""]) for t in (tool, *called)}
        context = _context_of([tool, *called]) | dict(self._settings.context)
        context |= example.get("context", {})
        with TemporaryDirectory() as folder:
            _make_uploads(tool, example, Path(folder))
            settings = replace(
                self._settings, files=Path(folder), context=context, caller=Caller("caller.name")
            )
            return Runner(server).run(tools, settings, tool.name, example.get("args", {}))

    def _answers_of(self, tool: Tool) -> dict[str, Example]:
        """A step's examples by the request that each makes, and under "" the one for any other."""
        usual = next((e for e in tool.examples if "response" in e and not is_failure(e)), None)
        if not isinstance(tool.action, Http):
            return {"": usual or {}}
        answers = {
            spelled(request): example
            for example in reversed(tool.examples)
            for request, _ in self.run(tool, example).exchanges
        }
        return answers | {"": usual or {}}


def is_failure(example: Example) -> bool:
    return "fails" in example or example.get("status", 200) >= 400


def _response(example: Example) -> httpx.Response:
    body = example.get("response")
    headers = {"content-type": "text/plain" if isinstance(body, str) else "application/json"}
    for name, value in example.get("response_headers", {}).items():
        headers[name.lower()] = jsondata.as_text(value)
    return httpx.Response(
        example.get("status", 200),
        headers=[(name.encode(), value.encode()) for name, value in headers.items()],
        content=b"" if body is None else jsondata.as_text(body).encode(),
    )


class _Label(httpx.Auth):
    """Takes the place of a tool's credentials, and tells the stand-in API which tool is calling."""

    def __init__(self, tool: str) -> None:
        self._tool = tool

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.extensions["tool"] = self._tool
        yield request


def _stand_in(tool: Tool, example: Example) -> Tool:
    action = tool.action
    if isinstance(action, Http):
        action = replace(
            action,
            base_url=_server(action.base_url),
            home=_server(action.home),
            headers=_unread(action.headers),
            auth=(),
            tls=None,
            signer=_Label(tool.name),
            own_auth=True,
            retries=0,
            wait=None,  # an example's `response` is the last answer
            decoding=structs.replace(action.decoding, charset=None)
            if isinstance(example.get("response"), str)
            else BY_CONTENT_TYPE,
            paginate=action.paginate and structs.replace(action.paginate, max_pages=1),
        )
    elif "response" in example:
        action = Function(lambda _: example["response"])
    elif isinstance(action, Script) and (tool.allow.hosts or tool.allow.write or tool.allow.env):
        raise NotOffline(f"{tool.name} may reach outside, and has no `response` to stand in")
    return replace(
        tool,
        action=action,
        params={name: replace(p, value=_unread(p.value)) for name, p in tool.params.items()},
        service=replace(tool.service, timezone=tool.service.timezone or "UTC"),
        rate_limits=(),
    )


def _unread(value: Any) -> Any:
    """With each variable as its fallback, or else as itself: the same on every machine."""

    def unread(found: re.Match[str]) -> str:
        if found["fallback"] is not None:
            return found["fallback"]
        return f"${found[0]}" if found["name"] or found["file"] else found[0]

    return map_strings(value, lambda text: VARIABLE.sub(unread, text))


def _server(written: str | None) -> str:
    url: str = _unread(written or "")
    origin = _ORIGIN.match(url)
    assert origin
    is_known = origin[1] and "{" not in origin[0]
    return url if is_known else STAND_IN_ORIGIN + url[origin.end() :]


def _context_of(tools: list[Tool]) -> dict[str, str]:
    """Each field of the context that the tools read stands for itself, as a variable does."""
    written: list[Any] = []
    for tool in tools:
        action = tool.action
        written += [tool.summary, tool.fail_when, [param.value for param in tool.params.values()]]
        written += [action.base_url, action.headers] if isinstance(action, Http) else [repr(action)]
    return {name: f"context.{name}" for name in _CONTEXT_FIELD.findall(jsondata.dumps(written))}


def _make_uploads(tool: Tool, example: Example, folder: Path) -> None:
    """A file for each argument that may name one. It holds its own name."""
    nodes = every_node(tool.schema, tool.service.schemas)
    if any(node.get("format") == "binary" for node in nodes):
        for name in values_under(example.get("args", {}), bool):
            if re.fullmatch(r"\w[\w .-]{0,60}", name):
                (folder / name).write_text(name, "utf-8")
