"""Small documents, built in a line or two."""

import re

from reach_manifest.documents import from_data
from reach_manifest.importers import convert

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
SERVER = "https://api.example.com"


def spec(paths, *, schemas=None, version="3.0.3", **more):
    head = {"openapi": version, "info": {"title": "Mill", "version": "1"}}
    document = head | {"servers": [{"url": SERVER}], "paths": paths} | more
    if schemas:
        document["components"] = more.get("components", {}) | {"schemas": schemas}
    return document


def one(route="POST /grain", *, schemas=None, version="3.0.3", **operation):
    """A document whose one tool is named `act`."""
    method, path = route.split(" ", 1)
    responses = {"200": {"description": "Done."}}
    item = {method.lower(): {"operationId": "act", "responses": responses} | operation}
    return spec({path: item}, schemas=schemas, version=version)


def swagger(route, *parameters, **operation):
    document = one(route, parameters=list(parameters), **operation)
    del document["openapi"], document["servers"]
    return {"swagger": "2.0", "host": "api.example.com"} | document


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def obj(*required, **properties):
    schema = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema


def array(items):
    return {"type": "array", "items": items}


def param(name, where="query", schema=TEXT, **more):
    return {"name": name, "in": where, "schema": schema, "required": where == "path"} | more


def body(schema, media="application/json", **more):
    return {"required": True, "content": {media: {"schema": schema} | more}}


def converted(document, **options):
    return convert(from_data(document), **options)


def rules(conversion):
    return [diagnostic.rule for diagnostic in conversion.diagnostics]


def every_text(box, name, arguments=None):
    """All that a model reads if it calls a tool, and goes on while the text tells it to."""
    texts = [box.call(name, arguments).text]
    while more := re.search(r"skip_rows=(\d+)", texts[-1]):
        texts.append(box.call(name, (arguments or {}) | {"skip_rows": int(more[1])}).text)
        assert len(texts) < 200
    return "\n".join(texts)
