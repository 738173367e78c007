"""A manifest's `auth`, from a document's security schemes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from reach_manifest.core.routes import written_origin
from reach_manifest.expressions import escape
from reach_manifest.importers import SIGN_IN, Credential, Node, is_true, listed, mapping, text
from reach_manifest.importers.names import identifier, unused
from reach_manifest.importers.openapi.document import Operation, Source, key_of
from reach_manifest.importers.openapi.swagger import security_schemes
from reach_manifest.importers.prose import brief

Way = tuple[str, ...]  # the schemes that together let a call in; none when it needs no credential

# Best first, each with the ends of its variables' names.
_KINDS = {
    "bearer token": ("TOKEN",),
    SIGN_IN: ("CLIENT_ID", "CLIENT_SECRET"),
    "OAuth client": ("CLIENT_ID", "CLIENT_SECRET"),
    "header key": ("KEY",),
    "basic login": ("USERNAME", "PASSWORD"),
    "query key": ("KEY",),
    "cookie key": ("KEY",),
}
# Stands for the scheme of a document that only lists an Authorization header among parameters.
_HEADER = "Authorization"
_HEADER_KEY = ("header", "authorization")
# How a description spells out the word before a key: `Bearer <key>`, `"token" followed by a
# space`, `required prefix "Token"`, `前缀 'Bearer '`.
_QUOTE = "[\"'`“”‘’]"
_PREFIX = (
    r"\b(Bearer|[Tt]oken|Basic|OAuth|Api-?Key|JWT)"
    r"(?:\W followed by (?:a )?space| ?[<{\[]\w| \+ ?\w)"
    r"|(?:[Pp]refix(?:ed)?|[Pp]repended|前缀)(?: with| by| is| of|[为是:：])? ?"
    rf"{_QUOTE}(\w[\w-]*) ?{_QUOTE}|{_QUOTE}(\w[\w-]*):? ?{_QUOTE} ?(?:prefix|前缀)"
    rf"|{_QUOTE}(Bearer) "
)


class Security:
    """Chooses among a document's security schemes, and names the variables for their secrets."""

    def __init__(self, source: Source) -> None:
        self.source = source
        declared = mapping(mapping(source.root.get("components")).get("securitySchemes"))
        declared = security_schemes(source.root) | declared
        self.schemes = {name: source.follow(scheme, ())[0] for name, scheme in declared.items()}
        self.schemes.setdefault(_HEADER, {"type": "apiKey", "in": "header", "name": _HEADER})
        # (in, name) of each parameter that only repeats a scheme
        self.keys = {
            key_of(scheme): name
            for name, scheme in reversed(self.schemes.items())
            if _kind(scheme).endswith(" key")
        }
        self._variables: dict[str, tuple[str, ...]] = {}
        self._origins: dict[str, dict[str, None]] = {}
        self._scopes: dict[str, dict[str, None]] = {}

    def fill(self, data: Node, tools: Sequence[tuple[Operation, Node]], prefix: str) -> None:
        """Give the manifest the way in that most tools take, and the other tools their own."""
        for operation, _ in tools:
            self._note_scopes(operation)
        ways = [(self._ways(operation), tool) for operation, tool in tools]
        votes = Counter(way for accepted, _ in ways for way in accepted if way)
        usual = min(votes, key=lambda way: (-votes[way], self._rank(way)), default=())
        home = data.get("base_url")
        inheriting = []
        for accepted, tool in ways:
            own = min(filter(None, accepted), key=self._rank, default=usual)
            own = usual if usual in accepted else own
            server = tool.get("base_url", home)
            is_away = _origin(server) != _origin(home) and any(accepted)
            if "auth" not in tool and own == usual and not is_away:
                inheriting.append(() in accepted or not accepted)
            elif "auth" not in tool:
                self._name(usual, prefix)
                tool["auth"] = self._auth(own, prefix, server, () in accepted)
        if usual:
            data["auth"] = self._auth(usual, prefix, home, any(inheriting))

    def credentials(self) -> tuple[Credential, ...]:
        return tuple(
            Credential(
                scheme=name,
                kind=_kind(self.schemes[name]),
                description=brief("", self.schemes[name].get("description")),
                variables=variables,
                origins=tuple(self._origins.get(name, ())),
                is_whole_header=_is_whole_header(self.schemes[name]),
            )
            for name, variables in self._variables.items()
        )

    def _requirements(self, operation: Operation) -> list[Node]:
        stated = operation.node.get("security", self.source.root.get("security"))
        return [requirement for requirement in listed(stated) if isinstance(requirement, dict)]

    def _note_scopes(self, operation: Operation) -> None:
        """One token serves all the tools. Of an operation's alternatives, one is enough."""
        requirements = self._requirements(operation)
        for name in dict.fromkeys(name for requirement in requirements for name in requirement):
            known = self._scopes.setdefault(name, {})
            options = [[*map(text, listed(each[name]))] for each in requirements if name in each]
            if not any(known.keys() >= {*option} for option in options):
                known |= dict.fromkeys(options[0])

    def _ways(self, operation: Operation) -> list[Way]:
        stated = [tuple(requirement) for requirement in self._requirements(operation)]
        repeated = {
            self.keys[key]: is_true(parameter.get("required"))
            for parameter, _ in operation.parameters
            if (key := key_of(parameter)) in self.keys
        }
        ways = [way for way in stated if all(_kind(self.schemes.get(name, {})) for name in way)]
        if stated and not ways:
            message = f"Cannot fill in `auth` for the scheme `{'` and `'.join(stated[0])}`."
            self.source.warn(("security",), "unsupported-auth", message)
        # A required parameter that no way stands for is hidden too, so every way must bring it.
        covered = {key_of(self.schemes[name]) for way in ways for name in way} | {_HEADER_KEY}
        more = [n for n in repeated if repeated[n] and key_of(self.schemes[n]) not in covered]
        return [(*way, *more) for way in ways] or ([tuple(repeated)] if repeated else [])

    def _rank(self, way: Way) -> tuple[int, int]:
        return max(list(_KINDS).index(_kind(self.schemes[name])) for name in way), len(way)

    def _name(self, way: Way, prefix: str) -> None:
        """The first scheme of a kind gets the short names."""
        for name in (name for name in way if name not in self._variables):
            ends = _KINDS[_kind(self.schemes[name])]
            taken = {variable for names in self._variables.values() for variable in names}
            is_plain = f"{prefix}_{ends[0]}" not in taken and len(way) == 1
            stem = prefix if is_plain else f"{prefix}_{identifier(name).upper()}"
            names = (f"{stem.removesuffix(f'_{end}')}_{end}" for end in ends)
            self._variables[name] = tuple(unused(variable, taken) for variable in names)

    def _auth(self, way: Way, prefix: str, server: str | None, is_optional: bool) -> Any:
        self._name(way, prefix)
        entries = []
        for name in way:
            secrets = [f"${{{v}{':-' if is_optional else ''}}}" for v in self._variables[name]]
            scopes = [*self._scopes.get(name, ())]
            entries.append(entry := _entry(self.schemes[name], secrets, scopes, server))
            reached = filter(None, (_origin(entry.get("token_url")), _origin(server)))
            self._origins.setdefault(name, {}).update(dict.fromkeys(reached))
        return entries if len(entries) > 1 else entries[0]


def _origin(url: str | None) -> str | None:
    return written_origin(url) if url and "://" in url else None


def _flow_url(scheme: Node, flow: str, key: str = "tokenUrl") -> str:
    return text(mapping(mapping(scheme.get("flows")).get(flow)).get(key))


def _sign_in_urls(scheme: Node) -> list[str]:
    return [_flow_url(scheme, "authorizationCode", key) for key in ("authorizationUrl", "tokenUrl")]


def _on_server(url: str, server: str | None) -> str:
    """A URL of a scheme, which may be relative to the API's server."""
    if "://" in url:
        return escape(url)
    home = _origin(server) if url.startswith("/") else server
    return f"{home or ''}/{escape(url.lstrip('/'))}"


def _kind(scheme: Node) -> str:
    match text(scheme.get("type")).lower(), text(scheme.get("scheme")).lower():
        case "oauth2", _ if _flow_url(scheme, "clientCredentials"):
            return "OAuth client"
        case "oauth2", _ if all(_sign_in_urls(scheme)):
            return SIGN_IN
        case ("oauth2" | "openidconnect", _) | ("http", "bearer"):
            return "bearer token"
        case "http", "basic":
            return "basic login"
        case "apikey", _ if text(scheme.get("name")) and f"{scheme.get('in')} key" in _KINDS:
            return f"{scheme['in']} key"
    return ""


def _entry(scheme: Node, secrets: list[str], scopes: list[str], server: str | None) -> Node:
    """An entry of `auth`. `secrets` are its variables, in the order of `_KINDS`."""
    kind = _kind(scheme)
    if kind == "bearer token":
        return {"type": "bearer", "token": secrets[0]}
    if kind == "basic login":
        return {"type": "basic", "username": secrets[0], "password": secrets[1]}
    if kind in (SIGN_IN, "OAuth client"):
        urls = {"token_url": _flow_url(scheme, "clientCredentials")}
        if kind == SIGN_IN:
            urls = dict(zip(("authorize_url", "token_url"), _sign_in_urls(scheme), strict=True))
            secrets[1] = re.sub(r"(:-)?\}", ":-}", secrets[1])  # a public client has none
        return {
            "type": "oauth2",
            **{key: _on_server(url, server) for key, url in urls.items()},
            "client_id": secrets[0],
            "client_secret": secrets[1],
        } | ({"scopes": [escape(scope) for scope in scopes]} if scopes else {})
    return {
        "type": "api_key",
        "token": secrets[0],
        "in": scheme["in"],
        "name": escape(scheme["name"]),
    } | _prefix(scheme)


def _is_whole_header(scheme: Node) -> bool:
    return _kind(scheme) == "header key" and key_of(scheme) == _HEADER_KEY and not _prefix(scheme)


def _prefix(scheme: Node) -> Node:
    words = {"".join(found) for found in re.findall(_PREFIX, text(scheme.get("description")))}
    is_stated = len(words) == 1 and key_of(scheme) == _HEADER_KEY
    return {"prefix": f"{words.pop()} "} if is_stated else {}
