"""A call's `Result`, from its answer or its failure, with its secrets masked."""

from dataclasses import replace
from functools import partial
from typing import Any

from reach_manifest.core.result import Answer, Failure, Note, Repair, Result
from reach_manifest.core.secrets import (
    MASK,
    Secrets,
    issued_secrets,
    suspect_fields,
    without_issued_secrets,
    without_passwords,
)
from reach_manifest.core.text import clip
from reach_manifest.render import Rendered, compact, render
from reach_manifest.runtime.context import CallContext

_MOST_REPAIR_CHARS = 1_000
_MOST_ERROR_BODY_CHARS = 1_500
_MASKED = f"Secrets in the answer are shown as {MASK}."


async def succeeded(context: CallContext, answer: Answer) -> Result:
    context.answer, heading = answer, repair_lines(context)
    budget = context.settings.limits.text_chars - len(heading) - context.keeper_chars
    show = partial(render, context.tool, scope=context.scope(), clock=context.clock, budget=budget)
    # Masked before it is rendered, since a secret that is cut in half can no longer be found.
    for_model, for_caller = _masked_answers(context, answer)
    with context.expression_errors():
        rendered = show(for_model)
        data = rendered.data if for_caller.data is for_model.data else show(for_caller).data
    if for_model is not answer and MASK not in rendered.body:
        rendered = _without(rendered, Note(_MASKED))
    if context.keeper:
        rendered = await context.keeper(context, for_model, rendered)
    context.notes = rendered.notes
    caveats = [context.secrets.mask(note.text) for note in rendered.notes if note.is_caveat]
    if answer.rows and answer.rows.more:
        caveats.append("More pages follow.")
    return result_of(
        context,
        heading + rendered.text,
        data=data,
        truncated=rendered.truncated,
        caveats=tuple(caveats),
        attachment=answer.attachment,
    )


def _masked_answers(context: CallContext, answer: Answer) -> tuple[Answer, Answer]:
    """An answer as the model may see it, and as whoever made the call may.

    Neither the model nor the program sees the call's own secrets, and only the program sees those
    that the API issues. A chain sees all, since a later step must never be sent a mask.
    """
    tool, secrets = context.tool, context.secrets
    data = secrets.mask_data(answer.data)
    context.suspects = suspect_fields(data, tool)
    shown = without_issued_secrets(data, tool, context.suspects)
    if shown is answer.data:
        return answer, answer
    note = Note(_MASKED, "remark" if data is answer.data else "caveat")
    for_model = replace(answer, data=shown, notes=(*answer.notes, note))
    if context.is_step:  # its `select` may part them from the names that give them away
        secrets.add(*issued_secrets(context.suspects, tool.service))
        return for_model, answer
    if context.parent:  # the model's own code
        return for_model, for_model
    return for_model, replace(answer, data=data)


def _without(rendered: Rendered, note: Note) -> Rendered:
    return replace(rendered, notes=tuple(each for each in rendered.notes if each != note))


def failed(context: CallContext, failure: Failure) -> Result:
    """The failure with the API's own words, and with no cause or traceback to leak from."""
    context.failure = failure
    heading, secrets = repair_lines(context), context.secrets.with_private()
    room = context.settings.limits.text_chars
    message, hint = secrets.mask(failure.message), secrets.mask(failure.hint)
    if data := secrets.mask_data(failure.data):
        context.suspects = suspect_fields(data, context.tool)
        shown = without_issued_secrets(data, context.tool, context.suspects)
        message += f"\n{compact(shown, min(_MOST_ERROR_BODY_CHARS, room // 2))}"
    room -= len(heading) + len(str(Failure(failure.kind, "", hint)))
    error = Failure(failure.kind, clip(message, max(room, 1)), hint)
    result = result_of(context, f"{heading}{error}", data=data, error=error)
    if error.kind == "needs_approval":  # these arguments are there to be run later
        return replace(result, arguments=context.checked or {})
    return result


def result_of(context: CallContext, text: str, **fields: Any) -> Result:
    """A `Result` with this text and these fields, and with what the call has found out."""
    secrets, answer = context.secrets, context.answer
    if answer and answer.status:
        fields["status"] = answer.status
        fields["headers"] = secrets.mask_headers(answer.headers, context.tool.service)
    if context.checked:
        fields["arguments"] = secrets.mask_data(without_passwords(context.tool, context.checked))
    if context.repairs:
        strict = secrets.with_private()
        fields["repairs"] = tuple(_masked(repair, strict) for repair in context.repairs)
    return Result(tool=context.tool_name, id=context.call.id, text=secrets.mask(text), **fields)


def repair_lines(context: CallContext) -> str:
    """The repairs that the model should know of, one a line."""
    if not context.repairs:
        return ""
    mask = context.secrets.with_private().mask
    lines = [mask(f"{repair}\n") for repair in context.repairs if repair.notable]
    room = min(_MOST_REPAIR_CHARS, context.settings.limits.text_chars // 4)
    for count, line in enumerate(lines):
        room -= len(line)
        if room < 0:
            return f"{''.join(lines[:count])}({len(lines) - count} more repairs not shown)\n"
    return "".join(lines)


def _masked(repair: Repair, secrets: Secrets) -> Repair:
    if not secrets:
        return repair
    given, value = secrets.mask_data(repair.given), secrets.mask_data(repair.value)
    return replace(repair, given=given, value=value, message=secrets.mask(repair.message))
