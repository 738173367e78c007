"""Calls and their latency by tool and outcome, for Prometheus."""

import time
from collections.abc import Container, Iterator

from prometheus_client import Counter, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from reach_manifest.runtime.context import CallContext

_LABELS = ("tool", "outcome")
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    """Of this process alone."""

    content_type = "text/plain; version=0.0.4; charset=utf-8"

    def __init__(self) -> None:
        self._calls = Counter("reach_calls", "Calls of a tool.", _LABELS, registry=None)
        self._seconds = Histogram(
            "reach_call_seconds", "How long calls took.", _LABELS, buckets=_SECONDS, registry=None
        )

    def observe(self, context: CallContext, outcome: str) -> None:
        if context.found:  # a name that a model made up would be a new series each time
            self._calls.labels(context.tool.name, outcome).inc()
            self._seconds.labels(context.tool.name, outcome).observe(
                time.monotonic() - context.began
            )

    def text(self, tools: Container[str]) -> bytes:
        families = [*self._calls.collect(), *self._seconds.collect()]
        for family in families:
            family.samples = [
                sample
                for sample in family.samples
                if sample.labels["tool"] in tools and not sample.name.endswith("_created")
            ]
        return generate_latest(_Collected(families))


class _Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return iter(self._families)
