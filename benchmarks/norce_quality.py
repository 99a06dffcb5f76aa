"""How often NoRCE finds a planted truth, on seeds that played no part in its design."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.planted_sequences import HARD_PATTERNS, PATTERNS, SINGLE_POPULATIONS, Case, outcome

SEEDS = range(1000, 1020)
FEW_SEEDS = SEEDS[:5]
ROWS, FEW_ROWS = 900, 100
PAPER = {"method": "paper", "linkage": "single"}


def outcomes(case: Case, count: int = ROWS, seeds: range = SEEDS, **options: object) -> np.ndarray:
    """Clusters, adjusted Rand index, good rows cut and outliers caught, each for every seed."""
    return np.array([outcome(case, seed, count, **options) for seed in seeds]).T


def single_population(case: Case) -> dict[str, object]:
    clusters, _, cut, _ = outcomes(case)
    return {
        "One cluster": np.mean(clusters == 1),
        "Rows cut as noise": cut.mean(),
        f"One cluster, {FEW_ROWS} rows": np.mean(outcomes(case, FEW_ROWS)[0] == 1),
        "One cluster, as published": np.mean(outcomes(case, seeds=FEW_SEEDS, **PAPER)[0] == 1),
    }


def patterns(case: Case) -> dict[str, object]:
    clusters, agreement, _, caught = outcomes(case)
    return {
        "Right count": np.mean(clusters == case.patterns),
        "Too many": np.mean(clusters > case.patterns),
        "ARI": agreement.mean(),
        "Worst ARI": agreement.min(),
        "Outliers caught": caught.mean(),
        f"ARI, {FEW_ROWS} rows": outcomes(case, FEW_ROWS)[1].mean(),
        "ARI, count given": outcomes(case, seeds=FEW_SEEDS, n_clusters=case.patterns)[1].mean(),
        "ARI, single linkage": outcomes(case, seeds=FEW_SEEDS, linkage="single")[1].mean(),
        "ARI, as published": outcomes(case, seeds=FEW_SEEDS, **PAPER)[1].mean(),
    }


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    for title, cases, judge in (
        ("NoRCE on single populations", SINGLE_POPULATIONS, single_population),
        ("NoRCE on well-separated patterns", PATTERNS, patterns),
        ("NoRCE at and past its limits", HARD_PATTERNS, patterns),
    ):
        rows = [{"Case": case.name, "NULL": case.null, **judge(case)} for case in cases]
        yield title, pd.DataFrame(rows).set_index("Case").round(3)


if __name__ == "__main__":
    for title, table in tables():
        print(f"{title}\n{table.to_string()}\n", flush=True)
