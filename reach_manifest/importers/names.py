"""Names that every provider accepts, as close to the document's own as they can be."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from reach_manifest.core.jsondata import DataPath, pointer_step
from reach_manifest.core.routes import PLACEHOLDER, split_route
from reach_manifest.core.text import words
from reach_manifest.core.tool import METHOD_VERBS, PARAM_NAME, TOOL_NAME, default_location
from reach_manifest.importers import Node

_MAX = 64
_NOT_IN_A_WORD = re.compile("[^A-Za-z0-9]+")
_COMPARISONS = {"<=": "_lte", ">=": "_gte", "!=": "_not", "<": "_lt", ">": "_gt", "!": "_not"}
_COMPARISON = re.compile(f"(?:{'|'.join(_COMPARISONS)})$")
_ACTION = re.compile(
    "(get|list|search|find|query|count|create|add|save|update|edit|set|delete|remove|cancel|send"
    "|start|stop|close|approve|upload|download|import|export|login|logout)(_|$)"
)
_PLURAL_OF_IE = re.compile("(movie|cookie|calorie|selfie|zombie|rookie)s$")
# Of the inputs that share a name, the first here keeps it.
_PRECEDENCE = ("path", "query", "body", "payload", "header", "cookie")


def identifier(text: str) -> str:
    """`repos/get-readme` becomes `repos_get_readme`. Empty when nothing in it is Latin."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
    name = _NOT_IN_A_WORD.sub("_", text).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def api_name(title: str) -> str:
    return (identifier(title).lower() if is_latin(title) else title.strip()) or "api"


def is_latin(text: str) -> bool:
    """Whether all its letters are Latin. The identifier of `获取用户Id` loses what it says."""
    return text.isascii() or all(c < "\u0250" or not c.isalpha() for c in text)


def unused(name: str, taken: Container[str], count: int = 1) -> str:
    """The name, or if that is taken, the name with the first free number above `count`."""
    candidate = name
    while candidate in taken:
        count += 1
        candidate = f"{name[: _MAX - 1 - len(str(count))]}_{count}"
    return candidate


def tool_names(operations: Sequence[tuple[str, str]]) -> list[str]:
    """A name for each (operationId, route). None depends on the order of the operations."""
    names = [own if TOOL_NAME.fullmatch(own) else _legal(own, route) for own, route in operations]
    owners = Counter(own for own, _ in operations)
    for tell_apart in (_with_route, _with_digest):
        counts = Counter(names)
        for index, (own, route) in enumerate(operations):
            name = names[index]
            is_its_own = name == own and owners[own] == 1
            if counts[name] > 1 and not is_its_own:
                names[index] = tell_apart(name, route)
    taken: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for name in names:
        taken[unused(name, taken, max(uses[name], 1))] = None
        uses[name] += 1
    return list(taken)


def short_name(route: str) -> str:
    """A verb and a noun from a route, such as `list_orders`, `delete_order` or `cancel_order`."""
    method, path = split_route(route)
    segments = [part for part in re.split("[/:]", path.partition("?")[0]) if part]
    is_item = bool(segments) and segments[-1].startswith("{")
    nouns = [
        "_".join(words(part.removesuffix(".json")))
        for part in segments
        if "{" not in part and not re.fullmatch(r"api|rest|v?\d[\w.]*", part, re.IGNORECASE)
    ]
    *outer, last = [noun for noun in nouns if noun] or ["root"]
    owner = [singular(noun) for noun in outer[-1:]]
    if _ACTION.match(last):  # as in /orders/{id}/cancel and /user/getById
        verb, _, rest = last.partition("_")
        parts = [verb, *(outer[-1:] if verb in ("list", "search") else owner), rest]
    elif method == "GET" and not is_item and singular(last) != last:
        parts = ["list", *owner, last]
    else:
        parts = [METHOD_VERBS.get(method, method.lower()), *owner, singular(last)]
    return _fitted("_".join(dict.fromkeys(filter(None, parts))))


def singular(noun: str) -> str:
    """Of a regular English plural. Any other word stays as it is."""
    if _PLURAL_OF_IE.search(noun):
        return noun[:-1]
    if noun.endswith(("series", "species")):
        return noun
    if noun.endswith("ies") and len(noun) > 4:
        return f"{noun[:-3]}y"
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=[^siu])s$", "", noun)


def _legal(own: str, route: str) -> str:
    return _fitted((is_latin(own) and identifier(own)) or _route_name(route))


def _route_name(route: str) -> str:
    method, _, path = route.partition(" ")
    return identifier(method.lower() + PLACEHOLDER.sub(r"/by/\2", path))


def _with_route(name: str, route: str) -> str:
    return name if name == _fitted(_route_name(route)) else _fitted(f"{name}_{_route_name(route)}")


def _with_digest(name: str, route: str) -> str:
    return f"{name[: _MAX - 7]}_{_digest(route)}"


def _fitted(name: str) -> str:
    """Long names differ mostly at the end, where the verb is, so the middle gives way."""
    if len(name) <= _MAX:
        return name
    return f"{name[:20].rstrip('_')}_{_digest(name)}_{name[-36:].lstrip('_')}"


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode()) >> 8:06x}"


class Input(NamedTuple):
    """A parameter that has no name yet. `keys` has its schema and how it is sent."""

    location: str
    wire: str
    keys: Node
    at: DataPath


def as_params(inputs: Sequence[Input], method: str, path: str) -> Node:
    """The entries of `params`, in the order of the inputs. Only what is not the default is said."""
    params = {}
    names = _param_names([(found.location, found.wire or "query") for found in inputs])
    for name, found in zip(names, inputs, strict=True):
        params[name] = param = dict(found.keys)
        wire = found.wire
        # A name in Chinese cannot be kept, and is often all that says what the parameter is.
        if wire != name and not is_latin(wire) and wire not in param.get("description", ""):
            param["description"] = ": ".join(filter(None, (wire, param.get("description"))))
        if found.location == "body" and wire.startswith("/"):  # or it would read as a pointer
            wire = f"/{pointer_step(wire)}"
        if found.location != default_location(wire, method, path) or wire.startswith("/"):
            param["in"] = found.location
        if wire != name and found.location != "payload":
            param.setdefault("wire", wire)
    return params


def _param_names(inputs: Sequence[tuple[str, str]]) -> list[str]:
    """A name for each (location, name on the wire)."""
    names = [_param_name(wire) for _, wire in inputs]
    if len(taken := set(names)) == len(names):
        return names

    def precedence(index: int) -> tuple[bool, int]:
        location, wire = inputs[index]
        return names[index] != wire, _PRECEDENCE.index(location)

    claimed = set()
    for index in sorted(range(len(inputs)), key=precedence):
        if (name := names[index]) in claimed:
            names[index] = unused(_fitted(f"{name}_{inputs[index][0]}"), taken)
            taken.add(names[index])
        claimed.add(name)
    return names


@lru_cache(maxsize=4096)
def _param_name(wire: str) -> str:
    if PARAM_NAME.fullmatch(wire):
        return wire
    spelled = _COMPARISON.sub(lambda sign: _COMPARISONS[sign[0]], wire)
    return _fitted(identifier(spelled)) or f"param_{_digest(wire)}"
