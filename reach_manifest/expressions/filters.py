"""How values behave in an expression, and the filters that we add to Jinja or redo.

A value is JSON data, which may be missing, and a numeral in a string counts as its number.
"""

import operator
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal, localcontext
from itertools import chain, islice
from typing import Any

from jinja2 import Environment, StrictUndefined, Undefined, pass_environment
from jinja2.filters import make_attrgetter, make_multi_attrgetter
from jinja2.utils import missing as no_owner

from reach_manifest.core import jsondata
from reach_manifest.core.text import cell, one_line, strftime
from reach_manifest.expressions import METER, ExpressionError, MissingField, check_count, spend

_NUMERAL = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]{1,100})?")
_MOST_DIGITS = 250  # enough for the product of any two numerals
_FORMAT_FIELD = re.compile(r"%(?:\([^)]*\))?[-+ #0-9.*]*|\{[^{}]*\{?")

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_ORDERINGS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}
_MATCHES: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda item, among: among is not None and item in among,
    "notin": lambda item, among: among is None or item not in among,
}


class Missing(StrictUndefined):
    """A field that is not there. It tests as false, and whatever is made from it is missing too."""

    __slots__ = ()

    def __init__(self, hint: Any = None, obj: Any = no_owner, name: Any = None, exc: Any = None):
        super().__init__(hint or f"`{name}` is missing", obj, name, MissingField)  # type: ignore[arg-type]

    def __bool__(self) -> bool:  # type: ignore[override]
        return False

    def __getitem__(self, key: object) -> "Missing":  # type: ignore[override]
        return self


def materialize(value: Any) -> Any:
    """A result as JSON data: lazy sequences are read, and a missing field is an error."""
    if isinstance(value, str):
        spend(len(value))
        return value
    if value is None or isinstance(value, int | float):
        return value
    spend()
    if isinstance(value, Undefined):
        str(value)  # raises, unless this is an `x if false`
        return None
    if isinstance(value, Mapping):
        return {key: materialize(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [materialize(item) for item in value]
    return value


def format_value(value: Any) -> str:
    """A value as it is printed: `null` and `true`, never `None` and `True`."""
    if isinstance(value, Undefined):
        return str(value)
    value = materialize(value)
    if value is None or isinstance(value, bool | list | dict):
        return jsondata.dumps(value)
    return repr(value) if isinstance(value, float) else str(value)


def as_number(value: Any) -> Any:
    """APIs often send an amount as a string, such as "189.50". Anything else is left alone."""
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return jsondata.number(value) if "." in value else int(value)
    return value


def as_decimal(value: Any) -> Decimal:
    number = as_number(value)
    if not isinstance(number, int | float | Decimal) or isinstance(number, bool):
        raise ExpressionError(f"{format_value(value)[:40]!r} is not a number")
    return Decimal(repr(number) if isinstance(number, float) else number)


def calculate(symbol: str, left: Any, right: Any) -> Any:
    spend()
    for side in (left, right):
        if isinstance(side, Missing):
            return side
    a, b = as_number(left), as_number(right)
    if not (isinstance(a, int | float) and isinstance(b, int | float)):
        return _combine(symbol, left, right)
    if symbol == "+" and isinstance(left, str) and isinstance(right, str):
        raise ExpressionError("`+` of two numerals is unclear: join with `~`, or add `| float`")
    if isinstance(a, int) and isinstance(b, int):
        check_count(a.bit_length() * b if symbol == "**" else a.bit_length() + b.bit_length())
    elif symbol in ("+", "-", "*") or (symbol == "/" and b):
        # In decimal, so that 19.99 * 100 is 1999 and not a hair below.
        with localcontext(prec=_MOST_DIGITS):
            exact = ARITHMETIC[symbol](as_decimal(a), as_decimal(b))
        return float(exact) if symbol == "/" else _lossless(exact)
    return ARITHMETIC[symbol](a, b)


def _lossless(value: Decimal) -> float:
    """A plain float where that loses no digit."""
    plain = float(value)
    return plain if Decimal(repr(plain)) == value else jsondata.from_decimal(value)


def _combine(symbol: str, left: Any, right: Any) -> Any:
    """An operator on text or lists, paid for before it is built."""
    if symbol == "*":
        times, part = (left, right) if isinstance(left, int) else (right, left)
        if isinstance(part, str) and any(map(str.isalnum, part)):
            as_decimal(part)  # only a rule such as "-" repeats; "1,299" * 3 is a mistake
        if isinstance(times, int) and isinstance(part, str | list | tuple):
            check_count(times)
            spend(len(part) * max(times, 0))
    elif symbol == "%" and isinstance(left, str):
        check_format(left, right)
    elif isinstance(left, str | list | tuple) and isinstance(right, str | list | tuple):
        spend(len(left) + len(right))
    return ARITHMETIC[symbol](left, right)


def check_format(pattern: str, *values: Any, **named: Any) -> None:
    """Refuse a `%` or `{}` pattern that would pad to a huge or unknown width."""
    materialize([values, named])
    for field in _FORMAT_FIELD.findall(pattern):
        if field.endswith("{") if ":" in field else "*" in field:
            raise ExpressionError("a format's width must be written as a number")
        for digits in re.findall(r"\d+", field):
            check_count(int(digits))
            spend(int(digits))


def compare(left: Any, *chain: tuple[str, Any]) -> bool:
    """`a < b <= c`. Any test of a missing field is false, and so is the order of a null."""
    spend()
    for name, right in chain:
        if isinstance(left, Undefined) or isinstance(right, Undefined):
            return False
        if not (_MATCHES[name](left, right) if name in _MATCHES else _ordered(name, left, right)):
            return False
        left = right
    return True


def _ordered(name: str, left: Any, right: Any) -> bool:
    if left is None or right is None:
        return False
    numbers = as_number(left), as_number(right)
    if not any(isinstance(number, str) for number in numbers):
        left, right = numbers
    return bool(_ORDERINGS[name](left, right))


_ROUNDING = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
# ISO 4217 currencies whose minor unit is not a hundredth.
_CURRENCIES_BY_PLACES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
}
# As seconds this is the year 5138, so a larger timestamp is in milliseconds.
_LATEST_SECONDS = 10**11
# As seconds this is 1973, so a smaller number is more likely a year, a month or a duration.
_EARLIEST_SECONDS = 10**8
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{4}|\d{6})?")


def line(value: Any) -> str:
    """A value that stays within its line and its cell."""
    if isinstance(value, Undefined) or value is None or value == "":
        return ""
    return cell(format_value(value)) if isinstance(value, str) else one_line(format_value(value))


@pass_environment
def table(environment: Environment, rows: Iterable[Any], *columns: str, **named: str) -> str:
    """`rows | table("id", "user.login", total="price.amount")`, or every field of the rows."""
    limit = METER.get().room
    rows = list(islice(rows, limit + 2))  # more could never be read
    if not rows:
        return "(no rows)"
    getters: dict[str, Callable[[Any], Any]] = {
        heading: make_attrgetter(environment, path)
        for heading, path in ({path: path for path in columns} | named).items()
    }
    if not getters:
        if not all(isinstance(row, Mapping) for row in rows):
            return "\n".join(map(line, rows))
        getters = {key: _field(key) for key in dict.fromkeys(chain.from_iterable(rows))}
    lines = ["|".join(map(line, getters))]
    for row in rows:
        lines.append("|".join(line(get(row)) for get in getters.values()))
        if (limit := limit - len(lines[-1]) - 1) < 0:
            break
    return "\n".join(lines)


def _field(key: str) -> Callable[[Any], Any]:
    return lambda row: row.get(key)


def money(amount: Any, currency: str = "", places: int | None = None, minor: bool = False) -> str:
    """`1,234.50 USD`. With `minor`, the amount counts cents, fen or the like."""
    code = currency.upper()
    usual = next((n for n, codes in _CURRENCIES_BY_PLACES.items() if code in codes.split()), 2)
    value = as_decimal(amount).scaleb(-usual if minor else 0)
    return f"{_rounded(value, usual if places is None else places):,f} {code}".rstrip()


def date(value: Any, format: str = "%Y-%m-%d") -> str:
    """An ISO 8601 text or a Unix timestamp, in the caller's time zone."""
    moment = _moment(value)
    if moment.tzinfo:
        moment = moment.astimezone(METER.get().clock.zone)
    return strftime(moment, format)


def _moment(value: Any) -> datetime:
    text, stamp = format_value(value), as_number(value)
    if compact := _COMPACT_DATE.fullmatch(text):  # 20270102 or 20270102153000
        return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
    if not isinstance(stamp, int | float):
        return datetime.fromisoformat(text)
    if 0 < stamp < _EARLIEST_SECONDS:
        raise ExpressionError(f"{text} is not a date")
    return datetime.fromtimestamp(stamp / (1 if abs(stamp) < _LATEST_SECONDS else 1000), UTC)


def truncate(
    value: Any, length: int = 255, killwords: bool = True, end: str = "…", leeway: int = 0
) -> str:
    """Jinja's signature, but cutting by characters, since Chinese has no spaces to cut at."""
    text = value if isinstance(value, str) else "" if value is None else format_value(value)
    if len(text) <= length + leeway:
        return text
    kept = text[: max(length - len(end), 0)]
    return (kept if killwords else kept.rsplit(" ", 1)[0]) + end


def _rounded(value: Decimal, places: int, method: str = "common") -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), _ROUNDING[method])


def _round(value: Any, precision: int = 0, method: str = "common") -> float:
    """Halves go up, as on a bill: Python's own rounding takes 2.5 to 2 and 2.675 to 2.67."""
    rounded = _rounded(as_decimal(value), precision, method)
    return int(rounded) if isinstance(value, int) else float(rounded)


def _converter(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja's `int` and `float` give 0 for what they cannot read. Ours need a `default` to."""

    def run(value: Any, default: Any = None, **options: Any) -> Any:
        try:
            return convert(value if options else as_number(value), **options)
        except (TypeError, ValueError):
            return convert(as_decimal(value)) if default is None else default

    return run


def _picked(environment: Environment, items: Iterable[Any], attribute: Any) -> Iterator[Any]:
    return map(make_attrgetter(environment, attribute), items)


@pass_environment
def _sum(environment: Environment, items: Any, attribute: Any = None, start: Any = 0) -> float:
    with localcontext(prec=_MOST_DIGITS):
        total = sum(map(as_decimal, _picked(environment, items, attribute)), as_decimal(start))
    return jsondata.from_decimal(total)


def _ranking(environment: Environment, case_sensitive: bool, attribute: Any) -> Any:
    """A sort key under which "100.00" follows "9.5", as it does for `>`."""

    def rank(value: Any) -> tuple[bool, Any]:
        if isinstance(value := as_number(value), str):
            return True, value if case_sensitive else value.lower()
        return False, value

    return make_multi_attrgetter(environment, attribute, rank)


@pass_environment
def _sort(
    environment: Environment,
    items: Any,
    reverse: bool = False,
    case_sensitive: bool = False,
    attribute: Any = None,
) -> list[Any]:
    return sorted(items, key=_ranking(environment, case_sensitive, attribute), reverse=reverse)


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    @pass_environment
    def run(
        environment: Environment, items: Any, case_sensitive: bool = False, attribute: Any = None
    ) -> Any:
        nothing = environment.undefined("the list is empty")
        return pick(items, key=_ranking(environment, case_sensitive, attribute), default=nothing)

    return run


@pass_environment
def _join(environment: Environment, items: Any, d: str = "", attribute: Any = None) -> str:
    parts = list(map(format_value, _picked(environment, items, attribute)))
    spend(len(d) * len(parts))
    return d.join(parts)


def _tojson(value: Any, indent: int = 0) -> str:
    check_count(indent * 1000)
    return jsondata.dumps(materialize(value), indent=indent)


def _fromjson(text: Any) -> Any:
    spend(len(text := format_value(text)))
    try:
        return jsondata.loads(text)
    except jsondata.DecodeError as error:
        raise ExpressionError(f"`fromjson` was given text that is not JSON: {error}") from error


def _b64encode(value: Any) -> str:
    return b64encode(format_value(value).encode()).decode()


def _b64decode(text: Any) -> str:
    """Takes either alphabet, with or without line breaks and padding."""
    packed = "".join(format_value(text).split()).rstrip("=")
    try:
        return b64decode(packed + "=" * (-len(packed) % 4), b"-_", validate=True).decode()
    except ValueError:
        raise ExpressionError("`b64decode` was not given the base64 of UTF-8 text") from None


FILTERS: dict[str, Callable[..., Any]] = {
    "table": table,
    "line": line,
    "money": money,
    "date": date,
    "truncate": truncate,
    "round": _round,
    "int": _converter(int),
    "float": _converter(float),
    "abs": lambda value: abs(as_number(value)),
    "sum": _sum,
    "sort": _sort,
    "min": _extreme(min),
    "max": _extreme(max),
    "join": _join,
    "string": format_value,
    "tojson": _tojson,
    "fromjson": _fromjson,
    "b64encode": _b64encode,
    "b64decode": _b64decode,
}
