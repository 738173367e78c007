"""JMESPath: a manifest's `select`, and a model's own query, which is metered."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from reach_manifest.core import jsondata
from reach_manifest.core.config import Clock
from reach_manifest.expressions import ExpressionError, Meter

_EXACT = jsondata.Exact.__name__
# The only nodes whose result can be larger than the data that they were given.
_COPYING = ("multi_select_list", "multi_select_dict")


class _Functions(Functions):
    """JMESPath checks types by class name, and so would refuse to add or sort `19.90`."""

    def _get_allowed_pytypes(self, types: Any) -> Any:
        allowed, of_items = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        return _with_exact(allowed), list(map(_with_exact, of_items))

    def _convert_to_jmespath_type(self, pyobject: str) -> Any:
        name = "float" if pyobject == _EXACT else pyobject
        return super()._convert_to_jmespath_type(name)  # type: ignore[misc]

    @signature({"types": ["array-number"]})
    def _func_sum(self, numbers: list[float]) -> float:
        """In decimal, as a template adds: 0.1 and 0.2 make 0.3."""
        total = sum(Decimal(repr(number)) for number in numbers)
        return int(total) if all(type(number) is int for number in numbers) else float(total)


def _with_exact(names: Any) -> Any:
    return [*names, _EXACT] if "float" in names else names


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


class _MeteredInterpreter(TreeInterpreter):
    """Pays for each value that is put into a new list or object: `[@, @] | [@, @]` doubles."""

    def __init__(self) -> None:
        self._meter = Meter(Clock())
        super().__init__(Options(custom_functions=_MeteredFunctions(self._meter)))
        self._copied: set[int] = set()

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if node["type"] in _COPYING:
            self._copied.update(map(id, node["children"]))
        value = super().visit(node, *args, **kwargs)
        is_copy = id(node) in self._copied or node["type"] == "literal"
        self._meter.spend(len(jsondata.encode(value)) if is_copy else 0)
        return value


@lru_cache(maxsize=1)
def _interpreter() -> TreeInterpreter:
    return TreeInterpreter(Options(custom_functions=_Functions()))


@lru_cache(maxsize=1024)
def _parsed(expression: str) -> Any:
    return jmespath.compile(expression).parsed


def select(expression: str, data: Any, *, trusted: bool = True) -> Any:
    try:
        interpreter = _interpreter() if trusted else _MeteredInterpreter()
        return interpreter.visit(_parsed(expression), data)
    except jmespath.exceptions.JMESPathTypeError as error:
        # Its own message prints the whole value, however large.
        wanted = " or ".join(error.expected_types)
        raise ExpressionError(f"{error.function_name}() takes {wanted}") from error
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ExpressionError(str(error).rstrip("^ \n")) from error
