"""Which server a model is on, and which key belongs to that server and to no other."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from reach_manifest.core.secrets import Secrets
from reach_manifest.providers import PROTOCOLS
from reach_manifest.providers.base import Protocol
from reach_manifest.transport import HEADERS, TransportFault, origin_of

_ANTHROPIC_VERSION = "2026-10-21"
# `deepseek-ai/DeepSeek-V3` and `qwen3:8b` are open models as other servers name them.
_HOSTED_ELSEWHERE = r"(?!ft:).*[/:]"


@dataclass(frozen=True, slots=True)
class Provider:
    key_variable: str
    urls: tuple[str, ...] = ()  # the first is the default
    url_variable: str = ""  # when set, the key is for that server and not for `urls`
    models: str = "(?!)"  # how its models' names begin

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "")

    @property
    def chosen_url(self) -> str:
        return os.environ.get(self.url_variable, "")

    @property
    def homes(self) -> tuple[str, ...]:
        return (self.chosen_url,) if self.chosen_url else self.urls


_OWN = Provider("REACH_MODEL_KEY", url_variable="REACH_MODEL_URL")
_AZURE = Provider("AZURE_OPENAI_API_KEY", url_variable="AZURE_OPENAI_ENDPOINT")
_OPENAI = Provider(
    "OPENAI_API_KEY",
    ("https://api.openai.com/v1",),
    "OPENAI_BASE_URL",
    r"(chat)?gpt-(?!oss)|o\d|ft:",
)
_ANTHROPIC = Provider(
    "ANTHROPIC_API_KEY", ("https://api.anthropic.com/v1",), "ANTHROPIC_BASE_URL", "claude-"
)
_DASHSCOPE = "https://dashscope{}.aliyuncs.com/compatible-mode/v1"
# The general ones come last, since their variables may point at any of the others.
_PROVIDERS = (
    _OWN,
    _AZURE,
    Provider("DEEPSEEK_API_KEY", ("https://api.deepseek.com",), models="deepseek-"),
    Provider(
        "DASHSCOPE_API_KEY", tuple(map(_DASHSCOPE.format, ("", "-intl", "-us"))), models="qwen"
    ),
    Provider("SILICONFLOW_API_KEY", ("https://api.siliconflow.cn", "https://api.siliconflow.com")),
    Provider(
        "GEMINI_API_KEY",
        ("https://generativelanguage.googleapis.com/v1beta/openai",),
        models="gemini-",
    ),
    _OPENAI,
    _ANTHROPIC,
)


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Endpoint:
    url: str
    protocol: Protocol
    headers: Mapping[str, str]
    secrets: Secrets
    has_key: bool = False
    on_azure: bool = False


def locate(
    model: str,
    base_url: str | None,
    api_key: str | None,
    protocol: str | None,
    headers: Mapping[str, str],
) -> Endpoint:
    if protocol is not None and protocol not in PROTOCOLS:
        raise ValueError(f"Unknown protocol {protocol!r}; use one of {', '.join(PROTOCOLS)}.")
    if not (base_url := base_url or _OWN.chosen_url):
        provider = _provider_of(model, protocol)
        base_url = provider.homes[0]
        protocol = protocol or ("anthropic" if provider is _ANTHROPIC else None)
    base = _parsed(base_url)
    usual = "anthropic" if _is_under(base, _ANTHROPIC.urls[0]) else "openai"
    spoken = PROTOCOLS[protocol or usual]
    key = (_key_for(base, required=not headers) if api_key is None else api_key).strip()
    on_azure = base.host.endswith(".azure.com") or "api-version" in base.params
    sent = _auth(key, spoken, base) | {name.lower(): value for name, value in headers.items()}
    if not all(value.isascii() and value.isprintable() for value in sent.values()):
        raise ValueError("The model's key, or a header, has a character that HTTP cannot carry.")
    secrets = Secrets()
    secrets.add(key)
    for name, value in (*sent.items(), *base.params.items()):
        secrets.add_if_credential(name, value)
    return Endpoint(
        url=_url(base, spoken, on_azure=on_azure),
        protocol=spoken,
        headers=HEADERS | {"content-type": "application/json"} | sent,
        secrets=secrets,
        has_key=bool(key or headers),
        on_azure=on_azure,
    )


def _provider_of(model: str, protocol: str | None) -> Provider:
    """Never a guess: the conversation goes there, and so does a key that was given."""
    makers = () if re.match(_HOSTED_ELSEWHERE, model) else _PROVIDERS
    maker = next((each for each in makers if re.match(each.models, model)), None)
    is_anthropic = protocol == "anthropic" or (maker is _ANTHROPIC and protocol is None)
    usual = _ANTHROPIC if is_anthropic else _OPENAI
    if usual.chosen_url:
        return usual
    if maker in (None, _OPENAI) and _AZURE.chosen_url and not (is_anthropic or _OPENAI.key):
        return _AZURE
    if maker is None or (is_anthropic and maker is not usual):
        raise ValueError(
            f"Cannot tell which server has the model {model!r}. Give its URL, or set "
            f"{_OWN.url_variable} and {_OWN.key_variable}."
        )
    return maker


def _key_for(base: httpx.URL, *, required: bool) -> str:
    owners = [each for each in _PROVIDERS if any(_is_under(base, home) for home in each.homes)]
    if key := next((owner.key for owner in owners if owner.key), ""):
        return key
    if required and (hosted := [owner for owner in owners if not owner.chosen_url]):
        raise ValueError(f"{base.host} needs a key. Set {hosted[0].key_variable}.")
    return ""


def _is_under(url: httpx.URL, home: str) -> bool:
    """The path counts too, since one gateway may lead to several providers."""
    try:
        root = _parsed(home)
    except ValueError:
        return False
    folder = root.path.rstrip("/").removesuffix("/v1")
    return origin_of(str(url)) == origin_of(home) and f"{url.path}/".startswith(f"{folder}/")


def _parsed(url: str) -> httpx.URL:
    try:
        origin_of(url)
        parsed = httpx.URL(url)
    except (TransportFault, httpx.InvalidURL):
        raise ValueError("The model's URL must be like https://host/v1.") from None
    if parsed.userinfo:
        raise ValueError("The model's URL cannot hold a password. Give a key or a header.")
    return parsed


def _url(base: httpx.URL, protocol: Protocol, *, on_azure: bool) -> str:
    path = base.path.rstrip("/").removesuffix(protocol.path)
    if protocol.path.startswith("/v1/"):
        path = path.removesuffix("/v1")
    elif on_azure and not path:
        path = "/openai/v1"
    return str(base.copy_with(path=path + protocol.path, fragment=None))


def _auth(key: str, protocol: Protocol, base: httpx.URL) -> dict[str, str]:
    if protocol.name == "anthropic":
        return {"anthropic-version": _ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
    if not key:
        return {}
    # Azure's versioned routes take a bearer only for an Entra token.
    return {"api-key": key} if "api-version" in base.params else {"authorization": f"Bearer {key}"}
