"""A conversation on the terminal: text as it comes, each call and repair, and approvals."""

import sys
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click

from reach_manifest import Agent, Call, Result
from reach_manifest.agent import Event, Run
from reach_manifest.agent.state import Conversation, Superseded
from reach_manifest.cli.agent import tokens
from reach_manifest.cli.common import ask_on_terminal, plain, progress, show, show_json, tell
from reach_manifest.core import jsondata
from reach_manifest.core.drivers import BLOCKING, block
from reach_manifest.core.secrets import without_passwords
from reach_manifest.core.text import clip
from reach_manifest.providers.base import Message
from reach_manifest.runtime.approval import Approval
from reach_manifest.toolbox import perform

_LINE_CHARS = 200
_GOODBYES = ("exit", "quit", "/exit", "/quit")


@dataclass(slots=True, repr=False)
class Chat:
    """Shows an agent's runs, and saves the conversation to `file` as it goes."""

    agent: Agent
    conversation: Conversation
    file: Path | None
    as_json: bool

    def converse(self) -> bool:
        """Finish what was left, then take a prompt a line. True unless a script's prompt failed."""
        is_live = sys.stdin.isatty()
        if is_live:
            with suppress(ImportError):
                import readline  # noqa: F401  (gives `input` editing and history)
            tools, earlier = len(self.agent.catalog.box.tools), bool(self.conversation.messages)
            what = f"{'Continuing' if earlier else 'Chatting'} with {self.agent.model.name}"
            tell(f"{what} and {tools:,} tools. Ctrl-C interrupts, and Ctrl-D ends.", dim=True)
        state, answered = self.conversation.state, []
        if state:
            answered.append(self._finish(self.agent.resume_stream(state)))
        while (prompt := _read_line(is_live)) not in (None, *_GOODBYES):
            try:
                answered += [self.say(prompt)] if prompt else []
            except (KeyboardInterrupt, click.Abort):
                if not is_live:
                    raise
                tell("\nInterrupted.", fg="yellow")
        return is_live or all(answered)

    def say(self, prompt: str) -> bool:
        """True if the model came to an answer."""
        return self._finish(self.agent.stream(prompt, self.conversation.messages))

    def _finish(self, events: Generator[Event]) -> bool:
        try:
            run = self._follow(events)
            while run.pending and sys.stdin.isatty():
                run = self._follow(self.agent.resume_stream(run.state, self._decide(run.pending)))
        except Superseded as error:
            raise click.ClickException(plain(error)) from None
        self._conclude(run)
        return run.stop == "answered"

    def _decide(self, pending: list[Call]) -> dict[str | None, bool]:
        """Ask about each call. Ctrl-C or Ctrl-D is a no to them all, and is audited as one."""
        box = self.agent.catalog.box
        try:
            return {call.id: ask_on_terminal(box, call) for call in pending}
        except click.Abort:
            for call in pending:
                block(perform(box, call, BLOCKING, Approval(answer=False)))
            self._save(self.conversation.messages, None)  # so that --continue cannot run them
            raise

    def _follow(self, events: Generator[Event]) -> Run:
        """Show a run's events. Only a terminal gets text as it comes: a pipe wants the answer."""
        is_live, label = sys.stdout.isatty() and not self.as_json, "Thinking"
        said: list[str] = []
        with closing(events):
            while True:
                if said:
                    event = next(events)
                else:
                    with progress(label):
                        event = next(events)
                if event.kind == "text":
                    said.append(event.text)
                    click.echo(plain(event.text) if is_live else "", nl=False)
                    continue
                if said and is_live:
                    click.echo()
                elif said and (not event.run or event.run.answer != "".join(said)):
                    tell("".join(said), dim=True)
                said, label = [], f"Calling {event.call.tool}" if event.call else "Thinking"
                if event.kind == "retry":
                    tell(f"{event.text} Trying again.", fg="yellow")
                else:
                    self._keep(event)
                if event.result:
                    _tell_result(event.result)
                if event.run:
                    return event.run

    def _keep(self, event: Event) -> None:
        """Save before and after each call, so that no crash can make a change run twice."""
        run = event.run
        state = run.state if run and run.stop not in ("answered", "looping") else None
        self._save(event.messages, state)

    def _save(self, messages: list[Message], state: str | None) -> None:
        self.conversation.messages, self.conversation.state = messages, state
        if self.file:
            self.conversation.save(self.file)

    def _masked(self, call: Call) -> Call:
        tool = self.agent.catalog.box.tools[call.tool]
        return replace(call, arguments=without_passwords(tool, call.arguments))

    def _conclude(self, run: Run) -> None:
        pending = [self._masked(call) for call in run.pending]
        if self.as_json:
            show_json(
                {
                    "answer": run.answer,
                    "stop": run.stop,
                    "reason": run.reason,
                    "caveats": run.caveats,
                    "results": [result.as_dict() for result in run.results],
                    "pending": [
                        {"id": call.id, "tool": call.tool, "arguments": call.arguments}
                        for call in pending
                    ],
                    "usage": asdict(run.usage),
                }
            )
        elif not sys.stdout.isatty() and run.answer:
            (show if run.stop in ("answered", "cut_off") else tell)(run.answer)
        for caveat in run.caveats:
            tell(caveat, fg="yellow")
        if run.stop != "answered":
            tell(f"Stopped ({run.stop}): {run.reason}", fg="red")
        for call in pending:
            tell(f"? {call.tool} ({call.effect}) {jsondata.dumps(call.arguments)}")
        if run.pending and self.file:
            tell("To decide, use --continue on a terminal, with no prompt. --yes approves all.")
        if run.usage.output_tokens:
            tell(tokens(run.usage), dim=True)


def _read_line(is_live: bool) -> str | None:
    while True:
        try:
            return input("> " if is_live else "").strip()
        except EOFError:
            click.echo(err=True, nl=is_live)
            return None
        except KeyboardInterrupt:  # on a terminal, it only clears the line
            if not is_live:
                raise
            click.echo(err=True)


def _tell_result(result: Result) -> None:
    arguments = clip(jsondata.dumps(result.arguments), _LINE_CHARS) if result.arguments else ""
    tell(
        f"{'✓' if result.ok else '✗'} {result.tool} {arguments}", fg="cyan" if result.ok else "red"
    )
    for repair in result.repairs:
        tell(f"  ~ {repair}", fg="yellow")
    said = result.error.message if result.error else result.text  # `data` may hold secrets
    for repair in result.repairs:
        said = said.removeprefix(f"{repair}\n")
    tell(f"  {clip(' '.join(said[: 2 * _LINE_CHARS].split()), _LINE_CHARS)}", dim=True)
