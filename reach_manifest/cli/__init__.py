"""The `reach-manifest` command. Each subcommand parses, calls the library and prints."""

import sys

import click

from reach_manifest.cli import agent, audit, author, serve, signin, tools
from reach_manifest.cli.common import Commands

# In the order of `--help`. Each command imports the library only when it runs.
_COMMANDS = (
    tools.demo_command,
    tools.list_command,
    tools.compile_command,
    author.init_command,
    author.import_command,
    author.validate_command,
    author.test_command,
    author.schema_command,
    author.diff_command,
    signin.login_command,
    signin.logout_command,
    tools.call_command,
    agent.run_command,
    agent.eval_command,
    serve.serve_command,
    audit.audit_command,
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reach-manifest")
def cli() -> None:
    """Turn an HTTP API into tools that a language model calls correctly.

    A SOURCE is a manifest, a folder of them, or an OpenAPI document (a file or a URL).
    """


for _command in _COMMANDS:
    cli.add_command(_command)


def main() -> None:
    # httpx would load its own command line, and Rich and Pygments with it, for a tenth of a second.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    if sys.stdin and not sys.stdin.isatty():  # Windows would read a pipe in its own code page
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")  # type: ignore[union-attr]
    # On Windows, Click would expand `$NAME` and `*` in a value.
    cli(prog_name="reach-manifest", windows_expand_args=False)
