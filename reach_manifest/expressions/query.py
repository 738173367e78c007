"""JMESPath, for a manifest's `select` and for a model's own queries.

Many APIs send money as text, such as "69.58". Plain JMESPath would order that as a word and refuse
to add it up. Here it is compared, sorted and added as the number that it is, with all its digits.
Likewise, a timestamp is compared as the moment that it names, in whatever time zone.

A model's query is also metered, and is refused where JMESPath would quietly match nothing.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Context, Decimal, Inexact, localcontext
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock
from reach_manifest.core.text import echo, first_few
from reach_manifest.expressions import ExpressionError, Meter

Node = dict[str, Any]  # of a parsed expression

_EXACT_ARITHMETIC = Context(prec=4 * jsondata.MOST_DIGITS, traps=[Inexact])
_DECIMAL = re.compile(r"[-+]?[0-9]{1,500}(?:\.[0-9]{1,500})?")
# A decimal, or an amount with no single way to read it, such as "$69.58", "1,234.50" or "12,5".
_AMOUNT = re.compile(
    r"[-+]?(?:[$€£¥￥] ?|[A-Z]{3} )?-?[0-9]"
    r"(?:[0-9,]{0,40}(?:\.[0-9]{1,40})?|[0-9. ]{0,40},[0-9]{1,9})"
    r"(?: ?[%$€£¥元]| [A-Z]{3})?"
)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}")
_PERIOD = re.compile(r"[0-9]{4}(?:-[0-9]{2}){0,2}")  # a year, a month or a day
_TIMESTAMP = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:")
# A date whose year is not first, such as "31/12/2026", "Thu, 31 Dec 2026" or "Dec 31, 2026".
_YEAR_LAST = re.compile(
    r"(?:[0-9]{1,2}([-/.])[0-9]{1,2}\1|(?:\w{3}, )?[0-9]{1,2} [A-Z][a-z]{2,8} "
    r"|[A-Z][a-z]{2,8} [0-9]{1,2}, )(?:19|20)[0-9]{2}(?: [0-9]{1,2}:.*)?"
)

# The only nodes whose result can be larger than the data that they were given.
_COPYING = ("multi_select_list", "multi_select_dict")
_TAKE_REFERENCES = ("map", "sort_by", "min_by", "max_by")
_OVER_A_LIST = ("projection", "filter_projection", "flatten")  # which is their first child
_MIRRORED = {"lt": "gt", "gt": "lt", "lte": "gte", "gte": "lte"}


def select(expression: str, data: Any, *, trusted: bool = True) -> Any:
    """What an expression picks from the data. A model's is not `trusted`."""
    try:
        if trusted:
            return _manifest_interpreter().visit(_parsed(expression), data)
        return _ModelInterpreter().run(_parsed(expression), data)
    except jmespath.exceptions.JMESPathTypeError as error:
        # Its own message prints the whole value, however large.
        wanted = " or ".join(error.expected_types)
        raise ExpressionError(f"{error.function_name}() takes {wanted}") from error
    except ArithmeticError as error:
        raise ExpressionError("a number is too large to work with exactly") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise ExpressionError(str(error).rstrip("^ \n")) from error


@lru_cache(maxsize=1024)
def _parsed(expression: str) -> Any:
    root = jmespath.compile(expression).parsed
    _check_references(root, None)
    return root


def _check_references(node: Any, function: str | None) -> None:
    """Refuse `&field` where no function uses it up: JMESPath would give it as a result."""
    if not isinstance(node, dict):  # a slice's bounds
        return
    if node["type"] == "expref" and function not in _TAKE_REFERENCES:
        raise ExpressionError(f"`&` belongs only in {', '.join(_TAKE_REFERENCES)}")
    for child in node["children"]:
        _check_references(child, node["value"] if node["type"] == "function_expression" else None)


@lru_cache(maxsize=1)
def _manifest_interpreter() -> TreeInterpreter:
    return _Interpreter(Options(custom_functions=_Functions()))


class _Interpreter(TreeInterpreter):
    """JMESPath that compares decimal strings and timestamps by their value, and slices text."""

    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = (self.visit(child, value) for child in node["children"])
        return self._compare(node, left, right)

    def _compare(self, node: Node, left: Any, right: Any) -> Any:
        if node["value"] in ("eq", "ne"):
            return _equal(left, right) == (node["value"] == "eq")
        if not (_has_order(left) and _has_order(right)):
            return None
        # Against a word that the query itself gives, even a name that is all digits is a word.
        is_literal = node["children"][1]["type"] == "literal"
        if is_literal and _is_word(right) and isinstance(left, str):
            return self.COMPARATOR_FUNC[node["value"]](*_text_keys([left, right]))
        return self.COMPARATOR_FUNC[node["value"]](*_sort_keys([left, right]))

    def visit_slice(self, node: Any, value: Any) -> Any:
        return value[slice(*node["children"])] if isinstance(value, list | str) else None

    def visit_projection(self, node: Any, value: Any) -> Any:
        source, each = node["children"]
        base = self.visit(source, value)
        if isinstance(base, str) and _is_slice(source):
            return self.visit(each, base)
        if not isinstance(base, list):
            return None
        return [found for item in base if (found := self.visit(each, item)) is not None]


class _ModelInterpreter(_Interpreter):
    """For one query of a model's.

    It pays for each value that is put into a new list or object, since `[@, @] | [@, @]` doubles.
    And it watches for a step that suits none of the values it meets, such as a misspelled field
    or value, whose count or sum would otherwise be a plausible 0.
    """

    def __init__(self) -> None:
        self._meter = Meter(Clock())
        super().__init__(Options(custom_functions=_MeteredFunctions(self._meter)))
        self._copied: set[int] = set()
        self._lists: set[int] = set()  # the nodes whose result is gone through as a list
        self._suited: set[int] = set()
        self._unsuited: dict[int, tuple[str, Any]] = {}  # what a node wanted, and first met

    def run(self, root: Node, data: Any) -> Any:
        try:
            return self.visit(root, data)
        finally:  # a step that suits nothing is also the cause of any error after it
            for key, (wanted, met) in self._unsuited.items():
                if key not in self._suited:
                    raise ExpressionError(f"it looks for {wanted}, where there is {_kind_of(met)}")

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        kind, given = node["type"], args[0]
        if kind == "field":
            self._watch(id(node), node["value"], given)
        elif kind in ("index", "slice"):
            self._watch(id(node), None, [] if kind == "slice" and type(given) is str else given)
        elif kind in _OVER_A_LIST and not _is_slice(node["children"][0]):
            self._lists.add(id(node["children"][0]))
        elif kind in _COPYING:
            self._copied.update(map(id, node["children"]))
        value = super().visit(node, given)
        if id(node) in self._lists:
            self._watch(-id(node), None, value)
        is_copy = id(node) in self._copied or kind == "literal"
        self._meter.spend(len(jsondata.encode(value)) if is_copy else 0)
        return value

    def _watch(self, key: int, field: str | None, met: Any) -> None:
        """Note whether a value suits a step that wants this field, or else a list."""
        if key in self._suited or met is None:
            return
        if isinstance(met, list) if field is None else isinstance(met, dict) and field in met:
            self._suited.add(key)
        elif key not in self._unsuited:
            self._unsuited[key] = "a list" if field is None else f"a field `{echo(field, 60)}`", met

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        arguments = [self.visit(child, value) for child in node["children"]]
        match node["value"], arguments:
            case "contains", [list(items), wanted]:
                for item in items:
                    self._watch_equality(node, item, wanted)
        return self._functions.call_function(node["value"], arguments)  # type: ignore[attr-defined]

    def _compare(self, node: Node, left: Any, right: Any) -> Any:
        if isinstance(left, str) and isinstance(right, str) and left != right:
            _refuse_unclear(node["value"], left, right)
        if node["value"] in ("eq", "ne"):
            self._watch_equality(node, left, right)
        return super()._compare(node, left, right)

    def _watch_equality(self, node: Node, left: Any, right: Any) -> None:
        """Note whether a test of equality ever holds, or only fails by how it is written."""
        if id(node) in self._suited:
            return
        if _equal(left, right):
            self._suited.add(id(node))
        elif id(node) not in self._unsuited and _is_near_miss(left, right):
            self._unsuited[id(node)] = _kind_of(right), left


class _Functions(Functions):
    """JMESPath's functions on numbers, for decimal strings too, and in decimal arithmetic."""

    def _get_allowed_pytypes(self, types: Any) -> Any:
        """JMESPath checks types by class name, and so would not take `19.90` for a number."""
        allowed, of_items = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        return _with_exact(allowed), list(map(_with_exact, of_items))

    def _convert_to_jmespath_type(self, pyobject: str) -> Any:
        name = "float" if pyobject == jsondata.Exact.__name__ else pyobject
        return super()._convert_to_jmespath_type(name)  # type: ignore[misc]

    @signature({"types": ["array"]})
    def _func_sum(self, values: list[Any]) -> float:
        return jsondata.from_decimal(_total(values))

    @signature({"types": ["array"]})
    def _func_avg(self, values: list[Any]) -> float | None:
        if not values:
            return None
        with localcontext(Context()) as arithmetic:
            mean = _total(values) / len(values)
        return float(mean) if arithmetic.flags[Inexact] else jsondata.from_decimal(mean)

    @signature({"types": []})
    def _func_to_number(self, value: Any) -> Any:
        if isinstance(value, str) and (number := _as_decimal(value)) is not None:
            return jsondata.from_decimal(number)
        if isinstance(value, str) and not _is_word(value):  # as null, it would drop out of a sum
            raise ExpressionError(f"{_kind_of(value)} is no plain number")
        if _is_number(value):
            return value
        return super()._func_to_number(value)  # type: ignore[misc]

    @signature({"types": ["array", "string"]}, {"types": []})
    def _func_contains(self, subject: Any, wanted: Any) -> bool:
        if isinstance(subject, str):
            return wanted in subject
        return any(_equal(item, wanted) for item in subject)

    @signature({"types": ["array"]})
    def _func_sort(self, values: list[Any]) -> list[Any]:
        return _ordered(values, values)

    @signature({"types": ["array"]})
    def _func_min(self, values: list[Any]) -> Any:
        return _pick(min, values, values)

    @signature({"types": ["array"]})
    def _func_max(self, values: list[Any]) -> Any:
        return _pick(max, values, values)

    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_sort_by(self, rows: list[Any], key: Any) -> list[Any]:
        return _ordered(rows, _each(key, rows))

    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_min_by(self, rows: list[Any], key: Any) -> Any:
        return _pick(min, rows, _each(key, rows))

    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_max_by(self, rows: list[Any], key: Any) -> Any:
        return _pick(max, rows, _each(key, rows))


class _MeteredFunctions(_Functions):
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        match function_name, resolved_args:
            case "join", [str(glue), list(parts)]:
                self._meter.spend(len(glue) * len(parts))
            case "to_string", [value] if not isinstance(value, str):
                self._meter.spend(len(text := jsondata.dumps(value)))
                return text
        return super().call_function(function_name, resolved_args)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _has_order(value: Any) -> bool:
    return isinstance(value, str) or _is_number(value)


def _as_decimal(value: Any) -> Decimal | None:
    """The exact value of a number or of a decimal string."""
    if isinstance(value, str):
        return Decimal(value) if _DECIMAL.fullmatch(value) else None
    return Decimal(repr(value)) if _is_number(value) else None


def _equal(left: Any, right: Any) -> bool:
    """As in JMESPath, except that a number also equals a decimal string of the same value.

    And two timestamps are equal when they name the same moment.
    """
    if _is_number(left) or _is_number(right):
        return _as_decimal(left) == _as_decimal(right)
    first, second = _as_moments([left, right]) or (left, right)
    return bool(first == second)


def _is_near_miss(left: Any, right: Any) -> bool:
    """Whether unequal values differ only in case or in quotes, or are a whole and a plain value."""
    is_whole = [isinstance(value, list | dict) for value in (left, right)]
    if any(is_whole):
        return not all(is_whole) and left is not None and right is not None
    return jsondata.as_text(left).casefold() == jsondata.as_text(right).casefold()


def _refuse_unclear(comparator: str, left: str, right: str) -> None:
    """Refuse to compare two different texts where their meaning and their spelling disagree."""
    if comparator in ("eq", "ne") and "." in left + right:
        number = _as_decimal(left)
        if number is not None and number == _as_decimal(right):
            raise ExpressionError(
                f"'{left}' and '{right}' are one number but two texts. Compare with the number "
                f"`{number}`, or look for the text with contains(['{right}'], field)"
            )
    if len(left) < len(right):
        left, right, comparator = right, left, _MIRRORED.get(comparator, comparator)
    # As text, noon on a day is neither `==` nor `<=` that day, and is `>` it.
    is_within = _PERIOD.fullmatch(right) and _DATE.match(left) and left.startswith(right)
    if is_within and comparator not in ("gte", "lt"):
        raise ExpressionError(
            f"'{echo(left, 40)}' lies within '{right}'. Compare with a day, month or year by >= "
            f"and < alone, or use starts_with(field, '{right}')"
        )


def _as_moments(values: Sequence[Any]) -> list[datetime] | None:
    """The values as times, if all are timestamps. Beside one with no zone, zones are ignored."""
    if all(isinstance(value, str) and _TIMESTAMP.match(value) for value in values):
        with suppress(ValueError):
            moments = [*map(datetime.fromisoformat, values)]
            if all(moment.tzinfo for moment in moments):
                return moments
            return [moment.replace(tzinfo=None) for moment in moments]
    return None


def _total(values: Sequence[Any]) -> Decimal:
    total = Decimal()
    for value in values:
        if (number := _as_decimal(value)) is None:
            raise ExpressionError(f"only numbers can be added up, and not {_kind_of(value)}")
        total = _EXACT_ARITHMETIC.add(total, number)
    return total


def _sort_keys(values: Sequence[Any]) -> Sequence[Any]:
    """What puts the values in order: all as numbers, or all as words. A mix is refused."""
    numbers = [*map(_as_decimal, values)]
    others = [value for value, number in zip(values, numbers, strict=True) if number is None]
    if not others:
        return numbers
    if not_text := [value for value in values if not isinstance(value, str)]:
        odd = next((value for value in not_text if not _is_number(value)), others[0])
        raise ExpressionError(f"{_kind_of(odd)} cannot be put in order with the other values")
    # A few names may be digits, and a date may be compared with its year.
    if sum(map(_is_word, others)) > len(values) / 2 or all(map(_DATE.match, others)):
        return _text_keys(values)
    raise ExpressionError(f"{_kind_of(others[0])} is no plain number, so it cannot be put in order")


def _text_keys(texts: Sequence[str]) -> Sequence[Any]:
    """What puts texts in order: the moments that they name, or else their spelling."""
    dates = [*filter(_YEAR_LAST.fullmatch, texts)]
    if dates and len(dates) >= len(texts) / 2:  # a few titles may be dates
        raise ExpressionError(f"{_kind_of(dates[0])} is no ISO date, so it cannot be put in order")
    return _as_moments(texts) or texts


def _is_word(value: Any) -> bool:
    """Whether a value is text that does not look like an amount."""
    return isinstance(value, str) and not (_AMOUNT.fullmatch(value) or _DECIMAL.fullmatch(value))


def _each(key: Any, rows: list[Any]) -> list[Any]:
    """The value of an expression reference, such as `&amount`, for each row."""
    return [key.visit(key.expression, row) for row in rows]


def _ordered(rows: list[Any], values: list[Any]) -> list[Any]:
    keys = _sort_keys(values)
    return [rows[n] for n in sorted(range(len(rows)), key=keys.__getitem__)]


def _pick(extreme: Any, rows: list[Any], values: list[Any]) -> Any:
    """The row whose value is the `min` or the `max`."""
    keys = _sort_keys(values)
    return rows[extreme(range(len(rows)), key=keys.__getitem__)] if rows else None


def _is_slice(node: Node) -> bool:
    return bool(node["type"] == "index_expression" and node["children"][-1]["type"] == "slice")


def _with_exact(names: Any) -> Any:
    return [*names, jsondata.Exact.__name__] if "float" in names else names


def _kind_of(value: Any) -> str:
    """A value in a few words, for a message."""
    if isinstance(value, dict) and value:
        return f"an object with {first_few([echo(key, 40) for key in value], 30)}"
    if isinstance(value, list):
        return "a list (write `list[].field` for a field of each row)"
    if isinstance(value, str):
        return f"the text '{echo(value, 40)}'"
    return echo(jsondata.dumps(value), 40)
