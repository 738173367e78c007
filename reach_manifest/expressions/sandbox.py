"""The Jinja environment in which templates are compiled, run and analysed.

It is immutable, metered, and at home with JSON data.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar

from jinja2 import Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from reach_manifest.core.config import NO_EXTENSIONS, Extensions
from reach_manifest.core.diagnostics import did_you_mean
from reach_manifest.core.result import Unparsed
from reach_manifest.expressions import (
    METER,
    Analysis,
    ExpressionError,
    Meter,
    NotData,
    Problem,
    check_count,
    spend,
    ticking,
)
from reach_manifest.expressions.filters import (
    ARITHMETIC,
    FILTERS,
    Missing,
    calculate,
    check_format,
    compare,
    format_value,
    materialize,
)


def _join_text(*parts: Any) -> Any:
    for part in parts:
        if isinstance(part, Missing):
            return part
    return "".join(map(format_value, parts))


def _hang(value: Any) -> Any:
    """In a summary's loop, a value's further lines are marked, or they could pass for rows."""
    if isinstance(value, str) and "\n" in value and METER.get().limit is not None:
        return value.replace("\n", "\n  > ")
    return value


def _read_variables(text: str) -> str:
    return METER.get().read_variables(text)


# What `Rewriter` calls. They are filters, the cheapest call, under names that no one can type.
HOOKS: dict[str, Callable[..., Any]] = {
    ":compare": compare,
    ":hang": _hang,
    ":join": _join_text,
    ":loop": ticking,
    ":variables": _read_variables,
}


def _hook(name: str, first: nodes.Expr, *rest: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(first, name, list(rest), [], None, None, lineno=first.lineno)


def _is_value(node: nodes.Expr) -> bool:
    """Whether any line breaks in what this prints come from the data, and not from the author."""
    if isinstance(node, nodes.Filter):
        return node.name not in (":hang", "table", "join", "indent", "wordwrap", "tojson")
    if isinstance(node, nodes.Call):
        return isinstance(node.node, nodes.Getattr)  # a method, not a macro
    literals = [node] if isinstance(node, nodes.Const) else node.find_all(nodes.Const)
    has_own_breaks = any("\n" in str(literal.value) for literal in literals)
    return not (isinstance(node, nodes.TemplateData) or has_own_breaks)


class Rewriter(NodeTransformer):
    def visit_For(self, node: nodes.For) -> nodes.Node:
        for output in node.find_all(nodes.Output):
            output.nodes = [_hook(":hang", n) if _is_value(n) else n for n in output.nodes]
        self.generic_visit(node)
        node.iter = _hook(":loop", node.iter)  # type: ignore[arg-type]
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        chain = (nodes.Tuple([nodes.Const(link.op), link.expr], "load") for link in node.ops)
        return _hook(":compare", node.expr, *chain)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _hook(":join", *node.nodes)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.Getattr):
            node.node = _hook(":method", node.node.node, nodes.Const(node.node.attr))
        return node

    def visit_Const(self, node: nodes.Const | nodes.TemplateData) -> nodes.Node:
        """Variables are read in the author's literal text alone, so no value is ever expanded."""
        text = node.value if isinstance(node, nodes.Const) else node.data
        if isinstance(text, str) and "${" in text:
            return _hook(":variables", nodes.Const(text, lineno=node.lineno))
        return node

    visit_TemplateData = visit_Const


# Made for HTML, for Python's own spelling, or different on every run.
_DROPPED = ("pprint", "random", "urlize", "xmlattr", "lipsum", "expandtabs", "translate")
_TAKE_MISSING = ("default", "d", "line")
_TAKE_LISTS = (
    *("length", "count", "list", "first", "last", "map", "select", "reject", "selectattr", "sum"),
    *("rejectattr", "sort", "min", "max", "join", "table", "unique", "groupby", "batch", "items"),
)
# Jinja would spell these filters' input as Python does, and a null would become "None".
_TAKE_TEXT = ("upper", "lower", "capitalize", "title", "trim", "replace", "center", "striptags")


def _check_counts(text: Any, *counts: Any, **named: Any) -> None:
    for count in (*counts, *named.values()):
        check_count(count)


def _check_indent(text: Any, width: Any = 4, *_: Any, **__: Any) -> None:
    check_count(width)
    spend((len(width) if isinstance(width, str) else abs(width)) * (str(text).count("\n") + 1))


def _check_replace(text: Any, old: Any, new: Any, *_: Any, **__: Any) -> None:
    spend(str(text).count(str(old)) * len(str(new)))


def _check_wrap(text: str, width: int = 79, _: Any = 0, wrapstring: str = "", **__: Any) -> None:
    spend(len(text) * (100 + len(wrapstring)))  # wrapping is slow, and cannot be interrupted


# Filters and methods whose result can dwarf their input are checked before they run.
_GROWTH_CHECKS: dict[str, Callable[..., None]] = {
    "format": check_format,
    "format_map": check_format,
    "indent": _check_indent,
    "replace": _check_replace,
    "wordwrap": _check_wrap,
}
_GROWTH_CHECKS |= dict.fromkeys(
    ("center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice"), _check_counts
)


def _paid(result: Any) -> Any:
    if isinstance(result, Iterator):
        return list(ticking(result))  # so that `select` has a length, and is false when empty
    spend(len(result) if isinstance(result, str | list) else 1)
    return result


def _metered(name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(run, "jinja_pass_arg"))  # Jinja puts its context before the value
    check = _GROWTH_CHECKS.get(name)

    @wraps(run)
    def metered(*args: Any, **named: Any) -> Any:
        if isinstance(args[first], Missing) and name not in _TAKE_MISSING:
            return args[first]
        if name in _TAKE_LISTS and isinstance(args[first], Unparsed):
            raise NotData
        if name in _TAKE_TEXT:
            args = (*args[:first], format_value(args[first]), *args[first + 1 :])
        if check:
            check(*args[first:], **named)
        result = run(*args, **named)
        return result if result is args[first] else _paid(result)

    return metered


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ARITHMETIC)

    def __init__(self, extra_filters: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__(
            undefined=Missing,
            # Asking for the context stops Jinja from computing constants while it compiles.
            finalize=pass_context(lambda _, value: format_value(value)),
            optimized=False,
            keep_trailing_newline=True,
        )
        self.binop_table = {symbol: partial(calculate, symbol) for symbol in ARITHMETIC}
        filters = self.filters | FILTERS
        self.filters = {n: _metered(n, run) for n, run in filters.items() if n not in _DROPPED}
        self.filters |= {name: _metered("", run) for name, run in extra_filters.items()}
        # Jinja knows no `null`, and would take it for a missing name.
        self.globals = {n: v for n, v in self.globals.items() if n not in _DROPPED} | {"null": None}
        # `selectattr("age", "gt", 30)` agrees with `age > 30`.
        self.tests |= {test: _test(operator) for test, operator in _TEST_OPERATORS.items()}

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A field, and never a method: `data.items` is the field or it is missing."""
        if type(obj) is dict or isinstance(obj, Mapping):
            return obj[argument] if argument in obj else Missing(name=argument)
        if isinstance(obj, Missing):
            return obj
        if isinstance(obj, Unparsed):
            raise NotData
        found = super().getitem(obj, argument)
        return Missing(name=argument) if callable(found) else found

    getattr = getitem  # type: ignore[assignment]

    def method(self, obj: Any, name: str) -> Any:
        """What `obj.name(…)` calls."""
        if isinstance(obj, Missing) or obj is None:
            return lambda *_, **__: Missing(name=name) if obj is None else obj
        if name == "join" and isinstance(obj, str):
            return lambda items: FILTERS["join"](self, items, obj)
        found = super().getattr(obj, name)
        if name in _DROPPED or isinstance(found, Undefined):
            raise ExpressionError(f"`{name}()` cannot be called here")
        check = _GROWTH_CHECKS.get(name) if isinstance(obj, str | bytes | int) else None

        def run(*args: Any, **named: Any) -> Any:
            if check:
                check(obj, *args, **named)
            return _paid(found(*args, **named))

        return run if self.is_safe_callable(found) else found

    def call(self, context: Any, function: Any, /, *args: Any, **named: Any) -> Any:
        spend()
        return super().call(context, function, *args, **named)

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        """Join what a macro or a block has printed."""
        parts = list(parts)
        spend(sum(map(len, parts)))
        return "".join(parts)


_TEST_OPERATORS = {
    test: operator
    for operator, tests in {
        "eq": "eq == equalto",
        "ne": "ne !=",
        "lt": "lt < lessthan",
        "lteq": "le <=",
        "gt": "gt > greaterthan",
        "gteq": "ge >=",
        "in": "in",
    }.items()
    for test in tests.split()
}


def _test(operator: str) -> Any:
    return lambda left, right: compare(left, (operator, right))


def sandbox(extensions: Extensions = NO_EXTENSIONS) -> Sandbox:
    """The environment with a program's own filters. Those that add none share one."""
    return _sandbox(extensions if extensions.filters else NO_EXTENSIONS)


@lru_cache(maxsize=64)
def _sandbox(extensions: Extensions) -> Sandbox:
    environment = Sandbox(extensions.filters)
    environment.filters |= HOOKS | {":method": environment.method}
    return environment


T = TypeVar("T")
_RESULT = "result"


def compute(source: str, scope: Mapping[str, Any], meter: Meter) -> Any:
    """The value of a lone expression, or else the template's text."""

    def run() -> Any:
        if (template := _lone_expression(source, sandbox(meter.extensions))) is None:
            return _text(_template(source, sandbox(meter.extensions)), scope, meter)
        context = _context(template, scope)
        list(template.root_render_func(context))
        return materialize(context.vars[_RESULT])

    return _guarded(run, meter)


def render(source: str, scope: Mapping[str, Any], meter: Meter) -> str:
    return _guarded(
        lambda: _text(_template(source, sandbox(meter.extensions)), scope, meter), meter
    )


def _text(template: Template, scope: Mapping[str, Any], meter: Meter) -> str:
    parts, length, limit = [], 0, meter.room
    for part in template.root_render_func(_context(template, scope)):
        parts.append(part)
        if (length := length + len(part)) > limit:
            break
    meter.spend(length if length > meter.limits.template_size else 0)
    return "".join(parts)


def _context(template: Template, scope: Mapping[str, Any]) -> Context:
    # `Template.render` would merge the same names through a ChainMap, at five times the cost.
    environment = template.environment
    return Context(environment, {**environment.globals, **scope}, None, template.blocks)


def _guarded(run: Callable[[], T], meter: Meter) -> T:
    token = METER.set(meter)
    try:
        return run()
    except ExpressionError:
        raise
    except TemplateSyntaxError as error:
        raise ExpressionError(f"line {error.lineno}: {error.message}") from error
    except RecursionError as error:
        raise ExpressionError("it nests or calls itself too deeply") from error
    except ArithmeticError as error:
        cause = "division by zero" if isinstance(error, ZeroDivisionError) else "a number too large"
        raise ExpressionError(cause) from error
    except Exception as error:  # a filter or a method can raise anything
        raise ExpressionError(str(error) or type(error).__name__) from error
    finally:
        METER.reset(token)


@lru_cache(maxsize=4096)
def _template(source: str, environment: Sandbox) -> Template:
    return _compiled(environment.parse(source), environment)


@lru_cache(maxsize=4096)
def _lone_expression(source: str, environment: Sandbox) -> Template | None:
    # A YAML block ends in a newline that its author did not mean as text.
    match environment.parse(source.removesuffix("\n")).body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            assign = nodes.Assign(nodes.Name(_RESULT, "store"), only, lineno=1)
            return _compiled(nodes.Template([assign], lineno=1), environment)
    return None


def _compiled(tree: nodes.Template, environment: Sandbox) -> Template:
    tree = Rewriter().visit(tree)
    return environment.from_string(tree.set_environment(environment))


# Names that Jinja binds by itself inside a loop, a macro or a call block.
_IMPLICIT = frozenset({"loop", "caller", "varargs", "kwargs"})
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)


def analyse(source: str, names: Collection[str], filters: Collection[str]) -> Analysis:
    """The template's problems and the fields that it reads, each with its line."""
    try:
        tree = sandbox().parse(source)
    except TemplateSyntaxError as error:
        return Analysis((Problem(f"Invalid template: {error.message}", error.lineno),))
    except RecursionError:
        return Analysis((Problem("Invalid template: it nests too deeply.", 1),))
    own = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    problems = dict.fromkeys(_problems(tree, {*names, *own}, filters))
    return Analysis(tuple(problems), tuple(f for f in _fields(tree) if f[0] not in own))


def _problems(tree: nodes.Template, names: set[str], filters: Collection[str]) -> Iterator[Problem]:
    environment = sandbox()
    vocabulary: dict[type[nodes.Name | nodes.Filter | nodes.Test], Collection[str]] = {
        nodes.Name: {*names, *_IMPLICIT, *environment.globals},
        nodes.Filter: [name for name in (*environment.filters, *filters) if name.isidentifier()],
        nodes.Test: environment.tests,
    }
    for kind, known in vocabulary.items():
        found: Iterator[Any] = tree.find_all(kind)
        for node in found:
            if node.name not in known:
                advice = did_you_mean(node.name, known)
                message = f"Unknown {kind.__name__.lower()} `{node.name}`.{advice}"
                yield Problem(message, node.lineno, node.name, kind is nodes.Name and not advice)
    for statement in tree.find_all(_OTHER_FILES):
        yield Problem("A template cannot include, import or extend another.", statement.lineno)


def _fields(tree: nodes.Template) -> Iterator[tuple[str, str, int]]:
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        match node:
            case (
                nodes.Getattr(node=nodes.Name(name=root), attr=field)
                | nodes.Getitem(node=nodes.Name(name=root), arg=nodes.Const(value=str(field)))
            ) if id(node) not in methods:
                yield root, field, node.lineno
