"""The commands for a manifest's author: `init`, `import`, `validate`, `test`, `diff`, `schema`."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reach_manifest.cli.common import (
    base_url_option,
    context_option,
    load_toolbox,
    name_values,
    plain,
    progress,
    show,
    show_json,
    source_options,
    styled,
    tell,
)

if TYPE_CHECKING:
    from reach_manifest.authoring.examples import Outcome
    from reach_manifest.authoring.importer import Imported

_MOST_OF_A_RULE = 5
_VERDICTS = {"passed": ("ok  ", "green"), "failed": ("FAIL", "red"), "skipped": ("skip", "yellow")}
_DIFF_COLOURS = {"- ": "red", "+ ": "green", "? ": "yellow"}
_MARKS = {"added": ("+", "green"), "changed": ("~", "yellow"), "removed": ("-", "red")}


def _complete_shipped(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from reach_manifest.authoring.importer import library

    return [name for name in library() if name.startswith(start)]


@click.command("init", short_help="Start a manifest, with completion in your editor.")
@click.argument("file", type=click.Path(path_type=Path), default=".")
@click.option(
    "--from",
    "shipped",
    metavar="NAME",
    shell_complete=_complete_shipped,
    help="Copy a ready-made manifest, such as github or feishu.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init_command(file: Path, shipped: str | None, force: bool) -> None:
    """Write a manifest to edit. FILE is api.yaml, or NAME.yaml, unless you name one.

    If the API has an OpenAPI document, start with `import` instead.
    """
    from reach_manifest.authoring.importer import library, write_starter

    if shipped is not None and shipped not in library():
        raise click.UsageError(f"--from takes one of {', '.join(library())}.")
    if file.is_dir():
        file /= f"{shipped or 'api'}.yaml"
    elif file.suffix.lower() == ".json":
        raise click.UsageError("A new manifest is YAML, since it has comments. Name a .yaml file.")
    elif file.suffix.lower() not in (".yaml", ".yml"):
        file = file.with_name(f"{file.name}.yaml")
    with _offering_force():
        written = write_starter(file, shipped=shipped, overwrite=force)
    tell(f"Wrote {' and '.join(map(str, written))}.", fg="green")
    tell("Edit it, then:")
    for step in ("validate", "test"):
        tell(f"  reach-manifest {step} {shlex.quote(str(file))}")


@contextmanager
def _offering_force() -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise click.ClickException(plain(f"{error}. Add --force to replace it.")) from error


def _headers(_context: click.Context, _option: object, given: tuple[str, ...]) -> dict[str, str]:
    headers = {}
    for line in given:
        if not (found := re.fullmatch(r"\s*([\w.-]+)\s*:\s*(.*?)\s*", line, re.ASCII)):
            raise click.BadParameter("write it on one line, as 'Name: value'.")
        headers[found[1]] = found[2]
    return headers


_header_option = click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    callback=_headers,
    help="Send this with a document's download, to its own origin only. Repeatable.",
)


@click.command("import", short_help="Write a manifest from OpenAPI, Postman or a curl command.")
@click.argument("spec", type=click.Path(), required=False)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The manifest to write, as .yaml or .json.",
)
@click.option(
    "--curl",
    metavar="COMMAND",
    help="Make a tool of a curl command, or of stdin's with -. Adds to a manifest that exists.",
)
@click.option("--link", is_flag=True, help="Write only edits, laid over the document.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@_header_option
@source_options
def import_command(
    spec: str | None, output: Path, curl: str | None, force: bool, **options: Any
) -> None:
    """Write a manifest from SPEC: an OpenAPI document, a Postman collection or a Swagger UI page.

    \b
    reach-manifest import openapi.json -o shop.yaml --include tag:orders
    reach-manifest import https://git.example.com/api/swagger -o forge.yaml --link
    reach-manifest import --curl 'curl https://example.com/orders?status=paid' -o shop.yaml
    """
    from reach_manifest.authoring.importer import import_curl, import_document

    if curl is not None:
        if any((spec, *map(options.pop, ("link", "headers", "include", "exclude")))):
            raise click.UsageError("--curl takes no SPEC, --link, --header or patterns.")
        command = sys.stdin.read() if curl == "-" else curl
        imported = import_curl(command, output, add=output.exists() and not force, **options)
    elif spec is None:
        raise click.UsageError("Give a SPEC, or --curl.")
    elif re.match(r"\s*curl\s", spec):
        raise click.UsageError("That is a curl command. Put --curl before it.")
    else:
        with progress("Importing"):
            imported = import_document(spec, output, **options)
    with _offering_force():
        imported.write(overwrite=force)
    _tell_warnings(imported)
    if imported.is_addition:
        tell(f"Added {imported.tools[0]} to {output}.", fg="green")
    else:
        count = f"{len(imported.tools)} tool{'s' if len(imported.tools) > 1 else ''}"
        tell(f"Wrote {' and '.join(map(str, imported.files))}, with {count}.", fg="green")
    _tell_inferences(imported)
    _tell_next_steps(imported)
    tell(f"Next: `list` shows the tools of {output}, and `validate` what a model would trip on.")


def _tell_warnings(imported: "Imported") -> None:
    counts: Counter[str] = Counter()
    for warning in imported.diagnostics:
        counts[warning.rule] += 1
        if counts[warning.rule] <= _MOST_OF_A_RULE or warning.rule == "skipped-operation":
            tell(warning, fg="yellow")
    for rule, count in counts.items():
        if count > _MOST_OF_A_RULE and rule != "skipped-operation":
            tell(f"… and {count - _MOST_OF_A_RULE} more [{rule}]; see `validate SPEC --all`.")


def _tell_inferences(imported: "Imported") -> None:
    counts = Counter(inference.kind for inference in imported.inferences if inference.kind)
    if counts:
        tell(f"Inferred {', '.join(f'{kind} ({count})' for kind, count in counts.most_common())}.")
    for question in imported.questions:
        tell(f"To decide: {question}", fg="yellow")


def _tell_next_steps(imported: "Imported") -> None:
    from reach_manifest.importers import SIGN_IN

    if not imported.base_url:
        tell("The document names no server. Set `base_url` before you call a tool.")
    elif imported.base_url.startswith("${"):
        tell(f"The server is {imported.base_url}. Set that variable before you call a tool.")
    for credential in imported.credentials:
        origins = " and ".join(credential.origins) or "your `base_url`"
        variables = " and ".join(credential.variables)
        tell(f"Chose {credential.scheme} ({credential.kind}): {variables} will go to {origins}.")
        if credential.description:
            tell(f"  {credential.description}", dim=True)
        if credential.kind == SIGN_IN:
            manifest = shlex.quote(str(next(iter(imported.files))))
            tell(f"  A public client needs no secret. Then run `reach-manifest login {manifest}`.")
        if credential.is_whole_header:
            tell('  It is the whole header. If a word goes first, set `prefix` (as in "token ").')
    if not (imported.credentials or imported.is_addition):
        tell("No credentials were filled in. If the API needs some, add `auth`.")


def _complete_rule(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from reach_manifest.authoring.lint import RULES

    return [name for name in RULES if name.startswith(start)]


def _rule_names(_context: click.Context, _option: object, given: tuple[str, ...]) -> list[str]:
    from reach_manifest.authoring.lint import RULES
    from reach_manifest.core.diagnostics import did_you_mean

    names = [name.strip() for names in given for name in names.split(",")]
    for name in names:
        if name not in RULES:
            raise click.BadParameter(
                plain(f"there is no rule `{name}`.{did_you_mean(name, RULES)}")
            )
    return names


_rule_option = partial(
    click.option, multiple=True, metavar="RULE", callback=_rule_names, shell_complete=_complete_rule
)


@click.command("validate", short_help="Find mistakes, and what would make a model call badly.")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path())
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github", "sarif"]),
    default="text",
    show_default=True,
    help="How to print the findings.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@_rule_option("--ignore", help="Silence a rule. Repeatable.")
@_rule_option("--only", help="Silence every other rule. Repeatable.")
@click.option("--all", "whole", is_flag=True, help="Show every finding, however many there are.")
@base_url_option
@_header_option
def validate_command(
    sources: tuple[str, ...],
    form: str,
    strict: bool,
    ignore: list[str],
    only: list[str],
    whole: bool,
    base_url: str | None,
    headers: dict[str, str],
) -> None:
    """Check manifests and OpenAPI documents. It needs no secret and runs no code.

    \b
    reach-manifest validate manifests/ --strict
    reach-manifest validate openapi.json --only missing-format
    """
    from reach_manifest.authoring.lint import RULES, lint
    from reach_manifest.authoring.lint.report import FORMATS, as_text, summary

    if (base_url or headers) and len(sources) > 1:
        raise click.UsageError(f"{'--base-url' if base_url else '--header'} takes a single SOURCE.")
    ignored = {*ignore, *(RULES.keys() - only if only else ())}
    with progress("Checking"):
        report = lint(sources, base_url=base_url, ignore=ignored, headers=headers)
    if form != "text":
        show(FORMATS[form](report))
    elif report.diagnostics:
        text = as_text(report, styled, group_repeats=not whole, count_flood=not (whole or only))
        click.echo(text + "\n")
    failed = bool(report.diagnostics if strict else report.count("error"))
    colour = "yellow" if report.diagnostics else "green"
    tell(summary(report), fg="red" if failed else colour)
    raise SystemExit(int(failed))


@click.command("test", short_help="Run the examples, with no network and no secret.")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path())
@click.option("--live", is_flag=True, help="Run the read-only examples against the API.")
@source_options
@context_option
@click.option("--no-sandbox", is_flag=True, help="Run `python` tools unconfined.")
def test_command(
    sources: tuple[str, ...], context: tuple[str, ...], no_sandbox: bool, **options: Any
) -> None:
    """Run each tool's `examples` through the real pipeline, and compare `request` and `says`.

    \b
    reach-manifest test manifests/
    reach-manifest test shop.yaml --live --include list_orders
    """
    from reach_manifest.authoring.examples import run_examples
    from reach_manifest.core.config import Settings

    if options["base_url"] and len(sources) > 1:
        raise click.UsageError("--base-url takes a single SOURCE.")
    settings = Settings(context=name_values(context), sandbox=not no_sandbox)
    counts = Counter(map(_show, run_examples(sources, settings=settings, **options)))
    if not counts and options["include"]:
        raise click.ClickException("--include picks no tool that has examples.")
    if not counts:
        tell("There are no examples to run. `call --record` prints one to paste.", fg="yellow")
        return
    totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict])
    tell(f"{totals}.", fg="red" if counts["failed"] else "green")
    raise SystemExit(int(counts["failed"] > 0))


def _show(outcome: "Outcome") -> str:
    verdict = "skipped" if outcome.skipped else "passed"
    if outcome.problems:
        verdict = "failed"
    label, colour = _VERDICTS[verdict]
    about = outcome.skipped or " ".join(outcome.ask.split())
    place = f"({outcome.file}:{outcome.line})" if outcome.problems else ""
    title = "  ".join(filter(None, (outcome.name, about, place)))
    click.echo(f"{styled(label, fg=colour, bold=True)} {styled(title)}")
    for line in "\n".join(outcome.problems).splitlines():
        click.echo(f"     {styled(line, fg=_DIFF_COLOURS.get(line[:2]))}")
    for line in "\n".join(outcome.notes).splitlines():
        click.echo(f"     {styled(line, dim=True)}")
    return verdict


@click.command("diff", short_help="Show the tools that a new version adds, removes or changes.")
@click.argument("old", type=click.Path())
@click.argument("new", type=click.Path())
@click.option(
    "--json", "as_json", is_flag=True, help="Print {kind, tool, route, details} for each."
)
@source_options
def diff_command(old: str, new: str, as_json: bool, **options: Any) -> None:
    """Compare the tools of two SOURCEs. Exits with 1 when they differ.

    \b
    reach-manifest diff forge.openapi.json https://git.example.com/swagger.v1.json
    """
    from reach_manifest.authoring.diff import diff

    changes = diff(load_toolbox(old, **options).tools, load_toolbox(new, **options).tools)
    if as_json:
        show_json([asdict(change) for change in changes])
    else:
        for change in changes:
            mark, colour = _MARKS[change.kind]
            click.echo(styled(f"{mark} {change.tool}  {change.route or ''}".rstrip(), fg=colour))
            for detail in change.details:
                show(f"    {detail}")
    kinds: list[str] = [change.kind for change in changes]
    tell(", ".join(f"{kinds.count(kind)} {kind}" for kind in _MARKS) + ".")
    raise SystemExit(1 if changes else 0)


@click.command("schema", short_help="Print the manifest format's JSON Schema, for editors.")
def schema_command() -> None:
    """Print the JSON Schema that gives an editor completion and hover text.

    \b
    reach-manifest schema > .reach-manifest.schema.json
    Then start each manifest beside it with this line:
    # yaml-language-server: $schema=./.reach-manifest.schema.json
    """
    from reach_manifest.manifest import FORMAT_SCHEMA

    click.echo(FORMAT_SCHEMA.read_text("utf-8"), nl=False)
