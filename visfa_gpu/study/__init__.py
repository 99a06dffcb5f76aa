"""The Zarr store, and Study, Run and Focus over it."""

from visfa_gpu.study.focus import Focus
from visfa_gpu.study.run import Run
from visfa_gpu.study.study import Study

__all__ = ["Focus", "Run", "Study"]
