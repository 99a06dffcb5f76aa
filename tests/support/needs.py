"""What some tests need from the machine. Without it they skip and say so; under CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("VISFA_TEST_DATA") or Path(__file__).parents[3] / "shared" / "data")


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def real_data(name):
    if not (REAL_DATA / name).exists():
        lacking(f"The real data set {name} was not found; set VISFA_TEST_DATA to the folder that holds it")
    return REAL_DATA / name


def program(name):
    return shutil.which(name) or lacking(f"{name} is not on PATH")
