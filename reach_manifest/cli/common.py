"""What the commands share: options, loading, approval, and safe output to a terminal."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from reach_manifest import Call, Toolbox


_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SLOW_SECONDS = 0.4


def plain(text: object) -> str:
    """With control characters spelled out, as JSON would, so that none can steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def styled(text: object, **style: Any) -> str:
    """Colour, which `click.echo` drops again unless it writes to a terminal."""
    return click.style(plain(text), **style)


def show(text: object) -> None:
    """Data, to stdout."""
    click.echo(plain(text))


def show_json(value: object) -> None:
    from reach_manifest.core import jsondata

    show(jsondata.dumps(value, indent=2))


def tell(text: object, **style: Any) -> None:
    """Anything that is not data, to stderr."""
    click.echo(styled(text, **style), err=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[], None]]:
    """A spinner on the terminal, once the work turns out to be slow. Yields a way to stop it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    display = ExitStack()

    def start() -> None:
        from rich.console import Console
        from rich.text import Text

        display.enter_context(Console(stderr=True).status(Text(plain(label))))

    def stop() -> None:
        timer.cancel()
        timer.join()
        display.close()

    timer = threading.Timer(_SLOW_SECONDS, start)
    timer.start()
    try:
        yield stop
    finally:
        stop()


F = TypeVar("F", bound=Callable[..., Any])

_MOST_SHOWN = 5
_INTERRUPTED = 130  # as a shell reports SIGINT
# What other programs call our commands. By spelling alone, `lint` would be offered `init`.
_KNOWN_AS = {
    "lint": "validate",
    "check": "validate",
    "search": "list",
    "chat": "run",
    "mcp": "serve",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _KNOWN_AS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {_KNOWN_AS[args[0]]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            tell("\nInterrupted.", fg="yellow")
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(plain(f"{place}{error.strerror or error}")) from error
        except UnicodeDecodeError as error:
            raise click.ClickException(f"The input is not {error.encoding.upper()} text.") from None
        except ValueError as error:
            from reach_manifest import ManifestError
            from reach_manifest.core.store import StoreError

            if isinstance(error, StoreError):
                raise click.UsageError(plain(error)) from error
            if not isinstance(error, ManifestError):
                raise
            tell(error, fg="red")
            ctx.exit(1)


def all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


base_url_option = click.option(
    "--base-url", metavar="URL", help="Use this server in place of the source's."
)
selection_options = all_of(
    click.option(
        "--include",
        multiple=True,
        metavar="PATTERN",
        help="Keep only these tools: tag:NAME, GET, 'GET /repos/*' or a name. Repeatable.",
    ),
    click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave these tools out."),
)
# Pass what these give straight on to `load_toolbox`.
source_options = all_of(
    base_url_option,
    selection_options,
    click.option(
        "--no-infer",
        "infer",
        flag_value=False,
        default=True,
        help="Take a document as it is: infer no pagination, dates, units or enum meanings.",
    ),
)
context_option = click.option(
    "--context", multiple=True, metavar="NAME=VALUE", help="A value for {{ context.NAME }}."
)
store_option = click.option(
    "--store",
    envvar="REACH_STORE",
    metavar="URL",
    help="A Redis that several machines share. They also need a common REACH_SEAL_KEY.",
)
access_option = click.option(
    "--access",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Who gets which tools. A client that no rule matches gets none.",
)
search_options = all_of(
    click.option(
        "--embed-url",
        envvar="REACH_EMBED_URL",
        metavar="URL",
        help="Search by meaning too, with this OpenAI-compatible server. A key is REACH_EMBED_KEY.",
    ),
    click.option(
        "--embed-model", envvar="REACH_EMBED_MODEL", metavar="NAME", help="Its embedding model."
    ),
)
calling_options = all_of(
    click.option(
        "--files", type=click.Path(file_okay=False), help="The folder for uploads and downloads."
    ),
    context_option,
    store_option,
    click.option(
        "--audit",
        envvar="REACH_AUDIT",
        metavar="FILE",
        default=lambda: default_audit_file(),
        help="Where calls are recorded, or 'off'. The default is a private file.",
    ),
    click.option(
        "--no-audit-results",
        "audit_results",
        flag_value=False,
        default=True,
        help="Leave the answers out of the audit log.",
    ),
    click.option(
        "--no-sandbox",
        "sandbox",
        flag_value=False,
        default=True,
        help="Run `python` tools unconfined.",
    ),
)


def default_audit_file() -> Path:
    from reach_manifest.core.store import state_folder

    return state_folder() / "audit.jsonl"


def load_toolbox(
    *sources: str,
    include: Sequence[str] = (),
    audit: str | None = None,
    context: Sequence[str] = (),
    embed_url: str | None = None,
    embed_model: str | None = None,
    **options: Any,
) -> "Toolbox":
    from reach_manifest import Toolbox

    if options.get("base_url") and len(sources) > 1:
        raise click.UsageError("--base-url takes a single SOURCE.")
    if embed_url or embed_model:
        options["embed"] = _embeddings(embed_url, embed_model)
    with progress("Loading"):  # not what: a URL may have a login in it
        box = Toolbox.load(
            *sources, include=include or None, audit=None if audit == "off" else audit, **options
        )
    return box.bind(caller=_user(), context=name_values(context))


def _embeddings(url: str | None, model: str | None) -> object:
    from reach_manifest.search import Embeddings

    if not (url and model):
        raise click.UsageError("Give both --embed-url and --embed-model.")
    try:
        return Embeddings(url, model, api_key=os.environ.get("REACH_EMBED_KEY"))
    except ValueError as error:
        raise click.UsageError(str(error)) from error


def tell_warnings(box: "Toolbox") -> None:
    """The first few of `box.diagnostics`, without the cost of finding their lines."""
    found = [each for each in box.diagnostics if each.rule != "unused-pattern"]  # which is logged
    for warning in found[:_MOST_SHOWN]:
        tell(f"warning: {warning.message} [{warning.rule}]", fg="yellow")
    if len(found) > _MOST_SHOWN:
        tell(f"… and {len(found) - _MOST_SHOWN} more warnings.", fg="yellow")


def name_values(pairs: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.UsageError(plain(f"Expected NAME=VALUE, not {pair!r}."))
        if name in found:
            raise click.UsageError(
                plain(f'{name} is given twice. For a list, write {name}=\'["a","b"]\'.')
            )
        found[name] = value
    return found


def ask_on_terminal(box: "Toolbox", call: "Call") -> bool:
    """Ask the user to approve a checked call. Ctrl-C or Ctrl-D raises `click.Abort`."""
    from reach_manifest.runtime.approval import question

    tell(question(call, box.tools[call.tool], box.settings), bold=True)
    for repair in call.repairs:
        tell(f"  ~ {repair}", fg="yellow")
    return click.confirm("Run it?", err=True)


def _user() -> str | None:
    from getpass import getuser

    try:
        return os.environ.get("USER") or getuser()
    except (OSError, KeyError):  # a user id with no name, as in a container
        return None
