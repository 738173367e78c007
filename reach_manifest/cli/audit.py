"""The `audit` command."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import click

from reach_manifest.cli.common import (
    default_audit_file,
    show,
    show_json,
    tell,
)

_MOST_ADVICE = 20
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
@click.option("--advise", is_flag=True, help="Print manifest edits for the calls that go wrong.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --last, one record a line.")
def audit_command(
    file: Path | None, last: int | None, advise: bool, as_json: bool, **wanted: Any
) -> None:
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
    if advise:
        _show_advice(latest or records, as_json)
    elif last and as_json:
        for record in latest:
            show(jsondata.dumps(record))
    elif last:
        _show_table([_call_row(record) for record in latest])
    elif as_json:
        show_json(summarise(records))
    else:
        _show_table([_tool_row(tool, figures) for tool, figures in summarise(records).items()])


def _show_advice(records: Iterable[dict[str, Any]], as_json: bool) -> None:
    from reach_manifest.documents.yaml import flow_text
    from reach_manifest.runtime.audit.advice import advise

    found = advise(records)
    if as_json:
        show_json([advice._asdict() for advice in found])
        return
    for advice in found[:_MOST_ADVICE]:
        [(tool, edit)] = advice.edit.items()
        show(f"# {advice.calls} call{'s' * (advice.calls != 1)}: {advice.finding}")
        show(f"{flow_text({tool: edit})[1:-1]}\n")
    more = f"{len(found) - _MOST_ADVICE} rarer ones are in --json. " * (len(found) > _MOST_ADVICE)
    tell(
        f"{more}Merge these into the manifest's `tools`." if found else "Nothing to advise.",
        dim=True,
    )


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
    failures, rate = figures["failures"], figures["success_rate"]
    return {
        "TOOL": tool,
        "CALLS": figures["calls"],
        "OK": "" if rate is None else f"{min(rate, 0.99 if failures else 1):.0%}",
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
