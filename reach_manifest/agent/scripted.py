"""A model for tests, which says what it is told to and needs no network."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import httpx

from reach_manifest.core import jsondata
from reach_manifest.core.result import Call
from reach_manifest.providers.base import Message

Reply = str | Call | Sequence[str | Call]


class ScriptedModel(httpx.AsyncBaseTransport):
    """Give it as an agent's `model`. It stands in for the server, so all the rest runs for real.

    Each reply is text, a `Call`, a list of them, or a function from the messages to one of those.
    `requests` collects what the model was sent, as Chat Completions.
    """

    def __init__(self, *replies: Reply | Callable[[list[Message]], Reply]) -> None:
        self.replies = deque(replies)
        self.requests: list[dict[str, Any]] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self.requests.append(jsondata.loads(request.content))
        number = len(self.requests)
        if not self.replies:
            raise AssertionError(f"The script has no reply for request {number}.")
        reply = self.replies.popleft()
        try:
            said = reply(self.requests[-1]["messages"]) if callable(reply) else reply
            choice = _choice(said, number)
        except Exception as error:  # or the test's own mistake would pass for a provider's
            raise AssertionError(f"Reply {number} of the script failed: {error!r}") from error
        return httpx.Response(200, content=jsondata.encode({"choices": [choice]}))


def _choice(reply: Reply, number: int) -> dict[str, Any]:
    parts = [reply] if isinstance(reply, str | Call) else reply
    calls = [part for part in parts if not isinstance(part, str)]
    message = {
        "role": "assistant",
        "content": "".join(part for part in parts if isinstance(part, str)) or None,
        "tool_calls": [
            {
                "id": call.id or f"call_{number}_{position}",
                "type": "function",
                "function": {
                    "name": call.tool,
                    "arguments": jsondata.as_text(call.arguments or {}),
                },
            }
            for position, call in enumerate(calls, 1)
        ],
    }
    is_cut = any(call.cut_off for call in calls)
    return {"message": message, "finish_reason": "length" if is_cut else "stop"}
