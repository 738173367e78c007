"""OpenAPI documents and Postman collections.

All but `invalid-openapi` are reported by the conversion, so here they are only described.
"""

from collections.abc import Iterator

from reach_manifest.authoring.conformance import Conformance
from reach_manifest.authoring.lint.rule import Finding, Rule, Subject, rule


@rule(
    "invalid-openapi",
    "error",
    within="operation",
    example="""
    - tags: orders
    + tags: [orders]
    """,
)
def invalid_openapi(subject: Subject) -> Iterator[Finding]:
    """openapi-core finds that a 3.x document breaks the standard. Its tools may still work.

    Only a document that is itself a source is judged, and none of its other files is opened.
    """
    manifest = subject.manifest
    if manifest.linked is not manifest.document:
        return
    if not (judge := Conformance(manifest.document)).version:
        return
    try:
        for path, message in judge.document_faults():
            yield Finding(path, f"Not valid OpenAPI: {message}")
    except Exception as error:  # it gives up with whatever error a faulty document leads to
        message = f"openapi-core could not finish: {type(error).__name__}, {error!s:.160}"
        yield Finding((), message, severity="warning")


REPORTED = (
    Rule(
        "not-openapi",
        "error",
        "What should be an OpenAPI document or a Postman collection is something else.",
        "manifest",
        """
        - openapi: shop.yaml
        + openapi: openapi.yaml
        """,
    ),
    Rule(
        "remote-document",
        "warning",
        "A linked document is not fetched, so the manifest's edits are not checked against it.",
        "manifest",
        """
        - openapi: https://shop.example.com/openapi.yaml
        + openapi: openapi.yaml
        """,
    ),
    Rule(
        "no-operations",
        "warning",
        "The document has nothing to call.",
        "document",
        """
        - paths: {}
        + paths:
        +   /orders: {get: {summary: List the orders., responses: {"200": {description: Orders}}}}
        """,
    ),
    Rule(
        "skipped-operation",
        "warning",
        "An operation could not become a tool.",
        "document",
        """
          paths:
        -   /orders: {get: List the orders.}
        +   /orders: {get: {summary: List the orders., responses: {"200": {description: Orders}}}}
        """,
    ),
    Rule(
        "broken-reference",
        "warning",
        "A `$ref` leads nowhere, or out of the document's folder or origin.",
        "operation",
        """
          parameters:
        -   - {name: paid, in: query, description: Only paid., schema: {$ref: ../flag.yaml}}
        +   - {name: paid, in: query, description: Only paid., schema: {type: boolean}}
        """,
    ),
    Rule(
        "invalid-parameter",
        "warning",
        "A parameter has no name, or an `in` or a `style` that cannot be right.",
        "operation",
        """
          parameters:
        -   - {name: paid, in: url, description: Only paid., schema: {type: boolean}}
        +   - {name: paid, in: query, description: Only paid., schema: {type: boolean}}
        """,
    ),
    Rule(
        "undeclared-parameter",
        "warning",
        "A path has a placeholder that no parameter describes, so it is taken for text.",
        "document",
        """
          paths:
            /orders/{id}:
              get: {summary: Get one order., responses: {"200": {description: The order}}}
        +     parameters:
        +       - {name: id, in: path, required: true, description: Its id, schema: {type: string}}
        """,
    ),
    Rule(
        "invalid-schema",
        "warning",
        "A keyword of a schema makes no sense, and is left out.",
        "operation",
        """
          parameters:
        -   - {name: paid, in: query, description: Only paid., schema: {type: yesno}}
        +   - {name: paid, in: query, description: Only paid., schema: {type: boolean}}
        """,
    ),
    Rule(
        "contradicted-format",
        "warning",
        "A date's description or example does not fit its declared `format`.",
        "operation",
        """
          parameters:
            - name: since
              in: query
        -     description: The first day, as dd-MM-yyyy.
        +     description: The first day.
              schema: {type: string, format: date}
        """,
    ),
    Rule(
        "unsupported-auth",
        "warning",
        "A way to sign in, such as digest, is not one that `auth` has. Pass an `httpx.Auth`.",
        "collection",
        """
        - auth: {type: digest}
        + auth: {type: basic}
        """,
    ),
    Rule(
        "ignored-script",
        "warning",
        "A collection's pre-request script is never run, so a signature that it adds is missing.",
        "collection",
        """
        - event: [{listen: prerequest, script: {exec: ["sign()"]}}]
        + event: []
        """,
    ),
)
