"""Captum's integrated gradients of a run's model, at the same inputs and baseline as our contributions."""

import numpy as np
import torch
from captum.attr import IntegratedGradients

from visfa_gpu.models.classifier import as_batch, batches, log_odds, to_array, to_tensor
from visfa_gpu.models.lstm import stock_states
from visfa_gpu.study.inputs import Inputs


def integrated_gradients(run, steps: int = 50, first: int | None = None) -> np.ndarray:
    """(instance, time, feature) for all instances, or the `first` few, of a run on the whole tensor."""
    (model,) = run.panel.models
    source = Inputs(**run.group.record["inputs"]).source(run.study.cohort)
    arrays = source.read(0, first or len(source)).arrays
    label = to_tensor(arrays["label"].astype(np.int64), model.device)
    found = np.zeros(arrays["value"].shape, np.float32)
    for rows, batch in batches(model, as_batch(arrays, model.device)):
        with torch.no_grad():
            encoded = model.encode(batch, recur=stock_states)

        def odds(*inputs, encoded=encoded, label=label[rows]):
            return log_odds(encoded.finish(*inputs).logits, label)

        baselines = tuple(at - away for at, away in zip(encoded.inputs, encoded.departures, strict=True))
        # One point of the path at a time keeps the states in the cache, which is Captum's quickest.
        parts = IntegratedGradients(odds).attribute(
            encoded.inputs, baselines, n_steps=steps, internal_batch_size=len(rows)
        )
        found[to_array(rows), : parts[0].shape[1]] = to_array(sum(parts).float())
    found[np.arange(found.shape[1]) >= arrays["length"][:, None]] = 0
    return found
