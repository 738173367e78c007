"""Arithmetic on exact fractions. The expression is parsed as Python, and never run."""

import ast
import decimal
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from reach_manifest.actions.function import all_arguments
from reach_manifest.core import jsondata
from reach_manifest.core.result import Answer, Failure, caveat
from reach_manifest.runtime.context import CallContext

_MOST_CHARS = 10_000
_MOST_DIGITS = 1_000  # of any numerator or denominator on the way
_MOST_POWER_DIGITS = 20_000  # past this, a power is worked out to `_WORKING` digits
_MOST_POWERS = 200
_SHOWN = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_UP)
_WORKING = decimal.Context(prec=60, Emax=_MOST_DIGITS, Emin=-_MOST_DIGITS)
_WORKING.traps[decimal.Underflow] = True
_NOISE = Fraction(1, 10**55)  # the last few of those digits

_SPELLINGS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**"})
_FULL_WIDTH = re.compile("[\uff01-\uff5e]")
_RAISED = re.compile("⁻?[⁰¹²³⁴-⁹]+")
_NUMBER = re.compile(r"(?<![\w.])(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.])")
# In `max(1,200)` the comma may part two numbers or group one, and in `5% - 1` so with the sign.
_UNCLEAR = {
    r"(?<![\d.])[1-9]\d{0,2},\d{3}(?!\d)": "Write no commas in numbers, and a space after others.",
    r"%(?!\s*[\d(.])|\d%\s": "`%` is the remainder. Write 15% as 0.15.",
    r"(?<![\d.])(19|20)\d\d([-/])[01]\d\2[0-3]\d(?![\d.])": "It cannot calculate with dates.",
    r"#": "Leave out comments.",
}
_HELP = "Use only numbers, + - * / // % ** ( ) and round, floor, ceil, abs, min, max, sqrt."


async def run(context: CallContext) -> Answer:
    work = _Calculation(str(all_arguments(context)["expression"]))
    try:
        value = work.result()
    except ZeroDivisionError:
        raise _refusal("It divides by zero.") from None
    except (decimal.Overflow, decimal.Underflow, OverflowError):
        raise _refusal(f"A number in it would have more than {_MOST_DIGITS:,} digits.") from None
    except decimal.InvalidOperation:
        raise _refusal("It has no real value, like the root of a negative number.") from None
    except (SyntaxError, ValueError):
        raise _refusal(f"It is not an arithmetic expression. {_HELP}") from None
    except (RecursionError, MemoryError):
        raise _refusal("It has too many steps. Calculate it in parts.") from None
    number = _as_decimal(value) if work.is_exact else None
    if number is not None:
        return Answer(data=jsondata.loads(f"{number:f}"))
    number = _SHOWN.divide(value.numerator, value.denominator).normalize(_SHOWN)
    note = f"Rounded, to at most {_SHOWN.prec} significant digits."
    return Answer(data=jsondata.loads(f"{number:f}"), notes=(caveat(note),))


class _Calculation:
    def __init__(self, expression: str) -> None:
        if len(expression) > _MOST_CHARS:
            raise _refusal(f"It is longer than {_MOST_CHARS:,} characters. Calculate it in parts.")
        text = _RAISED.sub(lambda found: f"**{_plain(found)} ", _FULL_WIDTH.sub(_plain, expression))
        self._text = " ".join(text.translate(_SPELLINGS).split()).removesuffix("=")
        self._powers = 0
        self.is_exact = True

    def result(self) -> Fraction:
        for pattern, advice in _UNCLEAR.items():
            if re.search(pattern, self._text):
                raise _refusal(advice)
        if re.search(r"""['"]""", self._text):
            raise SyntaxError
        # Quoted, a number keeps its digits: Python would read 0.1 as a float.
        return self._value(ast.parse(_NUMBER.sub(r"'\g<0>'", self._text), mode="eval").body)

    def _value(self, node: ast.expr) -> Fraction:
        # A long sum leans left, so that side is walked in a loop.
        steps = []
        while isinstance(node, ast.BinOp):
            steps.append(node)
            node = node.left
        value = _bounded(self._operand(node))
        for step in reversed(steps):
            if (apply := (_OPERATORS | {ast.Pow: self._power}).get(type(step.op))) is None:
                raise SyntaxError
            value = self._settled(_bounded(Fraction(apply(value, self._value(step.right)))))
        return value

    def _settled(self, value: Fraction) -> Fraction:
        """Without the noise of a rounded root, which would make `ceil(sqrt(2) ** 2)` three."""
        if self.is_exact:
            return value
        short = Fraction(_SHOWN.divide(value.numerator, value.denominator))
        return short if abs(value - short) <= abs(value) * _NOISE else value

    def _operand(self, node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=str(digits)) if node.end_col_offset == (
                node.col_offset + len(digits) + 2  # else Python has joined two, as in `1 000`
            ):
                if abs(Decimal(digits).adjusted()) > _MOST_DIGITS:
                    raise OverflowError
                return Fraction(Decimal(digits))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if (function := (_FUNCTIONS | {"sqrt": self._root}).get(name)) is None:
                    raise _refusal(f"There is no function `{name}`. {_HELP}")
                try:
                    return Fraction(function(*map(self._value, args)))
                except TypeError:
                    raise _refusal(f"`{name}` does not take these arguments.") from None
            case ast.Name(id=name):
                raise _refusal(f"`{name}` is not a number. {_HELP}")
        raise SyntaxError

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        self._powers += 1
        if self._powers > _MOST_POWERS:
            raise _refusal(f"It has over {_MOST_POWERS} powers and roots. Calculate it in parts.")
        is_cheap = exponent.denominator == 1 and _digits(base) * abs(exponent) <= _MOST_POWER_DIGITS
        if is_cheap and _digits(exact := base**exponent.numerator) <= _MOST_DIGITS:
            return exact
        if base == 0 and exponent < 0:
            raise ZeroDivisionError
        context = _WORKING.copy()
        near = context.power(*(context.divide(*n.as_integer_ratio()) for n in (base, exponent)))
        # A root that comes out even, such as that of 2.25, is exact after all.
        short = Fraction(_SHOWN.plus(near))
        is_root = exponent.numerator == 1 and exponent.denominator < 10
        if is_root and short ** (1 / exponent) == base:
            return short
        self.is_exact = False
        return Fraction(near)

    def _root(self, value: Fraction) -> Fraction:
        return self._power(value, Fraction(1, 2))


def _plain(found: re.Match[str]) -> str:
    """Not for the whole text, where it would turn 2⁴ into 24."""
    return unicodedata.normalize("NFKC", found[0])


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on an invoice."""
    if places.denominator != 1 or abs(places) > _MOST_DIGITS:
        raise TypeError
    scale = Fraction(10) ** places.numerator
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction | int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Fraction | int]] = {
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "abs": abs,
    "min": lambda first, *rest: min((first, *rest)),
    "max": lambda first, *rest: max((first, *rest)),
}


def _digits(value: Fraction) -> Fraction:
    return Fraction(math.log10(max(abs(value.numerator), value.denominator)))


def _bounded(value: Fraction) -> Fraction:
    if _digits(value) > _MOST_DIGITS:
        raise OverflowError
    return value


def _as_decimal(value: Fraction) -> Decimal | None:
    """All of its digits, unless they never end."""
    context = decimal.Context(prec=5 * _MOST_DIGITS)
    number = context.divide(value.numerator, value.denominator)
    return None if context.flags[decimal.Inexact] else number


def _refusal(reason: str) -> Failure:
    return Failure("invalid_arguments", f"expression: {reason}")
