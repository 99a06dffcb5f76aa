"""A small log whose tensor is worked out by hand."""

import numpy as np

import visfa_gpu as vf

LOG = """\
id,date,action,amount,result
007,2024-01-13,quiz,1.5,Pass
007,2024-01-13,quiz,1200.25,Pass
007,2024-01-15,vidéo,-3,Pass
012,2024-01-14,forum post,4,Fail
012,2024-01-14,quiz,,Fail
103,2024-01-15,quiz,0,Pass
"""
NAMES = {"instance": "id", "time": "date", "feature": "action", "value": "amount", "label": "result"}
nan = np.nan
READINGS = [
    [[nan, 600.875, nan], [nan, nan, nan], [nan, nan, -3]],
    [[nan, nan, nan], [4, nan, nan], [nan, nan, nan]],
    [[nan, nan, nan], [nan, nan, nan], [nan, 0, nan]],
]


def read(source, **arguments):
    return vf.read_events(source, **{**NAMES, "kind": "readings", "quiet": True, **arguments})


def saved(folder, content, name="log.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_is_the_log(data):
    np.testing.assert_array_equal(data["value"], READINGS)
    assert data["instance"].values.tolist() == ["007", "012", "103"]
    assert data["feature"].values.tolist() == ["forum post", "quiz", "vidéo"]
    assert data["label"].values.tolist() == ["Pass", "Fail", "Pass"]
    assert data.indexes["time"].astype(str).tolist() == ["2024-01-13", "2024-01-14", "2024-01-15"]
    assert data["length"].values.tolist() == [3, 3, 3]
