"""A document's schemas as a manifest's: 2020-12, for requests, with each shared one named once."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

from reach_manifest.core.jsondata import DataPath, as_text, encode
from reach_manifest.core.schema import NESTING, REF_PREFIX, types
from reach_manifest.core.tool import Schema
from reach_manifest.importers import Node, is_true, listed, mapping, text
from reach_manifest.importers.names import unused
from reach_manifest.importers.openapi.document import Source
from reach_manifest.importers.openapi.keywords import allow_null, plain_keywords, usable_pattern
from reach_manifest.importers.openapi.swagger import NESTED_DELIMITER

UNIONS = ("oneOf", "anyOf")
_MAX_DEPTH = 64
_STRICTER = dict.fromkeys(("minimum", "minLength", "minItems", "minProperties"), max)
_STRICTER |= dict.fromkeys(("maximum", "maxLength", "maxItems", "maxProperties"), min)
# Before 3.1 nothing beside a `$ref` counts, but authors mean these, and they refuse no value.
NOTES = frozenset(
    {"description", "title", "example", "examples", "default", "deprecated", "readOnly"}
    | {"writeOnly", "nullable", "x-nullable"}
)
_HOLDS_ONE = ("not", "if", "then", "else", "contains", "propertyNames")
_NESTING = NESTING | {"required", "dependentRequired", "discriminator"}
_CONSTRAINTS = _NESTING | {"$ref", "enum", "const", "pattern", "format"}
_CONSTRAINTS |= {f"{end}{what}" for end in ("min", "max") for what in ("imum", "Length", "Items")}
_CONSTRAINTS |= {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"}
# A model reads one object best, but a parent with more fields than this is not worth repeating.
_MAX_INHERITED = 12
_SHAPE = NESTING | {"type", "required", "enum", "meanings"}
_MAX_REPEATED = 1000  # bytes of JSON


class Composer:
    """Reads a document's schemas through their `$ref`, `allOf` and `discriminator`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._pins: dict[tuple[str, str, str], Node] = {}
        self._offers: dict[tuple[int, ...], dict[int, str]] = {}
        self._offered: list[Node] = []

    def parts(self, schema: Node, at: DataPath) -> list[Node]:
        """Every schema that a value must meet, the most basic first and `schema` last."""
        return list(self._parts(schema, at, set(), 0))

    def _parts(self, node: Any, at: DataPath, seen: set[int], depth: int) -> Iterator[Node]:
        if not isinstance(node, dict) or id(node) in seen:
            return
        if depth > _MAX_DEPTH:
            message = f"`allOf` and `$ref` are followed through only {_MAX_DEPTH} levels."
            self.source.warn(at, "invalid-schema", message)
            return
        seen.add(id(node))
        for part in (self._target(text(node.get("$ref")), at), *listed(node.get("allOf"))):
            yield from self._parts(part or None, at, seen, depth + 1)
        yield node

    def merged(self, schema: Node, at: DataPath) -> Node:
        """The same schema with no `$ref` or `allOf` at its top."""
        if "$ref" not in schema and "allOf" not in schema:
            return schema
        parts = self.parts(schema, at)
        own = {id(part) for part in parts}
        whole: Node = {}
        for part in parts:
            if "$ref" in part and not self.source.is_modern:
                part = {key: value for key, value in part.items() if key in NOTES}
            # A parent that lists its children has no choice left to offer inside one of them.
            if not self._choices(part).keys().isdisjoint(own):
                part = {k: v for k, v in part.items() if k not in (*UNIONS, "discriminator")}
            for key, value in part.items():
                if key not in ("$ref", "allOf"):
                    whole[key] = self._both(key, whole[key], value) if key in whole else value
        return whole

    def _both(self, key: str, old: Any, new: Any) -> Any:
        """One keyword that says what two do. Where none can, the later and more specific wins."""
        if key == "properties":
            old, new = mapping(old), mapping(new)
            clashes = [name for name in new if name in old and old[name] != new[name]]
            return old | new | {name: self._both("items", old[name], new[name]) for name in clashes}
        if key == "items":
            return {
                "allOf": [old, new],
                "readOnly": self.is_read_only(old) or self.is_read_only(new),
            }
        if key == "required":
            return list(dict.fromkeys(map(text, listed(old) + listed(new))))
        if key == "enum":
            return [value for value in listed(new) if value in listed(old)] or new
        if key in UNIONS:
            # Meeting both lists cannot be said in one. Allow either, and let the API judge.
            return listed(old) + listed(new)
        if key == "type" and (old, new) == ("integer", "number"):
            return old
        if key in _STRICTER and type(old) in (int, float) and type(new) in (int, float):
            return _STRICTER[key](old, new)
        return new

    def is_read_only(self, schema: Any) -> bool:
        if isinstance(schema, dict) and "$ref" in schema:
            schema = self._target(text(schema["$ref"]), ()) | schema
        return isinstance(schema, dict) and is_true(schema.get("readOnly"))

    def writable(self, schema: Node, at: DataPath) -> tuple[Node, list[str]]:
        """The properties that a request may hold, and the names that it must."""
        fields = mapping(schema.get("properties"))
        kept = {
            name: field
            for name, field in fields.items()
            if isinstance(field, dict | bool)
            and field is not False
            and not self.is_read_only(field)
        }
        required = [name for name in listed(schema.get("required")) if isinstance(name, str)]
        # Draft 3 said `required: true` on the property, and many authors still do.
        required += [name for name, field in kept.items() if mapping(field).get("required") is True]

        def can_be_sent(name: str) -> bool:
            if name not in kept:
                return name not in fields
            return not is_true(self.merged(mapping(kept[name]), at).get("readOnly"))

        return kept, list(filter(can_be_sent, dict.fromkeys(required)))

    def variants(self, schema: Node, at: DataPath) -> list[Any]:
        """The branches of a union, each holding the tag that its discriminator gives it."""
        branches = listed(schema.get("oneOf")) or listed(schema.get("anyOf"))
        if not (field := _tag_field(schema)):
            return branches
        tags: dict[int, list[str]] = {}
        for tag, ref in self._mapping(schema).items():
            tags.setdefault(id(self._target(ref, at)), []).append(tag)
        if not branches:
            if not (children := self._choices(schema)):
                return []
            # An undeclared subtype, or the parent itself, is still a value that the API may take.
            branches = [*({"$ref": ref} for ref in children.values()), {"type": "object"}]
        return [self._tagged(branch, field, tags, at) for branch in branches]

    def _tagged(self, branch: Any, field: str, tags: dict[int, list[str]], at: DataPath) -> Any:
        if not (ref := text(mapping(branch).get("$ref"))):
            return branch
        target = self._target(ref, at)
        declared = mapping(mapping(self.merged(branch, at).get("properties")).get(field))
        declared = self.merged(declared, at)
        if "const" in declared or len(allowed := listed(declared.get("enum"))) == 1:
            return branch
        stated = text(target.get("x-ms-discriminator-value") or target.get("x-discriminator-value"))
        name = ref.rpartition("/")[2]
        tag: Node
        if values := tags.get(id(target)) or ([stated] if stated else []):
            tag = {"enum": values}
        else:  # the schema's name is the tag by rule, though often not in fact
            tag = {"enum": [name]} if name in allowed else {"examples": [name]}
        pin = {"properties": {field: tag | {"readOnly": False}}, "required": [field]}
        return self._pins.setdefault((ref, field, repr(tag)), {"allOf": [branch, pin]})

    def _choices(self, schema: Node) -> dict[int, str]:
        """The references among which a schema lets a value choose, by their target's identity."""
        key = tuple(id(schema.get(keyword)) for keyword in (*UNIONS, "discriminator"))
        if key not in self._offers:
            tag = schema.get("discriminator")
            branches = listed(schema.get("oneOf")) + listed(schema.get("anyOf"))
            refs = [text(mapping(branch).get("$ref")) for branch in branches]
            if tag is not None and not refs:
                refs = [*self._mapping(schema).values(), *self._children.get(id(tag), ())]
            targets = [(ref, target) for ref in refs if (target := self._target(ref, ()))]
            self._offers[key] = {
                id(target): ref
                for ref, target in targets
                if tag is None or target.get("discriminator") is not tag
            }
            self._offered.append(schema)  # so that its identities stay its own
        return self._offers[key]

    def _mapping(self, schema: Node) -> dict[str, str]:
        refs = mapping(mapping(schema.get("discriminator")).get("mapping"))
        named, prefix = self._named
        return {t: prefix + r if r in named else r for t, r in refs.items() if isinstance(r, str)}

    @cached_property
    def _named(self) -> tuple[Node, str]:
        root = self.source.root
        if self.source.is_swagger:
            return mapping(root.get("definitions")), "#/definitions/"
        return mapping(mapping(root.get("components")).get("schemas")), "#/components/schemas/"

    @cached_property
    def _children(self) -> dict[int, list[str]]:
        """The schemas that extend one with a discriminator, by that discriminator's identity."""
        named, prefix = self._named
        children: dict[int, list[str]] = {}
        schemas = {name: mapping(self.source.document.part(named, name)) for name in named}
        for name, schema in schemas.items():
            for branch in listed(schema.get("allOf")):
                parent = schemas.get(text(mapping(branch).get("$ref")).removeprefix(prefix), {})
                if "discriminator" in parent:
                    children.setdefault(id(parent["discriminator"]), []).append(prefix + name)
        return children

    def _target(self, ref: str, at: DataPath) -> Node:
        return mapping(self.source.lookup(ref, at)[0]) if ref else {}


def _tag_field(schema: Node) -> str:
    return text(mapping(schema.get("discriminator")).get("propertyName"))


class Schemas:
    """Translates a document's schemas, and names those that are reached by a reference."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.composer = Composer(source)
        self.places: dict[str, DataPath] = {}
        self._names: dict[object, str] = {}
        self._uses: Counter[str] = Counter()
        self._waiting: deque[tuple[str, Node]] = deque()
        self._kept: list[object] = []  # what `_names` knows by identity must stay alive

    def shared(self) -> dict[str, Schema]:
        """Every schema referred to so far. A queue, so that no chain of references is too long."""
        done = {}
        while self._waiting:
            name, node = self._waiting.popleft()
            done[name] = self.translate(node, self.places[name], is_shared=True)
        return done

    def translate(self, node: Any, at: DataPath, *, is_shared: bool = False) -> Schema:
        """A new dict each time, which the caller may add to."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        if "$ref" in node or "allOf" in node:
            schema = self._composed(node, at, is_shared)
        else:
            schema = plain_keywords(node, partial(self.source.warn, at))
            if "array" in types(schema):
                schema |= self._items(node, at)
            if not _NESTING.isdisjoint(node):
                schema = self._union(node, schema | self._members(node, at), at)
        is_nullable = is_true(node.get("nullable")) or is_true(node.get("x-nullable"))
        return allow_null(schema) if is_nullable else schema

    def _composed(self, node: Node, at: DataPath, is_shared: bool) -> Schema:
        ref = text(node.get("$ref"))
        branches = [branch for branch in listed(node.get("allOf")) if isinstance(branch, dict)]
        own = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        if ref and (not self.source.is_modern or not (branches or _constrains(own))):
            return self._reference(ref, at) | self._notes(own, at)
        members = [*([{"$ref": ref}] if ref else []), *branches, own]
        solid = [member for member in members if _constrains(member)]
        if len(solid) == 1 and "$ref" in solid[0]:  # a wrapper that only adds notes
            notes = {k: v for member in members for k, v in member.items() if k in NOTES}
            return self.translate(solid[0] | notes, at)
        parts = self.composer.parts(node, at)
        whole = self.composer.merged(node, at)
        if not (refs := [part["$ref"] for part in parts if text(part.get("$ref"))]):
            return self.translate(whole, at)
        inherited = len(mapping(whole.get("properties"))) - sum(
            len(mapping(member.get("properties"))) for member in members
        )
        if inherited > _MAX_INHERITED and self._stand_alone(parts, whole, at):
            return {"allOf": [self.translate(m, at) for m in solid]} | self._notes(own, at)
        if is_shared:
            return self.translate(whole, at)
        # Named, because copying a parent in place could recurse, or double at each level.
        key = tuple(id(part) for part in parts if part.keys() - {"allOf", "readOnly", "$ref"})
        self._kept.append(parts)
        return self._share(key, refs[-1], whole, at)

    def _stand_alone(self, parts: list[Node], whole: Node, at: DataPath) -> bool:
        """Whether the parts, each checked by itself, take all that their author meant them to."""
        required = set(self.composer.writable(whole, at)[1])
        return all(
            part.keys().isdisjoint((*UNIONS, "discriminator"))
            and part.get("additionalProperties", True) in (True, {})
            and required.issuperset(self.composer.writable(part, at)[1])
            for part in parts
        )

    def _notes(self, node: Node, at: DataPath) -> Schema:
        notes = {key: value for key, value in node.items() if key in NOTES}
        return plain_keywords(notes, partial(self.source.warn, at)) if notes else {}

    def _reference(self, ref: str, at: DataPath) -> Schema:
        target, place = self.source.lookup(ref, at)
        if not isinstance(target, dict) or not self.source.follow(target, place)[0]:
            return self.translate(target if target is False else True, at)
        return self._share(id(target), ref, target, place)

    def _share(self, key: object, ref: str, node: Node, at: DataPath) -> Schema:
        if key not in self._names:
            self._uses[stem := _schema_name(ref)] += 1
            name = f"{stem}_{self._uses[stem]}" if self._uses[stem] > 1 else stem
            self._names[key] = name = unused(name, self.places)
            self.places[name] = at
            self._waiting.append((name, node))
        return {"$ref": REF_PREFIX + self._names[key]}

    def _items(self, node: Node, at: DataPath) -> Schema:
        items: Any = node.get("items")
        first = listed(node.get("prefixItems"))
        # A list is a tuple in the old spelling, or one schema in needless brackets.
        if isinstance(items, list) and len(items) != 1:
            items, first = node.get("additionalItems"), items
        elif isinstance(items, list):
            items = items[0]
        values = listed(node.get("enum"))
        if values and node.get("type") == "array" and not any(isinstance(v, list) for v in values):
            items = {"enum": values} | mapping(items)
        found: Schema = {"items": self.translate(items, (*at, "items"))}
        if delimiter := text(node.get(NESTED_DELIMITER)):
            found["delimiter"] = delimiter
        if first:
            found["prefixItems"] = [self.translate(item, at) for item in first]
        return found

    def _members(self, node: Node, at: DataPath) -> Schema:
        found: Schema = {}
        fields, required = self.composer.writable(node, at)
        if fields:
            found["properties"] = {
                name: self.translate(field, (*at, "properties", name))
                for name, field in fields.items()
            }
        if required:
            found["required"] = required
        if patterned := mapping(node.get("patternProperties")):
            usable = {p: s for p, s in patterned.items() if usable_pattern(p) == p}
            found["patternProperties"] = {p: self.translate(s, at) for p, s in usable.items()}
        rest = node.get("additionalProperties", node.get("unevaluatedProperties"))
        if isinstance(rest, dict) and rest:
            found["additionalProperties"] = self.translate(rest, (*at, "additionalProperties"))
        elif rest in (True, {}):
            found["additionalProperties"] = True
        # Closed beside a union, an object would refuse the fields of its own branches.
        elif rest is False and node.keys().isdisjoint((*UNIONS, "discriminator")):
            found["additionalProperties"] = False
        for key in _HOLDS_ONE:
            if isinstance(node.get(key), dict) and (held := self.translate(node[key], (*at, key))):
                found[key] = held
        if needs := mapping(node.get("dependentRequired")):
            found["dependentRequired"] = {
                name: list(dict.fromkeys(map(as_text, listed(others))))
                for name, others in needs.items()
            }
        if needs := mapping(node.get("dependentSchemas")):
            found["dependentSchemas"] = {n: self.translate(s, at) for n, s in needs.items()}
        return found

    def _union(self, node: Node, schema: Schema, at: DataPath) -> Schema:
        if not (variants := self.composer.variants(node, at)):
            return schema
        key = "oneOf" if "oneOf" in node else "anyOf"
        if (choice := _as_enum(variants)) is not None:
            own = {k: v for k, v in node.items() if k not in (*UNIONS, "discriminator")}
            return self.translate(own | choice, at)
        branches = [self.translate(variant, (*at, key, i)) for i, variant in enumerate(variants)]
        if len(branches) == 1 and not _constrains(schema):
            return branches[0] | schema
        # Real branches overlap, and `oneOf` would refuse a value for fitting two of them.
        is_exclusive = key == "oneOf" and all(branch.keys() == {"required"} for branch in branches)
        return schema | {"oneOf" if is_exclusive else "anyOf": branches}


def _constrains(node: Node) -> bool:
    return not _CONSTRAINTS.isdisjoint(node)


def _as_enum(branches: list[Any]) -> Node | None:
    """A union of constants is an enum whose values are explained."""
    values: list[Any] = []
    meanings = []
    for branch in map(mapping, branches):
        only = [None] if branch.get("type") == "null" else listed(branch.get("enum"))
        if len(only := [branch["const"]] if "const" in branch else only) != 1:
            return None
        values += only
        meanings.append(branch.get("description") or branch.get("title"))
    return {"enum": values, "x-enum-descriptions": meanings}


def _schema_name(ref: str) -> str:
    address, _, pointer = unquote(ref).partition("#")
    steps = [s for s in pointer.split("/") if s not in ("", "schema", "properties", "$defs")]
    if steps[:1] in (["components"], ["definitions"]):
        steps = steps[2 if steps[0] == "components" else 1 :]
    else:
        steps = steps[-1:] or [address.rpartition("/")[2].partition(".")[0]]
    return re.sub(r"(?:~[01]|[^A-Za-z0-9_.-])+", "_", ".".join(steps)).strip("_.") or "Schema"


def name_repeats(params: Iterable[tuple[str, Schema]], taken: Iterable[str]) -> dict[str, Schema]:
    """Turn each large schema that several parameters spell out into a reference, and give them.

    Splitting a shared body into parameters would otherwise copy its fields into every tool.
    """
    holders: dict[bytes, list[tuple[str, Schema]]] = {}
    for name, param in params:
        if "enum" in param or not NESTING.isdisjoint(param):
            shape = encode({key: value for key, value in param.items() if key in _SHAPE})
            if len(shape) > _MAX_REPEATED and "$ref" not in param:
                holders.setdefault(shape, []).append((name, param))
    named: dict[str, Schema] = {}
    names = set(taken)
    for repeats in (group for group in holders.values() if len(group) > 1):
        names.add(name := unused(repeats[0][0], names))
        for _, param in repeats:
            named[name] = {key: param.pop(key) for key in list(param) if key in _SHAPE}
            param["$ref"] = REF_PREFIX + name
    return named
