"""Run a `@box.tool` function in the caller's process."""

import logging
import time
import traceback
from copy import deepcopy
from functools import partial
from typing import Any

from reach_manifest.core.callables import WHOLE_CONTEXT, answer_from, failure_from
from reach_manifest.core.result import Answer, Failure
from reach_manifest.core.tool import Function
from reach_manifest.runtime.context import CallContext


async def run(context: CallContext) -> Answer:
    tool = context.tool
    assert isinstance(tool.action, Function)
    call = partial(tool.action.run, all_arguments(context))
    try:
        if (seconds := context.deadline - time.monotonic()) <= 0:
            raise Failure("timeout", "The time for this call ran out before it began.")
        value = await context.driver.invoke(call, timeout=seconds)
    except (Exception, SystemExit) as error:
        log_for_author(context, error)
        raise failure_from(error, is_change=tool.effect != "read") from None
    return answer_from(value)


def all_arguments(context: CallContext) -> dict[str, Any]:
    """The model's arguments, and those that the manifest fixes. The tool may change its copy."""
    params = context.tool.params.values()
    fixed = {param.name: _fixed_value(context, param.value) for param in params if param.fixed}
    return deepcopy(context.arguments) | fixed


def _fixed_value(context: CallContext, written: Any) -> Any:
    if written == WHOLE_CONTEXT:
        return dict(context.settings.context)
    return context.expand(written)


def log_for_author(context: CallContext, detail: BaseException | str) -> None:
    """A traceback or a script's prints, which help whoever wrote the tool and not the model."""
    logger = logging.getLogger("reach_manifest.python")
    if detail and logger.isEnabledFor(logging.INFO):
        text = detail if isinstance(detail, str) else "".join(traceback.format_exception(detail))
        logger.info("%s: %s", context.tool.name, context.secrets.mask(text))
