"""A tool's `fail_when` rules, which turn an answer into a failure."""

from reach_manifest import expressions
from reach_manifest.core.jsondata import as_text
from reach_manifest.core.result import Answer, ErrorKind, Failure
from reach_manifest.runtime.context import Invocation


def declared_failure(
    invocation: Invocation, answer: Answer, by_status: Failure | None = None
) -> Failure | None:
    """The first `fail_when` rule that matches. What it leaves unsaid comes from the status."""
    scope = invocation.scope(answer) if invocation.tool.fail_when else {}
    for rule in invocation.tool.fail_when:
        if not _holds(invocation, rule["if"], scope):
            continue
        base = by_status or Failure("rejected", "The API reported a failure.")
        kind: ErrorKind = rule.get("kind", base.kind)
        usual_hint = base.hint if kind == base.kind else ""
        hint = _text(invocation, rule.get("hint"), scope) or usual_hint
        message = _text(invocation, rule.get("message"), scope) or base.message
        return Failure(kind, message, hint, data=answer.data)
    return None


def _holds(invocation: Invocation, condition: str, scope: dict[str, object]) -> bool:
    try:
        return bool(invocation.probe(condition, scope))
    except expressions.ExpressionError as error:
        if invocation.tool.effect == "read":
            raise
        message = f"Cannot tell whether it worked: {error}"
        raise Failure("outcome_unknown", message, data=scope["data"]) from error


def _text(invocation: Invocation, template: str | None, scope: dict[str, object]) -> str:
    """A broken message must not hide the failure that it is about."""
    try:
        return as_text(invocation.probe(template, scope) or "")
    except expressions.ExpressionError:
        return ""
