import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

from visfa_gpu.models.calibration import calibrate
from visfa_gpu.models.quality import assess, better_order


def scored(rng, shares, count, skill):
    label = np.r_[np.arange(len(shares)), rng.choice(len(shares), count, p=shares)]
    logits = rng.normal(size=(len(label), len(shares))) + skill * np.eye(len(shares))[label]
    return softmax(logits, axis=1), label


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.5, 0.3, 0.15, 0.05]])
@pytest.mark.parametrize("ties", [False, True])
def test_metrics_equal_scikit_learns(shares, ties):
    probability, label = scored(np.random.default_rng(0), shares, 400, 1)
    if ties:
        probability = softmax(np.log(probability).round(), axis=1)
    found, predicted = assess(probability, label).estimates, probability.argmax(1)
    score = probability[:, 1] if len(shares) == 2 else probability
    assert found["auroc"].value == pytest.approx(roc_auc_score(label, score, multi_class="ovr"))
    assert found["balanced_accuracy"].value == pytest.approx(balanced_accuracy_score(label, predicted))
    assert found["accuracy"].value == pytest.approx(accuracy_score(label, predicted))
    assert found["accuracy"].baseline == np.mean(label == 0)
    assert found["balanced_accuracy"].baseline == 1 / len(shares)


@pytest.mark.parametrize("shares", [[0.85, 0.15], [0.6, 0.3, 0.1]])
def test_intervals_cover_the_truth_95_times_in_100(shares):
    rng = np.random.default_rng(1)
    truth = assess(*scored(rng, shares, 100_000, 1.2)).estimates
    trials = [assess(*scored(rng, shares, 300, 1.2)).estimates for _ in range(300)]
    for name, estimate in truth.items():
        assert 0.91 < np.mean([each[name].low <= estimate.value <= each[name].high for each in trials]) < 0.99


def test_copies_in_one_group_do_not_narrow_the_interval():
    probability, label = scored(np.random.default_rng(2), [0.7, 0.3], 200, 1)
    copies = np.repeat(np.arange(len(label)), 10)
    once, grouped = assess(probability, label), assess(probability[copies], label[copies], copies)
    np.testing.assert_allclose(grouped.estimates["auroc"], once.estimates["auroc"])


@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.4, 0.3, 0.3]])
def test_chance_is_told_from_skill(shares):
    rng = np.random.default_rng(3)
    assert np.mean([assess(*scored(rng, shares, 300, 0)).no_better_than_chance for _ in range(200)]) >= 0.98
    assert not any(assess(*scored(rng, shares, 300, 2)).no_better_than_chance for _ in range(20))


def test_swapped_columns_are_found_and_honest_ones_left():
    rng = np.random.default_rng(4)
    probability, label = scored(rng, [0.4, 0.3, 0.2, 0.1], 600, 1.5)
    assert better_order(probability, label) is None
    assert better_order(probability[:, [0, 2, 3, 1]], label).tolist() == [0, 2, 3, 1]
    assert better_order(*scored(rng, [0.5, 0.5], 600, 0)) is None


def test_calibration_recovers_the_true_probabilities_from_a_balanced_sample():
    rng = np.random.default_rng(5)
    label = np.arange(8000) % 2
    score = rng.normal(size=8000) + 2 * label
    truth = expit(2 * score - 2 + np.log(1 / 9))
    logits = np.c_[np.zeros(8000), 5 * score + 3]
    fit = calibrate(logits, label, np.where(label, 1.0, 9.0))
    np.testing.assert_allclose(softmax(logits * fit[0] + fit[1:], axis=1)[:, 1], truth, atol=0.04)


def test_a_tiny_class_does_not_hide_skill_at_the_others():
    rng = np.random.default_rng(0)
    label = np.repeat([0, 1, 2, 3], [40, 40, 40, 1])
    probability = rng.dirichlet(np.ones(4), len(label))
    probability[:, 0] += label == 0
    quality = assess(probability / probability.sum(1, keepdims=True), label)
    assert quality.estimates["auroc"].value < 0.78 and not quality.no_better_than_chance
