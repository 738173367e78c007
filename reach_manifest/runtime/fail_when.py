"""A tool's `fail_when` rules, which turn an answer into a failure."""

from typing import Any

from reach_manifest.core.jsondata import as_text
from reach_manifest.core.result import Answer, Failure
from reach_manifest.expressions import ExpressionError, NotData
from reach_manifest.runtime.context import CallContext


class DeclaredFailure(Failure):
    """A rule matched an answer whose status was a success."""


def declared_failure(
    context: CallContext, answer: Answer, *, is_change: bool, by_status: Failure | None = None
) -> Failure | None:
    """The failure of the first rule that matches. What the rule leaves unsaid is from `by_status`.

    A rule that cannot run never lets an answer pass: a read fails, and a change is in doubt.
    """
    scope = context.scope(answer) if context.tool.fail_when else {}
    for rule in context.tool.fail_when:
        try:
            if not context.probe(rule.condition, scope):
                continue
        except ExpressionError as error:
            if by_status:
                continue
            message = f"Cannot tell whether it worked: {error}."
            if is_change:
                raise Failure("outcome_unknown", message, data=answer.data) from error
            if isinstance(error, NotData):  # the API's doing, such as a maintenance page
                return Failure("upstream", message, data=answer.data)
            raise
        base = by_status or Failure("rejected", "The API reported a failure.")
        kind = rule.kind or base.kind
        usual_hint = base.hint if kind == base.kind else ""
        hint = _text(context, rule.hint, scope) or usual_hint
        message = _text(context, rule.message, scope) or base.message
        return (Failure if by_status else DeclaredFailure)(kind, message, hint, data=answer.data)
    return None


def _text(context: CallContext, template: str | None, scope: dict[str, Any]) -> str:
    """A broken message must not hide the failure that it is about."""
    try:
        return as_text(context.probe(template, scope) or "")
    except ExpressionError:
        return ""
