"""Compares a ready-made manifest with the service's own OpenAPI document."""

import re

from reach_manifest.authoring.conformance import Conformance
from reach_manifest.authoring.examples import runner
from reach_manifest.core.config import Settings
from reach_manifest.documents import Document
from reach_manifest.shipped import shipped_folder

# The null that Gitea sends and Swagger 2.0 cannot declare.
_NO_FAULT = re.compile(r"assignees`: None ")


def faults(name, document):
    """What the manifest declares, sends or reads that the document does not have."""
    path = shipped_folder("manifests") / f"{name}.yaml"
    _, tools = runner.load([path], "http://127.0.0.1:9/v1", offline=True, infer=False)
    judge = Conformance(Document(name=name, data=document))
    routes = {_shape(route): route for route in document["paths"]}
    for tool in (tool for tool in tools.values() if tool.route):
        method, route = tool.action.method.lower(), routes[_shape(tool.action.path)]
        operation = document["paths"][route][method]
        found = list(_input_faults(tool, operation, document))
        for example in (example for example in tool.examples if "fails" not in example):
            *_, (request, response) = runner.Offline(tools, Settings()).run(tool, example).exchanges
            try:
                place = ("paths", route, method)
                found += judge.exchange_faults(place, request, response, abridged=True)
            except ValueError as error:  # a style such as Stripe's `created[gte]`
                found += [] if "cannot read the style" in str(error) else [str(error)]
            answer = _resolved(operation["responses"][str(response.status_code)], document)
            schema = answer["content"]["application/json"]["schema"]
            found += _unknown_fields(example["response"], [schema], document, "response")
        real = (fault for fault in dict.fromkeys(found) if not _NO_FAULT.search(fault))
        yield from (f"{tool.name}: {fault}" for fault in real)


def _input_faults(tool, operation, document):
    """Examples use only some of the parameters, so each name and enum value is looked up too."""
    declared = [_resolved(param, document) for param in operation.get("parameters", [])]
    query = {"properties": {p["name"]: p.get("schema", {}) for p in declared if p["in"] == "query"}}
    media = _resolved(operation.get("requestBody", {}), document).get("content", {})
    holders = {"query": [query], "body": [kind["schema"] for kind in media.values()]}
    wires = [(param.location, param.wire, param) for param in tool.params.values()]
    if tool.action.paginate and tool.action.paginate.param:
        wires.append(("query", tool.action.paginate.param, None))
    for location, wire, param in wires:
        if location not in holders:
            continue
        schemas = holders[location]
        for key in re.findall(r"\w+", wire):
            schemas = _field(schemas, key, document)
        allowed = [value for form in _forms(schemas, document) for value in form.get("enum", [])]
        if not schemas:
            yield f"no {location} parameter `{wire}`"
        elif allowed and param:
            yield from (f"no {wire}={v}" for v in param.schema.get("enum", []) if v not in allowed)


def _unknown_fields(value, schemas, document, place):
    """openapi-core lets an unknown field pass, but a template that reads one would be wrong."""
    if isinstance(value, list):
        items = [form["items"] for form in _forms(schemas, document) if "items" in form]
        for item in value:
            yield from _unknown_fields(item, items, document, place)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if known := _field(schemas, key, document):
                yield from _unknown_fields(inner, known, document, f"{place}.{key}")
            else:
                yield f"no field `{place}.{key}`"


def _field(schemas, key, document):
    listed = (form.get("properties", {}) for form in _forms(schemas, document))
    return [fields[key] for fields in listed if key in fields]


def _forms(schemas, document):
    """The schemas, and all their branches."""
    for schema in schemas:
        yield (schema := _resolved(schema, document))
        for keyword in ("allOf", "anyOf", "oneOf"):
            yield from _forms(schema.get(keyword, []), document)
        if "items" in schema and "type" not in schema:  # how Slack's document spells a union
            yield from _forms([schema["items"]], document)


def _resolved(node, document):
    if "$ref" not in node:
        return node
    target = document
    for key in node["$ref"].split("/")[1:]:
        target = target[key]
    return _resolved(target, document)


def _shape(route):
    return re.sub(r"\{\w+\}", "{}", route.removeprefix("/v1"))


def from_swagger(document):
    """Swagger 2.0, which openapi-core cannot read, as OpenAPI 3.0. It covers only Gitea's needs."""

    def as_json(holder):
        return {"content": {"application/json": {"schema": holder.get("schema", {})}}}

    paths = {}
    for route, item in document["paths"].items():
        for method, old in item.items():
            new = paths.setdefault(route, {})[method] = {"parameters": [], "responses": {}}
            for param in old.get("parameters", []):
                schema = {key: param[key] for key in ("type", "format", "enum") if key in param}
                about = {key: param[key] for key in ("name", "in", "required") if key in param}
                if param["in"] == "body":
                    new["requestBody"] = as_json(param)
                else:
                    new["parameters"].append(about | {"schema": schema})
            for status, answer in old["responses"].items():
                new["responses"][status] = as_json(_resolved(answer, document))
    return {"openapi": "3.0.3", "paths": paths, "definitions": document["definitions"]}
