import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients
from sklearn.metrics import roc_auc_score
from torch import nn

import visfa_gpu as vf
from tests.modelling import modules
from tests.modelling.modules import Formula, low_pressure, scale


def tensors(data):
    age = torch.tensor(data["age"].values[:, None]).float()
    return torch.tensor(data["value"].values), torch.tensor(data["length"].values).long(), age


def logits_of(module, value, length, age):
    extra = {modules.PackedGru: [length], modules.Transformer: [length], modules.Convolution: [age]}
    result = module(value, *extra.get(type(module), []))
    logits = (result[0] if isinstance(result, tuple) else result).reshape(len(value), -1)
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


def fitted(kind, data):
    """In train mode, with the gradients of its last step still on it."""
    torch.manual_seed(0)
    module, (value, length, age) = kind(), tensors(data)
    target = torch.tensor(data["label"].values == "Deteriorated").float()
    optimiser = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(15):
        optimiser.zero_grad()
        odds = logits_of(module, scale(value), length, age)
        nn.functional.binary_cross_entropy_with_logits(odds, target).backward()
        optimiser.step()
    return module


def state_of(module):
    return copy.deepcopy(
        {
            "tensors": module.state_dict(),
            "gradients": [each.grad for each in module.parameters()],
            "flags": [each.requires_grad for each in module.parameters()]
            + [each.training for each in module.modules()]
            + [each.dropout for each in module.modules() if isinstance(each, nn.RNNBase)]
            + [len(each._forward_pre_hooks) for each in module.modules()],
            "generator": torch.get_rng_state(),
        }
    )


@pytest.mark.parametrize("kind", [modules.Lstm, modules.PackedGru, modules.Transformer, modules.Convolution])
def test_any_module_is_explained_as_plain_torch_would_and_left_as_it_was(kind, study, data):
    module, (value, length, age) = fitted(kind, data), tensors(data)
    before = state_of(module)
    run = study.add_model(module, preprocess=scale, static=["age"] if kind is modules.Convolution else None)
    torch.testing.assert_close(state_of(module), before, rtol=0, atol=0)

    point = scale(value).requires_grad_()
    odds = logits_of(module.eval(), point, length, age)
    mean = point.detach().where(~value.isnan(), torch.nan).nanmean((0, 1))
    expected = (torch.autograd.grad(odds.sum(), point)[0] * (point.detach() - mean)).where(~value.isnan(), 0)
    np.testing.assert_allclose(run.probabilities()[:, 1], odds.detach().sigmoid(), atol=1e-5)
    np.testing.assert_allclose(run.predict(data), run.probabilities(), atol=1e-5)
    np.testing.assert_allclose(run.attribution("contribution"), expected, atol=2e-3, rtol=1e-2)
    if kind is modules.PackedGru:
        np.testing.assert_allclose(run.attribution("attention"), module.attention.detach()[..., 0], atol=1e-5)
    else:
        assert list(run.faithfulness().index) == ["contribution", "random"]
    assert run.focus().rank().index[0] in data.attrs["planted"]["features"]
    assert run.representation().shape == (240, module.head.in_features)


def test_a_scaler_module_keeps_its_statistics(study):
    scaler = modules.Scaler()
    before = state_of(scaler)
    study.add_model(Formula(low_pressure), preprocess=scaler)
    torch.testing.assert_close(state_of(scaler), before, rtol=0, atol=0)


class CustomLstm(nn.LSTM):
    def forward(self, value):
        return super().forward(value * 1.0)


@pytest.mark.parametrize("recurrent", [nn.LSTM, CustomLstm])
def test_cudnn_is_never_asked_for_a_backward_pass_in_eval_mode(recurrent, study, data, monkeypatch):
    module, calls, lstm = fitted(lambda: modules.Lstm(recurrent), data), [], torch._VF.lstm

    def spy(*arguments):
        dropout, train = arguments[5:7]
        calls.append(((train or not torch.backends.cudnn.enabled), train and dropout))
        return lstm(*arguments)

    monkeypatch.setattr(torch._VF, "lstm", spy, raising=False)
    study.add_model(module, preprocess=scale)
    assert calls and all(differentiable and not drops for differentiable, drops in calls)
    assert torch.backends.cudnn.enabled


def test_integrated_gradients_equal_captums_and_see_what_one_gradient_misses(study, data):
    # Saturated where the pressure is low, so a single gradient is near 0 just where the evidence is.
    module = Formula(lambda value: (-3 * value[:, 5:8, 1]).tanh().sum(1) + 0.1 * value[..., 3].sum(1))
    run = study.add_model(module, preprocess=scale, integrated_gradients=50)
    value = tensors(data)[0]
    mean = scale(value).where(~value.isnan(), torch.nan).nanmean((0, 1))
    baseline = torch.where(value.isnan(), scale(value), mean)
    expected = IntegratedGradients(module).attribute(scale(value), baseline)
    np.testing.assert_allclose(run.attribution("integrated_gradients"), expected, atol=0.02)
    assert run.default_method == "integrated_gradients"
    assert run.faithfulness()["effect"].idxmax() == "integrated_gradients"


@pytest.mark.parametrize("with_mask", [False, True])
def test_a_feature_that_the_model_ignores_ranks_last_however_well_it_separates(with_mask, tmp_path, data):
    data = data.copy(deep=True)
    data["value"].loc[{"feature": "Glucose"}] = 100 + 100 * (data["label"] == "Deteriorated")
    module = Formula(lambda value: low_pressure(value) + 0.1 * value[..., :4].sum((1, 2)))
    masked = lambda value: torch.cat([scale(value), value.isnan().float()], 2)  # noqa: E731
    run = vf.Study.create(tmp_path / "s.zarr", data).add_model(
        module, preprocess=masked if with_mask else scale
    )
    ranking = run.focus().rank()
    assert (ranking.index[0], ranking.index[-1]) == ("Mean arterial pressure", "Glucose")
    assert ranking.loc["Glucose", "contribution"] == 0
    assert ranking["score"].idxmax() == "Glucose"


def test_features_and_classes_follow_the_modules_own_order(study, data):
    expected = study.add_model(Formula(low_pressure), preprocess=scale)
    run = study.add_model(
        Formula(lambda value: torch.stack([low_pressure(value.flip(2)), 0 * value[:, 0, 0]], 1)),
        preprocess=lambda value: ((value - 82) / 10).nan_to_num(),
        features=["Mean arterial pressure", "Heart rate"],
        classes=["Deteriorated", "Stable"],
    )
    np.testing.assert_allclose(run.probabilities(), expected.probabilities(), atol=1e-6)
    np.testing.assert_allclose(run.attribution(), expected.attribution(), atol=1e-5)


def test_with_more_classes_each_instances_own_is_explained(tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(90) % 3
    value = rng.normal(size=(90, 4, 3)) + 2 * np.eye(3)[label][:, None]
    study = vf.Study.create(tmp_path / "s.zarr", vf.from_arrays(value, label))
    run = study.add_model(Formula(lambda value: value.sum(1)))
    own = run.attribution().values[np.arange(90), :, label]
    np.testing.assert_allclose(own, (value - value.mean((0, 1)))[np.arange(90), :, label], atol=1e-4)
    with pytest.raises(vf.VisfaError, match=r"classes=\[1, 2, 0\]"):
        study.add_model(Formula(lambda value: value.sum(1)[:, [1, 2, 0]]))


def test_metrics_say_which_instances_they_cover(study, data):
    everyone = study.add_model(Formula(low_pressure), preprocess=scale)
    assert "all 240 instances" in everyone.metrics.covers
    assert set(everyone.instances["split"]) == {"unknown"}
    held_out = np.arange(240) % 3 == 0
    ids = data["instance"].values[held_out]
    truth = roc_auc_score((data["label"] == "Deteriorated")[held_out], everyone.probabilities()[held_out, 1])
    for test in (held_out, ids[::-1].tolist(), data["instance"].copy(data=held_out)[::-1]):
        run = study.add_model(Formula(low_pressure), preprocess=scale, test=test)
        assert run.metrics["auroc"] == pytest.approx(truth)
        assert "80 instances" in run.metrics.covers
        np.testing.assert_array_equal(run.focus(where={"split": "test"}).selected, held_out)


def test_the_study_reopens_without_the_modules_code_or_torch(study, data):
    run = study.add_model(Formula(low_pressure), name="mine", preprocess=scale)
    script = f"""
import sys, visfa_gpu as vf
run = vf.Study.open({str(study.path)!r}).runs["mine"]
print(run.metrics["auroc"], run.faithfulness().shape, run.focus(where={{"correct": True}}).rank().index[0])
assert "torch" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=study.path.parent)
    assert printed.strip() == f"{run.metrics['auroc']} (2, 3) Mean arterial pressure"
    with pytest.raises(vf.VisfaError, match="add_model"):
        vf.Study.open(study.path).runs["mine"].predict(data)


def nan_late(value):
    """Fails for one instance only, in the second block."""
    return low_pressure(value) / (value[:, 0, 0] < 100)


@pytest.mark.parametrize(
    ("message", "function", "options"),
    [
        ("preprocess", low_pressure, {"preprocess": None}),
        (r"shape \(batch, 2\)", lambda value: value.sum(1), {}),
        (r"shape \(batch, 2\)", lambda value: {"logits": low_pressure(value)}, {}),
        (r"attention of shape", lambda value: (low_pressure(value), value), {}),
        (r"classes=\['Deteriorated', 'Stable'\]", lambda value: -low_pressure(value), {}),
        ("classes must list", low_pressure, {"classes": [0, 1]}),
        ("returns probabilities", lambda value: low_pressure(value)[:, None].sigmoid().squeeze(1), {}),
        ("returns probabilities", lambda value: value.sum(1)[:, :2].softmax(1), {}),
        ("no gradient", lambda value: low_pressure(value).detach(), {}),
        ("no gradient", lambda value: low_pressure(value.detach()) * torch.ones(1).requires_grad_(), {}),
        ("returns probabilities", lambda value: value.sum(1)[:, :2].log_softmax(1).exp(), {}),
        ("fixed numbers", low_pressure, {"preprocess": lambda value: scale(value) - scale(value).mean(0)}),
        (
            "fixed numbers",
            low_pressure,
            {"preprocess": lambda value: (value - value.nanmean(0)).nan_to_num()},
        ),
        ("features=", lambda value: value @ torch.ones(7), {}),
        ("Unknown feature 'Pulse'", low_pressure, {"features": ["Pulse"]}),
        ("no argument", low_pressure, {"static": ["age"]}),
        ("holds text", low_pressure, {"static": ["ward"]}),
        ("test lists '999'", low_pressure, {"test": [1, 999]}),
        ("two or more classes", low_pressure, {"test": [1]}),
    ],
)
def test_a_module_that_does_not_fit_is_refused(message, function, options, study, refused):
    refused(message, study.add_model, Formula(function), **{"preprocess": scale, **options})


def test_a_module_that_mixes_the_instances_of_a_batch_is_refused(study, refused):
    refused("batch_first", study.add_model, modules.Lstm(batch_first=False), preprocess=scale)
    shorter = lambda value: scale(value)[:, :9]  # noqa: E731
    refused("batch_first", study.add_model, modules.Lstm(batch_first=False), preprocess=shorter)


def filled_forward(value):
    return scale(value).gather(1, (~value.isnan() * torch.arange(12)[:, None]).cummax(1)[0])


@pytest.mark.parametrize("gaps", [True, False])
@pytest.mark.parametrize(
    ("preprocess", "function"),
    [
        (filled_forward, lambda value: -value[:, 7, 1]),
        (lambda value: scale(value).flip(1), lambda value: -value[:, 4:7, 1].sum(1)),
        (lambda value: scale(value)[..., [1, 0, 2, 3, 4]], lambda value: -value[:, 5:8, 0].sum(1)),
    ],
    ids=["filled", "reversed", "reordered"],
)
def test_a_value_that_preprocess_moves_keeps_its_contribution(preprocess, function, gaps, tmp_path, data):
    data = data if gaps else data.fillna(80).drop_vars("length")
    study = vf.Study.create(tmp_path / "s.zarr", data)
    inside = study.add_model(Formula(lambda value: function(preprocess(value))))
    run = study.add_model(Formula(function), preprocess=preprocess)
    np.testing.assert_allclose(run.attribution(), inside.attribution(), atol=1e-5)


@pytest.mark.parametrize(
    "preprocess",
    [lambda value: scale(value).clamp(-1, 1), lambda value: torch.from_numpy(scale(value).numpy())],
)
def test_a_value_that_stays_in_place_counts_without_a_gradient_through_preprocess(preprocess, study, data):
    run = study.add_model(Formula(low_pressure), preprocess=preprocess)
    np.testing.assert_array_equal(run.attribution()[:, 5:8, 1] != 0, data["value"][:, 5:8, 1].notnull())


class Mean(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(-torch.ones(1))

    def forward(self, value, lengths: torch.Tensor | None = None):
        total = self.weight * value[:, :, 1].sum(1)
        return total if lengths is None else total / lengths


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "wrap", [nn.DataParallel, torch.jit.script, lambda module: torch.compile(module, backend="eager")]
)
def test_a_wrapped_module_still_gets_its_lengths(wrap, study):
    expected, run = (study.add_model(module, preprocess=scale) for module in (Mean(), wrap(Mean())))
    np.testing.assert_allclose(run.attribution(), expected.attribution(), atol=1e-6)


def test_a_nan_in_a_later_block_leaves_no_half_written_run(tmp_path, data, monkeypatch):
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 32)
    data = data.copy(deep=True)
    data["value"][-1, 0, 0] = 1e5
    study = vf.Study.create(tmp_path / "s.zarr", data)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(vf.VisfaError, match="preprocess"):
        study.add_model(Formula(nan_late), preprocess=scale)
    assert sorted(tmp_path.rglob("*")) == before
