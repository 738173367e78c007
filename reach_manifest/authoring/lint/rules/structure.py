"""Files and structure.

Loading finds the faults in `REPORTED`, so here they are only described. The other rules find what
loads, and would then fail at every call.
"""

import re
from collections.abc import Iterator

from reach_manifest.authoring.lint.rule import Finding, Rule, Subject, listed, rule, with_fallbacks
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.routes import method_meant, split_route
from reach_manifest.core.tool import Builtin, Http, Script

_ADDRESS = re.compile(r"(?i)\s*(https?://[^/\s]|\{[{%]|\$)")  # or what may give one
# As Express, Flask, JavaScript and Jinja spell a placeholder.
_FOREIGN = re.compile(
    r"(?<=[/=]):(\w+)|<(?:\w+:)?(\w+)>|(?<=[/=])\$\{(\w+)\}|\{\{ *(?:args\.)?(\w+) *\}\}"
)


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


@rule(
    "invalid-url",
    "error",
    within="tool",
    example="""
    - base_url: orders.example.com
    + base_url: https://orders.example.com
    """,
)
def invalid_url(subject: Subject) -> Iterator[Finding]:
    """A `base_url` does not start with http:// or https://, so no call can be sent."""
    for path, level in subject.levels():
        url = level.get("base_url")
        if url is not None and not _ADDRESS.match(with_fallbacks(url)):
            message = "A server's address starts with https:// or http://."
            yield Finding((*path, "base_url"), message)


@rule(
    "foreign-placeholder",
    "error",
    within="tools",
    example="""
      get_order:
        description: Get one order with its items.
    -   http: GET /orders/:id
    +   http: GET /orders/{id}
        params:
          id: {type: integer, description: The order's number.}
    """,
)
def foreign_placeholder(subject: Subject) -> Iterator[Finding]:
    """A route names a parameter in another framework's way, so the wrong path would be called."""
    for key, tool in subject.tools.items():
        for found in _FOREIGN.finditer(tool.route or ""):
            name = "".join(found.groups(""))
            if any(name in (param.name, param.wire) for param in tool.params.values()):
                message = f"`{found[0]}` is not a placeholder here. Write {{{name}}}."
                yield Finding(subject.at(key, "http"), message, quote=found[0])


@rule(
    "doubled-prefix",
    "warning",
    within="tools",
    example="""
      list_orders:
        description: List the newest orders.
        base_url: https://shop.example.com/v1
    -   http: GET /v1/orders
    +   http: GET /orders
    """,
)
def doubled_prefix(subject: Subject) -> Iterator[Finding]:
    """A route repeats the path of `base_url`, or a bearer token the word Bearer."""
    for key, tool in subject.tools.items():
        if isinstance(http := tool.action, Http):
            base = re.sub("^(.*?://)?[^/]*", "", with_fallbacks(http.base_url or "")).rstrip("/")
            if base and f"{http.path}/".startswith(f"{base}/"):
                message = f"This calls {base}{http.path}. `base_url` already ends in {base}."
                yield Finding(subject.at(key, "http"), message)
    for path, level in subject.levels():
        for place, credential in listed((*path, "auth"), level.get("auth")):
            if credential["type"] == "bearer" and re.match("(?i)bearer ", credential["token"]):
                yield Finding((*place, "token"), "`Bearer` is added for you. Give only the token.")


@rule(
    "nothing-to-search",
    "error",
    within="tools",
    example="""
      search_knowledge:
        builtin: search_knowledge
    +   allow: {read: [.]}
    """,
)
def nothing_to_search(subject: Subject) -> Iterator[Finding]:
    """`search_knowledge` has no `allow.read`. If the folders are only not there yet, a warning."""
    for key, tool in subject.tools.items():
        if tool.action != Builtin("search_knowledge"):
            continue
        if not tool.allow.read:
            message = "Name the folders to search, as in `allow: {read: [./docs]}`."
            yield Finding(subject.at(key, "builtin"), message)
        elif not any(folder.exists() for folder in tool.allow.read):
            message = f"There is no {tool.allow.read[0]}. Paths start at the manifest's folder."
            yield Finding(subject.at(key, "allow", "read"), message, severity="warning")


@rule(
    "unknown-function",
    "error",
    within="tools",
    example="""
      build_report:
        description: Build the week's sales report.
    -   python: reports:biuld
    +   python: reports:build
    """,
)
def unknown_function(subject: Subject) -> Iterator[Finding]:
    """The module of a `python` tool does not mention its function. The module is not run."""
    for key, tool in subject.tools.items():
        if not isinstance(script := tool.action, Script):
            continue
        file = subject.manifest.folder / f"{script.module.replace('.', '/')}.py"
        code = file.read_text("utf-8", "replace") if file.is_file() else None
        if code is not None and not re.search(rf"\b{script.function}\b|import \*", code):
            advice = did_you_mean(script.function, re.findall(r"\bdef (\w+)", code))
            message = f"{file.name} has no `{script.function}`.{advice}"
            yield Finding(subject.at(key, "python"), message, quote=script.function)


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
