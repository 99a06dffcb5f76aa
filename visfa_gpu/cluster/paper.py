"""NoRCE as the ViSFA paper gives it: an elbow for the noise, and a gap statistic for the clusters."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from visfa_gpu.cluster.assigning import Clusters
from visfa_gpu.cluster.discovery import MOST_CLUSTERS
from visfa_gpu.cluster.hierarchy import cut, linkage
from visfa_gpu.cluster.sampling import stratified_sample

SAMPLED_SHARE = 0.3
# A smaller sample has no curve to find an elbow in.
FEWEST_SAMPLED = 30
REFERENCES = 3


def as_published(
    scaled: np.ndarray,
    seen: np.ndarray,
    share: float | None,
    wanted: int | None,
    method: str,
    rng: np.random.Generator,
) -> tuple[Clusters, float]:
    """The clusters, and the share of rows that is noise. A given `share` takes the elbow's place."""
    rows = np.where(seen > 0, scaled, np.nan)
    size = max(FEWEST_SAMPLED, 2 * (wanted or 0), round(SAMPLED_SHARE * len(rows)))
    sample, weights = stratified_sample(rows, size, rng, method=method, device="cpu")
    tree = linkage(rows[sample], method, device="cpu")
    # The distance at which each row stops being alone.
    joins = np.zeros(2 * len(sample))
    joins[tree[:, :2].astype(np.int64)] = tree[:, 2:3]
    joins = joins[: len(sample)]
    if share is None:
        outlying = joins > _elbow(tree[:, 2])
        share = float(weights[outlying].sum() / weights.sum())
    else:
        outlying = joins > np.quantile(joins, 1 - share, weights=weights, method="inverted_cdf")
    kept, others = sample[~outlying], np.setdiff1d(np.arange(len(rows)), sample)
    tree = linkage(rows[kept], method, device="cpu")
    if wanted is None:
        counts = range(1, min(MOST_CLUSTERS, max(1, len(kept) // 2)) + 1)

        def dispersions(part: np.ndarray, merges: np.ndarray) -> np.ndarray:
            return np.log([_fit(scaled[part], seen[part], cut(merges, k))[1] for k in counts])

        pool = others if len(others) >= len(kept) else np.arange(len(rows))
        references = [rng.choice(pool, len(kept), replace=False) for _ in range(REFERENCES)]
        expected = [dispersions(part, linkage(rows[part], method, device="cpu")) for part in references]
        wanted = counts[np.argmax(np.mean(expected, axis=0) - dispersions(kept, tree))]
    means, variance = _fit(scaled[kept], seen[kept], cut(tree, wanted))
    steps = means.shape[1]
    nearest_mean = Clusters(means, np.zeros((steps, 1)), np.full(steps, variance), 0 * means[:, 0], 0 * means)
    return nearest_mean, share


def _elbow(heights: np.ndarray) -> float:
    """Where the later half of the smoothed curve of merge distances bends most."""
    if len(heights) < 5:
        return np.inf
    smooth = gaussian_filter1d(heights, max(1, len(heights) / 100), mode="nearest")
    half = len(heights) // 2
    return heights[half + 1 + np.abs(np.diff(smooth, 2))[half:].argmax()]


def _fit(values: np.ndarray, mask: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Each cluster's means, and the mean square of the values about them."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
    overall = values.sum(axis=0) / np.maximum(1, mask.sum(axis=0))
    means = (members @ values + 1e-6 * overall) / (members @ mask + 1e-6)
    return means, max(1e-6, float(np.sum(mask * (values - means[labels]) ** 2) / mask.sum()))
