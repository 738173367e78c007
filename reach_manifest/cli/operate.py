"""The commands for an operator: `serve` and `audit`."""

import gc
import os
import re
import sys
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import click

from reach_manifest.cli.common import (
    calling_options,
    default_audit_file,
    load_toolbox,
    plain,
    show,
    show_json,
    source_options,
    tell,
    tell_warnings,
)

_HTTP_ONLY = ("host", "port", "hosts", "origins", "clients_file")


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
@source_options
@calling_options
def serve_command(
    sources: tuple[str, ...], search: str, http: bool, yes: bool, **options: Any
) -> None:
    """Serve the tools to MCP hosts, over stdio or HTTP.

    \b
    reach-manifest serve shop.yaml
    reach-manifest serve github.json --read-only --http --port 8000
    """
    if not http:
        _refuse_http_options()
    listening = {name: options.pop(name) for name in _HTTP_ONLY}
    serving = {name: options.pop(name) for name in ("code", "read_only", "allow_unasked")}
    # All that start-up builds is there to stay, and looking through it for garbage is slow.
    gc.disable()
    try:
        from reach_manifest import serve

        box = load_toolbox(*sources, approve=yes or None, **options)
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    finally:
        gc.freeze()
        gc.enable()
    tell_warnings(box)
    try:
        server = serve.McpServer(
            box,
            search={"auto": None, "on": True, "off": False}[search],
            seal_key=os.environ.get("REACH_SEAL_KEY"),
            **serving,
        )

        def announce(place: str) -> None:
            count, how = len(server.catalog.box.tools), " through search" * server.catalog.searches
            tell(f"Serving {count:,} tool{'s' * (count != 1)}{how} at {place}")

        if http:
            clients = _clients(listening.pop("clients_file"))
            serve.run_http(server, clients=clients, on_ready=announce, **listening)
        else:
            announce("stdin and stdout")
            if sys.stdin.isatty():
                tell("An MCP host should start this command. For a URL, add --http.", dim=True)
            serve.run_stdio(server)
    except (serve.SetupError, ImportError) as error:
        raise click.UsageError(plain(error)) from error


def _refuse_http_options() -> None:
    ctx = click.get_current_context()
    for param in ctx.command.params:
        given = ctx.get_parameter_source(str(param.name)) == click.core.ParameterSource.COMMANDLINE
        if given and param.name in _HTTP_ONLY:
            raise click.UsageError(f"{param.opts[0]} needs --http.")


def _clients(file: Path | None) -> dict[str, str] | None:
    from reach_manifest.serve.auth import read_clients

    if file:
        return read_clients(file.read_text("utf-8-sig", errors="replace"), str(file))
    text = os.environ.get("REACH_CLIENTS")
    return None if text is None else read_clients(text, "REACH_CLIENTS")


_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        if ago := re.fullmatch(r"(\d{1,5})([mhd])", text or ""):
            return datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return datetime.fromisoformat(text).astimezone() if text else None
    except ValueError:
        raise click.BadParameter("give a date such as 2027-01-02, or 30m, 12h or 7d.") from None


@click.command("audit", short_help="Read the log of calls.")
@click.argument("file", required=False, envvar="REACH_AUDIT", type=click.Path(path_type=Path))
@click.option("--tool", metavar="NAME", help="Only this tool; * matches anything.")
@click.option("--caller", metavar="ID", help="Only this caller's calls.")
@click.option("--outcome", metavar="KIND", help="Only ok, failed, or one kind of error.")
@click.option("--since", metavar="WHEN", callback=_moment, help="A date, or 30m, 12h, 7d ago.")
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help="List the last N calls, in local time."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --last, one record a line.")
def audit_command(file: Path | None, last: int | None, as_json: bool, **wanted: Any) -> None:
    """Show each tool's success rate, repairs and latency.

    FILE is by default the private log that `call`, `run` and `serve` write.
    """
    from reach_manifest.core import jsondata
    from reach_manifest.runtime.audit.reading import Filter, latest_records, read_records, summarise

    path = file or default_audit_file()
    if file is None and not path.exists():
        tell(f"No call has been recorded in {path} yet.")
        return

    def warn(number: int, cause: str) -> None:
        tell(f"{path}:{number}: skipped: {cause}", fg="yellow")

    records = filter(Filter(**wanted), (latest_records if last else read_records)(path, warn))
    latest = [*islice(records, last)][::-1] if last else []
    if last and as_json:
        for record in latest:
            show(jsondata.dumps(record))
    elif last:
        _show_table([_call_row(record) for record in latest])
    elif as_json:
        show_json(summarise(records))
    else:
        _show_table([_tool_row(tool, figures) for tool, figures in summarise(records).items()])


def _call_row(record: dict[str, Any]) -> dict[str, object]:
    from reach_manifest.core import jsondata

    return {
        "TIME": f"{datetime.fromisoformat(record['time']).astimezone():%Y-%m-%dT%H:%M:%S}",
        "CALLER": record.get("caller") or "",
        "TOOL": record["tool"],
        "OUTCOME": record["outcome"],
        "ARGUMENTS": jsondata.dumps(record.get("arguments") or record.get("given") or {})[:100],
    }


def _tool_row(tool: str, figures: dict[str, Any]) -> dict[str, object]:
    failures = figures["failures"]
    return {
        "TOOL": tool,
        "CALLS": figures["calls"],
        "OK": f"{min(figures['success_rate'], 0.99 if failures else 1):.0%}"
        if figures["calls"]
        else "",
        "REPAIRED": figures["repaired"],
        "P50 MS": figures["p50_ms"],
        "P95 MS": figures["p95_ms"],
        "FAILURES": ", ".join(f"{count} {kind}" for kind, count in failures.items()),
    }


def _show_table(rows: list[dict[str, object]]) -> None:
    if not rows:
        tell("No call matches.")
        return
    cells = [list(rows[0]), *([" ".join(str(c).split()) for c in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(map(str.ljust, row, widths)).rstrip())
