"""`interrupt.py OPERATION HOW FOLDER`: repeat an operation, and cut it short at another point each time.

Each try is a forked process working on its own copy of FOLDER/start. HOW is "kill" for a real SIGKILL, or
"full" for a disk that takes nothing more from that point on.
"""

import errno
import os
import shutil
import signal
import sys
from pathlib import Path

import dask.array  # noqa: F401  Imported once, before the forks.
import numpy as np

import visfa_gpu as vf

TRIES = {"create": 14, "overwrite": 14, "add": 12, "train": 5}
REMOVALS = ("os.remove", "os.rmdir")


def tensor(seed):
    rng = np.random.default_rng(seed)
    return vf.from_arrays(rng.normal(size=(40, 4, 2)), np.arange(40) % 2, attributes={"seed": [seed] * 40})


OPERATIONS = {
    "create": lambda folder: vf.Study.create(folder / "new.zarr", tensor(1)),
    "overwrite": lambda folder: vf.Study.create(folder / "s.zarr", tensor(1), overwrite=True),
    "add": lambda folder: vf.Study.open(folder / "s.zarr").add_attributions(np.ones((40, 4, 2)), name="new"),
    "train": lambda folder: vf.Study.open(folder / "s.zarr").train("lstm", name="new", epochs=1),
}


def attempt(operation, how, start, folder, stops):
    """In the child. `stops` is given the changes to the disk so far, the last of which is about to happen."""
    shutil.copytree(start, folder)
    seen = []

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (writes or event in ("os.rename", "os.mkdir", *REMOVALS)):
            return
        if event not in REMOVALS and str(folder) not in str(arguments[0]):
            return
        seen.append("swap" if event == "os.rename" and os.path.isdir(arguments[0]) else event)  # noqa: PTH112
        if stops(seen):
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            elif writes or event == "os.mkdir":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    try:
        OPERATIONS[operation](folder)
        print("done", *seen, flush=True)
    except vf.VisfaError as error:
        print(error, flush=True)


def forked(*arguments):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.dup2(writer, 1)
        try:
            attempt(*arguments)
        except BaseException as error:
            print("crashed", repr(error), flush=True)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        said = pipe.read().strip()
    return "killed" if os.waitpid(child, 0)[1] == signal.SIGKILL else said


def main(operation, how, folder):
    assert vf.Study and vf.from_arrays
    if operation == "train":
        import torch._dynamo  # noqa: F401
    start = folder / "start"
    _, *events = forked(operation, how, start, folder / "whole", lambda seen: False).split()
    points = {
        f"change-{count}": lambda seen, count=count: len(seen) > count
        for count in np.linspace(0, len(events) - 1, TRIES[operation]).astype(int).tolist()
    }
    # Threads race to make the same folders, so a swap comes after more changes in one try than in another.
    for swap in range(events.count("swap")):
        points[f"before-swap-{swap}"] = lambda seen, swap=swap: seen.count("swap") > swap
        points[f"after-swap-{swap}"] = lambda seen, swap=swap: seen[:-1].count("swap") > swap
    for name, stops in points.items():
        print(name, forked(operation, how, start, folder / name, stops), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
