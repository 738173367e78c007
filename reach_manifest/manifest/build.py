"""From a manifest's entries to tools."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import convert

from reach_manifest.core.config import is_timezone
from reach_manifest.core.diagnostics import did_you_mean, nearest
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.routes import split_origin, split_route
from reach_manifest.core.rules import (
    BY_CONTENT_TYPE,
    Auth,
    Decoding,
    FailRule,
    Paging,
    Tls,
    Wait,
)
from reach_manifest.core.text import squashed
from reach_manifest.core.tool import (
    SKIP_ROWS,
    TOOL_NAME,
    Action,
    Allow,
    Builtin,
    Effect,
    Function,
    Http,
    RateLimit,
    Script,
    Service,
    Step,
    Steps,
    Tool,
    method_effect,
)
from reach_manifest.manifest.params import check_route, load_params, load_schema
from reach_manifest.manifest.source import ACTION_KEYS, Entry, Manifest, listed
from reach_manifest.shipped import shipped_folder

BUILTINS: dict[str, dict[str, Any]] = {
    "calculate": {
        "description": "Calculate an arithmetic expression exactly. Use it for any sum or price.",
        "params": {
            "expression": {
                "type": "string",
                "description": "Numbers, + - * / // % ** ( ), round floor ceil abs min max sqrt.",
                "examples": ["round(3 * 189.50 * 1.12, 2)"],
            },
        },
    },
    "search_knowledge": {
        "description": "Search the knowledge base, and get the passages that match best.",
        "params": {
            "query": {
                "type": "string",
                "minLength": 1,
                "description": "A question or a few keywords, in the language of the documents.",
            },
        },
    },
}


_HTTP_ONLY = (
    "base_url",
    "content_type",
    "retry",
    "paginate",
    "errors",
    "parse",
    "charset",
    "lists",
    "keep_headers",
    "wait",
)
_NOTHING_ALLOWED = Allow()
_SKIP_ROWS_PARAM = {
    "type": "integer",
    "minimum": 0,
    "optional": True,
    "in": "none",
    "description": "To read on after an unfinished result: the number that it gave.",
}


@dataclass(frozen=True, slots=True)
class Overrides:
    """What the caller of `load` puts in place of a source's own."""

    base_url: str | None = None
    auth: Any = None


def build_tools(manifest: Manifest, overrides: Overrides) -> None:
    service = _service(manifest)
    for key, entry in manifest.data.get("tools", {}).items():
        if key not in manifest.broken and _is_buildable(manifest, key, entry):
            manifest.tools[key] = _tool(manifest, service, key, entry, overrides)
        else:
            manifest.broken.add(key)
    homeless = [
        t for t in manifest.tools.values() if isinstance(t.action, Http) and not t.action.base_url
    ]
    if homeless:
        message = f"No server is named, so `{homeless[0].name}` cannot be called. Set `base_url`."
        manifest.report(("base_url",), "base-url", message, severity="warning")


def public_name(manifest: Manifest, key: str) -> str:
    if not (prefix := manifest.data.get("prefix")):
        return key
    name = f"{prefix}{key}" if prefix.endswith(("_", "-")) else f"{prefix}_{key}"
    return name if len(name) <= 64 else f"{name[:55]}_{zlib.crc32(name.encode()):08x}"


def _zone_advice(zone: str) -> str:
    """Only a misspelled city is corrected: the nearest name to UTC+8 is eight hours off."""
    from zoneinfo import available_timezones

    cities = {name.rpartition("/")[2]: name for name in available_timezones() if "/" in name}
    city = zone.rpartition("/")[2]
    if city.replace("_", "").isalpha() and (close := nearest(city, cities, limit=1, likeness=0.8)):
        return f"Did you mean `{cities[close[0]]}`?"
    return "Name an IANA zone, such as America/New_York, or Asia/Shanghai for Beijing time."


def _service(manifest: Manifest) -> Service:
    data = manifest.data
    if (zone := data.get("timezone")) is not None and not is_timezone(zone):
        message = f"Unknown time zone `{zone}`. {_zone_advice(zone)}"
        manifest.report(("timezone",), "unknown-timezone", message)
        zone = None
    shared = data.get("schemas", {})
    return Service(
        name=data.get("name", ""),
        description=data.get("description", ""),
        prefix=data.get("prefix") or "",
        folder=manifest.folder,
        is_document=manifest.linked is manifest.document,
        timezone=zone,
        date_order=data.get("date_order"),
        secret_names={
            squashed(name): key == "secret"
            for key in ("not_secret", "secret")
            for name in data.get(key, ())
        },
        schemas={n: load_schema(manifest, ("schemas", n), schema) for n, schema in shared.items()},
    )


def _is_buildable(manifest: Manifest, key: str, entry: Entry) -> bool:
    path = ("tools", key)
    if not TOOL_NAME.fullmatch(key):
        message = f"Providers reject the name `{key}`. Use up to 64 letters, digits, `_` and `-`."
        manifest.report(path, "illegal-name", message, at_key=True)
    if "summary" in entry and "template" in entry:
        message = "Give `summary` or `template`, not both."
        manifest.report((*path, "template"), "conflicting-keys", message, at_key=True)
    for misplaced in (k for k in _HTTP_ONLY if k in entry and entry.keys() & ACTION_KEYS[2:]):
        message = f"`{misplaced}` applies only to a tool that sends a request."
        manifest.report((*path, misplaced), "conflicting-keys", message, at_key=True)
    match [action for action in ACTION_KEYS if action in entry]:
        case []:
            message = f"`{key}` needs one of {', '.join(ACTION_KEYS)}."
            manifest.report(path, "missing-key", message, at_key=True)
        case ["operation"]:
            message = "`operation` edits a document. Name one with `openapi` at the top."
            manifest.report((*path, "operation"), "orphaned-edit", message, at_key=True)
        case [first, second, *_]:
            message = f"A tool has `{first}` or `{second}`, not both."
            manifest.report((*path, second), "conflicting-keys", message, at_key=True)
        case _:
            return True
    return False


def _tool(manifest: Manifest, service: Service, key: str, own: Entry, overrides: Overrides) -> Tool:
    path, data = ("tools", key), manifest.data
    name = public_name(manifest, key)
    defaults = {k: v for k, v in data.get("defaults", {}).items() if k not in ACTION_KEYS}
    entry = _merged(_merged(defaults, BUILTINS.get(own.get("builtin", ""), {})), own)
    if entry.get("paginate") is False:
        entry = {key: value for key, value in entry.items() if key != "paginate"}
    if "paginate" in entry and "paginate" not in own:  # it is for the tools that list things
        paging = entry.pop("paginate")
        if own.get("http", "").upper().startswith("GET"):
            entry["paginate"] = paging | {"is_default": True}
    action = _action(manifest, path, entry, overrides)
    route = (action.method, action.path) if isinstance(action, Http) else None
    declared = _with_paging(entry) if route else entry.get("params", {})
    params = load_params(manifest, (*path, "params"), declared, route, service.schemas)
    effect: Effect = "write" if isinstance(action, Script | Function) else "read"
    if route:
        check_route(manifest, path, route[1], params.values())
        effect = method_effect(route[0])
    effect, approval = entry.get("effect", effect), entry.get("approval")
    if route and "paginate" in entry and effect != "read":
        message = "Paging would send a change several times. If it only reads, say `effect: read`."
        manifest.report((*path, "paginate"), "conflicting-keys", message, at_key=True)
    if isinstance(action, Http) and action.wait:
        _check_wait(manifest, (*path, "wait"), action, effect)
    rules = [*listed(own.get("fail_when")), *listed(defaults.get("fail_when"))]
    summary = entry.get("summary")
    if "template" in entry and "summary" not in own:
        summary = _template(manifest, path, entry["template"])
    returns = entry.get("returns", "")
    if route and manifest.outline and "returns" not in entry:
        returns = partial(manifest.outline, " ".join(route))
    return Tool(
        name=name,
        description=entry.get("description", "").strip() or key.replace("_", " "),
        effect=effect,
        approval=approval,
        needs_approval=approval == "required" or (approval is None and effect != "read"),
        action=action,
        params=params,
        service=service,
        operation_id=own.get("operation_id"),
        tags=tuple(entry.get("tags", ())),
        enabled=entry.get("enabled", True),
        hidden=entry.get("hidden", False),
        deprecated=entry.get("deprecated", False),
        timeout=entry.get("timeout"),
        allow=_allow(service.folder or Path(), data.get("allow", {}), entry.get("allow", {})),
        rate_limits=(
            *_rate_limits(data, service.name),
            *_rate_limits(entry, f"{service.name}/{name}"),
        ),
        fail_when=tuple(convert(rule, FailRule) for rule in rules),
        select=entry.get("select"),
        summary=summary,
        returns=returns,
        confirm=entry.get("confirm"),
        lookups=tuple(param for param in params.values() if param.lookup),
        keep=entry.get("keep", "start"),
        examples=tuple(entry.get("examples", ())),
    )


def _action(manifest: Manifest, path: DataPath, entry: Entry, overrides: Overrides) -> Action:
    if "builtin" in entry:
        return Builtin(entry["builtin"])
    if isinstance(function := entry.get("python"), Function):  # from `@box.tool`
        return function
    if "python" in entry:
        return _script(manifest, path, entry["python"])
    if "steps" in entry:
        return Steps(tuple(_step(name, step) for name, step in entry["steps"].items()))
    return _http(manifest, path, entry, overrides)


def _script(manifest: Manifest, path: DataPath, target: str) -> Script:
    module, function = target.split(":")
    stem = manifest.folder.joinpath(*module.removesuffix(".py").split("."))
    if not (os.path.isfile(f"{stem}.py") or os.path.isfile(stem / "__init__.py")):
        message = f"There is no {stem.name}.py in {stem.parent}."
        manifest.report((*path, "python"), "missing-file", message)
    return Script(module.removesuffix(".py"), function)


def _step(name: str, step: Entry) -> Step:
    return Step(name=name, tool=step["call"], args=step.get("args", {}), condition=step.get("if"))


def _http(manifest: Manifest, path: DataPath, entry: Entry, overrides: Overrides) -> Http:
    data = manifest.data
    method, target = split_route(entry["http"])
    origin, _ = split_origin(target)
    if "{" in origin:
        message = "An argument cannot choose the host. Use `base_url` with a ${VARIABLE}."
        manifest.report((*path, "http"), "route-params", message)
    home = overrides.base_url or data.get("base_url")
    auth = entry.get("auth", data.get("auth"))
    inherits = data.get("headers") or (listed(auth) and "auth" not in entry)
    if inherits and not home and (origin or "base_url" in entry):
        message = "The manifest's `auth` and `headers` go only to its `base_url`. Set one."
        manifest.report((*path, "http"), "base-url", message)
    replaced = overrides.auth is not None and entry.get("auth") != "none"
    if replaced:
        auth = overrides.auth
    is_signer = not isinstance(auth, Mapping | list | str | None)
    retry = entry.get("retry")
    retry = retry if isinstance(retry, dict) else {"times": retry}
    return Http(
        method=method,
        path=target,
        base_url=overrides.base_url or origin or entry.get("base_url") or home,
        home=home,
        auth=() if is_signer else tuple(convert(each, Auth) for each in listed(auth)),
        signer=auth if is_signer else None,
        own_auth="auth" in entry and not replaced,
        headers=data.get("headers", {}),
        tls=Tls(**data["tls"]) if "tls" in data else None,
        content_type=entry.get("content_type"),
        retries=retry.get("times"),
        idempotency_key=retry.get("idempotency_key"),
        decoding=_decoding(manifest, path, entry),
        keep_headers=tuple(name.lower() for name in entry.get("keep_headers", ())),
        paginate=Paging(**entry["paginate"]) if "paginate" in entry else None,
        wait=Wait(**entry["wait"]) if "wait" in entry else None,
        errors={status.upper(): hint for status, hint in entry.get("errors", {}).items()},
    )


def _decoding(manifest: Manifest, path: DataPath, entry: Entry) -> Decoding:
    parse, charset, lists = entry.get("parse"), entry.get("charset"), entry.get("lists", [])
    if items := entry.get("paginate", {}).get("items"):
        lists = [*lists, items.rpartition(".")[2]]
    if charset:
        import webencodings

        if not webencodings.lookup(charset):
            advice = did_you_mean(charset.lower(), webencodings.LABELS)
            manifest.report(
                (*path, "charset"), "invalid-value", f"Unknown charset `{charset}`.{advice}"
            )
    if not (parse or charset or lists):
        return BY_CONTENT_TYPE
    return Decoding(parse=parse, charset=charset, lists=tuple(lists))


def _check_wait(manifest: Manifest, path: DataPath, http: Http, effect: Effect) -> None:
    wait = http.wait
    assert wait
    if wait.call and wait.follow:
        message = "Poll with `call` or with `follow`, not both."
    elif not (wait.until or wait.follow):
        message = "Say when the job has ended, with `until`."
    elif effect != "read" and not (wait.call or wait.follow):
        message = "Asking again would repeat the change. Poll with `call`, or `follow: location`."
    elif wait.args and not wait.call:
        message = "`args` are for the tool that `call` names."
    elif http.paginate and not http.paginate.is_optional:
        message = "A tool pages or waits, not both. Join two tools with `steps`."
    else:
        return
    manifest.report(path, "conflicting-keys", message, at_key=True)


def _merged(base: Entry, entry: Entry) -> Entry:
    if not base:
        return entry
    shared, own = base.get("params", {}), entry.get("params", {})
    params = {name: shared.get(name, {}) | own.get(name, {}) for name in own | shared}
    errors = base.get("errors", {}) | entry.get("errors", {})
    return base | entry | {"params": params, "errors": errors}


def _with_paging(entry: Entry) -> Entry:
    params: Entry = entry.get("params", {})
    if "paginate" not in entry:
        return params
    cursor = entry["paginate"].get("param")
    hidden = {cursor: {"value": None}} if cursor and cursor not in params else {}
    return params | hidden | {SKIP_ROWS: _SKIP_ROWS_PARAM}


def _allow(folder: Path, *levels: Entry) -> Allow:
    if not any(levels):
        return _NOTHING_ALLOWED

    def every(key: str) -> tuple[str, ...]:
        return tuple(item for level in levels for item in level.get(key, ()))

    return Allow(
        hosts=every("hosts"),
        read=tuple((folder / os.path.expanduser(name)).resolve() for name in every("read")),
        write=tuple((folder / os.path.expanduser(name)).resolve() for name in every("write")),
        env=every("env"),
    )


def _rate_limits(entry: Entry, bucket: str) -> list[RateLimit]:
    rules = (r if isinstance(r, dict) else {"limit": r} for r in listed(entry.get("rate_limit")))
    return [RateLimit(limit=r["limit"], bucket=bucket, per_caller="per" in r) for r in rules]


def _template(manifest: Manifest, path: DataPath, name: str) -> str | None:
    folders = (manifest.folder, manifest.folder.parent / "templates", shipped_folder("templates"))
    if file := next((folder / name for folder in folders if os.path.isfile(folder / name)), None):
        try:
            return file.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            message = f"Cannot read {file} as UTF-8 text: {error}."
    else:
        known = (file.name for folder in folders for file in folder.glob("*.j2"))
        message = f"No `{name}` beside the manifest or in ../templates/.{did_you_mean(name, known)}"
    manifest.report((*path, "template"), "missing-file", message)
    return None
