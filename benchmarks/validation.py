"""`make validate`: how well each attribution method recovers a planted truth, as Markdown tables."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import visfa_gpu as vf
from benchmarks.captum_peer import integrated_gradients
from benchmarks.planted_cohorts import CASES, Case, Planted, plant
from visfa_gpu.device import cores

METHODS = ("attention", "contribution", "captum")
MEASURES = ("window", "ranking", "clusters", "faithfulness")
HEADINGS = ("Window precision", "Ranking", "Clusters", "Faithfulness")


def window_precision(run: vf.Run, method: str | None, truth: Planted) -> float:
    """The share of the top events that lie in the window, with a focus no larger than the evidence."""
    mask = run.focus(top=min(0.1, truth.evidence_share), method=method).mask.values
    return mask[:, truth.window].sum() / mask.sum()


def ranking(focus: vf.Focus, truth: Planted) -> float:
    """The share of the planted features that come before all others."""
    return focus.rank().index[: len(truth.features)].isin(truth.features).mean()


def clusters(focus: vf.Focus, truth: Planted) -> float:
    """The adjusted Rand index against the planted sub-patterns, averaged over the classes.

    A class without sub-patterns scores 1 as one cluster, and 0 as more.
    """
    found, label = focus.patterns(truth.features[0])["assignment"].values, truth.data["label"].values
    members = [(label == name) & (found >= 0) for name in np.unique(label)]
    return np.mean([adjusted_rand_score(truth.pattern[own], found[own]) * own.any() for own in members])


def score(case: Case, seed: int, captum: bool = True) -> pd.DataFrame:
    """A row for each method, for a BiLSTM with the default settings."""
    truth = plant(case, seed)
    with tempfile.TemporaryDirectory() as folder:
        study = vf.Study.create(Path(folder, "planted.zarr"), truth.data)
        run = study.train("bilstm", seed=seed)
        others = [study.add_attributions(integrated_gradients(run), name="captum")] if captum else []
        effect = run.faithfulness(*others)["effect"]
        sources = [(run, "attention"), (run, "contribution"), *((other, None) for other in others)]
        rows = {}
        for name, (source, method) in zip(METHODS, sources, strict=False):
            focus = source.focus(method=method)
            rows[name] = {
                "window": window_precision(source, method, truth),
                "ranking": ranking(focus, truth),
                "clusters": clusters(focus, truth),
                "faithfulness": effect[name] / effect["random"],
                "auroc": run.metrics["auroc"],
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def attribution_table(cases: list[Case], seeds: list[int]) -> pd.DataFrame:
    jobs = list(product(cases, seeds))
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        scored = pd.concat(pool.map(score, *zip(*jobs, strict=True)), keys=[case.name for case, _ in jobs])
    means = scored.groupby(level=[0, 1], sort=False).mean().unstack(sort=False)
    table = {"AUROC": means["auroc", METHODS[0]].map("{:.2f}".format)}
    for measure, heading in zip(MEASURES, HEADINGS, strict=True):
        digits = 1 if measure == "faithfulness" else 2
        table[heading] = [
            " / ".join(f"{x:.{digits}f}" for x in row) for row in means[measure][[*METHODS]].values
        ]
    return pd.DataFrame(table).rename_axis("Case")


def markdown(table: pd.DataFrame) -> str:
    flat = table.reset_index(drop=table.index.names == [None])
    cells = flat.map(lambda cell: f"{cell:.2f}" if isinstance(cell, float) else cell).values
    return "\n".join(
        "| " + " | ".join(map(str, line)) + " |" for line in [flat.columns, ["---"] * flat.shape[1], *cells]
    )


def tables(words: list[str], seeds: list[int]) -> Iterator[tuple[str, pd.DataFrame]]:
    if cases := [case for case in CASES if not words or any(word in case.name for word in words)]:
        title = f"Attention / contributions / Captum's integrated gradients; the mean of seeds {seeds}"
        yield title, attribution_table(cases, seeds)
    if not words or "NoRCE" in words:
        from benchmarks import norce_quality

        yield from norce_quality.tables()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the cases with one of these in their name, or NoRCE"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    options = parser.parse_args()
    # The processes already fill the cores.
    os.environ.update(TQDM_DISABLE="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for title, table in tables(options.words, options.seeds):
        print(f"## {title}\n\n{markdown(table)}\n", flush=True)


if __name__ == "__main__":
    main()
