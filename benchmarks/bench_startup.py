"""Whole processes: importing the package, the command's help, and commands on a small study."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, measure

VISFA = str(Path(sys.executable).with_name("visfa"))


def to_its_url(environment: dict[str, str]) -> None:
    command = [VISFA, "demo", "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as demo:
        assert any(b"?token=" in line for line in demo.stdout), "visfa demo printed no URL"
        demo.terminate()


def rows() -> Iterator[Row]:
    run = partial(subprocess.run, check=True, capture_output=True)
    yield Row(
        "`import visfa_gpu`", measure(partial(run, [sys.executable, "-c", "import visfa_gpu"])).best, 0.3
    )
    yield Row("`visfa --help`", measure(partial(run, [VISFA, "--help"])).best, 0.5)
    with tempfile.TemporaryDirectory() as folder:
        fresh = {**os.environ, "VISFA_CACHE": folder, "NUMBA_CACHE_DIR": f"{folder}/kernels"}
        demo = measure(partial(to_its_url, fresh), repeats=1)
        yield Row(
            "`visfa demo` to its URL, the first time", demo.first, 60, note="No study, no compiled kernel"
        )
        yield Row("`visfa demo` to its URL, after that", demo.best, 10)
        (study,) = Path(folder).glob("*.zarr")
        for command in (["info"], ["rank"], ["report", "-o", f"{folder}/report.html"]):
            timing = measure(partial(run, [VISFA, *command, study], env=fresh), repeats=1)
            yield Row(
                f"`visfa {command[0]}` on the demo's 2,000 instances", timing.best, first_call=timing.first
            )
