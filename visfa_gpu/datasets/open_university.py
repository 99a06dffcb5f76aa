import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data.binning import Binner
from visfa_gpu.data.files import PathLike
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.datasets.release import Release

KEY = ["code_module", "code_presentation", "id_student"]


def oulad(path: PathLike, days: int = 180) -> xr.Dataset:
    """Daily clicks by activity type."""
    release = Release(path, "OULAD")

    def read(name: str) -> pd.DataFrame:
        with release[name].open() as stream:
            return pd.read_csv(stream, engine="pyarrow")

    info, sites, clicks = read("studentInfo"), read("vle"), read("studentVle")
    info = info[info["final_result"] != "Withdrawn"]
    row = pd.MultiIndex.from_frame(info[KEY]).get_indexer(pd.MultiIndex.from_frame(clicks[KEY]))
    codes, names = pd.factorize(sites["activity_type"], sort=True)
    feature = codes[pd.Index(sites["id_site"]).get_indexer(clicks["id_site"])]
    day = clicks["date"].to_numpy()
    used = (row >= 0) & (day >= 0) & (day < days)
    binner = Binner(len(info), days, ["counts"] * len(names))
    binner.add(row[used], day[used], feature[used], clicks["sum_click"].to_numpy()[used])
    return from_arrays(
        binner.value(),
        np.where(info["final_result"] == "Fail", "Fail", "Pass"),
        features=list(names),
        units=["clicks"] * len(names),
        attributes=info.drop(columns="final_result"),
        classes=["Pass", "Fail"],
        instances=info[KEY].astype(str).agg("/".join, axis=1),
        time_units="days",
    ).assign_attrs(
        title="Open University students",
        instance_noun="students",
        static=[
            "code_module",
            "code_presentation",
            "highest_education",
            "num_of_prev_attempts",
            "studied_credits",
        ],
    )
