"""A fitted model as one `.npz` file: plain arrays and a JSON header, never a pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import IO, Any
from uuid import uuid4

import numpy as np

from visfa_gpu.errors import VisfaError
from visfa_gpu.gng.nearest import Frame
from visfa_gpu.gng.network import PER_UNIT, Network
from visfa_gpu.paths import user_path

FORMAT = "visfa-gng"
VERSION = 1
NETWORK_ARRAYS = (*PER_UNIT, "edges", "ages")
LEARNED_ARRAYS = ("counts_", "error_curve_", "labels_")
LEARNED_VALUES = ("n_features_in_", "feature_names_in_", "algorithm_", "device_", "quantization_error_")


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    target = user_path(path)
    draft = target.with_name(f".{target.name}.{uuid4().hex}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(target)
    except OSError as error:
        raise VisfaError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write(
    path: str | PathLike[str], network: Network, arguments: Mapping[str, Any], learned: Mapping[str, Any]
) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "arguments": arguments,
        "learned": {name: learned[name] for name in LEARNED_VALUES if name in learned},
        "length": network.frame.length,
        "next_id": network.next_id,
        "signals": network.signals,
    }
    arrays = {name: getattr(network, name) for name in NETWORK_ARRAYS}
    arrays |= {name: learned[name] for name in LEARNED_ARRAYS if name in learned}
    text = json.dumps(header, default=lambda value: value.tolist())
    with replacing(path) as file:
        np.savez_compressed(file, header=text, origin=network.frame.origin, allow_pickle=False, **arrays)


def _unpack(stored: Mapping[str, np.ndarray], header: Any) -> tuple[Network, dict[str, Any], dict[str, Any]]:
    frame = Frame(stored["origin"].astype(np.float64), float(header["length"]))
    arrays = {name: stored[name] for name in NETWORK_ARRAYS}
    network = Network(frame, **arrays, next_id=int(header["next_id"]), signals=int(header["signals"]))
    learned = {name: header["learned"][name] for name in LEARNED_VALUES if name in header["learned"]}
    learned |= {name: stored[name] for name in LEARNED_ARRAYS if name in stored}
    if "feature_names_in_" in learned:
        learned["feature_names_in_"] = np.array(learned["feature_names_in_"], dtype=object)
    # The compiled loops trust these shapes.
    units, features = network.prototypes.shape
    if not (
        frame.origin.shape == (features,) == (learned["n_features_in_"],)
        and all(len(array) == units for array in (learned["counts_"], *(arrays[name] for name in PER_UNIT)))
        and network.edges.shape == (len(network.ages), 2)
        and ((network.edges >= 0) & (network.edges < units)).all()
    ):
        raise ValueError("its arrays do not match")
    return network, dict(header["arguments"]), learned


def read(path: str | PathLike[str]) -> tuple[Network, dict[str, Any], dict[str, Any]]:
    """The network, the estimator's arguments, and its other learned attributes."""
    try:
        with user_path(path).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].item())
            if header["format"] != FORMAT:
                raise ValueError("it has another format")
            if header["version"] <= VERSION:
                return _unpack(stored, header)
    except OSError as error:
        raise VisfaError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise VisfaError(
            f"{path} is damaged, or was not written by GNG.save. Save the model again."
        ) from error
    raise VisfaError(
        f"{path} has format version {header['version']}, and this release reads up to {VERSION}. "
        "Upgrade visfa-gpu."
    )
