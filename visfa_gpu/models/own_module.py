"""A user's torch module as a classifier. All work is done on a copy, so theirs is left as it was."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.models.classifier import Batch, Encoded, Output, freeze, gradients_on, to_array
from visfa_gpu.models.scaling import events_of, robust_mean

LENGTH_NAMES = ("length", "lengths")
WIDEST_REPRESENTATION = 1024
MOST_LIGHT_WEIGHTS = 2**19
_RESHAPING = ("View", "Reshape", "UnsafeView", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone", "ToCopy")
_FILL = "Pass preprocess= to scale and fill them as in training, such as preprocess=torch.nan_to_num."
_NO_GRADIENT = (
    "The module's logits have no gradient. It and preprocess must be torch code without "
    "detach(), no_grad() or NumPy. Otherwise compute attributions and use add_attributions."
)
_PROBABILITIES = (
    "The module returns probabilities, and its logits are needed. Leave out its last sigmoid or softmax."
)


def _unwrapped(module: nn.Module) -> nn.Module:
    """DataParallel and torch.compile hide the arguments of `forward`."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    inner = dict(module.named_children()).get("_orig_mod")
    return module if inner is None else _unwrapped(inner)


def _copied(module: nn.Module, preprocess: Any) -> tuple[nn.Module, Any]:
    # A tensor kept from an earlier call, such as the last attention, cannot be copied with its graph.
    kept = (
        value for layer in module.modules() for value in chain(vars(layer).values(), layer.buffers(False))
    )
    memo = {id(each): each.detach().clone() for each in kept if isinstance(each, Tensor) and not each.is_leaf}
    try:
        # TorchScript copies its weights by an operation that would otherwise join a graph.
        with torch.inference_mode(False), torch.no_grad():
            return copy.deepcopy((module, preprocess), memo)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise VisfaError(
            f"The module is explained on a copy, but copy.deepcopy fails on it: {error}. "
            "Remove the attribute that cannot be copied."
        ) from error


def _arguments(function: Any) -> list[str]:
    """The names of its arguments after the first."""
    function = function.forward if isinstance(function, nn.Module) else function
    if hasattr(function, "schema"):  # TorchScript
        return [argument.name for argument in function.schema.arguments if argument.name != "self"][1:]
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # A built-in, such as torch.nan_to_num.
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def _static_arguments(arguments: list[str], static: Sequence[str]) -> dict[str, int | slice]:
    """Which columns of the static attributes each argument takes."""
    if set(static) <= set(arguments):
        return {name: column for column, name in enumerate(static)}
    free = [name for name in arguments if name not in LENGTH_NAMES]
    if not free:
        raise VisfaError(
            f"static names {listing(static)}, but the module's forward has no argument for them. "
            "Give it one called static, or one for each attribute."
        )
    return {"static" if "static" in free else free[0]: slice(None)}


def _are_probabilities(result: Tensor) -> bool:
    """Whether the last arithmetic behind `result` is a sigmoid or a softmax."""
    step: Any = result.grad_fn
    while step is not None and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith(("SigmoidBackward", "SoftmaxBackward"))


@contextmanager
def _without_cudnn() -> Iterator[None]:
    before = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


@contextmanager
def _blaming(what: str, value: Tensor) -> Iterator[None]:
    try:
        yield
    except (VisfaError, torch.OutOfMemoryError):
        raise
    except (RuntimeError, TypeError, ValueError, LookupError, AttributeError, AssertionError) as error:
        cause = " ".join(str(error).split())[:300]
        raise VisfaError(
            f"{what} failed on a batch of shape {tuple(value.shape)} (instance, time, feature): {cause} "
            "Check features=, static= and preprocess= against how it was trained."
        ) from error


class OwnModule:
    """It runs on the device that its weights are on. Call `fit_baseline` before anything else."""

    is_ours = False

    def __init__(
        self,
        module: nn.Module,
        preprocess: Callable[..., Tensor] | None,
        static: Sequence[str],
        columns: Sequence[int],
    ) -> None:
        """`columns` has, for each of the study's classes, the position of its logit."""
        if not isinstance(module, nn.Module):
            raise VisfaError(
                f"module must be a torch.nn.Module, not {type(module).__name__}. "
                "For another kind of model, compute its attributions and use add_attributions."
            )
        if preprocess is not None and not callable(preprocess):
            raise VisfaError(f"preprocess must be a function of a tensor, not {type(preprocess).__name__}.")
        module = _unwrapped(module)
        self._module, self._preprocess = _copied(module, preprocess)
        for part in (self._module, self._preprocess):
            if isinstance(part, nn.Module):
                freeze(part)
        # A recurrent layer that `freeze` had to leave in eval mode has a backward pass only without cuDNN.
        self._suits_cudnn = not any(
            isinstance(layer, torch.jit.ScriptModule)
            or (isinstance(layer, nn.RNNBase) and not layer.training)
            for layer in self._module.modules()
        )
        for layer in self._module.modules():
            # Without a gradient, this shortcut would put other numbers in the padding than with one.
            if isinstance(layer, nn.TransformerEncoder):
                layer.use_nested_tensor = False
        weights = (each for each in chain(module.parameters(), module.buffers()) if each.is_floating_point())
        weight = next(weights, torch.empty(0, dtype=torch.float32))
        self.device, self._dtype = weight.device, weight.dtype
        size = sum(each.numel() for each in module.parameters())
        self.is_light = self.device.type == "cpu" and self._suits_cudnn and size <= MOST_LIGHT_WEIGHTS
        self._takes, self._preprocess_takes = _arguments(module), _arguments(preprocess) if preprocess else []
        self._static = _static_arguments(self._takes, static)
        self._columns = list(columns)
        # Whether gradients are taken after `preprocess`, which is so where it leaves each value in its place.
        self._after_preprocess = True
        self._baseline = torch.empty(0)

    def for_one_thread(self) -> "OwnModule":
        """A module may keep things between calls, so threads cannot share one."""
        twin = copy.copy(self)
        twin._module, twin._preprocess = _copied(self._module, self._preprocess)
        return twin

    def fit_baseline(self, sample: Batch) -> None:
        prepared = self._prepared(sample.value, sample).detach()
        self._after_preprocess = prepared.shape == sample.value.shape and not self._moves_values(sample)
        values = (
            prepared.float().masked_fill(sample.value.isnan(), torch.nan)
            if self._after_preprocess
            else sample.value
        )
        means = [robust_mean(column) for column in events_of(to_array(values), to_array(sample.length))]
        self._baseline = torch.from_numpy(np.array(means, np.float32)).to(self.device)

    def _moves_values(self, sample: Batch) -> bool:
        """Whether `preprocess` carries values into gaps or to other places, as its gradient tells."""
        gap = sample.value.isnan()
        noise = torch.rand(gap.shape, generator=torch.Generator().manual_seed(0)).to(gap.device)
        with gradients_on():
            value = sample.value.clone().requires_grad_()
            try:
                prepared = self._prepared(value, sample)
                of_gaps, of_half = (
                    torch.autograd.grad(prepared, value, noise * cells, retain_graph=True)[0][~gap]
                    for cells in (gap, noise > 0.5)
                )
            except (VisfaError, RuntimeError):  # It has no gradient to tell by.
                return False
        half = (noise > 0.5)[~gap]
        moved = of_half[~half].any() and not of_half[half].all()
        return bool((of_gaps + of_half).isfinite().all() and (of_gaps.any() or moved))

    def check(self, batch: Batch) -> None:
        """Refuse what shows only on a whole batch: above all, an answer that depends on its other rows."""
        row = len(batch.length) // 2
        with gradients_on():
            point = self.encode(batch).inputs[0].detach().clone().requires_grad_()
            logits = self._finish(batch, point).logits
            (gradient,) = torch.autograd.grad(logits[row].diff().sum(), point, allow_unused=True)
        if gradient is None:
            raise VisfaError(_NO_GRADIENT)
        if (logits >= 0).all() and ((logits.sum(1) - 1).abs() < 1e-5).all():
            raise VisfaError(_PROBABILITIES)
        mixes = torch.cat([gradient[:row], gradient[row + 1 :]]).nan_to_num().any()
        if mixes or (self._after_preprocess and not self._prepares_alike(batch, point[:row].detach())):
            raise VisfaError(
                "The module's logits for one instance depend on the other instances in its batch. It gets "
                "(batch, time, feature): check batch_first=True on its recurrent and Transformer layers, and "
                "that preprocess scales by fixed numbers, not by those of the batch."
            )

    def _prepares_alike(self, batch: Batch, first: Tensor) -> bool:
        """Whether the batch's `first` inputs are the same without the rest."""
        alone = self.encode(Batch(*(part[: len(first)] for part in batch))).inputs[0]
        return torch.allclose(alone, first, rtol=1e-3, atol=1e-4, equal_nan=True)

    def _prepared(self, value: Tensor, batch: Batch) -> Tensor:
        if self._preprocess is None:
            return value
        lengths = {name: batch.length.clone() for name in LENGTH_NAMES if name in self._preprocess_takes}
        with _blaming("preprocess", value):
            # Clones, here and below, since the user's code may work in place.
            prepared = self._preprocess(value.clone(), **lengths)
        if not isinstance(prepared, Tensor):
            raise VisfaError(f"preprocess must return a torch tensor; it returned {type(prepared).__name__}.")
        return prepared

    def encode(self, batch: Batch) -> Encoded:
        point = (self._prepared(batch.value, batch) if self._after_preprocess else batch.value).float()
        departure = (point - self._baseline).masked_fill(batch.value.isnan(), 0)
        return Encoded((point,), (departure,), partial(self._finish, batch))

    def _finish(self, batch: Batch, point: Tensor) -> Output:
        lengths = {name: batch.length.clone() for name in LENGTH_NAMES if name in self._takes}
        static = {
            name: batch.static[:, part].to(self._dtype, copy=True) for name, part in self._static.items()
        }
        value = point.clone() if self._after_preprocess else self._prepared(point, batch)
        cudnn = nullcontext() if self._suits_cudnn else _without_cudnn()
        with _blaming("The module", value), self._linear_inputs() as seen, cudnn:
            result = self._module(value.to(self._dtype), **lengths, **static)
        first, attention = (*result, None, None)[:2] if isinstance(result, tuple | list) else (result, None)
        logits = self._logits(first, batch)
        fitting = (each for each in reversed(seen) if each.ndim == 2 and len(each) == len(logits))
        last = next((each for each in fitting if 2 <= each.shape[1] <= WIDEST_REPRESENTATION), None)
        return Output(logits, self._attention(attention, batch), last)

    @contextmanager
    def _linear_inputs(self) -> Iterator[list[Tensor]]:
        """What the linear layers receive. The last with a row for each instance is the representation."""
        seen: list[Tensor] = []
        layers = (layer for layer in self._module.modules() if isinstance(layer, nn.Linear))
        hooks = [layer.register_forward_pre_hook(lambda _, given: seen.extend(given[:1])) for layer in layers]
        try:
            yield seen
        finally:
            for hook in hooks:
                hook.remove()

    def _logits(self, logits: Any, batch: Batch) -> Tensor:
        count, classes = len(batch.length), len(self._columns)
        # A bare squeeze() also drops the batch axis of a single instance.
        shapes = [(count, classes), *([(classes,)] if count == 1 else [])]
        if classes == 2:
            shapes += [(count, 1), (count,), *([()] if count == 1 else [])]
        if not isinstance(logits, Tensor) or logits.shape not in shapes:
            got = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            wanted = f"(batch, {classes})" + " or (batch,)" * (classes == 2)
            raise VisfaError(
                f"The module must return logits of shape {wanted}, "
                f"or (logits, attention). For a batch of {count} it returned {got}."
            )
        if not logits.isfinite().all():
            gaps = "The static attributes and the values" if batch.static.isnan().any() else "The values"
            raise VisfaError(
                f"The module returned NaN or infinity. {gaps} reach it as stored, with NaN in gaps and "
                f"padding. {_FILL}"
            )
        if torch.is_grad_enabled() and not logits.requires_grad:
            raise VisfaError(_NO_GRADIENT)
        if _are_probabilities(logits):
            raise VisfaError(_PROBABILITIES)
        logits = logits.float().reshape(count, -1)
        if logits.shape[1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], 1)
        return logits[:, self._columns]

    @staticmethod
    def _attention(attention: Any, batch: Batch) -> Tensor | None:
        if attention is None:
            return None
        count, steps = batch.value.shape[:2]
        # Unpacked sequences stop at the batch's longest.
        for width in range(int(batch.length.max()), steps + 1) if isinstance(attention, Tensor) else ():
            if attention.squeeze().shape == tuple(size for size in (count, width) if size > 1):
                return attention.reshape(count, width)
        got = f"has the shape {tuple(attention.shape)}" if isinstance(attention, Tensor) else "is no tensor"
        raise VisfaError(
            f"The module's second result must be attention of shape (batch, time), here ({count}, {steps}), "
            f"but it {got}. Return the logits alone if it has no attention over steps."
        )
