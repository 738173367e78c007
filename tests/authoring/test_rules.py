import copy
import random
from pathlib import Path

import pytest

from reach_manifest import documents
from reach_manifest.authoring.lint import RULES, lint, reference
from reach_manifest.authoring.lint.rules.values import EVERYDAY_UNITS
from reach_manifest.repair.units import is_unit

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "reach_manifest"
TEXT = {"type": "string", "description": "Some words."}
NUMBER = {"type": "number", "description": "A number."}
LOGIN = {"type": "login", "http": "POST /login", "token": "{{ data.token }}"}
BEARER = {"type": "bearer", "token": "${TOKEN}"}


def rules_for(tool=None, name="list_orders", others=None, **keys):
    entry = {"description": "List the newest orders.", "http": "GET /orders"} | (tool or {})
    entry = {key: value for key, value in entry.items() if value is not None}
    manifest = {"reach": 1, "name": "shop", "base_url": "https://shop.example.com"}
    found = lint([manifest | keys | {"tools": {name: entry} | (others or {})}]).diagnostics
    return " ".join(sorted(diagnostic.rule for diagnostic in found))


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_each_rule_has_a_failing_and_a_passing_example(rule):
    found = [d for d in reference.findings_in(rule.failing) if d.rule == rule.name]
    assert {diagnostic.severity for diagnostic in found} == {rule.severity}
    assert reference.findings_in(rule.passing) == []


def test_the_reference_page_is_current():
    regenerate = "python -m reach_manifest.authoring.lint.reference docs/rules.md"
    assert (ROOT / "docs/rules.md").read_text("utf-8") == reference.page(), regenerate


def test_the_units_that_skip_pint_are_units():
    assert [unit for unit in EVERYDAY_UNITS if not is_unit(unit)] == []


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("geotag_photo", "Geotag a photo.", ""),
        ("unstar_repo", "Take the star off a repository.", ""),
        ("chaxun_dingdan", "查询订单。", ""),
        ("weather", "Weather for a city.", "name-without-verb"),
        ("issueListIssues", "List a repository's issues.", "name-without-verb"),
        ("preheat_oven", "Start heating the oven.", ""),
        ("anonymize_user", "Take the name off an account.", ""),
        ("查询订单", "查询订单。", "illegal-name"),
        ("tool1", "List the newest orders.", "vague-name"),
        ("search", "Search the orders.", "vague-name"),
        ("list_orders", "TODO", "missing-description"),
        ("list_orders", "List orders, e.g. Tea. See api.v2.com. It costs 1.5 U.S. Dollars.", ""),
        ("list_orders", "List them. Newest first. Thirty a page. Fast.", "long-description"),
        ("list_orders", "列出订单。最新的在前。不要用于退货。", ""),
        ("list_orders", "查询已支付订单的退款状态和取消原因。", ""),
        ("list_orders", "可以查询、创建、修改和删除订单。", "unbounded-description"),
        ("list_orders", "可以查询、创建、修改和删除订单。不要用于退货。", ""),
        ("list_orders", "Get the status, total, buyer and address of orders.", ""),
        ("list_orders", "Create, update, list or delete orders.", "unbounded-description"),
        ("list_orders", "Use it to find, track, pay or cancel orders.", "unbounded-description"),
        ("list_orders", "Find orders, pay bills, add tags and ship it.", "unbounded-description"),
        ("list_orders", "Get each order's price, tag, link and comment.", ""),
        ("list_orders", "Search issues or pull requests. To browse, use github_list_issues.", ""),
        ("list_orders", "Find, track, pay or cancel orders. For returns, use list_returns.", ""),
    ],
)
def test_names_and_descriptions(name, description, expected):
    assert rules_for({"description": description}, name) == expected


@pytest.mark.parametrize(
    ("name", "route", "offer"),
    [
        ("removeUsingDELETE_1", "DELETE /api/v1/sacks", "delete_sack"),
        ("read_flow_runs_flow_runs_filter_post", "POST /flow_runs/filter", "read_flow_runs"),
        ("SacksController_findAll", "GET /mills/sacks", "list_mill_sacks"),
        ("get_" + "very_long_" * 5, "POST /user/updateName", "update_user_name"),
    ],
)
def test_a_short_name_is_offered(name, route, offer):
    manifest = {"reach": 1, "name": "mill", "tools": {name: {"http": route}}}
    [found] = [each for each in lint([manifest]).diagnostics if each.rule == "unwieldy-name"]
    assert f"Rename it `{offer}`." in found.message


@pytest.mark.parametrize(
    ("routes", "advised"),
    [
        ({"repoListTags": "GET /a", "repoMergePull": "POST /b"}, []),
        ({"repoTags": "GET /a", "repoInbox": "POST /b"}, ["get_repo_tags", "create_repo_inbox"]),
        ({"avatar": "DELETE /a", "topicSearch": "POST /b"}, ["delete_avatar", "search_topic"]),
    ],
)
def test_the_verb_that_is_advised(routes, advised):
    tools = {name: {"http": route} for name, route in routes.items()}
    found = lint([{"reach": 1, "name": "a", "tools": tools}]).diagnostics
    names = [d.message.split("`")[-2] for d in found if d.rule == "name-without-verb"]
    assert sorted(names) == sorted(advised)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{% if args.title %}{{ args.title }}{% endif %}", ""),
        ("{{ args.title | default('') }} {{ 1 if args['n'] is defined }}", ""),
        ("{% if data %}{{ args.title }}{% endif %}", "unknown-field"),
    ],
)
def test_a_template_may_test_for_an_argument(tmp_path, text, expected):
    (tmp_path / "a.j2").write_text(text)
    assert rules_for({"template": str(tmp_path / "a.j2")}) == expected
    assert "unknown-field" in rules_for({"summary": text})  # its own, so a misspelling


def test_a_tools_own_fail_when_hides_no_fault_in_the_shared_one():
    own, shared = {"if": "{{ data.code }}"}, {"if": "data.error"}
    assert rules_for({"fail_when": own}, defaults={"fail_when": [shared]}) == "not-an-expression"


def test_a_read_that_is_named_like_a_deletion():
    assert rules_for(name="delete_orders") == "unguarded-destructive"
    assert rules_for({"effect": "read"}, name="remove_accents") == ""


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("/orders/<int:id>", "foreign-placeholder"),
        ("/orders/${id}", "foreign-placeholder"),
        ("/orders/{{id}}", "foreign-placeholder"),
        ("/orders?order=:id", "foreign-placeholder"),
        ("/orders/{id}:id", ""),
        ("/orders/:batch", ""),
    ],
)
def test_placeholders(route, expected):
    assert rules_for({"http": f"GET {route}", "params": {"id": NUMBER}}) == expected


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("获取最新的订单。", "confusable-tools"),
        ("获取最新的退货单。", ""),
    ],
)
def test_chinese_descriptions_that_mean_the_same(description, expected):
    other = {"list_returns": {"http": "GET /returns", "description": description}}
    assert rules_for({"description": "查询最新订单"}, others=other) == expected


@pytest.mark.parametrize(
    ("name", "param", "expected"),
    [
        ("max_weight", {"type": "number", "unit": "kg"}, ""),
        ("timeout_ms", NUMBER, ""),
        ("timeout", NUMBER | {"description": "超时（秒）"}, ""),
        ("wait", NUMBER | {"description": "超时"}, "missing-unit"),
        ("temperature", NUMBER | {"maximum": 2}, ""),
        ("start", TEXT | {"description": "开始日期"}, "missing-format"),
        ("createdAt", TEXT, "missing-format"),
        ("update", TEXT, ""),
        ("limit", NUMBER | {"description": "At most 100."}, ""),
        ("cron", TEXT, "missing-example"),
        ("cron", TEXT | {"description": "例如 0 9 * * *"}, ""),
        ("status", NUMBER | {"enum": [1, 2], "description": "1表示已支付，2表示已发货"}, ""),
        ("stars", NUMBER | {"enum": [1, 2, 3]}, ""),
        ("lang", TEXT | {"enum": ["en", "zh"]}, ""),
        ("cabin", TEXT | {"enum": ["Y", "C", "F"]}, "cryptic-enum"),
        ("cabins", TEXT | {"type": "array", "items": {"enum": ["Y", "C"]}}, "cryptic-enum"),
        (
            "tags",
            TEXT | {"type": "array", "items": {"enum": ["new"]}, "aliases": {"新": "new"}},
            "",
        ),
        ("size", NUMBER | {"minimum": 5, "maximum": 1}, "impossible-schema"),
        ("note", TEXT | {"default": None}, ""),
        ("price", NUMBER | {"unit": "CNY"}, ""),
        ("force", NUMBER | {"unit": "newton"}, ""),
        ("day", TEXT | {"wire_format": "unix"}, "invalid-wire-format"),
        ("day", TEXT | {"format": "date", "wire_format": "%Y-%M-%d"}, "invalid-wire-format"),
        ("day", TEXT | {"format": "date-time", "wire_format": "%Y%m%d%H%M"}, ""),
        ("day", TEXT | {"format": "datetime"}, "idle-keyword"),
        ("id", TEXT | {"type": ["string", "integer"], "minimum": 1}, ""),
        ("id", TEXT | {"type": "int"}, "invalid-value"),
        ("tags", TEXT | {"type": "array"}, "missing-type"),
        ("query", {"value": "query($ID: ID!) { node(id: $ID) }"}, ""),
        ("page_token", TEXT, ""),
        ("key", {"value": "colour"}, ""),
        ("project_key", {"value": "SHOP2027"}, ""),
        ("key", {"value": "a1b2c3d4e5f6a7b8"}, "secret-in-file"),
        ("apikey", {"value": "abcdef"}, "secret-in-file"),
        ("note", {"value": "ghp_" + "a" * 36}, "secret-in-file"),
        ("cents", {"value": "{{ args.dollars * 100 }}"}, "unknown-field"),
        ("cents", {"value": "{{ data.total }}"}, "invalid-template"),
        ("user", TEXT | {"default": "{{ context.user }}"}, "not-expanded"),
    ],
)
def test_parameters(name, param, expected):
    assert rules_for({"params": {name: param}}) == expected


def test_a_sample_that_only_breaks_a_bound_is_a_warning():
    param = NUMBER | {"minimum": 1, "server_default": 0}
    tool = {"http": "GET /", "description": "List some.", "params": {"page": param}}
    manifest = {"reach": 1, "name": "a", "base_url": "https://a.test", "tools": {"list_a1s": tool}}
    found = [d.severity for d in lint([manifest]).diagnostics if d.rule == "invalid-sample"]
    assert found == ["warning"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"auth": BEARER | {"token": "{{ context.token or '${TOKEN}' }}"}}, ""),
        ({"auth": BEARER | {"token": "${TOKEN:-}"}}, ""),
        ({"auth": BEARER | {"token": "${T:-abc}"}}, "secret-in-file"),
        ({"auth": BEARER | {"token": "$TOKEN"}}, "invalid-variable"),
        ({"auth": BEARER | {"token": "${S3_TOKEN"}}, "invalid-variable"),
        ({"auth": BEARER | {"token": "Bearer ${TOKEN}"}}, "doubled-prefix"),
        ({"headers": {"X-Shop": "${SHOP:main}"}}, "invalid-variable"),
        ({"headers": {"X-Price": "$${PRICE} or $5"}}, ""),
        ({"base_url": "$SHOP_URL/api"}, "invalid-variable"),
        ({"base_url": "${URL}/orders/"}, "doubled-prefix"),
        ({"base_url": "https://orders/order"}, ""),
        ({"auth": {"type": "basic", "username": "${KEY}", "password": "X"}}, ""),
        ({"auth": [{"type": "basic", "username": "me", "password": "pw"}]}, "secret-in-file"),
        ({"auth": LOGIN | {"params": {"id": "me", "secret": "${S}"}, "expires_in": "60"}}, ""),
        ({"auth": LOGIN | {"params": {"corpsecret": "abc"}}}, "secret-in-file"),
        ({"auth": LOGIN | {"token": "data.token"}}, "not-an-expression"),
        ({"auth": LOGIN | {"http": "POST http://sso.test/login"}}, "plain-http"),
        ({"headers": {"Authorization": "Bearer abc"}}, "secret-in-file"),
        ({"headers": {"X-Api-Version": "2022-11-28"}}, ""),
        ({"base_url": "https://me:pw@shop.test"}, "secret-in-file"),
        ({"base_url": "http://shop.test"}, ""),
        ({"base_url": "http://shop.test", "headers": {"X-A": "${A_KEY}"}}, "plain-http"),
        ({"base_url": "${URL:-http://10.0.0.5}", "auth": BEARER}, "plain-http"),
        ({"base_url": "http://localhost.shop.test", "auth": BEARER}, "plain-http"),
        ({"base_url": "http://localhost:3000", "auth": BEARER}, ""),
        ({"base_url": "http://[::1]:3000", "auth": BEARER}, ""),
        ({"base_url": "${URL}/api", "auth": BEARER}, ""),
        ({"base_url": "https://{{ args.host }}"}, "invalid-template"),
        ({"defaults": {"summary": "{{ args.city or '' }}"}}, ""),
        ({"defaults": {"summary": "{{ args.city }}"}}, "unknown-field"),
    ],
)
def test_credentials_and_servers(keys, expected):
    assert rules_for(**keys) == expected


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"fail_when": [{"if": "{{ data.code }} != 0"}]}, "not-an-expression"),
        ({"fail_when": [{"if": "{{ data.code }}\n", "hint": "Ask."}]}, ""),
        ({"paginate": {"next": "data.next"}}, "not-an-expression"),
        ({"paginate": {"param": "page", "next": "{{ args.page + 1 if data }}"}}, ""),
        ({"summary": "{% for a in data %}{{ a }}"}, "invalid-template"),
        ({"summary": "For ${SHOP}"}, "not-expanded"),
        ({"summary": "Order {data.id}"}, "not-an-expression"),
        ({"summary": "${{data.total}}"}, ""),
        ({"select": "orders[?status==paid]"}, "invalid-select"),
        ({"select": "orders[?status=='paid' && sent < total]"}, ""),
        ({"select": "lenght(orders)"}, "invalid-select"),
        ({"select": "orders[:3] | sort_by(@, &id)"}, ""),
        ({"http": "DELETE /orders", "effect": "read"}, "unguarded-destructive"),
        ({"http": "POST /orders", "approval": "none"}, "reading-post"),
        ({"http": "POST /orders", "effect": "write"}, ""),
        ({"http": "PSOT /orders"}, "unknown-method"),
        ({"http": "PROPFIND /orders"}, ""),
        ({"params": {"n": NUMBER}, "examples": [{"args": {"n": "3"}}]}, "invalid-example"),
        ({"params": {"n": NUMBER | {"optional": True}}, "examples": [{"args": {"n": None}}]}, ""),
        ({"hidden": True, "description": None}, ""),
    ],
)
def test_tools(tool, expected):
    assert rules_for(tool) == expected


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"args": {"count": "{{ steps.first.total }}"}}, ""),
        ({"args": {"count": "3"}}, ""),  # it is repaired, as a model's would be
        ({"args": {"count": "many"}}, "step-arguments"),
        ({}, "step-arguments"),
        ({"args": {"count": "{{ steps.second.total }}"}}, "unknown-field"),
        ({"args": {"count": 1}, "if": "steps.first.total"}, "not-an-expression"),
    ],
)
def test_steps(step, expected):
    called = {"get_stock": {"http": "GET /stock", "hidden": True, "params": {"count": NUMBER}}}
    first = {"call": "get_stock", "args": {"count": 1}}
    steps = {"first": first, "second": {"call": "get_stock"} | step}
    assert rules_for({"http": None, "steps": steps}, others=called) == expected


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_a_document_makes_nothing_be_fetched(api, version):
    schemas = {
        "Far": {"$ref": f"{api.url}/far.json"},
        "Moved": {"$id": f"{api.url}/moved.json", "$schema": f"{api.url}/meta.json", "default": 1},
    }
    for name, schema in schemas.items():
        head = {"openapi": version, "info": {"title": "A", "version": "1"}, "paths": {}}
        found = lint([head | {"components": {"schemas": {name: schema}}}]).diagnostics
        assert [diagnostic.rule for diagnostic in found] == ["no-operations"]
    assert api.seen == []


def test_no_damage_to_a_manifest_stops_the_linter():
    rng = random.Random(8)
    junk = [
        None,
        0,
        "",
        "{{",
        "${",
        "x",
        [],
        {},
        [[]],
        {"a": 1},
        True,
        -1.5,
        {"$ref": "#/schemas/A"},
    ]
    files = [PACKAGE / "authoring/starter.yaml", *sorted((ROOT / "manifests").glob("*.yaml"))]
    sound = [documents.read(file).data for file in files]
    rules = set()
    for _ in range(150):
        holder = manifest = copy.deepcopy(rng.choice(sound))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            key = "tools" if holder is manifest and rng.random() < 0.7 else key
            if not (isinstance(holder[key], dict | list) and holder[key]) or rng.random() < 0.15:
                break
            holder = holder[key]
        holder[key] = rng.choice(junk)
        rules |= {diagnostic.rule for diagnostic in lint([manifest]).diagnostics}
    assert "invalid-value" in rules
    assert rules <= RULES.keys()
