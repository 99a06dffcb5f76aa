import numpy as np
import pytest

from visfa_gpu.device import bincount, is_host, nan_quantiles, scatter_add, smallest_k, to_device, to_host


def test_arrays_go_to_the_device_and_back(device):
    array = np.arange(6.0).reshape(2, 3).T
    moved = to_device(array, device)
    assert is_host(moved) == (device == "cpu")
    np.testing.assert_array_equal(to_host(moved), array)


@pytest.mark.parametrize("size", [0, 200])
def test_bincount_and_scatter_add_equal_a_loop(device, size):
    rng = np.random.default_rng(size)
    index, rows = rng.integers(0, 5, size), rng.normal(size=(size, 3)).astype(np.float32)
    counts = to_host(bincount(to_device(index, device), 7))
    sums = to_host(scatter_add(to_device(index, device), to_device(rows, device), 7))
    assert counts.tolist() == [(index == i).sum() for i in range(7)]
    np.testing.assert_allclose(sums, [rows[index == i].sum(0) for i in range(7)], atol=1e-5)


def test_smallest_k_equals_a_sort(device):
    values = np.random.default_rng(0).normal(size=(9, 30))
    smallest, positions = map(to_host, smallest_k(to_device(values, device), 4))
    np.testing.assert_array_equal(positions, np.argsort(values)[:, :4])
    np.testing.assert_array_equal(smallest, np.sort(values)[:, :4])


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("width", [1, 2, 57])
def test_quantiles_equal_numpy(device, width):
    rng = np.random.default_rng(width)
    values = rng.normal(size=(20, width)).astype(np.float32)
    values[rng.random(values.shape) < np.linspace(0, 1, 20)[:, None]] = np.nan
    found = to_host(nan_quantiles(to_device(values, device), [0, 0.1, 0.5, 1]))
    np.testing.assert_allclose(found, np.nanquantile(values, [0, 0.1, 0.5, 1], axis=1).T, atol=1e-6)
