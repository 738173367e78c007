"""openapi-core as an independent judge: of a 3.x document, and of an exchange that it describes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import dotted
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.routes import PLACEHOLDER
from reach_manifest.core.schema import type_of
from reach_manifest.core.secrets import is_secret_name
from reach_manifest.documents import Document

if TYPE_CHECKING:
    import httpx


# With these gone and every `$ref` local, no library has an address left to fetch.
_ADDRESSES = frozenset({"$id", "$schema", "$dynamicRef", "$recursiveRef", "jsonSchemaDialect"})
_MAY_POINT_ELSEWHERE = re.compile(
    rb'"\$ref":"(?!#)|"\$(id|schema|dynamicRef|recursiveRef)"|"jsonSchemaDialect"'
)
_BUNDLED = re.compile(r"https?://json-schema\.org/draft(-0[467]|/2019-09|/2020-12)/schema#?")
_LONGEST = 200
_META_FORMATS = ("regex", "uri", "uri-reference")  # those that the metaschemas use
# A `default` beside only these is right if it has the `type`, and is in the `enum`.
_PLAIN_KEYWORDS = frozenset(
    {"type", "enum", "default", "description", "title", "example", "deprecated", "readOnly"}
    | {"nullable"}
)


class Conformance:
    """Checks one document, and exchanges with its API, against the OpenAPI standard."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._elsewhere: set[DataPath] = set()  # where a reference to another file was
        found = re.match(r"3\.([012])\b", str(document.data.get("openapi")))
        self.version = found and f"V3{found[1]}"  # None for what openapi-core cannot read

    def document_faults(self) -> Iterator[tuple[DataPath, str]]:
        """Faults of form; with none, faults of meaning, such as a repeated operationId."""
        from jsonschema.validators import validator_for

        library = import_module("openapi_spec_validator")  # what openapi-core does this with
        standard = getattr(library, f"OpenAPI{self.version}SpecValidator")
        data = self._spec.read_value()
        if not standard.schema_validator.is_valid(data):
            # Its own validator may be a faster one, whose errors do not lead to their causes.
            schema = dict(getattr(library.schemas, f"schema_{str(self.version).lower()}"))
            for error in map(_cause, validator_for(schema)(schema).iter_errors(data)):
                path = tuple(error.absolute_path)
                if not any(path[:length] in self._elsewhere for length in range(len(path) + 1)):
                    yield path, _brief(error)
        elif not self._elsewhere:
            checks = {key: _placing(check) for key, check in standard.keyword_validators.items()}
            checks["schema"] = _screening(checks["schema"], _Screen(data, str(self.version)))
            placing = type(standard.__name__, (standard,), {"keyword_validators": checks})
            for error in placing(self._spec).root_validator(self._spec):
                yield error.place, _brief(error)

    def exchange_faults(
        self,
        operation: DataPath,
        request: "httpx.Request",
        response: "httpx.Response | None",
        *,
        abridged: bool,
    ) -> Iterator[str]:
        """An `abridged` response may leave out fields that the API always gives.

        Raises, after the faults that it did find, when openapi-core cannot judge the rest.
        """
        from openapi_core.testing import MockResponse
        from openapi_core.validation.request.exceptions import MissingRequestBody

        route = str(operation[1])
        sent = _as_sent(request, route)
        checks: list[tuple[str, str, tuple[Any, ...]]] = [
            ("request", "Parameters", (sent,)),
            ("request", "Body", (sent,)),
        ]
        if response is not None:
            kind = response.headers.get("content-type", "application/json")
            answer = MockResponse(response.content, response.status_code, content_type=kind)
            checks.append(("response", "Data", (sent, answer)))
        unread = []
        for side, part, messages in checks:
            validators = import_module(f"openapi_core.validation.{side}.validators")
            validator = getattr(validators, f"{self.version}{side.title()}{part}Validator")
            judging = validator(self._spec, path_finder_cls=_finder_of(operation))
            for error in judging.iter_errors(*messages):
                if isinstance(error, MissingRequestBody):  # an optional one
                    continue
                # It fails on a `deepObject` list or union, as Stripe's are, even when unsent.
                if getattr(error.__cause__, "args", ())[:1] == ("deepObject",):
                    unread.append(getattr(error, "name", "body"))
                else:
                    yield from _explained(side, error, abridged and side == "response")
        if unread:
            raise ValueError(f"it cannot read the style of {', '.join(unread)}")

    @cached_property
    def _spec(self) -> Any:
        from jsonschema_path import SchemaPath

        text = jsondata.encode(self._document.data)
        plain = jsondata.loads(text)  # with no subclass of str, and nothing left unread
        if _MAY_POINT_ELSEWHERE.search(text):
            plain = self._sealed(plain, ())
        return SchemaPath.from_dict(plain, resolved_cache_maxsize=4096)

    def _sealed(self, node: Any, path: DataPath) -> Any:
        """A copy without the addresses that a library might fetch."""
        if isinstance(node, list):
            return [self._sealed(item, (*path, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            return node
        if isinstance(ref := node.get("$ref"), str) and not ref.startswith("#"):
            self._elsewhere.add(path)
            return {}
        return {
            key: self._sealed(value, (*path, key))
            for key, value in node.items()
            if not (key in _ADDRESSES and isinstance(value, str) and not _BUNDLED.fullmatch(value))
        }


class _Screen:
    """Tells quickly which schemas openapi-spec-validator could find no fault in.

    It takes seconds to walk a large document's schemas. Those that pass the screen are skipped, and
    all others get its full check, so its findings and their wording stay the same.
    """

    def __init__(self, root: Any, version: str) -> None:
        import jsonschema_rs

        library = import_module("openapi_schema_validator.validators")
        standard = getattr(library, f"OAS{version[1:]}Validator")
        formats = standard.FORMAT_CHECKER
        self._root = root
        self._quiet: dict[int, bool] = {}
        self._metaschema = jsonschema_rs.validator_for(
            standard.META_SCHEMA,
            retriever=library.OPENAPI_SPECIFICATIONS.contents,  # from the library's own files
            validate_formats=True,
            formats={name: partial(formats.conforms, format=name) for name in _META_FORMATS},
        )

    def is_well_formed(self, schema: Any) -> bool:
        if not isinstance(schema, dict) or "$schema" in schema or "jsonSchemaDialect" in self._root:
            return False
        try:
            return self._metaschema.is_valid(schema)
        except ValueError:  # it holds a number that only Python can read
            return False

    def is_quiet(self, schema: Any) -> bool:
        """Whether nothing in a schema, or behind its references, is of a kind that is checked.

        Those are a `default`, and `required` beside `allOf`. A cycle counts as one too.
        """
        if not isinstance(schema, dict):
            return isinstance(schema, bool)
        if id(schema) not in self._quiet:
            self._quiet[id(schema)] = False
            self._quiet[id(schema)] = self._has_nothing_to_check(schema)
        return self._quiet[id(schema)]

    def _has_nothing_to_check(self, schema: dict[str, Any]) -> bool:
        if "$ref" in schema:
            return self.is_quiet(self._target(schema["$ref"]))
        if ("allOf" in schema and "required" in schema) or not _has_right_default(schema):
            return False
        fields, required = schema.get("properties", {}), schema.get("required", [])
        groups = [schema.get(key, []) for key in ("allOf", "anyOf", "oneOf")]
        if not (isinstance(fields, dict) and all(type(g) is list for g in (required, *groups))):
            return False
        inner = [schema[key] for key in ("items", "not") if key in schema]
        return all(map(self.is_quiet, chain(fields.values(), inner, *groups)))

    def _target(self, ref: Any) -> Any:
        node = self._root if str(ref).startswith("#/") else None
        for step in str(ref).split("/")[1:]:
            node = node.get(step) if isinstance(node, dict) else None
        return node


def _has_right_default(schema: dict[str, Any]) -> bool:
    if "default" not in schema:
        return True
    value, values = schema["default"], schema.get("enum")
    is_listed = values is None or (
        isinstance(value, str) and type(values) is list and value in values
    )
    return schema.keys() <= _PLAIN_KEYWORDS and type_of(value) == schema.get("type") and is_listed


class _Visited(set[int]):
    """In place of the library's list, which it searches once for each schema."""

    append = set.add


def _screening(check: Any, screen: _Screen) -> Any:
    """The library's check of a schema, which passes over what the screen has cleared."""

    def call(
        self: Any, schema: Any, *given: Any, meta_checked: bool = False, **options: Any
    ) -> Any:
        if not isinstance(self.visited_schema_ids, _Visited):
            self.visited_schema_ids = _Visited()
        value = schema.read_value()
        meta_checked = meta_checked or screen.is_well_formed(value)
        with suppress(RecursionError):
            if meta_checked and screen.is_quiet(value):
                return ()
        return check.__call__(self, schema, *given, meta_checked=meta_checked, **options)

    return type(check.__name__, (check,), {"__call__": call})


def _cause(error: Any) -> Any:
    """Most objects may be a reference instead, which is seldom what was meant."""
    while causes := [e for e in error.context if "'$ref' is a required" not in e.message]:
        error = max(causes, key=lambda cause: len(cause.absolute_path))
    return error


def _placing(check: Any) -> Any:
    """The same check, noting on each error which part of the document it was looking at."""

    def call(self: Any, *given: Any, **options: Any) -> Iterator[Any]:
        for error in check.__call__(self, *given, **options):
            parts = next((value.parts for value in given if hasattr(value, "parts")), ())
            error.place = getattr(error, "place", parts)
            yield error

    return type(check.__name__, (check,), {"__call__": call})


def _finder_of(place: DataPath) -> Any:
    """The operation is known, and the server in use need not be one that the document names."""

    class Finder:
        def __init__(self, spec: Any, base_url: str | None = None) -> None:
            self.operation = spec.joinpath(*place)

        def find(self, method: str, name: str) -> tuple[Any, ...]:
            from openapi_core.templating.datatypes import TemplateResult

            return self.operation.parent, self.operation, None, TemplateResult(name, {}), None

    return Finder


def path_values(route: str, request: "httpx.Request") -> dict[str, str] | None:
    """What fills a route's placeholders, or None if the request is for another route."""
    pieces = PLACEHOLDER.split(re.split("[?#]", route)[0])
    path = unquote(request.url.raw_path.partition(b"?")[0].decode().replace("%2F", "%252F"))
    for value in ("([^/]+)", "(.+?)"):
        if found := re.search(value.join(map(re.escape, pieces[::3])) + "$", path):
            values = (text.replace("%2F", "/") for text in found.groups())
            return dict(zip(pieces[2::3], values, strict=True))
    return None


def _as_sent(request: "httpx.Request", route: str) -> Any:
    from openapi_core.testing import MockRequest

    cookies = (pair.partition("=") for pair in request.headers.get("cookie", "").split("; "))
    query: Any = request.url.params.multi_items()
    return MockRequest(
        "",
        request.method,
        route,
        args=query,
        view_args=path_values(route, request),
        headers=dict(request.headers),
        cookies={name: unquote(value) for name, _, value in cookies},
        data=request.content,
        content_type=request.headers.get("content-type", ""),
    )


def _explained(side: str, error: Any, abridged: bool) -> Iterator[str]:
    subject = f"`{error.name}`" if hasattr(error, "name") else f"the {side}"
    if is_secret_name(subject):
        return  # an example carries no credentials, and a live one must not be printed
    cause = error.__cause__ or error
    for inner in getattr(cause, "schema_errors", ()):
        place = f" at `{dotted(inner.absolute_path)}`" if inner.absolute_path else ""
        if not (abridged and _only_lacks_fields(inner)):
            why = f"breaks `{inner.validator}`." if is_secret_name(place) else _brief(inner)
            yield f"{subject}{place}: {why}"
    if not hasattr(cause, "schema_errors"):
        yield f"{subject}: {_brief(cause)}"


def _only_lacks_fields(error: Any) -> bool:
    if error.context:  # a union, of which one branch is enough
        branches = groupby(error.context, lambda inner: inner.relative_schema_path[0])
        return any(all(map(_only_lacks_fields, errors)) for _, errors in branches)
    fields = error.schema.get("properties") if error.validator == "required" else None
    return fields is not None and (not error.instance or bool(error.instance.keys() & fields))


def _brief(error: Any) -> str:
    """jsonschema opens a message with the whole value, however large."""
    message = str(getattr(error, "message", error)).partition("\n")[0]
    if isinstance(instance := getattr(error, "instance", None), dict | list):
        message = message.replace(repr(instance), "This")
    return f"{message[:_LONGEST]}…" if len(message) > _LONGEST else f"{message.rstrip('.')}."
