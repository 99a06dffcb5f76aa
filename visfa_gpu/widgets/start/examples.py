"""Data to try both explorers on. None needs the network."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from platformdirs import user_cache_path

from visfa_gpu import __version__
from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.paths import user_path

if TYPE_CHECKING:
    import pandas as pd

    from visfa_gpu.study import Study

COHORTS = {"cohort": 2_000, "million": 1_000_000}

OFFERS = {
    "visfa": {
        "cohort": (
            "Simulated intensive care",
            "2,000 patients, 16 measures, 48 hours. Two ways of deteriorating are planted in it.",
        ),
        "log": (
            "An event log, step by step",
            "600 simulated patients as a CSV file, to try each step before you bring your own.",
        ),
    },
    "gng": {
        "iris": ("Iris", "150 flowers of three species, with 4 measurements."),
        "wine": ("Wine", "178 wines of three cultivars, with 13 chemical measures."),
        "breast_cancer": ("Breast cancer, Wisconsin", "569 biopsies, with 30 measures of their cells."),
        "digits": ("Handwritten digits", "1,797 pictures of 64 pixels."),
    },
}


def cohort_path(name: str) -> Path:
    if name not in COHORTS:
        raise unknown("demo", name, COHORTS)
    folder = user_path(os.environ.get("VISFA_CACHE") or user_cache_path("visfa-gpu")).absolute()
    return folder / f"demo-{name}-{__version__}.zarr"


def cohort_study(name: str, train: "Callable[[Study], Any]" = lambda study: study.train()) -> "Study":
    """A simulated cohort's study. It is built the first time, and then given to `train`."""
    from visfa_gpu.study import Study

    path, study = cohort_path(name), None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(f"{path}.lock").acquire()
    except OSError as error:
        raise VisfaError(
            f"The example cannot be kept in {path.parent}: {error.strerror}. Set VISFA_CACHE to a folder."
        ) from error
    with held:
        with suppress(VisfaError):
            study = Study.open(path)
        if study is None:
            from visfa_gpu.datasets import synthetic

            study = Study.create(path, synthetic(COHORTS[name]), overwrite=True)
        if not study.runs:
            train(study)
        next(reversed(study.runs.values())).prepare()
    return study


def event_log() -> bytes:
    """A small simulated cohort, as a hospital would export it."""
    from visfa_gpu.datasets import synthetic

    data = synthetic(600, 24, 6)[["value", "label"]].compute()
    log = data.to_dataframe(["instance", "time", "feature"]).dropna().reset_index()
    log = log[["instance", "time", "feature", "value", "label"]]
    header = ["patient", "hour", "measure", "value", "outcome"]
    return log.to_csv(index=False, header=header, float_format="%.1f").encode()


def table(name: str) -> "pd.DataFrame":
    """One of scikit-learn's tables, with its classes in the first column."""
    from sklearn import datasets

    bundle = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = bundle.data.copy()
    frame.insert(0, "class", bundle.target_names[bundle.target].astype(str))
    frame.attrs["title"] = OFFERS["gng"][name][0]
    return frame
