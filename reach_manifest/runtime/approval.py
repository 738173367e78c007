"""A change runs only on a plain yes."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from reach_manifest.core.config import Approve
from reach_manifest.core.drivers import Driver
from reach_manifest.core.result import Call, Failure


async def check_approval(call: Call, approve: Approve, driver: Driver) -> None:
    verdict: object = approve
    if callable(approve):
        # Its own copy, so that what runs is exactly what was checked.
        shown = replace(call, arguments=deepcopy(call.arguments))
        verdict = await driver.invoke(partial(approve, shown))
    if verdict is None:
        raise Failure("needs_approval", f"{call.tool} needs the user's approval.")
    if verdict is False:
        raise Failure("denied", f"The user did not approve {call.tool}.")
    if verdict is not True:
        raise TypeError(f"`approve` must give True, False or None, not {verdict!r}")
