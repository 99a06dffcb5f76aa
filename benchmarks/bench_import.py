"""An event log to a study, against pandas and xarray. Each side runs in its own process, for its memory."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr

import visfa_gpu as vf
from benchmarks.harness import Row, Timing, measure

DAYS, ROWS_AN_INSTANCE = 90, 250
ACTIONS = [
    *("home", "content", "forum", "quiz", "resource", "subpage", "link", "wiki"),
    *("glossary", "video", "survey", "chat", "upload", "grades", "calendar", "search"),
]


def write_log(path: Path, rows: int, kind: str) -> None:
    """In order of time, as a system writes it, so that no instance's rows lie together."""
    rng, instances = np.random.default_rng(0), rows // ROWS_AN_INSTANCE
    activity, popularity = rng.gamma(2, size=instances), 1 / np.arange(1, len(ACTIONS) + 1)
    who = rng.choice(instances, rows, p=activity / activity.sum())
    seconds = np.sort(rng.integers(0, DAYS * 86_400, rows)).astype("m8[s]") + np.datetime64("2024-01-01")
    counted = kind == "counts"
    table = {
        "id": pa.array([f"u{number}" for number in 100_000 + rng.permutation(instances)]).take(who),
        "date": seconds.astype("M8[D]") if counted else seconds,
        "action": pa.array(ACTIONS).take(rng.choice(len(ACTIONS), rows, p=popularity / popularity.sum())),
        "amount": rng.geometric(0.3, rows) if counted else rng.normal(80, 15, rows).round(1),
        "result": pa.array(["Pass", "Fail"]).take((rng.random(instances) < 0.3).astype(int)[who]),
    }
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def ours(log: Path, target: Path, kind: str) -> None:
    names = {"instance": "id", "time": "date", "feature": "action", "value": "amount", "label": "result"}
    vf.Study.create(target, vf.read_events(log, **names, kind=kind, step="1D", quiet=True))


def peer(log: Path, target: Path, kind: str) -> None:
    """With Arrow's parser on every core, categories for text, and float32."""
    types = {"id": "category", "action": "category", "result": "category", "amount": "float32"}
    events = pd.read_csv(log, engine="pyarrow", dtype={**types, "date": "datetime64[s]"})
    if kind == "readings":
        events["date"] = events["date"].dt.floor("D")
    table = events.pivot_table("amount", ["id", "date"], "action", "sum" if kind == "counts" else "mean")
    table.index = table.index.set_levels(table.index.levels[0].astype(object), level=0)
    value = table.to_xarray().to_dataarray("action").transpose("id", "date", "action")
    label = events.groupby("id")["result"].first().astype(object).to_numpy()
    data = xr.Dataset({"value": value.fillna(0) if kind == "counts" else value, "label": ("id", label)})
    data.to_zarr(target, zarr_format=2)


def _timed(
    side: Callable[..., None], log: Path, target: Path, kind: str, repeats: int
) -> tuple[Timing, float]:
    def run() -> None:
        side(log, target.with_suffix(f".{len(done)}"), kind)
        done.append(target.with_suffix(f".{len(done)}"))
        # The first call's peak, since an allocator keeps some memory from one call to the next.
        peaks.append(int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6)

    done: list[Path] = []
    peaks: list[float] = []
    timing = measure(run, repeats)
    done.pop().rename(target)
    for path in done:
        shutil.rmtree(path)
    return timing, peaks[0]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(size: int, kind: str, target: float | None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        log, study, theirs = (Path(folder, name) for name in ("log.csv", "ours", "theirs"))
        _apart(write_log, log, size, kind)
        timing, memory = _apart(_timed, ours, log, study, kind, 3)
        peer_timing, peer_memory = _apart(_timed, peer, log, theirs, kind, 2)
        found, expected = vf.Study.open(study).data, xr.open_zarr(theirs, chunks=None).load()
        expected = expected.sel(id=found["instance"].values, action=found["feature"].values)
        np.testing.assert_allclose(found["value"], expected["value"], rtol=1e-5)
        np.testing.assert_array_equal(found["label"], expected["label"])
        shape = " x ".join(f"{length:,}" for length in found["value"].shape)
    return Row(
        f"Event log of {size:,} rows to a study ({kind}, {shape})",
        timing.best,
        target,
        "pandas read_csv, pivot_table, to_xarray, to_zarr",
        peer_timing.best,
        timing.first,
        f"Peak {memory:.2f} GB against {peer_memory:.2f} GB, libraries included",
        conditions_met=3 * memory <= peer_memory,
    )


def rows() -> Iterator[Row]:
    yield compare(10_000_000, "counts", 5)
    yield compare(2_000_000, "readings", None)
    yield compare(20_000, "counts", None)
