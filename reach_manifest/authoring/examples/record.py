"""Make one real call, and write it down as an example that passes and holds no secret."""

from dataclasses import replace
from typing import Any

from reach_manifest.authoring.examples.requests import written
from reach_manifest.authoring.examples.runner import Offline, Run, Runner, load, real_server
from reach_manifest.core import jsondata
from reach_manifest.core.config import Settings
from reach_manifest.core.result import Result
from reach_manifest.core.secrets import (
    Secrets,
    likely_secrets,
    masked,
    secret_values,
    secrets_in,
    values_under,
)
from reach_manifest.core.tool import Builtin, Http, Tool
from reach_manifest.documents.yaml import manifest_text
from reach_manifest.manifest import Source
from reach_manifest.runtime import Runtime
from reach_manifest.runtime.approval import Approval

_ROWS_KEPT = 3
_SAYS_CHARS = 80
_SHORTEST_ECHO = 8


def record(
    source: Source,
    name: str,
    arguments: Any,
    *,
    settings: Settings,
    base_url: str | None = None,
    infer: bool = True,
    runtime: Runtime | None = None,
    approval: Approval | None = None,
) -> tuple[Result, str | None]:
    """The call's result, and its example as YAML; None if the call got no answer to write down."""
    _, tools = load([source], base_url, offline=False, infer=infer)
    bare = tools | {name: _bare(tools[name])}
    run = Runner(real_server, runtime).run(bare, settings, name, arguments, approval)
    if not (run.result.ok or (tools[name].route and _was_answered(run))):
        return run.result, None
    # As `test` will see it, which is without `--base-url`.
    tools = load([source], None, offline=False, infer=infer)[1] if base_url else tools
    example = _answer(tools[name], run)
    replay = Offline(tools, replace(settings, context={})).run(tools[name], example)
    sent = {"request": written(replay.exchanges[0][0])} if replay.exchanges else {}
    if replay.result.error and "status" not in example:
        example["fails"] = replay.result.error.kind
    example = {"args": example["args"]} | sent | example | _says(replay.result)
    return run.result, manifest_text({"examples": [example]}).rstrip()


def _bare(tool: Tool) -> Tool:
    """The tool, giving its first page just as it came."""
    action = replace(tool.action, paginate=None) if isinstance(tool.action, Http) else tool.action
    return replace(tool, action=action, select=None, summary=None)


def _was_answered(run: Run) -> bool:
    """A refused login, or a refused credential, says nothing about the tool."""
    return bool(run.exchanges and run.result.error and run.result.error.kind != "auth")


def _answer(tool: Tool, run: Run) -> dict[str, Any]:
    """The pipeline has masked the call's own secrets. What is named or looks like one is here."""
    data = run.result.data
    example: dict[str, Any] = {"args": run.result.arguments}
    if tool.route:
        response = run.exchanges[-1][1]
        templates = f"{tool.summary} {tool.fail_when}".lower()
        kept = tool.action.keep_headers if isinstance(tool.action, Http) else ()
        read = {
            k: v
            for k, v in response.headers.items()
            if k in kept or ("headers" in templates and k in templates)
        }
        example |= {"status": response.status_code} if response.status_code != 200 else {}
        example |= {"response_headers": read} if read else {}
    if not (isinstance(data, bytes) or isinstance(tool.action, Builtin)):
        example["response"] = _abridged(jsondata.loads(jsondata.encode(data)))
    echoes, is_secret = Secrets(), likely_secrets(tool)
    found = [*secret_values(example, is_secret)]
    found += (secret for text in values_under(example, bool) for secret in secrets_in(text))
    echoes.add(*(secret for secret in found if len(secret) >= _SHORTEST_ECHO))
    return dict(masked(example, echoes.mask, is_secret))


def _abridged(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _abridged(item) for key, item in value.items()}
    return [_abridged(item) for item in value[:_ROWS_KEPT]] if isinstance(value, list) else value


def _says(result: Result) -> dict[str, str]:
    first = result.text.strip().partition("\n")[0][:_SAYS_CHARS].strip()
    return {"says": first} if first else {}
