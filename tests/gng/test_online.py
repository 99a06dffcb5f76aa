from dataclasses import asdict

import numpy as np
import pytest

from tests.gng.reference import ReferenceGNG
from tests.gng.shapes import concentric_rings
from visfa_gpu.gng import GNG, online
from visfa_gpu.gng.network import Network


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_units": 12},
        {"max_units": 25, "insert_every": 7, "max_edge_age": 3, "winner_step": 0.4, "utility_ratio": 1.5},
    ],
)
def test_follows_the_reference_step_for_step(arguments):
    signals = concentric_rings(0, 2000)[0]
    signals[1400:] += 4  # The data moves away, which leaves units idle.
    settings = GNG(**arguments).settings()
    network = Network.seeded(signals[:2])
    reference = ReferenceGNG(*signals[:2], **asdict(settings))
    for signal in signals:
        online.learn(network, signal[None], settings, settings.max_units)
        reference.learn(signal)
        assert network.edges.tolist() == reference.edges()
        assert np.allclose(network.prototypes, [unit.prototype for unit in reference.units], rtol=1e-9)
        records = np.array([network.error, network.utility]).T * network.frame.length**2
        assert np.allclose(records, [(unit.error, unit.utility) for unit in reference.units], rtol=1e-9)
    assert reference.removed_as_idle > 0
    assert reference.removed_as_lone > 0 or "max_edge_age" not in arguments

    at_once = Network.seeded(signals[:2])
    online.learn(at_once, signals, settings, settings.max_units)
    assert np.array_equal(at_once.prototypes, network.prototypes)
    assert np.array_equal(at_once.edges, network.edges)


@pytest.mark.parametrize("whole_numbers", [False, True])
def test_growing_one_unit_at_a_time_gives_the_same_network(whole_numbers):
    X = concentric_rings(1, 300)[0]
    X = np.round(X * 4) if whole_numbers else X
    model = GNG(algorithm="online", random_state=3)
    growth = model.start(X)
    while not growth.levelled:
        growth.advance(most_new=1)
    watched = model.adopt(growth, growth.settle())
    assert np.array_equal(watched.prototypes_, GNG(algorithm="online", random_state=3).fit(X).prototypes_)
