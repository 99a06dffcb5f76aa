"""Time and peak memory of each step as the study grows, and the answers of the million-instance study.

Each step has a process of its own. VISFA_BENCH_INSTANCES changes the sizes; the largest needs 20 GB of disk.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import visfa_gpu as vf
from benchmarks.harness import Row

SIZES = "100000,1000000,3000000"
MOST_GB = 2


def create(path: Path, instances: int) -> dict[str, float]:
    started = time.perf_counter()
    vf.Study.create(path, vf.datasets.synthetic(instances))
    return {"Simulate and create": time.perf_counter() - started}


def train(path: Path, instances: int) -> dict[str, float]:
    from visfa_gpu.blocks import reporting_to

    started = trained = time.perf_counter()

    def note_the_end_of_training(label: str | None, done: int, total: int) -> None:
        nonlocal trained
        if label and label.startswith("Training"):
            trained = time.perf_counter()

    with reporting_to(note_the_end_of_training):
        vf.Study.open(path).train("bilstm")
    assert trained > started
    return {"Train": trained - started, "Attribute": time.perf_counter() - trained}


def prepare(path: Path, instances: int) -> dict[str, float]:
    started = time.perf_counter()
    vf.Study.open(path).runs["bilstm"].prepare()
    return {"Project, sample and tally": time.perf_counter() - started}


def _with_peak(step: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = step(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def alone(step: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The step's result, and the peak of its process's resident memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, step, *arguments).result()


def click(path: Path) -> list[Row]:
    from benchmarks.bench_dashboard import study_rows

    return list(study_rows(path))


def rows() -> Iterator[Row]:
    """A step's target is 12 times its time on a tenth of the instances, and in proportion for other sizes."""
    before: dict[str, float] = {}
    for instances in map(int, os.environ.get("VISFA_BENCH_INSTANCES", SIZES).split(",")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scale.zarr")
            for step in (create, train, prepare):
                seconds, peak = alone(step, path, instances)
                for work, taken in seconds.items():
                    target = 1.2 * before[work] * instances if work in before else None
                    before[work] = taken / instances
                    note = f"Peak {peak:.2f} GB; the limit is {MOST_GB}"
                    yield Row(
                        f"{work}, {instances:,} x 48 x 16",
                        taken,
                        target,
                        note=note,
                        conditions_met=peak <= MOST_GB,
                    )
            if instances == 1_000_000:
                yield from alone(click, path)[0]
