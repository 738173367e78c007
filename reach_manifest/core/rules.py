"""The parts of a tool that say how to sign in, read answers and detect failure, as typed data.

A field has the name of its manifest key. Text in it is still as written, with its `${VARIABLES}`
and `{{ expressions }}`. These are msgspec's structs, which cost less to define than dataclasses.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from reach_manifest.core.result import ErrorKind


class Paging(Struct, frozen=True, kw_only=True):
    """`paginate`: how to get the page after this one."""

    next: str  # `link`, or an expression that gives a URL or the next value of `param`
    items: str | None = None
    param: str | None = None
    max_pages: int | None = None
    inferred: bool = False  # a hint, which must not fail a read whose answer does not fit it
    is_default: bool = False  # from `defaults`, so the tool may list nothing at all

    @property
    def is_optional(self) -> bool:
        return self.inferred or self.is_default


class Decoding(Struct, frozen=True, kw_only=True):
    """How an answer's bytes become data, where its Content-Type does not say."""

    parse: str | None = None
    charset: str | None = None
    lists: tuple[str, ...] = ()


BY_CONTENT_TYPE = Decoding()


class Wait(Struct, frozen=True, kw_only=True):
    """`wait`: how to poll until a job has ended."""

    until: str | None = None
    call: str | None = None
    args: Mapping[str, Any] = {}
    follow: Literal["location"] | None = None
    every: float = 2
    up_to: float = 60


class Lookup(Struct, frozen=True, kw_only=True):
    """`lookup`: the read whose rows give a parameter's id for a name."""

    call: str
    args: Mapping[str, Any] = {}
    match: str = "name"
    value: str = "id"


class Tls(Struct, frozen=True, kw_only=True):
    """`tls`: an authority to trust besides the system's, and a client certificate."""

    ca: str = ""
    cert: str = ""
    key: str = ""
    password: str = ""

    def located(self, folder: Path | None, expand: Callable[[str], str]) -> "Tls":
        """With its variables filled in, and its paths taken from the manifest's folder."""

        def path(written: str) -> str:
            name = expand(written)
            return name and str((folder or Path()) / Path(name).expanduser())

        files = {key: path(getattr(self, key)) for key in ("ca", "cert", "key")}
        return Tls(**files, password=expand(self.password))

    def without_certificate(self) -> "Tls":
        return Tls(ca=self.ca)

    def __repr__(self) -> str:
        return "<Tls>"


class FailRule(Struct, frozen=True, kw_only=True):
    """One entry of `fail_when`."""

    condition: str = field(name="if")
    kind: ErrorKind | None = None
    message: str | None = None
    hint: str | None = None


class _Auth(Struct, frozen=True, kw_only=True, tag_field="type"):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # any field may hold a secret


class PlacedAuth(_Auth, frozen=True, kw_only=True):
    """A credential whose token goes where the manifest says. By default that is a bearer header."""

    location: Literal["header", "query", "cookie"] = field(name="in", default="header")
    name: str | None = None
    prefix: str | None = None


class Bearer(PlacedAuth, frozen=True, kw_only=True, tag="bearer"):
    token: str


class ApiKey(PlacedAuth, frozen=True, kw_only=True, tag="api_key"):
    token: str


class Basic(_Auth, frozen=True, kw_only=True, tag="basic"):
    username: str
    password: str = ""


class OAuth2(PlacedAuth, frozen=True, kw_only=True, tag="oauth2"):
    token_url: str
    client_id: str
    client_secret: str = ""
    refresh_token: str = ""
    authorize_url: str = ""
    redirect_uri: str = ""
    subject_token: str = ""
    scopes: Sequence[str] = ()
    client_auth: Literal["basic", "body"] = "basic"
    params: Mapping[str, Any] = {}


class Login(PlacedAuth, frozen=True, kw_only=True, tag="login"):
    """A request of the API's own design that answers with a token."""

    http: str
    token: str
    params: Mapping[str, Any] = {}
    content_type: str | None = None
    expires_in: Any = None


Auth = Bearer | ApiKey | Basic | OAuth2 | Login
