"""docs/api.md has a row for every public name, with its real signature, and for nothing else."""

import inspect
import re
import sys
from functools import cached_property

import visfa_gpu as vf
from tests.docs.snippets import ROOT

# Members that only the package itself uses.
INTERNAL = {
    "study": {"cohort", "source"},
    "run": {
        "bar_cells",
        "attribute_columns",
        "columns",
        "deciles",
        "evidence",
        "overview",
        "panel",
        "resolve_method",
    },
    "focus": {"of", "query"},
    "model": {"adopt", "settings", "start"},
}


def returned_by(function):
    kind = function.__annotations__["return"]
    return vars(sys.modules[function.__module__])[kind] if isinstance(kind, str) else kind


def classes():
    """By the name that the page gives to one of their objects."""
    made = {"explorer": returned_by(vf.explore), "page": returned_by(vf.start)}
    own = {"study": vf.Study, "run": vf.Run, "focus": vf.Focus, "norce": vf.NoRCE, "model": vf.GNG}
    return own | made | {"gng": vf.VisualGNG}


def call(name, function, bound=False):
    parameters = list(inspect.signature(function).parameters.values())[bound:]
    plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return f"{name}{plain}".replace("'", '"')


def members(name, kind):
    # Widgets and estimators inherit much that is not ours, or that serves only the page.
    bases = [base for base in kind.__mro__ if base.__module__.startswith("visfa_gpu.")]
    for base in (base for base in bases if base.__module__ != "visfa_gpu.widgets.base"):
        for member, value in vars(base).items():
            if member.startswith("_") or member in INTERNAL.get(name, ()):
                continue
            if isinstance(value, classmethod):
                yield call(f"vf.{kind.__name__}.{member}", getattr(kind, member))
            elif isinstance(value, property | cached_property):
                yield f"{name}.{member}"
            elif inspect.isfunction(value) and value.__module__.startswith("visfa_gpu."):
                yield call(f"{name}.{member}", getattr(kind, member), bound=True)


def public():
    for prefix, module in {"vf": vf, "vf.datasets": vf.datasets, "vf.plot": vf.plot}.items():
        for name in module.__all__:
            value = getattr(module, name)
            if value in (vf.VisfaError, vf.Study, vf.Run, vf.Focus):
                yield f"{prefix}.{name}"
            elif callable(value):
                yield call(f"{prefix}.{name}", value)
    for name, kind in classes().items():
        yield from members(name, kind)


def test_the_reference_is_complete_and_current():
    rows = re.findall(r"^\| `([^`]+)` \| \S", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    listed, real = {row for row in rows if not row.startswith("visfa ")}, set(public())
    differences = [f"add:    {row}" for row in sorted(real - listed)]
    differences += [f"remove: {row}" for row in sorted(listed - real)]
    assert not differences, "In docs/api.md\n" + "\n".join(differences)


def test_every_command_has_a_row():
    from typer.main import get_command

    from visfa_gpu.cli import app

    listed = re.findall(r"^\| `visfa (\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(listed) == set(get_command(app).commands)
