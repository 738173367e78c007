"""Serve a toolbox over the Model Context Protocol. This needs the `mcp` extra."""

from importlib.util import find_spec

from reach_manifest.core.text import needs_extra

# Another extra may have brought `mcp` along, without the rest of what a server needs.
if not (find_spec("mcp") and find_spec("prometheus_client")):
    raise ImportError(needs_extra("Serving over MCP", "mcp"))

from reach_manifest.serve.auth import KnownClients, SetupError, SignIn
from reach_manifest.serve.http import asgi_app, run_http
from reach_manifest.serve.server import McpServer
from reach_manifest.serve.stdio import run_stdio

__all__ = ["KnownClients", "McpServer", "SetupError", "SignIn", "asgi_app", "run_http", "run_stdio"]
