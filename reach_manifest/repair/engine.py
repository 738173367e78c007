"""Fit a value to a schema: keep what is valid, repair what has one meaning, and list the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import dotted, near_misses
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.result import Failure, Repair
from reach_manifest.core.schema import type_of
from reach_manifest.core.text import echo, fold
from reach_manifest.repair.base import Ambiguous, Candidate
from reach_manifest.repair.candidates import (
    RepairContext,
    Slot,
    are_entangled,
    candidates,
    date_form,
    hinted,
    range_faults,
)
from reach_manifest.schema.describe import HIDDEN, listed, quoted, wanted
from reach_manifest.schema.formats import is_date, time_format
from reach_manifest.schema.shape import Shape

MOST_ATTEMPTS = 10_000
MOST_PROBLEMS = 20

ProblemKind = Literal[
    "unknown_name",
    "repeated_name",
    "missing",
    "not_in_enum",
    "wrong_format",
    "wrong_date",
    "wrong_type",
    "out_of_bounds",  # any other keyword, such as `maximum` or `maxItems`
    "ambiguous",
    "wrong_range",  # a start and an end that do not go together
    "no_form_fits",  # a union, of whose forms none is the closest
]


@dataclass(frozen=True, slots=True)
class Problem:
    """One reason why arguments are refused."""

    path: DataPath
    kind: ProblemKind
    text: str
    given: Any = None  # `HIDDEN` for a password, and None for a name that is missing or unknown
    rules_out_form: bool = False  # a constant differs, so another form of the union was meant

    def __str__(self) -> str:
        place = dotted(step if step != "" else '""' for step in self.path)
        return f"{echo(place, 200)}: {self.text}" if self.path else self.text


@dataclass(slots=True)
class Attempt:
    """A value after repair. It is valid exactly when there are no problems."""

    value: Any
    repairs: list[Repair] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why the value could not be read
    ambiguous: bool = False

    def take(self, part: "Attempt") -> Any:
        """Add the repairs and problems of a part of this value, and return that part."""
        self.repairs += part.repairs
        self.problems += part.problems
        self.reasons += part.reasons
        return part.value


class Repairer:
    """Fits the arguments of one call. Without a context it repairs nothing, and only explains."""

    def __init__(self, context: RepairContext | None) -> None:
        self._context = context
        self._wanted = partial(wanted, in_words=bool(context and context.knows_zone))
        # The branches of a recursive union meet the same values again and again.
        self._known: dict[tuple[Shape, DataPath, int], Attempt] = {}
        self._hidden: set[DataPath] = set()

    def fit(self, value: Any, shape: Shape, path: DataPath = ()) -> Attempt:
        """Make the value at `path` valid for a shape, or list its problems."""
        text = jsondata.encode(value)
        if shape.verdict(text):
            hinted = self._apply_hints(value, shape, path)
            # A hint never makes a valid value invalid, as by giving a list the same day twice.
            return Attempt(value) if hinted.repairs and not shape.accepts(hinted.value) else hinted
        key = (shape, path, hash(text))
        if key not in self._known:
            if len(self._known) >= MOST_ATTEMPTS:
                message = f"Thousands of values do not fit, up to {quoted(dotted(path))}."
                raise Failure("invalid_arguments", message)
            # A candidate that leads back to the value it began with has failed.
            self._known[key] = Attempt(value, problems=[Problem(path, "wrong_type", "")])
            self._known[key] = self._repair(value, shape, path)
        return self._known[key]

    def _apply_hints(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        """Repair the text in a valid value that an `inferred` schema can read."""
        fit = Attempt(value)
        if not (self._context and isinstance(value, str | list | dict) and shape.has_hints):
            return fit
        if isinstance(value, str) and shape.keywords.get("inferred"):
            try:
                candidate = hinted(value, Slot(shape, path, self._context))
            except Ambiguous as error:
                return self._refuse(value, shape, path, [str(error)], "ambiguous")
            return self._follow(value, candidate, shape, path) if candidate else fit
        if shape.branches:
            fitting = [branch for branch in shape.branches if branch.accepts(value)]
            return self._apply_hints(value, fitting[0], path) if len(fitting) == 1 else fit
        if isinstance(value, list):
            fit.value = [
                fit.take(self._apply_hints(item, shape.item(index), (*path, index)))
                for index, item in enumerate(value)
            ]
            return self._unless_entangled(fit, value, shape, path)
        if isinstance(value, dict):
            fit.value = {
                key: fit.take(self._apply_hints(item, shape.field(key), (*path, key)))
                for key, item in value.items()
            }
            self._check_ranges(fit, value, shape, path)
        return fit

    def _repair(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        is_container = isinstance(value, dict | list) and not shape.options
        if is_container and not shape.branches and shape.is_for(value):
            return self._contents(value, shape, path)
        if shape.secret:
            self._hidden.add(path)
        if shape.branches:
            # Text can spell any form. Any other value has shown which forms it is meant for.
            own = [b for b in shape.branches if b.is_for(value) and not isinstance(value, str)]
            fits = [self.fit(value, branch, path) for branch in own or shape.branches]
            if doubtful := next((fit for fit in fits if fit.ambiguous), None):
                return doubtful
            return self._choose(value, shape, path, _least_changed(fits, path), [])
        if not self._context:
            return self._refuse(value, shape, path, [])
        found, reasons = candidates(value, Slot(shape, path, self._context))
        fits = [self._follow(value, candidate, shape, path) for candidate in found]
        return self._choose(value, shape, path, fits, reasons)

    def _follow(self, value: Any, candidate: Candidate, shape: Shape, path: DataPath) -> Attempt:
        """Try one candidate. Only a change to or from a list or an object leaves more to repair."""
        read = candidate.value
        kinds = {type_of(value), type_of(read)}
        if len(kinds) > 1 and kinds & {"array", "object"}:
            inner = self.fit(read, shape, path)
            if read == [value] and inner.problems and not isinstance(value, dict):
                return self._refuse(value, shape, path, inner.reasons)  # the model wrote no list
        elif shape.accepts(read):
            inner = Attempt(read)
        else:
            reason = f"It reads as {quoted(read)}." if candidate.notable else ""
            return self._refuse(value, shape, path, [reason])
        if self._is_hidden(path):
            given, shown, message = HIDDEN, HIDDEN, f"read as {type_of(read)}"
        else:
            spell = _unquoted if candidate.notable else quoted
            note = f" ({candidate.note})" if candidate.note else ""
            given, shown, message = value, read, f"read {spell(value)} as {spell(read)}{note}"
        repair = Repair(
            path=dotted(path), given=given, value=shown, message=message, notable=candidate.notable
        )
        return replace(inner, repairs=[repair, *inner.repairs])

    def _choose(
        self, value: Any, shape: Shape, path: DataPath, fits: list[Attempt], reasons: list[str]
    ) -> Attempt:
        """The one attempt that is valid. With none or several, a refusal."""
        valid = {jsondata.encode(fit.value): fit for fit in fits if not fit.problems}
        if len(valid) == 1:
            return next(iter(valid.values()))
        if valid:
            either = " or ".join(quoted(fit.value) for fit in valid.values())
            refusal = self._refuse(value, shape, path, [f"It could mean {either}."], "ambiguous")
            return replace(refusal, ambiguous=True)
        inside = [fit for fit in fits if all(len(p.path) > len(path) for p in fit.problems)]
        if inside:
            return _closest(inside, path)
        reasons = [*reasons, *(reason for fit in fits for reason in fit.reasons)]
        return self._refuse(value, shape, path, reasons)

    def _refuse(
        self,
        value: Any,
        shape: Shape,
        path: DataPath,
        reasons: list[str],
        kind: ProblemKind | None = None,
    ) -> Attempt:
        """An attempt whose one problem says what was given, what is wanted, and the reasons."""
        if shape.secret or self._is_hidden(path):
            given, shown, reasons = HIDDEN, HIDDEN, []
        else:
            given, shown = value, quoted(value)
            if isinstance(value, str | list) and {"maxLength", "maxItems"} & shape.keywords.keys():
                shown += f" (length {len(value):,})"
            reasons = list(dict.fromkeys(filter(None, [*reasons, *self._advice(value, shape)])))
        text = " ".join([f"got {shown}; wanted {self._wanted(shape)}.", *reasons])
        if isinstance(value, str) and date_form(shape):
            kind = "wrong_date"
        problem = Problem(path, kind or _kind(value, shape), text, given, len(shape.options) == 1)
        return Attempt(value, [], [problem], reasons)

    def _advice(self, value: Any, shape: Shape) -> list[str]:
        """What helps a model to the right value, without offering one that it could just copy."""
        advice = []
        if isinstance(value, str) and shape.options:
            close = near_misses(value, [o for o in shape.options if isinstance(o, str)])
            advice += [f"Did you mean {quoted(close[0])}?"] if len(close) == 1 else []
        if shape.branches and shape.overlaps(value):
            advice.append("It fits several of the alternatives, and must fit only one.")
        if self._context and is_date(shape.keywords):
            now = self._context.clock.now()
            advice.append(f"Today is {now:%A %Y-%m-%d} in {now.tzinfo}.")
        return advice

    def _is_hidden(self, path: DataPath) -> bool:
        return any(path[:length] in self._hidden for length in range(len(path) + 1))

    def _contents(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        """Fit the parts of a list or an object, and then check it as a whole."""
        if isinstance(value, dict):
            fit = self._fields(value, shape, path)
        else:
            fit = self._items(value, shape, path)
        if fit.problems:
            if len(fit.problems) <= MOST_PROBLEMS and not shape.size.accepts(fit.value):
                fit.take(self._refuse(value, shape, path, []))
        elif not shape.accepts(fit.value):
            if (narrower := shape.given(fit.value)) is not shape:
                fit.value = fit.take(self.fit(fit.value, narrower, path))
            else:
                fit.take(self._refuse(value, shape, path, []))
        return fit

    def _items(self, items: list[Any], shape: Shape, path: DataPath) -> Attempt:
        fit = Attempt([])
        for index, item in enumerate(items):
            if len(fit.problems) > MOST_PROBLEMS:
                break
            fit.value.append(fit.take(self.fit(item, shape.item(index), (*path, index))))
        return self._unless_entangled(fit, items, shape, path)

    def _unless_entangled(
        self, fit: Attempt, items: list[Any], shape: Shape, path: DataPath
    ) -> Attempt:
        """Refuse a list whose dates were repaired one by one, if they lean on one another."""
        if fit.repairs and are_entangled(items, shape):
            return self._refuse(items, shape, path, ["Give each date in full."], "ambiguous")
        return fit

    def _check_ranges(
        self, fit: Attempt, given: Mapping[str, Any], shape: Shape, path: DataPath
    ) -> None:
        """Refuse a start and an end that were repaired one by one, and do not go together."""
        if not self._context or not fit.repairs or fit.problems or self._is_hidden(path):
            return
        for name, fault in range_faults(given, fit.value, Slot(shape, path, self._context)):
            text = f"got {quoted(given[name])}. {fault}"
            fit.problems.append(Problem((*path, name), "wrong_range", text, given[name]))

    def _fields(self, fields: dict[str, Any], shape: Shape, path: DataPath) -> Attempt:
        fit = Attempt({})
        required = shape.required(key for key, value in fields.items() if value is not None)
        taken, given = set(fields), {}
        for key, value in fields.items():
            if len(fit.problems) > MOST_PROBLEMS:
                return fit
            name = self._name(key, shape, path, required, taken)
            inner, place = shape.field(name), (*path, name)
            if name != key:
                taken.add(name)
                said = f"read the name {quoted(key)} as {name}"
                fit.repairs.append(Repair(path=dotted(place), given=key, value=name, message=said))
            # Not an entry of a map, where null more likely asks for its removal.
            is_optional = name in shape.names and name not in required
            if inner.forbidden:
                fit.problems.append(self._unknown(key, shape, path, taken))
            elif is_optional and self._means_left_out(value, inner):
                said = f"read {quoted(value)} as left out"
                fit.repairs.append(
                    Repair(path=dotted(place), given=value, value=None, message=said)
                )
            else:
                attempt = self.fit(value, inner, place)
                if is_optional and self._context:
                    attempt = _say_optional(attempt, place)
                given[name], fit.value[name] = value, fit.take(attempt)
        fit.problems += [
            Problem((*path, name), "missing", f"missing; wanted {self._wanted(shape.field(name))}.")
            for name in required
            if name not in fit.value
        ]
        self._check_ranges(fit, given, shape, path)
        return fit

    def _means_left_out(self, value: Any, shape: Shape) -> bool:
        """An invalid null does. So does "" on a read; on a write it may ask to clear the field."""
        if not self._context or value not in (None, "") or shape.accepts(value):
            return False
        forms = shape.branches or [shape]
        return value is None or (self._context.is_read and all(map(_is_never_empty, forms)))

    def _name(
        self, key: str, shape: Shape, path: DataPath, required: list[str], taken: set[str]
    ) -> str:
        """The name that a key stands for. An open object keeps a key unless a name is missed."""
        if not self._context or key in shape.names:
            return key
        name = self._other_spelling(key, shape, path)
        if name and name not in taken and (name in required or shape.field(key).forbidden):
            return name
        return key

    def _other_spelling(self, key: str, shape: Shape, path: DataPath) -> str | None:
        """The known name of which a key is another case, or the API's own spelling."""
        if name := shape.names_by_fold.get(fold(key)):
            return name
        return self._context.wire_names.get(fold(key)) if self._context and not path else None

    def _unknown(self, key: str, shape: Shape, path: DataPath, taken: Collection[str]) -> Problem:
        """The problem of a key that the object does not allow. Its value may be a password."""
        name = self._other_spelling(key, shape, path)
        if name in taken and name != key:
            return Problem((*path, key), "repeated_name", f"repeats `{name}`; give it once.")
        unused = [name for name in shape.names if name not in taken]
        if close := near_misses(key, unused, by_words=True)[:3]:
            advice = f"Did you mean {' or '.join(f'`{name}`' for name in close)}?"
        elif unused:
            advice = f"Leave it out, or use one of these: {listed(unused)}."
        else:
            advice = "Leave it out."
        fault = "unknown name" if key.strip() else "an empty name"
        return Problem((*path, key), "unknown_name", f"{fault}. {advice}")


def _kind(value: Any, shape: Shape) -> ProblemKind:
    """Which of a shape's demands an invalid value fails, or that of the form that fits its type."""
    shape = next((form for form in shape.branches if form.is_for(value)), shape)
    if shape.options:
        return "not_in_enum"
    if not shape.is_for(value):
        return "wrong_type"
    if isinstance(value, str) and shape.keywords.keys() & {"format", "pattern"}:
        return "wrong_format"
    if isinstance(value, float) and shape.types == ("integer",):
        return "wrong_type"
    return "out_of_bounds"


def _is_never_empty(shape: Shape) -> bool:
    """Whether a shape is for a number, a date, a boolean, an enum or null."""
    if shape.options or time_format(shape.keywords):
        return True
    return bool(shape.types) and {*shape.types} <= {"integer", "number", "boolean", "null"}


def _say_optional(attempt: Attempt, path: DataPath) -> Attempt:
    advice = "It is optional: leave it out unless the user asked for it."
    problems = [
        replace(problem, text=f"{problem.text} {advice}") if problem.path == path else problem
        for problem in attempt.problems
    ]
    return replace(attempt, problems=problems) if problems else attempt


def _unquoted(value: object) -> str:
    return echo(jsondata.as_text(value), 80)


def _least_changed(fits: list[Attempt], path: DataPath) -> list[Attempt]:
    """Of the valid attempts at a union's forms, those that change no more than another does."""
    valid = [(fit, {repair.path for repair in fit.repairs}) for fit in fits if not fit.problems]
    valid = [(fit, paths) for fit, paths in valid if dotted(path) not in paths] or valid
    return [fit for fit, paths in valid if not any(other < paths for _, other in valid)] or fits


def _closest(fits: Sequence[Attempt], path: DataPath) -> Attempt:
    """The problems of the form that was most likely meant, or of each that is as likely."""

    def distance(fit: Attempt) -> tuple[bool, int]:
        is_ruled_out = any(p.rules_out_form and len(p.path) == len(path) + 1 for p in fit.problems)
        return is_ruled_out, len(fit.problems)

    least = min(map(distance, fits))
    tied = {" ".join(map(str, fit.problems)): fit for fit in fits if distance(fit) == least}
    first = next(iter(tied.values()))
    if len(tied) == 1:
        return first
    forms = " Or: ".join(echo(text, 300) for text in list(tied)[:5])
    only_missing = all(problem.kind == "missing" for problem in first.problems)
    kind: ProblemKind = "missing" if only_missing else "no_form_fits"
    return Attempt(first.value, [], [Problem(path, kind, f"fits no allowed form. Either: {forms}")])
