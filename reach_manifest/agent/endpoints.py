"""Which server a model is on, which protocol it speaks, and which key belongs to that server.

What is known of the hosted providers is all in `_PROVIDERS`.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx

from reach_manifest.core.secrets import Secrets
from reach_manifest.providers import PROTOCOLS
from reach_manifest.providers.base import Protocol
from reach_manifest.transport import HEADERS, TransportFault, origin_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Provider:
    """A service that hosts models, and the environment variables that its own SDK reads."""

    keys: tuple[str, ...]  # the variables that may hold its key, of which the first set is used
    urls: tuple[str, ...] = ()  # the first is the default
    url_variable: str = ""  # when set, the key is for that server and not for `urls`
    url_suffix: str = ""  # what follows that variable's value
    models: str = "(?!)"  # how its models' names begin
    header_variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def key_variable(self) -> str:
        return next((name for name in self.keys if os.environ.get(name)), "")

    @property
    def chosen_url(self) -> str:
        url = os.environ.get(self.url_variable, "")
        return url.rstrip("/") + self.url_suffix if url and self.url_suffix else url

    @property
    def homes(self) -> tuple[str, ...]:
        """The URLs that its key may be sent to."""
        return (self.chosen_url,) if self.chosen_url else self.urls

    def is_at(self, url: httpx.URL) -> bool:
        return any(_is_under(url, home) for home in self.homes)


# OpenAI and Anthropic come last, since their variables may point at any of the others.
_PROVIDERS = {
    "own": Provider(keys=("REACH_MODEL_KEY",), url_variable="REACH_MODEL_URL"),
    "azure": Provider(
        keys=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        url_variable="AZURE_OPENAI_ENDPOINT",
    ),
    "deepseek": Provider(
        keys=("DEEPSEEK_API_KEY",), urls=("https://api.deepseek.com",), models="deepseek-"
    ),
    "qwen": Provider(
        keys=("DASHSCOPE_API_KEY",),
        urls=tuple(
            f"https://dashscope{region}.aliyuncs.com/compatible-mode/v1"
            for region in ("", "-intl", "-us")
        ),
        models="qwen",
    ),
    "moonshot": Provider(
        keys=("MOONSHOT_API_KEY",), urls=("https://api.moonshot.cn", "https://api.moonshot.ai")
    ),
    "siliconflow": Provider(
        keys=("SILICONFLOW_API_KEY",),
        urls=("https://api.siliconflow.cn", "https://api.siliconflow.com"),
    ),
    "gemini": Provider(
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        urls=("https://generativelanguage.googleapis.com/v1beta/openai",),
        url_variable="GOOGLE_GEMINI_BASE_URL",
        url_suffix="/v1beta/openai",
        models="gemini-",
    ),
    "openai": Provider(
        keys=("OPENAI_API_KEY",),
        urls=("https://api.openai.com/v1",),
        url_variable="OPENAI_BASE_URL",
        models=r"(chat)?gpt-(?!oss)|o\d|ft:",
        header_variables={
            "openai-organization": "OPENAI_ORG_ID",
            "openai-project": "OPENAI_PROJECT_ID",
        },
    ),
    "anthropic": Provider(
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        urls=("https://api.anthropic.com/v1",),
        url_variable="ANTHROPIC_BASE_URL",
        models="claude-",
    ),
}
_OWN, _AZURE, _OPENAI, _ANTHROPIC = (_PROVIDERS[n] for n in ("own", "azure", "openai", "anthropic"))

# From GPT-5.6 on, OpenAI's models reason by default, and then take tools only through Responses.
# Its `pro` and `codex` models have no other protocol.
_NEEDS_RESPONSES = r"(ft:)?(gpt-(5\.([6-9]|\d\d)|[6-9]|[12]\d)|(gpt-|o)\d.*-(pro|codex)\b)"
# `deepseek-ai/DeepSeek-V3` and `qwen3:8b` are open models as other servers name them.
_HOSTED_ELSEWHERE = r"(?!ft:).*[/:]"
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn")
_ANTHROPIC_VERSION = "2026-10-21"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Endpoint:
    """Where and how a model is asked."""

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
    """Fill in what the caller left out, from the model's name and the environment."""
    if protocol is not None and protocol not in PROTOCOLS:
        raise ValueError(f"Unknown protocol {protocol!r}; use one of {', '.join(PROTOCOLS)}.")
    if not (base_url := base_url or _OWN.chosen_url):
        provider = _provider_of(model, protocol)
        base_url = provider.homes[0]
        if provider is _ANTHROPIC:
            protocol = protocol or "anthropic"
    base = _parsed(base_url)
    spoken = PROTOCOLS[protocol or _usual_protocol(model, base)]
    on_azure = base.host.endswith(_AZURE_HOSTS) or "api-version" in base.params
    on_azure = on_azure or _AZURE.is_at(base)

    key, is_token, sent = api_key or "", False, {}
    if api_key is None and (owner := _key_owner(base, required=not headers)):
        key, is_token = os.environ[owner.key_variable], owner.key_variable.endswith("_TOKEN")
        sent = {h: os.environ[v] for h, v in owner.header_variables.items() if os.environ.get(v)}
    key = key.strip()
    base = base.copy_with(path=base.path.rstrip("/").removesuffix(spoken.path), fragment=None)
    if spoken.name == "anthropic":
        base = base.copy_with(path=base.path.removesuffix("/v1"))
        sent["anthropic-version"] = _ANTHROPIC_VERSION
    elif on_azure:
        base = _azure_route(base, model, spoken)
    if key:
        sent |= _key_header(key, spoken, base, is_token=is_token)
    sent |= {name.lower(): value for name, value in headers.items()}
    if not all(value.isascii() and value.isprintable() for value in sent.values()):
        raise ValueError("The model's key, or a header, has a character that HTTP cannot carry.")

    secrets = Secrets()
    secrets.add(key)
    for name, value in (*sent.items(), *base.params.items()):
        secrets.add_if_credential(name, value)
    return Endpoint(
        url=str(base.copy_with(path=base.path.rstrip("/") + spoken.path)),
        protocol=spoken,
        headers=HEADERS | {"content-type": "application/json"} | sent,
        secrets=secrets,
        has_key=bool(key or headers),
        on_azure=on_azure,
    )


def _provider_of(model: str, protocol: str | None) -> Provider:
    """The provider of a model that has no URL. Never a guess, since the conversation goes there."""
    makers = () if re.match(_HOSTED_ELSEWHERE, model) else _PROVIDERS.values()
    maker = next((each for each in makers if re.match(each.models, model)), None)
    is_anthropic = protocol == "anthropic" or (maker is _ANTHROPIC and protocol is None)
    usual = _ANTHROPIC if is_anthropic else _OPENAI
    if usual.chosen_url:
        return usual
    has_only_azure = _AZURE.chosen_url and not _OPENAI.key_variable
    if maker in (None, _OPENAI) and has_only_azure and not is_anthropic:
        return _AZURE
    if maker is None or (is_anthropic and maker is not usual):
        raise ValueError(
            f"Cannot tell which server has the model {model!r}. Give its URL, or set "
            f"{_OWN.url_variable} and {_OWN.keys[0]}."
        )
    return maker


def _usual_protocol(model: str, base: httpx.URL) -> str:
    """The protocol that the URL's path names, or else the one that the model needs."""
    path = base.path.rstrip("/")
    if named := [each.name for each in PROTOCOLS.values() if path.endswith(each.path)]:
        return named[0]
    if _is_under(base, _ANTHROPIC.urls[0]):
        return "anthropic"
    if re.match(_NEEDS_RESPONSES, model) and "/deployments/" not in path:
        return "responses"
    return "openai"


def _key_owner(base: httpx.URL, *, required: bool) -> Provider | None:
    """The provider whose key in the environment was set for this URL."""
    owners = [each for each in _PROVIDERS.values() if each.is_at(base)]
    if owner := next((each for each in owners if each.key_variable), None):
        return owner
    if required and (hosted := [each for each in owners if not each.chosen_url]):
        raise ValueError(f"{base.host} needs a key. Set {hosted[0].keys[0]}.")
    return None


def _key_header(key: str, protocol: Protocol, base: httpx.URL, *, is_token: bool) -> dict[str, str]:
    if protocol.name == "anthropic" and not is_token:
        return {"x-api-key": key}
    if "api-version" in base.params and not is_token:  # there Azure takes a bearer for Entra's
        return {"api-key": key}
    return {"authorization": f"Bearer {key}"}


def _azure_route(base: httpx.URL, model: str, protocol: Protocol) -> httpx.URL:
    """Azure has `/openai/v1`, which refuses a dated `api-version`, and routes that need one."""
    path, version = base.path.rstrip("/"), base.params.get("api-version")
    is_endpoint = not path or (_AZURE.is_at(base) and _is_under(_parsed(_AZURE.chosen_url), base))
    if is_endpoint and not re.search(r"/(openai|v1|models)(/|$)", path):
        path += "/openai"
    if protocol.name == "openai":
        version = version or os.environ.get("OPENAI_API_VERSION")
    else:
        path = path.partition("/deployments/")[0]  # Responses has the deployment in the body
    if path.endswith("/openai") and not version:
        path += "/v1"
    elif path.endswith("/openai") and protocol.name == "openai":
        path += f"/deployments/{model}"
    if path.endswith("/v1") and version != "preview":
        return base.copy_with(path=path).copy_remove_param("api-version")
    base = base.copy_with(path=path)
    return base.copy_set_param("api-version", version) if version else base


def _is_under(url: httpx.URL, home: str | httpx.URL) -> bool:
    """The path counts too, since one gateway may lead to several providers."""
    try:
        root = _parsed(str(home))
    except ValueError:
        return False
    folder = root.path.rstrip("/").removesuffix("/v1")
    return origin_of(str(url)) == origin_of(str(home)) and f"{url.path}/".startswith(f"{folder}/")


def _parsed(url: str) -> httpx.URL:
    try:
        origin_of(url)
        parsed = httpx.URL(url)
    except (TransportFault, httpx.InvalidURL):
        raise ValueError("The model's URL must be like https://host/v1.") from None
    if parsed.userinfo:
        raise ValueError("The model's URL cannot hold a password. Give a key or a header.")
    return parsed
