"""Dates in other languages, put into words that our grammar knows.

dateparser only translates here. Its own parser skips what it does not understand, and ours must
still account for every word of the translation.
"""

import re
from functools import cache
from typing import Any
from unicodedata import normalize

from reach_manifest.core.text import narrow
from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.dates.words import ZONE_ABBREVIATIONS, ZONE_NAMES, any_of

# dateparser lists languages by use. The rest are asked only when none of these knows the words.
_COMMON_LANGUAGES = 40
_OUR_OWN = ("en", "ja", "zh", "yue")
# Chinese characters are Japanese only beside kana, or in a word that Chinese does not have.
_JAPANESE = re.compile(
    "[ぁ-ヿ曜翌先]|来[週月年]|昨年|一昨|明後|午前|[時週]間[前後]|\\([月火水木金土]\\)"
)
# Japanese builds a date as Chinese does, which dateparser cannot follow, so it goes word for word.
_JAPANESE_WORDS = {
    "一昨日": "前天",
    "明後日": "后天",
    "本日": "今天",
    "再来週": "下下周",
    "先々週": "上上周",
    "来週": "下周",
    "先週": "上周",
    "今週": "本周",
    "来月": "下月",
    "先月": "上月",
    "今月": "本月",
    "来年": "明年",
    "昨年": "去年",
    "一昨年": "前年",
    "午前": "上午",
    "今から": "",
    "から": "的",
    "時間": "小时",
    "週間": "周",
    "か月": "个月",
    "ヶ月": "个月",
    "カ月": "个月",
    "日前": "天前",
    "日後": "天后",
    "の": "的",
    "と": "",
    **{
        form.format(day): f"周{number}"
        for day, number in zip("月火水木金土日", "一二三四五六日", strict=True)
        for form in ("{}曜日", "{}曜", "({})")
    },
}
# dateparser drops these words for "until", "from", "within", "in the evening" and "in the Islamic
# calendar". The last two are "two days from today, either way" in Hindi, and "now" in Hungarian.
_MISREAD = re.compile(
    r"\b(?:до|от|под|هـ)\b|से|مساء|-[áé]?(?:ig|t[óő]l)\b|течение|протягом|परसों|^most$"
)
_ZONE = re.compile(rf"(.*\d) ({any_of(ZONE_NAMES, ZONE_ABBREVIATIONS)}|[a-z]+/[a-z_/]+)")
# It does not know these articles and endings, as in "il 1º maggio" and "de 27ste".
_ARTICLE = re.compile(r"\b(?:am|den|el|il|op|na|de|le|di|van) (?=\w)")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:er|ste|de|[eoº°])(?!\w)")
_YEAR_WORD = re.compile(r"(?<=\d{4}) ?г\b\.?")

_SHIFT = re.compile(r"\b(?:in (\d) (\w+)|(\d) (\w+) ago)\b")
_DAYS = {-2: "the day before yesterday", -1: "yesterday", 0: "today", 1: "tomorrow"}
_DAYS |= {2: "the day after tomorrow"}
_STEPS = {-1: "last", 0: "this", 1: "next"}


def is_japanese(text: str) -> bool:
    return bool(_JAPANESE.search(narrow(text)))


def translations(text: str) -> list[str]:
    """The text in words that our grammar knows, once for each language that it could be in."""
    text = " ".join(narrow(text).lower().split())
    text = _YEAR_WORD.sub("", text)
    if is_japanese(text):
        words = "|".join(map(re.escape, sorted(_JAPANESE_WORDS, key=len, reverse=True)))
        return [re.sub(words, lambda word: _JAPANESE_WORDS[word[0]], text)]
    if re.search("[一-鿿]", text) or _MISREAD.search(text):
        return []
    if zoned := _ZONE.fullmatch(text):
        return [f"{english} {zoned[2]}" for english in translations(zoned[1])]
    bare = _ARTICLE.sub("", _ORDINAL_ENDING.sub("", text))
    if bare != text and not any(map(str.isalpha, bare)):
        return [_ARTICLE.sub("", _ORDINAL_ENDING.sub("th", text))]
    if bare == text:
        return _from_any_language(text)
    return [*_from_any_language(text), *_from_any_language(bare), bare]


def _from_any_language(text: str) -> list[str]:
    longest = max(re.findall(r"[^\W\d_]+", _plain(text)), key=len, default="")
    if longest.isascii() and len(longest) < 3:  # as the W of 2027-W01-2, which Polish would drop
        return []
    from dateparser.conf import settings

    # "3 ago" is broken English, and only beside a year is it the third of August.
    if not re.search(r"\d{4}", text) and _locale("en").is_applicable(text, settings=settings):
        return []
    common, rare = _languages()[:_COMMON_LANGUAGES], _languages()[_COMMON_LANGUAGES:]
    # A short word alone, such as "more" or "bear", is a day in one language or another.
    is_short = len(text) <= 4 and text.isascii()
    for languages in (common, () if is_short else rare):
        locales = [_locale(name) for name in languages if _may_know(name, longest)]
        if known := [each for each in locales if each.is_applicable(text, settings=settings)]:
            return list(dict.fromkeys(_translate(text, locale) for locale in known))
    return []


def _translate(text: str, locale: Any) -> str:
    from dateparser.conf import settings

    def as_word(shift: re.Match[str]) -> str:
        """dateparser writes "last week" and "a week ago" alike, but only the first is a period."""
        named = locale.info.get("relative-type", {})
        phrases = [word for word in named.get(shift[0], ()) if _plain(word) in _plain(text)]
        if any(sum(word in words for words in named.values()) > 1 for word in phrases):
            raise Unreadable  # in Hindi, one word is both yesterday and tomorrow
        steps, unit = int(shift[1] or f"-{shift[3]}"), shift[2] or shift[4]
        if steps and not phrases:
            return shift[0]
        if unit == "day" and steps in _DAYS:
            return _DAYS[steps]
        if unit in ("week", "month", "year") and steps in _STEPS:
            return f"{_STEPS[steps]} {unit}"
        if shift[0] == "0 second ago":
            return "now"
        raise Unreadable

    english = _SHIFT.sub(as_word, locale.translate(text, settings=settings))
    # Alone, "hoy" is today, but "set" and "die" are more likely English than a month or a weekday.
    if len(text) <= 3 and text.isascii() and english not in _DAYS.values():
        raise Unreadable
    return english


@cache
def _languages() -> list[str]:
    from dateparser.data.languages_info import language_order

    return [name for name in language_order if name.partition("-")[0] not in _OUR_OWN]


@cache
def _locale(language: str) -> Any:
    from dateparser.languages.loader import default_loader

    return default_loader.get_locale(language)


def _may_know(language: str, word: str) -> bool:
    """A quick test, which spares most of the second that compiling every language takes."""
    return word[: 3 if word.isascii() else 1] in _vocabulary(language)


@cache
def _vocabulary(language: str) -> str:
    return _plain(str(list(_locale(language).info.values())))


def _plain(text: str) -> str:
    """In lower case and without accents, as dateparser compares words."""
    return re.sub("[\u0300-\u036f]", "", normalize("NFKD", text.lower()))
