"""Kills, full disks and other processes never cost a run."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf
from tests.study.interrupt import tensor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")


def study_with_a_run(path):
    study = vf.Study.create(path, tensor(0))
    study.add_attributions(tensor(5)["value"].values, name="earlier")
    return study


def assert_whole(study, seed):
    np.testing.assert_array_equal(study.data["value"], tensor(seed)["value"])
    assert (study.data["seed"] == seed).all()
    if seed == 0:
        np.testing.assert_array_equal(study.runs["earlier"].attribution(), tensor(5)["value"])
    for run in study.runs.values():
        assert len(run.instances) == 40 and run.focus(top=0.5).grid()["events"].sum() > 0


@pytest.mark.parametrize(
    ("operation", "how"),
    [(operation, "kill") for operation in ("create", "overwrite", "add", "train")]
    + [("overwrite", "full"), ("add", "full")],
)
def test_an_interrupted_write_happens_whole_or_not_at_all(tmp_path, operation, how):
    study_with_a_run(tmp_path / "start" / "s.zarr")
    command = [sys.executable, "-m", "tests.study.interrupt", operation, how, tmp_path]
    tries = [line.split(" ", 1) for line in subprocess.check_output(command, text=True).splitlines()]
    took_effect = []
    for name, said in tries:
        folder = tmp_path / name
        assert said.startswith("done") or (said == "killed" if how == "kill" else "No space left" in said), (
            said
        )
        study = vf.Study.open(folder / "s.zarr")
        replaced = study.data["seed"].values[0] == 1
        assert_whole(study, int(replaced))
        if created := (folder / "new.zarr").exists():
            assert_whole(vf.Study.open(folder / "new.zarr"), 1)
        took_effect.append(replaced or created or "new" in study.runs)
        assert "Nothing was changed" not in said or not took_effect[-1]

        # The next writer is not held up, and clears what was left.
        if operation in ("add", "train"):
            study.add_attributions(np.ones((40, 4)))
        else:
            vf.Study.create(folder / "s.zarr", tensor(2), overwrite=True)
        assert not list(folder.rglob(".visfa-*/new"))
    assert not took_effect[0] and any(took_effect)
    assert sum(not said.startswith("done") for _, said in tries) >= 5


def test_a_real_write_error_changes_nothing(tmp_path):
    study_with_a_run(tmp_path / "s.zarr")
    program = """
import resource, sys, numpy as np, visfa_gpu as vf
data = vf.from_arrays(np.random.default_rng(0).random((9000, 8, 2)), np.arange(9000) % 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
vf.Study.create(sys.argv[1], data, overwrite=True)
"""
    ended = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "s.zarr"], capture_output=True, text=True
    )
    assert "File too large. Nothing was changed" in ended.stderr
    assert_whole(vf.Study.open(tmp_path / "s.zarr"), 0)
    assert [path.name for path in tmp_path.iterdir()] == ["s.zarr"]


def test_two_processes_add_runs_while_a_reader_goes_on(tmp_path):
    study = study_with_a_run(tmp_path / "s.zarr")
    expected = study.runs["earlier"].focus().rank()
    program = """
import sys, numpy as np, visfa_gpu as vf
study = vf.Study.open(sys.argv[1])
study.add_attributions(np.ones((40, 4)), name=f"ready {sys.argv[2]}")
input()
for number in range(6):
    study.add_attributions(np.full((40, 4), float(sys.argv[2]) + number))
"""
    writers = [
        subprocess.Popen([sys.executable, "-c", program, study.path, first], stdin=subprocess.PIPE)
        for first in ("10", "20")
    ]
    while any(writer.poll() is None for writer in writers):
        for reader in (study, vf.Study.open(study.path)):
            pd.testing.assert_frame_equal(reader.runs["earlier"].focus().rank(), expected)
        if len(study.runs) >= 3 and not writers[0].stdin.closed:
            for writer in writers:
                writer.stdin.write(b"\n")
                writer.stdin.close()
    assert [writer.returncode for writer in writers] == [0, 0]
    added = [np.unique(run.attribution()).item() for run in list(study.runs.values())[3:]]
    assert sorted(added) == [*range(10, 16), *range(20, 26)]
