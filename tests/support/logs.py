"""A small event log with a planted finding: those who fail use the forum less on days 4 to 6."""

import numpy as np
import pandas as pd


def course_log(students=120, days=10):
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [range(students), range(days), ["forum", "quiz", "video"]], names=["student", "day", "action"]
    )
    log = index.to_frame(index=False)
    fails = log["student"] % 3 == 0
    planted = (log["action"] == "forum") & log["day"].between(4, 6)
    log["clicks"] = 1 + rng.poisson(np.where(planted & ~fails, 12, 3))
    log["result"] = np.where(fails, "fail", "pass")
    return log
