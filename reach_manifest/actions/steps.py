"""Run a declared chain of tools, each step through the whole pipeline."""

from typing import Any

from reach_manifest import expressions
from reach_manifest.core.result import Answer, Call, Failure, Note, NoteKind, Result, caveat
from reach_manifest.core.tool import Step, Steps
from reach_manifest.runtime.context import CallContext


async def run(context: CallContext) -> Answer:
    assert isinstance(context.tool.action, Steps)
    chain = _Chain(context)
    for step in context.tool.action.steps:
        try:
            await chain.run(step)
        except Failure as failure:
            raise chain.stopped(step, failure) from None
    return Answer(data=chain.data, notes=tuple(chain.notes))


class _Chain:
    def __init__(self, context: CallContext) -> None:
        self._context = context
        self.data: dict[str, Any] = {}
        self.notes: list[Note] = []
        self._answers: dict[str, dict[str, Any] | None] = {}
        self._done: list[Step] = []
        self._partial_step = ""  # it gave a part of a list, though it asked for no limit

    async def run(self, step: Step) -> None:
        """Run a step, unless its condition is false. Nothing follows a step that is not whole."""
        context = self._context
        if halt := self._first("unfinished", "broken"):
            is_running = halt.kind == "unfinished" and self._done[-1].changes
            raise _NotRun("timeout" if is_running else "tool_failed", halt.text, "Tell the user.")
        scope = context.scope() | {"steps": self.data, "answers": self._answers}
        self.data[step.name] = self._answers[step.name] = None
        with context.expression_errors():
            if step.condition and not context.probe(step.condition, scope):
                return
            arguments = expressions.evaluate(step.args, scope, clock=context.clock)
        if None in arguments.values() and (halt := self._first("unmatched")):
            raise _NotRun("not_found", halt.text)
        if step.changes and (name := self._partial_step):
            said = f"{name} gave only a part of its list, which a change cannot rely on."
            raise _NotRun("too_large", said)
        paging: dict[str, Any] = {"all_pages": context.all_pages, "few_rows": context.few_rows}
        child = context.child(Call(tool=step.tool, arguments=arguments), is_step=True, **paging)
        result = await context.perform(child)
        if error := result.error:
            has_own_hint = child.failure is None or child.failure.has_own_hint
            raise Failure(error.kind, error.message, error.hint if has_own_hint else "")
        self._take_in(step, child, result)

    def _take_in(self, step: Step, child: CallContext, result: Result) -> None:
        """Keep a step's answer for the later ones, and its caveats for the model."""
        self._done.append(step)
        self.data[step.name] = result.data
        answer = child.answer or result  # middleware may have answered in its place
        self._answers[step.name] = {"status": answer.status, "headers": answer.headers}
        notes = [caveat(str(repair)) for repair in result.repairs if repair.notable]
        notes += (note for note in child.notes if note.is_caveat or note.kind == "header")
        if child.answer and child.answer.rows and child.answer.rows.more:
            notes.append(Note("More pages follow.", "partial"))
        if not child.asked_limit and any(note.kind == "partial" for note in notes):
            self._partial_step = step.name
        self.notes += (Note(f"{step.name}: {note.text}", note.kind) for note in notes)

    def _first(self, *kinds: NoteKind) -> Note | None:
        return next((note for note in self.notes if note.kind in kinds), None)

    def stopped(self, step: Step, failure: Failure) -> Failure:
        """The chain's own failure, which says what was done before it."""
        done = self._done
        so_far = f" Already done: {', '.join(earlier.name for earlier in done)}." if done else ""
        ending = "was not run" if isinstance(failure, _NotRun) else "failed"
        message = f"The step {step.name} {ending}.{so_far}\n{failure.message}"
        changed = {earlier.name: self.data[earlier.name] for earlier in done if earlier.changes}
        if not changed:
            return Failure(failure.kind, message, failure.hint)
        hint = (
            f"Do not call {self._context.tool.name} again: that would repeat {', '.join(changed)}."
        )
        # The usual hints say that nothing was done, or to call again.
        if failure.has_own_hint or failure.kind == "outcome_unknown":
            return Failure(failure.kind, message, f"{failure.hint} {hint}", data=changed)
        return Failure(failure.kind, message, f"{hint} Tell the user what was done.", data=changed)


class _NotRun(Failure):
    """The step before it did not give what a next step could rely on."""
