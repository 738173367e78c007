"""Each provider's documented rules, written apart from the compiler so that they can judge it."""

import json
import re

import jsonschema_rs
from jsonschema import Draft202012Validator

STRICT_KEYWORDS = {
    *("type", "description", "enum", "anyOf", "$ref", "$defs", "pattern", "format", "items"),
    *("properties", "required", "additionalProperties", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6"}
STRICT_FORMATS |= {"uuid"}
OUR_KEYWORDS = {"meanings", "aliases", "unit", "prefer", "server_default", "optional"}


def parts(definition):
    """A definition's name, description and schema, whatever its dialect."""
    inner = definition.get("function") or definition.get("toolSpec") or definition
    keys = ("parameters", "input_schema", "parametersJsonSchema", "inputSchema")
    schema = next(inner[key] for key in keys if key in inner)
    return inner["name"], inner["description"], schema.get("json", schema)


def nodes(schema, level=0):
    if not isinstance(schema, dict):
        return
    yield schema, level
    for key in ("items", "additionalProperties"):
        yield from nodes(schema.get(key), level + 1)
    for child in schema.get("properties", {}).values():
        yield from nodes(child, level + 1)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for child in schema.get(key, []):
            yield from nodes(child, level)
    for child in [schema.get("not"), *schema.get("$defs", {}).values()]:
        yield from nodes(child, level)


def assert_legal(definition, dialect):
    name, description, root = parts(definition)
    json.dumps(definition, allow_nan=False)
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name)
    assert description
    assert len(description) <= 1024 or not dialect.startswith("openai")
    jsonschema_rs.meta.validate(root)
    assert root["type"] == "object"
    assert not root.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", key) for key in root["properties"])
    for node, _ in nodes(root):
        assert not node.keys() & OUR_KEYWORDS
        assert "items" in node or "array" not in node.get("type", "")
        assert "$ref" not in node or node["$ref"].removeprefix("#/$defs/") in root["$defs"]
        assert "maxItems" not in node or dialect != "gemini"
    for example in definition.get("input_examples", []):
        Draft202012Validator(root).validate(example)
    if definition.get("function", {}).get("strict"):
        assert_strict(root)


def assert_strict(root):
    for node, level in nodes(root):
        assert level <= 10
        assert node.keys() <= STRICT_KEYWORDS
        assert len(node.keys() & {"type", "anyOf", "$ref"}) == 1
        assert "$ref" not in node or len(node) == 1
        assert node.get("format", "date") in STRICT_FORMATS
        if "object" in node.get("type", "") or "properties" in node:
            assert node["additionalProperties"] is False
            assert node["required"] == list(node["properties"])
    names = [name for node, _ in nodes(root) for name in node.get("properties", {})]
    values = [value for node, _ in nodes(root) for value in node.get("enum", [])]
    assert len(names) <= 5000
    assert len(values) <= 1000
    assert sum(len(str(text)) for text in names + values) <= 120_000
