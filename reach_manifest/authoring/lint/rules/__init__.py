"""The table of rules. To add one, write it in the module where it belongs; see `rule.rule`."""

from reach_manifest.authoring.lint.rule import Rule
from reach_manifest.authoring.lint.rules import (
    documents,
    expressions,
    params,
    safety,
    structure,
    tools,
    values,
)

_MODULES = (structure, values, expressions, safety, tools, params, documents)

# Under the first line of each module's docstring, in the order of the reference page.
GROUPS = {
    (module.__doc__ or module.__name__).splitlines()[0]: [
        *getattr(module, "REPORTED", ()),
        *(value for value in vars(module).values() if isinstance(value, Rule)),
    ]
    for module in _MODULES
}
RULES: dict[str, Rule] = {rule.name: rule for rules in GROUPS.values() for rule in rules}
