"""The lint rules on defaults, units and rates."""

import pytest

from reach_manifest.authoring.lint import lint

MOMENT = {"type": "string", "format": "date-time", "description": "The first moment."}
RATE = {"type": "number", "description": "The yearly interest rate."}


@pytest.mark.parametrize(
    ("name", "param", "rule"),
    [
        ("since", MOMENT | {"default": "1 hour ago"}, None),
        ("since", MOMENT | {"default": "last week"}, None),
        ("moment", MOMENT | {"default": "last week"}, "invalid-default"),
        ("since", MOMENT | {"default": "soon"}, "invalid-default"),
        ("since", MOMENT | {"default": "latest", "inferred": True}, None),
        (
            "filter",
            {"type": "object", "description": "A filter."}
            | {"properties": {"since": MOMENT | {"wire_format": "unix"}}},
            "idle-keyword",
        ),
        ("price", {"type": "integer", "unit": "USD cent"}, None),
        ("price", {"type": "integer", "unit": "ABC cent"}, "unknown-unit"),
        ("rate", RATE, "missing-scale"),
        ("rate", RATE | {"description": "年利率。"}, "missing-scale"),
        ("rate", RATE | {"unit": "percent"}, None),
        ("rate", RATE | {"maximum": 1}, None),
        ("rate", RATE | {"description": "The interest rate, such as 0.05."}, None),
        ("frame_rate", RATE | {"description": "Frames a second."}, None),
    ],
)
def test_a_parameter_has_its_finding(name, param, rule):
    tool = {"description": "List the loans.", "http": "GET /loans", "params": {name: param}}
    manifest = {"reach": 1, "name": "bank", "base_url": "https://bank.example.com"}
    found = lint([manifest | {"tools": {"list_loans": tool}}]).diagnostics
    assert [diagnostic.rule for diagnostic in found] == ([rule] if rule else [])
