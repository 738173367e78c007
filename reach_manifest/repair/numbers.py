"""Numbers as people write them, in English and Chinese.

Both languages build a number the same way: what stands before the largest scale word multiplies
it, and what follows is added. Text that this leaves unexplained is refused, which is what keeps
out ranges, bounds and "three or four" (三四).
"""

import re
from decimal import Context, Decimal
from fractions import Fraction
from unicodedata import normalize

from reach_manifest.core.text import narrow
from reach_manifest.repair.base import Unreadable

LONGEST = 100  # characters; no wording of one number needs more

_ENGLISH = (
    "zero|nought|naught one two three four five six seven eight nine ten eleven twelve thirteen "
    "fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_CHINESE = "零〇 一壹 二两兩俩倆贰貳 三叁參 四肆 五伍 六陆陸 七柒 八捌 九玖"
_WORDS = (
    {word: n for n, words in enumerate(_ENGLISH.split()) for word in words.split("|")}
    | {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
    | {digit: n for n, digits in enumerate(_CHINESE.split()) for digit in digits}
)
_SCALES = {
    word: scale
    for scale, words in {
        10: "十 拾",
        12: "dozen dozens 打",
        10**2: "hundred 百 佰",
        10**3: "thousand 千 仟",
        10**4: "万 萬",
        10**6: "million",
        10**8: "亿 億",
        10**9: "billion bn",
        10**12: "trillion",
    }.items()
    for word in words.split()
}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_REWORDINGS = {ord("廿"): "二十", ord("卅"): "三十", ord("點"): "点", ord("個"): "个"} | {
    ord(sign): " " + normalize("NFKC", sign).replace("⁄", "/") for sign in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
}

_NUMERAL = (
    r"(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:e[+-]?[0-9]{1,2})?"
)
_PART = "|".join(_PARTS)
_ENGLISH_FRACTION = rf"(?:(.+) and )?(?:(\w+) )?({_PART})(s?)(?: of)?(?: an?)?( \w+)?"
_SIGN = re.compile(r"(?:(-|minus\b|negative\b|[负負]|零下)|\+|plus\b|正|零上)?\s*")
_TOKEN = re.compile(rf"{_NUMERAL}|[a-z]+|\S")


def read_number(text: str) -> Decimal:
    """The one number that the whole text spells."""
    sign, rest = split_sign(text)
    rest = rest.lower()
    if re.fullmatch(_NUMERAL, rest):
        return Decimal(("-" if sign < 0 else "") + rest.replace(",", ""))  # 19.90 keeps its zero
    if re.fullmatch(rf"{_NUMERAL} ?k", rest):
        rest = rest[:-1] + " thousand"
    return as_decimal(sign * read_magnitude(rest))


def read_magnitude(text: str) -> Fraction:
    """A number without a sign, in lower case, fractions included."""
    text = re.sub(r"(?<=[a-z])-(?=[a-z])|(?:(?<=thousand)|(?<=illion)), ", " ", text)
    text = text.removesuffix("个").strip()
    if match := re.fullmatch(r"(?:([0-9]+) )?([0-9]+)/([0-9]+)", text):
        return int(match[1] or 0) + _ratio(Fraction(match[2]), Fraction(match[3]))
    if match := re.fullmatch(r"(?:(.+)又)?(.+)分之(.+)", text):
        return _decimal(match[1] or "0") + _ratio(_decimal(match[3]), _decimal(match[2]))
    if match := re.fullmatch(r"(?:(.+)个|一)?半个?", text):
        return _decimal(match[1] or "0") + Fraction(1, 2)
    if match := re.fullmatch(_ENGLISH_FRACTION, text):
        return _english_fraction(*match.groups(""))
    return _decimal(text)


def split_sign(text: str) -> tuple[int, str]:
    """The sign, and the rest of the text in one spelling."""
    if len(text) > LONGEST:
        raise Unreadable
    text = " ".join(narrow(text).translate(_REWORDINGS).split())
    text = re.sub(r"(?<=\w)[.。]$", "", text)
    sign = _SIGN.match(text.lower())
    assert sign  # every part of the pattern is optional
    return -1 if sign[1] else 1, text[sign.end() :]


def wording() -> str:
    """A pattern for a stretch of text that can only be part of a number, to find where one ends."""
    known = [*_WORDS, *_SCALES]
    english = "|".join(word for word in known if word.isascii())
    chinese = "".join(word for word in known if not word.isascii() and word not in "两兩")
    piece = (
        r"[0-9.,/]*[0-9](?:e[+-]?[0-9]+)?"
        rf"|(?<![a-z])(?:{english}|(?:{_PART})s?|an?|and|point|of)(?![a-z])"
        rf"|[{chinese}半点个]|分之"
        # After a number 两 is a weight, unless a scale word follows: 二两 is 100 g.
        rf"|(?<![0-9{chinese}半两兩])[两兩]|[两兩](?=[百佰千仟万萬亿億])"
    )
    return rf"(?:{piece})(?:[ -]?(?:{piece}))*+"


def as_decimal(number: Fraction) -> Decimal:
    """Exact where the digits end, else as many as a float holds."""
    ends = 10**LONGEST % number.denominator == 0
    return Context(prec=3 * LONGEST if ends else 16).divide(number.numerator, number.denominator)


def _english_fraction(whole: str, count: str, part: str, plural: str, scale: str) -> Fraction:
    """As in "one and a half million"."""
    parts = 1 if count in ("a", "an") or (not count and part == "half") else _decimal(count)
    if (parts != 1) != bool(plural):
        raise Unreadable  # "twenty fifth" is an ordinal
    if whole.rpartition(" ")[2] in _SCALES:
        raise Unreadable  # "a million and a half" has half of what?
    return (_decimal(whole or "0") + Fraction(parts) / _PARTS[part]) * _factor(scale.split(), 12)


def _ratio(top: Fraction, bottom: Fraction) -> Fraction:
    if not bottom or top % bottom == 0:
        raise Unreadable  # nobody writes 2 as 10/5; that is a date or a score
    return top / bottom


def _factor(scales: list[str], least: int) -> int:
    factor = 1
    for word in scales:
        if _SCALES.get(word, 0) < least:
            raise Unreadable
        factor *= _SCALES[word]
    return factor


def _decimal(text: str) -> Fraction:
    """A number with perhaps a spoken point, as in 一点五万."""
    before, point, after = text.replace("点", " point ").partition("point")
    tokens = _TOKEN.findall(before)
    if not point:
        return _digit_by_digit(tokens) or _scaled(tokens, last=True)
    whole = _scaled(tokens) if tokens else Fraction(0)
    words = _TOKEN.findall(after)
    count = next((i for i, word in enumerate(words) if _WORDS.get(word, 10) > 9), len(words))
    factor = _factor(words[count:], 100)  # 三点二十 is a time of day
    if not count or whole.denominator > 1 or 1 < factor <= whole:
        raise Unreadable
    return (whole + Fraction("." + _digits(words[:count]))) * factor


def _digits(words: list[str]) -> str:
    return "".join(str(_WORDS[word]) for word in words)


def _digit_by_digit(tokens: list[str]) -> Fraction | None:
    """二〇二五 and 一九九八. Two or three digits without a zero are an estimate."""
    if any(token.isascii() or token not in _WORDS for token in tokens):
        return None
    digits = _digits(tokens)
    return Fraction(digits) if len(digits) > 3 or "0" in digits else None


def _scaled(tokens: list[str], *, last: bool = False) -> Fraction:
    """`last` says that the number ends with these tokens."""
    scale, at = max(((_SCALES.get(token, 0), i) for i, token in enumerate(tokens)), default=(0, 0))
    if not scale:
        return _small(tokens)
    left, word, right = tokens[:at], tokens[at], tokens[at + 1 :]
    # "Hundred and five" and 百万 leave out a one, but 百八十 is "eighty or a hundred".
    implied = scale == 10 or (scale <= 1000 and (word.isascii() if right else not last))
    times = Fraction(1) if left == ["a"] or (implied and not left) else _scaled(left)
    # 四万万 and "322 hundred" are numbers; 三万四万 is two of them.
    stacked = left[-1:] == [word] and scale > 1000
    if not times or (times >= scale and not stacked and not re.fullmatch(_NUMERAL, " ".join(left))):
        raise Unreadable
    added = _remainder(right, word, last=last) if right else 0
    if added >= scale or (added and times.denominator > 1):
        raise Unreadable
    return times * scale + added


def _remainder(tokens: list[str], after: str, *, last: bool) -> Fraction:
    """What follows a scale word."""
    if tokens[0] in ("and", "零", "〇") and _SCALES[after] >= 100:
        return _scaled(tokens[1:], last=last)
    value, scale = _scaled(tokens, last=last), _SCALES[after]
    if after.isascii() or len(tokens) > 1 or scale < 100 or value * 10 >= scale:
        return value
    if not last or len(tokens[0]) > 1 or value > 9:
        raise Unreadable  # 八千一万 is "8,000 or 10,000", and 1万50 could be 15,000
    return value * scale / 10  # 四百五 leaves out its last scale word


def _small(tokens: list[str]) -> Fraction:
    match tokens:
        case [word] if word in _WORDS:
            return Fraction(_WORDS[word])
        case [numeral] if re.fullmatch(_NUMERAL, numeral):
            return Fraction(numeral.replace(",", ""))
        case [tens, ones] if _WORDS.get(tens, 0) >= 20 and 0 < _WORDS.get(ones, 0) < 10:
            return Fraction(_WORDS[tens] + _WORDS[ones])
    raise Unreadable
