"""`python -m benchmarks.gng_shapes` prints how often the graph's pieces are the data's, for docs/gng.md."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import visfa_gpu as vf
from tests.gng import shapes

# No rule was chosen on these.
SEEDS = range(9000, 9050)


def successes(make: Callable[[int], tuple[np.ndarray, np.ndarray]], algorithm: str) -> str:
    before = after = 0
    for seed in SEEDS:
        X, truth = make(seed)
        model = vf.GNG(algorithm=algorithm, random_state=seed)
        growth = model.start(X)
        while not growth.levelled:
            growth.advance()
        before += is_right(model.adopt(growth, growth.census()), truth)
        after += is_right(model.adopt(growth, growth.settle()), truth)
    return f"{after} ({before})"


def is_right(model: vf.GNG, truth: np.ndarray) -> bool:
    pieces = model.components_[model.labels_]
    return model.n_components_ == len(set(truth)) and adjusted_rand_score(truth, pieces) > 0.99


def main() -> None:
    iris, species = load_iris(return_X_y=True)
    cases = {
        "iris": lambda _: (iris, species == 0),
        "iris, standardised": lambda _: (scale(iris), species == 0),
    }
    for shape in (shapes.concentric_rings, shapes.interlocked_rings, shapes.blob):
        cases |= {f"{shape.__name__}, {rows:,}": partial(shape, rows=rows) for rows in (300, 1000, 20_000)}
    for name, make in cases.items():
        print(f"| {name} | {successes(make, 'online')} | {successes(make, 'batch')} |", flush=True)


if __name__ == "__main__":
    main()
