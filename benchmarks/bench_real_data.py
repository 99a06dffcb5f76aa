"""The default BiLSTM on OULAD and PhysioNet 2012: AUROC, training time, and agreement of the ranking."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import visfa_gpu as vf
from benchmarks.harness import Row, measure
from tests.support.needs import REAL_DATA

SPLITS = 5
LEAST_AGREEMENT = 0.8


def permutation_importance(run, rows: np.ndarray, repeats: int = 1) -> pd.DataFrame:
    """What giving each instance another's course of one feature does to the log-odds, and to the AUROC."""
    data = run.study.data.isel(instance=rows).compute()
    rng, positive = np.random.default_rng(0), data["label"].values == data["class"].values[1]
    before, table = logit(run.predict(data).values[:, 1]), []
    for index, name in list(enumerate(data["feature"].values)) * repeats:
        value = data["value"].copy()
        value.values[..., index] = value.values[rng.permutation(len(value)), :, index]
        after = logit(run.predict(data.assign(value=value)).values[:, 1])
        lost = roc_auc_score(positive, before) - roc_auc_score(positive, after)
        table.append({"feature": name, "log_odds": np.abs(after - before).mean(), "auroc": lost})
    return pd.DataFrame(table).groupby("feature").mean()


def agreement(run, rows: np.ndarray, repeats: int = 1) -> pd.Series:
    """The rank correlation of the run's ranking with each kind of permutation importance."""
    ranked = run.focus(method="contribution").rank()["contribution"]
    return permutation_importance(run, rows, repeats).corrwith(ranked, method="spearman")


def _row(name: str, data, least_auroc: float, most_seconds: float | None, repeats: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        study = vf.Study.create(Path(folder) / "study.zarr", data)
        timings = [measure(partial(study.train, seed=seed), repeats=0) for seed in range(SPLITS)]
        runs = [timing.result for timing in timings]
        aurocs = np.array([run.metrics["auroc"] for run in runs])
        held_out = [np.flatnonzero(run.instances["split"] == "test") for run in runs]
        agreed = pd.DataFrame(
            [agreement(run, rows, repeats) for run, rows in zip(runs, held_out, strict=True)]
        )
        effect = pd.DataFrame([run.faithfulness()["effect"] for run in runs]).mean()
    note = (
        f"AUROC {aurocs.mean():.3f} ({aurocs.min():.3f} to {aurocs.max():.3f}); rank correlation with "
        f"permutation importance {agreed['log_odds'].mean():.2f} by log-odds (least "
        f"{agreed['log_odds'].min():.2f}) and {agreed['auroc'].mean():.2f} by AUROC; faithfulness: "
        + ", ".join(f"{method} {size:.2f}" for method, size in effect.items())
    )
    met = aurocs.mean() >= least_auroc and agreed["log_odds"].mean() >= LEAST_AGREEMENT
    slowest = max(timing.best for timing in timings)
    return Row(
        f"BiLSTM on {name}, slowest of {SPLITS} splits", slowest, most_seconds, note=note, conditions_met=met
    )


def rows() -> Iterator[Row]:
    oulad, physionet = REAL_DATA / "oulad" / "oulad-3-presentations.zip", REAL_DATA / "physionet2012"
    if not (oulad.exists() and physionet.exists()):
        print("The real data was not found: set VISFA_TEST_DATA to the folder that holds it.")
        return
    yield _row("OULAD", vf.datasets.oulad(oulad), 0.89, 60, repeats=3)
    yield _row("PhysioNet 2012", vf.datasets.physionet2012(physionet), 0.85, None, repeats=1)
