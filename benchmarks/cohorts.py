"""Studies for the benchmarks of summaries, whose speed does not depend on how a model was trained."""

from pathlib import Path

import numpy as np

import visfa_gpu as vf
from visfa_gpu.blocks import Block, map_blocks
from visfa_gpu.study.attributions import AttributionSink
from visfa_gpu.study.runs import new_run


def attributed(path: Path, data) -> "vf.Run":
    """A run whose attributions are heavy-tailed noise, as a model's are, and differ by feature."""
    study = vf.Study.create(path, data)
    shape = study.cohort.shape
    with new_run(study.root, "noise", "noise") as writer:
        sink = AttributionSink.create(writer, "contribution", shape, study.cohort.memory)
        writer.record["default_method"] = "contribution"

        def write(block: Block) -> None:
            rng = np.random.default_rng(block.start)
            noise = rng.random((len(block), *shape[1:]), dtype=np.float32) - 0.5
            noise *= rng.lognormal(size=(len(block), shape[1], 1)).astype(np.float32)
            sink.write(block.start, noise * np.linspace(1, 2, shape[2], dtype=np.float32), block["length"])

        list(map_blocks(write, study.source.only("length"), concurrent=True))
    return study.runs["noise"]
