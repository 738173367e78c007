"""A tool's `fail_when` rules, which turn an answer into a failure."""

from reach_manifest import expressions
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.result import Answer, Failure
from reach_manifest.runtime.context import CallContext


def declared_failure(
    context: CallContext, answer: Answer, by_status: Failure | None = None
) -> Failure | None:
    """The first `fail_when` rule that matches. What it leaves unsaid comes from the status."""
    scope = context.scope(answer) if context.tool.fail_when else {}
    for rule in context.tool.fail_when:
        if not _holds(context, rule.condition, scope):
            continue
        base = by_status or Failure("rejected", "The API reported a failure.")
        kind = rule.kind or base.kind
        usual_hint = base.hint if kind == base.kind and base.has_own_hint else ""
        hint = _text(context, rule.hint, scope) or usual_hint
        message = _text(context, rule.message, scope) or base.message
        return Failure(kind, message, hint, data=answer.data)
    return None


def _holds(context: CallContext, condition: str, scope: dict[str, object]) -> bool:
    try:
        return bool(context.probe(condition, scope))
    except expressions.ExpressionError as error:
        if context.tool.effect == "read":
            raise
        message = f"Cannot tell whether it worked: {error}"
        raise Failure("outcome_unknown", message, data=scope["data"]) from error


def _text(context: CallContext, template: str | None, scope: dict[str, object]) -> str:
    """A broken message must not hide the failure that it is about."""
    try:
        return as_text(context.probe(template, scope) or "")
    except expressions.ExpressionError:
        return ""
