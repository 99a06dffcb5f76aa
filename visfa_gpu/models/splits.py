"""Stratified splits into training, validation and test, and samples that favour rare classes."""

from collections.abc import Sequence

import numpy as np

from visfa_gpu.errors import VisfaError

# What a user's module was trained on is unknown.
PARTS = ("train", "validation", "test", "unknown")
TRAIN, VALIDATION, TEST, UNKNOWN = range(4)
TEST_SHARE = 0.2
# Of what the test leaves.
VALIDATION_SHARE = 0.15
BLOCKS_TO_MIX = 32


def _strata(label: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The groups, shuffled, by the rarest class that each holds."""
    rarity = np.bincount(label).argsort(kind="stable").argsort()
    rarest = np.full(group.max() + 1, len(rarity))
    np.minimum.at(rarest, group, rarity[label])
    return [rng.permutation(np.flatnonzero(rarest == rank)) for rank in range(len(rarity))]


def _share(size: int, share: float, spare: int) -> int:
    """At least one, where that leaves `spare`."""
    return min(max(1, round(size * share)), max(0, size - spare))


def split(
    label: np.ndarray,
    classes: Sequence[object],
    seed: int,
    group: np.ndarray | None = None,
    folds: int | None = None,
) -> np.ndarray:
    """(fold, instance) of TRAIN, VALIDATION or TEST. `group` numbers the instances that stay together.

    With `folds`, each instance is tested in exactly one.
    """
    rng = np.random.default_rng(seed)
    member = np.arange(len(label)) if group is None else group
    parts = np.full((folds or 1, member.max() + 1), TRAIN, np.int8)
    dealt = 0
    for stratum in _strata(label, member, rng):
        position = np.arange(len(stratum))
        for fold, part in enumerate(parts):
            if folds:
                tested = (dealt + position) % folds == fold
            else:
                tested = position < _share(len(stratum), TEST_SHARE, spare=2)
            rest = rng.permutation(stratum[~tested])
            part[stratum[tested]] = TEST
            part[rest[: _share(len(rest), VALIDATION_SHARE, spare=1)]] = VALIDATION
        dealt += len(stratum)
    parts = parts[:, member]
    needed = [part == which for part in parts for which in (TRAIN, VALIDATION)] + [(parts == TEST).any(0)]
    for rows in needed:
        if not (counts := np.bincount(label[rows], minlength=len(classes))).all():
            scarce = int(counts.argmin())
            units = "instances" if group is None else "groups"
            raise VisfaError(
                f"The class {str(classes[scarce])!r} has too few {units} "
                f"({len(np.unique(member[label == scarce]))}) to be in the training, validation and test "
                f"parts alike. Add {units}, or merge the class with another."
            )
    if not (parts == TEST).any(1).all():
        raise VisfaError(f"folds={folds} is more than the {member.max() + 1} there are to deal. Use fewer.")
    return parts


def _in_first_blocks(rows: np.ndarray, turn: np.ndarray, count: int) -> np.ndarray:
    """The rows of the blocks whose `turn` comes first: enough blocks to mix, and to hold `count` rows."""
    sizes = np.bincount(turn)
    mixed = np.flatnonzero(sizes)[:BLOCKS_TO_MIX][-1]
    return rows[turn <= max(mixed, np.searchsorted(sizes.cumsum(), count))]


def balanced_sample(
    rows: np.ndarray, label: np.ndarray, size: int, rng: np.random.Generator, block_rows: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` of `rows`, rising, as evenly by class as they allow; and how many each stands for.

    With `block_rows` they come from a few random blocks, so that reading them takes no longer in a
    larger source.
    """
    labels = label[rows]
    counts = np.bincount(labels)
    quota = np.zeros_like(counts)
    for done, index in enumerate(counts.argsort(kind="stable")):
        quota[index] = min(counts[index], max(1, (size - quota.sum()) // (len(counts) - done)))
    block_rows = block_rows or len(label)
    turns = rng.permutation(-(-len(label) // block_rows))
    drawn = []
    for index in np.flatnonzero(quota):
        members = rows[labels == index]
        near = _in_first_blocks(members, turns[members // block_rows], quota[index])
        drawn.append(rng.choice(near, quota[index], replace=False))
    chosen = np.sort(np.concatenate(drawn))
    return chosen, (counts / np.maximum(quota, 1))[label[chosen]]
