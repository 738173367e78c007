"""Turn an HTTP API into tools that a language model calls correctly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reach_manifest.agent import Agent, ScriptedModel
    from reach_manifest.catalog import Catalog
    from reach_manifest.core.caller import Caller
    from reach_manifest.core.config import Limits
    from reach_manifest.core.diagnostics import Diagnostic, ManifestError
    from reach_manifest.core.result import Call, Failure, Repair, Result
    from reach_manifest.core.tool import Param, Tool
    from reach_manifest.manifest.functions import Context
    from reach_manifest.toolbox import Toolbox

__all__ = [
    "Agent",
    "Call",
    "Caller",
    "Catalog",
    "Context",
    "Diagnostic",
    "Failure",
    "Limits",
    "ManifestError",
    "Param",
    "Repair",
    "Result",
    "ScriptedModel",
    "Tool",
    "Toolbox",
]

# Each name is imported on first use, so that `reach-manifest --help` loads none of them.
_HOMES = {
    "Agent": "agent",
    "Call": "core.result",
    "Caller": "core.caller",
    "Catalog": "catalog",
    "Context": "manifest.functions",
    "Diagnostic": "core.diagnostics",
    "Failure": "core.result",
    "Limits": "core.config",
    "ManifestError": "core.diagnostics",
    "Param": "core.tool",
    "Repair": "core.result",
    "Result": "core.result",
    "ScriptedModel": "agent",
    "Tool": "core.tool",
    "Toolbox": "toolbox",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
