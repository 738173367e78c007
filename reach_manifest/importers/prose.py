"""A document's descriptions, without the markup that costs tokens and tells a model nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from reach_manifest.core.text import clip

MAX_DESCRIPTION = 1024  # the least that a provider allows a tool
_ENOUGH = 200  # past this, a description with no summary takes no further sentence
_SHORT_CHINESE = 3  # characters, as in 新增

# Only real tags: `<owner>` in "repos/<owner>" is a placeholder.
_BLOCKS = "p|br|div|ul|ol|li|dl|dt|dd|h[1-6]|hr|pre|table|tr|blockquote|details|summary|note"
_BLOCKS += "|important|fullname"
_INLINE = "a|b|i|u|em|strong|span|font|small|sup|sub|img|code|tt|kbd|thead|tbody|td|th"
_MARKUP = re.compile(
    r"(?=[`<!\[])(?:(?P<code>`[^`\n]{1,200}`)"
    r"|(?P<image>!?)\[(?P<label>(?:[^\[\]]++|\[[^\[\]]*+\])*+)\]\((?:[^()\s]++|\([^()\s]*\))*+"
    r"""(?: "[^"\n]{0,200}")?\)"""
    rf"|</?(?:(?P<block>{_BLOCKS})|(?P<inline>{_INLINE}))(?:\s[^<>]*)?/?>"
    r"|<!--[^<]*?-->|\[!(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION)\])",
    re.IGNORECASE,
)
# A sentence that is only a link says nothing once the link is gone.
_POINTER = re.compile(
    r'For more (?:information|details)[^.\[\n]{0,80}, see (?:the )?"?\[[^\[\]]*+\]\([^()\s]*+\)'
    r'(?:\."|"?\.)'
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?<=[。！？]) ?|(?<!e\.g\.)(?<!i\.e\.) (?=[^a-z]))")


def clean(value: Any) -> str:
    """The words of a description, a line for each of its lines."""
    if not isinstance(value, str):
        return ""
    if "<" in value or "](" in value or "[!" in value:
        value = _MARKUP.sub(_unmarked, _POINTER.sub("", value))
    if "&" in value:
        value = _ENTITY.sub(_unescaped, value)
    if "\n" not in value and "  " not in value:
        return str(value.strip())
    lines = (" ".join(line.split()) for line in value.splitlines())
    return "\n".join(line for line in lines if line.strip(">"))


def _unescaped(entity: re.Match[str]) -> str:
    from html import unescape

    return unescape(entity[0])


def _unmarked(match: re.Match[str]) -> str:
    if match["label"] and not match["image"]:
        return _MARKUP.sub(_unmarked, match["label"])
    if block := match["block"]:
        return "\n- " if block.lower() == "li" and match[0][1] != "/" else "\n"
    return match["code"] or (" " if (match["inline"] or "").lower() in ("td", "th") else "")


def brief(summary: Any, description: Any) -> str:
    """The summary, and the opening of the description where that says something more."""
    said = " ".join(clean(summary).split())
    enough = len(said) + 1 if said else _ENOUGH
    for sentence in _opening(description if isinstance(description, str) else ""):
        gist, known = sentence.rstrip(".。").casefold(), said.rstrip(".。").casefold()
        if gist.startswith(known) and gist != known:
            said = sentence
        elif gist not in known and not _restates(gist, known):
            said = followed(said, sentence)
        if len(said) >= enough:
            break
    return clip(said, MAX_DESCRIPTION)


def tell_apart(tools: Collection[dict[str, Any]]) -> None:
    """Add the route to each description that is one word, such as "save", or is another's too.

    A tag in Chinese is added as well, since it is often the only name of what the route acts on.
    """
    uses = Counter(tool["description"] for tool in tools)
    for tool in tools:
        said, route = tool["description"], tool["http"]
        is_one_word = " " not in said and (said.isascii() or len(said) <= _SHORT_CHINESE)
        if (is_one_word or uses[said] > 1) and route not in said:
            tags = [
                tag for tag in tool.get("tags", ())[:1] if not tag.isascii() and tag not in said
            ]
            more = clip(f" ({': '.join((*tags, route))})", MAX_DESCRIPTION // 2)
            tool["description"] = clip(said, MAX_DESCRIPTION - len(more)) + more


def _restates(sentence: str, summary: str) -> bool:
    """Whether it has no word, apart from short ones and endings, that the summary lacks."""
    words = (word for word in sentence.split() if len(word) > 3 or word.isdigit())
    return sentence.isascii() and all(word[:4] in summary for word in words)


def _opening(description: str) -> Iterator[str]:
    """The sentences of the first paragraph that is neither a heading nor an aside."""
    paragraphs = description[:4000].replace("\r", "").replace("</p>", "\n\n").split("\n\n")
    if ">" in description:
        paragraphs.sort(key=lambda paragraph: paragraph.lstrip().startswith(">"))
    for paragraph in paragraphs:
        lines = [line.lstrip("> ") for line in clean(paragraph).split("\n") if line[:1] != "#"]
        if words := " ".join(lines).strip():
            while words:
                end = found.end() if (found := _SENTENCE_END.search(words)) else len(words)
                yield words[:end].rstrip()
                words = words[end:]
            return


def followed(words: str, sentence: str) -> str:
    """Some text with a sentence after it, punctuated as its language wants."""
    is_chinese = words[-1:] >= "\u3000"
    if not words.endswith((".", "!", "?", ":", "。", "！", "？")):
        words += "。" if is_chinese else "."
    return f"{words}{'' if is_chinese else ' '}{sentence}"
