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
from reach_manifest.runtime.context import Invocation


async def run(invocation: Invocation) -> Answer:
    tool = invocation.tool
    assert isinstance(tool.action, Function)
    call = partial(tool.action.run, all_arguments(invocation))
    try:
        if (seconds := invocation.deadline - time.monotonic()) <= 0:
            raise Failure("timeout", "The time for this call ran out before it began.")
        value = await invocation.driver.invoke(call, timeout=seconds)
    except (Exception, SystemExit) as error:
        log_for_author(invocation, error)
        raise failure_from(error, is_change=tool.effect != "read") from None
    return answer_from(value)


def all_arguments(invocation: Invocation) -> dict[str, Any]:
    """The model's arguments, and those that the manifest fixes. The tool may change its copy."""
    params = invocation.tool.params.values()
    fixed = {param.name: _fixed_value(invocation, param.value) for param in params if param.fixed}
    return deepcopy(invocation.arguments) | fixed


def _fixed_value(invocation: Invocation, written: Any) -> Any:
    if written == WHOLE_CONTEXT:
        return dict(invocation.settings.context)
    return invocation.expand(written)


def log_for_author(invocation: Invocation, detail: BaseException | str) -> None:
    """A traceback or a script's prints, which help whoever wrote the tool and not the model."""
    logger = logging.getLogger("reach_manifest.python")
    if detail and logger.isEnabledFor(logging.INFO):
        text = detail if isinstance(detail, str) else "".join(traceback.format_exception(detail))
        logger.info("%s: %s", invocation.tool.name, invocation.secrets.mask(text))
