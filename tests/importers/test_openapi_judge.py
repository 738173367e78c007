"""openapi-core reads our requests as a server would, and must find the arguments that we gave."""

import random
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, unquote

import pytest
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest
from werkzeug.datastructures import ImmutableMultiDict

from reach_manifest import Toolbox
from tests.importers.specs import INTEGER, TEXT, array, body, obj, one, param, ref

SCALARS = [TEXT, INTEGER, {"type": "boolean"}, {"type": "number"}, TEXT | {"enum": ["a b", "no"]}]
# What openapi-core can read back: it splits a value after decoding it, at `%20` for a space.
STYLES = {
    "path": [
        ("simple", False),
        ("simple", True),
        ("label", True),
        ("matrix", False),
        ("matrix", True),
    ],
    "query": [("form", False), ("form", True), ("pipeDelimited", False)],
    "header": [("simple", False), ("simple", True)],
    "cookie": [("form", False)],
}
ANY_TEXT, SAFE_TEXT = 'aZ0 &=+%/?#,;|"\\é燕🌾', "aZ0_-"
SHARED = {"Tree": obj("leaf", leaf=TEXT, twigs=array(ref("Tree")))}


def some_schema(rng, depth):
    def nested():
        return some_schema(rng, depth - 1)

    shapes = [
        lambda: rng.choice(SCALARS),
        lambda: rng.choice(SCALARS[:4]) | {"nullable": True},
        lambda: ref("Tree"),
        lambda: array(nested()),
        lambda: obj("a", a=nested(), b=nested(), id=TEXT | {"readOnly": True}),
        lambda: {"type": "object", "additionalProperties": nested()},
        lambda: {"allOf": [obj("a", a=nested()), obj("c", c=nested())]},
        lambda: {"oneOf": [INTEGER, array(nested())]},
    ]
    return rng.choice(shapes if depth else shapes[:3])()


def some_value(rng, schema, letters=ANY_TEXT):
    def nested(inner):
        return some_value(rng, inner, letters)

    match schema:
        case {"nullable": True} if rng.random() < 0.3:
            return None
        case {"$ref": _}:
            return nested(SHARED["Tree"]) if rng.random() < 0.5 else {"leaf": "end"}
        case {"allOf": parts}:
            return {key: value for part in parts for key, value in nested(part).items()}
        case {"oneOf": branches}:
            return nested(rng.choice(branches))
        case {"enum": values}:
            return rng.choice(values)
        case {"items": items}:
            return [nested(items) for _ in range(rng.randint(1, 3))]
        case {"additionalProperties": values}:
            return {nested(TEXT): nested(values)}
        case {"properties": fields}:
            return {
                name: nested(field)
                for name, field in fields.items()
                if name in schema["required"] or ("readOnly" not in field and rng.random() < 0.6)
            }
    return {
        "string": "".join(rng.choices(letters, k=rng.randint(1, 6))),
        "integer": rng.choice([0, -7, 2**53 + 1]),
        "number": rng.choice([0.5, -12.25]),
        "boolean": rng.random() < 0.5,
    }[schema["type"]]


def some_parameter(rng, where):
    style, explode = rng.choice(STYLES[where])
    scalar = rng.choice(SCALARS[:3])
    schema = rng.choice(
        [array(scalar), obj("k", "m", k=scalar, m=INTEGER), scalar][
            : 2 if "Delimited" in style else 3
        ]
    )
    if where == "query" and "properties" in schema:
        style, explode = "deepObject", True
    if where == "cookie":
        schema = scalar
    is_free = where == "query" and (explode or schema is scalar)
    value = some_value(rng, schema, ANY_TEXT if is_free else SAFE_TEXT)
    return param(f"in{where}", where, schema, style=style, explode=explode, required=True), value


def some_body(rng):
    if rng.random() < 0.6:
        return body(obj("x", x=some_schema(rng, 3), y=some_schema(rng, 2)))
    media = rng.choice(["application/x-www-form-urlencoded", "multipart/form-data"])
    scalar = TEXT if "multipart" in media else rng.choice(SCALARS)  # it leaves a part as text
    return body(obj("x", "y", x=scalar, y=array(scalar)), media)


@pytest.mark.parametrize("seed", range(120))
def test_openapi_core_reads_back_what_was_given(api, seed):
    rng = random.Random(seed)
    parameters = [some_parameter(rng, where) for where in STYLES]
    request_body = some_body(rng)
    (media,) = request_body["content"].values()
    given, fields = {p["name"]: value for p, value in parameters}, some_value(rng, media["schema"])
    declared = [parameter for parameter, _ in parameters]
    document = one(
        "POST /sacks/{inpath}", parameters=declared, requestBody=request_body, schemas=SHARED
    )
    document["servers"] = [{"url": api.url}]

    with Toolbox.load(document, approve=True) as box:
        result = box.call("act", given | fields)
    assert (result.ok, result.repairs) == (True, ()), result.text

    (seen,) = api.seen
    # It looks a path value up by its name in a URI template, as a web framework would give it.
    in_path = {
        f"{sign}inpath{star}": seen.path.rpartition("/")[2]
        for sign in ("", ".", ";")
        for star in ("", "*")
    }
    request = MockRequest(
        api.url,
        seen.method,
        unquote(seen.path),
        args=ImmutableMultiDict(parse_qsl(seen.target.partition("?")[2], keep_blank_values=True)),
        view_args=in_path,
        headers=dict(seen.headers),
        cookies={name: crumb.value for name, crumb in SimpleCookie(seen.headers["cookie"]).items()},
        data=seen.body,
        content_type=seen.headers["content-type"],
    )
    judged = OpenAPI.from_dict(document, Config(spec_validator_cls=None)).unmarshal_request(request)
    judged.raise_for_errors()
    assert {
        f"in{where}": getattr(judged.parameters, where)[f"in{where}"] for where in STYLES
    } == given
    assert judged.body == fields
