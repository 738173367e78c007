"""What a schema asks of one value, with its references and `allOf`s laid flat."""

from collections.abc import Iterable, Mapping
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.config import Format
from reach_manifest.core.lazy import lazy
from reach_manifest.core.schema import TYPE_NAMES, every_node, ref_name, type_of, types
from reach_manifest.core.text import by_fold, narrow, squashed
from reach_manifest.core.tool import Schema
from reach_manifest.schema.validate import Verdict, compile_schema, matches

_ANYTHING: Schema = {}
_NOTHING: Schema = {"not": {}}
_SIZES = ("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties")
_OF_TYPE = {name: {"type": name} for name in TYPE_NAMES.values()}


class Shape:
    """All the schemas that apply to one value, and the questions that repair asks of them.

    Each answer is worked out when first needed, and a tool keeps its shapes between calls.
    """

    def __init__(
        self,
        schemas: tuple[Schema, ...],
        shared: Mapping[str, Schema],
        formats: Mapping[str, Format] = {},
        chosen: frozenset[int] = frozenset(),
        family: dict[object, "Shape"] | None = None,
    ) -> None:
        self._schemas = schemas
        self._shared = shared
        self.formats = formats  # the program's own
        self._chosen = chosen  # the unions, by id, whose branch is among the schemas
        self._family = {} if family is None else family

    def _relative(self, schemas: Iterable[Any], chosen: frozenset[int] = frozenset()) -> "Shape":
        """The same object for the same schemas, so that a recursive schema has few shapes."""
        unique = {id(schema): schema for schema in map(_as_dict, schemas) if schema}
        key = (tuple(unique), chosen)
        if key not in self._family:
            self._family[key] = Shape(
                tuple(unique.values()), self._shared, self.formats, chosen, self._family
            )
        return self._family[key]

    @lazy
    def _whole(self) -> Schema:
        return self._schemas[0] if len(self._schemas) == 1 else {"allOf": [{}, *self._schemas]}

    @lazy
    def verdict(self) -> Verdict:
        """The function that says whether JSON text is valid."""
        return compile_schema(self._whole, self._shared, self.formats)

    def accepts(self, value: object) -> bool:
        return self.verdict(jsondata.encode(value))

    @lazy
    def size(self) -> "Shape":
        """Only what a list or an object is asked as a whole, whatever it holds."""
        return Shape(({k: v for k, v in self.keywords.items() if k in _SIZES},), self._shared)

    @lazy
    def hinted_format(self) -> "Shape":
        """Only its `format`, asserted even where it is a hint."""
        return Shape(({"format": self.keywords.get("format", "")},), {}, self.formats)

    @lazy
    def parts(self) -> list[Schema]:
        """The schemas, and those that they pull in by `$ref` and `allOf`."""
        found: dict[int, Schema] = {}
        queue = list(self._schemas)
        for part in queue:
            if id(part) not in found:
                found[id(part)] = part
                queue += [self._shared[ref_name(part["$ref"])]] if "$ref" in part else []
                queue += map(_as_dict, part.get("allOf", ()))
        return list(found.values())

    @lazy
    def keywords(self) -> Schema:
        """The parts as one schema, the nearest first. It guides repair, and judges nothing."""
        return {key: held for part in reversed(self.parts) for key, held in part.items()}

    @lazy
    def options(self) -> list[Any]:
        """The values of its `enum` or `const`."""
        keywords = self.keywords
        return [keywords["const"]] if "const" in keywords else list(keywords.get("enum", ()))

    @lazy
    def aliases(self) -> dict[str, Any]:
        """Its `aliases`, without those that a list declares for its items."""
        declared = self.keywords.get("aliases", {})
        return {name: value for name, value in declared.items() if name not in self._item_aliases}

    @lazy
    def _item_aliases(self) -> dict[str, Any]:
        if {*self.types} - {"null"} != {"array"}:
            return {}
        declared = self.keywords.get("aliases", {})
        return {name: value for name, value in declared.items() if not isinstance(value, list)}

    @lazy
    def spellings(self) -> dict[str, dict[str, list[Any]]]:
        """Each name, alias and meaning with the values it stands for, indexed by its letters."""
        named = {jsondata.as_text(option): option for option in self.options}
        meanings = self.keywords.get("meanings", {})
        found: dict[str, dict[str, list[Any]]] = {}
        for text, value in (
            *named.items(),
            *self.aliases.items(),
            *((meanings[name], option) for name, option in named.items() if meanings.get(name)),
        ):
            name = jsondata.as_text(text)
            found.setdefault(squashed(narrow(name)), {}).setdefault(name, []).append(value)
        return found

    @lazy
    def types(self) -> tuple[str, ...]:
        """Its JSON types: as declared, or else as the other keywords imply."""
        declared = [types(part) for part in self.parts if "type" in part]
        if declared:
            return min(declared, key=lambda names: (len(names), "number" in names))
        implied = {"properties": "object", "items": "array", "format": "string"}
        names = [*map(type_of, self.options), *(implied[k] for k in implied if k in self.keywords)]
        return tuple(dict.fromkeys(names))

    @lazy
    def branches(self) -> list["Shape"]:
        """This shape with each branch of its first open union, if it has one."""
        for part in self.parts:
            for union in (part.get("anyOf"), part.get("oneOf")):
                if union and id(union) not in self._chosen:
                    chosen = self._chosen | {id(union)}
                    return [self._relative((*self._schemas, branch), chosen) for branch in union]
        if len(set(self.types) - {"null"}) > 1 and not self.options:
            each = ((*self._schemas, _OF_TYPE[name]) for name in self.types)
            return [self._relative(schemas, self._chosen) for schemas in each]
        return []

    def overlaps(self, value: object) -> bool:
        """Whether the value fits more than one branch of a `oneOf`."""
        unions = (part.get("oneOf", ()) for part in self.parts)
        return any(sum(self._relative([b]).accepts(value) for b in union) > 1 for union in unions)

    def given(self, value: object) -> "Shape":
        """This shape with what its conditions ask of that value."""
        added = []
        for part in self.parts:
            if "if" in part:
                holds = self._relative([part["if"]]).accepts(value)
                added.append(part.get("then" if holds else "else", True))
            if isinstance(value, dict):
                added += [s for key, s in part.get("dependentSchemas", {}).items() if key in value]
        new = [s for s in map(_as_dict, added) if all(s is not part for part in self.parts)]
        return self._relative((*self._schemas, *new), self._chosen) if new else self

    @lazy
    def names(self) -> list[str]:
        """The names of the fields that it declares."""
        return list(dict.fromkeys(n for part in self.parts for n in part.get("properties", ())))

    @lazy
    def names_by_fold(self) -> dict[str, str]:
        return by_fold(self.names)

    def required(self, present: Iterable[str] = ()) -> list[str]:
        """The fields that an object must have, given those that it has."""
        names = [name for part in self.parts for name in part.get("required", ())]
        if needs := self.keywords.get("dependentRequired"):
            names += [name for key in present for name in needs.get(key, ())]
        return list(dict.fromkeys(names))

    def field(self, name: str) -> "Shape":
        """The shape of one of an object's fields, declared or not."""
        found = []
        for part in self.parts:
            patterns = part.get("patternProperties", {})
            own = [schema for pattern, schema in patterns.items() if matches(pattern, name)]
            own += [part["properties"][name]] if name in part.get("properties", ()) else []
            if not own and "additionalProperties" in part:
                own = [part["additionalProperties"]]
            found += own
        return self._relative(found or [self.keywords.get("unevaluatedProperties", True)])

    def item(self, index: int) -> "Shape":
        """The shape of one of a list's items."""
        return self._items[min(index, len(self._items) - 1)]

    @lazy
    def _items(self) -> list["Shape"]:
        """A shape for each position that has its own, then one for all the rest."""
        rows = [[*part.get("prefixItems", ()), part.get("items", True)] for part in self.parts]
        items = [
            self._relative(row[min(index, len(row) - 1)] for row in rows)
            for index in range(max(map(len, rows), default=1))
        ]
        if not self._item_aliases:
            return items
        return [
            self._relative(({"aliases": self._item_aliases | item.aliases}, *item._schemas))
            for item in items
        ]

    def is_for(self, value: object) -> bool:
        """Whether the value is of the right kind, be it valid or not."""
        kind = type_of(value)
        kinds = {"integer", "number"} if kind in ("integer", "number") else {kind}
        return not self.types or not kinds.isdisjoint(self.types)

    @property
    def forbidden(self) -> bool:
        """Whether no value is allowed, as for an unknown field of a closed object."""
        return any(schema is _NOTHING for schema in self._schemas)

    @lazy
    def secret(self) -> bool:
        """Whether a value of this shape may be, or may hold, a password."""
        nodes = every_node(self._whole, self._shared)
        return any(node.get("format") == "password" for node in nodes)

    @lazy
    def has_hints(self) -> bool:
        """Whether any part of it is `inferred`, so that even a valid value may need repair."""
        return any(node.get("inferred") for node in every_node(self._whole, self._shared))


def _as_dict(schema: Schema | bool) -> Schema:
    if isinstance(schema, dict):
        return schema
    return _ANYTHING if schema else _NOTHING
