"""The commands that show or call tools: `list`, `compile`, `call` and `demo`."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reach_manifest.cli.common import (
    access_option,
    ask_on_terminal,
    calling_options,
    load_toolbox,
    name_values,
    progress,
    search_options,
    show,
    show_json,
    source_options,
    styled,
    tell,
    tell_warnings,
)

if TYPE_CHECKING:
    from reach_manifest import Result, Toolbox
    from reach_manifest.core.diagnostics import Diagnostic
    from reach_manifest.core.tool import Tool
    from reach_manifest.runtime.approval import Approval


class _Dialects(click.ParamType):  # type: ignore[type-arg]  # generic only in newer Click
    """A choice that looks its options up only when they are needed, to keep start-up quick."""

    name = "dialect"

    def _choice(self) -> click.Choice[str]:
        from reach_manifest.providers import DIALECTS

        return click.Choice(DIALECTS)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return self._choice().convert(value, param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str | None:
        return self._choice().get_metavar(param, ctx)


dialect_option = click.option(
    "--for",
    "dialect",
    type=_Dialects(),
    default="openai",
    show_default=True,
    help="The provider's dialect.",
)


@click.command("compile", short_help="Print the tools' definitions for a provider.")
@click.argument("source", type=click.Path())
@dialect_option
@source_options
def compile_command(source: str, dialect: str, **options: Any) -> None:
    """Print the tools' definitions as a JSON list. What a provider cannot express goes to stderr.

    \b
    reach-manifest compile shop.yaml --for anthropic > tools.json
    reach-manifest compile github.json --for openai-strict --include tag:issues
    """
    from reach_manifest.providers import compile_tools

    box = load_toolbox(source, **options)
    definitions, warnings = compile_tools(list(box.tools.values()), dialect, box.settings)
    show_json(definitions)
    tell_warnings(box)
    tell_all(warnings)


def tell_all(warnings: "list[Diagnostic]") -> None:
    for warning in warnings:
        tell(warning, fg="yellow")


_COLOURS = {"read": "green", "write": "yellow", "destructive": "red"}
_LEAST_ROOM = 30


@click.command("list", short_help="List or search the tools, or show one in full.")
@click.argument("source", type=click.Path())
@click.argument("words", nargs=-1, metavar="[QUERY]")
@click.option(
    "--limit", type=click.IntRange(1), default=10, show_default=True, help="The most hits to show."
)
@access_option
@click.option("--as", "client", metavar="NAME", help="Show what --access gives this client.")
@click.option(
    "--group", "groups", multiple=True, metavar="NAME", help="One of that client's groups."
)
@dialect_option
@source_options
@search_options
def list_command(
    source: str,
    words: tuple[str, ...],
    limit: int,
    dialect: str,
    access: Path | None,
    client: str | None,
    groups: tuple[str, ...],
    **options: Any,
) -> None:
    """Show each tool's effect and roughly how many tokens it costs a model.

    QUERY, in English or Chinese, searches the tools. A tool's name shows that tool in full.

    \b
    reach-manifest list github.json "merge a pull request"
    reach-manifest list shop.yaml list_orders --for anthropic
    """
    from reach_manifest import Failure
    from reach_manifest.providers import compile_tools, estimate_tokens

    box = load_toolbox(source, **options)
    if bool(access) != bool(client or groups):
        raise click.UsageError("--access goes with --as or --group.")
    if access:
        from reach_manifest.manifest.access import read_access, rule_for
        from reach_manifest.toolbox import without_broken_chains

        rule = rule_for(read_access(access), client, groups)
        box = without_broken_chains(box.bind(**rule.view))
    query = " ".join(words)
    if query in box.tools:
        tools = [box.tools[query]]
    else:
        try:
            tools = box.search(query, limit) if query else list(box.tools.values())
        except Failure as failure:  # of the embeddings server
            raise click.ClickException(failure.message) from None
    if query and not tools:
        tell(f"No tool matches {query!r}. Try other words, or leave QUERY out to list them all.")
        raise SystemExit(1)
    definitions, warnings = compile_tools(tools, dialect, box.settings)
    costs = [estimate_tokens(definition) for definition in definitions]
    if query in box.tools:
        _show_facts(tools[0], costs[0])
        show_json(definitions[0])
    else:
        _show_table(tools, costs)
        tell(f"{len(tools):,} of {len(box.tools):,} tools, about {sum(costs):,} tokens.", dim=True)
    if not query:
        tell_warnings(box)
    tell_all(warnings)


def _show_table(tools: "list[Tool]", costs: list[int]) -> None:
    width = max(len(name) for name in ("TOOL", *(tool.name for tool in tools)))
    head = f"{'TOOL':{width}}  {'EFFECT':11}  TOKENS  "
    room = max(shutil.get_terminal_size().columns - len(head), _LEAST_ROOM)
    click.echo(styled(f"{head}DESCRIPTION", bold=True))
    for tool, cost in zip(tools, costs, strict=True):
        effect = styled(f"{tool.effect:11}", fg=_COLOURS[tool.effect])
        about = "(deprecated) " * tool.deprecated + " ".join(tool.description.split())
        click.echo(f"{tool.name:{width}}  {effect}  {cost:6}  {styled(_fitted(about, room))}")


def _fitted(text: str, room: int) -> str:
    """One line on a terminal, where a Chinese character is two cells wide. A pipe gets it all."""
    if not sys.stdout.isatty():
        return text
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= room else f"{set_cell_size(text, room - 1)}…"


def _show_facts(tool: "Tool", cost: int) -> None:
    facts = {
        "Tool": tool.name,
        "Route": tool.route,
        "Effect": tool.effect + ", needs approval" * tool.needs_approval,
        "Tags": ", ".join(tool.tags),
        "Fixed": ", ".join(param.name for param in tool.params.values() if param.fixed),
        "Tokens": f"about {cost:,}",
    }
    show("".join(f"{label:8}{fact}\n" for label, fact in facts.items() if fact))


def _complete_tool(context: click.Context, _argument: click.Parameter, start: str) -> list[str]:
    from reach_manifest import manifest

    loaded = manifest.load([Path(context.params["source"])], offline=True)
    tools = (tool for source in loaded for tool in source.tools.values())
    return [tool.name for tool in tools if tool.name.startswith(start) and not tool.hidden]


@click.command("call", short_help="Call one tool, as a model would.")
@click.argument("source", type=click.Path())
@click.argument("tool", shell_complete=_complete_tool)
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--args", "raw", metavar="JSON", help="All the arguments at once; - reads stdin.")
@click.option(
    "--dry-run", is_flag=True, help="Print the request, secrets masked, and send nothing."
)
@click.option("--json", "as_json", is_flag=True, help="Print every field of the result.")
@click.option(
    "--record", is_flag=True, help="Print the call as an example to paste, with no secret."
)
@click.option("-y", "--yes", is_flag=True, help="Approve a change without being asked.")
@source_options
@calling_options
def call_command(
    source: str,
    tool: str,
    pairs: tuple[str, ...],
    raw: str | None,
    dry_run: bool,
    as_json: bool,
    record: bool,
    yes: bool,
    **options: Any,
) -> None:
    """Call TOOL, repairing its arguments, and print the text that a model would get.

    \b
    reach-manifest call shop.yaml list_orders since=yesterday status=PAID
    reach-manifest call shop.yaml cancel_order --args '{"order_id": "A1"}' --dry-run
    """
    from reach_manifest.core.drivers import BLOCKING, block
    from reach_manifest.core.result import Call
    from reach_manifest.runtime.approval import Approval, Decision
    from reach_manifest.toolbox import perform

    if pairs and raw is not None:
        raise click.UsageError("Give NAME=VALUE pairs or --args, not both.")
    if pairs and pairs[0].startswith("{"):
        raise click.UsageError("To give the arguments as JSON, put --args before them.")
    if record and (dry_run or as_json):
        raise click.UsageError("--record goes with neither --dry-run nor --json.")
    arguments = sys.stdin.read() if raw == "-" else raw or name_values(pairs)
    box = load_toolbox(source, approve=yes or None, **options)
    example = None
    if dry_run:
        result = box.preview(tool, arguments)
        for repair in result.repairs if result.ok and not as_json else ():
            tell(repair, dim=True)
    else:
        with (
            _warning_if_interrupted(box, tool, arguments),
            progress(f"Calling {tool}") as stop_spinner,
        ):

            async def ask(call: Call) -> Decision | None:
                stop_spinner()
                if not sys.stdin.isatty():
                    return None
                try:
                    return Decision(ask_on_terminal(box, call))
                except click.Abort:  # Ctrl-C or Ctrl-D is a no, and is audited as one
                    click.echo(err=True)
                    return Decision(False)

            approval = Approval(ask=ask)
            if record and (checked := box.check(tool, arguments)).ok:
                result, example = _record(box, source, checked.tool, arguments, approval, options)
            else:
                result = block(
                    perform(box, Call(tool=tool, arguments=arguments), BLOCKING, approval)
                )
    if example:
        show(example)
    elif as_json:
        show_json(result.as_dict())
    elif result.ok:
        show(result.text)
    else:
        tell(result.text, fg="red")
    if result.error and result.error.kind == "needs_approval":
        tell("Add --yes to approve it.")
    raise SystemExit(0 if result.ok else 1)


@contextmanager
def _warning_if_interrupted(box: "Toolbox", tool: str, arguments: Any) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        checked = box.check(tool, arguments)
        if checked.ok and box.tools[checked.tool].effect != "read":
            tell("\nThe change may have been made. Check before you repeat it.", fg="yellow")
        raise


def _record(
    box: "Toolbox",
    source: str,
    tool: str,
    arguments: Any,
    approval: "Approval",
    options: dict[str, Any],
) -> "tuple[Result, str | None]":
    from reach_manifest.authoring.examples import record
    from reach_manifest.toolbox import runtime_of

    return record(
        source,
        tool,
        arguments,
        settings=box.settings,
        base_url=options["base_url"],
        infer=options["infer"],
        runtime=runtime_of(box),
        approval=approval,
    )


_WIDTH = 96


@click.command("demo", short_help="See the whole pipeline at work. Needs no key and no network.")
@click.option("--serve", is_flag=True, help="Only run the demo's API, to call it yourself.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="The port for --serve.",
)
def demo_command(serve: bool, port: int) -> None:
    """Make a model's sloppy calls to a small shop and weather API on this machine."""
    from reach_manifest import demo

    if serve:
        try:
            api = demo.DemoApi(port)
        except OSError as error:
            raise click.ClickException(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from error
        with api, suppress(KeyboardInterrupt):
            tell(f"The demo's API is at {api.url}. Ctrl-C stops it.")
            threading.Event().wait()
        return
    for scene in demo.play():
        result = scene.result
        click.echo(styled(scene.title, bold=True))
        _row("model", [f"{scene.tool} {scene.arguments}"], "cyan")
        _row("repaired", [str(repair) for repair in result.repairs], "yellow")
        _row("request", scene.requests or ["nothing was sent"], "magenta")
        _row("result", result.text.splitlines(), "green" if result.ok else "red")
        click.echo()
    tell("Next: `reach-manifest init` starts a manifest, and `import` makes one from OpenAPI.")


def _row(label: str, lines: list[str], colour: str) -> None:
    from textwrap import wrap

    width = _WIDTH
    if sys.stdout.isatty():  # with room to spare, as `wrap` counts a Chinese character as one cell
        width = max(shutil.get_terminal_size().columns - 16, 40)
    for index, line in enumerate(part for whole in lines for part in wrap(whole, width)):
        margin = styled(f"{'' if index else label:9}", dim=True)
        click.echo(f"  {margin}{styled(line, fg=colour)}")
