"""Calls that a model wrote into its text, where the server should have parsed them.

Each family of models has its own markup, but all of it is a tool's name and its arguments, as
JSON, as tags or in Python's syntax, between separators that say nothing. So one reader skips the
separators and accepts any of those forms. It must account for the whole text, since a call inside
prose may be only an example. Nothing is evaluated.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from reach_manifest.core.jsondata import dumps
from reach_manifest.core.result import Call, Failure, Repair
from reach_manifest.core.text import by_fold, fold
from reach_manifest.core.tool import Tool
from reach_manifest.repair import find_tool
from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.loose_json import read_json

_READ_FROM_TEXT = Repair(path="", given=None, value=None, message="read a call written as text")

# Some templates end the prompt with the opening tag, so that the reply has only the closing one.
# A closing tag in a code block, or after an opening tag in mid-text, is only being shown.
_THINKING = re.compile(
    r"""  \s*+ <think> .*? (?: </think> | \Z )
        | \s*+ \[THINK\] .*? (?: \[/THINK\] | \Z )
        | (?: (?>```.*?```) | (?!```|<think>) . )*? ^</think>""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_SEPARATORS = re.compile(
    r"""(?: \[ (?: TOOL_CALLS | ARGS | CALL_ID\]\w++\[ARGS ) \]     # Mistral
      | </? [\w:｜]{0,9}? (?i: (?:tool|function) _? (?:calls?|use) ) >
      | (?: function )? <[|｜] [\w▁]++ [|｜]>                        # any special token
      | (?<= \|> ) (?: assistant | commentary | json ) \b | \bto=   # gpt-oss
      | print\( | default_api\. | functools (?=\[)                  # Gemma, Phi
      | ```\w++ (?= [\s\[{] ) | [\s`,;\[\])] | </function>
    )*+""",
    re.VERBOSE,
)
_NAME = r"[A-Za-z_][\w.-]{0,127}+"
_HEAD = re.compile(
    rf"""<function= ({_NAME}) > | <(?:｜DSML｜)?invoke\ name="({_NAME})"> | ({_NAME}) (?::\d+)?""",
    re.VERBOSE,
)
_TAGGED_ARGUMENT = re.compile(
    r"""\s*+ (?: <parameter= ([^<>]++) >                            # Qwen
               | <(?:｜DSML｜)?parameter\ name="([^"<>]++)" [^<>]*+ >  # DeepSeek, MiniMax
               | <arg_key> ([^<>]++) </arg_key> \s*+ <arg_value> )  # GLM
        \n? (?P<value> .*? ) \n? </ (?: (?:｜DSML｜)?parameter | arg_value ) >""",
    re.VERBOSE | re.DOTALL,
)
_ARGUMENT_TAG = re.compile(r"<(?:｜DSML｜)?parameter[= ]|<arg_key>")
_CLOSING_TAG = re.compile(r"\s*+</(?:function|(?:｜DSML｜)?invoke|tool_call)>")
_TOKEN = re.compile(
    r"""(?P<string> (?P<raw> \br )? (?P<quote> \"\"\" | ''' | " | ' )
                    (?P<inside> (?: (?!(?P=quote)) [^\\] | \\. )*+ ) (?P=quote) )
      | (?P<open> [(\[{] ) | (?P<close> [)\]}] ) | = | (?P<stray> ["'] )""",
    re.VERBOSE | re.DOTALL,
)
_JSON_SPELLING = {"=": ":", "(": "[", ")": "]"}
_KEYWORD_ARGUMENT = re.compile(r"\s*+(?:\w++\s*+[=:]|\Z)")

_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

# A result's tag counts too: a model that writes one has made the result up.
_CALL_TAG = re.compile(
    r"<(?:\w+:)?tool_?(?:call|response)|<function[=_]|<invoke name=|\[TOOL_CALLS\]"
    r"|<[|｜](?:tool|python_tag|DSML)",
    re.IGNORECASE,
)
_LIST_OF_CALLS = re.compile(rf"\s*+\[{_NAME}\(\w++=")
_CODE = re.compile(r"```.*?```|`[^`\n]*+`", re.DOTALL)
_MENTION = re.compile(
    rf"""["'](?:{"|".join(_NAME_KEYS)})["'] \s*+ : \s*+ ["'] (?P<json> {_NAME} ) ["']
       | (?<![\w.-]) (?P<python> {_NAME} ) \( \s*+ (?: \w++ \s*+ = | \) )""",
    re.VERBOSE | re.ASCII,
)
_ARGUMENT_KEY = re.compile(rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*+:""")
# What a copy may change: spacing, quotation marks, and the escapes and marks of a result's text.
_LAYOUT = re.compile(r"""\\++[nrt]?|[\s>"']""")


class _Written(NamedTuple):
    """One call, before its name is matched to a tool."""

    name: str
    arguments: Any
    source: str  # the piece of the text that it was read from


def without_thinking(text: str) -> str:
    """A reply's text, less the reasoning that some servers leave at its start."""
    thinking = _THINKING.match(text)
    return text[thinking.end() :].lstrip() if thinking else text


def read_calls(text: str, tools: Mapping[str, Tool]) -> list[Call]:
    """The calls in a text that is nothing but calls to these tools. Any other text has none."""
    calls = []
    try:
        for written in _written_calls(without_thinking(text), tools):
            name, renamed = find_tool(written.name, tools)
            repairs = (_READ_FROM_TEXT, *renamed)
            calls.append(Call(tool=name, arguments=written.arguments, repairs=repairs))
    except Failure:
        return []
    return calls


def is_copied(text: str, tools: Mapping[str, Tool], sources: Iterable[str]) -> bool:
    """Whether one of the calls that make up a text also stands in one of `sources`."""
    calls = [_LAYOUT.sub("", written.source) for written in _written_calls(text, tools)]
    compacted = (_LAYOUT.sub("", source) for source in sources)
    return any(call in source for source in compacted for call in calls)


def unknown_tool(text: str, tools: Mapping[str, Tool]) -> Failure | None:
    """For a text that is nothing but calls, the refusal of the first name that is no tool's."""
    try:
        for written in _written_calls(text, tools) if tools else ():
            find_tool(written.name, tools)
    except Failure as failure:
        return failure
    return None


def unread_call(text: str, tools: Mapping[str, Tool]) -> Literal["attempt", "mention"] | None:
    """Whether a text in which `read_calls` found nothing holds something like a call.

    An `attempt` cannot be meant for the user. A `mention` may be an example, or a report.
    """
    if _CALL_TAG.search(_CODE.sub("", text)) or _LIST_OF_CALLS.match(text):
        return "attempt"
    start = _skip_separators(text, 0)
    if unknown_tool(text, tools):  # in Python's syntax, it may be code that the user asked for
        return "attempt" if text.startswith("{", start) else "mention"
    names, has_arguments = by_fold(tools), bool(_ARGUMENT_KEY.search(text))
    mentioned = (m["python"] or (has_arguments and m["json"]) for m in _MENTION.finditer(text))
    if not any(name and fold(name) in names for name in mentioned):
        return None
    is_python = _MENTION.match(text, start) and text.rstrip()[-1] in ")]`"
    return "attempt" if is_python or text.startswith("{", start) else "mention"


def _written_calls(text: str, tools: Mapping[str, Tool]) -> list[_Written]:
    """Every call in a text, or none if the text has anything else."""
    with suppress(Unreadable, Failure):
        return list(_Reader(text, tools).calls())
    return []


class _Reader:
    """Goes through a text once, and raises `Unreadable` at anything that is no part of a call."""

    def __init__(self, text: str, tools: Mapping[str, Tool]) -> None:
        self._text = text
        self._tools = tools
        self._position = 0

    def calls(self) -> Iterator[_Written]:
        while (start := _skip_separators(self._text, self._position)) < len(self._text):
            self._position = start
            if self._text[start] == "{":
                is_tagged = self._text[:1] == "<" or self._text.startswith("[TOOL_CALLS]")
                found = list(_json_calls(read_json(self._bracketed()).value, is_tagged=is_tagged))
            elif head := self._take(_HEAD):
                name = _first_group(head)
                found = [(name, self._arguments(name))]
            else:
                raise Unreadable
            source = self._text[start : self._position]
            yield from (_Written(name, arguments, source) for name, arguments in found)

    def _arguments(self, name: str) -> Any:
        """Read what follows a tool's name."""
        if self._text.startswith("(", self._position):
            return self._python_arguments(name, self._bracketed()[1:-1])
        tagged: dict[str, str] = {}
        while argument := self._take(_TAGGED_ARGUMENT):
            key, value = _first_group(argument), argument["value"]
            if key in tagged or _ARGUMENT_TAG.search(value):  # one left open swallows the next
                raise Unreadable
            tagged[key] = value
        if self._take(_CLOSING_TAG):
            return tagged
        self._position = _skip_separators(self._text, self._position)
        if tagged or not self._text.startswith("{", self._position):
            raise Unreadable
        return read_json(self._bracketed()).value

    def _python_arguments(self, name: str, written: str) -> Any:
        """Respell `city="Oslo", days=(1, 2)` as JSON, in which only literals can be read."""
        fields = _TOKEN.sub(_respelled, written)
        if written.lstrip().startswith("{"):
            return read_json(fields).value
        if not _KEYWORD_ARGUMENT.match(written):
            # A first value with no name has one reading only when one argument is required.
            required = self._tools[find_tool(name, self._tools)[0]].schema["required"]
            if len(required) != 1:
                raise Unreadable
            fields = f"{dumps(required[0])}: {fields}"
        return read_json(f"{{{fields}}}").value

    def _bracketed(self) -> str:
        """Read from the bracket at the current position to the one that closes it."""
        start, depth = self._position, 0
        for token in _TOKEN.finditer(self._text, start):
            if token["stray"]:
                break
            depth += bool(token["open"]) - bool(token["close"])
            if depth == 0:
                self._position = token.end()
                return self._text[start : token.end()]
        raise Unreadable

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match


def _json_calls(value: Any, *, is_tagged: bool) -> Iterator[tuple[str, Any]]:
    """The calls in `{"name": …, "arguments": …}`, or in the same inside OpenAI's wrappers."""
    if not isinstance(value, dict):
        raise Unreadable
    fields = {key: held for key, held in value.items() if key not in ("type", "id")}
    names = [fields.pop(key) for key in _NAME_KEYS if key in fields]
    arguments = [fields.pop(key) for key in _ARGUMENT_KEYS if key in fields]
    match names, arguments, list(fields.items()):
        case [str(name)], [given], []:
            yield name, given
        case [str(name)], [], [] if is_tagged:  # otherwise it may be an answer that names a tool
            yield name, {}
        case [dict(inner)], [], []:
            yield from _json_calls(inner, is_tagged=True)
        case [], [], [("tool_calls", list(listed))]:
            for inner in listed:
                yield from _json_calls(inner, is_tagged=True)
        case _:
            raise Unreadable


def _respelled(token: re.Match[str]) -> str:
    """A piece of Python's syntax as loose JSON spells it."""
    if token["raw"]:
        return dumps(token["inside"])
    if token["string"]:
        escaped = re.sub(r'(\\.)|"', lambda found: found[1] or r"\"", token["inside"])
        return f'"{escaped}"'
    return _JSON_SPELLING.get(token[0], token[0])


def _skip_separators(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position


def _first_group(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()))
