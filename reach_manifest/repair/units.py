"""Amounts with a unit or a currency, as a number in the unit that a parameter declares."""

import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from reach_manifest.repair.base import Unreadable
from reach_manifest.repair.codes import (
    CURRENCY_NAMES,
    DOLLARS,
    has_cents,
    has_decimal_point,
    is_currency,
)
from reach_manifest.repair.numbers import (
    as_decimal,
    read_magnitude,
    read_number,
    split_sign,
    wording,
)

# The currencies that have each coin, and how many of it make one.
_COINS = {
    (f"{DOLLARS} EUR", 100): "¢ cent",
    ("USD", 100): "美分",
    ("GBP", 100): "p penny pence 便士",
    ("CNY", 10): "角 毛 毛钱 jiao",
    ("CNY", 100): "分 分钱 fen",
}
# A `unit` that is a hundredth of a currency: `cent`, `fen`, `penny`, or with a code, `USD cent`.
_MINOR_UNIT = re.compile(r"(?:([A-Z]{3}) )?(?:(cent)s?|(fen|penny|pence))")

# Names that Pint lacks or takes for something else: to it, `ML` is a million litres and `mb` an
# area. They match in any case. Of a name's several units, the one of the right kind is meant.
_NAMES = {
    "celsius": "c °c ℃ ºc centigrade celcius 摄氏度 攝氏度",
    "fahrenheit": "f °f ℉ ºf 华氏度 華氏度",
    "degree": "° º deg degree degrees 度",
    "percent": "% pct",
    "permille": "‰",
    "basis_point": "‱ bp bps 基点",
    "bit/second": "bps",
    "pixel": "px 像素",
    "millimeter": "mm ㎜ 毫米",
    "centimeter": "cm ㎝ 厘米 釐米 公分",
    "decimeter": "分米",
    "meter": "米 公尺",
    "kilometer": "km kms ㎞ 公里",
    "inch": '" ″ 英寸 吋',
    "foot": "' ′ 英尺 呎",
    "yard": "码",
    "mile": "英里",
    "nautical_mile": "海里",
    "meter**2": "m² ㎡ sqm 平方米 平米",
    "kilometer**2": "平方公里 平方千米",
    "hectare": "公顷",
    "meter**3": "m³ 立方米",
    "milliliter": "ml mls ㎖ 毫升",
    "liter": "l 升 公升",
    "gallon": "加仑",
    "milligram": "mg ㎎ 毫克",
    "gram": "g gm gms 克 公克",
    "liang": "两 兩",
    "jin": "斤 市斤",
    "kilogram": "kg kgs ㎏ kilo kilos 公斤",
    "tonne": "吨 噸 公吨",
    "pound": "磅",
    "ounce": "ozs 盎司",
    "millisecond": "毫秒",
    "second": "秒 秒钟",
    "minute": "分 分钟 分鐘",
    "quarter_hour": "刻钟",
    "hour": "h 小时 小時 时 钟头",
    "day": "天 日",
    "week": "w wk wks 周 週 星期 礼拜",
    "month": "mo 月",
    "quarter_year": "季度",
    "year": "y yr yrs 年 岁 周岁",
    "kilometer/hour": "kph kmh kmph",
    "byte": "字节",
    "kilobyte": "kb",
    "megabyte": "mb 兆 兆字节",
    "gigabyte": "gb gig gigs 吉字节",
    "terabyte": "tb",
    "kibibyte": "ki kib",
    "mebibyte": "mib",
    "gibibyte": "gi gib",
    "tebibyte": "ti tib",
    "kilobit/second": "kbps",
    "megabit/second": "mbps",
    "gigabit/second": "gbps",
    "kilowatt": "kw",
    "watt": "w 瓦 瓦特",
    "kilowatt_hour": "kwh 度 度电",
    "volt": "伏 伏特",
    "kilocalorie": "大卡",
}
# Pint finds a prefix and a unit in almost any few letters: `mt` is a millitonne, `gr` a grain and
# `pcs` parsecs. In lower case, only these are taken at its word.
_SHORT = (
    "m dm um µm μm in ft yd mi m² m³ cm² cm³ km² ft² ft³ in² ha cc cl dl gal cup t ton lb lbs oz "
    "ug µg μg mcg s sec ms us µs μs ns min hr hrs d day mph kn rad rpm bar psi atm cal bit bps amp"
)
_LONGEST = 40
_BYTES = "byte kilobyte megabyte gigabyte mebibyte gibibyte"
_DEGREES = re.compile(r"(?i)(?:deg(?:ree)?s?\.?|°) ?(?=[cf]$|cel|cent|fahr|kelvin)")
# Each has several sizes in everyday use, so it is read only for a parameter that counts in it.
_UNSETTLED = "ton gallon quart pint cup tablespoon teaspoon fluid_ounce calorie"

_NUMBER = re.compile(f"({wording()})", re.IGNORECASE)
# Idioms, each as the plain "number, unit" that it means.
_REWORDINGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?i)(?<=[a-z])(?<!half)(?<! of) (?:an?|per) (?=(?:hour|minute|second|day)$)", "/"),
    (r"^时速(.+)$", r"\1/小时"),
    (r"^每(小时|分钟|秒)(.+)$", r"\2/\1"),
    (r"^(摄氏|华氏|攝氏|華氏)(?:温度)? ?(.+?)[度°]?$", r"\2\1度"),
    (r"(?i)^(.+) below zero$", r"-\1"),
    (r"^百分之?百$", "100%"),
    (r"^百分之(.+)$", r"\1%"),
    (r"^千分之(.+)$", r"\1‰"),
    (r"^万分之(.+)$", r"\1‱"),
    (r"(?i)per cent$", "%"),
    (r"^([$€£¥]) ?-", r"-\1"),
    (r"(?<=[元圆块角])整$", ""),
    (r"(?<=m)\^?2$", "²"),
    (r"(?<=m)\^?3$", "³"),
    (r"(?i)^quarter of", "a quarter of"),
    (r"(?i)(?<=year)(s?) old$", r"\1"),
    (r"分半钟$", "分钟半"),
    (
        r"^P(?=.)((?:[0-9.]+[YMWD])*)(?:T((?:[0-9.]+[HMS])+))?$",
        lambda iso: iso[1].lower().replace("m", "mo") + (iso[2] or "").lower().replace("m", "min"),
    ),
    (r"^([0-9]+):([0-5][0-9]):([0-5][0-9])$", r"\1h \2min \3s"),
    # The smaller unit goes without saying: 5'11 and 1h30.
    (r"(?i)^(.+(?:'|ft|foot|feet) ?[0-9]{1,2})$", r"\1 in"),
    (r"^(.+(?:h|小时)[0-9]{2})$", r"\1 min"),
]
# An amount in which dots may mark thousands, and a comma decimals: 50.000, 1.200,50 and 12,50.
_CONTINENTAL = re.compile(
    r"(\D*?)(?<![.,])([1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]{2})?|[0-9]+,[0-9]{2})(\D*)"
)
_BEFORE_CENTS = re.compile(r"(?i)(?:dollar|buck|pound|quid|euro)s?")
_MONEY_SCALES = {"k": " thousand", "w": "万", "m": " million", "b": " billion"}
# A label or a counting word, which says nothing of the size: "#12", "No. 5", 两位.
_COUNTED = re.compile(r"(?i)^(?:#|no\.) ?(?=[0-9]+$)|(?<=.)[位名人次件张份台本条只]$")
_MEASURED = re.compile(r"[$€£¥] ?[0-9.,]+|[0-9.,]+ ?(?:[$€£%°℃]|[^\W\d])+")
# After these units, bare digits are decimals: 三块五, 1米75, 三十七度五.
_DECIMALS = re.compile(
    r"[元块塊米][0-9零一二三四五六七八九]{1,2}|[毛角斤度][1-9一二三四五六七八九]"
)


class _Money(NamedTuple):
    """A unit of money: the currencies that it may be in, and how many of it make one of them."""

    codes: tuple[str, ...]
    parts: int = 1


def is_unit(name: str) -> bool:
    """Whether a parameter may declare this `unit`."""
    return _money(name) is not None or _unit(name) is not None


def is_minor_unit(name: str) -> bool:
    """Whether a `unit` is a hundredth of a currency."""
    return bool(_MINOR_UNIT.fullmatch(name))


def read_count(text: str) -> Decimal:
    """A number for a parameter with no unit. "$19.99" is refused: the API may count in cents."""
    try:
        return read_number(_COUNTED.sub("", text))
    except Unreadable:
        if _MEASURED.fullmatch(text):
            raise Unreadable("Give the number alone, in the unit that the tool expects.") from None
        raise


def read_quantity(text: str, unit: str) -> Decimal:
    """The one amount that the text spells, converted to `unit`.

    Raises `Unreadable` for another dimension or currency, and for anything but one amount.
    """
    sign, text = split_sign(text)
    for pattern, plain in _REWORDINGS:
        text = re.sub(pattern, plain, text)
    if money := _money(unit):
        text = _respell_money(text, money)
    elif unit.removesuffix("s") in ("day", "week", "month", "year"):
        text = re.sub(r"(?i)(?<=\w) quarters?$", " 季度", text)  # of a year, and not of the unit
    if sign > 0:
        sign, text = split_sign(text)
    prefix, *rest = (piece.strip() for piece in _NUMBER.split(text))
    terms = _terms(
        rest[::2], [re.sub("^-(?=.)", "", word) for word in rest[1::2]], is_money=bool(money)
    )
    if prefix:
        if not money or _worth(prefix, money) != 1:
            raise Unreadable
        terms[0] = (terms[0][0], terms[0][1] or prefix)
        if _worth(terms[0][1], money) != 1:
            raise Unreadable  # "$5 cents"
    if len(terms) > 1:
        return as_decimal(sign * _sum(terms, unit))
    number, word = terms[0]
    if word:
        return as_decimal(_in_unit(sign * number, word, unit))
    if text.endswith("个") or (unit in ("percent", "%") and number.denominator > 1):
        raise Unreadable  # 5个 are pieces, and "half" is not half a percent
    return as_decimal(sign * number)


@lru_cache(maxsize=256)
def _money(unit: str) -> _Money | None:
    if is_currency(unit):
        return _Money((unit,))
    if not (minor := _MINOR_UNIT.fullmatch(unit)):
        return None
    if minor[1]:
        return _Money((minor[1],), 100) if is_currency(minor[1]) else None
    coin = minor[2] or minor[3]
    codes = next(codes for (codes, _), names in _COINS.items() if coin in names.split())
    return _Money(tuple(codes.split()), 100)


def _respell_money(text: str, money: _Money) -> str:
    """An amount with a decimal point, and with a word in place of a letter such as the k of $5k."""
    if re.fullmatch(r"[0-9.]+[mb]", text):
        raise Unreadable  # with no sign of money, 5m may be metres or minutes
    if match := _CONTINENTAL.fullmatch(text):
        before, number, after = match.groups()
        code = "EUR" if "EUR" in money.codes and re.search("(?i)€|eur", text) else money.codes[0]
        has_scale = re.match(r"(?i) ?(?:[kmbw]\b|bn\b|\w+illion|thousand|[千万亿])", after)
        has_one_dot = re.fullmatch(r"[0-9]+\.[0-9]{3}", number)
        # The euro's people group with a dot but have cents; the yen's have neither.
        if not has_scale and has_one_dot and has_decimal_point(code) != has_cents(code):
            raise Unreadable("The dot could mark decimals or thousands.")
        if not has_scale and not has_decimal_point(code):
            text = before + number.replace(".", "").replace(",", ".") + after
    scale = rf"(?i)(?<=[0-9])[kmb{'w' * ('CNY' in money.codes)}](?![a-z0-9])"
    return re.sub(scale, lambda letter: _MONEY_SCALES[letter[0].lower()], text)


def _worth(word: str, money: _Money) -> Fraction:
    """How much of the currency one `word` is: 1 for a dollar, and a hundredth for a cent."""
    name = re.sub(r"[ .]", "", word.lower())
    spellings = {name, name.removesuffix("s")}
    if name.strip("$¥€£").upper() in money.codes:
        return Fraction(1)
    known = {(codes, 1): names for codes, names in CURRENCY_NAMES.items()} | _COINS
    meant = [key for key, names in known.items() if not spellings.isdisjoint(names.split())]
    for codes, parts in meant:
        if any(code in codes for code in money.codes):
            return Fraction(1, parts)
    if meant or is_currency(name.upper()):
        raise Unreadable("That is another currency, and currencies are not converted.")
    raise Unreadable


def _terms(numbers: list[str], words: list[str], *, is_money: bool) -> list[tuple[Fraction, str]]:
    """Each number with its unit. A last number that has none may be part of the one before."""
    if not numbers or not all(words[:-1]):
        raise Unreadable
    texts = [numbers[0].lower(), *(text.lower().removeprefix("and ") for text in numbers[1:])]
    tail = texts.pop() if len(texts) > 1 and not words[-1] else ""
    terms = [
        (Fraction(1) if text in ("a", "an") and word else read_magnitude(text), word.rstrip(","))
        for text, word in zip(texts, words, strict=False)
    ]
    whole, word = terms[-1]
    if tail in ("半", "a half"):
        terms[-1] = whole + Fraction(1, 2), word
    elif _DECIMALS.fullmatch(word + tail) and whole % 1000 and whole.denominator == 1:
        terms[-1] = whole + read_magnitude(("." if tail.isascii() else "点") + tail), word
    elif (
        tail
        and is_money
        and _BEFORE_CENTS.fullmatch(word)
        and _are_cents(read_magnitude(tail), whole)
    ):
        terms[-1] = whole + read_magnitude(tail) / 100, word
    elif tail:
        raise Unreadable
    return terms


def _are_cents(tail: Fraction, whole: Fraction) -> bool:
    """Whether the 50 of "5 pounds 50" is hundredths. One digit could also be tenths."""
    return whole.denominator == tail.denominator == 1 and 10 <= tail < 100


def _sum(terms: list[tuple[Fraction, str]], unit: str) -> Fraction:
    """As in 5 ft 2 in: each term is less than one of the unit before, or it is a second amount."""
    total, room = Fraction(0), None
    for number, word in terms:
        size = _in_unit(Fraction(1), word, unit)
        if _in_unit(Fraction(0), word, unit) or (room and max(size, number * size) >= room):
            raise Unreadable
        if word != terms[-1][1] and number.denominator > 1:
            raise Unreadable
        total, room = total + number * size, size
    return total


def _in_unit(number: Fraction, word: str, unit: str) -> Fraction:
    if money := _money(unit):
        return number * _worth(word, money) * money.parts
    return _convert(number, word, unit)


def _convert(number: Fraction, word: str, unit: str) -> Fraction:
    """So many `word`, in the declared unit."""
    if word == unit or unit in _known(word):
        return number  # without the half second that Pint takes to start
    target = _unit(unit)
    if word == "度" and target in _units("fahrenheit"):
        raise Unreadable("That could be Celsius or Fahrenheit.")
    if "degree" in _known(word) and target in _units("celsius fahrenheit"):
        return number
    if word == "m" and target in _units("millisecond second minute hour"):
        word = "minute"  # beside days or more it could be a month
    if word in ("K", "M", "G", "T", "Mi") and target in _units(_BYTES):
        word += "B"
    sources = [found for name in _spellings(word) if (found := _unit(name)) is not None]
    if target is None or not sources:
        raise Unreadable
    source = next((source for source in sources if _root(source) == _root(target)), None)
    if source is None:
        raise Unreadable(f"That unit cannot be converted to {unit}.")
    if source == target:
        return number
    calendar = _units("month quarter_year year")
    if source in _units(_UNSETTLED) or (source in calendar) != (target in calendar):
        raise Unreadable("That unit has no single size.")
    try:
        converted = Fraction(_registry().convert(number, source, target))
    except (ArithmeticError, TypeError, ValueError):  # logarithmic units, such as dB
        raise Unreadable from None
    # A factor such as π brings fifty digits that nobody measured.
    return converted if converted.denominator < 10**15 else Fraction(f"{float(converted):.16g}")


def _known(word: str) -> list[str]:
    if re.fullmatch("[KMGT]b|[kmgt]b/s|[kKMGT]Bps", word):
        raise Unreadable("That could be bits or bytes.")
    name = _DEGREES.sub("", word).lower()
    return [unit for unit, names in _NAMES.items() if name == unit or name in names.split()]


def _spellings(word: str) -> list[str]:
    """The names, for Pint, of what a word could be."""
    if known := _known(word):
        return known
    top, *bottom = re.split(r" ?(?:/|每| per ) ?", word, maxsplit=1)
    if bottom:
        return [f"{above}/{below}" for above in _spellings(top) for below in _spellings(bottom[0])]
    name = re.sub(r"(?<=\w)[ -](?=\w)", "_", _DEGREES.sub("", word).removesuffix("."))
    name = re.sub(r"(?i)^(?:square|sq)_(\w+)$", r"\1²", name)
    if not re.fullmatch(r"[^\W\d]+", name):
        return []
    # The case of a symbol matters (mW, MW); that of a word does not.
    return [n for n in (name, name.lower()) if len(n) > 3 or not n.islower() or n in _SHORT.split()]


@cache
def _units(names: str) -> frozenset[Any]:
    return frozenset(map(_unit, names.split()))


def _root(unit: Any) -> Any:
    """Dimensions would not do: bytes, degrees and percent all have none."""
    return _registry().get_root_units(unit, check_nonmult=False)[1]


@lru_cache(maxsize=1024)
def _unit(name: str) -> Any:
    # Pint evaluates what it is given, so a power is one digit and nothing else is a number.
    factor = r"(?:[^\W\d]|[%°])(?:\w*)(?:(?:\*\*|\^)-?\d)?"
    if len(name) > _LONGEST or not re.fullmatch(rf"(?:1/)?{factor}(?: ?[*/] ?{factor})*", name):
        return None
    try:
        return _registry().parse_units(name)
    except Exception:  # its parser raises a dozen unrelated types
        return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    # Loaded in two steps, it does not work out all its thousand units in advance.
    registry: Any = UnitRegistry(None, non_int_type=Fraction)
    registry.load_definitions(files("pint") / "default_en.txt")
    registry.define("jin = 500 * gram")
    registry.define("liang = 50 * gram")
    registry.define("basis_point = 0.01 * percent")
    registry.define("quarter_year = 3 * month")
    registry.define("quarter_hour = 15 * minute")
    return registry
