"""The `serve` command."""

import gc
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reach_manifest.cli.common import (
    access_option,
    calling_options,
    load_toolbox,
    name_values,
    plain,
    search_options,
    source_options,
    tell,
    tell_warnings,
)

if TYPE_CHECKING:
    from reach_manifest import Toolbox
    from reach_manifest.serve import SignIn

_SIGN_IN = ("issuer", "public_url", "name_claim", "scopes")
_LISTENING = ("host", "port", "hosts", "origins")
_HTTP_ONLY = (*_SIGN_IN, *_LISTENING, "clients_file", "context_headers")
_SERVING = ("code", "read_only", "allow_unasked", "ask_every_write")


@click.command("serve", short_help="Serve the tools over MCP.")
@click.argument("sources", nargs=-1, required=True, type=click.Path(), metavar="SOURCE...")
@click.option(
    "--search",
    type=click.Choice(["auto", "on", "off"]),
    default="auto",
    help="List a few tools that find and call the rest. The default is on above 40 tools.",
)
@click.option("--code", is_flag=True, help="Add run_code, for questions about whole data sets.")
@click.option("--read-only", is_flag=True, help="Leave out every tool that can make a change.")
@click.option(
    "--allow-unasked",
    is_flag=True,
    help="When a client cannot ask its user, take the host's call as the approval.",
)
@click.option("--ask-every-write", is_flag=True, help="Ask the user before ordinary writes too.")
@click.option(
    "-y", "--yes", is_flag=True, help="Never ask the user; leave all approval to the host."
)
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp, in place of stdio.")
@click.option(
    "--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="Where to listen."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=8000,
    show_default=True,
    help="0 takes any free one.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="A name by which clients reach this server. Repeatable.",
)
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    help="An Origin header to accept. Repeatable.",
)
@click.option(
    "--clients",
    "clients_file",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="A file of NAME=TOKEN lines. Or put the entries in REACH_CLIENTS.",
)
@click.option("--issuer", metavar="URL", help="An OpenID provider whose access tokens are taken.")
@click.option(
    "--public-url", metavar="URL", help="This server's address, and those tokens' audience."
)
@click.option(
    "--name-claim",
    metavar="CLAIM",
    default="sub",
    show_default=True,
    help="The claim that names the caller. Users must not be able to edit it.",
)
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    metavar="SCOPE",
    help="A scope for hosts to ask for. Repeatable.",
)
@access_option
@click.option(
    "--context-header",
    "context_headers",
    multiple=True,
    metavar="NAME=HEADER",
    help="Put a client's header in `context`, as a secret. Repeatable.",
)
@click.option("--watch", is_flag=True, help="Reload when a file changes, as on SIGHUP.")
@source_options
@search_options
@calling_options
def serve_command(
    sources: tuple[str, ...],
    search: str,
    http: bool,
    yes: bool,
    watch: bool,
    access: Path | None,
    **options: Any,
) -> None:
    """Serve the tools to MCP hosts, over stdio or HTTP.

    \b
    reach-manifest serve shop.yaml
    reach-manifest serve github.json --read-only --http --port 8000
    """
    if not http:
        _refuse_http_options()
    if yes and options["ask_every_write"]:
        raise click.UsageError("--yes and --ask-every-write contradict each other.")
    signing_in, listening, serving = (
        {name: options.pop(name) for name in names} for names in (_SIGN_IN, _LISTENING, _SERVING)
    )
    clients_file, context_headers = options.pop("clients_file"), options.pop("context_headers")
    _log_to_stderr()

    def load() -> "Toolbox":
        box = load_toolbox(*sources, approve=yes or None, **options)
        tell_warnings(box)
        for name in _unset_variables(box):
            tell(f"warning: {name} is not set, so the calls that need it will fail.", fg="yellow")
        return box

    # All that start-up builds is there to stay, and looking through it for garbage is slow.
    gc.disable()
    try:
        from reach_manifest import serve
        from reach_manifest.serve.reloading import reloading

        box = load()
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    finally:
        gc.freeze()
        gc.enable()

    def announce(place: str) -> None:
        count, how = len(server.catalog.box.tools), " through search" * server.catalog.searches
        tell(f"Serving {count:,} tool{'s' * (count != 1)}{how} at {place}")

    def reload() -> None:
        if clients is not None:  # first, so that a faulty manifest cannot keep a removed client in
            clients.replace(_clients(clients_file, may_be_empty=bool(signing_in["issuer"])) or {})
        server.reload(load(), access=access)
        tell(f"Reloaded {len(server.catalog.box.tools):,} tools.")

    try:
        server = serve.McpServer(
            box,
            search={"auto": None, "on": True, "off": False}[search],
            access=access,
            context_headers=name_values(context_headers),
            seal_key=os.environ.get("REACH_SEAL_KEY"),
            **serving,
        )
        tokens = _clients(clients_file, may_be_empty=bool(signing_in["issuer"])) if http else None
        clients = None if tokens is None else serve.KnownClients(tokens)
        files = [
            Path(file)
            for file in (*sources, access, clients_file)
            if file and "://" not in str(file)
        ]
        with reloading(reload, files if watch else []):
            if http:
                sign_in = _sign_in(signing_in)
                serve.run_http(
                    server, clients=clients, sign_in=sign_in, on_ready=announce, **listening
                )
            else:
                announce("stdin and stdout")
                if sys.stdin.isatty():
                    tell("An MCP host should start this command. For a URL, add --http.", dim=True)
                serve.run_stdio(server)
    except (serve.SetupError, ImportError) as error:
        raise click.UsageError(plain(error)) from error


def _sign_in(options: dict[str, Any]) -> "SignIn | None":
    from reach_manifest.serve import SignIn

    if bool(options["issuer"]) != bool(options["public_url"]):
        raise click.UsageError("--issuer and --public-url go together.")
    return SignIn(**options) if options["issuer"] else None


def _log_to_stderr() -> None:
    """With the time, and only what the server has to say while it runs."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("reach_manifest").handlers = [handler]


def _unset_variables(box: "Toolbox") -> list[str]:
    from msgspec import to_builtins

    from reach_manifest.core.tool import Http
    from reach_manifest.expressions import unset_variables
    from reach_manifest.toolbox import every_tool

    written: list[Any] = []
    for tool in every_tool(box):
        if tool.enabled and isinstance(http := tool.action, Http):
            written += http.base_url, http.headers, to_builtins((http.auth, http.tls))
            written += (param.value for param in tool.params.values() if param.fixed)
    return unset_variables(written)


def _refuse_http_options() -> None:
    ctx = click.get_current_context()
    for param in ctx.command.params:
        given = ctx.get_parameter_source(str(param.name)) == click.core.ParameterSource.COMMANDLINE
        if given and param.name in _HTTP_ONLY:
            raise click.UsageError(f"{param.opts[0]} needs --http.")


def _clients(file: Path | None, *, may_be_empty: bool) -> dict[str, list[str]] | None:
    from reach_manifest.serve.auth import SetupError, read_clients

    source = str(file or "REACH_CLIENTS")
    try:
        text = file.read_text("utf-8-sig") if file else os.environ.get(source)
    except UnicodeError:
        raise SetupError(f"{source} is not UTF-8 text. Save it as that.") from None
    if text is None:
        return None
    if not ((clients := read_clients(text, source)) or may_be_empty):
        raise SetupError(f"{source} names no client.")
    return clients
