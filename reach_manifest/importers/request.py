"""One sample request as a tool: its route, its parameters and its body.

A sample's values become examples, except for those that are, or might be, secret.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

from reach_manifest.core import jsondata
from reach_manifest.core.jsondata import DataPath, pointer_step
from reach_manifest.core.media import BYTES, FORM, JSON, MULTIPART, is_json, media_type
from reach_manifest.core.schema import type_of
from reach_manifest.core.secrets import MASK, is_secret_name, is_surely_secret_name, secrets_in
from reach_manifest.core.text import squashed, words
from reach_manifest.core.tool import BODY_METHODS
from reach_manifest.expressions import escape
from reach_manifest.importers import SET_BY_CLIENT, Node, Warn, mapping
from reach_manifest.importers.answers import param_role
from reach_manifest.importers.names import Input, as_params, identifier, singular
from reach_manifest.importers.prose import brief, clean

VARIABLE = re.compile(r"\{\{([^{}]{1,100})\}\}")
# What a browser or Postman adds to every request.
BROWSER_HEADERS = re.compile(
    r"sec-.*|cache-control|pragma|priority|dnt|te|if-(none-match|modified-since)|authority"
    r"|upgrade-insecure-requests|postman-token|traceparent|baggage"
    r"|(?P<may_be_meant>accept-language|referer|origin|user-agent)"
)
# Each call needs its own, or none.
_ONE_CALL_HEADERS = re.compile(
    r".*idempotency.*|.*request-id|if-(match|unmodified-since)|content-md5"
)

_CREDENTIAL_WORDS = re.compile(
    "auth(entication)?|(j?session|sess|s)id|session|jwt|sig|sign(ature)?|[cx]srf|pass|appcode"
    "|(sa|access|auth|csrf)token"
)
# These are the program's to give. A password may be an argument, as for a new user.
_KEY_NAME = re.compile("(api|app|access|secret)key|secret|accesstoken")
# A credential that prose shows in use, as in a curl command.
_QUOTED_SECRET = re.compile(
    r"(?i)(?:\b(?:bearer|basic|token) +|(?:key|token|secret|password)[\"']? ?[:=] ?[\"']?)"
    r"((?=[\w+/=.~-]{0,200}\d)[\w+/=.~-]{8,})",
    re.ASCII,
)
_ID = re.compile(r"[0-9]+|[0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{16})[\w+/=.:-]{20,2000}")
_SHORTEST_SECRET = 8  # a shorter one, such as `admin`, is also a word of paths and descriptions
_MOST_VARIABLES = 20  # in one text, and as many again at each level of variables in variables
_LONGEST_VALUE = 4_000

# `{{id}}`, `:id`, `{id}` and `<id>`; and a brace that is none of those.
_PATH_VALUE = re.compile(rf"{VARIABLE.pattern}|^:([\w-]+)|\{{([\w.-]+)\}}|<([\w-]+)>|[{{}}]")
# These choose the operation or the answer's form, so a call that left them out would be another.
_SETTINGS = re.compile("(api)?version|v|format|alt|output|action|method|op|cmd|command")
# In a body, an `action` or a `version` may be the model's to choose. These never are.
_BODY_SETTINGS = ("jsonrpc", "grant_type")
# The query of one of these says what to change, so without it a call might change everything.
_CHANGING_METHODS = ("PUT", "PATCH", "DELETE")
# What Postman writes for a value when it makes a collection from a document.
_PLACEHOLDERS: dict[str, Node] = {
    **{name: {"type": "integer"} for name in ("<integer>", "<long>")},
    **{name: {"type": "number"} for name in ("<number>", "<double>", "<float>")},
    "<boolean>": {"type": "boolean"},
    "<date>": {"type": "string", "format": "date"},
    "<dateTime>": {"type": "string", "format": "date-time"},
}
# A string, a comment, or a variable outside quotes.
_JSON_PIECE = re.compile(rf'"(?:\\.|[^"\\])*+"?|//.*|(?s:/\*.*?(?:\*/|\Z))|{VARIABLE.pattern}')
_ANY_VALUE = "{{*}}"
_GRAPHQL = re.compile(r"\s*(#|\{|(query|mutation|fragment)\b[^{]*\{)")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+")
_FILE = {"type": "string", "format": "binary"}
_MOST_DEPTH = 30
_LONGEST_EXAMPLE = 300


class Pair(NamedTuple):
    """A query parameter, a header, a form's field or a path's variable."""

    name: str
    value: str
    description: str = ""
    is_file: bool = False
    is_off: bool = False  # listed, but not sent
    content_type: str = ""  # of a multipart form's field


@dataclass(slots=True, kw_only=True)
class Sample:
    method: str
    url: str  # without its query
    at: DataPath = ()
    name: str = ""
    description: str = ""
    tags: Sequence[str] = ()
    path_values: list[Pair] = field(default_factory=list)
    query: list[Pair] = field(default_factory=list)
    flags: Sequence[str] = ()  # words of the query that have no `=`, such as `acl`
    headers: list[Pair] = field(default_factory=list)
    body: str | list[Pair] = ""  # text, or a form's fields
    body_type: str = ""  # unless a header says otherwise
    body_is_file: bool = False
    auth: list[Node] = field(default_factory=list)  # as in a manifest, without the secrets
    secrets: list[str] = field(default_factory=list)  # the values that `auth` had
    answer: Any = None
    answer_headers: Sequence[str] = ()


class Values:
    """A collection's variables, and which texts are secret."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._secrets: set[str] = set()
        self._by_opening: dict[str, set[str]] = {}  # the long ones, for a quick search in a text
        self._keys: set[str] = set()  # the variables that are known to hold a credential
        self.add_secrets(value for name, value in variables.items() if is_credential(name))

    def add_secrets(self, texts: Iterable[str]) -> None:
        """Remember secrets, also without a word such as `Bearer`, and the variables they name."""
        for text in texts:
            self._keys.update(name.strip() for name in VARIABLE.findall(text))
            named = (self._variables.get(name.strip(), "") for name in VARIABLE.findall(text))
            for value in (text, self.unmasked(text), *named):
                for secret in (value, value.rpartition(" ")[2]):
                    if secret and "{{" not in secret:
                        self._secrets.add(secret)
                        self._by_opening.setdefault(secret[:_SHORTEST_SECRET], set()).add(secret)

    def is_secret(self, text: str) -> bool:
        return text in self._secrets or self.masked(text) != text

    def is_key(self, text: str) -> bool:
        """Whether it is a variable that holds a credential, which no model could be asked for."""
        name = found[1].strip() if (found := VARIABLE.fullmatch(text)) else ""
        return name in self._keys or is_surely_secret_name(name)

    def masked_prose(self, text: str) -> str:
        return _QUOTED_SECRET.sub(lambda found: found[0].replace(found[1], MASK), self.masked(text))

    def masked(self, text: str) -> str:
        starts = range(len(text) - _SHORTEST_SECRET + 1)
        openings = self._by_opening.keys() & (text[n : n + _SHORTEST_SECRET] for n in starts)
        known = [secret for opening in openings for secret in self._by_opening[opening]]
        for secret in sorted((*secrets_in(text), *known), key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text

    def filled(self, text: str) -> str:
        """Text with each variable that has a value, and is no secret, filled in as data."""
        return self._fill(text, with_secrets=False)

    def unmasked(self, text: str) -> str:
        return self._fill(text, with_secrets=True)

    def _fill(self, text: str, *, with_secrets: bool) -> str:
        def value_of(found: re.Match[str]) -> str:
            value = self._variables.get(found[1].strip(), "")
            is_usable = 0 < len(value) < _LONGEST_VALUE
            return value if is_usable and (with_secrets or not self.is_secret(value)) else found[0]

        for _ in range(4):
            if "{{" in text and len(text) < _LONGEST_VALUE:
                text = VARIABLE.sub(value_of, text, count=_MOST_VARIABLES)
        return text


def is_credential(name: str) -> bool:
    """Whether a header, a parameter or a variable of this name holds a secret."""
    is_page_token = param_role(name) == "cursor" and squashed(name) != "token"
    if is_page_token or "idempotency" in name.lower() or BROWSER_HEADERS.fullmatch(name.lower()):
        return False
    ending = words(name)[-2:]
    spellings = ("".join(ending), *ending[-1:])
    return is_secret_name(name) or any(map(_CREDENTIAL_WORDS.fullmatch, spellings))


def looks_random(text: str) -> bool:
    """Whether it is a long run of letters and digits, and is not in the usual form of an id."""
    return len(text) <= 2000 and bool(_TOKEN.fullmatch(text)) and not _ID.fullmatch(text)


def is_http_url(url: str) -> bool:
    """Whether it starts with an HTTP scheme or with none, and has a host, or a variable for one."""
    return bool(re.fullmatch(r"(?i)(https?://|\{\{\w+\}\}://|(?!\w*://))[^\s/][^\n]*", url))


def part_type(written: str) -> str:
    """The media type that a sample gives a field of a multipart form, if it is one."""
    kind = media_type(written)
    return kind if _MEDIA_TYPE.fullmatch(kind) else ""


def query_pairs(query: str) -> list[Pair]:
    return [Pair(*pair) for pair in parse_qsl(query, keep_blank_values=True)]


def split_query(query: str) -> tuple[list[Pair], list[str]]:
    """A query's pairs, and apart from them its flags."""
    flags = list(filter(is_flag, query.split("&")))
    return [pair for pair in query_pairs(query) if pair.name not in flags], flags


def is_flag(word: str) -> bool:
    """A word such as the `uploads` of `POST /file?uploads` picks the operation."""
    is_word = re.fullmatch(r"[A-Za-z][\w.-]*", word, re.ASCII)
    return bool(is_word) and not (looks_random(word) or is_credential(word))


def tool_of(sample: Sample, path: str, values: Values, warn: Warn) -> tuple[Node, dict[str, str]]:
    """The tool's entry, without its server and credentials. `path` follows the server.

    With it come the parameters that are credentials, each with what tells its secret from others.
    """
    reader = _Reader(sample, values, warn)
    path = reader.read_path(path)
    reader.read_pairs("query", sample.query)
    reader.read_headers()
    before_body = len(reader.inputs)
    content_type = reader.read_body()
    is_implied = content_type == JSON and sample.method in BODY_METHODS
    route = f"{sample.method} {path}"
    if sample.flags:
        route += "?" + "&".join(sample.flags)
    is_url = "/" in sample.name and " " not in sample.name  # Postman's name for an unnamed request
    summary = "" if is_url else values.masked(sample.name)
    params = as_params(reader.inputs, sample.method, path)
    tool = {
        "description": brief(summary, values.masked_prose(sample.description)),
        "http": route,
        "content_type": len(reader.inputs) > before_body and not is_implied and content_type,
        "tags": list(sample.tags),
        "params": params,
    }
    entry = {"description": route} | {key: value for key, value in tool.items() if value}
    return entry, {name: key for name, key in zip(params, reader.keys, strict=True) if key}


class _Reader:
    """Collects a sample's inputs."""

    def __init__(self, sample: Sample, values: Values, warn: Warn) -> None:
        self._sample, self._values, self._warn = sample, values, warn
        self.inputs: list[Input] = []
        self.keys: list[str] = []  # for each input, the credential that it stands for, if any
        self._in_path: set[str] = set()

    def read_path(self, path: str) -> str:
        """Give the path with a placeholder for each value in it."""
        segments = re.sub(r";([\w-]+)=[^/;]*", self._without_session, path).split("/")
        for index, segment in enumerate(segments[1:], 1):
            before = segments[index - 1]
            is_version = len(segment) < 3 and before.lower() in ("", "api", "rest", "v", "version")
            is_id = _ID.fullmatch(segment) and not is_version
            if is_id or looks_random(segment) or self._values.masked(segment) != segment:
                noun = identifier(singular(before)) if before.isalpha() else ""
                name = f"{noun}_id".lstrip("_")
                name += f"_{index}" if name in self._in_path else ""
                keys = self._text_keys(Pair(name, segment))
                if segment.isdigit():  # the 7 of /keys/7 is no key
                    keys.pop("format", None)
                segments[index] = self._add_to_path(name, keys, segment)
            else:
                segments[index] = _PATH_VALUE.sub(self._placeholder, segment)
        return "/".join(segments)

    def _without_session(self, found: re.Match[str]) -> str:
        """Java's servers write a credential into a path, as `;jsessionid=…`."""
        if not is_credential(found[1]):
            return found[0]
        message = f"`;{found[1]}` is a credential, and is left out. Give the tool an `auth`."
        self._warn(self._sample.at, "unsupported-auth", message)
        return ""

    def _placeholder(self, found: re.Match[str]) -> str:
        """A collection's variable is filled in, unless it is an id, which the model may choose."""
        if not found.lastindex:
            return quote(found[0])
        name = found[found.lastindex].strip()
        value = self._values.filled(found[0]) if found[1] else ""
        is_id = words(name)[-1:] in (["id"], ["uuid"], ["number"], ["slug"])
        if found[1] and not (is_id or re.search("[{}?#]", value)):
            return value
        given = (pair for pair in self._sample.path_values if pair.name == name)
        keys = self._text_keys(next(given, Pair(name, value)))
        if found[1] and self._sample.method == "GET":
            keys = _with_default(keys)
        name = identifier(name.lower() if name.isupper() else name) or "id"
        return self._add_to_path(name, keys, found[0])

    def _add_to_path(self, name: str, keys: Node, given: str) -> str:
        if name not in self._in_path:
            self._in_path.add(name)
            self._add("path", name, _required(keys), given)
        return f"{{{name}}}"

    def read_pairs(self, where: str, pairs: list[Pair]) -> None:
        """Add an input for each name. One that is sent twice takes a list."""
        by_name: dict[str, list[Pair]] = {}
        for pair in pairs:
            by_name.setdefault(pair.name, []).append(pair)
        by_name.pop("", None)
        for name, given in by_name.items():
            sent = [pair for pair in given if not pair.is_off]
            first = (sent or given)[0]
            keys = self._text_keys(first)
            if name.endswith("[]") or len(sent) > 1:
                item = {key: keys.pop(key) for key in ("type", "format", "examples") if key in keys}
                keys = {"type": "array", "items": item} | keys
            elif sent and _is_setting(first, where):
                keys = _with_default(keys)
            is_given = sent and first.value and not first.value.startswith("<")
            if is_given and where == "query" and self._sample.method in _CHANGING_METHODS:
                keys = _required(keys)
            if is_json(first.content_type) and not first.is_file:  # it takes data, and not text
                keys = {key: keys[key] for key in ("description", "optional") if key in keys}
                keys["type"] = ["object", "array"]
            if first.content_type and not first.is_file:
                keys["content_type"] = first.content_type
            self._add(where, name, keys, first.value if sent else "")

    def read_headers(self) -> None:
        """A header is a setting, and so is fixed, unless the sample leaves its value open."""
        sent = self._headers()
        agent = sent["user-agent"].value if "user-agent" in sent else ""
        is_browser = agent.startswith(("Mozilla", "Postman")) or any(n[:4] == "sec-" for n in sent)
        for name, pair in sent.items():
            value = self._values.filled(pair.value)
            if _is_incidental(name, value, is_browser):
                continue
            if _ONE_CALL_HEADERS.fullmatch(name) and value != "*":
                self._add("header", pair.name, {"type": "string", "optional": True})
            elif VARIABLE.search(value) or value.startswith("<") or self._values.is_secret(value):
                self._add("header", pair.name, _required(self._text_keys(pair)), pair.value)
            elif name and value:
                self._add("header", pair.name, {"value": escape(value)})

    def _headers(self) -> dict[str, Pair]:
        """Those that are sent, by their names in lower case. One that repeats is a list."""
        sent: dict[str, Pair] = {}
        for pair in (pair for pair in self._sample.headers if not pair.is_off):
            earlier = sent.get(name := pair.name.lower())
            if earlier and earlier.value != pair.value and name != "content-type":
                sent[name] = pair._replace(value=f"{earlier.value}, {pair.value}")
            else:
                sent[name] = pair
        return sent

    def read_body(self) -> str:
        """Add the body's inputs, and give its `Content-Type`, which may name a version too."""
        header = self._headers().get("content-type")
        declared = self._values.filled(header.value) if header else ""
        kind = self._add_body(media_type(declared))
        if kind != media_type(declared):
            return kind
        details = re.findall(
            r"""; *((?!boundary|charset="?utf)[\w-]+=[\w.:/"+-]+)""", declared, re.IGNORECASE
        )
        return "; ".join((kind, *details))

    def _add_body(self, declared: str) -> str:
        sample, body = self._sample, self._sample.body
        kind = declared if _MEDIA_TYPE.fullmatch(declared) else sample.body_type
        if sample.body_is_file:
            self._add("payload", "body", dict(_FILE))
            return kind or BYTES
        if isinstance(body, list):
            self.read_pairs("body", body)
            return sample.body_type
        if body and (is_json(kind) or (not declared and body.lstrip().startswith(("{", "[")))):
            self._read_json(body)
            return kind if is_json(kind) else JSON
        if kind == FORM:
            self.read_pairs("body", query_pairs(body))
        elif kind == MULTIPART:  # as a browser copies it, with the boundaries in it
            parts = re.findall(r'(?i)form-data; name="([^"]*)"(; filename)?', body)
            self.read_pairs("body", [Pair(name, "", is_file=bool(file)) for name, file in parts])
        elif body:  # text has no fields by which to tell a secret in it, so it makes no example
            about = f"The body, as {kind or 'text'}."
            self._add("payload", "body", {"type": "string", "description": about})
        return kind or "text/plain"

    def _read_json(self, text: str) -> None:
        try:
            data = self._parsed(text)
        except jsondata.DecodeError:
            message = "Its body cannot be read as JSON, so the tool takes a body of any shape."
            self._warn(self._sample.at, "invalid-schema", message)
            self._add("payload", "body", {"type": ["object", "array"]})
            return
        if not (isinstance(data, dict) and data):
            self._add("payload", "body", self._data_keys("", data) if data != {} else {"value": {}})
        elif isinstance(data.get("query"), str) and _GRAPHQL.match(data["query"]):
            self._read_graphql(data)
        else:
            for name, value in data.items():
                keys = self._data_keys(name, value) | {"optional": True}
                keys = _with_default(keys) if name in _BODY_SETTINGS else keys
                self._add("body", name, keys, value if isinstance(value, str) else "")

    def _read_graphql(self, data: Node) -> None:
        """Each variable is a parameter. The query is fixed, unless its text leaves a value open."""
        for key in (key for key in ("query", "operationName") if isinstance(data.get(key), str)):
            text = self._values.masked(self._values.filled(data[key]))
            if MASK in text or re.search(r"\{\{[\w$.-]+\}\}", text):
                self._add("body", key, {"type": "string", "description": f"As in: {text}"})
            else:
                self._add("body", key, {"value": escape(text)})
        for name, value in mapping(data.get("variables")).items():
            sending = {"optional": True, "wire": f"/variables/{pointer_step(name)}"}
            self._add("body", name, self._data_keys(name, value) | sending)

    def _parsed(self, text: str) -> Any:
        """Postman lets JSON have comments, and variables outside quotes."""

        def as_json(piece: re.Match[str]) -> str:
            if not piece[1]:
                return piece[0] if piece[0].startswith('"') else ""
            value = self._values.filled(piece[0])
            is_scalar = re.fullmatch(r"-?(0|[1-9][0-9]{0,20})(\.[0-9]+)?|true|false", value)
            return value if is_scalar else f'"{_ANY_VALUE}"'

        data = jsondata.loads(_JSON_PIECE.sub(as_json, text))
        if sum(1 for _ in jsondata.levels(data)) > _MOST_DEPTH:
            raise jsondata.DecodeError("it nests too deeply")
        return data

    def _add(self, where: str, wire: str, keys: Node, given: str = "") -> None:
        """`given` is the sample's value, which may show the input to be a credential."""
        key = ""
        if keys.get("format") == "password" and _KEY_NAME.search(squashed(wire)):
            key = wire
        elif self._values.is_key(given) and not (where == "body" and is_credential(wire)):
            key = given
        elif where != "body" and looks_random(self._values.filled(given)) and not param_role(wire):
            message = (
                f"The value of `{wire}` may be a secret, so it is not copied and a model is asked. "
                "If it is a credential, give the parameter a `value` with a variable."
            )
            self._warn(self._sample.at, "unsupported-auth", message)
        self.inputs.append(Input(where, wire, keys, self._sample.at))
        self.keys.append(key)

    def _text_keys(self, pair: Pair) -> Node:
        """The schema of a value that is given as text. Only a count is sure to be a number."""
        value: Any = self._values.filled(pair.value)
        keys: Node = dict(_FILE if pair.is_file else _PLACEHOLDERS.get(value, {"type": "string"}))
        is_count = param_role(pair.name) in ("page", "size", "offset")
        if value in ("true", "false"):
            keys["type"], value = "boolean", value == "true"
        elif is_count and re.fullmatch("[0-9]{1,6}", value):
            keys["type"], value = "integer", int(value)
        about = clean(self._values.masked_prose(pair.description))
        if rest := about.removeprefix("(Required)").strip():
            keys["description"] = rest
        if not pair.is_file:
            keys |= self._example(pair.name, value)
        return keys if about.startswith("(Required)") else keys | {"optional": True}

    def _data_keys(self, name: str, value: Any, *, is_secret: bool = False) -> Node:
        """The schema of a value in a JSON body. All that is under a secret's name is secret."""
        if value is None or value == _ANY_VALUE:
            return {}
        if isinstance(value, dict):
            is_secret = is_secret or is_credential(name) or _names_a_secret(value)
            fields = {k: self._data_keys(k, v, is_secret=is_secret) for k, v in value.items()}
            return {"type": "object"} | ({"properties": fields} if fields else {})
        if isinstance(value, list):
            item = self._data_keys(name, _typical(value), is_secret=is_secret)
            return {"type": "array", "items": item}
        keys: Node = {"type": type_of(value)}
        if isinstance(value, str):
            value = self._values.filled(value)
            keys |= _PLACEHOLDERS.get(value, {})
        elif type(value) is int and not (param_role(name) or words(name)[-1:] in (["id"], ["ids"])):
            keys["type"] = "number"  # a price of 10 does not show that 10.5 is wrong
        return keys if is_secret else keys | self._example(name, value)

    def _example(self, name: str, value: Any) -> Node:
        """`examples`, if the value says something and may be shown."""
        if is_credential(name):
            return {"format": "password"} if isinstance(value, str) and name != "key" else {}
        text = jsondata.as_text(value)
        if isinstance(value, bool) or not 0 < len(text) <= _LONGEST_EXAMPLE:
            return {}
        is_placeholder = "{{" in text or re.fullmatch(r"<[\w -]+>", text)
        is_risky = looks_random(text) or self._values.is_secret(text) or _holds_a_secret(text)
        return {} if is_placeholder or is_risky else {"examples": [value]}


def _is_setting(pair: Pair, where: str) -> bool:
    """Whether a call that left it out would be another call, or one for another account."""
    if where != "query":
        return pair.name in _BODY_SETTINGS
    return bool(_SETTINGS.fullmatch(squashed(pair.name)) or VARIABLE.fullmatch(pair.value))


def _is_incidental(header: str, value: str, is_browser: bool) -> bool:
    """Whether a header comes from the program that sent the sample, and not from its author."""
    if header == "if-none-match" and value == "*":  # it keeps a PUT from replacing what is there
        return False
    if found := BROWSER_HEADERS.fullmatch(header):
        return is_browser or not found["may_be_meant"]
    if header == "accept":
        return "*/*" in value or JSON in value.replace(" ", "").split(",")
    return header in SET_BY_CLIENT


def _with_default(keys: Node) -> Node:
    """The keys of a setting, whose example is sent unless the model gives another value."""
    if "examples" not in keys:
        return keys
    others = {key: value for key, value in _required(keys).items() if key != "examples"}
    return others | {"default": keys["examples"][0]}


def _required(keys: Node) -> Node:
    return {key: value for key, value in keys.items() if key != "optional"}


def _names_a_secret(fields: Node) -> bool:
    """As in {"name": "password", "value": "…"}."""
    return any(is_credential(fields[k]) for k in ("name", "key") if type(fields.get(k)) is str)


def _holds_a_secret(text: str) -> bool:
    """As JSON or a query string inside a value may."""
    return any(map(is_credential, re.findall(r"""([\w-]+)["']?\s*[:=]""", text)))


def _typical(items: list[Any]) -> Any:
    """One item that stands for them all, or None if they are of several types."""
    if len({type_of(item).replace("integer", "number") for item in items}) != 1:
        return None
    if isinstance(items[0], dict):
        return {key: value for item in reversed(items) for key, value in item.items()}
    return items[0]
