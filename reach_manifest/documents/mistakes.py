"""Say what a source really is, when it is not what was wanted.

A parser knows only where it stopped, and would blame a web page on YAML's rules for quoting.
"""

import codecs
import re
from typing import Any

from reach_manifest.core.text import echo, first_few

Slip = tuple[str, tuple[int, int]]  # what to do, and the line and column to do it at

_WEB_PAGE = rb"(?is)\s*(<!--.*?-->\s*)*+<(!doctype html|html|head|body|meta|script)"
# In each pattern, the group is what to point at. These count anywhere in the text.
_OTHER_TEXTS = {
    r"\A\s*(<)[?\w!]": "This is XML, such as WSDL, which cannot be imported.",
    r"\A(%PDF|PK\x03\x04)": "This is a PDF, an Office file or an archive, not YAML or JSON.",
    r"\A\s*(?:\$ )?(curl) ": "This is a curl command. Give it to `import --curl`.",
    r"(?m)^(```|~~~)": "This is a Markdown fence. Keep only the text inside the code block.",
    r"\A\s*(//|/\*)": "This is a comment, which JSON does not allow. Remove it.",
}
# These count only where a parser stopped, since valid text may hold them too.
_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f"
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff"
ODD_STARTS = frozenset(f"{_SPACES}{_INVISIBLE}\u3000")
_NO_BREAK_SPACE = "This is a no-break space, as from a web page. Replace each with a plain space."
_ZERO_WIDTH = "There is an invisible character here, as from a web page. Delete it."
_YAML_SLIPS = {
    r"^[ \t]*(\u3000)": "Indent with plain spaces, not the full-width one.",
    rf"^[ \t]*(?:-|[^\s:]+:)?([{_SPACES}])": _NO_BREAK_SPACE,
    rf"^[ \t-]*([{_INVISIBLE}])": _ZERO_WIDTH,
    r"^[ \t]*(//|/\*)": "A comment in YAML starts with `#`.",
    r"^[ \t-]*[\w$]+(：)": "After a key, write `: ` and not the full-width `：`.",
    r"(，) ?[\w$]+: ": "Between keys, write `,` and not the full-width `，`.",
    r"""[{\[](?:[^"'#]|"[^"]*"|'[^']*')*?(\$)\{""": 'Inside { } or [ ], quote it: "${NAME}".',
}
_JSON_SLIPS = {
    "/#": "This is a comment, which JSON does not allow. Remove it.",
    _SPACES: _NO_BREAK_SPACE,
    _INVISIBLE: _ZERO_WIDTH,
    "\u3000，：": "This is a full-width character. JSON needs the plain one.",
    "'“”‘’": 'JSON needs plain double quotes: ".',
}
# By the keys at the top.
_OTHER_FORMATS = {
    ("requests", "order"): "a Postman collection of version 1. Export it as version 2.1",
    ("_postman_variable_scope",): "a Postman environment. Give the collection",
    ("__export_format",): "an Insomnia export. Export an OpenAPI document",
    ("apifoxProject",): "an Apifox project. Export it as OpenAPI",
    ("log",): "a HAR recording. Copy one of its requests as curl, for `import --curl`",
    ("asyncapi",): "an AsyncAPI document, which describes messages and no HTTP calls",
    ("discoveryVersion",): "a Google Discovery document. Convert it to OpenAPI",
    ("swaggerVersion",): "Swagger 1. Convert it to Swagger 2.0 or OpenAPI 3",
    ("info", "paths"): 'an OpenAPI document without its version. Add `openapi: "3.0.3"`',
}
_NEITHER = "Neither a manifest, which starts with `reach: 1`, nor an API's description."


def is_web_page(raw: bytes) -> bool:
    return bool(re.match(_WEB_PAGE, raw[:4000].removeprefix(codecs.BOM_UTF8)))


def other_text(raw: bytes) -> Slip | None:
    """What a text is, if it is plainly not YAML or JSON."""
    if is_web_page(raw):
        return "This is a web page (HTML). Give the OpenAPI document that it shows.", (1, 1)
    text = raw.decode(errors="replace")
    for pattern, message in _OTHER_TEXTS.items():
        if found := re.search(pattern, text):
            return message, place_after(text[: found.start(1)])
    return None


def yaml_slip(raw: bytes, line: int) -> Slip | None:
    """A slip on the line where parsing stopped, or on the one before."""
    lines = raw.split(b"\n", line)[:line]
    for index in reversed(range(len(lines))[-2:]):
        for pattern, advice in _YAML_SLIPS.items():
            if found := re.search(pattern, lines[index][:500].decode(errors="replace")):
                return advice, (index + 1, found.start(1) + 1)
    return None


def json_slip(raw: bytes, offset: int) -> Slip | None:
    """A slip in the character at which parsing stopped."""
    for start in (offset, offset - 1):  # the parser may have stepped over its first byte
        character = raw[start : start + 4].decode(errors="replace")[:1]
        for characters, advice in _JSON_SLIPS.items():
            if character and character in characters:
                return advice, place_after(raw[:start].decode(errors="replace"))
    return None


def place_after(text: str) -> tuple[int, int]:
    return text.count("\n") + 1, len(text) - text.rfind("\n")


def other_data(data: Any) -> str:
    """What some data is, which is neither a manifest nor a description that can be imported."""
    if data is None:
        return f"{_NEITHER} It is empty."
    if not isinstance(data, dict) or not data:
        return _NEITHER
    if "reach" in data:
        return "This is a manifest already."
    for keys, kind in _OTHER_FORMATS.items():
        if all(key in data for key in keys):
            return f"This is {kind}."
    return f"{_NEITHER} Its keys are {first_few([echo(key, 30) for key in data], 5)}."
