"""The Open University Learning Analytics dataset: students' daily clicks, against passing or failing."""

import numpy as np
import xarray as xr

from visfa_gpu.data import read_events, read_table
from visfa_gpu.data.cells import fold
from visfa_gpu.data.files import PathLike
from visfa_gpu.datasets.release import Release, download
from visfa_gpu.errors import VisfaError, listing, whole_number

PUBLISHER = "https://archive.ics.uci.edu/static/public/349/"
ARCHIVE = "open+university+learning+analytics+dataset.zip"
KEY = ["code_module", "code_presentation", "id_student"]
# Withdrawn students are left out: the day of their last click gives their label away.
CLASSES = {"pass": "Pass", "distinction": "Pass", "fail": "Fail"}
ATTRIBUTES = {
    "code_module": "Module",
    "code_presentation": "Presentation",
    "id_student": "Student",
    "gender": "Gender",
    "region": "Region",
    "highest_education": "Highest education",
    "imd_band": "Deprivation band",
    "age_band": "Age band",
    "num_of_prev_attempts": "Previous attempts",
    "studied_credits": "Credits studied",
    "disability": "Disability",
}
STATIC = ["code_module", "code_presentation", "highest_education", "num_of_prev_attempts", "studied_credits"]


def oulad(path: PathLike | None = None, days: int = 180) -> xr.Dataset:
    """Each student's clicks by type of activity on a module's first `days` days, labelled "Pass" or "Fail".

    `path` is the release's zip or folder. Without it, the release is downloaded from the UCI repository.
    A distinction counts as a pass, and students who withdrew are left out.
    """
    days = whole_number("days", days)
    release = Release(download("oulad", PUBLISHER, [ARCHIVE]) / ARCHIVE if path is None else path, "OULAD")
    clicks, students = release["studentVle"], read_table(release["studentInfo"]).rename(columns=str.lower)
    sites = read_table(release["vle"]).rename(columns=str.lower)
    if absent := {"id_site", "activity_type"} - {*sites} or {"final_result", *ATTRIBUTES} - {*students}:
        raise VisfaError(f"{release.path} is not OULAD as published: the column {min(absent)!r} is missing.")
    sites = sites[["id_site", "activity_type"]].dropna().drop_duplicates().sort_values("activity_type")
    if len(twice := sites["id_site"][sites["id_site"].duplicated()]):
        raise VisfaError(f"{release['vle']} gives two activity types for the sites {listing(twice, 3)}.")
    results = set(map(fold, students["final_result"].dropna().unique()))
    students["imd_band"] = students["imd_band"].replace("10-20", "10-20%")
    data = read_events(
        clicks,
        instance=KEY,
        time="date",
        feature="id_site",
        features=dict(zip(sites["id_site"], sites["activity_type"], strict=True)),
        value="sum_click",
        kind="counts",
        window=days,
        labels=students,
        label="final_result",
        classes={name: CLASSES.get(name) for name in [*CLASSES, *results] if name in results},
        attributes=list(ATTRIBUTES),
        quiet=True,
    )
    if len(unlisted := data.indexes["feature"].difference(sites["activity_type"].astype(str))):
        raise VisfaError(
            f"{release['vle']} gives no activity type for the sites {listing(unlisted, 3)}, which have "
            "clicks. Replace it with the whole table."
        )
    data["time"].attrs["units"] = "days"
    for name, title in ATTRIBUTES.items():
        data[name].attrs["long_name"] = title
    data.coords["units"] = ("feature", np.full(data.sizes["feature"], "clicks", object))
    return data.assign_attrs(
        title="Open University students",
        description=f"Clicks on the first {days} days of a module, against passing or failing it. "
        "Kuzilek, Hlosta and Zdrahal, Scientific Data 4, 2017; CC BY 4.0.",
        instance_noun="students",
        static=STATIC,
        group="id_student",
    )
