"""From a Python function to a tool: its signature is written as a manifest's entry, and loaded."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

import docstring_parser
import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit

from reach_manifest import documents
from reach_manifest.core import schema as schemas
from reach_manifest.core.callables import WHOLE_CONTEXT, outcome_of
from reach_manifest.core.diagnostics import ManifestError, did_you_mean, dotted
from reach_manifest.core.result import Failure
from reach_manifest.core.secrets import is_secret_name
from reach_manifest.core.tool import Function, Schema, Tool
from reach_manifest.manifest.build import Overrides, build_tools
from reach_manifest.manifest.format import check_structure
from reach_manifest.manifest.source import ACTION_KEYS, Entry, Manifest

_BOUND = "the bound context"
# A parameter with this type is hidden from the model, and gets what `bind(context=...)` was given.
Context = Annotated[Mapping[str, Any], pydantic.SkipValidation(), _BOUND]


def as_written(function: Any) -> Any:
    """The function that has the hints and the docstring, behind a partial or a callable object."""
    if isinstance(function, partial):
        return as_written(function.func)
    return function if inspect.isroutine(function) else function.__call__


def _hints(name: str, function: Any, parameters: Iterable[inspect.Parameter]) -> dict[str, Any]:
    """Of these parameters alone: another hint may name what only a type checker imports."""
    function = inspect.unwrap(function)
    written = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    scopes = getattr(function, "__globals__", {}), _locals_around(function)
    try:
        return get_type_hints(
            SimpleNamespace(__annotations__=written), *scopes, include_extras=True
        )
    except NameError as error:
        message = f"{name}: a parameter's hint names `{error.name}`; import it at run time too"
        raise TypeError(message) from None


def _locals_around(function: Any) -> dict[str, Any]:
    """A hint that is kept as text may name a class of the function in which it was written."""
    outer, frame = function.__qualname__.rpartition(".<locals>")[0], inspect.currentframe()
    while frame and frame.f_code.co_qualname != outer:
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}


def _holds_context(hint: Any) -> bool:
    """`Context | None` is no more the model's to write than `Context`."""
    notes = getattr(hint, "__metadata__", ())
    return _BOUND in notes or any(map(_holds_context, get_args(hint)))


class Signature:
    """A function's parameters as a pydantic model, which describes them and builds their values."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._function = function
        # What a partial has settled is not the model's to change.
        settled = function.keywords if isinstance(function, partial) else ()
        listed = inspect.signature(function).parameters.values()
        for parameter in listed:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"{name}: a model cannot fill `{parameter}`; name each parameter")
            if parameter.name == "self":
                raise TypeError(f"{name} is a method; pass it bound, as `box.tool(it.{name})`")
        # Fields are numbered, since pydantic keeps names such as `schema` and `copy` for itself.
        self._parameters = {f"p{n}": p for n, p in enumerate(listed) if p.name not in settled}
        self._hints = _hints(name, as_written(function), self._parameters.values())
        fields: dict[str, Any] = {key: self._field(p) for key, p in self._parameters.items()}
        config = pydantic.ConfigDict(arbitrary_types_allowed=True)
        self._model = pydantic.create_model(name, __config__=config, **fields)
        made = self._model.model_fields
        self._defaults = {k for k, p in self._parameters.items() if made[k].default is p.default}

    def _field(self, parameter: inspect.Parameter) -> tuple[Any, Any]:
        hint = self._hints.get(parameter.name, Any)
        default = ... if parameter.default is parameter.empty else parameter.default
        return Annotated[hint, pydantic.Field(alias=parameter.name)], default

    def describe(self, explained: Mapping[str, str]) -> tuple[Entry, Entry]:
        """A manifest's `params` and `schemas`."""
        whole = self._model.model_json_schema(
            ref_template=schemas.REF_PREFIX + "{model}", schema_generator=_Generator
        )
        params = {}
        for key, parameter in self._parameters.items():
            field, hint = self._model.model_fields[key], self._hints.get(parameter.name)
            name = field.alias or parameter.name
            if _holds_context(hint):
                params[name] = {"value": WHOLE_CONTEXT}
            elif name in whole["properties"]:
                text = _bare_text(hint) or explained.get(parameter.name)
                schema = _described(_tidy(whole["properties"][name]), text)
                params[name] = schema if field.is_required() else _optional(name, schema)
            elif field.is_required():
                raise TypeError(
                    f"{self._model.__name__}: a model cannot write `{parameter}` as JSON. "
                    "Give it a default, or pass it through `Context`."
                )
        return params, {name: _tidy(schema) for name, schema in whole.get("$defs", {}).items()}

    def caller(self, shown: Mapping[str, Any]) -> Callable[[dict[str, Any]], Any]:
        """The function as one that takes JSON arguments. It is async if the function is."""

        def call(arguments: dict[str, Any]) -> Any:
            # A default comes back as the JSON that was `shown`, which may have lost its type.
            given = {k: v for k, v in arguments.items() if k not in shown or v != shown[k]}
            values = self._values(given)
            in_order = [values.pop(p.name) for p in listed if p.kind is p.POSITIONAL_ONLY]
            return outcome_of(partial(self._function, *in_order, **values))

        async def acall(arguments: dict[str, Any]) -> Any:
            value = await call(arguments)
            return outcome_of(lambda: value)  # it may be lazy too

        listed = self._parameters.values()
        return acall if inspect.iscoroutinefunction(as_written(self._function)) else call

    def _values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            built = self._model.model_validate(arguments, strict=False)
        except pydantic.ValidationError as error:  # a validator knows more than the schema
            problems = (f"{dotted(found['loc'])}: {found['msg']}" for found in error.errors())
            raise Failure("invalid_arguments", "\n".join(problems)) from None
        values = {}
        for key, parameter in self._parameters.items():
            # The function's own default, and not pydantic's copy of it.
            is_left_out = key not in built.model_fields_set and key in self._defaults
            values[parameter.name] = parameter.default if is_left_out else getattr(built, key)
        return values


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        raise PydanticOmit  # such as a database connection: not for the model to give

    def decimal_schema(self, schema: Any) -> Schema:
        """A number, which keeps its digits here, and not pydantic's number or text."""
        described = super().decimal_schema(schema)
        return dict(described["anyOf"][0])

    def generate_inner(self, schema: Any) -> Schema:
        """Pydantic overlooks the bare text in a field's `Annotated`."""
        described = super().generate_inner(schema)
        if schema["type"] in ("model", "dataclass", "typed-dict") and "cls" in schema:
            fields = self.resolve_ref_schema(described).get("properties", {})
            for name, hint in _class_hints(schema["cls"]).items():
                if name in fields:
                    fields[name] = _described(fields[name], _bare_text(hint))
        return described


def _class_hints(cls: type) -> dict[str, Any]:
    try:
        return get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
    except NameError:  # defined inside a function, with names that only pydantic saw
        return {}


def _bare_text(hint: Any) -> str | None:
    return next((note for note in getattr(hint, "__metadata__", ()) if type(note) is str), None)


def _described(schema: Schema, text: str | None) -> Schema:
    return {"description": text} | schema if text else schema


def _tidy(schema: Schema) -> Schema:
    """Without what only costs tokens, and closed where pydantic would drop a field in silence."""
    schema = schemas.map_children(schema, _tidy)
    for keyword in ("title", "discriminator"):
        schema.pop(keyword, None)
    return {"additionalProperties": False} | schema if "properties" in schema else schema


def _optional(name: str, schema: Schema) -> Schema:
    """`int | None = None` is just an optional integer, and a secret default is not shown."""
    is_secret = is_secret_name(name) or schema.get("format") == "password"
    if schema.get("default") is not None and not is_secret:
        return schema
    is_none = schema.get("default", ...) is None
    schema = {key: value for key, value in schema.items() if key != "default"}
    if is_none and (choices := schema.pop("anyOf", None)):
        choices = [choice for choice in choices if choice != {"type": "null"}]
        schema = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | schema
    return schema | {"optional": True}


def tool_from_function(function: Callable[..., Any], keys: Mapping[str, Any]) -> Tool:
    """`keys` are `name` and a manifest's tool keys. Their `params` are laid over the function's."""
    keys = dict(keys)
    written = as_written(function)
    name = keys.pop("name", None) or written.__name__
    for key in keys.keys() & {*ACTION_KEYS, "allow"}:
        raise TypeError(f"{name}: a function runs in your own process, and takes no `{key}`")
    description, explained = _read_docstring(written)
    signature = Signature(name, function)
    params, shared = signature.describe(explained)
    call = signature.caller({k: p["default"] for k, p in params.items() if "default" in p})
    for edited, edits in keys.pop("params", {}).items():
        if edited not in params:
            raise TypeError(f"{name} has no parameter `{edited}`.{did_you_mean(edited, params)}")
        params[edited] = params[edited] | edits
    entry = {"description": description or name, "params": params} | keys
    return _load(name, entry, shared, Function(call))


def _load(name: str, entry: Entry, shared: Entry, action: Function) -> Tool:
    data = {"reach": 1, "name": "python", "schemas": shared, "tools": {name: entry}}
    document = replace(documents.from_data(data), name="@box.tool")
    manifest = Manifest(document, document.data)
    check_structure(manifest)
    if not manifest.diagnostics:
        manifest.data["tools"][name]["python"] = action
        build_tools(manifest, Overrides())
    if manifest.diagnostics:
        raise ManifestError(*manifest.diagnostics)
    return manifest.tools[name]


def _read_docstring(function: Any) -> tuple[str, dict[str, str]]:
    """What the function does, and what it says of each parameter."""
    parsed = docstring_parser.parse(inspect.getdoc(function) or "")
    explained = {p.arg_name: " ".join((p.description or "").split()) for p in parsed.params}
    return (parsed.description or "").strip(), explained
