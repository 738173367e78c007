"""What a call needs around its tool: its context, approval, rate limits, audit and tracing."""

import os
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any

from reach_manifest.core.lazy import lazy
from reach_manifest.core.store import FileStore, MemoryStore, RedisStore, Store

if TYPE_CHECKING:
    from reach_manifest.runtime.audit import AuditLog
    from reach_manifest.runtime.rates import Rates
    from reach_manifest.runtime.tokens import Tokens
    from reach_manifest.transport import Network

AuditSink = str | os.PathLike[str] | Callable[[dict[str, Any]], Any] | None


class Runtime:
    """All that outlives a call. A toolbox shares it with its views, so every key names its owner.

    Each part is imported and started when a call first needs it, which keeps loading quick.
    """

    def __init__(
        self,
        *,
        audit: AuditSink = None,
        audit_results: bool = True,
        transport: Any = None,
        store: str | None = None,
    ) -> None:
        self._audit, self._audit_results = audit, audit_results
        self._transport = transport
        redis = RedisStore(store) if store else None
        self.store: Store = redis or MemoryStore()
        self.durable_store: Store = redis or FileStore()  # for what must outlast the process

    @lazy
    def audit(self) -> "AuditLog":
        from reach_manifest.runtime.audit import AuditLog

        return AuditLog(self._audit, has_results=self._audit_results)

    @lazy
    def network(self) -> "Network":
        from reach_manifest.transport import Network

        return Network(self._transport)

    @lazy
    def rates(self) -> "Rates":
        from reach_manifest.runtime.rates import Rates

        return Rates(self.store)

    @lazy
    def tokens(self) -> "Tokens":
        from reach_manifest.runtime.tokens import Tokens

        return Tokens()

    def through(self, transport: Any) -> "Runtime":
        """The same audit log and stores, for requests that go through another transport."""
        other = copy(self)
        other._transport = transport
        vars(other).pop("network", None)
        return other

    def close(self) -> None:
        """Close idle connections."""
        if "network" in vars(self):
            self.network.close()
