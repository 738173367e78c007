import json
import re

import pytest

from reach_manifest import Toolbox
from reach_manifest.providers import DIALECTS

MANIFEST = r"""
reach: 1
name: shop
base_url: http://127.0.0.1:9
tools:
  get_weather:
    description: "查询天气。\e[2J"
    http: GET /weather
  cancel_order:
    description: Cancel an order.
    http: DELETE /orders/{id}
    params:
      id: {type: string, maxLength: 6, description: The order's id.}
      shop: {value: private-value}
"""


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.yaml"
    path.write_text(MANIFEST, encoding="utf-8")
    return path


@pytest.mark.parametrize("dialect", DIALECTS)
def test_compile_prints_the_definitions_and_warns_apart(cli, shop, dialect):
    done = cli("compile", shop, "--for", dialect)
    assert json.loads(done.stdout) == Toolbox.load(shop).schemas(dialect)
    assert ("[constraint-moved]" in done.stderr) == (dialect == "openai-strict")


def test_an_unknown_dialect_is_wrong_usage(cli, shop):
    done = cli("compile", shop, "--for", "claude")
    assert done.exit_code == 2
    assert "anthropic" in done.stderr
    assert "bedrock" in cli("compile", "--help").stdout


def test_list_shows_effects_and_costs_as_plain_text(cli, shop):
    done = cli("list", shop)
    assert re.search(r"cancel_order +destructive +\d+ +Cancel an order\.", done.stdout)
    assert "查询天气。\\u001b[2J" in done.stdout
    assert "2 of 2 tools" in done.stderr


def test_list_searches(cli, shop):
    _, row = cli("list", shop, "明天", "天气").stdout.splitlines()
    assert row.startswith("get_weather")
    missed = cli("list", shop, "zebra")
    assert (missed.exit_code, missed.stdout) == (1, "")


def test_list_shows_one_tool_in_full(cli, shop):
    shown = cli("list", shop, "cancel_order").stdout
    for part in ("DELETE /orders/{id}", "destructive, needs approval", "The order's id."):
        assert part in shown
    assert "private-value" not in shown
