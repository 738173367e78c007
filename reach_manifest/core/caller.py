"""Who a call is made for."""

from collections.abc import Mapping, Sequence
from typing import Any, Self


class Caller(str):
    """A name, which also has the `groups` and `claims` of a sign-in. Expressions see it too."""

    name: str
    groups: Sequence[str]
    claims: Mapping[str, Any]
    _token: str  # the sandbox hides it, as it does every name with an underscore

    def __new__(
        cls, name: str, groups: Sequence[str] = (), claims: Mapping[str, Any] = {}, token: str = ""
    ) -> Self:
        self = super().__new__(cls, name)
        self.name, self.groups, self.claims = "".join(name), list(groups), dict(claims)
        self._token = token
        return self


def token_of(caller: Caller | None) -> str:
    """The token that the caller signed in with. It may be exchanged, and never goes to an API."""
    return caller._token if caller else ""


def owner_of(caller: Caller | None) -> str | None:
    """Whose files and kept results these are. Unlike a name, nobody else can come to have it."""
    if caller and "iss" in caller.claims and "sub" in caller.claims:
        return f"{caller.claims['iss']}\n{caller.claims['sub']}"
    return caller and caller.name
