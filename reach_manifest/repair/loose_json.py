"""JSON as models write it.

Other spellings are rewritten piece by piece, and the strict parser has the last word. Nothing is
ever added or skipped, so text that was cut off, or that holds two objects, stays an error.
"""

import json
import re
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.repair.base import Candidate, Unreadable, too_deep

_FENCE = re.compile(r"(`{3,9}+)[A-Za-z0-9]*+(.*)\1", re.DOTALL)
_COMMENT = r"//[^\n]*+ | /\* .*? \*/"
_BLANK = rf"(?: \s++ | {_COMMENT} )*+"
_CLOSES, _LEADS = rf"{_BLANK} []}}］｝]", rf"{_BLANK} [,，]"
# Each match is a run of text that JSON spells the same way, then one piece that it may not.
_PIECE = re.compile(
    rf"""
    (?P<same> (?:
        []}}:\ \n]++ | [\[{{] (?! {_LEADS} ) | , (?! {_CLOSES} )
      | (?: -?[1-9][0-9.]*+ | true | false | null ) (?= [],}}] )
    )*+ )
    (?: (?P<string> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' | “[^“”]*+” | ‘[^‘’]*+’ )
      | (?P<blank> \s++ | {_COMMENT} | [,，] (?= {_CLOSES} ) | \Z )
      | (?P<key> [\w$.+-]++ (?= {_BLANK} [:：] ) )
      | (?P<word> [\w$.+-]++ )
      | (?P<mark> [］｝：，] | [［｛] (?! {_LEADS} ) )
      | (?P<stray> . )
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\(?:x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)|"', re.DOTALL)
_THOUSANDS = re.compile(r"(?<=[0-9][,，])[0-9]{3}(?![0-9])")
_MARKS = str.maketrans("［］｛｝：，", "[]{}:,")
_LITERALS = {"True": "true", "False": "false", "None": "null"}


def read_json(text: str) -> Candidate:
    """The value that the text spells. The note says when it was not plain JSON."""
    try:
        try:
            return Candidate(_STRICT.decode(text))
        except json.JSONDecodeError:
            return Candidate(_LENIENT.decode(_respell(text)), "corrected the JSON syntax")
    except json.JSONDecodeError as error:
        raise Unreadable(_fault(error)) from None
    except RecursionError:
        raise too_deep("too deeply") from None
    except ValueError:
        raise Unreadable("A number has too many digits.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        in_step = zip(pairs, [*found, None], strict=False)
        twice = next(key for (key, _), kept in in_step if key != kept)
        raise Unreadable(f"The key {json.dumps(twice[:64])} is given twice.")
    return found


_STRICT = json.JSONDecoder(object_pairs_hook=_object, parse_float=jsondata.number)
_LENIENT = json.JSONDecoder(object_pairs_hook=_object, parse_float=jsondata.number, strict=False)


def _fault(error: json.JSONDecodeError) -> str:
    if error.msg == "Extra data":
        return "More follows the end of the JSON."
    if error.pos >= len(error.doc):
        return "The JSON is cut off."
    return f"The JSON is malformed ({error.msg.removesuffix(' at').lower()})."


def _respell(text: str) -> str:
    text = text.strip().removeprefix("\ufeff")
    if fenced := _FENCE.fullmatch(text):
        text = fenced[2]
    return _PIECE.sub(lambda match: match["same"] + _as_json(match), text).rstrip()


def _as_json(match: re.Match[str]) -> str:
    kind = match.lastgroup or ""
    piece = match[kind]
    match kind:
        case "string":
            inside = piece[1:-1]
            return f'"{_ESCAPE.sub(_escape, inside) if _ESCAPE.search(inside) else inside}"'
        case "key":
            return f'"{piece}"'
        case "word":
            # 02134 is no JSON number, and as text it keeps its zero.
            padded = piece[0] == "0" and re.fullmatch("[0-9]{2,}", piece)
            start = match.start(kind)
            if padded and _THOUSANDS.match(match.string, start):  # [1,000] is not [1, 0]
                raise Unreadable("A comma seems to mark thousands. Write numbers without one.")
            return f'"{piece}"' if padded else _LITERALS.get(piece, piece)
        case "mark":
            return piece.translate(_MARKS)
        case "blank":
            return " "
    if piece in "\"'“‘":
        raise Unreadable("A string never ends: the JSON is cut off, or a quote is astray.")
    raise Unreadable(f"The JSON is malformed at character {match.end()}.")


def _escape(match: re.Match[str]) -> str:
    """Python's escapes as JSON's."""
    escape = match[0]
    if len(escape) > 2:
        return json.dumps(chr(int(escape.lstrip("\\xU"), 16)))[1:-1]
    return {'"': r"\"", r"\'": "'"}.get(escape, escape)
