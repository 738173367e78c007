"""Countries, currencies, languages and time zones, from their names to their standard codes.

Each function gives the one code that some text stands for, or None. The English and Chinese
names are CLDR's, through Babel, which is loaded at the first value that needs it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any
from unicodedata import normalize

from reach_manifest.core.config import Format
from reach_manifest.core.text import squashed

Names = Iterator[tuple[str, str]]  # each name with its code

_LONGEST = 100
_LOCALES = ("en", "zh", "zh_Hant")
# CLDR also names some groups and placeholders.
_NOT_COUNTRIES = frozenset({"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"})
# Everyday names that are not CLDR's main ones. "Korea" and "Congo" are each two countries.
_OTHER_COUNTRY_NAMES = {
    "AE": "UAE|阿联酋",
    "BA": "Bosnia|波黑",
    "CD": "Democratic Republic of the Congo|DR Congo",
    "CG": "Republic of the Congo",
    "CI": "Ivory Coast",
    "CN": "People's Republic of China|mainland China|中华人民共和国|中国大陆",
    "CZ": "Czech Republic",
    "GB": "UK|Great Britain|Britain",
    "HK": "Hong Kong|香港|中国香港",
    "ID": "印尼",
    "KR": "Republic of Korea",
    "MM": "Myanmar|Burma",
    "MO": "Macao|Macau|澳门|中国澳门",
    "PS": "Palestine|巴勒斯坦",
    "RU": "Russian Federation",
    "SA": "沙特",
    "TR": "Turkey",
    "TW": "中国台湾",
    "US": "United States of America",
}
_OTHER_LANGUAGE_NAMES = {
    "de": "Deutsch|德文",
    "en": "英文",
    "es": "Español",
    "fr": "Français|法文",
    "ja": "日本語|日文",
    "ko": "한국어|韩文",
    "zh": "Mandarin|Mandarin Chinese|汉语|普通话",
    "zh-Hans": "Chinese (Simplified)",
    "zh-Hant": "Chinese (Traditional)",
}
_OTHER_ZONE_NAMES = {
    "America/Chicago": "Central|CT|CDT",
    "America/Denver": "Mountain|MT|MDT",
    "America/Los_Angeles": "Pacific|PT|PST|PDT|美西",
    "America/New_York": "Eastern|ET|EDT|美东",
    "Asia/Shanghai": "Beijing|China|北京|中国|中国标准时间",
    "Europe/Berlin": "Germany|德国",
}
# Zones whose last part more often means something else. Etc/GMT+8 is eight hours behind GMT, and
# Indiana's Petersburg and Antarctica's Davis have larger namesakes.
_NO_KNOWN_CITY = re.compile(
    r"^(?:Etc|Antarctica)/|/.+/|/(?:Canton|Chatham|Christmas|Cordoba|Easter|Midway|Norfolk|Wake)$"
)
# In lower case, without spaces, dots or a plural s. A name may serve several currencies.
DOLLARS = "USD CAD AUD NZD HKD SGD TWD"
CURRENCY_NAMES = {
    DOLLARS: "$ dollar buck",
    "USD": "us$ usdollar americandollar unitedstatesdollar 美元 美圆 美金 美刀",
    "CAD": "c$ ca$ can$ canadiandollar 加元 加币 加拿大元",
    "AUD": "a$ au$ australiandollar 澳元 澳币 澳大利亚元",
    "NZD": "nz$ newzealanddollar 新西兰元",
    "HKD": "hk$ hkdollar hongkongdollar 港元 港币 港幣 港圆",
    "SGD": "s$ singaporedollar 新加坡元",
    "TWD": "nt$ taiwandollar newtaiwandollar 台币 新台币 台幣 新台幣",
    "CNY HKD TWD": "元 圆 圓 块 塊 块钱",
    "CNY JPY": "¥",
    "CNY": "rmb rmb¥ cn¥ yuan kuai renminbi chineseyuan 人民币 人民幣 元人民币 块人民币",
    "JPY": "jp¥ yen japaneseyen 円 日元 日圆 日币",
    "EUR": "€ euro 欧 欧元 歐元",
    "GBP": "£ pound britishpound poundsterling poundssterling sterling quid 英镑 英鎊",
    "CHF": "franc swissfranc 瑞士法郎 瑞郎",
    "KRW": "₩ won koreanwon 韩元 韩币",
    "INR": "₹ rupee indianrupee 卢比 印度卢比",
    "RUB": "₽ ruble rouble 卢布",
    "THB": "฿ baht 泰铢",
    "IDR": "rp rupiah 印尼盾",
    "VND": "₫ dong 越南盾",
    "BRL": "r$ reai",
}
# A language, then perhaps a script, a region, variants and extensions (RFC 5646).
_LANGUAGE_TAG = re.compile(
    r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?"
    r"((?:-[a-z0-9]{5,8}|-[0-9][a-z0-9]{3})*(?:-[a-z0-9](?:-[a-z0-9]{1,8})+)?)"
)


def country_code(text: str) -> str | None:
    """ISO 3166 alpha-2, also from alpha-3 and numeric codes."""
    return _look_up(text, _country_names)


def currency_code(text: str) -> str | None:
    """ISO 4217. A sign or a word that several currencies share, such as `$`, is none."""
    sign = text.strip().lower()
    if text in ("all", "All") or sign.removesuffix("s") in ("franc", "rupee", "卢比"):
        return None  # not the Albanian lek; and many countries have francs or rupees
    shared = [codes for codes, names in CURRENCY_NAMES.items() if sign in names.split()]
    if shared:
        return shared[0] if " " not in shared[0] else None
    return _look_up(text, _currency_names)


def is_currency(code: str) -> bool:
    """Whether text is an ISO 4217 code as it stands."""
    return bool(re.fullmatch("[A-Z]{3}", code)) and code in _global("all_currencies")


def has_decimal_point(currency: str) -> bool:
    """Whether the people who use a currency write 1,200.50, and not 1.200,50."""
    from babel import UnknownLocaleError
    from babel.numbers import get_decimal_symbol

    try:  # a currency's code starts with its country's
        return currency != "EUR" and get_decimal_symbol(_locale(f"und_{currency[:2]}")) == "."
    except UnknownLocaleError:
        return False


def has_cents(currency: str) -> bool:
    """Whether prices in a currency have decimals."""
    from babel.numbers import get_currency_precision

    return get_currency_precision(currency) > 0


def language_tag(text: str) -> str | None:
    """BCP 47, in the case that it recommends."""
    tag = _LANGUAGE_TAG.fullmatch(text.strip().lower().replace("_", "-")[: _LONGEST + 1])
    if not tag or len(text) > _LONGEST or not _is_language(tag[1]):
        return _look_up(text, _language_names)
    if _is_another_country(text.strip()):
        return None
    language, script, region, rest = tag.groups("")
    if region and region.upper() not in _locale("en").territories:
        return None
    if script and script.title() not in _locale("en").scripts:
        return None
    return "-".join(filter(None, (language, script.title(), region.upper()))) + rest


def time_zone(text: str) -> str | None:
    """An IANA name, also from a city or from a country that has one zone."""
    if text in _zones():
        return text
    if found := _look_up(text, _zone_names):
        return found
    place = re.sub(r"(?i) ?(?:time(?: ?zone)?|时间|時間|时区)$", "", text.strip())
    if found := _look_up(place, _zone_names):
        return found
    if place.isascii() and len(place) <= 3 and place.lower() != "uk":
        return None  # more likely a zone's abbreviation than a country's code
    zones = _global("territory_zones").get(country_code(place), ())
    return str(zones[0]) if len(zones) == 1 else None


CODE_FORMATS: dict[str, Format] = {
    "country-code": country_code,
    "currency-code": currency_code,
    "language-tag": language_tag,
    "time-zone": time_zone,
}


def _is_language(subtag: str) -> bool:
    """`iw` and `cmn` are valid, though CLDR prefers `he` and `zh`. `deu` is not."""
    is_old = len(subtag) == 2 and subtag in _global("language_aliases")
    return is_old or subtag == "cmn" or subtag in _locale("en").languages


def _is_another_country(text: str) -> bool:
    """Whether capitals name a country that speaks another language: KR is not Kanuri, `kr`."""
    if not re.fullmatch("[A-Z]{2}", text) or not (country := country_code(text)):
        return False
    spoken = _global("likely_subtags").get(f"und_{country}", "en")
    return bool(spoken.partition("_")[0] != text.lower())


def _look_up(text: str, names: Callable[[], Names]) -> str | None:
    if len(text) > _LONGEST:
        return None
    codes = _index(names).get(_key(text), ())
    return next(iter(codes)) if len(codes) == 1 else None


@cache
def _index(names: Callable[[], Names]) -> dict[str, set[str]]:
    index = defaultdict(set)
    for name, code in names():
        index[_key(name)].add(code)
    index.pop("", None)
    return dict(index)


def _key(name: str) -> str:
    """The same for "St. Kitts & Nevis" and "saint kitts and nevis", and with accents or without."""
    name = re.sub(r"^the |\band\b", "", name.strip().lower()).replace("saint ", "st ")
    # N/A is not Namibia, and Etc/GMT+8 is not Etc/GMT-8.
    return squashed(normalize("NFKD", name)) + "".join(re.findall(r"/|[+-](?=\d)", name))


def _country_names() -> Names:
    codes = {code for code in _locale("en").territories if code.isalpha()} - _NOT_COUNTRIES
    yield from ((code, code) for code in codes)
    yield from _translated("territories", codes)
    for alias, replacements in _global("territory_aliases").items():
        if len(alias) == 3 and len(replacements) == 1 and replacements[0] in codes:
            yield alias, replacements[0]
    yield from _listed(_OTHER_COUNTRY_NAMES)


def _currency_names() -> Names:
    yield from ((code, code) for code in _global("all_currencies"))
    # Only those in use have names, or "Russian ruble" could be the one of 1991.
    in_use = {
        code
        for currencies in _global("territory_currencies").values()
        for code, _, end, is_tender in currencies
        if is_tender and not end
    }
    names = list(_translated("currencies", in_use))
    for codes, words in CURRENCY_NAMES.items():
        names += [
            (word, code) for word in words.split() if word.isalpha() for code in codes.split()
        ]
    for name, code in names:
        yield from ((name, code), (f"{name}s", code))


def _language_names() -> Names:
    for name, code in _translated("languages", _locale("en").languages):
        yield name, code.replace("_", "-")
    for alias, code in _global("language_aliases").items():
        if len(alias) == 3 and len(code) == 2:  # ISO 639-2, as in `deu` and `ger`
            yield alias, code
    yield from _listed(_OTHER_LANGUAGE_NAMES)


def _zone_names() -> Names:
    yield from ((zone, zone) for zone in _zones() if "/" in zone or zone in ("UTC", "GMT"))
    yield from (
        (name, zone)
        for name, zone in _global("windows_zone_mapping").items()
        if name.endswith("Time")
    )
    for zone in _global("zone_territories").keys() & _zones():
        if _NO_KNOWN_CITY.search(zone):
            continue
        yield zone.rpartition("/")[2], zone
        for locale in _LOCALES:
            yield _locale(locale).time_zones.get(zone, {}).get("city", ""), zone
    yield from _listed(_OTHER_ZONE_NAMES)


def _listed(names_by_code: dict[str, str]) -> Names:
    return ((name, code) for code, names in names_by_code.items() for name in names.split("|"))


def _translated(table: str, codes: Iterable[str]) -> Names:
    for locale in _LOCALES:
        names = getattr(_locale(locale), table)
        yield from ((names[code], code) for code in codes if code in names)


@cache
def _zones() -> frozenset[str]:
    from zoneinfo import available_timezones

    return frozenset(available_timezones() - {"localtime", "Factory"})


@cache
def _locale(name: str) -> Any:
    from babel import Locale

    return Locale.parse(name)


def _global(table: Any) -> Any:
    from babel.core import get_global

    return get_global(table)
