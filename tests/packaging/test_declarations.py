"""pyproject.toml, environment.yml and the extension agree with the code and with each other."""

import ast
import json
import re
import sys
from importlib.metadata import packages_distributions

import yaml

import visfa_gpu as vf
from tests.packaging.declared import PROJECT, ROOT, lower_bounds, name_of

# Imported only where the extra is installed, under names that this environment may not know.
OPTIONAL = {"cupy", "cupyx", "cuml", "cudf", "distributed"}
CONDA_NAMES = {"matplotlib": "matplotlib-base", "dask": "dask-core"}


def test_every_import_is_a_declared_dependency():
    imported = set()
    for path in (ROOT / "visfa_gpu").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    providers, declared = packages_distributions(), lower_bounds()
    foreign = imported - sys.stdlib_module_names - OPTIONAL - {"visfa_gpu"}
    assert not {name for name in foreign if not declared.keys() & map(name_of, providers.get(name, ()))}


def test_every_dependency_has_a_lower_bound():
    assert not [name for name, bound in lower_bounds("gpu", "cluster", "lab").items() if not bound]


def test_the_workstation_has_every_dependency_at_its_bound_or_above():
    environment = yaml.safe_load((ROOT / "environment.yml").read_text())
    assert environment["channels"] == ["conda-forge", "nodefaults"]
    *from_conda, from_pip = environment["dependencies"]
    listed = {name_of(each): re.search(r">=([\d.]+)", each) for each in from_conda + from_pip["pip"][:-1]}
    for name, bound in lower_bounds("gpu", "cluster", "lab").items():
        found = listed.get(CONDA_NAMES.get(name)) or listed.get(name)
        assert found, f"environment.yml lacks {name}>={bound}"
        assert [*map(int, found[1].split("."))] >= [*map(int, bound.split("."))], name


def test_there_is_one_version():
    extension = json.loads((ROOT / "js" / "labextension" / "package.json").read_text())
    assert vf.__version__ == PROJECT["version"] == extension["version"]


def test_the_lock_file_names_no_registry():
    assert "://" not in (ROOT / "js" / "package-lock.json").read_text()
