import numpy as np
import pytest
import torch

from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, freeze, log_odds, to_array, to_tensor
from visfa_gpu.models.networks import Architecture, Network

KINDS = ["lstm", "bilstm", "retain"]


def network_for(arrays, kind, place, classes=3, hidden=32):
    """With weights far from their start, where some are 0."""
    network = Network(Architecture(kind, 9, 4, classes, (0, 3), hidden))
    network.fit_scalers(arrays["value"], arrays["length"], arrays["static"])
    generator = torch.Generator().manual_seed(1)
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.25, generator=generator)
    freeze(network.to(place))
    return network


def explained(network, arrays, path_steps=0):
    label = to_tensor(arrays["label"].astype(np.int64) % network.architecture.classes, network.device)
    results = Panel([network]).explain(as_batch(arrays, network.device), label, path_steps=path_steps)
    results["odds"] = log_odds(results["logits"], label)
    results = {name: to_array(result) for name, result in results.items()}
    for name in results.keys() & {"contribution", "integrated_gradients"}:
        results[name][np.arange(arrays["value"].shape[1]) >= arrays["length"][:, None]] = 0
    return results


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("filling", [np.nan, 0, 1e30, -np.inf])
def test_padding_changes_nothing(arrays, kind, filling, place):
    network = network_for(arrays, kind, place)
    wider = np.full((70, 14, 4), filling, np.float32)
    used = np.arange(9) < arrays["length"][:, None]
    wider[:, :9][used] = arrays["value"][used]
    expected, found = explained(network, arrays), explained(network, {**arrays, "value": wider})
    for name in ("logits", "representation"):
        np.testing.assert_array_equal(found[name], expected[name])
    for name in ("attention", "contribution"):
        np.testing.assert_array_equal(found[name][:, :9], expected[name])
    assert not expected["attention"][~used].any()
    np.testing.assert_allclose(expected["attention"].sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_an_instance_alone_and_unpadded_gets_the_same_answer(arrays, kind, place):
    network = network_for(arrays, kind, place)
    together = explained(network, arrays)
    for row in (0, 4, 17):
        length = arrays["length"][row]
        one = {name: array[[row]] for name, array in arrays.items()}
        alone = explained(network, {**one, "value": one["value"][:, :length]})
        np.testing.assert_allclose(alone["logits"][0], together["logits"][row], atol=2e-3)
        np.testing.assert_allclose(
            alone["contribution"][0], together["contribution"][row, :length], atol=2e-3
        )


@pytest.mark.parametrize("kind", ["lstm", "bilstm"])
def test_contributions_are_the_slope_towards_the_baseline(arrays, kind):
    """By central differences in float64, which also checks each hand-written backward pass."""
    network = network_for(arrays, kind, torch.device("cpu"))
    found = explained(network, arrays)["contribution"]
    batch, label = as_batch(arrays, network.device), torch.tensor(arrays["label"])
    encoded = network.double().encode(
        batch._replace(value=batch.value.double(), static=batch.static.double())
    )
    for step, feature in np.ndindex(9, 4):
        nudge = torch.zeros(9, 4, dtype=torch.float64)
        nudge[step, feature] = 1e-7
        up, down = (
            log_odds(encoded.finish(*(each * (1 + sign * nudge) for each in encoded.inputs)).logits, label)
            for sign in (1, -1)
        )
        np.testing.assert_allclose(found[:, step, feature], (up - down) / 2e-7, atol=1e-4, rtol=1e-3)


def test_retain_contributions_add_up_to_the_log_odds_exactly(arrays, place):
    arrays["static"][:] = arrays["static"][1]
    results = explained(network_for(arrays, "retain", place, classes=2), arrays)
    # What is left is the bias and the static attributes' part, which is the same for all.
    rest = results["odds"] - results["contribution"].sum((1, 2))
    assert np.ptp(rest) < 1e-3 * np.ptp(results["odds"])


def test_integrated_gradients_add_up_to_the_change_from_the_baseline(arrays, place):
    network = network_for(arrays, "bilstm", place, classes=2)
    results = explained(network, arrays, path_steps=96)
    encoded = network.encode(as_batch(arrays, place))
    baseline = to_array(encoded.finish(*map(torch.zeros_like, encoded.inputs)).logits.diff()[:, 0])
    change = results["odds"] - baseline
    np.testing.assert_allclose(results["integrated_gradients"].sum((1, 2)), change, atol=0.02 * change.std())
    assert np.abs(results["contribution"].sum((1, 2)) - change).max() > 0.2 * change.std()


def test_wild_values_zeros_and_mere_presence_all_get_a_contribution(arrays, place):
    network = network_for(arrays, "bilstm", place)
    arrays["value"][8, 3, 0] = 1e9
    found = explained(network, arrays)["contribution"]
    used = np.arange(9) < arrays["length"][:, None]
    assert np.isfinite(found).all()
    assert found[8, 3, 0] != 0
    assert found[..., 1][used & (arrays["value"][..., 1] == 0)].all()
    assert found[..., 2][used].all()


def test_with_folds_each_instance_is_explained_by_its_own_model(arrays, place):
    networks = [network_for(arrays, "lstm", place) for _ in range(2)]
    networks[1].head.weight.mul_(-2)
    fold, batch = np.arange(70) % 2, as_batch(arrays, place)
    found = Panel(networks).explain(batch, to_tensor(arrays["label"], place), to_tensor(fold, place))
    for index, network in enumerate(networks):
        expected = explained(network, arrays)["logits"]
        np.testing.assert_allclose(
            to_array(found["logits"])[fold == index], expected[fold == index], atol=2e-3
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_default_of_float64_changes_nothing(arrays, kind, place):
    def results():
        network = network_for(arrays, kind, place)
        noisy = network.encode(as_batch(arrays, place), torch.Generator(place).manual_seed(0))
        return explained(network, arrays)["contribution"], to_array(noisy.finish(*noisy.inputs).logits)

    expected = results()
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_equal(results(), expected)
    finally:
        torch.set_default_dtype(torch.float32)
