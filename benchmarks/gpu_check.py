"""`make gpu-check`: parity with the CPU, the compute folders' tests, and the GPU speed targets.

It needs torch, CuPy and the compute folders' libraries, and no Zarr, Dask or xarray. It uses cuML where
that is installed.
"""

import argparse
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.__main__ import COLUMNS, cells
from benchmarks.harness import Row, measure
from visfa_gpu import parity
from visfa_gpu.blocks import Source, map_blocks
from visfa_gpu.device import choose, cuda, namespace, to_device, to_host

TESTS = Path(__file__).parents[1] / "tests"
TEST_ARGUMENTS = [
    *(str(TESTS / name) for name in ("device", "blocks", "cluster", "gng", "models", "summary")),
    # These are of the explorer, which needs the widget libraries.
    *(f"--ignore={TESTS / 'gng' / name}" for name in ("test_explorer.py", "test_table.py")),
]
SECONDS_FOR_TESTS = 240
STEPS, FEATURES = 48, 16
BLOCK_ROWS = 2**18


def sequences(count: int, steps: int, features: int, null: float) -> np.ndarray:
    """Two kinds of course, with gaps. One piece is repeated, as drawing 3 GB would outlast the timings."""
    rng = np.random.default_rng(0)
    piece = rng.standard_normal((min(count, 50_000), steps, features), dtype=np.float32)
    piece[::3] += np.linspace(-2, 2, steps, dtype=np.float32)[:, None]
    piece[rng.random(piece.shape, dtype=np.float32) < null] = np.nan
    return np.resize(piece, (count, steps, features))


def attribution(scale: float) -> Iterator[Row]:
    import torch

    from visfa_gpu.models.attribution import Panel
    from visfa_gpu.models.classifier import as_batch, freeze, to_tensor
    from visfa_gpu.models.networks import Architecture, Network

    value = sequences(int(1e6 * scale), STEPS, FEATURES, 0.3)
    length, place = np.full(len(value), STEPS), torch.device(choose("torch"))
    network = Network(Architecture("bilstm", STEPS, FEATURES, 2))
    network.fit_scalers(value[:500], length[:500], np.empty((500, 0), np.float32))
    freeze(network.to(place))

    def explain(block):
        label = to_tensor(np.zeros(len(block), np.int64), place)
        results = Panel([network]).explain(as_batch(block.arrays, place), label)
        return [results[name].cpu().shape for name in ("attention", "contribution")]

    source = Source({"value": value, "length": length}, 2**13)
    timing = measure(lambda: list(map_blocks(explain, source, concurrent=True)), repeats=1)
    work = f"Attention and contributions, {len(value):,} x 48 x 16, host memory to host memory"
    yield Row(work, timing.best, 3, first_call=timing.first)


def summaries(scale: float) -> Iterator[Row]:
    from visfa_gpu.cluster import NoRCE
    from visfa_gpu.summary import patterns, tally
    from visfa_gpu.summary.bins import fit_bins, survey
    from visfa_gpu.summary.codes import bin_codes
    from visfa_gpu.summary.contrast import feature_pairs, grid_cells, scores
    from visfa_gpu.summary.mask import Scope
    from visfa_gpu.summary.percentiles import percentile_cuts, weight_spread

    rng, value = np.random.default_rng(0), sequences(int(1e6 * scale), STEPS, FEATURES, 0.3)
    count, bins = len(value), fit_bins([survey(value[:2000], 0, value[:2000].shape)])
    value = to_device(value, "cuda")
    arrays = {
        "weight": to_device(rng.random((count, STEPS), dtype=np.float32), "cuda"),
        "codes": bin_codes(value, bins.cuts),
        "attribution": namespace(value).where(value == value, value, 0.0),
        "total": to_device(rng.random((count, FEATURES), dtype=np.float32), "cuda"),
        "feature": value[:, :, 0] + 0,
        "label": rng.integers(0, 2, count, dtype=np.int32),
        "selected": rng.random(count) < 0.5,
    }
    source = Source(arrays, BLOCK_ROWS, "cuda")
    cuts = percentile_cuts(source, weight_spread(source), [0.9, 1])
    scope = Scope(((cuts[0.9], cuts[1]),), 0, STEPS)

    def ranking_and_grid():
        order = np.argsort(-tally.tally(partial(tally.magnitude, scope), source)["total"])
        score = scores(tally.tally(partial(tally.by_feature, scope, 2), source)["count"], bins.sizes)
        counted = tally.tally(partial(tally.by_pair, scope, 2, feature_pairs(order)), source)
        return score, grid_cells(counted["cells"], bins.sizes[order])

    def denoise(rows):
        fitted = NoRCE().fit(rows)
        return fitted.labels_, fitted.typicality_

    def find_patterns():
        return patterns.find_clusters(patterns.sequences(source, ["feature"], scope, 2), denoise, count)

    for work, function, target in (
        (f"A filter, to the exact ranking and grid, {count:,} instances", ranking_and_grid, 0.03),
        (f"Exact patterns for a feature, {count:,} instances", find_patterns, 0.3),
    ):
        timing = measure(function)
        yield Row(work, timing.best, target, first_call=timing.first)


def gng(scale: float) -> Iterator[Row]:
    from visfa_gpu.gng import GNG

    rows = to_device(np.random.default_rng(0).standard_normal((int(1e6 * scale), 64), np.float32), "cuda")
    units = max(10, int(1000 * scale))
    timing = measure(lambda: to_host(GNG(units, algorithm="batch", random_state=0).fit(rows).prototypes_), 1)
    yield Row(f"GNG, {rows.shape[0]:,} x 64, {units:,} units", timing.best, 0.5, first_call=timing.first)


def linkage(scale: float) -> Iterator[Row]:
    from visfa_gpu.cluster import linkage

    rows = sequences(int(50_000 * scale), 180, 1, 0.5)[..., 0]
    timing = measure(lambda: linkage(rows, device="cuda"), repeats=1)
    yield Row(f"Ward linkage, {len(rows):,} x 180, half NULL", timing.best, 5, first_call=timing.first)


def table_line(line) -> str:
    return "| " + " | ".join(line) + " |"


def run_tests(say: Callable[[str], None]) -> bool:
    if not (find_spec("pytest") and find_spec("hypothesis")):
        say("Not run: they need pytest and Hypothesis.")
        return True
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", "cuda", *TEST_ARGUMENTS]
    try:
        ended = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_FOR_TESTS)
    except subprocess.TimeoutExpired:
        say(f"They did not end within {SECONDS_FOR_TESTS} s.")
        return False
    say(f"```\n{ended.stdout[-6000:]}```")
    return ended.returncode == 0


def check(say: Callable[[str], None], scale: float, tests: bool) -> bool:
    """Whether all results are right. A missed speed target is reported, and is no failure."""
    say("# GPU check\n")
    for stage, device, reason in parity.stages():
        say(f"- {stage}: **{device}** ({reason})")
    if choose("cupy") != "cuda":
        say("\nCuPy cannot use a GPU here, so nothing was checked.")
        return False
    say("\n## Against the CPU\n")
    passed = True
    for result in parity.compare():
        say(f"- {result.name}: **{result.verdict}** ({result.detail})")
        passed &= result.agrees
    say(f"\n## Speed\n\n{table_line(COLUMNS)}\n{table_line(['---'] * len(COLUMNS))}")
    for rows in (attribution, summaries, gng, linkage):
        try:
            for row in rows(scale):
                say(table_line(cells(row)))
        except Exception:
            say(f"\n```\n{traceback.format_exc()}```\n")
            passed = False
        cuda.release_pools()
    if tests:
        say("\n## Tests\n")
        passed &= run_tests(say)
    return passed


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-check.md"))
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the timed inputs, for a small card")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args(arguments)
    with options.output.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            for stream in (sys.stdout, file):
                print(text, file=stream, flush=True)

        return 0 if check(say, options.scale, not options.no_tests) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
