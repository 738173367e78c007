"""Sample requests, as a Postman collection or a curl command gives them, as manifest data.

A sample shows one call, so its values become examples, and the model may give others. A `{{name}}`
stands for a value that it does not show. Credentials become `auth` with environment variables.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from reach_manifest.core.diagnostics import Diagnostic
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.routes import usual_scheme, written_origin
from reach_manifest.core.secrets import secrets_in
from reach_manifest.core.text import squashed
from reach_manifest.documents import Document
from reach_manifest.expressions import escape
from reach_manifest.importers import (
    SIGN_IN,
    Conversion,
    Credential,
    Node,
    Options,
    Response,
    mapping,
)
from reach_manifest.importers.answers import param_role, schema_of
from reach_manifest.importers.infer import infer_values
from reach_manifest.importers.names import (
    api_name,
    identifier,
    is_latin,
    short_name,
    tool_names,
    unused,
)
from reach_manifest.importers.prose import brief, tell_apart
from reach_manifest.importers.request import (
    BROWSER_HEADERS,
    VARIABLE,
    Pair,
    Sample,
    Values,
    is_credential,
    looks_random,
    tool_of,
)

# For each type of `auth`, its secret keys and the ends of their variables' names.
_VARIABLES = {
    "bearer": {"token": "TOKEN"},
    "api_key": {"token": "KEY"},
    "basic": {"username": "USERNAME", "password": "PASSWORD"},
    "oauth2": {"client_id": "CLIENT_ID", "client_secret": "CLIENT_SECRET"},
}
_KINDS = {"bearer": "bearer token", "basic": "basic login", "oauth2": "OAuth client"}
# In a query, these name either an application or its key.
_MAY_BE_KEYS = ("appid", "ak")
# These mostly name a field or a row, as in `primaryKey=id`. Only the value can show a secret.
_FIELD_KEY = re.compile("(primary|foreign|unique|group|order|row|range|hash|cache|filter)key")
# What comes before a secret in a header, as in `Bearer abc` and `Token token=abc`.
_OPENING = r"([A-Za-z][A-Za-z-]{1,15}) +(token=(?=[\w{]))?\S"
_SERVER = re.compile(r"((?:[^/]*://)?[^/]*)(.*)", re.DOTALL)


class Samples:
    """Converts some samples together, since they share a server, credentials and variables."""

    def __init__(
        self,
        document: Document,
        options: Options,
        variables: Mapping[str, str] = {},
        taken: Iterable[str] = (),
    ) -> None:
        """`variables` are those that the samples may name, and `taken` the environment's in use."""
        self.values = Values(variables)
        self._document, self._options = document, options
        self._taken = set(taken)
        self._diagnostics: dict[Diagnostic, None] = {}
        self._credentials: dict[str, tuple[Node, Credential]] = {}

    def warn(self, at: DataPath, rule: str, message: str) -> None:
        self._diagnostics[self._document.diagnose(at, rule, message, severity="warning")] = None

    def convert(
        self, samples: Sequence[Sample], title: str, about: str = "", home: str = ""
    ) -> Conversion:
        """`home` is the server to write routes against. The default is the one that most use."""
        for sample in samples:
            self._take_credentials(sample)
        targets = [self._target(sample.url, home) for sample in samples]
        servers = [server for server, _ in targets]
        home = home or next((server for server, _ in Counter(servers).most_common(1)), "")
        made = [
            tool_of(sample, path, self.values, self.warn)
            for sample, (_, path) in zip(samples, targets, strict=True)
        ]
        entries = [entry for entry, _ in made]
        tell_apart(entries)
        names = tool_names([*map(self._name_and_route, samples, entries)])
        tools = dict(zip(names, entries, strict=True))
        by_name = dict(zip(names, samples, strict=True))
        data = {
            "reach": 1,
            "name": api_name(title),
            "description": brief("", self.values.masked_prose(about)),
            "base_url": self._base_url(home, is_home=True),
        }
        for tool, server in zip(entries, servers, strict=True):
            if server != home and not self._options.base_url:
                tool["base_url"] = self._base_url(server, is_home=False)
        if self._options.variables:
            data["auth"] = self._fill_auth(tools, by_name, data["base_url"])
            for name, (tool, keys) in zip(names, made, strict=True):
                if self._options.picks(name, tool):
                    self._fix_keys(tool, keys, tool.get("base_url", data["base_url"]))

        def warn(path: DataPath, rule: str, message: str) -> None:
            self.warn(by_name[str(path[1])].at, rule, message)

        return Conversion(
            data={key: value for key, value in data.items() if value} | {"tools": tools},
            inferences=infer_values(tools, {}, warn, is_on=self._options.infer),
            diagnostics=(*self._document.duplicates, *self._diagnostics),
            places={("tools", name): sample.at for name, sample in by_name.items()},
            credentials=tuple(credential for _, credential in self._credentials.values()),
            responses={name: partial(_response, sample) for name, sample in by_name.items()},
        )

    def _name_and_route(self, sample: Sample, tool: Node) -> tuple[str, str]:
        title = self.values.masked(sample.name)
        own = identifier(title) if is_latin(title) and "/" not in title else ""
        if " " in title or title.istitle():
            own = own.lower()
        return own or short_name(tool["http"]), tool["http"]

    def _target(self, url: str, home: str) -> tuple[str, str]:
        """The server, and the path on it. A variable that starts a URL may hold a path too."""
        [(server, path)] = _SERVER.findall(url)[:1]
        server = re.sub("://[^/]*@", "://", self.values.filled(server).rstrip("/"))
        if "://" not in server and not server.startswith("{{"):
            server = f"{usual_scheme(server.partition('/')[0])}://{server}"
        if home and f"{server}{path}/".startswith(f"{home}/"):
            return home, f"{server}{path}".removeprefix(home) or "/"
        return server, path or "/"

    def _base_url(self, server: str, *, is_home: bool) -> str:
        """A server that the samples leave open is taken from the environment, on `import`."""
        unknown = VARIABLE.search(server)
        if self._options.base_url or not (unknown or self.values.is_secret(server)):
            return self._options.base_url or escape(server)
        name = unknown[1] if unknown else "server"
        if self._options.variables:
            end = "URL" if is_home else f"{identifier(name).upper()}_URL"
            return f"${{{self._options.variables}_{end}}}"
        self.warn((), "base-url", f"The variable `{name}` has no value here. Give `base_url`.")
        # Left out, another server's tool would be sent to the manifest's.
        return "" if is_home else "unknown"

    def _take_credentials(self, sample: Sample) -> None:
        """Move each credential in a sample's URL and headers to its `auth`."""
        if login := re.match(r"(\w+://)?([^/]*)@", sample.url):
            sample.url = (login[1] or "") + sample.url[login.end() :]
            sample.auth.append({"type": "basic"})
            sample.secrets += login[2].split(":", 1)
        for where, pairs in (("header", sample.headers), ("query", sample.query)):
            secret = {pair: None for pair in pairs if self._holds_credential(pair, where)}
            pairs[:] = [pair for pair in pairs if pair not in secret]
            sample.secrets += [pair.value for pair in secret]
            sample.auth += [self._placement(pair, where) for pair in secret if not pair.is_off]
        self.values.add_secrets(sample.secrets)
        # A request has one Authorization header, however many ways set it.
        slots = {(e.get("in") == "query", credential_name(e)): e for e in sample.auth}
        sample.auth = list(slots.values())

    def _holds_credential(self, pair: Pair, where: str) -> bool:
        value = self.values.filled(pair.value)
        if _FIELD_KEY.fullmatch(squashed(pair.name)):
            return looks_random(value) or bool(secrets_in(value)) or "{{" in value
        if is_credential(pair.name):
            is_search_word = pair.name == "key" and (" " in value or not value.isascii())
            return not is_search_word
        if param_role(pair.name) or "://" in value:
            return False
        if secrets_in(value) or any(map(is_credential, VARIABLE.findall(value))):
            return True
        if where == "header":
            return looks_random(value) and not BROWSER_HEADERS.fullmatch(pair.name.lower())
        return looks_random(value) and squashed(pair.name) in _MAY_BE_KEYS

    def _placement(self, pair: Pair, where: str) -> Node:
        """The `auth` that sends a credential as a header or a query parameter did."""
        opening = re.match(_OPENING, self.values.unmasked(pair.value))
        word, is_authorization = opening[1] if opening else "", pair.name.lower() == "authorization"
        if is_authorization and word.lower() in ("bearer", "basic"):
            return {"type": word.lower()}
        entry = {"type": "api_key", "in": where, "name": escape(pair.name)}
        if opening and (is_authorization or word == "Bearer"):
            entry["prefix"] = f"{word} {opening[2] or ''}"
        return entry

    def _fill_auth(self, tools: dict[str, Node], samples: dict[str, Sample], home: Any) -> Any:
        """Give the `auth` that most tools take. Each of the others gets its own."""
        ways = {}
        for name, tool in tools.items():
            if self._options.picks(name, tool):
                server = tool.get("base_url", home)
                ways[name] = [self._with_variables(each, server) for each in samples[name].auth]
        at_home = [way for name, way in ways.items() if way and "base_url" not in tools[name]]
        votes = Counter(map(str, at_home))
        usual = max(at_home, key=lambda way: votes[str(way)], default=[])
        for name, way in ways.items():
            if way != usual or (way and "base_url" in tools[name]):
                tools[name]["auth"] = way[0] if len(way) == 1 else way or "none"
        return usual[0] if len(usual) == 1 else usual

    def _fix_keys(self, tool: Node, keys: dict[str, str], server: str) -> None:
        """Give a variable to each parameter that is a credential, which hides it from a model."""
        for name, secret in keys.items():
            param = tool["params"][name]
            entry = {"type": "api_key", "in": "fixed", "name": name}
            param["value"] = self._with_variables(entry, server, secret)["token"]
            param["format"] = "password"

    def _with_variables(self, entry: Node, server: str, secret: str = "") -> Node:
        """An `auth` with variables for its secrets. Another server, or `secret`, gets others."""
        urls = [url for url in (entry.get("token_url", ""), server) if "://" in url]
        origins = tuple(dict.fromkeys(map(written_origin, urls)))
        if (key := f"{origins or server} {secret or entry}") not in self._credentials:
            is_cookie = credential_name(entry) == "cookie"
            ends = {"token": "COOKIE"} if is_cookie else _VARIABLES[entry["type"]]
            names = {word: self._new_variable(ends[word]) for word in ends if word not in entry}
            variables = {word: f"${{{name}}}" for word, name in names.items()}
            kind = _KINDS.get(entry["type"]) or f"{entry['in']} key"
            if "authorize_url" in entry:  # a public client has no secret
                kind, variables["client_secret"] = SIGN_IN, f"${{{names['client_secret']}:-}}"
            credential = Credential(
                entry.get("name", "Authorization"), kind, tuple(names.values()), origins
            )
            self._credentials[key] = {"type": entry["type"]} | variables | entry, credential
        return self._credentials[key][0]

    def _new_variable(self, end: str) -> str:
        name = unused(f"{self._options.variables}_{end}", self._taken)
        self._taken.add(name)
        return name


def credential_name(auth: Node) -> str:
    """The header or the parameter that an entry of `auth` sets, in lower case."""
    return str(auth.get("name", "authorization")).lower()


def _response(sample: Sample) -> Response:
    return Response(schema_of(sample.answer), sample.answer_headers, mapping)
