import doctest
from importlib import import_module

import numpy as np
import pytest

import visfa_gpu as vf
from tests.docs.snippets import ROOT, run_doctest

WITH_EXAMPLES = sorted(path for path in (ROOT / "visfa_gpu").rglob("*.py") if ">>> " in path.read_text())


def run_examples(path):
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    tests = [
        test
        for test in doctest.DocTestFinder().find(module, extraglobs={"vf": vf, "np": np})
        if test.examples
    ]
    assert sum(len(test.examples) for test in tests) == path.read_text().count(">>> ")
    for test in tests:
        run_doctest(test)


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: str(path.relative_to(ROOT)))
def test_examples_give_what_they_show(path, furnish, run_apart):
    furnish(
        "\n".join(
            line for line in path.read_text().splitlines() if line.lstrip().startswith((">>> ", "... "))
        )
    )
    run_apart(run_examples, path)
