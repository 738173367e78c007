"""A curl command as a sample request. No shell sees it, and no file that it names is opened."""

import codecs
import re
from collections.abc import Iterator
from urllib.parse import quote

from reach_manifest.core.diagnostics import Diagnostic, ManifestError
from reach_manifest.core.jsondata import encodable
from reach_manifest.core.media import FORM, JSON, MULTIPART
from reach_manifest.core.text import echo
from reach_manifest.importers.request import (
    Pair,
    Sample,
    is_http_url,
    part_type,
    query_pairs,
    split_query,
)

NAME = "--curl"  # in place of a file's, in diagnostics

# One piece of a shell word. shlex knows neither a browser's $'…' nor `\` at a line's end.
_PIECE = re.compile(
    r"""(?P<gap>(?:\s|[\\^`][ \t]*\r?\n|(?<=\s)\\(?=\s))++)|'(?P<single>[^']*+)'"""
    r"""|\$'(?P<escaped>(?:\\.|[^'\\])*+)'|"(?P<double>(?:\\.|[^"\\])*+)"|\\(?P<one>.)"""
    r"""|(?P<plain>\$\([^()]*+\)|[^\s'"\\$]++|\$(?!'))""",
    re.DOTALL,
)
_SHELL_VARIABLE = re.compile(r"\$\{(\w+)[^{}]{0,100}\}|\$([A-Z][A-Z0-9_]+)\b|\$\([^()]*+\)")
_DOLLAR = "\ud800"  # stands for a `$` that starts no variable. No command can hold it.
_COMMAND_ENDS = ("|", "||", "&&", ";", ">", ">>", "2>&1", "2>/dev/null", "#")

_LONG_NAMES = {
    "X": "request", "H": "header", "d": "data", "F": "form", "u": "user", "b": "cookie",
    "T": "upload-file", "G": "get", "I": "head", "K": "config", "A": "user-agent", "e": "referer",
}  # fmt: skip
_SHORT_WITH_VALUE = frozenset("AbcCdDeEFHKmoPQrtTuUwxXyYz")
_WITH_VALUE = re.compile(
    "request|header|data.*|json|form|form-string|user|cookie|upload-file|url|url-query|config"
    "|oauth2-bearer|aws-sigv4|output(-dir)?|user-agent|referer|cookie-jar|dump-header|write-out"
    "|max-(time|redirs|filesize)|.*-timeout|retry(-delay|-max-time)?|(pre)?proxy|proxy-(user|header)"
    "|noproxy|ca(cert|path)|(cert|key)(-type)?|pass|ciphers|resolve|connect-to|interface|range"
    "|limit-rate|continue-at|unix-socket|netrc-file|trace(-ascii)?|stderr|tls-max|proto(-redir)?"
)
_UNSUPPORTED = ("config", "aws-sigv4", "digest", "ntlm", "negotiate", "unix-socket")


def read_command(command: str) -> Sample:
    """The request that a command would send. Raises `ManifestError` if that cannot be told."""
    options = list(_options(_arguments(command)))

    def given(*names: str) -> list[str]:
        return [value for name, value in options if name in names]

    if unsupported := [name for name, _ in options if name in _UNSUPPORTED]:
        raise _refusal(f"A manifest has nothing for --{unsupported[0]}. Leave it out.")
    urls = given("url")
    if len(urls) != 1:
        raise _refusal(f"The command must have one URL, and has {len(urls)}. Check its quotes.")
    url, _, query = urls[0].partition("#")[0].partition("?")
    if not is_http_url(url) or " " in url:
        raise _refusal("The URL must start with http:// or https://, and hold no space.")
    pairs, flags = split_query(query)
    sample = Sample(method="GET", url=url, query=pairs, flags=flags)
    sample.query += query_pairs("&".join(map(_url_encoded, given("url-query"))))
    _add_headers(sample, options)
    data = [_data(name, value) for name, value in options if name.startswith(("data", "json"))]
    if given("get"):
        sample.query += query_pairs("&".join(data))
    elif form := [_form_field(*option) for option in options if option[0].startswith("form")]:
        sample.method, sample.body_type = "POST", MULTIPART
        sample.body = form
    elif given("upload-file"):
        sample.method, sample.body_is_file = "PUT", True
    elif data:
        sample.method, sample.body = "POST", "&".join(data)
        sample.body_type = JSON if given("json") else FORM
        sample.body_is_file = sample.body.startswith("@") and not given("data-raw")
    sample.method = (given("request") or ["HEAD" if given("head") else sample.method])[-1].upper()
    if not re.fullmatch("[A-Z][A-Z_-]*", sample.method):
        raise _refusal(f"`{echo(sample.method, 20)}` is not an HTTP method.")
    return sample


def _arguments(command: str) -> list[str]:
    """The words after `curl`, up to a pipe or the like. A shell variable becomes `{{NAME}}`."""
    command = re.sub(r"\A\s*(```\w*\s+)?([$>] +)?|```\s*\Z", "", encodable(command))
    if re.search(r'(^|\s)\^"', command):  # as a browser copies it for Windows' cmd
        command = re.sub(r"\^(\r?\n|.)", lambda found: found[1].replace("\r\n", " "), command)
    if re.search("(^|\\s)([“‘]|[–—]\\w)", command.partition("{")[0]):
        raise _refusal("It has curly quotes or long dashes, as from a word processor. Retype them.")
    words: list[str] = []
    position, is_open = 0, False
    while position < len(command):
        if not (piece := _PIECE.match(command, position)):
            raise _refusal(f"The quote at character {position + 1} is never closed.")
        position = piece.end()
        if not is_open and piece["plain"] in _COMMAND_ENDS:
            break
        if not (is_open or piece["gap"]):
            words.append("")
        if is_open := not piece["gap"]:
            words[-1] += _unquoted(piece)
    if not words or not re.fullmatch(r"(?i)(.*[/\\])?curl(\.exe)?", words[0]):
        raise _refusal("The command must start with `curl`.")
    return [_SHELL_VARIABLE.sub(_as_placeholder, word).replace(_DOLLAR, "$") for word in words[1:]]


def _as_placeholder(variable: re.Match[str]) -> str:
    return "{{" + (variable[1] or variable[2] or "value") + "}}"


def _unquoted(piece: re.Match[str]) -> str:
    text = piece[piece.lastgroup or 0]
    if piece.lastgroup == "plain":
        return text
    if piece.lastgroup == "double":
        return re.sub(r'\\([$`"\\])|\\\r?\n', lambda m: (m[1] or "").replace("$", _DOLLAR), text)
    if piece.lastgroup == "escaped":
        escape = r"""\\(?:[\\'"abfnrtv]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})"""
        text = encodable(re.sub(escape, lambda m: codecs.decode(m[0], "unicode_escape"), text))
    return text.replace("$", _DOLLAR)


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option by its long name, with its value. `-sXPOST` is two, and a bare word is a URL."""
    rest = iter(words)

    def value_of(option: str) -> str:
        if (value := next(rest, None)) is None:
            raise _refusal(f"{option} needs a value.")
        return value

    for word in rest:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if not equals:
                value = value_of(word) if _WITH_VALUE.fullmatch(name) else "on"
            yield name, value
        elif word.startswith("-"):
            for index, letter in enumerate(word[1:], 2):
                name = _LONG_NAMES.get(letter, letter)
                if letter in _SHORT_WITH_VALUE:
                    yield name, word[index:] or value_of(f"-{letter}")
                    break
                yield name, "on"
        else:
            yield "url", word


def _add_headers(sample: Sample, options: list[tuple[str, str]]) -> None:
    for option, value in options:
        if option == "header":
            name, colon, value = value.partition(":")
            if not re.fullmatch(r"[\w.-]+;?", name := name.strip(), re.ASCII):
                raise _refusal("A header must be written as 'Name: value'.")
            sample.headers += [Pair(name, value.strip())] if colon else []
        elif option in ("cookie", "user-agent", "referer"):
            sample.headers.append(Pair(option.title(), value))
        elif option == "oauth2-bearer":
            sample.auth.append({"type": "bearer"})
            sample.secrets.append(value)
        elif option == "user":  # in `-u KEY:`, the password is empty
            sample.auth.append({"type": "basic"} | ({"password": ""} if value[-1:] == ":" else {}))
            sample.secrets += re.sub(r"^\{\{\w+\}\}:", "", value).split(":", 1)  # $USER is no key


def _data(option: str, value: str) -> str:
    return _url_encoded(value) if option == "data-urlencode" else value


def _url_encoded(field: str) -> str:
    """`name=text`, or `name@file`, of which only the name is kept."""
    name, equals, value = field.partition("=")
    return f"{name}={quote(value)}" if equals else f"{name.partition('@')[0]}="


def _form_field(option: str, field: str) -> Pair:
    name, _, value = field.partition("=")
    if option == "form-string":
        return Pair(name, value)
    value, _, kind = value.partition(";type=")
    if value.startswith("@"):  # its type is that of the file that a call names
        return Pair(name, "", is_file=True)
    return Pair(name, "" if value[:1] == "<" else value.strip('"'), content_type=part_type(kind))


def _refusal(message: str) -> ManifestError:
    return ManifestError(Diagnostic(rule="syntax", message=message, file=NAME))
