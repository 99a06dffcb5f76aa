import re
from pathlib import Path

import pytest

import visfa_gpu as vf
from tests.support import needs
from visfa_gpu.device import choice, choose, cuda

KERNELS = sorted(Path(vf.__file__).parent.rglob("*.cu"))


@pytest.fixture
def only_torch_works(monkeypatch):
    found = {"torch": choice.Choice("cuda", "it works")}
    monkeypatch.setattr(choice, "_available", lambda name: found.get(name, choice.Choice("cpu", "no driver")))
    monkeypatch.delenv("VISFA_DEVICE", raising=False)


def test_auto_takes_the_gpu_stage_by_stage(only_torch_works):
    assert [choose(library) for library in ("torch", "cupy", "cuml")] == ["cuda", "cpu", "cpu"]


def test_cuda_without_one_is_an_error_except_for_cuml(only_torch_works):
    with pytest.raises(vf.VisfaError, match="no driver"):
        choose("cupy", "cuda")
    assert choose("cuml", "cuda") == "cpu"


def test_the_argument_beats_the_environment(only_torch_works, monkeypatch):
    monkeypatch.setenv("VISFA_DEVICE", "cpu")
    assert (choose("torch"), choose("torch", "cuda")) == ("cpu", "cuda")
    monkeypatch.setenv("VISFA_DEVICE", "gpu")
    with pytest.raises(vf.VisfaError, match="VISFA_DEVICE 'gpu'"):
        choose("torch")


@pytest.mark.parametrize("source", KERNELS, ids=lambda path: path.name)
@pytest.mark.parametrize("architecture", ["75", "90"])
def test_every_kernel_compiles_for_real_cards(source, architecture):
    try:
        from cupy.cuda import compiler
    except ImportError:
        needs.lacking("CuPy is not installed")
    options = (*cuda.NVRTC_OPTIONS, f"-arch=sm_{architecture}")
    binary, _ = compiler._NVRTCProgram(source.read_text(), source.name, method="cubin").compile(options)
    names = re.findall(
        r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)', source.read_text()
    )
    assert names and all(name.encode() in binary for name in names)
