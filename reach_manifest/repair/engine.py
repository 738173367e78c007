"""Fit a value to a shape: keep what is valid, repair what has one reading, and list the rest."""

from dataclasses import dataclass, field, replace
from typing import Any

from reach_manifest.core import jsondata
from reach_manifest.core.diagnostics import did_you_mean, dotted, nearest
from reach_manifest.core.jsondata import DataPath
from reach_manifest.core.result import Failure, Repair
from reach_manifest.core.schema import type_of
from reach_manifest.core.text import echo, fold
from reach_manifest.repair.base import Ambiguous, Candidate
from reach_manifest.repair.candidates import RepairContext, Slot, candidates, hinted
from reach_manifest.schema.describe import HIDDEN, listed, quoted, wanted
from reach_manifest.schema.shape import Shape

MOST_ATTEMPTS = 10_000
MOST_PROBLEMS = 20


@dataclass(frozen=True, slots=True)
class Problem:
    path: DataPath
    text: str
    missing: bool = False
    decisive: bool = False  # a constant differs, so another branch of the union was meant

    def __str__(self) -> str:
        return f"{echo(dotted(self.path), 200)}: {self.text}" if self.path else self.text


@dataclass(slots=True)
class Attempt:
    """A value after repair. It is valid exactly when there are no problems."""

    value: Any
    repairs: list[Repair] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why a value has no reading
    ambiguous: bool = False

    def take(self, part: "Attempt") -> Any:
        self.repairs += part.repairs
        self.problems += part.problems
        self.reasons += part.reasons
        return part.value


class Repairer:
    """Fits the arguments of one call. Without a setting it repairs nothing, and only explains."""

    def __init__(self, setting: RepairContext | None) -> None:
        self._setting = setting
        # The branches of a recursive union meet the same values again and again.
        self._known: dict[tuple[Shape, DataPath, int], Attempt] = {}
        self._hidden: set[DataPath] = set()

    def fit(self, value: Any, shape: Shape, path: DataPath = ()) -> Attempt:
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
            # A reading that leads back to the value it began with is none.
            self._known[key] = Attempt(value, problems=[Problem(path, "")])
            self._known[key] = self._mend(value, shape, path)
        return self._known[key]

    def _apply_hints(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        """Repair the text in a valid value that an `inferred` schema can read."""
        fit = Attempt(value)
        if not (self._setting and isinstance(value, str | list | dict) and shape.has_hints):
            return fit
        if isinstance(value, str) and shape.keywords.get("inferred"):
            try:
                reading = hinted(value, Slot(shape, path, self._setting))
            except Ambiguous as error:
                return self._refuse(value, shape, path, [str(error)])
            return self._follow(value, reading, shape, path) if reading else fit
        if shape.branches:
            fitting = [branch for branch in shape.branches if branch.accepts(value)]
            return self._apply_hints(value, fitting[0], path) if len(fitting) == 1 else fit
        if isinstance(value, list):
            fit.value = [
                fit.take(self._apply_hints(item, shape.item(index), (*path, index)))
                for index, item in enumerate(value)
            ]
        elif isinstance(value, dict):
            fit.value = {
                key: fit.take(self._apply_hints(item, shape.field(key), (*path, key)))
                for key, item in value.items()
            }
        return fit

    def _mend(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        holder = isinstance(value, dict | list) and not shape.options
        if holder and not shape.branches and shape.is_for(value):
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
        if not self._setting:
            return self._refuse(value, shape, path, [])
        found, reasons = candidates(value, Slot(shape, path, self._setting))
        fits = [self._follow(value, reading, shape, path) for reading in found]
        return self._choose(value, shape, path, fits, reasons)

    def _follow(self, value: Any, reading: Candidate, shape: Shape, path: DataPath) -> Attempt:
        """See a reading through. Only a change of container leaves more to repair."""
        read, hidden = reading.value, self._is_hidden(path)
        kinds = {type_of(value), type_of(read)}
        if len(kinds) > 1 and kinds & {"array", "object"}:
            inner = self.fit(read, shape, path)
            if read == [value] and inner.problems and not isinstance(value, dict):
                return self._refuse(value, shape, path, inner.reasons)  # the model wrote no list
        elif shape.accepts(read):
            inner = Attempt(read)
        else:
            reason = f"It reads as {quoted(read)}." if reading.notable else ""
            return self._refuse(value, shape, path, [reason])
        note = f" ({reading.note})" if reading.note else ""
        spell = _bare if reading.notable else quoted
        said = f"read {spell(value)} as {spell(read)}{note}"
        repair = Repair(
            path=dotted(path),
            given=HIDDEN if hidden else value,
            value=HIDDEN if hidden else read,
            message=f"read as {type_of(read)}" if hidden else said,
            notable=reading.notable,
        )
        return replace(inner, repairs=[repair, *inner.repairs])

    def _choose(
        self, value: Any, shape: Shape, path: DataPath, fits: list[Attempt], reasons: list[str]
    ) -> Attempt:
        """The one reading that is valid. With none or several, a refusal."""
        valid = {jsondata.encode(fit.value): fit for fit in fits if not fit.problems}
        if len(valid) == 1:
            return next(iter(valid.values()))
        if valid:
            either = " or ".join(quoted(fit.value) for fit in valid.values())
            refusal = self._refuse(value, shape, path, [f"It could mean {either}."])
            return replace(refusal, ambiguous=True)
        inside = [fit for fit in fits if all(len(p.path) > len(path) for p in fit.problems)]
        if inside:
            return _closest(inside, path)
        reasons = [*reasons, *(reason for fit in fits for reason in fit.reasons)]
        return self._refuse(value, shape, path, reasons)

    def _refuse(self, value: Any, shape: Shape, path: DataPath, reasons: list[str]) -> Attempt:
        hidden = shape.secret or self._is_hidden(path)
        if isinstance(value, str) and shape.options:
            close = nearest(value, [o for o in shape.options if isinstance(o, str)], limit=1)
            reasons = [*reasons, *(f"Did you mean {quoted(option)}?" for option in close)]
        if shape.branches and shape.overlaps(value):
            reasons = [*reasons, "It fits several of the alternatives, and must fit only one."]
        reasons = [] if hidden else list(dict.fromkeys(filter(None, reasons)))
        given = HIDDEN if hidden else quoted(value)
        if isinstance(value, str | list) and {"maxLength", "maxItems"} & shape.keywords.keys():
            given += "" if hidden else f" (length {len(value):,})"
        text = " ".join([f"got {given}; wanted {wanted(shape)}.", *reasons])
        return Attempt(value, [], [Problem(path, text, decisive=len(shape.options) == 1)], reasons)

    def _is_hidden(self, path: DataPath) -> bool:
        return any(path[:length] in self._hidden for length in range(len(path) + 1))

    def _contents(self, value: Any, shape: Shape, path: DataPath) -> Attempt:
        fit = (self._fields if isinstance(value, dict) else self._items)(value, shape, path)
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
        return fit

    def _fields(self, fields: dict[str, Any], shape: Shape, path: DataPath) -> Attempt:
        fit = Attempt({})
        required = shape.required(key for key, value in fields.items() if value is not None)
        taken = set(fields)
        for key, value in fields.items():
            if len(fit.problems) > MOST_PROBLEMS:
                return fit
            name = self._name(key, shape, required, taken, is_top=not path)
            inner, place = shape.field(name), (*path, name)
            if name != key:
                taken.add(name)
                said = f"read the name {quoted(key)} as {name}"
                fit.repairs.append(Repair(path=dotted(place), given=key, value=name, message=said))
            if inner.forbidden:
                fit.problems.append(Problem(place, _unknown(key, shape, taken)))
            elif self._setting and value is None and _may_be_left_out(name, shape, required):
                said = "read null as left out"
                fit.repairs.append(Repair(path=dotted(place), given=None, value=None, message=said))
            else:
                fit.value[name] = fit.take(self.fit(value, inner, place))
        fit.problems += [
            Problem((*path, name), f"missing; wanted {wanted(shape.field(name))}.", missing=True)
            for name in required
            if name not in fit.value
        ]
        return fit

    def _name(
        self, key: str, shape: Shape, required: list[str], taken: set[str], *, is_top: bool
    ) -> str:
        """The name that a key stands for. An open object keeps a key unless a name is missed."""
        if not self._setting or key in shape.names:
            return key
        name = shape.names_by_fold.get(fold(key))
        if is_top and not name:
            name = self._setting.wire_names.get(fold(key))
        if name and name not in taken and (name in required or shape.field(key).forbidden):
            return name
        return key


def _may_be_left_out(name: str, shape: Shape, required: list[str]) -> bool:
    """Not an entry of a map, where null more likely asks for its removal."""
    return name in shape.names and name not in required and not shape.field(name).accepts(None)


def _bare(value: object) -> str:
    return echo(jsondata.as_text(value), 80)


def _unknown(key: str, shape: Shape, taken: set[str]) -> str:
    if (name := shape.names_by_fold.get(fold(key))) in taken and name != key:
        return f"repeats `{name}`; give it once."
    if advice := did_you_mean(key, (name for name in shape.names if name != key), limit=3):
        return f"unknown name.{advice}"
    return f"unknown name. The known ones are: {listed(shape.names) or 'none'}."


def _least_changed(fits: list[Attempt], path: DataPath) -> list[Attempt]:
    """Of a union's valid readings, those that change no more than another does."""
    valid = [(fit, {repair.path for repair in fit.repairs}) for fit in fits if not fit.problems]
    valid = [(fit, paths) for fit, paths in valid if dotted(path) not in paths] or valid
    return [fit for fit, paths in valid if not any(other < paths for _, other in valid)] or fits


def _closest(fits: list[Attempt], path: DataPath) -> Attempt:
    """The problems of the form that was most likely meant, or of each that is as likely."""

    def distance(fit: Attempt) -> tuple[bool, int]:
        tagged = any(p.decisive and len(p.path) == len(path) + 1 for p in fit.problems)
        return tagged, len(fit.problems)

    least = min(map(distance, fits))
    tied = {" ".join(map(str, fit.problems)): fit for fit in fits if distance(fit) == least}
    first = next(iter(tied.values()))
    if len(tied) == 1:
        return first
    forms = " Or: ".join(echo(text, 300) for text in list(tied)[:5])
    missing = all(problem.missing for problem in first.problems)
    return Attempt(
        first.value, [], [Problem(path, f"fits no allowed form. Either: {forms}", missing)]
    )
