import sys
from types import SimpleNamespace

import numpy as np
import pytest

from visfa_gpu.plot import shade as shading

COLOURS = ["#ff0000", "#0000ff"]


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    return rng.normal(size=(3000, 2)).astype(np.float32), rng.integers(0, 2, 3000), rng.random(3000) < 0.7


def test_pixels_mix_the_colours_of_the_points_in_them(points):
    xy, codes, selected = points
    image = shading.shade(xy, codes, selected, COLOURS, (-3, 3), (-2, 2), 48, 32)
    red, blue, out = (
        np.histogram2d(*xy[chosen].T, bins=(48, 32), range=[(-3, 3), (-2, 2)])[0].T[::-1]
        for chosen in (selected & (codes == 0), selected & (codes == 1), ~selected)
    )
    lit = red + blue > 0
    np.testing.assert_allclose(image[lit, 0], 255 * red[lit] / (red + blue)[lit], atol=0.51)
    assert np.array_equal(image[..., 3] > 0, lit | (out > 0))
    assert image[~lit, 3].max() < image[lit, 3].min()
    assert image[..., 3].ravel()[(red + blue).argmax()] == 255


def test_a_lone_point_is_a_dot_in_its_place():
    image = shading.shade(np.array([[0.255, 0.755]]), np.array([1]), None, COLOURS, (0, 1), (0, 1), 100, 100)
    lit = np.argwhere(image[..., 3])
    assert len(lit) > 20
    assert tuple(lit.mean(axis=0)) == (24, 25)


@pytest.mark.parametrize(("device", "frames"), [("auto", 1), ("cpu", 0)])
def test_with_cuml_on_a_gpu_datashader_is_given_cudf_s_frame(points, monkeypatch, device, frames):
    """Only the hand-over: this stand-in for cuDF gives back a pandas frame, of the points turned about."""
    given = []

    def from_pandas(frame):
        given.append(frame.dtypes.astype(str).to_dict())
        return frame.assign(x=-frame["x"])

    arguments = (*points, COLOURS, (-3, 3), (-2, 2), 48, 32)
    plain = shading.shade(*arguments, "cpu")
    monkeypatch.setitem(sys.modules, "cudf", SimpleNamespace(from_pandas=from_pandas))
    monkeypatch.setattr(shading, "choose", lambda library, device: "cuda" if device == "auto" else device)
    assert np.array_equal(shading.shade(*arguments, device), plain[:, ::-1] if frames else plain)
    assert given == [{"x": "float32", "y": "float32", "layer": "category"}] * frames
