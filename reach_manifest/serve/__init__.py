"""Serve a toolbox over the Model Context Protocol. This needs the `mcp` extra."""

from importlib.util import find_spec

if find_spec("mcp") is None:
    raise ImportError(
        "Serving over MCP needs the `mcp` extra. In the folder of reach-manifest's source, run: "
        'pip install ".[mcp]"'
    )

from reach_manifest.serve.auth import KnownClients, SetupError, SignIn
from reach_manifest.serve.http import asgi_app, run_http
from reach_manifest.serve.server import McpServer
from reach_manifest.serve.stdio import run_stdio

__all__ = ["KnownClients", "McpServer", "SetupError", "SignIn", "asgi_app", "run_http", "run_stdio"]
