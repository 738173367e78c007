"""What a Content-Type says."""

import codecs
import re

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BYTES = "application/octet-stream"
EVENT_STREAM = "text/event-stream"

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_TEXTUAL = re.compile(
    r"^$|^text/|json|[/+]xml|yaml|javascript|urlencoded|graphql|[/+-]csv|\.raw|\.diff|\.patch"
)
_BINARY_FAMILIES = ("image/", "audio/", "video/")
_BINARY_FORMATS = ("octet-stream", "pdf", "zip")


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_json(kind: str) -> bool:
    return kind.endswith(("/json", "+json", "/x-json")) or "amz-json" in kind


def is_json_lines(content_type: str) -> bool:
    return "ndjson" in content_type or "jsonl" in content_type


def is_text(content_type: str) -> bool:
    kind = media_type(content_type)
    if _TEXTUAL.search(kind):
        return True
    is_binary = kind.startswith(_BINARY_FAMILIES) or kind.endswith(_BINARY_FORMATS)
    return "charset" in content_type.lower() and not is_binary


def declared_charset(content_type: str) -> str | None:
    return found[1] if (found := _CHARSET.search(content_type)) else None


def charset_of(content_type: str) -> str:
    """The charset to write a body in: the declared one if Python knows it, or else UTF-8."""
    try:
        name = codecs.lookup(declared_charset(content_type) or "utf-8").name
        b"\xff".decode(name, "replace")  # refuses codecs that are no charset, such as zlib and idna
    except (LookupError, UnicodeError):
        return "utf-8"
    # As in browsers: what is labelled GB2312 or GBK is commonly their superset.
    return "gb18030" if name in ("gb2312", "gbk") else name
