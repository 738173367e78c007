"""A toolbox with one tool, to try arguments on."""

from datetime import UTC, datetime

from reach_manifest import Toolbox

REFUSED = object()


def toolbox(params, *, schemas=None, http="POST /", **options):
    manifest = {
        "reach": 1,
        "name": "probe",
        "base_url": "http://127.0.0.1:9",
        "timezone": "UTC",
        "schemas": schemas or {},
        "tools": {"find_orders": {"description": "Probe.", "http": http, "params": params}},
    }
    return Toolbox.load(manifest, clock=lambda: datetime(2027, 1, 6, 10, tzinfo=UTC), **options)


def check(params, arguments, **options):
    return toolbox(params, **options).check("find_orders", arguments)


def read(schema, given, **options):
    """What one argument becomes."""
    result = check({"x": schema}, {"x": given}, **options)
    if result.ok:
        return result.arguments["x"]
    assert result.error.kind == "invalid_arguments"
    return REFUSED
