"""What each client of a server sees: its tools, its context and its folder of files."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from starlette.requests import Request

from reach_manifest.catalog import Catalog
from reach_manifest.core.caller import Caller, owner_of
from reach_manifest.core.drivers import AWAITING
from reach_manifest.core.rules import Login, OAuth2
from reach_manifest.core.secrets import Secret
from reach_manifest.core.store import digest
from reach_manifest.core.tool import Http
from reach_manifest.expressions import is_template
from reach_manifest.manifest.access import AccessRule, Patterns, rule_for
from reach_manifest.serve.auth import SetupError, identity_of
from reach_manifest.toolbox import Toolbox, every_tool, without_broken_chains

PerClient = Callable[[Caller | None], Mapping[str, Any] | Awaitable[Mapping[str, Any]]]

logger = logging.getLogger(__name__)

_MOST_SELECTIONS = 256
_CONTEXT_USE = re.compile(r"""\bcontext\b(?:\.(?!get\()(\w+)|\[['"]([^'"]*)['"]\])?""")


class Views:
    """One version of all that a server offers. A reload makes another, and alters none."""

    def __init__(
        self,
        catalog: Catalog,
        access: Sequence[AccessRule] | None,
        per_client: PerClient | None,
        context_headers: Mapping[str, str],
    ) -> None:
        _check_context_headers(catalog.box, context_headers)
        self.catalog, self.access = catalog, access
        self._per_client, self._context_headers = per_client, context_headers
        # Picking among many tools, and indexing them, is too slow to repeat at each request.
        self._narrowed = lru_cache(_MOST_SELECTIONS)(self._narrow)
        for rule in access or ():  # now, so that a pattern that matches nothing is logged at once
            self._narrowed(rule, None, None, False)
        for name in context_headers.keys() & catalog.settings.context.keys():
            logger.warning(
                "`%s` has a value of the operator's, so no client's header is used.", name
            )

    async def of(self, request: Request | None) -> Catalog:
        """The view of whoever made a request. Raises whatever `per_client` does."""
        settings = self.catalog.settings
        identity = identity_of(request.scope) if request else None
        caller = identity.caller if identity else settings.caller
        options: dict[str, Any] = {"caller": caller}
        if identity and settings.files:
            options["files"] = _own_folder(settings.files, identity.caller)
        if self._per_client:
            options |= await AWAITING.invoke(partial(self._per_client, caller))
        if request and self._context_headers:
            options["context"] = {**self._sent_context(request), **(options.get("context") or {})}
        rule = None
        if self.access is not None:
            name = None if identity and identity.is_namesake else caller
            rule = rule_for(self.access, name, caller.groups if caller else ())
        include, exclude = (_hashable(options.pop(key, None)) for key in ("include", "exclude"))
        read_only = bool(options.pop("read_only", False))
        return self._narrowed(rule, include, exclude, read_only).bind(**options)

    def _narrow(
        self, rule: AccessRule | None, include: Patterns, exclude: Patterns, read_only: bool
    ) -> Catalog:
        allowed = self.catalog.bind(**rule.view) if rule else self.catalog
        view = allowed.bind(include=include, exclude=exclude, read_only=read_only)
        return without_broken_chains(view)

    def _sent_context(self, request: Request) -> dict[str, Secret]:
        return {
            name: Secret(value)
            for name, header in self._context_headers.items()
            if (value := request.headers.get(header)) and name not in self.catalog.settings.context
        }


def _hashable(patterns: str | Sequence[str] | None) -> Patterns:
    return patterns if patterns is None or isinstance(patterns, str) else tuple(patterns)


def _own_folder(files: Path, caller: Caller) -> Path:
    """Named so that an operator can tell whose it is, and no other name can come to the same."""
    owner = owner_of(caller) or ""
    legible = re.sub(r"[^\w@-]+", "_", owner.rpartition("\n")[2])[:40]
    return files / f"{legible}-{digest(owner)[:16]}"


def _check_context_headers(box: Toolbox, context_headers: Mapping[str, str]) -> None:
    if "authorization" in map(str.lower, context_headers.values()):
        raise SetupError("Authorization holds the client's token, which never goes to an API.")
    for address in filter(is_template, set(_addresses(box))) if context_headers else ():
        for field, key in _CONTEXT_USE.findall(address):
            if (name := field or key or next(iter(context_headers))) in context_headers:
                raise SetupError(f"A client must not set `{name}`, since it chooses a server.")


def _addresses(box: Toolbox) -> Iterator[str]:
    """All that says where requests and credentials go."""
    for tool in every_tool(box):
        if isinstance(http := tool.action, Http):
            yield from filter(None, (http.base_url, http.home))
            yield from (auth.http for auth in http.auth if isinstance(auth, Login))
            yield from (auth.token_url for auth in http.auth if isinstance(auth, OAuth2))
