"""One OpenTelemetry `execute_tool` span a call, for programs that have set up tracing."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from reach_manifest.core.result import Call, Result

Finish = Callable[[Result], None]

_UNTRACED: AbstractContextManager[Finish] = nullcontext(lambda result: None)
# A server's span, for the pipeline to fill in where it would have opened a second one.
_lent: ContextVar[Finish | None] = ContextVar("lent", default=None)


def tool_span(call: Call) -> AbstractContextManager[Finish]:
    if not (api := _api_in_use()):
        return _UNTRACED
    return _borrowed(finish) if (finish := _lent.get()) else _span(api, call, {}, lend=False)


def served_span(
    call: Call, carrier: Mapping[str, Any], attributes: dict[str, str]
) -> AbstractContextManager[Finish]:
    """The span of a remote client's call, in the trace that `carrier` names."""
    if not (api := _api_in_use()):
        return _UNTRACED
    from opentelemetry import context, propagate

    headers = {name: value for name, value in carrier.items() if isinstance(value, str)}
    parent = propagate.extract(headers, context.get_current())
    return _span(api, call, attributes, lend=True, context=parent, kind=api.SpanKind.SERVER)


def _api_in_use() -> Any:
    """Nothing is imported here: a program that traces has loaded the API and set a provider."""
    api: Any = sys.modules.get("opentelemetry.trace")
    provider = getattr(api, "get_tracer_provider", None)
    return None if provider is None or isinstance(provider(), api.ProxyTracerProvider) else api


@contextmanager
def _span(
    api: Any, call: Call, attributes: dict[str, str], *, lend: bool, **options: Any
) -> Iterator[Finish]:
    tool = str(call.tool)[:200]
    attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function"}
    if call.id:
        attributes["gen_ai.tool.call.id"] = call.id
    ends: list[tuple[str, str]] = []

    def finish(result: Result) -> None:
        ends.append((result.tool, result.outcome))

    # An exception's words may hold a secret, so only its class is recorded.
    with api.get_tracer("reach_manifest").start_as_current_span(
        "execute_tool",
        attributes=attributes | {"gen_ai.tool.name": tool},
        record_exception=False,
        set_status_on_exception=False,
        **options,
    ) as span:
        try:
            with _lending(finish if lend else None):
                yield finish
        except BaseException as error:
            ends.append((tool, type(error).__qualname__))
            raise
        finally:
            # The first end is the innermost: the real tool's, where a catalog stood in front.
            _describe(api, span, *ends[0] if ends else (tool, "ok"))


def _describe(api: Any, span: Any, tool: str, outcome: str) -> None:
    # A name that a model made up would give the backend endless span names.
    if outcome != "unknown_tool":
        span.update_name(f"execute_tool {tool}")
    span.set_attributes({"gen_ai.tool.name": tool, "reach_manifest.outcome": outcome})
    if outcome not in ("ok", "needs_approval"):
        span.set_attribute("error.type", outcome)
        span.set_status(api.StatusCode.ERROR)


@contextmanager
def _borrowed(finish: Finish) -> Iterator[Finish]:
    with _lending(None):  # the call's own steps are children
        yield finish


@contextmanager
def _lending(finish: Finish | None) -> Iterator[None]:
    token = _lent.set(finish)
    try:
        yield
    finally:
        _lent.reset(token)
