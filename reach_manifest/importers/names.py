"""Names that every provider accepts, as close to the document's own as they can be."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache

from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.tool import PARAM_NAME, TOOL_NAME

_MAX = 64
_NOT_IN_A_WORD = re.compile("[^A-Za-z0-9]+")
_COMPARISONS = {"<=": "_lte", ">=": "_gte", "!=": "_not", "<": "_lt", ">": "_gt", "!": "_not"}
_COMPARISON = re.compile(f"(?:{'|'.join(_COMPARISONS)})$")
# Of the inputs that share a name, the first here keeps it.
_PRECEDENCE = ("path", "query", "body", "payload", "header", "cookie")


def identifier(words: str) -> str:
    """`repos/get-readme` becomes `repos_get_readme`. Empty when nothing in it is Latin."""
    if not words.isascii():
        letters = unicodedata.normalize("NFKD", words)
        words = "".join(letter for letter in letters if not unicodedata.combining(letter))
    name = _NOT_IN_A_WORD.sub("_", words).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def is_latin(words: str) -> bool:
    """If not, as with `获取用户Id`, its identifier would lose what it says."""
    return words.isascii() or all(c < "\u0250" or not c.isalpha() for c in words)


def unused(name: str, taken: Container[str]) -> str:
    count, candidate = 1, name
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
    for name in names:
        taken[unused(name, taken)] = None
    return list(taken)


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


def _digest(words: str) -> str:
    return f"{zlib.crc32(words.encode()) >> 8:06x}"


def param_names(inputs: Sequence[tuple[str, str]]) -> list[str]:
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
