"""Files and structure.

Loading reports all but `unknown-method`, so here they are only described.
"""

from collections.abc import Iterator

from reach_manifest.authoring.lint.rule import Finding, Rule, Subject, rule
from reach_manifest.core.routes import method_meant, split_route


@rule(
    "unknown-method",
    "error",
    within="tools",
    example="""
      list_orders:
        description: List the newest orders.
    -   http: GTE /orders
    +   http: GET /orders
    """,
)
def unknown_method(subject: Subject) -> Iterator[Finding]:
    """A route's method is a misspelling of a common one. Others, such as PROPFIND, are allowed."""
    for key, tool in subject.tools.items():
        method, _ = split_route(tool.route or "")
        if meant := method_meant(method):
            message = f"`{method}` is not an HTTP method. Did you mean `{meant}`?"
            yield Finding(subject.at(key, "http"), message)


REPORTED = (
    Rule(
        "unreadable",
        "error",
        "A source cannot be opened or downloaded, or a folder holds no manifest.",
        "file",
        """
        + # shop.yaml, which was not there
        + reach: 1
        + name: shop
        """,
    ),
    Rule(
        "too-large",
        "error",
        "A file is past the limit on bytes, nodes or depth.",
        "file",
        f"""
        - {{"reach": 1, "name": "shop", "description": {"[" * 201}{"]" * 201}}}
        + {{"reach": 1, "name": "shop", "description": "Orders of the shop."}}
        """,
    ),
    Rule(
        "syntax",
        "error",
        "The file is not valid YAML or JSON.",
        "manifest",
        """
        - description: Orders: paid and shipped
        + description: "Orders: paid and shipped"
        """,
    ),
    Rule(
        "duplicate-key",
        "error",
        "A key is given twice, and the first value would be lost. In a document, a warning.",
        "tool",
        """
          timeout: 10
        - timeout: 20
        """,
    ),
    Rule(
        "unknown-key",
        "error",
        "A key is neither the format's nor a JSON Schema keyword.",
        "params",
        """
        - note: {type: string, description: Words in the order's note., maxLenght: 80}
        + note: {type: string, description: Words in the order's note., maxLength: 80}
        """,
    ),
    Rule(
        "missing-key",
        "error",
        "A key that is needed is not there.",
        "tools",
        """
          list_orders:
            description: List the newest orders.
        +   http: GET /orders
        """,
    ),
    Rule(
        "invalid-value",
        "error",
        "A value has the wrong type or form.",
        "tool",
        """
        - effect: reads
        + effect: read
        """,
    ),
    Rule(
        "conflicting-keys",
        "error",
        "Two keys cannot be used together.",
        "tool",
        """
          summary: "{{ data | length }} orders"
        - template: table.j2
        """,
    ),
    Rule(
        "illegal-name",
        "error",
        "Some provider would reject the name of a tool or a parameter.",
        "params",
        """
        - weight[lte]: {type: number, unit: kg}
        + max_weight: {type: number, unit: kg, wire: "weight[lte]"}
        """,
    ),
    Rule(
        "route-params",
        "error",
        "A route and its parameters disagree.",
        "tools",
        """
          get_order:
            description: Get one order with its items.
        -   http: GET /orders/{orderid}
        +   http: GET /orders/{order_id}
            params:
              order_id: {type: integer, description: The order's number.}
        """,
    ),
    Rule(
        "unknown-schema",
        "error",
        "A `$ref` names nothing under `schemas`.",
        "manifest",
        """
          schemas:
            Sku: {type: string}
        -   Skus: {type: array, items: {$ref: "#/components/schemas/Sku"}}
        +   Skus: {type: array, items: {$ref: "#/schemas/Sku"}}
        """,
    ),
    Rule(
        "unknown-timezone",
        "error",
        "`timezone` is not an IANA zone.",
        "manifest",
        """
        - timezone: Asia/Shangai
        + timezone: Asia/Shanghai
        """,
    ),
    Rule(
        "missing-file",
        "error",
        "A `template`, a `python` module or a linked document is not there.",
        "tool",
        """
        - template: tabel.j2
        + template: table.j2
        """,
    ),
    Rule(
        "unknown-step",
        "error",
        "A step calls a tool that does not exist.",
        "tools",
        """
          calculate: {builtin: calculate}
          get_week_length:
            description: Get the number of hours in a week.
            steps:
        -     hours: {call: calculator, args: {expression: 7 * 24}}
        +     hours: {call: calculate, args: {expression: 7 * 24}}
        """,
    ),
    Rule(
        "cyclic-steps",
        "error",
        "Steps lead back to their own tool.",
        "tools",
        """
          calculate: {builtin: calculate}
          get_week_length:
            description: Get the number of hours in a week.
            steps:
        -     hours: {call: get_week_length}
        +     hours: {call: calculate, args: {expression: 7 * 24}}
        """,
    ),
    Rule(
        "name-clash",
        "error",
        "Two tools have one name. Rename one, or give a manifest a `prefix`.",
        "manifest",
        """
          openapi: openapi.yaml
          tools:
        -   listOrders: {http: GET /returns, description: List the open returns.}
        +   listReturns: {http: GET /returns, description: List the open returns.}
        """,
    ),
    Rule(
        "orphaned-edit",
        "error",
        "An edit, or `only_params`, names a tool or a parameter that is not there.",
        "manifest",
        """
          openapi: openapi.yaml
          tools:
        -   list_orders: {operation: getOrders}
        +   list_orders: {operation: listOrders}
        """,
    ),
    Rule(
        "base-url",
        "error",
        "It is not settled which server gets the requests. Without credentials, a warning.",
        "file",
        """
          reach: 1
          name: shop
          openapi: openapi.yaml
          auth: {type: bearer, token: "${SHOP_TOKEN}"}
        + base_url: https://shop.example.com
        """,
    ),
    Rule(
        "unused-pattern",
        "warning",
        "A pattern in `include` or `exclude` matches no tool.",
        "manifest",
        """
          openapi: openapi.yaml
        - include: [GET /order]
        + include: [GET /orders]
        """,
    ),
    Rule(
        "unknown-rule",
        "warning",
        "A comment silences a rule that does not exist.",
        "manifest",
        """
        - # reach-manifest: ignore-file vague-names
        + # reach-manifest: ignore-file vague-name
        """,
    ),
)
