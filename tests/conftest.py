import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support import needs
from tests.support.studies import *  # noqa: F403
from visfa_gpu.device import choose

os.environ.setdefault("TQDM_DISABLE", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever modules are loaded, which varies with the order of the tests.
providers._get_local_constants = lambda: providers._local_constants

HAS_GPU = choose("cupy") == "cuda"
GPU = "cuda" if HAS_GPU else "emulated"


@pytest.fixture(params=["cpu", GPU])
def device(request, monkeypatch):
    """Runs the test on the CPU and on the GPU, which is emulated where there is none."""
    if request.param == "emulated":
        from tests.support import emulated_gpu

        needs.program("g++")
        emulated_gpu.install(monkeypatch)
    monkeypatch.setenv("VISFA_DEVICE", "cpu" if request.param == "cpu" else "auto")
    return "cpu" if request.param == "cpu" else "cuda"
