"""The commands that use a model: `run` and `eval`."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reach_manifest.cli.common import (
    all_of,
    calling_options,
    load_toolbox,
    name_values,
    plain,
    progress,
    search_options,
    show,
    show_json,
    source_options,
    tell,
    tell_warnings,
)

if TYPE_CHECKING:
    from reach_manifest import Agent, Toolbox
    from reach_manifest.agent import Usage
    from reach_manifest.agent.state import Conversation
    from reach_manifest.authoring.evaluate import Score, Trial


model_options = all_of(
    click.option("-m", "--model", metavar="NAME", help="The model. The default is $REACH_MODEL."),
    click.option(
        "--model-url", metavar="URL", help="Its server, such as http://localhost:11434/v1."
    ),
    click.option("--protocol", type=click.Choice(["openai", "responses", "anthropic"])),
    click.option("--key-variable", metavar="NAME", help="The variable that holds its key."),
    click.option("--instructions", metavar="TEXT", help="More instructions for the model."),
    click.option("--max-tokens", type=click.IntRange(1), help="The most tokens in one reply."),
    click.option(
        "--option",
        multiple=True,
        metavar="NAME=VALUE",
        help="A field for each request to the model, such as temperature=0. Repeatable.",
    ),
)
WHERE = ("model", "model_url", "protocol", "key_variable")  # saved with a conversation
_MOST_DETAIL_CHARS = 300


def take_model_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove them from a command's options, for `make_agent`."""
    return {name: options.pop(name) for name in (*WHERE, "instructions", "max_tokens", "option")}


def make_agent(
    box: "Toolbox",
    *,
    model_url: str | None,
    key_variable: str | None,
    option: Sequence[str],
    **settings: Any,
) -> "Agent":
    from reach_manifest import Agent
    from reach_manifest.core import jsondata

    key = os.environ.get(key_variable) if key_variable else None
    if key_variable and not key:  # not repeated, in case it is the key itself
        raise click.UsageError("--key-variable must name a variable that is set.")
    fields: dict[str, Any] = name_values(option)
    for name, text in fields.items():
        with suppress(jsondata.DecodeError):
            fields[name] = jsondata.loads(text)
    try:
        return Agent(box, base_url=model_url, api_key=key, options=fields, **settings)
    except (ValueError, ImportError) as error:
        raise click.UsageError(plain(error)) from None


def tokens(usage: "Usage") -> str:
    return f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"


@click.command("run", short_help="Let a model use the tools: one prompt, or a chat.")
@click.argument("source", type=click.Path())
@click.argument("prompt", required=False)
@click.option(
    "-c", "--continue", "again", is_flag=True, help="Go on with the last conversation on SOURCE."
)
@click.option(
    "--conversation",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the conversation in this file, and go on with it if it is there.",
)
@click.option("--no-save", is_flag=True, help="Keep no record of the conversation.")
@click.option("-y", "--yes", is_flag=True, help="Approve every change without being asked.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer, stop and results as JSON.")
@click.option("--code", is_flag=True, help="Add run_code, for questions about whole data sets.")
@click.option("--max-steps", type=click.IntRange(1), default=10, help="Replies for each prompt.")
@model_options
@source_options
@search_options
@calling_options
def run_command(
    source: str,
    prompt: str | None,
    again: bool,
    file: Path | None,
    no_save: bool,
    yes: bool,
    as_json: bool,
    code: bool,
    max_steps: int,
    **options: Any,
) -> None:
    """Have a model work on PROMPT with the tools. Without one, chat; with -, read it from stdin.

    \b
    reach-manifest run shop.yaml "What was paid yesterday?" --model deepseek-flash
    reach-manifest run shop.yaml --model qwen3 --model-url http://localhost:11434/v1
    reach-manifest run shop.yaml --continue
    """
    from reach_manifest.cli.chat import Chat

    if prompt is not None and not (prompt := sys.stdin.read() if prompt == "-" else prompt).strip():
        raise click.UsageError("The prompt is empty.")
    file = file or _own_file(source, options["base_url"], again=again)
    conversation, chosen = _open(file), take_model_options(options)
    chosen |= _as_before(chosen, conversation.model)
    box = load_toolbox(source, approve=yes or None, **options)
    agent = make_agent(box, code=code, max_steps=max_steps, **chosen)
    if (spoken := conversation.model.get("protocol")) not in (None, agent.protocol):
        raise click.UsageError(plain(f"This conversation needs --protocol {spoken}."))
    conversation.model = {name: chosen[name] for name in WHERE} | {
        "model": agent.model.name,
        "protocol": agent.protocol,
    }
    tell_warnings(box)
    chat = Chat(agent, conversation, None if no_save else file, as_json=as_json)
    raise SystemExit(0 if (chat.say(prompt) if prompt else chat.converse()) else 1)


def _as_before(chosen: dict[str, Any], saved: dict[str, str | None]) -> dict[str, Any]:
    """The saved options that still hold: a conversation stays on its server until given another."""
    has_moved = chosen["model_url"] not in (None, saved.get("model_url"))
    is_elsewhere = not saved.get("model_url") and chosen["model"] not in (None, saved.get("model"))
    kept = () if has_moved or is_elsewhere else WHERE
    return {name: chosen[name] or saved.get(name) for name in kept}


def _own_file(source: str, base_url: str | None, *, again: bool) -> Path:
    """A new conversation's file, or with `again` the latest one's.

    Each source and server has its own folder, so that a change is never resumed on another.
    """
    from datetime import UTC, datetime

    from reach_manifest.core.store import digest, state_folder

    place = source if "://" in source else str(Path(source).resolve())
    name = digest(place, base_url)[:16]
    folder = state_folder() / "conversations" / name
    if not again:
        return folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}.json"
    if saved := list(folder.glob("*.json")):
        return max(saved, key=lambda path: path.stat().st_mtime_ns)
    raise click.ClickException(plain(f"There is no conversation on {source} to continue."))


def _open(file: Path) -> "Conversation":
    from reach_manifest.agent.state import Conversation

    try:
        return Conversation.load(file) if file.exists() else Conversation()
    except ValueError as error:
        raise click.ClickException(plain(f"{file}: {error}")) from None


@click.command("eval", short_help="Measure how often a model makes the examples' calls.")
@click.argument("source", type=click.Path())
@click.option(
    "--min",
    "least",
    type=click.FloatRange(0, 1),
    default=0,
    help="Fail when the share that is right after repair is below this.",
)
@click.option(
    "--now",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%z"]),
    metavar="DATE",
    help='The day, or the moment, at which an example\'s "yesterday" was written.',
)
@click.option("--jobs", type=click.IntRange(1), default=4, help="Requests at once.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores and every trial as JSON.")
@model_options
@source_options
def eval_command(
    source: str, least: float, now: datetime | None, jobs: int, as_json: bool, **options: Any
) -> None:
    """Ask a model each example's `ask`, and compare its call with `args`. No tool is run.

    \b
    reach-manifest eval shop.yaml --model deepseek-flash --min 0.95
    """
    from reach_manifest import Toolbox
    from reach_manifest.agent import Usage, clock_of
    from reach_manifest.authoring.evaluate import Score, evaluate, scores

    chosen = take_model_options(options)
    box = load_toolbox(source, **options)
    if now:
        moment = now if now.tzinfo else now.replace(hour=12, tzinfo=clock_of(box).zone)
        box = Toolbox(box.tools.values(), replace(box.settings, clock=lambda: moment))
    agent = make_agent(box, **chosen)
    with progress(f"Asking {agent.model.name}"):
        trials = evaluate(agent, at_once=jobs)
    if not trials:
        raise click.ClickException(plain(f"{source} has no example with an `ask`."))
    by_tool, overall = scores(trials), Score.of(trials)
    if as_json:
        tools = {name: asdict(score) for name, score in by_tool.items()}
        show_json(asdict(overall) | {"tools": tools, "trials": [asdict(t) for t in trials]})
    else:
        _show_misses(trials)
        _show_table([*by_tool.items(), ("(all)", overall)])
        tell(tokens(sum((trial.usage for trial in trials), Usage())), dim=True)
    if errors := sum(trial.verdict == "error" for trial in trials):
        raise click.ClickException(f"{errors} of {len(trials)} examples could not be judged.")
    if overall.after_repair < least:
        raise click.ClickException(
            f"{overall.after_repair:.2%} is below the minimum of {least:.2%}."
        )


def _show_misses(trials: list["Trial"]) -> None:
    from reach_manifest.core.text import clip

    for trial in trials:
        if trial.verdict not in ("right", "repaired"):
            detail = clip(" ".join(trial.detail.split()), _MOST_DETAIL_CHARS)
            show(f"{trial.verdict}: {trial.tool}: {trial.ask}\n  {detail}\n")


def _show_table(rows: list[tuple[str, "Score"]]) -> None:
    width = max(len(name) for name, _ in rows)
    show(f"{'tool':{width}}  examples  before repair  after repair  valid but wrong")
    for name, score in rows:
        show(
            f"{name:{width}}  {score.examples:8}  {score.before_repair:13.1%}"
            f"  {score.after_repair:12.1%}  {score.valid_but_wrong:15}"
        )
